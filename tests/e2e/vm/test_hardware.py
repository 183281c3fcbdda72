"""What a machine takes from its host, and what it does not."""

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


@pytest.mark.slow
def test_a_guest_reboots_on_its_images_firmware(without_firmware):
    daemon = without_firmware
    desktop = daemon.create()
    daemon.shell(desktop, "touch /dev/shm/lost; systemd-run --on-active=1 systemctl reboot", user="root")

    def is_back():
        body = {"command": "[ ! -e /dev/shm/lost ] && pidof lxpanel"}
        return daemon.call("POST", f"/v1/desktops/{desktop}/exec", body).json().get("exit_code") == 0

    wait_until(is_back, "the desktop is up again", seconds=600, every=1)
