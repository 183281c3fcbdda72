"""The sandbox "deskd" for Inspect, which finds it through an entry point."""

from .sandbox import Config, Sandbox

__all__ = ["Config", "Sandbox"]
