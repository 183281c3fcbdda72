"""What is kept of an episode, and how a run counts it."""

import pytest
from harness import pick


@pytest.mark.slow
def test_a_zero_can_be_traced_to_its_command_and_its_checker(daemon, team):
    checker = "echo looked >&2; echo 0"
    tasks = [
        {"name": "missing", "command": "echo before; no-such-agent", "verify": checker, "ttl": 120},
        {"name": "endless", "command": "seq 100000; sleep 999", "verify": checker, "ttl": 30},
    ]
    run = team.wait_finished(team.ok("POST", "/v1/runs", {"name": "zeros", "tasks": tasks})["id"])
    ids = {episode["task"]: episode["id"] for episode in team.items("/v1/episodes", run=run["id"])}
    missing, endless = (team.ok("GET", f"/v1/episodes/{ids[task['name']]}") for task in tasks)
    assert pick(missing["command"], "exit_code", "timed_out", "stdout") == (127, False, "before\n")
    assert "no-such-agent: command not found" in missing["command"]["stderr"]
    assert missing["checker"] == {"exit_code": 0, "timed_out": False, "stdout": "0\n", "stderr": "looked\n"}
    assert endless["command"]["timed_out"]
    assert endless["command"]["stdout"] == "".join(f"{n + 1}\n" for n in range(100_000))[-64 * 1024 :]

    report = team.deskctl("run", "show", run["id"]).stdout
    assert f'"missing": the command exited with status 127\n  deskctl episode show {missing["id"]}\n' in report
    assert '"endless": the command ran out of time' in report
    assert "no-such-agent: command not found" in team.deskctl("episode", "show", missing["id"]).stdout
    for absent in (missing["id"], 0, "x"):
        daemon.refused(404, "not_found", "GET", f"/v1/episodes/{absent}")


@pytest.mark.slow
def test_a_policy_that_makes_its_files_slow_cannot_blame_the_host(team):
    verify = {"command": "echo 0", "files": ["answer"]}
    tasks = [{"name": "slow", "command": "truncate -s 511M answer; sleep 999", "verify": verify, "ttl": 40}]
    team.wait_finished(team.ok("POST", "/v1/runs", {"name": "slow", "tasks": tasks})["id"])
    [episode] = team.items("/v1/episodes")
    assert pick(episode, "reward", "invalid_cause") in {(0, None), (None, "guest")}


def test_forks_and_resets_of_a_claimed_copy_are_counted_apart(team):
    tasks = [{"name": "task", "verify": "echo 1", "ttl": 300}]
    run = team.ok("POST", "/v1/runs", {"name": "two", "copies": 2, "tasks": tasks})["id"]
    first, second = (team.ok("POST", f"/v1/runs/{run}/claim", {"wait": 120}) for _ in range(2))
    team.shell(first["id"], "true")
    [fork] = team.fork(first["id"])
    for desktop in (first["id"], second["id"]):
        team.ok("POST", f"/v1/desktops/{desktop}/verify")
    team.ok("POST", f"/v1/desktops/{second['id']}/reset")
    for desktop in (fork, second["id"]):
        team.ok("POST", f"/v1/desktops/{desktop}/verify", {"reward": 0})
    for desktop in (fork, first["id"], second["id"]):
        team.close(desktop)

    record = team.wait_finished(run)
    for score in (record, *record["tasks"]):
        assert pick(score, "episodes", "mean_reward") == (2, 1)
        assert pick(score["extra"], "episodes", "mean_reward") == (2, 0)
    assert [pick(episode, "extra", "parent") for episode in team.items("/v1/episodes", run=run)] == [
        (False, None),
        (False, None),
        (True, {"episode": first["episode"], "step": 1}),
        (True, None),
    ]


def test_an_episode_from_a_state_names_the_moment_that_was_saved(daemon, desktop):
    origin = daemon.record(desktop)["episode"]
    for _ in range(2):
        daemon.shell(desktop, "true")
    state = daemon.save(desktop)
    daemon.shell(desktop, "true")
    assert pick(daemon.ok("GET", f"/v1/episodes/{origin}"), "steps", "ended_at", "parent") == (3, None, None)
    later = daemon.ok("POST", f"/v1/desktops/{desktop}/reset", {"state": state})["episode"]
    assert daemon.ok("GET", f"/v1/episodes/{later}")["parent"] == {"episode": origin, "step": 2}
