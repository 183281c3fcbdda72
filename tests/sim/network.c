/* The machines' networks, guests that use them, and what must hold of both. */
#include "checks.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/param.h>

#define RULED "a machine has its record's network, within max_network"
#define SHARED "allowances add up to what is left"
#define COUNTED "each network byte counts once"
#define LEAST_SHARE_BYTES (64 << 10)

/* The hypervisor's calls */

/* Those that ended in this step, and may still be asked for their bytes. */
static Machine ended[MACHINES_MAX];
static size_t ended_count;

static Machine *find_with_device(const char *id)
{
    Machine *machine = machine_find(id);
    return machine && machine->has_network_device ? machine : NULL;
}

static void set_network(Hypervisor *self, const char *id, const Network *network)
{
    Machine *machine = find_with_device(id);
    if (machine)
        TEXT_COPY(machine->rules, network->rules);
}

static void allow_network_bytes(Hypervisor *self, const char *id, int64_t bytes)
{
    Machine *machine = find_with_device(id);
    if (machine)
        machine->allowed_bytes = bytes;
}

static int64_t take_network_bytes(Hypervisor *self, const char *id)
{
    Machine *machine = machine_find(id);
    for (size_t i = 0; !machine && i < ended_count; i++)
        machine = text_equal(ended[i].id, id) ? &ended[i] : NULL;
    if (!machine)
        return 0;
    int64_t bytes = machine->untaken_bytes;
    machine->untaken_bytes = 0;
    machine->allowed_bytes -= machine->allowed_bytes == INT64_MAX ? 0 : MIN(bytes, machine->allowed_bytes);
    world.taken_bytes += bytes;
    return bytes;
}

static int check_network(Hypervisor *self, const char *id, Error *error)
{
    if (!find_with_device(id))
        return error_set(error, ENODEV, "it has no network device");
    return world.faults.gateways_fail ? error_set(error, ECONNREFUSED, "its gateway cannot be started") : 0;
}

void networks_open(Hypervisor *hypervisor)
{
    ended_count = 0;
    hypervisor->set_network = set_network;
    hypervisor->allow_network_bytes = allow_network_bytes;
    hypervisor->take_network_bytes = take_network_bytes;
    hypervisor->check_network = check_network;
}

/* An heir that has no slot yet and has lost its parent has no meter to count on. */
static bool can_be_counted(const Machine *machine)
{
    const Lease *owner = world.supervisor ? supervisor_find_lease(world.supervisor, machine->desktop) : NULL;
    return owner && (owner->record.created_at_ms ||
                     lease_is_live(&supervisor_find_lease(world.supervisor, owner->record.parent)->record));
}

void network_end_machine(const Machine *machine)
{
    if (machine->untaken_bytes > 0 && can_be_counted(machine))
        ended[ended_count++] = *machine;
}

/* Traffic */

static void report(void *id)
{
    const Machine *machine = machine_find(id);
    if (machine && machine->untaken_bytes > 0)
        machines.hypervisor.on_network_used(machines.hypervisor.listener, id);
}

static int64_t bytes_left(const Holdings *holdings)
{
    int64_t max = limit_of(holdings->workspace, LIMIT_NETWORK_BYTES_PER_MONTH);
    if (max == UNLIMITED)
        return INT64_MAX;
    return MAX(0, max - holdings_account(world.supervisor, holdings, NULL).used[LIMIT_NETWORK_BYTES_PER_MONTH]);
}

int64_t network_move(const char *machine_id, int64_t bytes)
{
    char id[ID_SIZE];
    TEXT_COPY(id, machine_id);
    int64_t moved = 0;
    for (Machine *machine; moved < bytes && (machine = machine_find(id)) && *machine->rules;) {
        int64_t step = MIN(bytes - moved, machine->allowed_bytes - machine->untaken_bytes);
        if (step <= 0)
            break;
        moved += step;
        machine->untaken_bytes += step;
        if (world.supervisor && machine->untaken_bytes == machine->allowed_bytes) {
            happened("an allowance was used up");
            report(id);
        }
    }
    if (world.supervisor && moved > 0)
        world_schedule(between(1, SECOND_MS), report, text_new("%s", id));
    return moved;
}

/* Checks */

static void check_rules(const Machine *machine, const Lease *owner)
{
    const Network *network = &owner->record.desktop.network;
    if (owner->record.status == STATUS_CLOSED) {
        REQUIRE(!*machine->rules, RULED, "%s is closed and has \"%s\"", machine->desktop, machine->rules);
        return;
    }
    REQUIRE(text_equal(machine->rules, network->rules), RULED, "%s has \"%s\" for \"%s\"", machine->desktop,
            machine->rules, network->rules);
    REQUIRE(!*machine->rules || network_reach(network) <= limit_of(owner->holdings->workspace, LIMIT_MAX_NETWORK),
            RULED, "%s has \"%s\"", machine->desktop, machine->rules);
}

typedef struct Allowances {
    const Holdings *holdings;
    int64_t count;
    int64_t least;
    __int128 sum;
} Allowances;

static void check_allowances(const Allowances *given)
{
    const char *name = workspace_record(given->holdings->workspace)->name;
    int64_t left = bytes_left(given->holdings);
    REQUIRE(left == INT64_MAX || given->sum <= left + given->count * LEAST_SHARE_BYTES, SHARED,
            "%s has %" PRId64 " bytes left and was given more", name, left);
    if (given->holdings->review_at_ms <= world.supervisor->now_ms)
        return;
    REQUIRE(left > 0 ? given->least > 0 : given->sum == 0, SHARED,
            "%s has %" PRId64 " bytes left, and a machine %" PRId64, name, left, given->least);
    if (left == 0)
        happened("out of network bytes");
}

void check_networks(void)
{
    for (; ended_count > 0; ended_count--)
        REQUIRE(ended[ended_count - 1].untaken_bytes == 0, COUNTED, "%s took some with it",
                ended[ended_count - 1].desktop);

    Allowances given[MACHINES_MAX];
    size_t count = 0;
    for (const Machine *machine = machines.items; machine < machines.items + machines.count; machine++) {
        const Lease *owner = supervisor_find_lease(world.supervisor, machine->desktop);
        if (owner)
            check_rules(machine, owner);
        REQUIRE(owner || !*machine->rules, RULED, "%s has no record and has \"%s\"", machine->id, machine->rules);
        if (!*machine->rules)
            continue;
        Allowances *its = given;
        while (its < given + count && its->holdings != owner->holdings)
            its++;
        if (its == given + count)
            given[count++] = (Allowances){owner->holdings, .least = INT64_MAX};
        its->count++;
        its->least = MIN(its->least, machine->allowed_bytes);
        its->sum += machine->allowed_bytes;
    }
    for (size_t i = 0; i < count; i++)
        check_allowances(&given[i]);
}

int64_t reported_network_bytes(const char *workspace, int64_t from_ms)
{
    UsageQuery query = {.from_ms = from_ms, .to_ms = NEVER_MS};
    TEXT_COPY(query.workspace, workspace);
    return report_usage(&query).network_bytes;
}

void check_network_bytes(void)
{
    int64_t reported = reported_network_bytes("", 0);
    if (world.may_have_lost_bytes)
        world.taken_bytes = MIN(world.taken_bytes, reported);
    world.may_have_lost_bytes = false;
    REQUIRE(reported == world.taken_bytes, COUNTED, "%" PRId64 " of %" PRId64 " are reported", reported,
            world.taken_bytes);

    int64_t month_ms = period_start_ms(PERIOD_MONTH, supervisor_now_ms(world.supervisor));
    const Holdings *holdings;
    TAILQ_FOREACH (holdings, &world.supervisor->leases->holdings, link) {
        Account account = holdings_account(world.supervisor, holdings, NULL);
        int64_t used = account.used[LIMIT_NETWORK_BYTES_PER_MONTH];
        reported = reported_network_bytes(account.name, month_ms);
        REQUIRE(used == reported, COUNTED, "%s has used %" PRId64 " of %" PRId64, account.name, used, reported);
    }
}
