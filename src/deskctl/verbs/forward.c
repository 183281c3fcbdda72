#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>

#include "verb.h"

enum {
    CHECK_EVERY_MS = 5000,
    BUFFER_SIZE = 64 * 1024,
};

typedef struct Direction {
    int from;
    int to;
} Direction;

static void *pump(void *context)
{
    const Direction *direction = context;
    char bytes[BUFFER_SIZE];
    ssize_t size;
    while ((size = read(direction->from, bytes, sizeof(bytes))) > 0 &&
           send(direction->to, bytes, (size_t)size, MSG_NOSIGNAL) == size)
        continue;
    shutdown(direction->to, SHUT_WR);
    return NULL;
}

/* In a process of its own. */
static void carry(Command *command, const char *route, int local)
{
    Error error;
    int remote = client_upgrade(&command->client, route, NULL, &error);
    if (remote < 0) {
        notice("%s", error.message);
        return;
    }
    setsockopt(local, IPPROTO_TCP, TCP_NODELAY, &(int){true}, sizeof(int));
    Direction inward = {local, remote};
    pthread_t thread;
    if (pthread_create(&thread, NULL, pump, &inward) != 0)
        return;
    pump(&(Direction){remote, local});
    pthread_join(thread, NULL);
}

static int listen_locally(uint16_t *port)
{
    struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons(*port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    AUTO_CLOSE int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){true}, sizeof(int));
    if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0 || listen(fd, SOMAXCONN) < 0 ||
        getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof(address)}) < 0)
        return -1;
    *port = ntohs(address.sin_port);
    return take_fd(&fd);
}

/* Ends deskctl once the desktop is gone. */
static noreturn void serve(Command *command, const char *route, int listener)
{
    signal(SIGCHLD, SIG_IGN);
    for (;;) {
        if (poll(&(struct pollfd){.fd = listener, .events = POLLIN}, 1, CHECK_EVERY_MS) == 0)
            json_decref(verb_peek(command));
        AUTO_CLOSE int local = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
        if (local >= 0 && fork() == 0) {
            prctl(PR_SET_PDEATHSIG, SIGTERM);
            close(listener);
            carry(command, route, local);
            _exit(EXIT_SUCCESS);
        }
    }
}

static int run(Command *command)
{
    AUTO_FREE char *ports = text_new("%s", command->operands[1]);
    char *second = ports;
    const char *first = strsep(&second, ":");
    int64_t local = 0;
    int64_t remote = 0;
    if (!text_to_integer(first, 0, UINT16_MAX, &local) ||
        !text_to_integer(second ? second : first, 1, UINT16_MAX, &remote))
        exit_usage(command, "\"%s\" is not a port, or two such as 8080:80", command->operands[1]);

    AUTO_FREE char *desktop_ports = verb_path(command, command->verb->route);
    json_decref(verb_peek(command)); /* to fail now if there is no such desktop */

    uint16_t port = (uint16_t)local;
    AUTO_CLOSE int listener = listen_locally(&port);
    if (listener < 0)
        exit_failed(command, "cannot listen on port %d: %s. Name another, as in 0:%d", port, strerror(errno),
                    (int)remote);
    print_line(command->json ? "{\"address\":\"127.0.0.1:%d\"}" : "127.0.0.1:%d", port);
    fflush(stdout);
    AUTO_FREE char *route = text_new("%s/%d", desktop_ports, (int)remote);
    serve(command, route, listener);
}

const Verb verb_forward = {
    .name = "forward",
    .operands = "DESKTOP [LOCAL:]PORT",
    .summary = "Carry a local port to a port in a desktop",
    .details = "Prints the local address, and runs until it is interrupted or the desktop closes.\n"
               "A LOCAL of 0 picks a free port.",
    .example = "deskctl forward \"$id\" 9222",
    .route = {"GET", DESKTOP, "/ports"},
    .run = run,
};
