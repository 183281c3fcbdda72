"""A desktop whose QEMU or guest breaks says so, harms no other, and still ends on time."""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from harness import at_once, wait_until


def create_with_pid(daemon):
    before = set(daemon.machine_pids())
    desktop = daemon.create()
    [pid] = set(daemon.machine_pids()) - before
    return desktop, pid


def try_shell(daemon, desktop, command, **body):
    """Returns the output, or None while the guest is between agents."""
    answer = daemon.call("POST", f"/v1/desktops/{desktop}/exec", {"command": command, **body})
    assert answer.status_code in (200, 502), answer.text
    return answer.json().get("stdout")


def calls_on_qemu(daemon, desktop):
    route = f"/v1/desktops/{desktop}"
    return [
        lambda: daemon.call("GET", f"{route}/screenshot"),
        lambda: daemon.call("POST", f"{route}/fork", {"count": 2}),
        lambda: daemon.call("POST", f"{route}/save"),
    ]


def test_a_frozen_qemu_holds_up_nobody_else_and_dies_with_its_lease(team):
    frozen, pid = create_with_pid(team)
    os.kill(pid, signal.SIGSTOP)
    for answer in at_once(*calls_on_qemu(team, frozen)):
        assert (answer.status_code, "stopped by a signal" in answer.text) == (502, True), answer.text

    with ThreadPoolExecutor() as pool:
        command = pool.submit(team.call, "POST", f"/v1/desktops/{frozen}/exec", {"command": "true"})
        bystander = team.create()
        assert team.shell(bystander, "hostname") == bystander
        team.close_soon(frozen)
        assert command.result().status_code == 410

    assert team.wait_closed(frozen)["close_cause"] == "ttl"
    assert (team.ids(), team.ids("states")) == ([bystander], [])
    team.close(bystander)
    wait_until(lambda: not team.leftovers(), "nothing is left")
    team.audit_books()


def test_the_daemon_restarts_beside_frozen_qemus_of_which_one_thaws_and_one_is_closed(unstarted):
    daemon = unstarted.start()
    (thawed, pid), (closed, _) = create_with_pid(daemon), create_with_pid(daemon)
    for frozen in daemon.machine_pids():
        os.kill(frozen, signal.SIGSTOP)
    for end in (daemon.kill, daemon.stop):
        end()
        daemon.start()
    daemon.close(closed)
    wait_until(lambda: daemon.machine_pids() == [pid], "its QEMU has ended")
    os.kill(pid, signal.SIGCONT)
    assert daemon.shell(thawed, "hostname") == thawed
    assert daemon.call("GET", f"/v1/desktops/{thawed}/screenshot").status_code == 200


def test_a_qemu_killed_under_its_callers_leaves_each_a_whole_result_or_none(team):
    desktop, pid = create_with_pid(team)
    with ThreadPoolExecutor() as pool:
        command = pool.submit(team.call, "POST", f"/v1/desktops/{desktop}/exec", {"command": "sleep 60"})
        calls = [pool.submit(call) for call in calls_on_qemu(team, desktop)]
        wait_until(lambda: len(team.ids()) > 1, "the fork has its slots")
        os.kill(pid, signal.SIGKILL)
        assert command.result().status_code in (410, 502)
        _, fork, save = answers = [call.result() for call in calls]

    assert {answer.status_code for answer in answers} <= {200, 201, 410, 502}
    assert team.wait_closed(desktop)["closed_reason"] == "failed: QEMU ended unexpectedly"
    assert (len(team.ids()), len(team.ids("states"))) == (2 * fork.is_success, save.is_success)
    for copy in team.ids() + [team.fork(state)[0] for state in team.ids("states")]:
        assert team.shell(copy, "hostname") == copy
    team.close_everything()
    wait_until(lambda: not team.leftovers(), "nothing is left")
    team.audit_books()


def test_a_qemu_that_answers_and_dies_during_its_launch_is_replaced(unstarted):
    daemon = unstarted.start()
    deskd = daemon.process.pid
    # As on a busy host, a thread that is woken does not run at once.
    for thread in map(int, os.listdir(f"/proc/{deskd}/task")):
        with suppress(ProcessLookupError):
            os.setpriority(os.PRIO_PROCESS, thread, 0)  # or QEMU would inherit the event loop's
            os.sched_setaffinity(thread, {min(os.sched_getaffinity(0))})
            os.sched_setscheduler(thread, os.SCHED_BATCH, os.sched_param(0))

    def qemu_with_vcpus():
        for path in daemon.root.glob("lv/run/qemu/m-*.pid"):
            pid = path.read_text().strip()
            return pid and len(os.listdir(f"/proc/{pid}/task")) > 5 and int(pid)

    with ThreadPoolExecutor() as pool:
        created = pool.submit(daemon.create)
        qemu = wait_until(qemu_with_vcpus, "QEMU is being set up", every=0.001)
        # A command waits for QEMU, which then answers it and dies while deskd cannot read.
        for pid, name in ((qemu, "STOP"), (deskd, "STOP"), (qemu, "CONT"), (qemu, "KILL"), (deskd, "CONT")):
            with suppress(ProcessLookupError):  # if the launch was over, deskd has removed the stopped QEMU
                os.kill(pid, signal.Signals[f"SIG{name}"])
            time.sleep(0.5)
        desktop = created.result()

    assert daemon.shell(desktop, "hostname") == desktop
    wait_until(lambda: len(daemon.machine_folders()) == 1, "the dead machine's folder is gone")


def test_a_killed_agent_fails_its_commands_and_comes_back(daemon, desktop):
    for _ in range(6):  # more than systemd restarts a unit unless told to
        body = {"command": "kill -KILL $(pidof deskd-agent); sleep 600", "user": "root", "timeout": 600}
        daemon.refused(502, "desktop_failed", "POST", f"/v1/desktops/{desktop}/exec", body)
        assert daemon.shell(desktop, "hostname") == desktop
    [copy] = daemon.fork(desktop)
    assert daemon.shell(copy, "hostname") == copy


@pytest.mark.slow
def test_a_guest_without_an_agent_fails_commands_but_shows_its_screen_and_resets(daemon, desktop):
    route = f"/v1/desktops/{desktop}"
    assert try_shell(daemon, desktop, "systemctl stop deskd-agent; sleep 60", user="root") is None
    daemon.refused(502, "desktop_failed", "POST", f"{route}/exec", {"command": "true"})
    assert daemon.call("GET", f"{route}/screenshot").status_code == 200
    daemon.ok("POST", f"{route}/reset")
    assert daemon.shell(desktop, "hostname") == desktop


@pytest.mark.slow
def test_a_guest_that_reboots_keeps_its_lease_name_and_disk_and_still_forks(daemon, desktop):
    lease = daemon.record(desktop)["expires_at"]
    identity = daemon.shell(desktop, "echo kept >note; touch /dev/shm/lost; sync; hostname; cat /etc/machine-id")
    try_shell(daemon, desktop, "systemctl reboot", user="root")

    def is_back():
        return try_shell(daemon, desktop, "[ ! -e /dev/shm/lost ] && pidof lxpanel")

    wait_until(is_back, "the desktop is up again", seconds=600)
    assert daemon.shell(desktop, "hostname; cat /etc/machine-id") == identity
    assert daemon.record(desktop)["expires_at"] == lease
    [copy] = daemon.fork(desktop)
    assert daemon.shell(copy, "cat note; hostname").split() == ["kept", copy]
    assert daemon.call("GET", f"/v1/desktops/{copy}/screenshot").status_code == 200
    assert daemon.shell(daemon.create(), "cat note || echo none") == "none", "the boot wrote into the image"


@pytest.mark.slow
def test_a_guest_that_exhausts_its_memory_loses_the_hog_and_goes_on(daemon, desktop):
    hog = "hoard = []\nwhile True: hoard.append(b'x' * (64 << 20))"
    assert daemon.execute(desktop, argv=["python3", "-c", hog], timeout=170)["exit_code"] == 128 + signal.SIGKILL
    assert daemon.shell(desktop, "pidof -q Xorg && hostname") == desktop
    verdict = daemon.ok("POST", f"/v1/desktops/{desktop}/verify", {"reward": 1})
    assert verdict["invalid_reason"] == "the desktop broke: the guest ran out of memory"
