"""Where an episode may go, when it counts as lost, and how often it is tried. Ray chooses among the nodes that may."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from typing import Any, Literal, TypedDict

from ray.exceptions import RayError, RayTaskError, RuntimeEnvSetupError, UnserializableException

from .. import DeskdError
from .._results import Json
from .keeper import RESOURCE, Terms
from .nodes import LOOK_SECONDS, Nodes, in_words
from .worker import Lost

NODE_ID_LABEL = "ray.io/node-id"

log = logging.getLogger("deskd")


class HostLost(DeskdError):
    """The hosts lost an episode on every try, or no node could take it."""


class Loss(TypedDict):
    """An episode that a worker or a node took with it."""

    node: str | None
    desktop: str | None
    invalid_cause: Literal["host"]
    invalid_reason: str
    retried: bool


class Interrupted(Exception):
    """This try has failed. Without a reason, it was only waiting for nodes that are no longer the right ones."""

    def __init__(self, reason: str | None = None, is_over: bool = False, refusal: DeskdError | None = None) -> None:
        self.reason, self.refusal = reason, refusal
        self.is_over = is_over
        """The worker said so itself, and has closed its desktops."""


class Placement:
    """The tries of one episode, or of one environment's episodes. It runs in the pool's event loop."""

    def __init__(self, terms: Terms, nodes: Nodes, slots: int, on_loss: Callable[[Loss], None]) -> None:
        self._terms, self._nodes, self.slots, self._on_loss = terms, nodes, slots, on_loss
        self.node: str | None = None
        self.failures = 0
        self._refusers: dict[str, DeskdError | None] = {}  # They seem well, but could not start it. See `Lost`.
        self._excluded: set[str] = set()

    def _fitting(self) -> set[str]:
        return {id for id, node in self._nodes.living.items() if node.slots >= self.slots and not node.problem}

    def _all_have_refused(self) -> bool:
        others = self._fitting() - self._refusers.keys()
        return bool(self._refusers) and not any(self._nodes.living[id].has_resources for id in others)

    def begin_again(self) -> None:
        self.failures = 0
        self._refusers.clear()

    async def options(self) -> Json:
        """Ray's options for the next try, once there is a node to take it."""
        self.node = None
        deadline = time.monotonic() + self._terms.wait
        while not self._fitting():
            if time.monotonic() >= deadline:
                told = [f"{id}: {node.problem or f'it has {node.slots}'}" for id, node in self._nodes.living.items()]
                raise HostLost(
                    f"for {self._terms.wait:g} s no node could give {self.slots} of its slots. "
                    + ("; ".join(told) or "None is alive")
                )
            await asyncio.sleep(LOOK_SECONDS)
        if self._all_have_refused():
            self._refusers.clear()
        self._excluded = self._refusers.keys() | {id for id, node in self._nodes.living.items() if node.problem}
        # Naming the nodes to avoid, and not those to use, lets Ray's autoscaler add one.
        selector = {NODE_ID_LABEL: f"!in({','.join(sorted(self._excluded))})"} if self._excluded else None
        return {"resources": {RESOURCE: self.slots}, "label_selector": selector}

    def _check(self) -> None:
        if self.node is None:
            fitting = self._fitting() - self._refusers.keys()
            if not fitting or fitting & self._excluded or self._all_have_refused():
                raise Interrupted()
        elif node := self._nodes.living.get(self.node):
            # A deskd that hangs breaks no connection. By now its desktops have stopped.
            if node.silent_since and time.monotonic() - node.silent_since > self._terms.lease:
                raise Interrupted(f"the node has not answered for {self._terms.lease} s: {node.problem}")

    async def get(self, answer: Awaitable[Any]) -> Any:
        """What the worker gives. The user's own exceptions pass through, and a host's failure is `Interrupted`."""
        waiting = asyncio.ensure_future(answer)
        try:
            while not (await asyncio.wait([waiting], timeout=LOOK_SECONDS))[0]:
                self._check()
            result = waiting.result()
        except (RayTaskError, RuntimeEnvSetupError, UnserializableException):
            raise
        except RayError as error:
            raise Interrupted(in_words(error)) from None
        finally:
            waiting.cancel()
        if isinstance(result, Lost):
            raise Interrupted(result.reason, is_over=True, refusal=result.refusal)
        return result

    def report_loss(self, desktop: str | None, reason: str, tries: int) -> bool:
        """Of an episode that had begun. Returns whether it may be tried again."""
        retried = tries <= self._terms.retries
        log.warning("deskd: lost the episode of %s on node %s: %s", desktop, self.node, reason)
        self._on_loss(
            Loss(node=self.node, desktop=desktop, invalid_cause="host", invalid_reason=reason, retried=retried)
        )
        return retried

    async def note_refusal(self, end: Interrupted) -> None:
        """A try that ended before its episode began has lost nothing. It counts once every node has refused."""
        if end.reason is None:
            return
        if self.node:
            if node := self._nodes.living.get(self.node):
                await self._nodes.check(node)
            if not node or node.problem:
                return
            self._refusers[self.node] = end.refusal
            if not self._all_have_refused():
                return
            if end.refusal and all(self._refusers.values()):
                raise end.refusal from None
        self.failures += 1
        if self.failures > self._terms.retries:
            raise HostLost(f"no node could begin the episode. The last said: {end.reason}")
        await asyncio.sleep(LOOK_SECONDS * self.failures)
