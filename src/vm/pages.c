#include "pages.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include <deskd/memory.h>

#include "files.h"

#define PAGEMAP_PRESENT (UINT64_C(1) << 63)
#define PAGEMAP_SWAPPED (UINT64_C(1) << 62)
#define PAGEMAP_FILE (UINT64_C(1) << 61)

enum {
    SCAN_PAGES = 16384,
    BATCH_PAGES = 128,
};

typedef struct Runs {
    PageRun *items;
    uint64_t count;
    uint64_t capacity;
    uint64_t page_count;
} Runs;

static void runs_free(Runs *runs)
{
    free(runs->items);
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
    *ram = RAM_NONE;
}

static void add_page(Runs *runs, uint64_t page)
{
    runs->page_count++;
    PageRun *last = runs->count > 0 ? &runs->items[runs->count - 1] : NULL;
    if (last && last->first + last->count == page) {
        last->count++;
        return;
    }
    if (runs->count == runs->capacity) {
        runs->capacity = MAX(1024, 2 * runs->capacity);
        runs->items = memory_resize(runs->items, runs->capacity, sizeof(PageRun));
    }
    runs->items[runs->count++] = (PageRun){.first = page, .count = 1};
}

static int scan(const Ram *ram, Runs *runs)
{
    AUTO_FREE uint64_t *entries = memory_zeroed(SCAN_PAGES, sizeof(uint64_t));
    for (uint64_t first = 0; first < ram->page_count; first += SCAN_PAGES) {
        uint64_t count = MIN(SCAN_PAGES, ram->page_count - first);
        uint64_t offset = (ram->address / PAGE_BYTES + first) * sizeof(uint64_t);
        if (file_read_at(ram->pagemap_fd, entries, count * sizeof(uint64_t), (int64_t)offset) < 0)
            return -1;
        for (uint64_t i = 0; i < count; i++)
            if ((entries[i] & PAGEMAP_SWAPPED) || (entries[i] & (PAGEMAP_PRESENT | PAGEMAP_FILE)) == PAGEMAP_PRESENT)
                add_page(runs, first + i);
    }
    return 0;
}

static int64_t data_offset(const Runs *runs)
{
    return (int64_t)(sizeof(runs->count) + runs->count * sizeof(PageRun));
}

/* Walks the runs in pieces that fit a batch. Runs are short, so the file is read and written a batch at a time. */
typedef struct Cursor {
    const PageRun *run;
    uint64_t done; /* pages of this run */
} Cursor;

static int move_batch(const Ram *ram, Cursor *cursor, char *batch, uint64_t page_count, bool into_guest)
{
    while (page_count > 0) {
        uint64_t count = MIN(page_count, cursor->run->count - cursor->done);
        int64_t address = (int64_t)(ram->address + (cursor->run->first + cursor->done) * PAGE_BYTES);
        size_t size = count * PAGE_BYTES;
        if ((into_guest ? file_write_at(ram->memory_fd, batch, size, address)
                        : file_read_at(ram->memory_fd, batch, size, address)) < 0)
            return -1;
        batch += size;
        page_count -= count;
        cursor->done += count;
        if (cursor->done == cursor->run->count)
            *cursor = (Cursor){.run = cursor->run + 1};
    }
    return 0;
}

int pages_save(const Ram *ram, int fd, uint64_t *page_count, Error *error)
{
    __attribute__((cleanup(runs_free))) Runs runs = {0};
    if (scan(ram, &runs) < 0)
        return error_from_errno(error, "cannot read QEMU's page map");
    if (file_write_at(fd, &runs.count, sizeof(runs.count), 0) < 0 ||
        file_write_at(fd, runs.items, runs.count * sizeof(PageRun), sizeof(runs.count)) < 0)
        return error_from_errno(error, "cannot write the guest's memory");

    AUTO_FREE char *batch = memory_zeroed(BATCH_PAGES, PAGE_BYTES);
    Cursor cursor = {.run = runs.items};
    for (uint64_t done = 0; done < runs.page_count; done += BATCH_PAGES) {
        uint64_t count = MIN(BATCH_PAGES, runs.page_count - done);
        if (move_batch(ram, &cursor, batch, count, false) < 0)
            return error_from_errno(error, "cannot read the guest's memory");
        if (file_write_at(fd, batch, count * PAGE_BYTES, data_offset(&runs) + (int64_t)done * PAGE_BYTES) < 0)
            return error_from_errno(error, "cannot write the guest's memory");
    }
    *page_count = runs.page_count;
    return 0;
}

static bool read_runs(const Ram *ram, int fd, Runs *runs)
{
    if (file_read_at(fd, &runs->count, sizeof(runs->count), 0) < 0 || runs->count > ram->page_count)
        return false;
    runs->items = memory_zeroed(runs->count + 1, sizeof(PageRun));
    if (file_read_at(fd, runs->items, runs->count * sizeof(PageRun), sizeof(runs->count)) < 0)
        return false;

    uint64_t end = 0;
    for (uint64_t i = 0; i < runs->count; i++) {
        const PageRun *run = &runs->items[i];
        if (run->first < end || run->first >= ram->page_count || run->count > ram->page_count - run->first)
            return false;
        end = run->first + run->count;
        runs->page_count += run->count;
    }
    return lseek(fd, 0, SEEK_END) == data_offset(runs) + (int64_t)runs->page_count * PAGE_BYTES;
}

int pages_load(const Ram *ram, int fd, Error *error)
{
    __attribute__((cleanup(runs_free))) Runs runs = {0};
    if (!read_runs(ram, fd, &runs))
        return error_set(error, ENOEXEC, "the saved pages do not fit the machine's memory");

    AUTO_FREE char *batch = memory_zeroed(BATCH_PAGES, PAGE_BYTES);
    Cursor cursor = {.run = runs.items};
    for (uint64_t done = 0; done < runs.page_count; done += BATCH_PAGES) {
        uint64_t count = MIN(BATCH_PAGES, runs.page_count - done);
        if (file_read_at(fd, batch, count * PAGE_BYTES, data_offset(&runs) + (int64_t)done * PAGE_BYTES) < 0)
            return error_from_errno(error, "cannot read the saved pages");
        if (move_batch(ram, &cursor, batch, count, true) < 0)
            return error_from_errno(error, "cannot write into the guest's memory");
    }
    return 0;
}
