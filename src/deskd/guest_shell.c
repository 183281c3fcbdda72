/* The supervisor's Shell, on the guest channel. */
#include "daemon.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include <deskd/guest.h>
#include <deskd/memory.h>

#define INSPECTION_TIMEOUT_MS MINUTE_MS

/* systemd restarts a dead X server, and every window dies with it, so a restart counts as a death. */
static const char inspection[] =
    "while read -r name count; do\n"
    "    [[ $name == oom_kill && $count != 0 ]] && echo 'the guest ran out of memory' && exit\n"
    "done </proc/vmstat\n"
    "[[ -e /etc/systemd/system/deskd-xorg.service ]] || exit 0\n"
    "[[ $(systemctl show --value --property=NRestarts deskd-xorg) == 0 ]] &&\n"
    "    DISPLAY=:0 timeout 30 xdotool getmouselocation &>/dev/null || echo 'the display died'\n";

typedef struct Tail {
    char bytes[SHELL_TAIL_SIZE / 3]; /* a byte that is not text becomes three */
    size_t size;
} Tail;

struct ShellCall {
    LIST_ENTRY(ShellCall) link;
    GuestShell *shell;
    GuestCall *guest_call; /* NULL once it has ended */
    Tail tails[2];         /* by GuestStream */
    ShellResult result;
    Error error;
    ShellDone done;
    void *context;
};

static void render_tail(const Tail *tail, char text[SHELL_TAIL_SIZE])
{
    size_t size = tail->size;
    while (size > 0 && isspace((unsigned char)tail->bytes[size - 1]))
        size--;
    AUTO_FREE char *clean = text_from_bytes(tail->bytes, size, &size);
    for (size_t i = 0; i < size; i++)
        if (!clean[i])
            clean[i] = ' ';
    text_format(text, SHELL_TAIL_SIZE, "%s", clean);
}

static int report(sd_event_source *source, void *userdata)
{
    AUTO_FREE ShellCall *call = userdata;
    sd_event_source_unref(source);
    render_tail(&call->tails[GUEST_STDOUT], call->result.output);
    render_tail(&call->tails[GUEST_STDERR], call->result.errors);
    call->done(call->context, call->error.code ? NULL : &call->result, call->error.code ? &call->error : NULL);
    return 0;
}

/* A channel fails its calls from inside the kill of its machine, where the supervisor cannot be called. */
static void on_done(void *context, const GuestExit *exit, const Error *error)
{
    ShellCall *call = context;
    LIST_REMOVE(call, link);
    if (error)
        call->error = *error;
    else
        call->result = (ShellResult){.exit_code = exit->code, .timed_out = exit->timed_out};
    sd_event_source *source = NULL;
    sd_event_add_defer(call->shell->event, &source, report, call);
    (void)memory_checked(source);
}

static void on_output(void *context, GuestStream stream, const void *bytes, size_t size)
{
    ShellCall *call = context;
    Tail *tail = &call->tails[stream];
    size_t taken = MIN(size, sizeof(tail->bytes));
    size_t kept = MIN(tail->size, sizeof(tail->bytes) - taken);
    memmove(tail->bytes, tail->bytes + tail->size - kept, kept);
    memcpy(tail->bytes + kept, (const char *)bytes + size - taken, taken);
    tail->size = kept + taken;
    guest_acknowledge(call->guest_call, size);
}

static void run(Shell *self, const char *machine, const char *script, bool as_root, int64_t timeout_ms, ShellDone done,
                void *context)
{
    static const GuestCommandHandlers handlers = {.output = on_output, .done = on_done};
    GuestShell *shell = (GuestShell *)self;
    ShellCall *call = NEW(ShellCall);
    *call = (ShellCall){.shell = shell, .done = done, .context = context};
    LIST_INSERT_HEAD(&shell->calls, call, link);

    GuestCommand command = {
        .argv = (const char *const[]){"/bin/bash", "-c", "--", script, NULL},
        .user = as_root ? "root" : NULL,
        .timeout_ms = MIN(timeout_ms, 7 * DAY_MS),
    };
    Guest *guest = shell->hypervisor->guest(shell->hypervisor, machine);
    if (guest)
        call->guest_call = guest_exec(guest, &command, &handlers, call);
    else
        on_done(call, NULL, &(Error){EIO, "the desktop's agent cannot be reached"});
}

static void inspect(Shell *self, const char *machine, ShellDone done, void *context)
{
    run(self, machine, inspection, true, INSPECTION_TIMEOUT_MS, done, context);
}

static void abort_calls(Shell *self)
{
    ShellCall *call;
    while ((call = LIST_FIRST(&((GuestShell *)self)->calls))) {
        guest_cancel(call->guest_call);
        on_done(call, NULL, &(Error){ECANCELED, "deskd is stopping"});
    }
}

void guest_shell_open(GuestShell *shell, sd_event *event, Hypervisor *hypervisor)
{
    *shell = (GuestShell){.shell = {run, inspect, abort_calls}, .event = event, .hypervisor = hypervisor};
}
