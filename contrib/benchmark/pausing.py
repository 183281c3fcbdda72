"""Pause and resume of a desktop with a browser open."""

import os
import random
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from .processes import BenchError, memory_mib, programs_under, read_into_cache, timed
from .results import Result
from .setting import Setting

OPEN_PAGE = (
    'python3 -c "$0" >/dev/null 2>&1 & until : </dev/tcp/127.0.0.1/8000; do sleep 0.5; done 2>/dev/null; '
    "firefox-esr --kiosk http://127.0.0.1:8000/ >/dev/null 2>&1 &"
)
ASK_PAGE = 'exec 3<>/dev/tcp/127.0.0.1/8001; echo "$0" >&3; read -r answer <&3; echo "$answer"'
# A browser goes on starting long after its page answers.
SETTLE_SECONDS = 90
REST_SECONDS = 5

Run = Callable[..., str]


def ask_page(run: Run) -> None:
    number = random.randrange(10**6)
    if (answer := run("bash", "-c", ASK_PAGE, str(number)).strip()) != str(number + 1):
        raise BenchError(f"the page answered {answer!r} to {number}")


def open_page(run: Run) -> None:
    run("bash", "-c", OPEN_PAGE, Path(__file__).with_name("page_server.py").read_text())
    ask_page(run)


def resume(setting: Setting) -> list[Result]:
    resuming = Result("resume", "Resume until the page answers", "restore", "ms", 4)
    running = Result("resume_command", "Resume until a command answers", "restore", "ms", 4)
    held = Result("paused_memory", "Memory of a paused desktop's processes", "while it ran", "MiB", 0, ceiling=True)
    stock = setting.stock
    machine = stock.start()
    # Any process that is left is then the desktop's. No spare could serve it: it has a memory file of its own.
    with setting.daemon(spares=0) as daemon:
        desktop = daemon.create()
        ours = partial(daemon.run, desktop)
        open_page(ours)
        open_page(machine.agent.run)
        time.sleep(SETTLE_SECONDS)

        def processes_mib() -> float:
            pids = programs_under(daemon.root, "qemu-system") + programs_under(daemon.root, "deskd-gateway")
            return sum(memory_mib(pid, "Pss") for pid in pids)

        for _ in setting.rounds(5):
            _, saved = stock.save(machine)
            before = processes_mib()
            daemon.call("POST", f"/v1/desktops/{desktop}/pause")
            daemon.settle()
            held.add(processes_mib(), before)
            os.sync()
            for path in daemon.root.glob("snapshots/*/memory"):
                read_into_cache(path)

            woken, _ = timed(partial(daemon.greet, desktop))
            answered, _ = timed(partial(ask_page, ours))
            time.sleep(REST_SECONDS)
            restored, [machine] = stock.restore(saved)
            stock_answered, _ = timed(partial(ask_page, machine.agent.run))
            saved.path.unlink()
            time.sleep(REST_SECONDS)
            resuming.add(woken + answered, restored + stock_answered)
            running.add(woken, restored)
    machine.destroy()
    return [resuming, running, held]
