/* The host's side of the channel to the agent inside a desktop.
 *
 * The guest is hostile: all that it sends is bounded and checked, and it can stall only its own calls. Everything runs
 * on the event loop's thread. Calls may be made at once; they wait for the handshake. A call's last callback runs
 * exactly once unless the call is cancelled, and never from inside a function here except guest_free. Its `error` is
 * NULL on success; otherwise the code is one of
 *
 *   ECANCELED  the channel was freed
 *   EINVAL     the guest refused the request itself, such as an unknown user or folder
 *   ENOTSUP    the guest's agent is too old for the request, and could not be replaced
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

/* Says whether the guest's processors are stopped, and returns whether that is a change. While they are, calls wait and
 * their time limits do not run. */
bool guest_set_frozen(Guest *guest, bool frozen);
/* Has a call fail with EAGAIN rather than wait for a frozen guest. */
void guest_fail_if_frozen(GuestCall *call);

/* Ends a call without its last callback. A command that it was running is killed. */
void guest_cancel(GuestCall *call);

/* Done when a booting guest has its desktop on screen and has gone quiet. */
GuestCall *guest_await_desktop(Guest *guest, int64_t timeout_ms, GuestDone done, void *context);

/* Makes a restored guest a machine of its own: hostname, machine-id, kernel randomness, clock, no key held. */
GuestCall *guest_refresh(Guest *guest, const char *hostname, GuestDone done, void *context);

/* Sets the guest's clock to the host's, after a pause. It goes ahead of the calls that have yet to be sent. */
GuestCall *guest_set_clock(Guest *guest, GuestDone done, void *context);

/* A success sets `damage` to a constant text that says what has broken in the desktop, and is empty if nothing has. */
GuestCall *guest_inspect(Guest *guest, const char **damage, GuestDone done, void *context);

/* Replaces the agent with the executable in `program`, which is copied. One that does not run is refused. Other calls
 * in progress fail, though their commands run on; calls made once it is done reach the new agent. */
GuestCall *guest_upgrade(Guest *guest, const void *program, size_t size, GuestDone done, void *context);

/* Calls that carry bytes */

typedef enum GuestStream {
    GUEST_STDOUT,
    GUEST_STDERR,
} GuestStream;

typedef struct GuestOpening {
    bool is_folder; /* then the data is a JSON list of {name, type, size_bytes, modified_at_ms}, unchecked */
    int64_t size;   /* exactly how much data a success will have had, or -1 if that is not known */
    int mode;       /* of a file being read, or -1 if the agent does not say */
} GuestOpening;

/* Only `done` is required, and `data` if the guest is to send. */
typedef struct GuestHandlers {
    /* At most once: the command is running, or the file or port is open. For those two it precedes data and success. */
    void (*opened)(void *context, const GuestOpening *opening);
    /* The guest stops sending once a fixed window of these bytes awaits guest_acknowledge. */
    void (*data)(void *context, GuestStream stream, const void *bytes, size_t size);
    /* All that guest_send was given has gone. */
    void (*drained)(void *context);
    GuestDone done;
} GuestHandlers;

void guest_acknowledge(GuestCall *call, size_t size);
/* Only for a command whose whole window awaits guest_acknowledge. Its timeout stands still until then. */
void guest_pause_timeout(GuestCall *call);
/* Copies bytes, to be sent as the guest gives credit. Returns false once so many wait that the caller should hold back
 * until `drained`. */
bool guest_send(GuestCall *call, const void *bytes, size_t size);
void guest_send_end(GuestCall *call);

typedef enum GuestPurpose {
    GUEST_EXEC,
    GUEST_CHECK,  /* no other process but root's can see it or its children */
    GUEST_PACK,   /* `argv` lists files and folders, and the output is a bundle of them */
    GUEST_UNPACK, /* `argv` lists them too, and they are replaced from the bundle at WIRE_BUNDLE_PATH */
} GuestPurpose;

/* Everything is copied. */
typedef struct GuestCommand {
    GuestPurpose purpose;
    const char *const *argv; /* ends with NULL */
    const char *const *env;  /* "NAME=VALUE" additions, ending with NULL; may be NULL */
    const char *cwd;         /* NULL: the user's home */
    const char *user;        /* NULL: the desktop's user */
    const void *input;       /* the whole of stdin */
    size_t input_size;
    int64_t timeout_ms; /* then its process group is killed */
    bool background;    /* done once started; its output is dropped and it has no timeout */
} GuestCommand;

typedef struct GuestExit {
    int code; /* as a shell gives it: 128 + N after signal N, 127 for a program not found */
    bool timed_out;
    int pid;
} GuestExit;

/* Done when the command itself exits, even if children still hold its output open. A success fills `exit`, which may
 * be NULL. */
GuestCall *guest_exec(Guest *guest, const GuestCommand *command, GuestExit *exit, const GuestHandlers *handlers,
                      void *context);

/* Files and ports. Their errors may also be ENOENT, EACCES, ENOSPC or ECONNREFUSED, about the guest's own. */

/* Everything is copied. */
typedef struct GuestFile {
    const char *path;  /* absolute, or from the user's home */
    const char *user;  /* whose rights apply; NULL: the desktop's user */
    int mode;          /* to write with; -1 keeps the old file's, or gives 0644 */
    const char *after; /* of a folder to read: at most `limit` entries whose names sort after this */
    int limit;
} GuestFile;

GuestCall *guest_read_file(Guest *guest, const GuestFile *file, const GuestHandlers *handlers, void *context);
/* The file, and any folder missing above it, is made. It appears whole after guest_send_end, or not at all. */
GuestCall *guest_write_file(Guest *guest, const GuestFile *file, const GuestHandlers *handlers, void *context);
/* All that is in the folder at `path`, as the stream of tree.h. Writing makes the folder if it is missing, and its
 * data is the list of WIRE_LEFT_OUT_BYTES_MAX, unchecked. */
GuestCall *guest_read_folder(Guest *guest, const GuestFile *folder, const GuestHandlers *handlers, void *context);
GuestCall *guest_write_folder(Guest *guest, const GuestFile *folder, const GuestHandlers *handlers, void *context);
/* A connection to a port on the guest's loopback. Done when the far side has sent all that it will. */
GuestCall *guest_connect(Guest *guest, int port, const GuestHandlers *handlers, void *context);

/* Everything is copied. */
typedef struct GuestTerminal {
    const char *command; /* NULL: an interactive shell */
    const char *user;    /* NULL: the desktop's user */
    const char *term;
    int rows;
    int columns;
} GuestTerminal;

/* Its data is the messages of terminal.h. Done when the shell has exited, or was hung up by guest_send_end. */
GuestCall *guest_open_terminal(Guest *guest, const GuestTerminal *terminal, const GuestHandlers *handlers,
                               void *context);

typedef struct GuestTree {
    bool has_all_windows;
    bool is_full; /* with what is hidden, and attributes */
    int64_t timeout_ms;
} GuestTree;

/* Its data is in the form of WIRE_TREE_BYTES_MAX, unchecked. ECONNREFUSED means that the guest has no such tree. */
GuestCall *guest_read_accessibility(Guest *guest, const GuestTree *tree, const GuestHandlers *handlers, void *context);

/* Mouse and keyboard */

enum {
    /* How long the desktop must be at rest before a screenshot or a checker, and before more input. */
    STILL_FOR_RESULT_MS = 96,
    STILL_FOR_INPUT_MS = 36,
};

typedef enum GuestStepKind {
    GUEST_MOVE,   /* to `value`, `extra` */
    GUEST_BUTTON, /* X button `value` goes down if `extra`, or else up */
    GUEST_KEY,    /* the same for the X keysym `value` */
    GUEST_TYPE,   /* `text` */
    GUEST_PAUSE,  /* for `value` ms */
    GUEST_SETTLE, /* until the desktop has been at rest for `value` ms, but for at most `extra` ms */
    GUEST_FINISH, /* the same, unless it has been seen at rest since its last input */
} GuestStepKind;

typedef struct GuestStep {
    GuestStepKind kind;
    int value;
    int extra;
    const char *text;
} GuestStep;

/* The display once the steps have been played. */
typedef struct GuestDisplay {
    int x; /* of the pointer */
    int y;
    int width; /* of the screen; 0 if the guest does not say */
    int height;
    bool settled; /* whether the last GUEST_SETTLE saw the desktop come to rest */
} GuestDisplay;

/* Plays `steps`, which are copied, after any input that was asked for earlier. Cancelling lets go of every key. After
 * an error `display` is all zeros; EIO means that the guest's display did not take the input. */
GuestCall *guest_input(Guest *guest, const GuestStep *steps, size_t count, GuestDisplay *display, GuestDone done,
                       void *context);
/* One GUEST_SETTLE or GUEST_FINISH, which ends soon after its limit even if the guest hangs or other input is ahead of
 * it. */
GuestCall *guest_settle(Guest *guest, GuestStep wait, GuestDisplay *display, GuestDone done, void *context);
