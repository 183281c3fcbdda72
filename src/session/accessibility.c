/* The accessibility tree. A guest chose every byte, so the tree is built afresh from the rows that pass the checks. */
#include "call.h"

#include <string.h>

#include <deskd/fields.h>
#include <deskd/memory.h>

enum {
    /* An answer spells out the members' names and the states. */
    ANSWER_BYTES_PER_BYTE = 6,
    ROW_VALUES_MAX = 16 + WIRE_TREE_ATTRIBUTES_MAX,
};

/* In the order of AT-SPI's bits. */
static const char *const state_names[] = {
    "invalid",         "active",
    "armed",           "busy",
    "checked",         "collapsed",
    "defunct",         "editable",
    "enabled",         "expandable",
    "expanded",        "focusable",
    "focused",         "has_tooltip",
    "horizontal",      "iconified",
    "modal",           "multi_line",
    "multiselectable", "opaque",
    "pressed",         "resizable",
    "selectable",      "selected",
    "sensitive",       "showing",
    "single_line",     "stale",
    "transient",       "vertical",
    "visible",         "manages_descendants",
    "indeterminate",   "required",
    "truncated",       "animated",
    "invalid_entry",   "supports_autocompletion",
    "selectable_text", "is_default",
    "visited",         "checkable",
    "has_popup",       "read_only",
};

typedef struct Tree {
    json_t *nodes;  /* in the order of their rows */
    json_t *states; /* one text for each name, which all nodes share */
    int *depths;
} Tree;

static json_t *name_states(const Tree *tree, json_int_t bits)
{
    json_t *names = json_array();
    for (size_t i = 0; i < ARRAY_LENGTH(state_names); i++)
        if ((uint64_t)bits >> i & 1)
            json_array_append(names, json_array_get(tree->states, i));
    return names;
}

static bool holds_only_text(json_t *object)
{
    const char *name;
    json_t *value;
    json_object_foreach (object, name, value)
        if (!json_is_string(value))
            return false;
    return json_is_object(object);
}

static bool add_row(Tree *tree, json_t *row)
{
    size_t count = json_array_size(tree->nodes);
    json_int_t parent = 0;
    json_int_t states = 0;
    const char *role = NULL;
    const char *name = NULL;
    json_t *value = NULL;
    json_t *box = NULL;
    json_t *attributes = NULL;
    int at[4] = {0};
    if (count == WIRE_TREE_NODES_MAX ||
        json_unpack(row, "[I s s o I o o!]", &parent, &role, &name, &value, &states, &box, &attributes) < 0 ||
        !(json_is_null(value) || json_is_string(value)) || !(json_is_null(attributes) || holds_only_text(attributes)) ||
        !(json_is_null(box) || json_unpack(box, "[iiii!]", at, at + 1, at + 2, at + 3) == 0) ||
        (count > 0 && ((size_t)parent >= count || tree->depths[parent] == WIRE_TREE_DEPTH_MAX)))
        return false;

    json_t *bounds =
        json_is_null(box) ? NULL : json_pack("{si si si si}", "x", at[0], "y", at[1], "width", at[2], "height", at[3]);
    json_t *node = json_pack("{ss ss sO so so? sO* s[]}", "role", role, "name", name, "value", value, "states",
                             name_states(tree, states), "bounds", bounds, "attributes",
                             json_is_null(attributes) ? NULL : attributes, "children");
    if (count > 0) {
        tree->depths[count] = tree->depths[parent] + 1;
        json_array_append(json_object_get(json_array_get(tree->nodes, (size_t)parent), "children"), node);
    }
    return json_array_append_new(tree->nodes, node) == 0;
}

json_t *accessibility_parse(const char *text, size_t size)
{
    json_auto_t *nodes = json_array();
    json_auto_t *states = json_array();
    AUTO_FREE int *depths = memory_zeroed(WIRE_TREE_NODES_MAX, sizeof(int));
    for (size_t i = 0; i < ARRAY_LENGTH(state_names); i++)
        json_array_append_new(states, json_string(state_names[i]));

    for (const char *end; size > 0 && (end = memchr(text, '\n', size));
         size -= (size_t)(end + 1 - text), text = end + 1) {
        size_t length = (size_t)(end - text);
        json_auto_t *row =
            json_count_values(text, length) <= ROW_VALUES_MAX ? json_loadb(text, length, JSON_DECODE_ANY, NULL) : NULL;
        json_t *root = json_array_get(nodes, 0);
        if (json_is_boolean(row))
            return json_object_set(root, "truncated", row) == 0 ? json_incref(root) : NULL;
        if (!add_row(&(Tree){nodes, states, depths}, row))
            break;
    }
    return NULL;
}

static void on_data(void *context, GuestStream stream, const void *bytes, size_t size)
{
    SessionCall *call = context;
    if (call->outputs->size + size > WIRE_TREE_BYTES_MAX)
        call_end(call, &(Error){EPROTO, "the desktop's accessibility tree is too long."});
    else
        call_keep(call, GUEST_STDOUT, bytes, size, size * ANSWER_BYTES_PER_BYTE);
}

static void on_done(void *context, const Error *error)
{
    static const Error malformed = {EPROTO, "the desktop's agent sent a malformed accessibility tree"};
    SessionCall *call = context;
    if (!error)
        call->result.tree = accessibility_parse((const char *)byte_queue_front(call->outputs), call->outputs->size);
    else if (error->code == ECONNREFUSED)
        refuse(&call->result.refusal, REFUSAL_CONFLICT, "%s.", error->message);
    call_end_pending(call, error || call->result.tree ? error : &malformed);
}

SessionCall *session_read_accessibility(const Session *session, const GuestTree *tree, const SessionHandlers *handlers)
{
    SessionCall *call = call_new(session, sizeof(SessionCall), handlers);
    Guest *guest = call_guest(call);
    if (guest && call_reserve(call, WIRE_WINDOW))
        call->pending = guest_read_accessibility(guest, tree, &(GuestHandlers){.data = on_data, .done = on_done}, call);
    return call;
}
