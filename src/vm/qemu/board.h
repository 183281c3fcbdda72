/* deskd's side of a machine's board, which <deskd/gateway.h> describes. Only the last two calls block. */
#pragma once

#include <deskd/gateway.h>

typedef struct BoardHandle {
    Board *board;
    int fd;
    int64_t bytes_taken;
} BoardHandle;

#define BOARD_NONE ((BoardHandle){.fd = -1})

/* A board with the network "none" and no bytes. It costs no memory until it is written. */
int board_new(BoardHandle *handle, Error *error);
/* Exchanges the handle's board for the one that a running gateway has sent. Takes `fd`. */
int board_adopt(BoardHandle *handle, int fd, Error *error);
void board_close(BoardHandle *handle);

/* These three return whether they changed anything, for which the gateway is to be rung. */
bool board_set_network(BoardHandle *handle, const Network *network);
bool board_set_settings(BoardHandle *handle, const NetworkSettings *settings);
bool board_allow_bytes(BoardHandle *handle, int64_t bytes);

int64_t board_take_bytes(BoardHandle *handle);
/* Newest first, for the caller to free. */
ConnectionRecord *board_read_records(const BoardHandle *handle, size_t *count);

/* Writes the layer LAYER_NETWORK into `folder`, with the connections that had not ended by `since_ms`. */
int board_save(const BoardHandle *handle, int64_t since_ms, const char *folder, Error *error);
/* Reads that layer into a board that is yet to be released. */
int board_load(const BoardHandle *handle, const char *folder, Error *error);
