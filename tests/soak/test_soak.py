"""One daemon lives through many desktops and grows in nothing but its database."""

import os
import re
import time
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness")

from harness import at_once, daemon_in_private_folder, wait_until  # noqa: E402

LIFECYCLES = int(os.environ.get("DESKD_TEST_LIFECYCLES", "1000"))
SAMPLES = 10
LIFECYCLES_PER_ROUND = 10
SPARES = 2
# Each of SQLite's three connections caches up to 2 MiB of the database as that grows.
MEMORY_SLACK_KIB = 3 * 2048
# Threads start on demand, up to a bound: 8 for deskd's files, and libvirt's own.
THREAD_SLACK = 8


def live_briefly(daemon):
    desktop = daemon.create()
    assert daemon.shell(desktop, "echo $HOSTNAME") == desktop
    daemon.close(desktop)


def live_fully(daemon, number):
    """Three lifecycles, which between them use every kind of thing that a desktop can hold."""
    parent = daemon.ok("POST", "/v1/desktops", {"labels": {"n": str(number)}}, {"Idempotency-Key": str(number)})["id"]
    route = f"/v1/desktops/{parent}"
    assert daemon.http.put(f"{route}/files?path=/dev/shm/note", content=str(number)).is_success
    daemon.ok("POST", f"{route}/actions", {"actions": [{"type": "move", "x": 5, "y": 5}], "screenshot": False})
    daemon.ok("POST", f"{route}/grants")
    daemon.ok("PATCH", route, {"network": {"allow": ["a.test"]}})
    daemon.shell(parent, "! getent hosts refused.test")
    assert daemon.items(f"{route}/connections")[0]["code"] == "no_rule"
    assert daemon.call("GET", f"{route}/screenshot").is_success
    state = daemon.save(parent)
    [copy] = daemon.fork(parent)
    daemon.close_soon(parent, seconds=1.1)
    [heir] = daemon.fork(state)
    daemon.ok("DELETE", f"/v1/states/{state}")
    daemon.ok("POST", f"/v1/desktops/{copy}/reset")
    for desktop in (copy, heir):
        assert daemon.http.get(f"/v1/desktops/{desktop}/files?path=/dev/shm/note").text == str(number)
        daemon.close(desktop)
    assert daemon.wait_closed(parent)["close_cause"] == "ttl"
    daemon.ok("GET", "/v1/usage", group_by="day")


def live_a_round(daemon, number):
    at_once(
        lambda: live_fully(daemon, number),
        lambda: [live_briefly(daemon) for _ in range(2)],
        lambda: [live_briefly(daemon) for _ in range(3)],
    )
    # The pool mirrors the last starts, and a restored spare holds a socket that a blank one does not.
    for _ in range(SPARES):
        live_briefly(daemon)


def count(daemon):
    process = Path(f"/proc/{daemon.process.pid}")
    threads = list((process / "task").iterdir())
    return {
        "descriptors": len(list((process / "fd").iterdir())),
        "threads": len(threads),
        "processes": len(daemon.commands()),
        "children": sum(len((thread / "children").read_text().split()) for thread in threads),
        "files": len(daemon.files()),
    }


def measure(daemon):
    """Waits until the closed desktops are cleared away and the spares are made."""
    readings = []

    def is_still():
        time.sleep(0.25)
        try:
            has_only_spares = len(daemon.qemu_pids()) == len(daemon.gateway_pids()) == SPARES
            readings.append(has_only_spares and not daemon.leftovers() and count(daemon))
        except FileNotFoundError:  # a thread has ended
            return False
        return readings[-4:] == [readings[-1]] * 4 and readings[-1]

    counts = wait_until(is_still, "the daemon is at rest")
    status = Path(f"/proc/{daemon.process.pid}/status").read_text()
    database = sum(path.stat().st_size for path in daemon.root.glob("deskd.db"))
    return {**counts, "memory_kib": int(re.search(r"RssAnon:\s*(\d+)", status)[1]), "database_kib": database >> 10}


def test_many_lifecycles_leave_nothing_behind():
    rounds = LIFECYCLES // LIFECYCLES_PER_ROUND
    with daemon_in_private_folder() as daemon:
        daemon.configure(spares=SPARES)
        daemon.start()
        samples = []
        for number in range(1, rounds + 1):
            live_a_round(daemon, number)
            if number % max(1, rounds // SAMPLES) == 0:
                samples.append(measure(daemon))
                print(f"after {number * LIFECYCLES_PER_ROUND}: {samples[-1]}")

        assert len(daemon.items("/v1/desktops", status="closed")) == rounds * LIFECYCLES_PER_ROUND
        print(f"{len(daemon.audit_books())} ledger rows tile every life")
        assert not re.findall("^(?:warning|error): .*", daemon.log.read_text(), re.MULTILINE)

    slack = {"memory_kib": MEMORY_SLACK_KIB, "threads": THREAD_SLACK}
    for name in ("descriptors", "processes", "children", "files", "threads", "memory_kib"):
        values = [sample[name] for sample in samples]
        assert values[-1] <= values[0] + slack.get(name, 0), name
