import ctypes
import hashlib
import os
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import pytest
from harness import BUILD, IMAGES, at_once, pick, wait_until
from inside import Inside
from recorded import Recorded

CLONE_NEWNS = 0x20000
MIB = 1 << 20


@contextmanager
def small_disk(folder, size_mib):
    """Mounts one where only this process and its children see it."""
    assert ctypes.CDLL(None).unshare(CLONE_NEWNS) == 0
    subprocess.run(["mount", "--make-rslave", "/"], check=True)
    subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={size_mib}m,mode=711", "small", folder], check=True)
    try:
        yield
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


@pytest.fixture
def cramped(unstarted, request):
    """A daemon on a small disk. The parameter has the MiB of its reserve, and of the room above that."""
    reserve_mib, room_mib = getattr(request, "param", (0, 384))
    with small_disk(unstarted.root, reserve_mib + room_mib):
        try:
            unstarted.configure(min_free_disk_mib=reserve_mib)
            yield unstarted.start()
            unstarted.clean_up()
        finally:
            unstarted.process = None


def free_bytes(folder):
    disk = os.statvfs(folder)
    return disk.f_bavail * disk.f_frsize


def fill(folder, leaving=0):
    with open(folder / "filler", "ab", buffering=0) as filler, suppress(OSError):  # it may be full already
        filler.write(bytes(max(0, free_bytes(folder) - leaving)))


def wait_for_cause(client, desktop, cause):
    """Returns the desktop's record once it is frozen for that cause, or with None, is not frozen."""
    wait_until(lambda: client.record(desktop)["frozen_cause"] == cause, f"{desktop} has the frozen_cause {cause}")
    return client.record(desktop)


def stored_sum(client, desktop, path):
    """Of what the disk holds, whatever the guest has in memory."""
    command = f"sync; echo 3 >/proc/sys/vm/drop_caches; md5sum <{path}"
    return client.shell(desktop, command, user="root").split()[0]


def overlay_times(daemon):
    return {path: path.stat().st_mtime_ns for path in daemon.root.glob("machines/*/overlay-*")}


def descriptors(daemon):
    return [fd for pid in daemon.qemu_pids() for fd in Path(f"/proc/{pid}/fd").iterdir()]


def event_types(client, desktop):
    return [event["type"] for event in client.items("/v1/events", follow="false") if event.get("resource") == desktop]


@pytest.mark.parametrize("cramped", [(128, 384)], indirect=True)
def test_a_guest_that_would_fill_the_disk_is_frozen_and_others_lose_nothing(cramped):
    daemon = cramped
    greedy, modest = daemon.new_workspace("greedy"), daemon.new_workspace("modest")
    writer, bystander = greedy.create(), modest.create()
    greedy.shell(writer, "dd if=/dev/zero of=~/big bs=1M count=1000 oflag=direct >/dev/null 2>&1 &")
    record = wait_for_cause(greedy, writer, "host_disk")
    assert record["status"] == "running" and record["frozen_at"] and "disk" in record["frozen_reason"]
    assert record["disk_bytes"] > 32 * MIB

    health = modest.ok("GET", "/v1/health")
    assert pick(health, "status", "frozen") == ("degraded", 1)
    assert "disk" in health["problem"] and writer not in health["problem"] and "greedy" not in health["problem"]
    assert "\ndeskd_frozen_desktops 1\n" in daemon.call("GET", "/metrics").text
    assert "frozen" in greedy.deskctl("list").stdout
    assert record["frozen_reason"] in greedy.deskctl("show", writer).stdout
    for answer in (
        greedy.call("POST", f"/v1/desktops/{writer}/exec", {"command": "true"}),
        greedy.call("POST", f"/v1/desktops/{writer}/actions", {"actions": [{"type": "screenshot"}]}),
        greedy.call("GET", f"/v1/desktops/{writer}/files", path="/etc/hostname"),
    ):
        assert not answer.is_success and "frozen" in answer.json()["message"], answer.text

    # Its screen can be read, for which its QEMU keeps nothing.
    def open_files():
        for _ in range(3):
            assert greedy.call("GET", f"/v1/desktops/{writer}/screenshot", settle=5).content.startswith(b"\x89PNG")
        return sum("deskd-output" in os.readlink(fd) for fd in descriptors(daemon))

    assert open_files() == open_files()
    assert free_bytes(daemon.root) >= 128 * MIB

    written = modest.shell(bystander, "head -c 30000000 /dev/urandom | tee /var/tmp/written | md5sum").split()[0]
    upload = os.urandom(8 * MIB)
    assert Inside(modest, bystander).put("/var/tmp/uploaded", upload, workspace="modest").is_success
    assert stored_sum(modest, bystander, "/var/tmp/written") == written
    assert stored_sum(modest, bystander, "/var/tmp/uploaded") == hashlib.md5(upload).hexdigest()

    # A reset gives its disk back, even from under the reserve.
    fill(daemon.root, leaving=100 * MIB)
    reset = greedy.ok("POST", f"/v1/desktops/{writer}/reset")
    assert pick(greedy.record(writer), "frozen_cause", "frozen_reason", "frozen_at") == (None, None, None), reset
    assert greedy.shell(writer, "ls ~/big || echo gone") == "gone"
    wait_until(lambda: daemon.ok("GET", "/v1/health")["status"] == "ok", "the host is well again")
    assert "frozen" in event_types(greedy, writer)


def test_a_write_that_meets_a_full_disk_waits_for_room_and_is_whole(cramped):
    daemon = cramped
    desktop = daemon.create()
    expected = daemon.shell(desktop, "head -c 24M /dev/urandom | tee /dev/shm/file | md5sum").split()[0]
    # Far apart, so that the overlay needs new tables too.
    write = "for at in 0 1 2; do dd if=/dev/shm/file of=/dev/vda bs=1M seek=$((9000 + at * 1000)) oflag=direct; done"
    read = "for at in 0 1 2; do dd if=/dev/vda bs=1M skip=$((9000 + at * 1000)) count=24 iflag=direct | md5sum; done"
    wait = "until [ -e /dev/shm/done ]; do sleep 0.1; done"

    fill(daemon.root)
    with ThreadPoolExecutor() as pool:
        try:
            # In a session of its own, so that it goes on in a copy too.
            command = f"setsid sh -ec '{write}; touch /dev/shm/done' >/dev/null 2>&1 & {wait}"
            writing = pool.submit(daemon.shell, desktop, command, user="root")
            wait_for_cause(daemon, desktop, "host_disk")
            assert not daemon.call("POST", f"/v1/desktops/{desktop}/save").is_success
            assert daemon.ok("GET", "/v1/health")["status"] == "degraded"
            assert not writing.done()
        finally:
            (daemon.root / "filler").unlink()
        # The write is tried again only after some seconds, so QEMU still holds it in this capture.
        wait_until(lambda: daemon.call("POST", f"/v1/desktops/{desktop}/save").is_success, "a save succeeds")
        writing.result()
    assert daemon.record(desktop)["frozen_cause"] is None
    before = time.time()
    assert float(daemon.shell(desktop, "date +%s.%N")) > before - 1

    [copy] = daemon.fork(*daemon.ids("states"))
    daemon.shell(copy, wait)
    for each in (desktop, copy):
        assert daemon.shell(each, read, user="root").split() == [expected, "-"] * 3
    assert event_types(daemon, desktop)[-2:] == ["frozen", "thawed"]


def test_a_workspace_past_its_disk_limit_is_frozen_across_a_restart_until_it_is_raised(unstarted):
    daemon = unstarted.start()
    team = daemon.new_workspace("team", desktop_disk_bytes=16 * MIB)
    desktop = team.create()
    write = (
        "while [ ! -e /tmp/stop ]; do dd if=/dev/shm/file of=/var/tmp/part bs=1M oflag=direct,append conv=notrunc; done"
    )
    team.shell(desktop, f"head -c 4M /dev/urandom >/dev/shm/file; ({write}; touch /tmp/done) >/dev/null 2>&1 &")
    record = wait_for_cause(team, desktop, "disk_limit")
    assert daemon.ok("GET", "/v1/health")["status"] == "ok"

    # This waits for the freeze, as the next waits for what a new daemon does to the machine.
    assert team.call("GET", f"/v1/desktops/{desktop}/screenshot").is_success
    times = overlay_times(daemon)
    team.save(desktop)
    daemon.kill()
    daemon.start()
    assert team.call("GET", f"/v1/desktops/{desktop}/screenshot").is_success
    assert pick(team.record(desktop), "frozen_cause", "frozen_at") == pick(record, "frozen_cause", "frozen_at")
    assert overlay_times(daemon) == times

    team.set_limits(desktop_disk_bytes=None)
    wait_for_cause(team, desktop, None)
    team.shell(desktop, "touch /tmp/stop; until [ -e /tmp/done ]; do sleep 0.1; done; sync")
    repeated = "for i in $(seq $(($(stat -c %s /var/tmp/part) >> 22))); do cat /dev/shm/file; done"
    team.shell(desktop, f"{repeated} | cmp - /var/tmp/part")


@pytest.mark.parametrize("cramped", [(64, 384)], indirect=True)
def test_captures_that_each_fit_do_not_take_the_reserve_together(cramped):
    daemon = cramped
    desktops = at_once(*[daemon.create] * 3)
    at_once(*(partial(daemon.shell, each, "head -c 50M /dev/zero >/dev/shm/file") for each in desktops))
    state = daemon.save(desktops[0])
    size = daemon.ok("DELETE", f"/v1/states/{state}")["size_bytes"]
    wait_until(lambda: not list(daemon.root.glob("snapshots/*")), "the state is removed")

    fill(daemon.root, leaving=64 * MIB + size * 3 // 2)
    answers = at_once(*(partial(daemon.call, "POST", f"/v1/desktops/{each}/save") for each in desktops))
    assert sorted(answer.status_code for answer in answers) == [201, 429, 429], [answer.text for answer in answers]
    assert free_bytes(daemon.root) >= 64 * MIB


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
    daemon.await_database()
    assert sum(row["amount_micros"] for row in daemon.audited_rows(closed)) == counted
    daemon.save(daemon.create())


@pytest.mark.parametrize("cramped", [(0, 2048)], indirect=True)
def test_a_full_disk_cuts_a_recording_and_no_step(cramped):
    daemon = cramped
    recorded = Recorded(daemon, daemon.create(record=True))
    recorded.act(settle=0)
    assert recorded.recording()["status"] == "recording"
    # Or its journal may meet the full disk, and a frozen desktop takes no steps.
    daemon.freeze_disk(recorded.desktop)
    with open(daemon.root / "filler", "wb") as filler:
        os.posix_fallocate(filler.fileno(), 0, free_bytes(daemon.root) - 32 * MIB)
    fill(daemon.root)
    assert recorded.act(settle=0)["screenshot"]
    (daemon.root / "filler").unlink()
    recorded.act(settle=0)
    assert recorded.recording()["status"] == "cut"
    assert recorded.picture(recorded.steps()[0]["screenshot"])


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
    daemon.await_database()
    daemon.audited_rows(closed)


@pytest.mark.slow
@pytest.mark.parametrize("memory_has_room", [True, False])
def test_warming_an_image_on_a_full_disk_fails_and_says_why(tmp_path, memory_has_room):
    with small_disk(tmp_path, 2048):
        (tmp_path / "staging").mkdir()
        for layer, name in (("disk", "disk.raw"), ("kernel", "vmlinuz"), ("initrd", "initrd")):
            subprocess.run(
                ["cp", "--sparse=always", IMAGES / "default" / layer, tmp_path / "staging" / name], check=True
            )
        fill(tmp_path, leaving=530 * MIB)
        options = ["--images-dir", tmp_path, "--name=x", "--recipe=x", "--vcpus=1", "--memory-mib=512"]
        command = [BUILD / "deskd-warm", *options, tmp_path / "staging"]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as warming:
            try:
                [memory] = wait_until(lambda: list(tmp_path.glob(".builds/*/memory")), "the guest has memory")
                wait_until(lambda: memory.stat().st_blocks, "the guest boots")
                if memory_has_room:
                    subprocess.run(["fallocate", "--length=512M", memory], check=True)
                fill(tmp_path)
                errors = warming.communicate(timeout=180)[1]
            finally:
                warming.terminate()
        assert warming.returncode == 1 and "Make room" in errors, errors
        assert not list(tmp_path.glob(".builds/*"))
