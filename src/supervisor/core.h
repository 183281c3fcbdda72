/* What the supervisor's four modules share: the seams, the time, the timers and the forms of a reply.
 *
 * The modules are journal, accounts, leases and runs. Each calls only those before it, through their headers. */
#pragma once

#include <deskd/supervisor_accounts.h>

/* The work that the supervisor does of its own accord, in the order in which it is done. */
typedef enum Timer {
    TIMER_REVIEWS,      /* workspaces that have changed, or in which a lease, a minute or a budget is up */
    TIMER_KEYS,         /* keys that have ended */
    TIMER_QUEUE,        /* room may have come free, or a waiting start may have lost its point */
    TIMER_WAITS,        /* waits that have run out, and refusals to send */
    TIMER_CLEAN_COPIES, /* checkers that wait for a machine */
    TIMER_RESCUES,      /* desktops that the database does not name, to be saved and set aside */
    TIMER_IDLE_PAUSES,  /* desktops that pause when they are idle */
    TIMER_SHUTDOWN,     /* desktops to pause before the host shuts down */
    TIMER_READY,        /* the copies that are to be ready may have changed */
    TIMER_RUNS,
    TIMER_USE,     /* what changes with every request, and would cost each an fsync if written at once */
    TIMER_COLLECT, /* what has ended and is committed */
    TIMER_COMMIT,
    TIMER_COUNT,
} Timer;

enum {
    /* How many waiting requests are answered in one turn of the event loop. */
    REPLIES_A_TURN = 32
};

struct Supervisor {
    Clock *clock;
    Hypervisor *hypervisor;
    Shell *shell;
    Committer *committer;
    Observer observer;
    HostCaps caps;
    bool stopping;

    ClockReading reading;
    LogicalClock logical_clock;
    int64_t now_ms;
    int64_t due_ms[TIMER_COUNT];

    /* supervisor.c sets these, so that no module has to know a later one. */
    void (*const *timer_work)(Supervisor *supervisor);
    /* The settings or the spend of `workspace` have changed; or with NULL, what holds for all workspaces. */
    void (*on_account_changed)(Supervisor *supervisor, Workspace *workspace);

    struct Journal *journal;
    struct Accounts *accounts;
    struct Leases *leases;
    struct Queue *queue;
    struct Runs *runs;
};

/* The time of the last reading. Only in a review that is late is `now_ms` earlier. */
int64_t clock_present_ms(const Supervisor *supervisor);
/* The hypervisor's deadline for a desktop that ends at `at_ms`: a little later, so that a daemon which is running
 * closes it before its machine stops by itself. */
int64_t deadline_in_ms(const Supervisor *supervisor, int64_t at_ms);

/* Has the timer's work done no later than `at_ms`; with 0, once the current callback has returned. The work sets its
 * own next time. */
void timer_set(Supervisor *supervisor, Timer timer, int64_t at_ms);
void timer_run_if_due(Supervisor *supervisor, Timer timer);
/* Sets TIMER_USE. */
void write_use_soon(Supervisor *supervisor);

void reply_success(Reply reply);
/* `about` is the record that a REFUSAL_GONE concerns. */
void reply_refusal(Reply reply, const Refusal *refusal, const LeaseRecord *about);
Reply reply_to_nobody(void);
