/* The host's side of the channel to the agent inside a desktop.
 *
 * The guest is hostile: all that it sends is bounded and checked, and it can stall only its own calls. Everything runs
 * on the event loop's thread. Calls may be made at once; they wait for the handshake. A call's last callback runs
 * exactly once unless the call is cancelled, and never from inside a function here except guest_free. Its `error` is
 * NULL on success; otherwise the code is one of
 *
 *   ECANCELED  the channel was freed
 *   EINVAL     the guest refused the request itself, such as an unknown user or folder
 *   ENOTSUP    the guest's agent is too old for the request
 *   any other  the guest stopped answering, restarted or broke the protocol */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <systemd/sd-event.h>

#include <deskd/error.h>

/* The name of the virtio-serial port. */
#define GUEST_PORT_NAME "org.deskd.agent"

typedef struct Guest Guest;
typedef struct GuestCall GuestCall;
typedef void (*GuestDone)(void *context, const Error *error);

/* Takes `fd`, a stream socket connected to the port. Whatever either side was in the middle of is discarded. */
int guest_new(sd_event *event, int fd, Guest **guest, Error *error);
void guest_free(Guest *guest);

/* How long the guest may stay silent, or overrun a call's own time, before the call fails. 90 s unless set. */
void guest_set_patience(Guest *guest, int64_t patience_ms);

/* Ends a call without its last callback. A command that it was running is killed. */
void guest_cancel(GuestCall *call);

/* Done when a booting guest has its desktop on screen and has gone quiet. */
GuestCall *guest_await_desktop(Guest *guest, int64_t timeout_ms, GuestDone done, void *context);

/* Makes a restored guest a machine of its own: hostname, machine-id, kernel randomness, clock, no key held. */
GuestCall *guest_refresh(Guest *guest, const char *hostname, GuestDone done, void *context);

/* Sets the guest's clock to the host's, after a pause. */
GuestCall *guest_set_clock(Guest *guest, GuestDone done, void *context);

/* Replaces the agent with the executable in `program`, which is copied. One that does not run is refused. Other calls
 * in progress fail, though their commands run on; calls made once it is done reach the new agent. */
GuestCall *guest_upgrade(Guest *guest, const void *program, size_t size, GuestDone done, void *context);

/* Everything is copied. */
typedef struct GuestCommand {
    const char *const *argv; /* ends with NULL */
    const char *const *env;  /* "NAME=VALUE" additions, ending with NULL; may be NULL */
    const char *cwd;         /* NULL: the user's home */
    const char *user;        /* NULL: the desktop's user */
    const void *input;       /* the whole of stdin */
    size_t input_size;
    int64_t timeout_ms; /* then its process group is killed */
    bool background;    /* done once started; its output is dropped and it has no timeout */
} GuestCommand;

typedef enum GuestStream {
    GUEST_STDOUT,
    GUEST_STDERR,
} GuestStream;

typedef struct GuestExit {
    int code; /* as a shell gives it: 128 + N after signal N, 127 for a program not found */
    bool timed_out;
    int pid;
} GuestExit;

typedef struct GuestCommandHandlers {
    void (*output)(void *context, GuestStream stream, const void *bytes, size_t size);
    /* Runs when the command itself exits, even if children still hold its output open. */
    void (*done)(void *context, const GuestExit *exit, const Error *error);
} GuestCommandHandlers;

GuestCall *guest_exec(Guest *guest, const GuestCommand *command, const GuestCommandHandlers *handlers, void *context);

/* Lets the guest send `size` more bytes of output. It stops when a fixed window is unacknowledged. */
void guest_acknowledge(GuestCall *call, size_t size);
