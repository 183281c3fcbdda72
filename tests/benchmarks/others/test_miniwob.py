import json
import re
from concurrent.futures import ThreadPoolExecutor

import gymnasium
import numpy
import pytest
from deskd.gym import Kind, VectorEnv, action
from deskd.miniwob import TASKS, MiniWoB
from gymnasium.utils.env_checker import check_env
from PIL import Image

NOTHING = {"action": "wait", "duration": 0}
# Their pictures follow the clock.
MOVING = {"stock-market"}
# The terminal's cursor blinks. Chromium shades the cube, which the page styles anew all the time, in one of two ways.
UNEVEN = {*MOVING, "terminal", "drag-cube"}


def make(task):
    return MiniWoB(task, settle=60)


def place(env, selector, text=None):
    """The middle of the first element that has this text."""
    return env.evaluate(f"""(() => {{
        const it = [...document.querySelectorAll({json.dumps(selector)})]
            .find((each) => [null, each.textContent.trim()].includes({json.dumps(text)}));
        const box = it.getBoundingClientRect();
        return [Math.round(box.x + box.width / 2), Math.round(box.y + box.height / 2)];
    }})()""")


def click(env, selector, text=None):
    return action(Kind.CLICK, place(env, selector, text))


def fill(env, selector, text):
    return [click(env, selector), action(Kind.TYPE, text=text)]


def drag(env, source, target):
    return [action(Kind.MOVE, place(env, source)), action(Kind.DRAG, place(env, target))]


def named_boxes(env, said):
    names = said.removeprefix("Select ").removesuffix(" and click Submit.").split(", ")
    return [click(env, "label", name) for name in names if name != "nothing"]


def submit(env):
    return click(env, "#subbtn")


# Each takes the environment, the instruction and the words in quotes, and gives actions of the mouse and keyboard.
POLICIES = {
    "click-test": lambda env, said, quoted: [submit(env)],
    "click-button": lambda env, said, quoted: [click(env, "button", quoted[0])],
    "click-link": lambda env, said, quoted: [click(env, ".alink", quoted[0])],
    "click-dialog": lambda env, said, quoted: [click(env, ".ui-dialog-titlebar-close")],
    "click-checkboxes": lambda env, said, quoted: [named_boxes(env, said), submit(env)],
    "click-tab": lambda env, said, quoted: [click(env, "a", re.search(r"Tab #\d", said)[0])],
    "focus-text": lambda env, said, quoted: [click(env, "#tt")],
    "enter-text": lambda env, said, quoted: [fill(env, "#tt", quoted[0]), submit(env)],
    "enter-password": lambda env, said, quoted: [
        fill(env, "#password", quoted[0]),
        fill(env, "#verify", quoted[0]),
        submit(env),
    ],
    "login-user": lambda env, said, quoted: [
        fill(env, "#username", quoted[0]),
        action(Kind.KEY, text="Tab"),
        action(Kind.TYPE, text=quoted[1]),
        submit(env),
    ],
    "copy-paste": lambda env, said, quoted: [
        click(env, "#to-copy"),
        action(Kind.KEY, text="ctrl+a ctrl+c"),
        click(env, "#answer-input"),
        action(Kind.KEY, text="ctrl+v"),
        submit(env),
    ],
    "drag-box": lambda env, said, quoted: [drag(env, "#draggableSmall", "#draggableLarge"), submit(env)],
}


@pytest.mark.parametrize("task", POLICIES)
def test_a_script_solves_it_by_mouse_and_keyboard(task):
    with make(task) as env:
        said = env.reset(seed=1)[0]["instruction"]
        _, reward, terminated, _, info = env.step(POLICIES[task](env, said, re.findall(r'"(.*?)"', said)))
        assert (reward, terminated) == (1, True), (said, info)


def test_it_passes_check_env_and_branches():
    with gymnasium.make("deskd/enter-text-v1", settle=60) as wrapped:
        env = wrapped.unwrapped
        check_env(env, skip_render_check=True)
        [word] = re.findall(r'"(.*?)"', env.reset(seed=2)[0]["instruction"])
        env.step(fill(env, "#tt", word[:2]))
        x, y = place(env, "#subbtn")
        geminis = {"name": "click", "args": {"x": x * 1000 // 160, "y": y * 1000 // 210}}
        vector = VectorEnv(env.branch(2))
        _, rewards, terminations, _, _ = vector.step([[action(Kind.TYPE, text=word[2:]), geminis], submit(env)])
        vector.close()
        assert (list(rewards), list(terminations)) == ([1, -1], [True, True])


def test_a_restart_of_deskd_costs_no_reward(daemon):
    with make("click-test") as env:
        env.reset(seed=0)
        solution = submit(env)
        daemon.stop()
        daemon.start()
        assert env.step(solution)[1:3] == (1, True)


def test_no_key_leads_to_a_terminal_or_the_developer_tools_and_leaving_the_page_loses():
    with make("click-test") as env:
        env.reset(seed=0)
        for keys in ("ctrl+alt+t", "F12", "Escape", "ctrl+shift+j", "Escape"):  # Escape closes the browser's refusal.
            assert not env.step(action(Kind.KEY, text=keys))[2]
        assert "devtools" not in env.desktop.exec("curl -s localhost:9222/json | grep '\"url\"'").stdout
        assert env.desktop.exec(["pgrep", "lxterminal"]).exit_code == 1
        assert env.step(action(Kind.KEY, text="F5"))[1:3] == (-1, True)
        env.reset(seed=0)
        assert env.step(action(Kind.KEY, text="ctrl+w"))[1:3] == (-1, True)


def visit_all(order):
    """A new desktop takes 10 s under emulation, so one opens the pages in turn, as a reset would open each."""
    seen = {}
    with make("click-test") as host:
        host.reset()
        for task in order:
            env = make(task)
            env._desktop, env._page = host.desktop, host._page
            instruction = env._begin(5, {})
            observation = env._observe(env.desktop.screenshot(settle=0.5 if task in MOVING else 20), instruction)
            has_ended_early = env._has_ended()
            env.evaluate("core.endEpisode(0.25)")
            seen[task] = observation, not has_ended_early and env._has_ended() and env._reward
            print(task, flush=True)
    return seen


def test_every_task_begins_is_seeded_and_gives_its_reward(tmp_path):
    with ThreadPoolExecutor(2) as threads:
        one, other = threads.map(visit_all, (list(TASKS), list(TASKS)[::-1]))
    faults = []
    for task in TASKS:
        (first, reward), (second, _) = one[task], other[task]
        found = {
            "instruction": not first["instruction"] or first["instruction"] != second["instruction"],
            "blank picture": first["screenshot"].std() == 0,
            "another picture": task not in UNEVEN and not numpy.array_equal(first["screenshot"], second["screenshot"]),
            "reward": reward != 0.25,
        }
        faults += [f"{task}: {name}" for name, is_so in found.items() if is_so]
        if found["another picture"]:
            Image.fromarray(numpy.hstack([first["screenshot"], second["screenshot"]])).save(tmp_path / f"{task}.png")
    assert faults == [], f"the pictures are in {tmp_path}"
