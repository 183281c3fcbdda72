/* GET of a file or a folder. A guest chose every byte, so a file is only ever an attachment, and a listing is built
 * afresh from what passes the checks. */
#include "handlers.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include <deskd/memory.h>

#include "../paging.h"
#include "flow.h"
#include "listing.h"

enum {
    /* An entry in JSON, with room for a name that is all escapes. */
    ENTRY_BYTES_MAX = 2048,
    ENTRY_NAME_SIZE = 1024,
};

/* The last moment that RFC 3339 can write. */
#define TIME_MAX_MS INT64_C(253402300799999)

typedef struct Download {
    GuestFile file;
    int64_t limit;
    bool is_folder;
    WireQueue listing;
} Download;

static const char *const entry_types[] = {"file", "folder", "link", "other", NULL};

static void clear_download(void *job)
{
    wire_queue_clear(&((Download *)job)->listing);
}

/* RFC 8187's form, with every byte encoded. */
static char *disposition_of(const char *path)
{
    const char *slash = strrchr(path, '/');
    const char *name = slash ? slash + 1 : path;
    char encoded[3 * NAME_MAX + 1] = "";
    for (size_t i = 0; name[i] && i < NAME_MAX; i++)
        text_format(encoded + 3 * i, sizeof(encoded) - 3 * i, "%%%02X", (unsigned char)name[i]);
    return text_new("attachment; filename*=UTF-8''%s", encoded);
}

static void on_opened(void *context, const GuestOpening *opening)
{
    Request *request = context;
    Download *download = request->job;
    download->is_folder = opening->is_folder;
    if (download->is_folder)
        return;
    Caller caller = request_caller(request);
    if (!supervisor_allows_download(request->supervisor, &caller, &request->refusal)) {
        request_cut(request, &request->refusal);
        return;
    }
    AUTO_FREE char *disposition = disposition_of(download->file.path);
    struct MHD_Response *response = stream_new(request, "application/octet-stream", opening->size, flow_acknowledge);
    MHD_add_response_header(response, "Content-Disposition", disposition);
    MHD_add_response_header(response, "Content-Security-Policy", "default-src 'none'; sandbox");
    request_send(request, 200, response);
}

/* Every byte of every downloaded file passes here, once. */
static void pass_on(Request *request, const void *bytes, size_t size)
{
    supervisor_count_download(request->supervisor, request->workspace, (int64_t)size);
    stream_push(request, bytes, size);
}

static void on_data(void *context, const void *bytes, size_t size)
{
    Request *request = context;
    Download *download = request->job;
    if (!download->is_folder) {
        pass_on(request, bytes, size);
    } else if (download->listing.size + size <= (size_t)download->file.limit * ENTRY_BYTES_MAX) {
        wire_queue_append(&download->listing, bytes, size);
        flow_acknowledge(request);
    } else {
        request_cut(request,
                    &(Refusal){.code = REFUSAL_DESKTOP_FAILED, .message = "the desktop's listing is too long."});
    }
}

/* NULL if it is malformed. */
static json_t *render_entry(json_t *entry)
{
    const char *name = NULL;
    const char *type = NULL;
    json_int_t size = 0;
    json_int_t modified_at_ms = 0;
    if (json_unpack(entry, "{ss ss sI sI}", "name", &name, "type", &type, "size_bytes", &size, "modified_at_ms",
                    &modified_at_ms) < 0 ||
        text_index(entry_types, type) < 0 || size < 0)
        return NULL;
    /* A client may well join this name to a folder of its own. */
    if (!*name || strlen(name) >= ENTRY_NAME_SIZE || strchr(name, '/') || text_equal(name, ".") ||
        text_equal(name, ".."))
        return NULL;
    char time[TIMESTAMP_SIZE];
    return json_pack("{ss ss sI ss}", "name", name, "type", type, "size_bytes", size, "modified_at",
                     timestamp_format(MAX(0, MIN(modified_at_ms, TIME_MAX_MS)), time));
}

static void respond_listing(Request *request, const Download *download)
{
    json_auto_t *entries =
        listing_parse((const char *)wire_queue_front(&download->listing), download->listing.size, download->file.limit);
    json_auto_t *items = json_array();
    size_t index;
    json_t *entry;
    json_array_foreach (entries, index, entry)
        json_array_append_new(items, render_entry(entry));
    if (json_is_array(entries) && json_array_size(items) == json_array_size(entries))
        respond_json(request, 200, paging_render_by_name(json_incref(items), download->limit, download->file.after));
    else
        respond_guest_error(request, &(Error){EPROTO, "the desktop's agent sent a malformed listing"});
}

static void on_done(void *context, const Error *error)
{
    Request *request = context;
    if (request->response)
        stream_end(request, !error);
    else if (error)
        flow_respond_error(request, error);
    else
        respond_listing(request, request->job);
}

void get_file(Request *request)
{
    static const GuestFlowHandlers handlers = {.opened = on_opened, .data = on_data, .done = on_done};
    Download *download = request_new_job(request, sizeof(Download), clear_download);
    download->file = flow_read_file(&request->query);
    download->file.after = field_text(&request->query, "after", ENTRY_NAME_SIZE, "");
    download->limit = paging_read_limit(&request->query);
    download->file.limit = (int)download->limit + 1;

    Guest *guest = request_is_valid(request) ? request_guest(request) : NULL;
    if (!guest)
        return;
    request->stop = flow_stop;
    request->guest_call = guest_read_file(guest, &download->file, &handlers, request);
}
