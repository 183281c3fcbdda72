"""A desktop stops at the deadline that it had, and costs no more, whatever has become of the daemon."""

import signal
import struct
import time

from harness import at_once, daemon_in_private_folder, is_stopped, ms, wait_until


class Machine:
    """A new desktop, seen from the host."""

    def __init__(self, client):
        pids, folders = client.machine_pids(), client.machine_folders()
        self.client, self.id = client, client.create()
        [self.pid] = set(client.machine_pids()) - set(pids)
        [self.folder] = set(client.machine_folders()) - set(folders)

    def seconds_left(self):
        [deadline_ms] = struct.unpack("q", (self.folder / "deadline").read_bytes())
        return deadline_ms / 1000 - time.clock_gettime(time.CLOCK_BOOTTIME)

    def is_stopped(self):
        return is_stopped(self.pid)


def pass_deadlines_without_the_daemon(ending):
    with daemon_in_private_folder() as daemon:
        daemon.start()
        team = daemon.new_workspace("capped")
        expiring, capped, extended = Machine(daemon), Machine(team), Machine(daemon)

        daemon.close_soon(extended.id, 6)
        wait_until(lambda: extended.seconds_left() < 10, "the deadline is near")
        daemon.ok("PATCH", f"/v1/desktops/{extended.id}", {"ttl": 3000})
        wait_until(lambda: extended.seconds_left() > 2000, "the deadline has moved")
        expires_at_ms = ms(daemon.close_soon(expiring.id, 6)["expires_at"])
        micros_per_ms = team.ok("POST", "/v1/quote", {"ttl": 1000})["estimate_micros"] / 1_000_000
        cap = team.ok("GET", "/v1/limits")["used"]["spend_cap_micros"] + int(6000 * micros_per_ms)
        team.set_limits(spend_cap_micros=cap)
        wait_until(lambda: max(expiring.seconds_left(), capped.seconds_left()) < 10, "both deadlines are near")

        daemon.process.send_signal(ending)
        try:
            for machine in (expiring, capped):
                wait_until(machine.is_stopped, "its QEMU has stopped")
                assert machine.seconds_left() <= 0
            wait_until(lambda: max(expiring.seconds_left(), capped.seconds_left()) < -2, "a late close would show")
            assert not extended.is_stopped()
        finally:
            daemon.process.send_signal(signal.SIGCONT)
        if ending != signal.SIGSTOP:
            daemon.process.wait(60)
            daemon.start()

        record = daemon.wait_closed(expiring.id)
        assert record["close_cause"] == "ttl"
        assert ms(record["closed_at"]) == expires_at_ms
        daemon.audited_rows(record)
        assert team.wait_closed(capped.id)["close_cause"] == "budget"
        spent = sum(row["amount_micros"] for row in team.audit_books())
        assert abs(spent - cap) <= 2, "each row is rounded"
        wait_until(lambda: daemon.machine_pids() == [extended.pid], "the stopped QEMUs have ended")
        assert daemon.shell(extended.id, "hostname") == extended.id


def test_lifetimes_and_spend_caps_hold_while_the_daemon_is_stopped_dead_or_hung():
    endings = signal.SIGTERM, signal.SIGKILL, signal.SIGSTOP
    at_once(*(lambda ending=ending: pass_deadlines_without_the_daemon(ending) for ending in endings))


def test_a_machine_that_has_stopped_goes_on_when_it_is_given_a_later_deadline(unstarted):
    daemon = unstarted.start()
    machine = Machine(daemon)
    daemon.shell(machine.id, "echo kept >/dev/shm/file")
    daemon.kill()
    daemon.pass_deadlines()

    daemon.start()
    assert daemon.shell(machine.id, "cat /dev/shm/file") == "kept"
    assert daemon.shell(daemon.fork(machine.id)[0], "cat /dev/shm/file") == "kept"
