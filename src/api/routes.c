#include "inside/handlers.h"
#include "routes/handlers.h"

/* A route is the operator's alone unless its flags open it to others. */
#define OPERATOR 0
#define MEMBER ROUTE_MEMBER
#define OWNER ROUTE_OWNER
#define ON_DESKTOP (ROUTE_MEMBER | ROUTE_DESKTOP)
#define ON_STATE (ROUTE_MEMBER | ROUTE_STATE)

const Route routes[] = {
    {"GET", "/v1/health", get_health, MEMBER},
    {"GET", "/v1/openapi.json", get_openapi, ROUTE_PUBLIC},
    {"GET", "/v1/me", get_caller, MEMBER},
    {"GET", "/v1/host", get_host, OPERATOR},
    {"POST", "/v1/host/reload", reload_host, OPERATOR},
    {"GET", "/v1/backup", get_backup, OPERATOR},

    {"POST", "/v1/desktops", create_desktop, MEMBER | ROUTE_IDEMPOTENT},
    {"GET", "/v1/desktops", list_desktops, MEMBER},
    {"DELETE", "/v1/desktops", close_matching_desktops, MEMBER | ROUTE_CLOSES},
    {"GET", "/v1/desktops/{id}", get_resource, ON_DESKTOP | ROUTE_MAY_NOT_TOUCH},
    {"PATCH", "/v1/desktops/{id}", amend_resource, ON_DESKTOP},
    {"DELETE", "/v1/desktops/{id}", close_resource, ON_DESKTOP | ROUTE_CLOSES},
    {"POST", "/v1/desktops/{id}/fork", fork_source, ON_DESKTOP | ROUTE_IDEMPOTENT},
    {"POST", "/v1/desktops/{id}/save", save_desktop, ON_DESKTOP | ROUTE_IDEMPOTENT},
    {"POST", "/v1/desktops/{id}/reset", reset_desktop, ON_DESKTOP},
    {"POST", "/v1/desktops/{id}/verify", verify_desktop, ON_DESKTOP},
    {"GET", "/v1/desktops/{id}/metrics", get_window, ON_DESKTOP | ROUTE_REPORT},

    {"POST", "/v1/desktops/{id}/exec", exec_command, ON_DESKTOP},
    {"GET", "/v1/desktops/{id}/screenshot", get_screenshot, ON_DESKTOP | ROUTE_MAY_NOT_TOUCH},
    {"GET", "/v1/desktops/{id}/files", get_file, ON_DESKTOP},
    {"PUT", "/v1/desktops/{id}/files", put_file, ON_DESKTOP | ROUTE_UPLOAD},
    {"POST", "/v1/desktops/{id}/actions", run_actions, ON_DESKTOP},
    {"GET", "/v1/desktops/{id}/ports/{port}", open_tunnel, ON_DESKTOP},
    {"POST", "/v1/desktops/{id}/grants", create_grant, ON_DESKTOP | ROUTE_MAY_NOT_TOUCH},
    {"DELETE", "/v1/desktops/{id}/grants", revoke_grants, ON_DESKTOP},

    {"GET", "/v1/view/assets/{name}", get_viewer_asset, ROUTE_PUBLIC},
    {"GET", "/v1/view/{token}", get_viewer_page, ROUTE_PUBLIC},
    {"GET", "/v1/view/{token}/frame", get_viewer_frame, ROUTE_PUBLIC},
    {"POST", "/v1/view/{token}/actions", run_viewer_actions, ROUTE_PUBLIC},

    {"GET", "/v1/states", list_states, MEMBER},
    {"GET", "/v1/states/{id}", get_resource, ON_STATE},
    {"PATCH", "/v1/states/{id}", amend_resource, ON_STATE},
    {"DELETE", "/v1/states/{id}", close_resource, ON_STATE},
    {"POST", "/v1/states/{id}/fork", fork_source, ON_STATE | ROUTE_IDEMPOTENT},

    {"GET", "/v1/images", list_images, MEMBER},
    {"DELETE", "/v1/images/{name}", delete_image, OPERATOR},
    {"POST", "/v1/images/{name}/fork", fork_source, MEMBER | ROUTE_IDEMPOTENT},

    {"POST", "/v1/runs", create_run, MEMBER | ROUTE_IDEMPOTENT},
    {"GET", "/v1/runs", list_runs, MEMBER},
    {"GET", "/v1/runs/{id}", get_run, MEMBER},
    {"DELETE", "/v1/runs/{id}", cancel_run, MEMBER},
    {"POST", "/v1/runs/{id}/claim", claim_copy, MEMBER | ROUTE_IDEMPOTENT},
    {"POST", "/v1/runs/{id}/finish", finish_run, MEMBER},
    {"GET", "/v1/episodes", list_episodes, MEMBER},
    {"GET", "/v1/episodes/{id}", get_episode, MEMBER},

    {"POST", "/v1/quote", give_quote, MEMBER},
    {"GET", "/v1/limits", get_limits, MEMBER},
    {"PATCH", "/v1/limits", set_limits, OWNER | ROUTE_REMEDY},
    {"POST", "/v1/keys", create_key, OWNER},
    {"GET", "/v1/keys", list_keys, OWNER | ROUTE_REMEDY},
    {"DELETE", "/v1/keys/{id}", revoke_key, OWNER | ROUTE_REMEDY},
    {"POST", "/v1/workspaces", create_workspace, OPERATOR},
    {"GET", "/v1/workspaces", list_workspaces, OPERATOR},
    {"PATCH", "/v1/workspaces/{name}", amend_workspace, OPERATOR},
    {"GET", "/v1/tiers", list_tiers, OPERATOR},
    {"GET", "/v1/switches", get_switches, OPERATOR},
    {"PATCH", "/v1/switches", set_switches, OPERATOR},
    {"GET", "/v1/events", get_events, MEMBER},
    {"GET", "/v1/audit", list_audit, OWNER},

    {"GET", "/v1/ledger", list_ledger, MEMBER},
    {"POST", "/v1/ledger/adjustments", create_adjustment, OPERATOR | ROUTE_IDEMPOTENT},
    {"GET", "/v1/usage", report_usage, MEMBER},
    {"GET", "/v1/prices", get_prices, MEMBER},
    {"GET", "/v1/prices/{version}", get_price_version, MEMBER},
    {"PATCH", "/v1/prices", set_prices, OPERATOR},
    {"GET", "/v1/metrics", get_window, MEMBER},
    {"POST", "/v1/metrics/reset", reset_window, MEMBER},
    {"GET", "/metrics", get_prometheus, ROUTE_METRICS},

    {"GET", "/", redirect_to_console, ROUTE_PUBLIC},
    {"GET", "/console", redirect_to_console, ROUTE_PUBLIC},
    {"GET", "/console/", get_console, ROUTE_PUBLIC},
    {"GET", "/console/{name}", get_console_file, ROUTE_PUBLIC},
    {"GET", "/console/pages/{name}", get_console_page, ROUTE_PUBLIC},
    {"POST", "/v1/console/links", create_console_link, MEMBER},
    {"POST", "/v1/console/session", open_console_session, ROUTE_PUBLIC},
    {"DELETE", "/v1/console/session", close_console_session, MEMBER},
    {NULL, NULL, NULL, 0},
};
