import os
import signal

import pytest
from callers import past_events
from harness import at_once, pick, wait_until


def begin(client, *tasks, **body):
    tasks = [{"name": f"t{number}", "ttl": 300, **task} for number, task in enumerate(tasks)]
    return client.ok("POST", "/v1/runs", {"name": "run", "tasks": tasks, **body})["id"]


def episodes(client, run):
    return client.ok("GET", "/v1/episodes", run=run)["items"]


def verify(client, desktop, **body):
    return client.ok("POST", f"/v1/desktops/{desktop}/verify", body)


def test_runs_larger_than_the_room_go_in_waves_and_cost_what_the_ledger_says(team):
    team.set_limits(max_live_computers=2)
    counted = {"setup": "echo 0.25 >>~/n", "command": "echo 0.5 >>~/n", "verify": "awk '{s+=$1} END{print s}' ~user/n"}
    first = begin(team, counted, {"setup": "echo no disk >&2; exit 3", "command": "true"}, copies=3)
    second = begin(team, {"command": "false", "verify": "echo 0"}, {"command": "true", "verify": "echo done"})
    third = {"name": "r", "tasks": [{"name": "t"}]}
    assert team.refused(403, "quota_exceeded", "POST", "/v1/runs", third)["limit"] == "max_parallel_runs"

    run = team.wait_finished(first)
    assert pick(run, "status", "planned_episodes", "episodes", "verified_rewards") == ("finished", 6, 3, 3)
    assert [pick(task, "mean_reward", "failure") for task in run["tasks"]] == [
        (0.75, None),
        (None, "setup exited with status 3: no disk"),
    ]
    assert pick(run["cost"], "estimate_micros", "attempts") == (2 * 4 * 300 * 80, 3)
    assert pick(team.wait_finished(second), "valid_episodes", "verified_rewards", "mean_reward") == (1, 1, 0)
    assert {episode["invalid_reason"] for episode in episodes(team, second)} == {
        None,
        "the checker's last line is not a number: done",
    }
    usage = {item["run"]: item for item in team.ok("GET", "/v1/usage", group_by="run")["items"]}
    assert pick(usage[first], "amount_micros", "vcpu_seconds") == pick(run["cost"], "amount_micros", "vcpu_seconds")
    assert team.ids("states") == []
    wait_until(lambda: not team.leftovers(), "the runs have left nothing")


def test_workers_claim_each_copy_once(team):
    run = begin(team, {"setup": "echo 1 >~/ready", "verify": "cat ~user/ready"}, copies=3)

    def work():
        rewards = []
        while (answer := team.call("POST", f"/v1/runs/{run}/claim", {"wait": 100})).status_code != 204:
            assert pick(answer.json(), "run", "task") == (run, "t0")
            rewards.append(verify(team, answer.json()["id"])["reward"])
            team.close(answer.json()["id"])
        return rewards

    assert sum(at_once(work, work), []) == [1, 1, 1]
    assert pick(team.wait_finished(run), "status", "episodes") == ("finished", 3)


def test_run_without_tasks_groups_desktops_until_it_is_finished_or_idle(team):
    run, idle = begin(team), begin(team, idle_timeout=1)
    [copy] = team.fork(team.create(run=run))
    team.set_limits(max_run_parallelism=1)
    assert team.refused(403, "quota_exceeded", "POST", f"/v1/desktops/{copy}/fork", {"count": 2})["max"] == 1
    assert pick(team.ok("POST", f"/v1/runs/{run}/finish"), "status", "episodes") == ("finished", 2)
    assert pick(team.wait_closed(copy), "close_cause", "closed_reason") == ("run", f"run {run} ended")
    team.refused(409, "conflict", "DELETE", f"/v1/runs/{run}")
    assert team.wait_finished(idle, "cancelled")["ended_reason"] == "lease: idle 1 s"
    assert team.ids("runs") == [idle, run]


def test_suspension_cancels_a_run(team):
    run = begin(team, {"command": "sleep 200"})
    team.ok("PATCH", f"/v1/workspaces/{team.workspace}", {"suspended": True, "reason": "unpaid"})
    assert team.wait_finished(run, "cancelled")["ended_reason"] == "workspace suspended: unpaid"
    assert team.ids() == []


def test_lost_copy_is_retried_and_a_restart_scores_nothing_twice(unstarted):
    daemon = unstarted.start()
    daemon.set_limits(max_live_computers=1)
    run = begin(daemon, {"command": "sleep 3", "verify": "echo 1"}, copies=2)

    def await_attempt(number):
        # A listing shows a desktop running a moment before that is committed, and an event only afterwards. The first
        # desktop prepares the task.
        wait_until(lambda: len(past_events(daemon, "started")) == 1 + number, f"attempt {number} runs")
        assert daemon.ok("GET", f"/v1/runs/{run}")["cost"]["attempts"] == number
        assert [item["status"] for item in daemon.ok("GET", "/v1/desktops")["items"]] == ["running"]

    await_attempt(1)
    for pid in daemon.machine_pids():
        os.kill(pid, signal.SIGKILL)
    await_attempt(3)
    daemon.kill()
    daemon.start()
    assert pick(daemon.wait_finished(run), "status", "episodes", "verified_rewards") == ("finished", 2, 2)
    assert sorted(pick(episode, "retried", "valid") for episode in episodes(daemon, run)) == [
        *[(False, True)] * 2,
        *[(True, False)] * 2,
    ]


@pytest.mark.parametrize(
    ("task", "field"),
    [
        ({"comand": "x"}, "comand"),
        ({"ttl": "1h"}, "ttl"),
        ({"image": "a", "state": "b"}, "state"),
        ({"name": "one"}, "name"),
    ],
)
def test_mistake_names_the_task_and_the_field(daemon, task, field):
    second = {"name": "two", **task}
    error = daemon.call("POST", "/v1/runs", {"name": "r", "tasks": [{"name": "one"}, second]}).json()
    assert error["details"] == {"field": f"tasks[1].{field}"}
    assert error["message"].startswith(f'task "{second["name"]}"')


def test_refused_run_offers_smaller_ones(team):
    team.set_limits(max_run_episodes=4, vcpu_seconds_per_day=4 * 100 * 6)
    body = {"name": "r", "copies": 8, "tasks": [{"name": "a", "ttl": 100}, {"name": "b", "ttl": 100}]}
    [choice] = team.refused(403, "quota_exceeded", "POST", "/v1/runs", body)["choices"]
    assert choice["request"] == {**body, "copies": 2}
    team.call("POST", "/v1/runs", {**body, "tasks": [{"name": "a", "ttl": 100, "setup": "#" * 60000}]})
    assert ["choices" in event["details"] for event in past_events(team, "refused")] == [True, False]
    run = team.ok("POST", "/v1/runs", choice["request"])
    assert run["cost"]["estimate_micros"] == choice["estimate_micros"]
    assert team.ok("DELETE", f"/v1/runs/{run['id']}")["status"] == "cancelled"


def test_episode_is_scored_once_and_is_invalid_if_the_desktop_broke(team):
    desktop = team.create()
    team.ok("POST", "/v1/metrics/reset")
    scored = verify(team, desktop, command="echo noise; id -u")
    assert scored == {"valid": True, "reward": 0, "invalid_cause": None, "invalid_reason": None}

    for breakage, reason in [
        ("systemctl kill --signal=KILL deskd-xorg", "the display died"),
        ("choom -n 1000 sleep 100 & sleep 1; echo f >/proc/sysrq-trigger; wait", "the guest ran out of memory"),
        ("echo 20 >/proc/sys/kernel/threads-max", "the guest cannot start a process"),
    ]:
        team.ok("POST", f"/v1/desktops/{desktop}/reset")
        team.shell(desktop, breakage, user="root")
        assert verify(team, desktop, reward=1) == {
            "valid": False,
            "reward": None,
            "invalid_cause": "guest",
            "invalid_reason": f"the desktop broke: {reason}",
        }

    window = team.ok("GET", "/v1/metrics")
    assert pick(window, "episodes", "valid_episodes", "verified_rewards") == (4, 1, 1)
    assert window["desktop_seconds"] == window["wall_seconds"]
    assert (
        window["cost_per_verified_reward_micros"]
        == window["host_cost_micros"]
        == round(window["wall_seconds"] * 800 + 1e-6)
    )
    assert team.ok("GET", f"/v1/desktops/{desktop}/metrics")["episodes"] == 4
    assert team.ok("POST", "/v1/metrics/reset")["cost_per_valid_episode_micros"] is None


def test_an_unclaimed_runs_captures_are_charged_and_stop_at_the_limit(unstarted):
    daemon = unstarted.start()
    daemon.set_limits(max_states=0, storage_bytes=1_000_000)
    body = {"name": "hoard", "idle_timeout": 10**9, "tasks": [{"name": name} for name in "abc"]}
    run = daemon.ok("POST", "/v1/runs", body)["id"]
    wait_until(lambda: daemon.ids(status="closed") and not daemon.ids(), "the preparations have ended")
    wait_until(lambda: len(list(daemon.root.glob("snapshots/*"))) == 1, "one capture is kept")
    stored = daemon.ok("GET", "/v1/limits")["used"]["storage_bytes"]
    assert stored > 1_000_000
    assert daemon.refused(403, "quota_exceeded", "POST", "/v1/runs", body)["limit"] == "storage_bytes"

    daemon.kill()
    daemon.start()
    assert daemon.ok("GET", "/v1/limits")["used"]["storage_bytes"] == stored
    for _ in "abc":
        daemon.close(daemon.ok("POST", f"/v1/runs/{run}/claim", {"wait": 120})["id"])
    record = daemon.wait_finished(run)
    assert daemon.ok("GET", "/v1/limits")["used"]["storage_bytes"] == 0
    rows = daemon.audit_books()
    assert len({row["resource"] for row in rows if row["kind"] == "capture"}) == 3
    assert record["cost"]["amount_micros"] == sum(row["amount_micros"] for row in rows)
