#include <deskd/recorder.h>

#include <errno.h>
#include <string.h>

#include <deskd/index.h>
#include <deskd/log.h>
#include <deskd/memory.h>
#include <deskd/workers.h>

enum {
    /* Of entries that wait for the disk. A workspace whose own are few is not cut for the others'. */
    HOST_BACKLOG_BYTES = 256 << 20,
    WORKSPACE_BACKLOG_BYTES = 64 << 20,
    SMALL_BACKLOG_BYTES = 2 << 20,
    TICK_USEC = 1000 * 1000,
};

/* What one workspace has with the recorder. */
typedef struct Shelf {
    IndexEntry by_name, in_all;
    RecordingUse use;
    size_t backlog_bytes; /* above 0 while any entry waits */
    bool is_expiring;
} Shelf;

struct Recorder {
    Supervisor *supervisor;
    Hypervisor *hypervisor;
    Workers *worker;
    sd_event_source *timer;
    char *path;
    Index shelves; /* each under its workspace's name, and under "" */
    size_t backlog_bytes;
    size_t unfinished; /* jobs that a stop waits for */
    bool is_opening, has_failed, is_closing;

    /* The worker's. With no store, entries are lost. */
    Store *store;
    bool has_lost_entries;
};

typedef struct Work {
    Recorder *recorder;
    Shelf *shelf;
    Entry entry;
    size_t bytes;      /* of the backlog */
    int64_t before_ms; /* when freeing */
    RecorderDone done;
    void *context;

    int result;
    Error error;
    Rows uses;
    Rows open_recordings; /* these three after opening */
    bool was_interrupted;
    int64_t last_episode;
} Work;

static Shelf *shelf_of(Recorder *recorder, const char *workspace)
{
    Shelf *shelf = index_first(&recorder->shelves, workspace);
    if (!shelf) {
        shelf = NEW(Shelf);
        shelf->use.oldest_end_ms = NEVER_MS;
        TEXT_COPY(shelf->use.workspace, workspace);
        index_add(&recorder->shelves, workspace, &shelf->by_name, shelf);
        index_add(&recorder->shelves, "", &shelf->in_all, shelf);
    }
    return shelf;
}

static Work *work_new(Recorder *recorder, const char *workspace)
{
    Work *work = NEW(Work);
    *work = (Work){recorder, .shelf = workspace ? shelf_of(recorder, workspace) : NULL};
    return work;
}

static void work_free(Work *work)
{
    for (size_t i = 0; i < work->entry.picture_count; i++)
        free(work->entry.pictures[i].bytes);
    free(work->entry.pictures);
    free(work->entry.text);
    rows_clear(&work->open_recordings);
    free(work);
}

/* On the worker */

static bool has_store(Work *work)
{
    if (!work->recorder->store)
        work->result = error_set(&work->error, EIO, "%s cannot be written", RECORDINGS_FILE);
    return work->recorder->store;
}

static void measure(Work *work)
{
    Error ignored; /* the next job measures again */
    store_list_recording_use(work->recorder->store, work->shelf ? work->shelf->use.workspace : "", &work->uses,
                             &ignored);
}

/* Once an entry is lost without a mark, no other is written until the file has been opened again, which marks all that
 * may have missed one. */
static void write_entry(void *job)
{
    Work *work = job;
    Recorder *recorder = work->recorder;
    if (has_store(work) && (work->result = store_record(recorder->store, &work->entry, &work->error)) >= 0) {
        measure(work);
        return;
    }
    store_close(recorder->store);
    recorder->store = NULL;
    recorder->has_lost_entries = true;
}

static void free_some(void *job)
{
    Work *work = job;
    Store *store = work->recorder->store;
    if (!has_store(work) ||
        (work->entry.kind == ENTRY_DELETE && (work->result = store_record(store, &work->entry, &work->error)) < 0))
        return;
    work->result = store_free_recordings(store, work->entry.recording.workspace, work->before_ms, &work->error);
    measure(work);
}

static void open_file(void *job)
{
    Work *work = job;
    Recorder *recorder = work->recorder;
    if (!recorder->store)
        work->result = store_open_recordings(recorder->path, &recorder->store, &work->error);
    if (work->result >= 0)
        work->result =
            store_list_open_recordings(recorder->store, &work->open_recordings, &work->last_episode, &work->error);
    for (size_t i = 0; i < work->open_recordings.count && recorder->has_lost_entries && work->result >= 0; i++) {
        Entry cut = {ENTRY_CUT, .recording = ((RecordingRow *)work->open_recordings.records)[i]};
        TEXT_COPY(cut.recording.reason, "the host could not write recordings for a while");
        work->result = store_record(recorder->store, &cut, &work->error);
    }
    if (work->result >= 0)
        work->result = store_set_recording(recorder->store, true, &work->error);
    work->was_interrupted = work->result > 0;
    if (work->result < 0) {
        store_close(recorder->store);
        recorder->store = NULL;
        return;
    }
    recorder->has_lost_entries = false;
    measure(work);
}

static void do_nothing(void *job)
{
}

/* On the loop */

static void take_uses(Work *work)
{
    supervisor_catch_up(work->recorder->supervisor);
    for (size_t i = 0; i < work->uses.count; i++) {
        const RecordingUse *use = (RecordingUse *)work->uses.records + i;
        Shelf *shelf = shelf_of(work->recorder, use->workspace);
        shelf->use.oldest_end_ms = use->oldest_end_ms;
        supervisor_count_recordings(work->recorder->supervisor, use->workspace, use->bytes);
    }
    rows_clear(&work->uses);
}

static void note_failure(const Work *work)
{
    if (!work->recorder->has_failed)
        log_message(LOG_ERR, "%s: %s. Nothing is recorded until it can be written.", work->recorder->path,
                    work->error.message);
    work->recorder->has_failed = true;
}

static void on_written(void *job)
{
    Work *work = job;
    Recorder *recorder = work->recorder;
    const RecordingRow *row = &work->entry.recording;
    recorder->unfinished--;
    recorder->backlog_bytes -= work->bytes;
    work->shelf->backlog_bytes -= work->bytes;
    take_uses(work);
    if (work->result != 0)
        supervisor_stop_recording(recorder->supervisor, row->desktop, row->episode);
    if (work->result < 0)
        note_failure(work);
    else if (work->result > 0)
        supervisor_report_cut(recorder->supervisor, row->workspace, row->desktop, row->episode, row->reason);
    work_free(work);
}

static void submit_entry(Work *work)
{
    work->recorder->unfinished++;
    work->recorder->backlog_bytes += work->bytes;
    work->shelf->backlog_bytes += work->bytes;
    workers_submit(work->recorder->worker, write_entry, on_written, work);
}

/* For an entry with no contents. */
static void mark(Recorder *recorder, EntryKind kind, const RecordingRow *recording)
{
    Work *work = work_new(recorder, recording->workspace);
    work->entry = (Entry){kind, .recording = *recording};
    work->bytes = sizeof(Work);
    submit_entry(work);
}

Entry recorder_entry(EntryKind kind, const LeaseRecord *desktop)
{
    const Episode *episode = &desktop->desktop.episode;
    Entry entry = {kind, .recording.episode = episode->id, .parent = episode->parent, .step.number = episode->steps};
    TEXT_COPY(entry.recording.workspace, desktop->workspace);
    TEXT_COPY(entry.recording.desktop, desktop->id);
    return entry;
}

/* NULL if there is none. */
static const char *find_obstacle(const Recorder *recorder, const Shelf *shelf)
{
    if (!supervisor_has_disk_for_recordings(recorder->supervisor))
        return "the host's disk is nearly full";
    if (shelf->backlog_bytes >
        (recorder->backlog_bytes > HOST_BACKLOG_BYTES ? SMALL_BACKLOG_BYTES : WORKSPACE_BACKLOG_BYTES))
        return "the host's disk did not keep up";
    return NULL;
}

void recorder_add(Recorder *recorder, const Entry *entry)
{
    RecordingRow recording = entry->recording;
    const char *obstacle = find_obstacle(recorder, shelf_of(recorder, recording.workspace));
    if (obstacle) {
        TEXT_COPY(recording.reason, obstacle);
        supervisor_stop_recording(recorder->supervisor, recording.desktop, recording.episode);
        mark(recorder, ENTRY_CUT, &recording);
        return;
    }
    Work *work = work_new(recorder, recording.workspace);
    work->entry = *entry;
    work->entry.room_bytes = supervisor_recording_room(recorder->supervisor, recording.workspace);
    work->entry.text = entry->text ? text_new("%s", entry->text) : NULL;
    work->entry.pictures = memory_zeroed(entry->picture_count, sizeof(Picture));
    work->bytes = sizeof(Work) + (entry->text ? strlen(entry->text) : 0);
    for (size_t i = 0; i < entry->picture_count; i++) {
        work->entry.pictures[i] = entry->pictures[i];
        work->entry.pictures[i].bytes = memory_duplicate(entry->pictures[i].bytes, entry->pictures[i].size);
        work->bytes += entry->pictures[i].size;
    }
    submit_entry(work);
}

static void on_screen_taken(void *context, const void *bytes, size_t size, const Error *error)
{
    AUTO_FREE Work *work = context;
    work->recorder->unfinished--;
    work->entry.pictures = &(Picture){PLACE_SCORED, .bytes = (void *)bytes, .size = size};
    work->entry.picture_count = 1;
    if (!error)
        recorder_add(work->recorder, &work->entry);
}

/* The checker does not wait for it. */
static void on_checker_begins(void *context, Lease *desktop)
{
    Recorder *recorder = context;
    Work *work = work_new(recorder, NULL);
    work->entry = recorder_entry(ENTRY_PICTURE, lease_record(desktop));
    recorder->unfinished++;
    recorder->hypervisor->screenshot(recorder->hypervisor, lease_record(desktop)->desktop.machine,
                                     &(Shot){.format = PICTURE_PNG}, on_screen_taken, work);
}

static void on_episode_ended(void *recorder, const LeaseRecord *desktop)
{
    RecordingRow recording = recorder_entry(ENTRY_END, desktop).recording;
    recording.ended_at_ms = desktop->desktop.episode.ended_at_ms;
    mark(recorder, ENTRY_END, &recording);
}

static void finish(void *job)
{
    Work *work = job;
    work->done(work->context, work->result < 0 ? &work->error : NULL);
    work_free(work);
}

void recorder_flush(Recorder *recorder, const char *workspace, RecorderDone done, void *context)
{
    if (shelf_of(recorder, workspace)->backlog_bytes == 0) {
        done(context, NULL);
        return;
    }
    Work *work = work_new(recorder, NULL);
    work->done = done;
    work->context = context;
    workers_submit(recorder->worker, do_nothing, finish, work);
}

/* Each round goes to the back of the queue. What a stop leaves is due again at the next start. */
static void on_freed_some(void *job)
{
    Work *work = job;
    take_uses(work);
    if (work->result > 0 && !work->recorder->is_closing)
        workers_submit(work->recorder->worker, free_some, on_freed_some, work);
    else
        finish(work);
}

static void start_freeing(Recorder *recorder, const Entry *entry, int64_t before_ms, RecorderDone done, void *context)
{
    Work *work = work_new(recorder, entry->recording.workspace);
    work->entry = *entry;
    work->before_ms = before_ms;
    work->done = done;
    work->context = context;
    workers_submit(recorder->worker, free_some, on_freed_some, work);
}

void recorder_delete(Recorder *recorder, const EpisodeRow *episode, RecorderDone done, void *context)
{
    Entry entry = {ENTRY_DELETE, .recording.episode = episode->episode.id};
    TEXT_COPY(entry.recording.workspace, episode->workspace);
    TEXT_COPY(entry.recording.desktop, episode->desktop);
    supervisor_stop_recording(recorder->supervisor, episode->desktop, episode->episode.id);
    start_freeing(recorder, &entry, 0, done, context);
}

/* After a failure it is still due at the next tick. */
static void on_expired(void *shelf, const Error *error)
{
    ((Shelf *)shelf)->is_expiring = false;
}

static void expire(Recorder *recorder, Shelf *shelf)
{
    int64_t before_ms = supervisor_now_ms(recorder->supervisor) -
                        supervisor_recording_ttl_ms(recorder->supervisor, shelf->use.workspace);
    if (shelf->is_expiring || (shelf->use.oldest_end_ms > 0 && shelf->use.oldest_end_ms > before_ms))
        return;
    Entry entry = {0};
    TEXT_COPY(entry.recording.workspace, shelf->use.workspace);
    shelf->is_expiring = true;
    start_freeing(recorder, &entry, before_ms, on_expired, shelf);
}

/* What was on its way to the file is lost, and the count of steps may have missed it too. */
static void mark_interrupted(Recorder *recorder, RecordingRow recording)
{
    TEXT_COPY(recording.reason, "deskd was killed while it was open, so the last steps before that may be missing");
    mark(recorder, ENTRY_INTERRUPT, &recording);
}

static void on_opened(void *job)
{
    Work *work = job;
    Recorder *recorder = work->recorder;
    recorder->is_opening = false;
    take_uses(work);
    if (work->result < 0) {
        note_failure(work);
        work_free(work);
        return;
    }
    if (recorder->has_failed)
        log_message(LOG_INFO, "%s can be written again", recorder->path);
    recorder->has_failed = false;
    supervisor_skip_episode_ids(recorder->supervisor, work->last_episode);
    for (size_t i = 0; i < work->open_recordings.count; i++) {
        RecordingRow *row = (RecordingRow *)work->open_recordings.records + i;
        if (work->was_interrupted)
            mark_interrupted(recorder, *row);
        row->ended_at_ms = supervisor_now_ms(recorder->supervisor);
        if (!supervisor_continue_episode(recorder->supervisor, row->desktop, row->episode, row->steps))
            mark(recorder, ENTRY_END, row);
    }
    /* The file may not have heard of these at all. */
    FOR_EACH_LIVE (desktop, recorder->supervisor, NULL)
        if (work->was_interrupted && desktop_is_recording(desktop))
            mark_interrupted(recorder, recorder_entry(ENTRY_INTERRUPT, lease_record(desktop)).recording);
    work_free(work);
}

static void start_opening(Recorder *recorder)
{
    recorder->is_opening = true;
    workers_submit(recorder->worker, open_file, on_opened, work_new(recorder, NULL));
}

static int on_tick(sd_event_source *source, uint64_t usec, void *context)
{
    Recorder *recorder = context;
    supervisor_catch_up(recorder->supervisor);
    if (recorder->has_failed && !recorder->is_opening)
        start_opening(recorder);
    for (Shelf *shelf = index_first(&recorder->shelves, ""); shelf; shelf = index_next(&shelf->in_all))
        expire(recorder, shelf);
    sd_event_source_set_time_relative(source, TICK_USEC);
    return sd_event_source_set_enabled(source, SD_EVENT_ONESHOT);
}

int recorder_new(sd_event *event, Supervisor *supervisor, Hypervisor *hypervisor, const char *path, Recorder **recorder,
                 Error *error)
{
    Recorder *self = NEW(Recorder);
    *self = (Recorder){.supervisor = supervisor, .hypervisor = hypervisor};
    if (workers_new(event, "recorder", 1, &self->worker, error) < 0) {
        free(self);
        return -error->code;
    }
    self->path = text_new("%s", path);
    sd_event_add_time_relative(event, &self->timer, CLOCK_MONOTONIC, 0, 0, on_tick, self);
    (void)memory_checked(self->timer);
    supervisor_follow_episodes(supervisor, (EpisodeListener){on_checker_begins, on_episode_ended, self});
    start_opening(self);
    workers_drain(self->worker);
    *recorder = self;
    return 0;
}

bool recorder_is_settled(const Recorder *recorder)
{
    return recorder->unfinished == 0;
}

void recorder_free(Recorder *recorder)
{
    if (!recorder)
        return;
    recorder->is_closing = true;
    supervisor_follow_episodes(recorder->supervisor, (EpisodeListener){0});
    workers_free(recorder->worker);
    for (Shelf *shelf; (shelf = index_first(&recorder->shelves, ""));) {
        index_remove(&shelf->by_name);
        index_remove(&shelf->in_all);
        free(shelf);
    }
    sd_event_source_disable_unref(recorder->timer);
    if (recorder->store)
        store_set_recording(recorder->store, false, &(Error){0});
    store_close(recorder->store);
    free(recorder->path);
    free(recorder);
}
