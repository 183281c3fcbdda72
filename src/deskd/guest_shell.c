/* The supervisor's Shell, on the guest channel. */
#include "daemon.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include <deskd/guest.h>
#include <deskd/memory.h>
#include <deskd/wire.h>

#define INSPECTION_TIMEOUT_MS MINUTE_MS
/* More than an honest agent sends, names and links included. */
#define BUNDLE_SIZE_MAX (INT64_C(2) * WIRE_BUNDLE_BYTES_MAX)

/* systemd restarts a dead X server, and every window dies with it, so a restart counts as a death. */
static const char inspection[] =
    "while read -r name count; do\n"
    "    [[ $name == oom_kill && $count != 0 ]] && echo 'the guest ran out of memory' && exit\n"
    "done </proc/vmstat\n"
    "[[ -e /etc/systemd/system/deskd-xorg.service ]] || exit 0\n"
    "[[ $(systemctl show --value --property=NRestarts deskd-xorg) == 0 ]] &&\n"
    "    DISPLAY=:0 timeout 30 xdotool getmouselocation &>/dev/null || echo 'the display died'\n";

typedef struct Tail {
    char bytes[SHELL_TAIL_BYTES];
    size_t size;
} Tail;

struct ShellCall {
    LIST_ENTRY(ShellCall) link;
    GuestShell *shell;
    GuestCall *command; /* this and `upload` are NULL once they have ended */
    Tail tails[2];      /* by GuestStream */
    GuestExit exit;
    Error error;
    ShellDone done;
    void *context;

    /* When packing, the command's output goes on to the receiver. */
    GuestCall *upload;
    int64_t uploaded;
    size_t held_back; /* not acknowledged, since the receiver is behind */
};

static char *render_tail(Tail *tail)
{
    /* A NUL would end the text, so it is made a byte that is not UTF-8 either. */
    for (char *nul = tail->bytes; (nul = memchr(nul, '\0', (size_t)(tail->bytes + tail->size - nul)));)
        *nul = '\xff';
    return text_from_bytes(tail->bytes, tail->size, &(size_t){0});
}

static int report(sd_event_source *source, void *userdata)
{
    AUTO_FREE ShellCall *call = userdata;
    sd_event_source_unref(source);
    AUTO_FREE char *output = render_tail(&call->tails[GUEST_STDOUT]);
    AUTO_FREE char *errors = render_tail(&call->tails[GUEST_STDERR]);
    const ShellResult result = {call->exit.code, call->exit.timed_out, output, errors};
    call->done(call->context, call->error.code ? NULL : &result, call->error.code ? &call->error : NULL);
    return 0;
}

/* A channel fails its calls from inside the kill of its machine, where the supervisor cannot be called. */
static void end(ShellCall *call, const Error *error)
{
    LIST_REMOVE(call, link);
    if (call->command)
        guest_cancel(call->command);
    if (call->upload)
        guest_cancel(call->upload);
    if (error)
        call->error = *error;
    sd_event_source *source = NULL;
    sd_event_add_defer(call->shell->event, &source, report, call);
    (void)memory_checked(source);
}

static void on_exited(void *context, const GuestExit *exit, const Error *error)
{
    ShellCall *call = context;
    call->command = NULL;
    if (!error)
        call->exit = *exit;
    if (!error && call->upload && exit->code == 0)
        guest_send_end(call->upload);
    else
        end(call, error);
}

static void keep(Tail *tail, const void *bytes, size_t size)
{
    size_t taken = MIN(size, sizeof(tail->bytes));
    size_t kept = MIN(tail->size, sizeof(tail->bytes) - taken);
    memmove(tail->bytes, tail->bytes + tail->size - kept, kept);
    memcpy(tail->bytes + kept, (const char *)bytes + size - taken, taken);
    tail->size = kept + taken;
}

static void on_output(void *context, GuestStream stream, const void *bytes, size_t size)
{
    ShellCall *call = context;
    if (!call->upload || stream != GUEST_STDOUT) {
        keep(&call->tails[stream], bytes, size);
        guest_acknowledge(call->command, size);
    } else if ((call->uploaded += (int64_t)size) > BUNDLE_SIZE_MAX) {
        end(call, &(Error){EFBIG, "it sent more than the files may hold"});
    } else if (guest_send(call->upload, bytes, size)) {
        guest_acknowledge(call->command, size);
    } else {
        call->held_back += size;
    }
}

static ShellCall *call_new(Shell *self, ShellDone done, void *context)
{
    ShellCall *call = NEW(ShellCall);
    call->shell = (GuestShell *)self;
    call->done = done;
    call->context = context;
    LIST_INSERT_HEAD(&call->shell->calls, call, link);
    return call;
}

/* Ends the call if it returns NULL. */
static Guest *reach(ShellCall *call, const char *machine)
{
    Guest *guest = call->shell->hypervisor->guest(call->shell->hypervisor, machine);
    if (!guest)
        end(call, &(Error){EIO, "the desktop's agent cannot be reached"});
    return guest;
}

static void start(ShellCall *call, const char *machine, const GuestCommand *command)
{
    static const GuestCommandHandlers handlers = {.output = on_output, .done = on_exited};
    Guest *guest = reach(call, machine);
    if (guest)
        call->command = guest_exec(guest, command, &handlers, call);
}

static void run(Shell *self, const char *machine, const ShellScript *script, ShellDone done, void *context)
{
    GuestCommand command = {
        .purpose = script->is_checker ? GUEST_CHECK : GUEST_EXEC,
        .argv = (const char *const[]){"/bin/bash", "-c", "--", script->text, NULL},
        .user = script->user,
        .timeout_ms = MIN(script->timeout_ms, 7 * DAY_MS),
    };
    start(call_new(self, done, context), machine, &command);
}

static void on_settled(void *context, const GuestDisplay *display, const Error *error)
{
    on_exited(context, &(GuestExit){.timed_out = !display->settled}, error);
}

static void settle(Shell *self, const char *machine, int64_t timeout_ms, ShellDone done, void *context)
{
    ShellCall *call = call_new(self, done, context);
    Guest *guest = reach(call, machine);
    if (guest)
        call->command = guest_settle(guest, (GuestStep){GUEST_FINISH, STILL_FOR_RESULT_MS, (int)timeout_ms, NULL},
                                     on_settled, call);
}

static void inspect(Shell *self, const char *machine, ShellDone done, void *context)
{
    run(self, machine, &(ShellScript){inspection, "root", .timeout_ms = INSPECTION_TIMEOUT_MS}, done, context);
}

static void on_upload_opened(void *context, const GuestOpening *opening)
{
}

static void on_upload_drained(void *context)
{
    ShellCall *call = context;
    if (call->command)
        guest_acknowledge(call->command, call->held_back);
    call->held_back = 0;
}

static void on_uploaded(void *context, const Error *error)
{
    ShellCall *call = context;
    Error failure;
    call->upload = NULL;
    error_set(&failure, EPIPE, "%s", error ? error->message : "it ended the transfer early");
    end(call, error || call->command ? &failure : NULL);
}

static void pack(Shell *self, const char *machine, const char *receiver, const char *const *paths, int64_t timeout_ms,
                 ShellDone done, void *context)
{
    static const GuestFlowHandlers handlers = {on_upload_opened, .drained = on_upload_drained, .done = on_uploaded};
    ShellCall *call = call_new(self, done, context);
    Guest *guest = call->shell->hypervisor->guest(call->shell->hypervisor, receiver);
    if (!guest) {
        end(call, &(Error){EPIPE, "its agent cannot be reached"});
        return;
    }
    call->upload = guest_write_file(guest, &(GuestFile){WIRE_BUNDLE_PATH, "root", .mode = 0600}, &handlers, call);
    start(call, machine,
          &(GuestCommand){.purpose = GUEST_PACK, .argv = paths, .user = "root", .timeout_ms = timeout_ms});
}

static void unpack(Shell *self, const char *receiver, const char *const *paths, int64_t timeout_ms, ShellDone done,
                   void *context)
{
    GuestCommand command = {.purpose = GUEST_UNPACK, .argv = paths, .user = "root", .timeout_ms = timeout_ms};
    start(call_new(self, done, context), receiver, &command);
}

static void abort_calls(Shell *self)
{
    ShellCall *call;
    while ((call = LIST_FIRST(&((GuestShell *)self)->calls)))
        end(call, &(Error){ECANCELED, "deskd is stopping"});
}

void guest_shell_open(GuestShell *shell, sd_event *event, Hypervisor *hypervisor)
{
    *shell = (GuestShell){
        .shell = {run, settle, inspect, pack, unpack, abort_calls}, .event = event, .hypervisor = hypervisor};
}
