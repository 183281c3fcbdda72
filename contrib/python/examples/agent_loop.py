"""An agent's loop: look, act, and be scored. The policy is a script; put your model in its place."""

from typing import Any

import deskd

SCRIPT: list[dict[str, Any]] = [
    {"action": "left_click", "coordinate": [640, 400]},
    {"action": "type", "text": "echo Buy more coffee >note.txt"},
    {"action": "key", "text": "Return"},
]
CHECKER = "echo Buy more coffee | cmp -s - ~user/note.txt && echo 1 || echo 0"


def policy(screen: deskd.Screenshot, turn: int) -> dict[str, Any] | None:
    """A model would be sent `screen.base64`, and its action returned unchanged."""
    return SCRIPT[turn] if turn < len(SCRIPT) else None


with deskd.Client() as client, client.create(ttl=600) as env:
    screen, turn = env.screenshot(), 0
    while action := policy(screen, turn):
        screen, turn = env.step(action).screenshot, turn + 1
    screen.save("screen.png")
    verdict = env.verify(CHECKER, files=["note.txt"])
    print(f"reward {verdict['reward']} after {turn} actions; the last screen is in screen.png")
