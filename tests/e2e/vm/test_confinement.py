"""No QEMU can write anything that another desktop reads."""

import ctypes
import mmap
import os
import re
import shutil
import stat
import struct
import subprocess
from functools import partial
from pathlib import Path

from harness import BUILD, IMAGES, Daemon, wait_until

# Just past the sizes from which a disk and memory are shared.
FILL_DISK = "yes disk | dd of=large bs=1M count=66 iflag=fullblock oflag=direct status=none"
FILL_MEMORY = "yes memory | head -c 40M >/dev/shm/large"
SAMPLE = "dd if=large bs=1M skip=30 count=1 iflag=direct status=none | md5sum"

# Python's own mmap keeps a descriptor.
LIBC = ctypes.CDLL(None)
LIBC.mmap.restype = ctypes.c_void_p
LIBC.mmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int, ctypes.c_int, ctypes.c_int, ctypes.c_long]


def identity(path):
    status = path.stat()
    return status.st_dev, status.st_ino


def held_files(pid):
    """For each file that the process has open or mapped: its identity, its name, and whether that can write it."""
    process = Path(f"/proc/{pid}")
    for link in (process / "fd").iterdir():
        try:
            if stat.S_ISREG(link.stat().st_mode):
                flags = int(re.search(r"flags:\s+(\d+)", (process / "fdinfo" / link.name).read_text())[1], 8)
                yield identity(link), os.readlink(link), flags & os.O_ACCMODE != os.O_RDONLY
        except FileNotFoundError:
            continue
    # "mw" and "sh" mean that a mapping is shared and can be made writable.
    mappings = r"^\S+ \S+ \S+ (\w+):(\w+) ([1-9]\d*) +(.*)\n(?:.*\n)*?VmFlags:(.*)"
    for major, minor, inode, name, flags in re.findall(mappings, (process / "smaps").read_text(), re.MULTILINE):
        yield (os.makedev(int(major, 16), int(minor, 16)), int(inode)), name, {"mw", "sh"} <= set(flags.split())


def writable_by_user(pid, paths):
    """Those that QEMU's user owns or may write, seen from QEMU's own mount namespace."""
    user = Path(f"/proc/{pid}").stat()
    enter = ["nsenter", f"--target={pid}", "--mount", f"--setuid={user.st_uid}", f"--setgid={user.st_gid}"]
    script = 'for path; do if [ -w "$path" ] || [ -O "$path" ]; then echo "$path"; fi; done'
    output = subprocess.check_output([*enter, "sh", "-c", script, "-", *paths], text=True)
    return [Path(line) for line in output.splitlines()]


def check_writes_are_private(daemon):
    pids = daemon.qemu_pids()
    tops = [IMAGES / ".builds", daemon.root / "snapshots", daemon.root / "machines"]
    # Other tests' daemons share the images, and their pins come and go.
    paths = [path for top in tops for path in (top, *top.rglob("*")) if path.parent.name != "pins"]
    paths.append(daemon.root / "lv/deskd-preload.so")
    for pid in pids:
        link, overlay = sorted(writable_by_user(pid, paths))
        assert link == Path(f"/proc/{pid}/cwd/link").resolve()
        assert overlay.name.startswith("overlay-") and overlay.stat().st_nlink == 1
        writes = {file: name for file, name, writable in held_files(pid) if writable}
        assert identity(overlay) in writes
        others = {file for other in pids if other != pid for file, _, _ in held_files(other)}
        others |= {identity(path) for path in paths if path != overlay}
        assert [writes[file] for file in writes.keys() & others] == []


def frozen_overlays(daemon):
    return set(daemon.root.glob("snapshots/*/overlay-0"))


def test_copies_share_only_what_no_qemu_can_write(unstarted):
    image_memory = IMAGES / "default/memory"
    image_memory.chmod(0o660)  # as an older deskd left it
    daemon = unstarted.start()
    wait_until(lambda: stat.S_IMODE(image_memory.stat().st_mode) == 0o640, "the image is protected")

    parent = daemon.create()
    sample = daemon.shell(parent, f"{FILL_DISK}; {SAMPLE}")
    [overlay] = daemon.root.glob("machines/*/overlay-0")

    # A QEMU could keep a descriptor from before its overlay is frozen, or only a mapping.
    with overlay.open("r+b") as file:
        daemon.save(parent)
        size = overlay.stat().st_size
        address = LIBC.mmap(None, size, mmap.PROT_READ | mmap.PROT_WRITE, mmap.MAP_SHARED, file.fileno(), 0)
    state = daemon.save(parent)
    assert len({identity(path) for path in (overlay, *frozen_overlays(daemon))}) == 3
    [copy] = daemon.fork(state)
    whole = ctypes.string_at(address, size)
    ctypes.memset(address, 0, size)
    assert daemon.shell(copy, SAMPLE) == sample
    ctypes.memmove(address, whole, size)
    assert LIBC.munmap(ctypes.c_void_p(address), ctypes.c_size_t(size)) == 0

    daemon.shell(parent, FILL_MEMORY)
    state = daemon.save(parent)
    assert identity(overlay) in map(identity, frozen_overlays(daemon)), "with no writer left it is shared as it is"
    assert list(daemon.root.glob("snapshots/*/patch-0"))
    for copy in daemon.fork(state, 2):
        assert daemon.shell(copy, SAMPLE) == sample
    assert len(daemon.qemu_pids()) == 4
    check_writes_are_private(daemon)


def test_the_library_confines_writes_whatever_the_uid(tmp_path):
    own, other = tmp_path / "own", tmp_path / "other"
    for folder in (own, other):
        folder.mkdir()
        (folder / "overlay").write_text("before")
        (folder / "deadline").write_bytes(struct.pack("q", 2**63 - 1))
    environment = {"LD_PRELOAD": BUILD / "deskd-preload.so", "DESKD_FOLDER": own, "DESKD_MEMORY": "/memory"}

    def works(script):
        shutil.rmtree(own / "new", ignore_errors=True)
        (own / "new").mkdir()
        return subprocess.run(["/bin/sh", "-c", script], env=environment).returncode == 0

    assert works(f"echo after >{own}/overlay")
    assert not works(f"echo after >>{other}/overlay")
    assert not works(f"echo after >{own}/another")
    assert not works(f": </proc/{os.getpid()}/mem")


def test_a_qemu_answers_no_other_user_whatever_the_modes_of_its_sockets(daemon, desktop):
    [folder] = {path.parent for path in daemon.root.glob("machines/*/process.json")}
    ask = "import socket; s = socket.socket(socket.AF_UNIX); s.connect('qmp'); print(s.recv(6))"
    folder.chmod(0o755)
    (folder / "qmp").chmod(0o666)
    run = partial(subprocess.check_output, ["/usr/bin/python3", "-c", ask], cwd=folder, text=True)
    answers = [run(), run(user="nobody", group="nogroup", extra_groups=[])]
    assert answers == ["b'{\"QMP\"'\n", "b''\n"]


def test_a_qemu_starts_only_with_the_library_wherever_the_data_is(unstarted):
    # LD_PRELOAD takes both characters for separators.
    daemon = Daemon(unstarted.root.parent / "a b:c")
    try:
        daemon.start().close(daemon.create())
        library = daemon.root / "lv/deskd-preload.so"
        library.chmod(0o600)
        answer = daemon.call("POST", "/v1/desktops")
        assert answer.status_code == 502 and f"QEMU did not load {library}" in answer.json()["message"], answer.text
    finally:
        daemon.clean_up()
