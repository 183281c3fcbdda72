"""The fork of a desktop with 1 GiB of dirty memory and 1 GiB written to disk, and how a lease fares meanwhile."""

import os
from functools import partial

from .daemon import Daemon
from .processes import at_once, memory_mib, timed
from .results import Result
from .setting import Setting
from .starts import COPIES
from .stock import Machine
from .watching import expiring

DIRTY_MEMORY = (
    "python3 -c 'import os; block = os.urandom(1 << 20); [os.write(1, block) for _ in range(1024)]' >/dev/shm/dirty"
)
FILL = ("sh", "-ec", f"{DIRTY_MEMORY}; dd if=/dev/shm/dirty of=written bs=4M oflag=direct conv=fsync status=none")
READ_ALL = ("dd", "if=/dev/shm/dirty", "of=/dev/null", "bs=256K", "status=none")


def pss_after_reading(daemon: Daemon, copies: list[str], others: set[int]) -> float:
    at_once(lambda copy: daemon.run(copy, *READ_ALL), copies)
    return sum(memory_mib(pid, "Pss") for pid in daemon.desktop_pids() - others)


def large_fork(setting: Setting) -> list[Result]:
    forking = Result("large_fork", "Fork into 8, 1 GiB dirty and 1 GiB written", "save + 8 restores", "ms", 4)
    again = Result("large_fork_again", "A second fork of that parent", "save + 8 restores", "ms", None)
    memory = Result("large_memory", "PSS of those 8, having read it all", "the 8 restored", "MiB", 5)
    lease = Result("busy_lease", "A lease's lateness during that fork", "the allowance", "ms", 1, ceiling=True)
    stock = setting.stock
    machine = stock.start()
    machine.agent.run(*FILL)
    with setting.daemon() as daemon:
        for number in setting.rounds(3):
            # A new parent each time, since a second fork writes only what has changed.
            parent = daemon.create()
            parent_pids = daemon.desktop_pids()
            daemon.run(parent, *FILL)
            os.sync()
            with expiring(daemon, lease.ours):
                first, copies = timed(partial(daemon.fork, parent, COPIES))
            lease.baseline.append(1000)
            if number == 0:
                memory.ours.append(pss_after_reading(daemon, copies, parent_pids))
            daemon.close(*copies)
            daemon.settle()
            second, copies = timed(partial(daemon.fork, parent, COPIES))
            daemon.close(parent, *copies)
            daemon.settle()

            saving, saved = stock.save(machine)
            restoring, [machine, *others] = stock.restore(saved, COPIES)
            if number == 0:
                at_once(lambda each: each.agent.run(*READ_ALL), [machine, *others])
                memory.baseline.append(sum(memory_mib(each.pid, "Pss") for each in (machine, *others)))
            at_once(Machine.destroy, others)
            saved.path.unlink()
            forking.add(first, saving + restoring)
            again.add(second, saving + restoring)
    machine.destroy()
    return [forking, memory, lease, again]
