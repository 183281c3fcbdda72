"""A copy of a data folder leaves the original's desktops alone, and a moved one keeps its own."""

import shutil
import subprocess
from contextlib import contextmanager

from harness import Daemon, daemon_in_private_folder, wait_until
from test_spares import add_default_image

DISOWNED = "failed: this data folder is a copy, and the desktop belongs to the original"


def copy_folder(original, copy):
    """A daemon that runs makes and drops spares, so some of its files may be gone by the time they are copied."""
    shutil.rmtree(copy.root)
    command = ["env", "LC_ALL=C", "cp", "-a", original.root, copy.root]
    errors = subprocess.run(command, stderr=subprocess.PIPE, text=True).stderr.splitlines()
    assert [error for error in errors if not error.endswith("No such file or directory")] == []


@contextmanager
def moved(before):
    """A daemon on the folder of one that is down, under a name that XML has to escape."""
    after = Daemon(before.root.with_name("a&b'"))
    shutil.rmtree(after.root)
    before.root.rename(after.root)
    try:
        yield after.start()
    finally:
        after.clean_up()
        after.root.rename(before.root)


def test_a_copy_disowns_the_originals_desktops_and_keeps_its_states(unstarted):
    unstarted.configure(spares=1)
    original = unstarted.start()
    desktop = original.create()
    original.shell(desktop, "echo kept >/dev/shm/file")
    state = original.save(desktop)
    pids = original.machine_pids()

    for original_runs in (True, False):
        with daemon_in_private_folder() as copy:
            if not original_runs:
                original.kill()
            copy_folder(original, copy)
            copy.configure()
            copy.start()
            assert copy.wait_closed(desktop)["closed_reason"] == DISOWNED
            copy.audited_rows(copy.wait_closed(desktop))
            [own] = copy.fork(state)
            if not original_runs:
                original.start()
            assert copy.shell(own, "cat /dev/shm/file") == "kept"
        assert original.machine_pids() == pids
        assert original.shell(desktop, "cat /dev/shm/file") == "kept"
    assert original.shell(original.fork(desktop)[0], "cat /dev/shm/file") == "kept"


def test_a_copy_that_replaces_the_original_ends_the_desktops_that_nobody_could_reach(unstarted):
    daemon = unstarted.start()
    desktop = daemon.create()
    daemon.stop()
    archive = daemon.root.parent / "data.tar"
    subprocess.run(["tar", "-cSf", archive, "-C", daemon.root.parent, "root"], check=True, capture_output=True)
    shutil.rmtree(daemon.root)
    subprocess.run(["tar", "-xf", archive, "-C", daemon.root.parent], check=True)
    assert daemon.start().wait_closed(desktop)["closed_reason"] == DISOWNED
    wait_until(lambda: not daemon.leftovers(), "nothing is left")


def test_a_moved_folder_keeps_its_desktops(unstarted):
    unstarted.root.parent.chmod(0o711)
    before = unstarted.start()
    desktop = before.create()
    # Enough that a capture would freeze the overlay, which QEMU does by its path.
    before.shell(desktop, "echo kept >/dev/shm/file; yes | head -c 70M >~/big; sync")
    before.kill()

    with moved(before) as after:
        assert after.call("GET", f"/v1/desktops/{desktop}/screenshot").is_success
        for copy in [desktop, *after.fork(desktop), *after.fork(after.save(desktop))]:
            assert after.shell(copy, "cat /dev/shm/file; wc -c <~/big").split() == ["kept", str(70 << 20)]


def test_no_daemon_removes_a_build_that_a_stopped_and_moved_one_needs(unstarted):
    images = unstarted.root / "images"
    build = add_default_image(images)
    unstarted.configure(images_dir=images)
    with daemon_in_private_folder() as other:
        other.configure(images_dir=images)
        desktop = other.start().create()
        state = other.save(desktop)
        other.close(desktop)
        other.stop()
        elsewhere = other.root.rename(other.root.with_name("moved"))

        owner = unstarted.start()
        assert "another deskd's saved state" in owner.deskctl("image", "delete", "default").stderr
        owner.stop()
        (images / "default").unlink()
        owner.start().stop()

        elsewhere.rename(other.root)
        other.start().fork(state)
    owner.start()
    wait_until(lambda: not build.exists(), "the build that nobody needs is removed")
