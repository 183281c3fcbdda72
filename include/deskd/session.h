/* Work inside one desktop's machine: commands, files, ports, mouse and keyboard, and screenshots. HTTP requests use it
 * directly, and runs through the Shell that it implements. It knows neither of them.
 *
 * Everything runs on the event loop's thread. Each function that starts a call returns its handle, which is valid until
 * `done` returns or the call is cancelled. `done` runs exactly once unless the call is cancelled, in a turn of the loop
 * of its own. Arguments are copied. */
#pragma once

#include <jansson.h>

#include <deskd/buffers.h>
#include <deskd/byte_queue.h>
#include <deskd/guest.h>
#include <deskd/hypervisor.h>
#include <deskd/refusal.h>
#include <deskd/shell.h>
#include <deskd/step.h>

typedef struct Sessions Sessions;
typedef struct SessionCall SessionCall;

Sessions *sessions_new(sd_event *event, Hypervisor *hypervisor, Buffers *buffers);
/* Only after the hypervisor has been closed, since a screenshot may outlast its cancelled call. */
void sessions_free(Sessions *sessions);
/* What its calls hold is charged to their workspace, but they never wait for room: each keeps only a tail. */
Shell *sessions_shell(Sessions *sessions);
/* Lets go of the mouse's buttons and the modifier keys, after any input that was asked for earlier. */
void sessions_release_input(Sessions *sessions, const char *machine);

typedef struct SessionStep {
    StepKind kind;
    size_t screenshots; /* that it will take */
} SessionStep;

typedef struct SessionResult SessionResult;

/* Where a call works, and for whom. */
typedef struct Session {
    Sessions *sessions;
    const char *machine;
    /* Pays for what the call holds, and must outlast it. With no room a call is refused before it begins, and one that
     * has begun is held up. */
    Charge *charge;
    void *context; /* for these callbacks and the call's handlers */
    /* Optional. Runs once for each step that is valid, before it begins, and perhaps inside the function that starts
     * it. If it returns false, the call ends with `refusal`. */
    bool (*admit_step)(void *context, const SessionStep *step, Refusal *refusal);
    /* Optional. Whether the machine is still the desktop's, and ready. A batch asks before each action, and each second
     * of a wait. */
    bool (*is_current)(void *context, const char *machine);
    /* Optional. Runs once for each step that began, before `done` or as it is cancelled. With it, the result has a
     * `transcript`. */
    void (*end_step)(void *context, const SessionResult *result);
} Session;

typedef struct Bytes {
    void *bytes;
    size_t size;
} Bytes;

typedef struct Point {
    int x;
    int y;
} Point;

typedef struct ActionResult {
    char *error; /* or NULL */
    bool has_pointer;
    Point pointer;
    Bytes picture; /* its `bytes` is NULL if there is none */
    bool is_zoomed;
    bool settled; /* before that picture */
} ActionResult;

typedef enum GestureKind {
    GESTURE_MOVE, /* that no button follows */
    GESTURE_CLICK,
    GESTURE_DRAG,
    GESTURE_PRESS, /* these two have their other half in another step */
    GESTURE_RELEASE,
    GESTURE_SCROLL,
} GestureKind;

/* Something that the pointer did, in the screen's pixels. */
typedef struct Gesture {
    GestureKind kind;
    int button; /* as X numbers them */
    int count;  /* of clicks or notches */
    Point at;
    Point to; /* of a drag */
} Gesture;

/* What a step did, whatever became of its answer. */
typedef struct Transcript {
    Point screen;
    Point pointer;
    Gesture *gestures; /* the first few hundred */
    size_t gesture_count;
    ByteQueue tails[2]; /* the last SHELL_TAIL_BYTES of each GuestStream */
    bool is_tail_cut;
} Transcript;

struct SessionResult {
    Transcript transcript;
    bool is_cancelled; /* only for `end_step` */

    /* Its code is set if the call failed, and then nothing below it is valid. It names the field at fault, if any. */
    Refusal refusal;
    /* Its code, from guest.h or hypervisor.h, is set too if the failure came from the machine, which may have ended. */
    Error error;

    GuestExit exit;
    Bytes output[2]; /* by GuestStream */
    bool truncated;
    json_t *entries; /* of a folder: checked, each {name, type, size_bytes, modified_at} */
    json_t *tree;    /* of accessibility: checked, as docs/desktop.md has it */
    int64_t sent;    /* all the bytes that session_send was given */
    ActionResult *actions;
    size_t action_count;
    Bytes picture; /* a screenshot, or the one that closes a batch */
    bool settled;
};

/* Only `done` is required, and `data` or `drained` where bytes flow. Any of them may cancel the call. */
typedef struct SessionHandlers {
    /* The command is running, or the file or port is open. `size` is that of a file being read, or -1 if unknown. */
    void (*opened)(void *context, int64_t size);
    /* The guest stops sending once a fixed window of these bytes awaits session_acknowledge. */
    void (*data)(void *context, GuestStream stream, const void *bytes, size_t size);
    /* All that session_send was given has gone. */
    void (*drained)(void *context);
    void (*done)(void *context, const SessionResult *result);
} SessionHandlers;

/* Ends a call without `done`: a command is killed, a half-written file vanishes, keys are let go. NULL is ignored. */
void session_cancel(SessionCall *call);
/* For a call whose result nobody will read: it runs on, and keeps no output or picture. */
void session_drop_output(SessionCall *call);
/* Says that up to `size` bytes of `data` have been passed on. */
void session_acknowledge(SessionCall *call, size_t size);
/* Returns false once so much waits that the caller should hold back until `drained`. */
bool session_send(SessionCall *call, const void *bytes, size_t size);
void session_send_end(SessionCall *call);

typedef enum OutputForm {
    OUTPUT_BINARY, /* the first 8 MiB of each stream */
    OUTPUT_TEXT,   /* the same, counted as escaped in JSON; `data` never gets part of a UTF-8 sequence */
    OUTPUT_TAIL,   /* the last SHELL_TAIL_BYTES of each stream; `data` gets stdout alone */
} OutputForm;

/* With a `data` handler the output has no limit, and the result holds only what that was not given, even after a
 * failure. */
SessionCall *session_exec(const Session *session, const GuestCommand *command, OutputForm form,
                          const SessionHandlers *handlers);

enum {
    ENTRY_NAME_SIZE = 1024
};

/* A file comes through `opened` and `data`, and a folder as the result's `entries`. */
SessionCall *session_read_file(const Session *session, const GuestFile *file, const SessionHandlers *handlers);
/* Send once it is `opened`. The file appears whole after session_send_end, or not at all. */
SessionCall *session_write_file(const Session *session, const GuestFile *file, const SessionHandlers *handlers);
/* The permissions of the file that session_read_file has `opened`, or -1 if the guest does not say. */
int session_file_mode(const SessionCall *call);
/* The same two for all that is in a folder, as the stream of tree.h. After writing, the result's first `output` names
 * what was left out, in the form of WIRE_LEFT_OUT_BYTES_MAX. */
SessionCall *session_read_folder(const Session *session, const GuestFile *folder, const SessionHandlers *handlers);
SessionCall *session_write_folder(const Session *session, const GuestFile *folder, const SessionHandlers *handlers);
/* A connection to a port on the guest's loopback. Done when the far side has sent all that it will. */
SessionCall *session_connect(const Session *session, int port, const SessionHandlers *handlers);
/* The same to a terminal. */
SessionCall *session_open_terminal(const Session *session, const GuestTerminal *terminal,
                                   const SessionHandlers *handlers);
SessionCall *session_read_accessibility(const Session *session, const GuestTree *tree, const SessionHandlers *handlers);

/* First waits up to `settle_ms` for the desktop to come to rest. It works even if the guest hangs. */
SessionCall *session_screenshot(const Session *session, const Shot *shot, int settle_ms,
                                const SessionHandlers *handlers);

enum {
    ACTIONS_MAX = 256
};

typedef struct ActionBatch {
    json_t *actions; /* a list of at most ACTIONS_MAX, unchecked, in the forms of docs/desktop.md; kept by reference */
    Point screen;    /* its size, in case the guest does not say */
    int width;       /* of the pictures, whose pixels the coordinates count; 0 for the screen's own */
    int grid;        /* if not 0, coordinates run from 0 to this instead */
    int settle_ms;
    bool ends_with_screenshot;
    bool ends_with_wait; /* for the desktop to come to rest, even without a screenshot */
} ActionBatch;

/* Checks all the actions, then plays them in order, as far as the first that the display does not take. */
SessionCall *session_act(const Session *session, const ActionBatch *batch, const SessionHandlers *handlers);
