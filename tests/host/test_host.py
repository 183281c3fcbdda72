"""One host's life, in order: each test starts from what the last one left."""

import json
import re
import shlex
import sys
from datetime import datetime

from host import next_version, wait_until
from network import (
    ALLOW_SITE,
    check_gateways_are_unprivileged,
    check_only_the_site_is_reached,
    download_in_flight,
    serve_site,
    wait_for_site,
)
from roots import REPO

sys.path.append(str(REPO / "contrib"))
from benchmark import page  # noqa: E402

# Everything takes minutes in a guest of an emulated host.
LEASE = "--ttl 4h --idle-timeout 4h"


def only(ids):
    (resource,) = ids
    return resource


def check_confinement(host):
    host.check_qemu_is_unprivileged()
    for pid in host.qemu_pids():
        assert re.fullmatch(r"libvirt-[0-9a-f-]+ \(enforce\)", host.run(f"cat /proc/{pid}/attr/apparmor/current"))
        assert "kvm-vcpu" in host.run(f"ls -l /proc/{pid}/fd")
        assert host.run(f"cat /proc/{pid}/cgroup").startswith("0::/machine.slice/")


def test_the_host_is_a_real_one(host):
    assert host.run("aa-enabled") == "Yes"
    assert host.run("sysctl -n kernel.yama.ptrace_scope") == "2"
    assert host.run("stat -f -c %T /sys/fs/cgroup") == "cgroup2fs"
    host.run("cd /var/lib/deskd; echo x >one; cp --reflink=always one two; rm one two")
    assert host.deskctl("status")["accel"] == "kvm"


def test_create_fork_and_save(host):
    parent = host.create_marked("real", f"{LEASE} {ALLOW_SITE}")
    check_only_the_site_is_reached(host, parent)
    copy = only(host.fork(parent))
    check_only_the_site_is_reached(host, copy)
    check_gateways_are_unprivileged(host)
    assert host.has_mark(copy, "real")
    assert host.shell(copy, "hostname") != host.shell(parent, "hostname")
    check_confinement(host)
    host.run(f"deskctl screenshot {copy} --output /tmp/screen.png; deskctl save {copy}; deskctl close {copy}")


def test_a_guest_gets_no_nested_virtualisation_and_no_merged_pages(host):
    assert host.run("cat /sys/module/kvm_amd/parameters/nested") in ("1", "Y"), "KVM has it to give"
    flags = host.shell(only(host.ids("list")), "grep -m 1 ^flags /proc/cpuinfo").split()
    assert "hypervisor" in flags and not {"vmx", "svm"} & {*flags}
    for pid in host.qemu_pids():
        assert "mg" not in host.run(f"grep ^VmFlags /proc/{pid}/smaps").split()


def test_the_image_and_the_state_record_the_cpus_features(host):
    image = json.loads(host.run("cat /var/lib/deskd/images/default/manifest.json"))
    state = json.loads(host.run("cat $(ls /var/lib/deskd/snapshots/*/manifest.json | head -n 1)"))
    sse2, svm = 1 << 26, 1 << 2
    assert image["cpuid"][0] & sse2 and not image["cpuid"][11] & svm
    assert state["cpuid"] == image["cpuid"]


def test_upgrade_under_a_live_desktop(host, package, tmp_path):
    desktop, daemon = only(host.ids("list")), host.unit("MainPID")
    # A spare has served by now, and more would only slow the rest.
    host.configure(spares=0)
    serve_site(host)
    with download_in_flight(host, desktop):
        host.install(next_version(package, tmp_path))
    assert host.unit("MainPID") not in (daemon, "0")
    assert host.has_mark(desktop, "real")


def test_a_gateway_is_replaced(host):
    host.run("systemctl kill deskd-gateway")
    wait_for_site(host, only(host.ids("list")))


def test_a_qemu_stops_at_its_deadline_and_goes_on_with_a_later_one(host):
    host.stop_deskd_and_pass_deadlines()
    host.run("systemctl start deskd")
    assert host.has_mark(only(host.ids("list")), "real")


def test_a_reboot_pauses_the_desktop_with_its_unsaved_text_and_keeps_the_state(host):
    desktop = only(host.ids("list"))
    host.type_unsaved(desktop, "not saved")
    host.reboot()
    record = host.deskctl(f"show {desktop}")
    assert (record["status"], record["pause_cause"]) == ("paused", "shutdown")
    booted_at = int(host.run("awk '/^btime/ {print $2}' /proc/stat"))
    assert datetime.fromisoformat(record["paused_at"]).timestamp() < booted_at, "metered as running past its pause"
    assert "Shutting down guests" not in host.run("journalctl --boot=-1 --unit=libvirt-guests")

    assert host.save_typed(desktop) == "not saved"
    assert abs(int(host.shell(desktop, "date +%s")) - int(host.run("date +%s"))) < 30
    assert host.has_mark(desktop, "real") and host.has_mark(only(host.fork(only(host.ids("states")))), "real")
    host.configure(spares=0)
    serve_site(host)
    wait_for_site(host, desktop)
    check_confinement(host)


def test_a_copy_of_a_large_desktop_shares_its_layers(host):
    parent = min(host.ids("list"))
    # Just past the sizes from which memory and disk are shared. The file on disk is in memory too.
    fill = "yes memory | head -c 20M >/dev/shm/large; yes disk | head -c 70M >~/large; sync"
    sample = "{ tail -c 1M /dev/shm/large; dd if=$HOME/large iflag=direct bs=1M skip=69 status=none; } | md5sum"
    written = host.shell(parent, f"{fill}; {sample}")
    copy = only(host.fork(parent))
    assert any("/var/lib/deskd/machines/" in host.run(f"cat /proc/{pid}/maps") for pid in host.qemu_pids())
    assert not re.search("cannot share|may still be able to write", host.run("journalctl --unit=deskd"))
    check_confinement(host)
    assert host.shell(copy, sample) == host.shell(parent, sample) == written
    host.run(f"deskctl close {copy}")
    host.check_layers_merge(parent)


def count_faults(host, pid):
    """Of the host's page tables for this QEMU, and of KVM's own for its guest."""
    fields = host.run(f"cat /proc/{pid}/stat").rpartition(")")[2].split()
    return int(fields[7]) + int(fields[9]), int(host.run(f"cat /sys/kernel/debug/kvm/{pid}-*/pf_taken"))


def await_restored_spare(host):
    """Its guest has run, and is paused again."""

    def find():
        folder = host.attempt("ls -d /var/lib/deskd/machines/*/spare | xargs dirname").stdout.strip()
        pid = folder and host.attempt(f"test -e {folder}/patch-0 && pgrep -f guest=deskd-[m]{folder[-13:]}").stdout
        state = pid and host.attempt(f"virsh domstate deskd-{folder[-14:]}").stdout.strip()
        return state == "paused" and count_faults(host, pid.strip())[1] > 0 and pid.strip()

    return wait_until(find, "a restored spare waits", seconds=600)


def test_a_known_working_set_halves_the_page_faults_until_a_page_answers(host):
    host.close_everything()
    host.configure(spares=1)
    host.run("systemctl restart deskd")
    desktop = host.run(f"deskctl create {LEASE}")

    def run(*argv):
        return host.run(f"deskctl exec --timeout 15m {desktop} -- {shlex.join(argv)}")

    page.serve(run)
    page.launch(run, "chromium-headless-shell --no-sandbox --remote-debugging-port=9222 --ipc-connection-timeout=900")
    run("sh", "-c", "until [ $(cut -d . -f 1 /proc/loadavg) = 0 ]; do sleep 5; done")
    state = host.run(f"deskctl save {desktop}")
    host.run(f"deskctl state set {state} --ready 1")

    # The first of these spares is made before any desktop has run on the state, and the last after one has answered.
    counts = []
    for _ in range(3):
        pid = await_restored_spare(host)
        before = count_faults(host, pid)
        host.run(f"deskctl reset {desktop} --state {state}")
        page.ask(run)
        counts.append([now - then for now, then in zip(count_faults(host, pid), before, strict=True)])
    print("The host's and KVM's faults, from no working set to a whole one:", counts)
    assert counts[-1][0] <= counts[0][0] / 2
    host.configure(spares=0)
    host.run("systemctl restart deskd")


def test_closing_leaves_no_profile(host):
    assert "libvirt-" in host.run("ls /etc/apparmor.d/libvirt")
    host.close_everything()
    wait_until(lambda: "libvirt-" not in host.run("ls /etc/apparmor.d/libvirt"), "the profiles are gone", seconds=120)


def test_kvm_stays_open_to_qemu_when_its_module_is_loaded_again(host):
    host.run("modprobe --remove kvm_amd; modprobe kvm_amd; udevadm settle")
    host.run("setpriv --reuid=nobody --regid=libvirt-qemu --clear-groups test -w /dev/kvm")


def test_apparmor_denied_nothing_in_either_boot(host):
    log = host.run("journalctl --sync; journalctl --output=cat _TRANSPORT=audit + _TRANSPORT=kernel").splitlines()
    assert any('operation="profile_' in line and 'name="libvirt-' in line for line in log), "AppArmor's log is here"
    assert [line for line in log if re.search('apparmor="(DENIED|ALLOWED)"', line)] == []
