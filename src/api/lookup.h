/* Finding what a request is about: in memory while it lives, in the database after. */
#pragma once

#include <deskd/queries.h>
#include <deskd/reports.h>

#include "respond.h"

/* Calls `found` with the caller's live desktop or state, or answers 404 or 410. */
void request_look_up(Request *request, Kind kind, const char *id, TargetFound found);
/* A route's `find`, for the id in its path. */
void find_desktop(Request *request, TargetFound found);
void find_state(Request *request, TargetFound found);

/* Calls `then` once the target, which is in use, has no pause; or answers why it cannot be resumed. */
void request_wake(Request *request, int64_t wait_ms, Priority priority, Handler then);

/* Once the database has all that happened so far, runs `work` on the request's job, then `done` or a 503. */
void request_read(Request *request, ReadLane lane, ReadWork work, Handler done);
/* Has the rows cleared when the request is freed. */
void request_own_rows(Request *request, Rows *rows);

/* Answers with a report of any size, which is written and read off the event loop. Takes `source`. */
void respond_report(Request *request, const char *content_type, ReportSource source);
