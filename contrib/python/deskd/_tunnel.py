"""A local port that leads to one in a desktop.

It is served by an event loop in a thread of its own, whichever kind of client opened it, so the program may block on
it. Each connection asks the daemon anew, which is why a tunnel outlasts a reset.
"""

import asyncio
import logging
import os
import socket
import threading
from contextlib import suppress
from dataclasses import replace

import httpcore
import httpx

from ._io import READ_BYTES, AsyncIo
from ._modes import operation
from ._session import Call, Session
from .errors import DeskdError

log = logging.getLogger("deskd")


class BaseTunnel:
    port: int
    """On 127.0.0.1."""

    def __init__(self, session: Session, desktop: str, call: Call, local_port: int) -> None:
        listener = socket.create_server(("127.0.0.1", local_port), backlog=socket.SOMAXCONN)
        self.port = listener.getsockname()[1]
        self._opener = session
        self._session = session.sibling(replace(session.settings, timeout=None), AsyncIo)
        self._call = call
        self._pid = os.getpid()
        self._loop = asyncio.new_event_loop()
        self._is_closed = asyncio.Event()
        self._thread = threading.Thread(target=self._run, args=(listener,), name="deskd tunnel", daemon=True)
        self._thread.start()
        session.tunnels[self._stop] = desktop

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    def __repr__(self) -> str:
        return f"<{type(self).__name__} 127.0.0.1:{self.port}>"

    def _stop(self) -> None:
        if self._opener.tunnels.pop(self._stop, None) and self._pid == os.getpid():
            self._loop.call_soon_threadsafe(self._is_closed.set)
            self._thread.join()

    async def _leave(self) -> None:
        await self._opener.io.see_through(self._stop)

    @operation
    async def close(self) -> None:
        """Frees the port, and ends the connections."""
        await self._leave()

    def _run(self, listener: socket.socket) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._serve(listener))

    async def _serve(self, listener: socket.socket) -> None:
        connections: set[asyncio.Task[None]] = set()

        def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            task = asyncio.create_task(self._carry(reader, writer))
            connections.add(task)
            task.add_done_callback(connections.discard)
            task.add_done_callback(lambda _: writer.close())

        server = await asyncio.start_server(accept, sock=listener, backlog=socket.SOMAXCONN)
        await self._is_closed.wait()
        server.close()
        for task in connections:
            task.cancel()
        await asyncio.gather(*connections, return_exceptions=True)
        await self._session.close()

    async def _carry(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            async with self._session.open(self._call) as remote:
                inward = asyncio.create_task(self._send(reader, remote))
                try:
                    while data := await self._session.io.receive(remote):
                        writer.write(data)
                        await writer.drain()
                finally:
                    inward.cancel()
        except (DeskdError, OSError, httpcore.NetworkError) as error:
            log.info("a connection to port %d ended: %s", self.port, error)

    async def _send(self, reader: asyncio.StreamReader, remote: httpx.Response) -> None:
        with suppress(OSError, httpcore.NetworkError):
            while data := await reader.read(READ_BYTES):
                await self._session.io.transmit(remote, data)
        with suppress(OSError):
            remote.extensions["network_stream"].get_extra_info("socket").shutdown(socket.SHUT_WR)
