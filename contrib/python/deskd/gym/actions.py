"""The spaces, and an action of the space as one that deskd takes."""

import enum
import json
import string
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy
from gymnasium import spaces

from .._results import Json, plain

TEXT_MAX = 1024  # when it is flattened


class Kind(enum.IntEnum):
    WAIT = 0
    MOVE = 1
    CLICK = 2
    DOUBLE_CLICK = 3
    RIGHT_CLICK = 4
    DRAG = 5
    """From where the pointer is."""
    SCROLL_UP = 6
    SCROLL_DOWN = 7
    TYPE = 8
    KEY = 9
    DONE = 10
    """Ends the episode, and has it scored."""


class AnyText(spaces.Text):
    """Holds every string, and samples short words."""

    def __init__(self, seed: int | None = None) -> None:
        super().__init__(TEXT_MAX, min_length=0, charset=string.printable, seed=seed)

    def sample(self, mask: Any = None, probability: Any = None) -> str:
        return "".join(self.np_random.choice(list(string.ascii_lowercase), self.np_random.integers(1, 9)))

    def contains(self, x: Any) -> bool:
        return isinstance(x, str)


def action_space(width: int, height: int) -> spaces.Dict:
    point = spaces.Box(numpy.zeros(2), numpy.array([width - 1, height - 1]), dtype=numpy.int64)
    return spaces.Dict({"kind": spaces.Discrete(len(Kind)), "point": point, "text": AnyText()})


def observation_space(width: int, height: int) -> spaces.Dict:
    return spaces.Dict({"instruction": AnyText(), "screenshot": spaces.Box(0, 255, (height, width, 3), numpy.uint8)})


def action(kind: Kind, point: tuple[int, int] = (0, 0), text: str = "") -> Json:
    """A member of the action space."""
    return {"kind": numpy.int64(kind), "point": numpy.array(point, numpy.int64), "text": text}


def _from_space(given: Mapping[str, Any]) -> Json:
    kind, text = Kind(int(given["kind"])), given.get("text", "")
    at = {"coordinate": [int(each) for each in given.get("point", (0, 0))]}
    forms: dict[Kind, Json] = {
        Kind.WAIT: {"action": "wait", "duration": 0.5},
        Kind.MOVE: {"action": "mouse_move", **at},
        Kind.CLICK: {"action": "left_click", **at},
        Kind.DOUBLE_CLICK: {"action": "double_click", **at},
        Kind.RIGHT_CLICK: {"action": "right_click", **at},
        Kind.DRAG: {"action": "left_click_drag", **at},
        Kind.SCROLL_UP: {"action": "scroll", "scroll_direction": "up", "scroll_amount": 1, **at},
        Kind.SCROLL_DOWN: {"action": "scroll", "scroll_direction": "down", "scroll_amount": 1, **at},
        Kind.TYPE: {"action": "type", "text": text},
        Kind.KEY: {"action": "key", "text": text},
        Kind.DONE: {"action": "terminate"},
    }
    return forms[kind]


def as_batch(given: Any) -> list[Any]:
    """From a member of the space, a model's action, or a list of either."""
    if isinstance(given, list | tuple):
        return [item for each in given for item in as_batch(each)]
    return [_from_space(given) if isinstance(given, Mapping) and "kind" in given else plain(given)]


def is_last(item: Any) -> bool:
    arguments = item.get("arguments", item) if isinstance(item, Mapping) else None
    if isinstance(arguments, str):
        with suppress(ValueError):
            arguments = json.loads(arguments)
    return isinstance(arguments, Mapping) and arguments.get("action") == "terminate"
