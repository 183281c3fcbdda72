"""The usage report's exact bytes, and what a large or unread report may hold."""

import csv
import io
import json
import os
import re
import socket
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

import httpx
import pytest
from callers import FAST_RATES, credentials, with_key
from harness import at_once, daemon_in_private_folder, wait_until

# The answers of the release that built each report whole in memory, by query.
RECORDED = json.loads(Path(__file__).with_name("usage-reports.json").read_text())
DAY_MS = 86_400_000
FIRST_DAY_MS = 18_262 * DAY_MS  # 2020-01-01
EVERYTHING = "/v1/usage?from=2020-01-01T00:00:00Z&to=2020-02-01T00:00:00Z"
LARGE = f"{EVERYTHING}&group_by=resource"
DESKTOPS = 30_000  # their report is several times what a socket buffers
LABELS = ["plain", "", "=1+1", 'say "a,b"', "0", "10", "9", "Zebra", "line\nbreak", None]


def add_resource(database, name, workspace, labels):
    database.execute(
        "INSERT INTO resources (id, kind, status, workspace, labels, image, image_id, vcpus, memory_mib, screen_width,"
        " screen_height, size_bytes, ttl, idle_timeout, requests, created_at_ms, last_used_at_ms, closed_at_ms)"
        " VALUES (?, 'desktop', 'closed', ?, ?, 'default', 'i-1', 4, 4096, 0, 0, 0, 0, 0, 0, 1, 1, 2)",
        (name, workspace, json.dumps(labels)),
    )


def add_row(database, workspace, resource, start_ms, ms, micros, kind="desktop", image=None, run=None, key=None):
    size = (0, 0) if kind in ("state", "adjustment") else (3, 1000)
    network_bytes = (1 << 32) + micros if kind == "desktop" else 0
    database.execute(
        "INSERT INTO ledger VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 1, ?, NULL, ?)",
        (kind, workspace, resource, image, run, key, start_ms, start_ms + ms, *size, micros, network_bytes),
    )


def fill(database):
    for n in range(12):
        workspace, name, label = ("mixed", "other")[n > 9], f"d-{n * 7 % 12:012x}", LABELS[n % 10]
        add_resource(database, name, workspace, {"place": "雪"} if label is None else {"team": label})
        for step in range(3):
            start_ms = FIRST_DAY_MS + (n + step) * DAY_MS // 4
            kind = ("desktop", "state", "clean_copy", "desktop")[(n + step) % 4]
            facts = (kind, ("default", "apps")[n % 2], (None, "r-1", "r-2")[n % 3], (None, "k-1")[n > 4])
            add_row(database, workspace, name, start_ms, (60_000, 1, 33_333)[step], 1000 * n + step, *facts)
    add_row(database, "mixed", None, FIRST_DAY_MS + DAY_MS + 5, 0, -2_500_001, "adjustment")
    for n in reversed(range(DESKTOPS)):
        add_resource(database, f"d-f{n:011x}", "large", {"place": "雪"} if n == DESKTOPS - 1 else {})
        add_row(database, "large", f"d-f{n:011x}", FIRST_DAY_MS + 20 * DAY_MS + n, 1024, n)


@pytest.fixture(scope="module")
def filled(tmp_path_factory):
    with daemon_in_private_folder() as daemon, pytest.MonkeyPatch.context() as patch:
        daemon.scratch = tmp_path_factory.mktemp("scratch")
        patch.setenv("TMPDIR", str(daemon.scratch))
        daemon.configure(FAST_RATES)
        daemon.start()
        daemon.keys = {name: with_key(daemon.new_workspace(name)) for name in ("mixed", "other", "large")}
        daemon.stop()
        with closing(sqlite3.connect(daemon.root / "deskd.db")) as database, database:
            fill(database)
        yield daemon.start()


@pytest.fixture
def host(filled):
    yield filled
    wait_until(lambda: not spools(filled), "every report's file is closed")


def get(host, workspace, path):
    return host.http.get(path, headers=credentials(host.keys[workspace]))


def ask(host, client, path):
    """Returns a connection on which the request has been sent and nothing read."""
    connection = socket.socket(socket.AF_UNIX)
    connection.settimeout(120)
    connection.connect(str(host.socket))
    connection.sendall(f"GET {path} HTTP/1.1\r\nHost: d\r\nAuthorization: Bearer {client.secret}\r\n\r\n".encode())
    return connection


def has_answer(connection):
    connection.setblocking(False)
    with suppress(BlockingIOError):
        return bool(connection.recv(1, socket.MSG_PEEK))
    return False


def spools(host):
    found = []
    for link in Path(f"/proc/{host.process.pid}/fd").iterdir():
        with suppress(FileNotFoundError):
            if os.readlink(link).startswith(f"{host.scratch}/deskd-report-"):
                found.append(link)
    return found


@pytest.mark.parametrize("query", RECORDED)
def test_report_has_the_bytes_that_it_always_had(host, query):
    response = host.http.get(f"/v1/usage?{query}")
    added = r',"network_bytes":\d+,"image_seconds":0,"paused_seconds":0(,"(run|key)_name":null)*'
    if "csv" in query:
        added = r",(network_bytes,image_seconds,paused_seconds|\d+,0,0)(,(run_name|key_name)?)*(?=\r\n)"
    assert re.sub(added, "", response.content.decode()) == RECORDED[query]
    assert response.headers["Content-Type"] == ("text/csv; charset=utf-8" if "csv" in query else "application/json")


@pytest.mark.parametrize("group", ["day", "run", "key", "image", "resource", "label:team"])
def test_network_bytes_are_summed_in_each_group_from_whole_days_and_rows_alike(host, group):
    window = "from=2020-01-01T07:00:00Z&to=2020-01-03T07:00:00Z"
    rows = get(host, "mixed", f"/v1/ledger?{window}").json()["items"]
    total = sum((1 << 32) + row["amount_micros"] for row in rows if row["kind"] == "desktop")
    report = get(host, "mixed", f"/v1/usage?{window}&group_by={group}").json()
    in_groups = [item["network_bytes"] for item in report["items"]]
    assert len(in_groups) > 1 and sum(in_groups) == report["total"]["network_bytes"] == total > 0
    text = get(host, "mixed", f"/v1/usage?{window}&group_by={group}&format=csv").text
    assert [int(row["network_bytes"]) for row in csv.DictReader(io.StringIO(text))] == in_groups


def test_large_report_arrives_whole_and_in_order(host):
    for response in at_once(*[lambda: get(host, "large", LARGE)] * 3):
        report = response.json()
        items = [(item["resource"], item["amount_micros"]) for item in report["items"]]
        assert items == [(f"d-f{n:011x}", n) for n in range(DESKTOPS)]
        assert report["total"]["amount_micros"] == sum(range(DESKTOPS))


def test_large_csv_has_a_byte_order_mark_only_if_some_row_needs_it(host):
    plain = get(host, "large", f"{LARGE}&format=csv").content
    marked = get(host, "large", f"{LARGE},label:place&format=csv").content
    assert plain.startswith(b"resource,") and plain.count(b"\r\n") == 1 + DESKTOPS
    assert marked.startswith(b"\xef\xbb\xbfresource,") and "雪".encode() in marked.splitlines()[-1]


@pytest.mark.slow
def test_unread_reports_hold_up_nobody_and_are_freed_by_a_hang_up(host):
    unread = [ask(host, host.keys["large"], LARGE) for _ in range(20)]  # more than there are threads
    wait_until(lambda: all(map(has_answer, unread)), "every report has begun to arrive")
    assert len(spools(host)) == len(unread)
    assert list(host.scratch.iterdir()) == []
    for workspace in ("mixed", "large"):
        assert get(host, workspace, EVERYTHING).json()["items"]
    host.new_workspace("written-meanwhile")
    with closing(sqlite3.connect(host.root / "deskd.db")) as database:
        is_blocked, _, _ = database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
    assert not is_blocked
    for connection in unread:
        connection.close()


def test_another_workspace_does_not_wait_behind_queued_reports(host):
    queued = [ask(host, host.keys["large"], LARGE) for _ in range(200)]
    wait_until(lambda: any(map(has_answer, queued)), "the first report has begun to arrive")
    for path in (EVERYTHING, "/v1/ledger"):
        assert get(host, "mixed", path).json()["items"]
    assert not all(map(has_answer, queued))
    for connection in queued:
        connection.close()
    assert get(host, "large", EVERYTHING).json()["items"]


def test_report_that_cannot_be_kept_is_refused_whole(host):
    host.scratch.rmdir()
    try:
        refusal = get(host, "large", LARGE)
        assert (refusal.status_code, refusal.json()["code"]) == (503, "unavailable")
        assert f"cannot keep the report in {host.scratch}" in refusal.json()["message"]
        assert get(host, "mixed", EVERYTHING).json()["items"]
    finally:
        host.scratch.mkdir()
    assert len(get(host, "large", LARGE).json()["items"]) == DESKTOPS


def test_failure_after_the_first_byte_breaks_the_connection(host):
    with host.http.stream("GET", LARGE, headers=credentials(host.keys["large"])) as response:
        assert response.status_code == 200
        [spool] = spools(host)
        os.truncate(spool, 0)
        with pytest.raises(httpx.RemoteProtocolError):
            response.read()
