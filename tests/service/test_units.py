import json
import re

from host import wait_until


def test_the_units_are_valid_and_hardened(container):
    units = "deskd{,-gateway}.{service,socket} deskd-shutdown.service"
    assert container.run(f"systemd-analyze verify --man=no {units} 2>&1") == ""
    for unit, most in (("deskd.service", 4.0), ("deskd-shutdown.service", 4.0), ("deskd-gateway.service", 2.0)):
        report = container.run(f"systemd-analyze security {unit}")
        assert float(re.search(rf"exposure level for {unit}: ([\d.]+)", report)[1]) <= most


def test_the_socket_admits_its_group_which_needs_a_key(container):
    assert container.run("stat -c '%U:%G %a' /run/deskd.sock") == "root:deskd 660"
    as_user = "setpriv --reuid=nobody --clear-groups --regid={} deskctl --json list"
    assert json.loads(container.attempt(as_user.format("nogroup")).stdout)["code"] == "client_failed"
    assert json.loads(container.attempt(as_user.format("deskd")).stdout)["code"] == "unauthenticated"


def test_desktops_live_through_reload_restart_crash_and_stop(host):
    parent = host.create_marked("kept")
    desktops = {parent, *host.fork(parent, 2)}
    assert host.unit("StatusText") == "3/10 desktops, 0/5 states"
    host.check_qemu_is_unprivileged()
    entries = host.run(f"journalctl --sync; journalctl --output=json DESKD_RESOURCE={parent}").splitlines()
    assert {json.loads(entry)["DESKD_WORKSPACE"] for entry in entries} == {"default"}

    def leases():
        return {record["id"]: record["expires_at"] for record in host.deskctl("list")["items"]}

    before, pid = leases(), host.unit("MainPID")
    host.configure(max_desktops=2)
    host.run("systemctl reload deskd")
    assert (host.unit("MainPID"), host.unit("StatusText")) == (pid, "3/2 desktops, 0/5 states")
    assert host.deskctl("create")["code"] == "overloaded"

    host.configure(max_desktops=4)
    host.run("systemctl restart deskd")
    assert leases() == before

    # The request waits at the socket for the next daemon.
    pid = host.unit("MainPID")
    host.run(f"kill -KILL {pid}; tail --pid={pid} -s 0.1 -f /dev/null")
    assert leases() == before

    host.run("systemctl stop deskd.socket deskd.service")
    assert host.unit("Result") == "success"
    assert host.attempt("deskctl list").returncode == 1
    host.run("systemctl start deskd")
    assert leases() == before
    assert all(host.has_mark(desktop, "kept") for desktop in desktops | {*host.fork(parent)})


def test_a_qemu_stops_at_its_deadline_and_goes_on_with_a_later_one(host):
    desktop = host.create_marked("deadline")
    host.stop_deskd_and_pass_deadlines()
    host.run("systemctl start deskd")
    assert host.has_mark(desktop, "deadline")


def test_a_bad_config_fails_the_reload_and_the_old_one_holds(host):
    host.configure(max_states=1, max_desktops="many")
    assert host.attempt("systemctl reload deskd").returncode != 0
    assert "/etc/deskd/deskd.conf, line 3: max_desktops" in host.run("journalctl --sync; systemctl status deskd")
    assert host.unit("StatusText") == "0/10 desktops, 0/5 states"


def test_the_watchdog_replaces_a_hung_daemon_and_spares_an_idle_one(host):
    host.run(
        "mkdir -p /run/systemd/system/deskd.service.d; cd /run/systemd/system/deskd.service.d; "
        r"printf '[Service]\nWatchdogSec=4\nRestartSec=0\n' >quick.conf; "
        "systemctl daemon-reload; systemctl restart deskd"
    )
    try:
        pid, fed_at = host.unit("MainPID"), host.unit("WatchdogTimestampMonotonic")
        wait_until(lambda: host.unit("WatchdogTimestampMonotonic") != fed_at, "the watchdog is fed")
        assert host.unit("MainPID") == pid
        host.run(f"kill -STOP {pid}")
        wait_until(lambda: host.unit("MainPID") not in (pid, "0"), "another daemon runs")
        assert host.deskctl("status")["status"] == "ok"
    finally:
        host.run("rm -r /run/systemd/system/deskd.service.d; systemctl daemon-reload; systemctl restart deskd")


def test_a_reboot_pauses_desktops_even_if_deskd_was_stopped_and_keeps_states(host):
    desktop = host.create_marked("reboot")
    state = host.run(f"deskctl save {desktop}")
    host.type_unsaved(desktop, "not saved")
    host.run("systemctl start libvirt-guests; systemctl stop deskd")
    host.reboot()
    assert host.deskctl(f"show {desktop}")["pause_cause"] == "shutdown"
    assert host.save_typed(desktop) == "not saved"
    assert host.has_mark(desktop, "reboot") and host.has_mark(host.fork(state)[0], "reboot")
