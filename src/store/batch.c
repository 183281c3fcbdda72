#include <deskd/store.h>

#include <deskd/memory.h>

static const size_t record_sizes[] = {
    [CHANGE_WORKSPACE] = sizeof(WorkspaceRecord),
    [CHANGE_RECORD] = sizeof(Record),
    [CHANGE_PRICES] = sizeof(Prices),
    [CHANGE_LEDGER_ROW] = sizeof(LedgerRow),
    [CHANGE_RECEIPT] = sizeof(Receipt),
    [CHANGE_RECEIPT_REVOKED] = sizeof(Receipt),
};

static void push(Batch *batch, Change change)
{
    batch->changes = memory_grow(batch->changes, batch->count, sizeof(Change));
    batch->changes[batch->count++] = change;
}

void batch_add(Batch *batch, ChangeKind kind, const void *record, const char *text)
{
    push(batch, (Change){kind, memory_duplicate(record, record_sizes[kind]), text ? text_new("%s", text) : NULL});
}

void batch_append(Batch *batch, Batch *later)
{
    for (size_t i = 0; i < later->count; i++)
        push(batch, later->changes[i]);
    free(later->changes);
    *later = (Batch){0};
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
