/* A socket belongs to the namespace of the thread that made it, and an unprivileged thread cannot go back to the
 * host's. So one thread stays inside, and does nothing but keep the next socket ready. */
#include "inside.h"

#include <arpa/nameser.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/if_tun.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <netinet/ether.h>
#include <netinet/in.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <string.h>
#include <sys/ioctl.h>

#include <deskd/memory.h>

#include "confine.h"
#include "route.h"

#define TAP_NAME "guest"

static int dns_fd;
static Error failure;

/* What the thread inside hands over: first the tap, then each socket. */
static int offered_fd;
static sem_t offered;
static sem_t taken;

static struct sockaddr_in endpoint(uint32_t address, uint16_t port)
{
    return (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(address)}};
}

static int bind_to(int fd, uint32_t address, uint16_t port)
{
    struct sockaddr_in own = endpoint(address, port);
    return bind(fd, (struct sockaddr *)&own, sizeof(own));
}

static struct sockaddr hardware_address(const char *text)
{
    struct sockaddr address = {.sa_family = ARPHRD_ETHER};
    memcpy(address.sa_data, ether_aton(text), ETH_ALEN);
    return address;
}

/* Any socket of the namespace serves for these calls. */
static int set_up_tap(int fd, Error *error)
{
    struct ifreq index = {.ifr_name = TAP_NAME};
    if (ioctl(fd, SIOCSIFHWADDR, &(struct ifreq){.ifr_name = TAP_NAME, .ifr_hwaddr = hardware_address(ROUTER_MAC)}) <
            0 ||
        ioctl(fd, SIOCSIFMTU, &(struct ifreq){.ifr_name = TAP_NAME, .ifr_mtu = LINK_MTU}) < 0 ||
        ioctl(fd, SIOCSIFFLAGS, &(struct ifreq){.ifr_name = TAP_NAME, .ifr_flags = IFF_UP}) < 0 ||
        ioctl(fd, SIOCGIFINDEX, &index) < 0)
        return error_from_errno(error, "cannot set up the tap");

    AUTO_CLOSE int netlink = route_open(error);
    if (netlink < 0 || route_add(netlink, RTN_UNICAST, GUEST_ADDRESS, 32, index.ifr_ifindex, error) < 0 ||
        route_add(netlink, RTN_LOCAL, INADDR_ANY, 0, index.ifr_ifindex, error) < 0)
        return -error->code;

    struct arpreq guest = {.arp_ha = hardware_address(GUEST_MAC), .arp_flags = ATF_COM | ATF_PERM, .arp_dev = TAP_NAME};
    struct sockaddr_in guest_address = endpoint(GUEST_ADDRESS, 0);
    memcpy(&guest.arp_pa, &guest_address, sizeof(guest_address));
    return ioctl(fd, SIOCSARP, &guest) < 0 ? error_from_errno(error, "cannot enter the guest's MAC address") : 0;
}

static int enter(Error *error)
{
    if (unshare(CLONE_NEWNET) < 0)
        return error_from_errno(error,
                                "cannot make a network namespace, which takes CAP_SYS_ADMIN or a user namespace");
    AUTO_CLOSE int tap = open("/dev/net/tun", O_RDWR | O_NONBLOCK);
    if (tap < 0)
        return error_from_errno(error, "cannot open /dev/net/tun");
    if (ioctl(tap, TUNSETIFF, &(struct ifreq){.ifr_name = TAP_NAME, .ifr_flags = IFF_TAP | IFF_NO_PI}) < 0)
        return error_from_errno(error, "cannot make a tap, which takes CAP_NET_ADMIN");
    dns_fd = socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK, 0);
    if (dns_fd < 0 || bind_to(dns_fd, INADDR_ANY, NS_DEFAULTPORT) < 0 ||
        setsockopt(dns_fd, IPPROTO_IP, IP_PKTINFO, &(int){1}, sizeof(int)) < 0)
        return error_from_errno(error, "cannot listen for DNS");
    return set_up_tap(dns_fd, error) < 0 || confine_thread(error) < 0 ? -error->code : take_fd(&tap);
}

static void wait_for(sem_t *semaphore)
{
    while (sem_wait(semaphore) < 0)
        continue;
}

static void *supply(void *unused)
{
    offered_fd = enter(&failure);
    sem_post(&offered);
    if (failure.code)
        return NULL;
    for (;;) {
        wait_for(&taken);
        offered_fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
        sem_post(&offered);
    }
}

static int take_offered(void)
{
    wait_for(&offered);
    int fd = offered_fd;
    sem_post(&taken);
    return fd;
}

int inside_open(Error *error)
{
    sem_init(&offered, 0, 0);
    sem_init(&taken, 0, 0);
    pthread_t thread;
    if ((errno = pthread_create(&thread, NULL, supply, NULL)))
        return error_from_errno(error, "cannot start a thread");
    int tap = take_offered();
    if (tap < 0) {
        pthread_join(thread, NULL);
        *error = failure;
    }
    return tap;
}

int inside_dns_socket(void)
{
    return dns_fd;
}

static int open_at(uint32_t address, uint16_t port)
{
    AUTO_CLOSE int fd = take_offered();
    if (setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 || bind_to(fd, address, port) < 0)
        return -1;
    return take_fd(&fd);
}

int inside_listen(uint32_t address, uint16_t port)
{
    AUTO_CLOSE int fd = open_at(address, port);
    return listen(fd, CONNECTIONS_MAX) < 0 ? -1 : take_fd(&fd);
}

/* The guest answers a SYN on an open connection with an ACK (RFC 5961). That finds no socket here, and draws a reset
 * with the one sequence number that the guest accepts. */
void inside_reset(Ends ends)
{
    AUTO_CLOSE int fd = open_at(ends.address, ends.port);
    struct sockaddr_in guest = endpoint(GUEST_ADDRESS, ends.guest_port);
    if (fd >= 0)
        (void)connect(fd, (struct sockaddr *)&guest, sizeof(guest));
}
