"""A stand-in for deskd that serves recordings which would take real desktops hours to make."""

import hashlib
import io
import json
import socketserver
import subprocess
import threading
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qsl, urlsplit

from harness import BUILD
from PIL import Image

RUN = "r-0123456789ab"
AT = "2026-01-01T00:00:00.000Z"


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = -1

    def do_GET(self):
        url = urlsplit(self.path)
        self.server.before(url.path)
        try:
            status, answer = 200, self.server.answer(url.path, dict(parse_qsl(url.query)))
        except KeyError:
            status, answer = 404, {"code": "not_found", "message": f"there is no {url.path}.", "details": {}}
        body = answer if isinstance(answer, bytes) else json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


class CannedRecordings(socketserver.ThreadingUnixStreamServer):
    """All its episodes are of the run RUN. `before` is called with each request's path."""

    daemon_threads = True
    workspace = None

    def __init__(self, path):
        super().__init__(str(path), Handler)
        self.path = path
        self.episodes, self.steps, self.pictures = {}, {}, {}
        self.page_size = 2
        self.run_status = "finished"
        self.before = lambda path: None
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()

    def deskctl(self, *arguments, **options):
        command = [BUILD / "deskctl", "--socket", self.path, *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, timeout=300, **options)

    def picture(self, width, extension="png"):
        """The path of one that is known by its width."""
        file = io.BytesIO()
        Image.new("RGB", (width, 1)).save(file, {"png": "PNG", "jpg": "JPEG"}[extension])
        path = f"/v1/episodes/1/pictures/{hashlib.sha256(file.getvalue()).hexdigest()[:32]}.{extension}"
        self.pictures[path] = file.getvalue()
        return path

    def add(self, steps=(), status="complete", final=None, **fields):
        """Returns its id. Each step has the members in which it differs from a plain command."""
        id = len(self.episodes) + 1
        plain = {"episode": id, "at": AT, "ended_at": AT, "kind": "exec", "operation": "exec", "by": "client"}
        plain |= {"request": {"command": "true"}, "result": {"exit_code": 0}, "pointer": []}
        plain |= dict.fromkeys(("observation", "screenshot", "screen"))
        self.steps[id] = [plain | {"number": number} | step for number, step in enumerate(steps, 1)]
        recording = status and {"status": status, "steps": len(self.steps[id]), "final_screenshot": final}
        self.episodes[id] = {"id": id, "desktop": "d-0123456789ab", "run": RUN, "task": "note", "recording": recording}
        self.episodes[id] |= {"valid": True, **dict.fromkeys(("reward", "invalid_cause", "parent")), **fields}
        return id

    def _inherited(self, id):
        parent = self.episodes[id]["parent"]
        if not parent or parent["episode"] not in self.episodes:
            return []
        return self._inherited(parent["episode"]) + self.steps[parent["episode"]][: parent["step"]]

    def _page(self, items, query):
        start = int(query.get("after", 0))
        end = start + self.page_size
        return {"items": items[start:end], "next": str(end) if end < len(items) else None}

    def answer(self, path, query):
        match path.split("/")[2:]:
            case ["runs", id] if id == RUN:
                names = {episode["task"] for episode in self.episodes.values()} - {None}
                return {"id": RUN, "status": self.run_status, "tasks": [{"name": name} for name in names]}
            case ["episodes"]:
                return self._page([{"id": id} for id in self.episodes], query)
            case ["episodes", id]:
                return self.episodes[int(id)]
            case ["episodes", id, "steps"]:
                before = self._inherited(int(id)) if query["inherited"] == "true" else []
                return self._page(before + self.steps[int(id)], query)
        return self.pictures[path]
