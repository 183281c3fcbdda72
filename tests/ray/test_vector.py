"""The Gymnasium environments across the nodes."""

import os
import signal

import deskd.ray
import gymnasium
import pytest
from deskd.gym import Env, Kind, action
from gymnasium.utils.env_checker import check_env
from harness import wait_until

import deskd

CHECKER = "echo 42 | cmp -s - ~user/answer && echo 1 || echo 0"
WAIT, DONE = action(Kind.WAIT), action(Kind.DONE)


def make():
    def setup(desktop, generator):
        return f"problem {generator.integers(10**9)}"

    return Env("default", CHECKER, setup=setup, lowest_reward=-1, width=320, settle=60)


def test_an_env_passes_check_env_and_branches_on_its_node(nodes):
    with deskd.ray.Pool() as pool:
        env = pool.env(make, slots=3)
        check_env(env, skip_render_check=True)
        env.reset()
        env.step(action(Kind.TYPE, text="echo 4"))
        with pytest.raises(deskd.ray.OutOfSlots):
            env.branch(3)
        copies = deskd.gym.VectorEnv(env.branch(2))
        assert [len(node.daemon.ids()) for node in nodes] == [3 * (node.id == env.node) for node in nodes]
        env.close()
        endings = [[action(Kind.TYPE, text=f"{digit} >answer\n"), DONE] for digit in (1, 2)]
        assert list(copies.step(endings)[1]) == [0, 1]
    assert [node.daemon.ids() for node in nodes] == [[], []] and pool.losses == []


@pytest.mark.parametrize("victim", ["raylet", "deskd"])
def test_a_lost_node_truncates_its_members_which_begin_the_same_episodes_elsewhere(nodes, victim):
    with deskd.ray.Pool(lease=15) as pool:
        envs = pool.vector_env([make] * 3)
        assert isinstance(envs, gymnasium.vector.VectorEnv)
        envs.reset(seed=1)
        envs.step([DONE] * 3)
        problems = envs.step([WAIT] * 3)[0]["instruction"]
        lost = [env.node == nodes[1].id for env in envs.envs]
        assert any(lost) and not all(lost) and len(set(problems)) == 3

        if victim == "deskd":
            nodes[1].daemon.kill()
        else:
            nodes[1].kill_process("raylet/raylet\0")
            wait_until(lambda: not nodes[1].daemon.ids(), "its desktops have closed")
        observations, rewards, terminations, truncations, infos = envs.step([WAIT] * 3)
        assert observations in envs.observation_space and not any(terminations)
        assert list(truncations) == lost == [cause == "host" for cause in infos["invalid_cause"]]
        assert list(rewards) == [-each for each in lost] and len(pool.losses) == sum(lost)

        observations, _, _, truncations, _ = envs.step([WAIT] * 3)
        assert observations["instruction"] == problems and not any(truncations)
        assert {env.node for env in envs.envs} == {nodes[0].id}
        _, rewards, terminations, _, _ = envs.step([[action(Kind.TYPE, text="echo 42 >answer\n"), DONE]] * 3)
        assert list(rewards) == [1] * 3 and all(terminations)
        assert not set(envs.step([WAIT] * 3)[0]["instruction"]) & set(problems)


def test_an_episode_that_is_lost_too_often_gives_way_to_another(nodes):
    class Fatal(gymnasium.Wrapper):
        def step(self, action):
            if action == "raise":
                raise KeyError("the user's own")
            os.kill(os.getpid(), signal.SIGKILL)

    with deskd.ray.Pool(retries=1) as pool, pool.env(lambda: Fatal(make())) as env:
        problems = [env.reset(seed=7)[0]["instruction"]]
        with pytest.raises(KeyError, match="own"):
            env.step("raise")
        for _ in range(2):
            assert env.step(WAIT)[4]["invalid_cause"] == "host"
            with pytest.raises(gymnasium.error.ResetNeeded):
                env.step(WAIT)
            problems.append(env.reset()[0]["instruction"])
    assert problems[0] == problems[1] != problems[2]
    assert [loss["retried"] for loss in pool.losses] == [True, False]


def test_the_users_own_ttl_is_no_loss_and_a_dead_qemu_is(nodes):
    with deskd.ray.Pool() as pool, pool.env(make) as env:
        [daemon] = [node.daemon for node in nodes if node.id == env.node]
        problems = [env.reset(seed=7)[0]["instruction"]]
        os.kill(*daemon.machine_pids(), signal.SIGKILL)
        wait_until(lambda: not daemon.ids(), "its desktop has closed")
        assert env.step(WAIT)[3] and len(pool.losses) == 1
        assert [env.reset()[0]["instruction"]] == problems

        brief = pool.env(lambda: Env("default", CHECKER, setup=lambda _, rng: str(rng.random()), settle=0, ttl=8))
        env.close()
        first = brief.reset(seed=7)[0]["instruction"]
        wait_until(lambda: not any(node.daemon.ids() for node in nodes), "its ttl has run out")
        assert brief.step(WAIT)[3] and len(pool.losses) == 1
        assert brief.reset()[0]["instruction"] != first


def test_environments_that_do_not_fit_or_cannot_be_made_are_refused_whole(nodes):
    with deskd.ray.Pool(wait=10) as pool:
        with pytest.raises(ValueError, match="room for 2 environments with slots=2, not for 3"):
            pool.vector_env([make] * 3, slots=2)
        with pytest.raises(TypeError, match="must make a Gymnasium environment"):
            pool.vector_env([make, lambda: 3], slots=3)
        pool.vector_env([make] * 2, slots=3)
        with pytest.raises(deskd.ray.HostLost, match="no node has had 1 of its slots free"):
            pool.env(make)
