#include <deskd/store_threads.h>

#include <pthread.h>

#include <deskd/memory.h>
#include <deskd/workers.h>

enum {
    REPORT_THREADS = 16
};

/* Threads, and the connections that they are not using. Both are made on demand, and then kept. */
typedef struct Lane {
    Workers *workers;
    const char *path;     /* NULL if its work needs no reading connection */
    pthread_mutex_t lock; /* guards what follows */
    Store *idle[REPORT_THREADS];
    size_t idle_count;
} Lane;

struct StoreThreads {
    Committer committer;
    Store *writer;
    Workers *writing;
    char *path;
    Lane lanes[READ_LANE_COUNT];
};

typedef struct StoreJob {
    Store *writer;
    const Batch *batch;
    Lane *lane;
    ReadWork work;
    ReadDone done;
    void *context;
    int result;
    Error error;
} StoreJob;

static void run_commit(void *data)
{
    StoreJob *job = data;
    job->result = store_commit(job->writer, job->batch, &job->error);
}

static void run_read(void *data)
{
    StoreJob *job = data;
    Lane *lane = job->lane;
    pthread_mutex_lock(&lane->lock);
    Store *reader = lane->idle_count > 0 ? lane->idle[--lane->idle_count] : NULL;
    pthread_mutex_unlock(&lane->lock);

    if (!reader && lane->path)
        job->result = store_open_reader(lane->path, &reader, &job->error);
    if (job->result >= 0)
        job->result = job->work(reader, job->context, &job->error);

    pthread_mutex_lock(&lane->lock);
    if (reader)
        lane->idle[lane->idle_count++] = reader;
    pthread_mutex_unlock(&lane->lock);
}

static void finish(void *data)
{
    AUTO_FREE StoreJob *job = data;
    job->done(job->context, job->result < 0 ? &job->error : NULL);
}

static void commit(Committer *self, const Batch *batch, void (*done)(void *context, const Error *error), void *context)
{
    StoreThreads *threads = (StoreThreads *)self;
    StoreJob job = {.writer = threads->writer, .batch = batch, .done = done, .context = context};
    workers_submit(threads->writing, run_commit, finish, memory_duplicate(&job, sizeof(job)));
}

void store_read(StoreThreads *threads, ReadLane lane, ReadWork work, ReadDone done, void *job)
{
    StoreJob read = {.lane = &threads->lanes[lane], .work = work, .done = done, .context = job};
    workers_submit(read.lane->workers, run_read, finish, memory_duplicate(&read, sizeof(read)));
}

Committer *store_threads_committer(StoreThreads *threads)
{
    return &threads->committer;
}

int store_threads_new(sd_event *event, Store *writer, const char *path, StoreThreads **threads, Error *error)
{
    static const unsigned thread_counts[] = {[READ_LOOKUP] = 1, [READ_REPORT] = REPORT_THREADS, [READ_SPOOL] = 4};
    StoreThreads *self = NEW(StoreThreads);
    *self = (StoreThreads){.committer.commit = commit, .writer = writer, .path = text_new("%s", path)};
    int result = workers_new(event, "store-write", 1, &self->writing, error);
    for (ReadLane id = 0; id < READ_LANE_COUNT && result >= 0; id++) {
        Lane *lane = &self->lanes[id];
        *lane = (Lane){.path = id == READ_SPOOL ? NULL : self->path, .lock = PTHREAD_MUTEX_INITIALIZER};
        result = workers_new(event, "store-read", thread_counts[id], &lane->workers, error);
        if (result >= 0 && lane->path)
            result = store_open_reader(path, &lane->idle[lane->idle_count++], error);
    }
    if (result < 0) {
        store_threads_free(self);
        return result;
    }
    *threads = self;
    return 0;
}

void store_threads_free(StoreThreads *threads)
{
    if (!threads)
        return;
    workers_free(threads->writing);
    /* In this order, since a report that ends leaves work for READ_SPOOL. */
    for (Lane *lane = threads->lanes; lane < threads->lanes + READ_LANE_COUNT; lane++) {
        workers_free(lane->workers);
        while (lane->idle_count > 0)
            store_close(lane->idle[--lane->idle_count]);
    }
    free(threads->path);
    free(threads);
}
