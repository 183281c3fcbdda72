#include "windows.h"

#include <string.h>
#include <xcb/res.h>

#include <deskd/memory.h>

#include "display.h"

enum {
    PROTOCOLS_MAX = 32,
    NESTING_MAX = 8,
};

xcb_atom_t atom_named(xcb_connection_t *connection, const char *name)
{
    AUTO_FREE xcb_intern_atom_reply_t *reply =
        xcb_intern_atom_reply(connection, xcb_intern_atom(connection, false, (uint16_t)strlen(name), name), NULL);
    return reply ? reply->atom : XCB_NONE;
}

/* Reads a property of 32-bit items, and returns how many it has. */
static size_t read_property(xcb_connection_t *connection, xcb_window_t window, const char *name, uint32_t *items,
                            uint32_t room)
{
    xcb_atom_t atom = atom_named(connection, name);
    AUTO_FREE xcb_get_property_reply_t *reply = xcb_get_property_reply(
        connection, xcb_get_property(connection, false, window, atom, XCB_GET_PROPERTY_TYPE_ANY, 0, room), NULL);
    if (!reply || reply->format != 32 || reply->value_len > room)
        return 0;
    memcpy(items, xcb_get_property_value(reply), reply->value_len * sizeof(*items));
    return reply->value_len;
}

static xcb_window_t window_named_by_root(xcb_connection_t *connection, const char *property)
{
    xcb_window_t window = XCB_NONE;
    read_property(connection, display_root(connection), property, &window, 1);
    return window;
}

xcb_window_t window_active(xcb_connection_t *connection)
{
    return window_named_by_root(connection, "_NET_ACTIVE_WINDOW");
}

xcb_window_t window_of_manager(xcb_connection_t *connection)
{
    return window_named_by_root(connection, "_NET_SUPPORTING_WM_CHECK");
}

/* The innermost, since the outer ones are the window manager's frame. */
xcb_window_t window_under_pointer(xcb_connection_t *connection)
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

bool window_exists(xcb_connection_t *connection, xcb_window_t window)
{
    AUTO_FREE void *reply = xcb_get_geometry_reply(connection, xcb_get_geometry(connection, window), NULL);
    return reply != NULL;
}

bool window_offers(xcb_connection_t *connection, xcb_window_t window, xcb_atom_t protocol)
{
    xcb_atom_t offered[PROTOCOLS_MAX];
    for (size_t i = window ? read_property(connection, window, "WM_PROTOCOLS", offered, PROTOCOLS_MAX) : 0; i-- > 0;)
        if (offered[i] == protocol)
            return true;
    return false;
}

pid_t window_owner(xcb_connection_t *connection, xcb_window_t window)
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
