"""Damaged files are refused with the reason and left as they are, and a locked database prolongs no lease."""

import os
import sqlite3
import subprocess
from contextlib import closing, contextmanager

from harness import BUILD, wait_until


@contextmanager
def damaged(path, how):
    """Puts a damaged copy in the file's place, for a while."""
    whole = path.read_bytes()
    middle = len(whole) // 2
    content = {
        "missing": None,
        "empty": b"",
        "short by a byte": whole[:-1],
        "halved": whole[:middle],
        "longer": whole + b"x",
        "a bit flipped": whole[:middle] + bytes([whole[middle] ^ 1]) + whole[middle + 1 :],
        "overwritten": b"\xff" * len(whole),
    }[how]
    aside = path.rename(path.with_name("aside"))
    if content is not None:
        path.write_bytes(content)
    try:
        yield content
    finally:
        aside.replace(path)


def test_every_damage_to_every_file_of_a_state_is_refused_and_spares_the_desktop_being_reset(team):
    desktop = team.create()
    team.shell(desktop, "echo saved >/dev/shm/note")
    wait_until(lambda: not list(team.root.glob("snapshots/*")), "earlier states are removed")
    state = team.save(desktop)
    team.shell(desktop, "echo later >/dev/shm/note")
    [folder] = team.root.glob("snapshots/*")

    for name in ("manifest.json", "pages", "overlay", "devices"):
        for how in ("missing", "empty", "short by a byte", "longer", "a bit flipped"):
            with damaged(folder / name, how):
                refusal = team.call("POST", f"/v1/states/{state}/fork")
            assert refusal.status_code == 409, (name, how, refusal.text)
            assert name.removesuffix(".json") in refusal.json()["message"], (name, how)
    with damaged(folder / "pages", "halved"):
        team.refused(409, "conflict", "POST", f"/v1/desktops/{desktop}/reset", {"state": state})

    assert team.ids() == [desktop]
    assert team.shell(desktop, "cat /dev/shm/note") == "later"
    assert team.shell(team.fork(state)[0], "cat /dev/shm/note") == "saved"
    os.unlink(folder / "manifest.json")
    team.close_everything()
    wait_until(lambda: not team.leftovers(), "nothing is left")
    team.audit_books()


def start_refused(daemon):
    result = subprocess.run([BUILD / "deskd", "--root", daemon.root], capture_output=True, text=True, timeout=20)
    assert result.returncode == 1, result.stderr
    return result.stderr


def test_neither_a_second_daemon_nor_a_damaged_database_costs_a_desktop_or_a_state(unstarted):
    daemon = unstarted.start()
    desktop = daemon.create()
    daemon.shell(desktop, "echo kept >/dev/shm/note")
    state = daemon.save(desktop)
    assert "another deskd" in start_refused(daemon)
    assert daemon.deskctl("status").returncode == 0, "its socket was replaced"

    daemon.stop()
    database = daemon.root / "deskd.db"
    for how in ("overwritten", "halved", "empty", "missing"):
        with damaged(database, how) as content:
            assert "deskd.db" in start_refused(daemon), how
            assert (database.read_bytes() if database.exists() else None) == content, how

    # What a young database looks like without its write-ahead log.
    with damaged(database, "missing"):
        with closing(sqlite3.connect(database)) as blank:
            blank.execute("PRAGMA journal_mode = WAL")
        assert "missing or empty" in start_refused(daemon)

    daemon.start()
    for survivor in (desktop, *daemon.fork(state)):
        assert daemon.shell(survivor, "cat /dev/shm/note") == "kept"


def test_leases_end_while_the_database_cannot_be_written_and_are_recorded_later(unstarted):
    daemon = unstarted.start()
    expiring, idling = daemon.create(), daemon.create()
    daemon.close_soon(expiring, seconds=3)
    daemon.ok("PATCH", f"/v1/desktops/{idling}", {"idle_timeout": 2})
    with closing(sqlite3.connect(daemon.root / "deskd.db", isolation_level=None, timeout=30)) as database:
        database.execute("BEGIN IMMEDIATE")
        wait_until(lambda: not daemon.machine_pids(), "both machines have ended")
        daemon.refused(503, "unavailable", "POST", "/v1/desktops")
        records = [daemon.wait_closed(desktop) for desktop in (expiring, idling)]
    assert [record["close_cause"] for record in records] == ["ttl", "idle"]

    daemon.await_database()
    daemon.kill()
    daemon.start()
    assert [daemon.wait_closed(desktop) for desktop in (expiring, idling)] == records
    daemon.audit_books()
