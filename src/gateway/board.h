/* The gateway's side of the board and the gate. deskd/gateway.h describes both. */
#pragma once

#include <deskd/gateway.h>

/* Takes both descriptors. `on_change` runs when deskd has written to the board, and when it comes or goes. Each
 * greeting has what `lack` holds then. */
int board_open(int board_fd, int gate_fd, uint32_t term, const Error *lack, void (*on_change)(void), Error *error);
/* Tells deskd why this gateway cannot run. */
void board_report_failure(int gate_fd, const Error *error);

bool board_is_released(void);
/* These two are as new as the board, whether or not deskd's ring has been heard. */
const Network *board_network(void);
const NetworkSettings *board_settings(void);
/* Changes whenever either of them does. */
uint32_t board_generation(void);
/* The first decision on a target, by the rules and by the workspace's bytes. */
Verdict board_judge(Target target);

/* The list of connections. A line is named by its number, and changes to one that has left the list are dropped. */
#define BOARD_NO_LINE UINT64_MAX
uint64_t board_list(Target target, Verdict verdict);
/* For a failure that programs repeat by themselves: it is left out if the same was listed just now. */
void board_list_once(Target target, Verdict verdict);
void board_set_verdict(uint64_t line, Verdict verdict);

/* How many bytes may be moved now. With none, deskd has been asked for more. */
int64_t board_bytes_left(void);
void board_count(uint64_t line, int64_t bytes_out, int64_t bytes_in);

/* The address that stands for a name. It follows from the name, so another gateway would most likely choose the same.
 */
uint32_t board_alias(const char *name);
bool board_is_alias(uint32_t address);
/* NULL if it has been forgotten. */
const char *board_name_of(uint32_t address);

Trace *board_begin_trace(Ends ends);
void board_end_trace(Trace *trace);
/* Ends the traces that an earlier gateway left open, and returns how many it wrote to `ends`. */
size_t board_take_traces(Ends ends[BOARD_TRACES]);
