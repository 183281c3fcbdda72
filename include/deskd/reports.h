/* Reads that may take long, shared fairly: each owner's run one at a time, beside those of other owners.
 *
 * An owner is a workspace's name, or "" for the operator. Call these on the loop's thread, where their callbacks run
 * too, always later. */
#pragma once

#include <deskd/store_threads.h>

/* store_read in the owner's turn, for an answer of bounded size such as a page of a list. */
void report_read(StoreThreads *threads, const char *owner, ReadWork work, ReadDone done, void *job);

enum {
    SPOOL_PIECE_BYTES = 64 << 10,
    SPOOL_BYTES_MAX = 512 << 20,
};

/* Text of any length in a fixed amount of memory: what outgrows one piece goes to an unnamed file in $TMPDIR or
 * /var/tmp. Starts zeroed. Its functions block, so they are for a worker. */
typedef struct Spool {
    char *piece;
    size_t piece_size;
    bool has_file;
    int fd;
    int64_t size;
    int64_t position; /* of the next byte to deliver */
    Error error;      /* the first failure to write; later writes are dropped */
} Spool;

void spool_write(Spool *spool, const char *bytes, size_t size);
void spool_clear(Spool *spool);

/* An answer of any size. It is written whole to a spool and then delivered piece by piece, so a slow client holds
 * no thread, connection, read transaction or turn. */
typedef struct Report Report;

typedef struct ReportSource {
    int (*write)(Store *reader, void *job, Spool *text, Error *error); /* on a worker; fails if `text` has */
    void (*free)(void *job);                                           /* may be NULL */
    void *job;
} ReportSource;

typedef struct ReportPiece {
    const char *bytes;
    size_t size;
    int64_t report_size;
    bool is_first;
    bool is_last;
} ReportPiece;

/* Gets a piece, or NULL and the error that ends the report. */
typedef void (*ReportTake)(void *context, const ReportPiece *piece, const Error *error);

/* Gives `take` the first piece. Fails if the owner's or the host's undelivered reports leave no room for this one. */
Report *report_start(StoreThreads *threads, const char *owner, ReportSource source, ReportTake take, void *context);
/* Asks for the next piece, once `take` has had one that is not the last. */
void report_continue(Report *report);
/* At any time, even from `take`, which is not called again. Interrupts the work. Accepts NULL. */
void report_free(Report *report);
