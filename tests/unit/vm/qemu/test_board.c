#include "vm/qemu/board.h"

#include <sys/mman.h>

#include "fixture.h"

static Error error;
static BoardHandle handle = {.fd = -1};
static BoardHandle other = {.fd = -1};
static Board *board; /* as its gateway writes it */

static void set_up(void)
{
    enter_scratch();
    ASSERT_OK(board_new(&handle, &error));
    ASSERT_OK(board_new(&other, &error));
    board = handle.board;
}

TestSuite(board, .init = set_up, .fini = leave_scratch);

Test(board, an_allowance_counts_from_the_bytes_that_were_taken)
{
    board->bytes = 700;
    cr_assert_eq(board_take_bytes(&handle), 700);
    cr_assert_eq(board_take_bytes(&handle), 0);
    board->bytes += 50;
    cr_assert(board_allow_bytes(&handle, 100));
    cr_assert_not(board_allow_bytes(&handle, 100));
    cr_assert_eq(board->bytes_limit, 800);
    board_allow_bytes(&handle, INT64_MAX);
    cr_assert_gt(board->bytes_limit, INT64_C(1) << 48);
    board_allow_bytes(&handle, 0);
    cr_assert_eq(board->bytes_limit, 0);
}

Test(board, the_next_deskd_takes_only_the_bytes_that_the_last_left)
{
    board->bytes = 700;
    board_take_bytes(&handle);
    board_set_network(&handle, &(Network){"a.test"});
    board->bytes += 50;
    ASSERT_OK(board_adopt(&other, dup(handle.fd), &error));
    cr_assert_eq(board_take_bytes(&other), 50);
    cr_assert_not(board_set_network(&other, &(Network){"a.test"}));
}

Test(board, rules_that_were_half_written_never_come_into_force)
{
    board_set_network(&handle, &(Network){"* !a.test"});
    board->generation++;
    board->network.rules[1] = '\0';
    ASSERT_OK(board_adopt(&other, dup(handle.fd), &error));
    cr_assert(board_set_settings(&other, &(NetworkSettings){0}));
    cr_assert_eq(board->generation % 2, 0);
    cr_assert_str_eq(board->network.rules, "");
}

Test(board, memory_that_could_shrink_is_no_board)
{
    int fd = memfd_create("other", 0);
    cr_assert_eq(ftruncate(fd, sizeof(Board)), 0);
    ASSERT_FAILS(board_adopt(&other, fd, &error), EPROTO, "no board");
    ASSERT_FAILS(board_adopt(&other, -1, &error), EPROTO, "no board");
    cr_assert_lt(ftruncate(handle.fd, 1), 0);
}

Test(board, the_list_has_the_latest_lines_newest_first)
{
    for (uint16_t port = 1; port <= 2000; port++)
        board->records[board->record_count++ % BOARD_RECORDS] =
            (ConnectionRecord){.host = "a.test", .port = port, .bytes_in = port};
    size_t count;
    AUTO_FREE ConnectionRecord *records = board_read_records(&handle, &count);
    cr_assert_eq(count, CONNECTIONS_KEPT);
    for (size_t i = 0; i < count; i++)
        cr_assert(records[i].port == 2000 - i && records[i].bytes_in == records[i].port);
}

Test(board, nothing_that_a_gateway_writes_is_trusted)
{
    static const int fillings[] = {0x01, 'a', 0x7f, 0x80, 0xff};
    for (size_t i = 0; i < ARRAY_LENGTH(fillings); i++) {
        memset(board, fillings[i], sizeof(Board));
        ASSERT_OK(board_adopt(&other, dup(handle.fd), &error));
        int64_t bytes = board_take_bytes(&other);
        cr_assert(bytes >= 0 && bytes <= INT64_C(1) << 50);
        board_allow_bytes(&other, INT64_MAX);
        cr_assert_gt(board->bytes_limit, 0);
        size_t count;
        free(board_read_records(&other, &count));
        cr_assert_eq(count, 0);
        unlink("network");
        ASSERT_OK(board_save(&other, 0, ".", &error));
        AUTO_FREE char *text = read_text("network");
        cr_assert(strstr(text, "\"names\":[]"), "%.80s", text);
    }
}

Test(board, a_copy_knows_the_names_and_the_connections_that_its_guest_may_still_hold)
{
    board->aliases[board->alias_count++] = (Alias){0xf1020304, "a.test"};
    board->traces[board->trace_count++] = (Trace){{0xf1020304, 80, 40001}, .ended_at_ms = 0};
    board->traces[board->trace_count++] = (Trace){{0xf1020304, 80, 40002}, .ended_at_ms = 1000};
    board->traces[board->trace_count++] = (Trace){{0xf1020304, 443, 40003}, .ended_at_ms = 1001};
    board->records[board->record_count++] = (ConnectionRecord){.host = "a.test"};
    ASSERT_OK(board_save(&handle, 1000, ".", &error));
    AUTO_FREE char *text = read_text("network");
    cr_assert_str_eq(text, "{\"names\":[[4043440900,\"a.test\"]],"
                           "\"connections\":[[4043440900,80,40001],[4043440900,443,40003]]}");

    ASSERT_OK(board_load(&other, ".", &error));
    const Board *copy = other.board;
    cr_assert(copy->alias_count == 1 && copy->trace_count == 2 && copy->record_count == 0);
    cr_assert_arr_eq(copy->aliases, board->aliases, sizeof(Alias));
    cr_assert_arr_eq(&copy->traces[1], &(Trace){.ends = board->traces[2].ends}, sizeof(Trace));
}
