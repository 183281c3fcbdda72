"""Episodes as the rows of a dataset. src/deskctl/export does the same, and tests hold the two to equal files."""

import json
import re
import warnings
from collections import Counter, defaultdict
from collections.abc import AsyncGenerator, AsyncIterator, Iterable
from contextlib import aclosing
from pathlib import Path
from typing import Any, TypedDict

from . import _dataset
from ._results import Json, LocalPath
from ._session import Call, Session, route
from .errors import ExportFailed, NotFound

# pyarrow reads no line of over 1,000,000 bytes, and a row has two values that can be long.
VALUE_BYTES_MAX = 400_000
# pyarrow turns such text into a time, whatever type the card gives its column.
LIKE_A_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}[-0-9+:TZ ]*")
NAMED_MAX = 10

LEFT_OUT = {None: "not recorded", "deleted": "recording deleted", "expired": "recording expired"}
NOT_WHOLE = {"cut": "recording cut", "interrupted": "recording interrupted", "recording": "still open"}


class Export(TypedDict):
    """What an export wrote."""

    path: str
    episodes: int
    steps: int
    pictures: int
    notes: list[str]
    """Which episodes were left out or are not whole, and why. Each is also a warning."""


class _Notes:
    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._named: defaultdict[str, list[str]] = defaultdict(list)

    def add(self, episode: Json, note: str) -> None:
        self._counts[note] += 1
        if self._counts[note] <= NAMED_MAX:
            self._named[note].append(str(episode["id"]))

    def sentences(self) -> list[str]:
        return [
            f"{note}: episode{'s' * (count > 1)} {', '.join(self._named[note])}"
            + (f" and {count - NAMED_MAX:,} more" if count > NAMED_MAX else "")
            for note, count in self._counts.items()
        ]


def _status(episode: Json) -> str | None:
    return episode["recording"]["status"] if episode["recording"] else None


def _as_text(value: Any) -> str | None:
    return None if value is None else json.dumps(value, ensure_ascii=False, separators=(",", ":"))


class _Exporter:
    def __init__(self, session: Session, dataset: _dataset.Dataset, inherited: bool, quotes_tasks: bool) -> None:
        self._session, self._dataset = session, dataset
        self._inherited, self._quotes_tasks = inherited, quotes_tasks
        self.notes = _Notes()
        self.episodes = self.steps = 0

    async def _take_picture(self, holder: Json, field: str) -> None:
        """Replaces the API's path with the file's, and fetches the picture unless the folder has it."""
        if path := holder.get(field):
            holder[field] = f"{_dataset.PICTURES}/{path.rpartition('/')[2]}"
            if not (file := self._dataset.path / holder[field]).exists():
                file.write_bytes(await self._session.fetch(Call("GET", path)))
                self._dataset.pictures += 1

    async def _take_pictures(self, step: Json) -> None:
        await self._take_picture(step, "observation")
        for holder in (step, *(step["result"] or {}).get("results", ())):
            await self._take_picture(holder, "screenshot")

    def _bounded_text(self, step: Json, field: str) -> str | None:
        text = _as_text(step.get(field))
        if text is None or len(json.dumps(text)) <= VALUE_BYTES_MAX:
            return text
        name = f"{_dataset.LONG}/{step['episode']}-{step['number']}-{field}.json"
        (self._dataset.path / _dataset.LONG).mkdir(exist_ok=True)
        (self._dataset.path / name).write_bytes(text.encode())
        return _as_text({"file": name})

    async def _count_inherited(self, episode: Json) -> int | None:
        """The steps that came before its own, or None if any of them is not kept."""
        count = 0
        while self._inherited and (parent := episode["parent"]):
            try:
                episode = await self._session.get(route("episodes", parent["episode"]))
            except NotFound:
                return None
            if (episode["recording"]["steps"] if episode["recording"] else 0) < parent["step"]:
                return None
            count += parent["step"]
        return count

    def _describe(self, episode: Json, has_history: bool) -> Json:
        """The columns that all its rows share."""
        parent = episode["parent"] or {}
        return {
            # The loader fails unless an early row has text under such a name, and it takes this for no picture.
            "file_name": "",
            "episode": episode["id"],
            **{name: episode[name] for name in ("desktop", "run", "task", "reward", "valid", "invalid_cause")},
            **({"task": _as_text(episode["task"])} if self._quotes_tasks else {}),
            "parent_episode": parent.get("episode"),
            "parent_step": parent.get("step"),
            "recording": _status(episode),
            "whole": has_history and _status(episode) == "complete",
        }

    def _write_row(self, shared: Json, position: int, step: Json, seen_next: str | None, is_last: bool) -> None:
        screen = step.get("screen") or {}
        row = {
            **shared,
            "position": position,
            "last": is_last,
            "step_episode": step.get("episode"),
            **{name: step.get(name) for name in ("number", "at", "ended_at", "kind", "operation", "by")},
            **{name: self._bounded_text(step, name) for name in ("request", "result", "pointer")},
            "screen_width": screen.get("width"),
            "screen_height": screen.get("height"),
            "observation_file_name": step.get("observation"),
            "screenshot_file_name": step.get("screenshot"),
            "next_observation_file_name": seen_next or step.get("screenshot"),
        }
        self._dataset.rows.write(_dataset.as_line(row))

    async def _write_steps(self, episode: Json) -> None:
        id, recording = episode["id"], episode["recording"]
        inherited = await self._count_inherited(episode)
        has_history = inherited is not None
        shared = self._describe(episode, has_history)
        # A row waits for the step after it. An episode without steps gets one row, with this for its step.
        held: Json = {}
        count = own = 0
        steps: AsyncGenerator[Json, None] = self._session.items(
            f"{route('episodes', id)}/steps", inherited=self._inherited
        )
        async with aclosing(steps):
            async for step in steps:
                await self._take_pictures(step)
                if held:
                    follows = held["by"] == step["by"] and (has_history or held["episode"] == step["episode"])
                    self._write_row(shared, count, held, step["observation"] if follows else None, is_last=False)
                held, count, own = step, count + 1, own + (step["episode"] == id)
        ends_there = recording["status"] == "complete" and (has_history or own > 0 or not held)
        self._write_row(shared, count, held, recording["final_screenshot"] if ends_there else None, is_last=True)

        if own < recording["steps"] or count - own < (inherited or 0):
            raise ExportFailed(f"steps of episode {id} were deleted or expired during the export. Export again")
        if recording["status"] in NOT_WHOLE:
            self.notes.add(episode, f"not whole ({NOT_WHOLE[recording['status']]})")
        if not has_history:
            self.notes.add(episode, "not whole (inherited steps missing)")
        self.episodes, self.steps = self.episodes + 1, self.steps + count

    async def add(self, id: int) -> None:
        episode: Json = await self._session.get(route("episodes", id))
        if _status(episode) in LEFT_OUT:
            self.notes.add(episode, f"left out ({LEFT_OUT[_status(episode)]})")
        else:
            await self._take_picture(episode["recording"], "final_screenshot")
            await self._write_steps(episode)
        self._dataset.episodes.write(_dataset.as_line(episode))


async def _export(
    session: Session, ids: AsyncIterator[int], tasks: Iterable[str], folder: LocalPath, inherited: bool
) -> Export:
    quotes_tasks = any(map(LIKE_A_DATE.fullmatch, tasks))
    with _dataset.writing(Path(folder).absolute(), quotes_tasks) as dataset:
        exporter = _Exporter(session, dataset, inherited, quotes_tasks)
        async for id in ids:
            await exporter.add(id)
        notes = exporter.notes.sentences()
        if not exporter.episodes:
            raise ExportFailed(f"nothing to export: {'; '.join(notes) or 'no episode has ended'}")
        await session.io.see_through(dataset.flush)
    return Export(
        path=str(folder), episodes=exporter.episodes, steps=exporter.steps, pictures=dataset.pictures, notes=notes
    )


def _warn_of(export: Export) -> Export:
    for note in export["notes"]:
        warnings.warn(f"export to {export['path']}: {note}", stacklevel=1)
    return export


async def export_episodes(session: Session, ids: Iterable[int], folder: LocalPath, inherited: bool) -> Export:
    """Each must have a recording, which is checked before anything is written."""
    tasks: dict[int, str] = {}
    for id in ids:
        episode: Json = await session.get(route("episodes", id))
        if _status(episode) in LEFT_OUT:
            raise ExportFailed(f"cannot export episode {id}: {LEFT_OUT[_status(episode)]}")
        tasks[episode["id"]] = episode["task"] or ""
    if not tasks:
        raise ValueError("give at least one episode")

    async def named() -> AsyncIterator[int]:
        for id in tasks:
            yield id

    return _warn_of(await _export(session, named(), tasks.values(), folder, inherited))


async def export_run(session: Session, id: str, folder: LocalPath, inherited: bool) -> Export:
    run: Json = await session.get(route("runs", id))
    episodes: AsyncGenerator[Json, None] = session.items("/v1/episodes", run=id)
    ids = (episode["id"] async for episode in episodes)
    async with aclosing(episodes), aclosing(ids):
        export = await _export(session, ids, [task["name"] for task in run["tasks"]], folder, inherited)
    if run["status"] == "running":
        export["notes"].append("the run is still running, so this has only the episodes that have ended")
    return _warn_of(export)
