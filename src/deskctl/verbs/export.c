/* Which episodes go into a dataset, and what is said of those that are missing or not whole. */
#include <inttypes.h>
#include <string.h>

#include <deskd/figure.h>
#include <deskd/id.h>

#include "export/dataset.h"
#include "export/rows.h"
#include "recordings.h"

enum {
    NAMED_MAX = 10
};

typedef struct Export {
    Command *command;
    RowOptions options;
    int64_t episodes, steps;
    json_t *notes; /* for each note, the `count` of its episodes and the first few, `named` in one text */
} Export;

static void note(Export *job, const json_t *episode, const char *outcome, const char *cause)
{
    AUTO_FREE char *text = text_new("%s (%s)", outcome, cause);
    const json_t *earlier = json_object_get(job->notes, text);
    int64_t count = field_integer(earlier, "count") + 1;
    AUTO_FREE char *named = cell_plain(earlier, "named");
    if (count <= NAMED_MAX)
        named = cell_append(named, ", ", "%" PRId64, field_integer(episode, "id"));
    json_object_set_new(job->notes, text, json_pack("{sI ss}", "count", (json_int_t)count, "named", named));
}

static json_t *word_notes(const Export *job)
{
    json_t *sentences = json_array();
    const char *text;
    json_t *episodes;
    json_object_foreach (job->notes, text, episodes) {
        int64_t count = field_integer(episodes, "count");
        AUTO_FREE char *sentence =
            text_new("%s: episode%s %s", text, count > 1 ? "s" : "", field_text(episodes, "named"));
        if (count > NAMED_MAX)
            sentence = cell_append(sentence, " and ", "%s more", figure_count(count - NAMED_MAX).text);
        json_array_append_new(sentences, json_string(sentence));
    }
    return sentences;
}

static json_t *fetch(Command *command, int kind, const char *id)
{
    AUTO_FREE char *path = text_new("/v1/%s/%s", resource_check(command, kind, id), id);
    return api_fetch(command, "GET", path, NULL);
}

/* Of `listed`, only the id is read: a list leaves the recording out. */
static void add_episode(void *context, json_t *listed)
{
    Export *job = context;
    AUTO_FREE char *id = cell_plain(listed, "id");
    json_auto_t *episode = fetch(job->command, EPISODE, id);
    const char *status = field_text(json_object_get(episode, "recording"), "status");
    if (recording_absence(episode)) {
        note(job, episode, "left out", recording_absence(episode));
    } else {
        RowsWritten written = rows_write(job->command, episode, job->options);
        if (!text_equal(status, "complete"))
            note(job, episode, "not whole",
                 text_equal(status, "recording") ? "still open"
                 : text_equal(status, "cut")     ? "recording cut"
                                                 : "recording interrupted");
        if (!written.has_history)
            note(job, episode, "not whole", "inherited steps missing");
        job->episodes++;
        job->steps += written.steps;
    }
    dataset_add_episode(episode);
}

/* Each must have a recording, which is checked before anything is written. */
static void add_named(Export *job, const char *folder)
{
    Command *command = job->command;
    json_auto_t *distinct = json_object();
    for (int i = 0; i < command->operand_count - 1; i++) {
        json_auto_t *episode = fetch(command, EPISODE, command->operands[i]);
        AUTO_FREE char *id = cell_plain(episode, "id");
        if (recording_absence(episode))
            exit_failed(command, "cannot export episode %s: %s", id, recording_absence(episode));
        job->options.quotes_tasks |= rows_is_like_a_date(field_text(episode, "task"));
        json_object_set_new(distinct, id, json_pack("{ss}", "id", id));
    }
    dataset_begin(command, folder, job->options.quotes_tasks);
    const char *id;
    json_t *listed;
    json_object_foreach (distinct, id, listed)
        add_episode(job, listed);
}

static void add_run(Export *job, const json_t *run, const char *folder)
{
    const json_t *tasks = json_object_get(run, "tasks");
    for (size_t i = 0; i < json_array_size(tasks); i++)
        job->options.quotes_tasks |= rows_is_like_a_date(field_text(json_array_get(tasks, i), "name"));
    dataset_begin(job->command, folder, job->options.quotes_tasks);
    api_fetch_each(job->command, "/v1/episodes", job->command->fields, add_episode, job);
}

/* The last operand. One that could be an episode or a run is more likely a folder that was forgotten. */
static const char *read_folder(Command *command)
{
    const char *folder = command->operands[command->operand_count - 1];
    int64_t number;
    if (text_to_integer(folder, 1, INT64_MAX, &number) || id_is(ID_RUN, folder))
        exit_usage(command, "name the folder last. If it is %s, write ./%s", folder, folder);
    if ((command->operand_count > 1) == (json_object_get(command->fields, "run") != NULL))
        exit_usage(command, "give either episodes or --run, and then the folder");
    if (id_is(ID_RUN, command->operands[0]))
        exit_usage(command, "to export a run, write --run %s", command->operands[0]);
    return folder;
}

static noreturn void exit_with_nothing(Command *command, const json_t *notes)
{
    char *causes = NULL;
    for (size_t i = 0; i < json_array_size(notes); i++)
        causes = cell_append(causes, "; ", "%s", json_string_value(json_array_get(notes, i)));
    exit_failed(command, "nothing to export: %s", causes ? causes : "no episode has ended");
}

static int run_export(Command *command)
{
    const char *folder = read_folder(command);
    json_auto_t *noted = json_object();
    Export job = {command, {.inherited = command_has(command, "inherited")}, .notes = noted};
    json_auto_t *run = command->operand_count == 1 ? fetch(command, RUN, field_text(command->fields, "run")) : NULL;
    if (run)
        add_run(&job, run, folder);
    else
        add_named(&job, folder);

    json_auto_t *notes = word_notes(&job);
    if (job.episodes == 0)
        exit_with_nothing(command, notes);
    if (text_equal(field_text(run, "status"), "running"))
        json_array_append_new(notes,
                              json_string("the run is still running, so this has only the episodes that have ended"));
    json_auto_t *answer =
        json_pack("{so sI sI sI sO}", "path", json_from_bytes(folder), "episodes", (json_int_t)job.episodes, "steps",
                  (json_int_t)job.steps, "pictures", (json_int_t)dataset_finish(), "notes", notes);
    verb_print(command, answer);
    for (size_t i = 0; i < json_array_size(notes); i++)
        notice("%s", json_string_value(json_array_get(notes, i)));
    return STATUS_DONE;
}

const Verb verb_episode_export = {
    .name = "episode export",
    .operands = "[EPISODE...] DIR",
    .options = {{"run", VALUE_TEXT, "RUN", .help = "All the ended episodes of this run"},
                {"inherited", VALUE_FLAG, .local = true,
                 .help = "Begin each with its ancestors' steps, up to each fork"}},
    .summary = "Write recordings as a Hugging Face dataset",
    .details = "DIR must be new or empty. It gets JSON Lines and pictures, which datasets.load_dataset(DIR) loads.\n"
               "A failure leaves DIR as it was.",
    .example = "deskctl episode export --run \"$run\" steps",
    .patience = WAITS_OUT_RESTARTS,
    .columns = {{"Folder", "path", cell_plain, LEFT},
                {"Episodes", "episodes", cell_plain, LEFT},
                {"Steps", "steps", cell_plain, LEFT},
                {"Pictures", "pictures", cell_plain, LEFT}},
    .one_record = true,
    .run = run_export,
};
