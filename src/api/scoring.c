#include "scoring.h"

#include <math.h>
#include <string.h>

#include <deskd/memory.h>
#include <deskd/supervisor_runs.h>

enum {
    PATH_SIZE = 1024
};

static json_t *read_reward(Fields *fields)
{
    json_t *given = field_json(fields, "reward");
    if (given && (!json_is_number(given) || fabs(json_number_value(given)) > REWARD_MAX))
        field_refuse(fields, "reward", "must be a number from %g to %g", -REWARD_MAX, REWARD_MAX);
    return given ? json_real(json_number_value(given)) : NULL;
}

static json_t *read_range(Fields *fields)
{
    json_t *given = field_json(fields, "range");
    double min = 0;
    double max = 0;
    if (given && (json_unpack(given, "[FF!]", &min, &max) < 0 || min > max))
        field_refuse(fields, "range", "must be [min, max]: two numbers, the lower first");
    return given ? json_pack("[ff]", min, max) : NULL;
}

/* Without empty names and ".", so that a path has one spelling. Returns what is wrong with it, or NULL. */
static const char *tidy_path(const char *given, char path[PATH_SIZE])
{
    if (!given || !*given || strlen(given) >= PATH_SIZE)
        return "must be a path of up to 1,023 bytes";
    if (strchr(given, '*') || *given == '$')
        return "is not expanded by a shell. Name the file or its folder, such as ~/notes";
    AUTO_FREE char *names = text_new("%s", given);
    *path = '\0';
    for (char *rest = names, *name; (name = strtok_r(rest, "/", &rest));) {
        if (text_equal(name, ".."))
            return "must not contain \"..\"";
        if (!text_equal(name, "."))
            text_format(path + strlen(path), PATH_SIZE - strlen(path), "%s%s", *path || *given == '/' ? "/" : "", name);
    }
    if (!*path && *given == '/')
        return "must not be the whole disk, which would leave nothing clean";
    if (!*path)
        text_format(path, PATH_SIZE, "~");
    return NULL;
}

static json_t *read_files(Fields *fields)
{
    json_t *given = field_json(fields, "files");
    size_t count = json_array_size(given);
    if (count == 0 || count > CHECKER_FILES_MAX) {
        if (given)
            field_refuse(fields, "files", "must be a list of 1 to %d paths", CHECKER_FILES_MAX);
        return NULL;
    }
    json_t *files = json_array();
    for (size_t i = 0; i < count; i++) {
        char path[PATH_SIZE];
        char name[NAME_SIZE];
        const char *mistake = tidy_path(json_plain_text(json_array_get(given, i)), path);
        if (mistake)
            field_refuse(fields, TEXT_FORMAT(name, "files[%zu]", i), "%s", mistake);
        else
            json_array_append_new(files, json_string(path));
    }
    return files;
}

json_t *scoring_read(Fields *fields)
{
    const char *command = field_text(fields, "command", SCRIPT_SIZE, NULL);
    const char *user = field_text(fields, "user", NAME_SIZE, NULL);
    int64_t timeout_ms = field_duration_ms(fields, "timeout", DAY_MS, 0);
    int64_t settle_ms = field_wait_ms(fields, "settle", SETTLE_MAX_MS, -1);
    json_t *reward = read_reward(fields);
    json_t *range = read_range(fields);
    json_t *files = read_files(fields);
    if (reward && command)
        field_refuse(fields, "reward", "cannot be given together with \"command\"");
    if (!command && (user || files))
        field_refuse(fields, user ? "user" : "files", "needs a \"command\"");
    return json_pack("{ss* ss* so* so* so* so* so*}", "command", command, "user", user, "timeout_ms",
                     timeout_ms && !reward ? json_integer(timeout_ms) : NULL, "settle_ms",
                     settle_ms >= 0 && !reward ? json_integer(settle_ms) : NULL, "reward", reward, "range", range,
                     "files", files);
}

json_t *scoring_read_member(Fields *fields, const char *name)
{
    json_t *given = field_json(fields, name);
    if (json_is_string(given))
        return json_pack("{ss}", "command", field_text(fields, name, SCRIPT_SIZE, ""));
    if (!json_is_object(given)) {
        if (given)
            field_refuse(fields, name, "must be a checker's text, or an object with a \"command\"");
        return NULL;
    }
    AUTO_FREE char *prefix = text_new("%s%s.", fields->prefix ? fields->prefix : "", name);
    Fields inner = fields_open(given, fields->refusal);
    inner.prefix = prefix;
    field_require(&inner, "command");
    json_t *scoring = scoring_read(&inner);
    fields_finish(&inner);
    fields_clear(&inner);
    return scoring;
}
