"""Stopping or killing the daemon loses no desktop, lease, state or second."""

import os
import signal
import sqlite3
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from harness import ms, pick, wait_until

LEASE = "id", "status", "created_at", "expires_at", "idle_timeout", "labels"


def start_stranger(root):
    """Starts somebody else's domain on the daemon's own driver, and returns its pid."""
    domain = root / "stranger.xml"
    domain.touch(0o600)
    domain.write_text(
        "<domain type='qemu'><name>stranger</name><memory unit='MiB'>32</memory>"
        "<os><type arch='x86_64'>hvm</type></os></domain>"
    )
    # If /dev/kvm works but is closed to QEMU's user, libvirt probes QEMU over and over. So virsh does not see it.
    script = '[ ! -e /dev/kvm ] || mount --bind "$1" /dev/kvm; exec virsh -c "$0" create --paused "$1"'
    subprocess.run(["unshare", "--mount", "sh", "-c", script, f"qemu:///embed?root={root}/lv", domain], check=True)
    return int((root / "lv/run/qemu/stranger.pid").read_text())


def test_a_stop_and_a_kill_lose_nothing(unstarted):
    daemon = unstarted.start()
    key = {"Idempotency-Key": "first"}
    created = daemon.ok("POST", "/v1/desktops", {"labels": {"a": "b"}}, key)
    desktop = created["id"]
    daemon.shell(desktop, "echo kept >/dev/shm/file")
    state = daemon.save(desktop)
    pids = daemon.machine_pids()

    for ttl, end in [(700, daemon.stop), (800, daemon.kill)]:
        daemon.set_limits(max_live_computers=ttl)
        extended = daemon.ok("PATCH", f"/v1/desktops/{desktop}", {"ttl": ttl})
        end()
        daemon.start()
        assert daemon.machine_pids() == pids
        assert pick(daemon.record(desktop), *LEASE) == pick(extended, *LEASE)
        assert daemon.ok("GET", "/v1/limits")["limits"]["max_live_computers"] == ttl
        assert daemon.ok("POST", "/v1/desktops", {"labels": {"a": "b"}}, key) == created
        assert daemon.shell(desktop, "cat /dev/shm/file") == "kept"

    for copy in daemon.fork(desktop) + daemon.fork(state):
        assert daemon.shell(copy, "cat /dev/shm/file") == "kept"
    daemon.audited_rows(daemon.close(desktop))
    daemon.audited_rows(daemon.ok("DELETE", f"/v1/states/{state}"))


def test_what_ended_while_the_daemon_was_down_is_closed_and_metered(unstarted):
    daemon = unstarted.start()
    lost = daemon.create()
    [lost_pid] = daemon.machine_pids()
    daemon.shell(lost, "echo kept >/dev/shm/file")
    state = daemon.save(lost)
    expired = daemon.create()
    expires_at_ms = ms(daemon.close_soon(expired)["expires_at"])
    daemon.kill()
    os.kill(lost_pid, signal.SIGKILL)
    lost_at_ms = time.time() * 1000
    wait_until(lambda: time.time() * 1000 > expires_at_ms + 500, "the lease has run out")
    daemon.start()

    records = [daemon.refused(410, "gone", "GET", f"/v1/desktops/{desktop}") for desktop in (lost, expired)]
    assert [record["close_cause"] for record in records] == ["failure", "ttl"]
    assert ms(records[0]["closed_at"]) <= lost_at_ms, "it costs only until it was last known alive"
    assert ms(records[1]["closed_at"]) == expires_at_ms, "it costs nothing past its lifetime"
    for record in records:
        daemon.audited_rows(record)
    wait_until(lambda: not daemon.machine_pids(), "no machine is left")
    assert daemon.shell(daemon.fork(state)[0], "cat /dev/shm/file") == "kept"


def test_a_kill_in_the_midst_of_a_fork_rolls_it_back_and_spares_a_stranger(unstarted):
    unstarted.root.parent.chmod(0o711)
    daemon = unstarted.start()
    parent = daemon.create()
    with ThreadPoolExecutor() as pool:
        pool.submit(daemon.fork, parent, 4)
        wait_until(lambda: len(daemon.machine_pids()) > 1, "the first copy is starting")
        daemon.kill()

    stranger = start_stranger(daemon.root)
    daemon.start()
    assert daemon.ids() == [parent]
    assert daemon.shell(parent, "hostname") == parent
    copies = daemon.ok("GET", "/v1/desktops", status="closed")["items"]
    assert [copy["close_cause"] for copy in copies] == ["failure"] * 4
    for copy in copies:
        daemon.audited_rows(copy)

    daemon.close(parent)
    wait_until(lambda: daemon.qemu_pids() == [stranger], "only the stranger's machine is left")
    os.kill(stranger, signal.SIGKILL)
    wait_until(lambda: not daemon.leftovers(), "nothing is left")


def test_a_failed_ledger_write_does_not_prolong_a_lease_and_is_made_later(unstarted):
    daemon = unstarted.start()
    desktop = daemon.create()
    with closing(sqlite3.connect(daemon.root / "deskd.db", isolation_level=None, timeout=30)) as database:
        database.execute("CREATE TRIGGER fault BEFORE INSERT ON ledger BEGIN SELECT raise(ABORT, 'a fault'); END")
        daemon.close(desktop)
        wait_until(lambda: not daemon.machine_pids(), "its machine has ended")
        wait_until(lambda: daemon.ok("GET", "/v1/health")["status"] == "degraded", "the fault shows")
        daemon.refused(503, "unavailable", "POST", "/v1/desktops")
        database.execute("DROP TRIGGER fault")

    daemon.await_database()
    daemon.kill()
    daemon.start()
    spent = sum(row["amount_micros"] for row in daemon.audited_rows(daemon.wait_closed(desktop)))
    assert daemon.ok("GET", "/v1/limits")["used"]["spend_cap_micros"] == spent
    assert daemon.ok("GET", "/v1/usage")["total"]["amount_micros"] == spent
