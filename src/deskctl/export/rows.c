#include "rows.h"

#include <inttypes.h>
#include <regex.h>
#include <string.h>

#include <deskd/memory.h>
#include <deskd/text.h>

#include "client/api.h"
#include "dataset.h"
#include "values/cell.h"

enum {
    /* pyarrow reads no line of over 1,000,000 bytes, and a row has two values that can be long. */
    VALUE_BYTES_MAX = 400000
};

typedef struct Rows {
    Command *command;
    json_t *shared; /* the columns that all of them have */
    json_t *held;   /* the step whose row waits for the next step; NULL in an episode without steps */
    int64_t count, own_count;
    bool has_history;
} Rows;

bool rows_is_like_a_date(const char *text)
{
    regex_t date;
    regcomp(&date, "^[0-9]{4}-[0-9]{2}-[0-9]{2}[-0-9+:TZ ]*$", REG_EXTENDED | REG_NOSUB);
    bool matches = regexec(&date, text, 0, NULL, 0) == 0;
    regfree(&date);
    return matches;
}

/* Replaces the API's path with the file's, and fetches the picture unless the folder has it. */
static void take_picture(Command *command, json_t *holder, const char *field)
{
    const char *path = field_text(holder, field);
    if (!*path)
        return;
    AUTO_FREE char *name = text_new(DATASET_PICTURES "/%s", basename(path));
    if (!dataset_has(name)) {
        AUTO_RESPONSE Response picture = {0};
        api_transfer(command, "GET", path, NULL, NULL, &picture);
        dataset_add_picture(name, picture.bytes, picture.size);
    }
    json_object_set_new(holder, field, json_string(name));
}

static void take_pictures(Command *command, json_t *step)
{
    take_picture(command, step, "observation");
    take_picture(command, step, "screenshot");
    const json_t *results = json_object_get(json_object_get(step, "result"), "results");
    for (size_t i = 0; i < json_array_size(results); i++)
        take_picture(command, json_array_get(results, i), "screenshot");
}

static json_t *as_text(const json_t *value)
{
    if (!value || json_is_null(value))
        return json_null();
    AUTO_FREE char *text = memory_checked(json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(15)));
    return json_string(text);
}

static json_t *bounded_text(const json_t *step, const char *field)
{
    json_auto_t *text = as_text(json_object_get(step, field));
    if (json_dumpb(text, NULL, 0, JSON_ENCODE_ANY | JSON_ENSURE_ASCII) <= VALUE_BYTES_MAX)
        return json_incref(text);
    AUTO_FREE char *name = text_new(DATASET_LONG "/%" PRId64 "-%" PRId64 "-%s.json", field_integer(step, "episode"),
                                    field_integer(step, "number"), field);
    dataset_add_long(name, json_string_value(text));
    json_auto_t *reference = json_pack("{ss}", "file", name);
    return as_text(reference);
}

static void copy_as(json_t *row, const char *column, const json_t *record, const char *field)
{
    json_t *value = json_object_get(record, field);
    json_object_set(row, column, value ? value : json_null());
}

static void copy_fields(json_t *row, const json_t *record, const char *const *fields)
{
    for (; *fields; fields++)
        copy_as(row, *fields, record, *fields);
}

static json_t *describe(const json_t *episode, bool is_whole, bool quotes_tasks)
{
    /* The loader fails unless an early row has text under such a name, and it takes this for no picture. */
    json_t *row = json_pack("{ss}", "file_name", "");
    copy_as(row, "episode", episode, "id");
    copy_fields(row, episode, (const char *[]){"desktop", "run", "task", "reward", "valid", "invalid_cause", NULL});
    if (quotes_tasks)
        json_object_set_new(row, "task", as_text(json_object_get(episode, "task")));
    copy_as(row, "parent_episode", json_object_get(episode, "parent"), "episode");
    copy_as(row, "parent_step", json_object_get(episode, "parent"), "step");
    copy_as(row, "recording", json_object_get(episode, "recording"), "status");
    json_object_set_new(row, "whole", json_boolean(is_whole));
    return row;
}

/* `seen_next` is empty if that picture is not known. */
static void write_held(const Rows *rows, const char *seen_next, bool is_last)
{
    const json_t *step = rows->held;
    json_auto_t *row = json_copy(rows->shared);
    json_object_set_new(row, "position", json_integer(rows->count));
    json_object_set_new(row, "last", json_boolean(is_last));
    copy_as(row, "step_episode", step, "episode");
    copy_fields(row, step, (const char *[]){"number", "at", "ended_at", "kind", "operation", "by", NULL});
    json_object_set_new(row, "request", bounded_text(step, "request"));
    json_object_set_new(row, "result", bounded_text(step, "result"));
    json_object_set_new(row, "pointer", bounded_text(step, "pointer"));
    copy_as(row, "screen_width", json_object_get(step, "screen"), "width");
    copy_as(row, "screen_height", json_object_get(step, "screen"), "height");
    copy_as(row, "observation_file_name", step, "observation");
    copy_as(row, "screenshot_file_name", step, "screenshot");
    copy_as(row, "next_observation_file_name", step, "screenshot");
    if (*seen_next)
        json_object_set_new(row, "next_observation_file_name", json_string(seen_next));
    dataset_add_row(row);
}

static bool have_same(const json_t *one, const json_t *other, const char *field)
{
    return json_equal(json_object_get(one, field), json_object_get(other, field));
}

static void take_step(void *context, json_t *step)
{
    Rows *rows = context;
    take_pictures(rows->command, step);
    if (rows->held) {
        bool follows =
            have_same(rows->held, step, "by") && (rows->has_history || have_same(rows->held, step, "episode"));
        write_held(rows, follows ? field_text(step, "observation") : "", false);
    }
    json_decref(rows->held);
    rows->held = json_incref(step);
    rows->count++;
    rows->own_count += have_same(rows->shared, step, "episode");
}

/* The steps that came before its own, or -1 if any of them is not kept. */
static int64_t count_inherited(Command *command, const json_t *episode)
{
    int64_t count = 0;
    json_auto_t *parent = json_incref(json_object_get(episode, "parent"));
    while (json_is_object(parent)) {
        AUTO_FREE char *path = text_new("/v1/episodes/%" PRId64, field_integer(parent, "episode"));
        AUTO_RESPONSE Response ancestor = {0};
        if (!api_try_fetch(command, "GET", path, NULL, &ancestor) && ancestor.status != 404)
            exit(failure_report(command, ancestor.json));
        int64_t steps = field_integer(parent, "step");
        if (ancestor.status == 404 || field_integer(json_object_get(ancestor.json, "recording"), "steps") < steps)
            return -1;
        count += steps;
        json_decref(parent);
        parent = json_incref(json_object_get(ancestor.json, "parent"));
    }
    return count;
}

RowsWritten rows_write(Command *command, json_t *episode, RowOptions options)
{
    int64_t id = field_integer(episode, "id");
    json_t *recording = json_object_get(episode, "recording");
    take_picture(command, recording, "final_screenshot");
    bool is_complete = text_equal(field_text(recording, "status"), "complete");
    int64_t inherited = options.inherited ? count_inherited(command, episode) : 0;
    json_auto_t *shared = describe(episode, is_complete && inherited >= 0, options.quotes_tasks);
    Rows rows = {command, shared, .has_history = inherited >= 0};

    AUTO_FREE char *path = text_new("/v1/episodes/%" PRId64 "/steps", id);
    json_auto_t *query = json_pack("{sb}", "inherited", options.inherited);
    api_fetch_each(command, path, query, take_step, &rows);
    bool ends_there = is_complete && (rows.has_history || rows.own_count > 0 || !rows.held);
    write_held(&rows, ends_there ? field_text(recording, "final_screenshot") : "", true);
    json_decref(rows.held);

    if (rows.own_count < field_integer(recording, "steps") || rows.count - rows.own_count < inherited)
        exit_failed(command, "steps of episode %" PRId64 " were deleted or expired during the export. Export again",
                    id);
    return (RowsWritten){rows.count, rows.has_history};
}
