"""The pool. Its methods hand their work to an event loop in a thread of its own."""

import asyncio
import atexit
import concurrent.futures
import inspect
import threading
import uuid
from collections.abc import Callable, Coroutine, Iterable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Self, TypeVar, Unpack

import ray
from ray.exceptions import RayError

from .. import Env, State, api
from .._results import Json
from .copies import Source
from .keeper import RESOURCE, Terms, offered_slots
from .nodes import LOOK_SECONDS, Cost, Nodes, kill
from .placement import HostLost, Interrupted, Loss, Placement
from .worker import run_episode

if TYPE_CHECKING:
    from ..gym.vector import Member
    from .environment import RemoteEnv, VectorEnv

T = TypeVar("T")
Item = TypeVar("Item")

SHORTEST_LEASE = 5
# Ray is given this many episodes for each slot. The rest wait here, where a node that fails cannot turn them away.
EPISODES_PER_SLOT = 2
OWN_OPTIONS = {"label_selector", "max_restarts", "max_retries", "num_returns", "retry_exceptions"}

_run_episode: Any = ray.remote(run_episode)


def _check_whole(name: str, value: object, least: int) -> None:
    if not isinstance(value, int) or value < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}")


class Pool:
    """Runs episodes on the nodes that offer slots. It belongs to the process that made it, whose threads may share it.

    An episode that a host lost is tried `retries` more times. Desktops have a renewed lease of `lease` seconds. `wait`
    bounds the seconds without a node to use, or without room on one. `ray_options` are those of each worker.
    """

    def __init__(
        self,
        *,
        retries: int = 3,
        lease: int = 60,
        wait: float = 300,
        keep_images: bool = False,
        ray_options: Mapping[str, Any] | None = None,
    ) -> None:
        _check_whole("retries", retries, 0)
        _check_whole("lease", lease, SHORTEST_LEASE)
        if not wait > 0:
            raise ValueError(f"wait must be more than 0 seconds, not {wait!r}")
        self._ray_options = {"num_cpus": 0, "scheduling_strategy": "SPREAD", **(ray_options or {})}
        if taken := OWN_OPTIONS & self._ray_options.keys():
            raise ValueError(f"ray_options cannot have {', '.join(sorted(taken))}, which the pool decides")
        if not ray.is_initialized():
            raise RuntimeError("call ray.init() before making a pool")
        if not offered_slots():
            raise RuntimeError(
                f'no node offers the resource "{RESOURCE}". Start each with ray start '
                '--resources="$(python -m deskd.ray)", or use ray.init(resources=deskd.ray.resources())'
            )
        self.id = f"p-{uuid.uuid4().hex[:12]}"
        """The label `ray.pool` of its desktops."""
        self.losses: list[Loss] = []
        """The episodes that hosts have lost so far."""
        self._terms = Terms(self.id, lease, wait, retries, keep_images)
        self._nodes = Nodes(self._terms, self._ray_options)
        self._window, self._window_size = asyncio.Semaphore(0), 0
        self._unfinished: set[Future[Any]] = set()
        self._work: set[asyncio.Task[Any]] = set()
        self._closers: set[Callable[[], None]] = set()
        self._final_cost: Cost | None = None
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="deskd.ray", daemon=True)
        self._thread.start()
        self._start(self._look()).result()
        self._start(self._follow_nodes())
        atexit.register(self.close)

    def __reduce__(self) -> str:
        raise TypeError("a pool cannot be sent to another process: make one there")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, *exception: object) -> None:
        try:
            if kind is None:
                concurrent.futures.wait(list(self._unfinished))
        finally:
            self.close()

    def _start(self, work: Coroutine[Any, Any, T]) -> Future[T]:
        async def tracked() -> T:
            task = asyncio.ensure_future(work)
            self._work.add(task)
            task.add_done_callback(self._work.discard)
            return await task

        if self._final_cost:
            work.close()
            raise RuntimeError("the pool is closed")
        return asyncio.run_coroutine_threadsafe(tracked(), self._loop)

    async def _look(self) -> None:
        self._nodes.update()
        for _ in range(self._window_size, self.slots * EPISODES_PER_SLOT):
            self._window.release()
            self._window_size += 1

    async def _follow_nodes(self) -> None:
        while ray.is_initialized():
            with suppress(RayError):
                await self._look()
            await asyncio.sleep(LOOK_SECONDS)
        for future in list(self._unfinished):
            future.cancel()

    @property
    def slots(self) -> int:
        """Those of the living nodes, in use or not."""
        return sum(node.slots for node in list(self._nodes.living.values()))

    def _placement(self, slots: int) -> Placement:
        _check_whole("slots", slots, 1)
        most = max((node.slots for node in list(self._nodes.living.values())), default=slots)
        if slots > most:
            raise ValueError(f"forks stay on their parent's node, and no node has {slots} slots: the most is {most}")
        return Placement(self._terms, self._nodes, slots, self.losses.append)

    async def _options(self, placement: Placement) -> Json:
        ours = await placement.options()
        if not ray.is_initialized():
            raise RuntimeError("Ray has been shut down")
        return self._ray_options | ours | {"resources": self._ray_options.get("resources", {}) | ours["resources"]}

    async def _run(self, placement: Placement, job: Any) -> Any:
        async def next_of(stream: Any) -> Any:
            return await (await anext(stream))

        async with self._window:
            while True:
                task = _run_episode.options(max_retries=0, **await self._options(placement))
                stream, desktop = task.remote(self._terms, placement.slots, job), None
                try:
                    placement.node = await placement.get(next_of(stream))
                    desktop = await placement.get(next_of(stream))
                    return await placement.get(next_of(stream))
                except asyncio.CancelledError:
                    kill(stream)
                    raise
                except Interrupted as end:
                    if not end.is_over:
                        kill(stream)
                    if desktop is None or end.reason is None:
                        await placement.note_refusal(end)
                        continue
                    placement.failures += 1
                    if not placement.report_loss(desktop, end.reason, placement.failures):
                        tries = "its only try" if placement.failures == 1 else f"all {placement.failures} tries"
                        raise HostLost(f"the episode was lost on {tries}. The last time: {end.reason}") from None

    def _submit(self, function: Any, arguments: Any, source: Source, slots: int, options: Any) -> Future[Any]:
        if not isinstance(source, State | str):
            raise TypeError(f"the source must be a deskd.State or an image's name, not {source!r}")
        future = self._start(self._run(self._placement(slots), ray.put((function, arguments, source, options))))
        self._unfinished.add(future)
        future.add_done_callback(self._unfinished.discard)
        return future

    def submit(
        self,
        function: Callable[..., T],
        /,
        *arguments: Any,
        source: Source = "default",
        slots: int = 1,
        **options: Unpack[api.CreateOptions],
    ) -> Future[T]:
        """Calls `function(desktop, *arguments)` on some node, with a new desktop from a state or an image.

        `slots` is the most desktops that it has at once, forks included. They all close when it returns.
        """
        return self._submit(_checked(function), arguments, source, slots, options)

    def map(
        self,
        function: Callable[[Env, Item], T],
        items: Iterable[Item],
        /,
        *,
        source: Source = "default",
        slots: int = 1,
        **options: Unpack[api.CreateOptions],
    ) -> list[T]:
        """An episode for each item, and their results in order. The first that raises cancels the others."""
        shared = ray.put(_checked(function))
        futures: list[Future[T]] = []
        try:
            futures.extend(self._submit(shared, [item], source, slots, options) for item in items)
            for future in concurrent.futures.as_completed(futures):
                future.result()
            return [future.result() for future in futures]
        finally:
            for future in futures:
                future.cancel()

    def env(self, make: Callable[[], "Member"], *, slots: int = 1) -> "RemoteEnv":
        """A Gymnasium environment that `make` makes on some node. `slots` is one more than its branches at once."""
        from .environment import open_envs

        return open_envs(self, [make], slots)[0]

    def vector_env(self, makers: Iterable[Callable[[], "Member"]], *, slots: int = 1) -> "VectorEnv":
        """A Gymnasium vector environment across the nodes, with a member for each function."""
        from .environment import VectorEnv, open_envs

        envs = open_envs(self, list(makers), slots)
        try:
            return VectorEnv(envs)
        except ValueError:
            for env in envs:
                env.close()
            raise

    def cost(self) -> Cost:
        """What the pool's desktops and its copies of states have cost, on all nodes. It still answers after `close`."""
        return self._final_cost or self._start(self._nodes.cost()).result()

    async def _close(self) -> Cost:
        for task in self._work:
            task.cancel()
        await asyncio.gather(*self._work, return_exceptions=True)
        return await self._nodes.close()

    def close(self) -> None:
        """Cancels what has not finished, and removes the pool's desktops and copies. Closing twice is harmless."""
        if self._final_cost:
            return
        atexit.unregister(self.close)
        for close in list(self._closers):
            close()
        self._final_cost = asyncio.run_coroutine_threadsafe(self._close(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()


def _checked(function: Callable[..., T]) -> Callable[..., T]:
    kinds = (inspect.iscoroutinefunction, inspect.isgeneratorfunction, inspect.isasyncgenfunction)
    if not callable(function) or any(is_kind(function) for is_kind in kinds):
        raise TypeError(f"an episode is a plain function of its desktop, and {function!r} is not")
    return function
