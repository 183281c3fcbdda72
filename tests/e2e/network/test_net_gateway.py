"""The gateway is confined, outlives deskd, and is replaced."""

import os
import time
from pathlib import Path

import pytest
from harness import wait_until
from internet import RAW_PORT, SITE
from visitor import LOOKUP_BYTES, NO_SUCH_NAME, RESET, SLOW_BYTES, Visitor, allowing, checksum

RAW = f"a.test:{RAW_PORT}"
CAP_NET_BIND_SERVICE = 1 << 10
SECCOMP_FILTER = "2"


def status_of(folder):
    lines = (folder / "status").read_text().splitlines()
    return {name: value.split() for name, _, value in (line.partition(":") for line in lines)}


def test_every_thread_is_unprivileged_and_filtered(visitor, daemon):
    process = Path(f"/proc/{daemon.gateway_of(visitor.id)}")
    [other] = visitor.fork()
    others = [0, *(os.stat(f"/proc/{pid}").st_uid for pid in daemon.qemu_pids())]
    others += map(int, status_of(Path(f"/proc/{daemon.gateway_of(other.id)}"))["Uid"])
    for thread in (process / "task").iterdir():
        status = status_of(thread)
        assert not set(map(int, status["Uid"])) & set(others)
        assert "0" not in status["Gid"] and status["Groups"] == []
        for kind in ("CapInh", "CapPrm", "CapEff", "CapAmb"):
            assert int(status[kind][0], 16) & ~CAP_NET_BIND_SERVICE == 0, kind
        assert (status["NoNewPrivs"], status["Seccomp"]) == (["1"], [SECCOMP_FILTER])
    files = [os.readlink(link) for link in (process / "fd").iterdir() if link.is_file()]
    assert [name for name in files if name.startswith("/") and not name.startswith("/memfd:")] == []


def test_a_download_goes_on_whole_across_a_crash_of_deskd(visitor, daemon, internet):
    visitor.allow(RAW)
    gateway, before = daemon.gateway_of(visitor.id), daemon.record(visitor.id)["network_bytes"]
    visitor.begin_slow_download()
    daemon.kill()
    internet.hurry.set()
    [visit] = internet.visits
    wait_until(lambda: not visit.is_open, "the server has sent it all")
    daemon.start()
    visitor.finish_whole_download(internet)
    assert daemon.gateway_of(visitor.id) == gateway
    assert visitor.connections()[0]["bytes_in"] == SLOW_BYTES
    total = before + LOOKUP_BYTES + visit.received + SLOW_BYTES
    wait_until(lambda: daemon.record(visitor.id)["network_bytes"] == total, "every byte is counted once")


def test_a_killed_gateway_is_replaced_and_its_connections_fail(visitor, daemon):
    visitor.allow(RAW)
    address = visitor.lookup("a.test")
    visitor.begin_slow_download()
    daemon.kill_gateway(visitor.id)
    assert visitor.finish().error == RESET
    assert visitor.download(address, RAW_PORT, "send 10") == [10, checksum(10)]
    assert visitor.failure("lookup", "b.test") == NO_SUCH_NAME


def test_a_gateway_killed_in_a_large_upload_is_replaced(visitor, daemon, internet):
    visitor.allow(RAW)
    visitor.begin("upload", "a.test", RAW_PORT, 10**11)
    wait_until(lambda: internet.visits and internet.visits[0].received > 10**7, "the upload is under way")
    daemon.kill_gateway(visitor.id)
    assert visitor.finish().error == RESET
    assert visitor.upload("a.test", RAW_PORT, 10**7) == checksum(10**7)


def test_nothing_passes_while_deskd_and_the_gateway_are_both_gone(visitor, daemon, internet):
    visitor.allow(SITE)
    visitor.keep("idle", SITE, RAW_PORT)
    visitor.begin("knock", SITE, RAW_PORT)
    wait_until(lambda: len(internet.visits) > 1, "it knocks")
    daemon.kill()
    daemon.kill_gateway(visitor.id)
    wait_until(lambda: not any(visit.is_open for visit in internet.visits), "the server has lost them all")
    internet.forget()
    time.sleep(1.5)  # in which it knocks twice
    assert (internet.visits, daemon.gateway_pids()) == ([], [])
    daemon.start()
    wait_until(lambda: internet.visits, "its knocks arrive again")
    visitor.finish()
    assert visitor.attempt("say", "idle", "echo\n").error == RESET


@pytest.mark.slow
def test_a_guest_has_its_network_after_a_reboot(daemon, internet):
    desktop = Visitor(daemon, daemon.create(network=allowing("a.test", RAW))).launch(internet)
    desktop.begin_slow_download()
    desktop.shell("touch /dev/shm/lost; systemd-run --on-active=1 systemctl reboot --force", user="root")

    def is_back():
        body = {"command": "[ ! -e /dev/shm/lost ] && pidof lxpanel"}
        return daemon.call("POST", f"{desktop.route}/exec", body).json().get("exit_code") == 0

    wait_until(is_back, "the desktop is up again", seconds=600, every=1)
    assert desktop.launch(internet).fetch("a.test") == f"a.test at {SITE}"
    assert desktop.failure("lookup", "b.test") == NO_SUCH_NAME
    wait_until(lambda: not internet.visits[0].is_open, "the earlier download has ended")
