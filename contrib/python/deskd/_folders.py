"""A local folder as a tar, and back. No link is followed: each entry is reached by one name in an open folder."""

import errno
import os
import stat
import tarfile
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import pairwise
from pathlib import Path
from typing import IO

SPECIAL = "it is a pipe, a socket or a device"
LEFT_OUT_TYPE = b"V"  # The desktop names what it could not send so, with the reason as the link.
BLOCK = tarfile.BLOCKSIZE
CHUNK = 64 * 1024
DEPTH_MAX = 256
TEXT_MAX = 128 * 1024  # more than any path of that depth


@contextmanager
def _opened(name: str | Path, flags: int, folder: int | None = None) -> Iterator[int]:
    fd = os.open(name, flags, 0o600, dir_fd=folder)
    try:
        yield fd
    finally:
        os.close(fd)


def replacing_mode(name: str | Path, mode: int, folder: int | None = None) -> int:
    """What a download of `mode` gets in place of `name`: a private file stays private.

    Raises if the user may not write that file, except that a read-only one may replace the user's own, so that a copy
    can be repeated.
    """
    with suppress(FileNotFoundError):
        old = os.lstat(name, dir_fd=folder)
        if stat.S_ISREG(old.st_mode):
            is_repeat = old.st_uid == os.geteuid() and not mode & stat.S_IWUSR
            if not is_repeat and not os.access(name, os.W_OK, dir_fd=folder, effective_ids=True):
                raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), os.fspath(name))
            if not old.st_mode & 0o077:
                return mode & 0o700
    return mode & 0o777


def _copy(source: int, start: int, size: int, target: IO[bytes]) -> None:
    end = start + size
    while start < end:
        if not (chunk := os.pread(source, min(CHUNK, end - start), start)):
            raise OSError(0, "it shrank while it was read")
        start += target.write(chunk)


def _add(tar: IO[bytes], folder: int, name: str, path: str, left_out: list[str]) -> None:
    start = tar.tell()
    entry = tarfile.TarInfo(path)
    with ExitStack() as stack:
        try:
            status = os.stat(name, dir_fd=folder, follow_symlinks=False)
            if stat.S_ISLNK(status.st_mode):
                entry.type, entry.linkname = tarfile.SYMTYPE, os.readlink(name, dir_fd=folder)
            elif stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode):
                fd = stack.enter_context(_opened(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, folder))
                status = os.fstat(fd)
            else:
                raise OSError(0, SPECIAL)
            entry.mode = stat.S_IMODE(status.st_mode)
            entry.size = status.st_size if stat.S_ISREG(status.st_mode) else 0
            if stat.S_ISDIR(status.st_mode):
                entry.type = tarfile.DIRTYPE
            children = sorted(os.listdir(fd)) if entry.isdir() else []
            tar.write(entry.tobuf(tarfile.GNU_FORMAT))
            if entry.size:
                _copy(fd, 0, entry.size, tar)
                tar.write(bytes(-entry.size % BLOCK))
        except OSError as error:
            tar.truncate(tar.seek(start))
            left_out.append(f"{path.removeprefix('./')}: {error.strerror}")
            return
        for child in children:
            _add(tar, fd, child, f"{path}/{child}", left_out)


def pack(source: Path, file: IO[bytes], left_out: list[str]) -> None:
    """Writes what is in `source`, and adds to `left_out` what cannot be."""
    with _opened(source, os.O_RDONLY | os.O_DIRECTORY) as folder:
        _add(file, folder, ".", ".", left_out)
    file.write(bytes(2 * BLOCK))


def _entries(tar: IO[bytes]) -> Iterator[tarfile.TarInfo | None]:
    """Each entry, then None for a proper end. `TarFile` would take damage for the end, and believe any size."""
    length = tar.seek(0, os.SEEK_END)
    tar.seek(0)
    texts: dict[bytes, str] = {}
    while (header := tar.read(BLOCK)) != bytes(BLOCK):
        entry = tarfile.TarInfo.frombuf(header, tarfile.ENCODING, "surrogateescape")
        entry.offset_data = tar.tell()
        is_text = entry.type in (tarfile.GNUTYPE_LONGNAME, tarfile.GNUTYPE_LONGLINK)
        if not 0 <= entry.size <= length - entry.offset_data or (is_text and entry.size > TEXT_MAX):
            raise tarfile.ReadError("an entry is cut short, or its size is wrong")
        if entry.type in (tarfile.XHDTYPE, tarfile.XGLTYPE):
            raise tarfile.ReadError("it is not in GNU's format")
        if is_text:
            texts[entry.type] = os.fsdecode(tar.read(entry.size).partition(b"\0")[0])
        else:
            entry.name = texts.pop(tarfile.GNUTYPE_LONGNAME, entry.name).removesuffix("/") or entry.name
            entry.linkname = texts.pop(tarfile.GNUTYPE_LONGLINK, entry.linkname)
            yield entry
        tar.seek(entry.offset_data + entry.size + -entry.size % BLOCK)
    while rest := tar.read(CHUNK):
        if rest.strip(b"\0"):
            raise tarfile.ReadError("a header is blank")
    yield None


class _Unpacking:
    def __init__(self, root: int, is_new: bool) -> None:
        self._root = root
        self._new: set[tuple[str, ...]] = {()} if is_new else set()
        self._final_modes: dict[tuple[str, ...], int] = {}

    @contextmanager
    def _folder(self, names: tuple[str, ...]) -> Iterator[int]:
        with ExitStack() as stack:
            fd = self._root
            for depth, name in enumerate(names, 1):
                with suppress(FileExistsError):
                    os.mkdir(name, 0o755, dir_fd=fd)
                    self._new.add(names[:depth])
                fd = stack.enter_context(_opened(name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, fd))
            yield fd

    def _place_folder(self, names: tuple[str, ...], mode: int) -> None:
        with self._folder(names) as fd:
            old = stat.S_IMODE(os.fstat(fd).st_mode)
            if names in self._new:
                self._final_modes[names] = mode
            elif not (mode | old) & stat.S_IWUSR:
                # So that a read-only folder can be copied onto its earlier copy.
                os.fchmod(fd, old | stat.S_IWUSR)
                self._final_modes[names] = old

    def _place_file_or_link(self, tar: int, entry: tarfile.TarInfo, folder: int, name: str) -> None:
        with suppress(FileNotFoundError):
            if stat.S_IFMT(os.lstat(name, dir_fd=folder).st_mode) not in (stat.S_IFREG, stat.S_IFLNK):
                raise OSError(0, "a folder, a pipe or a device is in its way")
        mode = replacing_mode(name, 0o777 if entry.issym() else entry.mode, folder)
        interim = f".deskd-{uuid.uuid4().hex}"
        try:
            if not entry.issym():
                with open(os.open(interim, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=folder), "wb") as file:
                    _copy(tar, entry.offset_data, entry.size, file)
                    os.fchmod(file.fileno(), mode)
            else:
                os.symlink(entry.linkname, interim, dir_fd=folder)
            os.replace(interim, name, src_dir_fd=folder, dst_dir_fd=folder)
        finally:
            with suppress(FileNotFoundError):
                os.unlink(interim, dir_fd=folder)

    def place(self, tar: int, entry: tarfile.TarInfo) -> None:
        names = tuple(name for name in entry.name.split("/") if name not in ("", "."))
        if entry.type == LEFT_OUT_TYPE:
            raise OSError(0, entry.linkname)
        if entry.name.startswith("/") or ".." in names:
            raise OSError(0, "its name leads out of the folder")
        if len(names) > DEPTH_MAX:
            raise OSError(0, "it is too many folders deep")
        if entry.isdir():
            self._place_folder(names, entry.mode & 0o1777)
        elif names and (entry.issym() or (entry.isreg() and not entry.issparse())):
            with self._folder(names[:-1]) as folder:
                self._place_file_or_link(tar, entry, folder, names[-1])
        else:
            raise OSError(0, SPECIAL)

    def finish(self) -> None:
        for names, mode in sorted(self._final_modes.items(), reverse=True):
            with self._folder(names) as fd:
                os.fchmod(fd, mode)


def unpack(file: IO[bytes], target: Path, left_out: list[str]) -> None:
    """Fills `target` from a tar that a hostile desktop may have made, and adds to `left_out` what is not copied."""
    is_new = not target.exists()
    target.mkdir(parents=True, exist_ok=True)
    with _opened(target, os.O_RDONLY | os.O_DIRECTORY) as root:
        unpacking = _Unpacking(root, is_new)
        try:
            for entry, following in pairwise(_entries(file)):
                # A file that shrank as it was sent ends in zeros, and the entry that follows says so.
                if not entry or (following and following.type == LEFT_OUT_TYPE and following.name == entry.name):
                    continue
                try:
                    unpacking.place(file.fileno(), entry)
                except OSError as error:
                    left_out.append(f"{entry.name.removeprefix('./')}: {error.strerror}")
        except tarfile.TarError as error:
            left_out.append(f"the rest: the desktop sent a damaged stream ({error})")
        unpacking.finish()
