/* Reads the tree of AT-SPI. Each answer leads to further questions, and they queue, so the tree is read level by level
 * and a limit cuts off its deepest parts. A program that hangs holds up only its own. This is for a child of the agent
 * that exits afterwards, so nothing is freed. */
#pragma once

#include <jansson.h>

#include "bus.h"

enum {
    /* Bits of a set of states. */
    STATE_ACTIVE = 1,
    STATE_SHOWING = 25,
    STATE_MANAGES_DESCENDANTS = 31,

    DEPTH_OF_PROGRAMS = 1,
    DEPTH_OF_WINDOWS = 2,
};

typedef struct Node {
    TAILQ_ENTRY(Node) link;
    struct Node *parent;
    BusObject object;
    int depth;
    bool is_kept;      /* so its facts and children are asked for */
    json_int_t number; /* for whoever writes the tree */

    uint64_t states;
    char *role; /* these four may be NULL */
    char *name;
    char *value;
    json_t *attributes;
    int bounds[4];

    bool is_table;
    int rows[2]; /* of a table: the first and last on screen */
    int columns[2];
    int corner_answers;
} Node;

typedef struct Walk {
    Bus bus;
    bool is_full;          /* it keeps hidden nodes too, and reads attributes */
    bool stops_at_windows; /* of which it reads only the role and name, until atspi_keep */

    TAILQ_HEAD(, Node) nodes; /* each after its parent and its earlier siblings */
    size_t seen;
    size_t kept;
    int long_lists;
    int unread_tables;
    bool is_truncated;
} Walk;

extern Walk walk;

static inline bool has_state(const Node *node, int state)
{
    return node->states >> state & 1;
}

/* Adds the root and, if the bus is open, asks for the programs. bus_advance then does the work. */
void atspi_begin(void);
void atspi_keep(Node *node);
/* Whether every question that is left is the first to some program. */
bool atspi_awaits_only_programs(void);
