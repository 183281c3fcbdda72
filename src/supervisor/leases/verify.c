/* Scoring an episode: let its last input take effect, bring its files into a clean copy if it names any, run the
 * checker, see whether the desktop broke, commit the verdict. A stage that finds the episode invalid goes straight to
 * the inspection.
 *
 * A clean copy is a second machine of the desktop, started from how its episode began, in which the checker runs out of
 * the policy's reach. It takes no slot, so that a full host can still score. The host has room for a few of them
 * instead, given in order of arrival. */
#include "internal.h"
#include "operation.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/param.h>

#include <deskd/disk.h>

#define BUNDLE_TIMEOUT_MS (10 * MINUTE_MS)

typedef struct Verification {
    Operation operation;
    json_t *scoring;
    char fingerprint[FINGERPRINT_SIZE];
    bool is_settled;
    bool awaits_clean_copy;
    Launch clean_copy;
    char *left_out; /* of the files */
    ScriptExit checker;
    bool has_reward;
    double reward;
    InvalidCause invalid_cause;
    char invalid_reason[TITLE_SIZE];
} Verification;

static json_t *asked(const Operation *operation, const char *name)
{
    return json_object_get(((const Verification *)operation)->scoring, name);
}

static const char *machine_of(const Operation *operation)
{
    return operation->desktop->record.desktop.machine;
}

/* In a copy that deskd drives, each stage ends before the lease does, so that the stage is blamed and not the host: a
 * policy can make any of them slow. */
static int64_t time_for(const Operation *operation, int64_t wanted_ms)
{
    const Lease *desktop = operation->desktop;
    int64_t left_ms = lease_expires_at_ms(&desktop->record) - operation->supervisor->now_ms;
    return desktop->purpose == FOR_CLIENT ? wanted_ms : MAX(MIN(wanted_ms, left_ms * 3 / 4), 1);
}

__attribute__((format(printf, 3, 4))) static void blame(Verification *verification, InvalidCause cause,
                                                        const char *format, ...)
{
    verification->invalid_cause = cause;
    va_list list;
    va_start(list, format);
    text_vformat(verification->invalid_reason, sizeof(verification->invalid_reason), format, list);
    va_end(list);
}

static void blame_script(Verification *verification, InvalidCause cause, const char *what, const ShellResult *result)
{
    verification->invalid_cause = cause;
    script_describe_failure(what, result, verification->invalid_reason, sizeof(verification->invalid_reason));
}

/* Neither a checker that deskd cut short nor a clean copy that failed has said anything about the episode, which stays
 * open. `copy_error` may be NULL. */
static bool may_go_on(Operation *operation, const Error *copy_error)
{
    supervisor_catch_up(operation->supervisor);
    const Lease *desktop = operation->desktop;
    if (!operation_is_intact(operation) || !supervisor_takes_changes(operation->supervisor, &operation->refusal))
        return false;
    return (!copy_error && (*desktop->other_machine || !desktop->clean_copy.payer)) ||
           refuse(&operation->refusal, REFUSAL_DESKTOP_FAILED,
                  "the clean copy failed, so the episode is still open: %s",
                  copy_error ? copy_error->message : "its machine ended");
}

/* The verdict */

static void on_inspected(void *context, const ShellResult *result, const Error *error)
{
    AUTO_FREE char *damage = last_line(error ? error->message : result->output);
    if (error && error->code == ENOTSUP)
        refuse(&((Operation *)context)->refusal, REFUSAL_CONFLICT, "%s", error->message);
    if (may_go_on(context, NULL) && *damage)
        blame(context, INVALID_GUEST, "the desktop broke: %s", damage);
    operation_resume(context);
}

static Progress inspect(Operation *operation)
{
    Shell *shell = operation->supervisor->shell;
    lease_end_other_machine(operation->supervisor, operation->desktop);
    shell->inspect(shell, operation->desktop->record.workspace, machine_of(operation), on_inspected, operation);
    return STAGE_WAITS;
}

static Progress end_episode(Operation *operation)
{
    Verification *verification = (Verification *)operation;
    Supervisor *supervisor = operation->supervisor;
    Lease *desktop = operation->desktop;
    Episode *episode = &desktop->record.desktop.episode;
    episode->checker = verification->checker;
    TEXT_COPY(desktop->record.desktop.episode_scoring, verification->fingerprint);
    if (verification->invalid_cause)
        episode_end_invalid(supervisor, desktop, verification->invalid_cause, verification->invalid_reason);
    else
        episode_end(supervisor, desktop, verification->has_reward ? &verification->reward : NULL);
    lease_write(supervisor, desktop);
    lease_write_event(supervisor, &desktop->record, "verified",
                      json_pack("{sI sb so so so}", "episode", (json_int_t)episode->id, "valid",
                                !episode->invalid_cause, "reward",
                                episode->has_reward ? json_real(episode->reward) : json_null(), "invalid_cause",
                                event_text(invalid_cause_names[episode->invalid_cause]), "invalid_reason",
                                event_text(episode->invalid_reason)));
    return STAGE_DONE;
}

static const Stage verdict_stages[] = {inspect, end_episode, NULL};

static void resume_unless_invalid(Verification *verification)
{
    Operation *operation = &verification->operation;
    operation_run(operation, verification->invalid_cause ? verdict_stages : operation->next_stage);
}

/* The checker */

/* If the wait failed, the checker will meet the same fault. */
static void on_settled(void *context, const ShellResult *result, const Error *error)
{
    may_go_on(context, NULL);
    ((Verification *)context)->is_settled = result && !result->timed_out;
    const Operation *operation = context;
    const EpisodeListener *listener = &operation->supervisor->leases->episode_listener;
    if (desktop_is_recording(operation->desktop) && listener->checker_begins)
        listener->checker_begins(listener->context, operation->desktop);
    operation_resume(context);
}

static Progress settle(Operation *operation)
{
    Shell *shell = operation->supervisor->shell;
    shell->settle(shell, operation->desktop->record.workspace, machine_of(operation),
                  time_for(operation, json_integer_value(asked(operation, "settle_ms"))), on_settled, operation);
    return STAGE_WAITS;
}

static void take_reward(Verification *verification, double reward)
{
    double min = -REWARD_MAX;
    double max = REWARD_MAX;
    json_unpack(asked(&verification->operation, "range"), "[FF]", &min, &max);
    verification->has_reward = true;
    verification->reward = reward;
    if (reward < min || reward > max)
        blame(verification, INVALID_CHECKER, "the reward %.15g is outside its range, %.15g to %.15g", reward, min, max);
}

static void judge(Verification *verification, const ShellResult *result)
{
    const Operation *operation = &verification->operation;
    verification->checker = episode_keep_output(
        operation->supervisor, &operation->desktop->record, "checker", result,
        json_pack("{ss* sb}", "left_out", verification->left_out, "settled", verification->is_settled));
    AUTO_FREE char *line = last_line(result->output);
    double reward;
    if (result->exit_code != 0 || result->timed_out)
        blame_script(verification, INVALID_CHECKER, "the checker", result);
    else if (reward_parse(line, &reward))
        take_reward(verification, reward);
    else
        blame(verification, INVALID_CHECKER, "the checker's last line is not a number: %s", line);
}

static void on_checked(void *context, const ShellResult *result, const Error *error)
{
    Operation *operation = context;
    bool is_refused = error && error->code == EINVAL;
    if (error && error->code == ENOTSUP)
        refuse(&operation->refusal, REFUSAL_CONFLICT, "%s", error->message);
    bool goes_on = may_go_on(operation, asked(operation, "files") && !is_refused ? error : NULL);
    if (goes_on && error)
        blame(context, is_refused ? INVALID_CHECKER : INVALID_GUEST, "the checker could not run: %s", error->message);
    else if (goes_on)
        judge(context, result);
    operation_resume(operation);
}

static Progress run_checker(Operation *operation)
{
    Shell *shell = operation->supervisor->shell;
    const ShellScript checker = {
        .text = json_string_value(asked(operation, "command")),
        .user = json_string_value(asked(operation, "user")),
        .is_checker = true,
        .timeout_ms = time_for(operation, json_integer_value(asked(operation, "timeout_ms"))),
    };
    const char *machine = asked(operation, "files") ? operation->desktop->other_machine : machine_of(operation);
    shell->run(shell, operation->desktop->record.workspace, machine, &checker, on_checked, operation);
    return STAGE_WAITS;
}

/* The clean copy */

static Progress wait_for_clean_copy(Operation *operation)
{
    ((Verification *)operation)->awaits_clean_copy = true;
    timer_set(operation->supervisor, TIMER_CLEAN_COPIES, 0);
    return STAGE_WAITS;
}

static Progress launch_clean_copy(Operation *operation)
{
    Lease *desktop = operation->desktop;
    LedgerRow row = ledger_row_for(&desktop->record, KIND_CLEAN_COPY);
    meter_start(operation->supervisor, &desktop->clean_copy, desktop->holdings, &row, operation->supervisor->now_ms);
    Launch *launch = &((Verification *)operation)->clean_copy;
    *launch = (Launch){operation, desktop, desktop->other_machine,
                       .purpose = "start the clean copy, so the episode is still open"};
    launch_machine(launch, episode_snapshot(&desktop->record));
    return STAGE_WAITS;
}

static const char **list_files(const Operation *operation)
{
    const json_t *files = asked(operation, "files");
    const char **paths = memory_zeroed(json_array_size(files) + 1, sizeof(char *));
    for (size_t i = 0; i < json_array_size(files); i++)
        paths[i] = json_string_value(json_array_get(files, i));
    return paths;
}

static void note_files_moved(Verification *verification, const char *what, const ShellResult *result)
{
    AUTO_FREE char *before = verification->left_out;
    verification->left_out = text_new("%s%s", before ? before : "", result->errors);
    if (result->exit_code != 0)
        blame_script(verification, result->exit_code == SHELL_EXIT_BAD_PATH ? INVALID_CHECKER : INVALID_GUEST, what,
                     result);
}

static void on_packed(void *context, const ShellResult *result, const Error *error)
{
    bool goes_on = may_go_on(context, error && error->code == SHELL_RECEIVER_FAILED ? error : NULL);
    if (goes_on && error)
        blame(context, INVALID_GUEST, "the files could not be read: %s", error->message);
    else if (goes_on)
        note_files_moved(context, "reading the files", result);
    resume_unless_invalid(context);
}

static Progress pack_files(Operation *operation)
{
    if (!may_go_on(operation, NULL))
        return STAGE_DONE;
    Shell *shell = operation->supervisor->shell;
    AUTO_FREE const char **paths = list_files(operation);
    shell->pack(shell, operation->desktop->record.workspace, machine_of(operation), operation->desktop->other_machine,
                paths, time_for(operation, BUNDLE_TIMEOUT_MS), on_packed, operation);
    return STAGE_WAITS;
}

static void on_unpacked(void *context, const ShellResult *result, const Error *error)
{
    if (may_go_on(context, error))
        note_files_moved(context, "writing the files", result);
    resume_unless_invalid(context);
}

static Progress unpack_files(Operation *operation)
{
    Shell *shell = operation->supervisor->shell;
    AUTO_FREE const char **paths = list_files(operation);
    shell->unpack(shell, operation->desktop->record.workspace, operation->desktop->other_machine, paths,
                  time_for(operation, BUNDLE_TIMEOUT_MS), on_unpacked, operation);
    return STAGE_WAITS;
}

/* Beginning */

/* Once it has the desktop's turn, since a verify or a reset may have been ahead of it. */
static bool has_work(Operation *operation)
{
    const DesktopRecord *desktop = &operation->desktop->record.desktop;
    const Episode *episode = &desktop->episode;
    if (episode_is_open(episode) && asked(operation, "files") && !*desktop->episode_origin)
        return refuse(&operation->refusal, REFUSAL_CONFLICT,
                      "it is not known how episode %" PRId64 " began, so it has no clean copy. Reset the desktop.",
                      episode->id);
    if (episode_is_open(episode))
        return supervisor_takes_changes(operation->supervisor, &operation->refusal);

    /* One that was cut short is invalid whatever is asked. */
    bool was_cut_short = episode->invalid_cause == INVALID_HOST;
    if (!was_cut_short && !text_equal(desktop->episode_scoring, ((Verification *)operation)->fingerprint))
        refuse(&operation->refusal, REFUSAL_CONFLICT,
               "episode %" PRId64
               " has been scored already, by a different request. Reset the desktop to begin another.",
               episode->id);
    return false;
}

static Progress choose_stages(Operation *operation)
{
    static const Stage checker_stages[] = {settle, run_checker, inspect, end_episode, NULL};
    static const Stage clean_copy_stages[] = {
        settle, wait_for_clean_copy, launch_clean_copy, pack_files, unpack_files, run_checker, inspect, end_episode,
        NULL,
    };
    if (!has_work(operation))
        return STAGE_DONE;
    if (asked(operation, "reward"))
        take_reward((Verification *)operation, json_number_value(asked(operation, "reward")));
    operation->next_stage = !asked(operation, "command") ? verdict_stages
                            : asked(operation, "files")  ? clean_copy_stages
                                                         : checker_stages;
    return STAGE_DONE;
}

static bool can_be_scored(const LeaseRecord *record, bool has_means, Refusal *refusal)
{
    if (!lease_is_ready(record, refusal))
        return false;
    if (record->desktop.episode.number == 0)
        return refuse(refusal, REFUSAL_CONFLICT, "desktop %s prepares a task, and has no episode.", record->id);
    if (has_means || !episode_is_open(&record->desktop.episode))
        return true;
    refuse(refusal, REFUSAL_INVALID_REQUEST,
           "a checker's command or a reward is required: this desktop has no task's checker.");
    TEXT_COPY(refusal->field, "command");
    return false;
}

static void clear_verification(Operation *operation)
{
    json_decref(((Verification *)operation)->scoring);
    free(((Verification *)operation)->left_out);
}

static const OperationKind verification_kind = {sizeof(Verification), .clear = clear_verification};

void lease_verify(Supervisor *supervisor, Lease *desktop, json_t *scoring, const json_t *task_scripts, Reply reply)
{
    static const Stage stages[] = {stage_take_turn, choose_stages, NULL};
    bool has_own_means = json_object_get(scoring, "command") || json_object_get(scoring, "reward");
    Refusal refusal;
    /* deskd's own checker waits for a thaw. */
    bool needs_guest = desktop->purpose == FOR_CLIENT && episode_is_open(&desktop->record.desktop.episode);
    if (!can_be_scored(&desktop->record, has_own_means || task_scripts, &refusal) ||
        (needs_guest && !desktop_can_run(&desktop->record, &refusal))) {
        reply_refusal(reply, &refusal, &desktop->record);
        return;
    }

    /* With the defaults filled in, so that leaving one out does not make a request a different one. */
    Verification *verification = operation_new(supervisor, &verification_kind, NULL, reply);
    json_int_t timeout_ms = desktop->purpose == FOR_CLIENT ? CHECKER_TIMEOUT_MS : DAY_MS;
    verification->scoring =
        json_pack("{ss sI si}", "user", "root", "timeout_ms", timeout_ms, "settle_ms", SETTLE_DEFAULT_MS);
    json_object_update(verification->scoring, has_own_means ? NULL : json_object_get(task_scripts, "verify"));
    json_object_update(verification->scoring, scoring);
    AUTO_FREE char *text = memory_checked(json_dumps(verification->scoring, JSON_COMPACT | JSON_SORT_KEYS));
    id_fingerprint(text, verification->fingerprint);
    verification->operation.desktop = desktop;
    operation_add_result(&verification->operation, desktop);
    operation_run(&verification->operation, stages);
}

static bool has_room_for_clean_copy(const Supervisor *supervisor, const Holdings *holdings)
{
    int64_t room = supervisor->caps.max_clean_copies;
    bool holds_one = false;
    FOR_EACH_LIVE (lease, supervisor, NULL) {
        room -= lease->clean_copy.payer != NULL;
        holds_one |= lease->clean_copy.payer == holdings;
    }
    /* The last is kept back, or one workspace's slow checkers would hold up everyone's. */
    return room > holds_one;
}

/* Returns whether it has stopped waiting. */
static bool serve(Operation *operation)
{
    Verification *verification = (Verification *)operation;
    if (operation->kind != &verification_kind || !verification->awaits_clean_copy)
        return false;
    if (operation_is_intact(operation) && supervisor_is_available(operation->supervisor, &operation->refusal) &&
        !has_room_for_clean_copy(operation->supervisor, operation->desktop->holdings))
        return false;
    verification->awaits_clean_copy = false;
    operation_resume(operation);
    return true;
}

void clean_copies_serve(Supervisor *supervisor)
{
    /* Resuming one operation may end any other, so the walk begins again. */
    const Operations *operations = &supervisor->leases->operations;
    for (Operation *operation = TAILQ_FIRST(operations); operation;)
        operation = serve(operation) ? TAILQ_FIRST(operations) : TAILQ_NEXT(operation, link);
}
