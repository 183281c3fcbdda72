#include "command.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/resource.h>
#include <sys/select.h>

#include <deskd/memory.h>
#include <deskd/text.h>

#include "account.h"
#include "agent.h"

enum {
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127,
};

typedef struct Report {
    int status; /* as command_read_report returns it */
    Error error;
} Report;

static bool is_string_array(const json_t *array)
{
    size_t index;
    json_t *item;
    json_array_foreach (array, index, item)
        if (!json_is_string(item))
            return false;
    return json_is_array(array);
}

int command_parse(json_t *request, Command *command, Error *error)
{
    int background = 0;
    if (json_unpack(request, "{so so sI sI sb}", "argv", &command->argv, "env", &command->env, "input_size",
                    &command->input_size, "timeout_ms", &command->timeout_ms, "background", &background) < 0 ||
        !is_string_array(command->argv) || !is_string_array(command->env))
        return error_set(error, EINVAL, "the command is malformed");
    if (json_array_size(command->argv) == 0)
        return error_set(error, EINVAL, "the command names no program");

    size_t index;
    json_t *item;
    json_array_foreach (command->env, index, item) {
        const char *entry = json_string_value(item);
        if (entry[0] == '=' || !strchr(entry, '='))
            return error_set(error, EINVAL, "the environment entry \"%s\" is not NAME=VALUE", entry);
    }

    const char *user = json_string_value(json_object_get(request, "user"));
    command->user = user ? user : agent_desktop_user();
    command->cwd = json_string_value(json_object_get(request, "cwd"));
    command->background = background;
    command->announce = json_is_true(json_object_get(request, "announce"));
    return 0;
}

/* Drops what the agent has for its own sake: its signal handling, its many descriptors, its shelter from the OOM
 * killer. */
static void become_ordinary(void)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    signal(SIGPIPE, SIG_DFL);

    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0 && files.rlim_cur > FD_SETSIZE) {
        files.rlim_cur = FD_SETSIZE;
        setrlimit(RLIMIT_NOFILE, &files);
    }

    AUTO_CLOSE int score = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
    if (score >= 0)
        dprintf(score, "0");
}

static void set_environment(const Command *command, const struct passwd *account)
{
    unsetenv("INVOCATION_ID");
    unsetenv("JOURNAL_STREAM");
    unsetenv("SYSTEMD_EXEC_PID");
    if (!text_equal(account->pw_name, agent_desktop_user())) {
        unsetenv("DBUS_SESSION_BUS_ADDRESS");
        unsetenv("XDG_RUNTIME_DIR");
    }
    setenv("HOME", account->pw_dir, true);
    setenv("USER", account->pw_name, true);
    setenv("LOGNAME", account->pw_name, true);
    setenv("SHELL", account->pw_shell, true);

    size_t index;
    json_t *entry;
    json_array_foreach (command->env, index, entry)
        putenv((char *)json_string_value(entry));
}

static int enter_account(const Command *command, Error *error)
{
    const struct passwd *account = account_find(command->user, error);
    if (!account)
        return -error->code;

    if (account->pw_uid != getuid()) {
        /* Opening /dev/stdout checks who owns the pipe. */
        for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO && !command->background; fd++)
            if (fchown(fd, account->pw_uid, account->pw_gid) < 0)
                return error_from_errno(error, "cannot give \"%s\" its output", command->user);
        if (account_join_groups(account) < 0 || setgid(account->pw_gid) < 0 || setuid(account->pw_uid) < 0)
            return error_from_errno(error, "cannot become \"%s\"", command->user);
    }
    set_environment(command, account);

    /* A relative folder starts from home, and some system accounts have none. */
    if (chdir(account->pw_dir) < 0 && chdir("/") < 0)
        return error_from_errno(error, "cannot enter /");
    if (command->cwd && chdir(command->cwd) < 0)
        return error_set(error, EINVAL, "cannot enter the folder \"%s\": %s", command->cwd, strerror(errno));
    return 0;
}

/* Returns only on failure, with the shell's code for it. */
static int run_program(const Command *command)
{
    size_t count = json_array_size(command->argv);
    AUTO_FREE const char **argv = memory_zeroed(count + 1, sizeof(*argv));
    for (size_t i = 0; i < count; i++)
        argv[i] = json_string_value(json_array_get(command->argv, i));

    const char *program = json_string_value(json_array_get(command->argv, 0));
    execvp(program, (char *const *)argv);
    bool missing = errno == ENOENT;
    dprintf(STDERR_FILENO, "%s: %s\n", program, missing ? "command not found" : strerror(errno));
    return missing ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}

__attribute__((noreturn)) static void run_child(const Command *command, const int standard[3], int report_fd)
{
    setsid();
    for (int fd = 0; fd < 3; fd++)
        dup2(standard[fd] >= 0 ? standard[fd] : open("/dev/null", O_RDWR | O_CLOEXEC), fd);
    /* The port can be opened only once at a time, so a process stuck before its exec must not hold it. */
    report_fd = dup3(report_fd, STDERR_FILENO + 1, O_CLOEXEC) < 0 ? report_fd : STDERR_FILENO + 1;
    closefrom(report_fd + 1);
    become_ordinary();

    Report report = {0};
    report.status = enter_account(command, &report.error);
    if (report.status == 0)
        report.status = run_program(command);
    bool reported = write(report_fd, &report, sizeof(report)) > 0;
    _exit(reported && report.status > 0 ? report.status : EXIT_CANNOT_RUN);
}

static void close_pipe(int (*ends)[2])
{
    cleanup_close(&(*ends)[0]);
    cleanup_close(&(*ends)[1]);
}

int command_spawn(const Command *command, int input, Process *process, Error *error)
{
    __attribute__((cleanup(close_pipe))) int report[2] = {-1, -1}, out[2] = {-1, -1}, err[2] = {-1, -1};
    if (pipe2(report, O_CLOEXEC) < 0 ||
        (!command->background && (pipe2(out, O_CLOEXEC) < 0 || pipe2(err, O_CLOEXEC) < 0)))
        return error_from_errno(error, "cannot make pipes for the command");

    pid_t pid = fork();
    if (pid < 0)
        return error_from_errno(error, "cannot start a process");
    if (pid == 0)
        run_child(command, (int[]){input, out[1], err[1]}, report[1]);

    int pidfd = pidfd_open(pid, 0);
    if (pidfd < 0) {
        int status = error_from_errno(error, "cannot watch the command");
        kill(pid, SIGKILL);
        return status;
    }
    *process = (Process){pid, pidfd, take_fd(&report[0]), {take_fd(&out[0]), take_fd(&err[0])}};
    return 0;
}

int command_read_report(const Process *process, Error *error)
{
    Report report;
    if (read(process->report, &report, sizeof(report)) != sizeof(report))
        return 0;
    *error = report.error;
    return report.status;
}
