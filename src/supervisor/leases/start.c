/* Create and fork, and the way in for a resume: what a request would make, and making it. */
#include "queue.h"

bool source_find_image(Supervisor *supervisor, const Workspace *workspace, const char *name, LeaseRecord *model,
                       Refusal *refusal)
{
    AnyImage found;
    if (!supervisor_find_image(supervisor, workspace, name, &found, refusal))
        return false;
    TEXT_COPY(model->image, found.image.name);
    TEXT_COPY(model->image_id, found.image.id);
    TEXT_COPY(model->snapshot, found.files.snapshot);
    model->image_files = found.files;
    model->shape = found.image.shape;
    model->has_network_device = found.image.has_network;
    return true;
}

Lease *source_find_state(Supervisor *supervisor, const Workspace *workspace, const char *id, Refusal *refusal)
{
    Lease *state = id_is(ID_STATE, id) ? supervisor_find_lease(supervisor, id) : NULL;
    if (state && state->holdings->workspace == workspace && state->record.status == STATUS_READY)
        return state;
    refuse(refusal, REFUSAL_NOT_FOUND, "workspace \"%s\" has no saved state \"%.64s\".",
           workspace_record(workspace)->name, id);
    return NULL;
}

/* Planning */

static bool model_source(Supervisor *supervisor, const StartRequest *request, JobStart job, LeaseRecord *model,
                         Refusal *refusal)
{
    if (request->parent) {
        *model = lease_model_from(request->parent);
        return lease_is_ready(&request->parent->record, refusal);
    }
    if (!job.task || job.purpose == FOR_PREPARATION)
        return source_find_image(supervisor, request->caller.workspace, request->image, model, refusal);
    TEXT_COPY(model->image, job.task->image);
    TEXT_COPY(model->image_id, job.task->image_id);
    TEXT_COPY(model->snapshot, job.task->snapshot);
    model->image_files = job.task->image_files;
    model->shape = job.task->shape;
    model->has_network_device = job.task->has_network_device;
    return true;
}

/* One that is not paused takes nothing, and will only wait. */
static bool plan_resume(const LeaseRecord *desktop, Plan *plan, Refusal *refusal)
{
    plan->model = *desktop;
    plan->wanted.ttl = desktop->ttl - lease_ran_ms(desktop, plan->facts->now_ms) / SECOND_MS;
    if (desktop->status == STATUS_PAUSED)
        plan->demand = demand_of_resume(&plan->facts->prices, desktop);
    return lease_has_pause(desktop) || lease_is_ready(desktop, refusal);
}

bool start_plan(Supervisor *supervisor, const StartRequest *request, JobStart job, const AdmissionFacts *facts,
                Plan *plan, Refusal *refusal)
{
    *plan = (Plan){.facts = facts, .purpose = job.purpose};
    const Lease *parent = request->parent;
    if (parent && request->resumes)
        return plan_resume(&parent->record, plan, refusal);
    const char *run = *request->run || !parent ? request->run : parent->record.run;
    const Group *group = group_find(supervisor, run);
    bool in_run = group && group->is_open && group->workspace == request->caller.workspace;
    if (!in_run && *request->run)
        return refuse(refusal, REFUSAL_NOT_FOUND, "workspace \"%s\" has no run \"%.64s\" that is still running.",
                      facts->settings->name, request->run);

    LeaseRecord *model = &plan->model;
    if (!model_source(supervisor, request, job, model, refusal))
        return false;
    /* A copy keeps its parent's task only within its parent's run. */
    if (job.task || !text_equal(model->run, in_run ? run : ""))
        TEXT_COPY(model->task, job.task ? job.task->name : "");
    model->kind = KIND_DESKTOP;
    TEXT_COPY(model->run, in_run ? run : "");
    TEXT_COPY(model->workspace, facts->settings->name);
    TEXT_COPY(model->key, request->caller.key);
    TEXT_COPY(model->labels, request->labels);
    model->desktop.job = job.job;
    model->desktop.idle_timeout = lease_grant_idle_timeout(request->idle_timeout);
    model->desktop.on_idle = request->on_idle;
    model->desktop.records = request->sets_records
                                 ? request->records
                                 : (in_run && group->records) || (parent && parent->record.desktop.records);
    /* A state's record has no network. */
    if (request->sets_network || parent)
        model->desktop.network = request->sets_network ? request->network : parent->record.desktop.network;
    if (!lease_can_have_network(model, &model->desktop.network, refusal))
        return false;

    plan->wanted = (CopiesWanted){
        .shape = model->shape,
        .count = request->count,
        .ttl = request->ttl,
        .reach = network_reach(&model->desktop.network),
        .close_parent = request->close_parent,
        .takes_over = request->close_parent && parent && !text_equal(parent->record.key, model->key),
        .in_run = in_run,
    };
    bool granted = demand_of_copies(facts, &plan->wanted, &plan->demand, refusal);
    plan->demand.asks[LIMIT_STORAGE_BYTES] = job.purpose == FOR_PREPARATION;
    model->ttl = plan->wanted.ttl;
    return granted;
}

/* Starting. The operation's subject is the parent, and its results are the copies. */

typedef struct Start {
    Operation operation;
    Launch *launches;
} Start;

static Progress launch_copies(Operation *operation)
{
    Launch *launches = ((Start *)operation)->launches = memory_zeroed(operation->result_count, sizeof(Launch));
    for (size_t i = 0; i < operation->result_count; i++) {
        LeaseRecord *record = &operation->results[i]->record;
        launches[i] =
            (Launch){operation, operation->results[i], record->desktop.machine, .purpose = "start the desktop"};
        launch_machine(&launches[i], record->snapshot);
    }
    return STAGE_WAITS;
}

static Progress mark_running(Operation *operation)
{
    Supervisor *supervisor = operation->supervisor;
    for (size_t i = 0; i < operation->result_count; i++) {
        Lease *desktop = operation->results[i];
        const LeaseRecord *record = &desktop->record;
        lease_set_status(supervisor, desktop, STATUS_READY, supervisor->now_ms);
        episode_begin(supervisor, desktop, record);
        disk_take_machine(supervisor, desktop);
        lease_write(supervisor, desktop);
        desktop->holdings->counts.started++;
        desktop->holdings->counts.start_ms += supervisor->now_ms - record->created_at_ms;
        lease_write_event(supervisor, record, "started", json_pack("{so}", "parent", event_text(record->parent)));
        const Group *group = group_find(supervisor, record->run);
        if (group)
            group->listener->running(supervisor, group->context, desktop);
    }
    return STAGE_DONE;
}

static void clear_start(Operation *operation)
{
    free(((Start *)operation)->launches);
}

static const OperationKind start_kind = {sizeof(Start), operation_close_results, .clear = clear_start};
static const Stage create_stages[] = {stage_commit, launch_copies, mark_running, NULL};
static const Stage fork_stages[] = {stage_commit, stage_take_turn, stage_capture, launch_copies, mark_running, NULL};

/* A fork that closes its parent. Whatever goes wrong, either the copies exist or the parent does: it runs on until all
 * of them do, one commit exchanges it for them, and its machine is killed only after that. The last copy is the heir to
 * its slot, and is only reserved until then. */

static const OperationKind replacing_kind = {sizeof(Start), operation_close_results, clear_start,
                                             .can_be_withdrawn = true};

static Lease *heir_of(const Operation *operation)
{
    return operation->results[operation->result_count - 1];
}

/* From here on the copies do not need their parent, so it may close for another cause. */
static Progress name_heir(Operation *operation)
{
    heir_of(operation)->is_heir = true;
    return STAGE_DONE;
}

/* The slot passes within one callback, so no other request can take it and no count is ever over. */
static Progress replace_parent(Operation *operation)
{
    static const OperationKind replaced_kind = {sizeof(Start), .clear = clear_start};
    Supervisor *supervisor = operation->supervisor;
    const char *run = heir_of(operation)->record.run;
    const Group *group = group_find(supervisor, run);
    if (*run && !(group && group->is_open)) {
        refuse(&operation->refusal, REFUSAL_NOT_FOUND, "run %s has ended. Nothing was started.", run);
    } else if (supervisor_takes_changes(supervisor, &operation->refusal)) {
        Lease *parent = operation->subject;
        /* Nothing would count what it moved from now on. If a crash brings it back, it gets its network again. */
        if (*parent->record.desktop.network.rules)
            supervisor->hypervisor->set_network(supervisor->hypervisor, parent->record.desktop.machine, &(Network){0});
        meter_take_network_bytes(supervisor, parent);
        TEXT_COPY(parent->kept_machine, parent->record.desktop.machine);
        *parent->record.desktop.machine = '\0';
        lease_close(supervisor, parent, CLOSE_CLIENT, CLOSED_BY_CLIENT);
        lease_open(supervisor, heir_of(operation));
        operation->kind = &replaced_kind;
    }
    return STAGE_DONE;
}

static const Stage replacing_stages[] = {
    stage_commit, stage_take_turn, stage_capture, name_heir, launch_copies, replace_parent, mark_running, NULL,
};

/* The part of `whole` that falls to one of `count`; the parts add up exactly. */
static int64_t part_of(int64_t whole, int64_t index, int64_t count)
{
    return share_of(whole, index + 1, count) - share_of(whole, index, count);
}

void start_begin(Supervisor *supervisor, const StartRequest *request, const Plan *plan, Reply reply)
{
    int64_t count = request->count;
    Reservation all = admission_reservation(plan->facts, &plan->demand);
    if (request->resumes) {
        resume_begin(supervisor, request->parent, &all, reply);
        return;
    }
    Operation *operation =
        operation_new(supervisor, request->close_parent ? &replacing_kind : &start_kind, request->parent, reply);
    for (int64_t i = 0; i < count; i++) {
        Lease *desktop = lease_reserve(supervisor, &plan->model);
        desktop->purpose = plan->purpose;
        desktop->promised = (Reservation){
            .day_vcpu_seconds = all.day_vcpu_seconds / count,
            .month_vcpu_seconds = all.month_vcpu_seconds / count,
            .credit_vcpu_seconds = part_of(all.credit_vcpu_seconds, i, count),
            .credit_micros = part_of(all.credit_micros, i, count),
        };
        operation_add_result(operation, desktop);
        if (i < count - request->close_parent)
            lease_open(supervisor, desktop);
    }
    if (!request->parent || request->parent->record.kind == KIND_STATE) {
        operation_run(operation, create_stages);
        return;
    }
    /* The moment of a fork need not be durable: it matters only to its copies, and one that is paused flushes it. */
    operation->desktop = request->parent;
    operation->capture =
        stored_hold(supervisor, request->caller.workspace, plan->model.snapshot, &plan->model.image_files);
    operation->keeps_turn = request->close_parent;
    operation_run(operation, request->close_parent ? replacing_stages : fork_stages);
}
