"""Whether work grows faster than the job: a long queue, a large report and many desktops."""

import json
import math
import resource
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from . import ledger
from .daemon import Connection, Daemon, raw_request
from .probe import time_request
from .processes import BenchError, main_thread_cpu_ms, peak_memory_mib, timed, wait_until
from .results import Result
from .setting import Setting
from .watching import expiring, probing

STALL_MS, LATENESS_MS, GROWTH_MIB = 100, 1000, 32
FEW_STARTS, SOME_STARTS, MANY_STARTS = 500, 1000, 2000
QUEUEING_WORKSPACES = 4
STARTS_AT_A_TIME = 20
LEASE_AFTER_WAITS_SECONDS = 0.02
CLOSED_DESKTOPS = 500_000
MANY_DESKTOPS = 100
ROUND_TRIPS = 1000


def within(name: str, title: str, unit: str, allowance: float) -> Result:
    return Result(name, title, "the allowance", unit, 1, ceiling=True, baseline=[allowance])


def sleep_until(moment: float) -> None:
    time.sleep(max(0, moment - time.time()))


def enqueue(daemon: Daemon, secrets: list[str], waiting: list[socket.socket], count: int, wait: float) -> None:
    """Adds starts to `waiting`, each on a connection of its own, and returns once the daemon has queued them."""
    requests = [raw_request("POST", "/v1/desktops", secret, json.dumps({"wait": round(wait, 3)})) for secret in secrets]
    for number in range(count):
        waiting.append(daemon.connect())
        waiting[-1].sendall(requests[number % len(requests)])
    wait_until(lambda: daemon.call("GET", "/v1/health")["waiting"] == len(waiting), "the starts are queued", 0.002)


def time_queueing(daemon: Daemon, secrets: list[str], count: int) -> float:
    waiting: list[socket.socket] = []
    milliseconds, _ = timed(lambda: enqueue(daemon, secrets, waiting, count, 3600))
    daemon.restart()
    for connection in waiting:
        connection.close()
    return milliseconds


def run_out_together(daemon: Daemon, secrets: list[str], path: str, seconds: int, lateness_ms: list[float]) -> float:
    """Returns the longest that a GET of `path` took. Queueing must fit in `seconds`."""
    waiting: list[socket.socket] = []
    daemon.allow(desktops=2)
    with expiring(daemon, lateness_ms, seconds) as lease_ends_at:
        daemon.allow(desktops=1)  # so that the lease's end makes no room
        deadline = lease_ends_at - LEASE_AFTER_WAITS_SECONDS
        # A wait counts from when the daemon reads it, so few are sent ahead of that.
        while len(waiting) < MANY_STARTS:
            if time.time() > deadline - 1:
                raise BenchError("queueing took far longer than it did before; is the host quiet?")
            enqueue(daemon, secrets, waiting, STARTS_AT_A_TIME, deadline - time.time())
        sleep_until(deadline - 1)
        with probing(daemon, path) as samples:
            answers = [connection.recv(4096) for connection in waiting]
            for connection in waiting:
                connection.close()
            time.sleep(1)
    if not all(answer.startswith(b"HTTP/1.1 429") for answer in answers):
        raise BenchError("a wait that ran out was not refused with 429")
    return max(samples)


def queue(setting: Setting) -> list[Result]:
    some = Result("queue_1000", "Queueing 1,000 starts", "500", "ms", 2.5, ceiling=True)
    many = Result("queue_2000", "Queueing 2,000 starts", "500", "ms", 5, ceiling=True)
    stall = within("queue_stall", "Slowest `GET` as those run out together", "ms", STALL_MS)
    lease = within("queue_lease", "A lease's lateness meanwhile", "ms", LATENESS_MS)
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    with setting.daemon(spares=0) as daemon:
        daemon.allow(desktops=1)
        path = f"/v1/desktops/{daemon.create()}"
        secrets = [daemon.new_tenant(f"team-{number}") for number in range(QUEUEING_WORKSPACES)]
        daemon.restart()
        for _ in setting.rounds(5):
            few_ms = time_queueing(daemon, secrets, FEW_STARTS)
            some.add(time_queueing(daemon, secrets, SOME_STARTS), few_ms)
            many.add(time_queueing(daemon, secrets, MANY_STARTS), few_ms)
        for _ in setting.rounds(3):
            seconds = math.ceil(2 * max(many.ours) / 1000) + 5
            stall.ours.append(run_out_together(daemon, secrets, path, seconds, lease.ours))
    return [some, many, stall, lease]


def read_large_report(daemon: Daemon, secret: str) -> None:
    with closing(Connection(daemon.socket)) as connection:
        response = connection.send_request("GET", ledger.usage_path("resource"), Authorization=f"Bearer {secret}")
        objects = sum(piece.count(b"{") for piece in iter(lambda: response.read(1 << 20), b""))
    if objects < CLOSED_DESKTOPS:
        raise BenchError("the usage report leaves out desktops")


def large_report(setting: Setting) -> list[Result]:
    stall = within("report_stall", "Slowest `GET` during a report on 500,000 desktops", "ms", STALL_MS)
    other = within("report_other", "Another workspace's slowest report meanwhile", "ms", STALL_MS)
    lease = within("report_lease", "A lease's lateness meanwhile", "ms", LATENESS_MS)
    memory = within("report_memory", "Growth of the daemon's peak memory", "MiB", GROWTH_MIB)
    with ledger.prepare(setting, CLOSED_DESKTOPS, rows_per_desktop=1) as daemon:
        daemon.allow(desktops=1)
        secret, other_secret = daemon.new_secret(), daemon.new_tenant("other")
        peak_before = peak_memory_mib(daemon.process.pid)
        report_seconds = timed(lambda: read_large_report(daemon, secret))[0] / 1000
        memory.ours.append(peak_memory_mib(daemon.process.pid) - peak_before)
        for _ in setting.rounds(3):
            with (
                expiring(daemon, lease.ours, math.ceil(report_seconds) + 1) as lease_ends_at,
                probing(daemon, "/v1/health") as health,
                probing(daemon, ledger.usage_path("resource"), other_secret) as reports,
            ):
                sleep_until(lease_ends_at - report_seconds / 2)
                read_large_report(daemon, secret)
            stall.ours.append(max(health))
            other.ours.append(max(reports))
    return [stall, other, lease, memory]


def populate(daemon: Daemon, count: int) -> dict[str, bytes]:
    """Starts desktops, each in a workspace of its own. Returns the requests of the middle one's member."""

    def start(number: int) -> dict[str, bytes]:
        secret = daemon.new_tenant(f"team-{number}")
        desktop = daemon.call("POST", f"/v1/desktops?workspace=team-{number}", {})["id"]
        return {
            "many_get": raw_request("GET", f"/v1/desktops/{desktop}", secret),
            "many_admission": raw_request("POST", "/v1/quote", secret, "{}"),
        }

    daemon.allow(desktops=count + 1)
    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(start, range(count)))[count // 2]


def loop_cpu_of_create(daemon: Daemon) -> float:
    before = main_thread_cpu_ms(daemon.process.pid)
    desktop = daemon.call("POST", "/v1/desktops", {})["id"]
    milliseconds = main_thread_cpu_ms(daemon.process.pid) - before
    daemon.close(desktop)
    wait_until(lambda: len(list(daemon.root.glob("machines/*"))) == len(daemon.desktop_pids()), "its machine is gone")
    return milliseconds


def many_desktops(setting: Setting) -> list[Result]:
    get = Result("many_get", "`GET` of a desktop, with 100 running", "with 1", "ms", 2, ceiling=True)
    admission = Result("many_admission", "Admission of a create, with 100", "with 1", "ms", 2, ceiling=True)
    create = Result("many_create", "The event loop's CPU time for a create, with 100", "with 1", "ms", 2, ceiling=True)
    with setting.daemon(spares=0) as full, setting.daemon(spares=0) as quiet:
        of_full, of_quiet = populate(full, MANY_DESKTOPS), populate(quiet, 1)
        with full.connect() as to_full, quiet.connect() as to_quiet:
            for result in [get, admission] * ROUND_TRIPS:
                result.add(time_request(to_full, of_full[result.name]), time_request(to_quiet, of_quiet[result.name]))
        for _ in setting.rounds(9):
            create.add(loop_cpu_of_create(full), loop_cpu_of_create(quiet))
        if full.call("GET", "/v1/health")["capacity"]["live"] != MANY_DESKTOPS:
            raise BenchError("some of the desktops have ended")
    return [get, admission, create]
