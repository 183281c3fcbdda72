#include <criterion/criterion.h>
#include <pthread.h>

#include <deskd/workers.h>

enum {
    JOB_COUNT = 200,
    THREAD_COUNT = 4,
};

typedef struct Job {
    pthread_t worked_on;
    pthread_t done_on;
    int place;
} Job;

static sd_event *event;
static Workers *workers;
static pthread_barrier_t meeting;
static Job jobs[JOB_COUNT];
static int finished;

static void open_workers(unsigned max_threads)
{
    Error error;
    cr_assert_geq(sd_event_new(&event), 0);
    cr_assert_eq(workers_new(event, "test", max_threads, &workers, &error), 0);
}

static void close_workers(void)
{
    workers_free(workers);
    sd_event_unref(event);
}

static void work(void *job)
{
    ((Job *)job)->worked_on = pthread_self();
}

static void done(void *job)
{
    ((Job *)job)->done_on = pthread_self();
    ((Job *)job)->place = finished++;
}

TestSuite(workers, .fini = close_workers, .timeout = 60);

Test(workers, one_thread_works_in_order_and_the_loop_gets_the_results)
{
    open_workers(1);
    for (int i = 0; i < JOB_COUNT; i++)
        workers_submit(workers, work, done, &jobs[i]);
    cr_assert_eq(finished, 0);
    while (finished < JOB_COUNT)
        cr_assert_geq(sd_event_run(event, UINT64_MAX), 0);

    for (int i = 0; i < JOB_COUNT; i++) {
        cr_assert_eq(jobs[i].place, i);
        cr_assert_not(pthread_equal(jobs[i].worked_on, pthread_self()));
        cr_assert(pthread_equal(jobs[i].done_on, pthread_self()));
    }
}

static void meet_and_post(void *job)
{
    pthread_barrier_wait(&meeting);
    workers_post(workers, done, job);
}

Test(workers, a_blocked_job_does_not_hold_up_the_next)
{
    open_workers(THREAD_COUNT);
    pthread_barrier_init(&meeting, NULL, THREAD_COUNT);
    for (int i = 0; i < THREAD_COUNT; i++)
        workers_submit(workers, meet_and_post, NULL, &jobs[i]);
    workers_drain(workers);
    cr_assert_eq(finished, THREAD_COUNT);
}

static void submit_next(void *job)
{
    if (++finished < JOB_COUNT)
        workers_submit(workers, work, submit_next, job);
}

Test(workers, draining_includes_the_jobs_that_jobs_submit)
{
    open_workers(THREAD_COUNT);
    workers_submit(workers, work, submit_next, jobs);
    workers_drain(workers);
    cr_assert_eq(finished, JOB_COUNT);
}
