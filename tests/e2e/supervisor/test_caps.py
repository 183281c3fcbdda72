"""Counts, of a workspace and of the host, hold exactly however many ask at once."""

import signal
from collections import Counter

from harness import at_once, pick, wait_until


def statuses(client, paths):
    answers = at_once(*(lambda path=path: client.call("POST", path) for path in paths))
    return Counter(answer.status_code for answer in answers)


def test_the_defaults(daemon, team):
    expected = {
        "max_live_computers": 10,
        "max_states": None,
        "default_ttl": 3600,
        "max_ttl": 14400,
        "ttl_over_max": "cap",
        "spend_cap_micros": None,
        "spend_period": "month",
    }
    assert expected.items() <= team.ok("GET", "/v1/limits")["limits"].items()
    assert pick(daemon.ok("GET", "/v1/host"), "max_desktops", "max_states", "max_fork_copies") == (10, 5, 8)
    details = team.refused(403, "quota_exceeded", "POST", "/v1/images/default/fork", {"count": 9})
    assert pick(details, "level", "limit", "max", "requested") == ("host", "max_fork_copies", 8, 9)


def test_ten_creates_and_forks_at_once_make_exactly_the_workspace_limit(daemon, team):
    team.set_limits(max_live_computers=3)
    parent = team.create()
    fork = f"/v1/desktops/{parent}/fork"
    details = team.refused(403, "quota_exceeded", "POST", fork, {"count": 3})
    assert pick(details, "level", "limit", "max", "used", "requested") == ("workspace", "max_live_computers", 3, 1, 3)

    assert statuses(team, ["/v1/desktops", fork] * 5) == {201: 2, 403: 8}
    assert len(team.ids(status="all")) == 3

    assert team.set_limits(max_live_computers=0)["used"]["max_live_computers"] == 3
    assert len(team.ids()) == 3
    assert daemon.ok("GET", "/v1/limits")["limits"]["max_live_computers"] == 10

    team.set_limits(max_states=1)
    assert statuses(team, [f"/v1/desktops/{parent}/save"] * 4) == {201: 1, 403: 3}


def test_host_caps_span_workspaces_and_follow_a_reload(unstarted):
    unstarted.configure(max_desktops=3, max_states=2)
    daemon = unstarted.start()
    team = daemon.new_workspace("team")
    parent = team.create()

    assert statuses(daemon, ["/v1/desktops"] * 10) == {201: 2, 429: 8}
    assert statuses(team, [f"/v1/desktops/{parent}/save"] * 6) == {201: 2, 429: 4}
    assert team.refused(429, "overloaded", "POST", f"/v1/desktops/{parent}/fork")["limit"] == "max_desktops"
    assert team.refused(429, "overloaded", "POST", f"/v1/desktops/{parent}/save")["limit"] == "max_states"
    assert team.refused(403, "quota_exceeded", "POST", f"/v1/desktops/{parent}/fork", {"count": 4})["level"] == "host"
    assert len(daemon.ids(status="all")) == 2
    assert len(daemon.machine_pids()) == 3
    assert daemon.deskctl("create").returncode == 4

    daemon.close(daemon.ids()[0])
    team.refused(429, "overloaded", "POST", f"/v1/desktops/{parent}/fork", {"count": 2})
    team.fork(parent)

    daemon.configure(max_desktops=1)
    daemon.process.send_signal(signal.SIGHUP)
    wait_until(lambda: daemon.ok("GET", "/v1/health")["capacity"] == {"live": 3, "max": 1}, "the new cap applies")

    daemon.configure(max_desktops="many")
    refused = daemon.deskctl("reload")
    assert refused.returncode == 1
    assert "line 4: max_desktops" in refused.stderr
    assert daemon.ok("GET", "/v1/health")["capacity"] == {"live": 3, "max": 1}

    for short_of in ("memory", "disk"):
        daemon.configure(**{f"min_free_{short_of}_mib": 2**31 - 1})
        assert daemon.deskctl("reload").returncode == 0
        assert daemon.refused(429, "overloaded", "POST", "/v1/desktops")["limit"] == short_of
