#include "memory.h"

#include <errno.h>
#include <sys/param.h>

#include <deskd/memory.h>

#include "sharing.h"
#include "vm/files/files.h"

/* Fewer changes are read in the pause, and each copy gets its own. */
#define PATCH_ABOVE (INT64_C(12) << 20)
/* So are changes that lie so far apart that a patch would be this many times their size. */
#define PATCH_GROWTH_MAX 4
/* More than this is not held in deskd's memory, but written in the pause. */
#define BUFFER_MAX (INT64_C(32) << 20)

int memory_open(const Qemu *qemu, const Manifest *image, Ram *ram, Error *error)
{
    return ram_open(&qemu->process, qemu->folder, image->image.id, manifest_layer(image, LAYER_MEMORY)->size, ram,
                    error);
}

void memory_saving_release(MemorySaving *saving)
{
    ram_close(&saving->ram);
    room_release(&saving->booking);
    page_set_clear(&saving->changed);
    page_buffer_clear(&saving->buffer);
    cleanup_close(&saving->patch_fd);
    cleanup_close(&saving->pages_fd);
}

static int book(MemorySaving *saving, int fd, const PageSet *set, Error *error)
{
    return room_book(&saving->booking, fd, page_set_bytes(set), saving->qemu->reserve_mib, error);
}

static int scan(MemorySaving *saving, Error *error)
{
    return ram_scan(&saving->ram, saving->qemu->is_tracked ? SCAN_WRITTEN : SCAN_CHANGED, &saving->changed, error);
}

/* From here on a scan finds only later writes, so the machine keeps the earlier ones. Where the kernel cannot do that,
 * the pause compares the patch with the RAM instead. */
static void mark_changes(MemorySaving *saving)
{
    Qemu *qemu = saving->qemu;
    Error ignored;
    qemu->is_tracked = ram_track(&saving->ram, &ignored) == 0 &&
                       ram_scan(&saving->ram, SCAN_WRITTEN_AND_MARK, &saving->changed, &ignored) == 0;
    page_set_clear(&qemu->marked);
    if (qemu->is_tracked)
        page_set_merge(&qemu->marked, &saving->changed);
}

/* The RAM has the newest contents of a patch's pages, so a patch is merged by writing those pages too. */
static int take_in_patches(MemorySaving *saving, PageSet *set, Error *error)
{
    const Qemu *qemu = saving->qemu;
    char name[NAME_SIZE];
    Stack stack = {.count = qemu->base.patch_count, .new_bytes = page_set_bytes(set)};
    for (unsigned level = 0; level < stack.count; level++)
        stack.bytes[level] = file_size(qemu->folder, base_patch_name(level, name));
    saving->kept = stack_layers_to_keep(&stack, 2 * (int64_t)saving->ram.page_count * PAGE_BYTES);
    for (unsigned level = saving->kept; level < stack.count; level++) {
        AUTO_CLOSE int fd = file_open(qemu->folder, base_patch_name(level, name), error);
        if (fd < 0 || patch_list(&saving->ram, fd, set, error) < 0)
            return -error->code;
    }
    return 0;
}

static int write_patch(MemorySaving *saving, Error *error)
{
    mark_changes(saving);
    AUTO_PAGE_SET PageSet set = {0};
    page_set_move(&set, &saving->changed);
    if (take_in_patches(saving, &set, error) < 0)
        return -error->code;
    page_set_coarsen(&set, PATCH_RUNS_MAX);
    char name[NAME_SIZE];
    saving->patch_fd = file_create(saving->folder, base_patch_name(saving->kept, name), error);
    if (saving->patch_fd < 0 || book(saving, saving->patch_fd, &set, error) < 0 ||
        pages_write(&saving->ram, &set, LAYER_PATCH, saving->patch_fd, error) < 0 ||
        accounts_grant(&saving->qemu->driver->accounts, saving->folder, name, geteuid(), SHARED_MODE, error) < 0)
        return -error->code;
    return saving->qemu->is_tracked ? scan(saving, error) : 0;
}

static bool is_dense(const PageSet *changed)
{
    AUTO_PAGE_SET PageSet patch = {0};
    page_set_merge(&patch, changed);
    page_set_coarsen(&patch, PATCH_RUNS_MAX);
    return patch.page_count <= PATCH_GROWTH_MAX * changed->page_count;
}

static bool fits_buffer(const MemorySaving *saving)
{
    return page_set_bytes(&saving->changed) <= BUFFER_MAX;
}

int memory_prepare(MemorySaving *saving, Qemu *qemu, const Manifest *image, const char *folder, bool always_patch,
                   Error *error)
{
    saving->qemu = qemu;
    saving->folder = folder;
    saving->kept = qemu->base.patch_count;
    page_set_merge(&saving->changed, &qemu->marked);
    if ((saving->pages_fd = file_create(folder, layer_role_name(LAYER_PAGES), error)) < 0 ||
        memory_open(qemu, image, &saving->ram, error) < 0 || scan(saving, error) < 0)
        return -error->code;
    saving->changed_bytes = page_set_bytes(&saving->changed);
    if ((always_patch || saving->changed_bytes > PATCH_ABOVE) && is_dense(&saving->changed) &&
        write_patch(saving, error) < 0)
        return -error->code;
    if (fits_buffer(saving))
        page_buffer_reserve(&saving->buffer, &saving->changed);
    return book(saving, saving->pages_fd, &saving->changed, error);
}

int memory_read_paused(MemorySaving *saving, Error *error)
{
    bool compares = saving->patch_fd >= 0 && !saving->qemu->is_tracked;
    if (scan(saving, error) < 0 ||
        (compares && patch_subtract(&saving->ram, saving->patch_fd, &saving->changed, error) < 0) ||
        book(saving, saving->pages_fd, &saving->changed, error) < 0)
        return -error->code;
    return fits_buffer(saving) ? pages_read(&saving->ram, &saving->changed, &saving->buffer, error)
                               : pages_write(&saving->ram, &saving->changed, LAYER_PAGES, saving->pages_fd, error);
}

int memory_finish(const MemorySaving *saving, Error *error)
{
    return fits_buffer(saving) ? pages_save(&saving->changed, &saving->buffer, saving->pages_fd, error) : 0;
}

/* QEMU does not map the patch: it has those pages already. A page in which the two differ is one that it has written
 * since the marking, and so also one that differs from what it does map. So a deskd that has lost the marks still
 * finds every change. A patch that QEMU maps is never replaced, since it would hold that space unseen. */
void memory_keep_patch(const MemorySaving *saving)
{
    Qemu *qemu = saving->qemu;
    Base *base = &qemu->base;
    if (saving->patch_fd < 0 || !qemu->is_tracked || saving->kept + qemu->unmapped_patches < base->patch_count)
        return;
    char name[NAME_SIZE];
    for (; base->patch_count > saving->kept; qemu->unmapped_patches--) {
        AUTO_FREE char *path = text_new("%s/%s", qemu->folder, base_patch_name(--base->patch_count, name));
        unlink(path);
    }
    Error ignored;
    qemu->is_tracked = file_link(saving->folder, qemu->folder, base_patch_name(saving->kept, name), &ignored) == 0;
    base->patch_count += qemu->is_tracked;
    qemu->unmapped_patches += qemu->is_tracked;
    page_set_clear(&qemu->marked);
}

static int load_patch(Qemu *qemu, const Ram *ram, const Contents *source, Error *error)
{
    char name[NAME_SIZE];
    base_patch_name(qemu->base.patch_count++, name);
    if (file_link(source->folder, qemu->folder, name, error) < 0)
        return -error->code;
    AUTO_CLOSE int fd = file_open(qemu->folder, name, error);
    return fd < 0 ? fd : patch_load(ram, fd, error);
}

int memory_load(Qemu *qemu, const Manifest *image, const Contents *source, Error *error)
{
    const Layer *layer = manifest_layer(source->manifest, LAYER_PAGES);
    if (!layer)
        return 0;
    AUTO_RAM Ram ram = RAM_NONE;
    AUTO_CLOSE int pages = file_open(source->folder, layer->file, error);
    if (pages < 0 || memory_open(qemu, image, &ram, error) < 0)
        return -error->code;
    while (qemu->base.patch_count < source->manifest->base.patch_count)
        if (load_patch(qemu, &ram, source, error) < 0)
            return -error->code;
    return pages_load(&ram, pages, error);
}
