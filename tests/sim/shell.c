#include "world.h"

#include <errno.h>
#include <sys/param.h>
#include <sys/queue.h>

typedef struct Script {
    LIST_ENTRY(Script) link;
    char machine[ID_SIZE];
    ShellResult result;
    bool breaks;
    ShellDone done; /* NULL once it is interrupted */
    void *context;
} Script;

static LIST_HEAD(, Script) scripts;

static void finish(void *data)
{
    Script *script = data;
    if (!script->done)
        return;
    LIST_REMOVE(script, link);
    if (machine_find(script->machine)->is_frozen) {
        Script *later = memory_duplicate(script, sizeof(*script));
        LIST_INSERT_HEAD(&scripts, later, link);
        world_schedule(SECOND_MS, finish, later);
        return;
    }
    script->done(script->context, script->breaks ? NULL : &script->result,
                 script->breaks ? &(Error){EIO, "the agent went away"} : NULL);
}

static void report_interruption(void *data)
{
    const Script *script = data;
    script->done(script->context, NULL, &(Error){ECANCELED, "it was cut short"});
}

void shell_interrupt(const char *machine)
{
    for (Script *script = LIST_FIRST(&scripts), *next; script; script = next) {
        next = LIST_NEXT(script, link);
        if (machine && !text_equal(script->machine, machine))
            continue;
        LIST_REMOVE(script, link);
        world_schedule(0, report_interruption, memory_duplicate(script, sizeof(*script)));
        script->done = NULL;
    }
}

static Script *begin(const char *machine, int64_t takes_ms, ShellDone done, void *context)
{
    REQUIRE(machine_find(machine), "a script has a machine", "%s is gone", machine);
    Script *script = NEW(Script);
    *script = (Script){.result = {.output = "", .errors = ""},
                       .breaks = chance(world.faults.percent) && chance(30),
                       .done = done,
                       .context = context};
    TEXT_COPY(script->machine, machine);
    LIST_INSERT_HEAD(&scripts, script, link);
    world_schedule(takes_ms, finish, script);
    return script;
}

static void run(Shell *self, const char *workspace, const char *machine, const ShellScript *script, ShellDone done,
                void *context)
{
    int64_t seconds;
    int64_t takes_ms = (text_to_integer(script->text, 0, INT32_MAX, &seconds) ? seconds : 1) * SECOND_MS;
    ShellResult *result = &begin(machine, MIN(takes_ms, script->timeout_ms), done, context)->result;
    result->timed_out = takes_ms > script->timeout_ms;
    result->exit_code = chance(world.faults.percent);
    result->output = chance(world.faults.percent) ? "no number" : "1\n";
}

static void settle(Shell *self, const char *workspace, const char *machine, int64_t timeout_ms, ShellDone done,
                   void *context)
{
    begin(machine, 10, done, context);
}

static void inspect(Shell *self, const char *workspace, const char *machine, ShellDone done, void *context)
{
    ShellResult *result = &begin(machine, 10, done, context)->result;
    result->output = chance(world.faults.percent) ? "the display died\n" : "";
}

static void unpack(Shell *self, const char *workspace, const char *receiver, const char *const *paths,
                   int64_t timeout_ms, ShellDone done, void *context)
{
    begin(receiver, 10, done, context)->result.exit_code = chance(world.faults.percent) ? (int)between(1, 2) : 0;
}

static void pack(Shell *self, const char *workspace, const char *machine, const char *receiver,
                 const char *const *paths, int64_t timeout_ms, ShellDone done, void *context)
{
    REQUIRE(machine_find(receiver), "a script has a machine", "%s is gone", receiver);
    unpack(self, workspace, machine, paths, timeout_ms, done, context);
}

static void abort_all(Shell *self)
{
    shell_interrupt(NULL);
}

void shell_lose_daemon(void)
{
    LIST_INIT(&scripts);
}

Shell fake_shell = {run, settle, inspect, pack, unpack, abort_all};
