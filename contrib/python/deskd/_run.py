"""A run: tasks, each tried in several copies and scored."""

import time
from collections.abc import AsyncGenerator
from typing import Unpack

from . import _export, api
from ._base import EnvT, Ownable, RunT, StateT
from ._modes import iteration, operation
from ._results import LocalPath
from ._session import Call
from .errors import Conflict

CLAIM_WAIT_SECONDS = 3600.0
POLL_SECONDS = (0.1, 2.0)


class BaseRun(Ownable[EnvT, StateT, RunT, api.Run]):
    _collection = "runs"

    async def _refresh(self) -> api.Run:
        if (await self._renew(Call("GET", self._path)))["status"] != "running":
            self.detach()
        return self.record

    async def _end(self, method: str, path: str) -> api.Run:
        try:
            await self._renew(Call(method, path, repeatable=True))
        except Conflict:
            if (await self._refresh())["status"] == "running":
                raise
        self.detach()
        return self.record

    @operation
    async def refresh(self) -> api.Run:
        """Reads the record anew: status, scores by task, and cost."""
        return await self._refresh()

    @operation
    async def wait(self, timeout: float | None = None) -> api.Run:
        """Returns the record once the run has ended. After `timeout` it raises `TimeoutError`, and the run goes on."""
        deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
        pause, longest = POLL_SECONDS
        while (await self._refresh())["status"] == "running":
            if (left := deadline - time.monotonic()) <= 0:
                waiting = f", and waits for {reason}" if (reason := self.record.get("waiting_reason")) else ""
                raise TimeoutError(f"run {self.id} is still running after {timeout} s{waiting}")
            await self._session.io.sleep(min(pause, left))
            pause = min(pause * 1.5, longest)
        return self.record

    @operation
    async def claim(self, wait: float = CLAIM_WAIT_SECONDS, **options: Unpack[api.ClaimOptions]) -> EnvT | None:
        """Starts the next copy, queueing up to `wait` seconds for room. None if no copy is left."""
        return next(iter(await self._start_envs(f"{self._path}/claim", api.ClaimRequest(wait=wait) | options)), None)

    @iteration
    async def claims(
        self, wait: float = CLAIM_WAIT_SECONDS, **options: Unpack[api.ClaimOptions]
    ) -> AsyncGenerator[EnvT, None]:
        """Yields copies until none is left, and closes each when the loop moves on. Several workers may loop."""
        while records := await self._start(f"{self._path}/claim", api.ClaimRequest(wait=wait) | options):
            try:
                yield self._as_env(records[0], owns=True)
            finally:
                await self._release([records[0]["id"]])

    @operation
    async def episodes(self) -> list[api.Episode]:
        """The episodes that have ended."""
        return await self._session.all("/v1/episodes", run=self.id)

    @operation
    async def export(self, folder: LocalPath, *, inherited: bool = False) -> _export.Export:
        """As `client.export_episodes`, for those that have ended. Any without a recording are left out, and noted."""
        return await _export.export_run(self._session, self.id, folder, inherited)

    @operation
    async def finish(self) -> api.Run:
        """Ends a run that has no tasks, and closes its desktops. One that has ended stays as it is."""
        return await self._end("POST", f"{self._path}/finish")

    @operation
    async def cancel(self) -> api.Run:
        """Cancels the run, and closes its desktops. One that has ended stays as it is."""
        return await self._end("DELETE", self._path)
