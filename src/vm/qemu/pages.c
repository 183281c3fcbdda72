#include "pages.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/uio.h>

#include <deskd/memory.h>

#include "vm/files/files.h"

#define PAGEMAP_PRESENT (UINT64_C(1) << 63)
#define PAGEMAP_SWAPPED (UINT64_C(1) << 62)
#define PAGEMAP_FILE (UINT64_C(1) << 61)

enum {
    SCAN_PAGES = 16384,
    BATCH_PAGES = 64,
    SLACK_BYTES = 2 << 20,
};

int64_t page_set_bytes(const PageSet *set)
{
    return (int64_t)set->page_count * PAGE_BYTES;
}

void page_set_clear(PageSet *set)
{
    free(set->runs);
    *set = (PageSet){0};
}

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

/* A line of /proc/PID/maps begins "START-END PERMISSIONS OFFSET". The kernel may split one mapping over several. */
static bool find_mapping(FILE *maps, const char *path_part, uint64_t size, uint64_t *address)
{
    AUTO_FREE char *line = NULL;
    size_t capacity = 0;
    uint64_t found = 0;
    while (found < size && getline(&line, &capacity, maps) > 0) {
        if (!strstr(line, path_part))
            continue;
        char *rest;
        uint64_t start = strtoull(line, &rest, 16);
        uint64_t end = strtoull(rest + 1, &rest, 16);
        if (strncmp(rest, " rw-p ", 6) != 0 || strtoull(rest + 6, NULL, 16) != found)
            return false;
        if (found == 0)
            *address = start;
        if (start != *address + found)
            return false;
        found += end - start;
    }
    return found == size;
}

int ram_open(const Process *process, const char *path_part, int64_t size, Ram *ram, Error *error)
{
    *ram = RAM_NONE;
    ram->process = *process;
    ram->page_count = (uint64_t)size / PAGE_BYTES;
    ram->memory_fd = process_open(process, "mem", O_RDWR, error);
    if (ram->memory_fd < 0)
        return ram->memory_fd;
    ram->pagemap_fd = process_open(process, "pagemap", O_RDONLY, error);
    if (ram->pagemap_fd < 0)
        return ram->pagemap_fd;
    int fd = process_open(process, "maps", O_RDONLY, error);
    if (fd < 0)
        return fd;

    FILE *maps = memory_checked(fdopen(fd, "r"));
    bool found = find_mapping(maps, path_part, (uint64_t)size, &ram->address);
    fclose(maps);
    return found ? 0 : error_set(error, EIO, "QEMU has no private mapping of %s", path_part);
}

void ram_close(Ram *ram)
{
    cleanup_close(&ram->memory_fd);
    cleanup_close(&ram->pagemap_fd);
}

static void add_page(PageSet *set, uint64_t page)
{
    set->page_count++;
    PageRun *last = set->count > 0 ? &set->runs[set->count - 1] : NULL;
    if (last && last->first + last->count == page) {
        last->count++;
        return;
    }
    set->runs = memory_grow(set->runs, set->count, sizeof(PageRun));
    set->runs[set->count++] = (PageRun){.first = page, .count = 1};
}

/* Marks the set's pages among `entries`, which stand for those from `first` up to `end`. */
static void mark_earlier(const PageSet *set, uint64_t *next_run, uint64_t *entries, uint64_t first, uint64_t end)
{
    for (; *next_run < set->count; ++*next_run) {
        const PageRun *run = &set->runs[*next_run];
        for (uint64_t page = MAX(run->first, first); page < MIN(run->first + run->count, end); page++)
            entries[page - first] = PAGEMAP_SWAPPED;
        if (run->first + run->count > end)
            return;
    }
}

int pages_scan(const Ram *ram, PageSet *set, Error *error)
{
    AUTO_FREE uint64_t *entries = memory_zeroed(SCAN_PAGES, sizeof(uint64_t));
    /* What is in the set stays there, even a page that only looked swapped because the kernel was moving it. */
    __attribute__((cleanup(page_set_clear))) PageSet earlier = *set;
    *set = (PageSet){0};
    uint64_t next_run = 0;
    for (uint64_t first = 0; first < ram->page_count; first += SCAN_PAGES) {
        uint64_t count = MIN(SCAN_PAGES, ram->page_count - first);
        uint64_t offset = (ram->address / PAGE_BYTES + first) * sizeof(uint64_t);
        if (file_read_at(ram->pagemap_fd, entries, count * sizeof(uint64_t), (int64_t)offset) < 0)
            return error_from_errno(error, "cannot read QEMU's page map");
        mark_earlier(&earlier, &next_run, entries, first, first + count);
        for (uint64_t i = 0; i < count; i++)
            if ((entries[i] & PAGEMAP_SWAPPED) || (entries[i] & (PAGEMAP_PRESENT | PAGEMAP_FILE)) == PAGEMAP_PRESENT)
                add_page(set, first + i);
    }
    return 0;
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

static int64_t data_offset(const PageSet *set)
{
    return (int64_t)(sizeof(set->count) + set->count * sizeof(PageRun));
}

int pages_save(const PageSet *set, const PageBuffer *buffer, int fd, Error *error)
{
    if (file_write_at(fd, &set->count, sizeof(set->count), 0) < 0 ||
        file_write_at(fd, set->runs, set->count * sizeof(PageRun), sizeof(set->count)) < 0 ||
        file_write_at(fd, buffer->bytes, (size_t)page_set_bytes(set), data_offset(set)) < 0)
        return error_from_errno(error, "cannot write the guest's memory");
    return 0;
}

int pages_copy_others(const PageSet *set, int from, int to, Error *error)
{
    int64_t size = lseek(from, 0, SEEK_END);
    if (size < 0 || ftruncate(to, size) < 0)
        return error_from_errno(error, "cannot size a memory file");
    int64_t start = 0;
    for (uint64_t i = 0; i < set->count; i++) {
        if (file_copy_range(from, to, start, (int64_t)set->runs[i].first * PAGE_BYTES, error) < 0)
            return -error->code;
        start = (int64_t)(set->runs[i].first + set->runs[i].count) * PAGE_BYTES;
    }
    return file_copy_range(from, to, start, size, error);
}

/* Like batch_write for a file, but only the pieces that differ from what is there. */
static int batch_update(const Batch *batch, const char *bytes, char *scratch, int fd)
{
    for (const PageRun *piece = batch->pieces; piece < batch->pieces + batch->count; piece++) {
        int64_t offset = (int64_t)piece->first * PAGE_BYTES;
        size_t size = piece->count * PAGE_BYTES;
        if (file_read_at(fd, scratch, size, offset) < 0 ||
            (memcmp(bytes, scratch, size) != 0 && file_write_at(fd, bytes, size, offset) < 0))
            return -1;
        bytes += size;
    }
    return 0;
}

int pages_copy(const Ram *ram, const PageSet *set, int to, bool again, Error *error)
{
    AUTO_FREE char *bytes = memory_zeroed(BATCH_PAGES, PAGE_BYTES);
    AUTO_FREE char *scratch = memory_zeroed(BATCH_PAGES, PAGE_BYTES);
    for (Batch batch = {.set = set}; batch_next(&batch);) {
        if (batch_read(&batch, ram, bytes, error) < 0)
            return -error->code;
        if ((again ? batch_update(&batch, bytes, scratch, to) : batch_write(&batch, bytes, to, 0)) < 0)
            return error_from_errno(error, "cannot write the guest's memory");
    }
    return 0;
}

static bool read_runs(const Ram *ram, int fd, PageSet *set)
{
    if (file_read_at(fd, &set->count, sizeof(set->count), 0) < 0 || set->count > ram->page_count)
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
    return lseek(fd, 0, SEEK_END) == data_offset(set) + page_set_bytes(set);
}

int pages_load(const Ram *ram, int fd, Error *error)
{
    __attribute__((cleanup(page_set_clear))) PageSet set = {0};
    if (!read_runs(ram, fd, &set))
        return error_set(error, ENOEXEC, "the saved pages do not fit the machine's memory");

    AUTO_FREE char *bytes = memory_zeroed(BATCH_PAGES, PAGE_BYTES);
    int64_t offset = data_offset(&set);
    for (Batch batch = {.set = &set}; batch_next(&batch); offset += (int64_t)batch.size) {
        if (file_read_at(fd, bytes, batch.size, offset) < 0)
            return error_from_errno(error, "cannot read the saved pages");
        if (batch_write(&batch, bytes, ram->memory_fd, ram->address) < 0)
            return error_from_errno(error, "cannot write into the guest's memory");
    }
    return 0;
}
