"""The room and the lifetime of recordings, and what cuts them. No step may notice any of it."""

import shutil
import sqlite3
from contextlib import closing

from harness import ms, pick, wait_until
from recorded import Recorded


def connect(daemon):
    return closing(sqlite3.connect(daemon.root / "recordings.db", isolation_level=None, timeout=30))


def outputs(recorded):
    return [step["result"] and step["result"]["stdout"] for step in recorded.steps()]


def test_equal_pictures_count_once_and_deleting_or_expiry_frees_them(team):
    recorded = Recorded(team, team.create(record=True))
    for _ in range(20):
        recorded.act(width=200, settle=0)
    paths = {step["screenshot"] for step in recorded.steps()}
    pictures = [recorded.picture(path) for path in paths]
    assert len(set(pictures)) == len(paths) < 20
    assert recorded.stored_bytes() == recorded.recording()["bytes"] < sum(map(len, pictures)) + 20 * 1200

    deleted = team.ok("DELETE", f"/v1/episodes/{recorded.episode}/steps")
    recorded.act()
    assert deleted == recorded.recording() == team.ok("DELETE", f"/v1/episodes/{recorded.episode}/steps")
    assert (*pick(deleted, "status", "steps", "bytes"), recorded.steps(), recorded.stored_bytes()) == (
        "deleted",
        0,
        0,
        [],
        0,
    )
    team.refused(404, "not_found", "GET", paths.pop())

    episodes = []
    for _ in range(2):
        team.ok("POST", f"{recorded.path}/reset")
        episodes.append(Recorded(team, recorded.desktop))
        recorded.act(settle=0)
    ended, still_open = episodes
    ended_at = team.ok("GET", f"/v1/episodes/{ended.episode}")["ended_at"]
    assert ms(ended.recording()["expires_at"]) - ms(ended_at) == 7 * 86400 * 1000
    team.set_limits(recording_ttl=1)
    wait_until(lambda: ended.recording()["status"] == "expired", "it expires")
    assert (ended.steps(), *pick(still_open.recording(), "status", "expires_at")) == ([], "recording", None)
    team.close(recorded.desktop)
    wait_until(lambda: recorded.stored_bytes() == 0, "all is freed")


def test_a_full_quota_cuts_the_recording_and_no_step(team):
    recorded = Recorded(team, team.create(record=True))
    team.set_limits(storage_bytes=50_000)
    team.shell(recorded.desktop, "echo fits")
    assert team.shell(recorded.desktop, "wc -c", stdin="x" * 60_000) == "60000"
    team.set_limits(storage_bytes=None)
    team.shell(recorded.desktop, "echo would leave a gap")

    assert pick(recorded.recording(), "status", "steps", "reason") == ("cut", 1, "the workspace's storage is full")
    assert outputs(recorded) == ["fits\n"]
    cuts = [event for event in team.items("/v1/events", follow="false") if event["type"] == "recording_cut"]
    assert [pick(event, "episode", "resource") for event in cuts] == [(recorded.episode, recorded.desktop)]


def test_recordings_give_way_to_desktops_and_survive_faults(unstarted):
    daemon = unstarted.start()
    desktop = daemon.create(record=True)

    def next_episode():
        daemon.ok("POST", f"/v1/desktops/{desktop}/reset")
        daemon.shell(desktop, "echo first")
        recorded = Recorded(daemon, desktop)
        assert outputs(recorded) == ["first\n"]
        return recorded

    def assert_cut(recorded, reason):
        assert (recorded.recording()["status"], outputs(recorded)) == ("cut", ["first\n"])
        assert reason in recorded.recording()["reason"]

    stopped = next_episode()
    daemon.stop()
    daemon.start()

    # Killed before the count of steps reached the main database.
    crashed = next_episode()
    size = crashed.stored_bytes()
    daemon.kill()
    with closing(sqlite3.connect(daemon.root / "deskd.db", isolation_level=None)) as database:
        database.execute("UPDATE resources SET steps = 0")
    daemon.start()
    assert crashed.stored_bytes() == size
    daemon.shell(desktop, "echo second")
    assert (crashed.recording()["status"], outputs(crashed)) == ("recording", ["first\n", "second\n"])

    refused = next_episode()
    assert [it.recording()["status"] for it in (stopped, crashed)] == ["complete", "interrupted"]
    with connect(daemon) as database:
        database.execute("CREATE TRIGGER fault BEFORE INSERT ON steps BEGIN SELECT raise(ABORT, 'a fault'); END")
        daemon.shell(desktop, "true")
        assert_cut(refused, "a fault")
        database.execute("DROP TRIGGER fault")

    # Not even the mark can be written, and what is lost is only a picture.
    unmarked = next_episode()
    with connect(daemon) as database:
        database.execute("CREATE TRIGGER fault BEFORE INSERT ON recordings BEGIN SELECT raise(ABORT, 'a fault'); END")
        unmarked.screenshot()
        wait_until(lambda: "Nothing is recorded until" in daemon.log.read_text(), "the fault is logged")
        database.execute("DROP TRIGGER fault")
    wait_until(lambda: "recordings.db can be written again" in daemon.log.read_text(), "it recovers")
    assert_cut(unmarked, "could not write")

    crowded = next_episode()
    daemon.configure(min_free_disk_mib=(shutil.disk_usage(daemon.root).free >> 20) - 512)
    daemon.ok("POST", "/v1/host/reload")
    daemon.shell(desktop, "true")
    assert_cut(crowded, "disk is nearly full")


def test_a_damaged_file_stops_only_recording(unstarted):
    (unstarted.root / "recordings.db").write_bytes(b"damaged" * 1000)
    daemon = unstarted.start()
    recorded = Recorded(daemon, daemon.create(record=True))
    assert daemon.shell(recorded.desktop, "echo works") == "works"
    daemon.refused(503, "unavailable", "GET", f"/v1/episodes/{recorded.episode}/steps")
    assert daemon.ok("POST", f"{recorded.path}/verify", {"reward": 1})["reward"] == 1
    episode = daemon.ok("GET", f"/v1/episodes/{recorded.episode}")
    assert (episode["reward"], episode["recording"]["status"]) == (1, "cut")
