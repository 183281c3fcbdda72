"""The baseline: the same image under stock libvirt, saved with virDomainSave and restored with virDomainRestore."""

import itertools
import json
import subprocess
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property
from html import escape
from pathlib import Path
from typing import Any

import libvirt  # type: ignore[import-not-found,import-untyped,unused-ignore]

from .agent import Agent
from .processes import read_into_cache, timed, wait_until

# As root and without labels, so that libvirt leaves the image's files as they are and has the least to do.
CONFIG = """stdio_handler = "file"
security_driver = "none"
cgroup_controllers = []
namespaces = []
user = "root"
group = "root"
dynamic_ownership = 0
remember_owner = 0
"""
EMULATED = {
    "type": "qemu",
    "features": '<tcg><tb-cache unit="MiB">512</tb-cache></tcg>',
    "cpu_mode": "custom",
    "cpu": '<model fallback="forbid">qemu64</model><feature policy="disable" name="svm"/>'
    + "".join(f'<feature policy="require" name="{name}"/>' for name in ("ssse3", "sse4.1", "sse4.2", "popcnt")),
}
ACCELERATED = {"type": "kvm", "features": "", "cpu_mode": "host-passthrough", "cpu": ""}
SAVE_HEADER_BYTES = 32 * 1024


def name_of(number: int) -> str:
    return f"stock-{number:04}"


def uuid_of(number: int) -> str:
    return f"5700c000-0000-4000-8000-{number:012}"


@dataclass
class Machine:
    number: int
    domain: Any
    agent: Agent
    pid: int

    def destroy(self) -> None:
        self.domain.destroy()
        self.agent.socket.close()


@dataclass
class Saved:
    path: Path
    disk: Path
    number: int  # of the machine that the file's header now names
    is_cached: bool = False
    unused: list[int] = field(default_factory=list)  # the machines whose disks are made


class Libvirt:
    """The embedded driver, which a process can open only once."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.numbers = itertools.count(1)
        (folder / "etc").mkdir(parents=True)
        (folder / "etc/qemu.conf").write_text(CONFIG)
        libvirt.registerErrorHandler(lambda context, error: None, None)
        libvirt.virEventRegisterDefaultImpl()
        threading.Thread(target=self._run_events, daemon=True).start()
        self.connection = libvirt.open(f"qemu:///embed?root={folder}")

    def _run_events(self) -> None:
        while True:
            libvirt.virEventRunDefaultImpl()

    def versions(self) -> str:
        found = {"libvirt": self.connection.getLibVersion(), "QEMU": self.connection.getVersion()}
        return " and ".join(f"{name} {number // 10**6}.{number // 1000 % 1000}" for name, number in found.items())


def greet(machine: Machine) -> None:
    machine.agent.run("hostname")


Then = Callable[[Machine], None] | None


class Stock:
    def __init__(self, build: Path, driver: Libvirt) -> None:
        self.build, self.libvirt, self.folder, self.connection = build, driver, driver.folder, driver.connection
        self.manifest = json.loads((build / "manifest.json").read_text())
        self.boot_seconds: float | None = None
        self.header_lock = threading.Lock()

    def _xml(self, number: int, interface: str = "") -> str:
        values = {**self.manifest, **self.manifest["build"], "build": self.build, "folder": self.folder}
        values |= {"name": name_of(number), "uuid": uuid_of(number)}
        texts = {name: escape(str(value)) for name, value in values.items()}
        markup = ACCELERATED if self.manifest["accel"] == "kvm" else EMULATED
        return Path(__file__).with_name("stock.xml").read_text().format_map(texts | markup | {"interface": interface})

    def _disk(self, number: int) -> Path:
        return self.folder / f"{name_of(number)}.qcow2"

    def _new_disk(self, below: Path) -> int:
        number = next(self.libvirt.numbers)
        backing = ["-b", str(below), "-F", "qcow2" if below.suffix == ".qcow2" else "raw"]
        subprocess.run(["qemu-img", "create", "-q", "-f", "qcow2", *backing, self._disk(number)], check=True)
        return number

    def _attach(self, number: int) -> Machine:
        name = name_of(number)
        pid = int((self.folder / f"run/qemu/{name}.pid").read_text())
        return Machine(number, self.connection.lookupByName(name), Agent(self.folder / f"{name}.agent"), pid)

    def boot(self, interface: str = "") -> tuple[float, Machine]:
        """Returns the milliseconds until its desktop is up. `interface` is the XML of a network device."""
        number = self._new_disk(self.build / "disk")

        def boot() -> Machine:
            self.connection.createXML(self._xml(number, interface))
            machine = self._attach(number)
            machine.agent.call("await-desktop")
            return machine

        return timed(boot)

    @cached_property
    def clean(self) -> Saved:
        """The image, booted and saved at the moment at which deskd would warm it."""
        milliseconds, machine = self.boot()
        self.boot_seconds = milliseconds / 1000
        return self.save(machine)[1]

    def save(self, machine: Machine) -> tuple[float, Saved]:
        """Returns the milliseconds taken. The machine is gone afterwards."""
        saved = Saved(self.folder / f"{name_of(machine.number)}.save", self._disk(machine.number), machine.number)
        milliseconds, _ = timed(lambda: machine.domain.save(str(saved.path)))
        machine.agent.socket.close()
        return milliseconds, saved

    def _rename(self, saved: Saved, number: int) -> None:
        with saved.path.open("r+b") as file:
            header = file.read(SAVE_HEADER_BYTES)
            header = header.replace(f"<name>{name_of(saved.number)}".encode(), f"<name>{name_of(number)}".encode())
            file.seek(0)
            file.write(header.replace(uuid_of(saved.number).encode(), uuid_of(number).encode()))
        saved.number = number

    def _restore_one(self, saved: Saved, number: int, then: Then) -> Machine:
        self.connection.restoreFlags(str(saved.path), self._xml(number), 0)
        machine = self._attach(number)
        machine.agent.refresh(name_of(number))
        if then:
            then(machine)
        return machine

    def _await_launch(self, number: int, restore: Future[Machine]) -> None:
        log = self.folder / f"log/qemu/{name_of(number)}.log"
        wait_until(lambda: log.exists() or restore.done(), "a restore begins", every=0.005)

    def prepare(self, saved: Saved, count: int) -> None:
        """Does what so many restores need off the clock."""
        saved.unused += [self._new_disk(saved.disk) for _ in range(count - len(saved.unused))]
        if not saved.is_cached:
            read_into_cache(saved.path)
            saved.is_cached = True

    def restore(self, saved: Saved, count: int = 1, then: Then = greet) -> tuple[float, list[Machine]]:
        """Returns the milliseconds until all run and have been through `then`. Their disks are made beforehand.

        libvirt refuses a new name or UUID, so those are patched in the file. The restores share that file and its page
        cache, which is kinder than a copy each: the next begins as soon as the last has read the header.
        """
        self.prepare(saved, count)
        numbers = [saved.unused.pop() for _ in range(count)]

        def restore_all() -> list[Machine]:
            with ThreadPoolExecutor(count) as pool:
                restores = []
                for number in numbers:
                    with self.header_lock:
                        self._rename(saved, number)
                        restores.append(pool.submit(self._restore_one, saved, number, then))
                        self._await_launch(number, restores[-1])
                return [restore.result() for restore in restores]

        return timed(restore_all)

    def start(self) -> Machine:
        return self.restore(self.clean)[1][0]
