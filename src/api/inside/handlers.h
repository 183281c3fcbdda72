/* The routes that work inside a desktop. */
#pragma once

#include "../render.h"
#include "../request.h"

void exec_command(Request *request);
void get_screenshot(Request *request);
void get_file(Request *request);
void put_file(Request *request);
void run_actions(Request *request);
void open_tunnel(Request *request);

/* grants.c */
void create_grant(Request *request);
void revoke_grants(Request *request);

/* viewer.c */
void get_viewer_asset(Request *request);
void get_viewer_page(Request *request);
void get_viewer_frame(Request *request);
void run_viewer_actions(Request *request);
