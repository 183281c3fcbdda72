/* The verbs that look after the machine as a whole. */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/random.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <time.h>

#include <deskd/memory.h>
#include <deskd/timestamp.h>

#include "account.h"
#include "command.h"
#include "display.h"
#include "hiding.h"
#include "inspect.h"
#include "loop.h"
#include "session.h"

/* The refresh and set-clock verbs. Every start waits for a refresh, so it is a handful of system calls. */

static int set_clock(const json_t *request, Error *error)
{
    json_int_t now_ms = json_integer_value(json_object_get(request, "sent_at_ms"));
    if (now_ms <= 0)
        return error_set(error, EINVAL, "the request does not give the time");
    if (clock_settime(CLOCK_REALTIME, &(struct timespec){now_ms / SECOND_MS, now_ms % SECOND_MS * 1000000}) < 0)
        return error_from_errno(error, "cannot set the clock");
    return 0;
}

static int reseed(const char *seed, Error *error)
{
    /* Writing only stirs the pool; the generator would go on with its parent's key for up to a minute. */
    AUTO_CLOSE int fd = open("/dev/urandom", O_WRONLY | O_CLOEXEC);
    if (fd < 0 || write(fd, seed, strlen(seed)) < 0 || ioctl(fd, RNDRESEEDCRNG) < 0)
        return error_from_errno(error, "cannot reseed the kernel's random generator");
    return 0;
}

/* In place, which needs no free block on a full disk; and ext4 flushes a file that was emptied when it is closed. */
static int overwrite_line(const char *path, const char *text, Error *error)
{
    AUTO_FREE char *line = text_new("%s\n", text);
    ssize_t size = (ssize_t)strlen(line);
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC | O_NONBLOCK, 0644);
    if (fd < 0 || write(fd, line, (size_t)size) != size || ftruncate(fd, size) < 0)
        return error_from_errno(error, "cannot write %s", path);
    return 0;
}

/* Where nothing else resolves the hostname, the image builder begins /etc/hosts with this and room for any name. */
#define HOSTS_PREFIX "127.0.1.1\t\t"

static void rename_in_hosts(const char *hostname)
{
    char line[sizeof(HOSTS_PREFIX) + HOST_NAME_MAX + 1] = "";
    ssize_t size = sizeof(line) - 1;
    AUTO_CLOSE int fd = open("/etc/hosts", O_RDWR | O_CLOEXEC | O_NONBLOCK);
    if (fd >= 0 && read(fd, line, (size_t)size) == size && strncmp(line, HOSTS_PREFIX, strlen(HOSTS_PREFIX)) == 0 &&
        strchr(line, '\n') == line + size - 1)
        (void)!pwrite(fd, TEXT_FORMAT(line, HOSTS_PREFIX "%-*s\n", HOST_NAME_MAX, hostname), (size_t)size, 0);
}

static int refresh(json_t *request, Error *error)
{
    const char *hostname = NULL;
    const char *machine_id = NULL;
    const char *seed = NULL;
    if (json_unpack(request, "{ss ss ss}", "hostname", &hostname, "machine_id", &machine_id, "seed", &seed) < 0)
        return error_set(error, EINVAL, "the refresh is malformed");

    /* A spare is refreshed when it is made and again when it is handed out. It is no new copy then, so it needs only
     * its name and the time. */
    static uint64_t refreshed_session;
    bool new_copy = refreshed_session != session_id();
    if ((new_copy && reseed(seed, error) < 0) || set_clock(request, error) < 0)
        return -error->code;
    if (sethostname(hostname, strlen(hostname)) < 0)
        return error_from_errno(error, "cannot set the hostname \"%s\"", hostname);
    if (overwrite_line("/etc/hostname", hostname, error) < 0)
        return -error->code;
    rename_in_hosts(hostname);
    if (!new_copy)
        return 0;
    if (overwrite_line("/etc/machine-id", machine_id, error) < 0)
        return -error->code;
    refreshed_session = session_id();

    /* A machine with no X server, or a stopped one, still forks. */
    display_release_input();
    return 0;
}

static void answer(Call *call, int status, const Error *error)
{
    if (status < 0)
        call_fail(call, error);
    else
        call_succeed(call, NULL);
}

static void refresh_start(Call *call, void *state, json_t *request)
{
    Error error;
    answer(call, refresh(request, &error), &error);
}

static void set_clock_start(Call *call, void *state, json_t *request)
{
    Error error;
    answer(call, set_clock(request, &error), &error);
}

const Verb refresh_verb = {.name = "refresh", .start = refresh_start};
const Verb set_clock_verb = {.name = "set-clock", .start = set_clock_start};

/* The await-desktop verb. Whatever is still unfinished when an image is captured is done again by every copy, so this
 * waits for the processors to go idle as well as for the desktop. */

/* Made by deskd-ready.service. */
#define READY_FILE "/run/deskd-ready"

enum {
    CHECK_MS = 300,
    QUIET_TICKS = 3, /* hundredths of a second of work between two checks */
    QUIET_CHECKS = 2,
    BUSY_CHECKS_MAX = 100, /* an image may run something that never rests */
};

typedef struct Wait {
    Call *call;
    Timer timer;
    long long busy_ticks;
    unsigned checks;
    unsigned quiet_checks;
} Wait;

/* The sum of user, nice and system time. */
static long long read_busy_ticks(void)
{
    char text[128] = "";
    AUTO_CLOSE int fd = open("/proc/stat", O_RDONLY | O_CLOEXEC);
    if (fd < 0 || read(fd, text, sizeof(text) - 1) <= 0)
        return 0;
    long long ticks = 0;
    char *cursor = text + strlen("cpu");
    for (int field = 0; field < 3; field++)
        ticks += strtoll(cursor, &cursor, 10);
    return ticks;
}

/* Does once what each copy would otherwise do for itself. */
static void prepare_for_copies(void)
{
    Error ignored;
    check_silence_systemd(&ignored);
    display_release_input();
    inspect_desktop();
    mlockall(MCL_CURRENT);
    sync();
}

static bool has_settled(Wait *wait)
{
    if (wait->checks++ == 0)
        prepare_for_copies();
    long long ticks = read_busy_ticks();
    wait->quiet_checks = ticks - wait->busy_ticks <= QUIET_TICKS ? wait->quiet_checks + 1 : 0;
    wait->busy_ticks = ticks;
    return wait->quiet_checks >= QUIET_CHECKS || wait->checks >= BUSY_CHECKS_MAX;
}

static void check(void *context)
{
    Wait *wait = context;
    if (access(READY_FILE, F_OK) == 0 && has_settled(wait)) {
        sync();
        call_succeed(wait->call, NULL);
    } else {
        timer_start(&wait->timer, CHECK_MS);
    }
}

static void await_start(Call *call, void *state, json_t *request)
{
    Wait *wait = state;
    *wait = (Wait){.call = call, .timer = {.run = check, .context = wait}};
    check(wait);
}

static void await_clear(void *state)
{
    timer_stop(&((Wait *)state)->timer);
}

const Verb await_desktop_verb = {"await-desktop", sizeof(Wait), await_start, .clear = await_clear};

/* The upgrade verb. The new program replaces the old on disk, so it also survives a reboot, but only once it has been
 * seen to run: a guest with a broken agent is lost. */

typedef struct Upgrade {
    ByteQueue program;
    json_int_t size;
} Upgrade;

static int write_program(const char *path, const ByteQueue *program, Error *error)
{
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0755);
    errno = ENOSPC; /* what a short write means */
    if (fd < 0 || write(fd, byte_queue_front(program), program->size) != (ssize_t)program->size || fsync(fd) < 0)
        return error_from_errno(error, "cannot write %s", path);
    return 0;
}

static int install(const char *path, const ByteQueue *program, Error *error)
{
    AUTO_FREE char *candidate = text_new("%s.new", path);
    int status = write_program(candidate, program, error);
    if (status == 0 && !COMMAND_RUN(candidate, "--version"))
        status = error_set(error, EINVAL, "the new agent does not run in this desktop");
    if (status == 0 && rename(candidate, path) < 0)
        status = error_from_errno(error, "cannot replace %s", path);
    if (status < 0)
        unlink(candidate);
    return status;
}

/* Ends the session and turns this process into `program`, on the same channel. Returns only in a forked remainder,
 * which serves no calls and exits when the commands that are still running no longer need it. */
static void become(const char *program)
{
    AUTO_CLOSE int port = session_close();
    if (fork() == 0) {
        sigset_t none;
        sigemptyset(&none);
        sigprocmask(SIG_SETMASK, &none, NULL);
        return;
    }

    char number[16];
    fcntl(port, F_SETFD, 0);
    execl(program, program, "--fd", TEXT_FORMAT(number, "%d", port), "--user", account_desktop_user, NULL);
    err(EXIT_FAILURE, "cannot run %s", program);
}

static void upgrade_start(Call *call, void *state, json_t *request)
{
    Upgrade *upgrade = state;
    upgrade->size = json_integer_value(json_object_get(request, "input_size"));
    if (upgrade->size <= 0)
        call_fail(call, &(Error){EINVAL, "the new agent is empty"});
}

static void upgrade_data(Call *call, void *state, const void *bytes, size_t size)
{
    Upgrade *upgrade = state;
    byte_queue_append(&upgrade->program, bytes, size);
    if ((json_int_t)upgrade->program.size < upgrade->size) {
        call_acknowledge(call, size);
        return;
    }

    /* systemd and become() both start the agent by its full path. */
    const char *path = program_invocation_name;
    Error error;
    if (install(path, &upgrade->program, &error) < 0) {
        call_fail(call, &error);
        return;
    }
    call_succeed(call, NULL);
    become(path);
}

static void upgrade_clear(void *state)
{
    byte_queue_clear(&((Upgrade *)state)->program);
}

const Verb upgrade_verb = {"upgrade", sizeof(Upgrade), upgrade_start, upgrade_data, .clear = upgrade_clear};
