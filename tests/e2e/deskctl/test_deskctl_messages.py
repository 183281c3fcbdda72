"""deskctl speaks in the flags and units that were typed."""

import json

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
