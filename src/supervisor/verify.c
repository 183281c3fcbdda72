/* Scoring an episode: let its last input take effect, bring its files into a clean copy if it names any, run the
 * checker, see whether the desktop broke, commit the verdict. A step that finds the episode invalid goes straight to
 * the inspection. */
#include "start.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/param.h>

#include <deskd/guest.h>
#include <deskd/lease.h>
#include <deskd/memory.h>
#include <deskd/wire.h>

#include "run.h"

#define BUNDLE_TIMEOUT_MS (10 * MINUTE_MS)

typedef struct Verification {
    Operation operation; /* its result is the desktop, its JSON the scoring, and its text what was left out */
    char fingerprint[FINGERPRINT_SIZE];
    bool is_settled;
    ScriptExit checker;
    bool has_reward;
    double reward;
    InvalidCause invalid_cause;
    char invalid_reason[TITLE_SIZE];
} Verification;

static Resource *desktop_of(const Verification *verification)
{
    return verification->operation.results[0];
}

static json_t *asked(const Verification *verification, const char *name)
{
    return json_object_get(verification->operation.json, name);
}

/* In a copy that deskd drives, each step ends before the lease does, so that the step is
 * blamed and not the host: a policy can make any of them slow. */
static int64_t time_for(const Verification *verification, int64_t wanted_ms)
{
    const Supervisor *supervisor = verification->operation.supervisor;
    const Record *record = &desktop_of(verification)->record;
    int64_t left_ms = lease_expires_at_ms(record) - supervisor->now_ms;
    return run_drives(supervisor, record) ? MAX(MIN(wanted_ms, left_ms * 3 / 4), 1) : wanted_ms;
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
static bool may_go_on(Verification *verification, const Error *copy_error)
{
    Operation *operation = &verification->operation;
    supervisor_catch_up(operation->supervisor);
    const Resource *desktop = desktop_of(verification);
    if (operation_is_intact(operation) && supervisor_takes_changes(operation->supervisor, &operation->refusal)) {
        if (!copy_error && (*desktop->other_machine || !desktop->clean_copy_metered_until_ms))
            return true;
        refuse(&operation->refusal, REFUSAL_DESKTOP_FAILED, "the clean copy failed, so the episode is still open: %s",
               copy_error ? copy_error->message : "its machine ended");
    }
    operation_conclude(operation);
    return false;
}

static void end_episode(Verification *verification)
{
    Supervisor *supervisor = verification->operation.supervisor;
    Resource *desktop = desktop_of(verification);
    Episode *episode = &desktop->record.episode;
    episode->checker = verification->checker;
    TEXT_COPY(desktop->record.episode_scoring, verification->fingerprint);
    if (verification->invalid_cause)
        episode_end_invalid(supervisor, desktop, verification->invalid_cause, verification->invalid_reason);
    else
        episode_end(supervisor, desktop, verification->has_reward ? &verification->reward : NULL);
    resource_write(supervisor, desktop);
    event_about(supervisor, &desktop->record, "verified",
                json_pack("{sI sb so so so}", "episode", (json_int_t)episode->id, "valid", !episode->invalid_cause,
                          "reward", episode->has_reward ? json_real(episode->reward) : json_null(), "invalid_cause",
                          event_text(invalid_cause_names[episode->invalid_cause]), "invalid_reason",
                          event_text(episode->invalid_reason)));
}

static void on_inspected(void *context, const ShellResult *result, const Error *error)
{
    Verification *verification = context;
    if (!may_go_on(verification, NULL))
        return;
    AUTO_FREE char *damage = last_line(error               ? error->message
                                       : result->timed_out ? "it stopped answering"
                                                           : result->output);
    if (*damage)
        blame(verification, INVALID_GUEST, "the desktop broke: %s", damage);
    end_episode(verification);
    operation_conclude(context);
}

static void inspect(Verification *verification)
{
    Shell *shell = verification->operation.supervisor->shell;
    clean_copy_end(&verification->operation);
    shell->inspect(shell, desktop_of(verification)->record.machine, on_inspected, verification);
}

static void take_reward(Verification *verification, double reward)
{
    double min = -REWARD_MAX;
    double max = REWARD_MAX;
    json_unpack(asked(verification, "range"), "[FF]", &min, &max);
    verification->has_reward = true;
    verification->reward = reward;
    if (reward < min || reward > max)
        blame(verification, INVALID_CHECKER, "the reward %.15g is outside its range, %.15g to %.15g", reward, min, max);
}

static void judge(Verification *verification, const ShellResult *result)
{
    const Operation *operation = &verification->operation;
    verification->checker =
        episode_keep_output(operation->supervisor, &desktop_of(verification)->record, "checker", result,
                            json_pack("{ss* sb}", "left_out", operation->text, "settled", verification->is_settled));
    AUTO_FREE char *line = last_line(result->output);
    double reward;
    if (result->exit_code != 0 || result->timed_out)
        blame_script(verification, INVALID_CHECKER, "the checker", result);
    else if (reward_parse(result->output, &reward))
        take_reward(verification, reward);
    else
        blame(verification, INVALID_CHECKER, "the checker's last line is not a number: %s", line);
}

static void on_checked(void *context, const ShellResult *result, const Error *error)
{
    Verification *verification = context;
    bool is_refused = error && error->code == EINVAL;
    if (error && error->code == ENOTSUP)
        refuse(&verification->operation.refusal, REFUSAL_CONFLICT, "%s", error->message);
    if (!may_go_on(verification, asked(verification, "files") && !is_refused ? error : NULL))
        return;
    if (error)
        blame(verification, is_refused ? INVALID_CHECKER : INVALID_GUEST, "the checker could not run: %s",
              error->message);
    else
        judge(verification, result);
    inspect(verification);
}

static void run_checker(Verification *verification, const char *machine)
{
    Shell *shell = verification->operation.supervisor->shell;
    const ShellScript checker = {
        .text = json_string_value(asked(verification, "command")),
        .user = json_string_value(asked(verification, "user")),
        .is_checker = true,
        .timeout_ms = time_for(verification, json_integer_value(asked(verification, "timeout_ms"))),
    };
    shell->run(shell, machine, &checker, on_checked, verification);
}

/* Bringing the files */

static const char **list_files(const Verification *verification)
{
    const json_t *files = asked(verification, "files");
    const char **paths = memory_zeroed(json_array_size(files) + 1, sizeof(char *));
    for (size_t i = 0; i < json_array_size(files); i++)
        paths[i] = json_string_value(json_array_get(files, i));
    return paths;
}

/* Notes what was left out, or else goes on to the inspection. */
static bool files_have_moved(Verification *verification, const char *what, const ShellResult *result)
{
    if (result->exit_code != 0) {
        blame_script(verification, result->exit_code == WIRE_EXIT_BAD_PATH ? INVALID_CHECKER : INVALID_GUEST, what,
                     result);
        inspect(verification);
        return false;
    }
    AUTO_FREE char *before = verification->operation.text;
    verification->operation.text = text_new("%s%s", before ? before : "", result->errors);
    return true;
}

static void on_unpacked(void *context, const ShellResult *result, const Error *error)
{
    if (may_go_on(context, error) && files_have_moved(context, "writing the files", result))
        run_checker(context, desktop_of(context)->other_machine);
}

static void on_packed(void *context, const ShellResult *result, const Error *error)
{
    Verification *verification = context;
    if (!may_go_on(verification, error && error->code == EPIPE ? error : NULL))
        return;
    Shell *shell = verification->operation.supervisor->shell;
    AUTO_FREE const char **paths = list_files(verification);
    if (error) {
        blame(verification, INVALID_GUEST, "the files could not be read: %s", error->message);
        inspect(verification);
    } else if (files_have_moved(verification, "reading the files", result)) {
        shell->unpack(shell, desktop_of(verification)->other_machine, paths, time_for(verification, BUNDLE_TIMEOUT_MS),
                      on_unpacked, verification);
    }
}

static void pack_files(Operation *operation)
{
    Verification *verification = (Verification *)operation;
    if (!may_go_on(verification, NULL))
        return;
    Shell *shell = operation->supervisor->shell;
    const Resource *desktop = desktop_of(verification);
    AUTO_FREE const char **paths = list_files(verification);
    shell->pack(shell, desktop->record.machine, desktop->other_machine, paths,
                time_for(verification, BUNDLE_TIMEOUT_MS), on_packed, verification);
}

/* Beginning */

/* Once it has the desktop's turn, since a verify or a reset may have been ahead of it. */
static bool has_work(Verification *verification)
{
    Operation *operation = &verification->operation;
    const Record *record = &desktop_of(verification)->record;
    const Episode *episode = &record->episode;
    if (episode_is_open(episode) && asked(verification, "files") && !*record->episode_origin)
        return refuse(&operation->refusal, REFUSAL_CONFLICT,
                      "it is not known how episode %" PRId64 " began, so it has no clean copy. Reset the desktop.",
                      episode->id);
    if (episode_is_open(episode))
        return supervisor_takes_changes(operation->supervisor, &operation->refusal);

    /* One that was cut short is invalid whatever is asked. */
    bool was_cut_short = episode->invalid_cause == INVALID_HOST;
    if (!was_cut_short && !text_equal(record->episode_scoring, verification->fingerprint))
        refuse(&operation->refusal, REFUSAL_CONFLICT,
               "episode %" PRId64
               " has been scored already, by a different request. Reset the desktop to begin another.",
               episode->id);
    return false;
}

/* If the wait failed, the checker will meet the same fault. */
static void on_settled(void *context, const ShellResult *result, const Error *error)
{
    Verification *verification = context;
    if (!may_go_on(verification, NULL))
        return;
    verification->is_settled = result && !result->timed_out;
    if (asked(verification, "files"))
        clean_copy_start(&verification->operation, pack_files);
    else
        run_checker(verification, desktop_of(verification)->record.machine);
}

static void begin(Operation *operation)
{
    Verification *verification = (Verification *)operation;
    Shell *shell = operation->supervisor->shell;
    if (!has_work(verification)) {
        operation_conclude(operation);
    } else if (asked(verification, "command")) {
        int64_t settle_ms = time_for(verification, json_integer_value(asked(verification, "settle_ms")));
        shell->settle(shell, desktop_of(verification)->record.machine, settle_ms, on_settled, verification);
    } else {
        if (asked(verification, "reward"))
            take_reward(verification, json_number_value(asked(verification, "reward")));
        inspect(verification);
    }
}

static bool can_be_scored(const Record *record, bool has_means, Refusal *refusal)
{
    if (!record_is_ready(record, refusal))
        return false;
    if (record->episode.number == 0)
        return refuse(refusal, REFUSAL_CONFLICT, "desktop %s prepares a task, and has no episode.", record->id);
    if (has_means || !episode_is_open(&record->episode))
        return true;
    refuse(refusal, REFUSAL_INVALID_REQUEST,
           "\"command\" or \"reward\" is required: this desktop has no task's checker.");
    TEXT_COPY(refusal->field, "command");
    return false;
}

/* With the defaults filled in, so that leaving one out does not make a request a different one. `task` may be NULL. */
static json_t *complete_scoring(json_t *scoring, const Task *task, int64_t timeout_ms)
{
    json_t *whole =
        json_pack("{ss sI si}", "user", "root", "timeout_ms", (json_int_t)timeout_ms, "settle_ms", SETTLE_DEFAULT_MS);
    json_object_update(whole, task ? task_scoring(task) : NULL);
    json_object_update(whole, scoring);
    return whole;
}

void supervisor_verify(Supervisor *supervisor, Resource *desktop, json_t *scoring, Reply reply)
{
    bool has_own_means = json_object_get(scoring, "command") || json_object_get(scoring, "reward");
    const Task *task = has_own_means ? NULL : run_task_of_desktop(supervisor, &desktop->record);
    Refusal refusal;
    if (!can_be_scored(&desktop->record, has_own_means || task, &refusal)) {
        reply_refusal(reply, &refusal, desktop);
        return;
    }

    Verification *verification = operation_new(supervisor, sizeof(Verification), NULL, reply);
    int64_t timeout_ms = run_drives(supervisor, &desktop->record) ? DAY_MS : CHECKER_TIMEOUT_MS;
    verification->operation.json = complete_scoring(scoring, task, timeout_ms);
    AUTO_FREE char *text = memory_checked(json_dumps(verification->operation.json, JSON_COMPACT | JSON_SORT_KEYS));
    id_fingerprint(text, verification->fingerprint);
    operation_add_result(&verification->operation, desktop);
    operation_take_turn(&verification->operation, desktop, begin);
}
