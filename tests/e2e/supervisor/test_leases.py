"""Every way in which a desktop closes without being asked to."""

import os
import signal
import time

from harness import at_once, life_ms, ms, pick, wait_until


def test_the_lifetime_ends_a_busy_desktop(daemon, desktop):
    lease = daemon.close_soon(desktop)
    record = daemon.refused(410, "gone", "POST", f"/v1/desktops/{desktop}/exec", {"command": "sleep 50"})
    assert pick(record, "close_cause", "closed_reason") == ("ttl", f"lease: ttl {lease['ttl']} s")
    assert 0 <= ms(record["closed_at"]) - ms(lease["expires_at"]) <= 1000
    wait_until(lambda: not daemon.leftovers(), "its process and files are gone")


def test_a_request_in_progress_is_use_but_lists_and_reports_are_not(daemon):
    desktop = daemon.create(idle_timeout=2)
    began_ms = time.time() * 1000
    assert daemon.shell(desktop, "sleep 3; echo finished") == "finished"
    ended_ms = time.time() * 1000

    wait_until(lambda: daemon.ok("GET", "/v1/usage") and not daemon.ids(), "it closes though it is being listed")
    record = daemon.wait_closed(desktop)
    assert pick(record, "close_cause", "closed_reason") == ("idle", "lease: idle 2 s")
    assert began_ms + 2900 <= ms(record["last_used_at"]) <= ended_ms + 1000
    assert 2000 <= ms(record["closed_at"]) - ms(record["last_used_at"]) <= 3000


def test_only_a_new_ttl_moves_the_deadline(daemon):
    desktop = daemon.create(ttl=600, idle_timeout=-1)
    path = f"/v1/desktops/{desktop}"
    first = daemon.record(desktop)
    assert first["idle_timeout"] == 1800
    time.sleep(0.01)
    assert daemon.record(desktop) == first

    daemon.ok("GET", path)
    assert daemon.record(desktop)["last_used_at"] > first["last_used_at"]
    daemon.ok("PATCH", path, {"labels": {"seen": "yes"}, "idle_timeout": 90})
    assert pick(daemon.record(desktop), "expires_at", "idle_timeout") == (first["expires_at"], 90)
    assert ms(daemon.ok("PATCH", path, {"ttl": 700})["expires_at"]) == ms(first["created_at"]) + 700_000


def test_every_ttl_gives_a_finite_lifetime_or_is_refused(team):
    team.set_limits(default_ttl=500, max_ttl=1000)
    created = at_once(*(lambda ttl=ttl: team.create(ttl=ttl) for ttl in (0, -1, 2**31)))
    assert [team.record(desktop)["ttl"] for desktop in created] == [500, 500, 1000]
    path = f"/v1/desktops/{created[0]}"
    assert team.refused(400, "invalid_request", "POST", f"{path}/fork", {"ttl": 1e300}) == {"field": "ttl"}
    assert team.ok("PATCH", path, {"ttl": 2**63 - 1})["ttl"] == 1000

    team.set_limits(ttl_over_max="refuse")
    for method, target in [("POST", "/v1/desktops"), ("POST", f"{path}/fork"), ("PATCH", path)]:
        details = team.refused(403, "illegal_duration", method, target, {"ttl": 1001})
        assert pick(details, "level", "limit", "max", "requested") == ("workspace", "max_ttl", 1000, 1001)
    assert len(team.ids()) == 3


def test_the_spend_cap_closes_all_desktops_together_and_keeps_states(daemon, desktop, team):
    state = team.save(parent := team.create())
    family = [parent, *team.fork(parent, 7)]
    second_micros = 8 * 80
    cap = team.ok("GET", "/v1/usage")["total"]["amount_micros"] + 2 * second_micros
    team.set_limits(spend_cap_micros=cap, spend_period="day")

    records = [team.wait_closed(member) for member in family]
    assert {record["close_cause"] for record in records} == {"budget"}
    assert all(record["closed_reason"].startswith("budget: spend cap") for record in records)
    assert team.ids("states") == [state]
    assert daemon.ids() == [desktop]

    details = team.refused(403, "budget_exceeded", "POST", f"/v1/states/{state}/fork")
    assert pick(details, "level", "limit", "max") == ("workspace", "spend_cap_micros", cap)
    assert cap <= details["used"] <= cap + second_micros
    assert details["resets_at"].endswith("T00:00:00.000Z")

    team.ok("DELETE", f"/v1/states/{state}")
    reported = team.ok("GET", "/v1/usage")["total"]["amount_micros"]
    assert team.set_limits(spend_cap_micros=None)["used"]["spend_cap_micros"] == reported
    team.create()


def test_suspension_closes_desktops_and_refuses_new_ones_until_lifted(daemon, team):
    desktop = team.create()
    path = f"/v1/workspaces/{team.workspace}"
    daemon.ok("PATCH", path, {"suspended": True, "reason": "100% over <quota>"})
    record = team.refused(410, "gone", "GET", f"/v1/desktops/{desktop}")
    assert pick(record, "close_cause", "closed_reason") == ("suspended", "workspace suspended: 100% over <quota>")
    team.refused(403, "workspace_suspended", "POST", "/v1/desktops")
    daemon.ok("PATCH", path, {"suspended": False, "reason": "settled"})
    team.create()


def test_a_desktop_whose_qemu_dies_has_failed_and_is_metered(daemon):
    wait_until(lambda: not daemon.machine_pids(), "earlier desktops have ended")
    desktop = daemon.create()
    [pid] = daemon.machine_pids()
    os.kill(pid, signal.SIGKILL)
    record = daemon.wait_closed(desktop)
    assert record["close_cause"] == "failure"
    assert record["closed_reason"].startswith("failed: ")
    assert sum(row["milliseconds"] for row in daemon.audited_rows(record)) == life_ms(record) > 0


def test_a_desktop_that_powers_off_has_failed(daemon, desktop):
    daemon.call("POST", f"/v1/desktops/{desktop}/exec", {"command": "systemctl poweroff -ff", "user": "root"})
    assert daemon.wait_closed(desktop)["close_cause"] == "failure"
    wait_until(lambda: not daemon.leftovers(), "its process and files are gone")
