"""The pages in this host's Chromium, which stands in for a desktop's: that takes minutes to start."""

import functools
import http.server
import importlib.resources
import subprocess
import threading
from types import SimpleNamespace

import gymnasium
import pytest
from harness import wait_until
from sdk import connect, deskd

from deskd.gym import Kind, action  # isort: skip
from deskd.miniwob import TASKS, MiniWoB  # isort: skip

WAIT = {"action": "wait", "duration": 0}
CLICK = (
    "[...document.querySelectorAll('button')].find((it) => core.getUtterance().includes(`\"${it.innerText}\"`)).click()"
)


@pytest.fixture
def browser(tmp_path, monkeypatch):
    pages = functools.partial(
        http.server.SimpleHTTPRequestHandler, directory=importlib.resources.files("miniwob") / "html"
    )
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), pages) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        rules = f"--host-resolver-rules=MAP localhost:8000 127.0.0.1:{server.server_port}, MAP *.* ~NOTFOUND"
        rules += ", EXCLUDE 127.0.0.1"
        options = ["--headless", "--no-sandbox", "--disable-gpu", "--remote-debugging-port=0", rules]
        with subprocess.Popen(["chromium", *options, f"--user-data-dir={tmp_path}", "about:blank"]) as chromium:
            try:
                note = tmp_path / "DevToolsActivePort"
                port = wait_until(lambda: note.exists() and note.read_text(), "Chromium listens").split()[0]
                tunnel = SimpleNamespace(port=int(port), url=f"http://127.0.0.1:{port}", close=lambda: None)
                monkeypatch.setattr(deskd.Env, "tunnel", lambda env, port: tunnel)
                yield
            finally:
                chromium.terminate()
                server.shutdown()


def test_a_page_is_seeded_and_only_its_first_ending_counts(daemon, browser):
    assert len(TASKS) >= 128 and "flight.AA" in TASKS
    with pytest.raises(ValueError, match="Did you mean click-button"):
        MiniWoB("click-buton")
    with (
        connect(daemon) as client,
        gymnasium.make("deskd/click-button-v1", image="default", client=client, settle=0) as env,
    ):
        page = env.unwrapped.evaluate
        first, _ = env.reset(seed=7)
        problem = page("document.getElementById('wrap').innerText")
        assert first["instruction"].startswith("Click on the") and first["screenshot"].shape == (210, 160, 3)
        assert env.step(WAIT)[1:4] == (0, False, False)
        page(CLICK)
        assert env.step(WAIT)[1:4] == (1, True, False)

        env.reset(seed=7)
        assert page("document.getElementById('wrap').innerText") == problem
        page(f"core.endEpisode(-0.5); core.cover_div.click(); {CLICK}")
        assert env.step(WAIT)[1:3] == (-0.5, True)

        env.reset(seed=8)
        assert page("document.getElementById('wrap').innerText") != problem
        assert env.step(action(Kind.DONE))[1:3] == (-1, True)
        assert [episode["reward"] for episode in client.episodes()] == [1, -0.5, -1]
