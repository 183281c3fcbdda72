/* The verbs that run a command. A job outlives its call: its output is drained for as long as anything can write to it,
 * so that neither a command's children nor a command inherited by a copy block or die of SIGPIPE. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/wait.h>

#include <deskd/memory.h>

#include "account.h"
#include "command.h"
#include "hiding.h"
#include "loop.h"
#include "session.h"

typedef struct Job Job;

typedef struct Output {
    Job *job;
    Watch watch;
    int fd;      /* -1 once it has ended */
    size_t owed; /* after the exit: what the pipe held at that moment and has not been sent */
} Output;

struct Job {
    Call *call; /* NULL once nobody is listening */
    Process process;
    Output outputs[COMMAND_STREAMS];
    Watch exit;
    Timer timeout;
    int64_t paused_ms; /* what is left of the timeout while it is paused, or else 0 */
    bool exited;
    bool timed_out;
    int code;
};

/* Stdin is gathered in memory before the command starts, so a copy never inherits half of it. */
typedef struct Exec {
    Command command;
    int input;
    json_int_t received;
    Job *job;
} Exec;

static unsigned running_jobs;

static void answer(Job *job)
{
    call_succeed(job->call,
                 json_pack("{si sb si}", "code", job->code, "timed_out", job->timed_out, "pid", job->process.pid));
    job->call = NULL;
}

/* Ends every handler: answers if it is time, watches what may be read, and frees a job that has nothing left. */
static void advance(Job *job)
{
    if (job->call && job->exited && job->outputs[0].owed == 0 && job->outputs[1].owed == 0)
        answer(job);

    bool open = false;
    for (Output *output = job->outputs; output < job->outputs + COMMAND_STREAMS; output++) {
        bool wanted = !job->call || (call_credit(job->call) > 0 && (!job->exited || output->owed > 0));
        if (output->fd >= 0 && wanted)
            watch_start(&output->watch, output->fd, EPOLLIN);
        else
            watch_stop(&output->watch);
        open = open || output->fd >= 0;
    }
    if (job->exited && !job->call && !open)
        free(job);
}

static void on_output(void *context)
{
    static char dropped[WIRE_PAYLOAD_MAX];
    Output *output = context;
    Job *job = output->job;
    ssize_t size = job->call ? call_relay(job->call, (unsigned)(output - job->outputs), output->fd, SIZE_MAX)
                             : read(output->fd, dropped, sizeof(dropped));
    if (size > 0) {
        output->owed -= MIN(output->owed, (size_t)size);
    } else {
        watch_stop(&output->watch);
        close(take_fd(&output->fd));
        output->owed = 0;
    }
    advance(job);
}

static void on_process_exit(void *context)
{
    Job *job = context;
    int status = 0;
    waitpid(job->process.pid, &status, WNOHANG);
    job->code = child_exit_code(status);
    job->exited = true;
    timer_stop(&job->timeout);
    watch_stop(&job->exit);
    close(job->process.pidfd);

    for (Output *output = job->outputs; output < job->outputs + COMMAND_STREAMS; output++) {
        int waiting = 0;
        if (output->fd >= 0 && ioctl(output->fd, FIONREAD, &waiting) == 0)
            output->owed = (size_t)waiting;
    }
    advance(job);

    /* Children from before an upgrade have no job here. */
    if (--running_jobs == 0)
        while (waitpid(-1, NULL, WNOHANG) > 0)
            continue;
}

static void kill_job(const Job *job)
{
    if (!job->exited)
        kill(-job->process.pid, SIGKILL);
}

static void on_timeout(void *context)
{
    Job *job = context;
    job->timed_out = true;
    kill_job(job);
}

static void launch(Call *call, Exec *exec)
{
    AUTO_CLOSE int input = take_fd(&exec->input);
    Process process;
    Error error;
    int status = command_spawn(&exec->command, input, &process, &error);
    if (status < 0) {
        call_fail(call, &error);
        return;
    }

    Job *job = exec->job = NEW(Job);
    *job = (Job){.call = call, .process = process, .code = status};
    job->exit = (Watch){.run = on_process_exit, .context = job};
    job->timeout = (Timer){.run = on_timeout, .context = job};
    for (size_t i = 0; i < COMMAND_STREAMS; i++)
        job->outputs[i] = (Output){job, {.run = on_output, .context = &job->outputs[i]}, process.output[i], 0};

    running_jobs++;
    watch_start(&job->exit, process.pidfd, EPOLLIN);
    if (exec->command.announce)
        call_begin(call, NULL);
    if (exec->command.background)
        answer(job);
    else
        timer_start(&job->timeout, exec->command.timeout_ms);
    advance(job);
}

static void exec_start(Call *call, void *state, json_t *request)
{
    Exec *exec = state;
    Error error;
    exec->input = -1;
    if (command_parse(request, &exec->command, &error) < 0) {
        call_fail(call, &error);
    } else if (exec->command.input_size <= 0) {
        launch(call, exec);
    } else if ((exec->input = memfd_create("stdin", MFD_CLOEXEC)) < 0) {
        error_from_errno(&error, "cannot hold the command's input");
        call_fail(call, &error);
    }
}

static void exec_data(Call *call, void *state, const void *bytes, size_t size)
{
    Exec *exec = state;
    if (exec->job)
        return;
    if (pwrite(exec->input, bytes, size, exec->received) != (ssize_t)size) {
        close(exec->input);
        call_fail(call, &(Error){ENOMEM, "the desktop has no memory left for the command's input"});
        return;
    }

    exec->received += (json_int_t)size;
    if (exec->received < exec->command.input_size)
        call_acknowledge(call, size);
    else
        launch(call, exec);
}

static void pause_timeout(Job *job)
{
    if (job->timeout.active)
        job->paused_ms = MAX(job->timeout.due_at_ms - loop_now_ms(), 1);
    timer_stop(&job->timeout);
}

static void resume_timeout(Job *job)
{
    if (job->paused_ms > 0 && !job->exited)
        timer_start(&job->timeout, job->paused_ms);
    job->paused_ms = 0;
}

/* A credit of 0 says that the host has no room for the output, which is not the command's fault. */
static void exec_credit(Call *call, void *state)
{
    const Exec *exec = state;
    if (!exec->job)
        return;
    if (call_credit(call) == 0)
        pause_timeout(exec->job);
    else
        resume_timeout(exec->job);
    advance(exec->job);
}

static void exec_abandon(void *state, Abandonment why)
{
    const Exec *exec = state;
    cleanup_close(&exec->input);
    if (!exec->job)
        return;
    if (why == ABANDONED_BY_CANCEL)
        kill_job(exec->job);
    resume_timeout(exec->job);
    exec->job->call = NULL;
    advance(exec->job);
}

static void check_start(Call *call, void *state, json_t *request)
{
    Error error;
    ((Exec *)state)->command.is_hidden = true;
    if (hide_processes(&error) < 0)
        call_fail(call, &error);
    else
        exec_start(call, state, request);
}

/* The request's `argv` holds the paths, and the command is the agent itself. */
static void bundle_start(Call *call, void *state, json_t *request)
{
    json_t *argv = json_pack("[s s s s+]", "/proc/self/exe", "--user", account_desktop_user, "--",
                             json_string_value(json_object_get(request, "verb")));
    json_array_extend(argv, json_object_get(request, "argv"));
    json_object_set_new(request, "argv", argv);
    exec_start(call, state, request);
}

#define COMMAND_VERB(verb_name, verb_start) \
    { \
        .name = (verb_name), .state_size = sizeof(Exec), .start = (verb_start), .data = exec_data, \
        .credit = exec_credit, .abandon = exec_abandon, \
    }

const Verb exec_verb = COMMAND_VERB("exec", exec_start);
const Verb check_verb = COMMAND_VERB("check", check_start);
const Verb pack_verb = COMMAND_VERB("pack", bundle_start);
const Verb unpack_verb = COMMAND_VERB("unpack", bundle_start);
