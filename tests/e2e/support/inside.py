"""What the tests do inside a desktop."""

import base64
import io
import json
from pathlib import Path

from harness import wait_until
from PIL import Image


def picture(data):
    return Image.open(io.BytesIO(base64.b64decode(data) if isinstance(data, str) else data))


class Inside:
    def __init__(self, daemon, desktop):
        self.daemon = daemon
        self.id = desktop
        self.route = f"/v1/desktops/{desktop}"

    def shell(self, command, **body):
        return self.daemon.shell(self.id, command, **body)

    def put(self, path, content, **query):
        if self.daemon.workspace:
            query.setdefault("workspace", self.daemon.workspace)
        return self.daemon.http.put(f"{self.route}/files", content=content, params={"path": path, **query})

    def get(self, path, **query):
        return self.daemon.call("GET", f"{self.route}/files", path=path, **query)

    def act(self, *actions, screenshot=False, **body):
        answer = self.daemon.ok("POST", f"{self.route}/actions", {"actions": actions, "screenshot": screenshot, **body})
        assert [result["ok"] for result in answer["results"]] == [True] * len(actions), answer["results"]
        return answer

    def wait_for_text(self, path, text):
        try:
            wait_until(lambda: self.get(path).text == text, f"{path} has the text", seconds=30)
        finally:
            assert self.get(path).text == text

    def wait_for_window(self, title, seconds=120):
        # The pause leaves an emulated guest the time to start the program.
        command = "sleep 1; xdotool getactivewindow getwindowname || true"
        wait_until(lambda: title in self.shell(command), f"{title} has the focus", seconds=seconds)


class EventLog:
    """The input that a window covering the whole screen receives."""

    def __init__(self, inside):
        self.inside = inside
        self.seen = 0
        inside.put("/tmp/logger.py", Path(__file__).with_name("event_logger.py").read_bytes())
        inside.shell("python3 /tmp/logger.py >/tmp/events 2>&1 &")
        wait_until(lambda: "focus" in inside.get("/tmp/events").text, "the logger has the focus")

    def unseen(self):
        lines = self.inside.get("/tmp/events").text.split("\n")[:-1]
        return [event for event in map(json.loads, lines) if event["kind"] != "focus"][self.seen :]

    def take(self):
        """The events since the last call. A press of Pause marks their end."""
        self.inside.act({"action": "key", "text": "Pause"})
        wait_until(lambda: any((e["kind"], e["what"]) == ("key_up", "Pause") for e in self.unseen()), "all is logged")
        events = self.unseen()
        self.seen += len(events)
        return events[:-2]

    def of(self, *actions, **body):
        self.inside.act(*actions, **body)
        return self.take()
