/* What start-up has set aside, for the operator to take back or delete. */
#include <deskd/supervisor_aside.h>

#include "../paging.h"
#include "audit.h"

static json_t *show_aside(const void *subject)
{
    const Aside *it = subject;
    const Member members[] = {
        {"id", AS_TEXT(it->state.id), "The state's, once it is taken back"},
        {"workspace", TEXT_OR_NULL(it->state.workspace), "Whose it was, if that is known"},
        {"name", TEXT_OR_NULL(it->state.state.name)},
        {"labels", AS(show_labels, it->state.labels)},
        {"parent", TEXT_OR_NULL(it->state.parent), "The desktop that it was saved from"},
        {"image", TEXT_OR_NULL(it->state.image)},
        {"size_bytes", AS_INTEGER(it->state.state.size_bytes)},
        {"saved_at", TIME_OR_NULL(it->state.created_at_ms)},
        {"snapshot", AS_TEXT(it->state.snapshot), "Its folder under `snapshots`"},
        {"problem", TEXT_OR_NULL(it->damage.code ? it->damage.message : ""), "Why it cannot be taken back"},
    };
    return OBJECT("Aside", "A saved state that the database does not name", members);
}

static void list_asides(Request *request)
{
    for (const Aside *aside = NULL; (aside = supervisor_next_aside(request->supervisor, aside));)
        page_add_named(request, aside, aside->state.id);
    respond_page(request);
}

static const Aside *find_aside(Request *request)
{
    const Aside *aside = supervisor_find_aside(request->supervisor, request->argument);
    if (!aside)
        respond_error(request, REFUSAL_NOT_FOUND, "no state \"%.64s\" is set aside.", request->argument);
    return aside;
}

typedef struct TakingBack {
    char into[NAME_SIZE];
} TakingBack;

static const Field take_back_form[] = {
    {"into", "The workspace that gets it, if not its own", NAME, AT(TakingBack, into)},
    {INCLUDE(optional_reason)},
    {END},
};

static void take_back(Request *request)
{
    const Aside *aside = find_aside(request);
    if (!aside)
        return;
    const char *into = ((TakingBack *)request->job)->into;
    const char *name = *into ? into : aside->state.workspace;
    Workspace *workspace = supervisor_find_workspace(request->supervisor, name);
    if (workspace)
        supervisor_take_back(request->supervisor, aside, workspace,
                             audit_of(request, "aside.take_back", name, aside->state.id, NULL,
                                      json_pack("{ss}", "snapshot", aside->state.snapshot)),
                             reply_with_records(request));
    else if (*name)
        respond_error(request, REFUSAL_NOT_FOUND,
                      "there is no workspace \"%s\". Create it, or name another to take it into.", name);
    else
        respond_error(request, REFUSAL_CONFLICT, "nothing says whose state %s was. Name a workspace to take it into.",
                      aside->state.id);
}

static void delete_aside(Request *request)
{
    const Aside *aside = find_aside(request);
    if (!aside)
        return;
    Aside *copy = request_allocate(request, sizeof(Aside));
    *copy = *aside;
    json_t *before = json_pack("{ss so}", "id", aside->state.id, "workspace", render_text(aside->state.workspace));
    supervisor_delete_aside(request->supervisor, aside,
                            audit_of(request, ASIDE_DELETE_ACTION, "", aside->state.snapshot, before, NULL),
                            reply_with(request, copy));
}

const Route aside_routes[] = {
    {"GET", "/v1/aside", "listAside", "List the states that are set aside", list_asides, OPERATOR, JOB(Paging),
     page_by_name, .item = show_aside},
    {"POST", "/v1/aside/{id}/take-back", "takeBackAside", "Make it a workspace's state again", take_back, OPERATOR,
     JOB(TakingBack), .body = take_back_form, .answer = show_state},
    {"DELETE", "/v1/aside/{id}", "deleteAside", "Delete a state that is set aside", delete_aside, OPERATOR,
     .answer = show_aside},
    {0},
};
