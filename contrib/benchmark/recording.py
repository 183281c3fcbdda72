"""What recording adds to a step."""

from .daemon import Daemon
from .processes import BenchError, timed
from .results import Result
from .setting import Setting

STEPS = {
    "typing": ("A key and its settled picture", "actions", {"actions": [{"action": "type", "text": "x"}]}),
    "picture": ("A picture with no wait", "actions", {"actions": [], "settle": 0}),
    "exec": ("Exec of `true`", "exec", {"argv": ["true"]}),
}
BURST = 10


def time_steps(daemon: Daemon, desktop: str, route: str, body: object) -> float:
    """Back to back, so that each step pays for the writing of the one before."""
    path = f"/v1/desktops/{desktop}/{route}"
    return timed(lambda: [daemon.fetch("POST", path, body) for _ in range(BURST)])[0] / BURST


def overhead(setting: Setting) -> list[Result]:
    results = []
    with setting.daemon(spares=0) as daemon:
        for name, (title, route, body) in STEPS.items():
            result = Result(f"recorded_{name}", f"{title}, recorded", "not recorded", "ms", 1.05, ceiling=True)
            # Two machines differ by more than the target, so each round has a new pair, in the other order.
            for turn, _ in enumerate(setting.rounds(20)):
                order = (turn % 2 == 0, turn % 2 == 1)
                desktops = {records: daemon.create(record=records) for records in order}
                for desktop in desktops.values():
                    time_steps(daemon, desktop, route, body)
                times = {records: time_steps(daemon, desktop, route, body) for records, desktop in desktops.items()}
                episode = daemon.call("GET", f"/v1/desktops/{desktops[True]}")["episode"]
                recording = daemon.call("GET", f"/v1/episodes/{episode}")["recording"]
                if recording["steps"] != 1 + 2 * BURST:  # the first greeted it
                    raise BenchError(f"a recording lacks steps: {recording}")
                result.add(times[True], times[False])
                daemon.close(*desktops.values())
            results.append(result)
    return results
