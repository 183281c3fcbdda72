#include "vm/qemu/process.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>

#include "fixture.h"

static Error error;
static Process child = {.pidfd = -1};
static Process found;
static const Assignment assigned = {"m-0123456789ab", "i-0123456789ab"};
static Assignment recalled;

/* A shell with QEMU's way of naming its domain. It stops itself, so it is known to be past its exec. */
static void start_child(void)
{
    enter_scratch();
    const char *argv[] = {"sh", "-c", "kill -STOP $$", "guest=mine,debug-threads=on", NULL};
    pid_t pid;
    cr_assert_eq(posix_spawnp(&pid, "sh", NULL, NULL, (char *const *)argv, environ), 0);
    cr_assert_eq(waitpid(pid, NULL, WUNTRACED), pid);
    char text[NAME_SIZE];
    write_text("pid", TEXT_FORMAT(text, "%d", pid));
    ASSERT_OK(process_find("pid", "mine", &child, &error));
}

static void stop_child(void)
{
    process_kill(&child);
    leave_scratch();
}

TestSuite(process, .init = start_child, .fini = stop_child);

Test(process, a_pid_file_does_not_lead_to_another_domain)
{
    cr_assert_eq(process_find("pid", "min", &found, &error), -ESRCH);
    cr_assert_eq(found.pidfd, -1);
}

Test(process, a_recorded_process_is_recalled_until_it_ends_even_if_unreaped)
{
    ASSERT_OK(process_save(&child, ".", assigned.machine, assigned.image_id, &error));
    ASSERT_OK(process_load(".", &found, &recalled, &error));
    cr_assert_str_eq(recalled.machine, assigned.machine);
    cr_assert_str_eq(recalled.image_id, assigned.image_id);
    cr_assert(process_is_stopped(&found));
    process_kill(&found);
    cr_assert(process_has_ended(&child, 10000));
    cr_assert_eq(process_open(&child, "stat", O_RDONLY, &error), -ECANCELED);
    ASSERT_FAILS(process_load(".", &found, &recalled, &error), ESRCH, "has ended");
}

Test(process, a_reused_pid_is_not_taken_for_ours)
{
    Process earlier = child;
    earlier.start_ticks--;
    ASSERT_OK(process_save(&earlier, ".", assigned.machine, assigned.image_id, &error));
    ASSERT_FAILS(process_load(".", &found, &recalled, &error), ESRCH, "has ended");
}

Test(process, a_record_from_another_boot_is_void)
{
    write_text(
        "process.json",
        "{\"format\": 1, \"pid\": 0, \"start_ticks\": 0, \"boot_id\": \"x\", \"machine\": \"\", \"image_id\": \"\"}");
    ASSERT_FAILS(process_load(".", &found, &recalled, &error), ESRCH, "rebooted");
}
