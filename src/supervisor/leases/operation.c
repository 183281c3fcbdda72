#include "operation.h"

#include <errno.h>
#include <sys/param.h>

#include <deskd/log.h>

#include "internal.h"

/* Longer than any start takes. */
#define FIRST_DEADLINE_MAX_MS (5 * MINUTE_MS)

void *operation_new(Supervisor *supervisor, const OperationKind *kind, Lease *subject, Reply reply)
{
    Operation *operation = memory_zeroed(1, kind->size);
    *operation = (Operation){.kind = kind, .supervisor = supervisor, .reply = reply, .subject = subject};
    if (subject)
        supervisor_begin_use(supervisor, subject);
    TAILQ_INSERT_TAIL(&supervisor->leases->operations, operation, link);
    return operation;
}

void operation_add_result(Operation *operation, Lease *lease)
{
    operation->results = memory_grow(operation->results, operation->result_count, sizeof(Lease *));
    operation->results[operation->result_count++] = lease;
    lease_count_user(operation->supervisor, lease, +1, !operation->kind->is_no_use);
}

void operation_free(Operation *operation)
{
    TAILQ_REMOVE(&operation->supervisor->leases->operations, operation, link);
    if (operation->kind->clear)
        operation->kind->clear(operation);
    free(operation->results);
    free(operation);
}

/* Failure */

static bool is_still_open(Operation *operation, Lease *lease)
{
    const LeaseRecord *record = &lease->record;
    if (!operation->refusal.code && record->status == STATUS_CLOSED) {
        lease_is_ready(record, &operation->refusal);
        operation->gone = lease;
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

void operation_close_results(Operation *operation)
{
    for (size_t i = 0; i < operation->result_count; i++)
        lease_close(operation->supervisor, operation->results[i], CLOSE_FAILURE, "failed: %s",
                    operation->refusal.message);
}

bool operation_withdraw(Supervisor *supervisor, const void *context, const Refusal *why)
{
    Operation *operation;
    TAILQ_FOREACH (operation, &supervisor->leases->operations, link) {
        if (operation->reply.context == context && operation->kind->can_be_withdrawn && !operation->refusal.code) {
            operation->refusal = *why;
            return true;
        }
    }
    return false;
}

/* Stages that many operations share */

static void on_committed(Supervisor *supervisor, void *data, const Error *error)
{
    Operation *operation = *(Operation **)data;
    if (error)
        journal_explain_failure(error, operation->kind->undo, &operation->refusal);
    operation_resume(operation);
}

Progress stage_commit(Operation *operation)
{
    journal_wait(operation->supervisor, on_committed, &operation, sizeof(Operation *));
    return STAGE_WAITS;
}

static void begin_turn(Operation *operation)
{
    if (is_still_open(operation, operation->desktop) && !operation->kind->takes_any_status)
        lease_is_ready(&operation->desktop->record, &operation->refusal);
}

Progress stage_take_turn(Operation *operation)
{
    operation->is_in_line = true;
    TAILQ_INSERT_TAIL(&operation->desktop->turns, operation, turn_link);
    if (TAILQ_FIRST(&operation->desktop->turns) != operation)
        return STAGE_WAITS;
    begin_turn(operation);
    return STAGE_DONE;
}

static void end_turn(Operation *operation)
{
    if (!operation->is_in_line)
        return;
    Lease *desktop = operation->desktop;
    operation->is_in_line = false;
    lease_end_other_machine(operation->supervisor, desktop);
    TAILQ_REMOVE(&desktop->turns, operation, turn_link);
    Operation *next = TAILQ_FIRST(&desktop->turns);
    if (next) {
        begin_turn(next);
        operation_resume(next);
    }
}

static void on_captured(void *context, int64_t size_bytes, const Error *error)
{
    Operation *operation = context;
    supervisor_catch_up(operation->supervisor);
    operation->capture->size_bytes = size_bytes;
    if (operation->capture->image)
        stored_measure(operation->supervisor, operation->capture);
    if (is_still_open(operation, operation->desktop) && error)
        operation_fail(operation, "capture the desktop", error);
    if (!operation->keeps_turn)
        end_turn(operation);
    operation_resume(operation);
}

Progress stage_capture(Operation *operation)
{
    Hypervisor *hypervisor = operation->supervisor->hypervisor;
    const DesktopRecord *desktop = &operation->desktop->record.desktop;
    for (size_t i = 0; i < operation->result_count; i++)
        if (operation->results[i] != operation->desktop)
            operation->results[i]->record.captured_at =
                (Moment){desktop->episode.id, desktop->episode.steps + desktop->late_steps};
    hypervisor->capture(hypervisor, desktop->machine, operation->capture->id, operation->capture_kind, on_captured,
                        operation);
    return STAGE_WAITS;
}

/* Launching */

static void note_failed_image(Supervisor *supervisor, const char *image_id)
{
    FailedImage *entries = supervisor->leases->failed_images;
    FailedImage *entry = entries;
    for (FailedImage *other = entries; other < entries + FAILED_IMAGES_MAX; other++)
        if (!text_equal(entry->id, image_id) && (text_equal(other->id, image_id) || other->at_ms < entry->at_ms))
            entry = other;
    TEXT_COPY(entry->id, image_id);
    entry->at_ms = supervisor->now_ms;
}

static void try_launch(Launch *launch);

static void on_launched(void *context, const Error *error)
{
    Launch *launch = context;
    Operation *operation = launch->operation;
    supervisor_catch_up(operation->supervisor);
    operation->launching--;
    meter_take_network_bytes(operation->supervisor, launch->desktop);
    holdings_review_by(operation->supervisor, launch->desktop->holdings, 0);
    bool may_be_the_image = error && error->code != ENOSPC && error->code != ENOTCONN;
    if (may_be_the_image && error->code != ECANCELED)
        note_failed_image(operation->supervisor, launch->desktop->record.image_id);

    if (may_be_the_image && error->code != ENOEXEC && launch->tries == 1 && operation_is_intact(operation)) {
        const LeaseRecord *record = &launch->desktop->record;
        log_resource(LOG_WARNING, record->workspace, record->id, "desktop %s gets a second try: %s", record->id,
                     error->message);
        try_launch(launch);
    } else if (error) {
        operation_fail(operation, launch->purpose, error);
    }

    if (operation->launching == 0)
        operation_resume(operation);
    else if (!operation_is_intact(operation))
        operation_close_results(operation); /* all or none: this cuts the other starts short */
}

/* It cannot be moved until the start is over. Only of a desktop that is starting is the lifetime sure to stay: one that
 * is resuming can be extended. */
static int64_t first_deadline_in_ms(const Launch *launch)
{
    const LeaseRecord *desktop = &launch->desktop->record;
    int64_t in_ms = desktop->status == STATUS_PENDING
                        ? deadline_in_ms(launch->operation->supervisor, lease_expires_at_ms(desktop))
                        : NEVER_MS;
    return MIN(in_ms, FIRST_DEADLINE_MAX_MS);
}

static void try_launch(Launch *launch)
{
    Hypervisor *hypervisor = launch->operation->supervisor->hypervisor;
    id_new(ID_MACHINE, launch->machine);
    launch->tries++;
    launch->operation->launching++;
    hypervisor->start(hypervisor, launch->machine, &launch->source, launch->desktop->record.id,
                      first_deadline_in_ms(launch), on_launched, launch);
    network_take_machine(launch->operation->supervisor, launch->desktop);
}

void launch_machine(Launch *launch, const char *snapshot)
{
    TEXT_COPY(launch->source.image_id, launch->desktop->record.image_files.build_id);
    TEXT_COPY(launch->source.snapshot, snapshot);
    try_launch(launch);
}

/* Running and concluding */

static const LeaseRecord **result_records(const Operation *operation)
{
    const LeaseRecord **records = memory_zeroed(operation->result_count, sizeof(LeaseRecord *));
    for (size_t i = 0; i < operation->result_count; i++)
        records[i] = &operation->results[i]->record;
    return records;
}

static void reply_and_free(Operation *operation)
{
    Supervisor *supervisor = operation->supervisor;
    if (operation->is_in_line)
        lease_end_other_machine(supervisor, operation->desktop);
    stored_release(supervisor, &operation->capture);
    AUTO_FREE const LeaseRecord **records = result_records(operation);
    if (operation->refusal.code)
        reply_refusal(operation->reply, &operation->refusal, operation->gone ? &operation->gone->record : NULL);
    else
        operation->reply.done(operation->reply.context, &(Outcome){NULL, records, operation->result_count});

    /* After the reply, which would otherwise show what the next operation has begun to do. */
    end_turn(operation);
    if (operation->subject)
        supervisor_end_use(supervisor, operation->subject);
    for (size_t i = 0; i < operation->result_count; i++)
        lease_count_user(supervisor, operation->results[i], -1, !operation->kind->is_no_use);
    operation_free(operation);
}

static void on_concluded(Supervisor *supervisor, void *data, const Error *error)
{
    Operation *operation = *(Operation **)data;
    if (error && !operation->refusal.code && !operation->kind->succeeds_uncommitted)
        on_committed(supervisor, data, error);
    else
        reply_and_free(operation);
}

void operation_resume(Operation *operation)
{
    while (operation->next_stage && *operation->next_stage && operation_is_intact(operation))
        if ((*operation->next_stage++)(operation) == STAGE_WAITS)
            return;

    AUTO_FREE const LeaseRecord **records = result_records(operation);
    if (!operation->refusal.code)
        journal_write_receipt(operation->supervisor, &operation->reply,
                              &(Outcome){NULL, records, operation->result_count}, operation->kind->undo);
    else if (operation->kind->undo)
        operation->kind->undo(operation);
    journal_wait(operation->supervisor, on_concluded, &operation, sizeof(Operation *));
}

void operation_run(Operation *operation, const Stage *stages)
{
    operation->next_stage = stages;
    operation_resume(operation);
}
