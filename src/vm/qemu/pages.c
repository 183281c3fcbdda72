#include "pages.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/uio.h>

#include <deskd/memory.h>

#include "vm/files/files.h"

enum {
    BATCH_PAGES = 64,
    SLACK_BYTES = 2 << 20,
};

void page_buffer_clear(PageBuffer *buffer)
{
    if (buffer->bytes)
        munmap(buffer->bytes, buffer->size);
    *buffer = (PageBuffer){0};
}

/* Mapped, so that the memory goes back to the host as soon as it is freed. */
void page_buffer_reserve(PageBuffer *buffer, const PageSet *set)
{
    page_buffer_clear(buffer);
    buffer->size = (size_t)page_set_bytes(set) + SLACK_BYTES;
    char *bytes = mmap(NULL, buffer->size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    buffer->bytes = memory_checked(bytes == MAP_FAILED ? NULL : bytes);
    madvise(bytes, buffer->size, MADV_HUGEPAGE);
    madvise(bytes, buffer->size, MADV_POPULATE_WRITE);
}

/* A set is walked a batch of pages at a time, since most runs are short and some are huge. */
typedef struct Batch {
    const PageSet *set;
    uint64_t run;  /* where the next batch begins */
    uint64_t done; /* pages of that run */
    PageRun pieces[BATCH_PAGES];
    size_t count;
    size_t size; /* in bytes */
} Batch;

static bool batch_next(Batch *batch)
{
    uint64_t room = BATCH_PAGES;
    for (batch->count = 0; room > 0 && batch->run < batch->set->count;) {
        const PageRun *run = &batch->set->runs[batch->run];
        uint64_t count = MIN(room, run->count - batch->done);
        batch->pieces[batch->count++] = (PageRun){run->first + batch->done, count};
        room -= count;
        batch->done += count;
        if (batch->done == run->count) {
            batch->run++;
            batch->done = 0;
        }
    }
    batch->size = (BATCH_PAGES - room) * PAGE_BYTES;
    return batch->size > 0;
}

/* This names QEMU by its pid, so what it read is good only if QEMU is still there afterwards. */
static int batch_read(const Batch *batch, const Ram *ram, char *bytes, Error *error)
{
    struct iovec pieces[BATCH_PAGES];
    for (size_t i = 0; i < batch->count; i++) {
        uintptr_t address = ram->address + batch->pieces[i].first * PAGE_BYTES;
        /* NOLINTNEXTLINE(performance-no-int-to-ptr): an address in another process */
        pieces[i] = (struct iovec){(void *)address, batch->pieces[i].count * PAGE_BYTES};
    }
    errno = EIO;
    if (process_vm_readv(ram->process.pid, &(struct iovec){bytes, batch->size}, 1, pieces, batch->count, 0) !=
        (ssize_t)batch->size)
        return error_from_errno(error, "cannot read the guest's memory");
    return process_has_ended(&ram->process, 0) ? error_set(error, ECANCELED, "QEMU has ended") : 0;
}

/* Writes each piece to its place in `fd`, where page 0 is at `origin`. */
static int batch_write(const Batch *batch, const char *bytes, int fd, uint64_t origin)
{
    for (const PageRun *piece = batch->pieces; piece < batch->pieces + batch->count; piece++) {
        if (file_write_at(fd, bytes, piece->count * PAGE_BYTES, (int64_t)(origin + piece->first * PAGE_BYTES)) < 0)
            return -1;
        bytes += piece->count * PAGE_BYTES;
    }
    return 0;
}

int pages_read(const Ram *ram, const PageSet *set, PageBuffer *buffer, Error *error)
{
    if (page_set_bytes(set) > (int64_t)buffer->size)
        page_buffer_reserve(buffer, set);
    size_t done = 0;
    for (Batch batch = {.set = set}; batch_next(&batch); done += batch.size)
        if (batch_read(&batch, ram, buffer->bytes + done, error) < 0)
            return -error->code;
    return 0;
}

static int64_t data_offset(const PageSet *set, LayerRole role)
{
    int64_t size = (int64_t)(sizeof(set->count) + set->count * sizeof(PageRun));
    return role == LAYER_PATCH ? roundup(size, PAGE_BYTES) : size;
}

static int write_runs(const PageSet *set, LayerRole role, int fd, Error *error)
{
    if (file_write_at(fd, &set->count, sizeof(set->count), 0) < 0 ||
        file_write_at(fd, set->runs, set->count * sizeof(PageRun), sizeof(set->count)) < 0 ||
        ftruncate(fd, data_offset(set, role)) < 0)
        return error_from_errno(error, "cannot write the guest's memory");
    return 0;
}

static bool has_runs(const Ram *ram, LayerRole role, int fd, PageSet *set)
{
    if (file_read_at(fd, &set->count, sizeof(set->count), 0) < 0 ||
        set->count > (role == LAYER_PATCH ? PATCH_RUNS_MAX : ram->page_count))
        return false;
    set->runs = memory_zeroed(set->count + 1, sizeof(PageRun));
    if (file_read_at(fd, set->runs, set->count * sizeof(PageRun), sizeof(set->count)) < 0)
        return false;

    uint64_t end = 0;
    for (const PageRun *run = set->runs; run < set->runs + set->count; run++) {
        if (run->count == 0 || run->first < end || run->first >= ram->page_count ||
            run->count > ram->page_count - run->first)
            return false;
        end = run->first + run->count;
        set->page_count += run->count;
    }
    return lseek(fd, 0, SEEK_END) == data_offset(set, role) + page_set_bytes(set);
}

static int read_runs(const Ram *ram, LayerRole role, int fd, PageSet *set, Error *error)
{
    return has_runs(ram, role, fd, set) ? 0
                                        : error_set(error, ENOEXEC, "the saved pages do not fit the machine's memory");
}

int pages_save(const PageSet *set, const PageBuffer *buffer, int fd, Error *error)
{
    if (write_runs(set, LAYER_PAGES, fd, error) < 0)
        return -error->code;
    if (file_write_at(fd, buffer->bytes, (size_t)page_set_bytes(set), data_offset(set, LAYER_PAGES)) < 0)
        return error_from_errno(error, "cannot write the guest's memory");
    return 0;
}

int pages_write(const Ram *ram, const PageSet *set, LayerRole role, int fd, Error *error)
{
    if (write_runs(set, role, fd, error) < 0)
        return -error->code;
    AUTO_FREE char *bytes = memory_zeroed(BATCH_PAGES, PAGE_BYTES);
    int64_t offset = data_offset(set, role);
    for (Batch batch = {.set = set}; batch_next(&batch); offset += (int64_t)batch.size) {
        if (batch_read(&batch, ram, bytes, error) < 0)
            return -error->code;
        if (file_write_at(fd, bytes, batch.size, offset) < 0)
            return error_from_errno(error, "cannot write the guest's memory");
    }
    return 0;
}

/* A patch's pages, asked for in rising order. */
typedef struct Cursor {
    const PageRun *run;
    const PageRun *end;
    const char *bytes; /* of `run` */
} Cursor;

static bool cursor_has(Cursor *cursor, uint64_t page, const char *bytes)
{
    for (; cursor->run < cursor->end && cursor->run->first + cursor->run->count <= page; cursor->run++)
        cursor->bytes += cursor->run->count * PAGE_BYTES;
    return cursor->run < cursor->end && cursor->run->first <= page &&
           memcmp(cursor->bytes + (page - cursor->run->first) * PAGE_BYTES, bytes, PAGE_BYTES) == 0;
}

static int subtract(const Ram *ram, Cursor *cursor, PageSet *set, Error *error)
{
    AUTO_FREE char *bytes = memory_zeroed(BATCH_PAGES, PAGE_BYTES);
    AUTO_PAGE_SET PageSet rest = {0};
    for (Batch batch = {.set = set}; batch_next(&batch);) {
        if (batch_read(&batch, ram, bytes, error) < 0)
            return -error->code;
        const char *now = bytes;
        for (const PageRun *piece = batch.pieces; piece < batch.pieces + batch.count; piece++)
            for (uint64_t page = piece->first; page < piece->first + piece->count; page++, now += PAGE_BYTES)
                if (!cursor_has(cursor, page, now))
                    page_set_append(&rest, (PageRun){page, 1});
    }
    page_set_move(set, &rest);
    return 0;
}

int patch_subtract(const Ram *ram, int fd, PageSet *set, Error *error)
{
    AUTO_PAGE_SET PageSet patched = {0};
    if (read_runs(ram, LAYER_PATCH, fd, &patched, error) < 0)
        return -error->code;
    size_t size = (size_t)(data_offset(&patched, LAYER_PATCH) + page_set_bytes(&patched));
    char *file = mmap(NULL, size, PROT_READ, MAP_SHARED | MAP_POPULATE, fd, 0);
    if (file == MAP_FAILED)
        return error_from_errno(error, "cannot read the saved pages");
    Cursor cursor = {patched.runs, patched.runs + patched.count, file + data_offset(&patched, LAYER_PATCH)};
    int result = subtract(ram, &cursor, set, error);
    munmap(file, size);
    return result;
}

int patch_list(const Ram *ram, int fd, PageSet *set, Error *error)
{
    AUTO_PAGE_SET PageSet patched = {0};
    if (read_runs(ram, LAYER_PATCH, fd, &patched, error) < 0)
        return -error->code;
    page_set_merge(set, &patched);
    return 0;
}

int patch_load(const Ram *ram, int fd, Error *error)
{
    AUTO_PAGE_SET PageSet set = {0};
    if (read_runs(ram, LAYER_PATCH, fd, &set, error) < 0)
        return -error->code;
    return ram_map(ram, &set, fd, data_offset(&set, LAYER_PATCH), error);
}

int pages_load(const Ram *ram, int fd, Error *error)
{
    AUTO_PAGE_SET PageSet set = {0};
    if (read_runs(ram, LAYER_PAGES, fd, &set, error) < 0)
        return -error->code;

    AUTO_FREE char *bytes = memory_zeroed(BATCH_PAGES, PAGE_BYTES);
    int64_t offset = data_offset(&set, LAYER_PAGES);
    for (Batch batch = {.set = &set}; batch_next(&batch); offset += (int64_t)batch.size) {
        if (file_read_at(fd, bytes, batch.size, offset) < 0)
            return error_from_errno(error, "cannot read the saved pages");
        if (batch_write(&batch, bytes, ram->memory_fd, ram->address) < 0)
            return error_from_errno(error, "cannot write into the guest's memory");
    }
    return 0;
}
