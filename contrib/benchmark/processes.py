"""Timing, threads and what /proc says about a process."""

import contextlib
import ctypes
import os
import signal
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

Item = TypeVar("Item")
Value = TypeVar("Value")

PR_SET_CHILD_SUBREAPER = 36


class BenchError(Exception):
    """The benchmark cannot go on, for the reason given."""


def timed(action: Callable[[], Value]) -> tuple[float, Value]:
    """Returns milliseconds, and the action's value."""
    started = time.perf_counter()
    value = action()
    return 1000 * (time.perf_counter() - started), value


def at_once(action: Callable[[Item], Value], items: Iterable[Item]) -> list[Value]:
    with ThreadPoolExecutor(16) as pool:
        return list(pool.map(action, items))


def wait_until(condition: Callable[[], object], what: str, every: float = 0.05) -> None:
    deadline = time.monotonic() + 120
    while not condition():
        if time.monotonic() > deadline:
            raise BenchError(f"gave up waiting until {what}")
        time.sleep(every)


def read_into_cache(path: Path) -> None:
    """All but its holes."""
    with path.open("rb", buffering=0) as file, contextlib.suppress(OSError):  # ENXIO, past the last data
        while True:
            file.seek(file.tell(), os.SEEK_DATA)
            file.read(1 << 20)


def memory_mib(pid: int, kind: str) -> float:
    """`kind` is Pss or Rss."""
    lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(f"{kind}:")) / 1024


def peak_memory_mib(pid: int) -> float:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("VmHWM:")) / 1024


def main_thread_cpu_ms(pid: int) -> float:
    return int(Path(f"/proc/{pid}/task/{pid}/schedstat").read_text().split()[0]) / 1e6


def cpu_seconds(pid: int) -> float:
    """0 for a process that has ended."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return 0
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def kernel_memory_mib() -> float:
    """What the whole host's kernel holds for its own objects, stacks and page tables."""
    fields = dict(line.split()[:2] for line in Path("/proc/meminfo").read_text().splitlines())
    return sum(int(fields[f"{name}:"]) for name in ("Slab", "VmallocUsed", "Percpu", "PageTables")) / 1024


def programs_under(folder: Path, name: str) -> list[int]:
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with contextlib.suppress(OSError):
            command = path.read_bytes()
            if name.encode() in command.split(b"\0")[0] and f"{folder}/".encode() in command:
                found.append(int(path.parent.name))
    return found


def qemus_under(folder: Path) -> list[int]:
    return programs_under(folder, "qemu-system")


def kill_qemus_under(folder: Path) -> None:
    for pid in qemus_under(folder):
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)


def reaping(work: Callable[[], int]) -> int:
    """Runs `work` in a child and reaps its orphans at once, as systemd would.

    libvirt waits for a QEMU to be reaped, and a container's init can take seconds, which would slow the baseline.
    """
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    child = os.fork()
    if child == 0:
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        os._exit(work())
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda number, frame: os.kill(child, number))
    while (ended := os.wait())[0] != child:
        pass
    return os.waitstatus_to_exitcode(ended[1])
