"""States and images move between daemons. tests/unit/vm/host/test_unpack.c has the ways in which a file can be bad."""

import ctypes
import io
import json
import os
import socket
import sqlite3
import subprocess
import tarfile
import time
from contextlib import ExitStack, closing

import pytest
from archives import GOLDEN, exporting, imported, move, other_host, post
from callers import with_key
from harness import IMAGES, at_once, daemon_in_private_folder, pick, wait_until
from test_event_loop import traced
from test_layers import FILL, SUMS, flip_last_byte

STATE, PUBLISHED, BUILT = (GOLDEN[kind].read_bytes() for kind in ("state", "published", "built"))


@pytest.fixture
def host():
    with other_host(accel="tcg") as daemon:
        yield daemon


def folders(daemon):
    return sorted([*daemon.root.glob("snapshots/*"), *daemon.images.glob(".builds/*")])


def refusal(daemon, content):
    response = post(daemon, content)
    return response.status_code, response.json()["message"]


def begin_request(daemon, head, body=b""):
    connection = socket.socket(socket.AF_UNIX)
    connection.connect(str(daemon.socket))
    connection.sendall(f"{head}\r\nHost: deskd\r\n\r\n".encode() + body)
    return closing(connection)


def stalled_import(daemon, then=b""):
    """All of the archive has been sent, but not the end of the request."""
    head = "POST /v1/archives HTTP/1.1\r\nTransfer-Encoding: chunked"
    return begin_request(daemon, head, b"%x\r\n%b\r\n" % (len(STATE), STATE) + then)


def test_an_import_keeps_its_id_and_terms_is_recorded_and_is_stored_once(host):
    first, *others = at_once(*[lambda: imported(host, STATE)] * 4)
    assert pick(first, "id", "name", "labels", "image") == ("s-0123456789ab", "a name", {"a": "b"}, "tiny")
    assert others == [first] * 3
    stored = folders(host)
    assert len(stored) == 2
    assert host.ok("GET", "/v1/images")["items"] == []
    assert [pick(entry, "action", "subject") for entry in host.items("/v1/audit")] == [("archive.import", first["id"])]
    assert [event["type"] for event in host.items("/v1/events", follow="false")] == ["saved", "changed"]

    host.kill()
    host.start()
    assert move(host, f"/v1/states/{first['id']}", host, image="false") == first
    assert refusal(host, STATE[:-1]) == (400, "could not import the archive: it is cut short.")
    assert folders(host) == stored

    team = host.new_workspace("team", max_states=0, max_state_ttl=600)
    assert post(team, STATE).json()["details"]["limit"] == "max_states"
    team.set_limits(max_states=1)
    theirs = imported(team, STATE)
    assert theirs["id"] != first["id"] and pick(theirs, "workspace", "ttl") == ("team", 600)
    assert imported(team, STATE) == theirs
    assert {path.stat().st_nlink for path in host.root.glob("snapshots/*/memory")} == {2}

    host.ok("DELETE", f"/v1/states/{first['id']}")
    host.stop()
    host.start()
    assert imported(host, STATE)["id"] not in (first["id"], theirs["id"])
    assert host.call("GET", f"/v1/states/{first['id']}").status_code == 410


def test_an_image_gets_its_name_from_an_import_of_that_image_alone(host):
    team, other = host.new_workspace("team"), host.new_workspace("other")
    kept = imported(team, PUBLISHED)
    assert pick(kept, "name", "id", "workspace", "published_on") == ("kept", "i-0123456789ac", "team", "tiny")
    assert imported(team, PUBLISHED) == kept
    assert [image["name"] for image in host.items("/v1/images", all="true")] == ["kept"]

    private = imported(team, BUILT)
    assert pick(private, "name", "workspace") == ("tiny", "team")
    with_key(other).refused(404, "not_found", "GET", "/v1/images/tiny/archive")
    with_key(other).refused(404, "not_found", "GET", "/v1/images/kept/archive")
    assert imported(host, BUILT) == imported(other, BUILT) == {**private, "workspace": None}
    assert len(host.items("/v1/audit", workspace="team")) == 3  # with the workspace's own making
    assert len(folders(host)) == 2

    with other_host(accel="tcg", max_published=1) as third:
        with exporting(host, "/v1/images/kept", workspace="team", image="false") as pieces:
            status, message = refusal(third, pieces)
        assert status == 409 and "exported without its image" in message
        assert move(host, "/v1/images/kept", third, workspace="team")["id"] == kept["id"]
        assert post(third.new_workspace("team"), PUBLISHED).json()["details"]["limit"] == "max_published"


def test_a_private_image_stays_private(host):
    imported(host, STATE)  # so that the build is at first the host's
    imported(host.new_workspace("team"), BUILT)
    with other_host(accel="tcg") as third:
        assert move(host, "/v1/images/tiny", third, workspace="team")["workspace"] == "default"
        assert third.new_workspace("other").ok("GET", "/v1/images")["items"] == []


def with_checksum(value):
    class Hash(ctypes.Structure):
        _fields_ = (("low", ctypes.c_uint64), ("high", ctypes.c_uint64))

    xxh3 = ctypes.CFUNCTYPE(Hash, ctypes.c_char_p, ctypes.c_size_t)(("XXH3_128bits", ctypes.CDLL("libxxhash.so.0")))
    rest = {key: member for key, member in value.items() if key != "checksum"}
    text = json.dumps(rest, sort_keys=True, separators=(",", ":")).encode()
    digest = xxh3(text, len(text))
    return rest | {"checksum": f"{digest.high:016x}{digest.low:016x}"}


def header_with(**changes):
    """The built image's archive, up to the end of its header, with another manifest."""
    plain = subprocess.check_output(["zstd", "-d"], input=BUILT)
    with tarfile.open(fileobj=io.BytesIO(plain)) as tar:
        header = json.load(tar.extractfile(member := tar.next()))
    header["build"]["manifest"] = with_checksum(header["build"]["manifest"] | changes)
    text = json.dumps(with_checksum(header)).encode()
    member.size = len(text)
    return subprocess.check_output(["zstd"], input=member.tobuf() + text + bytes(4096))


def test_an_archive_from_another_kind_of_host_is_refused(host):
    for changes, status, reason in (
        ({"accel": "kvm"}, 409, "made with accel kvm and this host uses tcg"),
        ({"cpu": "other"}, 409, "made on the CPU other"),
        ({"machine_type": "pc-i440fx-99.0"}, 409, "pc-i440fx-99.0, which this host's QEMU lacks"),
        ({}, 400, 'lacks the member "build/memory"'),
    ):
        answer = refusal(host, header_with(**changes))
        assert answer[0] == status and reason in answer[1], answer
    assert folders(host) == []


def test_an_interrupted_import_leaves_nothing(host):
    with stalled_import(host):
        wait_until(lambda: len(folders(host)) == 2, "the import has begun")
    wait_until(lambda: host.ids("states", status="all") == [] and not list(host.root.glob("snapshots/*")), "it ends")
    for end in (host.kill, host.stop):
        with stalled_import(host):
            wait_until(lambda: list(host.root.glob("snapshots/*/devices")), "the import has begun")
            end()
        host.start()
        wait_until(lambda: not folders(host), "its files are gone")
    assert host.ids("aside") == host.ids("states", status="all") == []
    assert imported(host, STATE)["id"] == "s-0123456789ab"


def test_an_import_that_is_broken_off_during_its_header_is_not_given_the_turn_of_another(host):
    """Both wait for one commit, so that the first ends while the others are refused and not yet answered."""
    with stalled_import(host) as first, closing(sqlite3.connect(host.root / "deskd.db", timeout=30)) as database:
        wait_until(lambda: len(folders(host)) == 2, "the import has begun")
        database.execute("BEGIN IMMEDIATE")
        first.sendall(b"0\r\n\r\n")
        wait_until(lambda: "imported s-" in host.log.read_text(), "it waits for its commit")
        for _ in range(4):
            with stalled_import(host, then=b"no chunk\r\n") as other:
                assert other.recv(12) == b"HTTP/1.1 400"
        time.sleep(0.5)  # for their headers to be read
        database.rollback()
        assert first.recv(12) in (b"HTTP/1.1 201", b"HTTP/1.1 503")  # a commit waits only 2 s for the database
    host.await_database()
    assert [imported(host, STATE)["id"]] == host.ids("states")


def test_imports_whose_commit_fails_leave_nothing_and_pass_the_turn_on(host):
    with host.refusing("INSERT ON resources"):
        answers = at_once(*[lambda archive=archive: post(host, archive) for archive in (STATE, STATE, PUBLISHED)])
        assert [answer.status_code for answer in answers] == [503] * 3
    wait_until(lambda: not list(host.root.glob("snapshots/*")), "their files are gone")
    assert host.ids("states") == host.items("/v1/images") == host.items("/v1/audit") == []
    host.await_database()
    assert [imported(host, STATE)["id"]] == host.ids("states")
    assert imported(host, PUBLISHED)["name"] == "kept"


def test_an_import_that_would_eat_into_the_reserve_is_refused():
    with other_host(accel="tcg", min_free_disk_mib=10**7) as host:
        for archive in (BUILT, STATE):
            assert post(host, archive).json()["details"]["limit"] == "disk"
        assert folders(host) == []


def test_the_main_thread_touches_no_file_of_an_archive(host, tmp_path):
    with traced(host, tmp_path / "trace"):
        for archive in (STATE, BUILT, STATE[:-9]):
            post(host, archive)
        assert move(host, "/v1/images/tiny", host)["name"] == "tiny"
    calls = (tmp_path / "trace").read_text().splitlines()
    assert any("socketpair" in call for call in calls)
    assert [call for call in calls if str(host.root.parent) in call and str(host.log) not in call] == []


def test_a_damaged_layer_breaks_the_export_off(host, tmp_path):
    state = imported(host, STATE)["id"]
    [kernel] = host.images.glob(".builds/*/kernel")
    flip_last_byte(kernel)
    download = ["curl", "-sf", "--unix-socket", host.socket, f"http://deskd/v1/states/{state}/archive"]
    assert subprocess.run(download, capture_output=True).returncode != 0
    assert 'its file "kernel" is damaged' in host.log.read_text()


def test_exports_are_bounded_counted_and_freed_by_a_hang_up(daemon, team):
    member = with_key(team)
    head = f"GET /v1/images/default/archive HTTP/1.1\r\nAuthorization: Bearer {member.secret}"
    with ExitStack() as stack:
        for _ in range(4):
            assert stack.enter_context(begin_request(daemon, head)).recv(12) == b"HTTP/1.1 200"
        member.refused(429, "overloaded", "GET", "/v1/images/default/archive")
    wait_until(lambda: daemon.log.read_text().count("ended early") == 4, "the exports have ended")
    used = team.ok("GET", "/v1/limits")["used"]["egress_bytes_per_month"]
    assert 0 < used < 20 << 20
    team.set_limits(egress_bytes_per_month=used)
    assert member.refused(403, "quota_exceeded", "GET", "/v1/images/default/archive")["used"] == used


@pytest.mark.slow
def test_a_reader_that_stalls_or_trickles_is_cut_off(unstarted):
    daemon = unstarted.start()
    head = "GET /v1/images/default/archive HTTP/1.1"
    with begin_request(daemon, head), begin_request(daemon, head) as trickling:
        began = time.monotonic()
        while daemon.log.read_text().count("ended early") < 2:
            assert time.monotonic() - began < 240
            trickling.recv(8192)
            time.sleep(1)
        assert time.monotonic() - began > 115


def check_it_runs(daemon, state, command, output):
    [copy] = daemon.fork(state)
    assert daemon.shell(copy, command, user="root") == output
    daemon.shell(copy, "rm note; echo 1 >answer")
    checker = {"command": "test -e ~user/note && cat ~user/answer", "files": ["answer"]}
    assert daemon.ok("POST", f"/v1/desktops/{copy}/verify", checker)["reward"] == 1
    daemon.ok("POST", f"/v1/desktops/{copy}/reset")
    assert daemon.shell(copy, "cat note") == "moved"
    return copy


@pytest.mark.parametrize("host_has", ["the build", pytest.param("nothing", marks=pytest.mark.slow)])
def test_a_state_runs_on_another_host_though_it_is_deleted_on_the_way(daemon, desktop, host_has):
    # More than the sockets hold, so that the export is still under way when the state is deleted.
    daemon.shell(desktop, "echo moved >note; head -c 4M /dev/urandom >/dev/shm/ballast")
    state = daemon.save(desktop, name="first")
    assert move(daemon, f"/v1/states/{state}", daemon, image="false")["id"] == state
    with other_host() if host_has == "nothing" else daemon_in_private_folder() as host:
        if host_has == "the build":
            host.start()
        with exporting(daemon, f"/v1/states/{state}", image=host_has == "nothing") as pieces:
            daemon.close_everything()
            assert pick(imported(host, pieces), "id", "name") == (state, "first")
        wait_until(lambda: not daemon.leftovers(), "the exporter has let go of it")
        check_it_runs(host, state, "cat ~user/note", "moved")


@pytest.mark.slow
def test_published_images_and_states_with_shared_layers_run_on_another_host(daemon, desktop):
    # The ballast would show in the size of a state that was charged for its image's layers.
    daemon.shell(desktop, "echo moved >note; head -c 48M /dev/urandom >/dev/shm/ballast")
    image = daemon.ok("POST", f"/v1/desktops/{desktop}/publish", {"name": "ours"})
    parent = daemon.create(image="ours")
    small = daemon.save(parent)
    daemon.shell(parent, FILL)
    sums = daemon.shell(parent, SUMS, user="root")
    large = daemon.save(parent)

    with other_host() as host:
        assert move(daemon, "/v1/images/default", host)["id"] == os.path.basename(os.readlink(IMAGES / "default"))
        move(daemon, f"/v1/states/{large}", host, image="false")
        [manifest] = host.root.glob("snapshots/*/manifest.json")
        assert [layer["role"] for layer in json.loads(manifest.read_text())["layers"]][:4] == [
            *["patch"] * 2,
            *["frozen"] * 2,
        ]
        host.close(check_it_runs(host, large, SUMS, sums))

        assert move(daemon, "/v1/images/ours", host, image="false")["id"] == image["id"]
        arrived = move(daemon, f"/v1/states/{small}", host, image="false")
        assert arrived["size_bytes"] < image["size_bytes"] / 4
        assert len({path.stat().st_ino for path in host.root.glob("snapshots/*/patch-0")}) == 1
        host.kill()
        host.start()
        host.close(check_it_runs(host, small, "cat ~user/note", "moved"))
        fresh = host.create(image="ours")
        host.ok("POST", f"/v1/desktops/{fresh}/reset", {"state": small})
        assert host.shell(host.create(), "ls note 2>/dev/null || echo none") == "none"

        host.close_everything()
        host.ok("DELETE", "/v1/images/ours")
        wait_until(lambda: host.call("DELETE", "/v1/images/default").is_success, "the image can be deleted")
        wait_until(lambda: not folders(host), "nothing is left")
    daemon.close_everything()
    daemon.ok("DELETE", "/v1/images/ours")
