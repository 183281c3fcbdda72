"""Steps, scores and whole episodes in a browser, and the browsers' cold start."""

import base64
from functools import partial
from typing import Any

from . import page
from .browsing import IMAGE, LEASE, Browsing
from .daemon import Daemon
from .processes import BenchError, at_once, timed
from .results import Result
from .setting import Setting
from .stock import Machine

WORKERS, EPISODES = 2, 5
WARM_UPS = 3
# As deskd takes it, as xdotool does, and how many inputs the page has had after it.
STEPS = [
    ({"action": "left_click", "coordinate": [600, 400]}, "mousemove 600 400 click 1", 1),
    ({"action": "type", "text": "hello"}, "type --delay 0 hello", 6),
    ({"action": "key", "text": "Return"}, "key --delay 0 Return", 7),
    ({"action": "left_click", "coordinate": [300, 500]}, "mousemove 300 500 click 1", 8),
    ({"action": "type", "text": "world"}, "type --delay 0 world", 13),
]
RELEASED_CACHE_MIB = 64


def act(daemon: Daemon, desktop: str, *actions: object) -> Any:
    return daemon.call("POST", f"/v1/desktops/{desktop}/actions", {"actions": actions})


def step(daemon: Daemon, desktop: str, action: object, inputs: int) -> None:
    """Returns when it has a current picture."""
    answer = act(daemon, desktop, action)
    while page.inputs_shown(base64.b64decode(answer["screenshot"])) != inputs:
        if answer["settled"]:
            raise BenchError(f"the picture after {action} is stale, but was called settled")
        answer = act(daemon, desktop)


def stock_step(machine: Machine, command: str) -> bytes:
    machine.agent.run("xdotool", *command.split())
    return machine.agent.output("scrot", "-")


def play(browsing: Browsing, desktop: str) -> None:
    daemon = browsing.daemon
    for _ in range(EPISODES):
        daemon.call("POST", f"/v1/desktops/{desktop}/reset")
        for action, _, inputs in STEPS:
            step(daemon, desktop, action, inputs)
        reward = page.count_inputs(partial(daemon.run, desktop))
        if not daemon.call("POST", f"/v1/desktops/{desktop}/verify", {"reward": reward})["valid"]:
            raise BenchError("an episode is invalid")


def stock_play(browsing: Browsing, machine: Machine) -> tuple[Machine, int]:
    """Returns the last machine, and how many of the pictures were stale."""
    stale = 0
    for _ in range(EPISODES):
        machine.destroy()
        _, [machine] = browsing.stock.restore(browsing.saved, then=None)
        stale += sum(page.inputs_shown(stock_step(machine, command)) != inputs for _, command, inputs in STEPS)
        page.count_inputs(machine.agent.run)
    return machine, stale


def episodes(setting: Setting) -> list[Result]:
    rate = Result("episodes", "Whole episodes, 2 workers", "restore, xdotool, scrot", "a minute", 5, is_rate=True)
    browsing = setting.browsing
    stale = pictures = 0
    for _ in setting.rounds(1):
        with browsing.daemon as daemon:
            desktops = [browsing.start() for _ in range(WORKERS)]
            daemon.settle()
            ours, _ = timed(partial(at_once, partial(play, browsing), desktops))
        machines = [browsing.start_stock() for _ in range(WORKERS)]
        browsing.stock.prepare(browsing.saved, WORKERS * EPISODES)
        baseline, ends = timed(partial(at_once, partial(stock_play, browsing), machines))
        for machine, count in ends:
            machine.destroy()
            stale, pictures = stale + count, pictures + EPISODES * len(STEPS)
        rate.add(WORKERS * EPISODES * 60_000 / ours, WORKERS * EPISODES * 60_000 / baseline)
    rate.against += f"; {stale} of its {pictures} pictures stale"
    return [rate]


def idle_step(setting: Setting) -> list[Result]:
    result = Result("idle_step", "A step that changes nothing, with its picture", "xdotool + scrot", "ms", 10)
    browsing = setting.browsing
    machine = browsing.start_stock()
    with browsing.daemon as daemon:
        desktop = browsing.start()
        daemon.settle()
        for number in range(-WARM_UPS, len(setting.rounds(21))):
            x = 600 + number
            ours, _ = timed(partial(step, daemon, desktop, {"action": "mouse_move", "coordinate": [x, 400]}, 0))
            baseline, _ = timed(partial(stock_step, machine, f"mousemove {x} 400"))
            if number >= 0:
                result.add(ours, baseline)
    machine.destroy()
    return [result]


def verify(setting: Setting) -> list[Result]:
    result = Result("verify", "`verify` with a given reward", "exec of `true`", "ms", 2, ceiling=True)
    browsing = setting.browsing
    with browsing.daemon as daemon:
        desktop = browsing.start()
        for _ in setting.rounds(9):
            daemon.call("POST", f"/v1/desktops/{desktop}/reset")
            browsing.ask(desktop)
            daemon.settle()
            command, _ = timed(partial(daemon.run, desktop, "true"))
            scoring, _ = timed(partial(daemon.call, "POST", f"/v1/desktops/{desktop}/verify", {"reward": 1}))
            result.add(scoring, command)
    return [result]


def time_launch(daemon: Daemon, browser: str) -> float:
    with daemon:
        run = partial(daemon.run, daemon.create(image=IMAGE, **LEASE))
        page.serve(run)
        return timed(partial(page.launch, run, browser))[0] / 1000


def cold_start(setting: Setting) -> list[Result]:
    """KVM translates nothing, so there it has nothing to compare."""
    if setting.browser_stock.manifest["accel"] == "kvm":
        return []
    results = []
    for name, browser in (("Chromium", page.CHROMIUM), ("Firefox", page.FIREFOX)):
        result = Result(f"cold_{name.lower()}", f"Cold start of {name}", "with a 64 MiB translation cache", "s", 2)
        for _ in setting.rounds(1):
            small = setting.daemon(spares=0, translation_cache_mib=RELEASED_CACHE_MIB)
            result.add(time_launch(setting.daemon(spares=0), browser), time_launch(small, browser))
        results.append(result)
    return results
