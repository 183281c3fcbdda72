/* A channel on a socket pair, whose far end is the real agent or the test itself. Each test is its own process. */
#pragma once

#include <criterion/criterion.h>
#include <sys/types.h>

#include <deskd/guest.h>
#include <deskd/wire.h>

typedef struct Bench {
    sd_event *event;
    Guest *guest;
    int host_fd;
    int guest_fd;
    pid_t agent;
    char folder[64]; /* holds the agent's program, and is the commands' to write in */
} Bench;

typedef struct Outcome {
    GuestCall *call;
    bool hoard; /* acknowledge nothing */
    int endings;
    Error error;
    GuestExit exit;
    ByteQueue streams[2];
} Outcome;

extern Bench bench;

void bench_open(void);
void bench_open_with_agent(void);
void bench_close(void);
void bench_start_agent(void);
/* Fails the test unless the agent exits with 0, which it does not after a sanitizer has found an error or a leak. */
void bench_stop_agent(void);
void bench_kill_agent(void);
/* A new channel on the same byte stream, which is what a copy's agent sees. The old one gets to say nothing more. */
void bench_reconnect(void);
void bench_turn(void);

/* A test of the real agent. Criterion does not count a failure in a teardown, so the agent is stopped before that. */
#define AGENT_TEST(suite, name) \
    static void suite##_##name##_body(void); \
    Test(suite, name) \
    { \
        suite##_##name##_body(); \
        bench_stop_agent(); \
    } \
    static void suite##_##name##_body(void)

#define RUN_UNTIL(condition) \
    while (!(condition)) \
    bench_turn()

/* Outcomes last until bench_close. */
Outcome *outcome_new(void);
void outcome_record(void *outcome, const Error *error);
Outcome *outcome_wait(Outcome *outcome);
const char *outcome_text(Outcome *outcome, GuestStream stream);

/* The folder defaults to the bench's and the timeout to a minute. */
Outcome *start_command(GuestCommand command);
Outcome *start_shell(const char *line);
Outcome *run_shell(const char *line);

bool bench_has_file(const char *name);
bool process_is_alive(pid_t pid);

#define ARGV(...) ((const char *const[]){__VA_ARGS__, NULL})
