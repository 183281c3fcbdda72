/* The handlers of the route table, by file. */
#pragma once

#include <deskd/queries.h>

#include "../labels.h"
#include "../paging.h"
#include "../render.h"
#include "../request.h"

/* host.c, backup.c */
void get_health(Request *request);
void get_host(Request *request);
void reload_host(Request *request);
void get_backup(Request *request);

/* desktops.c */
void create_desktop(Request *request);
void fork_source(Request *request);
void reset_desktop(Request *request);
void close_matching_desktops(Request *request);

/* resources.c: what desktops and states have in common */
void get_resource(Request *request);
void amend_resource(Request *request);
void close_resource(Request *request);
void save_desktop(Request *request);

/* listing.c */
void list_desktops(Request *request);
void list_states(Request *request);
RecordFilter listing_read_filter(Request *request, Kind kind);
/* The live resources that match, in the order of a list, for the caller to free. */
Resource **listing_find_live(const Supervisor *supervisor, const RecordFilter *filter, size_t *count);

/* images.c */
void list_images(Request *request);
void delete_image(Request *request);

/* limits.c, workspaces.c */
void get_limits(Request *request);
void set_limits(Request *request);
void create_workspace(Request *request);
void list_workspaces(Request *request);
void amend_workspace(Request *request);

/* ledger.c, usage.c, prices.c */
void list_ledger(Request *request);
void report_usage(Request *request);
void get_prices(Request *request);
void get_price_version(Request *request);
void set_prices(Request *request);
