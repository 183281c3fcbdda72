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
    Buffers *buffers;
    Index scripts;  /* the Shell's calls, under "" */
    Index releases; /* of input, by machine */
};

struct SessionCall {
    IndexEntry as_script;
    Session session;
    char machine[ID_SIZE];
    SessionHandlers handlers;
    void (*clear)(SessionCall *call); /* frees what its kind holds; may be NULL */
    SessionResult result;

    GuestCall *pending;
    GuestDisplay display;   /* after the latest input or wait */
    sd_event_source *timer; /* of a wait, or of `done` */
    bool is_step;           /* that has begun, and whose `end_step` has yet to run */
    bool has_sent_all;
    bool has_ended;
    bool is_reporting;
    bool awaits_screenshot; /* which cannot be cancelled, so it keeps the call in memory */
    bool awaits_room;       /* for a screenshot */
    bool is_cancelled;

    /* The fields that the guest may refuse: the user if one was named, and "path" or "cwd". Either may be NULL. */
    char *user;
    const char *place_field;

    ByteQueue outputs[2]; /* by GuestStream; they become the result's */
    bool drops_output;
    size_t withheld; /* of `outputs`: not acknowledged for want of room, so that the guest stops sending */

    /* Its parts of the charge. */
    size_t reserved; /* what it may need without asking again, such as the guest's window */
    size_t kept;     /* what its result will take as an answer */
    size_t transcribed;
};

/* `size` is that of the kind's struct. */
void *call_new(const Session *session, size_t size, const SessionHandlers *handlers);

/* NULL if the machine has no channel. */
Guest *call_find_guest(const SessionCall *call);
/* Each of these three ends the call if it returns NULL or false. */
Guest *call_guest(SessionCall *call);
bool call_reserve(SessionCall *call, size_t bytes);
/* Every step passes here before it begins, and through call_end after. */
bool call_begin_step(SessionCall *call, const SessionStep *step);

/* Adds bytes from the guest to `outputs`, and lets it send more once there is room. In an answer they will take `cost`.
 */
void call_keep(SessionCall *call, GuestStream stream, const void *bytes, size_t size, size_t cost);
/* Has `done` run soon. A refusal that is already in the result stands; otherwise `error`, if any, gives one. */
void call_end(SessionCall *call, const Error *error);
/* The same as the GuestDone of `pending`. If the guest refused the request, it first finds out which field was at
 * fault. */
void call_end_pending(void *context, const Error *error);

/* transcript.c. The second returns how many bytes of output the transcript then holds. */
void transcript_input(Transcript *transcript, const GuestStep *steps, size_t count);
size_t transcript_output(Transcript *transcript, GuestStream stream, const void *bytes, size_t size);
void transcript_clear(Transcript *transcript);

/* files.c. NULL if `text` is not JSON, or holds more values than `entries_max` entries need. */
json_t *listing_parse(const char *text, size_t size, size_t entries_max);
/* accessibility.c. NULL if `text` is not in the form of WIRE_TREE_BYTES_MAX. */
json_t *accessibility_parse(const char *text, size_t size);
