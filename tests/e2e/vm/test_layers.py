"""Large states share their memory and disk with their copies, and forks of a busy guest are intact."""

import json
import os
import re
from pathlib import Path

import httpx
import pytest
from archives import move
from harness import at_once, wait_until
from test_spares import await_spares

# DESKD_TEST_FORKS=100 is the full trial.
FORKS = int(os.environ.get("DESKD_TEST_FORKS", "3"))
GENERATIONS = int(os.environ.get("DESKD_TEST_GENERATIONS", "12"))
MIB = 1 << 20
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
    for name in ("patch-0", "overlay-0"):
        first_file, second_file = daemon.root.glob(f"snapshots/*/{name}")
        assert first_file.samefile(second_file)

    daemon.ok("DELETE", f"/v1/states/{first}")
    daemon.kill()
    daemon.start()
    [sibling] = daemon.fork(copy)
    assert daemon.shell(sibling, SUMS, user="root") == sums
    for desktop in (copy, sibling):
        daemon.close(desktop)
    wait_until(lambda: len(layers_left(daemon)) == 1, "only the second state is left")

    for file in ("patch-0", "overlay-0"):
        [layer] = daemon.root.glob(f"snapshots/*/{file}")
        flip_last_byte(layer)
        refusal = daemon.call("POST", f"/v1/states/{second}/fork")
        assert refusal.status_code == 409
        assert f'"{file}" is damaged' in refusal.json()["message"]
        flip_last_byte(layer)

    [heir] = daemon.fork(second)
    assert daemon.shell(heir, f"{SUMS}; cat /home/user/note", user="root") == f"{sums}\nsecond"
    daemon.close_everything()
    wait_until(lambda: not layers_left(daemon) and not list(daemon.root.glob("machines/*/patch-0")), "no layer is left")


def layers_left(daemon):
    return list(daemon.root.glob("snapshots/*"))


def write_generation(daemon, desktop, number):
    """Enough for a patch and a frozen overlay. Each file of memory takes the place of an earlier one."""
    daemon.shell(
        desktop,
        f"yes {number} | head -c 1M >seed; cat $(yes seed | head -n 33) >/dev/shm/{number % 3};"
        f"cat /dev/shm/{number % 3}{{,}} | dd of=file-{number % 4} bs=1M iflag=fullblock oflag=direct status=none",
    )


def samples(daemon, desktop):
    """Of the disk itself, and of the memory."""
    script = "for f in file-*; do dd if=$f iflag=direct bs=1M skip=40 count=1 status=none; done; tail -qc 1M /dev/shm/?"
    return daemon.shell(desktop, f"{{ {script}; }} | cksum")


def test_layers_are_merged_however_long_a_line_of_forks_or_the_life_of_a_parent_is(unstarted):
    daemon = unstarted.start()
    desktop = daemon.create()
    daemon.shell(desktop, "echo first >first; sync")
    for number in range(GENERATIONS):
        write_generation(daemon, desktop, number)
        [copy] = daemon.fork(desktop)
        # The first line is one parent's, through a merge and a crash. Then each copy is the next parent.
        if number >= 7:
            assert samples(daemon, copy) == samples(daemon, desktop)
        closed, desktop = (copy, desktop) if number < 10 else (desktop, copy)
        daemon.close(closed)
        if number == 8:
            daemon.kill()
            daemon.start()
    assert "cannot share" not in daemon.log.read_text()
    wait_until(lambda: len(layers_left(daemon)) == 1, "only the last fork's capture is left")
    assert all(path.stat().st_size < 16 * MIB for path in layers(daemon, "overlay") + layers(daemon, "pages"))

    state = daemon.save(desktop)
    moved = daemon.new_workspace("other")
    [arrived] = moved.fork(move(daemon, f"/v1/states/{state}", moved, image="false")["id"])
    assert samples(moved, arrived) == samples(daemon, desktop)
    assert moved.shell(arrived, "dd if=first iflag=direct status=none") == "first"


def test_a_second_large_fork_writes_only_what_has_changed_and_needs_no_launch(unstarted):
    unstarted.configure(spares=2)
    daemon = unstarted.start()
    parent = daemon.create()
    daemon.shell(parent, "yes first | head -c 60M >/dev/shm/0")
    spares = set(await_spares(daemon, 2).values())
    [first] = daemon.fork(parent)
    assert set(daemon.machine_pids()) & spares

    daemon.shell(parent, "echo later | dd of=/dev/shm/0 conv=notrunc status=none")
    [second] = daemon.fork(parent)
    heads = [daemon.shell(copy, "head -n 2 /dev/shm/0").split() for copy in (first, second)]
    assert heads == [["first", "first"], ["later", "first"]]
    patches = {path.stat().st_ino for path in layers(daemon, "patch")}
    kernel = tuple(map(int, re.findall(r"\d+", os.uname().release)[:2]))
    assert len(patches) == (1 if kernel >= (6, 7) else 2)


def test_scattered_changes_are_saved_at_their_own_size(unstarted):
    daemon = unstarted.start()
    desktop = daemon.create()
    daemon.shell(desktop, "head -c 400M /dev/zero >/dev/shm/large")
    [copy] = daemon.fork(desktop)
    inherited = sum(path.stat().st_size for path in layers(daemon, "patch"))
    pages = (
        "import mmap; file = open('/dev/shm/large', 'r+b'); pages = memoryview(mmap.mmap(file.fileno(), 0))[::40960]"
    )
    daemon.execute(copy, argv=["python3", "-c", f"{pages}; pages[:] = b'x' * len(pages)"])
    state = daemon.ok("POST", f"/v1/desktops/{copy}/save")
    assert 40 * MIB < state["size_bytes"] - inherited < 100 * MIB
    [heir] = daemon.fork(state["id"])
    assert daemon.shell(heir, f'python3 -c "{pages}; print(bytes(pages).count(120))"') == "10240"


@pytest.mark.slow
def test_a_merge_that_a_crash_cuts_short_spoils_no_later_copy(unstarted):
    daemon = unstarted.start()
    desktop = daemon.create()
    for number in range(8):
        write_generation(daemon, desktop, number)
        daemon.close(*daemon.fork(desktop))
    write_generation(daemon, desktop, 8)
    expected = samples(daemon, desktop)
    [top] = daemon.root.glob("machines/*/overlay-8")
    size = top.stat().st_size

    def kill_in_the_merge():
        wait_until(lambda: top.stat().st_size > size + 8 * MIB, "the merge has begun", every=0.001)
        daemon.kill()

    with pytest.raises(httpx.TransportError):
        at_once(lambda: daemon.fork(desktop), kill_in_the_merge)
    daemon.start()
    for number in (9, 10):
        [copy] = daemon.fork(desktop)
        assert samples(daemon, copy) == expected
        write_generation(daemon, desktop, number)
        expected = samples(daemon, desktop)
    assert "cannot share" not in daemon.log.read_text()
    assert len(list(top.parent.glob("overlay-*"))) < 9
