/* A host in one thread: the real supervisor, policy and store, over a fake clock, hypervisor, shell and committer.
 *
 * Time moves only from one scheduled step to the next, and all chance comes from one seed, ids included. A step is a
 * timer, a completion or a client's request; the checks of checks.h run before and after each. */
#pragma once

#include <sqlite3.h>

#include <deskd/memory.h>
#include <deskd/supervisor_runs.h>

#define MILLISECOND_NS INT64_C(1000000)

/* All off in a new world, where a commit takes 1 ms, a start or a capture 100 ms and a script 1 s. */
typedef struct Faults {
    int percent; /* of starts, captures, scripts and commits that are slow or fail */
    int failing_starts;
    bool libvirt_is_down;
    bool commits_fail;
    int64_t commit_ms;      /* in place of the usual */
    bool rows_are_rejected; /* by the test's own doing, so it breaks no rule */
    bool memory_is_short;
    bool disk_is_short;
    bool gateways_fail;
} Faults;

typedef struct World {
    uint64_t seed;
    uint64_t random;
    int64_t steps;
    Faults faults;
    HostCaps caps;
    int64_t disk_mib; /* free with no machine */
    Store *store;
    Supervisor *supervisor; /* NULL while the daemon is down */

    int64_t now_ns;  /* true time, which nothing under test can read */
    int64_t boot_ns; /* the rest are in true time too */
    int64_t utc_error_ns;
    int64_t read_at_ns; /* when the supervisor last looked at the clock */
    int64_t wake_at_ns; /* INT64_MAX while its timer is off */
    int64_t wakes;
    int64_t commits;
    int64_t room_reads; /* one for each time that admission gathers its facts */
    int64_t room_changed_at_ns;

    int64_t taken_bytes; /* of the network, by the supervisor, less what crashes have lost */
    bool may_have_lost_bytes;

    const Batch *committing;
    bool last_commit_failed;
    int64_t went_down_at_ns; /* 0 if the machines then had deadlines that the database does not know */
    bool is_restored;        /* on an older database. Otherwise nothing may be set aside */
} World;

extern World world;

/* world.c */

void world_open(uint64_t seed, const char *date);
void world_close(void);
/* Runs `step` later, unless the daemon goes down first. Takes `data`. */
void world_schedule(int64_t after_ms, void (*step)(void *data), void *data);
void world_pass(int64_t ms);
void world_pass_until(const char *date);
/* A commit in flight may or may not have reached the disk. */
void world_crash(void);
/* Gives up after the grace that the daemon has. */
void world_stop(void);
/* What the daemon's run before a reboot does. */
void world_shut_down(int64_t within_ms);
void world_reboot(void);
void world_start(void);
int64_t date_ms(const char *date);

/* chance.c */

void chance_seed(uint64_t seed);
/* Both ends included. */
int64_t between(int64_t min, int64_t max);
bool chance(int percent);
#define ONE_OF(...) ((const int64_t[]){__VA_ARGS__}[between(0, ARRAY_LENGTH(((const int64_t[]){__VA_ARGS__})) - 1)])

/* report.c */

extern bool is_tracing;
/* Ends the program. By default it says how to replay the seed, and fails. */
extern void (*on_violation)(const char *rule);

/* Counts, and traces, that something happened. */
__attribute__((format(printf, 1, 2))) void happened(const char *format, ...);
int64_t times_happened(const char *what);
void print_what_happened(void);
__attribute__((format(printf, 2, 3), noreturn)) void violate(const char *rule, const char *format, ...);
#define REQUIRE(condition, rule, ...) ((condition) ? (void)0 : violate(rule, __VA_ARGS__))

/* sql.c: what the database holds, read without the store's code. Statements take up to two texts, as ?1 and ?2. */

/* The first column of the first row; "" or 0 without one. The text lasts until the next query. */
const char *sql_text(const char *sql, const char *first, const char *second);
int64_t sql_number(const char *sql, const char *first, const char *second);

/* sqlite_heap.c */

void sqlite_heap_install(void);

/* machines.c: the hypervisor and the shell. Its images are "small", "default" and "large": 2, 4 and 8 vCPUs. The
 * workspace "b" also has "private", with 1, built at PRIVATE_BUILT_AT, and a "large" of its own, with 6. Only "small"
 * has no network device. None can be removed. */

#define PRIVATE_BUILT_AT "2027-03-11"

enum {
    DESCRIPTION_SIZE = 512,
    RULES_SIZE = 64,
};

typedef struct Machine {
    char id[ID_SIZE];
    char desktop[ID_SIZE];
    char image[ID_SIZE];   /* the published image's snapshot whose layers it has */
    char reading[ID_SIZE]; /* the snapshot that it is starting from */
    bool is_started;
    bool is_capturing;
    bool is_frozen;
    int64_t work;         /* grows with each step in which it runs */
    int64_t bytes;        /* that it has written */
    int64_t passed_bytes; /* of layers that became its share, or if negative, that a capture took over */
    int64_t stops_at_ns;  /* by itself */
    bool has_network_device;
    char rules[RULES_SIZE];
    int64_t allowed_bytes; /* of the network, beyond those that were taken */
    int64_t untaken_bytes;
    char description[DESCRIPTION_SIZE];
} Machine;

typedef struct Snapshot {
    char id[ID_SIZE];
    bool is_durable;
    bool is_flushed;      /* it is transient, and yet survives a loss of power */
    int64_t work;         /* its machine's, when the capture began */
    char image[ID_SIZE];  /* as a machine's; or its own id, if it is one */
    int64_t shared_bytes; /* with that, if it is another */
    int64_t size_bytes;
    char description[DESCRIPTION_SIZE];
} Snapshot;

enum {
    MACHINES_MAX = 64,
    SNAPSHOTS_MAX = 1024,
};

typedef struct Machines {
    Hypervisor hypervisor;
    Machine items[MACHINES_MAX];
    size_t count;
    Snapshot snapshots[SNAPSHOTS_MAX];
    size_t snapshot_count;
    char last_discarded[ID_SIZE];
    ReadyCopies ready[MACHINES_MAX];
    size_t ready_count;
    ImageKey last_removal; /* that was asked for */
} Machines;

extern Machines machines;

void machines_open(void);
Machine *machine_find(const char *id);
Snapshot *snapshot_find(const char *id);
void machine_die(const char *id, bool powers_off);
void machines_lose_daemon(void);
void machines_lose_power(void);

/* disk.c */

int64_t disk_free_mib(void);
void disk_watch(Hypervisor *self, int64_t bytes);
void disk_measure(void);
/* The machine writes that much, or until it is frozen. */
void disk_write(const char *id, int64_t bytes);
/* The host fails one of its writes. */
void disk_hold_write(const char *id);

/* network.c */

void networks_open(Hypervisor *hypervisor);
void network_end_machine(const Machine *machine);
/* The machine moves that many bytes, or as many as it may, and returns how many. */
int64_t network_move(const char *id, int64_t bytes);

/* shell.c. A script that is a number runs for that many seconds. Every script that succeeds prints 1. */

extern Shell fake_shell;

/* Fails the scripts in one machine, or with NULL in all. */
void shell_interrupt(const char *machine);
void shell_lose_daemon(void);
