"""The fork of a desktop with 1 GiB of dirty memory and 1 GiB written to disk, and how the daemon fares meanwhile."""

import os
import select
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

from .daemon import Daemon
from .processes import BenchError, at_once, memory_mib, timed
from .results import Result
from .setting import Setting
from .starts import COPIES
from .stock import Machine

FILL = (
    "sh",
    "-ec",
    "python3 -c 'import os; block = os.urandom(1 << 20); [os.write(1, block) for _ in range(1024)]' >/dev/shm/dirty;"
    "dd if=/dev/shm/dirty of=written bs=4M oflag=direct conv=fsync status=none",
)
READ_ALL = ("dd", "if=/dev/shm/dirty", "of=/dev/null", "bs=256K", "status=none")
IDLE_PROBE_SECONDS = 3
LEASE_SECONDS = 2


@contextmanager
def probing(daemon: Daemon, desktop: str, p99s: list[float]) -> Iterator[None]:
    """Adds the p99 of a desktop's GET while the block runs."""
    command: list[str | Path] = [sys.executable, Path(__file__).with_name("probe.py"), daemon.socket]
    command.append(f"/v1/desktops/{desktop}")
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as probe:
        assert probe.stdout
        probe.stdout.readline()
        yield
        samples = [float(word) for word in probe.communicate()[0].split()]
    if probe.returncode != 0:
        raise BenchError("the client that times GETs failed")
    p99s.append(statistics.quantiles(samples, n=100, method="inclusive")[98])


@contextmanager
def expiring(daemon: Daemon, lateness_ms: list[float]) -> Iterator[None]:
    """Lets a lease run out while the block runs, and adds how much later its QEMU was gone."""
    others = daemon.desktop_pids()
    desktop = daemon.create()
    [pid] = daemon.desktop_pids() - others
    daemon.settle()
    created_at = datetime.fromisoformat(daemon.call("GET", f"/v1/desktops/{desktop}")["created_at"]).timestamp()
    ttl = int(time.time() - created_at) + LEASE_SECONDS
    daemon.call("PATCH", f"/v1/desktops/{desktop}", {"ttl": ttl})
    process = os.pidfd_open(pid)

    def await_end() -> float:
        select.select([process], [], [], 60)
        return time.time()

    with ThreadPoolExecutor(1) as pool:
        ended_at = pool.submit(await_end)
        yield
        lateness_ms.append(1000 * (ended_at.result() - created_at - ttl))
    os.close(process)


def large_fork(setting: Setting) -> list[Result]:
    forking = Result("large_fork", "Fork into 8, 1 GiB dirty and 1 GiB written", "save + 8 restores", "ms", 4)
    memory = Result("large_memory", "PSS of those 8, having read it all", "the 8 restored", "MiB", 5)
    latency = Result("busy_get", "p99 of a `GET` during that fork", "on an idle host", "ms", 10, ceiling=True)
    lease = Result("busy_lease", "A lease's lateness during that fork", "the allowance", "ms", 1, ceiling=True)
    stock = setting.stock
    machine = stock.start()
    with setting.daemon() as daemon:
        parent = daemon.create()
        parent_pids = daemon.desktop_pids()
        daemon.run(parent, *FILL)
        machine.agent.run(*FILL)
        for number in setting.rounds(3):
            os.sync()
            daemon.settle()
            with probing(daemon, parent, latency.baseline):
                time.sleep(IDLE_PROBE_SECONDS)
            with expiring(daemon, lease.ours), probing(daemon, parent, latency.ours):
                ours, copies = timed(lambda: daemon.fork(parent, COPIES))
            lease.baseline.append(1000)
            if number == 0:
                at_once(lambda copy: daemon.run(copy, *READ_ALL), copies)
                memory.ours.append(sum(memory_mib(pid, "Pss") for pid in daemon.desktop_pids() - parent_pids))
            daemon.close(*copies)
            daemon.settle()

            saving, saved = stock.save(machine)
            restoring, [machine, *others] = stock.restore(saved, COPIES)
            if number == 0:
                at_once(lambda each: each.agent.run(*READ_ALL), [machine, *others])
                memory.baseline.append(sum(memory_mib(each.pid, "Pss") for each in (machine, *others)))
            at_once(Machine.destroy, others)
            saved.path.unlink()
            forking.add(ours, saving + restoring)
    machine.destroy()
    return [forking, memory, latency, lease]
