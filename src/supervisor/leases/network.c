/* Keeps each desktop's machines on the network in its record, and that within its workspace's limits.
 *
 * A machine is given its bytes beforehand, so network_bytes_per_month holds however fast it is, and while deskd is
 * down. What is left is shared out again after each report, so an idle machine does not keep a busy one from any. */
#include "internal.h"

#include <errno.h>
#include <sys/param.h>

#include <deskd/log.h>

/* Without a least share, a busy machine among idle ones would get the last bytes in ever smaller parts. */
#define LEAST_SHARE_BYTES (INT64_C(64) << 10)

static bool has_network(const Lease *lease)
{
    return *lease->record.desktop.network.rules && lease->record.status != STATUS_CLOSED;
}

/* Bytes */

static bool bytes_are_limited(const Supervisor *supervisor, const Holdings *holdings)
{
    return account_limit(supervisor, holdings->workspace, LIMIT_NETWORK_BYTES_PER_MONTH) != UNLIMITED;
}

static int64_t share_bytes(const Supervisor *supervisor, const Holdings *holdings, int64_t machine_count)
{
    if (!bytes_are_limited(supervisor, holdings))
        return INT64_MAX;
    Account account = holdings_account(supervisor, holdings, NULL);
    int64_t left =
        MAX(0, account.limits.value[LIMIT_NETWORK_BYTES_PER_MONTH] - account.used[LIMIT_NETWORK_BYTES_PER_MONTH]);
    return MAX(left / machine_count, MIN(left, LEAST_SHARE_BYTES));
}

static void share_out(Supervisor *supervisor, Holdings *holdings)
{
    int64_t machine_count = 0;
    Lease *lease;
    TAILQ_FOREACH (lease, &holdings->leases, holdings_link) {
        if (!has_network(lease))
            continue;
        meter_take_network_bytes(supervisor, lease);
        machine_count += (*lease->record.desktop.machine != '\0') + (*lease->other_machine != '\0');
    }
    if (machine_count == 0)
        return;

    Hypervisor *hypervisor = supervisor->hypervisor;
    int64_t bytes = share_bytes(supervisor, holdings, machine_count);
    TAILQ_FOREACH (lease, &holdings->leases, holdings_link) {
        if (has_network(lease) && *lease->record.desktop.machine)
            hypervisor->allow_network_bytes(hypervisor, lease->record.desktop.machine, bytes);
        if (has_network(lease) && *lease->other_machine)
            hypervisor->allow_network_bytes(hypervisor, lease->other_machine, bytes);
    }
}

void network_on_used(void *listener, const char *machine)
{
    Supervisor *supervisor = listener;
    supervisor_catch_up(supervisor);
    Lease *desktop = lease_find_by_machine(supervisor, machine);
    if (!desktop)
        return;
    meter_take_network_bytes(supervisor, desktop);
    if (!bytes_are_limited(supervisor, desktop->holdings))
        return;
    share_out(supervisor, desktop->holdings);
    holdings_review_by(supervisor, desktop->holdings, supervisor->now_ms + SECOND_MS); /* for the warnings */
}

/* Rules */

static void give_rules(const Supervisor *supervisor, const Lease *desktop)
{
    Hypervisor *hypervisor = supervisor->hypervisor;
    const DesktopRecord *record = &desktop->record.desktop;
    if (*record->machine)
        hypervisor->set_network(hypervisor, record->machine, &record->network);
    if (*desktop->other_machine)
        hypervisor->set_network(hypervisor, desktop->other_machine, &record->network);
}

void network_take_machine(Supervisor *supervisor, Lease *desktop)
{
    if (!desktop->record.has_network_device)
        return;
    if (has_network(desktop))
        share_out(supervisor, desktop->holdings);
    /* Even "none", since an earlier daemon may have given it rules that were never committed. */
    give_rules(supervisor, desktop);
    meter_take_network_bytes(supervisor, desktop);
}

static void put_network(Supervisor *supervisor, Lease *desktop, const Network *network)
{
    meter_take_network_bytes(supervisor, desktop);
    desktop->record.desktop.network = *network;
    /* First, so that no connection that the new rules allow finds itself without bytes. */
    share_out(supervisor, desktop->holdings);
    give_rules(supervisor, desktop);
}

static void write_event(Supervisor *supervisor, const Lease *desktop, const char *cause)
{
    json_t *network = network_to_json(&desktop->record.desktop.network);
    lease_write_event(supervisor, &desktop->record, "network_changed",
                      json_pack("{so ss}", "network", network, "cause", cause));
}

static bool exceeds_limit(const Supervisor *supervisor, const Holdings *holdings, const Network *network)
{
    int64_t max = account_limit(supervisor, holdings->workspace, LIMIT_MAX_NETWORK);
    return max < REACH_PUBLIC && network_reach(network) > max;
}

static void take_away(Supervisor *supervisor, Lease *desktop)
{
    const LeaseRecord *record = &desktop->record;
    put_network(supervisor, desktop, &(Network){0});
    if (!lease_is_live(record))
        return;
    lease_write(supervisor, desktop);
    write_event(supervisor, desktop, limit_rows[LIMIT_MAX_NETWORK].name);
    log_resource(LOG_INFO, record->workspace, record->id, "desktop %s of %s has lost its network to max_network",
                 record->id, record->workspace);
}

void networks_review(Supervisor *supervisor, Holdings *holdings)
{
    Lease *lease;
    TAILQ_FOREACH (lease, &holdings->leases, holdings_link)
        if (has_network(lease) && exceeds_limit(supervisor, holdings, &lease->record.desktop.network))
            take_away(supervisor, lease);
    share_out(supervisor, holdings);
}

/* Requests */

bool network_is_possible(const Supervisor *supervisor, const Lease *desktop, const Network *network, Refusal *refusal)
{
    if (!lease_can_have_network(&desktop->record, network, refusal))
        return false;
    Hypervisor *hypervisor = supervisor->hypervisor;
    Error error;
    return !*network->rules || lease_has_pause(&desktop->record) ||
           hypervisor->check_network(hypervisor, desktop->record.desktop.machine, &error) >= 0 ||
           refuse(refusal, error.code == ENODEV ? REFUSAL_CONFLICT : REFUSAL_UNAVAILABLE,
                  "desktop %s cannot have a network: %s", desktop->record.id, error.message);
}

void network_change(Supervisor *supervisor, Lease *desktop, const Network *network)
{
    if (text_equal(desktop->record.desktop.network.rules, network->rules))
        return;
    put_network(supervisor, desktop, network);
    write_event(supervisor, desktop, "client");
    journal_make_provisional(supervisor, 1);
}

void network_change_back(Supervisor *supervisor, Lease *desktop, const Network *before)
{
    if (exceeds_limit(supervisor, desktop->holdings, before))
        take_away(supervisor, desktop);
    else if (!text_equal(desktop->record.desktop.network.rules, before->rules))
        put_network(supervisor, desktop, before);
}

ConnectionRecord *supervisor_connections(const Supervisor *supervisor, const Lease *desktop, size_t *count)
{
    *count = 0;
    if (!desktop->record.has_network_device)
        return NULL;
    return supervisor->hypervisor->connections(supervisor->hypervisor, desktop->record.desktop.machine, count);
}
