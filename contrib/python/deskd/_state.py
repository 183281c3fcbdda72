"""A saved desktop."""

from typing import Unpack

from . import api
from ._base import EnvT, Handle, RunT, StateT, in_whole_seconds
from ._files import Writable, export_archive
from ._modes import operation
from ._results import LocalPath
from ._session import Call


class BaseState(Handle[EnvT, StateT, RunT, api.State]):
    _collection = "states"

    @operation
    async def refresh(self) -> api.State:
        """Reads the record anew."""
        return await self._renew(Call("GET", self._path))

    @operation
    async def update(self, **changes: Unpack[api.UpdateStateRequest]) -> api.State:
        """Changes the name, lifetime, labels or `ready`. A `ttl` of None keeps it as long as `max_state_ttl` allows."""
        return await self._update(in_whole_seconds(changes))

    @operation
    async def fork(self, count: int = 1, **options: Unpack[api.ForkStateOptions]) -> list[EnvT]:
        """Starts desktops from the state: all or none."""
        return await self._start_envs(f"{self._path}/fork", api.ForkStateRequest(count=count) | options)

    @operation
    async def export(self, target: LocalPath | Writable, *, image: bool = True) -> None:
        """Streams its archive to a binary file, or to a path whole or not at all.

        Without `image` it is smaller, and only a host that has the same build of the image can import it.
        """
        await export_archive(self._session, self._path, target, image)

    @operation
    async def delete(self) -> None:
        """Deletes the state, which harms nothing made from it. Deleting twice is harmless."""
        await self._delete()
