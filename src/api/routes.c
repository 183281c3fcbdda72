#include "inside/handlers.h"
#include "routes/handlers.h"

const Route routes[] = {
    {"GET", "/v1/health", get_health, 0},
    {"GET", "/v1/host", get_host, 0},
    {"POST", "/v1/host/reload", reload_host, 0},
    {"GET", "/v1/backup", get_backup, 0},

    {"POST", "/v1/desktops", create_desktop, ROUTE_IDEMPOTENT},
    {"GET", "/v1/desktops", list_desktops, 0},
    {"DELETE", "/v1/desktops", close_matching_desktops, 0},
    {"GET", "/v1/desktops/{id}", get_resource, ROUTE_DESKTOP | ROUTE_MAY_NOT_TOUCH},
    {"PATCH", "/v1/desktops/{id}", amend_resource, ROUTE_DESKTOP},
    {"DELETE", "/v1/desktops/{id}", close_resource, ROUTE_DESKTOP},
    {"POST", "/v1/desktops/{id}/fork", fork_source, ROUTE_DESKTOP | ROUTE_IDEMPOTENT},
    {"POST", "/v1/desktops/{id}/save", save_desktop, ROUTE_DESKTOP | ROUTE_IDEMPOTENT},
    {"POST", "/v1/desktops/{id}/reset", reset_desktop, ROUTE_DESKTOP},

    {"POST", "/v1/desktops/{id}/exec", exec_command, ROUTE_DESKTOP},
    {"GET", "/v1/desktops/{id}/screenshot", get_screenshot, ROUTE_DESKTOP | ROUTE_MAY_NOT_TOUCH},
    {"GET", "/v1/desktops/{id}/files", get_file, ROUTE_DESKTOP},
    {"PUT", "/v1/desktops/{id}/files", put_file, ROUTE_DESKTOP | ROUTE_UPLOAD},
    {"POST", "/v1/desktops/{id}/actions", run_actions, ROUTE_DESKTOP},
    {"GET", "/v1/desktops/{id}/ports/{port}", open_tunnel, ROUTE_DESKTOP},
    {"POST", "/v1/desktops/{id}/grants", create_grant, ROUTE_DESKTOP},
    {"DELETE", "/v1/desktops/{id}/grants", revoke_grants, ROUTE_DESKTOP},

    {"GET", "/v1/view/assets/{name}", get_viewer_asset, ROUTE_PUBLIC},
    {"GET", "/v1/view/{token}", get_viewer_page, ROUTE_PUBLIC},
    {"GET", "/v1/view/{token}/frame", get_viewer_frame, ROUTE_PUBLIC},
    {"POST", "/v1/view/{token}/actions", run_viewer_actions, ROUTE_PUBLIC},

    {"GET", "/v1/states", list_states, 0},
    {"GET", "/v1/states/{id}", get_resource, ROUTE_STATE},
    {"PATCH", "/v1/states/{id}", amend_resource, ROUTE_STATE},
    {"DELETE", "/v1/states/{id}", close_resource, ROUTE_STATE},
    {"POST", "/v1/states/{id}/fork", fork_source, ROUTE_STATE | ROUTE_IDEMPOTENT},

    {"GET", "/v1/images", list_images, 0},
    {"DELETE", "/v1/images/{name}", delete_image, 0},
    {"POST", "/v1/images/{name}/fork", fork_source, ROUTE_IDEMPOTENT},

    {"GET", "/v1/limits", get_limits, 0},
    {"PATCH", "/v1/limits", set_limits, 0},
    {"POST", "/v1/workspaces", create_workspace, 0},
    {"GET", "/v1/workspaces", list_workspaces, 0},
    {"PATCH", "/v1/workspaces/{name}", amend_workspace, 0},

    {"GET", "/v1/ledger", list_ledger, 0},
    {"GET", "/v1/usage", report_usage, 0},
    {"GET", "/v1/prices", get_prices, 0},
    {"GET", "/v1/prices/{version}", get_price_version, 0},
    {"PATCH", "/v1/prices", set_prices, 0},
    {NULL, NULL, NULL, 0},
};
