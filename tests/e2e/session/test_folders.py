"""Whole folders, through deskctl, the SDK and tar."""

import io
import os
import random
import socketserver
import stat
import subprocess
import sys
import tarfile
import threading
from http.server import BaseHTTPRequestHandler

import pytest
from harness import BUILD, wait_until
from sdk import connect, deskd, environment

# As a person would make it. It runs on this host and in a desktop.
MAKE_TREE = r"""
set -e; umask 022; mkdir tree; cd tree
printf '#!/bin/sh\necho ran\n' >script; chmod 755 script
echo secret >private; chmod 600 private
mkdir -m 1777 empty; mkdir -m 700 closed; : >closed/nothing
ln -s script sibling; ln -s nowhere dangling; ln -s /etc outside; ln -s ../.. closed/up
for name in 'a b' $'line\nbreak' $'caf\xe9' -rf '😀%+' "$(printf 'n%.0s' {1..255})"; do echo "$name" >"./$name"; done
deep=$(printf 'twenty-letters-long-/%.0s' {1..20}); mkdir -p $deep; echo deep >${deep}file; ln -s ${deep}file long-link
seq 150000 >large; ln large hard-link
mkdir read-only; echo kept >read-only/file; chmod 444 read-only/file; chmod 555 read-only
chmod 750 .
"""
DESCRIBE = r"{ find . -printf '%y %m %p %l\n'; find . -type f -exec md5sum {} +; } | LC_ALL=C sort | cat -v"


def local_shell(folder, command):
    return subprocess.check_output(["bash", "-c", command], cwd=folder, text=True).strip()


@pytest.fixture(scope="module")
def desktop(shared):
    return shared.create()


class Deskctl:
    """Each method copies the contents of a folder, and returns the complaints."""

    def __init__(self, path, desktop):
        self.command, self.desktop = [BUILD / "deskctl", "--socket", path, "cp", "-r"], desktop

    def cp(self, source, target):
        result = subprocess.run([*self.command, source, target], capture_output=True, text=True, timeout=180)
        assert result.returncode == bool(result.stderr), result.stderr
        return result.stderr

    def upload(self, local, remote):
        return self.cp(f"{local}/.", f"{self.desktop}:{remote}")

    def download(self, remote, local):
        return self.cp(f"{self.desktop}:{remote}/.", local)


class Sdk:
    def __init__(self, path, desktop):
        self.env = deskd.Client(path, key="").get(desktop)

    def complaints(self, copy, source, target):
        try:
            copy(source, target)
        except deskd.CopyIncomplete as error:
            return "\n".join(error.left_out)
        return ""

    def upload(self, local, remote):
        return self.complaints(self.env.upload_folder, local, remote)

    def download(self, remote, local):
        return self.complaints(self.env.download_folder, remote, local)


@pytest.fixture(params=[Deskctl, Sdk])
def kind(request):
    return request.param


@pytest.fixture
def copier(kind, shared, desktop):
    return kind(shared.socket, desktop)


@pytest.fixture
def remote(shared, desktop):
    return shared.shell(desktop, "mktemp -d")


def test_a_tree_arrives_as_it_was_both_ways_and_again_over_itself(shared, desktop, copier, remote, tmp_path):
    local_shell(tmp_path, MAKE_TREE)
    expected = local_shell(tmp_path / "tree", DESCRIBE)
    for _ in range(2):
        assert copier.upload(tmp_path / "tree", f"{remote}/new/copy") == ""
        assert shared.shell(desktop, DESCRIBE, cwd=f"{remote}/new/copy") == expected
        assert copier.download(f"{remote}/new/copy", tmp_path / "back") == ""
        assert local_shell(tmp_path / "back", DESCRIBE) == expected
    assert shared.shell(desktop, f"find {remote} ! -user user") == ""


def test_what_cannot_be_copied_is_named_and_the_rest_is_copied(shared, desktop, copier, remote, tmp_path):
    local_shell(tmp_path, "mkdir in; mkfifo in/a-pipe; echo 1 >in/last")
    assert "a-pipe: it is a pipe" in copier.upload(tmp_path / "in", remote)
    assert shared.shell(desktop, f"ls {remote}") == "last"

    odd = "mkfifo b-pipe; mknod c-device c 1 5; mkdir -m 700 d-roots; echo 1 >e-setuid; chmod 6755 e-setuid"
    shared.shell(desktop, odd, cwd=remote, user="root")
    complaints = copier.download(remote, tmp_path / "out")
    assert all(each in complaints for each in ("b-pipe: it is", "c-device: it is", "d-roots: Permission denied"))
    assert local_shell(tmp_path / "out", "stat -c '%n %a' e-*; ls").split() == ["e-setuid", "755", "e-setuid", "last"]


def test_no_link_at_the_destination_is_written_through(shared, desktop, copier, remote, tmp_path):
    make = """
        mkdir -p source/folder target outside; echo new | tee source/file >source/folder/file; echo old >outside/file
        ln -s ../outside/file target/file; ln -s ../outside target/folder; chmod 711 target
    """
    check = "cat outside/file target/file; stat -c '%F %a' target; stat -c %F target/*"
    expected = "old\nnew\ndirectory 711\nregular file\nsymbolic link"
    local_shell(tmp_path, make)
    shared.shell(desktop, make, cwd=remote)
    assert "folder: " in copier.upload(tmp_path / "source", f"{remote}/target")
    assert "folder: " in copier.download(f"{remote}/source", tmp_path / "target")
    assert local_shell(tmp_path, check) == shared.shell(desktop, check, cwd=remote) == expected


def test_cp_places_a_folder_as_cp_does_but_not_through_a_link_of_its_name(shared, desktop, remote, tmp_path):
    cp = Deskctl(shared.socket, desktop).cp
    make = "mkdir -p tree/a into trap outside; ln -s ../outside trap/tree; ln -s into named"
    local_shell(tmp_path, make)
    shared.shell(desktop, make, cwd=remote)
    for source, target in ((tmp_path, f"{desktop}:{remote}"), (f"{desktop}:{remote}", tmp_path)):
        assert [cp(f"{source}/tree", f"{target}/{name}") for name in ("named", "fresh", "slash/")] == [""] * 3
        assert "in the way" in cp(f"{source}/tree", f"{target}/trap")
        assert "No such file" in cp(f"{source}/missing", f"{target}/none")
    check = "find . -name a -o -name none | sort"
    expected = "./fresh/a\n./into/tree/a\n./slash/tree/a\n./tree/a"
    assert local_shell(tmp_path, check) == shared.shell(desktop, check, cwd=remote) == expected


def tar_of(*entries):
    """Each is (name, type, link)."""
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w", format=tarfile.GNU_FORMAT) as tar:
        for name, type_, link in entries:
            entry = tarfile.TarInfo(name)
            entry.type, entry.linkname, entry.mode = type_, link, 0o6777
            entry.size = 4 if entry.isreg() else 0
            tar.addfile(entry, io.BytesIO(b"evil"))
    return stream.getvalue()


def escapes(outside):
    return tar_of(
        (".", tarfile.DIRTYPE, ""),
        ("../outside/file", tarfile.REGTYPE, ""),
        ("a/../../outside/new", tarfile.REGTYPE, ""),
        (f"{outside}/file", tarfile.REGTYPE, ""),
        ("..", tarfile.DIRTYPE, ""),
        ("door", tarfile.SYMTYPE, str(outside)),
        ("door/file", tarfile.REGTYPE, ""),
        ("door", tarfile.DIRTYPE, ""),
        ("hard", tarfile.LNKTYPE, f"{outside}/file"),
        ("soft", tarfile.SYMTYPE, f"{outside}/file"),
        ("soft", tarfile.REGTYPE, ""),
        ("device", tarfile.CHRTYPE, ""),
    )


GUARDED = "mkdir -m 700 outside target; echo safe >outside/file"
STILL_GUARDED = "stat -c %a . outside target target/soft; ls -A outside target; cat outside/*"
AS_GUARDED = ["700", "700", "700", "777", "outside:", "file", "target:", "door", "soft", "safe"]


class HostileDaemon(socketserver.ThreadingUnixStreamServer):
    """Passes on what a desktop with a replaced agent could send."""

    daemon_threads = True

    def __init__(self, path):
        class Handler(BaseHTTPRequestHandler):
            def do_GET(request):
                is_tar = "/folder" in request.path
                body = self.stream if is_tar else b'{"id": "d-000000000000"}'
                request.send_response_only(200)
                request.send_header("Content-Type", "application/x-tar" if is_tar else "application/json")
                request.end_headers()
                request.wfile.write(body)

        super().__init__(str(path), Handler)
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()


def test_a_hostile_desktop_writes_nothing_outside_the_target(kind, shared, tmp_path):
    local_shell(tmp_path, GUARDED)
    path = shared.root.parent / f"{kind.__name__}.sock"
    with HostileDaemon(path) as hostile:
        copier = kind(path, "d-000000000000")
        hostile.stream = escapes(tmp_path / "outside")
        complaints = copier.download("x", tmp_path / "target")
        assert all(f"{name}: " in complaints for name in ("../outside/file", "door/file", "hard", "device"))
        assert stat.S_ISREG(os.lstat(tmp_path / "target/soft").st_mode)

        whole = tar_of(("cut", tarfile.REGTYPE, ""))
        for hostile.stream in (b"", whole[:514], random.Random(1).randbytes(5000)):
            assert copier.download("x", tmp_path / "target") != ""
    assert local_shell(tmp_path, STILL_GUARDED).split() == AS_GUARDED


def header(name, size=0, type_=tarfile.REGTYPE, link=""):
    entry = tarfile.TarInfo(name)
    entry.size, entry.type, entry.linkname = size, type_, link
    return entry.tobuf(tarfile.GNU_FORMAT)


def test_a_file_that_shrank_replaces_nothing_and_damage_is_never_taken_for_the_end(kind, shared, tmp_path):
    name, end = "n" * 200, bytes(1024)
    (tmp_path / name).write_text("good")
    path = shared.root.parent / f"damaged-{kind.__name__}.sock"
    with HostileDaemon(path) as hostile:
        copier = kind(path, "d-000000000000")
        zeros = header(name, 512) + bytes(512)
        hostile.stream = zeros + header(name, 0, b"V", "it shrank") + header("last") + end
        assert f"{name}: it shrank" in copier.download("x", tmp_path)
        for damage in (
            b"",
            b"x" * 512 + header("b") + end,
            bytes(512) + header("b") + end,
            header("b", -512) + end,
            header("b", 2**70) + end,
            header("b", -512, tarfile.GNUTYPE_LONGNAME) + end,
        ):
            hostile.stream = zeros + damage
            assert any(word in copier.download("x", tmp_path) for word in ("damaged", "cut short"))
    assert {each.name: each.read_text() for each in tmp_path.iterdir()} == {name: "good", "last": ""}


def test_the_sdk_leaves_out_a_file_that_shrinks_as_it_is_sent(shared, desktop, remote, tmp_path, monkeypatch):
    local_shell(tmp_path, "seq 50000 >a-log; echo whole >last")
    pread = os.pread

    def read_then_shrink(*arguments):
        chunk = pread(*arguments)
        os.truncate(tmp_path / "a-log", 0)
        return chunk

    monkeypatch.setattr(os, "pread", read_then_shrink)
    assert "a-log: it shrank" in Sdk(shared.socket, desktop).upload(tmp_path, remote)
    assert shared.shell(desktop, "ls -A; cat last", cwd=remote).split() == ["last", "whole"]


SDK_DOWNLOADS = """
import contextlib, sys, deskd
env = deskd.Client().get(sys.argv[1])
for name in sys.argv[3:]:
    with contextlib.suppress(PermissionError):
        env.download(f"{sys.argv[2]}/{name}", "single")
with contextlib.suppress(deskd.CopyIncomplete):
    env.download_folder(sys.argv[2], "whole")
"""


def test_a_file_is_replaced_by_the_same_rules_alone_and_in_a_folder(kind, shared, desktop, copier, remote, tmp_path):
    names = ["again", "locked", "private"]
    make = """
        umask 022; mkdir source single whole; cd source; echo new | tee again locked >private; chmod 444 again
        for each in single whole; do
            cd ../$each; echo old | tee again locked >private; chmod 444 again; chmod 400 locked; chmod 600 private
        done
    """
    check = "for each in single/* whole/*; do echo $(stat -c %a $each) $(cat $each); done; find -name '.desk*'"
    local_shell(tmp_path, make)
    shared.shell(desktop, make, cwd=remote)

    assert "locked: Permission denied" in copier.upload(tmp_path / "source", f"{remote}/whole")
    for name in names:
        result = shared.deskctl("cp", tmp_path / "source" / name, f"{desktop}:{remote}/single")
        assert bool(result.returncode) == (name == "locked")
    assert shared.shell(desktop, check, cwd=remote).splitlines() == ["444 new", "400 old", "644 new"] * 2

    source = f"{desktop}:{remote}/source"
    commands = [[sys.executable, "-c", SDK_DOWNLOADS, desktop, f"{remote}/source", *names]]
    if kind is Deskctl:
        commands = [[*copier.command, f"{source}/{name}", "single"] for name in names]
        commands.append([*copier.command, f"{source}/.", "whole"])
    as_ordinary_user = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    for command in commands:
        subprocess.run([*as_ordinary_user, *command], cwd=tmp_path, env=environment(shared), timeout=180, check=False)
    assert local_shell(tmp_path, check).splitlines() == ["444 new", "400 old", "600 new"] * 2


def put_tar(daemon, desktop, path, stream):
    return daemon.http.put(f"/v1/desktops/{desktop}/folder", params={"path": path}, content=stream)


def test_a_hostile_or_damaged_tar_writes_nothing_outside_the_folder(shared, desktop, remote):
    shared.shell(desktop, GUARDED, cwd=remote)
    assert len(put_tar(shared, desktop, f"{remote}/target", escapes(f"{remote}/outside")).json()["left_out"]) == 8
    for stream in (b"", tar_of(("cut", tarfile.REGTYPE, ""))[:514], random.Random(1).randbytes(2_000_000)):
        assert put_tar(shared, desktop, f"{remote}/target", stream).status_code == 400
    assert shared.shell(desktop, STILL_GUARDED, cwd=remote).split() == AS_GUARDED

    many = tar_of(*[(f"pipe-{number}", tarfile.FIFOTYPE, "") for number in range(3000)])
    *named, rest = put_tar(shared, desktop, remote, many).json()["left_out"]
    assert rest == f"{3000 - len(named)} more"
    assert put_tar(shared, desktop, "/etc/new", tar_of()).status_code == 403
    shared.refused(404, "not_found", "GET", f"/v1/desktops/{desktop}/folder", path="missing")


@pytest.mark.parametrize("form", ["gnu", "pax"])
def test_the_streams_are_those_of_tar(shared, desktop, remote, tmp_path, form):
    local_shell(tmp_path, MAKE_TREE)
    stream = subprocess.check_output(["tar", "-cC", tmp_path / "tree", "--hard-dereference", f"--format={form}", "."])
    assert put_tar(shared, desktop, f"{remote}/copy", stream).json()["left_out"] == []
    stream = shared.call("GET", f"/v1/desktops/{desktop}/folder", path=f"{remote}/copy").content
    subprocess.run(["tar", "-xp", "--one-top-level=back"], input=stream, cwd=tmp_path, check=True)
    assert local_shell(tmp_path / "back", DESCRIBE) == local_shell(tmp_path / "tree", DESCRIBE)


def test_a_full_disk_or_a_client_that_leaves_ends_the_copy_and_leaves_no_part(shared, desktop, remote, tmp_path):
    shared.shell(desktop, f"mount -t tmpfs -o size=1m none {remote}", user="root")
    (tmp_path / "large").write_bytes(bytes(3_000_000))
    with connect(shared) as client, pytest.raises(deskd.InvalidRequest, match="large.*disk is full"):
        client.get(desktop).upload_folder(tmp_path, remote)
    assert shared.shell(desktop, f"ls -A {remote}") == ""

    def is_packing():
        return shared.execute(desktop, command="pgrep -u user -f 'deskd-agen[t]'")["exit_code"] == 0

    with shared.http.stream("GET", f"/v1/desktops/{desktop}/folder", params={"path": "/usr"}):
        assert is_packing()
    wait_until(lambda: not is_packing(), "the copy ends")
