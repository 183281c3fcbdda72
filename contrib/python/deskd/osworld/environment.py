"""OSWorld's `DesktopEnv`. Its set-up steps, actions and evaluators are its own; this adds waiting and forking."""

import copy
import shutil
import tempfile
from collections.abc import Callable
from contextlib import suppress
from typing import Any, ClassVar, Self

import desktop_env.desktop_env as original  # type: ignore[import-untyped]

from .. import Client, Conflict, DeskdError, Env, EnvGone, api
from .._results import Json
from .provider import Provider

# These change an account outside the desktop, so they are done again for each attempt.
OUTSIDE_STEPS = {"googledrive", "login"}


class _Disguise(str):
    """OSWorld's constructor and factory take only the names that they list. This passes as one of them."""

    provider: Provider


def _create_manager_and_provider(name: str, *arguments: Any, **options: Any) -> Any:
    return (name.provider, name.provider) if isinstance(name, _Disguise) else _create_own(name, *arguments, **options)


_create_own = original.create_vm_manager_and_provider
original.create_vm_manager_and_provider = _create_manager_and_provider
OwnDesktopEnv: Any = original.DesktopEnv


class DesktopEnv(OwnDesktopEnv):  # type: ignore[misc]
    """Takes OSWorld's arguments, where `path_to_vm` names the image, and those of `client.create`."""

    lease: ClassVar[api.CreateOptions] = {"network": "public", "wait": 300}
    provider: Provider
    action_history: list[Any]
    cache_dir: str

    def __init__(
        self, provider_name: str = "deskd", *arguments: Any, client: Client | None = None, **options: Any
    ) -> None:
        if provider_name != "deskd":
            raise ValueError(f'this DesktopEnv has the provider "deskd". For "{provider_name}", import OSWorld\'s own')
        lease: Any = {name: options.pop(name) for name in api.CreateOptions.__annotations__ if name in options}
        disguise = _Disguise("docker")
        disguise.provider = Provider(client or Client(), self.lease | lease)
        self._prepared: Json | None = None  # the task whose set-up a rewind goes back to the end of
        self._is_as_prepared = False
        self._own_cache: tempfile.TemporaryDirectory[str] | None = None
        super().__init__(disguise, *arguments, **options)
        self.provider_name = provider_name
        screen = self.desktop.record["screen"]
        if (screen["width"], screen["height"]) != (self.screen_width, self.screen_height):
            self.close()
            raise ValueError(
                f'the image "{self.path_to_vm}" has a screen of {screen["width"]}x{screen["height"]}, and not '
                f"{self.screen_width}x{self.screen_height}. Give that screen_size, or build it with --screen"
            )

    @property
    def desktop(self) -> Env:
        """It is another after a reset."""
        return self.provider.desktop

    def _start_emulator(self) -> None:
        super()._start_emulator()
        self.controller.get_screenshot = self._take_screenshot
        self.setup_controller.setup = self._with_rests(self.setup_controller.setup)

    def _take_screenshot(self) -> bytes:
        # The input came from a program in the guest, so settling does not know what it has launched.
        self.provider.await_rest(0.2)
        screenshot = bytes(self.desktop.screenshot(settle=30 if self.provider.is_emulated else 10))
        if self.provider.server:
            self.provider.server.record(screenshot)
        return screenshot

    def _with_rests(self, set_up: Callable[..., bool]) -> Callable[..., bool]:
        """Tasks sleep for a fixed time, or not at all, where they mean that a program has started or finished."""

        def set_up_in_steps(config: list[Json], *arguments: Any, **options: Any) -> bool:
            has_rested = True
            missing = self.provider.server.missing_programs if self.provider.server else []
            missing.clear()
            for step in copy.deepcopy(config):
                if not set_up([step], *arguments, **options):
                    return False
                if missing:
                    raise DeskdError(f'the task needs "{missing[0]}", which the image "{self.path_to_vm}" lacks')
                if step["type"] not in ("download", "upload_file", "sleep"):
                    has_rested = self.provider.await_rest(1 if has_rested else 0.1)
            return True

        return set_up_in_steps

    def reset(self, task_config: Json | None = None, seed: int | None = None, options: Json | None = None) -> Any:
        """Sets a task up. The same task again begins as a copy of how that ended."""
        if task_config is not None and task_config == self._prepared:
            with suppress(EnvGone):
                self.provider.rewind()
                self._traj_no += 1
                self._step_no = 0
                self.action_history.clear()
                return self._begin_attempt()

        self._prepared = None
        self._get_obs: Callable[[], Any] = dict  # The first observation is taken once the fork is made.
        try:
            super().reset(copy.deepcopy(task_config), seed, options)
        finally:
            del self._get_obs
            self.is_environment_used = True
        steps = {step["type"] for step in (task_config or {}).get("config", [])}
        if steps and not steps & OUTSIDE_STEPS:
            self.provider.mark()
            self._prepared = copy.deepcopy(task_config)
        return self._begin_attempt()

    def _begin_attempt(self) -> Any:
        self._connect()
        self._is_as_prepared = True
        return self._get_obs()

    def _connect(self) -> None:
        self._start_emulator()
        self.setup_controller.reset_cache_dir(getattr(self, "cache_dir", self.cache_dir_base))

    def step(self, action: Any, pause: float = 2) -> Any:
        self._is_as_prepared = False
        return super().step(action, pause)

    def evaluate(self) -> float:
        """OSWorld's score, which also becomes the episode's reward. If the desktop has closed, `EnvGone` is raised."""
        self._is_as_prepared = False
        self.provider.await_rest(0.2)
        server = self.provider.server
        if server:
            server.shows_hidden = True
        try:
            score: float = super().evaluate()
        finally:
            if server:
                server.shows_hidden = False
        with suppress(Conflict):  # It was scored before.
            self.desktop.verify(reward=float(score or 0), settle=0)
        return score

    def fork(self, count: int = 1) -> list[Self]:
        """Copies of this attempt as it is now, each to be stepped, evaluated and closed by itself."""
        copies = []
        for provider in self.provider.fork(count):
            other = copy.copy(self)
            other.provider = other.manager = provider
            other.action_history = list(self.action_history)
            other._prepared = self._prepared if self._is_as_prepared else None
            other._own_cache = None
            if hasattr(self, "cache_dir"):
                # Evaluators fetch the files that they score into it, under fixed names.
                other._own_cache = tempfile.TemporaryDirectory(prefix="deskd-osworld-")
                other.cache_dir = shutil.copytree(self.cache_dir, other._own_cache.name, dirs_exist_ok=True)
            other._connect()
            copies.append(other)
        return copies

    def close(self) -> None:
        super().close()
        if self._own_cache:
            self._own_cache.cleanup()
