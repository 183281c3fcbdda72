/* Setting aside what an older database does not name, and what the operator then does with it.
 *
 * Nothing is moved and nothing is stored: a snapshot is set aside for as long as it is there, nothing holds it, and the
 * database does not know that it was given up. So a crash changes nothing, and a newer database finds it in place. */
#include "internal.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include <deskd/log.h>
#include <deskd/queries.h>
#include <deskd/supervisor_aside.h>

#define RESCUE_MS (10 * MINUTE_MS)
#define RESCUE_RETRY_MS (3 * SECOND_MS)
#define RESCUE_WAIT_MS (15 * SECOND_MS) /* for libvirt, or room on the disk */

enum {
    RESCUE_TRIES = 10
};

typedef struct Item {
    Aside aside; /* first, so that one converts to the other */
    TAILQ_ENTRY(Item) link;
    IndexEntry by_id;
    bool is_busy; /* it is being captured, or a request for it waits for its commit */

    /* Of a desktop that is yet to be captured. It is listed, as damaged, once it has had to wait. */
    char machine[ID_SIZE];
    TAILQ_ENTRY(Item) rescue_link;
    bool is_listed;
    int tries;
    int64_t next_try_at_ms;
} Item;

struct Asides {
    TAILQ_HEAD(Items, Item) items; /* by id */
    Index ids;
    int64_t count;
    struct Items rescues; /* desktops, frozen until their turn to be captured */
    bool is_capturing;
    Found *found; /* during start-up */
    size_t found_count;
};

static void add(Asides *asides, Item *item)
{
    const LeaseRecord *state = &item->aside.state;
    Item *earlier = TAILQ_LAST(&asides->items, Items);
    while (earlier && strcmp(earlier->aside.state.id, state->id) > 0)
        earlier = TAILQ_PREV(earlier, Items, link);
    if (earlier)
        TAILQ_INSERT_AFTER(&asides->items, earlier, item, link);
    else
        TAILQ_INSERT_HEAD(&asides->items, item, link);
    asides->count++;
    item->is_listed = true;
    index_add(&asides->ids, state->id, &item->by_id, item);
}

static void announce(const LeaseRecord *state)
{
    log_resource(LOG_WARNING, state->workspace, state->id,
                 "set aside state %s of %s (%s, %" PRId64 " MiB), which the database does not name. See: deskctl aside",
                 state->id, *state->workspace ? state->workspace : "an unknown workspace", state->snapshot,
                 state->state.size_bytes >> 20);
}

static void forget(Asides *asides, Item *item)
{
    if (*item->machine)
        TAILQ_REMOVE(&asides->rescues, item, rescue_link);
    if (item->is_listed) {
        TAILQ_REMOVE(&asides->items, item, link);
        index_remove(&item->by_id);
        asides->count--;
    }
    free(item);
}

void asides_close(Supervisor *supervisor)
{
    AUTO_FREE Asides *asides = supervisor->leases->asides;
    if (!asides)
        return;
    FOR_EACH_SAFELY (Item, item, &asides->items, link)
        forget(asides, item);
    FOR_EACH_SAFELY (Item, item, &asides->rescues, rescue_link)
        forget(asides, item);
}

const Aside *supervisor_find_aside(const Supervisor *supervisor, const char *id)
{
    return index_first(&supervisor->leases->asides->ids, id);
}

const Aside *supervisor_next_aside(const Supervisor *supervisor, const Aside *previous)
{
    return (Aside *)(previous ? TAILQ_NEXT((const Item *)previous, link)
                              : TAILQ_FIRST(&supervisor->leases->asides->items));
}

int64_t supervisor_count_aside(const Supervisor *supervisor)
{
    return supervisor->leases->asides->count;
}

/* Start-up: the leases that the database names */

static void take_terms(Supervisor *supervisor, Lease *lease, const LeaseRecord *told)
{
    LeaseRecord *record = &lease->record;
    record->ttl = told->ttl;
    record->desktop.idle_timeout = told->desktop.idle_timeout;
    record->desktop.on_idle = told->desktop.on_idle;
    record->desktop.network = told->desktop.network;
    TEXT_COPY(record->labels, told->labels);
    TEXT_COPY(record->state.name, told->state.name);
    int64_t more = lease_status(record)->runs ? record->ttl - record->desktop.reservation.ttl : 0;
    if (more > 0) {
        AdmissionFacts facts =
            supervisor_admission_facts(supervisor, &(Caller){.workspace = lease->holdings->workspace});
        Demand demand = {0};
        demand_add_leases(&demand, &facts.prices, &record->shape, more, 1);
        demand.asks[LIMIT_STARTS_PER_DAY] = 0;
        Reservation reservation = admission_reservation(&facts, &demand);
        account_reserve(supervisor, lease->holdings->workspace, record, &reservation);
    }
    lease_write(supervisor, lease);
    log_resource(LOG_INFO, record->workspace, record->id, "%s %s is as it last was, which is newer than the database",
                 kind_names[record->kind], record->id);
}

/* Since the database was copied the lease may have been finished, used, or given other terms. */
static void catch_up_with_description(Supervisor *supervisor, const Found *found)
{
    LeaseRecord told = {0};
    bool is_newer = description_read(found->description, &told) > supervisor->now_ms;
    Lease *lease = supervisor_find_lease(supervisor, told.id);
    LeaseRecord *record = lease ? &lease->record : NULL;
    if (!record || !text_equal(description_place(record), found->id) || record->created_at_ms != told.created_at_ms)
        return;
    if (record->status == STATUS_PENDING && record->kind == KIND_DESKTOP) {
        *record->desktop.machine = '\0'; /* so that it outlives the record, and is rescued */
    } else if (record->status == STATUS_PENDING) {
        record->state.size_bytes = lease->snapshot->size_bytes = found->size_bytes;
        if (record->kind == KIND_IMAGE)
            published_take_name(supervisor, lease);
        else
            lease_set_status(supervisor, lease, STATUS_READY, supervisor->now_ms);
        take_terms(supervisor, lease, &told);
    } else if (is_newer) {
        /* As with a request that was in progress, leases_recover ends this use at the present. */
        if (description_tells_of_later_use(&told.desktop, &record->desktop))
            record->desktop.requests = ++lease->users;
        if (record->ttl != told.ttl || record->desktop.idle_timeout != told.desktop.idle_timeout ||
            record->desktop.on_idle != told.desktop.on_idle || !text_equal(record->labels, told.labels) ||
            !text_equal(record->state.name, told.state.name) ||
            !text_equal(record->desktop.network.rules, told.desktop.network.rules))
            take_terms(supervisor, lease, &told);
    }
}

/* A pause that got as far as a whole snapshot holds, since its machine has stood still since before that. A resume
 * that was not committed has been used by nobody. */
static void settle_pause(Supervisor *supervisor, Lease *desktop)
{
    const Asides *asides = supervisor->leases->asides;
    Status status = desktop->record.status;
    if (status != STATUS_PAUSING && status != STATUS_RESUMING)
        return;
    bool is_whole = false;
    for (const Found *found = asides->found; found < asides->found + asides->found_count; found++)
        is_whole |= text_equal(found->id, desktop->pause->id) && !found->damage.code;
    if (status == STATUS_RESUMING)
        resume_give_up(supervisor, desktop, NULL);
    else if (is_whole)
        pause_finish(supervisor, desktop);
    else
        pause_give_up(supervisor, desktop);
}

void asides_survey(Supervisor *supervisor)
{
    Hypervisor *hypervisor = supervisor->hypervisor;
    Asides *asides = supervisor->leases->asides = NEW(Asides);
    TAILQ_INIT(&asides->items);
    TAILQ_INIT(&asides->rescues);
    asides->found = hypervisor->survey(hypervisor, &asides->found_count);
    FOR_EACH_LIVE (lease, supervisor, NULL)
        settle_pause(supervisor, lease);
    for (size_t i = 0; i < asides->found_count; i++)
        catch_up_with_description(supervisor, &asides->found[i]);

    FOR_EACH_LIVE (lease, supervisor, NULL) {
        const char *place = description_place(&lease->record);
        if (id_is(ID_SNAPSHOT, place) && hypervisor->was_discarded(hypervisor, place))
            lease_close(supervisor, lease, CLOSE_FAILURE, "failed: it was %s after this database was backed up",
                        lease->pause ? "resumed or closed" : "deleted");
        else
            description_update_soon(supervisor, lease);
    }
}

/* Start-up: the rest */

static Item *item_new(const Found *found)
{
    Item *item = NEW(Item);
    LeaseRecord *state = &item->aside.state;
    *state = (LeaseRecord){.kind = KIND_STATE,
                           .labels = "{}",
                           .image_files = image_files_of(&found->image),
                           .shape = found->image.shape,
                           .has_network_device = found->image.has_network,
                           .created_at_ms = found->made_at_ms,
                           .state.size_bytes = found->size_bytes};
    TEXT_COPY(state->snapshot, found->id);
    TEXT_COPY(state->image, found->image.name);
    TEXT_COPY(state->image_id, found->image.id);
    description_read(found->description, state);
    /* A published image comes back as a state, since its name may mean another build by now. */
    if (id_is(ID_IMAGE, state->id))
        TEXT_FORMAT(state->state.name, "image %s", state->image);
    if (id_is(ID_DESKTOP, state->id)) {
        state->ttl = 0;
        state->desktop = (DesktopRecord){0};
        TEXT_COPY(state->parent, state->id);
        TEXT_FORMAT(state->state.name, "desktop %s", state->parent);
    }
    item->aside.damage = found->damage;
    return item;
}

static bool is_in_database(Store *store, const char *id)
{
    LeaseRecord record;
    Error ignored;
    return store_find_lease(store, id, &record, &ignored) == 0;
}

static bool can_name_state(const Supervisor *supervisor, Store *store, const char *id)
{
    return id_is(ID_STATE, id) && !supervisor_find_aside(supervisor, id) && !is_in_database(store, id);
}

static void set_aside(Supervisor *supervisor, Store *store, const Found *found)
{
    Item *item = item_new(found);
    char *id = item->aside.state.id;
    if (!can_name_state(supervisor, store, id))
        id_derive(ID_STATE, found->id, id);
    if (!can_name_state(supervisor, store, id))
        id_new(ID_STATE, id);
    add(supervisor->leases->asides, item);
    announce(&item->aside.state);
}

/* It was started after the database was copied. Or it was still starting then, or has been reset since: then this
 * start-up or an earlier one has closed its record as of the copy, and nothing else is described after its close. */
static bool is_newer_desktop(const Supervisor *supervisor, Store *store, const Found *found)
{
    LeaseRecord told = {0};
    int64_t written_at_ms = description_read(found->description, &told);
    const Lease *desktop = supervisor_find_lease(supervisor, told.id);
    LeaseRecord record;
    Error ignored;
    if (desktop)
        record = desktop->record;
    else if (store_find_lease(store, told.id, &record, &ignored) < 0)
        return id_is(ID_DESKTOP, told.id);
    return !lease_is_live(&record) && written_at_ms > record.closed_at_ms;
}

static void plan_rescue(Supervisor *supervisor, const Found *found)
{
    if (!supervisor->hypervisor->adopt(supervisor->hypervisor, found->id, false))
        return;
    /* It may run on for a while, and nothing would count its bytes. */
    if (found->image.has_network)
        supervisor->hypervisor->set_network(supervisor->hypervisor, found->id, &(Network){0});
    Item *item = item_new(found);
    LeaseRecord *state = &item->aside.state;
    TEXT_COPY(item->machine, found->id);
    id_new(ID_STATE, state->id);
    id_new(ID_SNAPSHOT, state->snapshot);
    TAILQ_INSERT_TAIL(&supervisor->leases->asides->rescues, item, rescue_link);
    log_resource(LOG_WARNING, state->workspace, state->parent,
                 "desktop %s of %s runs on %s, which the database does not name. Saving it as %s, and ending it",
                 state->parent, state->workspace, found->id, state->id);
}

static bool is_unheld_snapshot(const Supervisor *supervisor, const Found *found)
{
    return id_is(ID_SNAPSHOT, found->id) && !index_first(&supervisor->leases->stored_ids, found->id);
}

/* An object with a member for each. If the database cannot tell, none counts as given up. */
static json_t *find_given_up(const Supervisor *supervisor, Store *store)
{
    const Asides *asides = supervisor->leases->asides;
    json_auto_t *unheld = json_object();
    for (const Found *found = asides->found; found < asides->found + asides->found_count; found++)
        if (is_unheld_snapshot(supervisor, found))
            json_object_set_new(unheld, found->id, json_boolean(found->description));
    AUTO_FREE char *question = memory_checked(json_dumps(unheld, JSON_COMPACT));
    AUTO_FREE char *answer = NULL;
    Error error;
    if (json_object_size(unheld) > 0 && store_find_given_up(store, question, &answer, &error) < 0)
        log_message(LOG_WARNING, "%s", error.message);
    return answer ? json_loads(answer, 0, NULL) : NULL;
}

static void sweep(Supervisor *supervisor)
{
    AUTO_FREE const char **ids = NULL;
    size_t count = 0;
    const Holdings *holdings;
    const Stored *stored;
    TAILQ_FOREACH (holdings, &supervisor->leases->holdings, link) {
        TAILQ_FOREACH (stored, &holdings->stored, link) {
            ids = memory_grow(ids, count, sizeof(*ids));
            ids[count++] = stored->id;
        }
    }
    const Item *item;
    TAILQ_FOREACH (item, &supervisor->leases->asides->items, link) {
        ids = memory_grow(ids, count, sizeof(*ids));
        ids[count++] = item->aside.state.snapshot;
    }
    supervisor->hypervisor->sweep(supervisor->hypervisor, ids, count);
}

void asides_sweep(Supervisor *supervisor, Store *store)
{
    Asides *asides = supervisor->leases->asides;
    json_auto_t *given_up = find_given_up(supervisor, store);
    for (Found *found = asides->found; found < asides->found + asides->found_count; found++) {
        if (is_unheld_snapshot(supervisor, found) && !json_object_get(given_up, found->id))
            set_aside(supervisor, store, found);
        else if (id_is(ID_MACHINE, found->id) && is_newer_desktop(supervisor, store, found))
            plan_rescue(supervisor, found);
        free(found->description);
    }
    free(asides->found);
    asides->found = NULL;
    asides->found_count = 0;
    sweep(supervisor);
}

/* Desktops */

/* The others go first. */
static void try_later(Supervisor *supervisor, Item *item, int64_t in_ms)
{
    item->next_try_at_ms = supervisor->now_ms + in_ms;
    TAILQ_REMOVE(&supervisor->leases->asides->rescues, item, rescue_link);
    TAILQ_INSERT_TAIL(&supervisor->leases->asides->rescues, item, rescue_link);
}

static void wait_for_host(Supervisor *supervisor, Item *item, const Error *error)
{
    Aside *aside = &item->aside;
    bool is_news = aside->damage.code != error->code;
    error_set(&aside->damage, error->code, "desktop %s waits to be saved: %s", aside->state.parent, error->message);
    if (is_news)
        log_resource(LOG_WARNING, aside->state.workspace, aside->state.parent, "%s. See: deskctl aside",
                     aside->damage.message);
    if (!item->is_listed)
        add(supervisor->leases->asides, item);
    try_later(supervisor, item, RESCUE_WAIT_MS);
}

static void finish_rescue(Supervisor *supervisor, Item *item, int64_t size_bytes)
{
    Asides *asides = supervisor->leases->asides;
    LeaseRecord *state = &item->aside.state;
    supervisor->hypervisor->kill(supervisor->hypervisor, item->machine);
    TAILQ_REMOVE(&asides->rescues, item, rescue_link);
    *item->machine = '\0';
    item->aside.damage = (Error){0};
    state->created_at_ms = supervisor->now_ms;
    state->state.size_bytes = size_bytes;
    description_write(supervisor, state->snapshot, state);
    if (!item->is_listed)
        add(asides, item);
    announce(state);
}

static void on_rescued(void *context, int64_t size_bytes, const Error *error)
{
    Supervisor *supervisor = context;
    Asides *asides = supervisor->leases->asides;
    Item *item = TAILQ_FIRST(&asides->rescues);
    const LeaseRecord *state = &item->aside.state;
    supervisor_catch_up(supervisor);
    asides->is_capturing = item->is_busy = false;
    timer_set(supervisor, TIMER_RESCUES, 0);
    if (!error) {
        finish_rescue(supervisor, item, size_bytes);
    } else if (error->code == ENOTCONN || error->code == ENOSPC) {
        wait_for_host(supervisor, item, error);
    } else if (error->code != ECANCELED && error->code != ENOEXEC && ++item->tries < RESCUE_TRIES) {
        try_later(supervisor, item, RESCUE_RETRY_MS); /* QEMU may have yet to go on after stopping at its deadline */
    } else {
        log_resource(LOG_ERR, state->workspace, state->parent, "desktop %s of %s is ended unsaved: %s", state->parent,
                     state->workspace, error->message);
        supervisor->hypervisor->kill(supervisor->hypervisor, item->machine);
        forget(asides, item);
    }
}

void asides_rescue_next(Supervisor *supervisor)
{
    Hypervisor *hypervisor = supervisor->hypervisor;
    Asides *asides = supervisor->leases->asides;
    Item *item = TAILQ_FIRST(&asides->rescues);
    if (!item || asides->is_capturing || supervisor->stopping)
        return;
    if (item->is_busy)
        item->next_try_at_ms = supervisor->now_ms + RESCUE_RETRY_MS;
    if (supervisor->now_ms < item->next_try_at_ms) {
        timer_set(supervisor, TIMER_RESCUES, item->next_try_at_ms);
        return;
    }
    asides->is_capturing = item->is_busy = true;
    /* Without libvirt it cannot be frozen, and only its deadline stops it. */
    if (hypervisor->available(hypervisor))
        hypervisor->set_deadline(hypervisor, item->machine, RESCUE_MS);
    hypervisor->capture(hypervisor, item->machine, item->aside.state.snapshot, CAPTURE_DURABLE, on_rescued, supervisor);
}

bool asides_are_settled(const Supervisor *supervisor)
{
    return !supervisor->leases->asides->is_capturing;
}

/* Requests. All that they write is provisional, so one that fails leaves no trace and can be made again. */

typedef struct Decision {
    Item *item;
    Lease *state; /* NULL for a deletion */
    int64_t ttl;
    Reply reply;
} Decision;

static bool may_decide(const Supervisor *supervisor, const Item *item, Refusal *refusal)
{
    if (item->is_busy)
        return refuse(refusal, REFUSAL_CONFLICT, "state %s is being saved, taken back or deleted.",
                      item->aside.state.id);
    return supervisor_takes_changes(supervisor, refusal);
}

static void finish_taking_back(Supervisor *supervisor, const Decision *decision)
{
    Lease *state = decision->state;
    LeaseRecord *record = &state->record;
    record->status = STATUS_RESERVED;
    record->ttl = decision->ttl;
    lease_set_status(supervisor, state, STATUS_READY, record->created_at_ms);
    index_add(&supervisor->leases->lease_ids, record->id, &state->by_id, state);
    description_update_soon(supervisor, state);
    log_resource(LOG_INFO, record->workspace, record->id, "state %s of %s is taken back", record->id,
                 record->workspace);
    decision->reply.done(decision->reply.context, &(Outcome){NULL, &(const LeaseRecord *){record}, 1});
}

static void on_decided(Supervisor *supervisor, void *data, const Error *error)
{
    const Decision *decision = data;
    const LeaseRecord *record = &decision->item->aside.state;
    decision->item->is_busy = false;
    if (error) {
        if (decision->state) {
            stored_free(decision->state->snapshot);
            lease_free(supervisor, decision->state);
        }
        Refusal refusal;
        journal_explain_failure(error, true, &refusal);
        reply_refusal(decision->reply, &refusal, NULL);
    } else if (decision->state) {
        forget(supervisor->leases->asides, decision->item);
        finish_taking_back(supervisor, decision);
    } else {
        log_resource(LOG_INFO, record->workspace, record->id, "deleted state %s, which was set aside", record->id);
        if (*decision->item->machine)
            supervisor->hypervisor->kill(supervisor->hypervisor, decision->item->machine);
        else
            supervisor->hypervisor->discard(supervisor->hypervisor, record->snapshot);
        forget(supervisor->leases->asides, decision->item);
        reply_success(decision->reply);
    }
}

static void commit(Supervisor *supervisor, const Decision *decision, const Audit *audit)
{
    AuditEntry entry = audit->entry;
    entry.at_ms = supervisor->now_ms;
    journal_write(supervisor, CHANGE_AUDIT, &entry, audit->changes);
    journal_write_event(supervisor, entry.workspace, "changed", json_pack("{ss}", "action", entry.action));
    journal_make_provisional(supervisor, 2);
    decision->item->is_busy = true;
    journal_wait(supervisor, on_decided, decision, sizeof(*decision));
}

static bool is_whole(const Item *item, Refusal *refusal)
{
    const Aside *aside = &item->aside;
    return !aside->damage.code ||
           refuse(refusal, REFUSAL_CONFLICT, "state %s cannot be taken back: %s. Mend that, and %s.", aside->state.id,
                  aside->damage.message, *item->machine ? "try again" : "restart deskd");
}

void supervisor_take_back(Supervisor *supervisor, const Aside *aside, Workspace *workspace, const Audit *audit,
                          Reply reply)
{
    Item *item = index_first(&supervisor->leases->asides->ids, aside->state.id);
    LeaseRecord record = aside->state;
    TEXT_COPY(record.workspace, workspace_record(workspace)->name);
    record.created_at_ms = supervisor->now_ms;
    record.status = STATUS_READY;
    AdmissionFacts facts = supervisor_admission_facts(supervisor, &(Caller){.workspace = workspace});
    Demand demand = {.asks = {[LIMIT_SPEND_CAP_MICROS] = 1, [LIMIT_MAX_STATES] = 1, [LIMIT_STORAGE_BYTES] = 1}};
    Refusal refusal;
    if (!may_decide(supervisor, item, &refusal) || !is_whole(item, &refusal) ||
        !lease_apply_terms(&facts.workspace.limits, &(Terms){0}, &record, &refusal) ||
        !admission_allows(&facts, &demand, CHECK_ALL, &refusal)) {
        reply_refusal(reply, &refusal, NULL);
        return;
    }
    journal_write(supervisor, CHANGE_LEASE, &record, NULL);
    lease_write_event(supervisor, &record, "saved", json_pack("{so}", "parent", event_text(record.parent)));
    journal_make_provisional(supervisor, 2);

    /* Until the commit it only holds its slot: it has no meter, cannot expire and cannot be found. */
    Lease *state = lease_add(supervisor, &record);
    state->record.status = STATUS_PENDING;
    state->record.ttl = 0;
    state->snapshot->size_bytes = record.state.size_bytes;
    index_remove(&state->by_id);
    commit(supervisor, &(Decision){item, state, record.ttl, reply}, audit);
}

void supervisor_delete_aside(Supervisor *supervisor, const Aside *aside, const Audit *audit, Reply reply)
{
    Item *item = index_first(&supervisor->leases->asides->ids, aside->state.id);
    Refusal refusal;
    if (may_decide(supervisor, item, &refusal))
        commit(supervisor, &(Decision){item, .reply = reply}, audit);
    else
        reply_refusal(reply, &refusal, NULL);
}
