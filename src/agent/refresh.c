/* The refresh and set-clock verbs. Every start waits for a refresh, so it is a handful of system calls. */
#include <errno.h>
#include <fcntl.h>
#include <linux/random.h>
#include <string.h>
#include <sys/ioctl.h>
#include <time.h>

#include <deskd/memory.h>
#include <deskd/text.h>
#include <deskd/timestamp.h>

#include "display.h"
#include "session.h"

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
