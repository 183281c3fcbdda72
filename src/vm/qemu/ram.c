#include "ram.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/socket.h>

#include <deskd/descriptors.h>
#include <deskd/memory.h>
#include <deskd/preload.h>

#include "vm/files/files.h"
#include "vm/files/layer.h"

/* From the kernel's linux/fs.h, where Debian 12's headers lack them. */
typedef struct ScanRequest {
    uint64_t size, flags, start, end, walk_end, regions, region_count, max_pages;
    uint64_t inverted, all_of, any_of, returned;
} ScanRequest;

typedef struct ScanRegion {
    uint64_t start, end, categories;
} ScanRegion;

#define IOCTL_PAGEMAP_SCAN _IOWR('f', 16, ScanRequest)

enum {
    FLAG_PROTECT = 1 << 0,
    FLAG_NEEDS_TRACKING = 1 << 1,
    IS_WRITTEN = 1 << 1,
    IS_FILE = 1 << 2,
    IS_PRESENT = 1 << 3,
    IS_SWAPPED = 1 << 4,
};

#define PAGEMAP_PRESENT (UINT64_C(1) << 63)
#define PAGEMAP_SWAPPED (UINT64_C(1) << 62)
#define PAGEMAP_FILE (UINT64_C(1) << 61)

enum {
    SCAN_REGIONS = 512,
    SCAN_PAGES = 16384,
};

static bool names_memory_in(const char *line, const char *folder_name)
{
    char path[2 * NAME_SIZE];
    return strstr(line, TEXT_FORMAT(path, "/%s/%s", folder_name, layer_role_name(LAYER_MEMORY))) ||
           strstr(line, TEXT_FORMAT(path, "/%s/%s-", folder_name, layer_role_name(LAYER_PATCH)));
}

/* The lines of /proc/PID/maps rise, and begin "START-END PERMISSIONS". */
static bool find_address(FILE *maps, const char *image_id, Ram *ram)
{
    AUTO_FREE char *line = NULL;
    size_t capacity = 0;
    while (getline(&line, &capacity, maps) > 0) {
        if (names_memory_in(line, image_id) || names_memory_in(line, basename(ram->folder))) {
            ram->address = strtoull(line, NULL, 16);
            return strstr(line, " rw-p ");
        }
    }
    return false;
}

int ram_open(const Process *process, const char *folder, const char *image_id, int64_t size, Ram *ram, Error *error)
{
    *ram = RAM_NONE;
    ram->process = *process;
    ram->folder = folder;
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
    bool found = find_address(maps, image_id, ram);
    fclose(maps);
    return found ? 0 : error_set(error, EIO, "QEMU has no private mapping of its memory file");
}

void ram_close(Ram *ram)
{
    cleanup_close(&ram->memory_fd);
    cleanup_close(&ram->pagemap_fd);
}

/* Scanning */

int ram_scan_slowly(const Ram *ram, Scan scan, PageSet *set, Error *error)
{
    AUTO_FREE uint64_t *entries = memory_zeroed(SCAN_PAGES, sizeof(uint64_t));
    AUTO_PAGE_SET PageSet found = {0};
    uint64_t asked = PAGEMAP_PRESENT | (scan == SCAN_MAPPED ? 0 : PAGEMAP_FILE);
    for (uint64_t first = 0; first < ram->page_count; first += SCAN_PAGES) {
        uint64_t count = MIN(SCAN_PAGES, ram->page_count - first);
        uint64_t offset = (ram->address / PAGE_BYTES + first) * sizeof(uint64_t);
        if (file_read_at(ram->pagemap_fd, entries, count * sizeof(uint64_t), (int64_t)offset) < 0)
            return error_from_errno(error, "cannot read QEMU's page map");
        for (uint64_t i = 0; i < count; i++)
            if ((entries[i] & PAGEMAP_SWAPPED) || (entries[i] & asked) == PAGEMAP_PRESENT)
                page_set_append(&found, (PageRun){first + i, 1});
    }
    page_set_merge(set, &found);
    return 0;
}

int ram_scan(const Ram *ram, Scan scan, PageSet *set, Error *error)
{
    static const ScanRequest kinds[] = {
        [SCAN_MAPPED] = {0},
        [SCAN_CHANGED] = {.all_of = IS_FILE},
        [SCAN_WRITTEN] = {.all_of = IS_FILE | IS_WRITTEN, .flags = FLAG_NEEDS_TRACKING},
        [SCAN_WRITTEN_AND_MARK] = {.all_of = IS_FILE | IS_WRITTEN, .flags = FLAG_NEEDS_TRACKING | FLAG_PROTECT},
    };
    ScanRegion regions[SCAN_REGIONS];
    ScanRequest request = kinds[scan];
    request.size = sizeof(request);
    request.end = ram->address + ram->page_count * PAGE_BYTES;
    request.regions = (uintptr_t)regions;
    request.region_count = SCAN_REGIONS;
    request.inverted = IS_FILE;
    request.any_of = IS_PRESENT | IS_SWAPPED;

    AUTO_PAGE_SET PageSet found = {0};
    for (request.start = ram->address; request.start < request.end; request.start = request.walk_end) {
        int count = ioctl(ram->pagemap_fd, IOCTL_PAGEMAP_SCAN, &request);
        if (count < 0 && errno == ENOTTY && !request.flags)
            return ram_scan_slowly(ram, scan, set, error);
        if (count < 0)
            return error_from_errno(error, "cannot scan QEMU's page map");
        if (process_has_ended(&ram->process, 0))
            return error_set(error, ECANCELED, "QEMU has ended");
        for (const ScanRegion *region = regions; region < regions + count; region++)
            page_set_append(&found, (PageRun){(region->start - ram->address) / PAGE_BYTES,
                                              (region->end - region->start) / PAGE_BYTES});
    }
    page_set_merge(set, &found);
    return 0;
}

/* Asking the library. `fd` may be -1. */

static int ask(const Ram *ram, MemoryVerb verb, const PageSet *set, int fd, int64_t offset, Error *error)
{
    AUTO_CLOSE int library = socket_connect(SOCK_SEQPACKET, ram->folder, MEMORY_SOCKET, error);
    if (library < 0)
        return library;
    AUTO_FREE MemoryRequest *request = NEW(MemoryRequest);
    for (uint64_t done = 0; done < set->count; done += request->count) {
        request->verb = verb;
        request->count = (uint32_t)MIN(set->count - done, MEMORY_RANGES_MAX);
        for (uint32_t i = 0; i < request->count; i++) {
            const PageRun *run = &set->runs[done + i];
            request->ranges[i] = (MemoryRange){ram->address + run->first * PAGE_BYTES, run->count * PAGE_BYTES, offset};
            offset += (int64_t)run->count * PAGE_BYTES;
        }
        int code = ECONNRESET;
        if (descriptors_send(library, request, sizeof(*request), &fd, fd >= 0) < 0 ||
            recv(library, &code, sizeof(code), 0) < 0)
            code = errno;
        if (code != 0)
            return error_set(error, EIO, "QEMU cannot change how its memory is mapped: %s", strerror(code));
    }
    return 0;
}

int ram_track(const Ram *ram, Error *error)
{
    return ask(ram, MEMORY_TRACK, &(PageSet){&(PageRun){0, ram->page_count}, 1, ram->page_count}, -1, 0, error);
}

int ram_map(const Ram *ram, const PageSet *set, int fd, int64_t offset, Error *error)
{
    return ask(ram, MEMORY_MAP, set, fd, offset, error);
}

int ram_touch(const Ram *ram, const PageSet *set, bool for_writing, Error *error)
{
    return ask(ram, for_writing ? MEMORY_TOUCH_TO_WRITE : MEMORY_TOUCH_TO_READ, set, -1, 0, error);
}
