/* The calls on one channel. verbs.c starts them, and channel.c carries their frames. */
#pragma once

#include <sys/queue.h>

#include <deskd/guest.h>
#include <deskd/wire.h>

typedef struct CallSpec {
    const char *verb;
    json_t *request;    /* taken; NULL fails the call with EINVAL, as when packing met text that is not UTF-8 */
    int64_t timeout_ms; /* how long the work may take, beyond the channel's patience; NEVER_MS for no limit */
    bool is_punctual;   /* `timeout_ms` is exact, and silence is no fault: a booting guest has no agent yet */
    bool ends_session;  /* on success the agent is gone, and the channel greets its successor */
    bool is_transfer;   /* of a file or a port: it must be opened, keep to its size, and may have their errors */
    GuestHandlers handlers;
    /* Optional. Checks what the agent answered and fills `result`, or returns what was wrong with it. */
    const char *(*read_result)(json_t *answer, void *result);
    void *result;
} CallSpec;

GuestCall *call_start(Guest *guest, const CallSpec *spec, void *context);

struct GuestCall {
    TAILQ_ENTRY(GuestCall) link;
    Guest *guest;
    CallSpec spec;
    void *context;
    uint32_t id;
    bool started;   /* the agent knows of it */
    bool has_begun; /* the agent has accepted it */
    bool ending;    /* its last callback is running */
    bool fails_if_frozen;
    Error failure;
    int64_t created_at_ms;
    int64_t due_at_ms;
    bool is_paused;  /* its timeout, since `paused_at_ms` */
    bool owes_pause; /* the agent has yet to be told */
    int64_t paused_at_ms;

    ByteQueue input;
    bool owes_eof; /* once `input` has gone */
    uint64_t input_credit;
    int64_t promised; /* bytes in all, or -1 */
    int64_t received;
    size_t unacknowledged; /* given to the handler */
    size_t acknowledged;   /* but not yet returned to the agent as credit */
};

struct Guest {
    sd_event *event;
    int fd;
    sd_event_source *io;
    sd_event_source *work; /* sends and fails calls, outside the functions that asked for it */
    sd_event_source *tick; /* runs only while calls are open and the guest is not frozen */
    WireParser parser;
    ByteQueue output;

    uint64_t session;
    json_t *welcome;     /* NULL until the agent has welcomed this session */
    bool agent_has_left; /* for its successor, which has yet to be greeted */
    bool frozen;
    int64_t frozen_at_ms; /* on the channel's clock */
    int64_t frozen_ms;    /* in all, until the last thaw */
    int64_t heard_at_ms;
    int64_t patience_ms; /* how long the guest may stay silent, or overrun a call's own time */
    Error broken;        /* once it has a code, every call fails with it */

    TAILQ_HEAD(, GuestCall) calls;
    uint32_t last_call_id;
    GuestCall *upgrade; /* while the channel is replacing the agent of its own accord */
    bool has_tried_upgrade;
    Error upgrade_failure;

    /* A callback may free the channel, so each event handler holds it too. */
    unsigned holders;
};

/* The clock of all the channel's times, which stands still while the guest is frozen. */
int64_t channel_now_ms(const Guest *guest);
void channel_wake(Guest *guest);
/* Whether more may be queued. Nothing that the guest can provoke is queued otherwise, which bounds our memory. */
bool channel_has_room(const Guest *guest);

void calls_receive(Guest *guest, const Frame *frame);
/* Queues what the calls have to send, while there is room. */
void calls_transmit(Guest *guest);
/* These two only mark calls as failed, and calls_report_failed runs their callbacks. */
void calls_fail_started(Guest *guest, const Error *error);
void calls_fail_overdue(Guest *guest);
void calls_report_failed(Guest *guest);
