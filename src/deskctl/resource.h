/* The things that operands name, and their routes. Functions return an exit status and have reported any failure. */
#pragma once

#include "api.h"

enum {
    ROUTE_SIZE = 128
};

/* A set of these says what an operand may be. */
enum {
    DESKTOP = 1 << 0,
    STATE = 1 << 1,
    IMAGE = 1 << 2,
    WORKSPACE = 1 << 3,
    RUN = 1 << 4,
    KEY = 1 << 5,
};

/* Writes the route of what `name` names, followed by `suffix`. Only names that are safe in a URL pass. */
int resource_route(const Command *command, int kinds, const char *name, const char *suffix, char route[ROUTE_SIZE]);

/* api_show on the route of the first operand. */
int resource_call(Command *command, int kinds, const char *method, const char *suffix, Printer *print);

/* Deletes what each operand names, if all are well formed. Goes on past a failure and returns the first one's status.
 */
int resource_delete_each(Command *command, int kinds);

/* A query that reads the record of `id` without postponing its idle close. The caller releases it. */
json_t *resource_peek_query(const char *id);

/* Prints the record of the desktop or state in the first operand, also when it is gone. */
int resource_show(Command *command, int kinds);
