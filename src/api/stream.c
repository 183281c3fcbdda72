#include "request.h"

#include <string.h>
#include <sys/param.h>

#include <deskd/memory.h>

enum {
    BLOCK_SIZE = 128 * 1024
};

static ssize_t supply(void *context, uint64_t position, char *buffer, size_t room)
{
    Request *request = context;
    Stream *stream = &request->stream;
    size_t size = MIN(room, stream->backlog.size);
    if (size == 0 && !stream->is_open)
        return stream->is_whole ? MHD_CONTENT_READER_END_OF_STREAM : MHD_CONTENT_READER_END_WITH_ERROR;
    if (size == 0) {
        exchange_suspend(request);
        return 0;
    }

    memcpy(buffer, byte_queue_front(&stream->backlog), size);
    byte_queue_drop(&stream->backlog, size);
    if (stream->backlog.size == 0 && stream->is_open && stream->drained)
        stream->drained(request);
    return (ssize_t)size;
}

struct MHD_Response *stream_new(Request *request, const char *content_type, int64_t size, Handler drained)
{
    request->outlasts_response = true;
    request->stream = (Stream){.is_open = true, .drained = drained};
    struct MHD_Response *response = memory_checked(MHD_create_response_from_callback(
        size < 0 ? MHD_SIZE_UNKNOWN : (uint64_t)size, BLOCK_SIZE, supply, request, NULL));
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, content_type);
    return response;
}

void stream_push(Request *request, const void *bytes, size_t size)
{
    byte_queue_append(&request->stream.backlog, bytes, size);
    exchange_resume(request);
}

void stream_end(Request *request, bool whole)
{
    request->stream.is_open = false;
    request->stream.is_whole = whole;
    request_finish(request);
    exchange_resume(request);
}
