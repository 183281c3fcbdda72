/* Every start passes through here, and one with `wait` stays until there is room.
 *
 * Whoever is overtaken ages, but only the oldest at each place where room is short. A thousand queued requests thus
 * earn one held slot at a time, and cannot push a newcomer's fair turn back by more than that. */
#include "start.h"

#include <deskd/memory.h>

#include "run.h"

/* Memory and disk come free without a close to tell of it, and a request for which room is held can lose the quota or
 * the budget that it needs. */
#define LOOK_AGAIN_MS SECOND_MS

static Place place_of(const Supervisor *supervisor, const Caller *caller)
{
    return (Place){
        .workspace = caller->workspace,
        .key = key_find(supervisor, caller->key),
        .arrival = supervisor->arrivals + 1,
        .short_at = LEVEL_HOST,
    };
}

static bool is_held_from(const Supervisor *supervisor, const Place *place, const Demand *demand, Refusal *refusal)
{
    const Ticket *ticket;
    TAILQ_FOREACH (ticket, &supervisor->queue, link)
        if (place_is_starved(&ticket->place) && place_is_overtaken_by(&ticket->place, place))
            break;
    if (!ticket || demand->asks[LIMIT_MAX_LIVE_COMPUTERS] == 0)
        return false;
    Excess excess = ticket->refusal.excess;
    excess.requested = demand->asks[LIMIT_MAX_LIVE_COMPUTERS];
    refuse_excess(refusal, excess.level == LEVEL_HOST ? REFUSAL_OVERLOADED : REFUSAL_QUOTA_EXCEEDED, excess,
                  "the %s's free slots are held for a request that has waited longer. Nothing was started; try again "
                  "later, or queue with \"wait\".",
                  level_names[excess.level]);
    return true;
}

bool queue_holds_room(const Supervisor *supervisor, const Caller *caller, const Demand *demand, Refusal *refusal)
{
    Place place = place_of(supervisor, caller);
    return is_held_from(supervisor, &place, demand, refusal);
}

static void note_overtaking(Supervisor *supervisor, const Place *served)
{
    bool aged[LEVEL_HOST + 1] = {false};
    Ticket *ticket;
    TAILQ_FOREACH (ticket, &supervisor->queue, link) {
        if (!aged[ticket->place.short_at] && place_is_overtaken_by(&ticket->place, served)) {
            aged[ticket->place.short_at] = true;
            ticket->place.passes++;
        }
    }
}

static void turn_down(Supervisor *supervisor, const StartRequest *request, const Refusal *refusal, Reply reply)
{
    if (request->job)
        run_note_refusal(supervisor, request, refusal);
    reply_refusal(reply, refusal, request->parent);
}

static void begin(Supervisor *supervisor, const StartRequest *request, const Plan *plan, const Place *place,
                  Reply reply)
{
    if (plan->demand.asks[LIMIT_MAX_LIVE_COMPUTERS] > 0)
        note_overtaking(supervisor, place);
    start_begin(supervisor, request, plan, reply);
    /* It may have taken quota or a key's slot from a request for which room is held, and so ended that hold. */
    supervisor_stir(supervisor, 0);
}

/* Its key may have ended while it waited. A run's own starts outlast the key's expiry. */
static bool is_entitled(const Supervisor *supervisor, const StartRequest *request, Refusal *refusal)
{
    return !*request->caller.key || supervisor_find_key(supervisor, request->caller.key) ||
           run_drives_job(run_find(supervisor, request->run), request->job) ||
           refuse(refusal, REFUSAL_UNAUTHENTICATED, "this key has expired or was revoked.");
}

/* Takes the ticket out of the queue, and starts it if `refusal` is NULL and its limits, checked again, allow. */
static void dismiss(Supervisor *supervisor, Ticket *ticket, const Refusal *refusal)
{
    TAILQ_REMOVE(&supervisor->queue, ticket, link);
    const StartRequest *request = &ticket->request;
    run_note_wait(supervisor, request);
    Plan plan;
    if (!refusal && supervisor_takes_changes(supervisor, &ticket->refusal) &&
        is_entitled(supervisor, request, &ticket->refusal) && plan_make(supervisor, request, &plan, &ticket->refusal) &&
        supervisor_admits(supervisor, &plan.standing, &plan.demand, &ticket->refusal))
        begin(supervisor, request, &plan, &ticket->place, ticket->reply);
    else
        turn_down(supervisor, request, refusal ? refusal : &ticket->refusal, ticket->reply);
    if (request->parent)
        supervisor_end_use(supervisor, request->parent);
    supervisor_stir(supervisor, 0);
    free(ticket);
}

/* Whether no amount of room could help it any more. */
static bool is_moot(const Supervisor *supervisor, Ticket *ticket)
{
    const StartRequest *request = &ticket->request;
    const Run *run = run_find(supervisor, request->run);
    return supervisor->stopping || *request->caller.workspace->record.suspended_reason ||
           (request->parent && !record_is_live(&request->parent->record)) ||
           (*request->run && (!run || run->record.status != RUN_RUNNING)) ||
           !is_entitled(supervisor, request, &ticket->refusal);
}

/* Slots are not held for a request that its limits, as they now are, would refuse in its turn. */
static bool holds_in_vain(Ticket *ticket, const Standing *standing)
{
    return place_is_starved(&ticket->place) &&
           !admission_allows(standing, &ticket->demand, CHECK_QUOTAS, &ticket->refusal);
}

/* One that meets another's hold is short where that one is, and so holds no more than it does. */
static bool has_room(const Supervisor *supervisor, Ticket *ticket, const Standing *standing)
{
    Place *place = &ticket->place;
    place->live = standing->workspace.used[LIMIT_MAX_LIVE_COMPUTERS];
    place->weight = standing->terms->weight;
    if (admission_allows(standing, &ticket->demand, CHECK_ROOM, &ticket->refusal) &&
        !is_held_from(supervisor, place, &ticket->demand, &ticket->refusal))
        return true;
    /* Nor are others kept out for one that could not fit even if they all left. */
    bool blocks_itself = place->live + ticket->demand.asks[LIMIT_MAX_LIVE_COMPUTERS] > standing->caps->max_desktops;
    place->short_at = ticket->refusal.excess.level;
    if (blocks_itself && place->short_at == LEVEL_HOST)
        place->short_at = LEVEL_WORKSPACE;
    return false;
}

static bool same_caller(const Caller *a, const Caller *b)
{
    return a->workspace == b->workspace && text_equal(a->key, b->key);
}

/* Oldest first, so that each ticket meets the holds of older ones as they now stand. */
static Ticket *next_to_dismiss(Supervisor *supervisor)
{
    Ticket *best = NULL;
    const Caller *caller = NULL;
    Standing standing;
    Ticket *ticket;
    TAILQ_FOREACH (ticket, &supervisor->queue, link) {
        if (is_moot(supervisor, ticket))
            return ticket;
        if (!caller || !same_caller(caller, &ticket->request.caller)) {
            caller = &ticket->request.caller;
            standing = supervisor_standing(supervisor, caller);
        }
        if (holds_in_vain(ticket, &standing))
            return ticket;
        if (has_room(supervisor, ticket, &standing) && (!best || place_is_ahead(&ticket->place, &best->place)))
            best = ticket;
    }
    return best;
}

/* One at a time, since the room that was held for it may be just what the next one needs. */
static bool dismiss_overdue(Supervisor *supervisor)
{
    Ticket *ticket;
    TAILQ_FOREACH (ticket, &supervisor->queue, link)
        if (ticket->deadline_ms <= supervisor->now_ms)
            break;
    if (!ticket)
        return false;
    dismiss(supervisor, ticket, &ticket->refusal);
    return true;
}

void queue_serve(Supervisor *supervisor)
{
    /* A refusal's reply asks for a quote, which comes back here. */
    if (supervisor->is_serving_queue)
        return;
    supervisor->is_serving_queue = true;
    Ticket *ticket;
    do {
        while ((ticket = next_to_dismiss(supervisor)))
            dismiss(supervisor, ticket, NULL);
    } while (dismiss_overdue(supervisor));
    supervisor->is_serving_queue = false;

    TAILQ_FOREACH (ticket, &supervisor->queue, link) {
        bool lacks_slots =
            ticket->refusal.excess.level != LEVEL_HOST || text_equal(ticket->refusal.excess.limit, "max_desktops");
        supervisor_stir(supervisor, ticket->deadline_ms);
        if (!lacks_slots || place_is_starved(&ticket->place))
            supervisor_stir(supervisor, supervisor->now_ms + LOOK_AGAIN_MS);
    }
}

static void enqueue(Supervisor *supervisor, const StartRequest *request, const Plan *plan, const Refusal *refusal,
                    Reply reply)
{
    Ticket *ticket = NEW(Ticket);
    *ticket = (Ticket){.request = *request, .reply = reply, .demand = plan->demand, .refusal = *refusal};
    ticket->deadline_ms = request->wait_ms == NEVER_MS ? NEVER_MS : supervisor->now_ms + request->wait_ms;
    ticket->place = place_of(supervisor, &request->caller);
    ticket->place.count = request->count;
    ticket->place.priority = request->priority;
    ticket->place.ttl = plan->wish.ttl;
    ticket->place.short_at = refusal->excess.level;
    supervisor->arrivals++;
    TAILQ_INSERT_TAIL(&supervisor->queue, ticket, link);
    if (request->parent)
        supervisor_begin_use(supervisor, request->parent);
    supervisor_stir(supervisor, 0);
    event_write(supervisor, request->caller.workspace->record.name, "queued",
                json_pack("{so so sI so}", "key", event_text(request->caller.key), "run", event_text(plan->model.run),
                          "count", (json_int_t)request->count, "message", event_text(refusal->message)));
}

void queue_catch_up(Supervisor *supervisor)
{
    if (supervisor->stir_at_ms <= supervisor->now_ms)
        queue_serve(supervisor);
}

void supervisor_start(Supervisor *supervisor, const StartRequest *request, Reply reply)
{
    queue_catch_up(supervisor);
    Plan plan;
    Refusal refusal;
    Place place = place_of(supervisor, &request->caller);
    bool is_planned = plan_make(supervisor, request, &plan, &refusal);
    if (is_planned && plan_is_admitted(supervisor, request, &plan.standing, &plan.demand, &refusal))
        begin(supervisor, request, &plan, &place, reply);
    else if (is_planned && request->wait_ms > 0 &&
             admission_allows(&plan.standing, &plan.demand, CHECK_QUOTAS, &refusal) &&
             supervisor_is_available(supervisor, &refusal))
        enqueue(supervisor, request, &plan, &refusal, reply);
    else
        turn_down(supervisor, request, &refusal, reply);
}

void supervisor_withdraw(Supervisor *supervisor, const void *context, const Refusal *why)
{
    Ticket *ticket;
    TAILQ_FOREACH (ticket, &supervisor->queue, link)
        if (ticket->reply.context == context)
            break;
    if (ticket)
        dismiss(supervisor, ticket, why);
    else
        claims_withdraw(supervisor, context, why);
}

int64_t supervisor_waiting(const Supervisor *supervisor, const Workspace *workspace)
{
    int64_t count = 0;
    const Ticket *ticket;
    TAILQ_FOREACH (ticket, &supervisor->queue, link)
        count += !workspace || ticket->request.caller.workspace == workspace;
    return count;
}
