#include <criterion/criterion.h>
#include <string.h>

#include <deskd/memory.h>
#include <deskd/wire.h>

#define AUTO_QUEUE __attribute__((cleanup(byte_queue_clear)))
#define AUTO_PARSER __attribute__((cleanup(wire_parser_clear)))

/* Appends the call number of each frame found to `calls`, as a digit. */
static void collect(WireParser *parser, const uint8_t *bytes, size_t size, char *calls)
{
    Frame frame;
    for (const uint8_t *cursor = bytes; wire_parse(parser, &cursor, bytes + size, &frame);)
        calls[strlen(calls)] = (char)('0' + frame.call);
}

/* Call 1, whose payload is a whole frame of call 9. */
static void put_forgery(ByteQueue *queue)
{
    AUTO_QUEUE ByteQueue inner = {0};
    wire_put(&inner, (Frame){.type = FRAME_HELLO, .call = 9, .payload = "{}", .size = 2});
    wire_put(queue, (Frame){.type = FRAME_DATA, .call = 1, .payload = byte_queue_front(&inner), .size = inner.size});
}

Test(wire, the_encoding_is_the_one_that_saved_agents_speak)
{
    AUTO_QUEUE ByteQueue queue = {0};
    wire_put(&queue,
             (Frame){.session = 0x0102, .call = 3, .type = FRAME_DATA, .stream = 1, .payload = "\xf8z\xf9", .size = 3});
    const char expected[] = "\xf8\2\1\0\0\0\0\0\0\3\0\0\0\7\1\3\0\0\0\xf9\xd8z\xf9\xd9";
    cr_assert_eq(queue.size, sizeof(expected) - 1);
    cr_assert_arr_eq(byte_queue_front(&queue), expected, queue.size);
}

Test(wire, every_byte_value_survives_arriving_one_at_a_time)
{
    uint8_t payload[256];
    for (size_t i = 0; i < sizeof(payload); i++)
        payload[i] = (uint8_t)i;
    AUTO_QUEUE ByteQueue queue = {0};
    wire_put(&queue, (Frame){.session = 0xf8f9f8f9f8f9f8f9, .call = 0xf9f8, .payload = payload, .size = 256});

    AUTO_PARSER WireParser parser = {.payload_max = sizeof(payload)};
    Frame frame = {0};
    const uint8_t *cursor = byte_queue_front(&queue);
    for (size_t i = 1; i <= queue.size; i++)
        cr_assert_eq(wire_parse(&parser, &cursor, cursor + 1, &frame), i == queue.size);
    cr_assert(frame.session == 0xf8f9f8f9f8f9f8f9 && frame.call == 0xf9f8 && frame.size == sizeof(payload));
    cr_assert_arr_eq(frame.payload, payload, sizeof(payload));
}

Test(wire, a_frame_cut_at_any_byte_yields_nothing_and_the_next_is_whole)
{
    AUTO_QUEUE ByteQueue cut = {0};
    AUTO_QUEUE ByteQueue next = {0};
    put_forgery(&cut);
    wire_put(&next, (Frame){.call = 2});
    for (size_t at = 1; at < cut.size; at++) {
        AUTO_PARSER WireParser head = {.payload_max = WIRE_PAYLOAD_MAX};
        AUTO_PARSER WireParser tail = {.payload_max = WIRE_PAYLOAD_MAX};
        char calls[8] = "";
        collect(&head, byte_queue_front(&cut), at, calls);
        collect(&head, byte_queue_front(&next), next.size, calls);
        collect(&tail, byte_queue_front(&cut) + at, cut.size - at, calls);
        collect(&tail, byte_queue_front(&next), next.size, calls);
        cr_assert_str_eq(calls, "22", "cut at %zu", at);
    }
}

Test(wire, a_frame_one_byte_over_the_limit_is_skipped)
{
    AUTO_QUEUE ByteQueue queue = {0};
    wire_put(&queue, (Frame){.call = 1, .payload = "12345", .size = 5});
    wire_put(&queue, (Frame){.call = 2, .payload = "1234", .size = 4});
    AUTO_PARSER WireParser parser = {.payload_max = 4};
    char calls[8] = "";
    collect(&parser, byte_queue_front(&queue), queue.size, calls);
    cr_assert_str_eq(calls, "2");
}

Test(wire, noise_neither_grows_the_parser_nor_hides_the_next_frame)
{
    static const uint8_t alphabet[] = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 7, 0xff, WIRE_ESCAPE, WIRE_MARK};
    AUTO_PARSER WireParser parser = {.payload_max = 16};
    unsigned seed = 1;
    for (int round = 0; round < 2000; round++) {
        AUTO_QUEUE ByteQueue queue = {0};
        for (int i = rand_r(&seed) % 200; i > 0; i--)
            byte_queue_append(&queue, &alphabet[(size_t)rand_r(&seed) % sizeof(alphabet)], 1);
        wire_put(&queue, (Frame){.call = 2});
        Frame frame;
        uint32_t last_call = 0;
        const uint8_t *cursor = byte_queue_front(&queue);
        while (wire_parse(&parser, &cursor, byte_queue_front(&queue) + queue.size, &frame))
            last_call = frame.call;
        cr_assert_eq(last_call, 2);
        cr_assert_leq(parser.capacity, WIRE_HEADER_SIZE + parser.payload_max);
    }
}
