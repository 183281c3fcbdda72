#include "frame.h"

#include <arpa/nameser.h>
#include <netinet/if_ether.h>
#include <netinet/ip.h>
#include <netinet/ip_icmp.h>
#include <netinet/tcp.h>
#include <stddef.h>
#include <string.h>

/* An ICMP error quotes this much of what follows the IP header. It holds the ports of both TCP and UDP. */
enum {
    QUOTED_SIZE = 8
};

typedef struct __attribute__((packed)) Headers {
    struct ether_header ethernet;
    struct iphdr ip;
    union __attribute__((packed)) {
        struct tcphdr tcp;
        struct icmphdr icmp;
    };
} Headers;

static uint16_t ether_type(const uint8_t *bytes, size_t size)
{
    return size < ETH_HLEN ? 0 : (uint16_t)(bytes[ETH_HLEN - 2] << 8 | bytes[ETH_HLEN - 1]);
}

bool frame_is_for_guest(const uint8_t *bytes, size_t size)
{
    return ether_type(bytes, size) == ETHERTYPE_IP || ether_type(bytes, size) == ETHERTYPE_ARP;
}

/* All network namespaces share one table of neighbours, which other senders could fill. */
static bool is_guests_arp(const uint8_t *bytes, size_t size)
{
    uint32_t guest = htonl(GUEST_ADDRESS);
    return ether_type(bytes, size) == ETHERTYPE_ARP && size >= ETH_HLEN + sizeof(struct ether_arp) &&
           memcmp(bytes + ETH_HLEN + offsetof(struct ether_arp, arp_spa), &guest, sizeof(guest)) == 0;
}

static FrameKind kind_of(const Headers *headers, size_t size)
{
    uint32_t to = ntohl(headers->ip.daddr);
    if (headers->ip.version != 4 || headers->ip.ihl != sizeof(struct iphdr) / 4 ||
        ntohl(headers->ip.saddr) != GUEST_ADDRESS || IN_MULTICAST(to) || to == INADDR_BROADCAST ||
        (ntohs(headers->ip.frag_off) & (IP_MF | IP_OFFMASK)))
        return FRAME_DROPPED;
    switch (headers->ip.protocol) {
    case IPPROTO_TCP:
        if ((headers->tcp.th_flags & (TH_SYN | TH_ACK | TH_RST | TH_FIN)) != TH_SYN)
            return FRAME_FOR_KERNEL;
        return size >= sizeof(Headers) && size <= FRAME_SYN_MAX ? FRAME_SYN : FRAME_FOR_KERNEL;
    case IPPROTO_UDP:
        return ntohs(headers->tcp.th_dport) == NS_DEFAULTPORT ? FRAME_FOR_KERNEL : FRAME_NOT_CARRIED;
    case IPPROTO_ICMP:
        return headers->icmp.type == ICMP_ECHO ? FRAME_NOT_CARRIED : FRAME_DROPPED;
    default:
        return FRAME_NOT_CARRIED;
    }
}

Frame frame_read(const uint8_t *bytes, size_t size)
{
    if (is_guests_arp(bytes, size))
        return (Frame){.kind = FRAME_FOR_KERNEL};
    if (ether_type(bytes, size) != ETHERTYPE_IP || size < offsetof(Headers, tcp) + QUOTED_SIZE)
        return (Frame){.kind = FRAME_DROPPED};
    Headers headers = {0};
    memcpy(&headers, bytes, size < sizeof(headers) ? size : sizeof(headers));
    Frame frame = {kind_of(&headers, size), {.address = ntohl(headers.ip.daddr)}, ntohl(headers.tcp.th_seq)};
    if (headers.ip.protocol == IPPROTO_TCP || headers.ip.protocol == IPPROTO_UDP) {
        frame.ends.port = ntohs(headers.tcp.th_dport);
        frame.ends.guest_port = ntohs(headers.tcp.th_sport);
    }
    return frame;
}

/* RFC 1071, over an even number of bytes. */
static void put_checksum(uint8_t *bytes, size_t size, size_t offset)
{
    uint32_t sum = 0;
    for (size_t i = 0; i < size; i += 2)
        sum += (uint32_t)bytes[i] << 8 | bytes[i + 1];
    while (sum > UINT16_MAX)
        sum = (sum & UINT16_MAX) + (sum >> 16);
    bytes[offset] = (uint8_t)(~sum >> 8);
    bytes[offset + 1] = (uint8_t)~sum;
}

void frame_write_refusal(const uint8_t *frame, uint8_t refusal[FRAME_REFUSAL_SIZE])
{
    const size_t icmp_at = offsetof(Headers, icmp);
    const size_t quote_at = icmp_at + sizeof(struct icmphdr);
    bool is_udp = frame[ETH_HLEN + offsetof(struct iphdr, protocol)] == IPPROTO_UDP;
    Headers headers = {
        .ethernet.ether_type = htons(ETHERTYPE_IP),
        .ip = {.version = 4,
               .ihl = sizeof(struct iphdr) / 4,
               .tot_len = htons(FRAME_REFUSAL_SIZE - ETH_HLEN),
               .ttl = IPDEFTTL,
               .protocol = IPPROTO_ICMP,
               .saddr = htonl(ROUTER_ADDRESS),
               .daddr = htonl(GUEST_ADDRESS)},
        .icmp = {.type = ICMP_DEST_UNREACH, .code = is_udp ? ICMP_PORT_UNREACH : ICMP_PKT_FILTERED},
    };
    memcpy(headers.ethernet.ether_dhost, frame + ETH_ALEN, ETH_ALEN);
    memcpy(headers.ethernet.ether_shost, frame, ETH_ALEN);
    memcpy(refusal, &headers, quote_at);
    memcpy(refusal + quote_at, frame + ETH_HLEN, FRAME_REFUSAL_SIZE - quote_at);
    put_checksum(refusal + ETH_HLEN, sizeof(struct iphdr), offsetof(struct iphdr, check));
    put_checksum(refusal + icmp_at, FRAME_REFUSAL_SIZE - icmp_at, offsetof(struct icmphdr, checksum));
}
