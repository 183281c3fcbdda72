/* Files, folders, ports and terminals. A guest chose every byte, so a listing is built afresh from what passes the
 * checks. */
#include "call.h"

#include <string.h>
#include <sys/param.h>

#include <deskd/fields.h>
#include <deskd/timestamp.h>

enum {
    /* Of an entry in JSON, with room for a name that is all escapes. */
    ENTRY_BYTES_MAX = 2048,
    ENTRY_VALUES_MAX = 8,
};

/* The last moment that RFC 3339 can write. */
#define TIME_MAX_MS INT64_C(253402300799999)

typedef struct Transfer {
    SessionCall call;
    size_t entries_max; /* 0 unless it is reading */
    bool is_folder;
    bool is_writing;
    int mode;
} Transfer;

/* NULL if it is malformed. */
static json_t *check_entry(json_t *entry)
{
    static const char *const types[] = {"file", "folder", "link", "other", NULL};
    const char *name = NULL;
    const char *type = NULL;
    json_int_t size = 0;
    json_int_t modified_at_ms = 0;
    if (json_unpack(entry, "{ss ss sI sI}", "name", &name, "type", &type, "size_bytes", &size, "modified_at_ms",
                    &modified_at_ms) < 0 ||
        text_index(types, type) < 0 || size < 0)
        return NULL;
    /* A client may well join this name to a folder of its own. */
    if (!*name || strlen(name) >= ENTRY_NAME_SIZE || strchr(name, '/') || text_equal(name, ".") ||
        text_equal(name, ".."))
        return NULL;
    char time[TIMESTAMP_SIZE];
    return json_pack("{ss ss sI ss}", "name", name, "type", type, "size_bytes", size, "modified_at",
                     timestamp_format(MAX(0, MIN(modified_at_ms, TIME_MAX_MS)), time));
}

json_t *listing_parse(const char *text, size_t size, size_t entries_max)
{
    /* Values are counted first, since each costs the parser far more than its few bytes. */
    return json_count_values(text, size) <= entries_max * ENTRY_VALUES_MAX ? json_loadb(text, size, 0, NULL) : NULL;
}

static bool take_listing(Transfer *transfer)
{
    const ByteQueue *text = transfer->call.outputs;
    json_auto_t *sent = listing_parse((const char *)byte_queue_front(text), text->size, transfer->entries_max);
    json_t *checked = transfer->call.result.entries = json_array();
    for (size_t i = 0; i < json_array_size(sent); i++)
        json_array_append_new(checked, check_entry(json_array_get(sent, i)));
    return json_is_array(sent) && json_array_size(checked) == json_array_size(sent);
}

static void on_opened(void *context, const GuestOpening *opening)
{
    Transfer *transfer = context;
    const SessionCall *call = context;
    transfer->is_folder = opening->is_folder && transfer->entries_max > 0;
    transfer->mode = opening->mode;
    if (!transfer->is_folder && call->handlers.opened)
        call->handlers.opened(call->session.context, opening->size);
}

static void collect(SessionCall *call, const void *bytes, size_t size, size_t max)
{
    if (call->outputs->size + size > max) {
        call_end(call, &(Error){EPROTO, "the desktop's listing is too long."});
        return;
    }
    call_keep(call, GUEST_STDOUT, bytes, size, size);
}

static void on_data(void *context, GuestStream stream, const void *bytes, size_t size)
{
    const Transfer *transfer = context;
    if (transfer->is_folder)
        collect(context, bytes, size, transfer->entries_max * ENTRY_BYTES_MAX);
    else if (transfer->is_writing)
        collect(context, bytes, size, WIRE_LEFT_OUT_BYTES_MAX);
    else
        transfer->call.handlers.data(transfer->call.session.context, GUEST_STDOUT, bytes, size);
}

static void on_drained(void *context)
{
    const SessionCall *call = context;
    call->handlers.drained(call->session.context);
}

static void on_done(void *context, const Error *error)
{
    static const Error malformed = {EPROTO, "the desktop's agent sent a malformed listing"};
    static const Error cut_short = {EPROTO, "the desktop's agent ended the transfer early"};
    Transfer *transfer = context;
    Refusal *refusal = &transfer->call.result.refusal;
    if (!error && transfer->is_folder && !take_listing(transfer))
        error = &malformed;
    else if (!error && transfer->is_writing && !transfer->call.has_sent_all)
        error = &cut_short;
    else if (error && error->code == ENOENT)
        refuse(refusal, REFUSAL_NOT_FOUND, "%s.", error->message);
    else if (error && error->code == EACCES)
        refuse(refusal, REFUSAL_FORBIDDEN, "%s. The user \"root\" may.", error->message);
    else if (error && error->code == ENOSPC)
        refuse(refusal, REFUSAL_TOO_LARGE, "%s. The desktop's disk is full.", error->message);
    else if (error && error->code == ECONNREFUSED)
        refuse(refusal, REFUSAL_CONFLICT, "%s.", error->message);
    call_end_pending(context, error);
}

static Transfer *transfer_new(const Session *session, const GuestFile *file, const SessionHandlers *handlers)
{
    Transfer *transfer = call_new(session, sizeof(Transfer), handlers);
    transfer->call.user = file->user ? text_new("%s", file->user) : NULL;
    transfer->call.place_field = "path";
    return transfer;
}

SessionCall *session_read_file(const Session *session, const GuestFile *file, const SessionHandlers *handlers)
{
    Transfer *transfer = transfer_new(session, file, handlers);
    SessionCall *call = &transfer->call;
    transfer->entries_max = (size_t)file->limit;
    Guest *guest = call_guest(call);
    if (guest && call_reserve(call, WIRE_WINDOW))
        call->pending = guest_read_file(guest, file, &(GuestHandlers){on_opened, on_data, NULL, on_done}, call);
    return call;
}

SessionCall *session_write_file(const Session *session, const GuestFile *file, const SessionHandlers *handlers)
{
    Transfer *transfer = transfer_new(session, file, handlers);
    SessionCall *call = &transfer->call;
    transfer->is_writing = true;
    Guest *guest = call_guest(call);
    if (guest && call_reserve(call, WIRE_WINDOW) && call_begin_step(call, &(SessionStep){.kind = STEP_FILE}))
        call->pending = guest_write_file(guest, file, &(GuestHandlers){on_opened, NULL, on_drained, on_done}, call);
    return call;
}

int session_file_mode(const SessionCall *call)
{
    return ((const Transfer *)call)->mode;
}

SessionCall *session_read_folder(const Session *session, const GuestFile *folder, const SessionHandlers *handlers)
{
    SessionCall *call = &transfer_new(session, folder, handlers)->call;
    Guest *guest = call_guest(call);
    if (guest && call_reserve(call, WIRE_WINDOW))
        call->pending = guest_read_folder(guest, folder, &(GuestHandlers){on_opened, on_data, NULL, on_done}, call);
    return call;
}

SessionCall *session_write_folder(const Session *session, const GuestFile *folder, const SessionHandlers *handlers)
{
    static const GuestHandlers from_guest = {on_opened, on_data, on_drained, on_done};
    Transfer *transfer = transfer_new(session, folder, handlers);
    SessionCall *call = &transfer->call;
    transfer->is_writing = true;
    Guest *guest = call_guest(call);
    if (guest && call_reserve(call, WIRE_WINDOW + WIRE_LEFT_OUT_BYTES_MAX) &&
        call_begin_step(call, &(SessionStep){.kind = STEP_FILE}))
        call->pending = guest_write_folder(guest, folder, &from_guest, call);
    return call;
}

SessionCall *session_connect(const Session *session, int port, const SessionHandlers *handlers)
{
    SessionCall *call = call_new(session, sizeof(Transfer), handlers);
    Guest *guest = call_guest(call);
    if (guest && call_reserve(call, (size_t)2 * WIRE_WINDOW))
        call->pending = guest_connect(guest, port, &(GuestHandlers){on_opened, on_data, on_drained, on_done}, call);
    return call;
}

SessionCall *session_open_terminal(const Session *session, const GuestTerminal *terminal,
                                   const SessionHandlers *handlers)
{
    static const GuestHandlers from_guest = {on_opened, on_data, on_drained, on_done};
    SessionCall *call = call_new(session, sizeof(Transfer), handlers);
    call->user = terminal->user ? text_new("%s", terminal->user) : NULL;
    Guest *guest = call_guest(call);
    if (guest && call_reserve(call, (size_t)2 * WIRE_WINDOW) &&
        call_begin_step(call, &(SessionStep){.kind = STEP_EXEC}))
        call->pending = guest_open_terminal(guest, terminal, &from_guest, call);
    return call;
}
