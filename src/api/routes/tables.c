/* The table of routes that each file here defines, in the order of docs/openapi.json. */
#include "../route.h"

extern const Route start_routes[], desktop_routes[], network_routes[], exec_routes[], screen_routes[],
    accessibility_routes[], file_routes[], stream_routes[], viewer_routes[], state_routes[], image_routes[],
    run_routes[], episode_routes[], quote_routes[], limit_routes[], key_routes[], event_routes[], ledger_routes[],
    price_routes[], metrics_routes[], host_routes[], aside_routes[], workspace_routes[], switch_routes[],
    prometheus_routes[], console_routes[], sign_in_routes[];

const RouteTable route_tables[] = {
    {"Desktops", start_routes},
    {"Desktops", desktop_routes},
    {"Desktops", network_routes},
    {"Inside", exec_routes},
    {"Inside", screen_routes},
    {"Inside", accessibility_routes},
    {"Inside", file_routes},
    {"Inside", stream_routes},
    {"Viewer", viewer_routes},
    {"States and images", state_routes},
    {"States and images", image_routes},
    {"Runs", run_routes},
    {"Runs", episode_routes},
    {"Limits and keys", quote_routes},
    {"Limits and keys", limit_routes},
    {"Limits and keys", key_routes},
    {"Limits and keys", event_routes},
    {"Measured cost", ledger_routes},
    {"Measured cost", price_routes},
    {"Measured cost", metrics_routes},
    {"Host", host_routes},
    {"Host", aside_routes},
    {"Host", workspace_routes},
    {"Host", switch_routes},
    {"Host", prometheus_routes},
    {"Console", console_routes},
    {"Console", sign_in_routes},
    {0},
};
