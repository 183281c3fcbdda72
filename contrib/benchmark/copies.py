"""Resets and forks of a desktop with a browser open."""

from functools import partial

from .browsing import ask_machine
from .large import DIRTY_MEMORY
from .processes import at_once, timed
from .results import Result
from .setting import Setting
from .starts import COPIES, mean_idle_pss
from .stock import Machine

RESETS = 50
EARLY, LATE = range(6, 16), range(56, 66)
WRITE = "head -c 20M /dev/urandom >/dev/shm/$0; cp /dev/shm/$0 $0; sync"


def resets(setting: Setting) -> list[Result]:
    result = Result("resets", f"{RESETS} resets back to back", "destroy + restore", "s", 10)
    browsing = setting.browsing

    def reset_ours(desktop: str) -> None:
        for _ in range(RESETS):
            browsing.daemon.call("POST", f"/v1/desktops/{desktop}/reset")
            browsing.ask(desktop)

    for _ in setting.rounds(1):
        with browsing.daemon as daemon:
            desktop = browsing.start()
            daemon.settle()
            ours, _ = timed(partial(reset_ours, desktop))
        machine, baseline = browsing.start_stock(), 0.0
        for _ in range(RESETS):
            destroying, _ = timed(machine.destroy)
            restoring, [machine] = browsing.stock.restore(browsing.saved, then=ask_machine)
            baseline += destroying + restoring
        machine.destroy()
        result.add(ours / 1000, baseline / 1000)
    return [result]


def ready(setting: Setting) -> list[Result]:
    result = Result("ready", "8 copies of a state with `ready: 8`", "8 restores at once", "ms", 30)
    running = Result("ready_running", "The same, until all 8 are running", "8 restores at once", "ms", None)
    browsing = setting.browsing
    with browsing.daemon as daemon:
        daemon.call("PATCH", "/v1/limits", {"max_ready": COPIES})
        daemon.call("PATCH", f"/v1/states/{browsing.state}", {"ready": COPIES})
        for _ in setting.rounds(3):
            daemon.settle()
            forking, copies = timed(partial(browsing.fork, browsing.state, COPIES))
            asking, _ = timed(partial(browsing.ask, *copies))
            daemon.close(*copies)
            daemon.settle()
            restoring, machines = browsing.stock.restore(browsing.saved, COPIES, then=None)
            stock_asking, _ = timed(partial(at_once, ask_machine, machines))
            at_once(Machine.destroy, machines)
            result.add(forking + asking, restoring + stock_asking)
            running.add(forking, restoring)
        daemon.call("PATCH", f"/v1/states/{browsing.state}", {"ready": 0})
    return [result, running]


def live_fork(setting: Setting) -> list[Result]:
    forking = Result("live_fork", "Live fork into 8", "save + 8 restores", "ms", 6)
    running = Result("live_fork_running", "The same, until all 8 are running", "save + 8 restores", "ms", 20)
    pause = Result("live_pause", "The parent's pause", "save", "ms", 100)
    idle = Result("live_memory", "PSS of an idle copy", "a restored desktop", "MiB", 10)
    browsing = setting.browsing
    with browsing.daemon as daemon:
        for _ in setting.rounds(3):
            parent = browsing.start()
            parent_pids = daemon.desktop_pids()
            daemon.settle()
            ours, copies = timed(partial(browsing.fork, parent, COPIES))
            asking, _ = timed(partial(browsing.ask, *copies))
            idle.ours.append(mean_idle_pss(daemon.desktop_pids() - parent_pids))
            daemon.close(parent, *copies)
            daemon.settle()

            saving, saved = browsing.stock.save(browsing.start_stock())
            restoring, machines = browsing.stock.restore(saved, COPIES, then=None)
            stock_asking, _ = timed(partial(at_once, ask_machine, machines))
            idle.baseline.append(mean_idle_pss({machine.pid for machine in machines}))
            at_once(Machine.destroy, machines)
            saved.path.unlink()
            forking.add(ours + asking, saving + restoring + stock_asking)
            running.add(ours, saving + restoring)
            pause.add(daemon.last_pause_ms(), saving)
    return [forking, running, pause, idle]


def dirty_pause(setting: Setting) -> list[Result]:
    result = Result("dirty_pause", "The parent's pause, with 1 GiB dirty", "save", "ms", 100)
    browsing = setting.browsing
    with browsing.daemon as daemon:
        for _ in setting.rounds(3):
            parent = browsing.start()
            daemon.run(parent, "sh", "-c", DIRTY_MEMORY)
            daemon.settle()
            [copy] = browsing.fork(parent, 1)
            browsing.ask(copy)
            daemon.close(parent, copy)
            daemon.settle()
            machine = browsing.start_stock()
            machine.agent.run("sh", "-c", DIRTY_MEMORY)
            saving, saved = browsing.stock.save(machine)
            saved.path.unlink()
            result.add(daemon.last_pause_ms(), saving)
    return [result]


def generations(setting: Setting) -> list[Result]:
    forking = Result("generation", "A fork in generation 60", "in generation 10", "ms", 2, ceiling=True)
    pause = Result("generation_pause", "Its pause", "in generation 10", "ms", 2, ceiling=True)
    slowest = Result("generation_slowest", "The slowest fork on the way", "in generation 10", "ms", 2, ceiling=True)
    browsing = setting.browsing
    times, pauses = {}, {}
    with browsing.daemon as daemon:
        desktop = browsing.start()
        for number in range(1, LATE.stop):
            daemon.run(desktop, "sh", "-ec", WRITE, f"generation-{number}")
            running, copies = timed(partial(browsing.fork, desktop, 1, close_parent=True))
            [desktop] = copies
            times[number] = running + timed(partial(browsing.ask, desktop))[0]
            pauses[number] = daemon.last_pause_ms()
        daemon.run(desktop, "sh", "-ec", "for f in generation-*; do cmp $f /dev/shm/$f; done")
    for early, late in zip(EARLY, LATE, strict=True):
        forking.add(times[late], times[early])
        pause.add(pauses[late], pauses[early])
    slowest.ours, slowest.baseline = [max(times.values())], forking.baseline
    return [forking, pause, slowest]
