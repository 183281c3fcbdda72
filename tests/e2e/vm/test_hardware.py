"""What a machine takes from its host, and what it does not."""

import os
import re
import shlex
from pathlib import Path

import pytest
from harness import BUILD, wait_until

HIDE_FIRMWARE = 'mount -t tmpfs none /usr/share/seabios; mount -t tmpfs none /usr/share/qemu; exec "$0" "$@"'


@pytest.fixture
def without_firmware(unstarted, tmp_path):
    """A running daemon on a host that has no SeaBIOS, video BIOS or option ROM."""
    wrapper = tmp_path / "deskd"
    wrapper.write_text(f'#!/bin/sh\nexec unshare --mount sh -ec {shlex.quote(HIDE_FIRMWARE)} "{BUILD}/deskd" "$@"\n')
    wrapper.chmod(0o755)
    unstarted.build = tmp_path
    return unstarted.start()


def test_a_desktop_needs_no_firmware_of_the_hosts_and_offers_ksm_no_memory(without_firmware):
    daemon = without_firmware
    assert daemon.shell(daemon.create(), "echo alive") == "alive"

    assert Path("/sys/kernel/mm/ksm").exists(), "without KSM in the kernel, this would prove nothing"
    [pid] = daemon.machine_pids()
    mappings = Path(f"/proc/{pid}/smaps").read_text()
    assert "/memory\n" in mappings
    assert re.findall(r"^VmFlags:.* mg .*", mappings, re.MULTILINE) == []


def test_a_qemu_that_quits_with_most_of_the_device_state_unread_fails_only_that_start(without_firmware):
    daemon = without_firmware
    state = daemon.save(daemon.create())
    [devices] = daemon.root.glob("snapshots/*/devices")
    status = devices.stat()
    assert status.st_size > 2 << 20, "more than the pipe holds"

    def overwrite_magic(magic):
        with devices.open("r+b") as file:
            file.write(magic)
        # So that deskd does not read it again for its checksum, and QEMU is the one to object.
        os.utime(devices, ns=(status.st_atime_ns, status.st_mtime_ns))

    overwrite_magic(b"JUNK")
    failure = daemon.call("POST", f"/v1/states/{state}/fork")
    assert failure.is_server_error and "read none" not in failure.text, failure.text
    overwrite_magic(b"QEVM")
    assert daemon.shell(daemon.fork(state)[0], "echo alive") == "alive"


@pytest.mark.slow
def test_a_guest_reboots_on_its_images_firmware(without_firmware):
    daemon = without_firmware
    desktop = daemon.create()
    daemon.shell(desktop, "touch /dev/shm/lost; systemd-run --on-active=1 systemctl reboot", user="root")

    def is_back():
        body = {"command": "[ ! -e /dev/shm/lost ] && pidof lxpanel"}
        return daemon.call("POST", f"/v1/desktops/{desktop}/exec", body).json().get("exit_code") == 0

    wait_until(is_back, "the desktop is up again", seconds=600, every=1)
