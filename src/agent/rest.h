/* Whether a program has come to rest. No length of silence shows that, since a busy host can hold a program up for any
 * time. What shows it is that its processes have used next to no processor time of late, and want none now. */
#pragma once

#include "program.h"

enum {
    REST_SAMPLES = 6
};

typedef struct Sample {
    int64_t at_ms;
    int64_t cpu_ns; /* in all so far */
} Sample;

/* Start with all zeros but `program` and `limit_ms`. */
typedef struct Rest {
    Program program;
    int64_t limit_ms;
    Sample samples[REST_SAMPLES + 1]; /* the latest, oldest first */
    size_t sample_count;
    int64_t cpu_ns;
    int64_t surveyed_at_ms;
    bool is_reached;
} Rest;

/* Takes one sample and sets `is_reached`, which needs REST_SAMPLES intervals without a disturbance. Counting samples
 * and not time makes the wait longer on a host that is slow to wake the guest. */
void rest_sample(Rest *rest);
/* Something has happened, so the count begins again. */
void rest_disturb(Rest *rest);
