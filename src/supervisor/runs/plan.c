/* How a run comes into memory: a new one, with what all of it would take and whether that fits; or at start-up. */
#include "internal.h"

#include <sys/param.h>

#include "../leases/operation.h"

typedef struct RunPlan {
    const Supervisor *supervisor;
    const RunRequest *request;
    AdmissionFacts facts;
    TaskRecord *tasks;
    Reach reach; /* the widest of theirs */
    Demand demand;
} RunPlan;

static bool blame_task(const TaskRequest *task, Refusal *refusal)
{
    char message[sizeof(refusal->message)];
    TEXT_COPY(refusal->message, TEXT_FORMAT(message, "task \"%s\": %s", task->name, refusal->message));
    return false;
}

static bool find_sources(Supervisor *supervisor, RunPlan *plan, Refusal *refusal)
{
    const RunRequest *request = plan->request;
    for (size_t i = 0; i < request->task_count; i++) {
        const TaskRequest *asked = &request->tasks[i];
        LeaseRecord source;
        const Lease *state =
            asked->state ? source_find_state(supervisor, request->caller.workspace, asked->state, refusal) : NULL;
        if (state)
            source = *lease_record(state);
        else if (asked->state ||
                 !source_find_image(supervisor, request->caller.workspace, asked->image, &source, refusal))
            return blame_task(asked, refusal);

        TaskRecord *task = &plan->tasks[i];
        *task = (TaskRecord){.position = (int64_t)i, .is_claimed = !asked->command, .shape = source.shape};
        TEXT_COPY(task->run, request->id);
        TEXT_COPY(task->name, asked->name);
        TEXT_COPY(task->image, source.image);
        TEXT_COPY(task->image_id, source.image_id);
        task->image_files = source.image_files;
        TEXT_COPY(task->state, state ? source.id : "");
        if (asked->network)
            task->network = *asked->network;
        if (!lease_can_have_network(&source, &task->network, refusal))
            return blame_task(asked, refusal);
        plan->reach = MAX(plan->reach, network_reach(&task->network));
    }
    return true;
}

/* With every lease cut to `ttl_cap`. Each task takes one desktop more than its copies, for its preparation. */
static bool admits(RunPlan *plan, int64_t copies, int64_t ttl_cap, Refusal *refusal)
{
    const RunRequest *request = plan->request;
    const Limits *limits = &plan->facts.workspace.limits;
    Demand *demand = &plan->demand;
    *demand = (Demand){.asks[LIMIT_SPEND_CAP_MICROS] = 1};
    demand_add_network(demand, plan->reach);
    for (size_t i = 0; i < request->task_count; i++) {
        TaskRecord *task = &plan->tasks[i];
        int64_t asked = request->tasks[i].ttl;
        asked = (asked > 0 ? asked : limits->value[LIMIT_DEFAULT_TTL]) > ttl_cap ? ttl_cap : asked;
        if (!lease_grant_ttl(limits, asked, task->shape.vcpus, &task->ttl, refusal))
            return blame_task(&request->tasks[i], refusal);
        demand_add_leases(demand, &plan->facts.prices, &task->shape, task->ttl, copies + 1);
        demand->memory_mib = MAX(demand->memory_mib, task->shape.memory_mib);
        demand->copies = demand->asks[LIMIT_MAX_LIVE_COMPUTERS] = demand->asks[LIMIT_MAX_PARALLEL_RUNS] = 1;
        demand->asks[LIMIT_STORAGE_BYTES] = 1;
        demand->asks[LIMIT_MAX_RUN_PARALLELISM] = copies;
        demand->asks[LIMIT_MAX_RUN_EPISODES] += copies;
    }
    return admission_allows(&plan->facts, demand, CHECK_QUOTAS, refusal) &&
           supervisor_takes_changes(plan->supervisor, refusal);
}

static bool may_have_another_run(const Supervisor *supervisor, const Workspace *workspace, Refusal *refusal)
{
    int64_t count = 0;
    for (const Group *group = NULL; (group = group_next_open(supervisor, workspace, group));)
        count++;
    return count < ACTIVE_RUNS_MAX ||
           refuse_excess(refusal, REFUSAL_QUOTA_EXCEEDED, (Excess){LEVEL_HOST, "runs", ACTIVE_RUNS_MAX, count, 1, 0},
                         "a workspace may have %d runs that are running. Finish some.", ACTIVE_RUNS_MAX);
}

static void clear_plan(RunPlan *plan)
{
    free(plan->tasks);
}

#define AUTO_PLAN __attribute__((cleanup(clear_plan)))

/* False if the run is wrong whatever its size. Otherwise `refusal` says whether it fits. */
static bool make_plan(Supervisor *supervisor, const RunRequest *request, RunPlan *plan, Refusal *refusal)
{
    *plan = (RunPlan){.supervisor = supervisor, .request = request};
    plan->facts = supervisor_admission_facts(supervisor, &request->caller);
    plan->tasks = memory_zeroed(request->task_count, sizeof(TaskRecord));
    refusal->code = REFUSAL_NONE;
    if (!find_sources(supervisor, plan, refusal) ||
        !may_have_another_run(supervisor, request->caller.workspace, refusal))
        return false;
    admits(plan, request->copies, INT64_MAX, refusal);
    return true;
}

static bool variant_passes(void *context, int64_t copies, int64_t ttl_cap, int64_t *estimate_micros)
{
    RunPlan *plan = context;
    Refusal refusal;
    bool passes = admits(plan, copies, ttl_cap, &refusal);
    *estimate_micros = plan->demand.estimate_micros;
    return passes;
}

void supervisor_quote_run(Supervisor *supervisor, const RunRequest *request, Quote *quote)
{
    *quote = (Quote){0};
    AUTO_PLAN RunPlan plan;
    bool is_sound = make_plan(supervisor, request, &plan, &quote->refusal);
    quote->vcpu_seconds = plan.demand.asks[LIMIT_VCPU_SECONDS_PER_DAY];
    quote->estimate_micros = plan.demand.estimate_micros;
    if (!is_sound || !admission_offers_choices(&plan.facts, &quote->refusal))
        return;

    int64_t longest = 0;
    for (size_t i = 0; i < request->task_count; i++)
        longest = MAX(longest, request->tasks[i].ttl > 0 ? request->tasks[i].ttl
                                                         : plan.facts.workspace.limits.value[LIMIT_DEFAULT_TTL]);
    choices_search(&quote->choices, &(Choice){0}, request->copies, MIN(longest, INT64_MAX - 1), variant_passes, &plan);
}

typedef struct NewRun {
    Operation operation;
    char id[ID_SIZE];
} NewRun;

static void cancel_unrecorded(Operation *operation)
{
    Run *run = run_find(operation->supervisor, ((NewRun *)operation)->id);
    if (run && run->group.is_open)
        run_end(operation->supervisor, run, RUN_FAILED, "it could not be recorded");
}

void supervisor_begin_run(Supervisor *supervisor, const RunRequest *request, Reply reply)
{
    AUTO_PLAN RunPlan plan;
    Refusal refusal;
    if (!make_plan(supervisor, request, &plan, &refusal) || refusal.code) {
        reply_refusal(reply, &refusal, NULL);
        return;
    }

    /* Its captures are kept like states. */
    int64_t longest_idle = request->task_count > 0
                               ? MAX(plan.facts.workspace.limits.value[LIMIT_MAX_STATE_TTL], DEFAULT_IDLE_TIMEOUT)
                               : UNLIMITED;
    RunRecord record = {
        .task_count = (int64_t)request->task_count,
        .copies = request->copies,
        .idle_timeout = MIN(lease_grant_idle_timeout(request->idle_timeout), longest_idle),
        .retry_long = request->retry_long,
        .records = request->records,
        .created_at_ms = supervisor->now_ms,
        .last_used_at_ms = supervisor->now_ms,
        .estimate_micros = plan.demand.estimate_micros,
    };
    TEXT_COPY(record.id, request->id);
    TEXT_COPY(record.workspace, plan.facts.settings->name);
    TEXT_COPY(record.key, request->caller.key);
    TEXT_COPY(record.name, request->name);
    Run *run = run_add(supervisor, &record, &run_listener);
    run_write(supervisor, run);
    for (size_t i = 0; i < request->task_count; i++) {
        const TaskRequest *asked = &request->tasks[i];
        json_auto_t *scripts =
            json_pack("{ss* ss* sO*}", "setup", asked->setup, "command", asked->command, "verify", asked->verify);
        AUTO_FREE char *text = memory_checked(json_dumps(scripts, JSON_COMPACT));
        run_put_task(supervisor, run, &plan.tasks[i], text);
        journal_write(supervisor, CHANGE_TASK, &plan.tasks[i], text);
    }
    journal_write_event(supervisor, record.workspace, "run_started",
                        json_pack("{ss so sI}", "run", record.id, "key", event_text(record.key), "estimate_micros",
                                  (json_int_t)record.estimate_micros));

    static const OperationKind kind = {sizeof(NewRun), .undo = cancel_unrecorded};
    NewRun *new_run = operation_new(supervisor, &kind, NULL, reply);
    TEXT_COPY(new_run->id, record.id);
    operation_run(&new_run->operation, NULL);
}

/* Start-up */

void runs_open(Supervisor *supervisor)
{
    supervisor->runs = NEW(Runs);
    TAILQ_INIT(supervisor->runs);
}

void runs_close(Supervisor *supervisor)
{
    FOR_EACH_SAFELY (Run, run, supervisor->runs, link)
        run_free(supervisor, run);
    free(supervisor->runs);
}

void runs_load(Supervisor *supervisor, const Change *change)
{
    const TaskRecord *task = change->record;
    const Job *job = change->record;
    const LeaseRecord *lease = change->record;
    if (change->kind == CHANGE_RUN)
        run_add(supervisor, change->record, &run_listener);
    else if (change->kind == CHANGE_TASK)
        run_put_task(supervisor, run_find(supervisor, task->run), task, change->text);
    else if (change->kind == CHANGE_JOB)
        *run_job(run_find(supervisor, job->run), job->position) = *job;
    else if (change->kind == CHANGE_LEASE && lease->desktop.job && run_find(supervisor, lease->run))
        lease_restore_purpose(supervisor_find_lease(supervisor, lease->id),
                              run_job_purpose(run_find(supervisor, lease->run), lease->desktop.job));
}
