/* SQLite allocates for every statement that it runs, and ASan's allocator would take a third of the simulation's time
 * to watch a library that is not instrumented. So SQLite's small blocks are used again. deskd's own are left to ASan.
 */
#include "world.h"

#include <string.h>
#include <sys/param.h>

enum {
    SIZE_STEP = 64,
    SIZE_CLASSES = 2048,
};

typedef struct Block {
    struct Block *next;
    size_t steps;
} Block;

static Block *unused[SIZE_CLASSES];

static int round_up(int size)
{
    return (size + SIZE_STEP - 1) / SIZE_STEP * SIZE_STEP;
}

static int size_of(void *bytes)
{
    return (int)((Block *)bytes)[-1].steps * SIZE_STEP;
}

static void *take(int size)
{
    size_t steps = (size_t)round_up(size) / SIZE_STEP;
    Block *block = steps < SIZE_CLASSES ? unused[steps] : NULL;
    if (block)
        unused[steps] = block->next;
    else
        block = memory_resize(NULL, 1, sizeof(Block) + steps * SIZE_STEP);
    block->steps = steps;
    return block + 1;
}

static void give_back(void *bytes)
{
    Block *block = (Block *)bytes - 1;
    if (block->steps >= SIZE_CLASSES) {
        free(block);
        return;
    }
    block->next = unused[block->steps];
    unused[block->steps] = block;
}

static void *resize(void *bytes, int size)
{
    void *moved = memcpy(take(size), bytes, (size_t)MIN(size, size_of(bytes)));
    give_back(bytes);
    return moved;
}

static int start_up(void *context)
{
    return SQLITE_OK;
}

void sqlite_heap_install(void)
{
    /* Once SQLite is in use these are refused, and change nothing. */
    sqlite3_config(SQLITE_CONFIG_SINGLETHREAD);
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
    sqlite3_config(SQLITE_CONFIG_MALLOC,
                   &(sqlite3_mem_methods){take, give_back, resize, size_of, round_up, start_up, NULL, NULL});
}
