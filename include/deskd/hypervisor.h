/* All that the supervisor knows about virtual machines. src/vm implements it on libvirt; the tests have a fake.
 *
 * A *machine* is one QEMU process. A *snapshot* is the captured contents of a machine; a saved state, a published
 * image and the moment of a fork are all snapshots. The supervisor names both, and it alone says which should exist:
 * whatever it does not ask for after a restart is swept away.
 *
 * Everything here is called on the event loop's thread and returns without waiting or touching the disk, except
 * for the calls that are made at start-up, which come before the loop runs. A `done` callback runs exactly
 * once, on that thread, and except for sync_images never from inside a call on this interface. Its `error` is NULL on
 * success; otherwise the code is one of
 *
 *   ECANCELED  the machine was killed or died meanwhile
 *   ENOTCONN   libvirt cannot be reached
 *   ENOSPC     the host's disk is full
 *   ENOEXEC    the source is damaged or does not fit this host, so that a second try is useless
 *   EBADMSG    an archive is damaged, or is not what it says
 *   any other  the machine failed */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <deskd/error.h>
#include <deskd/image.h>
#include <deskd/network.h>
#include <deskd/screen.h>

typedef struct ArchiveRecord ArchiveRecord;
typedef struct Guest Guest;
typedef struct Hypervisor Hypervisor;
typedef struct OpenArchive OpenArchive;

/* What a machine starts from: a snapshot taken on an image, or with `snapshot` empty, the warm image itself. */
typedef struct Source {
    char image_id[ID_SIZE];
    char snapshot[ID_SIZE];
    bool is_pause; /* it is started from once, by the desktop that it was taken of */
} Source;

/* How many restored copies of a source are to wait. */
typedef struct ReadyCopies {
    Source source;
    int64_t count;
} ReadyCopies;

typedef enum CaptureKind {
    CAPTURE_TRANSIENT,
    CAPTURE_DURABLE, /* it survives a crash of the host */
    CAPTURE_IMAGE,   /* durable, and made to be started from often: it shares its layers, and gets spares at once */
} CaptureKind;

typedef struct HostRoom {
    int64_t memory_total_mib;
    int64_t memory_available_mib;
    int64_t disk_available_mib;
} HostRoom;

/* A running machine or a snapshot that was there at start-up. */
typedef struct Found {
    char id[ID_SIZE];
    char *description;  /* the last that `describe` wrote, or NULL */
    Image image;        /* the build that it is on */
    Error damage;       /* why `image` is not known, unless the code is 0 */
    int64_t size_bytes; /* these two are a snapshot's */
    int64_t made_at_ms;
} Found;

typedef void (*HypervisorDone)(void *context, const Error *error);
typedef void (*CaptureDone)(void *context, int64_t size_bytes, const Error *error);
typedef void (*ArchiveOpened)(void *context, OpenArchive *archive, const Error *error);

struct Hypervisor {
    /* "kvm" or "tcg". */
    const char *accel;

    /* Set by the supervisor. Reports that a started or adopted machine ended without being killed, and is already
     * cleaned up. The code of `cause` is ESHUTDOWN if the guest powered off, the one cause that is its own doing. */
    void (*on_machine_ended)(void *listener, const char *machine, const Error *cause);
    /* Reports each measurement of the disk: `room` and `machine_bytes` have new figures. */
    void (*on_disk_measured)(void *listener);
    /* Reports that the host could not do a write of this machine, which is now frozen as if by `set_frozen`. The guest
     * has seen no error, and the write is tried again when it is thawed. */
    void (*on_write_held)(void *listener, const char *machine);
    /* Reports that `take_network_bytes` has news of this machine: at once if it has used up its allowance, and
     * otherwise at most once a second. */
    void (*on_network_used)(void *listener, const char *machine);
    void *listener;
    /* Set by the supervisor. A capture fails with ENOSPC rather than leave less than this free, counting all that other
     * captures and starts have yet to write. A start, which may be a reset that frees more, may go down to half. */
    int64_t disk_reserve_mib;

    /* Whether libvirt is connected. Adopting, killing and the guest channel work without it. */
    bool (*available)(Hypervisor *self);
    /* Costs next to nothing. The memory was measured in the last 20 ms, and the disk about a second ago at most. */
    void (*room)(Hypervisor *self, HostRoom *room);
    /* The disk is measured every second. This brings the next measurement forward, if guests could write
     * `slack_bytes` before it. */
    void (*watch_disk)(Hypervisor *self, int64_t slack_bytes);
    /* This machine's part of the disk, as last measured: what it has written, and its share of the layers that only
     * machines still hold. 0 if it is unknown. A started or adopted machine has been measured. */
    int64_t (*machine_bytes)(Hypervisor *self, const char *machine);
    /* By how much its writes have grown its files since it was started or adopted, as last measured. Unlike its part of
     * the disk, this never falls, and a layer that changes hands does not move it. 0 if it is unknown. */
    int64_t (*written_bytes)(Hypervisor *self, const char *machine);
    /* The size that its capture gave, also after a restart once it is swept, less the layers that it shares with the
     * snapshot `other`, which may be empty. 0 if it is unknown. */
    int64_t (*snapshot_bytes)(Hypervisor *self, const char *snapshot, const char *other);

    /* The images are records in memory, which follow their folder a moment behind. This is done once they show all
     * that was in the folder, and every removal that was asked for, when it was called. It cannot fail. If they
     * already do, as is usual, it calls `done` before it returns. */
    void (*sync_images)(Hypervisor *self, HypervisorDone done, void *context);
    /* The newest build of `name`, which no rebuild removes for the next 10 s. Fails with ENOENT if there is none. A
     * damaged image is filled in, and fails with its `damage`. */
    int (*find_image)(Hypervisor *self, const char *name, Image *image, Error *error);
    /* The images that are ready, sorted by name, for the caller to free. */
    int (*list_images)(Hypervisor *self, Image **images, size_t *count, Error *error);
    /* Done when the name and its record are gone; its builds go soon after. Fails with ENOENT if there is no such
     * name, and with EBUSY, changing nothing, if a machine of a running daemon or a snapshot of any uses one of its
     * builds. */
    void (*remove_image)(Hypervisor *self, const char *name, HypervisorDone done, void *context);

    /* Done when the guest takes commands, with `hostname`, a new machine-id, fresh randomness and the right time;
     * from a pause, with the time alone. A failed start leaves nothing behind. Its first deadline, as for set_deadline,
     * is `deadline_in_ms` from now. */
    void (*start)(Hypervisor *self, const char *machine, const Source *source, const char *hostname,
                  int64_t deadline_in_ms, HypervisorDone done, void *context);
    /* Pauses the machine briefly and captures it; one capture of a machine at a time. A failure leaves no snapshot, and
     * the machine running if it can. */
    void (*capture)(Hypervisor *self, const char *machine, const char *snapshot, CaptureKind kind, CaptureDone done,
                    void *context);
    /* Has a transient snapshot survive a crash of the host too. The caller holds it until this is done. */
    void (*flush)(Hypervisor *self, const char *snapshot, HypervisorDone done, void *context);
    /* Spends the spares on these first, in place of the last call's. If they ask for more than there are, each gets one
     * in turn. */
    void (*keep_ready)(Hypervisor *self, const ReadyCopies *wanted, size_t count);
    /* Stops a started or adopted machine's processors, or lets them go on. Its screen can still be read, and calls to
     * its guest wait without running out of time. No capture and no return of libvirt thaws it. */
    void (*set_frozen)(Hypervisor *self, const char *machine, bool frozen);
    /* A started or adopted machine stops running by itself `in_ms` from now, whether or not deskd is there. Replaces
     * the last call, also that of an earlier daemon, and lets a machine go on that has stopped for it, in time for a
     * capture that is asked for next. Costs
     * nothing if the moment has hardly moved. Does nothing to a machine that an older deskd launched without a
     * deadline. */
    void (*set_deadline)(Hypervisor *self, const char *machine, int64_t in_ms);

    /* What a starting, started or adopted machine may reach from now on. Connections that it no longer allows end. A
     * new machine has "none" and no allowance: call this and the next right after `start`, and both hold before its
     * guest runs. Its start fails if it is then to have a network and its gateway cannot run. An adopted machine has
     * what the earlier daemon gave it, or else nothing. The four calls here do nothing to a machine without a network
     * device, and cost next to nothing. */
    void (*set_network)(Hypervisor *self, const char *machine, const Network *network);
    /* How many bytes it may move beyond those that have been taken; INT64_MAX for any number. Having moved them, it
     * waits for more. With 0, its connections end and new ones are refused. */
    void (*allow_network_bytes)(Hypervisor *self, const char *machine, int64_t bytes);
    /* What it has moved, in both directions, since the last call, also that of an earlier daemon. It answers until the
     * loop's next turn for a machine that was just killed or reported as ended. */
    int64_t (*take_network_bytes)(Hypervisor *self, const char *machine);
    /* Its latest lookups that failed and its latest connections, newest first, for the caller to free. */
    ConnectionRecord *(*connections)(Hypervisor *self, const char *machine, size_t *count);
    /* Whether a started or adopted machine can have a network. Fails with ENODEV if it has no device, and otherwise
     * with the reason why its gateway cannot be started. */
    int (*check_network)(Hypervisor *self, const char *machine, Error *error);
    /* For every machine, from now on. The daemon calls it before any is adopted, and at each reload. */
    void (*set_network_settings)(Hypervisor *self, const NetworkSettings *settings);

    /* Kills QEMU now, whatever it is doing, and removes its domain and files soon after. Unknown names are ignored. */
    void (*kill)(Hypervisor *self, const char *machine);
    /* Removes a snapshot that no start is reading. Machines and other snapshots made from it are unharmed. */
    void (*discard)(Hypervisor *self, const char *snapshot);

    /* Archives travel through `socket`, which blocks and stays the caller's. To stop one, shut its other end down.
     *
     * Writes `source`, whose snapshot the caller holds. After a failure, no import accepts what was written. */
    void (*export_archive)(Hypervisor *self, const ArchiveRecord *record, const Source *source, bool with_build,
                           int socket, HypervisorDone done, void *context);
    /* Reads the header, and fails if this host could not run what it describes. After a success, close the archive. */
    void (*open_archive)(Hypervisor *self, int socket, ArchiveOpened done, void *context);
    /* Reads and checks the rest, and durably stores what the host lacks. Its snapshot gets the name `snapshot`, or if
     * that is empty is only checked. A build that is new here belongs to the workspace `owner`, or if that is empty to
     * the host. It has no name, and goes once the archive is closed and nothing needs it. A failure leaves nothing. */
    void (*unpack_archive)(Hypervisor *self, OpenArchive *archive, const char *snapshot, const char *owner,
                           HypervisorDone done, void *context);
    void (*close_archive)(Hypervisor *self, OpenArchive *archive);
    /* Whether a durable snapshot has the `contents` of an OpenArchive. */
    bool (*snapshot_has)(Hypervisor *self, const char *snapshot, const char *contents);
    /* Done when `name` durably means the build of an archive that is unpacked and still open. */
    void (*name_image)(Hypervisor *self, const char *name, const char *build, HypervisorDone done, void *context);

    /* Soon after, stores a text beside a snapshot or a started machine, in place of the last. A failure is logged. */
    void (*describe)(Hypervisor *self, const char *id, const char *text);

    /* At start-up: the running machines, and the snapshots that are described or whole and durable. The caller frees
     * the list and its descriptions. */
    Found *(*survey)(Hypervisor *self, size_t *count);
    /* At start-up: whether a durable snapshot is missing because it was discarded, and not just out of reach. */
    bool (*was_discarded)(Hypervisor *self, const char *snapshot);
    /* At start-up: takes back a machine from before. Returns false if its QEMU is gone. With `resume`, one that a
     * capture left paused runs again; without, a paused one stays so, also when libvirt comes back. */
    bool (*adopt)(Hypervisor *self, const char *machine, bool resume);
    /* Whether the data folder is a copy, and the machine the original's. Then no call here touches it. */
    bool (*is_disowned)(Hypervisor *self, const char *machine);
    /* At start-up, after adopting: removes every machine that was not adopted and every snapshot not listed. */
    void (*sweep)(Hypervisor *self, const char *const *snapshots, size_t count);

    /* The channel to a started or adopted machine. It is freed when the machine ends, which fails its calls. */
    Guest *(*guest)(Hypervisor *self, const char *machine);
    void (*screenshot)(Hypervisor *self, const char *machine, const Shot *shot, ScreenshotDone done, void *context);
};
