"""A paused desktop loses nothing, takes no slot, and wakes once."""

import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from harness import ms, pick, wait_until
from inside import Inside

IDENTITY = "hostname; cat /etc/machine-id /proc/sys/kernel/random/boot_id"
MARK = "echo kept >/dev/shm/mark"


def is_whole(daemon, desktop):
    return daemon.shell(desktop, "cat /dev/shm/mark") == "kept"


def test_five_rounds_keep_unsynced_files_unsaved_text_and_the_time(team):
    desktop = team.create(on_idle="pause")
    inside = Inside(team, desktop)
    identity = inside.shell(IDENTITY)
    inside.act({"action": "type", "text": "echo >/tmp/typed"})
    for number in range(5):
        inside.shell(f"echo {number} >>unsynced")
        inside.act({"action": "type", "text": f" {number}"})
        if number % 2:
            team.ok("PATCH", inside.route, {"idle_timeout": 1})
            team.wait_for_status(desktop, "paused")
            paused = team.ok("PATCH", inside.route, {"idle_timeout": 600})
        else:
            paused = team.pause(desktop)
        assert pick(paused, "status", "pause_cause") == ("paused", "idle" if number % 2 else "client")
        wait_until(lambda: not team.machine_pids(), "its QEMU has ended")
        if number == 0:
            time.sleep(3)  # for the guest's clock to fall behind
        if number < 3:
            assert pick(team.resume(desktop), "status", "pause_cause", "paused_at") == ("running", None, None)

        before = time.time()
        assert before - 1 < float(inside.shell("date +%s.%N")) < time.time() + 1
    inside.act({"action": "key", "text": "Return"})
    inside.wait_for_text("/tmp/typed", "0 1 2 3 4\n")
    assert inside.shell("cat unsynced").split() == list("01234")
    assert inside.shell(IDENTITY) == identity

    closed = team.close(desktop)
    rows = team.audited_rows(closed)
    paused_ms = sum(row["milliseconds"] for row in rows if row["kind"] == "pause")
    assert paused_ms == round(closed["paused_seconds"] * 1000) > 3000
    assert ms(closed["expires_at"]) == ms(closed["created_at"]) + paused_ms + closed["ttl"] * 1000
    assert team.ok("GET", "/v1/usage")["total"]["paused_seconds"] == closed["paused_seconds"]
    assert [event["type"] for event in team.items("/v1/events", follow="false")].count("resumed") == 5
    wait_until(lambda: not team.leftovers(), "nothing is left")


def test_only_what_needs_the_machine_wakes_it(team):
    desktop = team.create()
    route = f"/v1/desktops/{desktop}"
    with ThreadPoolExecutor() as pool:
        running = pool.submit(team.call, "POST", f"{route}/exec", {"command": "touch /tmp/began; sleep 600"})
        wait_until(lambda: team.execute(desktop, command="test -e /tmp/began")["exit_code"] == 0, "it runs")
        paused = team.pause(desktop)
        assert (running.result().status_code, "paus" in running.result().text) == (409, True)

    used = team.ok("GET", "/v1/limits")["used"]
    assert pick(used, "max_live_computers", "max_states", "max_paused") == (0, 0, 1)
    assert used["storage_bytes"] == paused["disk_bytes"] > 0
    assert team.ids() == [desktop]
    assert team.refused(409, "conflict", "GET", f"{route}/screenshot", touch="false") == {"status": "paused"}
    team.refused(400, "invalid_request", "POST", f"{route}/exec", {"comand": "true"})
    assert team.items(f"{route}/connections") == []
    for record in (team.ok("GET", route), team.pause(desktop), team.ok("PATCH", route, {"extend_by": 5})):
        assert pick(record, "status", "paused_at") == ("paused", paused["paused_at"])

    # A link's input is use.
    link = team.ok("POST", f"{route}/grants", {"control": True})["token"]
    assert team.http.get(f"/v1/view/{link}/frame").status_code == 409
    assert team.http.post(f"/v1/view/{link}/actions", json={"actions": [{"action": "key", "text": "a"}]}).is_success
    team.pause(desktop)
    assert Inside(team, desktop).put("/tmp/upload", b"x" * 300_000).json()["size_bytes"] == 300_000


def test_ten_commands_at_once_start_one_qemu_and_no_pause_undoes_a_resume(unstarted):
    daemon = unstarted.start()
    desktop = daemon.create()
    daemon.pause(desktop)
    wait_until(lambda: not daemon.machine_folders(), "its machine is gone")
    assert daemon.qemu_pids() + daemon.gateway_pids() == []

    folders = set()
    with ThreadPoolExecutor(10) as pool:
        commands = [pool.submit(daemon.shell, desktop, f"echo {number} >>/tmp/ran") for number in range(10)]
        wait_until(lambda: folders.update(daemon.machine_folders()) or all(c.done() for c in commands), "all have run")
    assert [command.result() for command in commands] == [""] * 10
    assert sorted(daemon.shell(desktop, "cat /tmp/ran").split()) == list("0123456789")
    assert len(folders) == 1

    daemon.pause(desktop)
    with ThreadPoolExecutor() as pool:
        resuming = pool.submit(daemon.resume, desktop)
        daemon.wait_for_status(desktop, "resuming")
        daemon.refused(409, "conflict", "POST", f"/v1/desktops/{desktop}/pause")
    assert resuming.result()["status"] == daemon.record(desktop)["status"] == "running"


def test_a_resume_that_fails_leaves_it_paused_and_whole(unstarted):
    unstarted.configure(max_desktops=1)
    daemon = unstarted.start()
    spare = daemon.create()
    daemon.pause(spare)
    desktop = daemon.create()
    resume = f"/v1/desktops/{desktop}/resume"
    daemon.shell(desktop, MARK)
    daemon.pause(desktop)

    other = daemon.create()
    assert daemon.refused(429, "overloaded", "POST", resume)["limit"] == "max_desktops"
    daemon.refused(429, "overloaded", "POST", f"/v1/desktops/{desktop}/exec", {"command": "true"})
    assert daemon.close(spare)["close_cause"] == "client"

    daemon.set_limits(spend_cap_micros=1)
    assert daemon.wait_closed(other)["close_cause"] == "budget"
    daemon.refused(403, "budget_exceeded", "POST", resume)
    daemon.set_limits(spend_cap_micros=None)

    with daemon.refusing("INSERT ON events WHEN new.type = 'resumed'"):
        daemon.refused(503, "unavailable", "POST", resume)
    assert daemon.record(desktop)["status"] == "paused"
    wait_until(lambda: not daemon.machine_folders(), "the machine that was not recorded is gone")
    daemon.await_database()

    with ThreadPoolExecutor() as pool:
        resuming = pool.submit(daemon.call, "POST", resume)
        wait_until(daemon.qemu_pids, "its QEMU is launched", every=0.005)
        daemon.kill()
    with pytest.raises(httpx.TransportError):
        resuming.result()
    daemon.start()
    assert daemon.record(desktop)["status"] == "paused"
    wait_until(lambda: not daemon.qemu_pids(), "the QEMU that was starting has ended")

    other = daemon.create()
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(daemon.resume, desktop, wait=120)
        wait_until(lambda: daemon.ok("GET", "/v1/health")["waiting"] == 1, "it waits for the slot")
        daemon.close(other)
    assert waiting.result()["status"] == "running"
    assert is_whole(daemon, desktop)
    daemon.close(desktop)
    daemon.audit_books()


def test_a_pause_ends_at_pause_ttl_and_a_lost_desktop_is_the_hosts_fault(team):
    team.set_limits(pause_ttl=1)
    paused = team.pause(team.create())
    closed = team.wait_closed(paused["id"])
    assert pick(closed, "close_cause", "closed_reason") == ("pause_ttl", "lease: pause_ttl 1 s")
    assert ms(closed["closed_at"]) == ms(paused["expires_at"]) == ms(paused["paused_at"]) + 1000

    lost = team.ok("DELETE", f"/v1/desktops/{team.create()}", lost="true")
    assert lost["close_cause"] == "failure"
    assert team.ok("GET", f"/v1/episodes/{lost['episode']}")["invalid_cause"] == "host"


def test_a_shutdown_pauses_what_fits_and_says_why_not_the_rest(unstarted):
    unstarted.configure(max_paused=1)
    daemon = unstarted.start()
    parent = daemon.create()
    daemon.shell(parent, MARK)
    [copy] = daemon.fork(parent, close_parent=True)
    daemon.shell(copy, "echo later >/dev/shm/mark")
    extra = daemon.create()
    daemon.stop()
    daemon.configure(max_pased=1)  # the config that was last accepted holds
    daemon.pause_all()
    daemon.configure(max_paused=1)
    assert daemon.qemu_pids() == []

    daemon.start()
    assert pick(daemon.record(copy), "status", "pause_cause") == ("paused", "shutdown")
    reason = daemon.wait_closed(extra)["closed_reason"]
    assert reason.startswith("failed: the host shut down, and it could not be paused") and "max_paused" in reason
    assert daemon.shell(copy, "cat /dev/shm/mark") == "later"
    daemon.pause(copy)
    daemon.ok("POST", f"/v1/desktops/{copy}/reset")
    assert is_whole(daemon, copy)
    assert "set_aside" not in daemon.ok("GET", "/v1/health")
