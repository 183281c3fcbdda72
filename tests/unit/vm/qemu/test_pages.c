/* The test's own process stands in for QEMU. */
#include "vm/qemu/pages.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/pidfd.h>
#include <sys/utsname.h>

#include <deskd/preload.h>

#include "fixture.h"
#include "preload/library.h"

/* More than one step of the scan. */
#define PAGE_COUNT 20000L
#define RAM_BYTES (PAGE_COUNT * PAGE_BYTES)

static Error error;
static char *memory;
static Ram ram;
static PageSet changed;
static PageBuffer buffer;
static int saved;
static unsigned seed = 2;

static void map_image(void)
{
    AUTO_CLOSE int fd = file_open(OLD, "memory", &error);
    memory = mmap(memory, RAM_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | (memory ? MAP_FIXED : 0), fd, 0);
}

static int open_own_ram(const char *image_id)
{
    Process self = {.pidfd = pidfd_open(getpid(), 0), .pid = getpid()};
    return ram_open(&self, SOCKET_FOLDER, image_id, RAM_BYTES, &ram, &error);
}

static void map_memory(void)
{
    enter_scratch();
    ASSERT_OK(folder_make(OLD, 0700, &error));
    ASSERT_OK(folder_make(SOCKET_FOLDER, 0700, &error));
    serve_memory();
    AUTO_CLOSE int fd = file_create(OLD, "memory", &error);
    cr_assert_eq(ftruncate(fd, RAM_BYTES), 0);
    cr_assert_eq(file_write_at(fd, "image", 5, 7L * PAGE_BYTES), 0);
    map_image();
    ASSERT_OK(open_own_ram(OLD));
    saved = file_create(".", "pages", &error);
}

TestSuite(pages, .init = map_memory, .fini = leave_scratch);

static uint64_t save(void)
{
    cr_assert_eq(ftruncate(saved, 0), 0);
    page_set_clear(&changed);
    ASSERT_OK(ram_scan(&ram, SCAN_CHANGED, &changed, &error));
    AUTO_PAGE_SET PageSet slowly = {0};
    ASSERT_OK(ram_scan_slowly(&ram, SCAN_CHANGED, &slowly, &error));
    cr_assert(slowly.count == changed.count &&
              (slowly.count == 0 || memcmp(slowly.runs, changed.runs, slowly.count * sizeof(PageRun)) == 0));
    ASSERT_OK(pages_read(&ram, &changed, &buffer, &error));
    ASSERT_OK(pages_save(&changed, &buffer, saved, &error));
    return changed.page_count;
}

static void revert_to_image(void)
{
    cr_assert_eq(madvise(memory, RAM_BYTES, MADV_DONTNEED), 0);
}

Test(pages, a_file_of_the_first_format_loads)
{
    /* One run, of page 258 alone. */
    static const char file[24 + PAGE_BYTES] = "\1\0\0\0\0\0\0\0\2\1\0\0\0\0\0\0\1\0\0\0\0\0\0\0kept";
    cr_assert_eq(file_write_at(saved, file, sizeof(file), 0), 0);
    ASSERT_OK(pages_load(&ram, saved, &error));
    cr_assert_str_eq(memory + 258L * PAGE_BYTES, "kept");
}

Test(pages, a_patch_of_the_first_format_loads)
{
    cr_assert_eq(file_write_at(saved, "\1\0\0\0\0\0\0\0\2\1\0\0\0\0\0\0\1\0\0\0\0\0\0", 24, 0), 0);
    cr_assert_eq(file_write_at(saved, (char[PAGE_BYTES]){"kept"}, PAGE_BYTES, PAGE_BYTES), 0);
    ASSERT_OK(patch_load(&ram, saved, &error));
    cr_assert_str_eq(memory + 258L * PAGE_BYTES, "kept");
}

Test(pages, pages_that_were_only_read_are_not_saved)
{
    cr_assert_str_eq(memory + 7L * PAGE_BYTES, "image");
    cr_assert_eq(save(), 0);
    ASSERT_OK(pages_load(&ram, saved, &error));
}

Test(pages, a_page_that_was_zeroed_does_not_show_the_image_again)
{
    memset(memory + 7L * PAGE_BYTES, 0, PAGE_BYTES);
    cr_assert_eq(save(), 1);
    revert_to_image();
    ASSERT_OK(pages_load(&ram, saved, &error));
    cr_assert_eq(memory[7L * PAGE_BYTES], 0);
}

Test(pages, exactly_the_written_pages_come_back_and_pass_to_the_next_generation)
{
    static char marks[PAGE_COUNT];
    for (int i = 0; i < 2500; i++)
        marks[rand_r(&seed) % PAGE_COUNT] = (char)(1 + rand_r(&seed) % 100);
    memset(marks + 16200, 'x', 400);
    marks[0] = marks[PAGE_COUNT - 1] = 'e';
    uint64_t written = 0;
    for (long page = 0; page < PAGE_COUNT; page++) {
        if (marks[page]) {
            memory[(page + 1) * PAGE_BYTES - 1] = marks[page];
            written++;
        }
    }

    for (int generation = 0; generation < 2; generation++) {
        cr_assert_eq(save(), written);
        revert_to_image();
        ASSERT_OK(pages_load(&ram, saved, &error));
    }
    long wrong = 0;
    for (long page = 0; page < PAGE_COUNT; page++)
        wrong += memory[(page + 1) * PAGE_BYTES - 1] != marks[page];
    cr_assert_eq(wrong, 0);
}

static void scribble(int count)
{
    for (int i = 0; i < count; i++)
        memory[rand_r(&seed) % RAM_BYTES] = (char)(1 + rand_r(&seed) % 100);
}

/* Writes a patch of what has changed, and goes on writing to the memory. */
static int patch_while_running(Scan scan)
{
    AUTO_PAGE_SET PageSet set = {0};
    scribble(6000);
    ASSERT_OK(ram_scan(&ram, scan, &set, &error));
    cr_assert_gt(set.count, PATCH_RUNS_MAX);
    page_set_coarsen(&set, PATCH_RUNS_MAX);
    scribble(100);
    int patch = file_create(SOCKET_FOLDER, "patch-0", &error);
    ASSERT_OK(pages_write(&ram, &set, LAYER_PATCH, patch, &error));
    scribble(100);
    memset(memory + 7L * PAGE_BYTES, 0, PAGE_BYTES);
    return patch;
}

static void check_patch_and_changed_give_the_memory(int patch)
{
    cr_assert_leq(changed.page_count, 201);
    ASSERT_OK(pages_read(&ram, &changed, &buffer, &error));
    ASSERT_OK(pages_save(&changed, &buffer, saved, &error));
    AUTO_FREE char *expected = memory_duplicate(memory, RAM_BYTES);
    map_image();
    ASSERT_OK(patch_load(&ram, patch, &error));
    AUTO_PAGE_SET PageSet own = {0};
    ASSERT_OK(ram_scan(&ram, SCAN_CHANGED, &own, &error));
    cr_assert_eq(own.count, 0, "a patch is shared, not copied");
    ASSERT_OK(pages_load(&ram, saved, &error));
    cr_assert_eq(memcmp(memory, expected, RAM_BYTES), 0);
}

Test(pages, a_patch_and_the_pages_that_differ_from_it_give_the_memory)
{
    AUTO_CLOSE int patch = patch_while_running(SCAN_CHANGED);
    ASSERT_OK(ram_scan(&ram, SCAN_CHANGED, &changed, &error));
    ASSERT_OK(patch_subtract(&ram, patch, &changed, &error));
    check_patch_and_changed_give_the_memory(patch);
}

Test(pages, from_linux_6_7_a_scan_finds_just_what_was_written_since_the_mark)
{
    struct utsname system;
    uname(&system);
    if (strverscmp(system.release, "6.7") < 0) {
        ASSERT_FAILS(ram_track(&ram, &error), EIO, "cannot change how its memory is mapped");
        return;
    }
    memory[0] = 1;
    ASSERT_OK(ram_track(&ram, &error));
    AUTO_CLOSE int patch = patch_while_running(SCAN_WRITTEN_AND_MARK);
    ASSERT_OK(ram_scan(&ram, SCAN_WRITTEN, &changed, &error));
    check_patch_and_changed_give_the_memory(patch);
}

Test(pages, touching_pages_takes_their_faults_and_changes_nothing)
{
    PageSet seventh = {&(PageRun){7, 1}, 1, 1};
    ASSERT_OK(ram_touch(&ram, &seventh, false, &error));
    ASSERT_OK(ram_scan(&ram, SCAN_MAPPED, &changed, &error));
    cr_assert(changed.count > 0 && changed.runs[0].first <= 7 && changed.runs[0].first + changed.runs[0].count > 7);
    cr_assert_eq(save(), 0);
    ASSERT_OK(ram_touch(&ram, &seventh, true, &error));
    cr_assert_eq(save(), 1);
    cr_assert_str_eq(memory + 7L * PAGE_BYTES, "image");
}

Test(pages, a_patch_with_more_runs_than_can_be_mapped_is_refused)
{
    for (long run = 0; run <= PATCH_RUNS_MAX; run++)
        page_set_append(&changed, (PageRun){2 * (uint64_t)run, 1});
    ASSERT_OK(pages_write(&ram, &changed, LAYER_PATCH, saved, &error));
    ASSERT_FAILS(patch_load(&ram, saved, &error), ENOEXEC, "do not fit");
}

Test(pages, a_file_that_reaches_outside_the_memory_is_refused)
{
    static const PageRun runs[] = {{PAGE_COUNT, 1}, {PAGE_COUNT - 1, 2}, {1, UINT64_MAX}, {UINT64_MAX, 1}};
    memory[0] = 1;
    cr_assert_eq(save(), 1);
    for (size_t i = 0; i < ARRAY_LENGTH(runs); i++) {
        cr_assert_eq(file_write_at(saved, &runs[i], sizeof(PageRun), sizeof(uint64_t)), 0);
        ASSERT_FAILS(pages_load(&ram, saved, &error), ENOEXEC, "do not fit");
    }
}

Test(pages, a_truncated_file_is_refused)
{
    memory[0] = 1;
    save();
    cr_assert_eq(ftruncate(saved, PAGE_BYTES), 0);
    ASSERT_FAILS(pages_load(&ram, saved, &error), ENOEXEC, "do not fit");
}

Test(pages, the_mapping_is_found_when_a_patch_covers_its_start)
{
    AUTO_CLOSE int patch = file_create(SOCKET_FOLDER, "patch-0", &error);
    ASSERT_OK(pages_write(&ram, &(PageSet){&(PageRun){0, 2}, 1, 2}, LAYER_PATCH, patch, &error));
    ASSERT_OK(patch_load(&ram, patch, &error));
    ASSERT_OK(open_own_ram(OLD));
    cr_assert_eq(ram.address, (uintptr_t)memory);
    cr_assert_eq(munmap(memory, RAM_BYTES), 0);
    ASSERT_FAILS(open_own_ram(OLD), EIO, "no private mapping");
}
