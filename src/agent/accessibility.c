/* The accessibility verb: reads the tree of AT-SPI, as the desktop's user. Each answer leads to further questions, and
 * they queue, so the tree is read level by level and a limit cuts off its deepest parts. A program that hangs holds up
 * only its own. The child that does this exits afterwards, and so frees nothing. */
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include <deskd/memory.h>

#include "bus.h"
#include "child.h"

#define ACCESSIBLE "org.a11y.atspi.Accessible"
#define COMPONENT "org.a11y.atspi.Component"
#define TABLE "org.a11y.atspi.Table"
#define TEXT "org.a11y.atspi.Text"
#define VALUE "org.a11y.atspi.Value"
#define ASK(node, interface, method, answer, ...) \
    bus_ask(&walk.bus, (node)->object, interface, method, answer, node, __VA_ARGS__)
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
    /* Bits of a set of states. */
    STATE_ACTIVE = 1,
    STATE_SHOWING = 25,
    STATE_MANAGES_DESCENDANTS = 31,

    DEPTH_OF_PROGRAMS = 1,
    DEPTH_OF_WINDOWS = 2,
    CHILDREN_MAX = 2000,
    CHARACTERS_MAX = 16 * 1024,
    /* Those that turn out to be hidden count too. */
    NODES_SEEN_MAX = 4 * WIRE_TREE_NODES_MAX,
    /* The part of the time for which no program may answer. */
    SILENT_SHARE = 3,
};

typedef struct Node {
    TAILQ_ENTRY(Node) link;
    struct Node *parent;
    BusObject object;
    int depth;
    bool is_kept;
    json_int_t number; /* among those that were written, from 1 */

    uint64_t states;
    char *role;
    char *name;
    char *value;
    json_t *attributes;
    int bounds[4];

    bool is_table;
    bool has_active_window; /* of a program */
    int rows[2];            /* of a table: the first and last on screen */
    int columns[2];
    int corner_answers;
} Node;

static struct {
    Bus bus;
    bool wants_all_windows;
    bool is_full;
    TAILQ_HEAD(, Node) nodes; /* each after its parent and its earlier siblings */
    size_t seen;
    size_t kept;
    bool is_truncated;
} walk;

static bool has_state(const Node *node, int state)
{
    return node->states >> state & 1;
}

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
    int left = CHILDREN_MAX;
    for (int64_t row = table->rows[0]; row <= table->rows[1] && table->columns[0] <= table->columns[1] && left; row++)
        for (int64_t column = table->columns[0]; column <= table->columns[1] && left; column++, left--)
            ASK(table, TABLE, "GetAccessibleAt", on_child, INT32(row), INT32(column), END);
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
    if (count >= 0 && count <= CHILDREN_MAX) {
        ASK(node, ACCESSIBLE, "GetChildren", on_children, END);
    } else if (node->is_table && box[2] > 2 && box[3] > 2) {
        node->rows[0] = node->columns[0] = INT32_MAX;
        node->rows[1] = node->columns[1] = -1;
        ASK(node, COMPONENT, "GetAccessibleAtPoint", on_corner, INT32(box[0] + 1LL), INT32(box[1] + 1LL), ON_SCREEN,
            END);
        ASK(node, COMPONENT, "GetAccessibleAtPoint", on_corner, INT32(box[0] - 2LL + box[2]),
            INT32(box[1] - 2LL + box[3]), ON_SCREEN, END);
    } else {
        walk.is_truncated = true;
        for (int i = 0; i < CHILDREN_MAX; i++)
            ASK(node, ACCESSIBLE, "GetChildAtIndex", on_child, INT32(i), END);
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
        ASK(node, ACCESSIBLE, "GetChildren", on_children, END);
}

static void keep(Node *node)
{
    walk.is_truncated |= walk.kept == WIRE_TREE_NODES_MAX;
    if (node->is_kept || walk.kept == WIRE_TREE_NODES_MAX)
        return;
    walk.kept++;
    node->is_kept = true;
    ASK(node, ACCESSIBLE, "GetRoleName", on_role, END);
    bus_ask_property(&walk.bus, node->object, ACCESSIBLE, "Name", on_name, node);
    ASK(node, ACCESSIBLE, "GetInterfaces", on_interfaces, END);
    if (walk.is_full)
        ASK(node, ACCESSIBLE, "GetAttributes", on_attributes, END);
}

/* An open menu is a window of its own, and never the active one. All of a program's states come before any role. */
static void on_role_of_inactive_window(void *context, DBusMessageIter *value)
{
    Node *window = context;
    const char *role = bus_text(value);
    if (window->parent->has_active_window && (text_equal(role, "window") || strstr(role, "menu")))
        keep(window);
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
    if (node->depth == DEPTH_OF_WINDOWS && !walk.wants_all_windows) {
        node->parent->has_active_window |= is_showing && has_state(node, STATE_ACTIVE);
        if (is_showing && has_state(node, STATE_ACTIVE))
            keep(node);
        else if (is_showing)
            ASK(node, ACCESSIBLE, "GetRoleName", on_role_of_inactive_window, END);
    } else if (is_showing || walk.is_full || node->depth == DEPTH_OF_PROGRAMS) {
        keep(node);
    }
}

/* The whole */

/* Whether all that is left to ask is for programs that have nothing in the tree, now that the active window is known.
 */
static bool has_active_window_whole(void)
{
    if (walk.wants_all_windows || !TAILQ_EMPTY(&walk.bus.unsent))
        return false;
    BusQuestion *question;
    TAILQ_FOREACH (question, &walk.bus.sent, link)
        if (!question->context || ((Node *)question->context)->is_kept ||
            ((Node *)question->context)->depth != DEPTH_OF_PROGRAMS)
            return false;
    Node *node;
    TAILQ_FOREACH (node, &walk.nodes, link)
        if (node->has_active_window)
            return true;
    return false;
}

static bool belongs_in_tree(const Node *node)
{
    if (node->depth == DEPTH_OF_PROGRAMS && !walk.wants_all_windows && !node->has_active_window)
        return false;
    return !node->parent || (node->parent->number && node->role);
}

/* In the form of WIRE_TREE_BYTES_MAX. */
static void write_tree(FILE *stream)
{
    size_t room = WIRE_TREE_BYTES_MAX - NAME_SIZE;
    json_int_t count = 0;
    Node *node;
    TAILQ_FOREACH (node, &walk.nodes, link) {
        if (!belongs_in_tree(node))
            continue;
        const int *box = node->bounds;
        json_auto_t *row = json_pack(
            "[I s s s? I o? O?]", node->parent ? node->parent->number - 1 : 0, node->role, node->name ? node->name : "",
            node->value, (json_int_t)(node->states & INT64_MAX),
            box[2] > 0 && box[3] > 0 ? json_pack("[iiii]", box[0], box[1], box[2], box[3]) : NULL, node->attributes);
        AUTO_FREE char *text = json_dumps(row, JSON_COMPACT);
        walk.is_truncated |= !text || strlen(text) >= room || (node->rows[0] == INT32_MAX && node->corner_answers < 4);
        if (!text || strlen(text) >= room)
            continue;
        room -= (size_t)fprintf(stream, "%s\n", text);
        node->number = ++count;
    }
    fputs(walk.is_truncated ? "true\n" : "false\n", stream);
    fflush(stream);
}

static void on_address(void *address, DBusMessageIter *value)
{
    *(char **)address = text_new("%s", bus_text(value));
}

static bool connect_to_programs(int64_t due_at_ms)
{
    Bus session;
    char *address = NULL;
    if (!bus_open(&session, getenv("DBUS_SESSION_BUS_ADDRESS")))
        return false;
    bus_ask(&session, (BusObject){"org.a11y.Bus", "/org/a11y/bus"}, "org.a11y.Bus", "GetAddress", on_address, &address,
            END);
    while (bus_advance(&session, due_at_ms))
        continue;
    walk.is_truncated = !bus_is_idle(&session);
    return bus_open(&walk.bus, address);
}

typedef struct Reading {
    Child child;
    const json_t *request;
} Reading;

static void read_tree(void *context)
{
    const Reading *reading = context;
    int64_t timeout_ms = json_integer_value(json_object_get(reading->request, "timeout_ms"));
    int64_t due_at_ms = loop_now_ms() + timeout_ms;
    /* Connecting to a bus that has stopped can block. */
    alarm((unsigned)(timeout_ms + WIRE_TREE_GRACE_MS) / 1000);
    walk.wants_all_windows = json_is_true(json_object_get(reading->request, "all"));
    walk.is_full = json_is_true(json_object_get(reading->request, "full"));
    if (!connect_to_programs(due_at_ms) && !walk.is_truncated) {
        error_set(reading->child.outcome, ECONNREFUSED,
                  "this desktop has no accessibility bus. Its image needs a desktop and the package at-spi2-core");
        return;
    }

    Node *desktop = node_new(NULL, (BusObject){"org.a11y.atspi.Registry", "/org/a11y/atspi/accessible/root"});
    desktop->role = text_new("desktop frame");
    TAILQ_INIT(&walk.nodes);
    TAILQ_INSERT_TAIL(&walk.nodes, desktop, link);
    walk.kept = 1;
    if (walk.bus.connection) {
        ASK(desktop, ACCESSIBLE, "GetChildren", on_children, END);
        while (!has_active_window_whole() &&
               bus_advance(&walk.bus, MIN(due_at_ms, loop_now_ms() + timeout_ms / SILENT_SHARE)))
            continue;
        walk.is_truncated |= !bus_is_idle(&walk.bus) && !has_active_window_whole();
    }
    write_tree(memory_checked(fdopen(STDIN_FILENO, "w")));
    reading->child.outcome->code = 0;
}

static void start(Call *call, void *state, json_t *request)
{
    Reading *reading = state;
    reading->request = request;
    child_prepare(&reading->child, call);
    child_start_in_session(&reading->child, NULL, NULL, read_tree);
}

const Verb accessibility_verb = {"accessibility", sizeof(Reading), start, RELAY_HANDLERS, .clear = child_clear};
