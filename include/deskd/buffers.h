/* The memory that requests and scripts make deskd hold, counted for each workspace and for the host.
 *
 * A workspace's share is its own cap, or what the host has left if that is less; but whatever the others hold, it has a
 * 32nd of the host's cap. New work is refused past the share. Work that has begun is never cut: it waits once three
 * quarters of the share are taken, which leaves the rest for new requests. One charge of each workspace has the right
 * of way and does not wait, so that those which do cannot wait on each other for ever. That one may be a command that
 * sleeps, so work that is about to finish has a right of way of its own. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <systemd/sd-event.h>

#include <deskd/index.h>
#include <deskd/refusal.h>

enum {
    /* This much is never refused and never waits. It is about what a connection costs anyway, and those are bounded by
     * their number. */
    CHARGE_SMALL_BYTES = 64 << 10
};

/* From the config. */
typedef struct BufferCaps {
    int64_t host_mib;
    int64_t workspace_mib;
} BufferCaps;

typedef struct Buffers Buffers;

/* `caps` is read at each use. */
Buffers *buffers_new(sd_event *event, const BufferCaps *caps);
/* Only once every charge is closed. NULL is ignored. */
void buffers_free(Buffers *buffers);
size_t buffers_held_bytes(const Buffers *buffers, const char *workspace);

/* What one request or script holds. It is the sum of parts, each of which its holder keeps. Starts zeroed. */
typedef struct Charge {
    bool is_never_refused;
    /* The rest is buffers.c's. */
    struct Share *share;
    size_t bytes;
    bool is_finishing;
    IndexEntry waiting;
    void (*resume)(void *context);
    void *context;
} Charge;

/* Callers who have no workspace share the name "". */
void charge_open(Charge *charge, Buffers *buffers, const char *workspace);
/* Moves an open one if the workspace has room for it, as charge_try decides, or else leaves it where it is. */
bool charge_move(Charge *charge, const char *workspace, Refusal *refusal);
/* Gives back all its parts. Does nothing to one that is not open. */
void charge_close(Charge *charge);

/* Makes `*part` of the charge `bytes`, room or not. */
void charge_set(Charge *charge, size_t *part, size_t bytes);
/* The same if there is room, or else a refusal. There is always room for a small charge, for a workspace's only one,
 * and for the one with the right of way. */
bool charge_try(Charge *charge, size_t *part, size_t bytes, Refusal *refusal);

/* Whether work that has begun may take more now. If not, `resume` runs once it may, in a later turn of the loop,
 * and must leave other charges alone. */
bool charge_may_grow(Charge *charge, void (*resume)(void *context), void *context);
/* The same for work that will then be answered soon, whatever the guest's programs do. */
bool charge_may_finish(Charge *charge, void (*resume)(void *context), void *context);
void charge_stop_waiting(Charge *charge);
/* For one that has let go of all that it grew by, and will grow no more. */
void charge_give_way(Charge *charge);
