"""The public classes: each base in both modes."""

from collections.abc import Callable, Coroutine
from typing import Any, Self

from ._client import BaseClient
from ._env import BaseEnv
from ._io import AsyncIo, BlockingIo
from ._modes import Awaiting, Blocking, complete
from ._run import BaseRun
from ._state import BaseState
from ._terminal import BaseTerminal
from ._tunnel import BaseTunnel


class _With(Blocking):
    _leave: Callable[[], Coroutine[Any, Any, None]]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        complete(self._leave())


class _AsyncWith(Awaiting):
    _leave: Callable[[], Coroutine[Any, Any, None]]

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self._leave()


class Client(BaseClient["Env", "State", "Run"], _With):
    """A connection to deskd. It owns the desktops and runs that it starts, and may be shared between threads."""

    _io = BlockingIo


class Env(BaseEnv["Env", "State", "Run", "Tunnel", "Terminal"], _With):
    """A desktop. If this handle owns it, it closes at the end of `with`. A pickled handle owns nothing."""


class State(BaseState["Env", "State", "Run"], Blocking):
    """A saved desktop. It outlives the client."""


class Run(BaseRun["Env", "State", "Run"], _With):
    """A run. If this handle owns it, it ends with `with`: cancelled if it has tasks left, else finished."""


class Tunnel(BaseTunnel, _With):
    """A local port that leads to one in a desktop."""


class Terminal(BaseTerminal, _With):
    """A shell on a terminal in a desktop."""


class AsyncClient(BaseClient["AsyncEnv", "AsyncState", "AsyncRun"], _AsyncWith):
    """`Client` for asyncio."""

    _io = AsyncIo


class AsyncEnv(BaseEnv["AsyncEnv", "AsyncState", "AsyncRun", "AsyncTunnel", "AsyncTerminal"], _AsyncWith):
    """`Env` for asyncio."""


class AsyncState(BaseState["AsyncEnv", "AsyncState", "AsyncRun"], Awaiting):
    """`State` for asyncio."""


class AsyncRun(BaseRun["AsyncEnv", "AsyncState", "AsyncRun"], _AsyncWith):
    """`Run` for asyncio."""


class AsyncTunnel(BaseTunnel, _AsyncWith):
    """`Tunnel` for asyncio."""


class AsyncTerminal(BaseTerminal, _AsyncWith):
    """`Terminal` for asyncio."""


Env._tunnel, Env._terminal = Tunnel, Terminal
AsyncEnv._tunnel, AsyncEnv._terminal = AsyncTunnel, AsyncTerminal
for _blocking in (Client, Env, State, Run):
    _blocking._env, _blocking._state, _blocking._run = Env, State, Run
for _awaiting in (AsyncClient, AsyncEnv, AsyncState, AsyncRun):
    _awaiting._env, _awaiting._state, _awaiting._run = AsyncEnv, AsyncState, AsyncRun
