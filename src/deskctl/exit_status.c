#include "exit_status.h"

#include <deskd/memory.h>
#include <deskd/text.h>

static const struct {
    const char *code;
    ExitStatus status;
} STATUSES[] = {
    {"invalid_request", STATUS_USAGE},
    {"quota_exceeded", STATUS_REFUSED},
    {"budget_exceeded", STATUS_REFUSED},
    {"illegal_duration", STATUS_REFUSED},
    {"rate_limited", STATUS_REFUSED},
    {"overloaded", STATUS_NO_CAPACITY},
    {"gone", STATUS_GONE},
};

ExitStatus exit_status_for(const char *code)
{
    for (size_t i = 0; i < ARRAY_LENGTH(STATUSES); i++)
        if (text_equal(code, STATUSES[i].code))
            return STATUSES[i].status;
    return STATUS_FAILED;
}
