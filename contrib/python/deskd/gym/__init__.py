"""Desktops as Gymnasium environments."""

from .actions import Kind, action
from .environment import Env
from .vector import VectorEnv

__all__ = ["Env", "Kind", "VectorEnv", "action"]
