/* The state shared by channel.c, which keeps the socket and the session, call.c, which keeps the calls, and
 * upgrade.c, which keeps the agent current. */
#pragma once

#include <sys/queue.h>

#include "call.h"

struct GuestCall {
    TAILQ_ENTRY(GuestCall) link;
    Guest *guest;
    CallSpec spec;
    void *state;
    uint32_t id;
    bool started;   /* the agent knows of it */
    bool has_begun; /* the agent has accepted it */
    bool ending;    /* its last callback is running */
    Error failure;
    int64_t created_at_ms;
    int64_t due_at_ms;

    ByteQueue input;
    bool owes_eof; /* once `input` has gone */
    uint64_t input_credit;
    size_t unacknowledged; /* given to the handler */
    size_t acknowledged;   /* but not yet returned to the agent as credit */
};

struct Guest {
    sd_event *event;
    int fd;
    sd_event_source *io;
    sd_event_source *work; /* sends and fails calls, outside the functions that asked for it */
    sd_event_source *tick; /* runs only while calls are open */
    WireParser parser;
    ByteQueue output;

    uint64_t session;
    json_t *welcome; /* NULL until the agent has welcomed this session */
    int64_t heard_at_ms;
    int64_t patience_ms;
    Error broken; /* once it has a code, every call fails with it */

    TAILQ_HEAD(, GuestCall) calls;
    uint32_t last_call_id;
    GuestCall *upgrade; /* while the channel is replacing the agent of its own accord */
    bool has_tried_upgrade;
    Error upgrade_failure;

    /* A callback may free the channel, so each event handler holds it too. */
    unsigned holders;
};

int64_t channel_now_ms(void);
void channel_wake(Guest *guest);
/* Whether more may be queued. Nothing that the guest can provoke is queued otherwise, which bounds our memory. */
bool channel_has_room(const Guest *guest);
/* Whether it is broken, and its calls are to be told now. */
bool channel_fails_calls(const Guest *guest);
/* Fails the calls that the agent knew of, and greets it anew. */
void channel_restart_session(Guest *guest);

void calls_receive(Guest *guest, const Frame *frame);
/* Queues what the calls have to send, while there is room. */
void calls_transmit(Guest *guest);
/* These two only mark calls as failed, and calls_settle runs their callbacks. */
void calls_fail_started(Guest *guest, const Error *error);
void calls_fail_overdue(Guest *guest);
void calls_settle(Guest *guest);

/* Starts replacing an agent that is not this daemon's. Otherwise fails the calls whose verb the agent lacks. */
void upgrade_if_outdated(Guest *guest);
