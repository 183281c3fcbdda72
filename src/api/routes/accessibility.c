/* What the programs in a desktop say that they show. */
#include "inside.h"

static const Field parameters[] = {
    {"window", "The active window with its menus, or those of every program", WORD(WORDS("active", "all")),
     AT(GuestTree, has_all_windows), DEFAULT(0)},
    {"full", "Also what is not on the screen, and each node's `attributes`", BOOLEAN, AT(GuestTree, is_full),
     DEFAULT(false)},
    {"timeout", "The most seconds to read. Then the tree is `truncated`", WAIT(5 * MINUTE_MS),
     AT(GuestTree, timeout_ms), DEFAULT(15 * SECOND_MS)},
    {END},
};

/* The session has rendered it. */
static json_t *show_tree(const void *subject)
{
    return subject ? json_incref((json_t *)subject) : schema_ref("AccessibilityNode");
}

static void on_read(void *request, const SessionResult *result)
{
    if (!respond_if_failed(request, result))
        respond(request, result->tree);
}

static void get_accessibility(Request *request)
{
    Session session;
    if (inside_open(request, &session))
        request->call = session_read_accessibility(&session, request->job, &(SessionHandlers){.done = on_read});
}

const Route accessibility_routes[] = {
    {"GET", "/v1/desktops/{id}/accessibility", "getAccessibility", "The accessibility tree", get_accessibility, MEMBER,
     find_desktop, JOB(GuestTree), parameters, .answer = show_tree},
    {0},
};
