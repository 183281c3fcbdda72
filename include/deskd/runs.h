/* A run: tasks, each prepared once and then tried in several copies. */
#pragma once

#include <deskd/records.h>

enum {
    RUN_TASKS_MAX = 1000,
    RUN_EPISODES_MAX = 10000,
    ACTIVE_RUNS_MAX = 1000, /* of a workspace, those without tasks included */
    RETRIES_MAX = 3,
};

typedef enum RunStatus {
    RUN_RUNNING,
    RUN_FINISHED,
    RUN_CANCELLED,
    RUN_FAILED,
} RunStatus;

extern const char *const run_status_names[];

typedef struct EpisodeRow {
    int64_t position; /* in the order in which episodes ended; given by the database */
    char desktop[ID_SIZE];
    char workspace[NAME_SIZE];
    char run[ID_SIZE];
    char task[TITLE_SIZE];
    Episode episode;
} EpisodeRow;

/* What one of an episode's scripts printed travels beside this, as JSON text. A workspace keeps only the newest
 * OUTPUT_BYTES_KEPT of those. */
typedef struct OutputRow {
    char workspace[NAME_SIZE];
    int64_t episode;
    char script[NAME_SIZE]; /* "command" or "checker" */
} OutputRow;

#define OUTPUT_BYTES_KEPT (INT64_C(256) << 20)

/* Episodes that have ended. */
typedef struct Score {
    int64_t episodes;
    int64_t valid_episodes;
    int64_t verified_rewards;
    double reward_sum;
} Score;

void score_add(Score *score, const Episode *episode);

typedef struct RunRecord {
    char id[ID_SIZE];
    char workspace[NAME_SIZE];
    char key[ID_SIZE];
    char name[TITLE_SIZE];
    RunStatus status;
    int64_t task_count;
    int64_t copies; /* of each task */
    int64_t idle_timeout;
    bool retry_long;
    bool records;
    int64_t created_at_ms;
    int64_t last_used_at_ms;
    int64_t ended_at_ms;
    char ended_reason[REASON_SIZE];

    Score score;
    Score extra; /* of the episodes that it did not plan */
    int64_t estimate_micros;
    /* Of its desktops' and captures' ledger rows. */
    int64_t amount_micros;
    int64_t vcpu_ms;
    int64_t mib_ms;
    int64_t attempts; /* copies started, retries included */

    /* The rest of its ledger rows, which can come long after its end. Only store_list_runs fills these in. */
    int64_t adjustment_micros; /* of its desktops */
    int64_t states_micros;     /* of the states that were saved from those, adjustments included */
} RunRecord;

void run_add_cost(RunRecord *run, const LedgerRow *row);

/* Its scripts, as JSON text, travel beside it. */
typedef struct TaskRecord {
    char run[ID_SIZE];
    int64_t position;
    char name[TITLE_SIZE];
    char image[NAME_SIZE];
    char image_id[ID_SIZE]; /* these two are as of the run's start, and then of its preparation */
    ImageFiles image_files;
    char state[ID_SIZE]; /* in place of an image */
    int64_t ttl;
    Network network; /* of the desktop that prepares it, and of its copies */
    bool is_claimed; /* it has no command: a worker drives each copy */

    /* What its copies start from, once it is prepared and until the last has ended. */
    char snapshot[ID_SIZE];
    Shape shape;
    bool has_network_device;
    char prepared_by[ID_SIZE]; /* the desktop under which the ledger has that capture */
    int64_t metered_until_ms;

    char failure[REASON_SIZE]; /* why it could not be prepared */
    Score score;
    Score extra;
    int64_t amount_micros;     /* of its desktops' and its capture's ledger rows */
    int64_t adjustment_micros; /* of those desktops. Only store_list_tasks fills it in */
} TaskRecord;

typedef enum JobStatus {
    JOB_WAITING,
    JOB_ACTIVE,
    JOB_DONE,
} JobStatus;

extern const char *const job_status_names[];

/* One desktop that a run has to see through: a task's preparation, or one of its copies. */
typedef struct Job {
    char run[ID_SIZE];
    int64_t position; /* from 1, among the run's jobs: each task's preparation, then its copies */
    JobStatus status;
    int64_t attempts;
    int64_t not_before_ms;
} Job;

/* How long to wait before trying again a job whose desktop was lost after `life_ms`; or -1 to give it up. */
int64_t job_retry_wait_ms(const RunRecord *run, const Job *job, int64_t life_ms, int64_t retry_micros);

/* Without the white space that ends it, for the caller to free. */
char *last_line(const char *output);
/* Reads the last line of a checker, which must be one finite number. */
bool reward_parse(const char *line, double *reward);
