"""`deskd-recipe NAME` builds a benchmark's image, by running `deskctl image build` with that recipe's options.

Each starts Chromium with two options for emulation. Without them it gives up on a process of its own that takes 15 s to
start, and loses the page; and it spends minutes on preparing its address bar's menu.
"""

import argparse
import importlib.util
import os
import shlex
import shutil
import sys
from pathlib import Path

HERE = Path(__file__).parent


def _installed(module: str, extra: str) -> Path:
    """The folder of a package, which is not imported: pyautogui would ask for a display."""
    spec = importlib.util.find_spec(module)
    if not spec or not spec.origin:
        sys.exit(f"deskd-recipe: {module} is not installed. Install deskd with its extra [{extra}]")
    return Path(spec.origin).parent


def browser() -> list[str]:
    return ["--package=chromium", "--package=chromium-sandbox", f"--setup={HERE / 'browser.sh'}", "--open=browser"]


def miniwob() -> list[str]:
    return [
        "--package=chromium",
        "--package=chromium-sandbox",
        "--screen=640x840",
        f"--copy={_installed('miniwob', 'miniwob') / 'html'}:/opt/miniwob",
        f"--setup={HERE / 'miniwob.sh'}",
        "--open=miniwob",
    ]


def osworld() -> list[str]:
    # Debian lacks these. They are plain Python, in the versions that OSWorld asks for.
    modules = ("pyautogui", "pyscreeze", "pytweening")
    return [
        *(f"--package={name}" for name in (HERE / "osworld.packages").read_text().split()),
        "--sudo",
        "--screen=1920x1080",
        *(f"--copy={_installed(name, 'osworld')}:/opt/python/{name}" for name in modules),
        f"--setup={HERE / 'osworld.sh'}",
        "--open=pkill lxterminal",
    ]


RECIPES = {recipe.__name__: recipe for recipe in (browser, miniwob, osworld)}


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="deskd-recipe",
        description="Builds an image on top of `default`, as root or with sudo. Other options go to deskctl.",
        allow_abbrev=False,
    )
    parser.add_argument("name", choices=RECIPES, help="the recipe, and the image's name")
    parser.add_argument("--print", action="store_true", help="only print the command, to change it or run it yourself")
    arguments, options = parser.parse_known_args()
    if socket := os.environ.get("DESKD_SOCKET"):
        options.insert(0, f"--socket={socket}")
    deskctl = shutil.which("deskctl")
    build = [deskctl or "deskctl", "image", "build", arguments.name, "--from=default"]
    command = [*(["sudo"] if os.geteuid() else []), *build, *RECIPES[arguments.name](), *options]
    if arguments.print:
        print(shlex.join(command))
    elif deskctl:
        os.execvp(command[0], command)
    else:
        sys.exit("deskd-recipe: deskctl is not on PATH. Images are built on deskd's own host")
