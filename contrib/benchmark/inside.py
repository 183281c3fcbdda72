"""Work inside a desktop: screenshots and files."""

import os
import time
from collections.abc import Iterator

from .daemon import Connection
from .processes import BenchError, memory_mib, timed
from .results import Result
from .setting import Setting
from .stock import Machine

CHANGE_SCREEN = ("xdotool", "type", "x")
REDRAW_SECONDS = 0.2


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
