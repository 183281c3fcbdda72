import subprocess
from itertools import islice

from callers import following, with_key
from harness import REPO, pick

PROMTOOL = REPO / "build/promtool/usr/bin/promtool"


def test_events_come_live_and_resume_after_a_restart(unstarted):
    daemon = unstarted.start()
    team = daemon.new_workspace("team", max_live_computers=1)
    member = with_key(team)
    with following(member) as events:
        daemon.close(daemon.create())
        desktop = member.create()
        started = next(events)
    assert pick(started, "type", "resource", "key") == ("started", desktop, member.key)

    for _ in range(250):
        team.call("POST", "/v1/desktops")
    member.close(desktop)
    daemon.kill()
    daemon.start()
    with following(member, **{"Last-Event-ID": str(started["id"])}) as events:
        *refusals, closed = islice(events, 251)
    assert {event["code"] for event in refusals} == {"quota_exceeded"}
    assert pick(closed, "type", "close_cause", "closed_reason") == ("closed", "client", "closed by client")


def test_a_quiet_stream_has_a_heartbeat(team):
    with team.http.stream("GET", "/v1/events", params={"workspace": team.workspace}) as response:
        assert ": heartbeat" in response.iter_lines()


def test_metrics_pass_promtool(daemon, team):
    team.close(team.create())
    text = with_key(daemon, "metrics").call("GET", "/metrics").text
    check = subprocess.run([PROMTOOL, "check", "metrics"], input=text, capture_output=True, text=True)
    assert (check.returncode, check.stdout + check.stderr) == (0, "")
    assert f'deskd_desktop_closes_total{{workspace="{team.workspace}",cause="client"}} 1\n' in text
