"""A saved desktop."""

from collections.abc import Mapping
from typing import TypedDict, Unpack

from ._base import EnvT, Handle, RunT, StartOptions, StateT
from ._modes import operation
from ._results import Json
from ._session import Call


class StateChanges(TypedDict, total=False):
    name: str | None
    ttl: int | None
    """From the time of the save. None keeps it for ever."""
    labels: Mapping[str, str]


class BaseState(Handle[EnvT, StateT, RunT]):
    _collection = "states"

    @operation
    async def refresh(self) -> Json:
        """Reads the record anew."""
        return await self._renew(Call("GET", self._path))

    @operation
    async def update(self, **changes: Unpack[StateChanges]) -> Json:
        """Changes the name or the lifetime, or replaces the labels."""
        return await self._renew(Call("PATCH", self._path, changes, repeatable=True))

    @operation
    async def fork(self, count: int = 1, **options: Unpack[StartOptions]) -> list[EnvT]:
        """Starts desktops from the state: all or none."""
        return await self._start_envs(f"{self._path}/fork", {"count": count, **options})

    @operation
    async def delete(self) -> None:
        """Deletes the state, which harms nothing made from it. Deleting twice is harmless."""
        await self._delete()
