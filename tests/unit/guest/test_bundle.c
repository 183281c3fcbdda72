/* Packing and unpacking, by the real agent. Here the bundle is the file "bundle" in the bench's folder. */
#include <string.h>

#include <deskd/memory.h>
#include <deskd/text.h>

#include "bench.h"

TestSuite(bundle, .init = bench_open_with_agent, .fini = bench_close, .timeout = 60);

/* Unpacking ends every process of the desktop's user unless that is root, so it must be root here. */
#define UNPACK "./agent --user root --unpack \"$PWD/work\""

static Outcome *pack_work(void)
{
    AUTO_FREE char *path = text_new("%s/work", bench.folder);
    Outcome *packed = outcome_wait(start_command((GuestCommand){.purpose = GUEST_PACK, .argv = ARGV(path)}));
    cr_assert(packed->error.code == 0 && packed->exit.code == 0, "%s", outcome_text(packed, GUEST_STDERR));
    const ByteQueue *bundle = &packed->streams[GUEST_STDOUT];
    outcome_wait(start_command((GuestCommand){
        .argv = ARGV("sh", "-c", "cat >bundle"), .input = byte_queue_front(bundle), .input_size = bundle->size}));
    return packed;
}

AGENT_TEST(bundle, files_folders_and_inner_links_replace_what_was_there)
{
    run_shell("mkdir -p work/a/b && head -c 300000 /dev/urandom >work/a/big && : >work/empty && ln -s a/big work/link"
              "&& cp -a work expected");
    cr_assert_str_empty(outcome_text(pack_work(), GUEST_STDERR));
    Outcome *outcome =
        run_shell("echo changed >work/a/big; touch work/extra; " UNPACK " && diff -r --no-dereference expected work");
    cr_assert_eq(outcome->exit.code, 0, "%s", outcome_text(outcome, GUEST_STDERR));
}

AGENT_TEST(bundle, pipes_and_links_that_lead_outside_are_left_out_by_name)
{
    run_shell("mkdir work && mkfifo work/pipe && ln -s ../agent work/out");
    cr_assert_not_null(strstr(outcome_text(pack_work(), GUEST_STDERR), "work/pipe: it is a pipe"));
    Outcome *outcome = run_shell(UNPACK " && ls -A work");
    cr_assert_eq(outcome->exit.code, 0);
    cr_assert_not_null(strstr(outcome_text(outcome, GUEST_STDERR), "work/out: it is a link"));
    cr_assert_str_empty(outcome_text(outcome, GUEST_STDOUT));
}

AGENT_TEST(bundle, one_that_is_cut_inside_a_file_is_refused)
{
    run_shell("mkdir work && head -c 5000 /dev/zero >work/file");
    pack_work();
    Outcome *outcome = run_shell("truncate -s -1 bundle; " UNPACK);
    cr_assert_eq(outcome->exit.code, EXIT_FAILURE);
    cr_assert_str_eq(outcome_text(outcome, GUEST_STDERR), "agent: the desktop sent malformed files\n");
}
