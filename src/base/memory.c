#include <deskd/memory.h>

#include <stdbool.h>
#include <stdio.h>
#include <string.h>

void *memory_checked(void *pointer)
{
    if (!pointer) {
        fputs("out of memory\n", stderr);
        abort();
    }
    return pointer;
}

void *memory_zeroed(size_t count, size_t size)
{
    return memory_checked(calloc(count ? count : 1, size ? size : 1));
}

void *memory_resize(void *pointer, size_t count, size_t size)
{
    return memory_checked(reallocarray(pointer, count ? count : 1, size));
}

void *memory_duplicate(const void *bytes, size_t size)
{
    void *copy = memory_zeroed(1, size);
    return size ? memcpy(copy, bytes, size) : copy;
}

void *memory_grow(void *array, size_t count, size_t size)
{
    /* Doubling whenever the count reaches a power of two needs no stored capacity. */
    bool full = (count & (count - 1)) == 0;
    return full ? memory_resize(array, 2 * count, size) : array;
}
