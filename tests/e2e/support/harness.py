"""Runs the real daemon on its embedded driver, and talks to it as a client would."""

import copy
import os
import re
import shutil
import signal
import sqlite3
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from datetime import datetime
from fractions import Fraction
from itertools import pairwise
from pathlib import Path

import httpx

REPO = Path(__file__).resolve().parents[3]
BUILD = Path(os.environ.get("DESKD_TEST_BUILD", REPO / "build"))
IMAGES = Path(os.environ.get("DESKD_TEST_IMAGES", REPO / "build/images"))
CAPABILITIES = "lv/cache/qemu/capabilities"


def wait_until(condition, what, seconds=60, every=0.05):
    """Returns the first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(every)
    return value


def at_once(*calls):
    with ThreadPoolExecutor(len(calls)) as pool:
        return list(pool.map(lambda call: call(), calls))


def is_stopped(pid):
    return "State:\tT" in Path(f"/proc/{pid}/status").read_text()


def ms(timestamp):
    return round(datetime.fromisoformat(timestamp).timestamp() * 1000)


def pick(record, *names):
    return tuple(record[name] for name in names)


def life_ms(record):
    return ms(record["closed_at"]) - ms(record["created_at"])


def cost_micros(row, prices):
    gib = Fraction(row["memory_mib"], 1024)
    second_nanos = row["vcpus"] * prices["vcpu_second_nanos"] + gib * prices["gib_second_nanos"]
    desktop_hour = prices["desktop_hour_micros"] + Fraction("3.6") * second_nanos
    hour = prices["state_hour_micros"] if row["kind"] in ("state", "capture", "pause") else desktop_hour
    return int(Fraction(row["milliseconds"], 3_600_000) * hour + Fraction(1, 2))


class Daemon:
    # What libvirt learned of QEMU for the first daemon, by file name. It saves each later one some seconds.
    capabilities = {}

    def __init__(self, root, **host_settings):
        self.root = root
        self.build = BUILD
        self.socket = root / "deskd.sock"
        self.log = root / "deskd.log"
        self.wrapper = []  # a command that becomes deskd, which is its last arguments
        self.process = None
        self.gateways_killed = 0
        self.log_checked = 0
        self.workspace = None
        self.http = httpx.Client(
            transport=httpx.HTTPTransport(uds=str(self.socket)), base_url="http://deskd", timeout=180
        )
        root.mkdir(exist_ok=True)
        self.configure(**host_settings)

    def configure(self, extra="", **host_settings):
        settings = {"images_dir": IMAGES, "spares": 0, **host_settings}
        lines = "".join(f"{name} = {value}\n" for name, value in settings.items())
        (self.root / "deskd.conf").write_text(f"[host]\n{lines}{extra}")

    def launch(self):
        # Far from UTC, so that any use of local time shows.
        environment = {**os.environ, "TZ": "Asia/Tokyo", "UBSAN_OPTIONS": "halt_on_error=1:print_stacktrace=1"}
        cache = self.root / CAPABILITIES
        for name, content in self.capabilities.items():
            cache.mkdir(parents=True, exist_ok=True)
            (cache / name).write_bytes(content)
        command = [*self.wrapper, self.build / "deskd", "--root", self.root]
        with self.log.open("a") as log:
            self.process = subprocess.Popen(command, stderr=log, env=environment)

    def start(self):
        self.launch()
        wait_until(self._answers, "deskd answers")
        self.capabilities.update({path.name: path.read_bytes() for path in (self.root / CAPABILITIES).glob("*.xml")})
        return self

    def _answers(self):
        assert self.process.poll() is None, self.log.read_text()
        try:
            return self.http.get("/v1/health").is_success
        except httpx.TransportError:
            return False

    def stop(self):
        self.process.terminate()
        assert self.process.wait(60) == 0, self.log.read_text()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def clean_up(self):
        """Closes everything through the API. Fails if that leaves a process behind, or one ended uncleanly."""
        try:
            assert self.process.poll() in (None, 0, -signal.SIGKILL), self.log.read_text()
            if self.process.poll() is not None:
                self.start()
            self.close_everything()
            wait_until(lambda: not self.machine_pids(), "every desktop's QEMU has ended")
            self.stop()
            assert self.qemu_pids() == []
            wait_until(lambda: not self.gateway_pids(), "every gateway has ended")
            self.check_gateways()
        finally:
            self.kill()
            self.http.close()
            for pid in self.qemu_pids() + self.gateway_pids():
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)

    def check_gateways(self):
        """deskd replaces a gateway that a sanitizer has aborted, so only the log shows it."""
        log = self.log.read_text(errors="replace")
        news, expected = log[self.log_checked :], self.gateways_killed
        self.log_checked, self.gateways_killed = len(log), 0
        assert len(re.findall("the gateway of .* has ended", news)) <= expected, news[-8000:]

    def close_everything(self, keep=()):
        for workspace in self.ok("GET", "/v1/workspaces", limit=1000)["items"]:
            for kind in ("desktops", "states"):
                for record in self.ok("GET", f"/v1/{kind}", workspace=workspace["name"])["items"]:
                    if record["id"] not in keep:
                        self.call("DELETE", f"/v1/{kind}/{record['id']}", workspace=workspace["name"])

    def commands(self):
        """The command line of every process that names this daemon's folder, by pid."""
        commands = {}
        for path in Path("/proc").glob("[0-9]*/cmdline"):
            try:
                command = os.fsdecode(path.read_bytes())
            except OSError:
                continue
            if f"{self.root}/" in command or f"{self.root}\0" in command:
                commands[int(path.parent.name)] = command
        return commands

    def _qemu_commands(self):
        return {pid: command for pid, command in self.commands().items() if "qemu-system" in command.split("\0")[0]}

    def files(self):
        return {
            str((Path(folder) / name).relative_to(self.root)) for folder, a, b in os.walk(self.root) for name in a + b
        }

    def folders_naming(self, name, pattern):
        """Those with a matching file that holds the name. deskd may be removing others meanwhile."""
        folders = set()
        for path in self.root.glob(pattern):
            with suppress(FileNotFoundError):
                if name in path.read_text():
                    folders.add(path.parent)
        return list(folders)

    def machine_folders(self):
        return [folder for folder in self.root.glob("machines/*") if not (folder / "spare").exists()]

    def qemu_pids(self):
        return sorted(self._qemu_commands())

    def machine_pids(self):
        """The QEMU processes that run desktops: all but the spares."""
        # A spare may be dropped or made while the processes are read.
        markers = list(self.root.glob("machines/*/spare"))
        commands = self._qemu_commands()
        spares = [f"{marker.parent}/" for marker in (*markers, *self.root.glob("machines/*/spare"))]
        return sorted(pid for pid, command in commands.items() if not any(spare in command for spare in spares))

    def gateway_pids(self, folder=""):
        """Those of every machine, spares too, or of the one with that folder."""
        return sorted(
            pid
            for pid, command in self.commands().items()
            if command.split("\0")[0].endswith("deskd-gateway") and str(folder) in command
        )

    def gateway_of(self, desktop):
        def find():
            folders = self.folders_naming(desktop, "machines/*/description.json")
            pids = [pid for folder in folders for pid in self.gateway_pids(folder)]
            # For a moment there is also the process that forks it.
            return len(pids) == 1 and pids[0]

        return wait_until(find, f"{desktop} has one gateway")

    def kill_gateway(self, desktop):
        pid = self.gateway_of(desktop)
        self.gateways_killed += 1
        os.kill(pid, signal.SIGKILL)
        wait_until(lambda: pid not in self.gateway_pids(), "the gateway has ended")

    @contextmanager
    def refusing(self, writes):
        """The database refuses those writes, as it would any on a full disk."""
        with closing(sqlite3.connect(self.root / "deskd.db", isolation_level=None, timeout=30)) as database:
            database.execute(f"CREATE TRIGGER fault BEFORE {writes} BEGIN SELECT raise(ABORT, 'a fault'); END")
            yield
            database.execute("DROP TRIGGER fault")

    def await_database(self):
        """After a failed commit nothing starts until deskd's next try at it."""
        wait_until(lambda: self.ok("GET", "/v1/health")["status"] == "ok", "the database is written again")

    def pass_deadlines(self):
        """While the daemon is down: has every desktop's QEMU stop, as if its time had run out."""
        for folder in self.machine_folders():
            with (folder / "deadline").open("r+b") as file:
                file.write(bytes(8))
        wait_until(lambda: all(map(is_stopped, self.machine_pids())), "every desktop's QEMU has stopped")

    def leftovers(self):
        """The processes and folders of desktops and states, of which there are none once all are closed."""
        return self.machine_pids() + self.machine_folders() + list(self.root.glob("snapshots/*"))

    def new_workspace(self, name, **limits):
        """Returns a client of this daemon that acts in the new workspace."""
        client = copy.copy(self)
        client.workspace = self.ok("POST", "/v1/workspaces", {"name": name})["name"]
        client.set_limits(**limits)
        return client

    def set_limits(self, **limits):
        return self.ok("PATCH", "/v1/limits", limits)

    def call(self, method, path, /, body=None, headers=None, **query):
        if self.workspace:
            query.setdefault("workspace", self.workspace)
        return self.http.request(method, path, json=body, headers=headers, params=query)

    def ok(self, method, path, body=None, headers=None, **query):
        response = self.call(method, path, body, headers, **query)
        assert response.is_success, response.text
        return response.json()

    def refused(self, status, code, method, path, /, body=None, headers=None, **query):
        """Returns the error's details."""
        response = self.call(method, path, body, headers, **query)
        assert (response.status_code, response.json().get("code")) == (status, code), response.text
        assert ("Retry-After" in response.headers) == (status == 429)
        return response.json()["details"]

    def items(self, path, **query):
        """Those of every page."""
        page = self.ok("GET", path, limit=1000, **query)
        return page["items"] + (self.items(path, **{**query, "after": page["next"]}) if page["next"] else [])

    def ids(self, kind="desktops", **query):
        return [record["id"] for record in self.ok("GET", f"/v1/{kind}", **query)["items"]]

    def record(self, desktop):
        """Looking is not use."""
        return self.ok("GET", f"/v1/desktops/{desktop}", touch="false")

    def close_soon(self, desktop, seconds=2):
        """Shortens a lease so that it ends within `seconds`, however long the start took. Returns the record."""
        age = time.time() - ms(self.record(desktop)["created_at"]) / 1000
        return self.ok("PATCH", f"/v1/desktops/{desktop}", {"ttl": int(age + seconds)})

    def audited_rows(self, record):
        """Returns a closed record's ledger rows, having checked their prices and that its own tile its life."""
        rows = self.ok("GET", "/v1/ledger", resource=record["id"])["items"]
        own = [row for row in rows if row["kind"] in ("desktop", "pause", "state")]
        starts, ends = [row["start"] for row in own], [row["end"] for row in own]
        assert [*starts, record["closed_at"]] == [record["created_at"], *ends]
        assert all(
            ms(row["end"]) % 60_000 == 0 for row, later in pairwise(own) if row["kind"] == later["kind"] != "pause"
        )
        for row in rows:
            assert row["milliseconds"] == ms(row["end"]) - ms(row["start"]) <= 60_000 - ms(row["start"]) % 60_000
            assert row["amount_micros"] == cost_micros(row, self.ok("GET", f"/v1/prices/{row['price_version']}"))
        return rows

    def audit_books(self):
        """Once all is closed: every life is tiled, and the spend that is reported is the spend that is enforced."""
        records = self.items("/v1/desktops", status="all") + self.items("/v1/states", status="all")
        rows = [row for record in records for row in self.audited_rows(record)]
        assert len(rows) == len(self.items("/v1/ledger"))
        spent = sum(row["amount_micros"] for row in rows)
        assert self.ok("GET", "/v1/usage")["total"]["amount_micros"] == spent
        assert self.ok("GET", "/v1/limits")["used"]["spend_cap_micros"] == spent
        return rows

    def create(self, **body):
        return self.ok("POST", "/v1/desktops", body)["id"]

    def fork(self, source, count=1, **body):
        kind = "states" if source.startswith("s-") else "desktops"
        copies = self.ok("POST", f"/v1/{kind}/{source}/fork", {"count": count, **body})["items"]
        assert len(copies) == count
        return [item["id"] for item in copies]

    def save(self, desktop, **body):
        return self.ok("POST", f"/v1/desktops/{desktop}/save", body)["id"]

    def pause(self, desktop):
        return self.ok("POST", f"/v1/desktops/{desktop}/pause")

    def resume(self, desktop, **body):
        return self.ok("POST", f"/v1/desktops/{desktop}/resume", body)

    def wait_for_status(self, desktop, status):
        wait_until(lambda: self.record(desktop)["status"] == status, f"{desktop} is {status}", every=0.01)

    def pause_all(self, seconds=240):
        """What the service does at a shutdown, once the daemon has stopped."""
        with self.log.open("a") as log:
            command = [self.build / "deskd", "--root", self.root, "--pause-all", str(seconds)]
            subprocess.run(command, stderr=log, check=True, timeout=seconds + 60)

    def close(self, desktop):
        return self.ok("DELETE", f"/v1/desktops/{desktop}")

    def execute(self, desktop, **body):
        return self.ok("POST", f"/v1/desktops/{desktop}/exec", body)

    def shell(self, desktop, command, **body):
        """Returns the output of a command that must succeed."""
        result = self.execute(desktop, command=command, **body)
        assert result["exit_code"] == 0, result
        return result["stdout"].strip()

    def freeze_disk(self, desktop):
        """The guest writes no more. So no copy of it can finish starting, which takes writing its new name."""
        self.shell(desktop, "fsfreeze --freeze /", user="root")

    def wait_closed(self, desktop, **query):
        """Returns its final record. Waiting is not use."""

        def record():
            response = self.call("GET", f"/v1/desktops/{desktop}", touch="false", **query)
            return response.status_code == 410 and response.json()["details"]

        return wait_until(record, f"{desktop} closes")

    def wait_finished(self, run, status="finished"):
        """Returns its final record, which must have that status."""
        wait_until(lambda: self.ok("GET", f"/v1/runs/{run}")["status"] != "running", f"{run} ends", seconds=240)
        record = self.ok("GET", f"/v1/runs/{run}")
        assert record["status"] == status, record
        return record

    def deskctl(self, *arguments, **options):
        workspace = ["--workspace", self.workspace] if self.workspace else []
        command = [self.build / "deskctl", "--socket", self.socket, *workspace, *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=options.pop("text", True), timeout=180, **options)


@contextmanager
def daemon_in_private_folder():
    # The folder is 0700, as a home often is, so QEMU's user cannot enter it. It is short, for the sockets' sake.
    folder = Path(tempfile.mkdtemp(prefix="deskd-"))
    daemon = Daemon(folder / "root")
    try:
        yield daemon
    finally:
        try:
            if daemon.process:
                daemon.clean_up()
        finally:
            shutil.rmtree(folder)
