/* The spares: machines that no desktop has yet. pool.h decides, and this carries it out on the event loop.
 *
 * A spare does not lock its image's build, so it blocks no deletion; the start that takes it does. */
#pragma once

#include "host.h"

Spares *spares_new(Host *host, size_t limit);
/* The spares' machines must have ended. */
void spares_free(Spares *spares);

/* Drops every spare, and makes them again if libvirt can be reached. The first call starts filling the pool, with the
 * image "default" until starts show what is wanted. */
void spares_renew(Spares *spares);

/* Notes a start from `source`, whose base is `base`, and takes a machine that can serve it out of the pool. Returns
 * NULL if there is none. `reusable` says that more starts from it are likely. */
Machine *spares_take(Spares *spares, const Source *source, const char *base, bool reusable);
/* Has spares made for `source` as if it had just been started from. */
void spares_expect(Spares *spares, const Source *source, const char *base);
/* Has these copies wait before any other spare, until they are all forgotten. */
void spares_keep_ready(Spares *spares, const ReadyCopies *copies, const char *base);
void spares_forget_ready(Spares *spares);
/* Drops what was made from an image build. */
void spares_forget_build(Spares *spares, const char *image_id);
/* Drops what was made from a snapshot. Its blank spares go to `base`, that of the snapshot `heir` on the same build, or
 * if that is empty, of the build itself. */
void spares_forget_snapshot(Spares *spares, const Source *gone, const char *heir, const char *base);

/* These enclose each start and capture, which refilling must not slow. */
void spares_begin_work(Spares *spares);
void spares_end_work(Spares *spares, bool succeeded);

/* Has the pool look at the host's memory again soon, and returns what dropping all spares would free. */
int64_t spares_check_memory(Spares *spares);
