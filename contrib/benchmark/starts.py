"""Create, reset and fork of a desktop that has changed little."""

import time

from .processes import at_once, memory_mib, timed
from .results import Result
from .setting import Setting
from .stock import Machine

COPIES = 8
IDLE_SECONDS = 3
SOME_WORK = ("sh", "-c", "ls -l /usr/bin >listing")


def measure_create(setting: Setting, result: Result, spares: int) -> list[Result]:
    clean = setting.stock.clean
    with setting.daemon(spares) as daemon:
        daemon.close(daemon.create())
        for _ in setting.rounds(5):
            daemon.settle()
            ours, desktop = timed(daemon.create)
            daemon.close(desktop)
            daemon.settle()
            baseline, [machine] = setting.stock.restore(clean)
            machine.destroy()
            result.add(ours, baseline)
    return [result]


def create(setting: Setting) -> list[Result]:
    return measure_create(setting, Result("create", "Create", "restore", "ms", 20), spares=8)


def create_without_spare(setting: Setting) -> list[Result]:
    result = Result("create_without_spare", "Create with no spare ready", "restore", "ms", 3.5)
    return measure_create(setting, result, spares=0)


def reset(setting: Setting) -> list[Result]:
    result = Result("reset", "Reset to a saved state", "destroy + restore", "ms", 8)
    stock = setting.stock
    machine = stock.start()
    machine.agent.run(*SOME_WORK)
    _, saved = stock.save(machine)
    _, [machine] = stock.restore(saved)
    with setting.daemon() as daemon:
        desktop = daemon.create()
        daemon.run(desktop, *SOME_WORK)
        state = daemon.call("POST", f"/v1/desktops/{desktop}/save")["id"]
        for _ in setting.rounds(5):
            daemon.settle()
            ours, _ = timed(lambda: daemon.reset(desktop, state))
            daemon.settle()
            destroying, _ = timed(machine.destroy)
            restoring, [machine] = stock.restore(saved)
            result.add(ours, destroying + restoring)
    machine.destroy()
    saved.path.unlink()
    return [result]


def mean_idle_pss(pids: set[int]) -> float:
    time.sleep(IDLE_SECONDS)
    return sum(memory_mib(pid, "Pss") for pid in pids) / len(pids)


def fork(setting: Setting) -> list[Result]:
    pause = Result("pause", "Parent's pause", "save", "ms", 30)
    idle = Result("idle_memory", "PSS of an idle copy", "a restored desktop", "MiB", 5)
    stock = setting.stock
    machine = stock.start()
    machine.agent.run(*SOME_WORK)
    with setting.daemon() as daemon:
        parent = daemon.create()
        daemon.run(parent, *SOME_WORK)
        parent_pids = daemon.desktop_pids()
        for _ in setting.rounds(3):
            daemon.settle()
            copies = daemon.fork(parent, COPIES)
            idle.ours.append(mean_idle_pss(daemon.desktop_pids() - parent_pids))
            daemon.close(*copies)
            daemon.settle()

            saving, saved = stock.save(machine)
            _, [machine, *others] = stock.restore(saved, COPIES)
            idle.baseline.append(mean_idle_pss({each.pid for each in (machine, *others)}))
            at_once(Machine.destroy, others)
            saved.path.unlink()
            pause.add(daemon.last_pause_ms(), saving)
    machine.destroy()
    return [pause, idle]
