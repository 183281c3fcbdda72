"""The nodes as a pool sees them: their slots, whether their deskd answers, and what the pool has cost on each."""

import asyncio
import logging
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any, TypedDict

import ray
from ray.exceptions import RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from .. import Client, DeskdError
from .keeper import RESOURCE, Keeper, Terms, offered_slots

LOOK_SECONDS = 1.0
ANSWER_SECONDS = 30.0
COST_SECONDS = 15.0
# Cost is read from this long before the pool began, since a node's clock may be behind.
CLOCK_MARGIN = timedelta(minutes=10)

log = logging.getLogger("deskd")


class NodeCost(TypedDict):
    amount_micros: int
    desktop_seconds: float
    complete: bool
    """False if the node could not be asked, so that the figures are the last known."""
    as_of: str | None
    """When they were read. None if they never were."""


class Cost(TypedDict):
    amount_micros: int
    desktop_seconds: float
    complete: bool
    """False if that of any node is."""
    nodes: dict[str, NodeCost]
    note: str


def resources() -> dict[str, float]:
    """This node's slots, for `ray.init(resources=)`: as many desktops as its deskd lets the caller have at once."""
    with Client() as client:
        bound = client.health()["caller_bound"]
    if bound["desktops"] < 1:
        raise DeskdError(f"this host has no slot to offer, because of {bound['setting']}. {bound['fix']}")
    return {RESOURCE: bound["desktops"]}


def kill(worker: Any) -> None:
    """An actor, or the worker of a task."""
    if not ray.is_initialized():
        return
    if isinstance(worker, ray.ObjectRefGenerator):
        ray.cancel(worker, force=True)
    else:
        ray.kill(worker)


def in_words(error: BaseException) -> str:
    """Ray's errors go on for many lines of advice."""
    error = getattr(error, "cause", None) or error
    return f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0]}".removesuffix(": ")


@dataclass
class Node:
    id: str
    slots: int
    keeper: Any
    has_resources: bool
    """Those that the pool's `ray_options` ask for. Without them Ray sends it no worker."""
    problem: str | None = None
    """Why no desktop should be started there."""
    silent_since: float | None = None


class Nodes:
    """Everything here runs in the pool's event loop."""

    def __init__(self, terms: Terms, ray_options: Mapping[str, Any]) -> None:
        self._terms = terms
        named = {"CPU": "num_cpus", "GPU": "num_gpus", "memory": "memory"}
        self._needs = {name: ray_options.get(key) or 0 for name, key in named.items()}
        self._needs |= ray_options.get("resources", {})
        self._since = datetime.now(UTC) - CLOCK_MARGIN
        self.living: dict[str, Node] = {}
        self._costs: dict[str, NodeCost] = {}
        self._watchers: dict[str, asyncio.Task[None]] = {}

    def update(self) -> None:
        """Takes in the nodes that have joined Ray, and drops those that have left."""
        slots = offered_slots()
        for id in self.living.keys() - slots.keys():
            del self.living[id]
            self._watchers.pop(id).cancel()
        for id in slots.keys() - self.living.keys():
            there = NodeAffinitySchedulingStrategy(id, soft=False)
            options = {"name": self._terms.keeper_name(id), "num_cpus": 0, "max_restarts": -1, "max_task_retries": 1}
            keeper = ray.remote(Keeper).options(scheduling_strategy=there, **options).remote(self._terms)
            [has] = (node["Resources"] for node in ray.nodes() if node["NodeID"] == id)  # type: ignore[no-untyped-call]
            has_resources = all(has.get(name, 0) >= amount for name, amount in self._needs.items())
            self.living[id] = Node(id, slots[id], keeper, has_resources)
            self._costs.setdefault(id, NodeCost(amount_micros=0, desktop_seconds=0, complete=False, as_of=None))
            self._watchers[id] = asyncio.create_task(self._watch(self.living[id]))

    async def _watch(self, node: Node) -> None:
        next_reading = 0.0
        while ray.is_initialized():
            await self.check(node)
            if time.monotonic() >= next_reading:
                await self._read_cost(node.id)
                next_reading = time.monotonic() + COST_SECONDS
            await asyncio.sleep(LOOK_SECONDS)

    async def _ask(self, method: Any, *arguments: Any, seconds: float = ANSWER_SECONDS) -> Any:
        # A call to Ray would start it again.
        if not ray.is_initialized():
            raise RayError("Ray has been shut down")
        async with asyncio.timeout(seconds):
            return await method.remote(*arguments)

    async def check(self, node: Node) -> None:
        was_well = not node.problem
        try:
            node.problem, node.silent_since = await self._ask(node.keeper.problem), None
        except (RayError, TimeoutError) as error:
            node.problem, node.silent_since = in_words(error), node.silent_since or time.monotonic()
        if was_well and node.problem:
            log.warning("deskd: node %s gets no episodes for now: %s", node.id, node.problem)

    async def _read_cost(self, id: str) -> set[str]:
        """Returns the nodes whose figures are now up to date."""
        try:
            usage = await self._ask(self.living[id].keeper.usage, self._since)
        except (RayError, TimeoutError, KeyError):
            return set()
        now = datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
        read = {id: {"amount_micros": 0, "desktop_seconds": 0}, **usage}
        for each, sums in read.items():
            amount, seconds = sums["amount_micros"], sums["desktop_seconds"]
            self._costs[each] = NodeCost(amount_micros=amount, desktop_seconds=seconds, complete=False, as_of=now)
        return set(read)

    async def cost(self) -> Cost:
        current = set[str]().union(*await asyncio.gather(*map(self._read_cost, self.living)))
        nodes: dict[str, NodeCost] = {id: {**cost, "complete": id in current} for id, cost in self._costs.items()}
        missing = [id for id in nodes if id not in current]
        caveat = f"; only what was last known of the nodes that do not answer: {', '.join(missing)}" if missing else ""
        return Cost(
            amount_micros=sum(cost["amount_micros"] for cost in nodes.values()),
            desktop_seconds=round(sum(cost["desktop_seconds"] for cost in nodes.values()), 3),
            complete=not missing,
            nodes=nodes,
            note=f"measured cost (not billed){caveat}",
        )

    async def close(self) -> Cost:
        async def clean_up(node: Node) -> None:
            # The janitor of a node that does not answer goes on trying by itself.
            await self.check(node)
            if node.silent_since is None:
                with suppress(RayError, TimeoutError):
                    await self._ask(node.keeper.clean_up, seconds=self._terms.lease + ANSWER_SECONDS)

        for watcher in self._watchers.values():
            watcher.cancel()
        await asyncio.gather(*map(clean_up, self.living.values()))
        cost = await self.cost()
        for node in self.living.values():
            kill(node.keeper)
        return cost
