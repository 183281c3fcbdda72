#include "settle.h"

#include <fcntl.h>
#include <string.h>

#include <deskd/memory.h>

#include "display.h"
#include "loop.h"

enum {
    PING_POLL_MS = 3,
    SCREEN_POLL_MS = 10,
    PROGRAM_LIMIT_MS = 15000,
    UNREAD_LIMIT_MS = 5000, /* in place of the caller's, while input is known to be unread */
    /* Work that has not touched the screen for this many times `still_ms` is taken to be about something else. */
    BUSY_FACTOR = 6,
    PROTOCOLS_MAX = 32,
    SENT_EVENT = 0x80,
};

/* The fourth field counts what is runnable, and that includes the reader. */
static bool others_are_running(void)
{
    char text[128] = "";
    AUTO_CLOSE int fd = open("/proc/loadavg", O_RDONLY | O_CLOEXEC);
    if (fd < 0 || read(fd, text, sizeof(text) - 1) <= 0)
        return false;
    return !strstr(text, " 1/");
}

void settle_sample(Settling *settling)
{
    if (settling->damage && others_are_running())
        settling->busy_at_ms = loop_now_ms();
}

static xcb_atom_t intern(xcb_connection_t *connection, const char *name)
{
    AUTO_FREE xcb_intern_atom_reply_t *reply =
        xcb_intern_atom_reply(connection, xcb_intern_atom(connection, false, (uint16_t)strlen(name), name), NULL);
    return reply ? reply->atom : XCB_NONE;
}

/* Reads a property of 32-bit items, and returns how many it has. */
static size_t read_property(xcb_connection_t *connection, xcb_window_t window, xcb_atom_t name, uint32_t *items,
                            uint32_t room)
{
    AUTO_FREE xcb_get_property_reply_t *reply = xcb_get_property_reply(
        connection, xcb_get_property(connection, false, window, name, XCB_GET_PROPERTY_TYPE_ANY, 0, room), NULL);
    if (!reply || reply->format != 32 || reply->value_len > room)
        return 0;
    memcpy(items, xcb_get_property_value(reply), reply->value_len * sizeof(*items));
    return reply->value_len;
}

static void listen_to_root(xcb_connection_t *connection, uint32_t events)
{
    xcb_change_window_attributes(connection, display_root(connection), XCB_CW_EVENT_MASK, &events);
}

/* The ping queues up behind the input, and the program returns it to the root window. */
static void send_ping(xcb_connection_t *connection, Settling *settling)
{
    xcb_window_t window = XCB_NONE;
    read_property(connection, display_root(connection), intern(connection, "_NET_ACTIVE_WINDOW"), &window, 1);
    xcb_atom_t protocols = intern(connection, "WM_PROTOCOLS");
    settling->ping = intern(connection, "_NET_WM_PING");

    xcb_atom_t offered[PROTOCOLS_MAX];
    for (size_t i = window ? read_property(connection, window, protocols, offered, PROTOCOLS_MAX) : 0; i-- > 0;)
        settling->can_ping |= offered[i] == settling->ping;
    if (!settling->can_ping)
        return;

    const xcb_client_message_event_t message = {
        .response_type = XCB_CLIENT_MESSAGE,
        .format = 32,
        .window = window,
        .type = protocols,
        .data.data32 = {settling->ping, (uint32_t)settling->began_at_ms, window},
    };
    listen_to_root(connection, XCB_EVENT_MASK_SUBSTRUCTURE_NOTIFY);
    xcb_send_event(connection, false, window, XCB_EVENT_MASK_NO_EVENT, (const char *)&message);
    settling->pinged = window;
}

/* The window manager sees a click before the program does, and may answer it with a menu or a new focus. Resizing a
 * window, even one never shown, goes through it and so waits behind the input. */
static void probe_window_manager(xcb_connection_t *connection, Settling *settling)
{
    settling->probe = xcb_generate_id(connection);
    xcb_create_window(connection, 0, settling->probe, display_root(connection), 0, 0, 1, 1, 0,
                      XCB_WINDOW_CLASS_INPUT_ONLY, XCB_COPY_FROM_PARENT, XCB_CW_EVENT_MASK,
                      &(uint32_t){XCB_EVENT_MASK_STRUCTURE_NOTIFY});
    xcb_configure_window(connection, settling->probe, XCB_CONFIG_WINDOW_WIDTH, &(uint32_t){2});
}

static void drop_probe(xcb_connection_t *connection, Settling *settling)
{
    if (settling->probe)
        xcb_destroy_window(connection, settling->probe);
    settling->probe = XCB_NONE;
}

static void watch_screen(xcb_connection_t *connection, Settling *settling)
{
    const xcb_query_extension_reply_t *extension = xcb_get_extension_data(connection, &xcb_damage_id);
    if (!extension || !extension->present)
        return;
    xcb_discard_reply(connection, xcb_damage_query_version(connection, 1, 1).sequence);
    settling->damage = xcb_generate_id(connection);
    xcb_damage_create(connection, settling->damage, display_root(connection), XCB_DAMAGE_REPORT_LEVEL_NON_EMPTY);
}

static void begin(xcb_connection_t *connection, Settling *settling)
{
    settling->has_begun = true;
    settling->began_at_ms = settling->changed_at_ms = settling->busy_at_ms = loop_now_ms();
    probe_window_manager(connection, settling);
}

static void take_event(xcb_connection_t *connection, Settling *settling, const xcb_generic_event_t *event)
{
    const xcb_client_message_event_t *message = (const void *)event;
    int type = event->response_type & ~SENT_EVENT;
    if (type == XCB_CONFIGURE_NOTIFY && ((const xcb_configure_notify_event_t *)event)->window == settling->probe) {
        drop_probe(connection, settling);
        if (!settling->skips_program)
            send_ping(connection, settling);
    } else if (type == XCB_CLIENT_MESSAGE && message->data.data32[0] == settling->ping &&
               message->data.data32[1] == (uint32_t)settling->began_at_ms) {
        settling->pinged = XCB_NONE;
    } else if (settling->damage &&
               type == xcb_get_extension_data(connection, &xcb_damage_id)->first_event + XCB_DAMAGE_NOTIFY) {
        settling->changed_at_ms = loop_now_ms();
        xcb_damage_subtract(connection, settling->damage, XCB_NONE, XCB_NONE);
    }
}

static bool window_exists(xcb_connection_t *connection, xcb_window_t window)
{
    AUTO_FREE void *reply = xcb_get_geometry_reply(connection, xcb_get_geometry(connection, window), NULL);
    return reply != NULL;
}

static void take_events(xcb_connection_t *connection, Settling *settling)
{
    /* The input may have ended the program. */
    if (settling->pinged && !window_exists(connection, settling->pinged))
        settling->pinged = XCB_NONE;
    for (xcb_generic_event_t *event; (event = xcb_poll_for_queued_event(connection)); free(event))
        take_event(connection, settling, event);
}

static int end(xcb_connection_t *connection, Settling *settling)
{
    if (settling->damage)
        xcb_damage_destroy(connection, settling->damage);
    drop_probe(connection, settling);
    listen_to_root(connection, XCB_EVENT_MASK_NO_EVENT);
    *settling = (Settling){0};
    return 0;
}

int settle_program(xcb_connection_t *connection, Settling *settling, int guess_ms)
{
    if (!settling->has_begun)
        begin(connection, settling);
    take_events(connection, settling);
    int64_t waited_ms = loop_now_ms() - settling->began_at_ms;
    bool is_over = settling->probe || settling->pinged ? waited_ms >= PROGRAM_LIMIT_MS
                                                       : settling->can_ping || waited_ms >= guess_ms;
    return is_over ? end(connection, settling) : PING_POLL_MS;
}

int settle_window_manager(xcb_connection_t *connection, Settling *settling)
{
    settling->skips_program = true;
    return settle_program(connection, settling, 0);
}

int settle_desktop(xcb_connection_t *connection, Settling *settling, int still_ms, int limit_ms)
{
    if (!settling->has_begun) {
        watch_screen(connection, settling);
        begin(connection, settling);
    }
    take_events(connection, settling);
    int64_t now_ms = loop_now_ms();
    if (settling->probe || settling->pinged) {
        settling->changed_at_ms = now_ms;
        limit_ms = UNREAD_LIMIT_MS;
    }
    int64_t unchanged_ms = now_ms - settling->changed_at_ms;
    bool is_still = unchanged_ms >= still_ms &&
                    (now_ms - settling->busy_at_ms >= still_ms || unchanged_ms >= BUSY_FACTOR * still_ms);
    return is_still || now_ms - settling->began_at_ms >= limit_ms ? end(connection, settling) : SCREEN_POLL_MS;
}
