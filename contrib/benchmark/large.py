"""The fork of a desktop with 1 GiB of dirty memory and 1 GiB written to disk, and how the daemon fares meanwhile."""

import os
import statistics
import time

from .processes import at_once, memory_mib, timed
from .results import Result
from .setting import Setting
from .starts import COPIES
from .stock import Machine
from .watching import expiring, probing

FILL = (
    "sh",
    "-ec",
    "python3 -c 'import os; block = os.urandom(1 << 20); [os.write(1, block) for _ in range(1024)]' >/dev/shm/dirty;"
    "dd if=/dev/shm/dirty of=written bs=4M oflag=direct conv=fsync status=none",
)
READ_ALL = ("dd", "if=/dev/shm/dirty", "of=/dev/null", "bs=256K", "status=none")
IDLE_PROBE_SECONDS = 3


def p99(samples: list[float]) -> float:
    return statistics.quantiles(samples, n=100, method="inclusive")[98]


def large_fork(setting: Setting) -> list[Result]:
    forking = Result("large_fork", "Fork into 8, 1 GiB dirty and 1 GiB written", "save + 8 restores", "ms", 4)
    memory = Result("large_memory", "PSS of those 8, having read it all", "the 8 restored", "MiB", 5)
    latency = Result("busy_get", "p99 of a `GET` during that fork", "on an idle host", "ms", 10, ceiling=True)
    lease = Result("busy_lease", "A lease's lateness during that fork", "the allowance", "ms", 1, ceiling=True)
    stock = setting.stock
    machine = stock.start()
    with setting.daemon() as daemon:
        parent = daemon.create()
        record = f"/v1/desktops/{parent}"
        parent_pids = daemon.desktop_pids()
        daemon.run(parent, *FILL)
        machine.agent.run(*FILL)
        for number in setting.rounds(3):
            os.sync()
            daemon.settle()
            with probing(daemon, record) as idle:
                time.sleep(IDLE_PROBE_SECONDS)
            with expiring(daemon, lease.ours), probing(daemon, record) as busy:
                ours, copies = timed(lambda: daemon.fork(parent, COPIES))
            latency.add(p99(busy), p99(idle))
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
