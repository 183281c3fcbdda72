/* The changes that the database does not have yet.
 *
 * One commit is in flight at a time and takes everything written before it, so a busy daemon shares each fsync among
 * many requests, and all that one callback writes is committed together. A failed batch is tried again with whatever
 * came after it, less two kinds of change: the provisional, and those that the database rejected for good. To take any
 * other change back, write its opposite. */
#pragma once

#include <jansson.h>

#include "../core.h"

void journal_open(Supervisor *supervisor);
void journal_close(Supervisor *supervisor);

void journal_write(Supervisor *supervisor, ChangeKind kind, const void *record, const char *text);
/* Has the last `count` changes dropped if their commit fails. Follow it with journal_wait, to undo them in memory. */
void journal_make_provisional(Supervisor *supervisor, size_t count);
/* Writes the reply's receipt, if it has one. It is provisional if what it tells of is. */
void journal_write_receipt(Supervisor *supervisor, const Reply *reply, const Outcome *outcome, bool is_provisional);
/* Asks for a commit even without a change, to store the time. */
void journal_write_time(Supervisor *supervisor);

/* An event is committed with what it tells of, and readers get it from the database. So none reports something that a
 * crash then undoes, and resuming a stream is the same as following one. Takes `details`. */
void journal_write_event(Supervisor *supervisor, const char *workspace, const char *type, json_t *details);
/* Null for an empty text. */
json_t *event_text(const char *text);

/* Calls `done` with a copy of `data`, possibly at once, when all that was written so far is committed or a commit has
 * failed. After a failure the newest is called first, so that each undo finds things as its own change left them. */
typedef void (*JournalDone)(Supervisor *supervisor, void *data, const Error *error);
void journal_wait(Supervisor *supervisor, JournalDone done, const void *data, size_t size);
/* What to tell a client whose change met that failure. */
void journal_explain_failure(const Error *error, bool is_undone, Refusal *refusal);

/* A position stands for all that was written up to a moment. */
uint64_t journal_position(const Supervisor *supervisor);
bool journal_has_committed(const Supervisor *supervisor, uint64_t position);
/* The changes that are not committed, oldest first; NULL past the last. */
const Change *journal_uncommitted(const Supervisor *supervisor, size_t index);

/* TIMER_COMMIT */
void journal_commit(Supervisor *supervisor);
