"""Reading an export: as its files, and as Hugging Face `datasets` loads it."""

import json
import os
import re

os.environ["HF_HUB_OFFLINE"] = "1"

JSON_COLUMNS = ("request", "result", "pointer")


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def rows(folder):
    """With the columns that hold JSON parsed, since two writers may spell one value differently."""
    return [
        row | {name: json.loads(row[name]) for name in JSON_COLUMNS if row[name]}
        for row in lines(folder / "metadata.jsonl")
    ]


def contents(folder):
    """What two exports of the same episodes must agree on."""
    files = {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    return files | {
        **{name: json.loads(files[name]) for name in files if name.startswith("long/")},
        "README.md": re.sub(rb"Export [0-9a-f]{12}\n", b"", files["README.md"]),
        "metadata.jsonl": [list(row.items()) for row in rows(folder)],
        "episodes.jsonl": lines(folder / "episodes.jsonl"),
    }


def load(folder, cache):
    """Only the tests that load pay for the import."""
    import datasets

    loaded = datasets.load_dataset(str(folder), cache_dir=str(cache))
    assert list(loaded) == ["train"]
    return loaded["train"]


def widths(loaded, column):
    return [picture and picture.width for picture in loaded[column]]
