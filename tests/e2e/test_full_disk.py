import ctypes
import errno
import os
import subprocess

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
    with open(folder / "filler", "ab") as filler:
        try:
            os.posix_fallocate(filler.fileno(), filler.tell(), disk.f_bavail * disk.f_frsize - leaving)
        except OSError as error:
            assert error.errno in (errno.ENOSPC, errno.EINVAL)


def test_a_full_disk_fails_a_save_and_a_guests_write_while_the_rest_goes_on(cramped):
    daemon = cramped
    writer, bystander = daemon.create(), daemon.create()
    daemon.shell(writer, "head -c 8M /dev/urandom >/dev/shm/file")

    fill(daemon.root, leaving=4 << 20)
    answer = daemon.call("POST", f"/v1/desktops/{writer}/save")
    assert answer.status_code == 429, answer.text
    assert answer.json()["details"]["limit"] == "disk"
    assert daemon.ids("states") == []
    wait_until(lambda: not list(daemon.root.glob("snapshots/*")), "the half-written state is removed")

    result = daemon.execute(writer, command="dd if=/dev/zero of=~/big bs=1M count=64 oflag=direct")
    assert result["exit_code"] == 1, result
    assert daemon.shell(bystander, "hostname") == bystander

    fill(daemon.root)
    daemon.audited_rows(daemon.close(writer))
    (daemon.root / "filler").unlink()
    wait_until(lambda: daemon.call("POST", f"/v1/desktops/{bystander}/save").is_success, "saving works again")
