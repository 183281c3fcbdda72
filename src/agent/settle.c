#include "settle.h"

#include <string.h>
#include <sys/param.h>
#include <time.h>
#include <xcb/res.h>

#include <deskd/memory.h>
#include <deskd/timestamp.h>

#include "display.h"
#include "loop.h"
#include "properties.h"

enum {
    POLL_MS_MIN = 3,
    POLL_MS_MAX = 30,
    PROGRAM_LIMIT_MS = 15000,
    SENT_EVENT = 0x80,
    PROTOCOLS_MAX = 32,
    NESTING_MAX = 8,
};

static bool display_has(xcb_connection_t *connection, xcb_extension_t *extension)
{
    const xcb_query_extension_reply_t *reply = xcb_get_extension_data(connection, extension);
    return reply && reply->present;
}

/* The innermost, since the outer ones are the window manager's frame. */
static xcb_window_t window_under_pointer(xcb_connection_t *connection)
{
    xcb_window_t window = XCB_NONE;
    for (int depth = 0; depth < NESTING_MAX; depth++) {
        AUTO_FREE xcb_query_pointer_reply_t *pointer = xcb_query_pointer_reply(
            connection, xcb_query_pointer(connection, window ? window : display_root(connection)), NULL);
        if (!pointer || !pointer->child)
            break;
        window = pointer->child;
    }
    return window;
}

static bool window_exists(xcb_connection_t *connection, xcb_window_t window)
{
    AUTO_FREE void *reply = xcb_get_geometry_reply(connection, xcb_get_geometry(connection, window), NULL);
    return reply != NULL;
}

/* Whether its WM_PROTOCOLS has `protocol`. */
static bool window_offers(xcb_connection_t *connection, xcb_window_t window, xcb_atom_t protocol)
{
    xcb_atom_t offered[PROTOCOLS_MAX];
    for (size_t i = window ? display_read_property(connection, window, "WM_PROTOCOLS", offered, PROTOCOLS_MAX) : 0;
         i-- > 0;)
        if (offered[i] == protocol)
            return true;
    return false;
}

/* The process that made it, as the server knows it; or 0. */
static pid_t window_owner(xcb_connection_t *connection, xcb_window_t window)
{
    if (!window || !display_has(connection, &xcb_res_id))
        return 0;
    const xcb_res_client_id_spec_t wanted = {window, XCB_RES_CLIENT_ID_MASK_LOCAL_CLIENT_PID};
    AUTO_FREE xcb_res_query_client_ids_reply_t *reply =
        xcb_res_query_client_ids_reply(connection, xcb_res_query_client_ids(connection, 1, &wanted), NULL);
    if (!reply || reply->num_ids == 0)
        return 0;
    return (pid_t)*xcb_res_client_id_value_value(xcb_res_query_client_ids_ids_iterator(reply).data);
}

/* It outlasts a call, since the wait for an input's effect may be asked for later. */
static struct {
    int64_t at_ms; /* on CLOCK_BOOTTIME */
    bool used_pointer;
    bool is_unsettled;
} last_input = {.at_ms = NEVER_MS};

void settle_note_input(bool is_first, bool uses_pointer)
{
    struct timespec now;
    if (is_first && clock_gettime(CLOCK_BOOTTIME, &now) == 0)
        last_input.at_ms = now.tv_sec * SECOND_MS + now.tv_nsec / 1000000 - TICK_MS;
    last_input.used_pointer = uses_pointer || (last_input.used_pointer && !is_first);
    last_input.is_unsettled = true;
}

bool settle_is_due(void)
{
    return last_input.is_unsettled;
}

static bool is_unread(const Settling *settling)
{
    return settling->probe || settling->pinged;
}

void settle_sample(Settling *settling)
{
    if (settling->damage && !is_unread(settling))
        rest_sample(&settling->rest);
}

static void listen_to_root(xcb_connection_t *connection, uint32_t events)
{
    xcb_change_window_attributes(connection, display_root(connection), XCB_CW_EVENT_MASK, &events);
}

/* The ping queues up behind the input, and the program returns it to the root window. */
static void send_ping(xcb_connection_t *connection, Settling *settling, xcb_window_t window)
{
    settling->ping = display_atom(connection, "_NET_WM_PING");
    settling->can_ping = window_offers(connection, window, settling->ping);
    if (!settling->can_ping)
        return;

    const xcb_client_message_event_t message = {
        .response_type = XCB_CLIENT_MESSAGE,
        .format = 32,
        .window = window,
        .type = display_atom(connection, "WM_PROTOCOLS"),
        .data.data32 = {settling->ping, (uint32_t)settling->began_at_ms, window},
    };
    listen_to_root(connection, XCB_EVENT_MASK_SUBSTRUCTURE_NOTIFY);
    xcb_send_event(connection, false, window, XCB_EVENT_MASK_NO_EVENT, (const char *)&message);
    xcb_flush(connection);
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
    if (!display_has(connection, &xcb_damage_id))
        return;
    xcb_discard_reply(connection, xcb_damage_query_version(connection, 1, 1).sequence);
    settling->damage = xcb_generate_id(connection);
    xcb_damage_create(connection, settling->damage, display_root(connection), XCB_DAMAGE_REPORT_LEVEL_NON_EMPTY);
}

static void watch_owner(xcb_connection_t *connection, Settling *settling, xcb_window_t window)
{
    if (program_add_root(&settling->rest.program, window_owner(connection, window)))
        rest_disturb(&settling->rest);
}

static void watch_program(xcb_connection_t *connection, Settling *settling)
{
    Program *program = &settling->rest.program;
    program->input_at_ms = last_input.at_ms;
    program->display_server = display_server(connection);
    program->window_manager = window_owner(connection, display_named_window(connection, "_NET_SUPPORTING_WM_CHECK"));
    /* A panel takes a click, and any window the wheel, without becoming active. */
    if (last_input.used_pointer)
        watch_owner(connection, settling, window_under_pointer(connection));
}

static void begin(xcb_connection_t *connection, Settling *settling)
{
    settling->has_begun = true;
    settling->began_at_ms = loop_now_ms();
    probe_window_manager(connection, settling);
}

static void on_window_manager_answered(xcb_connection_t *connection, Settling *settling)
{
    drop_probe(connection, settling);
    if (settling->skips_program)
        return;
    xcb_window_t active = display_named_window(connection, "_NET_ACTIVE_WINDOW");
    send_ping(connection, settling, active);
    if (settling->damage)
        watch_owner(connection, settling, active);
}

static void take_event(xcb_connection_t *connection, Settling *settling, const xcb_generic_event_t *event)
{
    const xcb_client_message_event_t *message = (const void *)event;
    int type = event->response_type & ~SENT_EVENT;
    if (type == XCB_CONFIGURE_NOTIFY && ((const xcb_configure_notify_event_t *)event)->window == settling->probe) {
        on_window_manager_answered(connection, settling);
    } else if (type == XCB_CLIENT_MESSAGE && message->data.data32[0] == settling->ping &&
               message->data.data32[1] == (uint32_t)settling->began_at_ms) {
        settling->pinged = XCB_NONE;
    } else if (settling->damage &&
               type == xcb_get_extension_data(connection, &xcb_damage_id)->first_event + XCB_DAMAGE_NOTIFY) {
        rest_disturb(&settling->rest);
        xcb_damage_subtract(connection, settling->damage, XCB_NONE, XCB_NONE);
    }
}

static void take_events(xcb_connection_t *connection, Settling *settling)
{
    /* The input may have ended the program. */
    if (settling->pinged && !window_exists(connection, settling->pinged))
        settling->pinged = XCB_NONE;
    for (xcb_generic_event_t *event; (event = xcb_poll_for_queued_event(connection)); free(event))
        take_event(connection, settling, event);
}

/* Polling takes time from a program that is slow already. */
static int poll_ms(const Settling *settling)
{
    return (int)MAX(POLL_MS_MIN, MIN((loop_now_ms() - settling->began_at_ms) / 16, POLL_MS_MAX));
}

static void clear(Settling *settling)
{
    free(settling->rest.program.members);
    *settling = (Settling){0};
}

static int end(xcb_connection_t *connection, Settling *settling)
{
    if (settling->damage)
        xcb_damage_destroy(connection, settling->damage);
    drop_probe(connection, settling);
    listen_to_root(connection, XCB_EVENT_MASK_NO_EVENT);
    clear(settling);
    return 0;
}

void settle_abandon(Settling *settling)
{
    if (settling->has_begun)
        display_disconnect();
    clear(settling);
}

int settle_program(xcb_connection_t *connection, Settling *settling, int guess_ms)
{
    if (!settling->has_begun)
        begin(connection, settling);
    take_events(connection, settling);
    int64_t waited_ms = loop_now_ms() - settling->began_at_ms;
    bool is_over = is_unread(settling) ? waited_ms >= PROGRAM_LIMIT_MS : settling->can_ping || waited_ms >= guess_ms;
    return is_over ? end(connection, settling) : poll_ms(settling);
}

int settle_window_manager(xcb_connection_t *connection, Settling *settling)
{
    settling->skips_program = true;
    return settle_program(connection, settling, 0);
}

int settle_desktop(xcb_connection_t *connection, Settling *settling, int still_ms, int limit_ms, bool *settled)
{
    Rest *rest = &settling->rest;
    if (!settling->has_begun) {
        rest->limit_ms = limit_ms;
        watch_screen(connection, settling);
        begin(connection, settling);
        watch_program(connection, settling);
    }
    take_events(connection, settling);
    /* The input may have brought another program to the front. */
    if (rest->is_reached)
        watch_owner(connection, settling, display_named_window(connection, "_NET_ACTIVE_WINDOW"));

    *settled = rest->is_reached;
    last_input.is_unsettled &= !*settled;
    if (*settled || loop_now_ms() - settling->began_at_ms >= limit_ms)
        return end(connection, settling);
    return is_unread(settling) || rest->sample_count == 0 ? poll_ms(settling) : MAX(1, still_ms / REST_SAMPLES);
}
