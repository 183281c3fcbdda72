#include "board.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

#include <deskd/memory.h>
#include <deskd/timestamp.h>

#include "vm/files/files.h"
#include "vm/files/layer.h"

/* If a gateway could shrink the board, deskd's next look at it would be fatal. */
#define SEALS (F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL)
/* More than any gateway moves, and so far below INT64_MAX that no sum of what one claims can overflow. */
#define COUNT_MAX (INT64_C(1) << 50)

static int64_t sane_count(int64_t count)
{
    return MAX(0, MIN(count, COUNT_MAX));
}

static int map(BoardHandle *handle, int fd, Error *error)
{
    Board *board = mmap(NULL, sizeof(Board), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (board == MAP_FAILED)
        return error_from_errno(error, "cannot map a gateway's board");
    board_close(handle);
    *handle = (BoardHandle){.board = board, .fd = fd};
    return 0;
}

int board_new(BoardHandle *handle, Error *error)
{
    AUTO_CLOSE int fd = memfd_create("deskd-board", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd < 0 || ftruncate(fd, sizeof(Board)) < 0 || fcntl(fd, F_ADD_SEALS, SEALS) < 0)
        return error_from_errno(error, "cannot make a gateway's board");
    if (map(handle, fd, error) < 0)
        return -error->code;
    take_fd(&fd);
    return 0;
}

int board_adopt(BoardHandle *handle, int fd, Error *error)
{
    AUTO_CLOSE int sent = fd;
    int seals = fcntl(sent, F_GET_SEALS);
    if (seals < 0 || (seals & SEALS) != SEALS || lseek(sent, 0, SEEK_END) != sizeof(Board))
        return error_set(error, EPROTO, "what the gateway sent is no board");
    if (map(handle, sent, error) < 0)
        return -error->code;
    take_fd(&sent);
    handle->bytes_taken = sane_count(handle->board->bytes_taken);
    /* The last deskd died in the middle of a change. */
    if (handle->board->generation % 2)
        handle->board->network = (Network){0};
    return 0;
}

void board_close(BoardHandle *handle)
{
    if (handle->board)
        munmap(handle->board, sizeof(Board));
    cleanup_close(&handle->fd);
    *handle = BOARD_NONE;
}

/* Rules and bytes */

static bool change(Board *board, void *old, const void *new, size_t size)
{
    if (board->generation % 2 == 0 && memcmp(old, new, size) == 0)
        return false;
    board->generation |= 1;
    atomic_thread_fence(memory_order_release);
    memcpy(old, new, size);
    board->generation++;
    return true;
}

bool board_set_network(BoardHandle *handle, const Network *network)
{
    return change(handle->board, handle->board->network.rules, network->rules, strlen(network->rules) + 1);
}

bool board_set_settings(BoardHandle *handle, const NetworkSettings *settings)
{
    return change(handle->board, &handle->board->settings, settings, sizeof(*settings));
}

bool board_allow_bytes(BoardHandle *handle, int64_t bytes)
{
    int64_t limit = bytes > 0 ? MIN(handle->bytes_taken + MIN(bytes, COUNT_MAX), COUNT_MAX) : 0;
    return atomic_exchange(&handle->board->bytes_limit, limit) != limit;
}

int64_t board_take_bytes(BoardHandle *handle)
{
    int64_t bytes = MAX(0, sane_count(handle->board->bytes) - handle->bytes_taken);
    handle->board->bytes_taken = handle->bytes_taken += bytes;
    return bytes;
}

/* The list */

static bool clean_host(const char written[HOST_NAME_SIZE], char host[HOST_NAME_SIZE])
{
    char text[HOST_NAME_SIZE] = "";
    uint16_t port;
    memcpy(text, written, sizeof(text) - 1);
    return host_port_parse(text, host, &port);
}

ConnectionRecord *board_read_records(const BoardHandle *handle, size_t *count)
{
    const Board *board = handle->board;
    ConnectionRecord *records = memory_zeroed(CONNECTIONS_KEPT, sizeof(ConnectionRecord));
    uint64_t end = board->record_count;
    int64_t now_ms = clock_ms(CLOCK_REALTIME);
    *count = 0;
    for (uint64_t line = end; line > ring_start(end, CONNECTIONS_KEPT); line--) {
        ConnectionRecord read = board->records[(line - 1) % BOARD_RECORDS];
        atomic_thread_fence(memory_order_acquire);
        /* The gateway has come round to this line meanwhile. */
        if (board->record_count - line >= BOARD_RECORDS - 1)
            break;
        ConnectionRecord *record = &records[*count];
        *record = (ConnectionRecord){.at_ms = MAX(0, MIN(read.at_ms, now_ms)),
                                     .port = read.port,
                                     .verdict = read.verdict,
                                     .bytes_out = sane_count(read.bytes_out),
                                     .bytes_in = sane_count(read.bytes_in)};
        *count += (unsigned)record->verdict < VERDICT_COUNT && clean_host(read.host, record->host);
    }
    return records;
}

/* The layer: {"names": [[ADDRESS, NAME], ...], "connections": [[ADDRESS, PORT, GUEST_PORT], ...]}, oldest first */

int board_save(const BoardHandle *handle, int64_t since_ms, const char *folder, Error *error)
{
    const Board *board = handle->board;
    json_t *names = json_array();
    json_t *connections = json_array();
    json_auto_t *json = json_pack("{so so}", "names", names, "connections", connections);
    for (uint64_t end = board->alias_count, i = ring_start(end, BOARD_ALIASES); i < end; i++) {
        const Alias *alias = &board->aliases[i % BOARD_ALIASES];
        char name[HOST_NAME_SIZE];
        if (clean_host(alias->name, name))
            json_array_append_new(names, json_pack("[Is]", (json_int_t)alias->address, name));
    }
    for (size_t i = 0; i < BOARD_TRACES && i < board->trace_count; i++) {
        Trace trace = board->traces[i];
        if (!trace.ended_at_ms || trace.ended_at_ms > since_ms)
            json_array_append_new(connections, json_pack("[Iii]", (json_int_t)trace.ends.address, trace.ends.port,
                                                         trace.ends.guest_port));
    }
    AUTO_FREE char *text = memory_checked(json_dumps(json, JSON_COMPACT));
    return file_create_text(folder, layer_role_name(LAYER_NETWORK), text, 0600, error);
}

static json_int_t number_at(const json_t *row, size_t index)
{
    return json_integer_value(json_array_get(row, index));
}

int board_load(const BoardHandle *handle, const char *folder, Error *error)
{
    Board *board = handle->board;
    AUTO_CLOSE int fd = file_open(folder, layer_role_name(LAYER_NETWORK), error);
    if (fd < 0)
        return fd;
    FILE *in = memory_checked(fdopen(take_fd(&fd), "r"));
    json_auto_t *json = json_loadf(in, 0, NULL);
    fclose(in);
    if (!json)
        return error_set(error, ENOEXEC, "%s/%s is damaged", folder, layer_role_name(LAYER_NETWORK));

    size_t i;
    const json_t *row;
    json_array_foreach (json_object_get(json, "names"), i, row) {
        Alias *alias = &board->aliases[board->alias_count++ % BOARD_ALIASES];
        alias->address = (uint32_t)number_at(row, 0);
        const char *name = json_string_value(json_array_get(row, 1));
        TEXT_COPY(alias->name, name ? name : "");
    }
    json_array_foreach (json_object_get(json, "connections"), i, row)
        board->traces[board->trace_count++ % BOARD_TRACES] =
            (Trace){.ends = {(uint32_t)number_at(row, 0), (uint16_t)number_at(row, 1), (uint16_t)number_at(row, 2)}};
    return 0;
}
