"""How other callers and leases fare while the daemon is busy."""

import os
import select
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

from .daemon import Daemon, raw_request
from .processes import BenchError


@contextmanager
def probing(daemon: Daemon, path: str, secret: str = "") -> Iterator[list[float]]:
    """Times a GET again and again while the block runs. The list has the milliseconds once the block has ended."""
    samples: list[float] = []
    command: list[str | Path | bytes] = [sys.executable, Path(__file__).with_name("probe.py"), daemon.socket]
    command.append(raw_request("GET", path, secret))
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as probe:
        assert probe.stdout
        probe.stdout.readline()
        yield samples
        samples += map(float, probe.communicate()[0].split())
    if probe.returncode != 0:
        raise BenchError("the client that times GETs failed")


@contextmanager
def expiring(daemon: Daemon, lateness_ms: list[float], seconds: int = 2) -> Iterator[float]:
    """Yields when a lease will run out, in the last of `seconds`, and adds how much later its QEMU was gone."""
    others = daemon.desktop_pids()
    desktop = daemon.create()
    [pid] = daemon.desktop_pids() - others
    daemon.settle()
    created_at = datetime.fromisoformat(daemon.call("GET", f"/v1/desktops/{desktop}")["created_at"]).timestamp()
    ttl = int(time.time() - created_at) + seconds
    daemon.call("PATCH", f"/v1/desktops/{desktop}", {"ttl": ttl})
    process = os.pidfd_open(pid)

    def await_end() -> float:
        select.select([process], [], [], seconds + 60)
        return time.time()

    with ThreadPoolExecutor(1) as pool:
        ended_at = pool.submit(await_end)
        yield created_at + ttl
        lateness_ms.append(1000 * (ended_at.result() - created_at - ttl))
    os.close(process)
