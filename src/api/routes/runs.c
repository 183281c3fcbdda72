/* Runs that exist. They are read from the database, which has them all, and given the cost of their open buckets. */
#include "handlers.h"

#include <deskd/memory.h>

typedef struct RunRead {
    PageFilter filter;
    Rows runs;
    Rows tasks;
    Handler done; /* if the one run that was asked for exists */
} RunRead;

static void clear_read(void *job)
{
    RunRead *read = job;
    rows_clear(&read->runs);
    rows_clear(&read->tasks);
}

static int read_runs(Store *reader, void *job, Error *error)
{
    RunRead *read = job;
    int result = store_list_runs(reader, &read->filter, &read->runs, error);
    return result < 0 || !*read->filter.run ? result : store_list_tasks(reader, &read->filter, &read->tasks, error);
}

static RunRead *new_read(Request *request)
{
    RunRead *read = request_new_job(request, sizeof(RunRead), clear_read);
    TEXT_COPY(read->filter.workspace, workspace_record(request->workspace)->name);
    return read;
}

static json_t *render_fresh(const Request *request, const RunRecord *stored, const Rows *stored_tasks)
{
    const RunRecord *live = supervisor_find_run(request->supervisor, request->workspace, stored->id);
    RunRecord run = live ? supervisor_run_so_far(request->supervisor, live) : *stored;
    json_t *tasks = stored_tasks ? json_array() : NULL;
    for (size_t i = 0; stored_tasks && i < stored_tasks->count; i++)
        json_array_append_new(tasks, render_task(live ? run_task(live, i) : (TaskRecord *)stored_tasks->records + i));
    return render_run(&run, tasks);
}

static void respond_list(Request *request)
{
    const RunRead *read = request->job;
    const RunRecord *runs = read->runs.records;
    int64_t limit = read->filter.limit - 1;
    json_t *items = json_array();
    for (size_t i = 0; i < read->runs.count; i++)
        json_array_append_new(items, render_fresh(request, &runs[i], NULL));
    Cursor last = (int64_t)read->runs.count > limit ? paging_cursor(runs[limit - 1].created_at_ms, runs[limit - 1].id)
                                                    : (Cursor){0};
    respond_json(request, 200, paging_render(items, limit, &last));
}

void list_runs(Request *request)
{
    PageFilter *filter = &new_read(request)->filter;
    int status = field_word(&request->query, "status", run_status_names, -1);
    Cursor after = paging_read_cursor(&request->query);
    TEXT_COPY(filter->status, status < 0 ? "" : run_status_names[status]);
    TEXT_COPY(filter->after_id, after.id);
    filter->after = after.at_ms;
    filter->limit = paging_read_limit(&request->query) + 1;
    if (request_is_valid(request))
        request_read(request, READ_REPORT, read_runs, respond_list);
}

static void on_run_read(Request *request)
{
    const RunRead *read = request->job;
    if (read->runs.count > 0)
        read->done(request);
    else
        respond_error(request, REFUSAL_NOT_FOUND, "workspace \"%s\" has no run \"%.64s\".", read->filter.workspace,
                      request->arguments[0]);
}

static void read_named_run(Request *request, Handler done)
{
    RunRead *read = new_read(request);
    TEXT_COPY(read->filter.run, *request->arguments[0] ? request->arguments[0] : "?");
    read->done = done;
    request_read(request, READ_LOOKUP, read_runs, on_run_read);
}

static void respond_run(Request *request)
{
    const RunRead *read = request->job;
    respond_json(request, 200, render_fresh(request, read->runs.records, &read->tasks));
}

void get_run(Request *request)
{
    if (request_is_valid(request))
        read_named_run(request, respond_run);
}

static const RunRecord *find_running(const Request *request)
{
    const RunRecord *run = supervisor_find_run(request->supervisor, request->workspace, request->arguments[0]);
    return run && run->status == RUN_RUNNING ? run : NULL;
}

static void respond_already_ended(Request *request)
{
    const RunRecord *run = ((RunRead *)request->job)->runs.records;
    respond_error(request, REFUSAL_CONFLICT, "run %s has ended already: it is %s.", run->id,
                  run_status_names[run->status]);
}

static void on_run_ended(void *context, const Outcome *outcome)
{
    read_named_run(context, respond_run);
}

static void end_run(Request *request, RunStatus status)
{
    if (!request_is_valid(request))
        return;
    const RunRecord *run = find_running(request);
    if (!run)
        read_named_run(request, respond_already_ended);
    else if (status == RUN_FINISHED && run->task_count > 0)
        respond_error(request, REFUSAL_CONFLICT,
                      "run %s has tasks, and finishes with its last copy. DELETE cancels it.", run->id);
    else
        supervisor_end_run(request->supervisor, run->id, status, (Reply){.done = on_run_ended, .context = request});
}

void cancel_run(Request *request)
{
    end_run(request, RUN_CANCELLED);
}

void finish_run(Request *request)
{
    end_run(request, RUN_FINISHED);
}

static void respond_none_left(Request *request)
{
    request_send(request, 204, memory_checked(MHD_create_response_from_buffer(0, NULL, MHD_RESPMEM_PERSISTENT)));
}

static void on_claimed(void *context, const Outcome *outcome)
{
    Request *request = context;
    if (outcome->refusal ? outcome->refusal->code == REFUSAL_NOT_FOUND && !find_running(request) : outcome->count == 0)
        respond_none_left(request);
    else
        reply_with_record(request).done(request, outcome);
}

void claim_copy(Request *request)
{
    int64_t wait_ms = request_read_wait_ms(request);
    if (!request_is_valid(request))
        return;
    Caller caller = request_caller(request);
    Reply reply = reply_with_record(request);
    reply.done = on_claimed;
    if (find_running(request) && !request->is_abandoned)
        supervisor_claim(request->supervisor, &caller, request->arguments[0], wait_ms, reply);
    else
        read_named_run(request, respond_none_left);
}
