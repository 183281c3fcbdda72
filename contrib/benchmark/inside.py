"""Work inside a desktop: screenshots, commands and files."""

import io
import json
import os
import subprocess
import tarfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import libvirt_qemu  # type: ignore[import-not-found,import-untyped,unused-ignore]

from .daemon import Connection
from .processes import BenchError, memory_mib, timed, wait_until
from .results import Result
from .setting import Setting
from .stock import Machine

CHANGE_SCREEN = ("xdotool", "type", "x")
REDRAW_SECONDS = 0.2
WARM_UPS = 3
START_QEMU_AGENT = (
    "mkdir /tmp/qga; cd /tmp/qga; tar -x; port=$(grep -l org.qemu.guest_agent /sys/class/virtio-ports/*/name);"
    './ld-linux-* --library-path . ./qemu-ga --daemonize --statedir /tmp --path "/dev/$(basename "${port%/name}")"'
)


def stock_screenshot(machine: Machine) -> bytes:
    stream = machine.domain.connect().newStream()
    machine.domain.screenshot(stream, 0)
    picture = b"".join(iter(lambda: stream.recv(1 << 18), b""))
    stream.finish()
    return picture


def screenshot(setting: Setting) -> list[Result]:
    result = Result("screenshot", "Screenshot of a changed screen, PNG", "`virDomainScreenshot`", "ms", 2)
    machine = setting.stock.start()
    with setting.daemon(spares=0) as daemon:
        desktop = daemon.create()
        seen = set()
        for _ in setting.rounds(15):
            daemon.run(desktop, *CHANGE_SCREEN)
            time.sleep(REDRAW_SECONDS)
            ours, picture = timed(lambda: daemon.fetch("GET", f"/v1/desktops/{desktop}/screenshot?format=png"))
            machine.agent.run(*CHANGE_SCREEN)
            time.sleep(REDRAW_SECONDS)
            baseline, stock_picture = timed(lambda: stock_screenshot(machine))
            if picture in seen or not picture.startswith(b"\x89PNG") or not stock_picture.startswith(b"\x89PNG"):
                raise BenchError("a screenshot is not a PNG of a changed screen")
            seen.add(picture)
            result.add(ours, baseline)
    machine.destroy()
    return [result]


def pack_qemu_agent(folder: Path) -> bytes:
    """Debian's qemu-ga with the host's libraries, which QEMU needs too, as a tar archive. Nothing is installed."""
    fetch = "apt-get -qq -o APT::Sandbox::User=root download qemu-guest-agent && dpkg-deb -x qemu-guest-agent_*.deb qga"
    if subprocess.run(fetch, shell=True, cwd=folder, stdout=subprocess.DEVNULL).returncode != 0:
        raise BenchError("cannot download qemu-guest-agent; run: apt-get update")
    program = folder / "qga/usr/sbin/qemu-ga"
    libraries = [word for word in subprocess.check_output(["ldd", program], text=True).split() if word[0] == "/"]
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w", dereference=True) as tar:
        for path in (program, *map(Path, libraries)):
            tar.add(path, path.name)
    return archive.getvalue()


def ask_qemu_agent(machine: Machine, command: str, **arguments: object) -> Any:
    request = json.dumps({"execute": command, "arguments": arguments})
    return json.loads(libvirt_qemu.qemuAgentCommand(machine.domain, request, 60, 0))["return"]


def run_through_qemu_agent(machine: Machine) -> None:
    pid = ask_qemu_agent(machine, "guest-exec", path="true", **{"capture-output": True})["pid"]
    while not ask_qemu_agent(machine, "guest-exec-status", pid=pid)["exited"]:
        pass


def command(setting: Setting) -> list[Result]:
    result = Result("exec", "Exec of `true`", "qemu-guest-agent", "ms", 5)
    machine = setting.stock.start()
    machine.agent.run("sh", "-ec", START_QEMU_AGENT, user="root", stdin=pack_qemu_agent(setting.folder))
    connected = "name='org.qemu.guest_agent.0' state='connected'"
    wait_until(lambda: connected in machine.domain.XMLDesc(), "qemu-guest-agent has connected")
    with setting.daemon(spares=0) as daemon:
        desktop = daemon.create()
        for _ in range(WARM_UPS):
            daemon.run(desktop, "true")
            run_through_qemu_agent(machine)
        for _ in setting.rounds(50):
            result.add(timed(lambda: daemon.run(desktop, "true"))[0], timed(lambda: run_through_qemu_agent(machine))[0])
    machine.destroy()
    return [result]


def pass_file(connection: Connection, desktop: str, pid: int, megabytes: int) -> float:
    """Uploads a file and downloads it again. Returns the most memory that the process `pid` had meanwhile."""
    path, block, samples = f"/v1/desktops/{desktop}/files?path=/var/tmp/large", os.urandom(10**6), []

    def blocks() -> Iterator[bytes]:
        for _ in range(megabytes):
            yield block
            samples.append(memory_mib(pid, "Rss"))

    connection.send_request("PUT", path, blocks(), Content_Length=str(megabytes * len(block))).read()
    response = connection.send_request("GET", path)
    if any(response.read(len(block)) != expected for expected in blocks()) or response.read():
        raise BenchError("a file came back changed")
    return max(samples)


def transfer(setting: Setting) -> list[Result]:
    result = Result("transfer_memory", "Daemon's memory while 1 GB passes", "while 10 MB does", "MiB", 1.1, True)
    with setting.daemon(spares=0) as daemon:
        desktop, connection = daemon.create(), Connection(daemon.socket)
        result.baseline.append(pass_file(connection, desktop, daemon.process.pid, 10))
        result.ours.append(pass_file(connection, desktop, daemon.process.pid, 1000))
    return [result]
