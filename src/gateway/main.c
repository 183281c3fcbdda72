/* deskd-gateway: all that stands between one guest and the host's network. docs/network.md says how it works.
 *
 * It reads deskd's requests from the socket on its standard input until that ends, and forks a gateway for each. Its
 * arguments mean nothing to it; deskd gives one to show in the list of processes. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>

#include <deskd/descriptors.h>
#include <deskd/memory.h>

#include "board.h"
#include "confine.h"
#include "connections.h"
#include "dial.h"
#include "inside.h"
#include "link.h"
#include "loop.h"
#include "names.h"

static int fds[GATEWAY_FD_COUNT];
static int tap;
static Error lack; /* why there is no tap */

static void on_board_changed(void)
{
    static bool is_serving;
    if (!is_serving && board_is_released()) {
        is_serving = true;
        if (tap >= 0) {
            connections_open(tap);
            names_serve();
        }
        link_serve(fds[GATEWAY_FD_LINK], tap);
    }
    connections_review();
}

static int on_qemu_end(Watch *watch, int fd, uint32_t events, void *context)
{
    _exit(EXIT_SUCCESS);
}

static int set_up(const GatewayRequest *request, Error *error)
{
    /* Other machines' requests arrive there. */
    AUTO_CLOSE int nothing = open("/dev/null", O_RDWR);
    if (nothing < 0 || dup2(nothing, STDIN_FILENO) < 0)
        return error_from_errno(error, "cannot open /dev/null");
    if (request->version != GATEWAY_VERSION)
        return error_set(error, EPROTO, "cannot read a request of another version");
    loop_watch(fds[GATEWAY_FD_QEMU], EPOLLIN, on_qemu_end, NULL);
    if (board_open(fds[GATEWAY_FD_BOARD], fds[GATEWAY_FD_GATE], request->term, &lack, on_board_changed, error) < 0 ||
        confine_begin(request->uid, error) < 0 || dial_prepare(error) < 0)
        return -error->code;
    tap = inside_open(&lack);
    return confine_thread(error) < 0 ? -error->code : confine_finish(error);
}

int main(void)
{
    signal(SIGCHLD, SIG_IGN);
    GatewayRequest request;
    ssize_t size;
    while ((size = descriptors_receive(STDIN_FILENO, &request, sizeof(request), fds, GATEWAY_FD_COUNT)) > 0) {
        /* If there is no gateway for it, deskd finds the gate closed. */
        if (fds[GATEWAY_FD_COUNT - 1] >= 0 && fork() == 0) {
            Error error;
            if (set_up(&request, &error) == 0)
                loop_run();
            board_report_failure(fds[GATEWAY_FD_GATE], &error);
            _exit(EXIT_FAILURE);
        }
        for (size_t i = 0; i < GATEWAY_FD_COUNT; i++)
            cleanup_close(&fds[i]);
    }
    if (size < 0)
        perror("deskd-gateway is started by deskd or systemd, with a socket as its input");
    _exit(size < 0 ? EXIT_FAILURE : EXIT_SUCCESS);
}
