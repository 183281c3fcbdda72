/* Freezing and thawing desktops, after each measurement of the disk. deskd/disk.h has the rule. */
#include "internal.h"

#include <sys/param.h>

#include <deskd/disk.h>
#include <deskd/figure.h>
#include <deskd/log.h>

/* A write can fail on a disk that looks roomy, and would then fail again at once. */
#define WRITE_RETRY_MS (5 * SECOND_MS)

/* A clean copy's writes are its desktop's. The second machine of a reset is about to replace the first. */
static const char *clean_copy_machine(const Lease *desktop)
{
    return desktop->clean_copy.payer ? desktop->other_machine : "";
}

/* Nothing is lost in a freeze but time. A client's episode that has lost much of it no longer says what its policy can
 * do. One that deskd drives keeps its time limits, and is tried again if its lease ends first. */
static void count_time_held(Supervisor *supervisor, Lease *desktop)
{
    const LeaseRecord *record = &desktop->record;
    if (record->desktop.frozen_cause != FROZEN_HOST_DISK)
        return;
    desktop->held_ms += supervisor->now_ms - MAX(record->desktop.frozen_at_ms, record->desktop.episode.started_at_ms);
    if (desktop->purpose == FOR_CLIENT && desktop->held_ms > record->ttl * SECOND_MS / 10)
        episode_end_invalid(supervisor, desktop, INVALID_HOST,
                            "it was frozen for over a tenth of its lifetime, since the host's disk had no room");
}

static void set_frozen(Supervisor *supervisor, Lease *desktop, FrozenCause cause)
{
    Hypervisor *hypervisor = supervisor->hypervisor;
    LeaseRecord *record = &desktop->record;
    hypervisor->set_frozen(hypervisor, record->desktop.machine, cause || record->status == STATUS_PAUSING);
    if (*clean_copy_machine(desktop))
        hypervisor->set_frozen(hypervisor, desktop->other_machine, cause);
    if (cause == record->desktop.frozen_cause)
        return;

    count_time_held(supervisor, desktop);
    record->desktop.frozen_cause = cause;
    record->desktop.frozen_at_ms = cause ? supervisor->now_ms : 0;
    record->desktop.last_used_at_ms = supervisor->now_ms; /* a frozen desktop cannot be used, so it was not idle */
    holdings_review_by(supervisor, desktop->holdings, 0);
    if (!lease_is_live(record))
        return;
    lease_write(supervisor, desktop);
    lease_write_event(
        supervisor, record, cause ? "frozen" : "thawed",
        cause ? json_pack("{ss ss}", "frozen_cause", frozen_cause_names[cause], "frozen_reason", frozen_reason(cause))
              : json_object());
    log_resource(cause ? LOG_WARNING : LOG_INFO, record->workspace, record->id, "desktop %s of %s is %s%s", record->id,
                 record->workspace, cause ? "frozen: " : "thawed", frozen_reason(cause));
}

static void measure(const Supervisor *supervisor, Lease *desktop)
{
    Hypervisor *hypervisor = supervisor->hypervisor;
    const char *own = desktop->record.desktop.machine;
    const char *copy = clean_copy_machine(desktop);
    desktop->record.desktop.disk_bytes =
        hypervisor->machine_bytes(hypervisor, own) + hypervisor->machine_bytes(hypervisor, copy);
    desktop->written_bytes = hypervisor->written_bytes(hypervisor, own) + hypervisor->written_bytes(hypervisor, copy);
}

void disk_take_machine(Supervisor *supervisor, Lease *desktop)
{
    measure(supervisor, desktop);
    desktop->scarce_bytes = desktop->record.desktop.frozen_cause ? desktop->record.desktop.disk_bytes : 0;
}

void disk_replace_machine(Supervisor *supervisor, Lease *desktop)
{
    set_frozen(supervisor, desktop, FROZEN_NONE);
    disk_take_machine(supervisor, desktop);
}

void disk_on_write_held(void *listener, const char *machine)
{
    Supervisor *supervisor = listener;
    supervisor_catch_up(supervisor);
    Lease *desktop = lease_find_by_machine(supervisor, machine);
    if (!desktop)
        return;
    desktop->thaws_at_ms = supervisor->now_ms + WRITE_RETRY_MS;
    FrozenCause cause = desktop->record.desktop.frozen_cause;
    set_frozen(supervisor, desktop, cause ? cause : FROZEN_HOST_DISK);
}

static bool has_machine(const Lease *lease)
{
    return *lease->record.desktop.machine;
}

/* Returns the least that any of its running desktops may still write. */
static int64_t enforce(Supervisor *supervisor, Holdings *holdings, DiskFacts facts)
{
    bool has_any = false;
    Lease *lease;
    TAILQ_FOREACH (lease, &holdings->leases, holdings_link) {
        if (!has_machine(lease))
            continue;
        int64_t before = lease->written_bytes;
        measure(supervisor, lease);
        int64_t more_bytes = lease->written_bytes - before; /* negative once a clean copy is gone */
        lease->has_grown = more_bytes > 0;
        lease->scarce_bytes = disk_is_roomy(&facts) ? 0 : MAX(0, lease->scarce_bytes + more_bytes);
        has_any = true;
    }
    if (!has_any)
        return INT64_MAX;

    Account account = holdings_account(supervisor, holdings, NULL);
    facts.limit_left_bytes = account.limits.value[LIMIT_DESKTOP_DISK_BYTES] - account.used[LIMIT_DESKTOP_DISK_BYTES];
    int64_t slack_bytes = INT64_MAX;
    TAILQ_FOREACH (lease, &holdings->leases, holdings_link) {
        const DesktopRecord *desktop = &lease->record.desktop;
        if (!has_machine(lease))
            continue;
        facts.written_bytes = lease->scarce_bytes;
        FrozenCause cause = disk_frozen_cause(&facts, desktop->frozen_cause);
        if (cause ? lease->has_grown || (desktop->frozen_cause && cause != desktop->frozen_cause)
                  : desktop->frozen_cause && lease->thaws_at_ms <= supervisor->now_ms)
            set_frozen(supervisor, lease, cause);
        if (!desktop->frozen_cause)
            slack_bytes = MIN(slack_bytes, disk_slack_bytes(&facts));
    }
    return slack_bytes;
}

void disk_on_measured(void *listener)
{
    Supervisor *supervisor = listener;
    supervisor_catch_up(supervisor);
    HostRoom room;
    supervisor->hypervisor->room(supervisor->hypervisor, &room);
    DiskFacts facts = {.free_bytes = room.disk_available_mib * (1 << 20),
                       .reserve_bytes = supervisor->caps.min_free_disk_mib * (1 << 20)};
    int64_t slack_bytes = INT64_MAX;
    Holdings *holdings;
    TAILQ_FOREACH (holdings, &supervisor->leases->holdings, link) {
        int64_t its_slack_bytes = enforce(supervisor, holdings, facts);
        slack_bytes = MIN(slack_bytes, its_slack_bytes);
    }
    supervisor->hypervisor->watch_disk(supervisor->hypervisor, slack_bytes);
}

bool supervisor_is_healthy(const Supervisor *supervisor, Refusal *problem)
{
    if (!supervisor_is_available(supervisor, problem))
        return false;
    HostRoom room;
    supervisor->hypervisor->room(supervisor->hypervisor, &room);
    if (room.disk_available_mib < supervisor->caps.min_free_disk_mib)
        return refuse(
            problem, REFUSAL_OVERLOADED,
            "the host's disk has less than %s free (min_free_disk_mib in deskd.conf). Starts and saves are refused, "
            "and desktops that write are frozen, until there is room.",
            figure_bytes(supervisor->caps.min_free_disk_mib * 1024 * 1024).text);
    FOR_EACH_LIVE (lease, supervisor, NULL)
        if (lease->record.desktop.frozen_cause == FROZEN_HOST_DISK)
            return refuse(
                problem, REFUSAL_OVERLOADED,
                "the host's disk has no room for the writes of some desktops, which are frozen until it has.");
    return true;
}
