"""The two ways to wait, and the only code that exists once for each."""

import asyncio
import socket
import time
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterable, Iterator
from typing import Any, Protocol

import httpx

READ_BYTES = 64 * 1024

# A command may be silent for days, so it falls to TCP to notice a host that has gone, within two minutes. Probes go
# only while nothing else is unanswered, which the user timeout covers. Each system has some of these names.
_TCP_TIMES = {
    "TCP_KEEPIDLE": 30,
    "TCP_KEEPALIVE": 30,
    "TCP_KEEPINTVL": 10,
    "TCP_KEEPCNT": 9,
    "TCP_USER_TIMEOUT": 120_000,
}
_KEEP_ALIVE = [
    (socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1),
    *(
        (socket.IPPROTO_TCP, getattr(socket, name), value)
        for name, value in _TCP_TIMES.items()
        if hasattr(socket, name)
    ),
]


class Io(Protocol):
    def __init__(self, path: str | None, tls: bool) -> None: ...
    async def send(self, request: httpx.Request) -> httpx.Response: ...
    def chunks(self, response: httpx.Response) -> AsyncGenerator[bytes, None]: ...
    async def finish(self, response: httpx.Response) -> None: ...
    def content(self, chunks: Iterator[bytes]) -> Iterable[bytes] | AsyncIterator[bytes]: ...
    async def receive(self, upgraded: httpx.Response) -> bytes: ...
    async def transmit(self, upgraded: httpx.Response, data: bytes) -> None: ...
    async def sleep(self, seconds: float) -> None: ...
    async def see_through(self, work: Callable[[], None]) -> None:
        """Does blocking work to its end, even if the caller is cancelled."""

    async def close(self) -> None: ...


def _transport_options(path: str | None, tls: bool) -> dict[str, Any]:
    return {
        "uds": path,
        "verify": tls,  # Loading the certificates takes longer than a request.
        "limits": httpx.Limits(max_connections=None, max_keepalive_connections=32),
        "socket_options": None if path else _KEEP_ALIVE,
    }


class BlockingIo:
    def __init__(self, path: str | None, tls: bool) -> None:
        self._transport = httpx.HTTPTransport(**_transport_options(path, tls))

    async def send(self, request: httpx.Request) -> httpx.Response:
        return self._transport.handle_request(request)

    async def chunks(self, response: httpx.Response) -> AsyncGenerator[bytes, None]:
        for chunk in response.iter_bytes():
            yield chunk

    async def finish(self, response: httpx.Response) -> None:
        response.close()

    def content(self, chunks: Iterator[bytes]) -> Iterable[bytes]:
        return chunks

    async def receive(self, upgraded: httpx.Response) -> bytes:
        return bytes(upgraded.extensions["network_stream"].read(READ_BYTES))

    async def transmit(self, upgraded: httpx.Response, data: bytes) -> None:
        upgraded.extensions["network_stream"].write(data)

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    async def see_through(self, work: Callable[[], None]) -> None:
        work()

    async def close(self) -> None:
        self._transport.close()


class AsyncIo:
    def __init__(self, path: str | None, tls: bool) -> None:
        self._transport = httpx.AsyncHTTPTransport(**_transport_options(path, tls))

    async def send(self, request: httpx.Request) -> httpx.Response:
        return await self._transport.handle_async_request(request)

    async def chunks(self, response: httpx.Response) -> AsyncGenerator[bytes, None]:
        async for chunk in response.aiter_bytes():
            yield chunk

    async def finish(self, response: httpx.Response) -> None:
        await response.aclose()

    async def content(self, chunks: Iterator[bytes]) -> AsyncIterator[bytes]:
        while chunk := await asyncio.to_thread(next, chunks, b""):
            yield chunk

    async def receive(self, upgraded: httpx.Response) -> bytes:
        return bytes(await upgraded.extensions["network_stream"].read(READ_BYTES))

    async def transmit(self, upgraded: httpx.Response, data: bytes) -> None:
        await upgraded.extensions["network_stream"].write(data)

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def see_through(self, work: Callable[[], None]) -> None:
        await asyncio.shield(asyncio.get_running_loop().run_in_executor(None, work))

    async def close(self) -> None:
        await self._transport.aclose()
