"""Whole folders, through deskctl, the SDK and tar."""

import io
import os
import random
import socketserver
import stat
import subprocess
import tarfile
import threading
from http.server import BaseHTTPRequestHandler

import pytest
from harness import BUILD, wait_until
from sdk import connect, deskd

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
    with tarfile.open(fileobj=stream, mode="w") as tar:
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
