#include <deskd/store_threads.h>

#include <deskd/memory.h>
#include <deskd/workers.h>

/* One thread with its own connection. */
typedef struct Lane {
    Workers *workers;
    Store *store;
} Lane;

struct StoreThreads {
    Committer committer;
    Lane writer;
    Lane readers[READ_LANE_COUNT];
};

typedef struct StoreJob {
    Store *store;
    const Batch *batch; /* to commit; without one, `work` is run */
    ReadWork work;
    ReadDone done;
    void *context;
    int result;
    Error error;
} StoreJob;

static void run(void *data)
{
    StoreJob *job = data;
    job->result = job->batch ? store_commit(job->store, job->batch, &job->error)
                             : job->work(job->store, job->context, &job->error);
}

static void finish(void *data)
{
    AUTO_FREE StoreJob *job = data;
    job->done(job->context, job->result < 0 ? &job->error : NULL);
}

static void submit(const Lane *lane, StoreJob job)
{
    job.store = lane->store;
    workers_submit(lane->workers, run, finish, memory_duplicate(&job, sizeof(job)));
}

static void commit(Committer *self, const Batch *batch, void (*done)(void *context, const Error *error), void *context)
{
    submit(&((StoreThreads *)self)->writer, (StoreJob){.batch = batch, .done = done, .context = context});
}

void store_read(StoreThreads *threads, ReadLane lane, ReadWork work, ReadDone done, void *job)
{
    submit(&threads->readers[lane], (StoreJob){.work = work, .done = done, .context = job});
}

Committer *store_threads_committer(StoreThreads *threads)
{
    return &threads->committer;
}

int store_threads_new(sd_event *event, Store *writer, const char *path, StoreThreads **threads, Error *error)
{
    StoreThreads *self = NEW(StoreThreads);
    self->committer.commit = commit;
    self->writer.store = writer;
    int result = workers_new(event, "store-write", 1, &self->writer.workers, error);
    for (Lane *lane = self->readers; lane < self->readers + READ_LANE_COUNT && result >= 0; lane++) {
        result = store_open_reader(path, &lane->store, error);
        if (result >= 0)
            result = workers_new(event, "store-read", 1, &lane->workers, error);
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
    workers_free(threads->writer.workers);
    for (Lane *lane = threads->readers; lane < threads->readers + READ_LANE_COUNT; lane++) {
        workers_free(lane->workers);
        store_close(lane->store);
    }
    free(threads);
}
