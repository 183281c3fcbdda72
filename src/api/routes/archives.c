/* Archives. A worker writes or reads one end of a socket pair, and the event loop moves bytes between the other end and
 * the client, only as fast as they are taken. */
#include <errno.h>
#include <string.h>

#include <deskd/supervisor_archives.h>

#include "../lookup.h"
#include "images.h"
#include "labels.h"

enum {
    PIECE_BYTES = 256 * 1024,
    /* An export keeps its files and one of few places, so after the grace its client must average this. */
    SLOWEST_BYTES_PER_MS = 64,
    SLOW_GRACE_MS = 2 * MINUTE_MS,
};

/* It lasts until both the request and the supervisor are through with it. */
typedef struct Transfer {
    ImportRequest import; /* first, so that one converts to the other */
    Api *api;
    Request *request; /* NULL once that has been answered */
    int own_end;
    int workers_end; /* -1 once the supervisor has replied */
    sd_event_source *watch;

    int64_t due_at_ms; /* for an export's next piece */

    ByteQueue unsent; /* of an import's body */
    char id[ID_SIZE]; /* that it looks up */
    IdLookedUp looked_up;
    void *looked_up_context;
} Transfer;

typedef struct ArchiveJob {
    bool with_image;
    ImportRequest import; /* as far as the parameters give it */
    Transfer *transfer;
} ArchiveJob;

static Transfer *transfer_of(const Request *request)
{
    return ((ArchiveJob *)request->job)->transfer;
}

static void free_if_through(Transfer *transfer)
{
    if (transfer->request || transfer->workers_end >= 0)
        return;
    sd_event_source_disable_unref(transfer->watch);
    close(transfer->own_end);
    byte_queue_clear(&transfer->unsent);
    free(transfer);
}

/* However the request ends, this is what stops the worker. */
static void on_request_finished(Request *request)
{
    Transfer *transfer = transfer_of(request);
    transfer->request = NULL;
    transfer->import.is_abandoned = true;
    shutdown(transfer->own_end, SHUT_RDWR);
    sd_event_source_set_enabled(transfer->watch, SD_EVENT_OFF);
    free_if_through(transfer);
}

/* Having this lets the request be cut. */
static void allow_cut(Request *request, const Refusal *why)
{
}

/* Returns the request, unless that has been answered. */
static Request *end_work(Transfer *transfer)
{
    Request *request = transfer->request;
    close(take_fd(&transfer->workers_end));
    free_if_through(transfer);
    return request;
}

/* Answers, and returns NULL, if it cannot begin. */
static Transfer *begin_transfer(Request *request, uint32_t events, sd_event_io_handler_t on_ready)
{
    if (!request_may_begin(request))
        return NULL;
    int ends[2] = {-1, -1};
    Transfer *transfer = NEW(Transfer);
    int result =
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0
            ? -errno
            : sd_event_add_io(request->api->parts.event, &transfer->watch, ends[0], events, on_ready, transfer);
    if (result < 0) {
        cleanup_close(&ends[0]);
        cleanup_close(&ends[1]);
        free(transfer);
        respond_error(request, REFUSAL_UNAVAILABLE, "cannot make a socket for the archive: %s.", strerror(-result));
        return NULL;
    }
    *transfer = (Transfer){
        .api = request->api, .request = request, .own_end = ends[0], .workers_end = ends[1], .watch = transfer->watch};
    ((ArchiveJob *)request->job)->transfer = transfer;
    request->on_finish = on_request_finished;
    request->cancel = allow_cut;
    return transfer;
}

/* Export */

static void ask_for_piece(void *request)
{
    sd_event_source_set_enabled(transfer_of(request)->watch, SD_EVENT_ON);
}

/* The socket ends only after a success, since a failure finishes the request first. */
static int send_piece(sd_event_source *source, int fd, uint32_t events, void *context)
{
    static char piece[PIECE_BYTES];
    Transfer *transfer = context;
    Request *request = transfer->request;
    ssize_t size = recv(fd, piece, sizeof(piece), MSG_DONTWAIT);
    if (size < 0 && errno == EAGAIN)
        return 0;
    supervisor_catch_up(request->supervisor);
    if (http_phase(request->http) == HTTP_WORKING) {
        AUTO_FREE char *disposition = text_new("attachment; filename=\"%s.tar.zst\"", request->argument);
        http_stream(request->http, "application/zstd", -1, ask_for_piece);
        http_add_header(request->http, "Content-Disposition", disposition);
        transfer->due_at_ms = request_now_ms(request) + SLOW_GRACE_MS;
    }
    if (size <= 0 || request_now_ms(request) > transfer->due_at_ms) {
        respond_end(request, size == 0);
        return 0;
    }
    transfer->due_at_ms += size / SLOWEST_BYTES_PER_MS;
    sd_event_source_set_enabled(source, SD_EVENT_OFF);
    supervisor_count_download(request->supervisor, request->caller.workspace, size);
    http_push(request->http, piece, (size_t)size);
    return 0;
}

static void on_exported(void *transfer, const Outcome *outcome)
{
    Request *request = end_work(transfer);
    if (request && outcome->refusal && http_phase(request->http) == HTTP_STREAMING)
        respond_end(request, false);
    else if (request)
        respond_if_refused(request, outcome);
}

static void export_archive(Request *request)
{
    Transfer *transfer = begin_transfer(request, EPOLLIN, send_piece);
    if (!transfer)
        return;
    ExportRequest export = {request->caller, request->target, request->argument,
                            ((ArchiveJob *)request->job)->with_image, transfer->workers_end};
    supervisor_export(request->supervisor, &export, (Reply){on_exported, .context = transfer});
}

static const Field export_parameters[] = {
    {"image", "False leaves out the built image under it, which the importing host must then have", BOOLEAN,
     AT(ArchiveJob, with_image), DEFAULT(true)},
    {END},
};

/* Import */

/* Returns whether the worker has been given all that has come. */
static bool pass_on(Transfer *transfer)
{
    ByteQueue *unsent = &transfer->unsent;
    ssize_t size = unsent->size ? send(transfer->own_end, byte_queue_front(unsent), unsent->size, MSG_DONTWAIT) : 0;
    if (size > 0)
        byte_queue_drop(unsent, (size_t)size);
    sd_event_source_set_enabled(transfer->watch, unsent->size ? SD_EVENT_ON : SD_EVENT_OFF);
    if (!unsent->size && http_phase(transfer->request->http) == HTTP_WORKING)
        shutdown(transfer->own_end, SHUT_WR);
    return !unsent->size;
}

static int on_writable(sd_event_source *source, int fd, uint32_t events, void *context)
{
    Transfer *transfer = context;
    if (pass_on(transfer))
        http_receive_more(transfer->request->http);
    return 0;
}

static bool on_body(void *request, const void *bytes, size_t size)
{
    byte_queue_append(&transfer_of(request)->unsent, bytes, size);
    return pass_on(transfer_of(request));
}

/* From here on the import goes to its end, whatever the client does. */
static void on_body_end(void *request)
{
    ((Request *)request)->cancel = NULL;
    pass_on(transfer_of(request));
}

static int find_id(Store *reader, void *transfer, Error *error)
{
    LeaseRecord record;
    return store_find_lease(reader, ((Transfer *)transfer)->id, &record, error);
}

static void on_id_found(void *job, const Error *error)
{
    const Transfer *transfer = job;
    transfer->looked_up(transfer->looked_up_context, error && error->code == ENOENT);
}

static void look_up_id(ImportRequest *self, const char *id, IdLookedUp done, void *context)
{
    Transfer *transfer = (Transfer *)self;
    TEXT_COPY(transfer->id, id);
    transfer->looked_up = done;
    transfer->looked_up_context = context;
    store_read(transfer->api->parts.store, READ_LOOKUP, find_id, on_id_found, transfer);
}

typedef struct Imported {
    const LeaseRecord *state;
    const void *image; /* without a state */
} Imported;

static json_t *show_imported(const void *subject)
{
    const Imported *it = subject;
    if (!it)
        return json_pack("{s[oo]}", "anyOf", show_state(NULL), show_image(NULL));
    return it->state ? show_state(it->state) : show_image(it->image);
}

static void on_imported(void *context, const Outcome *outcome)
{
    Transfer *transfer = context;
    Request *request = end_work(transfer);
    if (!request || respond_if_refused(request, outcome))
        return;
    const LeaseRecord *record = outcome->count ? outcome->records[0] : NULL;
    if (record && record->kind == KIND_STATE)
        respond(request, &(Imported){.state = record});
    else
        respond(request, &(Imported){.image = image_to_show(request, record ? image_of_record(record)
                                                                            : transfer->import.built)});
}

static void import_archive(Request *request)
{
    static const HttpReceiver receiver = {on_body, on_body_end};
    Transfer *transfer = begin_transfer(request, EPOLLOUT, on_writable);
    if (!transfer)
        return;
    transfer->import = ((ArchiveJob *)request->job)->import;
    transfer->import.caller = request->caller;
    transfer->import.names_workspace = !request_spans_host(request);
    transfer->import.socket = transfer->workers_end;
    transfer->import.look_up_id = look_up_id;
    http_receive(request->http, &receiver);
    supervisor_import(request->supervisor, &transfer->import, (Reply){on_imported, .context = transfer});
}

/* A filter may ask for names that no label can have. */
static void read_labels(Request *request, Fields *query, void *labels)
{
    json_t *pairs = field_json(query, "label");
    if (pairs)
        labels_read_filter(request, query, labels);
    for (size_t i = 0; i < json_array_size(pairs); i++) {
        const char *pair = json_string_value(json_array_get(pairs, i));
        size_t length = strcspn(pair, "=,");
        if (length >= NAME_SIZE || pair[length] == ',')
            field_refuse(query, "label", "must have a name of 1 to %d bytes without \",\"", NAME_SIZE - 1);
    }
}

static const Field import_parameters[] = {
    {"ttl", "For a state that it makes. One over `max_state_ttl` is cut to that", INTEGER(1, LEASE_SECONDS_MAX),
     AT(ArchiveJob, import.ttl)},
    {"label", "NAME=VALUE. For a state that it makes, in place of all the archive's labels", STEP(read_labels),
     AT(ArchiveJob, import.labels), .schema = "{'type': 'array', 'items': {'type': 'string', 'pattern': '^[^=,]+='}}"},
    {END},
};

const Route archive_routes[] = {
    {"GET", "/v1/states/{id}/archive", "exportState", "Read a state as one file, for another host", export_archive,
     MEMBER, find_state, JOB(ArchiveJob), export_parameters, .media = "application/zstd"},
    {"GET", "/v1/images/{name}/archive", "exportImage", "Read an image as one file, for another host", export_archive,
     MEMBER | NEEDS_IMAGES, JOB(ArchiveJob), export_parameters, .media = "application/zstd"},
    {"POST", "/v1/archives", "importArchive", "Import a state or an image, unless the workspace has it already",
     import_archive, OPERATOR | UPLOADS, JOB(ArchiveJob), import_parameters, .status = 201, .answer = show_imported,
     .extras = "{'requestBody': {'content': {'application/zstd': {}}}}"},
    {0},
};
