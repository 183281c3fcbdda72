"""Inspect's own command, which finds the sandbox through the installed package's entry point."""

import json
import shutil
import signal
import subprocess
import sys

import pytest
from harness import REPO, wait_until
from sdk import PACKAGE, environment


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inspect")
    offline = ["--quiet", "--no-index", "--no-build-isolation", "--no-deps", "--root-user-action=ignore"]
    subprocess.run([sys.executable, "-m", "pip", "install", *offline, "--target", folder / "site", PACKAGE], check=True)
    shutil.copy(REPO / "tests/e2e/support/inspect_tasks.py", folder)
    return folder


def evaluation(daemon, folder, name):
    inspect = ["env", "--default-signal", sys.executable, "-m", "inspect_ai._cli.main"]
    options = ["--display=plain", "--log-format=json", f"--log-dir={name}"]
    variables = environment(daemon, PYTHONPATH=str(folder / "site"), XDG_DATA_HOME=str(folder))
    return subprocess.Popen([*inspect, "eval", f"inspect_tasks.py@{name}", *options], cwd=folder, env=variables)


def test_the_computer_tool_works_with_a_mock_model(daemon, folder):
    assert evaluation(daemon, folder, "drive").wait(300) == 0
    [log] = (json.loads(path.read_text()) for path in folder.glob("drive/*.json"))
    assert log["status"] == "success", log["error"]["traceback"]
    assert log["results"]["scores"][0]["metrics"]["accuracy"]["value"] == 1 and daemon.ids() == []
    assert daemon.items("/v1/episodes")[-1]["recorded"]


@pytest.mark.parametrize("number", [signal.SIGINT, pytest.param(signal.SIGTERM, marks=pytest.mark.slow)])
def test_an_interrupted_evaluation_leaves_no_desktop(daemon, folder, number):
    with evaluation(daemon, folder, "hang") as process:
        try:
            wait_until(lambda: len(daemon.ids()) == 2, "both samples have a desktop", seconds=180)
        finally:
            process.send_signal(number)
        process.wait(120)
    assert daemon.ids() == []
