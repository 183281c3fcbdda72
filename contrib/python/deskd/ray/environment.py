"""Gymnasium environments that live on the nodes. An environment and its branches share one actor, and its slots."""

import asyncio
import copy
import itertools
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Self

import gymnasium
import ray
from ray.exceptions import RayError

from .._results import Json
from ..gym.environment import Env, Outcome
from ..gym.vector import Member, VectorEnv
from .keeper import Terms
from .nodes import kill
from .placement import HostLost, Interrupted
from .worker import Worker

if TYPE_CHECKING:
    from .pool import Pool

__all__ = ["RemoteEnv", "VectorEnv", "open_envs"]

CLOSE_SECONDS = 30.0


class EnvWorker:
    """The actor. It knows its environments by number, and makes one when its number is first used."""

    def __init__(self, terms: Terms, slots: int) -> None:
        self._worker = Worker(terms, slots)
        self._envs: dict[int, Member] = {}

    def node(self) -> str:
        return self._worker.node

    def call(self, name: str, number: int, *arguments: Any) -> Any:
        try:
            return getattr(self, f"_{name}")(number, *arguments)
        except Exception as error:
            if lost := self._worker.blame(error, has_begun=name not in ("describe", "reset")):
                return lost
            raise

    def _env(self, number: int, make: Callable[[], Member]) -> Member:
        if number not in self._envs:
            env = make()
            if not isinstance(env, gymnasium.Env):
                raise TypeError(f"the function must make a Gymnasium environment, and it gave {env!r}")
            self._envs[number] = env
        return self._envs[number]

    def _desktop(self, number: int) -> str | None:
        env = self._envs[number].unwrapped
        return env.desktop.id if isinstance(env, Env) else None

    def _describe(self, number: int, make: Callable[[], Member]) -> Any:
        env = self._env(number, make)
        lowest_reward = getattr(env.unwrapped, "_lowest_reward", 0.0)
        return env.observation_space, env.action_space, env.metadata, env.render_mode, lowest_reward

    def _reset(self, number: int, make: Callable[[], Member], generator: Any, seed: int | None, options: Any) -> Any:
        """Also gives the generator as it was before, with which the same episode can begin again anywhere."""
        env = self._env(number, make)
        if generator:
            env.np_random = generator
        before = copy.deepcopy(env.np_random)
        return env.reset(seed=seed, options=options), self._desktop(number), before, env.np_random

    def _step(self, number: int, action: Any) -> Any:
        """Also says whether the host lost the episode. An environment says "host" of the user's own ttl too."""
        outcome = self._envs[number].step(action)
        if outcome[4].get("invalid_cause") != "host":
            return outcome, False
        desktop = self._desktop(number)
        return outcome, not desktop or bool(self._worker.why_lost(desktop))

    def _render(self, number: int) -> Any:
        return self._envs[number].render()

    def _branch(self, number: int, numbers: list[int]) -> list[str | None]:
        self._envs.update(zip(numbers, self._envs[number].get_wrapper_attr("branch")(len(numbers)), strict=True))
        return list(map(self._desktop, numbers))

    def _close(self, number: int) -> None:
        if env := self._envs.pop(number, None):
            env.close()

    def leave(self) -> None:
        self._worker.close(is_lost=False)


_EnvActor: Any = ray.remote(EnvWorker)


class Home:
    """The actor of an environment and its branches, which is replaced when it is lost. It runs in the pool's loop."""

    def __init__(self, pool: "Pool", slots: int) -> None:
        self._pool = pool
        self.placement = pool._placement(slots)
        self.numbers = itertools.count()
        self.members: set[int] = set()
        self.actor: Any = None
        self._moving = asyncio.Lock()

    async def call(self, actor: Any, *request: Any) -> Any:
        try:
            if not ray.is_initialized():
                raise Interrupted("Ray has been shut down")
            if actor is not self.actor:
                raise Interrupted("the worker that it shared with its branches was lost")
            return await self.placement.get(actor.call.remote(*request))
        except Interrupted:
            self._drop(actor)
            raise

    def _drop(self, actor: Any) -> None:
        if actor is self.actor and actor is not None:
            kill(actor)
            self.actor = None

    async def _open(self) -> Any:
        terms, slots = self._pool._terms, self.placement.slots
        async with self._moving:
            if self.actor is None:
                options = await self._pool._options(self.placement)
                # One thread more than it has environments, so that it can always be closed.
                self.actor = _EnvActor.options(max_concurrency=slots + 1, **options).remote(terms, slots)
                try:
                    async with asyncio.timeout(terms.wait):
                        self.placement.node = await self.placement.get(self.actor.node.remote())
                except BaseException as error:
                    self._drop(self.actor)
                    if isinstance(error, TimeoutError):
                        raise HostLost(
                            f"for {terms.wait:g} s no node has had {slots} of its slots free for an environment. "
                            "Leave as many free as the largest node has, so that there is room when one is lost"
                        ) from None
                    raise
            return self.actor

    async def begin(self, *request: Any) -> tuple[Any, Any]:
        """Makes a call that needs nothing of an earlier one, wherever it can be made. Gives the actor too."""
        self.placement.begin_again()
        while True:
            try:
                actor = await self._open()
                return actor, await self.call(actor, *request)
            except Interrupted as end:
                await self.placement.note_refusal(end)

    async def close(self, number: int) -> None:
        self.members.discard(number)
        actor = self.actor
        try:
            with suppress(Interrupted, RayError, TimeoutError):
                async with asyncio.timeout(CLOSE_SECONDS):
                    if actor is not None:
                        await self.call(actor, "close", number)
                        if not self.members:
                            await actor.leave.remote()
        finally:
            if not self.members:
                self._drop(actor)


class RemoteEnv(gymnasium.Env[Any, Any]):
    """An episode that its host lost is truncated. The next `reset` begins it again, on any node that has room."""

    def __init__(self, pool: "Pool", make: Callable[[], Member], slots: int) -> None:
        self._pool, self._make, self._home = pool, make, Home(pool, slots)
        self._actor: Any = None  # That has its episode. None between episodes.
        self._desktop: str | None = None
        self._observation: Any = None  # Callers get copies, since arrays from Ray's object store are read-only.
        self._generator: Any = None  # As the latest reset left it.
        self._beginning: tuple[Any, int | None, Json | None] = (None, None, None)
        self._losses = 0  # Of the episode with that beginning.
        self._is_to_repeat = False
        self._join()

    def _join(self) -> None:
        self._number = next(self._home.numbers)
        self._home.members.add(self._number)
        self._pool._closers.add(self.close)

    def _run(self, work: Any) -> Any:
        future = self._pool._start(work)
        try:
            return future.result()
        finally:
            future.cancel()

    def _describe(self) -> None:
        _, described = self._run(self._home.begin("describe", self._number, self._make))
        self.observation_space, self.action_space, self.metadata, self.render_mode, self._lowest_reward = described

    @property
    def node(self) -> str | None:
        """Ray's id of the node that it is on."""
        return self._home.placement.node

    def reset(self, *, seed: int | None = None, options: Json | None = None) -> tuple[Any, Json]:
        if self._number not in self._home.members:
            self._join()
        super().reset(seed=seed)
        self._actor = None
        if not self._is_to_repeat or seed is not None or options is not None:
            self._beginning, self._losses = (self._generator, seed, options), 0
        request = ("reset", self._number, self._make, *self._beginning)
        self._actor, (result, self._desktop, before, self._generator) = self._run(self._home.begin(*request))
        self._beginning = (before, *self._beginning[1:])
        self._observation, info = result
        self._is_to_repeat = False
        return copy.deepcopy(self._observation), info

    def _call(self, name: str, *arguments: Any) -> Any:
        if self._actor is None:
            raise gymnasium.error.ResetNeeded("call reset, to begin an episode")
        return self._run(self._home.call(self._actor, name, self._number, *arguments))

    def step(self, action: Any) -> Outcome:
        try:
            (self._observation, reward, terminated, truncated, info), is_lost = self._call("step", action)
        except Interrupted as end:
            reward, terminated, truncated = float(self._lowest_reward), False, True
            info = {"valid": False, "invalid_cause": "host", "invalid_reason": end.reason}
            self._actor, is_lost = None, True
        if is_lost:
            self._losses += 1
            reason = info.get("invalid_reason", "")
            self._is_to_repeat = self._home.placement.report_loss(self._desktop, reason, self._losses)
        return copy.deepcopy(self._observation), reward, terminated, truncated, info

    def branch(self, count: int = 1) -> list[Self]:
        """Copies of this episode as it is now, on its node and within its `slots`. Close each."""
        branches = [copy.copy(self) for _ in range(count)]
        for branch in branches:
            branch._join()
            branch._np_random, branch.action_space = copy.deepcopy((self._np_random, self.action_space))
        try:
            with suppress(Interrupted):  # Then each says on its first step that it is lost.
                desktops = self._call("branch", [branch._number for branch in branches])
                for branch, desktop in zip(branches, desktops, strict=True):
                    branch._desktop = desktop
        except BaseException:
            for branch in branches:
                branch.close()
            raise
        return branches

    def render(self) -> Any:
        with suppress(Interrupted):
            return copy.deepcopy(self._call("render"))

    def close(self) -> None:
        if self._number in self._home.members:
            self._actor = None
            self._run(self._home.close(self._number))
            self._pool._closers.discard(self.close)


def open_envs(pool: "Pool", makers: Sequence[Callable[[], Member]], slots: int) -> list[RemoteEnv]:
    """All or none."""
    if not makers or not all(map(callable, makers)):
        raise ValueError("give at least one function that makes an environment: each is called on its node")
    pool._placement(slots)
    room = sum(node.slots // slots for node in list(pool._nodes.living.values()))
    if len(makers) > room:
        raise ValueError(f"the nodes have room for {room} environments with slots={slots}, not for {len(makers)}")
    envs = [RemoteEnv(pool, make, slots) for make in makers]
    try:
        with ThreadPoolExecutor(len(envs)) as threads:
            list(threads.map(RemoteEnv._describe, envs))
    except BaseException:
        for env in envs:
            env.close()
        raise
    return envs
