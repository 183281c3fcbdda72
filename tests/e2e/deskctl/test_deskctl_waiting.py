"""What a tenant is told of waits, stops and prices. The host is short of memory, so nothing here starts."""

import json
import re

import pytest
from callers import with_key
from command_line import answer, in_background, new_key, run
from harness import daemon_in_private_folder, pick, wait_until
from sdk import connect

NO_MEMORY = "free memory on the host"


@pytest.fixture(scope="module")
def shared():
    with daemon_in_private_folder() as daemon:
        daemon.configure(min_free_memory_mib=10**6)
        yield daemon.start()


def test_a_queued_start_says_what_it_waits_for_and_only_its_workspace_sees_it(daemon, team):
    member, stranger = new_key(team), with_key(daemon.new_workspace("stranger"))
    with in_background(team, "fork", "default", "-n", "2", "--wait", "10m", env=member) as starting:
        assert starting.stderr.readline() == f"deskctl: waiting for {NO_MEMORY}\n"
        assert re.search(rf"{team.workspace} +default +2 .* {NO_MEMORY}$", run(team, "queue", env=member))
        with connect(team) as client:
            [queued] = client.queue()
            assert client.queue(source="other") == client.queue(idempotency_key="other") == []
        assert pick(queued, "waiting_cause", "resumes", "priority") == ("host_room", False, "interactive")
        assert daemon.ok("GET", "/v1/queue")["items"] == [queued]
        assert stranger.ok("GET", "/v1/queue")["items"] == []
    wait_until(lambda: not team.items("/v1/queue"), "the start leaves the queue")


def test_a_waiting_run_says_so_wherever_it_is_shown(team, tmp_path):
    (tmp_path / "tasks.json").write_text(json.dumps({"tasks": [{"name": "claimed"}]}))
    id = run(team, "run", tmp_path / "tasks.json", "--detach")
    assert f"Waiting for:  {NO_MEMORY}\n" in run(team, "run", "show", id)
    assert run(team, "runs").endswith(NO_MEMORY)
    for verb in (("watch", id), ("claim", id, "--wait", "10m")):
        with in_background(team, "run", *verb) as waiting:
            assert waiting.stderr.readline().endswith(f"waiting for {NO_MEMORY}\n")
    assert pick(answer(team, "run", "cancel", id), "waiting_cause", "waiting_reason") == (None, None)


def test_a_tenant_learns_that_admission_is_stopped_and_why(daemon, team):
    member = new_key(team)
    run(daemon, "switches", "set", "--admission", "none", "--reason", "new kernel")
    run(daemon, "switches", "set", "--spend-cap", "900", "--reason", "acme overspends")
    told = "the operator has stopped new starts (new kernel). Live desktops run on."
    for verb in ("status", "limits", "events"):
        shown = run(team, verb, env=member)
        assert told in shown and "acme" not in shown
    assert told in team.deskctl("create", env=member).stderr
    run(daemon, "switches", "set", "--admission", "all", "--spend-cap", "none", "--reason", "done")
    assert answer(team, "status", env=member)["stops"] == []


def test_a_tenant_learns_of_new_prices_but_not_of_the_same_ones(daemon, team):
    member = new_key(team)
    assert "nothing changed" in daemon.deskctl("prices", "set", "--state-hour", "0.0012").stderr
    assert "Prices changed" not in run(team, "limits", env=member)
    assert daemon.deskctl("prices", "set", "--state-hour", "0.001201").stderr == ""
    assert "Prices changed" in run(team, "limits", env=member)
    assert re.findall("prices_changed +(.*)", run(team, "events", env=member)) == ["price_version=2"]
    assert re.search(r"1 .* \$0.0012 .*\n +2 .* \$0.001201 ", run(team, "prices", "--history", env=member))
    with connect(team) as client:
        assert client.price_versions() == [client.prices(1), client.prices()]
    newest = team.ok("GET", "/v1/price-versions", order="newest", limit=1)
    older = team.ok("GET", "/v1/price-versions", order="newest", after=newest["next"])
    assert [each["version"] for each in newest["items"] + older["items"]] == [2, 1]


def test_a_cap_and_a_ceiling_are_shown_with_their_periods(daemon, team):
    ceiling = ("--ceiling", "spend_cap=50", "--ceiling", "spend_period=day")
    run(daemon, "workspace", "set", team.workspace, *ceiling, "--reason", "trial")
    changed = team.deskctl("limits", "set", "spend_cap=60", env=new_key(team, "--role", "owner"))
    assert changed.stderr == "" and re.search(r"\$60.00 a month +\$50.00 a day", changed.stdout)
    assert "$0.00 of this month's spend cap of $60.00" in changed.stdout
    assert "$0.00 of this day's spend ceiling of $50.00" in changed.stdout
