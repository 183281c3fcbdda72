"""Inspect's computer tool. It runs a program that its own container has; here each such command becomes actions."""

import base64
import io
import json
from typing import Any

from PIL import Image

from .. import AsyncEnv, Screenshot
from .._results import Json
from .._turns import attempt

TOOL = "/opt/inspect/tool/computer_tool.py"
# Inspect tells every model that the screen has this size, so pictures and coordinates are fitted to it.
SIZE = (1366, 768)
GRID = 10000
BROWSER_START_SECONDS = 300

OPEN_BROWSER = """
shown() { xdotool search --onlyvisible --class 'firefox|chrom' windowactivate --sync; }
shown && exit
browser=$(command -v browser google-chrome firefox-esr firefox chromium | head -n 1)
[[ $browser ]] || exit
setsid "$browser" &>/dev/null &
until shown; do sleep 1; done
"""


async def announce(desktop: AsyncEnv) -> None:
    """Inspect gives the tool to the sandbox that has this file."""
    await desktop.write_file(TOOL, "raise SystemExit('deskd performs these commands from outside')\n", user="root")


def _read_options(words: list[str]) -> Json:
    options: Json = {}
    while words:
        name, has_value, value = words.pop(0).removeprefix("--").partition("=")
        count = {"coordinate": 2, "start_coordinate": 2, "region": 4}.get(name)
        if count:
            options[name], words = _on_grid(name, words[:count]), words[count:]
        else:
            options[name] = value if has_value else words.pop(0)
    return options


def _on_grid(name: str, words: list[str]) -> list[float]:
    """A point is the middle of its pixel, and a region's sides are edges."""
    middle = 0.5 if len(words) == 2 else 0
    shares = [(float(word) + middle) / size for word, size in zip(words, SIZE * 2, strict=False)]
    if not all(0 <= share <= 1 for share in shares):
        raise ValueError(f"{name} must be on the screen, which is {SIZE[0]} by {SIZE[1]}")
    return [share * GRID for share in shares]


def _as_actions(name: str, options: Json) -> list[Any]:
    if name == "navigate":
        return [{"name": name, "args": {"url": options["text"]}}]
    if name in ("back_click", "forward_click"):
        x, y = options.get("coordinate", (GRID / 2, GRID / 2))
        return [{"type": "click", "button": name.removesuffix("_click"), "x": x, "y": y}]
    return [] if name in ("screenshot", "open_web_browser") else [{"action": name, **options}]


def _fitted(screenshot: Screenshot, keeps_shape: bool) -> str:
    picture, file = Image.open(io.BytesIO(screenshot)), io.BytesIO()
    if keeps_shape:
        picture.thumbnail(SIZE)
    (picture if keeps_shape else picture.resize(SIZE)).save(file, "PNG", compress_level=1)
    return base64.b64encode(file.getvalue()).decode()


async def _answer(desktop: AsyncEnv, name: str, options: Json) -> Json:
    if name in ("open_web_browser", "navigate"):
        opening = await desktop.exec(OPEN_BROWSER, timeout=BROWSER_START_SECONDS)
        if opening.exit_code:
            return {"error": "No browser could be opened in this desktop."}
    step = await attempt(desktop._step, _as_actions(name, options), grid=GRID, screenshot=name != "zoom")
    if isinstance(step, str):
        return {"error": step}
    if name == "cursor_position":
        [place] = step.results
        return {"output": f"X={place['x'] * SIZE[0] // GRID},Y={place['y'] * SIZE[1] // GRID}"}
    return {
        "base64_image": _fitted(step.results[0]["screenshot"] if name == "zoom" else step.screenshot, name == "zoom")
    }


async def perform(desktop: AsyncEnv, arguments: list[str]) -> str:
    """What the tool's program would print. A model's mistake is told there, and is no failure of the command."""
    try:
        options = _read_options(arguments[1:])
    except ValueError as error:
        return json.dumps({"error": str(error)})
    return json.dumps(await _answer(desktop, arguments[0], options))
