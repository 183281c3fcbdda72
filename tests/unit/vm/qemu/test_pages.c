/* The test's own process stands in for QEMU. */
#include "vm/qemu/pages.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/pidfd.h>

#include "fixture.h"

/* More than one step of the scan. */
#define PAGE_COUNT 20000L
#define RAM_BYTES (PAGE_COUNT * PAGE_BYTES)

static Error error;
static char *memory;
static Ram ram;
static PageSet changed;
static PageBuffer buffer;
static int saved;

static int open_own_ram(const char *path_part, int64_t size)
{
    Process self = {.pidfd = pidfd_open(getpid(), 0), .pid = getpid()};
    return ram_open(&self, path_part, size, &ram, &error);
}

static void map_memory(void)
{
    enter_scratch();
    AUTO_CLOSE int fd = file_create(".", "guest-memory", &error);
    cr_assert_eq(ftruncate(fd, RAM_BYTES), 0);
    cr_assert_eq(file_write_at(fd, "image", 5, 7L * PAGE_BYTES), 0);
    memory = mmap(NULL, RAM_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE, fd, 0);
    ASSERT_OK(open_own_ram("/guest-memory", RAM_BYTES));
    saved = file_create(".", "pages", &error);
}

TestSuite(pages, .init = map_memory, .fini = leave_scratch);

static uint64_t save(void)
{
    cr_assert_eq(ftruncate(saved, 0), 0);
    page_set_clear(&changed);
    ASSERT_OK(pages_scan(&ram, &changed, &error));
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
    unsigned seed = 1;
    for (int i = 0; i < 500; i++)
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

Test(pages, a_new_memory_file_has_what_was_written_while_it_was_being_made)
{
    unsigned seed = 2;
    AUTO_CLOSE int below = open("guest-memory", O_RDWR);
    for (int i = 0; i < 2000; i++)
        cr_assert_eq(file_write_at(below, "old", 3, rand_r(&seed) % (RAM_BYTES - 3)), 0);
    AUTO_CLOSE int made = file_create(".", "new-memory", &error);
    for (int round = 0; round < 2; round++) {
        for (int i = 0; i < 2000; i++)
            memory[rand_r(&seed) % RAM_BYTES] = (char)rand_r(&seed);
        memset(memory + 7L * PAGE_BYTES, round == 0, 600L * PAGE_BYTES);
        ASSERT_OK(pages_scan(&ram, &changed, &error));
        if (round == 0) {
            ASSERT_OK(pages_copy_others(&changed, below, made, &error));
            ASSERT_OK(pages_copy(&ram, &changed, made, false, &error));
        }
    }
    ASSERT_OK(pages_copy(&ram, &changed, made, true, &error));
    cr_assert_eq(memcmp(mmap(NULL, RAM_BYTES, PROT_READ, MAP_PRIVATE, made, 0), memory, RAM_BYTES), 0);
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

Test(pages, the_mapping_is_found_when_split_but_not_at_another_size)
{
    cr_assert_eq(madvise(memory + PAGE_BYTES, PAGE_BYTES, MADV_DONTDUMP), 0);
    ASSERT_OK(open_own_ram("/guest-memory", RAM_BYTES));
    cr_assert_eq(ram.address, (uintptr_t)memory);
    ASSERT_FAILS(open_own_ram("/guest-memory", RAM_BYTES + PAGE_BYTES), EIO, "no private mapping");
}
