/* Looking at an episode's recording, and freeing it. */
#include "recordings.h"

#include <inttypes.h>
#include <string.h>

#include <deskd/figure.h>

enum {
    BRIEF_BYTES = 60
};

const char *recording_absence(const json_t *episode)
{
    const char *status = field_text(json_object_get(episode, "recording"), "status");
    if (!*status)
        return "not recorded";
    if (text_equal(status, "deleted"))
        return "recording deleted";
    return text_equal(status, "expired") ? "recording expired" : NULL;
}

char *cell_recording(const json_t *episode, const char *field)
{
    const json_t *recording = json_object_get(episode, field);
    if (recording_absence(episode))
        return cell_plain(recording, "status");
    int64_t steps = field_integer(recording, "steps");
    AUTO_FREE char *size = cell_bytes(recording, "bytes");
    AUTO_FREE char *expiry = cell_time(recording, "expires_at");
    char *text = text_new("%s, %s step%s in %s", field_text(recording, "status"), figure_count(steps).text,
                          steps == 1 ? "" : "s", size);
    if (expiry)
        text = cell_append(text, ", ", "kept until %s", expiry);
    if (*field_text(recording, "reason"))
        text = cell_append(text, ": ", "%s", field_text(recording, "reason"));
    return text;
}

static json_t *fetch_episode(Command *command)
{
    AUTO_FREE char *path = verb_path(command, (Route){"GET", EPISODE, ""});
    return api_fetch(command, "GET", path, NULL);
}

/* Steps */

static char *shorten(const char *text)
{
    char start[BRIEF_BYTES + 1];
    return text_new("%s%s", TEXT_COPY(start, text), strlen(text) > BRIEF_BYTES ? "..." : "");
}

static char *cell_request(const json_t *step, const char *field)
{
    static const char *const telling[] = {"actions", "command", "argv", "path"};
    for (size_t i = 0; i < ARRAY_LENGTH(telling); i++) {
        AUTO_FREE char *text = cell_plain(json_object_get(step, field), telling[i]);
        if (text)
            return shorten(text);
    }
    return NULL;
}

static char *cell_result(const json_t *step, const char *field)
{
    const json_t *result = json_object_get(step, field);
    const json_t *actions = json_object_get(result, "results");
    const char *mistake = field_text(json_array_get(actions, json_array_size(actions) - 1), "error");
    if (json_object_get(result, "error"))
        return cell_plain(json_object_get(result, "error"), "code");
    if (*mistake)
        return shorten(mistake);
    if (field_is_true(result, "timed_out"))
        return text_new("timed out");
    if (json_is_integer(json_object_get(result, "exit_code")))
        return text_new("exit %" PRId64, field_integer(result, "exit_code"));
    return json_is_object(result) ? text_new("ok") : NULL;
}

static char *cell_pictures(const json_t *step, const char *field)
{
    char *text = *field_text(step, "observation") ? text_new("before") : NULL;
    return *field_text(step, "screenshot") ? cell_append(text, ",", "after") : text;
}

static int run_steps(Command *command)
{
    verb_send(command);
    json_auto_t *episode = fetch_episode(command);
    const char *reason = field_text(json_object_get(episode, "recording"), "reason");
    if (recording_absence(episode))
        notice("episode %s has no steps to show: %s", command->operands[0], recording_absence(episode));
    else if (*reason)
        notice("the recording was cut here: %s", reason);
    return STATUS_DONE;
}

const Verb verb_episode_steps = {
    .name = "episode steps",
    .operands = "EPISODE",
    .options = {{"inherited", VALUE_FLAG, .help = "Begin with its ancestors' steps, up to each fork"}},
    .summary = "List the steps of a recorded episode",
    .details = "With --json, it gives each request and result in full.",
    .example = "deskctl episode steps 12",
    .route = {"GET", EPISODE, "/steps"},
    .patience = WAITS_OUT_RATES,
    .columns = {{"EPISODE", "episode", cell_plain, RIGHT},
                {"STEP", "number", cell_plain, RIGHT},
                {"AT", "at", cell_time, LEFT},
                {"BY", "by", cell_plain, LEFT},
                {"KIND", "kind", cell_plain, LEFT},
                {"PICTURES", NULL, cell_pictures, LEFT},
                {"RESULT", "result", cell_result, LEFT},
                {"REQUEST", "request", cell_request, LEFT}},
    .run = run_steps,
};

/* Pictures */

typedef struct Search {
    int64_t number;
    json_t *step;
} Search;

static void keep_if_sought(void *context, json_t *step)
{
    Search *search = context;
    if (field_integer(step, "number") == search->number)
        search->step = json_incref(step);
}

static json_t *fetch_step(Command *command)
{
    Search search = {0};
    if (!text_to_integer(command->operands[1], 1, INT64_MAX, &search.number))
        exit_usage(command, "\"%s\" is not a step's number, which counts from 1", command->operands[1]);
    AUTO_FREE char *path = verb_path(command, (Route){"GET", EPISODE, "/steps"});
    api_fetch_each(command, path, command->fields, keep_if_sought, &search);
    if (!search.step)
        exit_as(command, "not_found", "the recording of episode %s has no step %" PRId64, command->operands[0],
                search.number);
    return search.step;
}

/* Gives its path, for the caller to free. */
static char *find_picture(Command *command)
{
    const char *id = command->operands[0], *number = command->operands[1];
    bool is_path = strncmp(id, "/v1/episodes/", strlen("/v1/episodes/")) == 0 && strstr(id, "/pictures/");
    bool before = command_has(command, "before");
    if (is_path && number)
        exit_usage(command, "give a picture's path or a step, not both");
    if (before && !number)
        exit_usage(command, "--before needs an episode and a step's number");
    if (is_path)
        return text_new("%s", id);

    json_auto_t *episode = fetch_episode(command);
    if (recording_absence(episode))
        exit_as(command, "not_found", "episode %s has no pictures: %s", id, recording_absence(episode));
    json_auto_t *step = number ? fetch_step(command) : NULL;
    char *path = step ? cell_plain(step, before ? "observation" : "screenshot")
                      : cell_plain(json_object_get(episode, "recording"), "final_screenshot");
    if (!path && step)
        exit_as(command, "not_found", "episode %s has no picture %s step %s", id, before ? "before" : "after", number);
    if (!path)
        exit_as(command, "not_found", "episode %s has no final picture", id);
    return path;
}

static int run_picture(Command *command)
{
    AUTO_FREE char *route = find_picture(command);
    const char *output = field_text(command->settings, "output");
    const SavedFile file = {*output ? output : basename(route), .mode = 0666, .refuses_terminal = true};
    json_decref(api_fetch_file(command, route, NULL, &file));
    json_auto_t *answer = json_pack("{so}", "path", json_from_bytes(file.path));
    if (!text_equal(file.path, "-"))
        verb_print(command, answer);
    return STATUS_DONE;
}

const Verb verb_episode_picture = {
    .name = "episode picture",
    .operands = "EPISODE [STEP]",
    .options = {{"before", VALUE_FLAG, .local = true, .help = "The picture that its caller had before the step"},
                {"output", VALUE_PATH, "FILE", .letter = 'o', .local = true,
                 .help = "A file, or - for standard output (the picture's own name)"}},
    .summary = "Write a recorded picture to a file",
    .details = "It is the one that STEP answered with, or without STEP the final one.\n"
               "A picture's path, as --json gives it, may stand for both operands.",
    .example = "deskctl episode picture 12 3 --before -o seen.png",
    .patience = WAITS_OUT_RATES,
    .print = print_path,
    .run = run_picture,
};

const Verb verb_recording_delete = {
    .name = "recording delete",
    .operands = "EPISODE...",
    .summary = "Free the steps and pictures of episodes",
    .details = "Their rewards stay. One that is still open is recorded no further.",
    .example = "deskctl recording delete 12 13",
    .route = {"DELETE", EPISODE, "/steps"},
    .patience = WAITS_OUT_RATES,
    .run = verb_send_each,
};
