/* The host, and the files that the daemon carries. Those hold nothing secret: the console is a plain client. */
#include <sys/stat.h>

#include <deskd/capacity.h>
#include <deskd/supervisor_aside.h>
#include <deskd/supervisor_images.h>

#include "../lookup.h"
#include "queue.h"
#include "starts.h"

extern const Embedded openapi_files[], console_files[], console_pages[];

#define ACCELS WORDS("kvm", "tcg")

static json_t *show_capacity(const int64_t *it, int64_t max)
{
    const Member members[] = {{"live", AS_INTEGER(*it)}, {"max", AS_INTEGER(max)}};
    return OBJECT("Capacity", NULL, members);
}

#define CAPACITY(live, max) AS_JSON(show_capacity(&(live), max), show_capacity(NULL, 0))

static json_t *show_setting(const LimitSource *it)
{
    const Member members[] = {
        {"level", AS_WORD(level_names[it->level], level_names), "Whom it bounds"},
        {"setting", AS_TEXT(it->setting), "Its name in the config, the limits or the switches, or `suspension`"},
        {"is_ceiling", AS_BOOLEAN(it->is_ceiling), "It is the operator's ceiling on a workspace's limit"},
        {"fix", AS_TEXT(limit_source_advice(it).text), "How to change it"},
    };
    return OBJECT(NULL, NULL, members);
}

static json_t *show_bound(const DesktopBound *it)
{
    const Member members[] = {
        {"desktops", AS_INTEGER(it->desktops), "How many it allows in all"},
        {"more", AS_INTEGER(it->more),
         "How many could start now. For a key, the host's spend cap counts only once it allows none"},
        {NULL, AS(show_setting, &it->source)},
    };
    return OBJECT("DesktopBound", "The setting that bounds the number of desktops, of the default image and ttl",
                  members);
}

static Shape default_shape(const Request *request)
{
    AnyImage found;
    Refusal refusal;
    bool has_image =
        supervisor_find_image(request->supervisor, request->caller.workspace, DEFAULT_IMAGE, &found, &refusal);
    return has_image ? found.image.shape : (Shape){.vcpus = STANDARD_VCPUS, .memory_mib = STANDARD_MEMORY_MIB};
}

static json_t *show_bounds(const Request *it)
{
    DesktopBound caller = {0};
    DesktopBound host = {0};
    AdmissionFacts facts = it ? supervisor_admission_facts(it->supervisor, &it->caller) : (AdmissionFacts){0};
    if (it) {
        Shape shape = default_shape(it);
        caller = capacity_of_caller(&facts, &shape);
        host = capacity_of_host(&facts, &shape);
    }
    const Member members[] = {
        {"host_bound", AS(show_bound, &host)},
        {"caller_bound", AS(show_bound, &caller)},
        {NULL, AS(show_stops, &facts)},
    };
    return OBJECT(NULL, NULL, members);
}

typedef struct WorkspaceRateRefusal {
    const char *workspace;
    const RateRefusal *refusal;
} WorkspaceRateRefusal;

static json_t *show_rate_refusal(const void *subject)
{
    const WorkspaceRateRefusal *it = subject;
    const Member members[] = {
        {"workspace", AS_TEXT(it->workspace)},
        {NULL, AS(show_setting, &it->refusal->source)},
        {"max", AS_INTEGER(it->refusal->max), "The setting's value at the last refusal"},
        {"count", AS_INTEGER(it->refusal->count), "Since an hour last went by without one"},
        {"last_at", AS_TIME(it->refusal->last_at_ms)},
    };
    return OBJECT("RateRefusal", NULL, members);
}

static void add_rate_refusals(json_t *list, const Request *request, const Workspace *workspace)
{
    const RateRefusals *refusals = workspace_rate_refusals(workspace);
    for (size_t i = 0; i < ARRAY_LENGTH(refusals->items); i++) {
        const WorkspaceRateRefusal each = {workspace_record(workspace)->name, &refusals->items[i]};
        if (rate_refusal_is_recent(each.refusal, request_now_ms(request)))
            json_array_append_new(list, show_rate_refusal(&each));
    }
}

static json_t *list_rate_refusals(const Request *request)
{
    json_t *list = json_array();
    if (!request_spans_host(request))
        add_rate_refusals(list, request, request->caller.workspace);
    else
        for (const Workspace *each = NULL; (each = supervisor_next_workspace(request->supervisor, each));)
            add_rate_refusals(list, request, each);
    return list;
}

static json_t *show_health(const void *subject)
{
    const Request *it = subject;
    const HostCaps *caps = it ? supervisor_caps(it->supervisor) : NULL;
    HostUse use = it ? supervisor_host_use(it->supervisor) : (HostUse){0};
    int64_t set_aside = it && it->role == ROLE_OPERATOR ? supervisor_count_aside(it->supervisor) : 0;
    Refusal problem = {0};
    bool is_ok = it && supervisor_is_healthy(it->supervisor, &problem);
    const Member members[] = {
        {"status", AS_WORD(is_ok ? "ok" : "degraded", WORDS("ok", "degraded"))},
        {"problem", AS_TEXT(problem.message), "Why it is degraded", ONLY_IF(!is_ok)},
        {"version", AS_TEXT(DESKD_VERSION)},
        {"accel", AS_WORD(it->api->parts.hypervisor->accel, ACCELS)},
        {"capacity", CAPACITY(use.desktops, caps->max_desktops), "Desktops on the host"},
        {"states", CAPACITY(use.states, caps->max_states),
         "Saved states on the host, but not those of suspended workspaces"},
        {"paused", CAPACITY(use.paused, caps->max_paused), "The same for paused desktops"},
        {"frozen", AS_INTEGER(use.frozen), "Desktops that are frozen until the host's disk has room"},
        {"waiting", AS_INTEGER(supervisor_waiting(it->supervisor, NULL)), "Starts in the queue"},
        {NULL, AS(show_bounds, it)},
        {"rate_refusals", AS_LIST(list_rate_refusals(it), show_rate_refusal),
         "The rates that refused requests in the last hour: the workspace's, or for the operator everyone's"},
        {"set_aside", AS_INTEGER(set_aside),
         "Saved states that the database does not name. For the operator, if there are any", ONLY_IF(set_aside > 0)},
    };
    return OBJECT("Health", NULL, members);
}

static json_t *show_host(const void *subject)
{
    const Request *it = subject;
    const HostCaps *caps = it ? supervisor_caps(it->supervisor) : NULL;
    HostUse use = it ? supervisor_host_use(it->supervisor) : (HostUse){0};
    const Member members[] = {
        {"data_dir", AS_TEXT(it->api->parts.data_dir)},
        {"images_dir", AS_TEXT(it->api->parts.images_dir)},
        {"accel", AS_WORD(it->api->parts.hypervisor->accel, ACCELS), "In use"},
        {"accel_setting", AS_TEXT(it->api->parts.accel_setting), "As configured"},
        {"max_desktops", AS_INTEGER(caps->max_desktops)},
        {"max_states", AS_INTEGER(caps->max_states)},
        {"max_published", AS_INTEGER(caps->max_published)},
        {"published", AS_INTEGER(use.published), "Published images, but not those of suspended workspaces"},
        {"max_paused", AS_INTEGER(caps->max_paused)},
        {"max_fork_copies", AS_INTEGER(caps->max_fork_copies)},
        {"max_clean_copies", AS_INTEGER(caps->max_clean_copies)},
        {"memory_total_mib", AS_INTEGER(use.memory_total_mib)},
        {"memory_available_mib", AS_INTEGER(use.memory_available_mib)},
        {"disk_available_mib", AS_INTEGER(use.disk_available_mib)},
    };
    return OBJECT("Host", NULL, members);
}

static void on_reloaded(void *request, const Error *error)
{
    if (error)
        respond_error(request, REFUSAL_CONFLICT, "%s. The old config holds.", error->message);
    else
        respond(request, request);
}

static void reload(Request *request)
{
    request->api->parts.reload(request->api->parts.reload_context, on_reloaded, request);
}

static int copy_database(Store *reader, void *job, Spool *copy, Error *error)
{
    int fd = store_copy(reader, error);
    if (fd < 0)
        return fd;
    struct stat status;
    fstat(fd, &status);
    *copy = (Spool){.has_file = true, .fd = fd, .size = status.st_size};
    return 0;
}

static void get_backup(Request *request)
{
    respond_report(request, request->route->media, (ReportSource){.write = copy_database});
}

const Route host_routes[] = {
    {"GET", "/v1/health", "getHealth", "Status and capacity", respond_with_request, MEMBER, .answer = show_health},
    {"GET", "/v1/openapi.json", "getOpenApi", "This document", respond_with_file, PUBLIC | LENIENT,
     .files = openapi_files, .file = "openapi.json",
     .extras = "{'responses': {'200': {'content': {'application/json': {'schema': {'type': 'object'}}}}}}"},
    {"GET", "/v1/host", "getHost", "The host's settings and room", respond_with_request, OPERATOR, .answer = show_host},
    {"POST", "/v1/host/reload", "reloadHost", "Read the config again. A bad one is 409, and the old holds", reload,
     OPERATOR, .answer = show_host},
    {"GET", "/v1/backup", "getBackup", "A consistent copy of the database", get_backup, OPERATOR,
     .media = "application/vnd.sqlite3"},
    {0},
};

static void redirect(Request *request)
{
    respond_bytes(request, 302, NULL, NULL, 0);
    /* Relative, so that it holds behind a proxy that adds a prefix. */
    http_add_header(request->http, "Location", "console/");
}

const Route console_routes[] = {
    {"GET", "/", "getRoot", "Leads to the console", redirect, PUBLIC | LENIENT, .status = 302},
    {"GET", "/console", "findConsole", "Leads to the console", redirect, PUBLIC | LENIENT, .status = 302},
    {"GET", "/console/", "getConsole", "The console's page", respond_with_file, PUBLIC | LENIENT,
     .files = console_files, .file = "index.html", .media = "text/html"},
    {"GET", "/console/{name}", "getConsoleFile", "A file of the console", respond_with_file, PUBLIC | LENIENT,
     .files = console_files, .media = "*/*"},
    {"GET", "/console/pages/{name}", "getConsolePage", "A file of one of its pages", respond_with_file,
     PUBLIC | LENIENT, .files = console_pages, .media = "*/*"},
    {0},
};
