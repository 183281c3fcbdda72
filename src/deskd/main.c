#include "daemon.h"

#include <errno.h>
#include <getopt.h>
#include <malloc.h>
#include <sodium.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <deskd/log.h>
#include <deskd/memory.h>

enum {
    EXIT_USAGE = 2
};

static const char help[] =
    "Usage: deskd [--config FILE] [--root DIR] [--pause-all SECONDS]\n"
    "\n"
    "Lease Linux desktops, fork them live and meter them.\n"
    "\n"
    "  --config FILE  Read FILE in place of /etc/deskd/deskd.conf\n"
    "  --root DIR     Run self-contained, without libvirtd: keep everything under DIR,\n"
    "                 read DIR/deskd.conf if it exists and listen on DIR/deskd.sock\n"
    "  --pause-all SECONDS\n"
    "                 Serve nobody: pause every desktop and exit, as before a reboot. Those that\n"
    "                 are not paused within SECONDS close\n"
    "  --help         Show this help\n"
    "  --version      Show the version\n"
    "\n"
    "Desktops keep running when deskd stops. See deskd(8).\n";

typedef struct Arguments {
    const char *config;
    const char *root;
    int64_t pause_all_seconds; /* 0 to serve */
} Arguments;

static Arguments read_arguments(int argc, char **argv)
{
    static const struct option options[] = {
        {"config", required_argument, NULL, 'c'},    {"root", required_argument, NULL, 'r'},
        {"pause-all", required_argument, NULL, 'p'}, {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, 'V'},         {NULL, 0, NULL, 0},
    };
    Arguments arguments = {0};
    for (int option; (option = getopt_long(argc, argv, "h", options, NULL)) != -1;) {
        if (option == 'c') {
            arguments.config = optarg;
        } else if (option == 'r') {
            arguments.root = optarg;
        } else if (option == 'p') {
            if (!text_to_integer(optarg, 1, 86400, &arguments.pause_all_seconds)) {
                fprintf(stderr, "deskd: --pause-all takes seconds, from 1 to 86400, not \"%s\"\n", optarg);
                exit(EXIT_USAGE);
            }
        } else if (option == '?') {
            exit(EXIT_USAGE);
        } else {
            fputs(option == 'h' ? help : "deskd " DESKD_VERSION "\n", stdout);
            exit(EXIT_SUCCESS);
        }
    }
    if (optind < argc) {
        fprintf(stderr, "deskd: unexpected argument \"%s\"; see deskd --help\n", argv[optind]);
        exit(EXIT_USAGE);
    }
    return arguments;
}

/* Whoever can put a link or a config there has deskd write where they like. `folder` is a real path. */
static int check_is_ours(const char *folder, Error *error)
{
    struct stat status;
    if (stat(folder, &status) < 0)
        return error_from_errno(error, "cannot use the folder %s", folder);
    if (status.st_uid != geteuid())
        return error_set(error, EPERM, "the folder %s belongs to another user (uid %u). Name one for deskd to make",
                         folder, status.st_uid);
    if (status.st_mode & (S_IWGRP | S_IWOTH))
        return error_set(error, EPERM, "other users can write to the folder %s. Give it mode 0711", folder);

    for (const char *slash = strchr(folder + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        AUTO_FREE char *parent = text_new("%.*s", (int)(slash - folder), folder);
        if (stat(parent, &status) == 0 && (status.st_mode & (S_IWOTH | S_ISVTX)) == S_IWOTH)
            return error_set(error, EPERM, "any user can replace the folder %s, since all can write to %s", folder,
                             parent);
    }
    return 0;
}

static int find_places(const Arguments *arguments, Places *places, Error *error)
{
    *places = (Places){.socket = "/run/deskd.sock", .config = "/etc/deskd/deskd.conf"};
    /* QEMU's user must be able to pass through, but not to look. */
    const char *data_dir = arguments->root ? arguments->root : "/var/lib/deskd";
    if ((mkdir(data_dir, 0711) < 0 && errno != EEXIST) || !realpath(data_dir, places->data_dir))
        return error_from_errno(error, "cannot use the folder %s", data_dir);
    if (check_is_ours(places->data_dir, error) < 0)
        return -error->code;

    if (arguments->root) {
        places->embedded = true;
        TEXT_FORMAT(places->socket, "%s/deskd.sock", places->data_dir);
        TEXT_FORMAT(places->config, "%s/deskd.conf", places->data_dir);
    }
    places->config_required = arguments->config != NULL;
    if (arguments->config && !realpath(arguments->config, places->config))
        return error_from_errno(error, "cannot read %s", arguments->config);
    return 0;
}

/* Every connection and every machine holds descriptors. */
static void allow_many_descriptors(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur < 8192) {
        limit.rlim_cur = limit.rlim_max < 8192 ? limit.rlim_max : 8192;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

int main(int argc, char **argv)
{
    Arguments arguments = read_arguments(argc, argv);
    if (sodium_init() < 0)
        return EXIT_FAILURE;
    allow_many_descriptors();
    /* Otherwise each thread's arena in turn keeps the megabytes of a freed screenshot. */
    mallopt(M_ARENA_MAX, 1);

    Places places;
    Error error;
    if (find_places(&arguments, &places, &error) < 0 || daemon_run(&places, arguments.pause_all_seconds, &error) < 0) {
        log_message(LOG_ERR, "%s", error.message);
        return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}
