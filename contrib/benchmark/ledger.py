"""Admission and the usage report, on a small ledger and on one ten times the size."""

import sqlite3
import time
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

from .daemon import Daemon
from .processes import BenchError, timed
from .results import Result
from .setting import Setting

SMALL, LARGE = 500_000, 5_000_000
MINUTE_MS, DAY_MS = 60_000, 86_400_000
ROWS_PER_DESKTOP = 50
DAYS = 30


def first_day_ms() -> int:
    return (int(time.time() * 1000) // DAY_MS - DAYS) * DAY_MS


def usage_path(group: str) -> str:
    return f"/v1/usage?group_by={group}&from={datetime.fromtimestamp(first_day_ms() / 1000, UTC):%Y-%m-%dT%H:%M:%SZ}"


def multiply(database: sqlite3.Connection, table: str, count: int, **changes: str) -> None:
    """Inserts copies of a table's first row, with `changes`, which are SQL in terms of the copy's number `n`."""
    columns = [row[1] for row in database.execute(f"PRAGMA table_info({table})")]
    values = ", ".join(changes.get(column, f"model.{column}") for column in columns)
    database.execute(f"CREATE TEMP TABLE model AS SELECT * FROM {table} LIMIT 1")
    database.execute(
        f"WITH RECURSIVE copies(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM copies WHERE n + 1 < {count})"
        f" INSERT INTO {table} ({', '.join(columns)}) SELECT {values} FROM copies CROSS JOIN model"
    )
    database.execute("DROP TABLE model")


def fill(path: Path, rows: int, from_ms: int, rows_per_desktop: int) -> None:
    """Spreads closed desktops evenly from then until now. The daemon's own triggers keep its sums."""
    desktops, life_ms = rows // rows_per_desktop, rows_per_desktop * MINUTE_MS
    minutes = (int(time.time() * 1000) - life_ms - from_ms) // MINUTE_MS

    def born(desktop: str) -> str:
        return f"{from_ms} + {desktop} * {minutes} / {desktops} * {MINUTE_MS}"

    def name(desktop: str) -> str:
        """Scattered, as real ids are."""
        return f"printf('d-%012x', {desktop} * 2654435761 % (1 << 32))"

    owner = f"(n / {rows_per_desktop})"
    start = f"{born(owner)} + n % {rows_per_desktop} * {MINUTE_MS}"
    with closing(sqlite3.connect(path)) as database:
        database.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -500000")
        times = {"created_at_ms": born("n"), "last_used_at_ms": born("n"), "closed_at_ms": f"{born('n')} + {life_ms}"}
        multiply(database, "resources", desktops, id=name("n"), **times)
        times = {"start_ms": start, "end_ms": f"{start} + {MINUTE_MS}"}
        multiply(database, "ledger", rows, id="NULL", resource=name(owner), **times)
        database.commit()


def prepare(setting: Setting, rows: int, rows_per_desktop: int = ROWS_PER_DESKTOP) -> Daemon:
    with setting.daemon(spares=0) as daemon:
        daemon.call("PATCH", "/v1/limits", {"spend_cap_micros": 10**14, "vcpu_seconds_per_month": 10**11})
        daemon.create()
    fill(daemon.root / "deskd.db", rows, first_day_ms(), rows_per_desktop)
    return daemon


def ledger(setting: Setting) -> list[Result]:
    admission = Result("ledger_admission", "Admission on 5 million ledger rows", "on 500,000", "ms", 1.5, True)
    usage = Result("ledger_usage", "A month's usage report on those", "on 500,000", "ms", 1.5, True)
    report = usage_path("day")

    def admit(daemon: Daemon) -> float:
        milliseconds, quote = timed(lambda: daemon.call("POST", "/v1/quote", {}))
        if not quote["allowed"]:
            raise BenchError(f"a create would be refused: {quote['refusal']}")
        return milliseconds

    def add_up(daemon: Daemon, rows: int) -> float:
        milliseconds, answer = timed(lambda: daemon.call("GET", report))
        if answer["total"]["desktop_seconds"] < rows * 60:
            raise BenchError("the usage report leaves out rows")
        return milliseconds

    with prepare(setting, LARGE) as large, prepare(setting, SMALL) as small:
        for _ in setting.rounds(100):
            admission.add(admit(large), admit(small))
        for _ in setting.rounds(100):
            usage.add(add_up(large, LARGE), add_up(small, SMALL))
    return [admission, usage]
