/* A desktop's network in forms, and its list of connections. */
#include "network.h"

#include <inttypes.h>
#include <string.h>

#include "../paging.h"

void network_read(Request *request, Fields *body, void *network)
{
    const json_t *given = field_json(body, "network");
    Error error;
    if (!given || network_from_json(given, network, &error) == 0)
        return;
    field_refuse(body, "network", "is wrong");
    /* The error is a sentence of its own. */
    TEXT_FORMAT(body->refusal->message, "%s.", error.message);
}

static json_t *show_connection(const void *subject)
{
    const ConnectionRecord *it = subject;
    const char *codes[VERDICT_COUNT + 1] = {NULL};
    for (Verdict verdict = 0; !it && verdict < VERDICT_COUNT; verdict++)
        codes[verdict] = verdict_code(verdict);
    const Member members[] = {
        {"at", AS_TIME(it->at_ms)},
        {"host", AS_JSON(render_bytes_as_text(it->host, strlen(it->host)), schema_of("string")),
         "A name or an address. The guest chose it"},
        {"port", AS_INTEGER(it->port), "53 for a lookup, and 0 for a protocol without ports"},
        {"allowed", AS_BOOLEAN(verdict_was_allowed(it->verdict))},
        {"bytes_out", AS_INTEGER(it->bytes_out), "From the desktop"},
        {"bytes_in", AS_INTEGER(it->bytes_in)},
        {"code", AS_WORD(verdict_code(it->verdict), codes), "Why it was refused or failed. Null if all went well"},
        {"reason", TEXT_OR_NULL(verdict_reason(it->verdict)), "The code in words"},
    };
    return OBJECT("Connection", "A connection, or a lookup that gave no address", members);
}

/* A connection has no id. Its place among those of the same millisecond, from the oldest, stands for one. */
static int64_t place_in_millisecond(const ConnectionRecord *record, const ConnectionRecord *end)
{
    int64_t older = 0;
    while (record + older + 1 < end && record[older + 1].at_ms == record->at_ms)
        older++;
    return older;
}

static void list_connections(Request *request)
{
    const LeaseRecord *record = lease_record(request->target);
    if (!lease_has_pause(record) && !lease_is_ready(record, &request->refusal)) {
        respond_refusal(request, &request->refusal);
        return;
    }
    const Paging *paging = request->job;
    int64_t after_ms = paging->after_name ? paging->filter.after : NEVER_MS;
    int64_t after_place = 0;
    text_to_integer(paging->filter.after_id, 0, INT64_MAX, &after_place);

    size_t count;
    AUTO_FREE ConnectionRecord *records = supervisor_connections(request->supervisor, request->target, &count);
    for (size_t i = 0; i < count; i++) {
        int64_t at_ms = records[i].at_ms;
        int64_t place = place_in_millisecond(&records[i], records + count);
        if (at_ms < after_ms || (at_ms == after_ms && place < after_place))
            page_add(request, &records[i], "%" PRId64 ".%" PRId64, at_ms, place);
    }
    respond_page(request);
}

const Route network_routes[] = {
    {"GET", "/v1/desktops/{id}/connections", "listConnections",
     "The latest connections since the start or last reset, allowed and refused, newest first", list_connections,
     MEMBER | NEVER_TOUCHES, find_desktop, JOB(Paging), page_by_time, .item = show_connection},
    {0},
};
