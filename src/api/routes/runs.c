/* Runs. They are read from the database, which has them all, and given the cost of the running minute. */
#include "runs.h"

#include <deskd/figure.h>

#include "../paging.h"
#include "network.h"
#include "queue.h"
#include "scoring.h"
#include "starts.h"

#define EXTRA_ABOUT \
    "The episodes beyond the plan, which are counted apart: those of a copy after a reset, and of its forks"

static json_t *show_task(const void *subject)
{
    const TaskRecord *it = subject;
    const Member members[] = {
        {"name", AS_TEXT(it->name)},
        {"image", TEXT_OR_NULL(it->image)},
        {"state", TEXT_OR_NULL(it->state)},
        {"ttl", AS_INTEGER(it->ttl)},
        {"network", AS(show_network, &it->network)},
        {"claimed", AS_BOOLEAN(it->is_claimed), "Whether workers claim its copies"},
        {"failure", TEXT_OR_NULL(it->failure), "Why it could not be prepared"},
        {"amount_micros", AS_INTEGER(it->amount_micros + it->adjustment_micros)},
        {"extra", AS(show_score, &it->extra), EXTRA_ABOUT},
        {NULL, AS(show_score, &it->score)},
    };
    return OBJECT("Task", NULL, members);
}

static json_t *show_cost(const RunRecord *it)
{
    const Member members[] = {
        {"estimate_micros", AS_INTEGER(it->estimate_micros), "If every desktop ran its whole lifetime"},
        {"amount_micros", AS_INTEGER(it->amount_micros + it->adjustment_micros),
         "Of its desktops and captures, after adjustments"},
        {"adjustment_micros", AS_INTEGER(it->adjustment_micros), "The part of that which is adjustments"},
        {"states_micros", AS_INTEGER(it->states_micros),
         "Of the states saved from its desktops, up to the last whole minute. They outlive it, and are not in "
         "`amount_micros`"},
        {"vcpu_seconds", AS_RATIO(it->vcpu_ms, SECOND_MS)},
        {"gib_seconds", AS_RATIO(it->mib_ms, 1024 * SECOND_MS)},
        {"attempts", AS_INTEGER(it->attempts), "Copies started, retries included"},
        {COST_NOTE_MEMBER},
    };
    return OBJECT("RunCost", NULL, members);
}

typedef struct ShownRun {
    RunRecord run;
    json_t *tasks; /* taken; may be NULL */
    Obstacle obstacle;
} ShownRun;

static json_t *show_run(const void *subject)
{
    const ShownRun *shown = subject;
    const RunRecord *it = shown ? &shown->run : NULL;
    const Member members[] = {
        {"id", AS_TEXT(it->id)},
        {"workspace", AS_TEXT(it->workspace)},
        {"key", TEXT_OR_NULL(it->key)},
        {"name", TEXT_OR_NULL(it->name)},
        {"status", AS_WORD(run_status_names[it->status], run_status_names)},
        {"copies", AS_INTEGER(it->copies)},
        {"idle_timeout", AS_INTEGER(it->idle_timeout)},
        {"retry_long", AS_BOOLEAN(it->retry_long)},
        {"record", AS_BOOLEAN(it->records)},
        {"created_at", AS_TIME(it->created_at_ms)},
        {"ended_at", TIME_OR_NULL(it->ended_at_ms)},
        {"ended_reason", TEXT_OR_NULL(it->ended_reason)},
        {NULL, AS(show_obstacle, &shown->obstacle)},
        {"cost", AS(show_cost, it)},
        {"task_count", AS_INTEGER(it->task_count)},
        {"tasks", AS_LIST(shown->tasks, show_task), "Left out of lists", ONLY_IF(shown->tasks)},
        {"planned_episodes", AS_INTEGER(it->task_count * it->copies)},
        {"extra", AS(show_score, &it->extra), EXTRA_ABOUT},
        {NULL, AS(show_score, &it->score)},
    };
    return OBJECT("Run", NULL, members);
}

/* From `stored` unless the run is `live`. A run that is only just beginning has none stored. */
static json_t *render_tasks(const RunRecord *live, const TaskRecord *stored, size_t count)
{
    json_t *tasks = json_array();
    for (size_t i = 0; i < count; i++) {
        TaskRecord task = live ? *run_task(live, i) : stored[i];
        task.adjustment_micros = stored ? stored[i].adjustment_micros : 0;
        json_array_append_new(tasks, show_task(&task));
    }
    return tasks;
}

static const RunRecord *find_run(const Request *request, const char *id)
{
    return supervisor_find_run(request->supervisor, request->caller.workspace, id);
}

/* A new run */

static void check_task_name(Request *request, Fields *fields, void *values)
{
    const TaskRequest *task = values;
    for (const TaskRequest *earlier = ((RunRequest *)request->job)->tasks; earlier < task; earlier++)
        if (text_equal(earlier->name, task->name))
            field_refuse(fields, "name", "is that of an earlier task too");
}

static void check_task_source(Request *request, Fields *fields, void *values)
{
    if (((TaskRequest *)values)->state && field_json(fields, "image"))
        field_refuse(fields, "state", "cannot be given together with \"image\"");
}

static void read_checker(Request *request, Fields *fields, void *values)
{
    static const Field checker_form[] = {{"command", STEP(NULL), REQUIRED}, {INCLUDE(scoring_form)}, {END}};
    Scoring scoring = {0};
    json_t *given = field_json(fields, "verify");
    if (json_is_string(given))
        scoring.json =
            request_own_json(request, json_pack("{ss}", "command", field_text(fields, "verify", SCRIPT_SIZE, "")));
    else if (json_is_object(given))
        form_read_nested(request, fields, "verify", given, checker_form, &scoring);
    else if (given)
        field_refuse(fields, "verify", "must be a checker's text, or an object with a \"command\"");
    ((TaskRequest *)values)->verify = scoring.json;
}

static json_t *describe_checker(const void *unused)
{
    json_t *object = form_describe(scoring_form);
    json_object_set_new(object, "required", json_pack("[s]", "command"));
    return json_pack("{s[{ss si} o]}", "anyOf", "type", "string", "maxLength", SCRIPT_SIZE - 1, object);
}

static void read_task_network(Request *request, Fields *fields, void *values)
{
    if (!field_json(fields, "network"))
        return;
    Network *network = request_allocate(request, sizeof(Network));
    network_read(request, fields, network);
    ((TaskRequest *)values)->network = network;
}

static const Field task_form[] = {
    {"name", "Unique in the run", TEXT(TITLE_SIZE), NOT_EMPTY, AT(TaskRequest, name), REQUIRED,
     .then = check_task_name},
    {"image", NAME, AT(TaskRequest, image), DEFAULT_TEXT(DEFAULT_IMAGE)},
    {"state", "In place of `image`", TEXT(TITLE_SIZE), AT(TaskRequest, state), .then = check_task_source},
    {"setup", "A shell line, run once before the copies are made", TEXT(SCRIPT_SIZE), AT(TaskRequest, setup)},
    {"command", "Run in each copy. Without it, workers claim the copies", TEXT(SCRIPT_SIZE), AT(TaskRequest, command)},
    {"verify", "The checker: its `command` alone, or an object that has one", CUSTOM(read_checker, describe_checker)},
    {TTL_FIELD, AT(TaskRequest, ttl)},
    {"network", "For `setup` and for each copy. Without it, `none`", CUSTOM(read_task_network, show_network)},
    {END, .title = "TaskRequest"},
};

static void read_tasks(Request *request, Fields *body, void *values)
{
    RunRequest *run = values;
    Refusal *refusal = body->refusal;
    json_t *list = field_json(body, "tasks");
    size_t count = json_array_size(list);
    if (list && (!json_is_array(list) || count > RUN_TASKS_MAX))
        field_refuse(body, "tasks", "must be a list of up to %d tasks", RUN_TASKS_MAX);
    else if ((int64_t)count * run->copies > RUN_EPISODES_MAX)
        field_refuse(body, "copies", "times the number of tasks must be at most %s",
                     figure_count(RUN_EPISODES_MAX).text);
    else
        run->tasks = request_allocate(request, count * sizeof(TaskRequest));

    for (; run->task_count < count && !refusal->code; run->task_count++) {
        char text[sizeof(refusal->message)];
        TaskRequest *task = &run->tasks[run->task_count];
        json_t *object = json_array_get(list, run->task_count);
        TEXT_FORMAT(text, "tasks[%zu]", run->task_count);
        if (json_is_object(object))
            form_read_nested(request, body, text, object, task_form, task);
        else
            field_refuse(body, text, "must be an object");
        if (refusal->code && task->name && *task->name)
            TEXT_COPY(refusal->message, TEXT_FORMAT(text, "task \"%s\": %s", task->name, refusal->message));
    }
    run->caller = request->caller;
    id_new(ID_RUN, run->id);
}

static json_t *describe_tasks(const void *unused)
{
    return json_pack("{ss so si}", "type", "array", "items", form_describe(task_form), "maxItems", RUN_TASKS_MAX);
}

const Field run_fields[] = {
    {IDLE_TIMEOUT_FIELD, AT(RunRequest, idle_timeout)},
    {"retry_long", "Also retry a lost copy that had run over 30 minutes", BOOLEAN, AT(RunRequest, retry_long),
     DEFAULT(false)},
    {"record", "Keep the steps of its desktops' episodes", BOOLEAN, AT(RunRequest, records), DEFAULT(false)},
    {"tasks", "Without any, the run only groups the desktops created with its id", CUSTOM(read_tasks, describe_tasks)},
    {END},
};
static const Field run_form[] = {
    {"name", TEXT(TITLE_SIZE), AT(RunRequest, name), REQUIRED},
    {COPIES_FIELD, AT(RunRequest, copies), DEFAULT(1)},
    {INCLUDE(run_fields)},
    {END, .title = "RunRequest"},
};
static const Field run_quote_form[] = {
    {"name", TEXT(TITLE_SIZE), AT(RunRequest, name), .text = ""},
    {COPIES_FIELD, AT(RunRequest, copies), DEFAULT(1)},
    {INCLUDE(run_fields)},
    {END, .title = "RunQuoteRequest"},
};

/* Quotes the run, and returns the choices. */
static json_t *work_out_quote(Request *request, Quote *quote)
{
    const RunRequest *run = request->job;
    supervisor_quote_run(request->supervisor, run, quote);
    int64_t default_ttl =
        supervisor_admission_facts(request->supervisor, &run->caller).workspace.limits.value[LIMIT_DEFAULT_TTL];
    json_t *list = request_own_json(request, json_array());
    for (const Choice *choice = quote->choices.items; choice < quote->choices.items + quote->choices.count; choice++) {
        json_t *body = json_deep_copy(request->body.object);
        if (choice->count)
            json_object_set_new(body, "copies", json_integer(choice->count));
        for (size_t i = 0; choice->ttl && i < run->task_count; i++)
            if ((run->tasks[i].ttl > 0 ? run->tasks[i].ttl : default_ttl) > choice->ttl)
                json_object_set_new(json_array_get(json_object_get(body, "tasks"), i), "ttl",
                                    json_integer(choice->ttl));
        json_array_append_new(list, show_choice(&(Alternative){"/v1/runs", body, choice->estimate_micros}));
    }
    return list;
}

static void quote_run(Request *request)
{
    Quote quote;
    json_t *choices = work_out_quote(request, &quote);
    respond_quote(request, &quote, choices);
}

/* Rendered before the commit, while the run is sure to be in memory. */
static const char *answer_with_run(void *context, const Outcome *outcome)
{
    Request *request = context;
    const RunRecord *run = find_run(request, ((RunRequest *)request->job)->id);
    if (run && !request->answer)
        request_answer(request, &(ShownRun){*run, .tasks = render_tasks(run, NULL, (size_t)run->task_count)});
    return request->answer;
}

static void on_run_begun(void *context, const Outcome *outcome)
{
    Quote quote;
    if (outcome->refusal && outcome->refusal->excess.limit)
        respond_problem(context, (Problem){outcome->refusal, .choices = work_out_quote(context, &quote)});
    else if (!respond_if_refused(context, outcome))
        respond_text(context, answer_with_run(context, outcome));
}

static void create_run(Request *request)
{
    supervisor_begin_run(request->supervisor, request->job,
                         (Reply){on_run_begun, request, request->receipt, answer_with_run});
    answer_with_run(request, NULL);
}

/* Runs that exist */

typedef struct RunRead {
    Paging paging;
    int status;
    int64_t wait_ms; /* of a claim */
    Rows tasks;
    Handler done; /* if the one run that was asked for exists */
} RunRead;

static const Field list_parameters[] = {
    {"status", WORD(run_status_names), AT(RunRead, status), IF_ABSENT(-1)}, {INCLUDE(page_by_time)}, {END}};
static const Field claim_form[] = {{WAIT_FIELD, AT(RunRead, wait_ms)}, {END}};

static int read_run(Store *reader, void *job, Error *error)
{
    RunRead *read = job;
    int result = store_list_runs(reader, &read->paging.filter, &read->paging.rows, error);
    return result < 0 ? result : store_list_tasks(reader, &read->paging.filter, &read->tasks, error);
}

static ShownRun freshen(const Request *request, const RunRecord *stored, const Rows *tasks)
{
    const RunRecord *live = find_run(request, stored->id);
    ShownRun shown = {*stored, .tasks = tasks ? render_tasks(live, tasks->records, tasks->count) : NULL};
    if (live) {
        shown.run = supervisor_run_so_far(request->supervisor, live);
        shown.run.adjustment_micros = stored->adjustment_micros;
        shown.run.states_micros = stored->states_micros;
        shown.obstacle = supervisor_run_obstacle(request->supervisor, live);
    }
    return shown;
}

static void add_run(Request *request, const Rows *rows, size_t index)
{
    ShownRun shown = freshen(request, (RunRecord *)rows->records + index, NULL);
    page_add_at(request, &shown, shown.run.created_at_ms, shown.run.id);
}

static void list_runs(Request *request)
{
    RunRead *read = request->job;
    TEXT_COPY(read->paging.filter.status, read->status < 0 ? "" : run_status_names[read->status]);
    page_query(request, request_workspace(request), store_list_runs, add_run);
}

static void on_run_read(Request *request)
{
    const RunRead *read = request->job;
    if (read->paging.rows.count > 0)
        read->done(request);
    else
        respond_not_found(request, "run", request->argument);
}

static void read_named_run(Request *request, Handler done)
{
    RunRead *read = request->job;
    TEXT_COPY(read->paging.filter.workspace, request_workspace(request));
    TEXT_COPY(read->paging.filter.run, *request->argument ? request->argument : "?"); /* an empty one would match any */
    read->done = done;
    request_own_rows(request, &read->paging.rows);
    request_own_rows(request, &read->tasks);
    request_read(request, READ_LOOKUP, read_run, on_run_read);
}

static void respond_run(Request *request)
{
    const RunRead *read = request->job;
    ShownRun shown = freshen(request, read->paging.rows.records, &read->tasks);
    respond(request, &shown);
}

static void get_run(Request *request)
{
    read_named_run(request, respond_run);
}

static const RunRecord *find_running(const Request *request)
{
    const RunRecord *run = find_run(request, request->argument);
    return run && run->status == RUN_RUNNING ? run : NULL;
}

static void respond_already_ended(Request *request)
{
    const RunRecord *run = ((RunRead *)request->job)->paging.rows.records;
    respond_error(request, REFUSAL_CONFLICT, "run %s has ended already: it is %s.", run->id,
                  run_status_names[run->status]);
}

static void on_earlier_end_recorded(void *context, const Outcome *outcome)
{
    if (!respond_if_refused(context, outcome))
        read_named_run(context, respond_already_ended);
}

static void on_run_ended(void *context, const Outcome *outcome)
{
    if (!respond_if_refused(context, outcome))
        get_run(context);
}

static void end_run(Request *request, RunStatus status)
{
    const RunRecord *run = find_running(request);
    if (run)
        supervisor_end_run(request->supervisor, run->id, status, (Reply){.done = on_run_ended, .context = request});
    else
        supervisor_await_commit(request->supervisor, (Reply){.done = on_earlier_end_recorded, .context = request});
}

static void cancel_run(Request *request)
{
    end_run(request, RUN_CANCELLED);
}

static void finish_run(Request *request)
{
    end_run(request, RUN_FINISHED);
}

static void respond_none_left(Request *request)
{
    respond_bytes(request, 204, NULL, NULL, 0);
}

static void on_claimed(void *context, const Outcome *outcome)
{
    Request *request = context;
    if (outcome->refusal ? outcome->refusal->code == REFUSAL_NOT_FOUND && !find_running(request) : outcome->count == 0)
        respond_none_left(request);
    else
        send_outcome(request, outcome);
}

static void claim_copy(Request *request)
{
    if (find_running(request) && !request->is_abandoned)
        supervisor_claim(request->supervisor, &request->caller, request->argument, ((RunRead *)request->job)->wait_ms,
                         (Reply){on_claimed, request, request->receipt, render_outcome});
    else
        read_named_run(request, respond_none_left);
}

const Route run_routes[] = {
    {"POST", "/v1/runs", "createRun", "Start a run, which is checked whole against the quotas", create_run,
     MEMBER | IDEMPOTENT | NEEDS_IMAGES, JOB(RunRequest), .body = run_form, .answer = show_run},
    {"GET", "/v1/runs", "listRuns", "List runs, newest first", list_runs, MEMBER, JOB(RunRead), list_parameters,
     .item = show_run},
    {"GET", "/v1/runs/{id}", "getRun", "Read a run and its tasks", get_run, MEMBER, JOB(RunRead), .answer = show_run},
    {"DELETE", "/v1/runs/{id}", "cancelRun", "Cancel a run and close its desktops", cancel_run, MEMBER, JOB(RunRead),
     .answer = show_run},
    {"POST", "/v1/runs/{id}/claim", "claim", "Start the next copy for a worker to drive, verify and close", claim_copy,
     MEMBER | IDEMPOTENT, JOB(RunRead), .body = claim_form, .answer = show_desktop,
     .extras = "{'responses': {'204': {'description': 'No copy is left'}}}"},
    {"POST", "/v1/runs/{id}/finish", "finishRun", "End a run that has no tasks, and close its desktops", finish_run,
     MEMBER, JOB(RunRead), .answer = show_run},
    {0},
};

const Route quote_routes[] = {
    {"POST", "/v1/quote", "quote", "Ask whether a create, fork or run would pass. Reserves nothing", quote_run,
     MEMBER | NEEDS_IMAGES, JOB(RunRequest), .body = run_quote_form, .answer = show_quote,
     .variant = &start_quote_route},
    {0},
};
