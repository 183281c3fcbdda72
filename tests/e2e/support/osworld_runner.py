"""A runner in the manner of OSWorld's, for `deskd-osworld`. It prints what it sees, as JSON."""

import argparse
import json

from desktop_env.desktop_env import DesktopEnv

TERMINAL = 'application[name=lxterminal] terminal[st|focused="true"]'
TASK = {
    "id": "copy-the-token",
    "instruction": "Copy the file token to answer.",
    "config": [
        {"type": "upload_file", "parameters": {"files": [{"local_path": __file__, "path": "~/notes/runner.py"}]}},
        {"type": "execute", "parameters": {"command": "echo {SCREEN_WIDTH_HALF} $(date +%N) >token", "shell": True}},
    ],
    "evaluator": {
        "func": ["exact_match", "check_accessibility_tree"],
        "result": [
            {"type": "vm_command_line", "command": "cmp token answer && cut -c -3 answer", "shell": True},
            {"type": "accessibility_tree"},
        ],
        "expected": [
            {"type": "rule", "rules": {"expected": "640\n"}},
            {"type": "rule", "rules": [{"selectors": [TERMINAL]}]},
        ],
    },
}


class Subclass(DesktopEnv):
    def _get_obs(self):
        return super()._get_obs() | {"terminal": self.controller.get_terminal_output()}


parser = argparse.ArgumentParser()
parser.add_argument("--provider_name", choices=["vmware", "docker"])
parser.add_argument("--path_to_vm")
env = Subclass(**vars(parser.parse_args()), screen_size=(1280, 800), require_a11y_tree=False)
seen = {}
observation = env.reset(task_config=TASK)
token = env.controller.get_file("~/token")
seen["observation"] = [observation["screenshot"][1:4].decode(), observation["terminal"]]
seen["uploaded"] = env.controller.get_vm_directory_tree("/home/user/notes")
[copy] = env.fork()
copy.step("pyautogui.write('cp token answer\\n')", pause=0)
seen["scores"] = [copy.evaluate(), env.evaluate()]
copy.close()
env.controller.run_bash_script("rm token")
env.reset(task_config=TASK)
seen["is_set_up_once"] = env.controller.get_file("~/token") == token
try:
    env.reset(task_config=TASK | {"config": [{"type": "launch", "parameters": {"command": ["code"]}}]})
except Exception as error:
    seen["refusal"] = str(error)
env.close()
print(json.dumps(seen))
