#include "properties.h"

#include <string.h>

#include <deskd/memory.h>
#include <deskd/text.h>

#include "display.h"

xcb_atom_t display_atom(xcb_connection_t *connection, const char *name)
{
    AUTO_FREE xcb_intern_atom_reply_t *reply =
        xcb_intern_atom_reply(connection, xcb_intern_atom(connection, false, (uint16_t)strlen(name), name), NULL);
    return reply ? reply->atom : XCB_NONE;
}

size_t display_read_property(xcb_connection_t *connection, xcb_window_t window, const char *name, uint32_t *items,
                             uint32_t room)
{
    xcb_atom_t atom = display_atom(connection, name);
    AUTO_FREE xcb_get_property_reply_t *reply = xcb_get_property_reply(
        connection, xcb_get_property(connection, false, window, atom, XCB_GET_PROPERTY_TYPE_ANY, 0, room), NULL);
    if (!reply || reply->format != 32 || reply->value_len > room)
        return 0;
    memcpy(items, xcb_get_property_value(reply), reply->value_len * sizeof(*items));
    return reply->value_len;
}

xcb_window_t display_named_window(xcb_connection_t *connection, const char *property)
{
    xcb_window_t window = XCB_NONE;
    display_read_property(connection, display_root(connection), property, &window, 1);
    return window;
}

void display_read_title(xcb_connection_t *connection, xcb_window_t window, char *title, size_t size)
{
    xcb_get_property_cookie_t asked =
        xcb_get_property(connection, false, window, display_atom(connection, "_NET_WM_NAME"), XCB_GET_PROPERTY_TYPE_ANY,
                         0, (uint32_t)size);
    AUTO_FREE xcb_get_property_reply_t *reply = xcb_get_property_reply(connection, asked, NULL);
    text_format(title, size, "%.*s", reply ? xcb_get_property_value_length(reply) : 0,
                reply ? (const char *)xcb_get_property_value(reply) : "");
}
