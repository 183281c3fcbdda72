#include "bench.h"

#include <fcntl.h>
#include <ftw.h>
#include <pwd.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <deskd/embedded.h>
#include <deskd/memory.h>
#include <deskd/text.h>
#include <deskd/timestamp.h>

extern const Embedded current_agent[];

Bench bench;

static Outcome outcomes[256];
static size_t outcome_count;
static int channel_fd;

static void connect_guest(void)
{
    Error error;
    channel_fd = fcntl(bench.host_fd, F_DUPFD_CLOEXEC, 0);
    cr_assert_eq(guest_new(bench.event, channel_fd, &bench.guest, &error), 0);
}

void bench_open(void)
{
    int pair[2];
    cr_assert_eq(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair), 0);
    bench = (Bench){.host_fd = pair[0], .guest_fd = pair[1], .folder = "/tmp/deskd-test-XXXXXX"};
    cr_assert_not_null(mkdtemp(bench.folder));
    cr_assert_geq(sd_event_new(&bench.event), 0);
    connect_guest();
}

void bench_start_agent(void)
{
    AUTO_FREE char *program = text_new("%s/agent", bench.folder);
    const char *user = getpwuid(getuid())->pw_name;
    bench.agent = fork();
    if (bench.agent == 0) {
        char number[16];
        execl(program, program, "--fd", TEXT_FORMAT(number, "%d", dup(bench.guest_fd)), "--user", user, NULL);
        _exit(EXIT_FAILURE);
    }
}

/* An upgrade overwrites the program, so each test has its own. */
static void copy_agent(void)
{
    AUTO_FREE char *program = text_new("%s/agent", bench.folder);
    AUTO_CLOSE int fd = open(program, O_WRONLY | O_CREAT, 0700);
    ssize_t size = current_agent->end - current_agent->start;
    cr_assert_eq(write(fd, current_agent->start, (size_t)size), size);
}

void bench_open_with_agent(void)
{
    bench_open();
    copy_agent();
    bench_start_agent();
}

void bench_stop_agent(void)
{
    int status = 0;
    if (bench.agent > 0 && kill(bench.agent, SIGTERM) == 0)
        waitpid(bench.agent, &status, 0);
    bench.agent = 0;
    cr_assert_eq(status, 0, "the agent did not exit cleanly");
}

void bench_kill_agent(void)
{
    if (bench.agent > 0 && kill(bench.agent, SIGKILL) == 0)
        waitpid(bench.agent, NULL, 0);
    bench.agent = 0;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    return remove(path);
}

void bench_close(void)
{
    guest_free(bench.guest);
    sd_event_unref(bench.event);
    bench_kill_agent();
    nftw(bench.folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
    for (size_t i = 0; i < outcome_count; i++) {
        byte_queue_clear(&outcomes[i].streams[GUEST_STDOUT]);
        byte_queue_clear(&outcomes[i].streams[GUEST_STDERR]);
    }
}

void bench_reconnect(void)
{
    guest_free(bench.guest);
    connect_guest();
}

void bench_turn(void)
{
    cr_assert_geq(sd_event_run(bench.event, 5000), 0);
}

Outcome *outcome_new(void)
{
    cr_assert_lt(outcome_count, ARRAY_LENGTH(outcomes));
    return &outcomes[outcome_count++];
}

void outcome_record(void *outcome, const Error *error)
{
    Outcome *ended = outcome;
    ended->endings++;
    if (error)
        ended->error = *error;
}

Outcome *outcome_wait(Outcome *outcome)
{
    RUN_UNTIL(outcome->endings > 0);
    return outcome;
}

const char *outcome_text(Outcome *outcome, GuestStream stream)
{
    ByteQueue *queue = &outcome->streams[stream];
    byte_queue_append(queue, "", 1);
    queue->size--;
    return (const char *)byte_queue_front(queue);
}

static void on_output(void *context, GuestStream stream, const void *bytes, size_t size)
{
    Outcome *outcome = context;
    byte_queue_append(&outcome->streams[stream], bytes, size);
    if (!outcome->hoard)
        guest_acknowledge(outcome->call, size);
}

Outcome *start_command(GuestCommand command)
{
    Outcome *outcome = outcome_new();
    command.cwd = command.cwd ? command.cwd : bench.folder;
    command.timeout_ms = command.timeout_ms ? command.timeout_ms : MINUTE_MS;
    outcome->call = guest_exec(bench.guest, &command, &outcome->exit,
                               &(GuestHandlers){.data = on_output, .done = outcome_record}, outcome);
    return outcome;
}

Outcome *start_shell(const char *line)
{
    return start_command((GuestCommand){.argv = ARGV("sh", "-c", line)});
}

Outcome *run_shell(const char *line)
{
    return outcome_wait(start_shell(line));
}

bool bench_has_file(const char *name)
{
    AUTO_FREE char *path = text_new("%s/%s", bench.folder, name);
    return access(path, F_OK) == 0;
}

bool process_is_alive(pid_t pid)
{
    char status[256] = "";
    AUTO_FREE char *path = text_new("/proc/%d/stat", pid);
    AUTO_CLOSE int fd = open(path, O_RDONLY);
    return fd >= 0 && read(fd, status, sizeof(status) - 1) > 0 && !strstr(status, ") Z ");
}
