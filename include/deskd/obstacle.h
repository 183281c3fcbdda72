/* Why things are not starting, as a workspace is told it without having asked for a start. None of it has a figure or a
 * name of another workspace's. */
#pragma once

#include <deskd/admission.h>

/* What refuses every start of a workspace, however small. */
typedef enum StopCause {
    STOP_SUSPENDED,
    STOP_BUDGET,
    STOP_ADMISSION,
    STOP_HOST_BUDGET,
    STOP_CAUSE_COUNT,
} StopCause;

extern const char *const stop_cause_names[];

typedef struct Stop {
    StopCause cause;
    char reason[ERROR_MESSAGE_SIZE];
} Stop;

/* Whether that cause holds now. If so, fills `stop`. */
bool stop_find(const AdmissionFacts *facts, StopCause cause, Stop *stop);

/* What a queued start, or a run's next desktop, waits for. */
typedef enum WaitingCause {
    WAITING_NONE,
    WAITING_HOST_ROOM,
    WAITING_LIMIT,
    WAITING_ADMISSION,
    WAITING_HOST_BUDGET,
    WAITING_RECOVERY,
    WAITING_RETRY,
    WAITING_WORKER,
} WaitingCause;

extern const char *const waiting_cause_names[];

typedef struct Obstacle {
    WaitingCause cause;
    char reason[ERROR_MESSAGE_SIZE]; /* follows "waiting for" */
} Obstacle;

/* Of a start that would get `refusal` if it did not wait. */
Obstacle obstacle_of(const Refusal *refusal, const Switches *switches);
