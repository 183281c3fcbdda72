#include "operation.h"

#include <errno.h>

#include <deskd/memory.h>

void *operation_new(Supervisor *supervisor, size_t size, Resource *subject, Reply reply)
{
    Operation *operation = memory_zeroed(1, size);
    operation->supervisor = supervisor;
    operation->reply = reply;
    operation->subject = subject;
    if (subject)
        supervisor_begin_use(supervisor, subject);
    TAILQ_INSERT_TAIL(&supervisor->operations, operation, link);
    return operation;
}

void operation_add_result(Operation *operation, Resource *resource)
{
    operation->results = memory_grow(operation->results, operation->result_count, sizeof(Resource *));
    operation->results[operation->result_count++] = resource;
    supervisor_begin_use(operation->supervisor, resource);
}

void operation_free(Operation *operation)
{
    TAILQ_REMOVE(&operation->supervisor->operations, operation, link);
    free(operation->results);
    free(operation->text);
    json_decref(operation->json);
    free(operation);
}

void reply_refusal(Reply reply, const Refusal *refusal, const Resource *about)
{
    const Record *record = refusal->code == REFUSAL_GONE && about ? &about->record : NULL;
    reply.done(reply.context, &(Outcome){refusal, &record, record ? 1 : 0});
}

static void ignore(void *context, const Outcome *outcome)
{
}

Reply reply_to_nobody(void)
{
    return (Reply){.done = ignore};
}

bool reply_unless_changeable(const Supervisor *supervisor, Reply reply)
{
    Refusal refusal;
    if (supervisor_takes_changes(supervisor, &refusal))
        return false;
    reply_refusal(reply, &refusal, NULL);
    return true;
}

void reply_once_committed(Supervisor *supervisor, Reply reply)
{
    operation_conclude(operation_new(supervisor, sizeof(Operation), NULL, reply));
}

/* Failure */

static bool is_still_open(Operation *operation, Resource *resource)
{
    const Record *record = &resource->record;
    if (!operation->refusal.code && record->status == STATUS_CLOSED) {
        record_is_ready(record, &operation->refusal);
        operation->gone = resource;
        if (record->close_cause == CLOSE_FAILURE)
            operation->refusal.code = REFUSAL_DESKTOP_FAILED;
    }
    return !operation->refusal.code;
}

bool operation_is_intact(Operation *operation)
{
    for (size_t i = 0; i < operation->result_count; i++)
        is_still_open(operation, operation->results[i]);
    return !operation->refusal.code;
}

void operation_fail(Operation *operation, const char *verb, const Error *error)
{
    if (!operation_is_intact(operation))
        return;
    RefusalCode code = error->code == ENOSPC     ? REFUSAL_OVERLOADED
                       : error->code == ENOTCONN ? REFUSAL_UNAVAILABLE
                       : error->code == ENOEXEC  ? REFUSAL_CONFLICT
                                                 : REFUSAL_DESKTOP_FAILED;
    refuse(&operation->refusal, code, "could not %s: %s", verb, error->message);
    if (code == REFUSAL_OVERLOADED)
        operation->refusal.excess = (Excess){.level = LEVEL_HOST, .limit = "disk"};
}

static void fail_to_commit(Operation *operation, const Error *error)
{
    if (!operation->refusal.code)
        refuse(&operation->refusal, REFUSAL_UNAVAILABLE, "this could not be recorded (%s). %s", error->message,
               operation->undo ? "It was undone; try again later." : "It holds, and deskd keeps trying to record it.");
}

void operation_close_results(Operation *operation)
{
    for (size_t i = 0; i < operation->result_count; i++)
        resource_close(operation->supervisor, operation->results[i], CLOSE_FAILURE, "failed: %s",
                       operation->refusal.message);
}

/* Waiting */

static void go_on(Operation *operation)
{
    if (operation_is_intact(operation))
        operation->next(operation);
    else
        operation_conclude(operation);
}

static void on_step_committed(void *context, const Error *error)
{
    if (error)
        fail_to_commit(context, error);
    go_on(context);
}

void operation_commit(Operation *operation, Step next)
{
    operation->next = next;
    journal_wait(operation->supervisor, on_step_committed, operation);
}

static void begin_turn(Operation *operation)
{
    is_still_open(operation, operation->turn_of);
    go_on(operation);
}

void operation_take_turn(Operation *operation, Resource *desktop, Step next)
{
    operation->next = next;
    operation->turn_of = desktop;
    TAILQ_INSERT_TAIL(&desktop->turns, operation, turn_link);
    if (TAILQ_FIRST(&desktop->turns) == operation)
        begin_turn(operation);
}

static void end_turn(Operation *operation)
{
    Resource *desktop = operation->turn_of;
    if (!desktop)
        return;
    operation->turn_of = NULL;
    TAILQ_REMOVE(&desktop->turns, operation, turn_link);
    if (!TAILQ_EMPTY(&desktop->turns))
        begin_turn(TAILQ_FIRST(&desktop->turns));
}

/* Capturing */

static void on_captured(void *context, int64_t size_bytes, const Error *error)
{
    Operation *operation = context;
    supervisor_catch_up(operation->supervisor);
    operation->captured_bytes = size_bytes;
    if (is_still_open(operation, operation->subject) && error)
        operation_fail(operation, "capture the desktop", error);
    end_turn(operation);
    operation->next = operation->after_capture;
    go_on(operation);
}

static void capture(Operation *operation)
{
    Hypervisor *hypervisor = operation->supervisor->hypervisor;
    const Episode *episode = &operation->subject->record.episode;
    for (size_t i = 0; i < operation->result_count; i++)
        operation->results[i]->record.captured_at = (Moment){episode->id, episode->steps};
    hypervisor->capture(hypervisor, operation->subject->record.machine, operation->snapshot, operation->is_durable,
                        on_captured, operation);
}

static void queue_for_capture(Operation *operation)
{
    operation_take_turn(operation, operation->subject, capture);
}

void operation_capture(Operation *operation, const char *snapshot, bool durable, Step next)
{
    TEXT_COPY(operation->snapshot, snapshot);
    operation->is_durable = durable;
    operation->after_capture = next;
    operation_commit(operation, queue_for_capture);
}

/* Concluding */

static const Record **result_records(const Operation *operation)
{
    const Record **records = memory_zeroed(operation->result_count, sizeof(Record *));
    for (size_t i = 0; i < operation->result_count; i++)
        records[i] = &operation->results[i]->record;
    return records;
}

static void reply_and_free(void *context, const Error *error)
{
    Operation *operation = context;
    if (operation->finish)
        operation->finish(operation);
    end_turn(operation);
    snapshot_let_go(operation->supervisor, operation->snapshot);

    if (operation->refusal.code) {
        reply_refusal(operation->reply, &operation->refusal, operation->gone);
    } else {
        AUTO_FREE const Record **records = result_records(operation);
        operation->reply.done(operation->reply.context, &(Outcome){NULL, records, operation->result_count});
    }

    if (operation->subject)
        supervisor_end_use(operation->supervisor, operation->subject);
    for (size_t i = 0; i < operation->result_count; i++)
        supervisor_end_use(operation->supervisor, operation->results[i]);
    operation_free(operation);
}

static void on_success_committed(void *context, const Error *error)
{
    Operation *operation = context;
    if (!error) {
        reply_and_free(operation, NULL);
        return;
    }
    if (operation->reply.receipt && operation->undo)
        journal_write(operation->supervisor, CHANGE_RECEIPT_REVOKED, operation->reply.receipt, NULL);
    fail_to_commit(operation, error);
    operation_conclude(operation);
}

static void write_receipt(const Operation *operation)
{
    const Reply *reply = &operation->reply;
    AUTO_FREE const Record **records = result_records(operation);
    Receipt receipt = *reply->receipt;
    receipt.created_at_ms = operation->supervisor->now_ms;
    journal_write(operation->supervisor, CHANGE_RECEIPT, &receipt,
                  reply->answer(reply->context, &(Outcome){NULL, records, operation->result_count}));
}

void operation_conclude(Operation *operation)
{
    bool failed = operation->refusal.code != REFUSAL_NONE;
    if (failed && operation->undo)
        operation->undo(operation);
    if (!failed && operation->reply.receipt)
        write_receipt(operation);
    journal_wait(operation->supervisor, failed ? reply_and_free : on_success_committed, operation);
}

void operation_conclude_regardless(Operation *operation)
{
    journal_wait(operation->supervisor, reply_and_free, operation);
}
