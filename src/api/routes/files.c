/* Files and folders. A guest chose every byte, so a file is only ever an attachment. Bytes move only as fast as
 * the other side takes them, and a PUT's body is not read until the guest has the file open. */
#include <string.h>

#include "../paging.h"
#include "inside.h"

typedef struct Transfer {
    Paging paging;
    GuestFile file;
    const char *mode;
    int64_t size;
    Bytes left_out; /* of a folder that was written */
} Transfer;

static void read_mode(Request *request, Fields *query, void *values)
{
    Transfer *transfer = values;
    const char *text = transfer->mode;
    size_t digits = text ? strspn(text, "01234567") : 0;
    if (text && (digits < 3 || digits > 4 || text[digits]))
        field_refuse(query, "mode", "must be three or four octal digits, such as 755");
    transfer->file.mode = text ? (int)strtol(text, NULL, 8) : -1;
}

static const Field file_fields[] = {
    {"path", "Absolute, or from the user's home", TEXT(PATH_MAX), NOT_EMPTY, AT(Transfer, file.path), REQUIRED},
    {"user", "Whose rights apply; the desktop's user by default", TEXT(NAME_SIZE), AT(Transfer, file.user)},
    {END},
};
static const Field get_parameters[] = {
    {INCLUDE(file_fields)},
    {"after", "The `next` of the page before", TEXT(ENTRY_NAME_SIZE), AT(Transfer, paging.after_name), .text = ""},
    {INCLUDE(page_limit)},
    {END},
};
static const Field put_parameters[] = {
    {INCLUDE(file_fields)},
    {"mode", "Octal, such as 755. By default the old file's, or 644", TEXT(0), AT(Transfer, mode), .then = read_mode,
     .schema = "{'pattern': '^[0-7]{3,4}$'}"},
    {END},
};

/* RFC 8187's form, with every byte encoded. */
static char *disposition_of(const char *path, const char *extension)
{
    const char *slash = strrchr(path, '/');
    const char *name = slash ? slash + 1 : path;
    char encoded[3 * NAME_MAX + 1] = "";
    for (size_t i = 0; name[i] && i < NAME_MAX; i++)
        text_format(encoded + 3 * i, sizeof(encoded) - 3 * i, "%%%02X", (unsigned char)name[i]);
    return text_new("attachment; filename*=UTF-8''%s%s", encoded, extension);
}

static bool begin_download(Request *request, const char *type, int64_t size, const char *extension)
{
    if (!supervisor_allows_download(request->supervisor, &request->caller, &request->refusal)) {
        request_cut(request, &request->refusal);
        return false;
    }
    AUTO_FREE char *disposition = disposition_of(((Transfer *)request->job)->file.path, extension);
    http_stream(request->http, type, size, inside_acknowledge);
    http_add_header(request->http, "Content-Disposition", disposition);
    http_add_header(request->http, "Content-Security-Policy", "default-src 'none'; sandbox");
    return true;
}

static void begin_file_download(void *context, int64_t size)
{
    Request *request = context;
    int mode = session_file_mode(request->call);
    char octal[NAME_SIZE];
    if (begin_download(request, "application/octet-stream", size, "") && mode >= 0)
        http_add_header(request->http, "Deskd-Mode", TEXT_FORMAT(octal, "%03o", (unsigned)mode));
}

static void begin_folder_download(void *request, int64_t size)
{
    begin_download(request, "application/x-tar", size, ".tar");
}

/* Every byte of every downloaded file passes here, once. */
static void pass_file_on(void *context, GuestStream stream, const void *bytes, size_t size)
{
    Request *request = context;
    supervisor_count_download(request->supervisor, request->caller.workspace, (int64_t)size);
    http_push(request->http, bytes, size);
}

/* The session has rendered it. */
static json_t *show_entry(const void *subject)
{
    return subject ? json_incref((json_t *)subject) : schema_ref("FileEntry");
}

/* Ends a download or a listing. */
static void on_flow_done(void *context, const SessionResult *result)
{
    Request *request = context;
    if (http_phase(request->http) == HTTP_STREAMING) {
        respond_end(request, !result->refusal.code);
    } else if (!respond_if_failed(request, result)) {
        size_t index;
        json_t *entry;
        json_array_foreach (result->entries, index, entry)
            page_add_named(request, entry, json_string_value(json_object_get(entry, "name")));
        respond_page(request);
    }
}

static void get_file(Request *request)
{
    static const SessionHandlers handlers = {.opened = begin_file_download, .data = pass_file_on, .done = on_flow_done};
    Transfer *transfer = request->job;
    transfer->file.after = transfer->paging.after_name;
    transfer->file.limit = (int)transfer->paging.limit + 1;
    Session session;
    if (inside_open(request, &session))
        request->call = session_read_file(&session, &transfer->file, &handlers);
}

static void get_folder(Request *request)
{
    static const SessionHandlers handlers = {
        .opened = begin_folder_download, .data = pass_file_on, .done = on_flow_done};
    Session session;
    if (inside_open(request, &session))
        request->call = session_read_folder(&session, &((Transfer *)request->job)->file, &handlers);
}

static void begin_upload(void *request, int64_t size)
{
    http_receive(((Request *)request)->http, &inside_receiver);
}

static json_t *show_written(const void *subject)
{
    const Transfer *it = subject;
    const Member members[] = {{"path", AS_TEXT(it->file.path)}, {"size_bytes", AS_INTEGER(it->size)}};
    return OBJECT(NULL, NULL, members);
}

static json_t *list_left_out(Bytes names)
{
    enum {
        NAMES_MAX = 10000 /* more than an honest agent can send; each costs far more than its bytes */
    };
    json_t *list = json_array();
    for (size_t at = 0, size; at < names.size && json_array_size(list) < NAMES_MAX; at += size + 1) {
        const char *name = (const char *)names.bytes + at;
        size = strnlen(name, names.size - at);
        json_array_append_new(list, render_bytes_as_text(name, size));
    }
    return list;
}

static json_t *show_folder_written(const void *subject)
{
    const Transfer *it = subject;
    const Member members[] = {
        {NULL, AS(show_written, it)},
        {"left_out", AS_JSON(list_left_out(it->left_out), schema_list(schema_of("string"))),
         "`PATH: REASON` for each thing that was not copied. A very long list ends with `N more`"},
    };
    return OBJECT(NULL, NULL, members);
}

static void on_written(void *context, const SessionResult *result)
{
    Request *request = context;
    ((Transfer *)request->job)->size = result->sent;
    ((Transfer *)request->job)->left_out = result->output[GUEST_STDOUT];
    if (!respond_if_failed(request, result))
        respond(request, request->job);
}

static const SessionHandlers upload_handlers = {
    .opened = begin_upload, .drained = inside_receive_more, .done = on_written};

static void put_folder(Request *request)
{
    Session session;
    if (inside_open(request, &session))
        request->call = session_write_folder(&session, &((Transfer *)request->job)->file, &upload_handlers);
}

static void put_file(Request *request)
{
    Session session;
    if (inside_open(request, &session))
        request->call = session_write_file(&session, &((Transfer *)request->job)->file, &upload_handlers);
}

const Route file_routes[] = {
    {"GET", "/v1/desktops/{id}/files", "getFile", "Read a file, or list a folder", get_file, MEMBER, find_desktop,
     JOB(Transfer), get_parameters, .item = show_entry, .media = "application/octet-stream",
     .extras = "{'responses': {'200': {'headers': {'Deskd-Mode': "
               "{'description': 'The permissions of a file, in octal', 'schema': {'type': 'string'}}}}}}"},
    {"PUT", "/v1/desktops/{id}/files", "putFile", "Write a file, whole or not at all", put_file, MEMBER | UPLOADS,
     find_desktop, JOB(Transfer), put_parameters, .answer = show_written,
     .extras = "{'requestBody': {'content': {'application/octet-stream': {}}}}"},
    {"GET", "/v1/desktops/{id}/folder", "getFolder", "Read all that is in a folder, as a tar", get_folder, MEMBER,
     find_desktop, JOB(Transfer), file_fields, .media = "application/x-tar"},
    {"PUT", "/v1/desktops/{id}/folder", "putFolder", "Unpack a tar into a folder", put_folder, MEMBER | UPLOADS,
     find_desktop, JOB(Transfer), file_fields, .answer = show_folder_written,
     .extras = "{'requestBody': {'content': {'application/x-tar': {}}}}"},
    {0},
};
