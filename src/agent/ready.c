/* The await-desktop verb. Whatever is still unfinished when an image is captured is done again by every copy, so this
 * waits for the processors to go idle as well as for the desktop. */
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>

#include <deskd/memory.h>

#include "display.h"
#include "loop.h"
#include "session.h"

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
    display_release_input();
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

static void await_abandon(void *state, Abandonment why)
{
    Wait *wait = state;
    timer_stop(&wait->timer);
}

const Verb await_desktop_verb = {
    .name = "await-desktop",
    .state_size = sizeof(Wait),
    .start = await_start,
    .abandon = await_abandon,
};
