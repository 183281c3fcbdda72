/* Which spares to keep, when to make and drop them, and which may serve a start. Pure: time and free memory are
 * arguments, and spares.c does what is decided here.
 *
 * A *blank* spare is a QEMU that waits for a state. It serves any source on its base, and no other: that would load
 * without an error and corrupt the guest. A *restored* spare has been loaded from one source and serves only that.
 * The copies that were asked to be ready come first. Then up to a quarter of the pool is restored from the sources used
 * last, and up to half from those that are used again and again. The rest mirrors the bases of the last starts. */
#pragma once

#include <deskd/hypervisor.h>

#include "vm/files/layer.h"

enum {
    POOL_RESERVE_MIB = 1024,  /* with less available, spares are dropped */
    POOL_HEADROOM_MIB = 512,  /* above the reserve, for one to be made */
    POOL_QUIET_MS = 250,      /* left to each started desktop for its first command */
    POOL_QUIET_MAX_MS = 2000, /* however many were started */
    POOL_PATIENCE_MS = 2000,  /* after being short for so long, the pool refills even during starts */
    POOL_RETRY_MS = 1000,
    POOL_MAX_FAILURES = 3, /* in a row; then nothing is made until a start succeeds */
};

typedef struct SpareKind {
    char base[CHECKSUM_SIZE]; /* names an image build, and so its hardware, and the shared layers on it */
    Source source;            /* for a blank spare, any source on that base */
    bool restored;
} SpareKind;

typedef struct Spare {
    char id[ID_SIZE];
    SpareKind kind;
    bool ready;
    bool orphaned; /* its source is gone */
    int64_t memory_mib;
} Spare;

typedef struct KindList {
    SpareKind *items; /* latest first */
    size_t count;
    size_t capacity;
} KindList;

typedef struct Pool {
    size_t limit;
    size_t at_once; /* the most that are in the making */
    Spare *spares;
    size_t count;
    KindList ready; /* a restored kind for each copy: all sources' first copies, then their second, and so on */
    KindList recent_sources; /* restored kinds, all different */
    KindList history;        /* a kind for each start, restored if more were likely */
    KindList wanted;         /* as of the last decision */
    unsigned work;           /* starts and captures under way */
    int64_t quiet_at_ms;
    int64_t overdue_at_ms; /* 0 unless the pool is short */
    unsigned failures;
} Pool;

typedef enum PoolAction {
    POOL_REST, /* until something is noted */
    POOL_WAIT, /* until `at_ms` */
    POOL_MAKE, /* a spare of `kind` */
    POOL_DROP, /* the spare `id` */
} PoolAction;

typedef struct PoolDecision {
    PoolAction action;
    int64_t at_ms;
    SpareKind kind;
    const char *id; /* points into the pool */
} PoolDecision;

void pool_init(Pool *pool, size_t limit, size_t at_once);
void pool_release(Pool *pool);

/* Notes a start from `kind->source`; `kind->restored` says that more are likely. */
void pool_note_start(Pool *pool, const SpareKind *kind);
/* Adds `count` copies of a restored kind to those that are to be ready. */
void pool_keep_ready(Pool *pool, const SpareKind *kind, size_t count);
/* Notes that a snapshot is gone, or with none named, an image. `successor` is the blank kind that takes its place: that
 * of the image, or of another snapshot on the same base. */
void pool_forget(Pool *pool, const Source *source, const SpareKind *successor);

/* Nothing is made during a start or capture, nor just after, until the pool is overdue. */
void pool_begin_work(Pool *pool);
void pool_end_work(Pool *pool, bool succeeded, int64_t now_ms);

/* The next thing to do. After making or dropping a spare, ask again. */
PoolDecision pool_decide(Pool *pool, int64_t now_ms, int64_t available_mib);

void pool_add(Pool *pool, const char *id, const SpareKind *kind);
void pool_note_ready(Pool *pool, const char *id, int64_t memory_mib);
/* These two ignore an unknown id, for which the second returns false. */
void pool_remove(Pool *pool, const char *id);
bool pool_note_failure(Pool *pool, const char *id, int64_t now_ms);

/* The spare that is furthest along for a start from `wanted->source`, or NULL. It may still be in the making. */
const Spare *pool_choose(const Pool *pool, const SpareKind *wanted);

int64_t pool_memory_mib(const Pool *pool);
