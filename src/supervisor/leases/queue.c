/* Every start passes through here, and one with `wait` stays until there is room.
 *
 * A request that is overtaken counts a pass, but only the oldest at each level where room is short. A thousand queued
 * requests thus earn one held slot at a time, and cannot push a newcomer's fair turn back by more than that.
 *
 * Joining the queue and running out of time judge no other request. All are judged only after a start or when room may
 * have come free, and their refusals go out a few at a time, so that other clients are served in between. */
#include "queue.h"

#include <inttypes.h>

/* Memory and disk come free without a close to tell of it, and a request for which room is held can lose the quota or
 * the budget that it needs. */
#define LOOK_AGAIN_MS SECOND_MS

/* Shared by the requests of one caller that need the same room, so that each round works out their answer once. */
typedef struct Need {
    IndexEntry entry;
    size_t count;
    uint64_t round;
    AdmissionFacts facts;
    bool fits;
    Refusal refusal;
} Need;

static Need *need_join(Queue *queue, const Caller *caller, const Demand *demand)
{
    char name[TITLE_SIZE];
    TEXT_FORMAT(name, "%s %s %" PRId64 " %" PRId64 " %" PRId64 " %d", workspace_record(caller->workspace)->name,
                caller->key, demand->copies, demand->asks[LIMIT_MAX_LIVE_COMPUTERS], demand->memory_mib,
                demand->takes_over);
    Need *need = index_first(&queue->needs, name);
    if (!need) {
        need = NEW(Need);
        index_add(&queue->needs, name, &need->entry, need);
    }
    need->count++;
    return need;
}

static const Need *look_at_need(const Supervisor *supervisor, const Waiting *waiting)
{
    Need *need = waiting->need;
    if (need->round != supervisor->queue->round) {
        need->round = supervisor->queue->round;
        need->facts = supervisor_admission_facts(supervisor, &waiting->request.caller);
        need->fits = admission_allows(&need->facts, &waiting->demand, CHECK_ROOM, &need->refusal);
    }
    return need;
}

/* Holds */

static QueueRank newcomer_rank(const Supervisor *supervisor, const Caller *caller)
{
    QueueRank rank = {.workspace = caller->workspace, .arrival = supervisor->queue->arrivals + 1};
    TEXT_COPY(rank.key, caller->key);
    return rank;
}

static bool is_held_from(const Supervisor *supervisor, const QueueRank *rank, const Demand *demand, Refusal *refusal)
{
    const Waiting *oldest = NULL;
    const Waiting *starved;
    TAILQ_FOREACH (starved, &supervisor->queue->starved, starved_link)
        if (rank_is_overtaken_by(&starved->rank, rank) && (!oldest || starved->rank.arrival < oldest->rank.arrival))
            oldest = starved;
    if (!oldest || demand->asks[LIMIT_MAX_LIVE_COMPUTERS] == 0)
        return false;
    Excess excess = oldest->refusal.excess;
    excess.requested = demand->asks[LIMIT_MAX_LIVE_COMPUTERS];
    refuse_excess(refusal, excess.level == LEVEL_HOST ? REFUSAL_OVERLOADED : REFUSAL_QUOTA_EXCEEDED, excess,
                  "the %s's free slots are held for a request that has waited longer. Nothing was started; try again "
                  "later, or ask to wait for room.",
                  level_names[excess.level]);
    return true;
}

bool queue_admits(const Supervisor *supervisor, const Caller *caller, const AdmissionFacts *facts, const Demand *demand,
                  Refusal *refusal)
{
    QueueRank rank = newcomer_rank(supervisor, caller);
    return supervisor_admits(supervisor, facts, demand, refusal) && !is_held_from(supervisor, &rank, demand, refusal);
}

static void count_passes(Queue *queue, const QueueRank *served)
{
    bool is_counted[LEVEL_HOST + 1] = {false};
    Waiting *waiting;
    TAILQ_FOREACH (waiting, &queue->waiting, link) {
        if (is_counted[waiting->rank.short_at] || !rank_is_overtaken_by(&waiting->rank, served))
            continue;
        is_counted[waiting->rank.short_at] = true;
        if (++waiting->rank.passes == PASSES_MAX)
            TAILQ_INSERT_TAIL(&queue->starved, waiting, starved_link);
    }
}

/* Otherwise notes why not. One that meets another's hold is short where that one is, so it holds no more room. */
static bool has_room(Supervisor *supervisor, Waiting *waiting)
{
    const Need *need = look_at_need(supervisor, waiting);
    QueueRank *rank = &waiting->rank;
    rank->live = need->facts.workspace.used[LIMIT_MAX_LIVE_COMPUTERS];
    rank->weight = need->facts.settings->weight;
    if (!need->fits)
        waiting->refusal = need->refusal;
    else if (!is_held_from(supervisor, rank, &waiting->demand, &waiting->refusal))
        return true;

    const Excess *excess = &waiting->refusal.excess;
    if (rank_is_starved(rank) || (excess->level == LEVEL_HOST && !text_equal(excess->limit, "max_desktops")))
        timer_set(supervisor, TIMER_QUEUE, supervisor->now_ms + LOOK_AGAIN_MS);
    /* Other workspaces are not kept out for one that could not fit even if they all left. */
    bool blocks_itself = rank->live + waiting->demand.asks[LIMIT_MAX_LIVE_COMPUTERS] > supervisor->caps.max_desktops;
    rank->short_at = blocks_itself && excess->level == LEVEL_HOST ? LEVEL_WORKSPACE : excess->level;
    return false;
}

/* Leaving */

static void unlink_waiting(Queue *queue, Waiting *waiting)
{
    TAILQ_REMOVE(&queue->waiting, waiting, link);
    if (waiting->deadline_ms != NEVER_MS)
        TAILQ_REMOVE(&queue->deadlines, waiting, deadline_link);
    if (rank_is_starved(&waiting->rank))
        TAILQ_REMOVE(&queue->starved, waiting, starved_link);
    index_remove(&waiting->by_run);
    if (--waiting->need->count == 0) {
        index_remove(&waiting->need->entry);
        free(waiting->need);
    }
    waiting->need = NULL;
}

static void leave(Supervisor *supervisor, Waiting *waiting)
{
    unlink_waiting(supervisor->queue, waiting);
    if (rank_is_starved(&waiting->rank))
        timer_set(supervisor, TIMER_QUEUE, 0);
    const Group *group = group_find(supervisor, waiting->request.run);
    if (group && group->is_open)
        group->listener->wait_ended(supervisor, group->context);
}

static void leave_refused(Supervisor *supervisor, Waiting *waiting)
{
    leave(supervisor, waiting);
    TAILQ_INSERT_TAIL(&supervisor->queue->refused, waiting, link);
    timer_set(supervisor, TIMER_WAITS, 0);
}

static void free_waiting(Supervisor *supervisor, Waiting *waiting)
{
    if (waiting->request.parent)
        supervisor_end_use(supervisor, waiting->request.parent);
    index_remove(&waiting->by_context);
    free(waiting);
}

static void refuse_start(Supervisor *supervisor, const StartRequest *request, JobStart job, const Refusal *refusal,
                         Reply reply)
{
    const Group *group = job.job ? group_find(supervisor, request->run) : NULL;
    if (group && group->is_open)
        group->listener->job_refused(supervisor, group->context, job.job, refusal);
    reply_refusal(reply, refusal, request->parent ? &request->parent->record : NULL);
}

static void send_refusal(Supervisor *supervisor, Waiting *waiting, const Refusal *refusal)
{
    TAILQ_REMOVE(&supervisor->queue->refused, waiting, link);
    index_remove(&waiting->by_context); /* the reply may withdraw it again */
    refuse_start(supervisor, &waiting->request, waiting->job, refusal, waiting->reply);
    free_waiting(supervisor, waiting);
}

static void begin(Supervisor *supervisor, const StartRequest *request, const Plan *plan, const QueueRank *rank,
                  Reply reply)
{
    if (plan->demand.asks[LIMIT_MAX_LIVE_COMPUTERS] > 0)
        count_passes(supervisor->queue, rank);
    start_begin(supervisor, request, plan, reply);
}

/* Serving */

/* Its key may have ended while it waited. A run's own starts outlast the key's expiry, and so does a desktop. */
static bool has_valid_key(const Supervisor *supervisor, Waiting *waiting)
{
    const char *key = waiting->request.caller.key;
    return !*key || waiting->job.purpose != FOR_CLIENT || waiting->request.resumes ||
           supervisor_find_key(supervisor, key) ||
           refuse(&waiting->refusal, REFUSAL_UNAUTHENTICATED, "this key has expired or was revoked.");
}

/* Whether no amount of room could help it any more, or room is held for it although its limits would now refuse it. */
static bool waits_in_vain(const Supervisor *supervisor, Waiting *waiting)
{
    const StartRequest *request = &waiting->request;
    const AdmissionFacts *facts = &look_at_need(supervisor, waiting)->facts;
    const Group *group = *request->run ? group_find(supervisor, request->run) : NULL;
    return supervisor->stopping || *facts->settings->suspended_reason ||
           (request->parent && request->parent->record.status != (request->resumes ? STATUS_PAUSED : STATUS_READY)) ||
           (*request->run && !(group && group->is_open)) || !has_valid_key(supervisor, waiting) ||
           (rank_is_starved(&waiting->rank) &&
            !admission_allows(facts, &waiting->demand, CHECK_QUOTAS, &waiting->refusal));
}

/* Takes it out of the queue, and returns whether its limits, checked again, let it start. */
static bool start_or_refuse(Supervisor *supervisor, Waiting *waiting)
{
    AdmissionFacts facts = look_at_need(supervisor, waiting)->facts;
    Refusal *refusal = &waiting->refusal;
    Plan plan;
    if (!supervisor_takes_changes(supervisor, refusal) || !has_valid_key(supervisor, waiting) ||
        !start_plan(supervisor, &waiting->request, waiting->job, &facts, &plan, refusal) ||
        !supervisor_admits(supervisor, &facts, &plan.demand, refusal)) {
        leave_refused(supervisor, waiting);
        return false;
    }
    leave(supervisor, waiting);
    begin(supervisor, &waiting->request, &plan, &waiting->rank, waiting->reply);
    free_waiting(supervisor, waiting);
    return true;
}

static int compare_ranks(const void *a, const void *b)
{
    return a == b ? 0 : rank_is_ahead(&(*(Waiting *const *)a)->rank, &(*(Waiting *const *)b)->rank) ? -1 : 1;
}

/* Returns true as soon as a start or the end of a hold has changed the room. */
static bool serve_round(Supervisor *supervisor)
{
    supervisor->queue->round++;
    AUTO_FREE Waiting **fitting = NULL;
    size_t count = 0;
    /* Oldest first, so that each meets the holds of older ones as they now stand. */
    FOR_EACH_SAFELY (Waiting, waiting, &supervisor->queue->waiting, link) {
        if (waits_in_vain(supervisor, waiting)) {
            if (start_or_refuse(supervisor, waiting))
                return true;
        } else if (has_room(supervisor, waiting)) {
            fitting = memory_grow(fitting, count, sizeof(Waiting *));
            fitting[count++] = waiting;
        }
    }
    if (fitting)
        qsort(fitting, count, sizeof(Waiting *), compare_ranks);
    for (size_t i = 0; i < count; i++)
        if (start_or_refuse(supervisor, fitting[i]) || rank_is_starved(&fitting[i]->rank))
            return true;
    return false;
}

void queue_serve(Supervisor *supervisor)
{
    while (serve_round(supervisor)) {
    }
}

static void expire(Supervisor *supervisor, Waiting *waiting)
{
    supervisor->queue->round++;
    if (has_room(supervisor, waiting))
        timer_set(supervisor, TIMER_QUEUE, 0);
    else
        leave_refused(supervisor, waiting);
}

void queue_send_refusals(Supervisor *supervisor)
{
    Queue *queue = supervisor->queue;
    for (int sent = 0; sent < REPLIES_A_TURN;) {
        /* The room that was held for the last one may be just what the next one needs. */
        timer_run_if_due(supervisor, TIMER_QUEUE);
        Waiting *refused = TAILQ_FIRST(&queue->refused);
        Waiting *soonest = TAILQ_FIRST(&queue->deadlines);
        if (refused) {
            send_refusal(supervisor, refused, &refused->refusal);
            sent++;
        } else if (soonest && soonest->deadline_ms <= supervisor->now_ms) {
            expire(supervisor, soonest);
        } else {
            timer_set(supervisor, TIMER_WAITS, soonest ? soonest->deadline_ms : NEVER_MS);
            return;
        }
    }
    timer_set(supervisor, TIMER_WAITS, 0);
}

/* Arriving */

static void add_deadline(Supervisor *supervisor, Waiting *waiting)
{
    WaitingList *deadlines = &supervisor->queue->deadlines;
    Waiting *sooner = TAILQ_LAST(deadlines, WaitingList);
    while (sooner && sooner->deadline_ms > waiting->deadline_ms)
        sooner = TAILQ_PREV(sooner, WaitingList, deadline_link);
    if (sooner)
        TAILQ_INSERT_AFTER(deadlines, sooner, waiting, deadline_link);
    else
        TAILQ_INSERT_HEAD(deadlines, waiting, deadline_link);
    timer_set(supervisor, TIMER_WAITS, waiting->deadline_ms);
}

void queue_write_event(Supervisor *supervisor, const Caller *caller, const char *run, int64_t count, const Refusal *why)
{
    char message[ERROR_MESSAGE_SIZE];
    TEXT_FORMAT(message, "waiting for %s", obstacle_of(why, accounts_switches(supervisor)).reason);
    journal_write_event(supervisor, workspace_record(caller->workspace)->name, "queued",
                        json_pack("{so so sI so}", "key", event_text(caller->key), "run", event_text(run), "count",
                                  (json_int_t)count, "message", event_text(message)));
}

static void enqueue(Supervisor *supervisor, const StartRequest *request, JobStart job, const Plan *plan,
                    const Refusal *refusal, Reply reply)
{
    Queue *queue = supervisor->queue;
    Waiting *waiting = NEW(Waiting);
    *waiting = (Waiting){.request = *request, .job = job, .reply = reply, .demand = plan->demand, .refusal = *refusal};
    waiting->need = need_join(queue, &request->caller, &plan->demand);
    waiting->rank = newcomer_rank(supervisor, &request->caller);
    waiting->rank.count = request->count;
    waiting->rank.priority = request->priority;
    waiting->rank.ttl = plan->wanted.ttl;
    waiting->queued_at_ms = supervisor->now_ms;
    waiting->deadline_ms = request->wait_ms == NEVER_MS ? NEVER_MS : supervisor->now_ms + request->wait_ms;
    queue->arrivals++;
    TAILQ_INSERT_TAIL(&queue->waiting, waiting, link);
    index_add(&queue->runs, request->run, &waiting->by_run, waiting);
    char name[NAME_SIZE];
    index_add(&queue->contexts, TEXT_FORMAT(name, "%p", reply.context), &waiting->by_context, waiting);
    if (waiting->deadline_ms != NEVER_MS)
        add_deadline(supervisor, waiting);
    if (request->parent)
        supervisor_begin_use(supervisor, request->parent);

    queue->round++;
    if (has_room(supervisor, waiting))
        timer_set(supervisor, TIMER_QUEUE, 0);
    queue_write_event(supervisor, &request->caller, plan->model.run, request->count, refusal);
}

void queue_start(Supervisor *supervisor, const StartRequest *request, JobStart job, Reply reply)
{
    /* Room that has just come free goes to those who waited for it. */
    timer_run_if_due(supervisor, TIMER_QUEUE);
    AdmissionFacts facts = supervisor_admission_facts(supervisor, &request->caller);
    Plan plan;
    Refusal refusal;
    bool is_planned = start_plan(supervisor, request, job, &facts, &plan, &refusal);
    if (is_planned && queue_admits(supervisor, &request->caller, &facts, &plan.demand, &refusal)) {
        QueueRank rank = newcomer_rank(supervisor, &request->caller);
        begin(supervisor, request, &plan, &rank, reply);
        /* It may have taken quota or a key's slot from a request for which room is held, and so ended that hold. */
        timer_set(supervisor, TIMER_QUEUE, 0);
    } else if (is_planned && request->wait_ms > 0 && admission_allows(&facts, &plan.demand, CHECK_QUOTAS, &refusal) &&
               supervisor_is_available(supervisor, &refusal)) {
        enqueue(supervisor, request, job, &plan, &refusal, reply);
    } else {
        refuse_start(supervisor, request, job, &refusal, reply);
    }
}

void supervisor_start(Supervisor *supervisor, const StartRequest *request, Reply reply)
{
    queue_start(supervisor, request, (JobStart){0}, reply);
}

void supervisor_resume(Supervisor *supervisor, Lease *desktop, int64_t wait_ms, Priority priority, Reply reply)
{
    StartRequest request = {.caller.workspace = desktop->holdings->workspace,
                            .parent = desktop,
                            .count = 1,
                            .wait_ms = wait_ms,
                            .priority = priority,
                            .resumes = true};
    TEXT_COPY(request.caller.key, desktop->record.key);
    supervisor_start(supervisor, &request, reply);
}

bool queue_withdraw(Supervisor *supervisor, const void *context, const Refusal *why)
{
    char name[NAME_SIZE];
    Waiting *waiting = index_first(&supervisor->queue->contexts, TEXT_FORMAT(name, "%p", context));
    if (!waiting)
        return operation_withdraw(supervisor, context, why);
    if (waiting->need)
        leave_refused(supervisor, waiting);
    send_refusal(supervisor, waiting, why);
    return true;
}

const Refusal *queue_find_obstacle(const Supervisor *supervisor, const char *run, bool of_jobs)
{
    const Waiting *waiting = index_first(&supervisor->queue->runs, run);
    while (waiting && of_jobs && !waiting->job.job)
        waiting = index_next(&waiting->by_run);
    return waiting ? &waiting->refusal : NULL;
}

int64_t supervisor_waiting(const Supervisor *supervisor, const Workspace *workspace)
{
    int64_t count = 0;
    const Waiting *waiting;
    TAILQ_FOREACH (waiting, &supervisor->queue->waiting, link)
        count += !workspace || waiting->request.caller.workspace == workspace;
    return count;
}

void supervisor_list_queue(const Supervisor *supervisor, const Workspace *workspace,
                           bool (*take)(void *context, const QueuedStart *start), void *context)
{
    const Waiting *waiting;
    TAILQ_FOREACH (waiting, &supervisor->queue->waiting, link) {
        if (workspace && waiting->request.caller.workspace != workspace)
            continue;
        QueuedStart start = {
            .number = (int64_t)waiting->rank.arrival,
            .request = &waiting->request,
            .idempotency_key = waiting->reply.receipt ? waiting->reply.receipt->key : NULL,
            .queued_at_ms = waiting->queued_at_ms,
            .deadline_ms = waiting->deadline_ms,
            .obstacle = obstacle_of(&waiting->refusal, accounts_switches(supervisor)),
        };
        if (!take(context, &start))
            return;
    }
}

void queue_open(Supervisor *supervisor)
{
    Queue *queue = supervisor->queue = NEW(Queue);
    TAILQ_INIT(&queue->waiting);
    TAILQ_INIT(&queue->deadlines);
    TAILQ_INIT(&queue->starved);
    TAILQ_INIT(&queue->refused);
}

void queue_close(Supervisor *supervisor)
{
    AUTO_FREE Queue *queue = supervisor->queue;
    FOR_EACH_SAFELY (Waiting, waiting, &queue->waiting, link) {
        unlink_waiting(queue, waiting);
        TAILQ_INSERT_TAIL(&queue->refused, waiting, link);
    }
    FOR_EACH_SAFELY (Waiting, waiting, &queue->refused, link) {
        index_remove(&waiting->by_context);
        free(waiting);
    }
}
