"""What the client and the handles have in common."""

import math
import uuid
from collections.abc import Mapping
from typing import Any, ClassVar, Generic, TypeVar, cast

from . import _exits, _ownership, api
from ._results import Json
from ._session import Call, Session, given, route
from .errors import EnvGone

EnvT = TypeVar("EnvT")
StateT = TypeVar("StateT")
RunT = TypeVar("RunT")
RecordT = TypeVar("RecordT", bound=api.Desktop | api.State | api.Run)

Labels = Mapping[str, str]
Network = api.NetworkWord | api.NetworkRules


def lease_terms(fields: Mapping[str, Any]) -> Json:
    """A request as it is sent: without what was not given, and with its lease in whole seconds."""
    body = given(**fields)
    if callable(body.get("ttl")):
        body["ttl"] = body.pop("ttl")(dict(body))
    return in_whole_seconds(body)


def in_whole_seconds(fields: Mapping[str, Any]) -> Json:
    body = dict(fields)
    for name in ("ttl", "extend_by", "idle_timeout"):
        if isinstance(body.get(name), float) and math.isfinite(body[name]):
            body[name] = math.ceil(body[name])
    return body


def label_filter(labels: Labels | None) -> list[str] | None:
    return [f"{name}={value}" for name, value in labels.items()] if labels else None


def once(path: str, body: Json, method: str = "POST") -> Call:
    """A request that takes effect once however often it is sent."""
    return Call(method, path, body, headers={"Idempotency-Key": str(uuid.uuid4())})


class Connected(Generic[EnvT, StateT, RunT]):
    """Has a session, and makes handles of its own mode on it."""

    _env: ClassVar[Any]
    _state: ClassVar[Any]
    _run: ClassVar[Any]
    _session: Session

    def _as_env(self, record: api.Desktop, owns: bool = False) -> EnvT:
        env: EnvT = self._env(self._session, record, owns)
        return env

    def _as_state(self, record: api.State) -> StateT:
        state: StateT = self._state(self._session, record)
        return state

    def _as_run(self, record: api.Run, owns: bool = False) -> RunT:
        run: RunT = self._run(self._session, record, owns)
        return run

    async def _start(self, path: str, fields: Mapping[str, Any]) -> list[Any]:
        _exits.guard()
        return await _ownership.starter(self._session, path, lease_terms(fields))

    async def _release(self, names: list[str]) -> None:
        await self._session.io.see_through(lambda: _ownership.release(names))

    async def _start_envs(self, path: str, fields: Mapping[str, Any]) -> list[EnvT]:
        return [self._as_env(record, owns=True) for record in await self._start(path, fields)]


class Handle(Connected[EnvT, StateT, RunT], Generic[EnvT, StateT, RunT, RecordT]):
    """Names one thing on the daemon. `record` is its JSON as last seen."""

    _collection: ClassVar[str]

    def __init__(self, session: Session, record: RecordT, owns: bool = False) -> None:
        self._session = session
        self._owns = owns
        self.record = record
        self.id: str = record["id"]
        self._path = route(self._collection, self.id)

    def __reduce__(self) -> tuple[type, tuple[Session, RecordT]]:
        return type(self), (self._session, self.record)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.id}>"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Handle) and other.id == self.id

    def __hash__(self) -> int:
        return hash(self.id)

    async def _renew(self, call: Call) -> RecordT:
        self.record = await self._session.json(call)
        return self.record

    async def _update(self, changes: Json) -> RecordT:
        # Any other change leaves the same record if it is made twice, and so needs no receipt.
        if changes.get("extend_by") is not None:
            return await self._renew(once(self._path, changes, "PATCH"))
        return await self._renew(Call("PATCH", self._path, changes, repeatable=True))

    async def _delete(self) -> None:
        if self.record["status"] == "closed":
            return
        try:
            await self._renew(Call("DELETE", self._path, repeatable=True))
        except EnvGone as gone:
            self.record = cast(RecordT, gone.details)


class Ownable(Handle[EnvT, StateT, RunT, RecordT]):
    @property
    def owned(self) -> bool:
        """Whether it ends with this handle's `with`, its client and this process."""
        return self._owns and self.id in _ownership.debts

    def detach(self) -> str:
        """Gives up ownership, so that it outlives its client and this process. Returns its id."""
        _exits.disown(self.id)
        return self.id

    async def _leave(self) -> None:
        if self.owned:
            await self._release([self.id])
