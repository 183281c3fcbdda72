"""Spares are handed out, replaced, and never outlive their source or the daemon."""

import os
import re
import shutil
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

from harness import BUILD, IMAGES, wait_until

IDENTITY = "hostname; cat /etc/machine-id; head -c 16 /dev/urandom | base64"


def spares(daemon):
    """The pid of each spare's QEMU by its folder's name."""
    found = {}
    for marker in daemon.root.glob("machines/*/spare"):
        try:
            pid = int((daemon.root / f"lv/run/qemu/{marker.parent.name}.pid").read_text())
        except (OSError, ValueError):
            continue
        if pid in daemon.qemu_pids():
            found[marker.parent.name] = pid
    return found


def await_spares(daemon, count, without=()):
    """The last of them may still be in the making."""

    def full():
        found = spares(daemon)
        assert len(found) <= count + len(without)
        return len(found) == count and not found.keys() & set(without) and found

    return wait_until(full, f"there are {count} spares")


def test_spares_become_desktops_of_their_own_and_are_swept_after_a_crash(unstarted):
    unstarted.configure(spares=2)
    daemon = unstarted.start()
    first = await_spares(daemon, 2)
    assert daemon.ok("GET", "/v1/health")["capacity"]["live"] == 0
    assert daemon.ok("GET", "/v1/usage")["total"]["desktop_seconds"] == 0

    desktops = [copy["id"] for copy in daemon.ok("POST", "/v1/images/default/fork", {"count": 2})["items"]]
    assert not spares(daemon).keys() & first.keys()
    assert set(first.values()) <= set(daemon.qemu_pids())
    identities = [daemon.shell(desktop, IDENTITY).split() for desktop in desktops]
    assert [identity[0] for identity in identities] == desktops
    assert not set(identities[0]) & set(identities[1])

    second = await_spares(daemon, 2)
    daemon.kill()
    daemon.start()
    third = await_spares(daemon, 2, without=second)
    assert [daemon.shell(desktop, "hostname") for desktop in desktops] == desktops

    for pid in third.values():
        os.kill(pid, signal.SIGKILL)
    await_spares(daemon, 2, without=third)
    daemon.stop()
    assert daemon.qemu_pids() == sorted(first.values())
    assert {path.name for path in daemon.root.glob("machines/*")} == first.keys()


def test_a_spare_that_dies_just_before_it_is_ready_is_replaced(unstarted, tmp_path):
    """The second spare is blank, so it is ready as soon as its gateway has started. That kills it first."""
    real, killer = shutil.copy(BUILD / "deskd-gateway", tmp_path), tmp_path / "killer"
    killer.write_text(f"""#!/bin/sh
        if ! mkdir {tmp_path}/first && mkdir {tmp_path}/second; then
            kill -KILL "$(cat {unstarted.root}/lv/run/qemu/"${{1##*/}}".pid)"
            sleep 0.05
        fi
        exec {real} "$@"
    """)
    killer.chmod(0o755)
    unstarted.wrapper = ["unshare", "--mount", "sh", "-c", 'mount --bind "$0" "$1" && shift && exec "$@"']
    unstarted.wrapper += [killer, BUILD / "deskd-gateway"]
    unstarted.configure(spares=2)
    daemon = unstarted.start()
    wait_until(lambda: "lost the spare" in daemon.log.read_text(), "the loss is noticed")
    await_spares(daemon, 2)


def test_a_spare_serves_only_its_own_source_and_blocks_no_deletion(unstarted):
    images = unstarted.root / "images"
    add_default_image(images)
    unstarted.configure(spares=2, images_dir=images)
    daemon = unstarted.start()

    desktop = daemon.create()
    daemon.shell(desktop, "echo saved >note; sync")
    state = daemon.save(desktop)
    for _ in range(2):
        daemon.shell(desktop, "echo spoilt >note; sync")
        daemon.ok("POST", f"/v1/desktops/{desktop}/reset", {"state": state})
        assert daemon.shell(desktop, "cat note; hostname").split() == ["saved", desktop]
        await_spares(daemon, 2)
    assert daemon.shell(daemon.create(), "cat note || echo none") == "none"

    await_spares(daemon, 2)
    daemon.close_everything()
    wait_until(lambda: daemon.call("DELETE", "/v1/images/default").is_success, "the image can be deleted")
    wait_until(lambda: not daemon.qemu_pids(), "its spares have ended")


def test_ready_copies_of_a_state_wait_through_a_restart_and_go_with_it(unstarted):
    unstarted.configure(spares=2)
    daemon = unstarted.start()
    desktop = daemon.create()
    daemon.shell(desktop, "echo saved >/dev/shm/note")
    state = daemon.save(desktop)
    daemon.close(desktop)
    daemon.set_limits(max_ready=2)
    assert daemon.ok("PATCH", f"/v1/states/{state}", {"ready": 2})["ready"] == 2
    assert daemon.refused(403, "quota_exceeded", "PATCH", "/v1/images/default", {"ready": 1})["limit"] == "max_ready"
    daemon.stop()
    daemon.start()

    def restored():
        size = (next(daemon.root.glob("snapshots/*")) / "pages").stat().st_size
        found = spares(daemon)
        return len(found) == 2 and all(own_bytes(pid) > size / 2 for pid in found.values()) and found

    ready = wait_until(restored, "both spares are restored")
    copies = daemon.fork(state, 2)
    assert [daemon.shell(copy, "cat /dev/shm/note; hostname").split() for copy in copies] == [
        ["saved", copy] for copy in copies
    ]
    assert daemon.machine_pids() == sorted(ready.values())

    refilled = wait_until(restored, "they are replaced")
    daemon.ok("DELETE", f"/v1/states/{state}")
    assert daemon.ok("PATCH", "/v1/images/default", {"ready": 2})["ready"] == 2
    await_spares(daemon, 2, without=refilled)


def test_a_restored_spare_takes_the_page_faults_of_earlier_episodes_ahead(unstarted):
    unstarted.configure(spares=1)
    daemon = unstarted.start()
    desktop = daemon.create()
    daemon.shell(desktop, "yes saved | head -c 6M >/dev/shm/data")
    state = daemon.save(desktop)
    daemon.ok("POST", f"/v1/desktops/{desktop}/reset", {"state": state})
    # The state's own pages are copied in any case. These lie beyond them.
    daemon.shell(desktop, "yes spoilt | head -c 6M | tee /dev/shm/more | dd of=/dev/shm/data conv=notrunc status=none")
    [spare] = await_spares(daemon, 1).values()
    saved_bytes = (next(daemon.root.glob("snapshots/*")) / "pages").stat().st_size
    daemon.ok("POST", f"/v1/desktops/{desktop}/reset", {"state": state})
    wait_until(
        lambda: any(own_bytes(pid) > saved_bytes + (4 << 20) for pid in spares(daemon).values() if pid != spare),
        "the next spare has its own copy of the pages that were written",
    )
    daemon.ok("POST", f"/v1/desktops/{desktop}/reset", {"state": state})
    assert daemon.shell(desktop, "ls /dev/shm; uniq /dev/shm/data").split() == ["data", "saved"]


def test_a_working_set_is_learned_from_a_desktop_that_is_closed_before_the_next_start(unstarted):
    unstarted.configure(spares=1)
    daemon = unstarted.start()
    desktop = daemon.create()
    state = daemon.save(desktop)
    daemon.close(desktop)
    [first] = daemon.fork(state)
    # The samples are twice as far apart each time.
    daemon.shell(first, "yes | head -c 12M >/dev/shm/data; sleep $((SECONDS + 4))")
    saved_bytes = (next(daemon.root.glob("snapshots/*")) / "pages").stat().st_size
    daemon.close(first)
    daemon.fork(state)
    wait_until(
        lambda: any(own_bytes(pid) > saved_bytes + (10 << 20) for pid in spares(daemon).values()),
        "the next spare has its own copy of the pages that were written",
    )


def own_bytes(pid):
    """Of the guest's memory, what differs from its image's."""
    with suppress(OSError):
        smaps = Path(f"/proc/{pid}/smaps").read_text()
        return 1024 * sum(map(int, re.findall(r"/(?:memory|patch-\d)\n(?:.*\n)*?Anonymous: +(\d+) kB", smaps)))
    return 0


def add_default_image(images):
    """Returns the folder of its build, which no other test's states keep."""
    original = (IMAGES / "default").resolve()
    build = images / ".builds" / original.name
    shutil.copytree(original, build, copy_function=link_or_copy, ignore=shutil.ignore_patterns("pins"))
    (images / "default").symlink_to(build.relative_to(images))
    return build


def link_or_copy(source, target):
    status = os.stat(source)
    if status.st_dev == os.stat(Path(target).parent).st_dev:
        os.link(source, target)
    else:
        subprocess.run(["cp", "-a", "--sparse=always", source, target], check=True)
