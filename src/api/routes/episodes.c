#include <inttypes.h>
#include <string.h>

#include "recordings.h"
#include "scoring.h"

static json_t *show_invalid_cause(const InvalidCause *it)
{
    return it ? render_text(invalid_cause_names[*it])
              : schema_titled(schema_about(schema_words(invalid_cause_names),
                                           "`guest` is the desktop's own memory, display or power"),
                              "InvalidCause");
}

static json_t *show_outcome(const Episode *it)
{
    const Member members[] = {
        {"reward", JSON_IF(it->has_reward, json_real(it->reward), schema_of("number"))},
        {"invalid_cause", AS(show_invalid_cause, &it->invalid_cause)},
        {"invalid_reason", TEXT_OR_NULL(it->invalid_reason)},
    };
    return OBJECT(NULL, NULL, members);
}

#define VALID_ABOUT "False if the checker failed or the desktop broke"

static json_t *show_verdict(const void *subject)
{
    const Episode *it = subject ? &((const LeaseRecord *)subject)->desktop.episode : NULL;
    const Member members[] = {{"valid", AS_BOOLEAN(!it->invalid_cause), VALID_ABOUT}, {NULL, AS(show_outcome, it)}};
    return OBJECT("Verdict", NULL, members);
}

static void verify(Request *request)
{
    supervisor_verify(request->supervisor, request->target, ((Scoring *)request->job)->json,
                      reply_with_records(request));
}

typedef struct ShownEpisode {
    const EpisodeRow *row;
    const Rows *outputs; /* these two are NULL in a list */
    const EpisodeRead *read;
} ShownEpisode;

/* NULL once the workspace's newer outputs have taken its place. */
static json_t *load_output(const ShownEpisode *shown, const char *script, const ScriptExit *exit)
{
    for (size_t i = 0; shown->outputs && exit->has_run && i < shown->outputs->count; i++)
        if (text_equal(((const OutputRow *)shown->outputs->records)[i].script, script))
            return json_loads(shown->outputs->texts[i], 0, NULL);
    return NULL;
}

#define STORED(output, name, type) \
    JSON_IF(json_object_get(output, name), json_incref(json_object_get(output, name)), schema_of(type))

static json_t *show_script(const ScriptExit *it, const json_t *output, bool is_listed)
{
    const Member members[] = {
        {"exit_code", AS_INTEGER(it->code)},
        {"timed_out", AS_BOOLEAN(it->timed_out)},
        {"stdout", STORED(output, "stdout", "string"), "The last 64 KiB", ONLY_IF(!is_listed)},
        {"stderr", STORED(output, "stderr", "string"), "The last 64 KiB", ONLY_IF(!is_listed)},
    };
    return OBJECT("ScriptResult", "Lists leave the output out, and it is null once newer output has taken its place",
                  members);
}

static json_t *show_moment(const Moment *it)
{
    const Member members[] = {{"episode", AS_INTEGER(it->episode)}, {"step", AS_INTEGER(it->step)}};
    return OBJECT(NULL, NULL, members);
}

static json_t *render_lines(const char *text)
{
    json_t *lines = json_array();
    for (const char *end; text && (end = strchr(text, '\n')); text = end + 1)
        json_array_append_new(lines, json_stringn(text, (size_t)(end - text)));
    return lines;
}

#define SCRIPT(exit, output) \
    JSON_IF((exit).has_run, show_script(&(exit), output, !shown->outputs), show_script(NULL, NULL, false)), \
        "Null if none has run"

static json_t *show_episode(const void *subject)
{
    const ShownEpisode *shown = subject;
    const Episode *it = shown ? &shown->row->episode : NULL;
    json_auto_t *ran = it ? load_output(shown, "command", &it->command) : NULL;
    json_auto_t *checked = it ? load_output(shown, "checker", &it->checker) : NULL;
    const Member members[] = {
        {"id", AS_INTEGER(it->id)},
        {"desktop", AS_TEXT(shown->row->desktop)},
        {"number", AS_INTEGER(it->number), "Among that desktop's episodes"},
        {"run", TEXT_OR_NULL(shown->row->run)},
        {"task", TEXT_OR_NULL(shown->row->task)},
        {"parent", VIEW_IF(it->parent.episode, show_moment, &it->parent),
         "Where it began, if that was a fork or a saved state: after this many steps of that episode"},
        {"steps", AS_INTEGER(it->steps), "Batches of actions, commands and uploads"},
        {"started_at", AS_TIME(it->started_at_ms)},
        {"ended_at", TIME_OR_NULL(it->ended_at_ms)},
        {"retried", AS_BOOLEAN(it->is_retried), "Lost to the host, and tried again"},
        {"extra", AS_BOOLEAN(it->is_extra), "Beyond its run's plan, and counted in the run's `extra`"},
        {"recorded", AS_BOOLEAN(it->is_recorded)},
        {"recording", VIEW_IF(it->is_recorded && shown->read, show_recording, shown->read),
         "Null unless it is `recorded`. Not in lists", ONLY_IF(shown->read)},
        {"command", SCRIPT(it->command, ran)},
        {"checker", SCRIPT(it->checker, checked)},
        {"valid", JSON_IF(!episode_is_open(it), json_boolean(!it->invalid_cause), schema_of("boolean")),
         VALID_ABOUT ". Null while it is open"},
        {NULL, AS(show_outcome, it)},
        {"left_out",
         AS_JSON(render_lines(json_string_value(json_object_get(checked, "left_out"))),
                 schema_list(schema_of("string"))),
         "What was not brought into the clean copy, and why. Not in lists", ONLY_IF(shown->outputs)},
        {"settled", STORED(checked, "settled", "boolean"),
         "Whether its input had settled when the checker began. Not in lists", ONLY_IF(shown->outputs)},
    };
    return OBJECT("Episode", NULL, members);
}

static void check_filters(Request *request, Fields *query, void *values)
{
    const PageFilter *filter = &((EpisodeRead *)values)->paging.filter;
    if (*filter->task && !*filter->run)
        field_refuse(query, "task", "needs a \"run\"");
    if (filter->parent.step >= 0 && !filter->parent.episode)
        field_refuse(query, "parent_step", "needs a \"parent\"");
}

static const Field list_parameters[] = {
    {"run", "Only those of this run", TEXT(TITLE_SIZE), AT(EpisodeRead, paging.filter.run)},
    {"task", "Only those of this task of that run", TEXT(TITLE_SIZE), AT(EpisodeRead, paging.filter.task)},
    {"parent", "Only those that began from this episode: its forks, and starts from the states that it saved",
     INTEGER(1, INT64_MAX), AT(EpisodeRead, paging.filter.parent.episode)},
    {"parent_step", "Only those that began after this many of its steps", INTEGER(0, INT64_MAX),
     AT(EpisodeRead, paging.filter.parent.step), IF_ABSENT(-1), .then = check_filters},
    {INCLUDE(page_by_number)},
    {END},
};

static void add_episode(Request *request, const Rows *rows, size_t index)
{
    const EpisodeRow *row = (EpisodeRow *)rows->records + index;
    page_add(request, &(ShownEpisode){.row = row}, "%" PRId64, row->episode.id);
}

static void list_episodes(Request *request)
{
    page_query(request, request_workspace(request), store_list_episodes, add_episode);
}

static void respond_episode(Request *request)
{
    const EpisodeRead *read = request->job;
    respond(request, &(ShownEpisode){read->found.records, &read->outputs, read});
}

static void on_episode_found(Request *request)
{
    recording_read(request, respond_episode);
}

static void get_episode(Request *request)
{
    episode_look_up(request, on_episode_found);
}

const Route episode_routes[] = {
    {"POST", "/v1/desktops/{id}/verify", "verify",
     "End the episode and score it. A repeat gives the same answer, and a different request is 409", verify, MEMBER,
     find_desktop, JOB(Scoring), .body = scoring_form, .answer = show_verdict},
    {"GET", "/v1/episodes", "listEpisodes", "List episodes that have ended", list_episodes, MEMBER, JOB(EpisodeRead),
     list_parameters, .item = show_episode},
    {"GET", "/v1/episodes/{id}", "getEpisode", "An episode, open or ended, with what its command and its checker wrote",
     get_episode, MEMBER, JOB(EpisodeRead), episode_id_parameter, .answer = show_episode},
    {0},
};
