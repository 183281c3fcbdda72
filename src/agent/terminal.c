/* The terminal verb: a user's shell on a pseudo-terminal. A child of the agent stands between that and the messages of
 * terminal.h. When the call ends it closes the terminal, which hangs the shell up. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pty.h>
#include <signal.h>
#include <stdio.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include <deskd/memory.h>
#include <deskd/terminal.h>

#include "child.h"
#include "command.h"
#include "environment.h"

enum {
    /* More than a terminal holds, so all that the shell wrote. Its background jobs may write for ever. */
    LAST_READS_MAX = 64
};

typedef struct Terminal {
    Child child;
    struct winsize size;
    const char *command; /* or NULL */
    const char *folder;  /* the same */
} Terminal;

__attribute__((noreturn)) static void run_shell(const Terminal *terminal)
{
    const char *named = getenv("SHELL");
    const char *shell = named && *named ? named : "/bin/sh";
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    /* What is ignored stays ignored after an exec, and Ctrl-C would do nothing. */
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    if (terminal->folder)
        (void)!chdir(terminal->folder);
    execl(shell, shell, terminal->command ? "-c" : NULL, terminal->command, NULL);
    perror(shell);
    _exit(EXIT_CANNOT_RUN);
}

/* Returns what the read did. */
static ssize_t pass_output(int master)
{
    uint8_t bytes[TERMINAL_PAYLOAD_MAX];
    ssize_t size = read(master, bytes, sizeof(bytes));
    if (size > 0)
        terminal_send(STDIN_FILENO, TERMINAL_DATA, bytes, (size_t)size);
    return size;
}

static void resize(int master, const uint8_t *bytes)
{
    ioctl(master, TIOCSWINSZ,
          &(struct winsize){.ws_row = bytes[0] << 8 | bytes[1], .ws_col = bytes[2] << 8 | bytes[3]});
}

/* Returns true once the shell has exited, or false if the client has gone. Output flows while keys wait for room. */
static bool carry(int master, int exits, pid_t shell, int *status)
{
    static TerminalMessage keys;
    size_t unwritten = 0;
    while (waitpid(shell, status, WNOHANG) == 0) {
        struct pollfd ready[] = {
            {STDIN_FILENO, unwritten ? POLLRDHUP : POLLIN, 0},
            {master, POLLIN | (unwritten ? POLLOUT : 0), 0},
            {exits, POLLIN, 0},
        };
        poll(ready, ARRAY_LENGTH(ready), -1);
        (void)!read(exits, &(struct signalfd_siginfo){0}, sizeof(struct signalfd_siginfo));
        /* A shell may close its terminal and live on. */
        if (ready[1].revents && pass_output(master) < 0 && errno != EAGAIN)
            master = -1;
        if (ready[0].revents && (unwritten || !terminal_receive(STDIN_FILENO, &keys)))
            return false;
        if (ready[0].revents && keys.kind == TERMINAL_DATA)
            unwritten = keys.size;
        if (ready[0].revents && keys.kind == TERMINAL_RESIZE && keys.size == 4)
            resize(master, keys.payload);
        ssize_t written = unwritten ? write(master, keys.payload + keys.size - unwritten, unwritten) : 0;
        unwritten -= written >= 0 ? (size_t)written : errno == EAGAIN ? 0 : unwritten;
    }
    return true;
}

static void serve(void *context)
{
    Terminal *terminal = context;
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    int exits = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);

    int master = -1;
    pid_t shell = forkpty(&master, NULL, NULL, &terminal->size);
    if (shell == 0)
        run_shell(terminal);
    if (shell < 0) {
        error_from_errno(terminal->child.outcome, "cannot open a terminal");
        return;
    }
    fcntl(master, F_SETFL, O_NONBLOCK);
    terminal->child.outcome->code = 0;
    int status = 0;
    if (!carry(master, exits, shell, &status))
        return;
    for (int i = 0; i < LAST_READS_MAX && pass_output(master) > 0; i++)
        continue;
    terminal_send(STDIN_FILENO, TERMINAL_EXIT, &(uint8_t){(uint8_t)child_exit_code(status)}, 1);
}

static void start(Call *call, void *state, json_t *request)
{
    Terminal *terminal = state;
    child_prepare(&terminal->child, call);
    terminal->size.ws_row = (unsigned short)json_integer_value(json_object_get(request, "rows"));
    terminal->size.ws_col = (unsigned short)json_integer_value(json_object_get(request, "columns"));
    terminal->command = json_string_value(json_object_get(request, "command"));
    terminal->folder = environment_folder(false);
    json_auto_t *additions = json_pack("[s+]", "TERM=", json_string_value(json_object_get(request, "term")));
    child_start_in_session(&terminal->child, json_string_value(json_object_get(request, "user")), additions, serve);
}

const Verb terminal_verb = {"terminal", sizeof(Terminal), start, RELAY_HANDLERS, .clear = child_clear};
