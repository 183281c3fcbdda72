"""Several environments that step at once. Each mostly waits for its desktop, so threads serve."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import gymnasium
import numpy
from gymnasium.vector import AutoresetMode, utils

from .._results import Json

Member = gymnasium.Env[Any, Any]


class VectorEnv(gymnasium.vector.VectorEnv[Any, Any, Any]):
    """Takes environments, or functions that make them. One whose episode has ended is reset by the next step.

    `VectorEnv(env.branch(8))` goes on from the middle of an episode, without a reset.
    """

    def __init__(self, envs: Iterable[Member | Callable[[], Member]]) -> None:
        self.envs = [each if isinstance(each, gymnasium.Env) else each() for each in envs]
        if not self.envs:
            raise ValueError("give at least one environment")
        first = self.envs[0]
        if any(each.observation_space != first.observation_space for each in self.envs):
            raise ValueError("the environments' pictures must all have one size")
        self.num_envs, self.render_mode = len(self.envs), first.render_mode
        self.metadata = {**first.metadata, "autoreset_mode": AutoresetMode.NEXT_STEP}
        self.single_action_space, self.single_observation_space = first.action_space, first.observation_space
        self.action_space = utils.batch_space(first.action_space, self.num_envs)
        self.observation_space = utils.batch_space(first.observation_space, self.num_envs)
        self._has_ended = numpy.zeros(self.num_envs, bool)

    def _each(self, work: Callable[..., Any], *values: Sequence[Any]) -> list[Any]:
        if any(len(each) != self.num_envs for each in values):
            raise ValueError(f"give one for each of the {self.num_envs} environments")
        with ThreadPoolExecutor(self.num_envs) as threads:
            return list(threads.map(work, self.envs, *values))

    def _gather(self, observations: Sequence[Any], infos: Sequence[Json]) -> tuple[Any, Json]:
        gathered: Json = {}
        for index, info in enumerate(infos):
            gathered = self._add_info(gathered, info, index)
        space = self.single_observation_space
        room: Any = utils.create_empty_array(space, self.num_envs)
        return utils.concatenate(space, observations, room), gathered

    def reset(self, *, seed: int | Sequence[int | None] | None = None, options: Json | None = None) -> tuple[Any, Json]:
        """One seed gives them that and the following ones."""
        seeds = (
            seed if isinstance(seed, Sequence) else [None if seed is None else seed + i for i in range(self.num_envs)]
        )
        results = self._each(lambda env, seed: env.reset(seed=seed, options=options), seeds)
        self._has_ended[:] = False
        return self._gather(*zip(*results, strict=True))

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, Json]:
        """Takes a member of the action space, or a list with an action in any form for each environment."""

        def advance(env: Member, action: Any, has_ended: bool) -> Any:
            if not has_ended:
                return env.step(action)
            observation, info = env.reset()
            return observation, 0.0, False, False, info

        each = list(utils.iterate(self.action_space, actions) if isinstance(actions, Mapping) else actions)
        results = self._each(advance, each, list(self._has_ended))
        observations, rewards, terminations, truncations, infos = zip(*results, strict=True)
        self._has_ended = numpy.logical_or(terminations, truncations)
        batch, info = self._gather(observations, infos)
        return batch, numpy.array(rewards, float), numpy.array(terminations), numpy.array(truncations), info

    def branch(self, index: int, count: int) -> "VectorEnv":
        """Copies of one environment's episode as it is now."""
        return VectorEnv(self.envs[index].get_wrapper_attr("branch")(count))

    def render(self) -> Any:
        return tuple(env.render() for env in self.envs)

    def close_extras(self, **options: Any) -> None:
        self._each(lambda env: env.close())
