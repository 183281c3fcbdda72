"""The folder of an export, laid out as an image folder of Hugging Face `datasets`. deskctl writes the same."""

import json
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import resources
from pathlib import Path
from typing import IO, Any

ROWS, PARTIAL_ROWS, EPISODES = "metadata.jsonl", "metadata.jsonl.partial", "episodes.jsonl"
CARD, BLANK, PICTURES, LONG = "README.md", "blank.pbm", "pictures", "long"


def as_line(value: Any) -> str:
    """In ASCII, since some readers of lines also split at U+2028 and its like."""
    return json.dumps(value, separators=(",", ":")) + "\n"


def _flush(path: str | Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        if os.path.isdir(path):
            with os.scandir(path) as entries:
                for entry in entries:
                    _flush(entry.path)
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


class Dataset:
    def __init__(self, path: Path, rows: IO[str], episodes: IO[str]) -> None:
        self.path, self.rows, self.episodes = path, rows, episodes
        self.pictures = 0

    def flush(self) -> None:
        self.rows.flush()
        self.episodes.flush()
        _flush(self.path)


def _remove(path: Path, with_folder: bool) -> None:
    for name in (ROWS, PARTIAL_ROWS, EPISODES, BLANK):
        (path / name).unlink(missing_ok=True)
    for name in (PICTURES, LONG):
        shutil.rmtree(path / name, ignore_errors=True)
    (path / CARD).unlink(missing_ok=True)
    if with_folder:
        with suppress(OSError):
            path.rmdir()


@contextmanager
def writing(path: Path, quotes_tasks: bool) -> Iterator[Dataset]:
    """Fills a new or empty folder, which loads only once the block has ended well. A failure leaves it as it was."""
    is_new = not path.exists()
    if is_new:
        path.mkdir()
    elif any(path.iterdir()):
        raise FileExistsError(f"{os.fspath(path)!r} is not empty. Name a new or empty folder")
    card = resources.files(__package__).joinpath("dataset_card.md").read_text()
    card = card.replace("@id@", secrets.token_hex(6)).replace("@task_type@", "json" if quotes_tasks else "string")
    # Of two exports into one folder, only one gets past this.
    (path / CARD).touch(exist_ok=False)
    try:
        (path / CARD).write_text(card)
        (path / PICTURES).mkdir()
        with (path / PARTIAL_ROWS).open("x") as rows, (path / EPISODES).open("x") as episodes:
            dataset = Dataset(path, rows, episodes)
            yield dataset
        if not dataset.pictures:
            (path / BLANK).write_text("P1\n1 1\n0\n")
        (path / PARTIAL_ROWS).rename(path / ROWS)
    except BaseException:
        _remove(path, with_folder=is_new)
        raise
