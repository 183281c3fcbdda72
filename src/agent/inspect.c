/* The inspect verb: whether the desktop has broken. Every score waits for it, so it usually starts no program. */
#include "inspect.h"

#include <fcntl.h>
#include <string.h>

#include <deskd/memory.h>
#include <deskd/text.h>

#include "command.h"
#include "display.h"
#include "program.h"
#include "session.h"

#define OWN_SERVER_UNIT "/etc/systemd/system/deskd-xorg.service"
/* A disk with a desktop of its own notes the pid of its first X server here. */
#define FIRST_SERVER_NOTE "/run/deskd-display"

static bool has_run_out_of_memory(void)
{
    static char text[16 * 1024];
    read_text(AT_FDCWD, "/proc/vmstat", text, sizeof(text));
    return strstr(text, "\noom_kill ") && !strstr(text, "\noom_kill 0\n");
}

static bool can_start_process(void)
{
    pid_t child = fork();
    if (child == 0)
        _exit(EXIT_SUCCESS);
    return child > 0 && child_succeeds(child);
}

static bool has_lost_noted_server(void)
{
    char text[NAME_SIZE];
    char path[NAME_SIZE];
    if (access(FIRST_SERVER_NOTE, F_OK) < 0)
        return false;
    read_text(AT_FDCWD, FIRST_SERVER_NOTE, text, sizeof(text));
    read_text(AT_FDCWD, TEXT_FORMAT(path, "/proc/%ld/comm", strtol(text, NULL, 10)), text, sizeof(text));
    return !text_equal(text, "Xorg\n");
}

static void find_server(xcb_connection_t *connection, void *server)
{
    display_sync(connection);
    *(pid_t *)server = display_server(connection);
}

/* A dead X server is started again, and every window dies with it, so a restart counts as a death. */
static bool has_lost_own_server(void)
{
    static pid_t first_server; /* once systemd, which is slow to ask, has said so */
    pid_t server = 0;
    if (access(OWN_SERVER_UNIT, F_OK) < 0)
        return false;
    if (display_use(find_server, &server) < 0)
        return true;
    if (server != first_server &&
        !COMMAND_RUN("/bin/sh", "-c", "[ \"$(timeout 30 systemctl show --value -p NRestarts deskd-xorg)\" = 0 ]"))
        return true;
    first_server = server;
    return false;
}

const char *inspect_desktop(void)
{
    if (has_run_out_of_memory())
        return WIRE_DAMAGE_MEMORY;
    if (!can_start_process())
        return WIRE_DAMAGE_PROCESSES;
    return has_lost_noted_server() || has_lost_own_server() ? WIRE_DAMAGE_DISPLAY : NULL;
}

static void inspect_start(Call *call, void *state, json_t *request)
{
    call_succeed(call, json_pack("{ss?}", "damage", inspect_desktop()));
}

const Verb inspect_verb = {.name = "inspect", .start = inspect_start};
