import os
import shlex
import time

from host import wait_until

OUTAGE_SECONDS = int(os.environ.get("DESKD_TEST_OUTAGE", "0"))

# The sockets go first, or they would start it again at deskd's next try.
STOP_LIBVIRTD = "systemctl stop 'libvirtd*.socket'; systemctl stop libvirtd.service"

OTHER_DOMAIN = "<domain type='qemu'><name>other</name><memory>32768</memory><os><type>hvm</type></os></domain>"

# libvirtd runs this in the worker that launches a domain. It keeps that worker for as long as /run/held exists.
HOOK = "/etc/libvirt/hooks/qemu"
HOLD_LAUNCH = """#!/bin/sh
[ "$2" = prepare ] && [ -d /run/launches ] || exit 0
touch "/run/launches/$1"
while [ -e /run/held ]; do sleep 0.2; done
exit 1
"""


def wait_for_status(host, ok):
    wait_until(lambda: (host.deskctl("status")["status"] == "ok") == ok, "deskd notices")


def test_while_libvirtd_is_down_starts_are_refused_and_leases_end(host):
    host.run(f'virsh create <(echo "{OTHER_DOMAIN}") --paused')
    kept, closed, expiring = host.create_marked("down"), *host.fork("default", 2)
    host.run(STOP_LIBVIRTD)
    wait_for_status(host, ok=False)
    assert "libvirt" in host.unit("StatusText")
    for request in ("create", f"fork {kept}", f"save {kept}"):
        assert host.deskctl(request)["code"] == "unavailable"
    assert host.has_mark(kept, "down")

    # A spare that was being made may end now too.
    ending = {host.qemu_pid(closed), host.qemu_pid(expiring)}
    assert len(ending & host.qemu_pids()) == 2
    host.run(f"deskctl close {closed}")
    host.run(f"deskctl extend {expiring} --idle-timeout 1s")
    wait_until(lambda: not ending & host.qemu_pids(), "both QEMUs have ended")
    assert host.closed_reason(expiring) == "lease: idle 1 s"

    time.sleep(OUTAGE_SECONDS)
    assert host.has_mark(kept, "down")
    host.run("systemctl start libvirtd")
    wait_for_status(host, ok=True)
    host.run(f"deskctl close {host.fork(kept)[0]}; {STOP_LIBVIRTD}")

    # It also starts without libvirtd.
    host.run("systemctl mask --runtime libvirtd.socket libvirtd.service; systemctl restart deskd")
    assert host.deskctl("create")["code"] == "unavailable"
    host.run("systemctl unmask --runtime libvirtd.socket libvirtd.service; systemctl start libvirtd")
    wait_for_status(host, ok=True)
    assert host.has_mark(host.fork(kept)[0], "down")

    host.run("systemctl restart libvirtd")
    wait_for_status(host, ok=True)
    assert host.has_mark(host.fork(kept)[0], "down")
    assert host.run("virsh domstate other") == "paused"
    host.run("virsh destroy other")


def test_a_freeze_waits_for_libvirtd_and_outlasts_its_restart(host):
    desktop = host.run("deskctl create")
    try:
        host.run(f"deskctl limits set desktop_disk_bytes=8M; {STOP_LIBVIRTD}")
        host.shell(desktop, "dd if=/dev/zero of=$HOME/big bs=1M count=16 oflag=direct >/dev/null 2>&1 &")
        wait_until(lambda: host.deskctl(f"show {desktop}")["frozen_cause"], "it is to be frozen")
        host.run("systemctl start libvirtd")
        wait_until(lambda: not host.run("virsh list --state-running --name"), "it is frozen")
        host.run("systemctl restart libvirtd")
        wait_until(
            lambda: host.attempt(f"deskctl screenshot {desktop} -o /tmp/frozen.png").returncode == 0, "it is back"
        )
        wait_until(lambda: not host.run("virsh list --state-running --name"), "not even a spare runs")
    finally:
        host.run("deskctl limits set desktop_disk_bytes=none")
    wait_until(lambda: not host.deskctl(f"show {desktop}")["frozen_cause"], "it is thawed")
    host.shell(desktop, "until [ $(stat -c %s ~/big) = 16777216 ]; do sleep 0.1; done")


def test_more_launches_than_libvirtd_has_workers_hold_up_no_capture(host):
    host.configure(spares=0, max_desktops=25, memory_overcommit_percent=10000, min_free_memory_mib=0)
    host.run(f"mkdir -p $(dirname {HOOK}); echo {shlex.quote(HOLD_LAUNCH)} >{HOOK}; chmod +x {HOOK}")
    try:
        host.run("systemctl restart deskd; systemctl restart libvirtd; deskctl limits set max_live_computers=25")
        wait_until(lambda: host.attempt("deskctl create").returncode == 0, "libvirtd is back")
        [parent] = host.ids("list")
        host.run("mkdir /run/launches; touch /run/held; for i in $(seq 24); do deskctl create >/dev/null 2>&1 & done")
        wait_until(lambda: len(host.ids("list")) == 25, "all are starting")
        wait_until(lambda: len(host.run("ls /run/launches").split()) >= 4, "libvirtd is launching")
        host.run(f"timeout 20 deskctl save {parent}")
        assert host.shell(parent, "hostname") == parent
        assert len(host.run("ls /run/launches").split()) == 4
    finally:
        host.run("rm -f /run/held")
        wait_until(lambda: len(host.ids("list")) <= 1, "the launches have failed")
        host.run(f"rm -r {HOOK} /run/launches; deskctl limits set max_live_computers=10")
        host.run("cp /root/packaged.conf /etc/deskd/deskd.conf; systemctl restart libvirtd; systemctl restart deskd")


def test_a_closed_desktop_leaves_nothing_with_libvirt(host):
    host.run("deskctl close $(deskctl create)")
    host.configure(spares=0)
    host.run("systemctl restart deskd")
    leftovers = "virsh list --all --name; ls /var/lib/deskd/machines /var/log/libvirt/qemu"
    wait_until(lambda: "m-" not in host.run(leftovers), "no domain, folder or log is left")
    host.run("cp /root/packaged.conf /etc/deskd/deskd.conf; systemctl restart deskd")


def test_a_full_chain_of_overlays_is_merged(host):
    host.check_layers_merge(host.run("deskctl create"))
