/* What every kind of call shares. Each kind has a struct of its own that begins with a SessionCall. */
#pragma once

#include <deskd/index.h>
#include <deskd/session.h>
#include <deskd/text.h>
#include <deskd/wire.h>

struct Sessions {
    Shell shell; /* first, so that it converts back */
    sd_event *event;
    Hypervisor *hypervisor;
    Index calls; /* by owner */
};

struct SessionCall {
    IndexEntry by_owner;
    Session session; /* without its `owner` */
    char machine[ID_SIZE];
    SessionHandlers handlers;
    void (*clear)(SessionCall *call); /* frees what its kind holds; may be NULL */
    SessionResult result;

    GuestCall *pending;
    GuestDisplay display;   /* after the latest input or wait */
    sd_event_source *timer; /* of a wait, or of `done` */
    bool has_sent_all;
    bool has_ended;
    bool is_reporting;
    bool awaits_screenshot; /* which cannot be cancelled, so it keeps the call in memory */
    bool is_cancelled;

    /* The fields that the guest may refuse: the user if one was named, and "path" or "cwd". Either may be NULL. */
    char *user;
    const char *place_field;

    /* What it holds, for sessions_held_bytes. */
    ByteQueue outputs[2]; /* by GuestStream; they become the result's */
    size_t picture_bytes;
    size_t unacknowledged; /* of what `data` was given */
    size_t unsent;         /* of what session_send was given, at most */
};

/* `size` is that of the kind's struct. */
void *call_new(const Session *session, size_t size, const SessionHandlers *handlers);

/* NULL if the machine has no channel. */
Guest *call_find_guest(const SessionCall *call);
/* Each of these two ends the call if it returns NULL or false. */
Guest *call_guest(SessionCall *call);
/* Every step passes here before it begins, and through call_end after. */
bool call_begin_step(SessionCall *call, const SessionStep *step);

/* Gives bytes to `data`, which may cancel the call. */
void call_deliver(SessionCall *call, GuestStream stream, const void *bytes, size_t size);
/* Has `done` run soon. A refusal that is already in the result stands; otherwise `error`, if any, gives one. */
void call_end(SessionCall *call, const Error *error);
/* The same as the GuestDone of `pending`. If the guest refused the request, it first finds out which field was at
 * fault. */
void call_end_pending(void *context, const Error *error);

/* files.c. NULL if `text` is not JSON, or holds more values than `entries_max` entries need. */
json_t *listing_parse(const char *text, size_t size, size_t entries_max);
