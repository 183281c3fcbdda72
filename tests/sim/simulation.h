/* Random traffic and faults in a world. */
#pragma once

#include "calls.h"

enum {
    OPERATIONS_A_WORLD = 5000
};

/* A request or a fault, with how often it is tried. `act` returns false if it found nothing to act on. */
typedef struct Action {
    const char *name;
    int weight;
    bool (*act)(void);
} Action;

/* Each list ends with an action that has no name. */
extern const Action client_actions[];
extern const Action operator_actions[];

/* A workspace, with one of its keys or none. */
Caller pick_caller(Workspace *workspace);
Workspace *pick_workspace(void);
void found_workspaces(void);
/* Ends every fault that lasts, and reopens the host. */
void heal(void);

typedef struct Totals {
    int64_t operations;
    int64_t steps;
    int64_t simulated_ms;
    int64_t ledger_rows;
} Totals;

/* Runs one world to its end, and adds to `totals`. */
void simulate(uint64_t seed, Totals *totals);
/* Prints what should have happened by now and has not. */
bool everything_has_happened(void);
