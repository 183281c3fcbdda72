"""Starting on an older database loses nothing: what it does not name is set aside."""

import shutil

from harness import pick, wait_until
from sdk import connect


def back_up(daemon, name):
    path = daemon.root.parent / name
    assert daemon.deskctl("backup", path).returncode == 0
    return path


def restore(daemon, backup, meanwhile=lambda: None):
    daemon.stop()
    for path in daemon.root.glob("deskd.db*"):
        path.unlink()
    shutil.copy(backup, daemon.root / "deskd.db")
    meanwhile()
    daemon.start()


def folder_of(daemon, state):
    [folder] = wait_until(lambda: daemon.folders_naming(state, "snapshots/*/description.json"), f"{state} is described")
    return folder


def aside(daemon):
    return {item["id"]: item for item in daemon.items("/v1/aside")}


def test_newer_states_and_desktops_are_set_aside_and_can_be_taken_back(unstarted):
    daemon = unstarted.start()
    older = back_up(daemon, "older.db")
    team = daemon.new_workspace("late")
    desktop = team.create()
    team.shell(desktop, "echo saved >/dev/shm/file")
    state, bare, unwanted = (team.save(desktop, name="first", labels={"a": "b"}) for _ in range(3))
    team.ok("PATCH", f"/v1/states/{state}", {"name": "mine"})
    team.shell(desktop, "echo running >/dev/shm/file")
    newer = back_up(daemon, "newer.db")
    description = folder_of(daemon, bare) / "description.json"

    def meanwhile():
        description.unlink()  # as an older deskd leaves it
        daemon.pass_deadlines()

    restore(daemon, older, meanwhile)

    wait_until(lambda: len(aside(daemon)) == 4 and not daemon.machine_pids(), "the desktop is saved and ended")
    items = aside(daemon)
    [nameless] = [id for id, item in items.items() if not item["workspace"]]
    [rescued] = [id for id, item in items.items() if item["name"] == f"desktop {desktop}"]
    assert pick(items[state], "workspace", "name", "labels", "problem") == ("late", "mine", {"a": "b"}, None)
    assert all(f"set aside state {id}" in daemon.log.read_text() for id in items)
    assert "deskctl aside" in daemon.deskctl("status").stdout
    assert "deskctl aside" in daemon.deskctl("doctor").stdout
    assert state in daemon.deskctl("aside").stdout

    daemon.refused(404, "not_found", "POST", f"/v1/aside/{state}/take-back")
    daemon.refused(409, "conflict", "POST", f"/v1/aside/{nameless}/take-back")
    daemon.new_workspace("late")
    assert daemon.deskctl("aside", "take-back", state, rescued, "--reason", "restored").returncode == 0
    with connect(daemon) as client:
        assert client.take_back(nameless, into="default")["status"] == "saved"
        assert client.delete_aside(unwanted)["id"] == unwanted
        assert client.aside() == []
    daemon.kill()
    daemon.start()
    assert "set_aside" not in daemon.ok("GET", "/v1/health")
    assert pick(team.ok("GET", f"/v1/states/{state}"), "name", "labels") == ("mine", {"a": "b"})
    for owner, source, text in [(team, state, "saved"), (team, rescued, "running"), (daemon, nameless, "saved")]:
        [copy] = owner.fork(source)
        assert owner.shell(copy, "cat /dev/shm/file") == text
        owner.close(copy)
    assert ("aside.take_back", "restored") in [pick(entry, "action", "reason") for entry in team.items("/v1/audit")]
    team.audited_rows(team.ok("DELETE", f"/v1/states/{rescued}"))

    restore(daemon, newer)
    assert set(team.ids("states")) == {state, bare}
    gone = team.refused(410, "gone", "GET", f"/v1/states/{unwanted}")
    assert gone["closed_reason"] == "failed: it was deleted after this database was backed up"
    daemon.close_everything()
    wait_until(lambda: not daemon.leftovers(), "nothing is left")


def test_a_state_that_is_out_of_reach_is_kept_and_one_that_was_deleted_is_not_set_aside(unstarted):
    daemon = unstarted.start()
    desktop = daemon.create()
    state, deleted = daemon.save(desktop), daemon.save(desktop)
    daemon.close(desktop)
    folder_of(daemon, state), folder_of(daemon, deleted)
    snapshots, away = daemon.root / "snapshots", daemon.root / "away"
    shutil.copytree(snapshots, away)
    daemon.ok("DELETE", f"/v1/states/{deleted}")
    daemon.kill()

    shutil.rmtree(snapshots)
    assert daemon.start().ids("states") == [state]
    daemon.refused(409, "conflict", "POST", f"/v1/states/{state}/fork")
    daemon.stop()
    away.replace(snapshots)
    assert aside(daemon.start()) == {}
    wait_until(lambda: len(daemon.leftovers()) == 1, "the deleted state's files are gone")
    daemon.fork(state)


def test_a_desktop_waits_to_be_saved_until_the_disk_has_room(unstarted):
    daemon = unstarted.start()
    older = back_up(daemon, "older.db")
    desktop = daemon.create()
    daemon.shell(desktop, "echo running >/dev/shm/file")
    free_mib = shutil.disk_usage(daemon.root).free >> 20
    restore(daemon, older, lambda: daemon.configure(min_free_disk_mib=2 * free_mib))
    [state] = wait_until(lambda: aside(daemon), "the desktop is listed")
    assert f"desktop {desktop} waits to be saved" in daemon.deskctl("aside").stdout
    daemon.refused(409, "conflict", "POST", f"/v1/aside/{state}/take-back")

    daemon.stop()
    daemon.configure(min_free_disk_mib=100)
    daemon.start()
    [state] = wait_until(lambda: aside(daemon), "the desktop is saved")
    daemon.ok("POST", f"/v1/aside/{state}/take-back")
    assert daemon.shell(daemon.fork(state)[0], "cat /dev/shm/file") == "running"
