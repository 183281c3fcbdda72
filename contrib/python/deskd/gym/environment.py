"""An environment whose every episode is a new desktop from one state or image."""

import copy
import io
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, Self, SupportsFloat, Unpack

import gymnasium
import numpy
from PIL import Image

import deskd

from .._modes import complete
from .._results import Json
from .._turns import attempt, size_at
from . import actions

Checker = str | Mapping[str, Any] | Callable[[deskd.Env], float]
Setup = Callable[[deskd.Env, numpy.random.Generator], str | None]
Outcome = tuple[Json, SupportsFloat, bool, bool, Json]


class Env(gymnasium.Env[Json, Any]):
    """The reward is 0 until the episode ends, by the action DONE or after `max_steps`, and then the checker's.

    `checker` is a script, the fields of `verify`, or a function of the desktop. `setup` is given each new desktop and
    the seeded generator, and may return the instruction. An episode that the policy made invalid gets `lowest_reward`.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 1}

    def __init__(
        self,
        source: deskd.State | str,
        checker: Checker,
        *,
        instruction: str = "",
        setup: Setup | None = None,
        max_steps: int = 50,
        lowest_reward: float = 0.0,
        width: int | None = None,
        grid: int | None = None,
        settle: float = 10,
        render_mode: str | None = None,
        client: deskd.Client | None = None,
        **lease: Unpack[deskd.api.CreateOptions],
    ) -> None:
        self._source, self._checker, self._setup = source, checker, setup
        self._client = client or deskd.Client()
        self._lease = deskd.api.CreateOptions(wait=300) | lease
        self._instruction, self._lowest_reward = instruction, lowest_reward
        self._grid, self._settle = grid, settle
        self.max_steps, self.render_mode = max_steps, render_mode

        screen = (source.record if isinstance(source, deskd.State) else self._client.get_image(source))["screen"]
        self._width = width or screen["width"]
        self._set_size(*size_at(self._width, screen))
        self._desktop: deskd.Env | None = None
        self._steps: int | None = None  # None between episodes
        self._observation: Json = {}

    def _set_size(self, width: int, height: int) -> None:
        self._size = width, height
        self.action_space = actions.action_space(width, height)
        self.observation_space = actions.observation_space(width, height)

    @property
    def desktop(self) -> deskd.Env:
        """That of the latest episode. It stays until the next reset."""
        if not self._desktop:
            raise gymnasium.error.ResetNeeded("call reset first")
        return self._desktop

    # What a kind of task may change

    def _begin(self, seed: int | None, options: Json) -> str:
        """Prepares a new desktop, and returns the instruction."""
        return (self._setup and self._setup(self.desktop, self.np_random)) or self._instruction

    def _grid_for(self, batch: list[Any]) -> int | None:
        return self._grid

    def _has_ended(self) -> bool:
        return False

    def _fit(self, picture: Image.Image) -> Image.Image:
        """The guest may have changed its resolution."""
        return picture.resize(self._size)

    # Episodes

    def _observe(self, screenshot: deskd.Screenshot, instruction: str) -> Json:
        picture = self._fit(Image.open(io.BytesIO(screenshot)).convert("RGB"))
        self._observation = {"instruction": instruction, "screenshot": numpy.array(picture)}
        return copy.deepcopy(self._observation)

    def reset(self, *, seed: int | None = None, options: Json | None = None) -> tuple[Json, Json]:
        super().reset(seed=seed)
        self.close()
        if isinstance(self._source, deskd.State):
            [self._desktop] = self._source.fork(1, **self._lease)
        else:
            self._desktop = self._client.create(self._source, **self._lease)
        instruction = self._begin(seed, options or {})
        screenshot = self.desktop.screenshot(width=self._width, settle=self._settle)
        self._steps = 0
        return self._observe(screenshot, instruction), {"settled": screenshot.settled}

    def step(self, action: Any) -> Outcome:
        """Takes a member of the action space, any model's action, or a list. A mistake is told in `info["error"]`."""
        if self._steps is None:
            raise gymnasium.error.ResetNeeded("call reset, to begin an episode")
        self._steps += 1
        batch = actions.as_batch(action)
        last = next((index for index, item in enumerate(batch) if actions.is_last(item)), None)
        try:
            observation, info = self._act(batch[:last])
            has_ended = (last is not None and "error" not in info) or self._has_ended()
            if not has_ended and self._steps < self.max_steps:
                return observation, 0.0, False, False, info
            return self._end(observation, info | self._score(), has_ended)
        except (deskd.EnvGone, deskd.DesktopFailed) as failure:
            return self._end(copy.deepcopy(self._observation), self._explain(failure), True)

    def _act(self, batch: list[Any]) -> tuple[Json, Json]:
        options = {"width": self._width, "settle": self._settle}
        step = complete(attempt(self.desktop._step, batch, grid=self._grid_for(batch), **options))
        info = {"error": step} if isinstance(step, str) else {}
        screenshot = (
            complete(self.desktop._step({"actions": [], **options})) if isinstance(step, str) else step
        ).screenshot
        return self._observe(screenshot, self._observation["instruction"]), {"settled": screenshot.settled, **info}

    def _score(self) -> Json:
        if callable(self._checker):
            return dict(self.desktop.verify(reward=self._checker(self.desktop)))
        fields: Any = {"command": self._checker} if isinstance(self._checker, str) else self._checker
        return dict(self.desktop.verify(**fields))

    def _explain(self, failure: deskd.ApiError) -> Json:
        """A policy can wreck its desktop. One that its lease or its host ended is not the policy's doing."""
        with suppress(deskd.EnvGone, deskd.DesktopFailed):
            self.desktop.verify("exit 1", settle=0, timeout=5)
        episode: Json = complete(self.desktop._session.get(f"/v1/episodes/{self.desktop.record['episode']}"))
        cause = "guest" if episode.get("invalid_cause") in ("guest", "checker") else "host"
        return {"valid": False, "reward": None, "invalid_cause": cause, "invalid_reason": failure.message}

    def _end(self, observation: Json, info: Json, has_ended: bool) -> Outcome:
        self._steps = None
        reward = info.pop("reward")
        is_terminated = has_ended and info["invalid_cause"] != "host"
        info = {name: value for name, value in info.items() if value is not None}
        return (
            observation,
            float(self._lowest_reward if reward is None else reward),
            is_terminated,
            not is_terminated,
            info,
        )

    def branch(self, count: int = 1) -> list[Self]:
        """Copies of this episode as it is now, which go on by themselves. Close each."""
        if self._steps is None:
            raise gymnasium.error.ResetNeeded("only an episode in progress can branch")
        return [self._copy_onto(desktop) for desktop in self.desktop.fork(count, **self._lease)]

    def _copy_onto(self, desktop: deskd.Env) -> Self:
        other = copy.copy(self)
        other._desktop = desktop
        other._np_random, other.action_space = copy.deepcopy((self._np_random, self.action_space))
        return other

    def render(self) -> Any:
        return self._observation["screenshot"].copy() if self.render_mode == "rgb_array" else None

    def close(self) -> None:
        if self._desktop:
            self._desktop.close()
        self._desktop, self._steps = None, None
