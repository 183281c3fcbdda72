/* A guest's Ethernet frame. A SYN fits where it is kept, and a refusal is one that would itself get none. */
#include "fuzz.h"

#include "frame.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    Frame frame = frame_read(bytes, size);
    assert(frame.kind != FRAME_SYN || size <= FRAME_SYN_MAX);
    assert(frame_is_for_guest(bytes, size) || frame.kind == FRAME_DROPPED);
    if (frame.kind == FRAME_NOT_CARRIED) {
        uint8_t refusal[FRAME_REFUSAL_SIZE];
        frame_write_refusal(bytes, refusal);
        assert(frame_is_for_guest(refusal, sizeof(refusal)) &&
               frame_read(refusal, sizeof(refusal)).kind == FRAME_DROPPED);
    }
    return 0;
}
