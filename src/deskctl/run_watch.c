#include "run_watch.h"

#include <inttypes.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>

#include <deskd/memory.h>
#include <deskd/text.h>

#include "quantity.h"
#include "resource.h"
#include "run_report.h"

/* The slowest pace takes half the request rate of the lowest tier. */
enum {
    FIRST_PAUSE_MS = 250,
    LONGEST_PAUSE_MS = 2000,
};

static volatile sig_atomic_t interrupted;

static void on_interrupt(int number)
{
    interrupted = true;
}

void run_cancel_on_interrupt(void)
{
    const struct sigaction action = {.sa_handler = on_interrupt, .sa_flags = (int)(SA_RESETHAND | SA_RESTART)};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
}

static bool is_running(const json_t *run)
{
    return text_equal(field_text(run, "status"), "running");
}

static char *describe_progress(const json_t *run)
{
    int64_t planned = field_integer(run, "planned_episodes");
    char *text = text_new("%" PRId64, field_integer(run, "episodes"));
    if (planned)
        text = cell_append(text, " of ", "%" PRId64, planned);
    text = cell_append(text, " ", "episodes, %" PRId64 " valid", field_integer(run, "valid_episodes"));
    AUTO_FREE char *reward = cell_decimal(run, "mean_reward");
    if (reward)
        text = cell_append(text, ", ", "mean reward %s", reward);
    size_t failed = run_failed_tasks(run);
    return failed ? cell_append(text, ", ", "%zu task%s failed", failed, failed == 1 ? "" : "s") : text;
}

/* 0 unless stderr is a terminal that can redraw a line. */
static int live_width(void)
{
    struct winsize size;
    const char *terminal = getenv("TERM");
    if (ioctl(STDERR_FILENO, TIOCGWINSZ, &size) < 0 || (terminal && text_equal(terminal, "dumb")))
        return 0;
    return size.ws_col > 0 ? size.ws_col : 80;
}

static void pause_showing(const json_t *run, const char *progress, int pause_ms)
{
    int width = live_width();
    int64_t planned = field_integer(run, "planned_episodes");
    AUTO_FREE char *line = planned ? meter_format(field_integer(run, "episodes"), planned) : NULL;
    AUTO_FREE char *age = cell_age(run, "created_at");
    line = cell_append(line, "  ", "%s  %s", age, progress);
    if (width)
        fprintf(stderr, "\r%.*s\033[K", width - 1, line);
    usleep((useconds_t)pause_ms * 1000);
    if (width)
        fputs("\r\033[K", stderr);
}

/* A conflict means that the run has just ended by itself. */
static int cancel(Command *command, const char *route)
{
    notice("cancelling the run");
    AUTO_RESPONSE Response response = {0};
    Error error;
    if (api_try(command, "DELETE", route, &response, &error) < 0)
        return fail(command, "%s", error.message);
    return response_ok(&response) || response.status == 409 ? STATUS_DONE : fail_with(command, response.json);
}

static int follow(Command *command, json_t **run)
{
    char route[ROUTE_SIZE];
    int status = resource_route(command, RUN, field_text(*run, "id"), "", route);
    AUTO_FREE char *progress = NULL;
    for (int pause_ms = FIRST_PAUSE_MS; status == STATUS_DONE && is_running(*run);
         pause_ms = MIN(pause_ms + FIRST_PAUSE_MS, LONGEST_PAUSE_MS)) {
        AUTO_FREE char *before = progress;
        progress = describe_progress(*run);
        if (!live_width() && !(before && text_equal(before, progress)))
            notice("%s", progress);
        pause_showing(*run, progress, interrupted ? 0 : pause_ms);
        if (interrupted && (status = cancel(command, route)) != STATUS_DONE)
            break;
        json_decrefp(run);
        status = api_fetch(command, "GET", route, NULL, run);
    }
    return status;
}

static int status_of(const json_t *run)
{
    bool is_whole =
        run_failed_tasks(run) == 0 && field_integer(run, "valid_episodes") == field_integer(run, "episodes");
    if (text_equal(field_text(run, "status"), "finished"))
        return is_whole ? STATUS_DONE : STATUS_FAILED;
    if (strncmp(field_text(run, "ended_reason"), "budget:", strlen("budget:")) == 0)
        return STATUS_REFUSED;
    return interrupted ? STATUS_INTERRUPTED : STATUS_FAILED;
}

int run_watch(Command *command, json_t *run)
{
    command->patience = WAITS_OUT_RESTARTS;
    json_auto_t *latest = json_incref(run);
    int status = follow(command, &latest);
    if (status != STATUS_DONE) {
        notice("the run may still be going on: deskctl run watch %s", field_text(run, "id"));
        return status;
    }
    status = run_report(command, latest);
    return status != STATUS_DONE ? status : status_of(latest);
}
