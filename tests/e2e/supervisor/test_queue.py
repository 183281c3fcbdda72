from callers import FAST_RATES, past_events, send_unanswered, status_of, with_key
from harness import wait_until


def await_waiting(team, count):
    wait_until(lambda: team.ok("GET", "/v1/limits")["waiting"] == count, f"{count} starts wait")


def test_idle_workspace_goes_before_a_busy_ones_200_batch_requests(unstarted):
    unstarted.configure(FAST_RATES, max_desktops=2)
    daemon = unstarted.start()
    busy, idle = with_key(daemon.new_workspace("busy")), with_key(daemon.new_workspace("idle"))
    first, _ = busy.create(), busy.create()
    batch = [send_unanswered(busy, "/v1/desktops", {"wait": 100, "priority": "batch"}) for _ in range(200)]
    await_waiting(busy, 200)
    latecomer = send_unanswered(idle, "/v1/desktops", {"wait": 100})
    await_waiting(idle, 1)

    busy.close(first)
    assert status_of(latecomer) == 201
    await_waiting(busy, 200)
    for connection in batch[1:]:
        connection.close()
    await_waiting(busy, 1)
    daemon.stop()
    assert status_of(batch[0]) == 503


def test_refusal_comes_when_the_wait_is_up_and_limits_are_checked_again(team):
    team.set_limits(max_live_computers=1)
    desktop = team.create()
    assert team.refused(403, "quota_exceeded", "POST", "/v1/desktops", {"wait": 0.2})["limit"] == "max_live_computers"
    team.refused(403, "quota_exceeded", "POST", "/v1/images/default/fork", {"count": 2, "wait": 1000})
    assert len(past_events(team, "queued")) == 1

    fork = send_unanswered(team, f"/v1/desktops/{desktop}/fork", {"wait": 100})
    create = send_unanswered(team, "/v1/desktops", {"wait": 100})
    await_waiting(team, 2)
    team.set_limits(starts_per_day=1)
    team.close(desktop)
    assert (status_of(fork), status_of(create)) == (410, 403)
    assert team.ids() == []
