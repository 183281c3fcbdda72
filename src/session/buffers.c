#include <deskd/buffers.h>

#include <malloc.h>
#include <sys/param.h>

#include <deskd/figure.h>
#include <deskd/memory.h>
#include <deskd/text.h>

enum {
    ASSURED_PART = 32, /* of the host's cap */
    /* Once this much has been freed, it is given back to the kernel. */
    TRIM_BYTES = 8 << 20,
    TICK_USEC = 500 * 1000,
};

struct Buffers {
    sd_event *event;
    const BufferCaps *caps;
    Index shares;  /* by workspace, while it has a charge */
    Index waiting; /* charges, under "" */
    size_t bytes;
    size_t peak_bytes; /* since the last trim */
    sd_event_source *tick;
    sd_event_source *resumption;
};

typedef struct Share {
    Buffers *buffers;
    IndexEntry entry;
    size_t charges;
    size_t bytes;
    /* Each keeps its right until it is closed, since an answer that nobody reads still holds what it grew by. */
    const Charge *has_right_of_way;
    const Charge *has_right_to_finish;
} Share;

Buffers *buffers_new(sd_event *event, const BufferCaps *caps)
{
    return memory_duplicate(&(Buffers){.event = event, .caps = caps}, sizeof(Buffers));
}

void buffers_free(Buffers *buffers)
{
    if (!buffers)
        return;
    sd_event_source_disable_unref(buffers->tick);
    sd_event_source_disable_unref(buffers->resumption);
    free(buffers);
}

size_t buffers_held_bytes(const Buffers *buffers, const char *workspace)
{
    const Share *share = index_first(&buffers->shares, workspace);
    return share ? share->bytes : 0;
}

static size_t size_of(const Share *share)
{
    const Buffers *buffers = share->buffers;
    size_t host_max = (size_t)buffers->caps->host_mib << 20;
    size_t left = host_max - MIN(buffers->bytes, host_max);
    return MIN((size_t)buffers->caps->workspace_mib << 20, MAX(left, host_max / ASSURED_PART));
}

static bool claim_right(const Charge **holder, const Charge *charge)
{
    if (!*holder)
        *holder = charge;
    return *holder == charge;
}

/* False if it has to wait. While there is room for all, nobody holds a right. */
static bool claim_room(const Charge *charge)
{
    Share *share = charge->share;
    if (share->bytes < size_of(share) / 4 * 3) {
        share->has_right_of_way = share->has_right_to_finish = NULL;
        return true;
    }
    return (charge->is_finishing && claim_right(&share->has_right_to_finish, charge)) ||
           claim_right(&share->has_right_of_way, charge);
}

static int resume_waiting(sd_event_source *source, void *userdata)
{
    Buffers *buffers = userdata;
    buffers->resumption = sd_event_source_disable_unref(buffers->resumption);
    for (Charge *charge = index_first(&buffers->waiting, ""), *next; charge; charge = next) {
        next = index_next(&charge->waiting);
        if (claim_room(charge)) {
            charge_stop_waiting(charge);
            charge->resume(charge->context);
        }
    }
    return 0;
}

/* In a turn of its own: output is given back just before the answer made from it is charged. */
static void resume_soon(Buffers *buffers)
{
    if (buffers->resumption || index_count(&buffers->waiting, "") == 0)
        return;
    sd_event_add_defer(buffers->event, &buffers->resumption, resume_waiting, buffers);
    (void)memory_checked(buffers->resumption);
}

/* The one with the right of way may be a command that sleeps. So while a share is not full, the right goes to the
 * largest that waits, which frees the most by ending. */
static void pass_right_of_way(Buffers *buffers)
{
    for (Charge *charge = index_first(&buffers->waiting, ""); charge; charge = index_next(&charge->waiting)) {
        Share *share = charge->share;
        const Charge *ahead = share->has_right_of_way;
        if (share->bytes < size_of(share) && (!ahead || !ahead->waiting.group || charge->bytes > ahead->bytes))
            share->has_right_of_way = charge;
    }
}

static bool should_trim(const Buffers *buffers)
{
    return buffers->peak_bytes - buffers->bytes >= TRIM_BYTES;
}

static void tick_soon(Buffers *buffers);

static int on_tick(sd_event_source *source, uint64_t usec, void *userdata)
{
    Buffers *buffers = userdata;
    buffers->tick = sd_event_source_disable_unref(buffers->tick);
    if (should_trim(buffers)) {
        /* By itself, malloc gives back only the top of its heap. */
        malloc_trim(0);
        buffers->peak_bytes = buffers->bytes;
    }
    pass_right_of_way(buffers);
    resume_soon(buffers);
    tick_soon(buffers);
    return 0;
}

static void tick_soon(Buffers *buffers)
{
    if (buffers->tick || !(should_trim(buffers) || index_count(&buffers->waiting, "") > 0))
        return;
    sd_event_add_time_relative(buffers->event, &buffers->tick, CLOCK_MONOTONIC, TICK_USEC, 1, on_tick, buffers);
    (void)memory_checked(buffers->tick);
}

void charge_set(Charge *charge, size_t *part, size_t bytes)
{
    Buffers *buffers = charge->share->buffers;
    size_t before = *part;
    *part = bytes;
    charge->bytes = charge->bytes - before + bytes;
    charge->share->bytes = charge->share->bytes - before + bytes;
    buffers->bytes = buffers->bytes - before + bytes;
    buffers->peak_bytes = MAX(buffers->peak_bytes, buffers->bytes);
    if (bytes < before) {
        resume_soon(buffers);
        tick_soon(buffers);
    }
}

/* What other workspaces hold is left out. */
static bool refuse_more(const Share *share, size_t more, Refusal *refusal)
{
    const BufferCaps *caps = share->buffers->caps;
    bool is_own = share->bytes + more > (size_t)caps->workspace_mib << 20;
    Excess excess = {
        .level = is_own ? LEVEL_WORKSPACE : LEVEL_HOST,
        .limit = is_own ? "buffer_mib_per_workspace" : "buffer_mib",
        .max = is_own ? caps->workspace_mib : caps->host_mib,
        .used = (int64_t)(share->bytes >> 20),
        .requested = (int64_t)howmany(more, 1 << 20),
    };
    return refuse_with_advice(
        refusal, REFUSAL_RATE_LIMITED, excess, (LimitSource){LEVEL_HOST, .setting = excess.limit, .is_rate = true},
        "this workspace's requests hold %s MiB of bodies, output and unread answers, and %s %s MiB. Nothing was done; "
        "wait for some to end",
        figure_count(excess.used).text, is_own ? "may hold" : "that is their share of the host's",
        figure_count(excess.max).text);
}

bool charge_try(Charge *charge, size_t *part, size_t bytes, Refusal *refusal)
{
    const Share *share = charge->share;
    size_t more = bytes - MIN(*part, bytes);
    bool is_exempt = charge->is_never_refused || bytes <= CHARGE_SMALL_BYTES || share->bytes == charge->bytes ||
                     share->has_right_of_way == charge;
    if (!is_exempt && more > 0 && share->bytes + more > size_of(share))
        return refuse_more(share, more, refusal);
    charge_set(charge, part, bytes);
    return true;
}

static bool claim_room_or_wait(Charge *charge, void (*resume)(void *context), void *context)
{
    Buffers *buffers = charge->share->buffers;
    if (claim_room(charge)) {
        charge_stop_waiting(charge);
        return true;
    }
    charge->resume = resume;
    charge->context = context;
    if (!charge->waiting.group)
        index_add(&buffers->waiting, "", &charge->waiting, charge);
    tick_soon(buffers);
    return false;
}

bool charge_may_grow(Charge *charge, void (*resume)(void *context), void *context)
{
    charge->is_finishing = false;
    return claim_room_or_wait(charge, resume, context);
}

bool charge_may_finish(Charge *charge, void (*resume)(void *context), void *context)
{
    charge->is_finishing = true;
    return claim_room_or_wait(charge, resume, context);
}

void charge_stop_waiting(Charge *charge)
{
    index_remove(&charge->waiting);
}

void charge_give_way(Charge *charge)
{
    Share *share = charge->share;
    charge_stop_waiting(charge);
    if (share->has_right_of_way == charge)
        share->has_right_of_way = NULL;
    if (share->has_right_to_finish == charge)
        share->has_right_to_finish = NULL;
    resume_soon(share->buffers);
}

void charge_close(Charge *charge)
{
    Share *share = charge->share;
    if (!share)
        return;
    charge_stop_waiting(charge);
    charge_set(charge, &(size_t){charge->bytes}, 0);
    charge_give_way(charge);
    charge->share = NULL;
    if (--share->charges > 0)
        return;
    index_remove(&share->entry);
    free(share);
}

void charge_open(Charge *charge, Buffers *buffers, const char *workspace)
{
    Share *share = index_first(&buffers->shares, workspace);
    if (!share) {
        share = memory_duplicate(&(Share){.buffers = buffers}, sizeof(Share));
        index_add(&buffers->shares, workspace, &share->entry, share);
    }
    share->charges++;
    charge->share = share;
}

bool charge_move(Charge *charge, const char *workspace, Refusal *refusal)
{
    Buffers *buffers = charge->share->buffers;
    if (index_first(&buffers->shares, workspace) == charge->share)
        return true;
    Charge moved = {.is_never_refused = charge->is_never_refused};
    charge_open(&moved, buffers, workspace);
    if (!charge_try(&moved, &(size_t){0}, charge->bytes, refusal)) {
        charge_close(&moved);
        return false;
    }
    charge_close(charge);
    *charge = moved;
    return true;
}
