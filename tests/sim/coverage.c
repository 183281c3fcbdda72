/* A simulation in which nothing happens passes every check. These must all occur; `simulate --counts` shows how often.
 */
#include "simulation.h"

#include <stdio.h>

/* clang-format off */
static const char *const outcomes[] = {
    "amend: conflict", "amend: done", "amend: forbidden", "amend: illegal ttl", "amend: over budget", "amend: over quota",
    "amend: unavailable", "choice of a run taken", "choice taken", "claim: conflict", "claim: done", "claim: gone",
    "claim: illegal ttl", "claim: none left", "claim: over budget", "claim: over quota", "claim: overloaded",
    "claim: unavailable", "clean stop", "close: done", "commit failed", "crash with a commit applied",
    "crash with a commit lost", "create: conflict", "create: done", "create: failed", "create: gone",
    "create: illegal ttl", "create: not found", "create: over budget", "create: over quota", "create: overloaded",
    "create: suspended", "create: unavailable", "end run: conflict", "end run: done", "fork: conflict", "fork: done", "fork: failed",
    "fork: gone", "fork: illegal ttl", "fork: over budget", "fork: over quota", "fork: overloaded", "fork: suspended",
    "fork: unavailable", "paid by credit", "queued", "refused by the host's admission", "refused by the host's disk",
    "refused by the host's host_spend_cap_micros", "refused by the host's max_desktops",
    "refused by the host's max_fork_copies", "refused by the host's max_states", "refused by the host's memory",
    "refused by the key's max_live_computers", "refused by the key's starts_per_day",
    "refused by the key's vcpu_seconds_per_day", "refused by the key's vcpu_seconds_per_month",
    "refused by the workspace's max_live_computers", "refused by the workspace's max_parallel_runs",
    "refused by the workspace's max_run_episodes", "refused by the workspace's max_run_parallelism",
    "refused by the workspace's max_states", "refused by the workspace's max_ttl",
    "refused by the workspace's max_vcpus", "refused by the workspace's spend_cap_micros",
    "refused by the workspace's starts_per_day", "refused by the workspace's storage_bytes",
    "refused by the workspace's vcpu_seconds_per_day", "refused by the workspace's vcpu_seconds_per_month",
    "reset: conflict", "reset: done", "reset: failed", "reset: gone", "reset: overloaded", "reset: unavailable",
    "run: done", "run: illegal ttl", "run: not found", "run: over budget", "run: over quota", "run: suspended",
    "run: unavailable", "save: conflict", "save: done", "save: failed", "save: gone", "save: over quota",
    "save: overloaded", "save: unavailable", "revoke: done", "setting: done", "setting: forbidden", "setting: unavailable", "spend was compared",
    "survived a restart", "the clock stepped back", "the clock stepped forward", "verify: conflict", "verify: done",
    "verify: failed", "verify: gone", "verify: invalid", "verify: unavailable", "withdrawn",
    "world with: a month ended", "world with: desktop closed: budget", "world with: desktop closed: client",
    "world with: desktop closed: failure", "world with: desktop closed: idle", "world with: desktop closed: run",
    "world with: desktop closed: suspended", "world with: desktop closed: ttl", "world with: a clean copy", "world with: episode invalid: checker",
    "world with: episode invalid: guest", "world with: episode invalid: host", "world with: episode extra",
    "world with: episode retried", "world with: episode valid", "world with: job tried 1 times",
    "world with: job tried 2 times", "world with: job tried 3 times", "world with: job tried 4 times",
    "world with: run cancelled", "world with: run failed", "world with: run finished",
    "world with: state closed: client", "world with: state closed: failure", "world with: state closed: ttl",
    "close: unavailable", "end run: unavailable", "ended while the daemon was down: budget",
    "ended while the daemon was down: ttl", "refused by the workspace's desktop_disk_bytes", "world with: a capture",
    "world with: a task prepared again", "world with: frozen disk_limit", "world with: frozen host_disk",
    "world with: thawed again",
    "world with: warning at 70", "world with: warning at 90",
    "an allowance was used up", "out of network bytes", "refused by the workspace's max_network",
    "refused by the workspace's network_bytes_per_month", "run: conflict", "world with: network changed by client",
    "world with: network changed by max_network",
    "a name was published again", "delete image: conflict", "delete image: done", "delete image: forbidden",
    "delete image: not found", "publish: conflict", "publish: done", "publish: failed", "publish: gone",
    "publish: overloaded", "refused by the host's max_published", "world with: image closed: client",
    "world with: image closed: failure",
    "pause: conflict", "pause: done", "pause: failed", "pause: gone", "pause: over quota", "pause: overloaded",
    "pause: unavailable", "resume: conflict", "resume: done", "resume: failed", "resume: gone", "resume: over budget",
    "resume: over quota", "resume: overloaded", "resume: suspended", "resume: unavailable",
    "refused by the host's max_paused", "refused by the workspace's max_paused", "world with: paused by client",
    "world with: paused by idle", "world with: paused by shutdown", "world with: an idle desktop that ran on",
    "world with: too slow a shutdown", "world with: desktop closed: pause_ttl",
};
/* clang-format on */

static bool has_happened(const char *what)
{
    if (times_happened(what) == 0)
        fprintf(stderr, "never happened: %s\n", what);
    return times_happened(what) > 0;
}

bool everything_has_happened(void)
{
    bool has = true;
    for (size_t i = 0; i < ARRAY_LENGTH(outcomes); i++)
        has &= has_happened(outcomes[i]);
    for (const Action *action = client_actions; action->name; action++)
        has &= has_happened(action->name);
    for (const Action *action = operator_actions; action->name; action++)
        has &= has_happened(action->name);
    return has;
}
