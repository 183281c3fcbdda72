"""A request that fails halfway loses nothing, and no answer is undone by a crash."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from harness import life_ms, wait_until
from sdk import Proxy, connect, deskd

WORK = "/dev/shm/work"


def test_a_parent_outlives_a_fork_that_was_to_close_it_and_did_not_finish(unstarted):
    daemon = unstarted.start()
    parent = daemon.create()
    daemon.shell(parent, f"echo kept >{WORK}")
    [parents_pid] = daemon.machine_pids()
    path, body, key = f"/v1/desktops/{parent}/fork", {"count": 2, "close_parent": True}, {"Idempotency-Key": "k"}

    def begin_fork(pool):
        fork = pool.submit(daemon.call, "POST", path, body, key)
        wait_until(lambda: len(daemon.machine_folders()) > 1, "the copies are starting", every=0.005)
        return fork

    def check_parent():
        assert daemon.ids() == [parent]
        assert daemon.shell(parent, f"cat {WORK}") == "kept"
        wait_until(lambda: len(daemon.machine_folders()) == 1, "the copies' machines are gone")
        assert daemon.machine_pids() == [parents_pid]

    with ThreadPoolExecutor() as pool:
        fork = begin_fork(pool)
        daemon.refused(404, "not_found", "POST", path, body, {**key, "Idempotency-Withdraw": "true"})
        assert fork.result().status_code == 409
        check_parent()

        begin_fork(pool)
        daemon.kill()
    daemon.start()
    check_parent()

    with daemon.refusing(f"UPDATE ON resources WHEN new.id = '{parent}' AND new.status = 'closed'"):
        daemon.refused(503, "unavailable", "POST", path, body)
        assert [daemon.shell(copy, f"cat {WORK}") for copy in daemon.ids()] == ["kept"] * 2
        daemon.kill()
    daemon.start()
    check_parent()

    assert [daemon.shell(copy, f"cat {WORK}") for copy in daemon.fork(parent, **body)] == ["kept"] * 2
    wait_until(lambda: parents_pid not in daemon.machine_pids(), "the parent's machine has ended")


def test_the_sdk_keeps_the_copies_of_a_closed_parent_when_their_answer_is_lost(team):
    parent = team.create()
    team.shell(parent, f"echo kept >{WORK}")
    with Proxy(team, team.root.parent / "proxy.sock") as proxy:
        proxy.faults.append(("/fork", "lose reply"))
        with connect(team, socket=proxy.path, retry_for=0) as client, pytest.raises(deskd.DeskdError):
            client.get(parent).fork(close_parent=True)
    [copy] = team.ids()
    assert copy != parent
    assert team.shell(copy, f"cat {WORK}") == "kept"


def test_a_state_is_not_called_gone_while_its_deletion_may_be_undone(unstarted):
    daemon = unstarted.start()
    desktop = daemon.create()
    state = daemon.save(desktop)
    with closing(sqlite3.connect(daemon.root / "deskd.db", isolation_level=None, timeout=30)) as database:
        database.execute("BEGIN IMMEDIATE")
        database.execute("CREATE TRIGGER fault BEFORE INSERT ON events BEGIN SELECT raise(ABORT, 'a fault'); END")
        with ThreadPoolExecutor() as pool:
            deletions = [pool.submit(daemon.call, "DELETE", f"/v1/states/{state}") for _ in range(3)]
            wait_until(lambda: f"{state} of default closed" in daemon.log.read_text(), "one waits for its commit")
            database.execute("COMMIT")
        assert [deletion.result().status_code for deletion in deletions] == [503] * 3
        database.execute("DROP TRIGGER fault")
    daemon.await_database()
    assert daemon.ids("states") == [state]


def test_what_a_crash_would_undo_is_not_answered_as_done(unstarted):
    daemon = unstarted.start()
    run = daemon.ok("POST", "/v1/runs", {"name": "open"})["id"]
    in_run = daemon.create(run=run)
    state = daemon.save(in_run)
    other = daemon.create()
    key = daemon.ok("POST", "/v1/keys", {"role": "member"})["id"]

    with daemon.refusing("INSERT ON events"):
        for _ in ("the commit fails", "that is known"):
            for path in f"/v1/states/{state}", f"/v1/runs/{run}", f"/v1/keys/{key}":
                daemon.refused(503, "unavailable", "DELETE", path)
        assert daemon.ids("states") == [state]
        assert daemon.close(other)["status"] == "closed"
        wait_until(lambda: not daemon.machine_pids(), "both desktops have ended regardless")

    daemon.await_database()
    daemon.kill()
    daemon.start()
    assert daemon.ok("GET", f"/v1/runs/{run}")["status"] == "cancelled"
    assert [event["kind"] for event in daemon.items("/v1/events", follow="false") if event["type"] == "closed"] == [
        "desktop"
    ] * 2
    daemon.close(daemon.fork(state)[0])
    deleted = daemon.ok("DELETE", f"/v1/states/{state}")
    assert sum(row["milliseconds"] for row in daemon.items("/v1/ledger", resource=state)) == life_ms(deleted)
