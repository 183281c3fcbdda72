#include <netinet/in.h>
#include <netinet/tcp.h>
#include <string.h>

#include <deskd/memory.h>

#include "frame.h"
#include "support.h"

/* Where things are in a frame. */
enum {
    ETHER_TYPE = 12,
    IP = 14,
    FRAGMENT = IP + 6,
    PROTOCOL = IP + 9,
    SOURCE = IP + 12,
    DESTINATION = IP + 16,
    PAYLOAD = IP + 20,
    TCP_FLAGS = PAYLOAD + 13,
    SYN_SIZE = PAYLOAD + 20,
};

typedef struct Bytes {
    uint8_t data[FRAME_SYN_MAX + 1];
} Bytes;

/* From port 40000 to 240.0.0.1:443. */
static const Bytes syn = {"\x52\x54\0\xde\x5c\1\x52\x54\0\xde\x5c\2\x08\0"
                          "\x45\0\0\x28\0\0\x40\0\x40\6\0\0\xc6\x12\0\2\xf0\0\0\1"
                          "\x9c\x40\1\xbb\1\2\3\4\0\0\0\0\x50\2"};

static Bytes changed(Bytes bytes, size_t offset, uint8_t value)
{
    bytes.data[offset] = value;
    return bytes;
}

static FrameKind kind_of(Bytes bytes, size_t size)
{
    AUTO_FREE uint8_t *exact = memory_duplicate(bytes.data, size);
    return frame_read(exact, size).kind;
}

Test(frame, only_a_whole_syn_that_can_be_kept_is_held)
{
    Frame frame = frame_read(syn.data, SYN_SIZE);
    cr_assert(frame.kind == FRAME_SYN && frame.sequence == 0x01020304);
    cr_assert(frame.ends.address == 0xf0000001 && frame.ends.port == 443 && frame.ends.guest_port == 40000);
    for (size_t size = 0; size <= sizeof(Bytes); size++)
        cr_assert_eq(kind_of(syn, size) == FRAME_SYN, size >= SYN_SIZE && size <= FRAME_SYN_MAX, "%zu bytes", size);

    const uint8_t ecn = 0xc0;
    cr_assert_eq(kind_of(changed(syn, TCP_FLAGS, TH_SYN | ecn), SYN_SIZE), FRAME_SYN);
    cr_assert_eq(kind_of(changed(syn, TCP_FLAGS, TH_SYN | TH_ACK), SYN_SIZE), FRAME_FOR_KERNEL);
    cr_assert_eq(kind_of(changed(syn, TCP_FLAGS, TH_ACK), SYN_SIZE), FRAME_FOR_KERNEL);
}

Test(frame, what_is_not_plain_ipv4_from_the_guest_to_one_host_is_dropped)
{
    static const uint8_t changes[][2] = {
        {ETHER_TYPE, 0x86}, {IP, 0x65},      {IP, 0x46},         {FRAGMENT, 0x20},
        {FRAGMENT + 1, 1},  {SOURCE + 3, 3}, {DESTINATION, 224},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(changes); i++)
        cr_assert_eq(kind_of(changed(syn, changes[i][0], changes[i][1]), SYN_SIZE), FRAME_DROPPED, "change %zu", i);
    cr_assert(frame_is_for_guest(syn.data, SYN_SIZE));
    cr_assert_not(frame_is_for_guest(changed(syn, ETHER_TYPE, 0x86).data, SYN_SIZE));
}

Test(frame, the_kernel_sees_only_arp_from_the_guests_address)
{
    static const Bytes arp = {"\xff\xff\xff\xff\xff\xff\x52\x54\0\xde\x5c\2\x08\6"
                              "\0\1\x08\0\6\4\0\1\x52\x54\0\xde\x5c\2\xc6\x12\0\2\0\0\0\0\0\0\xc6\x12\0\1"};
    cr_assert_eq(kind_of(arp, 42), FRAME_FOR_KERNEL);
    cr_assert_eq(kind_of(arp, 41), FRAME_DROPPED);
    cr_assert_eq(kind_of(changed(arp, 31, 3), 42), FRAME_DROPPED);
}

Test(frame, dns_is_carried_and_an_icmp_error_is_not_answered)
{
    Bytes udp = changed(syn, PROTOCOL, IPPROTO_UDP);
    Bytes icmp = changed(syn, PROTOCOL, IPPROTO_ICMP);
    cr_assert_eq(kind_of(udp, PAYLOAD + 8), FRAME_NOT_CARRIED);
    cr_assert_eq(kind_of(changed(changed(udp, PAYLOAD + 2, 0), PAYLOAD + 3, 53), SYN_SIZE), FRAME_FOR_KERNEL);
    cr_assert_eq(kind_of(changed(icmp, PAYLOAD, 8), PAYLOAD + 8), FRAME_NOT_CARRIED);
    cr_assert_eq(kind_of(changed(icmp, PAYLOAD, 3), PAYLOAD + 8), FRAME_DROPPED);

    Frame other = frame_read(changed(syn, PROTOCOL, IPPROTO_GRE).data, SYN_SIZE);
    cr_assert(other.kind == FRAME_NOT_CARRIED && other.ends.port == 0);
}

static bool has_good_checksum(const uint8_t *bytes, size_t size)
{
    uint32_t sum = 0;
    for (size_t i = 0; i < size; i++)
        sum += i % 2 ? bytes[i] : bytes[i] * 256u;
    return sum % UINT16_MAX == 0;
}

Test(frame, a_refusal_goes_back_to_the_guest_and_quotes_its_packet)
{
    Bytes udp = changed(syn, PROTOCOL, IPPROTO_UDP);
    uint8_t refusal[FRAME_REFUSAL_SIZE];
    frame_write_refusal(udp.data, refusal);
    cr_assert(memcmp(refusal, udp.data + 6, 6) == 0 && memcmp(refusal + DESTINATION, udp.data + SOURCE, 4) == 0);
    cr_assert(refusal[PROTOCOL] == IPPROTO_ICMP && memcmp(refusal + PAYLOAD, "\3\3", 2) == 0);
    cr_assert_arr_eq(refusal + PAYLOAD + 8, udp.data + IP, 20 + 8);
    cr_assert(has_good_checksum(refusal + IP, 20) && has_good_checksum(refusal + PAYLOAD, sizeof(refusal) - PAYLOAD));
}
