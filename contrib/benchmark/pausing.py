"""Pause and resume of a desktop with a browser open."""

import os
import time
from functools import partial

from . import page
from .processes import memory_mib, read_into_cache, timed
from .results import Result
from .setting import Setting

REST_SECONDS = 5


def resume(setting: Setting) -> list[Result]:
    resuming = Result("resume", "Resume until the page answers", "restore", "ms", 4)
    running = Result("resume_command", "Resume until a command answers", "restore", "ms", 4)
    held = Result("paused_memory", "Memory of a paused desktop's processes", "while it ran", "MiB", 0, ceiling=True)
    browsing = setting.browsing
    stock, machine = browsing.stock, browsing.start_stock()
    with browsing.daemon as daemon:
        desktop = browsing.start()
        ours = partial(daemon.run, desktop)

        def processes_mib() -> float:
            return sum(memory_mib(pid, "Pss") for pid in daemon.pids_but_spares())

        for _ in setting.rounds(5):
            _, saved = stock.save(machine)
            before = processes_mib()
            daemon.call("POST", f"/v1/desktops/{desktop}/pause")
            daemon.settle()
            held.add(processes_mib(), before)
            os.sync()
            for path in daemon.root.glob("snapshots/*/pa*"):
                read_into_cache(path)

            woken, _ = timed(partial(daemon.greet, desktop))
            answered, _ = timed(partial(page.ask, ours))
            time.sleep(REST_SECONDS)
            restored, [machine] = stock.restore(saved)
            stock_answered, _ = timed(partial(page.ask, machine.agent.run))
            saved.path.unlink()
            time.sleep(REST_SECONDS)
            resuming.add(woken + answered, restored + stock_answered)
            running.add(woken, restored)
    machine.destroy()
    return [resuming, running, held]
