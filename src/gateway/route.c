#include "route.h"

#include <errno.h>
#include <linux/rtnetlink.h>
#include <netinet/in.h>
#include <stddef.h>
#include <string.h>
#include <sys/socket.h>

typedef struct Request {
    struct nlmsghdr header;
    struct rtmsg route;
    struct rtattr interface_attribute;
    int interface;
    struct rtattr address_attribute;
    uint8_t address[sizeof(Address)];
} Request;

typedef struct Answer {
    struct nlmsghdr header;
    union {
        struct rtmsg route;
        struct nlmsgerr failure;
    };
} Answer;

int route_open(Error *error)
{
    int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_NONBLOCK, NETLINK_ROUTE);
    return fd < 0 ? error_from_errno(error, "cannot open a netlink socket") : fd;
}

static Request request_for(uint16_t type, const Address *address, int interface)
{
    size_t size = address_is_ipv4(address) ? sizeof(struct in_addr) : sizeof(Address);
    Request request = {
        .header = {(uint32_t)(offsetof(Request, address) + size), type, .nlmsg_flags = NLM_F_REQUEST},
        .route = {address_is_ipv4(address) ? AF_INET : AF_INET6, .rtm_dst_len = (uint8_t)(8 * size)},
        .interface_attribute = {RTA_LENGTH(sizeof(int)), RTA_OIF},
        .interface = interface,
        .address_attribute = {(uint16_t)RTA_LENGTH(size), RTA_DST},
    };
    memcpy(request.address, address->bytes + sizeof(Address) - size, size);
    return request;
}

/* The kernel has answered by the time that `send` returns. */
static bool ask(int netlink, const Request *request, Answer *answer)
{
    return send(netlink, request, request->header.nlmsg_len, 0) > 0 &&
           recv(netlink, answer, sizeof(*answer), 0) == sizeof(*answer);
}

int route_add(int netlink, uint8_t type, uint32_t address, uint8_t prefix, int interface, Error *error)
{
    Address destination = address_from_ipv4(address);
    Request request = request_for(RTM_NEWROUTE, &destination, interface);
    request.header.nlmsg_flags |= NLM_F_CREATE | NLM_F_ACK;
    request.route.rtm_dst_len = prefix;
    request.route.rtm_table = RT_TABLE_LOCAL;
    request.route.rtm_protocol = RTPROT_STATIC;
    request.route.rtm_scope = type == RTN_LOCAL ? RT_SCOPE_HOST : RT_SCOPE_LINK;
    request.route.rtm_type = type;
    Answer answer;
    if (!ask(netlink, &request, &answer) || (errno = -answer.failure.error))
        return error_from_errno(error, "cannot add a route");
    return 0;
}

bool route_is_local(int netlink, const Address *address)
{
    Request request = request_for(RTM_GETROUTE, address, 0);
    Answer answer;
    if (!ask(netlink, &request, &answer))
        return true;
    if (answer.header.nlmsg_type == RTM_NEWROUTE)
        return answer.route.rtm_type != RTN_UNICAST;
    /* A host behind a proxy may have no route, or one that is "unreachable", "prohibit" or "blackhole". */
    int code = -answer.failure.error;
    return code != ENETUNREACH && code != EHOSTUNREACH && code != EACCES && code != EINVAL;
}
