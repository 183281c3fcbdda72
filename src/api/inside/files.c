/* GET and PUT of files. A guest chose every byte, so a file is only ever an attachment. A PUT's body is read only once
 * the guest has the file open, and only as fast as the guest writes. */
#include "handlers.h"

#include <string.h>

#include <deskd/memory.h>

#include "../paging.h"
#include "call.h"

static GuestFile *read_file_parameters(Request *request)
{
    GuestFile *file = request_new_job(request, sizeof(GuestFile), NULL);
    field_require(&request->query, "path");
    file->path = field_text(&request->query, "path", PATH_MAX, "");
    file->user = field_text(&request->query, "user", NAME_SIZE, NULL);
    if (!*file->path)
        field_refuse(&request->query, "path", "must not be empty");
    return file;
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

static void begin_download(void *context, int64_t size)
{
    Request *request = context;
    Caller caller = request_caller(request);
    if (!supervisor_allows_download(request->supervisor, &caller, &request->refusal)) {
        request_cut(request, &request->refusal);
        return;
    }
    AUTO_FREE char *disposition = disposition_of(((const GuestFile *)request->job)->path);
    struct MHD_Response *response = stream_new(request, "application/octet-stream", size, call_acknowledge_all);
    MHD_add_response_header(response, "Content-Disposition", disposition);
    MHD_add_response_header(response, "Content-Security-Policy", "default-src 'none'; sandbox");
    request_send(request, 200, response);
}

/* Every byte of every downloaded file passes here, once. */
static void pass_on(void *context, GuestStream stream, const void *bytes, size_t size)
{
    Request *request = context;
    supervisor_count_download(request->supervisor, request->workspace, (int64_t)size);
    stream_push(request, bytes, size);
}

static void on_read(void *context, const SessionResult *result)
{
    Request *request = context;
    const GuestFile *file = request->job;
    if (request->response)
        stream_end(request, !result->refusal.code);
    else if (!respond_if_failed(request, result))
        respond_json(request, 200, paging_render_by_name(json_incref(result->entries), file->limit - 1, file->after));
}

void get_file(Request *request)
{
    static const SessionHandlers handlers = {.opened = begin_download, .data = pass_on, .done = on_read};
    GuestFile *file = read_file_parameters(request);
    file->after = field_text(&request->query, "after", ENTRY_NAME_SIZE, "");
    /* One more shows whether there is another page. */
    file->limit = (int)paging_read_limit(&request->query) + 1;
    Session session;
    if (!request_session(request, &session))
        return;
    request->stop = call_stop;
    request->call = session_read_file(&session, file, &handlers);
}

static bool on_body(Request *request, const void *bytes, size_t size)
{
    return session_send(request->call, bytes, size);
}

static void on_body_end(Request *request)
{
    session_send_end(request->call);
}

static void begin_upload(void *context, int64_t size)
{
    static const UploadHandlers handlers = {on_body, on_body_end};
    upload_accept(context, &handlers);
}

static void on_drained(void *context)
{
    upload_resume(context);
}

static void on_written(void *context, const SessionResult *result)
{
    Request *request = context;
    const GuestFile *file = request->job;
    if (!respond_if_failed(request, result))
        respond_json(request, 200, json_pack("{ss sI}", "path", file->path, "size_bytes", (json_int_t)result->sent));
}

static int read_mode(Fields *query)
{
    const char *text = field_text(query, "mode", SIZE_MAX, NULL);
    if (!text)
        return -1;
    size_t digits = strspn(text, "01234567");
    if (digits < 3 || digits > 4 || text[digits])
        field_refuse(query, "mode", "must be three or four octal digits, such as 755");
    return (int)strtol(text, NULL, 8);
}

void put_file(Request *request)
{
    static const SessionHandlers handlers = {.opened = begin_upload, .drained = on_drained, .done = on_written};
    GuestFile *file = read_file_parameters(request);
    file->mode = read_mode(&request->query);
    Session session;
    if (!request_session(request, &session))
        return;
    request->stop = call_stop;
    request->call = session_write_file(&session, file, &handlers);
}
