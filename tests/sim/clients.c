/* What clients ask for. */
#include "simulation.h"

#include <inttypes.h>
#include <sys/param.h>

#include "checks.h"

#define QUOTED "a quote agrees with the start that follows"
#define CHOSEN "each choice passes"

static Lease *pick(Kind kind, const Workspace *workspace)
{
    Lease *picked = NULL;
    int64_t seen = 0;
    FOR_EACH_LIVE (lease, world.supervisor, NULL)
        if (lease->record.kind == kind && (!workspace || lease->holdings->workspace == workspace) &&
            between(0, seen++) == 0)
            picked = lease;
    return picked;
}

static Run *pick_run(const Workspace *workspace)
{
    Run *picked = NULL;
    int64_t seen = 0;
    FOR_EACH_RUNNING (run)
        if ((!workspace || run->group.workspace == workspace) && between(0, seen++) == 0)
            picked = run;
    return picked;
}

/* Of an image to publish or delete. Two are also those of built images. */
static const char *pick_own_name(void)
{
    return chance(60) ? "ours" : chance(50) ? "ours-too" : chance(50) ? "small" : "private";
}

static const char *pick_image(void)
{
    if (chance(20))
        return pick_own_name();
    return chance(60) ? "default" : chance(50) ? "large" : chance(95) ? "small" : "missing";
}

static int64_t pick_ttl(void)
{
    return chance(10) ? ONE_OF(0, 1, 2, 3000, 20000, INT64_MAX) : between(3, 400);
}

static const Network *pick_network(void)
{
    static const Network networks[] = {
        {""}, {"example.com"}, {"*.example.org 192.0.2.0/24"}, {"*"}, {"* !example.com"}};
    return &networks[between(0, ARRAY_LENGTH(networks) - 1)];
}

/* Starts */

static StartRequest with_choice(const StartRequest *request, const Choice *choice)
{
    StartRequest chosen = *request;
    chosen.count = choice->count ? choice->count : request->count;
    chosen.ttl = choice->ttl ? choice->ttl : request->ttl;
    if (*choice->image)
        TEXT_COPY(chosen.image, choice->image);
    return chosen;
}

static void require_agreement(const Quote *quote, const Call *call)
{
    const Refusal *quoted = &quote->refusal;
    REQUIRE(call->refusal.code == quoted->code && call->refusal.excess.limit == quoted->excess.limit, QUOTED,
            "\"%s\", then \"%s\"", quoted->message, call->refusal.message);
}

static void quote_and_start(StartRequest *request)
{
    const Run *run = chance(15) ? pick_run(request->caller.workspace) : NULL;
    TEXT_COPY(request->run, run ? run->record.id : "");
    TEXT_COPY(request->labels, request->close_parent ? HEIR_LABELS : "{}");
    request->ttl = pick_ttl();
    request->idle_timeout = chance(50) ? between(1, 200) : 0;
    request->on_idle = chance(30) ? ON_IDLE_PAUSE : ON_IDLE_CLOSE;
    request->wait_ms = chance(35) ? between(1, 300 * SECOND_MS) : 0;
    request->priority = chance(50) ? PRIORITY_BATCH : PRIORITY_INTERACTIVE;
    request->sets_network = chance(30);
    request->network = *pick_network();

    Quote quote;
    supervisor_quote(world.supervisor, request, &quote);
    for (const Choice *choice = quote.choices.items; choice < quote.choices.items + quote.choices.count; choice++) {
        StartRequest chosen = with_choice(request, choice);
        Quote again;
        supervisor_quote(world.supervisor, &chosen, &again);
        REQUIRE(!again.refusal.code && again.estimate_micros == choice->estimate_micros, CHOSEN,
                "%" PRId64 " micros for %" PRId64 "; %s", again.estimate_micros, choice->estimate_micros,
                again.refusal.message);
        if (chance(10)) {
            happened("choice taken");
            require_agreement(&again, send_start(&chosen));
            return;
        }
    }

    const Call *call = send_start(request);
    if (quote.refusal.code && !call->is_answered && request->wait_ms > 0)
        happened("queued");
    else if (!quote.refusal.code || request->wait_ms == 0)
        require_agreement(&quote, call);
}

static bool create(void)
{
    StartRequest request = {.caller = pick_caller(pick_workspace()), .count = chance(85) ? 1 : between(2, 9)};
    TEXT_COPY(request.image, pick_image());
    quote_and_start(&request);
    return true;
}

static bool fork_from(Kind kind, bool close_parent)
{
    StartRequest request = {.parent = pick(kind, NULL), .close_parent = close_parent};
    if (!request.parent)
        return false;
    request.caller = pick_caller(request.parent->holdings->workspace);
    request.count = chance(60) ? 1 : between(2, 4);
    quote_and_start(&request);
    return true;
}

static bool fork_desktop(void)
{
    return fork_from(KIND_DESKTOP, false);
}

static bool fork_and_close(void)
{
    return fork_from(KIND_DESKTOP, true);
}

static bool fork_state(void)
{
    return fork_from(KIND_STATE, false);
}

static bool hang_up(void)
{
    Call *call = call_pick();
    if (call)
        call_withdraw(call);
    return call;
}

/* Desktops and states */

static bool save(void)
{
    Lease *desktop = pick(KIND_DESKTOP, NULL);
    if (!desktop)
        return false;
    Caller caller = pick_caller(desktop->holdings->workspace);
    return send_save(&caller, desktop, chance(10) ? 0 : between(1, 900));
}

static bool publish(void)
{
    Lease *desktop = pick(KIND_DESKTOP, NULL);
    if (!desktop)
        return false;
    Caller caller = pick_caller(desktop->holdings->workspace);
    return send_publish(&caller, desktop, pick_own_name());
}

static bool delete_image(void)
{
    const Lease *image = chance(70) ? pick(KIND_IMAGE, NULL) : NULL;
    const Workspace *workspace = image ? image->holdings->workspace : pick_workspace();
    const Call *call = send_image_deletion(workspace, chance(70) ? ROLE_MEMBER : ROLE_OPERATOR,
                                           image ? image->record.image : pick_own_name());
    if (!image || image->record.status != STATUS_CLOSED)
        return call;
    FOR_EACH_LIVE (lease, world.supervisor, workspace)
        REQUIRE(!text_equal(lease->record.image_id, image->record.id), "no image that is in use is deleted",
                "%s came from %s", lease->record.id, image->record.id);
    return true;
}

static bool amend(void)
{
    Lease *lease = pick(chance(85) ? KIND_DESKTOP : KIND_STATE, NULL);
    int64_t ttl = pick_ttl();
    int64_t idle_timeout = between(0, 300);
    bool idles = lease && lease->record.kind == KIND_DESKTOP && chance(30);
    if (!lease)
        return false;
    Caller caller = pick_caller(lease->holdings->workspace);
    const KeyRecord *key = supervisor_find_key(world.supervisor, caller.key);
    int64_t before = lease->record.ttl;
    Terms terms = chance(30) ? (Terms){.extend_by = between(1, 400)} : (Terms){.ttl = &ttl};
    terms.idle_timeout = idles ? &idle_timeout : NULL;
    terms.network = lease->record.kind == KIND_DESKTOP && chance(30) ? pick_network() : NULL;
    OnIdle on_idle = (OnIdle)between(ON_IDLE_CLOSE, ON_IDLE_PAUSE);
    terms.on_idle = idles ? &on_idle : NULL;
    send_amend(&caller, lease, &terms);
    bool has_quota = key && MIN(key->limits.value[LIMIT_VCPU_SECONDS_PER_DAY],
                                key->limits.value[LIMIT_VCPU_SECONDS_PER_MONTH]) != UNLIMITED;
    REQUIRE(!has_quota || lease->record.kind == KIND_STATE || lease->record.ttl <= before ||
                text_equal(key->id, lease->record.key),
            "a key with a quota extends only its own desktops", "%s", lease->record.id);
    return true;
}

static bool reset(void)
{
    Lease *desktop = pick(KIND_DESKTOP, NULL);
    if (!desktop)
        return false;
    Lease *state = chance(40) ? pick(KIND_STATE, desktop->holdings->workspace) : NULL;
    supervisor_reset(world.supervisor, desktop, state, call_reply(call_new(VERB_RESET, desktop->record.id)));
    return true;
}

static json_t *pick_checker(const char *seconds)
{
    return json_pack("{ss so*}", "command", seconds, "files", chance(40) ? json_pack("[s]", "answer") : NULL);
}

static bool verify(void)
{
    Lease *desktop = pick(KIND_DESKTOP, NULL);
    if (!desktop)
        return false;
    json_auto_t *scoring = chance(50)   ? pick_checker(chance(90) ? "2" : "100")
                           : chance(70) ? json_pack("{sf}", "reward", 0.5)
                                        : json_object();
    return send_verify(desktop, scoring);
}

static bool close_one(void)
{
    Lease *lease = pick(chance(85) ? KIND_DESKTOP : KIND_STATE, NULL);
    return lease && send_close(lease);
}

static bool pause_one(void)
{
    Lease *desktop = pick(KIND_DESKTOP, NULL);
    return desktop && send_pause(desktop);
}

/* Mostly one that is not awake, and sometimes by several requests at once. */
static bool resume(void)
{
    Lease *desktop = pick(KIND_DESKTOP, NULL);
    for (int tries = 0; desktop && tries < 5 && desktop_is_awake(desktop); tries++)
        desktop = pick(KIND_DESKTOP, NULL);
    for (int64_t count = desktop ? ONE_OF(1, 1, 1, 3) : 0; count > 0; count--) {
        send_resume(desktop, chance(35) ? between(1, 100 * SECOND_MS) : 0);
        check_step();
    }
    return desktop;
}

static void end_use(void *data)
{
    supervisor_catch_up(world.supervisor);
    supervisor_end_use(world.supervisor, *(Lease **)data);
}

/* A command or a download. */
static bool use(void)
{
    Lease *desktop = pick(KIND_DESKTOP, NULL);
    if (!desktop)
        return false;
    Refusal refusal;
    if (supervisor_allows_download(world.supervisor, &(Caller){.workspace = desktop->holdings->workspace}, &refusal))
        supervisor_count_download(world.supervisor, desktop->holdings->workspace, between(0, 100));
    supervisor_begin_use(world.supervisor, desktop);
    world_schedule(between(0, 15000), end_use, memory_duplicate(&desktop, sizeof(Lease *)));
    return true;
}

/* Runs */

static TaskRequest pick_task(const Workspace *workspace, const char *name)
{
    const Lease *state = chance(25) ? pick(KIND_STATE, workspace) : NULL;
    TaskRequest task = {.name = name, .state = state ? state->record.id : NULL};
    task.image = pick_image();
    task.setup = chance(60) ? "3" : NULL;
    task.command = chance(40) ? NULL : chance(90) ? "5" : "2000";
    task.verify = chance(70) ? pick_checker("1") : NULL;
    task.ttl = pick_ttl();
    task.network = chance(20) ? pick_network() : NULL;
    return task;
}

static void take_choice(RunRequest *request, const Choice *choice)
{
    int64_t default_ttl = limit_of(request->caller.workspace, LIMIT_DEFAULT_TTL);
    request->copies = choice->count ? choice->count : request->copies;
    for (TaskRequest *task = request->tasks; task < request->tasks + request->task_count; task++)
        if (choice->ttl && (task->ttl > 0 ? task->ttl : default_ttl) > choice->ttl)
            task->ttl = choice->ttl;
}

static bool begin_run(void)
{
    static const char *const names[] = {"one", "two", "three"};
    TaskRequest tasks[ARRAY_LENGTH(names)] = {0};
    RunRequest request = {.caller = pick_caller(pick_workspace()), .name = "run", .tasks = tasks};
    request.task_count = (size_t)between(0, ARRAY_LENGTH(names));
    request.copies = between(1, 3);
    request.idle_timeout = ONE_OF(1, 20, 60, 60, 200);
    request.retry_long = chance(50);
    for (size_t i = 0; i < request.task_count && i < ARRAY_LENGTH(names); i++)
        tasks[i] = pick_task(request.caller.workspace, names[i]);

    Quote quote;
    supervisor_quote_run(world.supervisor, &request, &quote);
    if (quote.choices.count > 0 && chance(50)) {
        take_choice(&request, &quote.choices.items[between(0, (int64_t)quote.choices.count - 1)]);
        const Call *call = send_run(&request);
        REQUIRE(!call->refusal.code, CHOSEN, "%s", call->refusal.message);
        happened("choice of a run taken");
    } else {
        require_agreement(&quote, send_run(&request));
    }
    for (size_t i = 0; i < request.task_count; i++)
        json_decref(tasks[i].verify);
    return true;
}

static bool claim(void)
{
    const Run *run = pick_run(NULL);
    if (!run)
        return false;
    Caller caller = pick_caller(run->group.workspace);
    return send_claim(&caller, run->record.id, chance(50) ? between(1, 100 * SECOND_MS) : 0);
}

static bool end_run(void)
{
    const Run *run = pick_run(NULL);
    if (run)
        supervisor_end_run(world.supervisor, run->record.id,
                           chance(run->record.task_count ? 70 : 30) ? RUN_CANCELLED : RUN_FINISHED,
                           call_reply(call_new(VERB_END_RUN, run->record.id)));
    return run;
}

const Action client_actions[] = {
    {"create", 1400, create},
    {"fork a desktop", 500, fork_desktop},
    {"fork and close the parent", 300, fork_and_close},
    {"fork a state", 300, fork_state},
    {"hang up", 150, hang_up},
    {"save", 400, save},
    {"publish", 200, publish},
    {"delete an image", 120, delete_image},
    {"amend", 600, amend},
    {"reset", 400, reset},
    {"verify", 600, verify},
    {"close", 1100, close_one},
    {"pause", 400, pause_one},
    {"resume", 500, resume},
    {"use", 400, use},
    {"begin a run", 200, begin_run},
    {"claim", 500, claim},
    {"end a run", 40, end_run},
    {0},
};
