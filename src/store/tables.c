/* Which field of which record is which column. */
#include "table.h"

#include <deskd/memory.h>
#include <deskd/recordings.h>

/* clang-format off */
#define MEMBER(path) (((Type *)NULL)->path)
#define TYPE_OF(path) \
    _Generic(MEMBER(path), int64_t: COLUMN_INTEGER, bool: COLUMN_BOOLEAN, double: COLUMN_REAL, char *: COLUMN_TEXT)
#define NAMED(name, path) {":" #name, offsetof(Type, path), sizeof(MEMBER(path)), TYPE_OF(path), NULL}
#define FIELD(name) NAMED(name, name)
#define NAMED_WORD(name, path, words) {":" #name, offsetof(Type, path), 0, COLUMN_WORD, words}
#define DESKTOP(name) NAMED(name, desktop.name)
#define WORD(name, words) NAMED_WORD(name, name, words)
#define TABLE(name, columns, ...) {name, columns, ARRAY_LENGTH(columns), sizeof(Type), .writing = __VA_ARGS__}

#define SHAPE_FIELDS \
    NAMED(vcpus, shape.vcpus), NAMED(memory_mib, shape.memory_mib), NAMED(screen_width, shape.screen_width), \
    NAMED(screen_height, shape.screen_height)
#define IMAGE_FIELDS \
    FIELD(image), FIELD(image_id), NAMED(built_name, image_files.built_name), NAMED(built_for, image_files.built_for), \
    NAMED(build_id, image_files.build_id), NAMED(image_snapshot, image_files.snapshot)
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define EPISODE_FIELDS(e) \
    NAMED(episode, e.number), NAMED(episode_started_at_ms, e.started_at_ms), NAMED(episode_ended_at_ms, e.ended_at_ms), \
    NAMED(has_reward, e.has_reward), NAMED(reward, e.reward), NAMED(invalid_reason, e.invalid_reason), \
    NAMED(is_retried, e.is_retried), NAMED(episode_id, e.id), NAMED(parent_episode, e.parent.episode), \
    NAMED(parent_step, e.parent.step), NAMED(steps, e.steps), NAMED(is_extra, e.is_extra), \
    NAMED(is_recorded, e.is_recorded), \
    NAMED_WORD(invalid_cause, e.invalid_cause, invalid_cause_names), \
    NAMED(command_has_run, e.command.has_run), NAMED(command_timed_out, e.command.timed_out), \
    NAMED(command_exit_code, e.command.code), NAMED(checker_has_run, e.checker.has_run), \
    NAMED(checker_timed_out, e.checker.timed_out), NAMED(checker_exit_code, e.checker.code)
/* NOLINTEND(bugprone-macro-parentheses) */
#define SCORE_FIELDS \
    NAMED(episodes, score.episodes), NAMED(valid_episodes, score.valid_episodes), \
    NAMED(verified_rewards, score.verified_rewards), NAMED(reward_sum, score.reward_sum), \
    NAMED(extra_episodes, extra.episodes), NAMED(extra_valid_episodes, extra.valid_episodes), \
    NAMED(extra_verified_rewards, extra.verified_rewards), NAMED(extra_reward_sum, extra.reward_sum)

#define Type LogicalClock
static const Column clock_columns[] = {FIELD(boot_id), FIELD(boottime_ns), FIELD(now_ns)};
const Table clock_table = TABLE("host", clock_columns, WRITE_UPDATE);
#undef Type

#define Type Switches
static const Column switches_columns[] = {
    WORD(admission, admission_names), FIELD(host_spend_cap_micros), WORD(host_spend_period, period_names),
    FIELD(admission_reason),
};
const Table switches_table = TABLE("host", switches_columns, WRITE_UPDATE);
#undef Type

#define Type Prices
static const Column prices_columns[] = {
    FIELD(version), FIELD(effective_at_ms), FIELD(desktop_hour_micros), FIELD(vcpu_second_nanos),
    FIELD(gib_second_nanos), FIELD(state_hour_micros),
};
const Table prices_table = TABLE("prices", prices_columns, WRITE_INSERT);
#undef Type

#define Type WorkspaceRecord
static const Column workspace_columns[] = {
    FIELD(name), FIELD(created_at_ms), FIELD(tier), FIELD(weight), FIELD(suspended_reason),
};
const Table workspace_table = TABLE("workspaces", workspace_columns, WRITE_UPSERT, 2);
#undef Type

#define Type KeyRecord
static const Column key_columns[] = {
    FIELD(id), FIELD(workspace), WORD(role, role_names), FIELD(name), FIELD(secret_hash), FIELD(is_stand_in),
    FIELD(parent), FIELD(created_at_ms), FIELD(expires_at_ms), FIELD(revoked_at_ms),
};
const Table key_table = TABLE("keys", key_columns, WRITE_UPSERT, 9);
#undef Type

#define Type QuotaUse
static const Column quota_use_columns[] = {
    FIELD(workspace), FIELD(key), FIELD(day_from_ms), FIELD(day_vcpu_seconds), FIELD(day_starts), FIELD(month_from_ms),
    FIELD(month_vcpu_seconds), FIELD(month_egress_bytes), FIELD(credit_micros),
};
const Table quota_use_table = TABLE("tallies", quota_use_columns, WRITE_UPSERT, 2);
#undef Type

#define Type Warning
static const Column warning_columns[] = {FIELD(workspace), FIELD(name), FIELD(percent), FIELD(until_ms)};
const Table warning_table = TABLE("warnings", warning_columns, WRITE_UPSERT, 3);
#undef Type

#define Type LeaseRecord
static const Column lease_columns[] = {
    FIELD(id), WORD(kind, kind_names), FIELD(workspace), FIELD(key), FIELD(run), FIELD(task), DESKTOP(job),
    FIELD(parent), IMAGE_FIELDS, SHAPE_FIELDS, FIELD(has_network_device), FIELD(snapshot),
    FIELD(created_at_ms),

    WORD(status, status_names), FIELD(labels), FIELD(ttl), FIELD(closed_at_ms), WORD(close_cause, close_cause_names),
    FIELD(closed_reason), NAMED(captured_in_episode, captured_at.episode), NAMED(captured_at_step, captured_at.step),
    NAMED(name, state.name), NAMED(size_bytes, state.size_bytes), NAMED(ready, state.ready),
    NAMED_WORD(on_idle, desktop.on_idle, on_idle_names), NAMED_WORD(pause_cause, desktop.pause.cause, pause_cause_names),
    NAMED(pause_snapshot, desktop.pause.snapshot), NAMED(paused_at_ms, desktop.pause.at_ms), DESKTOP(paused_ms),
    NAMED(pause_ttl_from_ms, desktop.pause.ttl_from_ms),
    DESKTOP(machine), DESKTOP(idle_timeout), DESKTOP(requests), DESKTOP(last_used_at_ms), DESKTOP(disk_bytes),
    NAMED_WORD(frozen_cause, desktop.frozen_cause, frozen_cause_names), DESKTOP(frozen_at_ms),
    NAMED(network, desktop.network.rules), DESKTOP(network_bytes), DESKTOP(records), DESKTOP(late_steps),
    EPISODE_FIELDS(desktop.episode), DESKTOP(episode_origin), DESKTOP(episode_scoring),
    NAMED(reserved_at_ms, desktop.reservation.at_ms), NAMED(reserved_ttl, desktop.reservation.ttl),
    NAMED(day_vcpu_seconds, desktop.reservation.day_vcpu_seconds),
    NAMED(month_vcpu_seconds, desktop.reservation.month_vcpu_seconds),
    NAMED(credit_vcpu_seconds, desktop.reservation.credit_vcpu_seconds),
    NAMED(credit_micros, desktop.reservation.credit_micros),
};
const Table lease_table = TABLE("resources", lease_columns, WRITE_UPSERT, 21);
#undef Type

#define Type ReadyImage
static const Column ready_image_columns[] = {FIELD(workspace), FIELD(image), FIELD(ready)};
const Table ready_image_table = TABLE("ready_images", ready_image_columns, WRITE_UPSERT, 2);
#undef Type

#define Type EpisodeRow
static const Column episode_columns[] = {
    FIELD(position), FIELD(desktop), FIELD(workspace), FIELD(run), FIELD(task), EPISODE_FIELDS(episode),
};
const Table episode_table = TABLE("episodes", episode_columns, WRITE_APPEND);
#undef Type

#define Type OutputRow
static const Column output_columns[] = {FIELD(workspace), FIELD(episode), FIELD(script)};
const Table output_table = TABLE("outputs", output_columns, WRITE_INSERT, .text_column = "output");
#undef Type

#define Type LedgerRow
static const Column ledger_columns[] = {
    FIELD(id), WORD(kind, kind_names), FIELD(workspace), FIELD(resource), FIELD(image), FIELD(run), FIELD(key),
    FIELD(start_ms), FIELD(end_ms), FIELD(vcpus), FIELD(memory_mib), FIELD(price_version), FIELD(amount_micros),
    FIELD(reason), FIELD(network_bytes),
};
const Table ledger_table = TABLE("ledger", ledger_columns, WRITE_APPEND);
const Table unwritten_table = TABLE("unwritten", ledger_columns, WRITE_APPEND);
#undef Type

#define Type Receipt
static const Column receipt_columns[] = {FIELD(workspace), FIELD(key), FIELD(fingerprint), FIELD(created_at_ms)};
const Table receipt_table = TABLE("receipts", receipt_columns, WRITE_UPSERT, 2, "answer");
#undef Type

#define Type AuditEntry
static const Column audit_columns[] = {
    FIELD(id), FIELD(at_ms), FIELD(workspace), FIELD(key), FIELD(action), FIELD(subject), FIELD(reason),
};
const Table audit_table = TABLE("audit", audit_columns, WRITE_APPEND, .text_column = "changes");
#undef Type

#define Type NamedAuditEntry
static const Column named_audit_columns[] = {
    NAMED(id, entry.id), NAMED(at_ms, entry.at_ms), NAMED(workspace, entry.workspace), NAMED(action, entry.action),
    NAMED(subject, entry.subject), NAMED(reason, entry.reason), FIELD(actor), FIELD(actor_name), FIELD(console),
    FIELD(subject_name),
};
const Table named_audit_table = TABLE("audit", named_audit_columns, WRITE_APPEND, .text_column = "changes");
#undef Type

#define Type Event
static const Column event_columns[] = {FIELD(id), FIELD(at_ms), FIELD(workspace), FIELD(type)};
const Table event_table = TABLE("events", event_columns, WRITE_APPEND, .text_column = "details");
#undef Type

#define Type RunRecord
static const Column run_columns[] = {
    FIELD(id), FIELD(workspace), FIELD(key), FIELD(name), FIELD(task_count), FIELD(copies), FIELD(idle_timeout),
    FIELD(retry_long), FIELD(records), FIELD(created_at_ms), FIELD(estimate_micros),

    WORD(status, run_status_names), FIELD(last_used_at_ms), FIELD(ended_at_ms), FIELD(ended_reason), SCORE_FIELDS,
    FIELD(amount_micros), FIELD(vcpu_ms), FIELD(mib_ms), FIELD(attempts),
};
const Table run_table = TABLE("runs", run_columns, WRITE_UPSERT, 11);
#undef Type

#define Type TaskRecord
static const Column task_columns[] = {
    FIELD(run), FIELD(position), FIELD(name), FIELD(state), FIELD(ttl), FIELD(is_claimed), NAMED(network, network.rules),
    IMAGE_FIELDS, FIELD(snapshot), SHAPE_FIELDS, FIELD(has_network_device), FIELD(failure), SCORE_FIELDS,
    FIELD(amount_micros), FIELD(prepared_by), FIELD(metered_until_ms),
};
const Table task_table = TABLE("tasks", task_columns, WRITE_UPSERT, 7, "scripts");
#undef Type

#define Type Job
static const Column job_columns[] = {
    FIELD(run), FIELD(position), WORD(status, job_status_names), FIELD(attempts), FIELD(not_before_ms),
};
const Table job_table = TABLE("jobs", job_columns, WRITE_UPSERT, 2);
#undef Type

/* These are in the file of recordings. */

const char *const recording_status_names[] = {"kept", "cut", "deleted", "expired", NULL};
const char *const step_kind_names[] = {"actions", "exec", "file", NULL};

#define Type RecordingRow
static const Column recording_columns[] = {
    FIELD(episode), FIELD(workspace), FIELD(desktop), WORD(status, recording_status_names), FIELD(reason), FIELD(steps),
    FIELD(ended_at_ms), FIELD(bytes), FIELD(final_picture),
};
const Table recording_table = TABLE("recordings", recording_columns, WRITE_INSERT);
#undef Type

#define Type StepRow
static const Column step_columns[] = {
    FIELD(episode), FIELD(number), WORD(kind, step_kind_names), FIELD(operation), FIELD(by_viewer), FIELD(at_ms),
    FIELD(ended_at_ms),
};
const Table step_table = TABLE("steps", step_columns, WRITE_INSERT, .text_column = "details");
#undef Type

#define Type RecordingUse
static const Column recording_use_columns[] = {FIELD(workspace), FIELD(bytes), FIELD(oldest_end_ms)};
const Table recording_use_table = TABLE("totals", recording_use_columns, WRITE_INSERT);
/* clang-format on */
