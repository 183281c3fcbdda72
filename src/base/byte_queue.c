#include <deskd/byte_queue.h>

#include <string.h>

#include <deskd/memory.h>

uint8_t *byte_queue_reserve(ByteQueue *queue, size_t size)
{
    if (queue->start + queue->size + size >= queue->capacity) {
        if (queue->start > 0)
            memmove(queue->bytes, queue->bytes + queue->start, queue->size);
        queue->start = 0;
        if (queue->size + size >= queue->capacity) {
            queue->capacity = 2 * queue->size + size + 1;
            queue->bytes = memory_resize(queue->bytes, queue->capacity, 1);
        }
    }
    return queue->bytes + queue->start + queue->size;
}

void byte_queue_append(ByteQueue *queue, const void *bytes, size_t size)
{
    if (size > 0)
        memcpy(byte_queue_reserve(queue, size), bytes, size);
    queue->size += size;
}

const uint8_t *byte_queue_front(const ByteQueue *queue)
{
    return queue->bytes ? queue->bytes + queue->start : NULL;
}

void byte_queue_drop(ByteQueue *queue, size_t size)
{
    queue->size -= size;
    queue->start = queue->size > 0 ? queue->start + size : 0;
}

void byte_queue_clear(ByteQueue *queue)
{
    free(queue->bytes);
    *queue = (ByteQueue){0};
}
