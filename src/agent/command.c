#include "command.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/select.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <deskd/memory.h>
#include <deskd/text.h>

#include "environment.h"
#include "login.h"

enum {
    EXIT_NOT_FOUND = 127,
    SIGNAL_EXIT_BASE = 128,
    STACK_SIZE = 64 * 1024,
};

/* What the child needs. It shares the agent's memory until its exec, which spares copying page tables; so all is
 * prepared beforehand, and the child leaves nothing changed but `status` and `error`. */
typedef struct Launch {
    const Command *command;
    const Account *account;
    const char **argv;
    char **environment;
    int standard[3];
    int status; /* as command_spawn returns it */
    Error *error;
} Launch;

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
    command->user = user ? user : account_desktop_user;
    command->cwd = json_string_value(json_object_get(request, "cwd"));
    command->folder = environment_folder(command->is_hidden);
    command->background = background;
    command->announce = json_is_true(json_object_get(request, "announce"));
    return 0;
}

/* Drops what the agent has for its own sake: its one processor, its signal handling and its many descriptors. */
static void become_ordinary(void)
{
    cpu_set_t all;
    memset(&all, 0xff, sizeof(all));
    sched_setaffinity(0, sizeof(all), &all);

    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    signal(SIGPIPE, SIG_DFL);

    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0 && files.rlim_cur > FD_SETSIZE) {
        files.rlim_cur = FD_SETSIZE;
        setrlimit(RLIMIT_NOFILE, &files);
    }
}

/* A process cannot trace or see one that has a capability which it lacks itself. This one allows nothing that matters
 * here, and passes to all descendants. */
static bool keep_one_capability(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    sets[CAP_TO_INDEX(CAP_WAKE_ALARM)].permitted = CAP_TO_MASK(CAP_WAKE_ALARM);
    sets[CAP_TO_INDEX(CAP_WAKE_ALARM)].inheritable = CAP_TO_MASK(CAP_WAKE_ALARM);
    return syscall(SYS_capset, &header, sets) == 0 &&
           prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, CAP_WAKE_ALARM, 0, 0) == 0;
}

static int enter_account(const Command *command, const Account *account, Error *error)
{
    if (account->uid != getuid()) {
        /* Opening /dev/stdout checks who owns the pipe. */
        for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO && !command->background; fd++)
            if (fchown(fd, account->uid, account->gid) < 0)
                return error_from_errno(error, "cannot give \"%s\" its output", command->user);
        if (setgroups(account->group_count, account->groups) < 0 || setgid(account->gid) < 0 ||
            (command->is_hidden && prctl(PR_SET_KEEPCAPS, 1) < 0) || setuid(account->uid) < 0 ||
            (command->is_hidden && !keep_one_capability()))
            return error_from_errno(error, "cannot become \"%s\"", command->user);
    }

    /* A relative folder starts from there. Some system accounts have no home. */
    if ((!command->folder || chdir(command->folder) < 0) && chdir(account->home) < 0 && chdir("/") < 0)
        return error_from_errno(error, "cannot enter /");
    if (command->cwd && chdir(command->cwd) < 0)
        return error_set(error, EINVAL, "cannot enter the folder \"%s\": %s", command->cwd, strerror(errno));
    return 0;
}

/* Returns only on failure, with the shell's code for it. */
static int run_program(const char **argv)
{
    execvp(argv[0], (char *const *)argv);
    bool missing = errno == ENOENT;
    /* Short enough for the pipe, which nobody reads yet. */
    dprintf(STDERR_FILENO, "%.1000s: %s\n", argv[0], missing ? "command not found" : strerror(errno));
    return missing ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}

static int run_child(void *context)
{
    Launch *launch = context;
    setsid();
    for (int fd = 0; fd < 3; fd++)
        dup2(launch->standard[fd] >= 0 ? launch->standard[fd] : open("/dev/null", O_RDWR | O_CLOEXEC), fd);
    become_ordinary();
    launch->status = enter_account(launch->command, launch->account, launch->error);
    if (launch->status == 0)
        launch->status = run_program(launch->argv);
    _exit(launch->status > 0 ? launch->status : EXIT_CANNOT_RUN);
}

/* The agent is protected from the OOM killer and its children must not be. Stepping out for a moment is cheaper than
 * having each child open its own entry in /proc. */
static void set_oom_protection(bool is_protected)
{
    static int fd = -1;
    static char score[16];
    if (fd < 0)
        fd = open("/proc/self/oom_score_adj", O_RDWR | O_CLOEXEC);
    if (!*score && pread(fd, score, sizeof(score) - 1, 0) <= 0)
        return;
    const char *text = is_protected ? score : "0";
    (void)!pwrite(fd, text, strlen(text), 0);
}

/* Returns once the child has made its exec or exited. */
static pid_t start_child(Launch *launch, int *pidfd)
{
    /* To run a script without a first line, execvp copies the arguments to the stack. */
    size_t stack_size = STACK_SIZE + json_array_size(launch->command->argv) * sizeof(max_align_t);
    AUTO_FREE char *stack = memory_resize(NULL, stack_size, 1);
    /* execvp searches the PATH of `environ`. */
    char **own_environment = environ;
    environ = launch->environment;
    set_oom_protection(false);
    pid_t pid = clone(run_child, stack + stack_size, CLONE_VM | CLONE_VFORK | CLONE_PIDFD | SIGCHLD, launch, pidfd);
    if (pid < 0)
        launch->status = error_from_errno(launch->error, "cannot start a process");
    set_oom_protection(true);
    environ = own_environment;
    return pid;
}

static void close_pipe(int (*ends)[2])
{
    cleanup_close(&(*ends)[0]);
    cleanup_close(&(*ends)[1]);
}

int command_spawn(const Command *command, int input, Process *process, Error *error)
{
    json_auto_t *login = login_variables();
    const Account *account = account_find(command->user, error);
    if (!account)
        return -error->code;
    __attribute__((cleanup(close_pipe))) int out[2] = {-1, -1}, err[2] = {-1, -1};
    if (!command->background && (pipe2(out, O_CLOEXEC) < 0 || pipe2(err, O_CLOEXEC) < 0))
        return error_from_errno(error, "cannot make pipes for the command");

    AUTO_FREE const char **argv = memory_zeroed(json_array_size(command->argv) + 1, sizeof(char *));
    for (size_t i = 0; i < json_array_size(command->argv); i++)
        argv[i] = json_string_value(json_array_get(command->argv, i));
    json_auto_t *entries = environment_gather(account, login, command->env, command->is_hidden);
    AUTO_FREE char **environment = environment_list(entries);

    Launch launch = {command, account, argv, environment, {input, out[1], err[1]}, 0, error};
    AUTO_CLOSE int pidfd = -1;
    pid_t pid = start_child(&launch, &pidfd);
    if (launch.status >= 0)
        *process = (Process){pid, take_fd(&pidfd), {take_fd(&out[0]), take_fd(&err[0])}};
    else if (pid > 0)
        waitpid(pid, NULL, 0);
    return launch.status;
}

int command_fork(const Account *account, int input, int output, void (*work)(void *context), void *context,
                 Error *error)
{
    set_oom_protection(false);
    pid_t child = fork();
    if (child != 0) {
        set_oom_protection(true);
        return child > 0 && child_succeeds(child) ? 0 : error_set(error, EIO, "cannot start a process");
    }
    pid_t grandchild = fork();
    if (grandchild != 0)
        _exit(grandchild < 0);

    become_ordinary();
    signal(SIGPIPE, SIG_IGN);
    if (dup2(input, STDIN_FILENO) < 0 || dup2(output, STDOUT_FILENO) < 0)
        _exit(EXIT_CANNOT_RUN);
    closefrom(STDERR_FILENO + 1);
    if (enter_account(&(Command){.user = account->name, .background = true}, account, error) == 0)
        work(context);
    _exit(EXIT_SUCCESS);
}

int child_exit_code(int status)
{
    return WIFSIGNALED(status) ? SIGNAL_EXIT_BASE + WTERMSIG(status) : WEXITSTATUS(status);
}

bool child_succeeds(pid_t child)
{
    int status = 0;
    return waitpid(child, &status, WUNTRACED) == child && status == 0;
}

bool command_run(const char *const *argv)
{
    posix_spawn_file_actions_t quiet;
    posix_spawn_file_actions_init(&quiet);
    posix_spawn_file_actions_addopen(&quiet, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    pid_t child = 0;
    bool has_started = posix_spawnp(&child, argv[0], &quiet, NULL, (char *const *)argv, environ) == 0;
    posix_spawn_file_actions_destroy(&quiet);
    return has_started && child_succeeds(child);
}
