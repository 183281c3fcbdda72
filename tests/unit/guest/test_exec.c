/* Commands, run by the real agent. */
#include <errno.h>
#include <signal.h>
#include <string.h>

#include <deskd/memory.h>

#include "bench.h"

TestSuite(exec, .init = bench_open_with_agent, .fini = bench_close, .timeout = 60);

static pid_t printed_pid(Outcome *outcome)
{
    RUN_UNTIL(outcome->streams[GUEST_STDOUT].size > 0);
    pid_t pid = (pid_t)strtol(outcome_text(outcome, GUEST_STDOUT), NULL, 10);
    cr_assert_gt(pid, 1);
    return pid;
}

AGENT_TEST(exec, streams_and_exit_code_come_back_apart)
{
    Outcome *outcome = run_shell("echo out; echo err >/dev/stderr; cat; exit 7");
    cr_assert_str_eq(outcome_text(outcome, GUEST_STDOUT), "out\n");
    cr_assert_str_eq(outcome_text(outcome, GUEST_STDERR), "err\n");
    cr_assert(outcome->exit.code == 7 && !outcome->exit.timed_out && outcome->error.code == 0);
}

AGENT_TEST(exec, arguments_and_environment_are_never_interpreted)
{
    Outcome *outcome = outcome_wait(start_command((GuestCommand){
        .argv = ARGV("sh", "-c", "printf '%s|' \"$@\" \"$X\"", "sh", "$HOME; *", "", "--你好"),
        .env = ARGV("X=a=`b`"),
    }));
    cr_assert_str_eq(outcome_text(outcome, GUEST_STDOUT), "$HOME; *||--你好|a=`b`|");
}

AGENT_TEST(exec, failures_have_the_codes_of_a_shell)
{
    cr_assert_eq(outcome_wait(start_command((GuestCommand){.argv = ARGV("no-such-program")}))->exit.code, 127);
    cr_assert_eq(outcome_wait(start_command((GuestCommand){.argv = ARGV("/etc/passwd")}))->exit.code, 126);
    cr_assert_eq(run_shell("kill -TERM $$")->exit.code, 128 + SIGTERM);
    cr_assert_eq(run_shell("kill -PIPE $$")->exit.code, 128 + SIGPIPE);
}

AGENT_TEST(exec, a_bad_request_is_refused_with_its_cause)
{
    AUTO_FREE char *huge = memset(memory_zeroed(1, WIRE_REQUEST_MAX + 1), 'x', WIRE_REQUEST_MAX);
    const struct {
        GuestCommand command;
        const char *cause;
    } cases[] = {
        {{.argv = ARGV("true"), .user = "no-such-user"}, "no-such-user"},
        {{.argv = ARGV("true"), .cwd = "/no/such/folder"}, "/no/such/folder"},
        {{.argv = ARGV("true"), .env = ARGV("NOVALUE")}, "NOVALUE"},
        {{.argv = ARGV(NULL)}, "no program"},
        {{.argv = ARGV("\xff")}, "UTF-8"},
        {{.argv = ARGV(huge)}, "limit"},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        Outcome *outcome = outcome_wait(start_command(cases[i].command));
        cr_assert_eq(outcome->error.code, EINVAL, "%s", cases[i].cause);
        cr_assert_not_null(strstr(outcome->error.message, cases[i].cause), "%s", outcome->error.message);
    }
}

AGENT_TEST(exec, twenty_megabytes_of_every_byte_go_in_and_come_out)
{
    size_t size = 20 << 20;
    AUTO_FREE uint8_t *input = memory_zeroed(1, size);
    for (size_t i = 0; i < size; i++)
        input[i] = (uint8_t)(i + i / 4099);
    Outcome *outcome = start_command((GuestCommand){.argv = ARGV("cat"), .input = input, .input_size = size});
    const ByteQueue *output = &outcome_wait(outcome)->streams[GUEST_STDOUT];
    cr_assert_eq(output->size, size);
    cr_assert_eq(memcmp(byte_queue_front(output), input, size), 0);
}

AGENT_TEST(exec, a_child_left_behind_does_not_delay_the_answer_and_can_still_write)
{
    Outcome *outcome = run_shell("mkfifo go; (cat go; head -c 1000000 /dev/zero && touch wrote) & echo ok");
    cr_assert_str_eq(outcome_text(outcome, GUEST_STDOUT), "ok\n");
    run_shell(": >go");
    RUN_UNTIL(bench_has_file("wrote"));
}

AGENT_TEST(exec, a_timeout_kills_the_whole_group)
{
    Outcome *outcome =
        start_command((GuestCommand){.argv = ARGV("sh", "-c", "sleep 99 & echo $!; wait"), .timeout_ms = 1000});
    pid_t child = printed_pid(outcome_wait(outcome));
    cr_assert(outcome->exit.timed_out && outcome->exit.code == 128 + SIGKILL);
    RUN_UNTIL(!process_is_alive(child));
}

AGENT_TEST(exec, cancelling_kills_the_group_without_a_callback)
{
    Outcome *outcome = start_shell("sleep 99 & echo $!; wait");
    pid_t child = printed_pid(outcome);
    guest_cancel(outcome->call);
    RUN_UNTIL(!process_is_alive(child));
    run_shell("true");
    cr_assert_eq(outcome->endings, 0);
}

AGENT_TEST(exec, a_background_command_is_done_once_started_and_has_no_timeout)
{
    Outcome *outcome = outcome_wait(start_command(
        (GuestCommand){.argv = ARGV("sh", "-c", "sleep 0.2; touch lived"), .background = true, .timeout_ms = 1}));
    cr_assert(outcome->exit.code == 0 && outcome->exit.pid > 1);
    RUN_UNTIL(bench_has_file("lived"));
    outcome = outcome_wait(start_command((GuestCommand){.argv = ARGV("no-such-program"), .background = true}));
    cr_assert_eq(outcome->exit.code, 127);
}

AGENT_TEST(exec, an_unread_command_stops_at_its_window_and_holds_up_no_other)
{
    Outcome *slow = start_shell("head -c 1000000 /dev/zero");
    slow->hoard = true;
    RUN_UNTIL(slow->streams[GUEST_STDOUT].size == WIRE_WINDOW);
    cr_assert_str_eq(outcome_text(run_shell("echo other"), GUEST_STDOUT), "other\n");
    cr_assert_eq(slow->streams[GUEST_STDOUT].size, WIRE_WINDOW);

    slow->hoard = false;
    guest_acknowledge(slow->call, WIRE_WINDOW);
    cr_assert_eq(outcome_wait(slow)->streams[GUEST_STDOUT].size, 1000000);
}
