/* Connections that become a byte stream into a desktop: to a port, or to a terminal. */
#include <string.h>

#include "inside.h"

typedef struct Stream {
    const char *upgrade;
    int port;
    GuestTerminal terminal;
} Stream;

static void check_upgrade(Request *request, Fields *header, void *values)
{
    const char *upgrade = ((Stream *)values)->upgrade;
    if (!upgrade || strcasecmp(upgrade, "tcp") != 0)
        field_refuse(header, "Upgrade", "must be sent as a header, with the value \"tcp\"");
}

static const Field upgrade_header[] = {
    {"Upgrade", TEXT(0), AT(Stream, upgrade), REQUIRED_BY_STEP, .then = check_upgrade, .place = IN_HEADER,
     .schema = "{'enum': ['tcp']}"},
    {END},
};
static const Field tunnel_parameters[] = {
    {"port", INTEGER(1, UINT16_MAX), AT(Stream, port), REQUIRED, .place = IN_PATH},
    {INCLUDE(upgrade_header)},
    {END},
};
static const Field terminal_parameters[] = {
    {"command", "A line to run in place of an interactive shell", TEXT(PATH_MAX), AT(Stream, terminal.command)},
    {"user", "The desktop's user by default", TEXT(NAME_SIZE), AT(Stream, terminal.user)},
    {"rows", INTEGER(1, UINT16_MAX), AT(Stream, terminal.rows), DEFAULT(24)},
    {"columns", INTEGER(1, UINT16_MAX), AT(Stream, terminal.columns), DEFAULT(80)},
    {"term", "The value of `TERM`", TEXT(NAME_SIZE), AT(Stream, terminal.term), DEFAULT_TEXT("xterm-256color")},
    {INCLUDE(upgrade_header)},
    {END},
};

static void begin_stream(void *request, int64_t size)
{
    http_upgrade(((Request *)request)->http, "tcp", &inside_receiver, inside_acknowledge);
}

static void pass_on(void *request, GuestStream stream, const void *bytes, size_t size)
{
    http_push(((Request *)request)->http, bytes, size);
}

static void on_done(void *context, const SessionResult *result)
{
    Request *request = context;
    if (http_phase(request->http) == HTTP_STREAMING)
        respond_end(request, !result->refusal.code);
    else
        respond_if_failed(request, result);
}

/* The client may finish sending and go on reading; the stream ends when the guest's side has finished. */
static const SessionHandlers handlers = {begin_stream, pass_on, inside_receive_more, on_done};

static void open_tunnel(Request *request)
{
    Session session;
    if (inside_open(request, &session))
        request->call = session_connect(&session, ((Stream *)request->job)->port, &handlers);
}

static void open_terminal(Request *request)
{
    Session session;
    if (inside_open(request, &session))
        request->call = session_open_terminal(&session, &((Stream *)request->job)->terminal, &handlers);
}

const Route stream_routes[] = {
    {"GET", "/v1/desktops/{id}/ports/{port}", "openTunnel", "Connect to a port on the guest's loopback", open_tunnel,
     MEMBER, find_desktop, JOB(Stream), tunnel_parameters, .status = 101,
     .extras = "{'responses': {'101': {'description': 'The connection is now a byte stream'}}}"},
    {"GET", "/v1/desktops/{id}/terminal", "openTerminal", "Open an interactive terminal", open_terminal, MEMBER,
     find_desktop, JOB(Stream), terminal_parameters, .status = 101,
     .extras = "{'responses': {'101': {'description': 'The connection now carries the messages of desktop.md'}}}"},
    {0},
};
