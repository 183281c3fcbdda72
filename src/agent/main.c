/* deskd-agent: runs inside a desktop and does what the host asks. */
#include <err.h>
#include <fcntl.h>
#include <getopt.h>
#include <glob.h>
#include <libgen.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>

#include <deskd/memory.h>
#include <deskd/text.h>

#include "account.h"
#include "bundle.h"
#include "login.h"
#include "loop.h"
#include "session.h"

enum {
    EXIT_USAGE = 2
};

static const Verb *const verbs[] = {
    &accessibility_verb, &await_desktop_verb, &check_verb,       &connect_verb,      &exec_verb,    &input_verb,
    &inspect_verb,       &pack_verb,          &read_folder_verb, &read_verb,         &refresh_verb, &set_clock_verb,
    &terminal_verb,      &unpack_verb,        &upgrade_verb,     &write_folder_verb, &write_verb,   NULL,
};

static bool port_has_name(const char *name_file, const char *name)
{
    char text[NAME_MAX + 1] = "";
    AUTO_CLOSE int fd = open(name_file, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || read(fd, text, sizeof(text) - 1) <= 0)
        return false;
    text[strcspn(text, "\n")] = '\0';
    return text_equal(text, name);
}

/* deskd's own images run no udev, so the port has no link under its name. */
static int open_port(const char *name)
{
    __attribute__((cleanup(globfree))) glob_t found = {0};
    glob("/sys/class/virtio-ports/*/name", 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        if (!port_has_name(found.gl_pathv[i], name))
            continue;
        AUTO_FREE char *device = text_new("/dev/%s", basename(dirname(found.gl_pathv[i])));
        int fd = open(device, O_RDWR | O_CLOEXEC);
        if (fd < 0)
            err(EXIT_FAILURE, "cannot open %s", device);
        return fd;
    }
    errx(EXIT_FAILURE, "this machine has no virtio-serial port named %s", name);
}

/* The port's interrupt comes to the first processor. Waking another virtual one, for the agent and again for each
 * child, would add a third to a short command. */
static void stay_on_first_processor(void)
{
    cpu_set_t first;
    CPU_ZERO(&first);
    CPU_SET(0, &first);
    sched_setaffinity(0, sizeof(first), &first);
}

__attribute__((noreturn)) static void refuse_usage(void)
{
    errx(EXIT_USAGE,
         "usage: deskd-agent [--user NAME] {--port NAME | --fd NUMBER | --pack PATH... | --unpack PATH... | --join}\n"
         "It runs inside a desktop; deskd-image-build puts it there.");
}

int main(int argc, char **argv)
{
    static const struct option options[] = {
        {"port", required_argument, NULL, 'p'}, {"fd", required_argument, NULL, 'f'},
        {"user", required_argument, NULL, 'u'}, {"pack", no_argument, NULL, 'P'},
        {"unpack", no_argument, NULL, 'U'},     {"join", no_argument, NULL, 'j'},
        {"version", no_argument, NULL, 'v'},    {0},
    };
    int64_t fd = -1;
    for (int option; (option = getopt_long(argc, argv, "+", options, NULL)) != -1;) {
        if (option == 'v')
            return puts("deskd-agent " DESKD_VERSION) < 0;
        if (option == 'j')
            return login_join();
        if (option == 'P' || option == 'U')
            return (option == 'P' ? bundle_pack : bundle_unpack)(argv + optind);
        if (option == 'p')
            fd = open_port(optarg);
        else if (option == 'u')
            account_desktop_user = optarg;
        else if (option != 'f' || !text_to_integer(optarg, 0, INT_MAX, &fd))
            refuse_usage();
    }
    if (fd < 0 || optind < argc)
        refuse_usage();

    if (fcntl((int)fd, F_SETFL, O_NONBLOCK) < 0 || fcntl((int)fd, F_SETFD, FD_CLOEXEC) < 0)
        err(EXIT_FAILURE, "cannot serve descriptor %d", (int)fd);
    stay_on_first_processor();
    session_open((int)fd, verbs);
    loop_run();
    return EXIT_SUCCESS;
}
