/* The host's side, with the test playing a guest that misbehaves. */
#include <errno.h>
#include <string.h>
#include <sys/socket.h>

#include <deskd/memory.h>

#include "../../../src/guest/call.h"
#include "bench.h"

#define WELCOME "{\"version\":1,\"features\":[\"exec\",\"refresh\",\"set-clock\"]}"

static WireParser parser = {.payload_max = WIRE_REQUEST_MAX};
static uint64_t session;

TestSuite(channel, .init = bench_open, .fini = bench_close, .timeout = 60);

static Frame expect(FrameType type)
{
    for (;;) {
        uint8_t byte;
        const uint8_t *cursor = &byte;
        Frame frame;
        if (recv(bench.guest_fd, &byte, 1, MSG_DONTWAIT) != 1)
            bench_turn();
        else if (wire_parse(&parser, &cursor, cursor + 1, &frame) && frame.type == type)
            return frame;
    }
}

static void say(FrameType type, uint32_t call, const char *text)
{
    ByteQueue queue = {0};
    wire_put(&queue, (Frame){.session = session, .call = call, .type = type, .payload = text, .size = strlen(text)});
    while (queue.size > 0) {
        ssize_t sent = send(bench.guest_fd, byte_queue_front(&queue), queue.size, MSG_DONTWAIT);
        if (sent > 0)
            byte_queue_drop(&queue, (size_t)sent);
        else
            bench_turn();
    }
    byte_queue_clear(&queue);
}

static void welcome(const char *text)
{
    session = expect(FRAME_HELLO).session;
    say(FRAME_WELCOME, 0, text);
}

Test(channel, a_newer_protocol_is_refused_by_number)
{
    Outcome *outcome = start_shell("true");
    welcome("{\"version\":2,\"features\":[]}");
    cr_assert_eq(outcome_wait(outcome)->error.code, EPROTONOSUPPORT);
    cr_assert_not_null(strstr(outcome->error.message, "protocol 2"));
}

Test(channel, a_verb_that_the_agent_lacks_is_not_sent)
{
    welcome("{\"version\":1,\"features\":[7,\"refresh\"]}");
    cr_assert_eq(run_shell("true")->error.code, ENOTSUP);
}

#define OLD_WELCOME "{\"version\":1,\"features\":[\"set-clock\",\"upgrade\"]}"

static uint32_t expect_call(const char *verb)
{
    Frame frame = expect(FRAME_CALL);
    json_auto_t *request = wire_json(&frame);
    cr_assert_str_eq(json_string_value(json_object_get(request, "verb")), verb);
    return frame.call;
}

Test(channel, another_agent_is_replaced_before_a_call_even_if_it_knows_the_verb)
{
    welcome(OLD_WELCOME);
    Outcome *outcome = outcome_new();
    guest_set_clock(bench.guest, outcome_record, outcome);
    say(FRAME_END, expect_call("upgrade"), "{}");
    welcome(WELCOME);
    say(FRAME_END, expect_call("set-clock"), "{}");
    cr_assert_eq(outcome_wait(outcome)->error.code, 0);
}

Test(channel, an_agent_that_cannot_be_replaced_is_asked_once_and_serves_what_it_knows)
{
    welcome(OLD_WELCOME);
    Outcome *outcome = start_shell("true");
    say(FRAME_END, expect_call("upgrade"), "{\"error\":\"no room\"}");
    cr_assert_eq(outcome_wait(outcome)->error.code, ENOTSUP);
    cr_assert_not_null(strstr(outcome->error.message, "no room"));

    outcome = outcome_new();
    guest_set_clock(bench.guest, outcome_record, outcome);
    say(FRAME_END, expect_call("set-clock"), "{}");
    cr_assert_eq(outcome_wait(outcome)->error.code, 0);
}

static void ignore_data(void *context, GuestStream stream, const void *bytes, size_t size)
{
}

Test(channel, a_file_must_be_as_long_as_was_promised)
{
    static const GuestHandlers handlers = {.data = ignore_data, .done = outcome_record};
    const char *contents[] = {"ab", "abc", "abcd"};
    welcome("{\"version\":1,\"features\":[\"read\"]}");
    for (size_t i = 0; i < ARRAY_LENGTH(contents); i++) {
        Outcome *outcome = outcome_new();
        guest_read_file(bench.guest, &(GuestFile){.path = "file"}, &handlers, outcome);
        uint32_t call = expect_call("read");
        say(FRAME_BEGIN, call, "{\"size\":3}");
        say(FRAME_DATA, call, contents[i]);
        say(FRAME_END, call, "{}");
        cr_assert_eq(outcome_wait(outcome)->error.code, strlen(contents[i]) == 3 ? 0 : EPROTO);
    }
}

Test(channel, a_guest_cannot_pass_its_full_disk_off_as_the_hosts)
{
    welcome(WELCOME);
    Outcome *outcome = outcome_new();
    guest_refresh(bench.guest, "d-1", outcome_record, outcome);
    say(FRAME_END, expect_call("refresh"), "{\"error\":\"full\",\"errno\":28}");
    cr_assert_eq(outcome_wait(outcome)->error.code, EIO);
}

Test(channel, a_lost_greeting_is_repeated)
{
    start_shell("true");
    uint64_t first = expect(FRAME_HELLO).session;
    cr_assert_eq(expect(FRAME_HELLO).session, first);
}

Test(channel, each_refresh_carries_its_own_seed_and_machine_id)
{
    welcome(WELCOME);
    json_t *requests[2];
    for (size_t i = 0; i < ARRAY_LENGTH(requests); i++) {
        guest_refresh(bench.guest, "d-1", outcome_record, outcome_new());
        Frame frame = expect(FRAME_CALL);
        requests[i] = wire_json(&frame);
        cr_assert_eq(json_string_length(json_object_get(requests[i], "machine_id")), 32);
    }
    cr_assert_not(json_equal(json_object_get(requests[0], "seed"), json_object_get(requests[1], "seed")));
    cr_assert_not(json_equal(json_object_get(requests[0], "machine_id"), json_object_get(requests[1], "machine_id")));
    json_decref(requests[0]);
    json_decref(requests[1]);
}

Test(channel, a_malformed_result_fails_only_its_call)
{
    const char *results[] = {"", "[]", "{", "{}", "{\"code\":999,\"timed_out\":false,\"pid\":2}"};
    welcome(WELCOME);
    for (size_t i = 0; i < ARRAY_LENGTH(results); i++) {
        Outcome *outcome = start_shell("true");
        say(FRAME_END, expect(FRAME_CALL).call, results[i]);
        cr_assert_eq(outcome_wait(outcome)->error.code, EPROTO, "%s", results[i]);
    }
}

Test(channel, output_past_the_window_is_never_delivered)
{
    static char chunk[WIRE_PAYLOAD_MAX + 1];
    memset(chunk, 'x', WIRE_PAYLOAD_MAX);
    welcome(WELCOME);
    Outcome *outcome = start_shell("true");
    outcome->hoard = true;
    uint32_t call = expect(FRAME_CALL).call;
    for (int i = 0; i < WIRE_WINDOW / WIRE_PAYLOAD_MAX; i++)
        say(FRAME_DATA, call, chunk);
    say(FRAME_DATA, call, "x");
    cr_assert_eq(outcome_wait(outcome)->error.code, EPROTO);
    cr_assert_eq(outcome->streams[GUEST_STDOUT].size, WIRE_WINDOW);
    cr_assert_eq(expect(FRAME_CANCEL).call, call);
}

Test(channel, a_guest_that_talks_and_never_listens_does_not_grow_the_queue)
{
    static const char input[4 << 20];
    welcome(WELCOME);
    start_command((GuestCommand){.argv = ARGV("cat"), .input = input, .input_size = sizeof(input)});
    uint32_t call = expect(FRAME_CALL).call;
    for (int i = 0; i < 20000; i++) {
        say(FRAME_CREDIT, call, "\xff\xff\xff\xff");
        say(FRAME_DATA, call, "x");
    }
    cr_assert_lt(bench.guest->output.size, 128 * 1024);
    for (int i = 0; i < 20000; i++)
        say(FRAME_RESET, 0, "");
    cr_assert_lt(bench.guest->output.size, 128 * 1024);
}

Test(channel, a_flood_of_garbage_leaves_the_loop_its_timers_and_is_no_sign_of_life)
{
    static const uint8_t garbage[64 * 1024] = {WIRE_MARK};
    welcome(WELCOME);
    bench.guest->patience_ms = 100;
    Outcome *outcome = start_shell("true");
    while (outcome->endings == 0) {
        while (send(bench.guest_fd, garbage, sizeof(garbage), MSG_DONTWAIT) > 0)
            continue;
        bench_turn();
    }
    cr_assert_eq(outcome->error.code, ETIMEDOUT);
}

Test(channel, answering_pings_does_not_keep_a_call_open_for_ever)
{
    welcome(WELCOME);
    bench.guest->patience_ms = 300;
    Outcome *outcome = outcome_new();
    guest_set_clock(bench.guest, outcome_record, outcome);
    while (outcome->endings == 0) {
        say(FRAME_PONG, 0, "");
        bench_turn();
    }
    cr_assert_eq(outcome->error.code, ETIMEDOUT);
}

static int ignore_timer(sd_event_source *source, uint64_t now_us, void *context)
{
    return 0;
}

static void turn_for(int64_t ms)
{
    sd_event_source *timer = NULL;
    sd_event_add_time_relative(bench.event, &timer, CLOCK_MONOTONIC, (uint64_t)ms * 1000, 1, ignore_timer, NULL);
    RUN_UNTIL(sd_event_source_get_enabled(timer, NULL) == 0);
    sd_event_source_unref(timer);
}

Test(channel, the_time_that_a_guest_is_frozen_counts_against_no_call)
{
    welcome(WELCOME);
    Outcome *outcome = outcome_new();
    guest_set_clock(bench.guest, outcome_record, outcome);
    expect(FRAME_CALL);
    guest_set_frozen(bench.guest, true);
    int64_t frozen_at_ms = channel_now_ms(bench.guest);
    bench.guest->patience_ms = 20;
    turn_for(700);
    cr_assert_eq(outcome->endings, 0);

    guest_set_frozen(bench.guest, false);
    cr_assert_lt(channel_now_ms(bench.guest) - frozen_at_ms, 700);
    cr_assert_eq(outcome_wait(outcome)->error.code, ETIMEDOUT);
}

Test(channel, a_paused_timeout_puts_off_the_hosts_own_deadline_too)
{
    welcome(WELCOME);
    GuestCall *call = start_shell("true")->call;
    expect(FRAME_CALL);
    int64_t due_at_ms = call->due_at_ms;
    call->unacknowledged = WIRE_WINDOW;
    guest_pause_timeout(call);
    Frame pause = expect(FRAME_CREDIT);
    cr_assert_eq(wire_credit(&pause), 0);
    turn_for(100);
    guest_acknowledge(call, WIRE_WINDOW);
    cr_assert_geq(call->due_at_ms, due_at_ms + 99);
    guest_cancel(call);
}

Test(channel, a_thawed_guest_gets_the_time_before_the_calls_that_waited)
{
    welcome(WELCOME);
    guest_set_frozen(bench.guest, true);
    start_shell("date");
    Outcome *impatient = start_shell("true");
    guest_fail_if_frozen(impatient->call);
    cr_assert_eq(outcome_wait(impatient)->error.code, EAGAIN);

    guest_set_frozen(bench.guest, false);
    guest_set_clock(bench.guest, outcome_record, outcome_new());
    Frame first = expect(FRAME_CALL);
    cr_assert_not_null(memmem(first.payload, first.size, "set-clock", strlen("set-clock")));
}

Test(channel, a_booting_guest_has_its_own_time_rather_than_the_patience)
{
    bench.guest->patience_ms = 20;
    Outcome *outcome = outcome_new();
    guest_await_desktop(bench.guest, 200, outcome_record, outcome);
    cr_assert_not_null(strstr(outcome_wait(outcome)->error.message, "did not come up"));
}

Test(channel, a_hang_up_fails_present_and_later_calls_from_the_loop)
{
    Outcome *present = start_shell("true");
    close(bench.guest_fd);
    cr_assert_eq(outcome_wait(present)->error.code, ESHUTDOWN);
    Outcome *later = start_shell("true");
    cr_assert_eq(later->endings, 0);
    cr_assert_eq(outcome_wait(later)->error.code, ESHUTDOWN);
}

static void free_channel(void *outcome, const Error *error)
{
    outcome_record(outcome, error);
    guest_free(bench.guest);
    bench.guest = NULL;
}

Test(channel, a_callback_may_free_the_channel)
{
    welcome(WELCOME);
    Outcome *first = outcome_new();
    guest_set_clock(bench.guest, free_channel, first);
    Outcome *second = start_shell("true");
    uint32_t call = expect(FRAME_CALL).call;
    say(FRAME_END, call, "{}");
    say(FRAME_END, call, "{}");
    cr_assert(outcome_wait(first)->endings == 1 && first->error.code == 0);
    cr_assert(second->endings == 1 && second->error.code == ECANCELED);
}
