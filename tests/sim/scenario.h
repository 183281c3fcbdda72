/* Short stories in a world without faults. Every check of the simulation runs through them as well. */
#pragma once

#include <criterion/criterion.h>

#include "calls.h"
#include "checks.h"

/* Opens a world at `date`, with the workspaces "default", "a" and "b". A suite closes it with world_close. */
void begin_at(const char *date);
Caller in(const char *workspace);
void set_limit(const char *workspace, LimitId id, int64_t value);
void set_slots(int64_t count);
int64_t used(LimitId id);

/* Of the image "default" in the workspace "default", unless the request says otherwise. */
StartRequest start_of(StartRequest request);
#define START(...) start_with(start_of((StartRequest){__VA_ARGS__}))
Call *start_with(StartRequest request);
/* Lets time pass until the call is answered. */
const Call *answered(const Call *call);
/* The first thing that the call made; it must succeed. */
Lease *made(const Call *call);
const Excess *refused_by(const Call *call, const char *limit);
void restart(void);

#define COUNT(from) sql_number("SELECT count(*) FROM " from, NULL, NULL)
