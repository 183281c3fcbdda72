#include <deskd/reports.h>

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/param.h>
#include <sys/queue.h>

#include <deskd/memory.h>

#include "database.h"

enum {
    UNDELIVERED_MIB_PER_WORKSPACE = SPOOL_BYTES_MAX >> 20,
    UNDELIVERED_MIB_PER_HOST = 8 * UNDELIVERED_MIB_PER_WORKSPACE,
    STEPS_BETWEEN_CHECKS = 10000,
};

typedef struct Turn {
    TAILQ_ENTRY(Turn) link;
    StoreThreads *threads;
    char owner[NAME_SIZE];
    ReadWork work;
    ReadDone done;
    void *job;
} Turn;

struct Report {
    LIST_ENTRY(Report) link;
    StoreThreads *threads;
    char owner[NAME_SIZE];
    ReportSource source;
    ReportTake take;
    void *context;
    Turn *turn;   /* until the text is written */
    bool is_busy; /* a worker has the spool, or is about to */
    atomic_bool is_freed;
    Spool spool;
    int64_t report_size;
    int64_t held_bytes; /* counted against the bounds on undelivered reports */
};

/* Oldest first. Only each owner's first is with the workers, and its next joins the back of their queue. */
static TAILQ_HEAD(, Turn) turns = TAILQ_HEAD_INITIALIZER(turns);
static LIST_HEAD(, Report) reports;

static Turn *first_turn_of(const char *owner)
{
    Turn *turn = TAILQ_FIRST(&turns);
    while (turn && !text_equal(turn->owner, owner))
        turn = TAILQ_NEXT(turn, link);
    return turn;
}

static int run_turn(Store *reader, void *data, Error *error)
{
    const Turn *turn = data;
    return turn->work(reader, turn->job, error);
}

static void end_turn(void *data, const Error *error)
{
    AUTO_FREE Turn *turn = data;
    TAILQ_REMOVE(&turns, turn, link);
    Turn *next = first_turn_of(turn->owner);
    if (next)
        store_read(next->threads, READ_REPORT, run_turn, end_turn, next);
    turn->done(turn->job, error);
}

static Turn *add_turn(StoreThreads *threads, const char *owner, ReadWork work, ReadDone done, void *job)
{
    Turn *turn = NEW(Turn);
    *turn = (Turn){.threads = threads, .work = work, .done = done, .job = job};
    TEXT_COPY(turn->owner, owner);
    TAILQ_INSERT_TAIL(&turns, turn, link);
    if (turn == first_turn_of(owner))
        store_read(threads, READ_REPORT, run_turn, end_turn, turn);
    return turn;
}

void report_read(StoreThreads *threads, const char *owner, ReadWork work, ReadDone done, void *job)
{
    add_turn(threads, owner, work, done, job);
}

static int move_piece_to_file(Spool *spool, Error *error)
{
    const char *folder = getenv("TMPDIR");
    folder = folder && *folder ? folder : "/var/tmp";
    if (!spool->has_file) {
        AUTO_FREE char *path = text_new("%s/deskd-report-XXXXXX", folder);
        spool->fd = mkostemp(path, O_CLOEXEC);
        spool->has_file = spool->fd >= 0;
        if (!spool->has_file || unlink(path) < 0)
            return error_from_errno(error, "cannot keep the report in %s", folder);
    }
    for (size_t done = 0; done < spool->piece_size;) {
        ssize_t written = write(spool->fd, spool->piece + done, spool->piece_size - done);
        if (written < 0)
            return error_from_errno(error, "cannot keep the report in %s", folder);
        done += (size_t)written;
    }
    spool->piece_size = 0;
    return 0;
}

void spool_write(Spool *spool, const char *bytes, size_t size)
{
    if (!spool->piece)
        spool->piece = memory_resize(NULL, SPOOL_PIECE_BYTES, 1);
    if (spool->size + (int64_t)size > SPOOL_BYTES_MAX)
        error_set(&spool->error, EFBIG, "the report is over the limit of %d MiB. Ask for less time or fewer groups.",
                  SPOOL_BYTES_MAX >> 20);
    while (size > 0 && !spool->error.code) {
        size_t part = MIN(size, SPOOL_PIECE_BYTES - spool->piece_size);
        memcpy(spool->piece + spool->piece_size, bytes, part);
        spool->piece_size += part;
        spool->size += (int64_t)part;
        bytes += part;
        size -= part;
        if (size > 0)
            move_piece_to_file(spool, &spool->error);
    }
}

void spool_clear(Spool *spool)
{
    if (spool->has_file)
        close(spool->fd);
    free(spool->piece);
    *spool = (Spool){0};
}

static int read_piece(Store *reader, void *data, Error *error)
{
    Spool *spool = &((Report *)data)->spool;
    size_t size = (size_t)MIN(spool->size - spool->position, SPOOL_PIECE_BYTES);
    spool->piece = memory_resize(spool->piece, SPOOL_PIECE_BYTES, 1);
    if (!spool->has_file)
        memmove(spool->piece, spool->piece + spool->position, size);
    else if (pread(spool->fd, spool->piece, size, spool->position) != (ssize_t)size)
        return error_set(error, EIO, "cannot read the report back from its temporary file");
    spool->piece_size = size;
    spool->position += (int64_t)size;
    return 0;
}

static int is_freed(void *data)
{
    return ((Report *)data)->is_freed;
}

static int write_report(Store *reader, void *data, Error *error)
{
    Report *report = data;
    Spool *spool = &report->spool;
    sqlite3_progress_handler(reader->db, STEPS_BETWEEN_CHECKS, is_freed, report);
    int result = report->source.write(reader, report->source.job, spool, error);
    sqlite3_progress_handler(reader->db, 0, NULL, NULL);
    if (result < 0 || (spool->has_file && move_piece_to_file(spool, error) < 0))
        return -error->code;
    report->report_size = spool->size - spool->position;
    return read_piece(reader, report, error);
}

/* The operator's reports are not counted, nor are those that fit in one piece. */
static int hold_room(Report *report, Error *error)
{
    if (!*report->owner || !report->spool.has_file)
        return 0;
    int64_t workspace_bytes = report->spool.size;
    int64_t host_bytes = report->spool.size;
    const Report *other;
    LIST_FOREACH (other, &reports, link) {
        workspace_bytes += text_equal(other->owner, report->owner) ? other->held_bytes : 0;
        host_bytes += other->held_bytes;
    }
    bool workspace_is_full = workspace_bytes > (int64_t)UNDELIVERED_MIB_PER_WORKSPACE << 20;
    if (workspace_is_full || host_bytes > (int64_t)UNDELIVERED_MIB_PER_HOST << 20)
        return error_set(error, ENOSPC,
                         "this %s may have %d MiB of reports waiting to be read. Try again once some have been.",
                         workspace_is_full ? "workspace" : "host",
                         workspace_is_full ? UNDELIVERED_MIB_PER_WORKSPACE : UNDELIVERED_MIB_PER_HOST);
    report->held_bytes = report->spool.size;
    return 0;
}

static void deliver(void *data, const Error *error)
{
    Report *report = data;
    const Spool *spool = &report->spool;
    ReportPiece piece = {spool->piece, spool->piece_size, report->report_size, report->turn != NULL,
                         spool->position == spool->size};
    report->turn = NULL;
    report->is_busy = false;
    Error no_room;
    if (report->is_freed)
        report_free(report);
    else if (error || (piece.is_first && hold_room(report, &no_room) < 0))
        report->take(report->context, NULL, error ? error : &no_room);
    else
        report->take(report->context, &piece, NULL);
}

Report *report_start(StoreThreads *threads, const char *owner, ReportSource source, ReportTake take, void *context)
{
    Report *report = NEW(Report);
    *report = (Report){.threads = threads, .source = source, .take = take, .context = context, .is_busy = true};
    TEXT_COPY(report->owner, owner);
    LIST_INSERT_HEAD(&reports, report, link);
    report->turn = add_turn(threads, owner, write_report, deliver, report);
    return report;
}

void report_continue(Report *report)
{
    report->is_busy = true;
    store_read(report->threads, READ_SPOOL, read_piece, deliver, report);
}

static int clear_spool(Store *reader, void *data, Error *error)
{
    spool_clear(&((Report *)data)->spool);
    return 0;
}

static void destroy(void *data, const Error *error)
{
    AUTO_FREE Report *report = data;
    LIST_REMOVE(report, link);
    spool_clear(&report->spool);
    if (report->source.free)
        report->source.free(report->source.job);
}

void report_free(Report *report)
{
    if (!report)
        return;
    report->is_freed = true;
    if (report->turn && report->turn != first_turn_of(report->owner)) {
        TAILQ_REMOVE(&turns, report->turn, link);
        free(report->turn);
    } else if (report->is_busy) {
        return; /* deliver() calls again */
    }
    /* Closing a large unnamed file waits for the disk. */
    if (report->spool.has_file)
        store_read(report->threads, READ_SPOOL, clear_spool, destroy, report);
    else
        destroy(report, NULL);
}
