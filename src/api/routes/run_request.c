/* The body of a new run, read for a start or for a quote. */
#include "handlers.h"

#include <sys/param.h>

#include <deskd/figure.h>
#include <deskd/memory.h>

static void clear_run_request(void *job)
{
    const RunRequest *run = job;
    for (size_t i = 0; i < run->task_count; i++)
        json_decref(run->tasks[i].verify);
    free(run->tasks);
}

static void read_task(Fields *fields, const RunRequest *run, TaskRequest *task)
{
    field_require(fields, "name");
    task->name = field_text(fields, "name", TITLE_SIZE, "");
    if (!*task->name)
        field_refuse(fields, "name", "must not be empty");
    for (const TaskRequest *earlier = run->tasks; earlier < task; earlier++)
        if (text_equal(earlier->name, task->name))
            field_refuse(fields, "name", "is that of an earlier task too");
    task->image = field_name(fields, "image", DEFAULT_IMAGE);
    task->state = field_text(fields, "state", TITLE_SIZE, NULL);
    if (task->state && field_json(fields, "image"))
        field_refuse(fields, "state", "cannot be given together with \"image\"");
    task->setup = field_text(fields, "setup", SCRIPT_SIZE, NULL);
    task->command = field_text(fields, "command", SCRIPT_SIZE, NULL);
    task->verify = scoring_read_member(fields, "verify");
    task->ttl = field_integer(fields, "ttl", INT64_MIN, INT64_MAX, 0);
    fields_finish(fields);
}

static void read_tasks(Fields *body, RunRequest *run)
{
    json_t *list = field_json(body, "tasks");
    if (list && (!json_is_array(list) || json_array_size(list) > RUN_TASKS_MAX))
        field_refuse(body, "tasks", "must be a list of up to %d tasks", RUN_TASKS_MAX);
    else if ((int64_t)json_array_size(list) * run->copies > RUN_EPISODES_MAX)
        field_refuse(body, "copies", "times the number of tasks must be at most %s",
                     figure_count(RUN_EPISODES_MAX).text);

    Refusal *refusal = body->refusal;
    run->tasks = memory_zeroed(MIN(json_array_size(list), RUN_TASKS_MAX), sizeof(TaskRequest));
    while (run->task_count < json_array_size(list) && !refusal->code) {
        char path[NAME_SIZE];
        json_t *object = json_array_get(list, run->task_count);
        if (!json_is_object(object)) {
            field_refuse(body, TEXT_FORMAT(path, "tasks[%zu]", run->task_count), "must be an object");
            return;
        }
        Fields fields = fields_open(object, refusal);
        fields.prefix = TEXT_FORMAT(path, "tasks[%zu].", run->task_count);
        TaskRequest *task = &run->tasks[run->task_count++];
        read_task(&fields, run, task);
        fields_clear(&fields);

        char message[sizeof(refusal->message)];
        if (refusal->code && *task->name)
            TEXT_COPY(refusal->message, TEXT_FORMAT(message, "task \"%s\": %s", task->name, refusal->message));
    }
}

static RunRequest *read_run(Request *request)
{
    Fields *body = &request->body;
    RunRequest *run = request_new_job(request, sizeof(RunRequest), clear_run_request);
    run->caller = request_caller(request);
    id_new(ID_RUN, run->id);
    run->name = field_text(body, "name", TITLE_SIZE, "");
    run->copies = field_integer(body, "copies", 1, RUN_EPISODES_MAX, 1);
    run->idle_timeout = field_integer(body, "idle_timeout", INT64_MIN, INT64_MAX, 0);
    run->retry_long = field_boolean(body, "retry_long", false);
    read_tasks(body, run);
    return run;
}

static json_t *render_run_choices(Request *request, const Choices *choices)
{
    const RunRequest *run = request->job;
    int64_t default_ttl =
        supervisor_standing(request->supervisor, &run->caller).workspace.limits.value[LIMIT_DEFAULT_TTL];
    json_t *list = json_array();
    for (const Choice *choice = choices->items; choice < choices->items + choices->count; choice++) {
        json_t *body = json_deep_copy(request->body.object);
        if (choice->count)
            json_object_set_new(body, "copies", json_integer(choice->count));
        for (size_t i = 0; choice->ttl && i < run->task_count; i++)
            if ((run->tasks[i].ttl > 0 ? run->tasks[i].ttl : default_ttl) > choice->ttl)
                json_object_set_new(json_array_get(json_object_get(body, "tasks"), i), "ttl",
                                    json_integer(choice->ttl));
        json_array_append_new(list, render_choice("/v1/runs", body, choice));
    }
    return list;
}

void quote_run(Request *request)
{
    const RunRequest *run = read_run(request);
    if (!request_is_valid(request))
        return;
    Quote quote;
    supervisor_quote_run(request->supervisor, run, &quote);
    respond_quote(request, &quote, render_run_choices(request, &quote.choices));
}

/* Made before the commit, while the run is sure to be in memory. */
static const char *answer_with_run(void *context, const Outcome *outcome)
{
    Request *request = context;
    const RunRecord *run =
        supervisor_find_run(request->supervisor, request->workspace, ((RunRequest *)request->job)->id);
    if (!request->answer && run) {
        json_t *tasks = json_array();
        for (size_t i = 0; i < (size_t)run->task_count; i++)
            json_array_append_new(tasks, render_task(run_task(run, i)));
        request->answer = render_dump(render_run(run, tasks));
    }
    return request->answer;
}

static void on_run_begun(void *context, const Outcome *outcome)
{
    Request *request = context;
    if (outcome->refusal && outcome->refusal->excess.limit) {
        Quote quote;
        supervisor_quote_run(request->supervisor, request->job, &quote);
        request->choices = render_run_choices(request, &quote.choices);
    }
    if (!respond_if_refused(request, outcome))
        respond_answer(request, answer_with_run(request, outcome));
}

void create_run(Request *request)
{
    field_require(&request->body, "name");
    const RunRequest *run = read_run(request);
    if (!request_is_valid(request))
        return;
    supervisor_begin_run(request->supervisor, run, reply_with_answer(request, on_run_begun, answer_with_run));
    answer_with_run(request, NULL);
}
