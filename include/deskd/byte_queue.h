/* Bytes waiting their turn. All zeros is an empty queue. */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef struct ByteQueue {
    uint8_t *bytes;
    size_t start;
    size_t size;
    size_t capacity;
} ByteQueue;

/* Returns the queue's end, with room for `size` more bytes. Whoever writes there adds to the queue's `size`. */
uint8_t *byte_queue_reserve(ByteQueue *queue, size_t size);
void byte_queue_append(ByteQueue *queue, const void *bytes, size_t size);
const uint8_t *byte_queue_front(const ByteQueue *queue);
void byte_queue_drop(ByteQueue *queue, size_t size);
void byte_queue_clear(ByteQueue *queue);
