/* Session calls against the real agent, on the machine "m". None sends input, which would reach the host's display. */
#include <arpa/inet.h>
#include <pwd.h>
#include <string.h>

#include <deskd/memory.h>
#include <deskd/session.h>
#include <deskd/text.h>

#include "bench.h"

static Session session;
static BufferCaps caps = {512, 128};
static Buffers *buffers;
static Charge charge;
static struct {
    int steps;
    bool refuses_steps;
    ScreenshotDone screenshot;
    void *screenshot_context;
} host;

/* What the latest call has told. */
static struct Seen {
    SessionCall *call;
    bool is_open;
    bool is_done;
    bool hoards;
    ByteQueue data;
    SessionResult result; /* without what it points to */
    char text[256];       /* the start of stdout, or the entries */
} seen;

static Guest *find_guest(Hypervisor *self, const char *machine)
{
    return text_equal(machine, "m") ? bench.guest : NULL;
}

static void screenshot(Hypervisor *self, const char *machine, const Shot *shot, ScreenshotDone done, void *context)
{
    host.screenshot = done;
    host.screenshot_context = context;
}

static bool admit_step(void *context, const SessionStep *step, Refusal *refusal)
{
    host.steps++;
    return !host.refuses_steps || refuse(refusal, REFUSAL_RATE_LIMITED, "%zu screenshots", step->screenshots);
}

static void open_session(void)
{
    static Hypervisor hypervisor = {.guest = find_guest, .screenshot = screenshot};
    bench_open_with_agent();
    buffers = buffers_new(bench.event, &caps);
    charge_open(&charge, buffers, "acme");
    session = (Session){sessions_new(bench.event, &hypervisor, buffers), "m", &charge, .admit_step = admit_step};
}

static void close_session(void)
{
    charge_close(&charge);
    buffers_free(buffers);
    bench_close();
    sessions_free(session.sessions);
    byte_queue_clear(&seen.data);
}

TestSuite(calls, .init = open_session, .fini = close_session, .timeout = 60);

static void on_opened(void *context, int64_t size)
{
    seen.is_open = true;
}

static void on_data(void *context, GuestStream stream, const void *bytes, size_t size)
{
    byte_queue_append(&seen.data, bytes, size);
    if (!seen.hoards)
        session_acknowledge(seen.call, size);
}

static void on_drained(void *context)
{
}

static void on_done(void *context, const SessionResult *result)
{
    seen.is_done = true;
    seen.result = *result;
    AUTO_FREE char *entries = json_dumps(result->entries, JSON_COMPACT);
    const Bytes *output = &result->output[GUEST_STDOUT];
    if (entries || output->size)
        TEXT_FORMAT(seen.text, "%.*s", entries ? 255 : (int)output->size, entries ? entries : (char *)output->bytes);
}

static const SessionHandlers whole = {.done = on_done};
static const SessionHandlers flowing = {on_opened, on_data, on_drained, on_done};

static void watch(SessionCall *call)
{
    byte_queue_clear(&seen.data);
    seen = (struct Seen){.call = call};
}

static const SessionResult *await_done(void)
{
    RUN_UNTIL(seen.is_done);
    return &seen.result;
}

static const SessionResult *finish(SessionCall *call)
{
    watch(call);
    return await_done();
}

static SessionCall *shell(const char *line, OutputForm form, const SessionHandlers *handlers)
{
    GuestCommand command = {.argv = ARGV("sh", "-c", line), .cwd = bench.folder, .timeout_ms = 60000};
    return session_exec(&session, &command, form, handlers);
}

static const char *in_folder(const char *name)
{
    static char path[128];
    return TEXT_FORMAT(path, "%s/%s", bench.folder, name);
}

static SessionCall *act(const char *actions)
{
    json_auto_t *list = json_loads(actions, 0, NULL);
    return session_act(&session, &(ActionBatch){list, {1280, 800}, .ends_with_screenshot = true}, &whole);
}

static size_t held(const char *owner)
{
    return buffers_held_bytes(buffers, owner);
}

AGENT_TEST(calls, output_is_kept_from_its_start_as_escaped_or_from_its_end)
{
    const SessionResult *result = finish(shell("head -c 8388608 /dev/zero", OUTPUT_BINARY, &whole));
    cr_assert(result->output[GUEST_STDOUT].size == 8 << 20 && !result->truncated);
    finish(shell("head -c 8388608 /dev/zero", OUTPUT_TEXT, &whole));
    cr_assert(result->output[GUEST_STDOUT].size == (8 << 20) / 6 && result->truncated);
    finish(shell("echo lost; printf kept; head -c 65532 /dev/zero", OUTPUT_TAIL, &whole));
    cr_assert_eq(result->output[GUEST_STDOUT].size, SHELL_TAIL_BYTES);
    cr_assert_str_eq(seen.text, "kept");
}

AGENT_TEST(calls, streamed_text_is_not_cut_inside_a_character)
{
    finish(shell("printf 'a\\344\\275'", OUTPUT_TEXT, &flowing));
    cr_assert_eq(seen.data.size, 1);
    cr_assert_eq(seen.result.output[GUEST_STDOUT].size, 2);
}

AGENT_TEST(calls, held_bytes_are_counted_for_their_owner_until_the_call_ends)
{
    SessionCall *collecting = shell("head -c 1000 /dev/zero; exec sleep 99", OUTPUT_TEXT, &whole);
    watch(shell("head -c 1000000 /dev/zero", OUTPUT_BINARY, &flowing));
    seen.hoards = true;
    RUN_UNTIL(seen.data.size == WIRE_WINDOW && held("acme") == 6000 + 2 * WIRE_WINDOW);
    cr_assert_eq(held("other"), 0);
    session_cancel(seen.call);
    cr_assert_eq(held("acme"), 6000 + WIRE_WINDOW);
    session_cancel(collecting);
    cr_assert_eq(held("acme"), 0);
    cr_assert_eq(finish(shell("true", OUTPUT_TEXT, &whole))->refusal.code, REFUSAL_NONE);
}

/* A command with a charge of its own, whose answer is read at once. */
typedef struct Client {
    Charge charge;
    SessionCall *call;
    int64_t timeout_ms; /* a minute if 0 */
    bool has_timed_out;
    size_t received;
} Client;

static void on_answer(void *context, const SessionResult *result)
{
    Client *client = context;
    cr_assert(!result->refusal.code && !result->truncated, "%s", result->refusal.message);
    client->received = result->output[GUEST_STDOUT].size;
    client->has_timed_out = result->exit.timed_out;
    client->call = NULL;
    charge_close(&client->charge);
}

static void client_run(Client *client, const char *line)
{
    charge_open(&client->charge, buffers, "acme");
    client->call = session_exec(&(Session){session.sessions, "m", &client->charge, .context = client},
                                &(GuestCommand){.argv = ARGV("sh", "-c", line),
                                                .cwd = bench.folder,
                                                .timeout_ms = client->timeout_ms ? client->timeout_ms : 60000},
                                OUTPUT_BINARY, &(SessionHandlers){.done = on_answer});
}

AGENT_TEST(calls, commands_that_pass_their_share_together_take_turns_and_lose_nothing)
{
    caps.workspace_mib = 8;
    Client clients[12] = {0};
    for (Client *each = clients; each < clients + ARRAY_LENGTH(clients); each++)
        client_run(each, "head -c 3145728 /dev/zero");
    for (Client *each = clients; each < clients + ARRAY_LENGTH(clients); each++) {
        for (; each->call; bench_turn())
            cr_assert_leq(held("acme"), (8 + 4 + 4) << 20, "the share, one command and their windows");
        cr_assert_eq(each->received, 3 << 20);
    }
    cr_assert_eq(held("acme"), 0);
}

AGENT_TEST(calls, a_command_that_sleeps_with_the_right_of_way_gives_it_up)
{
    caps.workspace_mib = 16;
    charge_set(&charge, &(size_t){0}, 12 << 20);
    Client sleeper = {0};
    Client other = {0};
    client_run(&sleeper, "head -c 300000 /dev/zero; exec sleep 99");
    RUN_UNTIL(held("acme") >= (12 << 20) + WIRE_WINDOW + 400000);
    client_run(&other, "head -c 1000000 /dev/zero");
    RUN_UNTIL(!other.call);
    cr_assert_eq(other.received, 1000000);
    session_cancel(sleeper.call);
    charge_close(&sleeper.charge);
}

AGENT_TEST(calls, a_command_whose_output_is_dropped_runs_on_and_holds_nothing)
{
    caps.workspace_mib = 1;
    Client client = {0};
    client_run(&client, "head -c 8000000 /dev/zero && touch finished");
    charge_set(&charge, &(size_t){0}, 1 << 20);
    cr_assert(charge_may_grow(&charge, NULL, NULL));
    RUN_UNTIL(held("acme") >= (1 << 20) + 2 * WIRE_WINDOW);
    session_drop_output(client.call);
    for (; client.call; bench_turn())
        cr_assert_eq(held("acme"), 1 << 20);
    cr_assert(bench_has_file("finished") && client.received == 0);
}

AGENT_TEST(calls, with_no_room_a_command_does_not_run_and_a_screenshot_is_taken_later)
{
    static const char picture[100000];
    caps.workspace_mib = 1;
    Charge hoarder = {0};
    charge_open(&hoarder, buffers, "acme");
    charge_set(&hoarder, &(size_t){0}, 1 << 20);
    cr_assert(charge_may_finish(&hoarder, NULL, NULL) && charge_may_grow(&hoarder, NULL, NULL));
    cr_assert_eq(finish(shell("touch ran", OUTPUT_TEXT, &whole))->refusal.code, REFUSAL_RATE_LIMITED);

    watch(session_screenshot(&session, &(Shot){0}, 0, &whole));
    ScreenshotDone deliver = host.screenshot;
    host.screenshot = NULL;
    deliver(host.screenshot_context, picture, sizeof(picture), NULL);
    run_shell("true");
    cr_assert(!seen.is_done && !host.screenshot && !bench_has_file("ran") && host.steps == 0);
    cr_assert_eq(held("acme"), 1 << 20);

    charge_close(&hoarder);
    RUN_UNTIL(host.screenshot);
    deliver(host.screenshot_context, picture, sizeof(picture), NULL);
    cr_assert_eq(await_done()->picture.size, sizeof(picture));
}

/* As by a command that has printed much and now sleeps. */
static void fill_share(Charge *sleeper)
{
    caps.workspace_mib = 1;
    charge_open(sleeper, buffers, "acme");
    charge_set(sleeper, &(size_t){0}, 1 << 20);
    cr_assert(charge_may_grow(sleeper, NULL, NULL));
}

AGENT_TEST(calls, ended_commands_and_pictures_do_not_wait_for_a_sleeper)
{
    static const char picture[100000];
    Client clients[3] = {0};
    for (size_t i = 0; i < ARRAY_LENGTH(clients); i++)
        client_run(&clients[i], "head -c 250000 /dev/zero");
    Charge sleeper = {0};
    fill_share(&sleeper);
    for (size_t i = 0; i < ARRAY_LENGTH(clients); i++) {
        RUN_UNTIL(!clients[i].call);
        cr_assert_eq(clients[i].received, 250000);
    }

    /* It would hold up the pictures of others while it waits. */
    watch(act("[{\"type\":\"screenshot\"},{\"action\":\"wait\",\"duration\":300}]"));
    host.screenshot(host.screenshot_context, picture, sizeof(picture), NULL);
    cr_assert_eq(held("acme"), 1 << 20);
    session_cancel(seen.call);

    watch(act("[{\"type\":\"screenshot\"}]"));
    for (int i = 0; i < 2; i++)
        host.screenshot(host.screenshot_context, picture, sizeof(picture), NULL);
    cr_assert_eq(await_done()->picture.size, sizeof(picture));
    charge_close(&sleeper);
}

AGENT_TEST(calls, a_timeout_stands_still_only_while_the_output_is_blocked)
{
    Client honest = {.timeout_ms = 2000};
    Client hangs_later = {.timeout_ms = 2000};
    Client hangs = {.timeout_ms = 2500};
    client_run(&honest, "head -c 1000000 /dev/zero");
    client_run(&hangs_later, "head -c 1000000 /dev/zero; exec sleep 99");
    client_run(&hangs, "head -c 100000 /dev/zero; exec sleep 99");
    Charge sleeper = {0};
    fill_share(&sleeper);
    RUN_UNTIL(!hangs.call);
    cr_assert(hangs.has_timed_out && honest.call && hangs_later.call);

    caps.workspace_mib = 128;
    charge_close(&sleeper);
    RUN_UNTIL(!honest.call && !hangs_later.call);
    cr_assert(!honest.has_timed_out && honest.received == 1000000);
    cr_assert(hangs_later.has_timed_out && hangs_later.received == 1000000);
}

AGENT_TEST(calls, a_refusal_by_the_guest_names_the_field)
{
    const char *me = getpwuid(getuid())->pw_name;
    const struct {
        const char *user, *place, *exec_field, *file_field;
    } cases[] = {
        {"no-such-user", "/dev/null", "user", "user"},
        {me, "/dev/null", "cwd", "path"},
        {NULL, "/dev/null", "cwd", "path"},
        {"no-such-user", NULL, "user", NULL},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        GuestCommand command = {.argv = ARGV("true"), .user = cases[i].user, .cwd = cases[i].place};
        const Refusal *refusal = &finish(session_exec(&session, &command, OUTPUT_TEXT, &whole))->refusal;
        cr_assert_eq(refusal->code, REFUSAL_INVALID_REQUEST);
        cr_assert_str_eq(refusal->field, cases[i].exec_field);
        if (!cases[i].place)
            continue;
        finish(session_read_file(&session, &(GuestFile){cases[i].place, cases[i].user, .limit = 1}, &flowing));
        cr_assert_str_eq(refusal->field, cases[i].file_field);
        cr_assert_not(seen.is_open);
    }
}

AGENT_TEST(calls, a_file_is_written_read_and_listed)
{
    static uint8_t bytes[3 * WIRE_WINDOW];
    for (size_t i = 0; i < sizeof(bytes); i++)
        bytes[i] = (uint8_t)(i + i / 4099);
    watch(session_write_file(&session, &(GuestFile){in_folder("new/b"), .mode = 0600}, &flowing));
    cr_assert_not(session_send(seen.call, bytes, sizeof(bytes)));
    session_send_end(seen.call);
    cr_assert(await_done()->sent == sizeof(bytes) && !seen.result.refusal.code);

    finish(session_read_file(&session, &(GuestFile){in_folder("new/b"), .limit = 1}, &flowing));
    cr_assert(seen.data.size == sizeof(bytes) && memcmp(byte_queue_front(&seen.data), bytes, sizeof(bytes)) == 0);

    run_shell("cd new; touch a c; touch -d 2020-01-02T03:04:05Z b");
    finish(session_read_file(&session, &(GuestFile){in_folder("new"), .after = "a", .limit = 1}, &flowing));
    cr_assert_str_eq(seen.text, "[{\"name\":\"b\",\"type\":\"file\",\"size_bytes\":786432,"
                                "\"modified_at\":\"2020-01-02T03:04:05.000Z\"}]");
    cr_assert_eq(host.steps, 1);
}

AGENT_TEST(calls, a_cancelled_write_leaves_no_file)
{
    watch(session_write_file(&session, &(GuestFile){in_folder("half"), .mode = -1}, &flowing));
    session_send(seen.call, "half", 4);
    RUN_UNTIL(seen.is_open);
    session_cancel(seen.call);
    finish(session_read_file(&session, &(GuestFile){in_folder("half"), .limit = 1}, &flowing));
    cr_assert_eq(seen.result.refusal.code, REFUSAL_NOT_FOUND);
}

AGENT_TEST(calls, a_port_carries_bytes_both_ways)
{
    struct sockaddr_in address = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    AUTO_CLOSE int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    cr_assert(bind(listener, (struct sockaddr *)&address, sizeof(address)) == 0 && listen(listener, 1) == 0);
    getsockname(listener, (struct sockaddr *)&address, &(socklen_t){sizeof(address)});
    watch(session_connect(&session, ntohs(address.sin_port), &flowing));
    session_send(seen.call, "ping", 4);
    RUN_UNTIL(seen.is_open);

    char heard[5] = "";
    int peer = accept(listener, NULL, NULL);
    RUN_UNTIL(recv(peer, heard, 4, MSG_DONTWAIT) > 0);
    cr_assert_str_eq(heard, "ping");
    cr_assert_eq(write(peer, "pong", 4), 4);
    close(peer);
    cr_assert_eq(await_done()->refusal.code, REFUSAL_NONE);
    cr_assert(seen.data.size == 4 && memcmp(byte_queue_front(&seen.data), "pong", 4) == 0);
}

AGENT_TEST(calls, a_step_that_is_not_admitted_does_not_run)
{
    host.refuses_steps = true;
    cr_assert_eq(finish(shell("touch ran", OUTPUT_TEXT, &whole))->refusal.code, REFUSAL_RATE_LIMITED);
    cr_assert_str_eq(finish(act("[{\"type\":\"screenshot\"}]"))->refusal.message, "2 screenshots");
    run_shell("true");
    cr_assert(!bench_has_file("ran") && !host.screenshot);
}

AGENT_TEST(calls, a_mistake_before_the_first_coordinate_needs_no_guest)
{
    session.machine = "gone";
    finish(act("[{\"action\":\"key\",\"text\":\"nokey\"},{\"type\":\"move\",\"x\":1,\"y\":1}]"));
    cr_assert_str_eq(seen.result.refusal.field, "actions[0].text");
    finish(act("[{\"type\":\"move\",\"x\":1,\"y\":1},{\"action\":\"key\",\"text\":\"nokey\"}]"));
    cr_assert_eq(seen.result.refusal.code, REFUSAL_DESKTOP_FAILED);
    cr_assert_eq(host.steps, 0);
    run_shell("true");
}

AGENT_TEST(calls, a_screenshot_may_outlast_its_cancelled_call)
{
    watch(session_screenshot(&session, &(Shot){0}, 0, &whole));
    session_cancel(seen.call);
    host.screenshot(host.screenshot_context, "png", 3, NULL);
    run_shell("true");
    cr_assert(!seen.is_done && held("acme") == 0);
}

static void on_script_done(void *context, const ShellResult *result, const Error *error)
{
    outcome_record(context, error);
}

AGENT_TEST(calls, a_pack_whose_receiver_is_gone_blames_the_receiver)
{
    Shell *scripts = sessions_shell(session.sessions);
    Outcome *outcome = outcome_new();
    scripts->pack(scripts, "acme", "m", "gone", ARGV(in_folder("none")), 60000, on_script_done, outcome);
    cr_assert_eq(outcome->endings, 0);
    cr_assert_eq(outcome_wait(outcome)->error.code, SHELL_RECEIVER_FAILED);
    run_shell("true");
}

AGENT_TEST(calls, a_script_is_charged_to_its_workspace_and_never_waits_for_room)
{
    caps.workspace_mib = 1;
    charge_set(&charge, &(size_t){0}, 2 << 20);
    cr_assert(charge_may_grow(&charge, NULL, NULL));
    Shell *scripts = sessions_shell(session.sessions);
    Outcome *outcome = outcome_new();
    scripts->run(scripts, "acme", "m", &(ShellScript){"head -c 3000000 /dev/zero", .timeout_ms = 60000}, on_script_done,
                 outcome);
    RUN_UNTIL(held("acme") == (2 << 20) + SHELL_TAIL_BYTES);
    cr_assert_eq(outcome_wait(outcome)->error.code, 0);
    cr_assert_eq(held("acme"), 2 << 20);
}

AGENT_TEST(calls, aborting_the_shell_fails_its_scripts_and_spares_a_workspaces_command)
{
    Shell *scripts = sessions_shell(session.sessions);
    Outcome *outcomes[] = {outcome_new(), outcome_new()};
    for (size_t i = 0; i < 2; i++)
        scripts->run(scripts, "acme", "m", &(ShellScript){"sleep 99", .timeout_ms = 60000}, on_script_done,
                     outcomes[i]);
    watch(shell("exit 3", OUTPUT_TEXT, &whole));
    scripts->abort(scripts);
    for (size_t i = 0; i < 2; i++)
        cr_assert_eq(outcome_wait(outcomes[i])->error.code, ECANCELED);
    cr_assert_eq(await_done()->exit.code, 3);
}
