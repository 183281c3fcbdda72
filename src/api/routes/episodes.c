#include "handlers.h"

#include <string.h>

static json_t *render_verdict(const Episode *episode)
{
    const Member members[] = {
        {"valid", episode_is_open(episode) ? json_null() : json_boolean(!episode->invalid_cause)},
        {"reward", episode->has_reward ? json_real(episode->reward) : json_null()},
        {"invalid_cause", render_text(invalid_cause_names[episode->invalid_cause])},
        {"invalid_reason", render_text(episode->invalid_reason)},
    };
    return RENDER_OBJECT(members);
}

static void on_verified(void *context, const Outcome *outcome)
{
    if (!respond_if_refused(context, outcome))
        respond_json(context, 200, render_verdict(&outcome->records[0]->episode));
}

void verify_desktop(Request *request)
{
    json_auto_t *scoring = scoring_read(&request->body);
    if (request_is_valid(request))
        supervisor_verify(request->supervisor, request->target, scoring,
                          (Reply){.done = on_verified, .context = request});
}

static json_t *render_exit(const ScriptExit *exit)
{
    return exit->has_run ? json_pack("{sI sb}", "exit_code", (json_int_t)exit->code, "timed_out", exit->timed_out)
                         : json_null();
}

static json_t *render_moment(const Moment *moment)
{
    return moment->episode
               ? json_pack("{sI sI}", "episode", (json_int_t)moment->episode, "step", (json_int_t)moment->step)
               : json_null();
}

static json_t *render_episode(const void *record, const char *text)
{
    const EpisodeRow *row = record;
    const Episode *episode = &row->episode;
    const Member members[] = {
        {"id", json_integer(episode->id)},
        {"desktop", render_text(row->desktop)},
        {"number", json_integer(episode->number)},
        {"run", render_text(row->run)},
        {"task", render_text(row->task)},
        {"parent", render_moment(&episode->parent)},
        {"steps", json_integer(episode->steps)},
        {"started_at", render_time(episode->started_at_ms)},
        {"ended_at", render_time(episode->ended_at_ms)},
        {"retried", json_boolean(episode->is_retried)},
        {"extra", json_boolean(episode->is_extra)},
        {"command", render_exit(&episode->command)},
        {"checker", render_exit(&episode->checker)},
    };
    json_t *object = RENDER_OBJECT(members);
    json_object_update_new(object, render_verdict(episode));
    return object;
}

void list_episodes(Request *request)
{
    static const History episodes = {store_list_episodes, sizeof(EpisodeRow), render_episode};
    PageFilter filter = {0};
    TEXT_COPY(filter.workspace, workspace_record(request->workspace)->name);
    TEXT_COPY(filter.run, field_text(&request->query, "run", sizeof(filter.run), ""));
    history_list(request, &episodes, &filter);
}

typedef struct EpisodeRead {
    char workspace[NAME_SIZE];
    int64_t id;
    Rows episodes;
    Rows outputs;
} EpisodeRead;

static void clear_read(void *job)
{
    EpisodeRead *read = job;
    rows_clear(&read->episodes);
    rows_clear(&read->outputs);
}

static int read_episode(Store *reader, void *job, Error *error)
{
    EpisodeRead *read = job;
    return read->id ? store_find_episode(reader, read->workspace, read->id, &read->episodes, &read->outputs, error) : 0;
}

static json_t *render_lines(const char *text)
{
    json_t *lines = json_array();
    for (const char *end; text && (end = strchr(text, '\n')); text = end + 1)
        json_array_append_new(lines, json_stringn(text, (size_t)(end - text)));
    return lines;
}

/* The streams are null once the workspace's newer outputs have taken their place. Returns the stored output. */
static json_t *add_output(json_t *episode, const char *script, const Rows *outputs)
{
    json_t *exit = json_object_get(episode, script);
    json_t *output = NULL;
    for (size_t i = 0; i < outputs->count && json_is_object(exit); i++)
        if (text_equal(((const OutputRow *)outputs->records)[i].script, script))
            output = json_loads(outputs->texts[i], 0, NULL);
    json_object_update_new(exit, json_pack("{sO? sO?}", "stdout", json_object_get(output, "stdout"), "stderr",
                                           json_object_get(output, "stderr")));
    return output;
}

static void respond_episode(Request *request)
{
    const EpisodeRead *read = request->job;
    if (read->episodes.count == 0) {
        respond_error(request, REFUSAL_NOT_FOUND, "workspace \"%s\" has no episode \"%.64s\".", read->workspace,
                      request->arguments[0]);
        return;
    }
    /* The count of an open one's steps reaches the database only once a second. */
    EpisodeRow *row = read->episodes.records;
    const Resource *desktop = supervisor_find_resource(request->supervisor, row->desktop);
    if (desktop && resource_record(desktop)->episode.id == read->id)
        row->episode.steps = resource_record(desktop)->episode.steps;

    json_t *episode = render_episode(row, "");
    json_decref(add_output(episode, "command", &read->outputs));
    json_auto_t *checked = add_output(episode, "checker", &read->outputs);
    json_object_set_new(episode, "left_out", render_lines(json_string_value(json_object_get(checked, "left_out"))));
    json_object_update_new(episode, json_pack("{sO?}", "settled", json_object_get(checked, "settled")));
    respond_json(request, 200, episode);
}

void get_episode(Request *request)
{
    EpisodeRead *read = request_new_job(request, sizeof(EpisodeRead), clear_read);
    TEXT_COPY(read->workspace, workspace_record(request->workspace)->name);
    if (!text_to_integer(request->arguments[0], 1, INT64_MAX, &read->id))
        read->id = 0;
    if (request_is_valid(request))
        request_read(request, READ_LOOKUP, read_episode, respond_episode);
}
