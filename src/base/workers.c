#include <deskd/workers.h>

#include <pthread.h>
#include <stdbool.h>
#include <sys/eventfd.h>
#include <sys/queue.h>

#include <deskd/memory.h>
#include <deskd/text.h>

typedef struct Job {
    STAILQ_ENTRY(Job) link;
    JobStep work;
    JobStep done;
    void *data;
} Job;

typedef STAILQ_HEAD(JobQueue, Job) JobQueue;

struct Workers {
    char name[16];
    int wake_fd;
    sd_event_source *wake_source;
    pthread_t *threads;
    unsigned thread_count;
    unsigned max_threads;

    pthread_mutex_t lock; /* guards what follows */
    pthread_cond_t job_waiting;
    pthread_cond_t job_finished;
    JobQueue waiting;
    JobQueue finished;
    unsigned unfinished; /* waiting or being worked on */
    bool stopping;
};

static void finish_locked(Workers *workers, Job *job)
{
    STAILQ_INSERT_TAIL(&workers->finished, job, link);
    pthread_cond_signal(&workers->job_finished);
    eventfd_write(workers->wake_fd, 1);
}

static void *work_until_stopped(void *argument)
{
    Workers *workers = argument;
    pthread_setname_np(pthread_self(), workers->name);
    pthread_mutex_lock(&workers->lock);
    while (!workers->stopping) {
        Job *job = STAILQ_FIRST(&workers->waiting);
        if (!job) {
            pthread_cond_wait(&workers->job_waiting, &workers->lock);
            continue;
        }
        STAILQ_REMOVE_HEAD(&workers->waiting, link);
        pthread_mutex_unlock(&workers->lock);
        job->work(job->data);
        pthread_mutex_lock(&workers->lock);
        workers->unfinished--;
        finish_locked(workers, job);
    }
    pthread_mutex_unlock(&workers->lock);
    return NULL;
}

/* Runs the `done` of the oldest finished job. Returns false if there is none, or with `wait`, none to come. */
static bool deliver_one(Workers *workers, bool wait)
{
    pthread_mutex_lock(&workers->lock);
    while (wait && workers->unfinished > 0 && STAILQ_EMPTY(&workers->finished))
        pthread_cond_wait(&workers->job_finished, &workers->lock);
    Job *job = STAILQ_FIRST(&workers->finished);
    if (job)
        STAILQ_REMOVE_HEAD(&workers->finished, link);
    pthread_mutex_unlock(&workers->lock);

    if (!job)
        return false;
    if (job->done)
        job->done(job->data);
    free(job);
    return true;
}

static int on_wake(sd_event_source *source, int fd, uint32_t events, void *userdata)
{
    /* Only as many as were announced, so that a steady stream of jobs cannot keep the loop from its timers. */
    eventfd_t announced = 0;
    eventfd_read(fd, &announced);
    while (announced > 0 && deliver_one(userdata, false))
        announced--;
    return 0;
}

int workers_new(sd_event *event, const char *name, unsigned max_threads, Workers **workers, Error *error)
{
    AUTO_CLOSE int fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (fd < 0)
        return error_from_errno(error, "cannot make an eventfd");

    Workers *self = NEW(Workers);
    int result = sd_event_add_io(event, &self->wake_source, fd, EPOLLIN, on_wake, self);
    if (result < 0) {
        free(self);
        return error_set(error, -result, "cannot watch the %s workers", name);
    }
    TEXT_COPY(self->name, name);
    self->wake_fd = take_fd(&fd);
    self->threads = memory_zeroed(max_threads, sizeof(pthread_t));
    self->max_threads = max_threads;
    pthread_mutex_init(&self->lock, NULL);
    pthread_cond_init(&self->job_waiting, NULL);
    pthread_cond_init(&self->job_finished, NULL);
    STAILQ_INIT(&self->waiting);
    STAILQ_INIT(&self->finished);
    *workers = self;
    return 0;
}

void workers_submit(Workers *workers, JobStep work, JobStep done, void *job)
{
    Job *entry = memory_duplicate(&(Job){.work = work, .done = done, .data = job}, sizeof(Job));
    pthread_mutex_lock(&workers->lock);
    STAILQ_INSERT_TAIL(&workers->waiting, entry, link);
    bool short_of_threads = ++workers->unfinished > workers->thread_count;
    pthread_cond_signal(&workers->job_waiting);
    pthread_mutex_unlock(&workers->lock);

    if (!short_of_threads || workers->thread_count == workers->max_threads)
        return;
    if (pthread_create(&workers->threads[workers->thread_count], NULL, work_until_stopped, workers) == 0)
        workers->thread_count++;
    else if (workers->thread_count == 0)
        memory_checked(NULL);
}

void workers_post(Workers *workers, JobStep done, void *job)
{
    Job *entry = memory_duplicate(&(Job){.done = done, .data = job}, sizeof(Job));
    pthread_mutex_lock(&workers->lock);
    finish_locked(workers, entry);
    pthread_mutex_unlock(&workers->lock);
}

void workers_drain(Workers *workers)
{
    while (deliver_one(workers, true))
        continue;
}

void workers_free(Workers *workers)
{
    if (!workers)
        return;
    workers_drain(workers);
    pthread_mutex_lock(&workers->lock);
    workers->stopping = true;
    pthread_cond_broadcast(&workers->job_waiting);
    pthread_mutex_unlock(&workers->lock);
    for (unsigned i = 0; i < workers->thread_count; i++)
        pthread_join(workers->threads[i], NULL);

    sd_event_source_disable_unref(workers->wake_source);
    close(workers->wake_fd);
    free(workers->threads);
    free(workers);
}
