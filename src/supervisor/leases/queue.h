/* The way of a start: start.c plans it, queue.c gives it its turn, start.c carries it out. */
#pragma once

#include "internal.h"
#include "operation.h"

/* What a request would make, and what that would take. */
typedef struct Plan {
    const AdmissionFacts *facts;
    LeaseRecord model; /* of each copy */
    Purpose purpose;
    CopiesWanted wanted;
    Demand demand;
} Plan;

/* start.c */

/* Finds the source and works out the demand, without asking whether that fits. Changes nothing. */
bool start_plan(Supervisor *supervisor, const StartRequest *request, JobStart job, const AdmissionFacts *facts,
                Plan *plan, Refusal *refusal);
/* Of a plan that has been admitted. */
void start_begin(Supervisor *supervisor, const StartRequest *request, const Plan *plan, Reply reply);

/* queue.c */

/* A start that waits for room. Its parent is in use meanwhile. */
typedef struct Waiting {
    TAILQ_ENTRY(Waiting) link;
    TAILQ_ENTRY(Waiting) deadline_link;
    TAILQ_ENTRY(Waiting) starved_link;
    IndexEntry by_run;
    IndexEntry by_context; /* of its reply */
    struct Need *need;     /* NULL once it is refused */
    StartRequest request;
    JobStart job;
    Reply reply;
    Demand demand;
    QueueRank rank;
    int64_t queued_at_ms;
    int64_t deadline_ms;
    Refusal refusal; /* why it waits, or why it is refused */
} Waiting;

typedef TAILQ_HEAD(WaitingList, Waiting) WaitingList;

typedef struct Queue {
    WaitingList waiting;   /* oldest first */
    WaitingList deadlines; /* those of them that have one, soonest first */
    WaitingList starved;   /* those of them for which room is held */
    WaitingList refused;   /* no longer waiting, but not yet answered */
    Index runs;
    Index contexts;
    Index needs;
    uint64_t arrivals;
    uint64_t round; /* counts the times that room was looked at */
} Queue;

void queue_open(Supervisor *supervisor);
void queue_close(Supervisor *supervisor);
/* Whether a new request may go ahead now: it fits, and takes no room that is held for one that has waited long. */
bool queue_admits(const Supervisor *supervisor, const Caller *caller, const AdmissionFacts *facts, const Demand *demand,
                  Refusal *refusal);
