"""What runs in a Ray worker. While it holds slots, every desktop that the process starts is the pool's."""

import math
import os
import threading
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, TypeVar, cast

import ray
from ray.exceptions import RayError

from .. import (
    Client,
    Conflict,
    ConnectionLost,
    DeskdError,
    DesktopFailed,
    EnvGone,
    Forbidden,
    LimitError,
    Overloaded,
    State,
    Unauthenticated,
    Unavailable,
    Unreachable,
    _exits,
    _janitor,
    _ownership,
    api,
)
from .._base import label_filter
from .._janitor import LONGEST_TTL, NODE, POOL, WORKER
from .._results import Json
from .._session import Session
from .copies import Source
from .keeper import Terms

SourceT = TypeVar("SourceT", State, str)

LONGEST_RETRY_SECONDS = 30.0


class OutOfSlots(DeskdError):
    """An episode has asked for more desktops at once than its `slots`."""


@dataclass(frozen=True)
class Lost:
    """Is given in place of a result. A raised error could not be told from one of the user's own."""

    reason: str
    refusal: DeskdError | None = None
    """Why this node will not begin the episode, however often it is asked."""


class Worker:
    """Holds `slots` of this node for one episode or one environment, until `close`."""

    current: "Worker | None" = None

    def __init__(self, terms: Terms, slots: int) -> None:
        self.terms, self._slots = terms, slots
        self.node: str = ray.get_runtime_context().get_node_id()
        self.client = Client(retry_for=min(terms.lease / 2, LONGEST_RETRY_SECONDS))
        self._name = uuid.uuid4().hex
        self._sign_of_life = _janitor.sign_of_life(self._name)
        self._lock = threading.Lock()
        self._live: set[str] = set()  # Some may have closed since.
        self._starting = 0
        self._states: set[str] = set()
        Worker.current, _ownership.starter = self, self._start

    def local(self, source: Source) -> Source:
        try:
            here: Source | DeskdError = ray.get(self.terms.keeper(self.node).fetch.remote(source))
        except RayError as error:
            raise ConnectionLost(f"the pool's actor on node {self.node} has failed: {error}") from None
        if isinstance(here, DeskdError):
            raise here
        if not isinstance(here, State):
            return here
        self._states.add(here.id)
        return self.client._as_state(here.record)

    async def _is_ours(self, session: Session) -> bool:
        """Whether the janitor would see its desktops."""
        ours, theirs = self.client._session.settings, session.settings
        if len({(each.socket and os.path.realpath(each.socket), each.url) for each in (ours, theirs)}) > 1:
            return False
        if (theirs.key, theirs.workspace) == (ours.key, ours.workspace):
            return True
        caller: api.Caller = await session.get("/v1/me")
        return caller["workspace"] == self.client.me()["workspace"]

    async def _start(self, session: Session, path: str, body: Json) -> list[Json]:
        """Counts the desktops against the slots, and gives them the labels and the lease that the janitor goes by."""
        if not await self._is_ours(session):
            raise ValueError(
                "a pool's worker can start desktops only in its node's own deskd and workspace, and this client names "
                "another. Use deskd.Client() with no arguments, and deskd.ray.local(state) for a state from elsewhere"
            )
        if path.startswith("/v1/runs"):
            raise ValueError("Ray cannot count the desktops of a run: submit each of its episodes to the pool instead")
        limits: Json = await session.get("/v1/limits")
        asked = body["ttl"] if body.get("ttl", 0) > 0 else math.inf
        longest = int(min(asked, limits["in_force"].get("max_ttl") or 2**31))
        ours = {POOL: self.terms.pool, NODE: self.node, WORKER: self._name, LONGEST_TTL: str(longest)}
        labels = {**body.get("labels", {}), **ours}
        body = {"wait": self.terms.wait, **body, "ttl": min(self.terms.lease, longest), "labels": labels}

        known = set(self._live)
        live: list[Json] = await session.all("/v1/desktops", label=label_filter({WORKER: self._name}))
        count = body.get("count", 1) - bool(body.get("close_parent"))
        with self._lock:
            self._live -= known - {record["id"] for record in live}
            if (needed := len(self._live) + self._starting + count) > self._slots:
                raise OutOfSlots(
                    f"that makes {needed} desktops at once, and Ray has set aside {self._slots}. "
                    f"Forks take slots too: give the pool slots={needed}, or close a desktop first"
                )
            self._starting += count
        records: list[Json] = []
        try:
            records = await _ownership.start(session, path, body)
            # If Ray ends this process they are lost, and the janitor closes them as that.
            for id in _ownership.debts.keys() & {record["id"] for record in records}:
                _ownership.debts[id] = replace(_ownership.debts[id], is_due_at_exit=False)
            return records
        finally:
            with self._lock:
                self._starting -= count
                self._live |= {record["id"] for record in records}

    def why_lost(self, desktop: str) -> str | None:
        """Why the host is to blame for the end of a desktop's latest episode, if it is."""
        try:
            record: Mapping[str, Any] = self.client.get(desktop).record
        except EnvGone as gone:
            record = gone.details
        if record.get("episode") is None:
            return None
        episode = self.client.get_episode(record["episode"])
        if episode["invalid_cause"] == "host":
            return episode["invalid_reason"] or record["closed_reason"]
        is_unscored = episode["reward"] is None and episode["invalid_cause"] is None
        longest = int(record["labels"].get(LONGEST_TTL, 0))
        if is_unscored and record["close_cause"] == "ttl" and record["ttl"] < longest:
            return f"the lease of {desktop} ran out while it could not be renewed"
        return None

    def blame(self, error: Exception, has_begun: bool) -> Lost | None:
        """None unless the error is the host's doing."""
        if isinstance(error, RayError) or not isinstance(error, DeskdError):
            return None
        if isinstance(error, Unreachable | ConnectionLost | Unavailable):
            return Lost(str(error))
        if not has_begun and isinstance(error, Overloaded | DesktopFailed):
            return Lost(str(error))
        if not has_begun and isinstance(error, Conflict | LimitError | Forbidden | Unauthenticated):
            return Lost(str(error), error)
        if not isinstance(error, EnvGone | DesktopFailed):
            return None
        gone = error.details.get("id")
        if gone in self._states:
            return Lost(f"state {gone} was deleted from the node before it could be used")
        try:
            reason = next(filter(None, map(self.why_lost, [gone] if gone else list(self._live))), None)
        except (Unreachable, ConnectionLost, Unavailable) as failure:
            reason = str(failure)
        except DeskdError:
            return None
        return Lost(reason) if reason else None

    def close(self, is_lost: bool) -> None:
        """Closes its desktops. If deskd does not answer, the janitor does that later."""
        Worker.current, _ownership.starter = None, _ownership.start
        with suppress(DeskdError):
            _janitor.clear_worker(Client(retry_for=0, timeout=_janitor.ANSWER_SECONDS), self._name, is_lost)
        for id in self._live:
            _exits.disown(id)
        self._sign_of_life.close()
        self.client.close()


def _forget_in_child() -> None:
    """A forked child must not keep a dead worker's desktops alive."""
    if Worker.current:
        Worker.current._sign_of_life.close()


os.register_at_fork(after_in_child=_forget_in_child)


def local(source: SourceT) -> SourceT:
    """In a pool's worker: a state, or an image's name, as this node has it. It is copied here if need be."""
    if not Worker.current:
        raise RuntimeError("deskd.ray.local is for the functions that a pool runs, and this process runs none")
    return cast(SourceT, Worker.current.local(source))


def run_episode(terms: Terms, slots: int, job: tuple[Callable[..., Any], Any, Source, Json]) -> Iterator[Any]:
    """A Ray task. Yields its node, its desktop's id, and the function's result. A `Lost` may replace the last two."""
    worker = Worker(terms, slots)
    desktop, is_lost = None, True
    try:
        yield worker.node
        function, arguments, source, options = job
        function, *arguments = (ray.get(it) if isinstance(it, ray.ObjectRef) else it for it in (function, *arguments))
        here = worker.local(source)
        desktop = here.fork(1, **options)[0] if isinstance(here, State) else worker.client.create(here, **options)
        yield desktop.id
        result = function(desktop, *arguments)
        # The function may have caught the failure, or been given it as a verdict.
        with suppress(DeskdError):
            if reason := worker.why_lost(desktop.id):
                result = Lost(reason)
        is_lost = isinstance(result, Lost)
    except Exception as error:
        result = worker.blame(error, has_begun=desktop is not None)
        if not (is_lost := result is not None):
            raise
    finally:
        worker.close(is_lost)
    yield result
