import hashlib
import random
import threading
from pathlib import Path

import httpx
import pytest
from harness import at_once, wait_until
from inside import Inside

MIB = 1 << 20


def code(response):
    return response.status_code, response.json()["code"]


def test_any_name_and_any_bytes_come_back_and_are_listed(inside):
    generator = random.Random(1)
    names = ["-rf", "100%25 + more", "a b\n'c\" $(d)", "page.html", "😀 файл"]
    contents = {name: generator.randbytes(size) for name, size in zip(names, (0, 1, 32768, 300_001, 5), strict=True)}
    for name, content in contents.items():
        path = f"new/folder/{name}"
        assert inside.put(path, content).json() == {"path": path, "size_bytes": len(content)}
        response = inside.get(f"/home/user/{path}")
        assert response.content == content
        assert response.headers["Content-Type"] == "application/octet-stream"
        assert response.headers["Content-Disposition"].startswith("attachment;")

    first = inside.get("~/new/folder", limit=3).json()
    second = inside.get("~/new/folder", limit=3, after=first["next"]).json()
    listed = [(item["name"], item["type"], item["size_bytes"]) for item in first["items"] + second["items"]]
    assert listed == [(name, "file", len(content)) for name, content in contents.items()]
    assert second["next"] is None
    awkward = ["\x01" * 255, '\\"' + "[{," * 80 + "\\"]
    for name in awkward:
        inside.put(f"awkward/{name}", b"")
    assert inside.get("awkward", limit=1).json()["next"] == awkward[0]
    assert [item["name"] for item in inside.get("awkward", limit=2).json()["items"]] == awkward
    assert inside.get("new").json()["items"][0]["type"] == "folder"
    assert inside.get("/proc/sys/kernel/hostname").text.strip() == inside.shell("hostname")


def test_files_follow_the_users_rights_and_each_failure_says_why(inside):
    inside.put("run", b"old", mode="750")
    inside.shell("ln -s run link; mkfifo pipe")
    inside.put("/home/user/link", b"new", user="root")
    assert inside.shell("stat -c '%U %a %F' run link; cat run") == "user 750 regular file\nuser 777 symbolic link\nnew"

    assert code(inside.get("/etc/shadow")) == code(inside.put("/etc/new", b"x")) == (403, "forbidden")
    assert inside.get("/etc/shadow", user="root").text.startswith("root:")
    assert code(inside.get("missing")) == (404, "not_found")
    for response, field in (
        (inside.get("pipe"), "path"),
        (inside.get("/dev/zero"), "path"),
        (inside.put("/tmp", b"x"), "path"),
        (inside.get("run", user="x"), "user"),
    ):
        assert (code(response), response.json()["details"]) == ((400, "invalid_request"), {"field": field})
    assert inside.put("run", b"x", mode="rwx").json()["details"] == {"field": "mode"}

    inside.shell("mkdir /small; mount -t tmpfs -o size=1m,mode=777 tmpfs /small; echo old >/small/f", user="root")
    assert code(inside.put("/small/f", bytes(4 * MIB), user="root")) == (413, "too_large")
    assert inside.shell("ls -A /small; cat /small/f") == "f\nold"


def test_an_upload_that_is_cut_short_leaves_the_old_file(inside):
    def broken():
        yield bytes(MIB)
        raise httpx.WriteError("the client gave up")

    inside.put("folder/file", b"old")
    with pytest.raises(httpx.WriteError):
        inside.put("folder/file", broken())
    held = "ls -l /proc/$PPID/fd | grep -c /folder/ || true"
    wait_until(lambda: inside.shell(held, user="root") == "0", "the agent lets go of the file")
    assert inside.shell("ls -A folder; cat folder/file") == "file\nold"


def test_a_fork_during_an_upload_gets_none_of_it(daemon, inside):
    halfway, forked = threading.Event(), threading.Event()

    def slowly():
        yield bytes(2 * MIB)
        halfway.set()
        forked.wait()
        yield b"end"

    def fork():
        halfway.wait()
        try:
            return daemon.fork(inside.id)[0]
        finally:
            forked.set()

    response, copy = at_once(lambda: inside.put("folder/file", slowly()), fork)
    assert response.json()["size_bytes"] == 2 * MIB + 3
    assert Inside(daemon, copy).get("folder").json()["items"] == []


def test_a_large_file_passes_through_flat_memory_even_to_a_reader_that_stalls(daemon, inside):
    def resident_mib():
        return int(Path(f"/proc/{daemon.process.pid}/statm").read_text().split()[1]) / 256

    chunks = [random.Random(2).randbytes(MIB)] * 64
    inside.put("small", chunks[0])
    sanitized = b"__asan_init" in Path(f"/proc/{daemon.process.pid}/exe").read_bytes()
    before = resident_mib()
    assert inside.put("large", iter(chunks)).json()["size_bytes"] == 64 * MIB

    digest = hashlib.sha256()
    with daemon.http.stream("GET", f"{inside.route}/files", params={"path": "large"}) as response:
        assert inside.shell("sleep 1; echo others go on") == "others go on"
        # AddressSanitizer keeps freed memory.
        assert resident_mib() - before < (48 if sanitized else 16)
        for chunk in response.iter_bytes():
            digest.update(chunk)
    assert digest.digest() == hashlib.sha256(b"".join(chunks)).digest()
