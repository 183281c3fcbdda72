"""Desktops on many hosts, each with its own deskd, scheduled by Ray."""

from .keeper import RESOURCE
from .nodes import Cost, NodeCost, resources
from .placement import HostLost, Loss
from .pool import Pool
from .worker import OutOfSlots, local

__all__ = ["RESOURCE", "Cost", "HostLost", "Loss", "NodeCost", "OutOfSlots", "Pool", "local", "resources"]
