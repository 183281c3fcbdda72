/* The answer "no". A refusal is an ordinary value for the caller, apart from a fault of the daemon's own (Error).
 *
 * Its message is for people, in their words and units: see figure.h and limit_title. Programs read the rest. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include <deskd/error.h>

typedef enum RefusalCode {
    REFUSAL_NONE,
    REFUSAL_INVALID_REQUEST,
    REFUSAL_UNAUTHENTICATED,
    REFUSAL_FORBIDDEN,
    REFUSAL_WORKSPACE_SUSPENDED,
    REFUSAL_QUOTA_EXCEEDED,
    REFUSAL_BUDGET_EXCEEDED,
    REFUSAL_ILLEGAL_DURATION,
    REFUSAL_NOT_FOUND,
    REFUSAL_CONFLICT,
    REFUSAL_GONE,
    REFUSAL_TOO_LARGE,
    REFUSAL_OVERLOADED,
    REFUSAL_RATE_LIMITED,
    REFUSAL_DESKTOP_FAILED,
    REFUSAL_UNAVAILABLE,
    REFUSAL_COUNT,
} RefusalCode;

typedef enum Level {
    LEVEL_KEY,
    LEVEL_WORKSPACE,
    LEVEL_HOST,
} Level;

extern const char *const level_names[];

/* The numbers behind a refusal by a limit. */
typedef struct Excess {
    Level level;
    const char *limit;
    int64_t max;
    int64_t used;
    int64_t requested;
    int64_t resets_at_ms; /* 0 without a window */
} Excess;

/* The settings that are neither in the config nor among the limits. */
#define ADMISSION_SETTING "admission"
#define HOST_SPEND_CAP_SETTING "host_spend_cap_micros"
#define SUSPENSION_SETTING "suspension"

/* Where a limit is set: in the config, among the limits of a key or a workspace, or as one of those. */
typedef struct LimitSource {
    Level level;
    const char *setting;
    bool is_ceiling; /* of a workspace: it is the operator's, so its owners cannot raise it */
    bool is_rate;    /* of the host: it is under [rates], not [host] */
} LimitSource;

typedef struct Advice {
    char text[160];
} Advice;

/* How to change it, to follow "or" in a sentence. */
Advice limit_source_advice(const LimitSource *source);

typedef struct Refusal {
    RefusalCode code;
    char message[ERROR_MESSAGE_SIZE];
    char field[128];    /* of an invalid request */
    Excess excess;      /* when `excess.limit` is set */
    LimitSource source; /* when `source.setting` is set */
} Refusal;

/* Each fills `refusal` and returns false, so that a check can end with `return refuse(...)`. */
__attribute__((format(printf, 3, 4))) bool refuse(Refusal *refusal, RefusalCode code, const char *format, ...);
__attribute__((format(printf, 4, 5))) bool refuse_excess(Refusal *refusal, RefusalCode code, Excess excess,
                                                         const char *format, ...);
/* Ends the message with ", or" and the advice for `source`. */
__attribute__((format(printf, 5, 6))) bool refuse_with_advice(Refusal *refusal, RefusalCode code, Excess excess,
                                                              LimitSource source, const char *format, ...);
