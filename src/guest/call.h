/* What a verb's file needs to make a call. */
#pragma once

#include <deskd/guest.h>
#include <deskd/wire.h>

typedef struct CallSpec {
    const char *verb;
    json_t *request;    /* taken; NULL fails the call with EINVAL, as when packing met text that is not UTF-8 */
    int64_t timeout_ms; /* how long the work may take, beyond the channel's patience; NEVER_MS for no limit */
    bool is_punctual;   /* `timeout_ms` is exact, and silence is no fault: a booting guest has no agent yet */
    bool ends_session;  /* on success the agent is gone, and the channel greets its successor */
    bool names_causes;  /* the caller understands the errors that guest.h lists for files and ports */

    /* The handlers get a copy of this, which lives as long as the call. */
    const void *state;
    size_t state_size;

    /* Optional. Runs at most once. Nothing in `opening` has been checked. */
    void (*begin)(void *state, json_t *opening);
    /* Optional. The bytes count against the window until guest_acknowledge. */
    void (*data)(void *state, unsigned stream, const void *bytes, size_t size);
    /* Optional. All that guest_send was given has gone, so a source may supply more. */
    void (*drained)(void *state);
    /* Exactly one of `result` and `error` is NULL. Nothing in `result` has been checked. */
    void (*end)(void *state, json_t *result, const Error *error);
} CallSpec;

GuestCall *call_start(Guest *guest, const CallSpec *spec);

/* Like call_start for a call that has no result, supplying the state and the handlers. */
GuestCall *call_start_plain(Guest *guest, CallSpec spec, GuestDone done, void *context);

/* For a handler that finds the agent breaking the protocol: ends the call with EPROTO, later. */
void call_reject(GuestCall *call, const char *what);
