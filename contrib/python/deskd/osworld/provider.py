"""What OSWorld calls a provider and its manager: one desktop at a time, and the ports that lead into it."""

import shlex
from collections.abc import Callable
from datetime import UTC, datetime

from .. import Client, Env, State, api
from .server import Server

SERVER_PORT = 5000
OTHER_PORTS = (9222, 8006, 8080)  # Chrome's, noVNC's and VLC's

# Succeeds after a second in which the guest used under a quarter of a processor and received under 25 KiB. Waiting for
# the disk counts. Starting `sleep` would itself be that much work on a busy emulating host.
REST = """
look() { read -r _ user nice system _ wait _ </proc/stat; read -r bytes </sys/class/net/eth0/statistics/rx_bytes
         now=$((user + nice + system + wait + bytes / 1024)); }
exec 3<> <(:)
look
until before=$now; read -r -t 1 -u 3; look; ((now - before < 25)); do :; done
"""


def _listens(desktop: Env, port: int) -> bool:
    return desktop.exec(f": </dev/tcp/127.0.0.1/{port}").exit_code == 0


class Provider:
    desktop: Env

    def __init__(self, client: Client, lease: api.CreateOptions) -> None:
        self.client = client
        self.lease = lease
        self.is_emulated = client.health()["accel"] == "tcg"
        self.server: Server | None = None
        self._states: dict[str, State] = {}
        self._hostname = ""
        self._has_own_server = False
        self._address = ""
        self._closers: list[Callable[[], None]] = []

    def adopt(self, desktop: Env) -> None:
        """Takes it in place of the one before, which has closed."""
        self._disconnect()
        self.desktop = desktop
        self._hostname = self._hostname or desktop.id
        self._keep_hostname()

    def _keep_hostname(self) -> None:
        """Chrome and LibreOffice note it in their locks, and take another for another computer's."""
        if self._hostname != self.desktop.id:
            name = shlex.quote(self._hostname)
            line = f"echo {name} >/proc/sys/kernel/hostname; echo 127.0.1.1 {name} >>/etc/hosts"
            self.desktop.exec(line, user="root", check=True)

    def _disconnect(self) -> None:
        while self._closers:
            self._closers.pop()()
        self._address, self.server = "", None

    def _copy_desktop(self, count: int, close_parent: bool) -> list[Env]:
        return self.desktop.fork(count, close_parent=close_parent, **self.lease)

    def mark(self) -> None:
        """Makes this moment the one that `rewind` goes back to. A fork begins there, and needs no saved state."""
        self.adopt(self._copy_desktop(1, close_parent=True)[0])

    def rewind(self) -> None:
        record = self.desktop.reset()
        left = datetime.fromisoformat(str(record["expires_at"])) - datetime.now(UTC)
        if left.total_seconds() < record["ttl"] * 3 / 4:
            self.mark()  # for a new lease
        else:
            self._disconnect()
            self._keep_hostname()

    def fork(self, count: int) -> list["Provider"]:
        copies = []
        for desktop in self._copy_desktop(count, close_parent=False):
            copies.append(Provider(self.client, self.lease))
            copies[-1]._hostname, copies[-1]._has_own_server = self._hostname, self._has_own_server
            copies[-1].adopt(desktop)
        return copies

    def await_rest(self, patience: float = 1) -> bool:
        """Waits until no program is at work, as while one starts."""
        seconds = (300 if self.is_emulated else 30) * patience
        return not self.desktop.exec(REST, timeout=seconds).timed_out

    # OSWorld's names

    def get_vm_path(self, **wishes: object) -> str:
        return "osworld"

    def start_emulator(self, path_to_vm: str, headless: bool = True, os_type: str = "Ubuntu") -> None:
        if not self._hostname:
            self.adopt(self.client.create(path_to_vm, **self.lease))
            self._has_own_server = _listens(self.desktop, SERVER_PORT)

    def get_ip_address(self, path_to_vm: str) -> str:
        """OSWorld's own disk brings its server. Any other image is served from here."""
        if not self._address:
            self.server = None if self._has_own_server else Server(self.desktop, self.is_emulated)
            ends = [self.server or self.desktop.tunnel(SERVER_PORT), *map(self.desktop.tunnel, OTHER_PORTS)]
            self._closers += [end.close for end in ends]
            self._address = ":".join(["127.0.0.1", *(str(end.port) for end in ends)])
        return self._address

    def save_state(self, path_to_vm: str, snapshot_name: str) -> None:
        earlier = self._states.get(snapshot_name)
        self._states[snapshot_name] = self.desktop.save(snapshot_name, ttl=24 * 3600)
        if earlier:
            earlier.delete()

    def revert_to_snapshot(self, path_to_vm: str, snapshot_name: str) -> str:
        """With a new desktop, so that each task has a whole lease."""
        self.desktop.close()
        state = self._states.get(snapshot_name)
        self.adopt(state.fork(1, **self.lease)[0] if state else self.client.create(path_to_vm, **self.lease))
        return path_to_vm

    def stop_emulator(self, path_to_vm: str) -> None:
        self._disconnect()
        if self._hostname:
            self.desktop.close()
        while self._states:
            self._states.popitem()[1].delete()
