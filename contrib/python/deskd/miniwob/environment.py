"""One task. Its page makes the problem and gives the reward; the input and the picture are the desktop's."""

import difflib
import json
from collections.abc import Mapping
from typing import Any, Self

import gymnasium
import miniwob  # type: ignore[import-untyped]
from PIL import Image

import deskd

from .. import gym
from .page import Page, PageLost

# The recipe's screen is this many times a task's area, on both axes.
SCREEN_SHARE = 4
TASK_SIZE = (160, 210)
LOWEST_REWARD = -1.0
LONGEST_TIMER_MS = 2**31 - 1

# The first ending is kept, and no later click can start the task again.
BEGIN = """async (seed, mode, milliseconds) => {
    const until = async (isSo) => { while (!isSo()) await new Promise((wake) => setTimeout(wake, 20)); };
    await until(() => document.readyState == "complete" && core.cover_div);
    document.getElementById("reward-display").style.display = "none";
    const end = core.endEpisode;
    window.deskdEnding = null;
    core.endEpisode = (...given) => {
        end(...given);
        if (WOB_DONE_GLOBAL) deskdEnding ??= {timed: WOB_REWARD_GLOBAL, raw: WOB_RAW_REWARD_GLOBAL};
    };
    core.EPISODE_MAX_TIME = milliseconds ?? core.EPISODE_MAX_TIME;
    Math.seedrandom(seed);
    core.setDataMode(mode);
    core.startEpisodeReal();
    core.startEpisodeReal = () => {};
    core.clearTimer();
    await until(() => WOB_TASK_READY);
    await Promise.allSettled([...document.images].map((image) => image.decode()));
    await new Promise((drawn) => requestAnimationFrame(() => requestAnimationFrame(drawn)));
    const said = core.getUtterance();
    return said.utterance ?? said;
}"""


# Importing the package registers its tasks.
TASKS = sorted(spec.name for spec in gymnasium.registry.values() if spec.namespace == miniwob.__name__)
# It plays out in 10 s whatever the policy does, and never comes to rest.
CLOCKED_TASKS = ("stock-market",)


def _page_of(task: str) -> str:
    return f"{task.replace('.', '/')}/wrapper.html" if task.startswith("flight.") else f"miniwob/{task}.html"


class MiniWoB(gym.Env):
    """The reward is the page's, from -1 to 1. Leaving the page, or ending before it does, gives -1.

    With `timed` a task has its own time limit, most often 10 s, and its reward falls with the time taken.
    """

    def __init__(
        self, task: str, *, image: str = "miniwob", timed: bool = False, data_mode: str = "train", **options: Any
    ) -> None:
        if task not in TASKS:
            near = " or ".join(difflib.get_close_matches(task, TASKS))
            raise ValueError(f'MiniWoB++ has no task "{task}".' + (f" Did you mean {near}?" if near else ""))
        if "width" in options:
            raise ValueError("a task's picture has the size of its page, so it takes no width")
        defaults: dict[str, Any] = {
            "lowest_reward": LOWEST_REWARD,
            "settle": 0.5 if timed or task in CLOCKED_TASKS else 10,
        }
        super().__init__(image, lambda desktop: LOWEST_REWARD, **defaults | options)
        self.task, self._is_timed, self._data_mode = task, timed, data_mode
        self._is_cropped = not task.startswith("flight.")
        if self._is_cropped:
            self._set_size(*TASK_SIZE)
        self._page: Page | None = None
        self._target: str | None = None
        self._reward = LOWEST_REWARD

    def evaluate(self, script: str) -> Any:
        """The value of some JavaScript in the page, such as `core.getDOMInfo()`."""
        return self._connected().evaluate(script)

    def _connected(self) -> Page:
        self._page = self._page or Page(self.desktop, self._target)
        self._target = self._page.target
        return self._page

    def _disconnect(self) -> None:
        if self._page:
            self._page.close()
        self._page = None

    def _begin(self, seed: int | None, options: dict[str, Any]) -> str:
        self._data_mode = options.get("data_mode", self._data_mode)
        self._reward = LOWEST_REWARD
        self._connected().open(f"http://localhost:8000/{_page_of(self.task)}")
        seed = int(self.np_random.integers(2**53)) if seed is None else seed
        arguments = [seed, self._data_mode, None if self._is_timed else LONGEST_TIMER_MS]
        return str(self.evaluate(f"({BEGIN})(...{json.dumps(arguments)})"))

    def _grid_for(self, batch: list[Any]) -> int | None:
        """A model lays its grid over the picture that it saw."""
        is_geminis = any(isinstance(item, Mapping) and "args" in item for item in batch)
        grid = self._grid or (1000 if is_geminis else None)
        return grid and grid * (SCREEN_SHARE if self._is_cropped else 1)

    def _fit(self, picture: Image.Image) -> Image.Image:
        return picture.crop((0, 0, *self._size))

    def _read_ending(self) -> Any:
        """A second connection tells a page that has gone from a tunnel that a restart of deskd has cut."""
        for _ in range(2):
            try:
                return self.evaluate("'deskdEnding' in window ? deskdEnding : 'left'")
            except PageLost:
                self._disconnect()
                self.desktop.refresh()  # which waits for deskd, and raises if the desktop has gone
        return "left"

    def _has_ended(self) -> bool:
        ending = self._read_ending()
        if isinstance(ending, dict):
            self._reward = ending["timed" if self._is_timed else "raw"]
        return ending is not None

    def _score(self) -> dict[str, Any]:
        self._has_ended()
        return dict(self.desktop.verify(reward=self._reward, settle=0))

    def _copy_onto(self, desktop: deskd.Env) -> Self:
        other = super()._copy_onto(desktop)
        other._page = None
        return other

    def close(self) -> None:
        self._disconnect()
        self._target = None
        super().close()
