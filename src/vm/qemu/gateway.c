#include "gateway.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>

#include <deskd/descriptors.h>
#include <deskd/memory.h>

#include "domain_xml.h"

enum {
    GREETING_TIMEOUT_MS = 5000,
    LINK_BUFFER_BYTES = 1 << 20,
    NOBODY = 65534,
};

/* Returns a socket at `name` in the machine's folder, to which only `owner` can send. */
static int bind_anew(const Qemu *qemu, int type, const char *name, uid_t owner, Error *error)
{
    struct sockaddr_un address = socket_address(qemu->folder, name);
    unlink(address.sun_path);
    AUTO_CLOSE int fd = socket(AF_UNIX, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0)
        return error_from_errno(error, "cannot make the socket %s", address.sun_path);
    return accounts_grant(&qemu->driver->accounts, qemu->folder, name, owner, 0600, error) < 0 ? -error->code
                                                                                               : take_fd(&fd);
}

static int open_link(const Qemu *qemu, Error *error)
{
    AUTO_CLOSE int fd =
        bind_anew(qemu, SOCK_DGRAM, MACHINE_LINK, accounts_machine_uid(&qemu->driver->accounts, qemu->id), error);
    if (fd < 0)
        return fd;
    setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &(int){LINK_BUFFER_BYTES}, sizeof(int));
    struct sockaddr_un nic = socket_address(qemu->folder, MACHINE_NIC);
    return connect(fd, (struct sockaddr *)&nic, sizeof(nic)) < 0
               ? error_from_errno(error, "cannot connect to %s", nic.sun_path)
               : take_fd(&fd);
}

static int ask_service(const GatewayRequest *request, const int *fds, Error *error)
{
    AUTO_CLOSE int fd = socket_connect(SOCK_DGRAM | SOCK_NONBLOCK, GATEWAY_SOCKET_FOLDER, GATEWAY_SOCKET, error);
    if (fd >= 0 && descriptors_send(fd, request, sizeof(*request), fds, GATEWAY_FD_COUNT) > 0)
        return 0;
    if (fd >= 0)
        error_from_errno(error, "cannot send to " GATEWAY_SOCKET);
    return error_set(error, error->code, "%s. Start deskd-gateway.socket", error->message);
}

/* It gets nothing of this process's but `input`, and no signal that is meant for this one's terminal. */
static int spawn(const char *path, const char *argument, int input, pid_t *child)
{
    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, input, STDIN_FILENO);
    posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    posix_spawn_file_actions_adddup2(&files, STDOUT_FILENO, STDERR_FILENO);
    posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);
    posix_spawn_file_actions_addchdir_np(&files, "/");
    const char *argv[] = {path, argument, NULL};
    int code = posix_spawn(child, path, &files, &attributes, (char *const *)argv, (char *const[]){NULL});
    posix_spawn_file_actions_destroy(&files);
    posix_spawnattr_destroy(&attributes);
    return code;
}

/* With libvirt embedded there is no service, so the program is run for this one request. */
static int run_program(const Qemu *qemu, const GatewayRequest *request, const int *fds, Error *error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return error_from_errno(error, "cannot make a pair of sockets");
    AUTO_CLOSE int ours = ends[0];
    AUTO_CLOSE int its = ends[1];
    if (descriptors_send(ours, request, sizeof(*request), fds, GATEWAY_FD_COUNT) < 0 || shutdown(ours, SHUT_WR) < 0)
        return error_from_errno(error, "cannot ask for a gateway");
    AUTO_FREE char *path = file_of_deskd("deskd-gateway");
    pid_t child;
    if ((errno = spawn(path, qemu->folder, its, &child)))
        return error_from_errno(error, "cannot run %s", path);
    waitpid(child, NULL, 0);
    return 0;
}

/* Returns a connection that waits at the new gate. */
static int request_gateway(const Qemu *qemu, Error *error)
{
    const Accounts *accounts = &qemu->driver->accounts;
    AUTO_FREE char *user = text_new("gateway of %s", qemu->id);
    GatewayRequest request = {GATEWAY_VERSION, ++qemu->board.board->term,
                              accounts->per_machine ? accounts_machine_uid(accounts, user) : NOBODY};
    AUTO_CLOSE int link = open_link(qemu, error);
    AUTO_CLOSE int gate = link < 0 ? link : bind_anew(qemu, SOCK_SEQPACKET, MACHINE_GATE, geteuid(), error);
    if (gate < 0)
        return gate;
    if (listen(gate, 1) < 0)
        return error_from_errno(error, "cannot listen at the gate");
    AUTO_CLOSE int fd = socket_connect(SOCK_SEQPACKET | SOCK_NONBLOCK, qemu->folder, MACHINE_GATE, error);
    const int fds[GATEWAY_FD_COUNT] = {gate, link, qemu->board.fd, qemu->process.pidfd};
    if (fd < 0 ||
        (qemu->driver->embedded ? run_program(qemu, &request, fds, error) : ask_service(&request, fds, error)) < 0)
        return -error->code;
    return take_fd(&fd);
}

/* Returns the board's descriptor. */
static int await_greeting(int gate, Error *error)
{
    if (poll(&(struct pollfd){.fd = gate, .events = POLLIN}, 1, GREETING_TIMEOUT_MS) <= 0)
        return error_set(error, ETIMEDOUT, "the gateway did not answer within %d s", GREETING_TIMEOUT_MS / 1000);
    Greeting greeting = {0};
    AUTO_CLOSE int board_fd = -1;
    if (descriptors_receive(gate, &greeting, sizeof(greeting), &board_fd, 1) <= 0)
        return error_set(error, EIO, "the gateway ended without an answer");
    if (greeting.version != GATEWAY_VERSION)
        return error_set(error, EPROTO, "the gateway is of another version than deskd. Restart deskd-gateway.service");
    error->code = 0;
    size_t length;
    const char *message = greeting.error.message;
    AUTO_FREE char *reason = text_from_bytes(message, strnlen(message, sizeof(greeting.error.message)), &length);
    if (board_fd < 0 || greeting.error.code)
        error_set(error, EIO, "the gateway %s", reason);
    return board_fd < 0 ? -EIO : take_fd(&board_fd);
}

static int dismiss(int gate, const Error *error)
{
    send(gate, RING_QUIT, 1, MSG_NOSIGNAL);
    return -error->code;
}

int gateway_start(const Qemu *qemu, Error *error)
{
    AUTO_CLOSE int gate = request_gateway(qemu, error);
    if (gate < 0)
        return gate;
    AUTO_CLOSE int board_fd = await_greeting(gate, error);
    return board_fd < 0 ? dismiss(gate, error) : take_fd(&gate);
}

int gateway_find(Qemu *qemu, Error *error)
{
    AUTO_CLOSE int gate = socket_connect(SOCK_SEQPACKET | SOCK_NONBLOCK, qemu->folder, MACHINE_GATE, error);
    if (gate < 0)
        return gate;
    int board_fd = await_greeting(gate, error);
    return board_fd < 0 || board_adopt(&qemu->board, board_fd, error) < 0 ? dismiss(gate, error) : take_fd(&gate);
}
