"""Closing what is owned when the process ends: normally, or by SIGTERM or SIGHUP."""

import atexit
import multiprocessing.util
import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from types import FrameType
from typing import Any

from ._ownership import debts, exiting, owed, release

SIGNALS = (signal.SIGTERM, signal.SIGHUP)

_finalizer: Any = None
_forking = threading.local()
_watcher_pipes: list[int] = []


def disown(id: str) -> None:
    if debts.pop(id, None):
        for pipe in _watcher_pipes:
            os.write(pipe, f"{id}\n".encode())


def _release_everything() -> None:
    exiting.set()
    release(owed())


@contextmanager
def _watched() -> Iterator[None]:
    """If the process dies within the block, a child closes what it owned and has not disowned since."""
    owned = debts.copy()
    reader, writer = os.pipe()
    watcher = os.fork()
    if watcher == 0:
        try:
            for number in (*SIGNALS, signal.SIGINT):
                signal.signal(number, signal.SIG_IGN)
            os.close(writer)
            with open(reader) as pipe:
                disowned = pipe.read().split()
            debts.update({name: debt for name, debt in owned.items() if name not in disowned})
            release(owed())
        finally:
            os._exit(0)
    _watcher_pipes.append(writer)
    try:
        yield
    finally:
        if writer in _watcher_pipes:
            _watcher_pipes.remove(writer)
        os.kill(watcher, signal.SIGKILL)
        with suppress(ChildProcessError):
            os.waitpid(watcher, 0)
        os.close(reader)
        os.close(writer)


class _Handler:
    """Stands before the program's own handler, or the default action."""

    def __init__(self, previous: Callable[[int, FrameType | None], Any] | int) -> None:
        self.previous = previous

    def __call__(self, number: int, frame: FrameType | None) -> None:
        if not callable(self.previous):
            if signal.getsignal(number) is not self:
                return  # The program's handler has called the one that it replaced, and decides for itself.
            try:
                _release_everything()
            finally:
                signal.signal(number, signal.SIG_DFL)
                signal.raise_signal(number)
                os._exit(128 + number)  # A container's first process is spared the default action.
        elif not debts:
            self.previous(number, frame)
        else:
            # The program's handler may need its desktops, or choose to go on; it may also end with no `atexit`.
            with _watched():
                self.previous(number, frame)


def guard() -> None:
    """Sees that every way out is covered. It is called again and again, since programs replace handlers."""
    global _finalizer
    # A multiprocessing worker runs these when it ends, and not `atexit`.
    if multiprocessing.parent_process() and not (_finalizer and _finalizer.still_active()):
        _finalizer = multiprocessing.util.Finalize(None, _release_everything, exitpriority=0)
    if threading.current_thread() is not threading.main_thread():
        return
    for number in SIGNALS:
        current = signal.getsignal(number)
        if current is not None and current != signal.SIG_IGN and not isinstance(current, _Handler):
            signal.signal(number, _Handler(current))


def _hold_signals() -> None:
    """A child must not handle one while it still believes that it owns its parent's desktops."""
    _forking.mask = signal.pthread_sigmask(signal.SIG_BLOCK, SIGNALS)


def _admit_signals() -> None:
    signal.pthread_sigmask(signal.SIG_SETMASK, _forking.mask)


def _disown_in_child() -> None:
    global _finalizer
    _finalizer = None
    debts.clear()
    _watcher_pipes.clear()
    exiting.clear()
    for number in SIGNALS:
        if isinstance(handler := signal.getsignal(number), _Handler):
            signal.signal(number, handler.previous)
    _admit_signals()


atexit.register(_release_everything)
os.register_at_fork(before=_hold_signals, after_in_parent=_admit_signals, after_in_child=_disown_in_child)
# Only the main thread can set a handler, and this may be all that it runs of this package.
guard()
