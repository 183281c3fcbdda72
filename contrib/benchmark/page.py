"""A browser on a small page, in a desktop of deskd's or of the baseline's."""

import random
import time
import zlib
from collections.abc import Callable
from pathlib import Path

from .processes import BenchError, cpu_seconds

# Chromium replaces a process of its own that takes 15 s to start, as one may under emulation, and loses the page.
CHROMIUM = "chromium --no-first-run --kiosk --ipc-connection-timeout=300"
FIREFOX = "firefox-esr --kiosk"
SERVE = 'python3 -c "$0" >/dev/null 2>&1 & until : </dev/tcp/127.0.0.1/8000; do sleep 0.5; done 2>/dev/null'
ASK = 'exec 3<>/dev/tcp/127.0.0.1/8001; echo "$0" >&3; read -r answer <&3; echo "$answer"'
REST_SECONDS, REST_CPU_SECONDS, REST_ROUNDS_MAX = 20, 1.5, 30

Run = Callable[..., str]


def count_inputs(run: Run) -> int:
    """Asks the page how many clicks and keys it has had."""
    number = random.randrange(10**6)
    return int(run("bash", "-c", ASK, str(number))) - number - 1


def ask(run: Run) -> None:
    if inputs := count_inputs(run):
        raise BenchError(f"a page that nobody has touched counts {inputs} inputs")


def serve(run: Run) -> None:
    run("bash", "-c", SERVE, Path(__file__).with_name("page_server.py").read_text())


def launch(run: Run, browser: str) -> None:
    """Returns when the page has answered."""
    run("bash", "-c", f"{browser} http://127.0.0.1:8000/ >/dev/null 2>&1 &")
    ask(run)


def open_at_rest(run: Run, browser: str, qemu: int) -> None:
    """A browser goes on starting long after its page answers."""
    serve(run)
    launch(run, browser)
    for _ in range(REST_ROUNDS_MAX):
        before = cpu_seconds(qemu)
        time.sleep(REST_SECONDS)
        if cpu_seconds(qemu) - before < REST_CPU_SECONDS:
            return
    raise BenchError(f"{browser} does not come to rest")


def inputs_shown(png: bytes) -> int:
    """The blue of the first pixel, which no filter of PNG's changes."""
    return zlib.decompressobj().decompress(png[png.index(b"IDAT") + 4 :], 4)[3]
