/* The accessibility verb: a child of the agent reads the tree as the desktop's user, for a bounded time. */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include <deskd/memory.h>

#include "atspi.h"
#include "child.h"
#include "display.h"
#include "properties.h"

enum {
    /* The part of the time for which no program may answer. */
    SILENT_SHARE = 3,
    TITLE_SIZE = 256,
    /* The signs that a window is the active one. Chromium often does not say so, and a dialog's name is not always its
     * title. */
    HAS_TITLE = 1,
    SAYS_SO = 2,
};

typedef struct Reading {
    Child child;
    const json_t *request;
    char title[TITLE_SIZE]; /* of X's active window */
    int64_t timeout_ms;
    int64_t due_at_ms;
} Reading;

static bool advance(const Reading *reading)
{
    return bus_advance(&walk.bus, MIN(reading->due_at_ms, loop_now_ms() + reading->timeout_ms / SILENT_SHARE));
}

static int signs_of(const Node *node, const char *title)
{
    if (node->depth != DEPTH_OF_WINDOWS || !node->name)
        return 0;
    return (has_state(node, STATE_ACTIVE) ? SAYS_SO : 0) |
           (*title && strncmp(node->name, title, strlen(title)) == 0 ? HAS_TITLE : 0);
}

static Node *find_active_window(const char *title)
{
    Node *best = NULL;
    Node *node;
    TAILQ_FOREACH (node, &walk.nodes, link)
        if (signs_of(node, title) > (best ? signs_of(best, title) : 0))
            best = node;
    return best;
}

/* An open menu is a window of its own, and never the active one. */
static bool is_popup(const Node *window)
{
    return window->role && window->name &&
           (!*window->name || text_equal(window->role, "window") || strstr(window->role, "menu"));
}

/* Returns the active window's program, or NULL. No other program is waited for once that is certain. */
static const Node *read_active_window(const Reading *reading)
{
    Node *active = NULL;
    while (advance(reading))
        if (atspi_awaits_only_programs() && (active = find_active_window(reading->title)) &&
            signs_of(active, reading->title) == (HAS_TITLE | SAYS_SO))
            break;
    active = find_active_window(reading->title);
    Node *node;
    TAILQ_FOREACH (node, &walk.nodes, link)
        if (active && node->parent == active->parent &&
            (node == active || is_popup(node) || (is_popup(active) && signs_of(node, reading->title))))
            atspi_keep(node);
    while (active && !atspi_awaits_only_programs() && advance(reading))
        continue;
    walk.is_truncated |= active ? !atspi_awaits_only_programs() : !bus_is_idle(&walk.bus);
    return active ? active->parent : NULL;
}

/* In the form of WIRE_TREE_BYTES_MAX. */
static void write_tree(FILE *stream, const Node *active_program)
{
    size_t room = WIRE_TREE_BYTES_MAX - NAME_SIZE;
    json_int_t count = 0;
    Node *node;
    TAILQ_FOREACH (node, &walk.nodes, link) {
        if (!node->is_kept || !node->role || (node->parent && !node->parent->number) ||
            (walk.stops_at_windows && node->depth == DEPTH_OF_PROGRAMS && node != active_program))
            continue;
        const int *box = node->bounds;
        json_auto_t *row = json_pack(
            "[I s s s? I o? O?]", node->parent ? node->parent->number - 1 : 0, node->role, node->name ? node->name : "",
            node->value, (json_int_t)(node->states & INT64_MAX),
            box[2] > 0 && box[3] > 0 ? json_pack("[iiii]", box[0], box[1], box[2], box[3]) : NULL, node->attributes);
        AUTO_FREE char *text = json_dumps(row, JSON_COMPACT);
        if (!text || strlen(text) >= room) {
            walk.is_truncated = true;
            continue;
        }
        room -= (size_t)fprintf(stream, "%s\n", text);
        node->number = ++count;
    }
    fputs(walk.is_truncated || walk.unread_tables ? "true\n" : "false\n", stream);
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
            DBUS_TYPE_INVALID);
    while (bus_advance(&session, due_at_ms))
        continue;
    walk.is_truncated = !bus_is_idle(&session);
    return bus_open(&walk.bus, address);
}

static void read_tree(void *context)
{
    Reading *reading = context;
    reading->timeout_ms = json_integer_value(json_object_get(reading->request, "timeout_ms"));
    reading->due_at_ms = loop_now_ms() + reading->timeout_ms;
    /* Connecting to a bus that has stopped can block. */
    signal(SIGALRM, SIG_DFL);
    alarm((unsigned)((reading->timeout_ms + WIRE_TREE_GRACE_MS) / 1000));
    walk.stops_at_windows = !json_is_true(json_object_get(reading->request, "all"));
    walk.is_full = json_is_true(json_object_get(reading->request, "full"));
    if (!connect_to_programs(reading->due_at_ms) && !walk.is_truncated) {
        error_set(reading->child.outcome, ECONNREFUSED,
                  "this desktop has no accessibility bus. Its image needs a desktop and the package at-spi2-core");
        return;
    }

    atspi_begin();
    const Node *active_program = walk.stops_at_windows ? read_active_window(reading) : NULL;
    while (!walk.stops_at_windows && advance(reading))
        continue;
    walk.is_truncated |= !walk.stops_at_windows && !bus_is_idle(&walk.bus);
    write_tree(memory_checked(fdopen(STDIN_FILENO, "w")), active_program);
    reading->child.outcome->code = 0;
}

static void read_title(xcb_connection_t *connection, void *title)
{
    display_read_title(connection, display_named_window(connection, "_NET_ACTIVE_WINDOW"), title, TITLE_SIZE);
}

static void start(Call *call, void *state, json_t *request)
{
    Reading *reading = state;
    reading->request = request;
    child_prepare(&reading->child, call);
    if (!json_is_true(json_object_get(request, "all")))
        display_use(read_title, reading->title);
    child_start_in_session(&reading->child, NULL, NULL, read_tree);
}

const Verb accessibility_verb = {"accessibility", sizeof(Reading), start, RELAY_HANDLERS, .clear = child_clear};
