"""Large states share their memory and disk with their copies, and forks of a busy guest are intact."""

import json
import os
from pathlib import Path

from harness import at_once, wait_until

# DESKD_TEST_FORKS=100 is the full trial.
FORKS = int(os.environ.get("DESKD_TEST_FORKS", "3"))
WRITER = (Path(__file__).parent / "checksummed_writer.py").read_text()
FILL = "seq 100000 >seed; for i in $(seq 125); do cat seed; done >big; cat big big >/dev/shm/big; sync"
# Dropping the guest's cache makes it read the disk.
SUMS = "echo 1 >/proc/sys/vm/drop_caches; cksum /home/user/big /dev/shm/big"


def verdict(daemon, desktop, kind):
    """Returns how many blocks the writer has written, none of which may be damaged."""
    pipe = f"/tmp/{kind}.verdict"
    damaged, writes = daemon.shell(desktop, f"until [ -p {pipe} ]; do sleep 0.2; done; cat {pipe}", timeout=150).split()
    assert int(damaged) == 0, f"{desktop} has damaged {kind}"
    return int(writes)


def verdicts(daemon, desktop):
    return at_once(lambda: verdict(daemon, desktop, "memory"), lambda: verdict(daemon, desktop, "disk"))


def test_a_guest_writing_memory_and_disk_at_full_speed_forks_intact(daemon, desktop):
    daemon.shell(desktop, "cat >/tmp/writer.py", stdin=WRITER)
    for kind, mebibytes in (("memory", "200"), ("disk", "72")):
        daemon.execute(desktop, argv=["python3", "/tmp/writer.py", kind, mebibytes], background=True)
    before = verdicts(daemon, desktop)

    # Copies of copies, with now and then a second fork of one parent, whose disk may have been frozen under it.
    for number in range(FORKS):
        [copy] = daemon.fork(desktop)
        after = verdicts(daemon, copy)
        assert all(now > then for now, then in zip(after, before, strict=True))
        if number % 3 == 0:
            daemon.close(copy)
        else:
            daemon.close(desktop)
            desktop, before = copy, after
    assert daemon.shell(desktop, "dmesg | grep -cE 'EXT4.*error|I/O error|segfault|Oops' || true", user="root") == "0"


def layers(daemon, role):
    manifests = daemon.root.glob("snapshots/*/manifest.json")
    return [
        path.parent / layer["file"]
        for path in manifests
        for layer in json.loads(path.read_text())["layers"]
        if layer["role"] == role
    ]


def flip_last_byte(path):
    with path.open("r+b") as file:
        file.seek(-1, os.SEEK_END)
        byte = file.read(1)[0]
        file.seek(-1, os.SEEK_END)
        file.write(bytes([byte ^ 1]))


def test_shared_layers_outlive_their_state_and_the_daemon_and_are_refused_when_damaged(unstarted):
    daemon = unstarted.start()
    parent = daemon.create()
    daemon.shell(parent, FILL)
    sums = daemon.shell(parent, SUMS, user="root")
    first = daemon.save(parent)
    daemon.shell(parent, "rm /dev/shm/big; echo spoilt | dd of=big conv=notrunc,fsync")
    daemon.close(parent)

    [copy] = daemon.fork(first)
    daemon.shell(copy, "echo second >note")
    second = daemon.save(copy)
    for role in ("memory", "frozen"):
        assert len(layers(daemon, role)) == 2
        assert len({path.stat().st_ino for path in layers(daemon, role)}) == 1

    daemon.ok("DELETE", f"/v1/states/{first}")
    daemon.kill()
    daemon.start()
    [sibling] = daemon.fork(copy)
    assert daemon.shell(sibling, SUMS, user="root") == sums
    for desktop in (copy, sibling):
        daemon.close(desktop)
    wait_until(lambda: len(layers_left(daemon)) == 1, "only the second state is left")

    for role, file in (("memory", "memory"), ("frozen", "overlay-0")):
        [layer] = layers(daemon, role)
        flip_last_byte(layer)
        refusal = daemon.call("POST", f"/v1/states/{second}/fork")
        assert refusal.status_code == 409
        assert f'"{file}" is damaged' in refusal.json()["message"]
        flip_last_byte(layer)

    [heir] = daemon.fork(second)
    assert daemon.shell(heir, f"{SUMS}; cat /home/user/note", user="root") == f"{sums}\nsecond"
    daemon.close_everything()
    wait_until(lambda: not layers_left(daemon) and not list(daemon.root.glob("machines/*/memory")), "no layer is left")


def layers_left(daemon):
    return list(daemon.root.glob("snapshots/*"))
