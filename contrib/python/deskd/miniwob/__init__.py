"""MiniWoB++ in a desktop's browser. Importing this registers each task with Gymnasium, as `deskd/NAME-v1`."""

import gymnasium

from .environment import TASKS, MiniWoB

__all__ = ["TASKS", "MiniWoB"]

for _task in TASKS:
    gymnasium.register(f"deskd/{_task}-v1", "deskd.miniwob:MiniWoB", kwargs={"task": _task})
