/* The agent's side of the channel: one session with the host at a time, and the calls within it. */
#pragma once

#include <sys/types.h>

#include <deskd/error.h>
#include <deskd/wire.h>

typedef struct Call Call;

typedef enum Abandonment {
    ABANDONED_BY_CANCEL,  /* the host wants the work stopped */
    ABANDONED_BY_SESSION, /* the host is another now, as in a copy; work that can go on alone should */
} Abandonment;

/* `state` is `state_size` bytes that start as zeros and last as long as the call. Only `start` is required. */
typedef struct Verb {
    const char *name;
    size_t state_size;
    /* `request` lasts as long as the call. */
    void (*start)(Call *call, void *state, json_t *request);
    /* The bytes count against the host's window until call_acknowledge. */
    void (*data)(Call *call, void *state, const void *bytes, size_t size);
    /* The host has no more data. */
    void (*eof)(Call *call, void *state);
    /* The host has given credit. Only a command may be given 0. */
    void (*credit)(Call *call, void *state);
    /* The call is about to end with no answer. */
    void (*abandon)(void *state, Abandonment why);
    /* Frees what `state` holds, however the call has ended. */
    void (*clear)(void *state);
} Verb;

extern const Verb accessibility_verb;
extern const Verb await_desktop_verb;
extern const Verb check_verb;
extern const Verb connect_verb;
extern const Verb exec_verb;
extern const Verb input_verb;
extern const Verb inspect_verb;
extern const Verb pack_verb;
extern const Verb read_folder_verb;
extern const Verb read_verb;
extern const Verb refresh_verb;
extern const Verb set_clock_verb;
extern const Verb terminal_verb;
extern const Verb unpack_verb;
extern const Verb upgrade_verb;
extern const Verb write_folder_verb;
extern const Verb write_verb;

/* Serves `verbs`, which ends with NULL, on the port or socket `fd`. At SIGTERM it tells the host, and exits. */
void session_open(int fd, const Verb *const *verbs);
/* Abandons every call, waits briefly for what is queued to go, stops serving and returns the descriptor. */
int session_close(void);

/* Differs in every copy, from its first call on. */
uint64_t session_id(void);

/* Tells the host that the call is accepted. `opening` is taken, and may be NULL. */
void call_begin(Call *call, json_t *opening);
/* How many more bytes the host will take. */
size_t call_credit(const Call *call);
/* Sends what one read of up to `limit` bytes from `fd` gives, and returns what the read did. It needs some credit. */
ssize_t call_relay(Call *call, unsigned stream, int fd, size_t limit);
void call_acknowledge(Call *call, size_t size);

/* Each frees the call. `result` is taken, and may be NULL. An error with EINVAL blames the request. */
void call_succeed(Call *call, json_t *result);
void call_fail(Call *call, const Error *error);
