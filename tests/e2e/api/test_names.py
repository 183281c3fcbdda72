"""The audit and the usage report name keys and runs, also once those have ended."""

import csv
import re

import pytest
from callers import with_key, with_secret
from command_line import run
from harness import daemon_in_private_folder, pick


@pytest.fixture(scope="module")
def shared():
    with daemon_in_private_folder() as daemon:
        daemon.configure("[api]\nlisten = 127.0.0.1:0\n")
        yield daemon.start()


def sign_in(daemon, client):
    return daemon.ok("POST", "/v1/console/session", {"token": client.ok("POST", "/v1/console/links")["token"]})


def latest(client):
    return client.ok("GET", "/v1/audit", order="newest", limit=1)["items"][0]


def test_the_audit_names_whoever_signed_in_to_the_console(daemon, team):
    ann, unnamed = with_key(team, "owner", name="ann"), with_key(team, "owner")
    for count, (client, name, actor) in enumerate(
        [
            (ann, "ann", (ann.key, "ann")),
            (unnamed, unnamed.key, (unnamed.key, None)),
            (team, "the operator", ("operator", None)),
        ]
    ):
        key = sign_in(daemon, client)
        assert key["name"] == f"console of {name}"
        console = with_secret(daemon, key["secret"])
        console.ok("PATCH", "/v1/limits", {"max_states": count}, workspace=team.workspace)
        console.ok("DELETE", "/v1/console/session")
        entry = [each for each in ann.items("/v1/audit") if each["action"] == "limits.set"][-1]
        assert pick(entry, "actor", "actor_name", "console") == (*actor, key["id"])
    assert re.search(rf"{ann.key} \(ann\) +key.revoke +k-\w+ \(console of ann\)", run(team, "audit"))


def test_a_tenant_is_not_told_the_name_of_an_operators_key(daemon, team):
    with_key(daemon, "operator", name="night shift").ok(
        "PATCH", "/v1/limits", {"max_states": 1}, workspace=team.workspace
    )
    assert latest(team)["actor_name"] == "night shift"
    names = [entry["actor_name"] for entry in with_key(team, "owner").items("/v1/audit")]
    assert "operator" in names and "night shift" not in names


def test_a_revocation_tells_of_its_runs_and_usage_keeps_their_names(team):
    trainer = with_key(team, name="=trainer")
    first, _, done = (trainer.ok("POST", "/v1/runs", {"name": name})["id"] for name in ("nightly", "other", "done"))
    trainer.ok("DELETE", f"/v1/runs/{done}")
    trainer.create(run=first)
    assert [key["running_runs"] for key in team.items("/v1/keys") if key["id"] == trainer.key] == [2]
    assert "cancelled 2 runs" in team.deskctl("keys", "revoke", trainer.key).stderr
    entry = latest(team)
    assert (entry["subject_name"], entry["changes"]["cancelled_runs"]["new"]) == ("=trainer", 2)

    [item] = with_key(team).ok("GET", "/v1/usage", group_by="key,run")["items"]
    assert pick(item, "key", "key_name", "run", "run_name") == (trainer.key, "=trainer", first, "nightly")
    assert re.search(f"{trainer.key} +=trainer +{first} +nightly", run(team, "usage", "--group-by", "key,run"))
    titles, row = csv.reader(run(team, "usage", "--group-by", "key", "--csv").splitlines())
    assert (titles[-1], row[-1]) == ("key_name", "'=trainer")


def test_deskctl_shows_the_smallest_change(daemon, team):
    daemon.ok("PATCH", "/v1/prices", {"state_hour_micros": 1201, "vcpu_second_nanos": 18_001})
    assert "$0.000018 -> $0.000018001" in run(daemon, "audit") and "-> $0.001201" in run(daemon, "audit")
    for size in (2**30 + 1, 2**30 + 2):
        team.set_limits(storage_bytes=size)
    assert "1073741825 -> 1073741826" in run(team, "audit")
