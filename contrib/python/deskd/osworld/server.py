"""Answers what OSWorld asks of the server in its own disk, for an image that lacks it, through deskd's API."""

import logging
import posixpath
import re
import shlex
import tempfile
import threading
import time
from pathlib import Path
from typing import Any

import cv2  # type: ignore[import-not-found]
import flask
import numpy
from flask import request
from werkzeug.exceptions import BadRequest, NotFound
from werkzeug.serving import WSGIRequestHandler, make_server

from .. import DeskdError, Env, ExecResult, api, errors
from .._results import Json
from . import tree

COMMAND_SECONDS = 120
WINDOW_SECONDS = 1800
# How much longer an emulated desktop is given, for its commands and in the sleeps of a task's own scripts.
EMULATED_SLOWNESS = 10

LIST_FOLDER = """
import json, os, sys
def walk(path):
    if not os.path.isdir(path):
        return {"type": "file", "name": os.path.basename(path)}
    children = [walk(os.path.join(path, name)) for name in os.listdir(path)]
    return {"type": "directory", "name": os.path.basename(path), "children": children}
print(json.dumps(walk(sys.argv[1])))
"""

log = logging.getLogger("deskd")


class _Quiet(WSGIRequestHandler):
    def log(self, type: str, message: str, *arguments: Any) -> None:
        log.debug(message, *arguments)


def _outcome(result: ExecResult) -> Json:
    output, error = (re.sub("\r\n?", "\n", text) for text in (result.stdout, result.stderr))
    return {"status": "success", "output": output, "error": error, "returncode": result.exit_code}


class Server:
    def __init__(self, desktop: Env, is_emulated: bool) -> None:
        self.shows_hidden = False
        """Evaluators get all of the accessibility tree, and agents what is on the screen."""
        self.missing_programs: list[str] = []
        """That were asked for. OSWorld only logs such a failure."""
        self._desktop = desktop
        self._slowness = EMULATED_SLOWNESS if is_emulated else 1
        self._home = desktop.exec("echo ~", check=True).stdout.strip()
        self._frames: list[bytes] | None = None

        app = flask.Flask(__name__)
        app.register_error_handler(DeskdError, self._explain)
        for name, handler in vars(Server).items():
            if not name.startswith("_") and name not in ("close", "record"):
                for prefix in ("", "/setup"):
                    app.add_url_rule(f"{prefix}/{name}", prefix + name, handler.__get__(self), methods=["GET", "POST"])
        self._http = make_server("127.0.0.1", 0, app, threaded=True, request_handler=_Quiet)
        self.port = self._http.server_port
        threading.Thread(target=self._http.serve_forever, args=(0.05,), name="deskd osworld", daemon=True).start()

    def close(self) -> None:
        self._http.shutdown()
        self._http.server_close()

    def record(self, screenshot: bytes) -> None:
        if self._frames is not None:
            self._frames.append(screenshot)

    def _explain(self, error: DeskdError) -> tuple[Json, int]:
        answer = {"status": "error", "message": str(error), "error": str(error)}
        return answer, 404 if isinstance(error, errors.NotFound) else 500

    def _path(self, given: str) -> str:
        return posixpath.join(self._home, re.sub(r"^(~|\$HOME|\$\{HOME\})(/+|$)", "", given))

    def _argv(self, body: Json) -> list[str]:
        command = body["command"]
        if body.get("shell"):
            return ["/bin/sh", "-c", *([command] if isinstance(command, str) else command)]
        words = shlex.split(command) if isinstance(command, str) else command
        return [self._path(word) if word.startswith("~/") else word for word in words]

    def _run(self, *argv: str, seconds: float = COMMAND_SECONDS, **options: Any) -> ExecResult:
        result = self._desktop.exec(argv, timeout=seconds * self._slowness, **options)
        if result.timed_out:
            raise errors.CommandFailed(result)
        return result

    def _find_window(self, title: str) -> str | None:
        lines = self._run("wmctrl", "-l").stdout.splitlines()
        return next((line.split()[0] for line in lines if title.lower() in line.lower()), None)

    # Commands

    def execute(self) -> Json:
        argv = self._argv(request.get_json())
        # A task's script sleeps for as long as a program needs under KVM. An agent's action is left as it is.
        if request.path.startswith("/setup") and argv[0] in ("python", "python3") and argv[1:2] == ["-c"]:
            slower = f"import time; time.sleep = lambda s, f=time.sleep: f(min(s * {self._slowness}, s + 10))\n"
            argv[2] = slower + argv[2] if self._slowness > 1 and "pyautogui" in argv[2] else argv[2]
        result = self._run(*argv)
        if result.stderr == f"{argv[0]}: command not found\n":
            self.missing_programs.append(argv[0])
            raise errors.CommandFailed(result)
        if result.exit_code and request.path.startswith("/setup"):
            log.warning("a step of the task exited with %d: %.300s", result.exit_code, result.stderr.strip())
        return _outcome(result)

    def execute_with_verification(self) -> tuple[Json, int]:
        body = request.get_json()
        outcome, wanted = self.execute(), body.get("verification") or {}
        deadline = time.monotonic() + body.get("max_wait_time", 10)
        while ("window_exists" in wanted and not self._find_window(wanted["window_exists"])) or (
            "command_success" in wanted and self._run("/bin/sh", "-c", wanted["command_success"]).exit_code
        ):
            if time.monotonic() > deadline:
                return outcome | {"status": "verification_failed", "verification": "failed"}, 500
            time.sleep(body.get("check_interval", 1))
        return outcome | {"verification": "passed"}, 200

    def launch(self) -> str:
        argv = self._argv(request.get_json())
        if self._desktop.exec(argv, background=True).exit_code:
            self.missing_programs.append(argv[0])
            raise NotFound(f"{argv[0]} could not be run")
        return "launched"

    def run_python(self) -> Json:
        result = self._run("python3", "-", stdin=request.get_json()["code"], seconds=30)
        status, message = "error" if result.exit_code else "success", result.stdout + result.stderr
        return _outcome(result) | {"status": status, "message": message, "return_code": result.exit_code}

    def run_bash_script(self) -> Json:
        body = request.get_json()
        folder = self._path(body.get("working_dir") or "~")
        result = self._desktop.exec(f"exec 2>&1\n{body['script']}", cwd=folder, timeout=body.get("timeout", 100))
        return _outcome(result) | {"status": "error" if result.exit_code else "success"}

    # Files

    def file(self) -> bytes:
        return self._desktop.read_file(self._path(request.form["file_path"]))

    def upload(self) -> str:
        self._desktop.write_file(self._path(request.form["file_path"]), request.files["file_data"].read())
        return "uploaded"

    def list_directory(self) -> str:
        path = request.get_json()["path"]
        if self._run("test", "-d", path).exit_code:
            raise BadRequest(f"{path} is not a folder")
        return f'{{"directory_tree": {self._run("python3", "-c", LIST_FOLDER, path, check=True).stdout}}}'

    def desktop_path(self) -> Json:
        return {"desktop_path": self._path("Desktop")}

    def wallpaper(self) -> bytes:
        setting = self._run("gsettings", "get", "org.gnome.desktop.background", "picture-uri", check=True).stdout
        return self._desktop.read_file(setting.strip().strip("'").removeprefix("file://"))

    def change_wallpaper(self) -> str:
        path = self._path(request.get_json()["path"])
        self._run("gsettings", "set", "org.gnome.desktop.background", "picture-uri", f"file://{path}", check=True)
        self._run("pcmanfm", f"--set-wallpaper={path}")
        return "changed"

    # Windows

    def open_file(self) -> str:
        given = request.get_json()["path"]
        is_file = not self._run("test", "-e", self._path(given)).exit_code
        if self._desktop.exec(["xdg-open", self._path(given)] if is_file else [given], background=True).exit_code:
            raise NotFound(f"there is no file or program {given}")
        deadline = time.monotonic() + WINDOW_SECONDS
        while not (window := self._find_window(Path(given).stem)):
            if time.monotonic() > deadline:
                raise NotFound(f"no window has opened for {given}")
            time.sleep(1)
        self._run("wmctrl", "-i", "-a", window)
        return "opened"

    def _tell_window(self, order: str) -> str:
        body = request.get_json()
        options = ["-x"] * bool(body.get("by_class")) + ["-F"] * bool(body.get("strict"))
        for name in dict.fromkeys([body["window_name"], body["window_name"].replace("Google Chrome", "Chromium")]):
            if not self._run("wmctrl", *options, order, name).exit_code:
                break
        return "done"

    def activate_window(self) -> str:
        return self._tell_window("-a")

    def close_window(self) -> str:
        return self._tell_window("-c")

    def window_size(self) -> Json:
        for line in self._run("wmctrl", "-lGx").stdout.splitlines():
            _, _, _, _, width, height, classes, *_ = line.split()
            if request.form["app_class_name"].lower() in classes.lower().split("."):
                return {"width": int(width), "height": int(height)}
        raise NotFound("no window has that class")

    # The screen

    def screenshot(self) -> flask.Response:
        return flask.Response(bytes(self._desktop.screenshot()), mimetype="image/png")

    def screen_size(self) -> Json:
        width, height = self._run("xdotool", "getdisplaygeometry", check=True).stdout.split()
        return {"width": int(width), "height": int(height)}

    def cursor_position(self) -> list[int]:
        [result] = self._desktop.step({"action": "cursor_position"}, screenshot=False).results
        return [result["x"], result["y"]]

    def accessibility(self) -> Json:
        """A limit cuts off the deepest nodes, which are what an evaluator looks for. So it gets less, but whole."""
        scopes: list[api.AccessibilityOptions] = [{"window": "all", "full": True}, {"window": "all"}, {}]
        for scope in scopes if self.shows_hidden else scopes[1:2]:
            read = self._desktop.accessibility(**scope | {"timeout": 30 * self._slowness})
            if not read["truncated"]:
                break
            log.warning("the accessibility tree of %s is not whole with %s", self._desktop.id, scope)
        return {"AT": tree.as_xml(read)}

    def terminal(self) -> Json:
        """OSWorld also asks this before each set-up, to see whether the server is up."""
        text = None
        if "terminal" in self._run("sh", "-c", "cat /proc/$(xdotool getactivewindow getwindowpid)/comm").stdout:
            nodes = tree.nodes(self._desktop.accessibility(timeout=30 * self._slowness))
            text = next((node["value"] for node in nodes if node["role"] == "terminal"), None)
        return {"status": "success", "output": text and text.rstrip()}

    def start_recording(self) -> Json:
        """The film has the pictures that the agent was given, a second each, so it costs the desktop nothing."""
        self._frames = [self._desktop.screenshot()]
        return {"status": "success"}

    def end_recording(self) -> bytes:
        frames, self._frames = self._frames, None
        if not frames:
            raise BadRequest("no recording has begun")
        size = self._desktop.record["screen"]["width"], self._desktop.record["screen"]["height"]
        with tempfile.NamedTemporaryFile(suffix=".mp4") as file:
            film = cv2.VideoWriter(file.name, cv2.VideoWriter_fourcc(*"mp4v"), 1, size)
            for frame in frames:
                film.write(cv2.resize(cv2.imdecode(numpy.frombuffer(frame, numpy.uint8), cv2.IMREAD_COLOR), size))
            film.release()
            return file.read()
