#include "lookup.h"

#include <errno.h>

#include "auth/auth.h"

typedef struct Lookup {
    Request *request;
    Kind kind;
    char id[ID_SIZE];
    LeaseRecord record;
} Lookup;

/* Answers unless the record is the caller's and live. */
static bool is_usable(Request *request, const LeaseRecord *record)
{
    if (!text_equal(record->workspace, request_workspace(request))) {
        respond_not_found(request, kind_names[record->kind], record->id);
        return false;
    }
    if (lease_is_live(record))
        return true;
    lease_is_ready(record, &request->refusal);
    respond_problem(request, (Problem){.refusal = &request->refusal, .gone = record});
    return false;
}

static int find_record(Store *reader, void *job, Error *error)
{
    Lookup *lookup = job;
    return store_find_lease(reader, lookup->id, &lookup->record, error);
}

static void on_record_found(void *job, const Error *error)
{
    Lookup *lookup = job;
    if (error && error->code != ENOENT)
        respond_error(lookup->request, REFUSAL_UNAVAILABLE, "%s", error->message);
    else if (error || is_usable(lookup->request, &lookup->record)) /* a live one was made after the request */
        respond_not_found(lookup->request, kind_names[lookup->kind], lookup->id);
}

static void read_record(void *context, const Outcome *committed)
{
    Lookup *lookup = context;
    if (committed->refusal)
        respond_error(lookup->request, REFUSAL_UNAVAILABLE,
                      "the deletion of state %s could not be recorded, so it may still exist. Try again later.",
                      lookup->id);
    else
        store_read(lookup->request->api->parts.store, READ_LOOKUP, find_record, on_record_found, lookup);
}

static bool is_own_closed_state(const Request *request, const LeaseRecord *record)
{
    return record->kind == KIND_STATE && !lease_is_live(record) &&
           text_equal(record->workspace, request_workspace(request));
}

void request_look_up(Request *request, Kind kind, const char *id, TargetFound found)
{
    Lease *lease = supervisor_find_lease(request->supervisor, id);
    if (!id_is(kind == KIND_DESKTOP ? ID_DESKTOP : ID_STATE, id)) {
        respond_not_found(request, kind_names[kind], id);
    } else if (!lease || is_own_closed_state(request, lease_record(lease))) {
        Lookup *lookup = request_allocate(request, sizeof(Lookup));
        *lookup = (Lookup){.request = request, .kind = kind};
        TEXT_COPY(lookup->id, id);
        /* A state is not called gone while its deletion may yet be undone. */
        if (lease)
            supervisor_await_commit(request->supervisor, (Reply){.done = read_record, .context = lookup});
        else
            read_record(lookup, &(Outcome){0});
    } else if (is_usable(request, lease_record(lease))) {
        found(request, lease);
    }
}

void find_desktop(Request *request, TargetFound found)
{
    request_look_up(request, KIND_DESKTOP, request->argument, found);
}

void find_state(Request *request, TargetFound found)
{
    request_look_up(request, KIND_STATE, request->argument, found);
}

typedef struct Waking {
    int64_t wait_ms;
    Priority priority;
    Handler then;
} Waking;

static void wake(void *context, const Outcome *outcome)
{
    Request *request = context;
    const Waking *waking = request->waking;
    if (respond_if_refused(request, outcome) || !request_may_begin(request) || !auth_key_holds(request))
        return;
    if (desktop_is_awake(request->target))
        waking->then(request);
    else
        supervisor_resume(request->supervisor, request->target, waking->wait_ms, waking->priority,
                          (Reply){.done = wake, .context = request});
}

void request_wake(Request *request, int64_t wait_ms, Priority priority, Handler then)
{
    if (desktop_is_awake(request->target)) {
        then(request);
        return;
    }
    request->waking = request_allocate(request, sizeof(Waking));
    *request->waking = (Waking){wait_ms, priority, then};
    wake(request, &(Outcome){0});
}

typedef struct Read {
    Request *request;
    ReadLane lane;
    ReadWork work;
    Handler done;
} Read;

/* Whose turn a long read waits for. */
static const char *report_owner(const Request *request)
{
    return request->role == ROLE_OPERATOR ? "" : request_workspace(request);
}

static int do_read(Store *reader, void *job, Error *error)
{
    Read *read = job;
    return read->work(reader, read->request->job, error);
}

static void on_read(void *job, const Error *error)
{
    Read *read = job;
    if (error)
        respond_error(read->request, REFUSAL_UNAVAILABLE, "%s", error->message);
    else
        read->done(read->request);
}

static void start_read(void *context, const Outcome *outcome)
{
    Read *read = context;
    StoreThreads *store = read->request->api->parts.store;
    if (read->lane == READ_REPORT)
        report_read(store, report_owner(read->request), do_read, on_read, read);
    else
        store_read(store, read->lane, do_read, on_read, read);
}

void request_read(Request *request, ReadLane lane, ReadWork work, Handler done)
{
    Read *read = request_allocate(request, sizeof(Read));
    *read = (Read){request, lane, work, done};
    supervisor_flush(request->supervisor, (Reply){.done = start_read, .context = read});
}

static void clear_rows(void *rows)
{
    rows_clear(rows);
}

void request_own_rows(Request *request, Rows *rows)
{
    request_own(request, rows, clear_rows);
}

/* A request's job from respond_report on. */
typedef struct Delivery {
    const char *content_type;
    ReportSource source;
    Report *report;
} Delivery;

static void stop_report(Request *request, const Refusal *why)
{
    report_free(((Delivery *)request->job)->report);
}

static void ask_for_piece(void *owner)
{
    report_continue(((Delivery *)((Request *)owner)->job)->report);
}

static void send_piece(void *context, const ReportPiece *piece, const Error *error)
{
    Request *request = context;
    if (error) {
        refuse(&request->refusal, error->code == EFBIG ? REFUSAL_TOO_LARGE : REFUSAL_UNAVAILABLE, "%s", error->message);
        request_cut(request, &request->refusal);
        return;
    }
    if (piece->is_first)
        http_stream(request->http, ((Delivery *)request->job)->content_type, piece->report_size, ask_for_piece);
    http_push(request->http, piece->bytes, piece->size);
    if (piece->is_last) {
        stop_report(request, NULL);
        respond_end(request, true);
    }
}

static void start_report(void *context, const Outcome *outcome)
{
    static const Refusal cut_short = {.code = REFUSAL_UNAVAILABLE, .message = "the report was cut short."};
    Request *request = context;
    Delivery *delivery = request->job;
    delivery->report =
        report_start(request->api->parts.store, report_owner(request), delivery->source, send_piece, request);
    request->cancel = stop_report;
    if (request->is_abandoned || request->api->is_stopping)
        request_cut(request, &cut_short);
}

void respond_report(Request *request, const char *content_type, ReportSource source)
{
    request->job = request_allocate(request, sizeof(Delivery));
    *(Delivery *)request->job = (Delivery){.content_type = content_type, .source = source};
    supervisor_flush(request->supervisor, (Reply){.done = start_report, .context = request});
}
