/* The usage report: the ledger's rows summed by group, as JSON or CSV. */
#pragma once

#include <deskd/reports.h>

#define COST_NOTE "measured cost (not billed)"

enum {
    USAGE_GROUPS_MAX = 8
};

typedef struct UsageQuery {
    char workspace[NAME_SIZE]; /* empty for all */
    int64_t from_ms;
    int64_t to_ms;
    char groups[USAGE_GROUPS_MAX][TITLE_SIZE]; /* names that usage_group_exists() accepts */
    size_t group_count;
    bool as_csv;
    bool for_operator; /* who alone is told the names of the host's keys */
    /* The running minute, and rows on their way to the database. Any that has arrived meanwhile is counted once. */
    LedgerRow *unwritten;
    size_t unwritten_count;
} UsageQuery;

typedef struct UsageSums {
    int64_t desktop_ms;
    int64_t state_ms;
    int64_t vcpu_ms;
    int64_t mib_ms;
    int64_t amount_micros;
    int64_t network_bytes;
    int64_t image_ms;
    int64_t paused_ms;
} UsageSums;

typedef struct UsageReport {
    Spool text;
    UsageSums total;
} UsageReport;

/* "day", "run", "resource", "key", "image", "workspace" or "label:NAME". */
bool usage_group_exists(const char *name);

/* For report_start. Copies the query, and takes its `unwritten`. */
ReportSource usage_report_source(UsageQuery *query);

/* What that source runs. It blocks. Clear the report even after a failure. */
int store_report_usage(Store *store, const UsageQuery *query, UsageReport *report, Error *error);
void usage_report_clear(UsageReport *report);
