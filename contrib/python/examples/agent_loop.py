"""An agent's loop: look, act, and be scored. The policy is a script; put your model in its place."""

from typing import Any

import deskd

SCRIPT: list[dict[str, Any]] = [
    {"action": "type", "text": "Buy more coffee"},
    {"action": "key", "text": "ctrl+s"},
]
SETUP = "touch note.txt; mousepad note.txt >/dev/null 2>&1 & xdotool search --sync --onlyvisible --name note.txt"
CHECKER = "grep -c 'Buy more coffee' ~user/note.txt || true"


def policy(screen: deskd.Screenshot, turn: int) -> dict[str, Any] | None:
    """A model would be sent `screen.base64`, and its action returned unchanged."""
    return SCRIPT[turn] if turn < len(SCRIPT) else None


with deskd.Client() as client, client.create(ttl=600) as env:
    env.exec(SETUP, check=True)
    screen, turn = env.screenshot(), 0
    while action := policy(screen, turn):
        screen, turn = env.step(action).screenshot, turn + 1
    screen.save("screen.png")
    print(f"reward {env.verify(CHECKER)['reward']} after {turn} actions; the last screen is in screen.png")
