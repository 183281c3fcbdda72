#include "spares.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/param.h>
#include <sys/sysinfo.h>

#include <deskd/log.h>
#include <deskd/memory.h>
#include <deskd/timestamp.h>

#include "machine.h"
#include "pool.h"

struct Spares {
    Host *host;
    Pool pool;
    sd_event_source *timer; /* NULL until the pool starts filling */
    sd_event_source *pressure;
};

static void drop(Spares *spares, const char *id)
{
    Machine *machine = machine_find(spares->host, id);
    pool_remove(&spares->pool, id);
    machine_end(machine, &(Error){ECANCELED, "the spare was dropped"});
}

static SpareKind image_kind(const char *image_id)
{
    SpareKind kind = {0};
    TEXT_COPY(kind.base, image_id);
    TEXT_COPY(kind.source.image_id, image_id);
    return kind;
}

static void review_at(Spares *spares, int64_t at_ms)
{
    sd_event_source_set_time(spares->timer, (uint64_t)at_ms * 1000);
    sd_event_source_set_enabled(spares->timer, SD_EVENT_ONESHOT);
}

/* Never at once, since the caller may be in the middle of something. */
static void review_soon(Spares *spares)
{
    if (spares->timer)
        review_at(spares, 0);
}

static void on_ready(Machine *machine)
{
    Spares *spares = machine->host->spares;
    pool_note_ready(&spares->pool, machine->id, process_own_memory_mib(&machine->qemu.process));
    review_soon(spares);
}

static void on_end(Machine *machine)
{
    Spares *spares = machine->host->spares;
    if (pool_note_failure(&spares->pool, machine->id, clock_ms(CLOCK_MONOTONIC)) && !spares->host->closing)
        log_message(LOG_WARNING, "lost the spare %s: %s", machine->id, machine->ending.message);
    review_soon(spares);
}

static void make(Spares *spares, const SpareKind *kind)
{
    char id[ID_SIZE];
    id_new(ID_MACHINE, id);
    SpareKind image = image_kind(kind->source.image_id);
    Machine *machine;
    Error error;
    if (machine_new(spares->host, id, &machine, &error) < 0) {
        log_message(LOG_INFO, "keeping no spares of %s: %s", kind->source.image_id, error.message);
        spares_forget_build(spares, kind->source.image_id);
        return;
    }
    machine->on_end = on_end;
    pool_add(&spares->pool, id, kind);
    bool needs_snapshot = kind->restored || !text_equal(kind->base, image.base);
    start_spare(machine, needs_snapshot ? &kind->source : &image.source, kind->restored, on_ready);
}

static int review(sd_event_source *source, uint64_t now_us, void *context)
{
    Spares *spares = context;
    int64_t total_mib;
    int64_t available_mib;
    process_host_memory_mib(&total_mib, &available_mib);
    PoolDecision decision = pool_decide(&spares->pool, clock_ms(CLOCK_MONOTONIC), available_mib);
    if (decision.action == POOL_WAIT) {
        review_at(spares, decision.at_ms);
    } else if (decision.action == POOL_DROP) {
        drop(spares, decision.id);
        review_soon(spares);
    } else if (decision.action == POOL_MAKE && connection_is_up(spares->host->connection)) {
        make(spares, &decision.kind);
        review_soon(spares);
    }
    return 0;
}

static int on_pressure(sd_event_source *source, int fd, uint32_t events, void *context)
{
    if (events & EPOLLERR)
        sd_event_source_set_enabled(source, SD_EVENT_OFF);
    review_soon(context);
    return 0;
}

/* Desktops grow between admissions too. Where the kernel cannot tell us, its OOM killer takes the spares first. */
static void watch_pressure(Spares *spares)
{
    static const char stall[] = "some 50000 2000000"; /* 50 ms in 2 s */
    AUTO_CLOSE int fd = open("/proc/pressure/memory", O_RDWR | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0 || write(fd, stall, sizeof(stall)) < 0 ||
        sd_event_add_io(spares->host->event, &spares->pressure, fd, EPOLLPRI, on_pressure, spares) < 0)
        return;
    sd_event_source_set_io_fd_own(spares->pressure, true);
    take_fd(&fd);
}

Spares *spares_new(Host *host, size_t limit)
{
    Spares *spares = NEW(Spares);
    spares->host = host;
    pool_init(&spares->pool, limit, (size_t)MAX(1, get_nprocs() / 4));
    return spares;
}

void spares_free(Spares *spares)
{
    sd_event_source_disable_unref(spares->timer);
    sd_event_source_disable_unref(spares->pressure);
    pool_release(&spares->pool);
    free(spares);
}

static void start_filling(Spares *spares)
{
    Host *host = spares->host;
    sd_event_add_time(host->event, &spares->timer, CLOCK_MONOTONIC, 0, 1000, review, spares);
    watch_pressure(spares);

    Image image;
    Error ignored;
    if (catalog_find(host->catalog, "default", &image, &ignored) < 0)
        return;
    SpareKind kind = image_kind(image.id);
    kind.restored = true;
    pool_note_start(&spares->pool, &kind);
}

void spares_renew(Spares *spares)
{
    while (spares->pool.count > 0)
        drop(spares, spares->pool.spares[0].id);
    spares->pool.failures = 0;
    if (!spares->timer && spares->pool.limit > 0)
        start_filling(spares);
    review_soon(spares);
}

Machine *spares_take(Spares *spares, const Source *source, const char *base, bool reusable)
{
    SpareKind wanted = {.source = *source, .restored = reusable};
    TEXT_COPY(wanted.base, base);
    pool_note_start(&spares->pool, &wanted);

    for (const Spare *spare; (spare = pool_choose(&spares->pool, &wanted));) {
        Machine *machine = machine_find(spares->host, spare->id);
        if (!spare->ready || !process_has_ended(&machine->qemu.process, 0)) {
            pool_remove(&spares->pool, machine->id);
            return machine;
        }
        drop(spares, machine->id);
    }
    return NULL;
}

void spares_expect(Spares *spares, const Source *source, const char *base)
{
    SpareKind kind = {.source = *source, .restored = true};
    TEXT_COPY(kind.base, base);
    pool_note_start(&spares->pool, &kind);
    review_soon(spares);
}

void spares_keep_ready(Spares *spares, const ReadyCopies *copies, const char *base)
{
    SpareKind kind = {.source = copies->source, .restored = true};
    TEXT_COPY(kind.base, base);
    pool_keep_ready(&spares->pool, &kind, (size_t)copies->count);
    review_soon(spares);
}

void spares_forget_ready(Spares *spares)
{
    spares->pool.ready.count = 0;
    review_soon(spares);
}

void spares_forget_build(Spares *spares, const char *image_id)
{
    SpareKind image = image_kind(image_id);
    pool_forget(&spares->pool, &image.source, &image);
    review_soon(spares);
}

void spares_forget_snapshot(Spares *spares, const Source *gone, const char *heir, const char *base)
{
    SpareKind successor = image_kind(gone->image_id);
    TEXT_COPY(successor.source.snapshot, heir);
    TEXT_COPY(successor.base, base);
    pool_forget(&spares->pool, gone, &successor);
    review_soon(spares);
}

void spares_begin_work(Spares *spares)
{
    pool_begin_work(&spares->pool);
    review_soon(spares);
}

void spares_end_work(Spares *spares, bool succeeded)
{
    pool_end_work(&spares->pool, succeeded, clock_ms(CLOCK_MONOTONIC));
    review_soon(spares);
}

int64_t spares_check_memory(Spares *spares)
{
    review_soon(spares);
    return pool_memory_mib(&spares->pool);
}
