import subprocess
import sys

import numpy
import pytest
from gymnasium.error import ResetNeeded
from gymnasium.utils.env_checker import check_env
from sdk import connect, environment

from deskd.gym import Env, Kind, VectorEnv, action  # isort: skip

CHECKER = {"command": "echo 42 | cmp -s - ~user/answer && echo 1 || echo 0", "range": [0, 1]}
DONE = action(Kind.DONE)


def test_import_deskd_brings_in_none_of_the_extras(daemon):
    source = "import deskd, sys; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", source], env=environment(daemon), text=True).split()
    assert not {"numpy", "PIL", "gymnasium", "inspect_ai", "desktop_env", "pydantic", "deskd.gym"} & set(modules)


@pytest.mark.slow
def test_an_env_passes_check_env(daemon, desktop):
    with (
        connect(daemon) as client,
        Env(client.get(desktop).save(), CHECKER, instruction="Wait", width=320, settle=60, max_steps=3) as env,
    ):
        check_env(env, skip_render_check=True)


def test_an_envs_branches_go_on_as_a_vector(daemon):
    with connect(daemon) as client:
        with client.create() as first:
            state = first.save()
        env = Env(state, CHECKER, instruction="Write 42 in answer", width=320, settle=60, max_steps=3, record=True)
        assert env.reset()[0] in env.observation_space
        observation, reward, terminated, truncated, info = env.step(action(Kind.TYPE, text="echo 4"))
        assert observation["screenshot"].shape == (200, 320, 3) and (reward, terminated, truncated) == (0, False, False)
        vector = VectorEnv(env.branch(3))
        right = ["pyautogui.write('2 >answer\\n')", DONE]
        wrong = [
            {"action": "type", "text": "3 >answer\n"},
            {"name": "computer_use", "arguments": '{"action": "terminate"}'},
        ]
        observations, rewards, terminations, _, infos = vector.step(
            [right, wrong, [action(Kind.KEY, text="nosuch"), DONE]]
        )
        assert observations in vector.observation_space
        assert (list(rewards), list(terminations)) == ([1, 0, False], [True, True, False])
        assert "nosuch" in infos["error"][2] and list(infos["_error"]) == [False, False, True]

        waits = {"kind": numpy.zeros(3, int), "point": numpy.zeros((3, 2), int), "text": ("",) * 3}
        _, _, terminations, truncations, _ = vector.step(waits)
        assert (list(terminations), list(truncations)) == ([False] * 3, [False, False, True])
        vector.close()
        assert daemon.ids() == [env.desktop.id]
        assert sorted(each["reward"] for each in client.episodes() if each["reward"] is not None)[-2:] == [0, 1]
        assert client.episodes()[-1]["recorded"]

        env.desktop.close()
        _, reward, terminated, truncated, info = env.step(DONE)
        assert (reward, terminated, truncated, info["invalid_cause"]) == (0, False, True, "host")
        with pytest.raises(ResetNeeded):
            env.step(DONE)


@pytest.mark.parametrize("wrecking", ["systemctl stop deskd-xorg", "busybox poweroff -f"], ids=["display", "power"])
def test_a_policy_that_wrecks_its_desktop_gets_the_lowest_reward(daemon, wrecking):
    with connect(daemon) as client, Env("default", "echo 1", lowest_reward=-3, settle=1, client=client) as env:
        env.reset()
        env.desktop.exec(f"sleep 0.2; {wrecking}", user="root", background=True)
        _, reward, terminated, _, info = env.step([{"action": "wait", "duration": 5}, DONE])
        assert (reward, terminated, info["invalid_cause"]) == (-3, True, "guest")
