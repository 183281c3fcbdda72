#include "recordings.h"

#include <inttypes.h>
#include <string.h>

#include "steps.h"

const Field episode_id_parameter[] = {{"id", TEXT(0), REQUIRED, .place = IN_PATH, .schema = "{'type': 'integer'}"},
                                      {END}};

static const EpisodeRow *found(const EpisodeRead *read)
{
    return read->found.records;
}

static int read_episode(Store *reader, void *job, Error *error)
{
    EpisodeRead *read = job;
    return store_find_episode(reader, read->paging.filter.workspace, read->id, &read->found, &read->outputs, error);
}

static int read_recording(Store *reader, void *job, Error *error)
{
    EpisodeRead *read = job;
    RecordingRow *recording = &read->recording;
    /* The episode and its reward are still worth an answer. */
    if (store_find_recording(reader, found(read), recording, error) < 0) {
        *recording = (RecordingRow){.status = RECORDING_CUT};
        TEXT_COPY(recording->reason, error->message);
    }
    /* Whatever lost those steps may have lost the mark too. */
    if (recording->status == RECORDING_KEPT && recording->steps < found(read)->episode.steps) {
        recording->status = RECORDING_CUT;
        TEXT_COPY(recording->reason, STEPS_WERE_LOST);
    }
    return 0;
}

static void on_recorder_done(void *context, const Error *error)
{
    Request *request = context;
    if (error)
        respond_error(request, REFUSAL_UNAVAILABLE, "%s.", error->message);
    else
        ((EpisodeRead *)request->job)->then(request);
}

void recording_read(Request *request, Handler then)
{
    if (found(request->job)->episode.is_recorded)
        request_read(request, READ_REPORT, read_recording, then);
    else
        then(request);
}

static void on_episode_read(Request *request)
{
    EpisodeRead *read = request->job;
    if (read->found.count == 0) {
        respond_not_found(request, "episode", request->argument);
        return;
    }
    /* The count of an open one's steps reaches the database only once a second. */
    EpisodeRow *row = read->found.records;
    const Lease *desktop = supervisor_find_lease(request->supervisor, row->desktop);
    const Episode *latest = desktop ? &lease_record(desktop)->desktop.episode : NULL;
    if (latest && latest->id == read->id)
        row->episode.steps = latest->steps;
    read->recording_ttl_ms = supervisor_recording_ttl_ms(request->supervisor, row->workspace);
    if (row->episode.is_recorded)
        recorder_flush(request->api->parts.recorder, row->workspace, on_recorder_done, request);
    else
        read->then(request);
}

static bool read_id(Request *request)
{
    EpisodeRead *read = request->job;
    TEXT_COPY(read->paging.filter.workspace, request_workspace(request));
    bool is_id = text_to_integer(request->argument, 1, INT64_MAX, &read->id);
    if (!is_id)
        respond_not_found(request, "episode", request->argument);
    return is_id;
}

void episode_look_up(Request *request, Handler then)
{
    EpisodeRead *read = request->job;
    read->then = then;
    request_own_rows(request, &read->found);
    request_own_rows(request, &read->outputs);
    if (read_id(request))
        request_read(request, READ_LOOKUP, read_episode, on_episode_read);
}

static const char *status_of(const EpisodeRead *read)
{
    if (read->recording.status != RECORDING_KEPT)
        return recording_status_names[read->recording.status];
    return episode_is_open(&found(read)->episode) ? "recording" : *read->recording.reason ? "interrupted" : "complete";
}

json_t *show_recording(const void *subject)
{
    const EpisodeRead *read = subject;
    const RecordingRow *it = read ? &read->recording : NULL;
    const Member members[] = {
        {"status", AS_WORD(status_of(read), WORDS("recording", "complete", "interrupted", "cut", "deleted", "expired")),
         "One that is `cut` has only the first steps of its episode"},
        {"reason", TEXT_OR_NULL(it->status <= RECORDING_CUT ? it->reason : ""), "Why it was cut or interrupted"},
        {"steps", AS_INTEGER(it->steps), "That it holds"},
        {"bytes", AS_INTEGER(it->bytes), "With the pictures that it shares with other recordings"},
        {"expires_at", TIME_OR_NULL(it->status <= RECORDING_CUT && it->ended_at_ms && read->recording_ttl_ms != NEVER_MS
                                        ? it->ended_at_ms + read->recording_ttl_ms
                                        : 0)},
        {"final_screenshot",
         AS_JSON(render_picture_path(it->episode, it->final_picture), schema_or_null(schema_of("string"))),
         "The path of the screen as the checker began, or else of the last picture that a caller got. Null once it is "
         "cut"},
    };
    return OBJECT("Recording", NULL, members);
}

/* Steps */

typedef struct StepsRead {
    EpisodeRead episode;
    StepFilter filter;
} StepsRead;

static void read_cursor(Request *request, Fields *query, void *values)
{
    StepsRead *read = values;
    const char *cursor = read->episode.paging.after_name;
    char text[CURSOR_SIZE];
    char *step = TEXT_COPY(text, cursor ? cursor : "0.0");
    const char *episode = strsep(&step, ".");
    if (!step || !text_to_integer(episode, 0, INT64_MAX, &read->filter.after.episode) ||
        !text_to_integer(step, 0, INT64_MAX, &read->filter.after.step))
        field_refuse(query, "after", "must be the \"next\" of an earlier page");
}

static const Field steps_parameters[] = {
    {INCLUDE(episode_id_parameter)},
    {"inherited", "Begin with the steps of the episodes that it was forked from, each up to the fork", BOOLEAN,
     AT(StepsRead, filter.with_inherited), DEFAULT(false)},
    {"after", "The `next` of the page before, or a step as `EPISODE.NUMBER`", TEXT(48),
     AT(StepsRead, episode.paging.after_name), .then = read_cursor},
    {INCLUDE(page_limit)},
    {END},
};

static int read_steps(Store *reader, void *job, Error *error)
{
    StepsRead *read = job;
    Paging *paging = &read->episode.paging;
    read->filter.episode = read->episode.id;
    read->filter.limit = paging->limit;
    TEXT_COPY(read->filter.workspace, paging->filter.workspace);
    int result = store_list_steps(reader, &read->filter, &paging->rows, error);
    paging->page.next = result > 0 ? paging->last : NULL;
    return result;
}

static void add_step(Request *request, const Rows *rows, size_t index)
{
    const StepRow *step = (StepRow *)rows->records + index;
    page_add(request, &(StoredStep){step, rows->texts[index]}, "%" PRId64 ".%" PRId64, step->episode, step->number);
}

static void respond_steps(Request *request)
{
    const StepsRead *read = request->job;
    if (found(&read->episode)->episode.is_recorded || read->filter.with_inherited)
        page_read(request, read_steps, add_step);
    else
        respond_page(request);
}

static void list_steps(Request *request)
{
    episode_look_up(request, respond_steps);
}

static void respond_recording(Request *request)
{
    respond(request, request->job);
}

static void on_deleted(Request *request)
{
    recording_read(request, respond_recording);
}

static void delete_found(Request *request)
{
    EpisodeRead *read = request->job;
    read->then = on_deleted;
    if (found(read)->episode.is_recorded)
        recorder_delete(request->api->parts.recorder, found(read), on_recorder_done, request);
    else
        respond_error(request, REFUSAL_NOT_FOUND, "episode %" PRId64 " was not recorded.", read->id);
}

static void delete_steps(Request *request)
{
    episode_look_up(request, delete_found);
}

/* Pictures */

typedef struct PictureRead {
    EpisodeRead episode;
    const char *name;
    Picture picture;
} PictureRead;

static const Field picture_parameters[] = {
    {INCLUDE(episode_id_parameter)},
    {"name", "Equal pictures have the same", TEXT(0), AT(PictureRead, name), REQUIRED, .place = IN_PATH},
    {END},
};

static int read_picture(Store *reader, void *job, Error *error)
{
    PictureRead *read = job;
    return store_find_picture(reader, read->episode.paging.filter.workspace, read->episode.id, read->name,
                              &read->picture, error);
}

static void respond_picture(Request *request)
{
    const PictureRead *read = request->job;
    AUTO_FREE void *bytes = read->picture.bytes;
    if (!bytes)
        respond_error(request, REFUSAL_NOT_FOUND,
                      "episode %" PRId64 " has no such picture. Its recording may have been deleted or have expired.",
                      read->episode.id);
    else if (!charge_try(&request->charge, &request->answer_bytes, read->picture.size, &request->refusal))
        respond_refusal(request, &request->refusal);
    else
        respond_bytes(request, 200, strstr(read->name, ".png") ? "image/png" : "image/jpeg", bytes, read->picture.size);
}

static void get_picture(Request *request)
{
    if (read_id(request))
        request_read(request, READ_REPORT, read_picture, respond_picture);
}

const Route recording_routes[] = {
    {"GET", "/v1/episodes/{id}/steps", "listSteps", "The steps that its recording holds. A page of large ones is short",
     list_steps, MEMBER, JOB(StepsRead), steps_parameters, .item = show_step},
    {"DELETE", "/v1/episodes/{id}/steps", "deleteSteps", "Free its recording. An open episode is recorded no further",
     delete_steps, MEMBER, JOB(EpisodeRead), episode_id_parameter, .answer = show_recording},
    {"GET", "/v1/episodes/{id}/pictures/{name}", "getPicture", "A picture of its recording", get_picture, MEMBER,
     JOB(PictureRead), picture_parameters, .media = "image/png image/jpeg"},
    {0},
};
