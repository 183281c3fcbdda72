"""A terminal in a desktop. Its messages are a kind, a size and a payload."""

import struct
from contextlib import AsyncExitStack
from typing import Self

import httpcore
import httpx

from ._modes import operation
from ._session import Call, Session
from .errors import ConnectionLost

HEADER = struct.Struct("!BH")
DATA, RESIZE, EXIT = range(3)
PAYLOAD_MAX = 65535
CUT_OFF = "the terminal was cut off, as by a reset of the desktop or a restart of deskd"


class BaseTerminal:
    exit_code: int | None = None
    """Set once `read` has given b""."""

    def __init__(self, session: Session, connection: httpx.Response, ending: AsyncExitStack) -> None:
        self._io = session.io
        self._connection = connection
        self._ending = ending
        self._unread = b""

    @classmethod
    async def _open(cls, session: Session, call: Call) -> Self:
        ending = AsyncExitStack()
        return cls(session, await ending.enter_async_context(session.open(call)), ending)

    async def _leave(self) -> None:
        await self._ending.aclose()

    @operation
    async def close(self) -> None:
        """Hangs the shell up."""
        await self._leave()

    async def _send(self, kind: int, payload: bytes) -> None:
        try:
            await self._io.transmit(self._connection, HEADER.pack(kind, len(payload)) + payload)
        except httpcore.NetworkError as error:
            raise ConnectionLost(CUT_OFF) from error

    @operation
    async def write(self, keys: str | bytes) -> None:
        """Types. Ctrl-C is "\\x03"."""
        data = keys.encode() if isinstance(keys, str) else keys
        for start in range(0, len(data), PAYLOAD_MAX):
            await self._send(DATA, data[start : start + PAYLOAD_MAX])

    @operation
    async def resize(self, rows: int, columns: int) -> None:
        await self._send(RESIZE, struct.pack("!HH", rows, columns))

    async def _fill(self, size: int) -> None:
        while len(self._unread) < size:
            try:
                data = await self._io.receive(self._connection)
            except httpcore.NetworkError as error:
                raise ConnectionLost(CUT_OFF) from error
            if not data:
                raise ConnectionLost(CUT_OFF)
            self._unread += data

    @operation
    async def read(self) -> bytes:
        """Waits for more output. It is b"" once the shell has exited."""
        while self.exit_code is None:
            await self._fill(HEADER.size)
            kind, size = HEADER.unpack_from(self._unread)
            await self._fill(HEADER.size + size)
            payload, self._unread = self._unread[HEADER.size : HEADER.size + size], self._unread[HEADER.size + size :]
            if kind == EXIT:
                self.exit_code = int.from_bytes(payload)
            elif kind == DATA and payload:
                return payload
        return b""
