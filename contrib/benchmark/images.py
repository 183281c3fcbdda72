"""Images: a published one beside "default", and a build on top of another beside a fresh one."""

import shutil
from functools import partial

from .daemon import Daemon
from .processes import timed
from .results import Result
from .setting import Setting

SLOWER_AT_MOST = 1.15
OPEN_EDITOR = "mousepad >/dev/null 2>&1 & xdotool search --sync --onlyvisible --class mousepad; sleep 20"


def saved_mib(daemon: Daemon, desktop: str) -> float:
    state = daemon.call("POST", f"/v1/desktops/{desktop}/save", {})
    daemon.call("DELETE", f"/v1/states/{state['id']}")
    daemon.close(desktop)
    return float(state["size_bytes"]) / (1 << 20)


def published(setting: Setting) -> list[Result]:
    create = Result("published_create", "Create from a published image", "`default`", "ms", SLOWER_AT_MOST, True)
    size = Result("published_fork", "What a fork of that writes", "of `default`", "MiB", SLOWER_AT_MOST, True)
    with setting.daemon() as daemon:
        source = daemon.create()
        daemon.run(source, "sh", "-c", OPEN_EDITOR)
        daemon.call("POST", f"/v1/desktops/{source}/publish", {"name": "editor"})
        daemon.close(source)
        daemon.settle()
        for _ in setting.rounds(21):
            create.add(daemon.time_create(image="editor"), daemon.time_create(image="default"))
        for _ in setting.rounds(5):
            size.add(*(saved_mib(daemon, daemon.create(image=image)) for image in ("editor", "default")))
    return [create, size]


def builds(setting: Setting) -> list[Result]:
    images = setting.folder / "built"

    def seconds(*arguments: str) -> float:
        return timed(partial(setting.build_image, images, *arguments))[0] / 1000

    added = Result("build_small_package", "Adding `jq` to `default`", "a fresh build", "s", 0.333, True)
    booted = Result("build_with_boot", "Adding `htop`, which takes a boot", "a fresh build", "s", 0.333, True)
    for _ in setting.rounds(1):
        fresh = seconds()
        added.add(seconds("jq", "--from=default", "--package=jq"), fresh)
        booted.add(seconds("htop", "--from=default", "--package=htop"), fresh)
        shutil.rmtree(images)
    return [added, booted]
