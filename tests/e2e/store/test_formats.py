"""Each released format of the database: a dump of a real one, and what the daemon of that release answered from it."""

import hashlib
import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

FORMATS = Path(__file__).parent / "formats"


def as_far_as(known, now):
    """`now` without the fields that were added after `known` was recorded."""
    if isinstance(known, dict) and isinstance(now, dict):
        return {name: as_far_as(known[name], now[name]) for name in known if name in now}
    if isinstance(known, list) and isinstance(now, list) and len(known) == len(now):
        return [as_far_as(*pair) for pair in zip(known, now, strict=True)]
    return now


def layout(path):
    with closing(sqlite3.connect(path)) as database:
        version = database.execute("PRAGMA user_version").fetchone()[0]
        return version, sorted(database.execute("SELECT name, ifnull(sql, '') FROM sqlite_schema"))


def load(dump, path):
    with closing(sqlite3.connect(path)) as database:
        database.executescript(dump.read_text())
    return path


@pytest.mark.parametrize("dump", sorted(FORMATS.glob("database-*.sql")), ids=lambda dump: dump.stem)
def test_released_database_opens_whole(unstarted, dump):
    recorded = json.loads(dump.with_suffix(".json").read_text())
    load(dump, unstarted.root / "deskd.db")
    # A tier's ceilings come from the config, and these were added after the answers were recorded.
    unstarted.configure("[tier verified]\nstorage_bytes = none\nmax_parallel_runs = none\n")
    daemon = unstarted.start()
    for path, known in recorded["answers"].items():
        now = daemon.http.get(path, headers={"Authorization": f"Bearer {recorded['secret']}"}).json()
        assert as_far_as(known, now) == known, path

    added = ("max_state_ttl", "desktop_disk_bytes")
    standing = daemon.ok("GET", "/v1/limits", workspace="acme")
    assert [standing["limits"][name] for name in added] == [None, None]
    of_tier = {"verified": [30 * 86400, 64 << 30], "trusted": [None, None]}
    assert [standing["in_force"][name] for name in added] == of_tier[standing["tier"]]
    is_older_than_networks = int(dump.stem.removeprefix("database-")) < 4
    assert standing["ceilings"]["max_network"] == ("none" if is_older_than_networks else "listed")
    assert daemon.ok("GET", "/v1/limits")["in_force"]["max_network"] == "public"

    lost = daemon.wait_closed(recorded["live_desktop"])
    assert lost["close_cause"] == "failure"
    daemon.audited_rows(lost)
    assert daemon.ok("GET", f"/v1/runs/{lost['run']}")["status"] == "running"


@pytest.mark.parametrize(("file", "kind"), [("deskd.db", "database"), ("recordings.db", "recordings")])
def test_todays_format_has_its_fixture_and_has_not_changed_under_it(shared, tmp_path, file, kind):
    today = layout(shared.root / file)
    assert layout(load(FORMATS / f"{kind}-{today[0]}.sql", tmp_path / "fixture.db")) == today


@pytest.mark.parametrize("dump", sorted(FORMATS.glob("recordings-*.sql")), ids=lambda dump: dump.stem)
def test_released_recordings_open_whole(unstarted, dump):
    recorded = json.loads(dump.with_suffix(".json").read_text())
    load(FORMATS / recorded["database"], unstarted.root / "deskd.db")
    load(dump, unstarted.root / "recordings.db")
    daemon = unstarted.start()
    headers = {"Authorization": f"Bearer {recorded['secret']}"}
    for path, known in recorded["answers"].items():
        assert as_far_as(known, daemon.http.get(path, headers=headers).json()) == known, path
    for path, digest in recorded["pictures"].items():
        assert hashlib.sha256(daemon.http.get(path, headers=headers).content).hexdigest() == digest
