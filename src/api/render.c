#include "render.h"

#include <sodium.h>
#include <string.h>

#include <deskd/lease.h>
#include <deskd/memory.h>

json_t *render_object(const Member *members, size_t count)
{
    json_t *object = json_object();
    for (size_t i = 0; i < count; i++)
        if (members[i].value)
            json_object_set_new(object, members[i].name, members[i].value);
    return object;
}

json_t *render_bytes_as_text(const void *bytes, size_t size)
{
    size_t length;
    AUTO_FREE char *text = text_from_bytes(bytes, size, &length);
    return json_stringn_nocheck(text, length);
}

json_t *render_base64(const void *bytes, size_t size)
{
    size_t room = sodium_base64_encoded_len(size, sodium_base64_VARIANT_ORIGINAL);
    AUTO_FREE char *text = memory_zeroed(room, 1);
    return json_string_nocheck(sodium_bin2base64(text, room, bytes, size, sodium_base64_VARIANT_ORIGINAL));
}

json_t *render_text(const char *text)
{
    return text && *text ? render_bytes_as_text(text, strlen(text)) : json_null();
}

json_t *render_time(int64_t ms)
{
    char text[TIMESTAMP_SIZE];
    return ms == 0 || ms == NEVER_MS ? json_null() : json_string(timestamp_format(ms, text));
}

json_t *render_ratio(int64_t count, int64_t per_unit)
{
    return count % per_unit == 0 ? json_integer(count / per_unit) : json_real((double)count / (double)per_unit);
}

json_t *render_limit(int64_t value)
{
    return value == UNLIMITED ? json_null() : json_integer(value);
}

json_t *render_screen(const Shape *shape)
{
    return json_pack("{sI sI}", "width", (json_int_t)shape->screen_width, "height", (json_int_t)shape->screen_height);
}

json_t *render_record(const Record *record)
{
    bool is_desktop = record->kind == KIND_DESKTOP;
    const Member members[] = {
        {"id", render_text(record->id)},
        {"workspace", render_text(record->workspace)},
        {"key", render_text(record->key)},
        {"status", render_text(record_status_name(record))},
        {"name", is_desktop ? NULL : render_text(record->name)},
        {"image", render_text(record->image)},
        {"image_id", render_text(record->image_id)},
        {"parent", render_text(record->parent)},
        {"run", render_text(record->run)},
        {"task", is_desktop ? render_text(record->task) : NULL},
        {"episode", !is_desktop          ? NULL
                    : record->episode.id ? json_integer(record->episode.id)
                                         : json_null()},
        {"labels", json_loads(record->labels, 0, NULL)},
        {"vcpus", json_integer(record->shape.vcpus)},
        {"memory_mib", json_integer(record->shape.memory_mib)},
        {"screen", render_screen(&record->shape)},
        {"size_bytes", is_desktop ? NULL : json_integer(record->size_bytes)},
        {"ttl", record->ttl ? json_integer(record->ttl) : json_null()},
        {"idle_timeout", is_desktop ? json_integer(record->idle_timeout) : NULL},
        {"created_at", render_time(record->created_at_ms)},
        {"expires_at", render_time(lease_expires_at_ms(record))},
        {"last_used_at", is_desktop ? render_time(record->last_used_at_ms) : NULL},
        {"closed_at", render_time(record->closed_at_ms)},
        {"close_cause", render_text(close_cause_names[record->close_cause])},
        {"closed_reason", render_text(record->closed_reason)},
    };
    return RENDER_OBJECT(members);
}

json_t *render_ledger_row(const LedgerRow *row)
{
    const Member members[] = {
        {"kind", render_text(kind_names[row->kind])},
        {"workspace", render_text(row->workspace)},
        {"resource", render_text(row->resource)},
        {"image", render_text(row->image)},
        {"run", render_text(row->run)},
        {"key", render_text(row->key)},
        {"start", render_time(row->start_ms)},
        {"end", render_time(row->end_ms)},
        {"milliseconds", json_integer(row->end_ms - row->start_ms)},
        {"vcpus", json_integer(row->vcpus)},
        {"memory_mib", json_integer(row->memory_mib)},
        {"price_version", json_integer(row->price_version)},
        {"amount_micros", json_integer(row->amount_micros)},
        {"reason", row->kind == KIND_ADJUSTMENT ? render_text(row->reason) : NULL},
    };
    return RENDER_OBJECT(members);
}

json_t *render_choice(const char *path, json_t *body, const Choice *choice)
{
    return json_pack("{so ss sI}", "request", body, "path", path, "estimate_micros",
                     (json_int_t)choice->estimate_micros);
}

json_t *render_page(json_t *items, const char *next)
{
    return json_pack("{so ss?}", "items", items, "next", next);
}

char *render_dump(json_t *value)
{
    /* Fifteen digits print 0.1 as 0.1. */
    char *text = memory_checked(json_dumps(value, JSON_COMPACT | JSON_REAL_PRECISION(15)));
    json_decref(value);
    return text;
}
