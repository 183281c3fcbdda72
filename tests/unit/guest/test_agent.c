/* The real agent across forks, restarts and upgrades. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>

#include <deskd/memory.h>
#include <deskd/text.h>

#include "../../../src/guest/call.h"
#include "bench.h"

TestSuite(agent, .init = bench_open_with_agent, .fini = bench_close, .timeout = 60);

static void assert_answers(void)
{
    Outcome *outcome = run_shell("echo mine");
    cr_assert_eq(outcome->error.code, 0, "%s", outcome->error.message);
    cr_assert_str_eq(outcome_text(outcome, GUEST_STDOUT), "mine\n");
}

static pid_t start_sleeper(int64_t timeout_ms)
{
    Outcome *outcome =
        start_command((GuestCommand){.argv = ARGV("sh", "-c", "echo $$; exec sleep 99"), .timeout_ms = timeout_ms});
    RUN_UNTIL(outcome->streams[GUEST_STDOUT].size > 0);
    return (pid_t)strtol(outcome_text(outcome, GUEST_STDOUT), NULL, 10);
}

static Outcome *upgrade(const void *program, size_t size)
{
    Outcome *outcome = outcome_new();
    guest_upgrade(bench.guest, program, size, outcome_record, outcome);
    return outcome_wait(outcome);
}

AGENT_TEST(agent, a_copy_answers_wherever_both_streams_were_cut)
{
    ByteQueue forged = {0};
    ByteQueue stream = {0};
    wire_put(&forged, (Frame){.type = FRAME_RESET});
    wire_put(&forged, (Frame){.type = FRAME_HELLO, .session = 5});
    wire_put(&stream,
             (Frame){.type = FRAME_DATA, .call = 1, .payload = byte_queue_front(&forged), .size = forged.size});

    for (size_t at = 0; at < stream.size; at++) {
        const uint8_t *bytes = byte_queue_front(&stream);
        cr_assert_eq(write(bench.host_fd, bytes, at), (ssize_t)at);
        cr_assert_gt(write(bench.guest_fd, bytes + at, stream.size - at), 0);
        bench_reconnect();
        assert_answers();
    }
    byte_queue_clear(&forged);
    byte_queue_clear(&stream);
}

AGENT_TEST(agent, a_copy_gets_none_of_an_inherited_commands_output_and_the_command_finishes)
{
    Outcome *parent = start_shell("head -c 30000000 /dev/urandom && touch finished");
    RUN_UNTIL(parent->streams[GUEST_STDOUT].size > 0);
    bench_reconnect();
    cr_assert(parent->endings == 1 && parent->error.code == ECANCELED);
    assert_answers();
    RUN_UNTIL(bench_has_file("finished"));
}

AGENT_TEST(agent, an_inherited_command_still_times_out)
{
    pid_t pid = start_sleeper(1000);
    bench_reconnect();
    assert_answers();
    RUN_UNTIL(!process_is_alive(pid));
}

AGENT_TEST(agent, a_restart_fails_the_open_calls_and_the_next_one_works)
{
    Outcome *outcome = start_shell("echo started; while echo; do sleep 0.05; done");
    RUN_UNTIL(outcome->streams[GUEST_STDOUT].size > 0);
    bench_kill_agent();
    bench_start_agent();
    cr_assert_eq(outcome_wait(outcome)->error.code, ECONNRESET);
    assert_answers();
}

AGENT_TEST(agent, a_silent_command_outlasts_the_patience_but_a_frozen_agent_does_not)
{
    assert_answers();
    bench.guest->patience_ms = 1000;
    cr_assert_eq(run_shell("sleep 1.5")->error.code, 0);
    kill(bench.agent, SIGSTOP);
    cr_assert_eq(run_shell("true")->error.code, ETIMEDOUT);
    kill(bench.agent, SIGCONT);
    bench.guest->patience_ms = 30000;
    assert_answers();
}

AGENT_TEST(agent, the_daemons_own_agent_is_left_in_place)
{
    assert_answers();
    cr_assert_not(bench.guest->has_tried_upgrade);
}

AGENT_TEST(agent, an_upgrade_runs_the_new_program_and_old_commands_carry_on)
{
    /* Or the channel would put its own agent back. */
    bench.guest->has_tried_upgrade = true;
    Outcome *writer = start_shell("mkfifo go; echo; cat go; head -c 1000000 /dev/zero && touch wrote");
    RUN_UNTIL(writer->streams[GUEST_STDOUT].size > 0);
    pid_t sleeper = start_sleeper(2000);

    /* Bytes past the end of a program change nothing but its size. */
    AUTO_FREE char *path = text_new("%s/agent", bench.folder);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    cr_assert_eq(fstat(fd, &status), 0);
    size_t size = (size_t)status.st_size + 123;
    AUTO_FREE char *program = memory_zeroed(1, size);
    cr_assert_eq(read(fd, program, size), status.st_size);
    cr_assert_eq(upgrade(program, size)->error.code, 0);

    AUTO_FREE char *expected = text_new("%zu\n", size);
    cr_assert_str_eq(outcome_text(run_shell("stat -Lc %s /proc/$PPID/exe; : >go"), GUEST_STDOUT), expected);
    cr_assert_eq(writer->error.code, ECONNRESET);
    RUN_UNTIL(bench_has_file("wrote") && !process_is_alive(sleeper));
}

AGENT_TEST(agent, an_upgrade_that_cannot_run_is_refused)
{
    cr_assert_eq(upgrade("junk", 4)->error.code, EINVAL);
    cr_assert_eq(upgrade("", 0)->error.code, EINVAL);
    bench_kill_agent();
    bench_start_agent();
    bench_reconnect();
    assert_answers();
}
