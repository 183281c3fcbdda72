/* Each resource's table of routes. */
#pragma once

#include "../route.h"

extern const Route start_routes[], desktop_routes[], exec_routes[], screen_routes[], file_routes[], viewer_routes[],
    state_routes[], image_routes[], run_routes[], episode_routes[], quote_routes[], limit_routes[], key_routes[],
    event_routes[], ledger_routes[], price_routes[], metrics_routes[], host_routes[], workspace_routes[],
    switch_routes[], prometheus_routes[], console_routes[], sign_in_routes[];
