/* An interactive terminal. One thread sends keys and sizes while the other shows output, so neither holds the other up.
 */
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <termios.h>

#include <deskd/terminal.h>

#include "verb.h"

enum {
    CONTROL_D = 4,
    /* A shell drops a Ctrl-D that came before its prompt, so after the input's end one is sent this often. */
    CONTROL_D_EVERY_MS = 1000,
};

typedef struct Link {
    int remote;
    int signals;
} Link;

static struct termios original;

static void restore_terminal(void)
{
    tcsetattr(STDIN_FILENO, TCSANOW, &original);
}

static void make_terminal_raw(void)
{
    if (tcgetattr(STDIN_FILENO, &original) < 0)
        return;
    struct termios raw = original;
    cfmakeraw(&raw);
    tcsetattr(STDIN_FILENO, TCSADRAIN, &raw);
}

static bool read_size(struct winsize *size)
{
    return (ioctl(STDIN_FILENO, TIOCGWINSZ, size) == 0 || ioctl(STDOUT_FILENO, TIOCGWINSZ, size) == 0) &&
           size->ws_row > 0 && size->ws_col > 0;
}

static void on_ending_signal(int number)
{
    restore_terminal();
    _exit(128 + number);
}

static void send_size(const Link *link)
{
    struct winsize size;
    (void)!read(link->signals, &(struct signalfd_siginfo){0}, sizeof(struct signalfd_siginfo));
    if (read_size(&size))
        terminal_send(link->remote, TERMINAL_RESIZE,
                      (uint8_t[]){size.ws_row >> 8, size.ws_row & 0xff, size.ws_col >> 8, size.ws_col & 0xff}, 4);
}

static void *send_input(void *context)
{
    const Link *link = context;
    struct pollfd ready[] = {{STDIN_FILENO, POLLIN, 0}, {link->signals, POLLIN, 0}};
    for (bool is_open = true; is_open;) {
        uint8_t keys[4096];
        if (poll(ready, ARRAY_LENGTH(ready), ready[0].fd < 0 ? CONTROL_D_EVERY_MS : -1) == 0)
            is_open = terminal_send(link->remote, TERMINAL_DATA, &(uint8_t){CONTROL_D}, 1);
        if (ready[1].revents)
            send_size(link);
        ssize_t size = ready[0].revents ? read(STDIN_FILENO, keys, sizeof(keys)) : 0;
        if (size > 0)
            is_open = terminal_send(link->remote, TERMINAL_DATA, keys, (size_t)size);
        else if (ready[0].revents)
            ready[0].fd = -1;
    }
    return NULL;
}

/* Returns the shell's status, or -1 if the connection ended first. */
static int show_output(int remote)
{
    static TerminalMessage message;
    while (terminal_receive(remote, &message)) {
        if (message.kind == TERMINAL_EXIT && message.size == 1)
            return message.payload[0];
        if (message.kind == TERMINAL_DATA &&
            (fwrite(message.payload, 1, message.size, stdout) != message.size || fflush(stdout) != 0))
            break;
    }
    return -1;
}

static int run(Command *command)
{
    static Link link;
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGWINCH);
    sigprocmask(SIG_BLOCK, &signals, NULL);

    struct winsize size;
    if (read_size(&size))
        json_object_update_new(command->fields, json_pack("{si si}", "rows", size.ws_row, "columns", size.ws_col));
    AUTO_FREE char *route = verb_path(command, command->verb->route);
    Error error;
    link.remote = client_upgrade(&command->client, route, command->fields, &error);
    if (link.remote < 0)
        exit_failed(command, "%s", error.message);

    link.signals = signalfd(-1, &signals, SFD_CLOEXEC);
    make_terminal_raw();
    signal(SIGTERM, on_ending_signal);
    signal(SIGHUP, on_ending_signal);
    signal(SIGINT, on_ending_signal);
    pthread_t thread;
    int status = pthread_create(&thread, NULL, send_input, &link) == 0 ? show_output(link.remote) : -1;
    restore_terminal();
    if (status < 0) {
        json_decref(verb_peek(command)); /* which says why, if the desktop has closed */
        exit_failed(command, "the terminal was cut off, as by a reset of the desktop or a restart of deskd");
    }
    return status;
}

const Verb verb_shell = {
    .name = "shell",
    .operands = "DESKTOP",
    .options = {{"command", VALUE_TEXT, "LINE", .letter = 'c', .help = "Run this in the terminal, in place of a shell"},
                {"user", VALUE_TEXT, "NAME", .letter = 'u',
                 .help = "Run as this user, such as root (the desktop's user)"},
                {"term", VALUE_TEXT, "NAME", .help = "The kind of terminal (xterm-256color)"}},
    .summary = "Open an interactive shell in a desktop",
    .details = "Exits with the shell's status, or 125 if deskctl failed.",
    .example = "deskctl shell \"$id\" --user root",
    .failure_status = STATUS_EXEC_FAILED,
    .route = {"GET", DESKTOP, "/terminal"},
    .run = run,
};
