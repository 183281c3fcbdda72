"""OSWorld's own package, without the gigabytes that its other evaluators import, on the image `default`."""

import json

import pytest
from harness import REPO
from sdk import program

WITHOUT_ITS_DEPENDENCIES = """
import importlib.machinery, unittest.mock

class Absent:
    def find_spec(self, name, path, target=None):
        frame = sys._getframe(1)
        while "importlib" in frame.f_code.co_filename:
            frame = frame.f_back
        if name == "cv2" or frame.f_globals["__name__"].startswith("desktop_env"):
            return importlib.machinery.ModuleSpec(name, self)

    def create_module(self, spec):
        return unittest.mock.MagicMock(__path__=[], __spec__=spec)

    def exec_module(self, module):
        pass

sys.meta_path.append(Absent())
"""
PYAUTOGUI = "import subprocess\ndef write(text): subprocess.run(['xdotool', 'type', text.replace('\\n', '\\r')])\n"


@pytest.mark.slow
def test_a_runner_takes_the_provider_and_a_task_is_set_up_once_forked_and_scored(team, tmp_path):
    desktop = team.create()
    team.shell(desktop, "cat >pyautogui.py", stdin=PYAUTOGUI)
    team.ok("POST", f"/v1/desktops/{desktop}/publish", {"name": "osworld"})
    team.close(desktop)
    runner = REPO / "tests/e2e/support/osworld_runner.py"
    source = f"""{WITHOUT_ITS_DEPENDENCIES}
from deskd._osworld_runner import main
os.chdir({str(tmp_path)!r})
sys.argv = ["deskd-osworld", "--network=none", "--record", {str(runner)!r}, "--provider_name=deskd"]
main()
"""
    with program(team, source) as process:
        output, complaints = process.communicate(timeout=600)
    assert process.returncode == 0, complaints
    assert json.loads(output.splitlines()[-1]) == {
        "observation": ["PNG", "user:~$"],
        "uploaded": {"type": "directory", "name": "notes", "children": [{"type": "file", "name": "runner.py"}]},
        "scores": [1, 0],
        "is_set_up_once": True,
        "refusal": 'the task needs "code", which the image "osworld" lacks',
    }
    assert [each["recorded"] for each in team.items("/v1/episodes") if each["reward"] is not None] == [True] * 2
    assert team.ids() == [] == team.ids("states")
    assert sorted(each["reward"] for each in team.items("/v1/episodes") if each["reward"] is not None) == [0, 1]
