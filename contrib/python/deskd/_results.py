"""The answers that are more than their JSON."""

import base64
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NotRequired, Protocol, Self

from . import api

Json = dict[str, Any]
LocalPath = str | os.PathLike[str]


class Model(Protocol):
    """An action or a response as a vendor's SDK gives it."""

    def model_dump(self, *, exclude_none: bool) -> Json: ...


Action = Mapping[str, Any] | Model | str


def plain(given: object) -> Any:
    return given.model_dump(exclude_none=True) if hasattr(given, "model_dump") else given


@dataclass(frozen=True)
class ExecResult:
    """How a command ended. One in the background has a `pid`, and no `exit_code`."""

    exit_code: int | None
    stdout_bytes: bytes
    stderr_bytes: bytes
    timed_out: bool
    truncated: bool
    pid: int | None

    @property
    def stdout(self) -> str:
        return self.stdout_bytes.decode(errors="replace")

    @property
    def stderr(self) -> str:
        return self.stderr_bytes.decode(errors="replace")


class Screenshot(bytes):
    """The bytes of a PNG or JPEG file. A notebook shows the picture."""

    settled: bool
    """Whether the desktop had come to rest."""

    def __new__(cls, content: bytes, settled: bool = False) -> Self:
        screenshot = super().__new__(cls, content)
        screenshot.settled = settled
        return screenshot

    @property
    def media_type(self) -> str:
        return "image/png" if self.startswith(b"\x89PNG") else "image/jpeg"

    @property
    def base64(self) -> str:
        return base64.b64encode(self).decode()

    def save(self, path: LocalPath) -> None:
        Path(path).write_bytes(self)

    def _repr_png_(self) -> bytes | None:
        return bytes(self) if self.media_type == "image/png" else None

    def _repr_jpeg_(self) -> bytes | None:
        return bytes(self) if self.media_type == "image/jpeg" else None

    def __repr__(self) -> str:
        return f"<Screenshot {self.media_type}, {len(self):,} bytes>"

    __str__ = __repr__


class StepResult(api.ActionFacts):
    screenshot: NotRequired[Screenshot]


@dataclass(frozen=True)
class Step:
    """What a batch of actions gave: a result for each that ran, the screen, and whether that had come to rest."""

    results: list[StepResult]
    _screenshot: Screenshot | None
    settled: bool

    @property
    def ok(self) -> bool:
        return all(result["ok"] for result in self.results)

    @property
    def screenshot(self) -> Screenshot:
        if self._screenshot is None:
            raise AttributeError("this step ended with no screenshot")
        return self._screenshot

    def _repr_png_(self) -> bytes | None:
        return self._screenshot and bytes(self._screenshot)
