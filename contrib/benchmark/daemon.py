"""A real deskd on its embedded driver, driven through its API."""

import http.client
import json
import re
import socket
import subprocess
import time
from pathlib import Path
from typing import Any, Self

from .processes import (
    BenchError,
    at_once,
    cpu_seconds,
    kill_qemus_under,
    programs_under,
    qemus_under,
    timed,
    wait_until,
)

RAISED_RATES = """[rates]
requests_per_second = 1000000
request_burst = 1000000
pending_per_key = 4096
pending_per_workspace = 4096
"""


def raw_request(method: str, path: str, secret: str = "", body: str = "") -> bytes:
    """For a bare socket, where http.client would take longer than deskd does."""
    key = f"Authorization: Bearer {secret}\r\n" if secret else ""
    return f"{method} {path} HTTP/1.1\r\nHost: deskd\r\n{key}Content-Length: {len(body)}\r\n\r\n{body}".encode()


class Connection(http.client.HTTPConnection):
    def __init__(self, path: Path) -> None:
        super().__init__("deskd", blocksize=1 << 18)
        self.path = path

    def connect(self) -> None:
        self.sock = socket.socket(socket.AF_UNIX)
        self.sock.settimeout(600)
        self.sock.connect(str(self.path))

    def send_request(self, method: str, path: str, body: Any = None, **headers: str) -> http.client.HTTPResponse:
        self.request(method, path, body, {name.replace("_", "-"): value for name, value in headers.items()})
        response = self.getresponse()
        if response.status >= 300:
            raise BenchError(f"{method} {path} gave {response.status}: {response.read().decode()}")
        return response


class Daemon:
    def __init__(self, build: Path, images: Path, root: Path, spares: int, host: dict[str, int]) -> None:
        self.build, self.root, self.spares = build, root, spares
        self.host = {"images_dir": images, "spares": spares, **host}
        self.socket = root / "deskd.sock"
        self.log = root / "deskd.log"
        root.mkdir(exist_ok=True)
        self._configure("")

    def _configure(self, extra: str) -> None:
        keys = "".join(f"{key} = {value}\n" for key, value in self.host.items())
        (self.root / "deskd.conf").write_text(f"[host]\n{keys}{extra}")

    def __enter__(self) -> Self:
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                [self.build / "deskd", "--root", self.root], stderr=log, start_new_session=True
            )
        wait_until(self._answers, "deskd answers")
        return self

    def __exit__(self, failure: type[BaseException] | None, *details: object) -> None:
        try:
            if not failure:
                self.close(*(desktop["id"] for desktop in self.call("GET", "/v1/desktops")["items"]))
        finally:
            self.process.terminate()
            self.process.wait()
            kill_qemus_under(self.root)

    def _answers(self) -> bool:
        if self.process.poll() is not None:
            raise BenchError(f"deskd did not start: {self.log.read_text()}")
        try:
            return bool(self.call("GET", "/v1/health"))
        except OSError:
            return False

    def restart(self) -> None:
        """Drops every request at once. The desktops run on."""
        self.process.kill()
        self.process.wait()
        self.__enter__()

    def allow(self, desktops: int) -> None:
        """Makes that many desktops the only limit of the host: not its memory or any rate."""
        self._configure(f"max_desktops = {desktops}\nmemory_overcommit_percent = 100000\n{RAISED_RATES}")
        self.call("POST", "/v1/host/reload")

    def list_private(self, address: str) -> None:
        self._configure(f"[network]\nprivate = {address}\n")
        self.call("POST", "/v1/host/reload")

    def new_secret(self, workspace: str = "default") -> str:
        return str(self.call("POST", f"/v1/keys?workspace={workspace}", {"role": "member"})["secret"])

    def new_tenant(self, workspace: str) -> str:
        """Makes a workspace with a spend cap that it will not reach, and returns a member's secret."""
        self.call("POST", "/v1/workspaces", {"name": workspace})
        self.call("PATCH", f"/v1/limits?workspace={workspace}", {"spend_cap_micros": 10**14})
        return self.new_secret(workspace)

    def connect(self) -> socket.socket:
        connection = socket.socket(socket.AF_UNIX)
        connection.connect(str(self.socket))
        connection.settimeout(600)
        return connection

    def fetch(self, method: str, path: str, body: object = None) -> bytes:
        connection = Connection(self.socket)
        try:
            return connection.send_request(method, path, None if body is None else json.dumps(body).encode()).read()
        finally:
            connection.close()

    def call(self, method: str, path: str, body: object = None) -> Any:
        return json.loads(self.fetch(method, path, body))

    def run(self, desktop: str, *argv: str) -> str:
        result = self.call("POST", f"/v1/desktops/{desktop}/exec", {"argv": argv, "timeout": 600})
        if result["exit_code"] != 0:
            raise BenchError(f"{argv} failed in {desktop}: {result}")
        return str(result["stdout"])

    def greet(self, desktop: str) -> str:
        """The first command, which shows that the desktop has an identity of its own."""
        if self.run(desktop, "hostname").strip() != desktop:
            raise BenchError(f"{desktop} has another's hostname")
        return desktop

    def create(self, **body: object) -> str:
        return self.greet(self.call("POST", "/v1/desktops", body)["id"])

    def time_create(self, **body: object) -> float:
        milliseconds, desktop = timed(lambda: self.create(**body))
        self.close(desktop)
        self.settle()
        return milliseconds

    def fork(self, desktop: str, count: int) -> list[str]:
        copies = self.call("POST", f"/v1/desktops/{desktop}/fork", {"count": count})["items"]
        return at_once(self.greet, [copy["id"] for copy in copies])

    def reset(self, desktop: str, state: str) -> str:
        self.call("POST", f"/v1/desktops/{desktop}/reset", {"state": state})
        return self.greet(desktop)

    def close(self, *desktops: str) -> None:
        for desktop in desktops:
            self.call("DELETE", f"/v1/desktops/{desktop}")

    def last_pause_ms(self) -> float:
        return float(re.findall(r"paused ([\d.]+) ms", self.log.read_text())[-1])

    def desktop_pids(self) -> set[int]:
        return {json.loads(path.read_text())["pid"] for path in self.root.glob("machines/*/process.json")}

    def pids_but_spares(self) -> set[int]:
        """Of every QEMU and gateway that runs, whatever deskd has on record."""
        spares = [marker.parent.name for marker in self.root.glob("machines/*/spare")]
        pids = qemus_under(self.root) + programs_under(self.root, "deskd-gateway")
        return {pid for pid in pids if not any(name in Path(f"/proc/{pid}/cmdline").read_text() for name in spares)}

    def settle(self) -> None:
        """Waits until the spares are ready and what was closed is gone."""
        wait_until(self._is_settled, "deskd is at rest")

    def _is_settled(self) -> bool:
        def look() -> tuple[set[Path], int, float]:
            markers, pids = set(self.root.glob("machines/*/spare")), qemus_under(self.root)
            dying = len(list(self.root.glob("machines/*"))) - len(pids)
            return markers, dying, cpu_seconds(self.process.pid)

        before = look()
        if len(before[0]) != self.spares or before[1]:
            return False
        time.sleep(0.6)
        return look() == before
