/* The spares: machines that no desktop has yet. pool.h decides, and this carries it out on the event loop.
 *
 * A spare holds no image build, so it stands in the way of no deletion; the start that takes it does. */
#pragma once

#include "host.h"

Spares *spares_new(Host *host, size_t limit);
/* The spares' machines must have ended. */
void spares_free(Spares *spares);

/* Starts filling the pool, with the image "default" until starts show what is wanted. */
void spares_open(Spares *spares);
/* Drops every spare. They are made again if libvirt can be reached. */
void spares_renew(Spares *spares);

/* Notes a start from `source`, and takes a machine that can serve it out of the pool. Returns NULL if there is none. */
Machine *spares_take(Spares *spares, const Source *source);
/* Drops what was made from a snapshot, or with none named, from an image build. */
void spares_forget(Spares *spares, const Source *source);

/* These enclose each start and capture, which refilling must not slow. */
void spares_begin_work(Spares *spares);
void spares_end_work(Spares *spares, bool succeeded);

void spares_note_ready(Spares *spares, const Machine *machine);
/* For any machine. */
void spares_note_end(Spares *spares, const Machine *machine);

/* What dropping them all would free. Drops them soon if memory is short. */
int64_t spares_memory_mib(Spares *spares);
