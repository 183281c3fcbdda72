"""deskctl speaks in the flags and units that were typed."""

import json
import os

import pytest
from command_line import new_key, run

CASES = {
    "prices set --state-hour 20000": "--state-hour must be at most $10,000.00.",
    "prices set --vcpu-second 2": "--vcpu-second must be at most $1.00.",
    "create --wait 8d": "--wait must be from 0 to 7 days.",
    "create --on-idle sleep": '--on-idle must be "close" or "pause".',
    "fork default --count 0": "--count must be at least 1.",
    "keys create --ttl 0": "--ttl must be at least 1 s.",
    "limits set pause_ttl=0": "pause_ttl must be at least 1 s.",
    "limits set spend_cap=9999999999": "spend_cap must be at most $9,007,199,254.740991.",
    "workspace set default --ceiling pause_ttl=0 --reason x": "--ceiling pause_ttl must be at least 1 s.",
    "usage --from 2026-02-01 --to 2026-01-01": "--to must not be before the start of the period.",
}


@pytest.mark.parametrize(("command", "message"), CASES.items())
def test_a_field_goes_by_its_flag(daemon, command, message):
    refused = daemon.deskctl(*command.split())
    assert (refused.returncode, refused.stderr) == (2, f"deskctl: {message}\n")


def test_a_limit_is_refused_in_words_and_programs_get_its_name(daemon, team):
    run(daemon, "workspace", "set", team.workspace, "--ceiling", "spend_cap=50", "--reason", "trial")
    owner = new_key(team, "--role", "owner")
    refused = team.deskctl("--json", "limits", "set", "spend_cap=60", env=owner)
    assert refused.stderr == (
        "deskctl: the spend cap cannot be $60.00: its ceiling is $50.00. Only the operator can raise that.\n"
    )
    details = json.loads(refused.stdout)["details"]
    assert (details["limit"], details["max"], details["requested"]) == ("spend_cap_micros", 50_000_000, 60_000_000)


def test_a_setting_that_changes_nothing_in_force_is_called_that(daemon, team):
    run(daemon, "workspace", "set", team.workspace, "--ceiling", "max_ttl=10m", "--reason", "trial")
    owner = new_key(team, "--role", "owner")
    lifted = team.deskctl("limits", "set", "max_ttl=none", "max_states=3", env=owner)
    assert lifted.stderr == "deskctl: the ceiling holds, so the max_ttl in force is 10m\n"
    assert team.deskctl("limits", "set", "max_ttl=5m", env=owner).stderr == ""


def typing(client, reply, *arguments):
    controller, terminal = os.openpty()
    with open(controller), open(terminal):
        os.write(controller, f"{reply}\n".encode())
        return client.deskctl(*arguments, stdin=terminal)


def test_only_at_a_terminal_a_spend_cap_that_is_reached_is_asked_about(daemon, team):
    team.ok("POST", "/v1/ledger/adjustments", {"amount_micros": 2 * 10**6, "reason": "r"})
    terms = ("workspace", "set", team.workspace, "--reason", "trial")
    for arguments, told in (
        (("limits", "set", "spend_cap=2"), "$2.00 is spent this month, which reaches a cap of $2.00"),
        (("limits", "set", "spend_cap=1", "spend_period=day"), "$2.00 is spent today"),
        ((*terms, "--ceiling", "spend_cap=0.01"), "reaches a cap of $0.01"),
    ):
        declined = typing(team, "", *arguments)
        assert declined.returncode == 1 and told in declined.stderr and "nothing was changed" in declined.stderr
    assert team.ok("GET", "/v1/limits")["spend_caps"] == []

    assert typing(team, "n", "limits", "set", "spend_cap=2.01").returncode == 0
    assert typing(daemon, "n", *terms, "--ceiling", "spend_cap=tier").returncode == 0
    assert typing(team, "y", "limits", "set", "spend_cap=1").returncode == 0
    assert team.ok("GET", "/v1/limits")["in_force"]["spend_cap_micros"] == 10**6
    run(team, "limits", "set", "spend_cap=none")
    run(team, "limits", "set", "spend_cap=1", input="n\n")


def test_a_run_says_that_its_tasks_lifetimes_were_cut(team, tmp_path):
    team.set_limits(max_ttl=600)
    tasks = [{"name": "long", "ttl": 601}, {"name": "short", "ttl": 600}, {"name": "usual"}]
    (tmp_path / "tasks.json").write_text(json.dumps({"tasks": tasks}))
    started = team.deskctl("run", tmp_path / "tasks.json", "--detach")
    run(team, "run", "cancel", started.stdout.strip())
    assert "the lifetime of 1 task was cut to 10m" in started.stderr
