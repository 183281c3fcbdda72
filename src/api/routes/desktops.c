/* Desktops and states that exist. */
#include <string.h>

#include "../paging.h"
#include "labels.h"
#include "network.h"
#include "starts.h"

typedef struct Listing {
    Paging paging;
    enum {
        LIST_LIVE,
        LIST_CLOSED,
        LIST_ALL
    } status;
    LeaseFilter filter;
    bool is_lost; /* for a close */
} Listing;

static void require_filter(Request *request, Fields *query, void *values)
{
    const LeaseFilter *filter = &((Listing *)values)->filter;
    if (text_equal(filter->labels, NO_LABELS) && !*filter->run)
        field_refuse(query, "label", "is required, so that one slip cannot close every desktop");
}

static void check_order(Request *request, Fields *query, void *values)
{
    const Listing *listing = values;
    if (listing->filter.by_close && listing->status != LIST_CLOSED)
        field_refuse(query, "order_by", "can be \"closed_at\" only with status=closed");
}

static const Field filter_fields[] = {
    {"run", "Only those of this run", TEXT(TITLE_SIZE), AT(Listing, filter.run)},
    {"label", "NAME=VALUE; all must match", STEP(labels_read_filter), AT(Listing, filter.labels),
     .schema = "{'type': 'array', 'items': {'type': 'string', 'pattern': '^[^=]+='}}"},
    {END},
};
static const Field lost_parameter[] = {
    {"lost", "Whatever drove it has failed: it closes as failed, and its open episode is invalid with the cause `host`",
     BOOLEAN, AT(Listing, is_lost), DEFAULT(false)},
    {END},
};
static const Field close_parameters[] = {
    {INCLUDE(filter_fields)}, {INCLUDE(lost_parameter)}, {STEP(require_filter)}, {END}};
static const Field list_parameters[] = {
    {"status", WORD(WORDS("live", "closed", "all")), AT(Listing, status), DEFAULT(LIST_LIVE)},
    {INCLUDE(filter_fields)},
    {INCLUDE(page_by_time)},
    {INCLUDE(page_order)},
    {"order_by", "The time that `order` goes by. `closed_at` needs `status=closed`",
     WORD(WORDS("created_at", "closed_at")), AT(Listing, filter.by_close), DEFAULT(0), .then = check_order},
    {END},
};

static int compare_position(const LeaseRecord *record, int64_t created_at_ms, const char *id)
{
    if (record->created_at_ms != created_at_ms)
        return record->created_at_ms < created_at_ms ? -1 : 1;
    return strcmp(record->id, id);
}

static int compare_leases(const void *a, const void *b)
{
    const LeaseRecord *other = lease_record(*(Lease *const *)b);
    return compare_position(lease_record(*(Lease *const *)a), other->created_at_ms, other->id);
}

static bool matches(const LeaseRecord *record, const LeaseFilter *filter)
{
    int position = compare_position(record, filter->after_ms, filter->after_id);
    return record->kind == filter->kind && (!*filter->run || text_equal(record->run, filter->run)) &&
           (filter->newest_first ? position < 0 : position > 0) && labels_match(record->labels, filter->labels);
}

/* In the order of a list, for the caller to free. */
static Lease **find_live(const Request *request, const LeaseFilter *filter, size_t *count)
{
    Lease **found = NULL;
    *count = 0;
    FOR_EACH_LIVE (lease, request->supervisor, request->caller.workspace) {
        if (!matches(lease_record(lease), filter))
            continue;
        found = memory_grow(found, *count, sizeof(Lease *));
        found[(*count)++] = lease;
    }
    if (found)
        qsort(found, *count, sizeof(Lease *), compare_leases);
    return found;
}

static bool add_record(Request *request, const LeaseRecord *record)
{
    const LeaseFilter *filter = &((Listing *)request->job)->filter;
    return page_add_at(request, record, filter->by_close ? record->closed_at_ms : record->created_at_ms, record->id);
}

static int read_records(Store *reader, void *job, Error *error)
{
    Listing *listing = job;
    return store_list_leases(reader, &listing->filter, &listing->paging.rows, error);
}

static void add_stored(Request *request, const Rows *rows, size_t index)
{
    /* The database's last_used_at lags. */
    const LeaseRecord *stored = (LeaseRecord *)rows->records + index;
    const Lease *fresher = supervisor_find_lease(request->supervisor, stored->id);
    add_record(request, fresher ? lease_record(fresher) : stored);
}

/* Live ones come from memory, so that they can be listed whatever the database does. */
static void list(Request *request, Kind kind)
{
    Listing *listing = request->job;
    const PageFilter *page = &listing->paging.filter;
    LeaseFilter *filter = &listing->filter;
    filter->kind = kind;
    TEXT_COPY(filter->workspace, request_workspace(request));
    filter->closed_only = listing->status == LIST_CLOSED;
    filter->limit = listing->paging.limit + 1;
    filter->newest_first = page->newest_first;
    filter->after_ms = page->newest_first && !*page->after_id ? NEVER_MS : page->after;
    TEXT_COPY(filter->after_id, page->after_id);
    if (listing->status != LIST_LIVE) {
        page_read(request, read_records, add_stored);
        return;
    }
    size_t count;
    AUTO_FREE Lease **found = find_live(request, filter, &count);
    for (size_t i = 0; i < count; i++)
        add_record(request, lease_record(found[page->newest_first ? count - 1 - i : i]));
    respond_page(request);
}

static void list_desktops(Request *request)
{
    list(request, KIND_DESKTOP);
}

static void list_states(Request *request)
{
    list(request, KIND_STATE);
}

static void close_leases(Request *request, Lease *const *leases, size_t count)
{
    if (((Listing *)request->job)->is_lost)
        supervisor_close_lost(request->supervisor, leases, count, reply_with_records(request));
    else
        supervisor_close(request->supervisor, leases, count, reply_with_records(request));
}

static void close_matching(Request *request)
{
    LeaseFilter *filter = &((Listing *)request->job)->filter;
    filter->kind = KIND_DESKTOP;
    size_t count;
    AUTO_FREE Lease **desktops = find_live(request, filter, &count);
    close_leases(request, desktops, count);
}

static void get(Request *request)
{
    respond(request, lease_record(request->target));
}

static void close_one(Request *request)
{
    close_leases(request, &(Lease *){request->target}, 1);
}

static void pause_desktop(Request *request)
{
    supervisor_pause(request->supervisor, request->target, reply_with_records(request));
}

static const Field resume_form[] = {
    {WAIT_FIELD, AT(StartRequest, wait_ms)},
    {PRIORITY_FIELD, AT(StartRequest, priority)},
    {END},
};

static void resume_desktop(Request *request)
{
    const StartRequest *wanted = request->job;
    request_wake(request, wanted->wait_ms, wanted->priority, get);
}

typedef struct TermChange {
    int64_t ttl, extend_by, idle_timeout, ready;
    OnIdle on_idle;
    const char *name;
    char labels[LABELS_SIZE];
    Network network;
} TermChange;

static void refuse_both(Fields *body, const char *relative, const char *whole, bool has_whole)
{
    if (field_json(body, relative) && has_whole)
        field_refuse(body, relative, "cannot be given together with %s", whole);
}

/* A state can have no lifetime, which is what a null says. */
static bool gives_ttl(Fields *body, Kind kind)
{
    return kind == KIND_STATE ? field_is_given(body, "ttl") : field_json(body, "ttl") != NULL;
}

static void check_changes(Request *request, Fields *body, void *values)
{
    refuse_both(body, "extend_by", "ttl", gives_ttl(body, lease_record(request->target)->kind));
    refuse_both(body, "change_labels", "labels", field_json(body, "labels"));
}

/* With the last two a client changes a record without reading it first, and so cannot undo another's change. */
static const Field change_fields[] = {
    {"labels", "In place of all that it has", CUSTOM(labels_read, show_labels), AT(TermChange, labels)},
    {"change_labels", "Sets these labels, or with null removes them. The others stay",
     CUSTOM(labels_read_changes, show_label_changes), AT(TermChange, labels)},
    {"extend_by",
     "Seconds to add to the lifetime as it is now. The sum is cut or refused as a `ttl` would be. Send an "
     "`Idempotency-Key` if you may send it again",
     INTEGER(1, INT64_MAX), AT(TermChange, extend_by)},
    {STEP(check_changes)},
    {END},
};
static const Field desktop_change_form[] = {
    {TTL_FIELD, AT(TermChange, ttl)},
    {IDLE_TIMEOUT_FIELD, AT(TermChange, idle_timeout)},
    {ON_IDLE_FIELD, AT(TermChange, on_idle)},
    {"network", "In place of the one that it has. Connections that this does not allow end", NETWORK,
     AT(TermChange, network)},
    {INCLUDE(change_fields)},
    {END},
};
static const Field state_fields[] = {
    {"ttl", "From `created_at`. With null, or on a save without one, it lasts as long as `max_state_ttl` allows",
     ANY_INTEGER, AT(TermChange, ttl)},
    {"name", TEXT(TITLE_SIZE), AT(TermChange, name), .text = ""},
    {END},
};
static const Field state_change_form[] = {
    {INCLUDE(state_fields)}, {READY_FIELD, AT(TermChange, ready)}, {INCLUDE(change_fields)}, {END}};
static const Field save_form[] = {
    {INCLUDE(state_fields)},
    {"labels", "Added to the desktop's", CUSTOM(labels_read_additions, show_labels), AT(TermChange, labels)},
    {END}};

/* Those that the body gives. A state can have no name, which is what a null says. */
static Terms given_terms(Request *request, Kind kind)
{
    TermChange *change = request->job;
    Fields *body = &request->body;
    bool has_labels = field_json(body, "labels") || field_json(body, "change_labels");
    return (Terms){.ttl = gives_ttl(body, kind) ? &change->ttl : NULL,
                   .extend_by = change->extend_by,
                   .idle_timeout = field_json(body, "idle_timeout") ? &change->idle_timeout : NULL,
                   .on_idle = field_json(body, "on_idle") ? &change->on_idle : NULL,
                   .ready = field_json(body, "ready") ? &change->ready : NULL,
                   .name = field_is_given(body, "name") ? change->name : NULL,
                   .labels = has_labels ? change->labels : NULL,
                   .network = field_json(body, "network") ? &change->network : NULL};
}

static void amend(Request *request)
{
    Terms terms = given_terms(request, lease_record(request->target)->kind);
    supervisor_amend(request->supervisor, &request->caller, request->target, &terms, reply_with_records(request));
}

static void save(Request *request)
{
    Terms terms = given_terms(request, KIND_STATE);
    supervisor_save(request->supervisor, &request->caller, request->target, &terms, reply_with_records(request));
}

typedef struct Reset {
    const char *state;
} Reset;

static const Field reset_form[] = {
    {"state", "By default, how the desktop began", TEXT(TITLE_SIZE), AT(Reset, state)},
    {END},
};

static void reset_to(Request *request, Lease *state)
{
    supervisor_reset(request->supervisor, request->target, state, reply_with_records(request));
}

static void reset(Request *request)
{
    const char *state = ((Reset *)request->job)->state;
    if (state)
        request_look_up(request, KIND_STATE, state, reset_to);
    else
        reset_to(request, NULL);
}

const Route desktop_routes[] = {
    {"GET", "/v1/desktops", "listDesktops", "List desktops", list_desktops, MEMBER, JOB(Listing), list_parameters,
     .item = show_desktop, .answer = show_desktops},
    {"DELETE", "/v1/desktops", "closeDesktops", "Close all that match. A filter is required", close_matching,
     MEMBER | CLOSES, JOB(Listing), close_parameters, .item = show_desktop, .answer = show_desktops},
    {"GET", "/v1/desktops/{id}", "getDesktop", "Read a desktop", get, MEMBER | MAY_NOT_TOUCH | NEVER_WAKES,
     find_desktop, .answer = show_desktop},
    {"PATCH", "/v1/desktops/{id}", "updateDesktop", "Change a lease, the labels or the network", amend,
     MEMBER | IDEMPOTENT | NEVER_WAKES, find_desktop, JOB(TermChange), .body = desktop_change_form, .status = 200,
     .answer = show_desktop},
    {"DELETE", "/v1/desktops/{id}", "closeDesktop", "Close a desktop, which frees its slot and stops its metering",
     close_one, MEMBER | CLOSES | NEVER_WAKES, find_desktop, JOB(Listing), lost_parameter, .answer = show_desktop},
    {"POST", "/v1/desktops/{id}/pause", "pauseDesktop", "Store a desktop and end its machine, which frees its slot",
     pause_desktop, MEMBER | NEVER_WAKES, find_desktop, .answer = show_desktop},
    {"POST", "/v1/desktops/{id}/resume", "resumeDesktop", "Have a paused desktop go on. It is admitted like a start",
     resume_desktop, MEMBER | NEVER_WAKES, find_desktop, JOB(StartRequest), .body = resume_form,
     .answer = show_desktop},
    {"POST", "/v1/desktops/{id}/save", "saveDesktop", "Save a state, which outlives its desktop", save,
     MEMBER | IDEMPOTENT, find_desktop, JOB(TermChange), .body = save_form, .answer = show_state},
    {"POST", "/v1/desktops/{id}/reset", "resetDesktop", "Put the contents back; the id, lease and slot stay", reset,
     MEMBER, find_desktop, JOB(Reset), .body = reset_form, .answer = show_desktop},
    {0},
};

const Route state_routes[] = {
    {"GET", "/v1/states", "listStates", "List states", list_states, MEMBER, JOB(Listing), list_parameters,
     .item = show_state},
    {"GET", "/v1/states/{id}", "getState", "Read a state", get, MEMBER, find_state, .answer = show_state},
    {"PATCH", "/v1/states/{id}", "updateState", "Change a state's name, lifetime, labels or ready copies", amend,
     MEMBER | IDEMPOTENT, find_state, JOB(TermChange), .body = state_change_form, .status = 200, .answer = show_state},
    {"DELETE", "/v1/states/{id}", "deleteState", "Delete a state. Nothing made from it is harmed", close_one, MEMBER,
     find_state, JOB(Listing), .answer = show_state},
    {0},
};
