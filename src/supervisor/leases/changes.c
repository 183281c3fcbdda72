/* What a client does to a lease that it has: save it, publish it, reset it, change its terms, close it. */
#include "internal.h"
#include "operation.h"

#include <sys/param.h>

/* Save and publish. The operation's subject is the desktop, and its result the state or the image. */

static void begin_keeping(Operation *operation, const LeaseRecord *model, const Stage *stages)
{
    Supervisor *supervisor = operation->supervisor;
    operation->desktop = operation->subject;
    operation->capture =
        stored_hold(supervisor, operation->desktop->holdings->workspace, model->snapshot, &model->image_files);
    operation->capture_kind = model->kind == KIND_IMAGE ? CAPTURE_IMAGE : CAPTURE_DURABLE;
    operation_add_result(operation, lease_reserve(supervisor, model));
    lease_open(supervisor, operation->results[0]);
    operation_run(operation, stages);
}

static void write_kept(Supervisor *supervisor, Lease *lease, const char *event)
{
    lease->record.state.size_bytes = lease->snapshot->size_bytes;
    lease_write(supervisor, lease);
    lease_write_event(supervisor, &lease->record, event, json_pack("{ss}", "parent", lease->record.parent));
}

static Progress mark_saved(Operation *operation)
{
    lease_set_status(operation->supervisor, operation->results[0], STATUS_READY, operation->supervisor->now_ms);
    write_kept(operation->supervisor, operation->results[0], "saved");
    return STAGE_DONE;
}

void supervisor_save(Supervisor *supervisor, const Caller *caller, Lease *desktop, const Terms *terms, Reply reply)
{
    static const OperationKind kind = {sizeof(Operation), .undo = operation_close_results};
    static const Stage stages[] = {stage_commit, stage_take_turn, stage_capture, mark_saved, NULL};
    Refusal refusal;
    LeaseRecord model = lease_model_from(desktop);
    model.kind = KIND_STATE;
    TEXT_COPY(model.key, caller->key);
    AdmissionFacts facts = supervisor_admission_facts(supervisor, caller);
    Demand demand = {.asks = {[LIMIT_SPEND_CAP_MICROS] = 1, [LIMIT_MAX_STATES] = 1, [LIMIT_STORAGE_BYTES] = 1}};
    if (!lease_is_ready(&desktop->record, &refusal) ||
        !lease_apply_terms(&facts.workspace.limits, terms, &model, &refusal) ||
        !supervisor_admits(supervisor, &facts, &demand, &refusal))
        reply_refusal(reply, &refusal, &desktop->record);
    else
        begin_keeping(operation_new(supervisor, &kind, desktop, reply), &model, stages);
}

typedef struct Publication {
    Operation operation;
    Lease *replaced; /* good until its close is committed, after which nothing is undone */
} Publication;

static Progress mark_published(Operation *operation)
{
    Lease *replaced = published_take_name(operation->supervisor, operation->results[0]);
    journal_make_provisional(operation->supervisor, replaced != NULL); /* the event of its close */
    ((Publication *)operation)->replaced = replaced;
    write_kept(operation->supervisor, operation->results[0], "published");
    return STAGE_DONE;
}

static void give_name_back(Operation *operation)
{
    operation_close_results(operation);
    if (((Publication *)operation)->replaced)
        lease_reopen(operation->supervisor, ((Publication *)operation)->replaced);
}

/* An image's size is known only at the end, so many at once could go far past `storage_bytes`. */
static bool is_not_publishing(const Holdings *holdings, Refusal *refusal)
{
    const Lease *lease;
    TAILQ_FOREACH (lease, &holdings->leases, holdings_link)
        if (lease->record.kind == KIND_IMAGE && lease->record.status == STATUS_PENDING)
            return refuse(refusal, REFUSAL_OVERLOADED,
                          "the workspace is still publishing \"%s\". Send this again when that has ended.",
                          lease->record.image);
    return true;
}

void supervisor_publish(Supervisor *supervisor, const Caller *caller, Lease *desktop, const char *name, Reply reply)
{
    static const OperationKind kind = {sizeof(Publication), .undo = give_name_back};
    static const Stage stages[] = {stage_commit, stage_take_turn, stage_capture, mark_published, NULL};
    LeaseRecord model = lease_model_from(desktop);
    model.kind = KIND_IMAGE;
    *model.run = *model.task = '\0';
    TEXT_COPY(model.labels, "{}");
    TEXT_COPY(model.key, caller->key);
    TEXT_COPY(model.image, name);
    TEXT_COPY(model.image_files.snapshot, model.snapshot);
    AdmissionFacts facts = supervisor_admission_facts(supervisor, caller);
    Demand demand = {.asks = {[LIMIT_SPEND_CAP_MICROS] = 1, [LIMIT_STORAGE_BYTES] = 1},
                     .publishes = true,
                     .takes_image_slot = !published_find(desktop->holdings, name)};
    Refusal refusal;
    if (!lease_is_ready(&desktop->record, &refusal) || !supervisor_admits(supervisor, &facts, &demand, &refusal) ||
        !is_not_publishing(desktop->holdings, &refusal))
        reply_refusal(reply, &refusal, &desktop->record);
    else
        begin_keeping(operation_new(supervisor, &kind, desktop, reply), &model, stages);
}

/* Reset: start a second machine, commit the swap, kill the first. Until the commit the old machine is untouched, so a
 * failure or a crash at any point leaves a working desktop. The subject is the state, or the desktop itself. */

typedef struct Reset {
    Operation operation;
    Launch launch;
    bool is_swapped;
} Reset;

static Progress launch_replacement(Operation *operation)
{
    Lease *desktop = operation->desktop;
    Launch *launch = &((Reset *)operation)->launch;
    *launch =
        (Launch){operation, desktop, desktop->other_machine, .purpose = "reset the desktop, which runs on as it was"};
    launch_machine(launch, operation->subject->record.snapshot);
    return STAGE_WAITS;
}

static void swap_machines(Operation *operation)
{
    Lease *desktop = operation->desktop;
    char outgoing[ID_SIZE];
    TEXT_COPY(outgoing, desktop->record.desktop.machine);
    TEXT_COPY(desktop->record.desktop.machine, desktop->other_machine);
    TEXT_COPY(desktop->other_machine, outgoing);
    disk_replace_machine(operation->supervisor, desktop);
    lease_write(operation->supervisor, desktop);
}

static Progress begin_next_episode(Operation *operation)
{
    episode_end(operation->supervisor, operation->desktop, NULL);
    episode_begin(operation->supervisor, operation->desktop, &operation->subject->record);
    lease_write_event(operation->supervisor, &operation->desktop->record, "reset", json_object());
    swap_machines(operation);
    ((Reset *)operation)->is_swapped = true;
    return STAGE_DONE;
}

/* The old episode has ended for good, and the new one must not be scored on the old contents. */
static void swap_back(Operation *operation)
{
    if (!((Reset *)operation)->is_swapped || !*operation->desktop->other_machine)
        return;
    episode_end_invalid(operation->supervisor, operation->desktop, INVALID_HOST, "its reset was undone");
    swap_machines(operation);
}

static bool has_same_image(const LeaseRecord *origin, const LeaseRecord *desktop, Refusal *refusal)
{
    return text_equal(origin->image_id, desktop->image_id) ||
           refuse(refusal, REFUSAL_CONFLICT,
                  "state %s was saved on image %s (%s) and desktop %s runs %s (%s). Fork the state instead.",
                  origin->id, origin->image, origin->image_id, desktop->id, desktop->image, desktop->image_id);
}

void supervisor_reset(Supervisor *supervisor, Lease *desktop, Lease *state, Reply reply)
{
    static const OperationKind kind = {sizeof(Reset), .undo = swap_back};
    static const Stage stages[] = {stage_take_turn, launch_replacement, begin_next_episode, NULL};
    Lease *origin = state ? state : desktop;
    Refusal refusal;
    if (!lease_is_ready(&desktop->record, &refusal)) {
        reply_refusal(reply, &refusal, &desktop->record);
    } else if (!lease_is_ready(&origin->record, &refusal) ||
               !has_same_image(&origin->record, &desktop->record, &refusal) ||
               !supervisor_is_available(supervisor, &refusal)) {
        reply_refusal(reply, &refusal, &origin->record);
    } else {
        Operation *operation = operation_new(supervisor, &kind, origin, reply);
        operation->desktop = desktop;
        operation_add_result(operation, desktop);
        operation_run(operation, stages);
    }
}

/* Terms */

typedef struct Amendment {
    Operation operation;
    LeaseRecord before;
    Network network; /* that it asked for, or else that of `before` */
} Amendment;

static void set_terms(Supervisor *supervisor, Lease *lease, const LeaseRecord *from)
{
    TEXT_COPY(lease->record.state.name, from->state.name);
    TEXT_COPY(lease->record.labels, from->labels);
    lease->record.desktop.idle_timeout = from->desktop.idle_timeout;
    lease->record.desktop.on_idle = from->desktop.on_idle;
    lease->record.state.ready = from->state.ready;
    lease->record.ttl = from->ttl;
    if (lease->record.kind == KIND_STATE)
        timer_set(supervisor, TIMER_READY, 0);
    holdings_review_by(supervisor, lease->holdings, 0);
}

static void restore_terms(Operation *operation)
{
    Lease *lease = operation->results[0];
    if (!lease_is_live(&lease->record))
        return;
    const Amendment *amendment = (Amendment *)operation;
    set_terms(operation->supervisor, lease, &amendment->before);
    /* A network that max_network has taken meanwhile stays taken. */
    if (text_equal(lease->record.desktop.network.rules, amendment->network.rules))
        network_change_back(operation->supervisor, lease, &amendment->before.desktop.network);
    lease_write(operation->supervisor, lease);
}

/* What a lease of that length needs beyond what the desktop holds. Shortening gives nothing back before the close,
 * and a paused desktop reserves when it resumes. */
static Demand extension_demand(const AdmissionFacts *facts, const LeaseRecord *record)
{
    Demand demand = {0};
    int64_t more = lease_status(record)->runs ? record->ttl - record->desktop.reservation.ttl : 0;
    if (more > 0)
        demand_add_leases(&demand, &facts->prices, &record->shape, more, 1);
    demand.asks[LIMIT_STARTS_PER_DAY] = demand.asks[LIMIT_MAX_VCPUS] = 0;
    return demand;
}

void supervisor_amend(Supervisor *supervisor, const Caller *caller, Lease *lease, const Terms *terms, Reply reply)
{
    static const OperationKind kind = {sizeof(Amendment), .undo = restore_terms};
    const KeyRecord *key = supervisor_find_key(supervisor, caller->key);
    Caller holder = {.workspace = lease->holdings->workspace};
    TEXT_COPY(holder.key, lease->record.key);
    AdmissionFacts facts = supervisor_admission_facts(supervisor, &holder);
    Refusal refusal;
    LeaseRecord amended = lease->record;
    bool allowed = (!key || key_may_amend(key, &amended, terms, &refusal)) &&
                   (lease_has_pause(&amended) || lease_is_ready(&amended, &refusal)) &&
                   supervisor_takes_changes(supervisor, &refusal) &&
                   lease_apply_terms(&facts.workspace.limits, terms, &amended, &refusal) &&
                   (!terms->network || network_is_possible(supervisor, lease, terms->network, &refusal));
    Demand demand = extension_demand(&facts, &amended);
    bool extends = demand.asks[LIMIT_VCPU_SECONDS_PER_DAY] > 0;
    Reach reach = terms->network ? network_reach(terms->network) : REACH_NONE;
    demand_add_network(&demand, reach);
    demand.asks[LIMIT_MAX_READY] = MAX(0, amended.state.ready - lease->record.state.ready);
    bool asks = extends || reach != REACH_NONE || demand.asks[LIMIT_MAX_READY] > 0;
    if (!allowed || (asks && !admission_allows(&facts, &demand, CHECK_QUOTAS, &refusal))) {
        reply_refusal(reply, &refusal, &lease->record);
        return;
    }

    Amendment *amendment = operation_new(supervisor, &kind, NULL, reply);
    amendment->before = lease->record;
    amendment->network = terms->network ? *terms->network : lease->record.desktop.network;
    set_terms(supervisor, lease, &amended);
    network_change(supervisor, lease, &amendment->network);
    Reservation more = admission_reservation(&facts, &demand);
    if (extends)
        account_reserve(supervisor, holder.workspace, &lease->record, &more);
    operation_add_result(&amendment->operation, lease);
    lease_write(supervisor, lease);
    operation_run(&amendment->operation, NULL);
}

/* Closing. A desktop's machine is killed at once, so no crash brings it back. A pause stays until the commit, so
 * a paused desktop is not called closed before. Nor do the files of a state or an image go earlier, and its deletion is
 * undone if the commit fails. */

static void reopen(Operation *operation)
{
    lease_reopen(operation->supervisor, operation->results[0]);
}

static void delete_stored(Supervisor *supervisor, Lease *lease, Reply reply)
{
    static const OperationKind kind = {sizeof(Operation), .undo = reopen};
    Refusal refusal;
    if (!supervisor_takes_changes(supervisor, &refusal)) {
        reply_refusal(reply, &refusal, NULL);
        return;
    }
    Operation *operation = operation_new(supervisor, &kind, NULL, reply);
    operation_add_result(operation, lease);
    lease_close(supervisor, lease, CLOSE_CLIENT, CLOSED_BY_CLIENT);
    journal_make_provisional(supervisor, 1); /* the event */
    operation_run(operation, NULL);
}

static void close_all(Supervisor *supervisor, Lease *const *leases, size_t count, CloseCause cause, const char *reason,
                      Reply reply)
{
    static const OperationKind kind = {sizeof(Operation), .succeeds_uncommitted = true};
    static const OperationKind paused_kind = {.size = sizeof(Operation)};
    bool has_paused = false;
    for (size_t i = 0; i < count; i++)
        has_paused |= !desktop_is_awake(leases[i]);
    Operation *operation = operation_new(supervisor, has_paused ? &paused_kind : &kind, NULL, reply);
    for (size_t i = 0; i < count; i++) {
        operation_add_result(operation, leases[i]);
        lease_close(supervisor, leases[i], cause, "%s", reason);
    }
    operation_run(operation, NULL);
}

void supervisor_close(Supervisor *supervisor, Lease *const *leases, size_t count, Reply reply)
{
    if (count == 1 && kind_is_stored(leases[0]->record.kind) && leases[0]->record.status == STATUS_READY)
        delete_stored(supervisor, leases[0], reply);
    else
        close_all(supervisor, leases, count, CLOSE_CLIENT, CLOSED_BY_CLIENT, reply);
}

void supervisor_close_lost(Supervisor *supervisor, Lease *const *desktops, size_t count, Reply reply)
{
    close_all(supervisor, desktops, count, CLOSE_FAILURE, "failed: the worker that drove it was lost", reply);
}
