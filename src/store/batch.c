#include "table.h"

#include <deskd/memory.h>

const Table *const change_tables[] = {
    [CHANGE_SWITCHES] = &switches_table, [CHANGE_PRICES] = &prices_table,       [CHANGE_WORKSPACE] = &workspace_table,
    [CHANGE_KEY] = &key_table,           [CHANGE_QUOTA_USE] = &quota_use_table, [CHANGE_WARNING] = &warning_table,
    [CHANGE_RUN] = &run_table,           [CHANGE_TASK] = &task_table,           [CHANGE_JOB] = &job_table,
    [CHANGE_LEASE] = &lease_table,       [CHANGE_EPISODE] = &episode_table,     [CHANGE_OUTPUT] = &output_table,
    [CHANGE_LEDGER_ROW] = &ledger_table, [CHANGE_AUDIT] = &audit_table,         [CHANGE_EVENT] = &event_table,
    [CHANGE_RECEIPT] = &receipt_table,   [CHANGE_READY] = &ready_image_table,
};

static void push(Batch *batch, Change change)
{
    batch->changes = memory_grow(batch->changes, batch->count, sizeof(Change));
    batch->changes[batch->count++] = change;
}

void batch_add(Batch *batch, ChangeKind kind, const void *record, const char *text)
{
    push(batch, (Change){kind, memory_duplicate(record, change_tables[kind]->record_size),
                         .text = text ? text_new("%s", text) : NULL});
}

void batch_append(Batch *batch, Batch *later)
{
    for (size_t i = 0; i < later->count; i++)
        push(batch, later->changes[i]);
    free(later->changes);
    *later = (Batch){0};
}

void batch_prune(Batch *batch)
{
    size_t kept = 0;
    for (const Change *change = batch->changes; change < batch->changes + batch->count; change++) {
        if (change->is_provisional || change->is_rejected) {
            free(change->record);
            free(change->text);
        } else {
            batch->changes[kept++] = *change;
        }
    }
    batch->count = kept;
}

void batch_clear(Batch *batch)
{
    for (size_t i = 0; i < batch->count; i++) {
        free(batch->changes[i].record);
        free(batch->changes[i].text);
    }
    free(batch->changes);
    *batch = (Batch){0};
}
