"""MiniWoB++ in a desktop's browser. Importing this registers each task with Gymnasium, as `deskd/NAME-v1`."""

from typing import Any

import gymnasium

from ..gym import VectorEnv
from .environment import TASKS, MiniWoB

__all__ = ["TASKS", "MiniWoB"]


def _make_vector(num_envs: int, **options: Any) -> VectorEnv:
    return VectorEnv(MiniWoB(**options) for _ in range(num_envs))


for _task in TASKS:
    gymnasium.register(
        f"deskd/{_task}-v1",
        "deskd.miniwob:MiniWoB",
        vector_entry_point="deskd.miniwob:_make_vector",
        kwargs={"task": _task},
    )
