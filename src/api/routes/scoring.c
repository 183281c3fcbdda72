#include "scoring.h"

#include <math.h>
#include <string.h>

#include <deskd/guest.h>

enum {
    PATH_SIZE = 1024
};

static void read_reward(Request *request, Fields *fields, void *values)
{
    json_t *given = field_json(fields, "reward");
    if (given && (!json_is_number(given) || fabs(json_number_value(given)) > REWARD_MAX))
        field_refuse(fields, "reward", "must be a number from %g to %g", -REWARD_MAX, REWARD_MAX);
    else if (given)
        json_object_set_new(((Scoring *)values)->json, "reward", json_real(json_number_value(given)));
}

static void read_range(Request *request, Fields *fields, void *values)
{
    json_t *given = field_json(fields, "range");
    double min = 0;
    double max = 0;
    if (given && (json_unpack(given, "[FF!]", &min, &max) < 0 || min > max))
        field_refuse(fields, "range", "must be [min, max]: two numbers, the lower first");
    else if (given)
        json_object_set_new(((Scoring *)values)->json, "range", json_pack("[ff]", min, max));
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

static void read_files(Request *request, Fields *fields, void *values)
{
    json_t *given = field_json(fields, "files");
    size_t count = json_array_size(given);
    if (given && (count == 0 || count > CHECKER_FILES_MAX))
        field_refuse(fields, "files", "must be a list of 1 to %d paths", CHECKER_FILES_MAX);
    json_t *files = given ? json_array() : NULL;
    for (size_t i = 0; i < count && !fields->refusal->code; i++) {
        char path[PATH_SIZE];
        char name[NAME_SIZE];
        const char *mistake = tidy_path(json_plain_text(json_array_get(given, i)), path);
        if (mistake)
            field_refuse(fields, TEXT_FORMAT(name, "files[%zu]", i), "%s", mistake);
        else
            json_array_append_new(files, json_string(path));
    }
    json_object_set_new(((Scoring *)values)->json, "files", files);
}

static void start_json(Request *request, Fields *fields, void *values)
{
    Scoring *scoring = values;
    bool waits = !field_json(fields, "reward");
    scoring->json = json_pack("{ss* ss* so* so*}", "command", scoring->command, "user", scoring->user, "timeout_ms",
                              waits && scoring->timeout_ms ? json_integer(scoring->timeout_ms) : NULL, "settle_ms",
                              waits && scoring->settle_ms >= 0 ? json_integer(scoring->settle_ms) : NULL);
    request_own_json(request, scoring->json);
}

static void check_scoring(Request *request, Fields *fields, void *values)
{
    const Scoring *scoring = values;
    if (scoring->command && field_json(fields, "reward"))
        field_refuse(fields, "reward", "cannot be given together with a checker's command");
    if (!scoring->command && (scoring->user || field_json(fields, "files")))
        field_refuse(fields, scoring->user ? "user" : "files", "needs a checker's command");
}

const Field scoring_form[] = {
    {"command", "A checker, whose last line is the reward. By default the task's", TEXT(SCRIPT_SIZE),
     AT(Scoring, command)},
    {"user", "Who runs it, with that user's session and home", TEXT(NAME_SIZE), AT(Scoring, user),
     .schema = "{'default': 'root'}"},
    {"timeout", "Of the checker", SECONDS(DAY_MS), AT(Scoring, timeout_ms), .schema = "{'default': 60}"},
    {"settle", "The most seconds to wait first, if input has not settled", WAIT(SETTLE_MAX_MS), AT(Scoring, settle_ms),
     IF_ABSENT(-1), .schema = "{'default': 10}", .then = start_json},
    {"reward", "Scored by the caller, in place of a checker", STEP(read_reward),
     .schema = "{'type': 'number', 'minimum': -1e100, 'maximum': 1e100}"},
    {"range", "[min, max]. A reward outside it makes the episode invalid", STEP(read_range),
     .schema = "{'type': 'array', 'items': {'type': 'number'}, 'minItems': 2, 'maxItems': 2}"},
    {"files", "Run it in a clean copy of how the episode began, into which only these files or folders are brought",
     STEP(read_files),
     .schema = "{'type': 'array', 'items': {'type': 'string', 'minLength': 1, 'maxLength': 1023}, 'minItems': 1, "
               "'maxItems': 256}"},
    {STEP(check_scoring)},
    {END, .title = "VerifyRequest"},
};
