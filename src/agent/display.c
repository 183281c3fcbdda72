#include "display.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <sys/socket.h>
#include <xcb/xtest.h>

#include <deskd/memory.h>

#include "login.h"

enum {
    ANSWER_WITHIN_S = 15,
    BUTTONS = 9,
};

static xcb_connection_t *display;
static volatile sig_atomic_t display_fd = -1;
static volatile sig_atomic_t cut_off;

/* xcb's waits have no deadline, but they all fail once the socket is shut. */
static void on_alarm(int number)
{
    cut_off = true;
    shutdown(display_fd, SHUT_RDWR);
}

static bool connect_display(void)
{
    display_fd = login_connect_display();
    if (display_fd < 0)
        return false;
    display = xcb_connect_to_fd(display_fd, NULL);
    /* Be served even while a client has grabbed the server. */
    xcb_test_grab_control(display, true);
    return true;
}

void display_disconnect(void)
{
    display_fd = -1;
    xcb_disconnect(display);
    display = NULL;
}

static bool try_use(void (*use)(xcb_connection_t *connection, void *context), void *context)
{
    if (!display && !connect_display())
        return false;
    use(display, context);
    if (!xcb_connection_has_error(display))
        return true;
    display_disconnect();
    return false;
}

int display_use(void (*use)(xcb_connection_t *connection, void *context), void *context)
{
    bool was_connected = display;
    cut_off = false;
    signal(SIGALRM, on_alarm);
    alarm(ANSWER_WITHIN_S);
    bool used = try_use(use, context) || (was_connected && !cut_off && try_use(use, context));
    alarm(0);
    return used ? 0 : -ENOTCONN;
}

bool display_sync(xcb_connection_t *connection)
{
    free(xcb_get_input_focus_reply(connection, xcb_get_input_focus(connection), NULL));
    return !xcb_connection_has_error(connection);
}

xcb_window_t display_root(xcb_connection_t *connection)
{
    return xcb_setup_roots_iterator(xcb_get_setup(connection)).data->root;
}

pid_t display_server(xcb_connection_t *connection)
{
    struct ucred peer = {0};
    getsockopt(xcb_get_file_descriptor(connection), SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)});
    return peer.pid;
}

void display_fake(xcb_connection_t *connection, uint8_t type, unsigned detail)
{
    xcb_test_fake_input(connection, type, (uint8_t)detail, XCB_CURRENT_TIME, XCB_NONE, 0, 0, 0);
}

void display_set_repeat(xcb_connection_t *connection, bool is_on)
{
    uint32_t mode = is_on ? XCB_AUTO_REPEAT_MODE_ON : XCB_AUTO_REPEAT_MODE_OFF;
    xcb_change_keyboard_control(connection, XCB_KB_AUTO_REPEAT_MODE, &mode);
}

void display_drop_events(xcb_connection_t *connection)
{
    for (void *event; (event = xcb_poll_for_queued_event(connection));)
        free(event);
}

static void release_input(xcb_connection_t *connection, void *context)
{
    display_set_repeat(connection, false);
    /* The server ignores the release of a button that is up, and cannot be asked about those past the fifth. */
    for (unsigned button = 1; button <= BUTTONS; button++)
        display_fake(connection, XCB_BUTTON_RELEASE, button);

    AUTO_FREE xcb_query_keymap_reply_t *held = xcb_query_keymap_reply(connection, xcb_query_keymap(connection), NULL);
    bool released = false;
    for (unsigned key = 0; held && key < sizeof(held->keys) * CHAR_BIT; key++) {
        if (held->keys[key / CHAR_BIT] & (1U << (key % CHAR_BIT))) {
            display_fake(connection, XCB_KEY_RELEASE, key);
            released = true;
        }
    }
    if (released)
        display_sync(connection);
    display_drop_events(connection);
}

int display_release_input(void)
{
    return display_use(release_input, NULL);
}
