"""OSWorld on deskd: its own `DesktopEnv`, with the provider "deskd"."""

from .environment import DesktopEnv

__all__ = ["DesktopEnv"]
