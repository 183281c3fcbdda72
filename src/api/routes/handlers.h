/* The handlers of the route table, by file. */
#pragma once

#include <deskd/queries.h>

#include "../audit.h"
#include "../labels.h"
#include "../limit_fields.h"
#include "../paging.h"
#include "../render.h"
#include "../request.h"
#include "../scoring.h"

#define DEFAULT_IMAGE "default"

enum {
    STAND_INS_MAX = 64, /* consoles signed in for one key */
};

/* host.c, backup.c, openapi.c */
void get_health(Request *request);
void get_host(Request *request);
void reload_host(Request *request);
void get_backup(Request *request);
void get_openapi(Request *request);

/* start.c */
void create_desktop(Request *request);
void fork_source(Request *request);
void give_quote(Request *request);
int64_t request_read_wait_ms(Request *request);
/* Takes `choices`. */
void respond_quote(Request *request, const Quote *quote, json_t *choices);

/* desktops.c */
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

/* run_request.c, runs.c, episodes.c */
void create_run(Request *request);
void quote_run(Request *request);
void list_runs(Request *request);
void get_run(Request *request);
void cancel_run(Request *request);
void finish_run(Request *request);
void claim_copy(Request *request);
void verify_desktop(Request *request);
void list_episodes(Request *request);
void get_episode(Request *request);

/* limits.c, workspaces.c, switches.c */
void get_limits(Request *request);
void set_limits(Request *request);
void create_workspace(Request *request);
void list_workspaces(Request *request);
void amend_workspace(Request *request);
void list_tiers(Request *request);
void get_switches(Request *request);
void set_switches(Request *request);

/* keys.c, sign_in.c */
void create_key(Request *request);
void list_keys(Request *request);
void revoke_key(Request *request);
void get_caller(Request *request);
/* Each answers with the key. */
void keys_issue(Request *request, const KeyRecord *model);
void keys_revoke(Request *request, const KeyRecord *key);
void create_console_link(Request *request);
void open_console_session(Request *request);
void close_console_session(Request *request);

/* console.c */
void redirect_to_console(Request *request);
void get_console(Request *request);
void get_console_file(Request *request);
void get_console_page(Request *request);

/* history.c, events.c */
typedef struct History {
    PageQuery query;
    size_t record_size;
    json_t *(*render)(const void *record, const char *text); /* gives it an "id" */
} History;

/* Reads `order`, `after` and `limit`, and answers with a page. */
void history_list(Request *request, const History *history, const PageFilter *filter);
void list_audit(Request *request);
void get_events(Request *request);

/* window.c, prometheus.c */
void get_window(Request *request);
void reset_window(Request *request);
void get_prometheus(Request *request);

/* ledger.c, adjustments.c, usage.c, prices.c */
void create_adjustment(Request *request);
void list_ledger(Request *request);
void report_usage(Request *request);
void get_prices(Request *request);
void get_price_version(Request *request);
void set_prices(Request *request);
