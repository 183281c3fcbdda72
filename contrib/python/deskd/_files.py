"""Local files as the bodies of requests and answers."""

import os
import stat
import uuid
from collections.abc import Iterator
from contextlib import aclosing, contextmanager, nullcontext
from pathlib import Path
from typing import IO, Any, Protocol

from . import _folders
from ._results import Json, LocalPath
from ._session import Call, Session

CHUNK_BYTES = 256 * 1024


class Readable(Protocol):
    def read(self, size: int, /) -> bytes: ...


class Writable(Protocol):
    def write(self, data: bytes, /) -> object: ...


def content(file: Readable) -> Iterator[bytes]:
    """From where the file is now."""
    while chunk := file.read(CHUNK_BYTES):
        yield chunk


def whole_content(file: IO[bytes], start: int = 0) -> Iterator[bytes]:
    file.seek(start)
    yield from content(file)


@contextmanager
def replacing(path: Path, mode: int) -> Iterator[IO[bytes]]:
    """A file that takes the name `path` only if the block ends well. A device or a pipe is written to as it is."""
    if path.exists() and not path.is_symlink() and not stat.S_ISREG(path.stat().st_mode):
        with path.open("wb") as file:
            yield file
        return
    partial = path.with_name(f".deskd-{uuid.uuid4().hex}")
    try:
        with partial.open("wb") as file:
            partial.chmod(_folders.replacing_mode(path, mode))
            yield file
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _check_binary(file: object, method: str) -> None:
    if not hasattr(file, method) or hasattr(file, "encoding"):
        raise TypeError(f"give a path or a file that is open in binary mode, not {file!r}")


async def export_archive(session: Session, path: str, target: LocalPath | Writable, image: bool) -> None:
    if not isinstance(target, str | os.PathLike):
        _check_binary(target, "write")
    elif not Path(target).parent.is_dir():
        raise FileNotFoundError(f"there is no folder {os.fspath(Path(target).parent)!r} to export into")
    call = Call("GET", f"{path}/archive", query={"image": None if image else False})
    file: Writable
    # It holds a desktop's memory, and so its secrets.
    with (
        replacing(Path(target).resolve(), 0o600)
        if isinstance(target, str | os.PathLike)
        else nullcontext(target) as file
    ):
        async with session.open(call) as response, aclosing(session.io.chunks(response)) as chunks:
            async for chunk in chunks:
                file.write(chunk)


async def import_archive(session: Session, source: LocalPath | Readable, query: Json) -> bytes:
    """Returns the answer. A file that cannot be read twice is sent only once."""
    file: Any
    with open(source, "rb") if isinstance(source, str | os.PathLike) else nullcontext(source) as file:
        _check_binary(file, "read")
        if not (hasattr(file, "seekable") and file.seekable()):
            return await session.fetch_once(Call("POST", "/v1/archives", query=query, content=lambda: content(file)))
        start = file.tell()
        call = Call("POST", "/v1/archives", query=query, content=lambda: whole_content(file, start), repeatable=True)
        return await session.fetch(call)
