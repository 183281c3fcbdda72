/* Finding what a request is about: in memory while it lives, in the database after. */
#include "request.h"

#include <errno.h>

#include <deskd/memory.h>
#include <deskd/queries.h>
#include <deskd/reports.h>

typedef struct Lookup {
    Request *request;
    Kind kind;
    char id[ID_SIZE];
    Record record;
} Lookup;

typedef struct Read {
    Request *request;
    ReadLane lane;
    ReadWork work;
    Handler done;
} Read;

static void respond_not_found(Request *request, Kind kind, const char *id)
{
    respond_error(request, REFUSAL_NOT_FOUND, "workspace \"%s\" has no %s \"%.64s\".",
                  workspace_record(request->workspace)->name, kind_names[kind], id);
}

/* Answers unless the record is the caller's and live. */
static bool is_usable(Request *request, const Record *record)
{
    if (!text_equal(record->workspace, workspace_record(request->workspace)->name)) {
        respond_not_found(request, record->kind, record->id);
        return false;
    }
    if (record_is_live(record))
        return true;
    record_is_ready(record, &request->refusal);
    respond_refusal(request, &request->refusal, record);
    return false;
}

static int find_record(Store *reader, void *job, Error *error)
{
    Lookup *lookup = job;
    return store_find_record(reader, lookup->id, &lookup->record, error);
}

static void on_record_found(void *job, const Error *error)
{
    AUTO_FREE Lookup *lookup = job;
    if (error && error->code != ENOENT)
        respond_error(lookup->request, REFUSAL_UNAVAILABLE, "%s", error->message);
    else if (error || is_usable(lookup->request, &lookup->record)) /* a live one was made after the request */
        respond_not_found(lookup->request, lookup->kind, lookup->id);
}

void request_look_up(Request *request, Kind kind, const char *id, void (*found)(Request *request, Resource *resource))
{
    if (!id_is(kind == KIND_DESKTOP ? ID_DESKTOP : ID_STATE, id)) {
        respond_not_found(request, kind, id);
        return;
    }
    Resource *resource = supervisor_find_resource(request->supervisor, id);
    if (!resource) {
        Lookup *lookup = NEW(Lookup);
        lookup->request = request;
        lookup->kind = kind;
        TEXT_COPY(lookup->id, id);
        store_read(request->api->parts.store, READ_LOOKUP, find_record, on_record_found, lookup);
    } else if (is_usable(request, resource_record(resource))) {
        found(request, resource);
    }
}

static int do_read(Store *reader, void *job, Error *error)
{
    Read *read = job;
    return read->work(reader, read->request->job, error);
}

static void on_read(void *job, const Error *error)
{
    AUTO_FREE Read *read = job;
    if (error)
        respond_error(read->request, REFUSAL_UNAVAILABLE, "%s", error->message);
    else
        read->done(read->request);
}

static void on_flushed(void *context, const Outcome *outcome)
{
    Read *read = context;
    const Request *request = read->request;
    const char *owner = request->role == ROLE_OPERATOR ? "" : workspace_record(request->workspace)->name;
    if (read->lane == READ_REPORT)
        report_read(request->api->parts.store, owner, do_read, on_read, read);
    else
        store_read(request->api->parts.store, read->lane, do_read, on_read, read);
}

void request_read(Request *request, ReadLane lane, ReadWork work, Handler done)
{
    Read *read = NEW(Read);
    *read = (Read){request, lane, work, done};
    supervisor_flush(request->supervisor, (Reply){.done = on_flushed, .context = read});
}

const char *request_machine(Request *request)
{
    const Record *record = resource_record(request->target);
    if (record_is_ready(record, &request->refusal))
        return record->machine;
    respond_refusal(request, &request->refusal, record);
    return NULL;
}
