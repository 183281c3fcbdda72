"""Pausing, archives and ready copies from Python, and the janitor of a Ray pool, which needs no Ray."""

import asyncio
import io
import subprocess
import sys
import tracemalloc

import pytest
from archives import GOLDEN, other_host
from harness import ms, pick, wait_until
from sdk import Proxy, connect, deskd, environment

from deskd import _janitor  # isort: skip


@pytest.fixture(scope="module")
def host():
    with other_host(accel="tcg") as daemon:
        yield daemon


def test_a_paused_desktop_resumes_by_request_or_by_use_and_closes_with_its_client(daemon):
    async def pause(id):
        async with connect(daemon, deskd.AsyncClient) as client:
            return await (await client.get(id)).pause()

    with connect(daemon) as client:
        env = client.create(ttl=600, on_idle="pause")
        env.write_file("/dev/shm/note", "kept")
        first_end = env.record["expires_at"]
        assert env.pause()["status"] == env.pause()["status"] == env.refresh()["status"] == "paused"
        assert env.resume(wait=60)["status"] == env.resume()["status"] == "running"
        assert ms(env.record["expires_at"]) > ms(first_end)
        assert asyncio.run(pause(env.id))["status"] == "paused"
        assert env.read_file("/dev/shm/note") == b"kept"
        env.pause()
        assert env.owned
    assert daemon.wait_closed(env.id)["close_cause"] == "client"


def test_archives_go_to_and_from_paths_and_files_in_both_modes(host, tmp_path):
    async def round_trip(file):
        async with connect(host, deskd.AsyncClient) as client:
            await (await client.get_state(state.id)).export(file, image=False)
            file.seek(len(b"before"))
            return await client.import_archive(file)

    with connect(host) as client:
        state = client.import_archive(GOLDEN["state"])
        assert isinstance(state, deskd.State) and state.record["name"] == "a name"
        state.export(tmp_path / "state")
        assert (tmp_path / "state").stat().st_mode & 0o777 == 0o600
        with subprocess.Popen(["cat", tmp_path / "state"], stdout=subprocess.PIPE) as pipe:
            assert client.import_archive(pipe.stdout) == state
        file = io.BytesIO()
        file.write(b"before")
        assert asyncio.run(round_trip(file)) == state and file.tell() < (tmp_path / "state").stat().st_size

        image = client.import_archive(str(GOLDEN["built"]))
        client.export_image(image["name"], tmp_path / "image")
        assert client.import_archive(tmp_path / "image")["id"] == image["id"]
        with pytest.raises(deskd.InvalidRequest, match="cut short"):
            client.import_archive(io.BytesIO(GOLDEN["state"].read_bytes()[:-1]))
        with (tmp_path / "image").open() as text, pytest.raises(TypeError, match="binary mode"):
            client.import_archive(text)
        with pytest.raises(FileNotFoundError, match="no folder"):
            state.export(tmp_path / "absent/state")


def test_an_import_gives_its_ttl_and_labels_only_to_a_state_that_it_makes(host):
    with connect(host.new_workspace("terms", max_state_ttl=600, ttl_over_max="refuse")) as client:
        for asked, given in ((59.5, 60), (601, 600)):
            state = client.import_archive(GOLDEN["state"], ttl=asked, labels={"c": "d=e,f", "g": ""})
            assert pick(state.record, "ttl", "labels", "parent") == (given, {"c": "d=e,f", "g": ""}, None)
            assert client.import_archive(GOLDEN["state"], ttl=5, labels={"h": "i"}).record == state.record
            state.delete()
        for field, terms in [("ttl", {"ttl": 0}), *[("label", {"labels": {name: ""}}) for name in ("a,b", "n" * 64)]]:
            with pytest.raises(deskd.InvalidRequest) as refusal:
                client.import_archive(GOLDEN["state"], **terms)
            assert refusal.value.details["field"] == field
        assert client.states() == []


def test_a_failed_export_leaves_the_earlier_file_and_a_lost_import_is_sent_again(host, tmp_path):
    (folder := tmp_path / "out").mkdir()
    (folder / "archive").write_text("earlier")
    with Proxy(host, tmp_path / "proxy") as proxy, connect(host, socket=proxy.path, timeout=1) as client:
        proxy.faults.append(("POST", "lose reply"))
        state = client.import_archive(GOLDEN["state"])
        assert proxy.count("POST") == 2
        proxy.faults.append(("GET", b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n4\r\npart\r\n"))
        with pytest.raises(deskd.ConnectionLost):
            state.export(folder / "archive")
        with pytest.raises(deskd.NotFound):
            client.export_image("nosuch", folder / "other")
    assert {path.name: path.read_text() for path in folder.iterdir()} == {"archive": "earlier"}


def test_an_export_is_streamed(daemon):
    class Enough(Exception):
        size = 0

        def write(self, data):
            self.size += len(data)
            if self.size > 32 << 20:
                raise self

    with connect(daemon) as client:
        tracemalloc.start()
        try:
            with pytest.raises(Enough):
                client.export_image("default", Enough())
            assert tracemalloc.get_traced_memory()[1] < 4 << 20
        finally:
            tracemalloc.stop()


def test_ready_is_set_on_a_state_and_an_image(team):
    with connect(team) as client, client.create() as env:
        assert [env.save().update(ready=1)["ready"], client.update_image("default", ready=1)["ready"]] == [1, 1]
        assert client.update_image("default", ready=0)["ready"] == 0


def test_the_janitor_renews_for_a_living_worker_and_closes_for_a_dead_one(daemon):
    def labels(worker):
        return {_janitor.POOL: "pool", _janitor.WORKER: f"{daemon.process.pid}-{worker}", _janitor.LONGEST_TTL: "300"}

    sign = _janitor.sign_of_life(labels("living")[_janitor.WORKER])
    living, dead = (daemon.create(ttl=100, labels=labels(worker)) for worker in ("living", "dead"))
    episode = daemon.record(dead)["episode"]
    earlier = daemon.save(living, labels={_janitor.POOL: "earlier", _janitor.WORKER: "gone"})
    command = [sys.executable, "-m", "deskd._janitor", "pool", "400", labels("living")[_janitor.WORKER]]
    with subprocess.Popen(command, env=environment(daemon), stdin=subprocess.PIPE, stdout=subprocess.PIPE) as janitor:
        with sign:
            wait_until(lambda: daemon.record(living)["ttl"] == 300, "its lease is renewed as far as it may be")
            assert daemon.ids() == [living]
            # Its worker has no desktop left to be found by.
            later = daemon.save(living, labels={_janitor.WORKER: "gone"})
        janitor.communicate(_janitor.END, timeout=60)
    assert daemon.ids() == []
    assert {state["id"]: state["labels"] for state in daemon.items("/v1/states")} == {earlier: {}, later: {}}
    assert pick(daemon.ok("GET", f"/v1/episodes/{episode}"), "valid", "invalid_cause") == (False, "host")
