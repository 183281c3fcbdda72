"""What the headline measures share: Chromium on a small page, saved once by deskd and once by the baseline."""

from dataclasses import dataclass
from functools import partial

from . import page
from .daemon import Daemon
from .processes import at_once
from .stock import Machine, Saved, Stock

IMAGE = "bench"
# scrot is the baseline's screenshot tool.
BUILD_ARGUMENTS = (IMAGE, "--from=default", "--package=chromium", "--package=scrot")
LEASE = {"ttl": 3600, "idle_timeout": 3600}


def ask_machine(machine: Machine) -> None:
    page.ask(machine.agent.run)


@dataclass
class Browsing:
    daemon: Daemon  # has the state, and runs only inside `with`
    state: str
    stock: Stock
    saved: Saved

    @classmethod
    def prepare(cls, daemon: Daemon, stock: Stock) -> "Browsing":
        with daemon:
            desktop = daemon.create(image=IMAGE, **LEASE)
            page.open_at_rest(partial(daemon.run, desktop), page.CHROMIUM, *daemon.desktop_pids())
            state = daemon.call("POST", f"/v1/desktops/{desktop}/save")["id"]
        machine = stock.start()
        page.open_at_rest(machine.agent.run, page.CHROMIUM, machine.pid)
        return cls(daemon, state, stock, stock.save(machine)[1])

    def ask(self, *desktops: str) -> None:
        at_once(lambda desktop: page.ask(partial(self.daemon.run, desktop)), desktops)

    def fork(self, source: str, count: int, **body: object) -> list[str]:
        """Of a desktop or of the state. Returns when the copies run."""
        path = f"/v1/{'states' if source == self.state else 'desktops'}/{source}/fork"
        return [copy["id"] for copy in self.daemon.call("POST", path, {"count": count, **LEASE, **body})["items"]]

    def start(self) -> str:
        [desktop] = self.fork(self.state, 1)
        self.ask(desktop)
        return desktop

    def start_stock(self) -> Machine:
        return self.stock.restore(self.saved, then=ask_machine)[1][0]
