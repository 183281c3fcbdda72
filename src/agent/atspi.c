#include "atspi.h"

#include <string.h>
#include <sys/param.h>

#include <deskd/memory.h>
#include <deskd/text.h>
#include <deskd/wire.h>

#define ACCESSIBLE "org.a11y.atspi.Accessible"
#define COMPONENT "org.a11y.atspi.Component"
#define TABLE "org.a11y.atspi.Table"
#define TEXT "org.a11y.atspi.Text"
#define VALUE "org.a11y.atspi.Value"
#define ASK(node, interface, method, answer, ...) \
    bus_ask(&walk.bus, (node)->object, interface, method, answer, node, __VA_ARGS__)
/* A program forgets a cell 15 s after it has named it, so the nodes that are known are read before more are asked for.
 */
#define ASK_FOR_NODES(...) (ASK(__VA_ARGS__), bus_defer_latest(&walk.bus))
#define INT32(number) \
    DBUS_TYPE_INT32, &(dbus_int32_t) \
    { \
        (dbus_int32_t)(number) \
    }
#define ON_SCREEN \
    DBUS_TYPE_UINT32, &(dbus_uint32_t) \
    { \
        0 \
    }
#define END DBUS_TYPE_INVALID

enum {
    CHILDREN_MAX = 2000,
    LONG_LISTS_MAX = 8,
    CHARACTERS_MAX = 16 * 1024,
    /* Those that turn out to be hidden count too. */
    NODES_SEEN_MAX = 4 * WIRE_TREE_NODES_MAX,
};

Walk walk;

static void on_states(void *context, DBusMessageIter *value);

static Node *node_new(Node *parent, BusObject object)
{
    Node *node = NEW(Node);
    *node = (Node){.parent = parent, .object = object, .depth = parent ? parent->depth + 1 : 0};
    return node;
}

/* Returns false at the end of a list. */
static bool add_child(Node *parent, DBusMessageIter *value)
{
    BusObject object;
    if (!bus_object(value, &object))
        return false;
    if (!object.owner || text_equal(object.path, "/org/a11y/atspi/null"))
        return true;
    if (parent->depth == WIRE_TREE_DEPTH_MAX || walk.seen++ >= NODES_SEEN_MAX) {
        walk.is_truncated = true;
        return false;
    }
    Node *node = node_new(parent, object);
    TAILQ_INSERT_TAIL(&walk.nodes, node, link);
    ASK(node, ACCESSIBLE, "GetState", on_states, END);
    return true;
}

static void on_child(void *parent, DBusMessageIter *value)
{
    add_child(parent, value);
}

static void on_children(void *parent, DBusMessageIter *value)
{
    DBusMessageIter list;
    for (bool goes_on = bus_enter(value, &list); goes_on;)
        goes_on = add_child(parent, &list);
}

/* A spreadsheet has billions of cells. Those between its two corners on the screen are read. */

static void ask_for_cells(Node *table)
{
    if (++table->corner_answers < 4)
        return;
    walk.unread_tables--;
    int left = CHILDREN_MAX;
    for (int64_t row = table->rows[0]; row <= table->rows[1] && table->columns[0] <= table->columns[1] && left; row++)
        for (int64_t column = table->columns[0]; column <= table->columns[1] && left; column++, left--)
            ASK_FOR_NODES(table, TABLE, "GetAccessibleAt", on_child, INT32(row), INT32(column), END);
    walk.is_truncated |= left == 0;
}

static void widen(int range[2], int position)
{
    range[0] = MIN(range[0], MAX(position, 0));
    range[1] = MAX(range[1], position);
}

static void on_corner_row(void *context, DBusMessageIter *value)
{
    widen(((Node *)context)->rows, (int)bus_number(value));
    ask_for_cells(context);
}

static void on_corner_column(void *context, DBusMessageIter *value)
{
    widen(((Node *)context)->columns, (int)bus_number(value));
    ask_for_cells(context);
}

static void on_corner_index(void *context, DBusMessageIter *value)
{
    Node *table = ((Node *)context)->parent;
    double index = bus_number(value);
    ASK(table, TABLE, "GetRowAtIndex", on_corner_row, INT32(index), END);
    ASK(table, TABLE, "GetColumnAtIndex", on_corner_column, INT32(index), END);
}

static void on_corner(void *table, DBusMessageIter *value)
{
    BusObject object;
    if (!bus_object(value, &object) || !object.owner)
        return;
    Node *corner = node_new(table, object);
    ASK(corner, ACCESSIBLE, "GetIndexInParent", on_corner_index, END);
}

static void on_child_count(void *context, DBusMessageIter *value)
{
    Node *node = context;
    const int *box = node->bounds;
    double count = bus_number(value);
    bool is_endless = count < 0 || count > CHILDREN_MAX;
    if (!is_endless && count <= BUS_WINDOW) {
        ASK_FOR_NODES(node, ACCESSIBLE, "GetChildren", on_children, END);
    } else if (walk.long_lists++ >= LONG_LISTS_MAX) {
        walk.is_truncated = true;
    } else if (is_endless && node->is_table && box[2] > 2 && box[3] > 2) {
        walk.unread_tables++;
        node->rows[0] = node->columns[0] = INT32_MAX;
        node->rows[1] = node->columns[1] = -1;
        ASK(node, COMPONENT, "GetAccessibleAtPoint", on_corner, INT32(box[0] + 1LL), INT32(box[1] + 1LL), ON_SCREEN,
            END);
        ASK(node, COMPONENT, "GetAccessibleAtPoint", on_corner, INT32(box[0] - 2LL + box[2]),
            INT32(box[1] - 2LL + box[3]), ON_SCREEN, END);
    } else {
        walk.is_truncated |= is_endless;
        for (int i = 0; i < (is_endless ? CHILDREN_MAX : (int)count); i++)
            ASK_FOR_NODES(node, ACCESSIBLE, "GetChildAtIndex", on_child, INT32(i), END);
    }
}

/* A node's own facts */

static char *copy_text(DBusMessageIter *value)
{
    static const char embedded_object[] = "\xef\xbf\xbc";
    char text[4 * CHARACTERS_MAX + 1];
    const char *whole = bus_text(value);
    walk.is_truncated |= strlen(whole) >= sizeof(text);
    char *end = TEXT_COPY(text, whole);
    for (const char *at = text; *at;)
        if (strncmp(at, embedded_object, strlen(embedded_object)) == 0)
            at += strlen(embedded_object);
        else
            *end++ = *at++;
    return memory_checked(strndup(text, (size_t)(end - text)));
}

static void on_role(void *node, DBusMessageIter *value)
{
    ((Node *)node)->role = copy_text(value);
}

static void on_name(void *node, DBusMessageIter *value)
{
    ((Node *)node)->name = copy_text(value);
}

static void on_text(void *node, DBusMessageIter *value)
{
    ((Node *)node)->value = copy_text(value);
}

/* Of a terminal the end matters. */
static void on_text_length(void *context, DBusMessageIter *value)
{
    Node *node = context;
    double length = bus_number(value);
    double start = node->role && text_equal(node->role, "terminal") ? MAX(0, length - CHARACTERS_MAX) : 0;
    walk.is_truncated |= length > CHARACTERS_MAX;
    if (length > 0)
        ASK(node, TEXT, "GetText", on_text, INT32(start), INT32(MIN(length, start + CHARACTERS_MAX)), END);
}

static void on_number(void *context, DBusMessageIter *value)
{
    Node *node = context;
    if (!node->value)
        node->value = text_new("%.15g", bus_number(value));
}

static void on_bounds(void *context, DBusMessageIter *value)
{
    Node *node = context;
    DBusMessageIter box;
    bool is_box = bus_enter(value, &box);
    for (size_t i = 0; is_box && i < ARRAY_LENGTH(node->bounds); i++)
        node->bounds[i] = (int)bus_number(&box);
}

static void on_attributes(void *context, DBusMessageIter *value)
{
    Node *node = context;
    DBusMessageIter list;
    DBusMessageIter entry;
    node->attributes = json_object();
    for (bool is_list = bus_enter(value, &list); is_list && bus_enter(&list, &entry);) {
        const char *name = bus_text(&entry);
        if (json_object_size(node->attributes) < WIRE_TREE_ATTRIBUTES_MAX)
            json_object_set_new(node->attributes, name, json_string(bus_text(&entry)));
    }
}

static void on_interfaces(void *context, DBusMessageIter *value)
{
    Node *node = context;
    DBusMessageIter list;
    bool is_list = bus_enter(value, &list);
    for (const char *name; is_list && *(name = bus_text(&list));) {
        if (text_equal(name, COMPONENT) && has_state(node, STATE_SHOWING))
            ASK(node, COMPONENT, "GetExtents", on_bounds, ON_SCREEN, END);
        else if (text_equal(name, TEXT))
            bus_ask_property(&walk.bus, node->object, TEXT, "CharacterCount", on_text_length, node);
        else if (text_equal(name, VALUE))
            bus_ask_property(&walk.bus, node->object, VALUE, "CurrentValue", on_number, node);
        node->is_table |= text_equal(name, TABLE);
    }
    /* A program answers in order, so the bounds are known by then. */
    if (has_state(node, STATE_MANAGES_DESCENDANTS))
        bus_ask_property(&walk.bus, node->object, ACCESSIBLE, "ChildCount", on_child_count, node);
    else
        ASK_FOR_NODES(node, ACCESSIBLE, "GetChildren", on_children, END);
}

static void ask_what_it_is(Node *node)
{
    ASK(node, ACCESSIBLE, "GetRoleName", on_role, END);
    bus_ask_property(&walk.bus, node->object, ACCESSIBLE, "Name", on_name, node);
}

void atspi_keep(Node *node)
{
    walk.is_truncated |= walk.kept == WIRE_TREE_NODES_MAX;
    if (node->is_kept || walk.kept == WIRE_TREE_NODES_MAX)
        return;
    walk.kept++;
    node->is_kept = true;
    ask_what_it_is(node);
    ASK(node, ACCESSIBLE, "GetInterfaces", on_interfaces, END);
    if (walk.is_full)
        ASK(node, ACCESSIBLE, "GetAttributes", on_attributes, END);
}

static void on_states(void *context, DBusMessageIter *value)
{
    Node *node = context;
    DBusMessageIter halves;
    if (bus_enter(value, &halves)) {
        node->states = (uint32_t)bus_number(&halves);
        node->states |= (uint64_t)(uint32_t)bus_number(&halves) << 32;
    }
    bool is_showing = has_state(node, STATE_SHOWING);
    if (node->depth == DEPTH_OF_WINDOWS && walk.stops_at_windows) {
        if (is_showing)
            ask_what_it_is(node);
    } else if (is_showing || walk.is_full || node->depth == DEPTH_OF_PROGRAMS) {
        atspi_keep(node);
    }
}

void atspi_begin(void)
{
    Node *desktop = node_new(NULL, (BusObject){"org.a11y.atspi.Registry", "/org/a11y/atspi/accessible/root"});
    desktop->role = text_new("desktop frame");
    desktop->is_kept = true;
    TAILQ_INIT(&walk.nodes);
    TAILQ_INSERT_TAIL(&walk.nodes, desktop, link);
    walk.kept = 1;
    if (walk.bus.connection)
        ASK_FOR_NODES(desktop, ACCESSIBLE, "GetChildren", on_children, END);
}

bool atspi_awaits_only_programs(void)
{
    BusQuestion *question;
    TAILQ_FOREACH (question, &walk.bus.sent, link)
        if (question->answer != on_states || ((Node *)question->context)->depth != DEPTH_OF_PROGRAMS)
            return false;
    return bus_has_sent_all(&walk.bus);
}
