/* PUT of a file. The body is read only once the guest has the file open, and only as fast as the guest writes. */
#include "handlers.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "flow.h"

typedef struct Upload {
    const char *path;
    json_int_t size;
    bool is_whole;
} Upload;

static bool on_body(Request *request, const void *bytes, size_t size)
{
    Upload *upload = request->job;
    upload->size += (json_int_t)size;
    return guest_send(request->guest_call, bytes, size);
}

static void on_body_end(Request *request)
{
    Upload *upload = request->job;
    upload->is_whole = true;
    guest_send_end(request->guest_call);
}

static void on_opened(void *context, const GuestOpening *opening)
{
    static const UploadHandlers handlers = {on_body, on_body_end};
    upload_accept(context, &handlers);
}

static void on_drained(void *context)
{
    upload_resume(context);
}

static void on_done(void *context, const Error *error)
{
    Request *request = context;
    const Upload *upload = request->job;
    if (error)
        flow_respond_error(request, error);
    else if (!upload->is_whole)
        respond_guest_error(request, &(Error){EPROTO, "the desktop's agent ended the transfer early"});
    else
        respond_json(request, 200, json_pack("{ss sI}", "path", upload->path, "size_bytes", upload->size));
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
    static const GuestFlowHandlers handlers = {.opened = on_opened, .drained = on_drained, .done = on_done};
    GuestFile file = flow_read_file(&request->query);
    file.mode = read_mode(&request->query);
    Upload *upload = request_new_job(request, sizeof(Upload), NULL);
    upload->path = file.path;

    Guest *guest = request_is_valid(request) ? request_guest(request) : NULL;
    if (!guest)
        return;
    supervisor_count_step(request->target);
    request->stop = flow_stop;
    request->guest_call = guest_write_file(guest, &file, &handlers, request);
}
