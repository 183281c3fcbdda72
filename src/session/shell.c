/* The supervisor's Shell, on the same calls that HTTP requests make. */
#include "call.h"

#include <sys/param.h>

#include <deskd/memory.h>
#include <deskd/timestamp.h>

_Static_assert((int)SHELL_EXIT_BAD_PATH == (int)WIRE_EXIT_BAD_PATH, "the agent's exit code is passed on");

/* More than an honest agent sends, names and links included. */
#define BUNDLE_SIZE_MAX (INT64_C(2) * WIRE_BUNDLE_BYTES_MAX)

typedef struct ShellCall {
    Charge charge;
    SessionCall *command; /* this and `upload` are NULL once they are done */
    GuestExit exit;
    char *output;
    char *errors;
    const char *damage; /* in place of the output of an inspection */
    ShellDone done;
    void *context;

    /* When packing, the command's output goes on to the receiver. */
    SessionCall *upload;
    int64_t uploaded;
} ShellCall;

static Session begin(Shell *self, const char *workspace, const char *machine, ShellDone done, void *context)
{
    ShellCall *call = NEW(ShellCall);
    *call = (ShellCall){.charge.is_never_refused = true, .done = done, .context = context};
    charge_open(&call->charge, ((Sessions *)self)->buffers, workspace);
    return (Session){(Sessions *)self, machine, &call->charge, .context = call};
}

static SessionCall *track(SessionCall *call)
{
    index_add(&call->session.sessions->scripts, "", &call->as_script, call);
    return call;
}

static void end(ShellCall *call, const Error *error)
{
    session_cancel(call->command);
    session_cancel(call->upload);
    charge_close(&call->charge);
    const ShellResult result = {call->exit.code, call->exit.timed_out, call->damage ? call->damage : call->output,
                                call->errors};
    call->done(call->context, error ? NULL : &result, error);
    free(call->output);
    free(call->errors);
    free(call);
}

static char *as_text(const Bytes *tail)
{
    /* A NUL would end the text, so it is made a byte that is not UTF-8 either. */
    char *bytes = tail->bytes;
    for (size_t i = 0; i < tail->size; i++)
        if (!bytes[i])
            bytes[i] = '\xff';
    return text_from_bytes(bytes ? bytes : "", tail->size, &(size_t){0});
}

static void on_exited(void *context, const SessionResult *result)
{
    ShellCall *call = context;
    call->command = NULL;
    call->exit = result->exit;
    call->output = as_text(&result->output[GUEST_STDOUT]);
    call->errors = as_text(&result->output[GUEST_STDERR]);
    if (!result->error.code && call->upload && call->exit.code == 0)
        session_send_end(call->upload);
    else
        end(call, result->error.code ? &result->error : NULL);
}

static const SessionHandlers until_exit = {.done = on_exited};

static void start(Session session, const GuestCommand *command, const SessionHandlers *handlers)
{
    ((ShellCall *)session.context)->command = track(session_exec(&session, command, OUTPUT_TAIL, handlers));
}

static void run(Shell *self, const char *workspace, const char *machine, const ShellScript *script, ShellDone done,
                void *context)
{
    GuestCommand command = {
        .purpose = script->is_checker ? GUEST_CHECK : GUEST_EXEC,
        .argv = (const char *const[]){"/bin/bash", "-c", "--", script->text, NULL},
        .user = script->user,
        .timeout_ms = MIN(script->timeout_ms, 7 * DAY_MS),
    };
    start(begin(self, workspace, machine, done, context), &command, &until_exit);
}

static void on_settled(void *context, const Error *error)
{
    SessionCall *wait = context;
    wait->result.exit.timed_out = !wait->display.settled;
    call_end_pending(wait, error);
}

/* For a verb that runs no command. */
static SessionCall *begin_plain(Shell *self, const char *workspace, const char *machine, ShellDone done, void *context)
{
    Session session = begin(self, workspace, machine, done, context);
    return ((ShellCall *)session.context)->command = track(call_new(&session, sizeof(SessionCall), &until_exit));
}

static void settle(Shell *self, const char *workspace, const char *machine, int64_t timeout_ms, ShellDone done,
                   void *context)
{
    SessionCall *wait = begin_plain(self, workspace, machine, done, context);
    Guest *guest = call_guest(wait);
    if (guest)
        wait->pending = guest_settle(guest, (GuestStep){GUEST_FINISH, STILL_FOR_RESULT_MS, (int)timeout_ms, NULL},
                                     &wait->display, on_settled, wait);
}

static void inspect(Shell *self, const char *workspace, const char *machine, ShellDone done, void *context)
{
    SessionCall *call = begin_plain(self, workspace, machine, done, context);
    Guest *guest = call_guest(call);
    if (guest)
        call->pending = guest_inspect(guest, &((ShellCall *)call->session.context)->damage, call_end_pending, call);
}

static void on_bundle_data(void *context, GuestStream stream, const void *bytes, size_t size)
{
    ShellCall *call = context;
    if ((call->uploaded += (int64_t)size) > BUNDLE_SIZE_MAX)
        call_end(call->command, &(Error){EFBIG, "it sent more than the files may hold"});
    else if (session_send(call->upload, bytes, size))
        session_acknowledge(call->command, size);
}

static void on_upload_drained(void *context)
{
    session_acknowledge(((ShellCall *)context)->command, SIZE_MAX);
}

static void on_uploaded(void *context, const SessionResult *result)
{
    Error failure = result->error;
    failure.code = SHELL_RECEIVER_FAILED;
    end(context, result->error.code ? &failure : NULL);
}

static void pack(Shell *self, const char *workspace, const char *machine, const char *receiver,
                 const char *const *paths, int64_t timeout_ms, ShellDone done, void *context)
{
    Session session = begin(self, workspace, receiver, done, context);
    ((ShellCall *)session.context)->upload =
        track(session_write_file(&session, &(GuestFile){WIRE_BUNDLE_PATH, "root", .mode = 0600},
                                 &(SessionHandlers){.drained = on_upload_drained, .done = on_uploaded}));
    session.machine = machine;
    start(session, &(GuestCommand){.purpose = GUEST_PACK, .argv = paths, .user = "root", .timeout_ms = timeout_ms},
          &(SessionHandlers){.data = on_bundle_data, .done = on_exited});
}

static void unpack(Shell *self, const char *workspace, const char *receiver, const char *const *paths,
                   int64_t timeout_ms, ShellDone done, void *context)
{
    GuestCommand command = {.purpose = GUEST_UNPACK, .argv = paths, .user = "root", .timeout_ms = timeout_ms};
    start(begin(self, workspace, receiver, done, context), &command, &until_exit);
}

static void abort_calls(Shell *self)
{
    const Sessions *sessions = (Sessions *)self;
    for (SessionCall *call = index_first(&sessions->scripts, ""); call; call = index_next(&call->as_script))
        call_end(call, &(Error){ECANCELED, "deskd is stopping"});
}

Shell *sessions_shell(Sessions *sessions)
{
    sessions->shell = (Shell){run, settle, inspect, pack, unpack, abort_calls};
    return &sessions->shell;
}
