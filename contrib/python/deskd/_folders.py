"""A local folder as a tar, and back. No link is followed: each entry is reached by one name in an open folder."""

import os
import shutil
import stat
import tarfile
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

SPECIAL = "it is a pipe, a socket or a device"
LEFT_OUT_TYPE = b"V"  # The desktop names what it could not send so, with the reason as the link.


@contextmanager
def _opened(name: str | Path, flags: int, folder: int | None = None) -> Iterator[int]:
    fd = os.open(name, flags, 0o600, dir_fd=folder)
    try:
        yield fd
    finally:
        os.close(fd)


def _add(tar: tarfile.TarFile, folder: int, name: str, path: str, left_out: list[str]) -> None:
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
        except OSError as error:
            left_out.append(f"{path.removeprefix('./')}: {error.strerror}")
            return
        entry.mode = stat.S_IMODE(status.st_mode)
        if entry.issym():
            tar.addfile(entry)
        elif stat.S_ISDIR(status.st_mode):
            entry.type = tarfile.DIRTYPE
            tar.addfile(entry)
            for child in sorted(os.listdir(fd)):
                _add(tar, fd, child, f"{path}/{child}", left_out)
        else:
            entry.size = status.st_size
            tar.addfile(entry, stack.enter_context(open(fd, "rb", closefd=False)))


def pack(source: Path, file: IO[bytes], left_out: list[str]) -> None:
    """Writes what is in `source`, and adds to `left_out` what cannot be."""
    with (
        _opened(source, os.O_RDONLY | os.O_DIRECTORY) as folder,
        tarfile.open(fileobj=file, mode="w", format=tarfile.GNU_FORMAT) as tar,
    ):
        _add(tar, folder, ".", ".", left_out)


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

    def _place_file_or_link(self, tar: tarfile.TarFile, entry: tarfile.TarInfo, folder: int, name: str) -> None:
        with suppress(FileNotFoundError):
            if stat.S_IFMT(os.lstat(name, dir_fd=folder).st_mode) not in (stat.S_IFREG, stat.S_IFLNK):
                raise OSError(0, "a folder, a pipe or a device is in its way")
        interim = f".deskd-{uuid.uuid4().hex}"
        try:
            if not entry.issym() and (content := tar.extractfile(entry)):
                with open(os.open(interim, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=folder), "wb") as file:
                    shutil.copyfileobj(content, file)
                    os.fchmod(file.fileno(), entry.mode & 0o777)
            else:
                os.symlink(entry.linkname, interim, dir_fd=folder)
            os.replace(interim, name, src_dir_fd=folder, dst_dir_fd=folder)
        finally:
            with suppress(FileNotFoundError):
                os.unlink(interim, dir_fd=folder)

    def place(self, tar: tarfile.TarFile, entry: tarfile.TarInfo) -> None:
        names = tuple(name for name in entry.name.split("/") if name not in ("", "."))
        if entry.type == LEFT_OUT_TYPE:
            raise OSError(0, entry.linkname)
        if entry.name.startswith("/") or ".." in names or "\0" in entry.name + entry.linkname:
            raise OSError(0, "its name leads out of the folder")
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
    with _opened(target, os.O_RDONLY | os.O_DIRECTORY) as root, tarfile.open(fileobj=file, mode="r:") as tar:
        unpacking = _Unpacking(root, is_new)
        for entry in tar:
            try:
                unpacking.place(tar, entry)
            except OSError as error:
                left_out.append(f"{entry.name.removeprefix('./')}: {error.strerror}")
        unpacking.finish()
