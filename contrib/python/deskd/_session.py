"""Requests to one daemon: where they go, and when one is sent again."""

import json
import os
import random
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Iterator, Mapping
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from typing import Any, ClassVar, Self, TypeVar
from urllib.parse import quote

import httpx

from ._io import Io
from ._results import Json, LocalPath
from .errors import ApiError, ConnectionLost, DeskdError, EnvGone, Overloaded, Unavailable, Unreachable, error_from

DEFAULT_SOCKET = "/run/deskd.sock"
CONNECT_SECONDS = 10.0
FIRST_WAIT_SECONDS = 0.25
LONGEST_WAIT_SECONDS = 8.0
PAGE_SIZE = 1000

T = TypeVar("T")
# The type in `api` that the caller expects. Nothing checks it at run time, so fields that it lacks pass through.
Answer = TypeVar("Answer")


@dataclass(frozen=True)
class Settings:
    socket: str | None
    url: str
    key: str | None = field(repr=False)
    workspace: str | None
    retry_for: float
    timeout: float | None

    @staticmethod
    def locate(socket: LocalPath | None, url: str | None) -> tuple[str | None, str]:
        if socket and url:
            raise ValueError("give either socket or url, not both")
        if not socket and not url:
            socket, url = os.environ.get("DESKD_SOCKET"), os.environ.get("DESKD_URL")
        if socket or not url:
            return os.path.abspath(socket or DEFAULT_SOCKET), "http://localhost"
        if not url.lower().startswith(("http://", "https://")):
            raise ValueError(f"the url {url!r} must begin with http:// or https://")
        return None, url.rstrip("/")


@dataclass(frozen=True)
class Call:
    method: str
    path: str
    body: Mapping[str, Any] | None = None
    query: Mapping[str, Any] = field(default_factory=dict)
    headers: Mapping[str, str] = field(default_factory=dict)
    content: Callable[[], Iterator[bytes]] | None = None
    repeatable: bool = False
    silence: float | None = None
    """The seconds after which a quiet connection counts as lost, unless the client's `timeout` is shorter."""

    @property
    def is_safe_to_repeat(self) -> bool:
        return self.repeatable or self.method == "GET" or "Idempotency-Key" in self.headers


def upgrade(path: str, query: Mapping[str, Any]) -> Call:
    """A request whose connection becomes a stream of bytes."""
    return Call("GET", path, query=query, headers={"Connection": "Upgrade", "Upgrade": "tcp"})


def given(**fields: Any) -> Json:
    return {name: value for name, value in fields.items() if value is not None}


def route(collection: str, name: object, within: str = "/v1") -> str:
    """The path of one thing. No name can lead to another route, such as that of the whole collection."""
    text = str(name)
    if not text.strip(".") or "/" in text:
        raise ValueError(f"{text!r} cannot be the name of one of the {collection}")
    return f"{within}/{collection}/{quote(text, safe='')}"


def _time_text(value: object) -> str:
    if isinstance(value, datetime):
        return value.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
    if isinstance(value, date):
        return value.isoformat()
    raise TypeError(f"a {type(value).__name__} cannot be sent as JSON")


def _refusal(response: httpx.Response, content: bytes) -> ApiError:
    header = response.headers.get("Retry-After", "")
    retry_after = float(header) if header.isdecimal() else None
    status = response.status_code
    try:
        return error_from(json.loads(content), status, retry_after)
    except (ValueError, LookupError, TypeError):
        # A proxy's own page, most likely.
        kind = {429: Overloaded, 502: Unavailable, 503: Unavailable, 504: Unavailable}.get(status, ApiError)
        return kind(status, "unknown", f"HTTP {status}: {content[:200].decode(errors='replace')}", {}, retry_after)


class Backoff:
    """Waits that double, never shorter than the daemon asks, until they would add up to more than `budget`."""

    def __init__(self, budget: float) -> None:
        self._left = budget
        self._wait = FIRST_WAIT_SECONDS / 2

    def after(self, error: DeskdError) -> float:
        """The next wait. Raises `error` if there is no time for one."""
        asked = error.retry_after if isinstance(error, ApiError) else None
        self._wait = max(asked or 0, min(self._wait * 2, LONGEST_WAIT_SECONDS))
        if self._wait > self._left:
            raise error
        wait = min(self._wait * random.uniform(1, 1.25), self._left)
        self._left -= wait
        return wait


class Session:
    on_gone: ClassVar[Callable[..., object]]
    """Is told the id of whatever turns out to have closed."""

    def __init__(self, settings: Settings, kind: type[Io]) -> None:
        self.settings = settings
        self._kind = kind
        self._by_pid: dict[int, Io] = {}
        self._has_connected = False
        self.tunnels: dict[Callable[[], None], str] = {}
        """What stops each, and its desktop's id."""

    def __reduce__(self) -> tuple[type[Self], tuple[Settings, type[Io]]]:
        return type(self), (self.settings, self._kind)

    def sibling(self, settings: Settings, kind: type[Io]) -> Self:
        """A session with connections of its own, which knows whether the daemon has been there."""
        other = type(self)(settings, kind)
        other._has_connected = self._has_connected
        return other

    @property
    def io(self) -> Io:
        """A forked child must not speak on its parent's connections."""
        pid = os.getpid()
        return self._by_pid.get(pid) or self._by_pid.setdefault(
            pid, self._kind(self.settings.socket, self.settings.url.lower().startswith("https"))
        )

    async def close_tunnels(self, desktop: str | None = None) -> None:
        for stop, id in list(self.tunnels.items()):
            if desktop in (None, id):
                await self.io.see_through(stop)

    async def close(self) -> None:
        """Drops the connections and tunnels. A later request makes new connections."""
        await self.close_tunnels()
        if io := self._by_pid.pop(os.getpid(), None):
            await io.close()

    def _request(self, call: Call) -> httpx.Request:
        settings = self.settings
        query = given(**{"workspace": settings.workspace, **call.query})
        headers = {"Authorization": f"Bearer {settings.key}"} if settings.key else {}
        content: Any = self.io.content(call.content()) if call.content else None
        if call.body is not None:
            headers["Content-Type"] = "application/json"
            content = json.dumps(dict(call.body), ensure_ascii=False, allow_nan=False, default=_time_text).encode()
        timeout = min((each for each in (settings.timeout, call.silence) if each is not None), default=None)
        return httpx.Request(
            call.method,
            settings.url + call.path,
            params={name: _time_text(value) if isinstance(value, date) else value for name, value in query.items()},
            headers={**headers, **call.headers},
            content=content,
            extensions={"timeout": httpx.Timeout(timeout, connect=CONNECT_SECONDS).as_dict()},
        )

    @asynccontextmanager
    async def attempt(self, call: Call) -> AsyncIterator[httpx.Response]:
        """Sends once, and gives a successful answer whose body is yet to be read."""
        io, place = self.io, self.settings.socket or self.settings.url
        try:
            response = await io.send(self._request(call))
            self._has_connected = True
            try:
                if not response.is_success and response.status_code != httpx.codes.SWITCHING_PROTOCOLS:
                    refusal = _refusal(response, await self.read(response))
                    if isinstance(refusal, EnvGone):
                        Session.on_gone(refusal.details.get("id", ""))
                    raise refusal
                yield response
            finally:
                await io.finish(response)
        except (httpx.ConnectError, httpx.ConnectTimeout) as error:
            raise Unreachable(
                f"cannot reach deskd at {place}: {error}. Start it, or name it with socket=, url= or DESKD_SOCKET"
            ) from error
        except httpx.TransportError as error:
            self._has_connected = True
            cause = str(error) or type(error).__name__
            raise ConnectionLost(f"no whole answer from {place} to {call.method} {call.path}: {cause}") from error

    async def read(self, response: httpx.Response) -> bytes:
        return b"".join([chunk async for chunk in self.io.chunks(response)])

    def is_worth_retrying(self, call: Call, error: DeskdError) -> bool:
        if isinstance(error, Overloaded):
            # A start that has queued has had all the time that its caller gave it.
            return not (error.code == "overloaded" and call.body and call.body.get("wait"))
        if isinstance(error, Unreachable):
            # A daemon that was there is restarting; one that never was is more likely misnamed.
            return self._has_connected
        return isinstance(error, ConnectionLost | Unavailable) and call.is_safe_to_repeat

    async def retry(self, call: Call, work: Callable[[], Awaitable[T]]) -> T:
        backoff = Backoff(self.settings.retry_for)
        while True:
            try:
                return await work()
            except DeskdError as error:
                if not self.is_worth_retrying(call, error):
                    raise
                await self.io.sleep(backoff.after(error))

    async def fetch_once(self, call: Call) -> bytes:
        async with self.attempt(call) as response:
            return await self.read(response)

    async def fetch(self, call: Call) -> bytes:
        return await self.retry(call, lambda: self.fetch_once(call))

    async def json(self, call: Call) -> Answer:
        answer: Answer = json.loads(await self.fetch(call))
        return answer

    async def get(self, path: str, /, **query: Any) -> Answer:
        return await self.json(Call("GET", path, query=query))

    async def items(self, path: str, /, **query: Any) -> AsyncGenerator[Answer, None]:
        """Every item of a list, page after page."""
        while True:
            page: Json = await self.get(path, limit=PAGE_SIZE, **query)
            for item in page["items"]:
                yield item
            if page["next"] is None:
                return
            query["after"] = page["next"]

    async def all(self, path: str, /, **query: Any) -> list[Answer]:
        items: AsyncGenerator[Answer, None] = self.items(path, **query)
        return [item async for item in items]

    @asynccontextmanager
    async def open(self, call: Call) -> AsyncIterator[httpx.Response]:
        """Like `attempt`, with retries until the answer begins."""
        async with AsyncExitStack() as stack:
            yield await self.retry(call, lambda: stack.enter_async_context(self.attempt(call)))

    async def lines(self, call: Call) -> AsyncGenerator[bytes, None]:
        # httpx's own would also split at U+2028 and its like, which JSON strings may hold.
        rest = b""
        async with self.open(call) as response, aclosing(self.io.chunks(response)) as chunks:
            async for chunk in chunks:
                *lines, rest = (rest + chunk).split(b"\n")
                for line in lines:
                    yield line
