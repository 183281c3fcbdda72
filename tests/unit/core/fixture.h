#pragma once

#include <criterion/criterion.h>

#include <deskd/admission.h>
#include <deskd/queries.h>

int64_t at(const char *timestamp);
/* A seeded generator. */
int64_t pick(uint64_t *seed, int64_t min, int64_t max);

/* An empty host with the default caps, and an idle workspace and key that have no limits. Each call starts afresh. */
Standing fresh_standing(void);
HostCaps *standing_caps(void);
WorkspaceRecord *standing_terms(void);
Demand standard_start(const Standing *standing, int64_t count, int64_t ttl);

/* Writes a file in a folder that lasts until remove_scratch, and returns its path, which lasts until the next call. */
const char *scratch_file(const char *name, const char *text);
void remove_scratch(void);

/* Runs SQL on a connection of its own, as an outside program would. Returns SQLite's result. */
int run_sql(const char *path, const char *sql);
