#include "fixture.h"

#include <netinet/in.h>
#include <poll.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>

#include <deskd/memory.h>

#include "board.h"
#include "loop.h"

Board *board;

/* Under the names that the linker's --wrap gives them. */
int real_connect(int fd, const struct sockaddr *peer, socklen_t size) __asm__("__real_connect");
int checked_connect(int fd, const struct sockaddr *peer, socklen_t size) __asm__("__wrap_connect");

int checked_connect(int fd, const struct sockaddr *peer, socklen_t size)
{
    cr_assert(peer->sa_family == AF_INET &&
              ntohl(((const struct sockaddr_in *)peer)->sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET);
    return real_connect(fd, peer, size);
}

void open_board(void)
{
    Error error;
    int fd = memfd_create("board", 0);
    cr_assert(ftruncate(fd, sizeof(Board)) == 0 && board_open(fd, eventfd(0, 0), 0, NULL, NULL, &error) == 0);
    board = mmap(NULL, sizeof(Board), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    board->bytes_limit = INT64_MAX;
}

void settle(void)
{
    sd_event *event;
    cr_assert_geq(sd_event_default(&event), 0);
    while (sd_event_run(event, 0) > 0)
        continue;
    sd_event_unref(event);
}

void await_readable(int fd)
{
    for (int waited_ms = 0; poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, waited_ms > 0) == 0; waited_ms++) {
        if (waited_ms == 10 * 1000)
            cr_assert_fail("nothing came");
        settle();
    }
}

const char *await_text(int fd)
{
    static char text[256];
    await_readable(fd);
    ssize_t size = read(fd, text, sizeof(text) - 1);
    return size < 0 ? "(reset)" : size == 0 ? "(end)" : (text[size] = '\0', text);
}

void send_text(int fd, const char *text)
{
    cr_assert_eq(write(fd, text, strlen(text)), (ssize_t)strlen(text));
}

static struct sockaddr_in loopback(uint16_t port)
{
    return (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

int listen_on_any_port(uint16_t *port)
{
    struct sockaddr_in own = loopback(0);
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    cr_assert(bind(fd, (struct sockaddr *)&own, sizeof(own)) == 0 && listen(fd, 8) == 0 &&
              getsockname(fd, (struct sockaddr *)&own, &(socklen_t){sizeof(own)}) == 0);
    *port = ntohs(own.sin_port);
    return fd;
}

int await_client(int listener)
{
    await_readable(listener);
    return accept4(listener, NULL, NULL, SOCK_NONBLOCK);
}

void connect_pair(int *gateways, int *peers)
{
    uint16_t port;
    AUTO_CLOSE int listener = listen_on_any_port(&port);
    struct sockaddr_in address = loopback(port);
    *peers = socket(AF_INET, SOCK_STREAM, 0);
    cr_assert_eq(connect(*peers, (struct sockaddr *)&address, sizeof(address)), 0);
    *gateways = await_client(listener);
}
