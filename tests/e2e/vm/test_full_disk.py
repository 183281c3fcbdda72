import ctypes
import os
import subprocess
import time
from contextlib import suppress

import pytest
from harness import wait_until

CLONE_NEWNS = 0x20000


@pytest.fixture
def cramped(unstarted):
    """A daemon on a small disk, mounted where only this process and its children see it."""
    assert ctypes.CDLL(None).unshare(CLONE_NEWNS) == 0
    subprocess.run(["mount", "--make-rslave", "/"], check=True)
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=256m,mode=711", "small", unstarted.root], check=True)
    try:
        unstarted.configure(min_free_disk_mib=0)
        yield unstarted.start()
        unstarted.clean_up()
    finally:
        unstarted.process = None
        subprocess.run(["umount", "--lazy", unstarted.root], check=True)


def fill(folder, leaving=0):
    disk = os.statvfs(folder)
    with open(folder / "filler", "ab", buffering=0) as filler, suppress(OSError):  # it may be full already
        filler.write(bytes(disk.f_bavail * disk.f_frsize - leaving))


def test_a_full_disk_fails_a_save_while_the_rest_goes_on(cramped):
    daemon = cramped
    writer, bystander = daemon.create(), daemon.create()
    daemon.shell(writer, "head -c 8M /dev/urandom >/dev/shm/file")

    fill(daemon.root, leaving=4 << 20)
    answer = daemon.call("POST", f"/v1/desktops/{writer}/save")
    assert answer.status_code == 429, answer.text
    assert answer.json()["details"]["limit"] == "disk"
    assert daemon.ids("states") == []
    wait_until(lambda: not list(daemon.root.glob("snapshots/*")), "the half-written state is removed")

    assert daemon.shell(bystander, "hostname") == bystander
    daemon.audited_rows(daemon.close(writer))

    # Now even the space that the database held in reserve is taken.
    wait_until(lambda: len(list(daemon.root.glob("machines/*"))) == 1, "the writer's disk is removed")
    fill(daemon.root)
    closed = daemon.close(bystander)
    wait_until(lambda: not daemon.machine_pids(), "its machine has ended")
    items = daemon.ok("GET", "/v1/usage", group_by="resource")["items"]
    [counted] = [item["amount_micros"] for item in items if item["resource"] == bystander]

    (daemon.root / "filler").unlink()
    wait_until(lambda: daemon.ok("GET", "/v1/health")["status"] == "ok", "the database can be written")
    assert sum(row["amount_micros"] for row in daemon.audited_rows(closed)) == counted
    daemon.save(daemon.create())


def test_a_full_disk_under_the_database_stops_starts_but_no_lease_and_loses_no_second(cramped):
    daemon = cramped
    desktop = daemon.create()
    daemon.close_soon(desktop, seconds=5)

    def commits_fail():
        fill(daemon.root)  # again, once the reserve is given up
        return daemon.call("PATCH", f"/v1/desktops/{desktop}", {"labels": {"at": str(time.time())}}).status_code == 503

    wait_until(commits_fail, "a change cannot be recorded", every=0)
    assert not (daemon.root / "deskd.db-ballast").exists()
    assert daemon.call("GET", "/v1/health").json()["status"] == "degraded"
    daemon.refused(503, "unavailable", "POST", "/v1/desktops")
    closed = daemon.wait_closed(desktop)
    assert closed["close_cause"] == "ttl"
    wait_until(lambda: not daemon.machine_pids(), "its machine has ended")

    (daemon.root / "filler").unlink()
    wait_until(lambda: daemon.ok("GET", "/v1/health")["status"] == "ok", "the database can be written")
    daemon.audited_rows(closed)
