"""A pool on two nodes that stay well."""

import concurrent.futures
import os
import pickle
import subprocess
import sys
import time

import deskd.gym
import deskd.ray
import pytest
import ray
from cluster import SLOTS, living_nodes
from harness import wait_until

import deskd


def here():
    return ray.get_runtime_context().get_node_id()


def test_episodes_use_both_nodes_and_their_cost_adds_up(nodes):
    def double(desktop, number):
        return here(), int(desktop.exec(f"echo $((2 * {number}))", check=True).stdout)

    assert ray.cluster_resources()["desktops"] == 2 * SLOTS
    with deskd.ray.Pool() as pool:
        places, results = zip(*pool.map(double, range(16)), strict=True)
        assert [node.daemon.ids() for node in nodes] == [[], []]
        assert pool.submit(double, ray.put(21)).result()[1] == 42
    assert results == tuple(range(0, 32, 2)) and set(places) == {node.id for node in nodes}
    cost = pool.cost()
    assert {id: each["amount_micros"] for id, each in cost["nodes"].items()} == {n.id: n.spent(pool) for n in nodes}
    assert cost["amount_micros"] == sum(node.spent(pool) for node in nodes) > 0
    assert cost["complete"] and pool.losses == []
    with pytest.raises(RuntimeError, match="closed"):
        pool.submit(double, 1)


def test_forks_stay_on_their_node_within_the_slots_that_ray_set_aside(nodes):
    def branch(desktop, _):
        copies = desktop.fork(2, wait=0)
        with pytest.raises(deskd.ray.OutOfSlots, match="slots=4"):
            deskd.Client().create()
        copies.pop().close()
        copies += copies[0].fork(2, close_parent=True, wait=0)
        return here(), [each.id for each in (desktop, *copies)]

    with deskd.ray.Pool() as pool:
        for place, ids in pool.map(branch, range(3), slots=SLOTS):
            [node] = [node for node in nodes if node.id == place]
            assert [node.causes()[id] for id in ids] == [None] * 4


def test_a_client_with_other_settings_is_counted_in_the_nodes_workspace_and_refused_elsewhere(nodes):
    def start(desktop, sockets):
        for settings in ({"workspace": "other"}, {"socket": sockets[here()]}):
            with pytest.raises(ValueError, match="only in its node's own deskd and workspace"):
                deskd.Client(**settings).create()
        client = deskd.Client(workspace="default")
        second = client.create()
        with pytest.raises(deskd.ray.OutOfSlots):
            client.create()
        return second.record["labels"]["ray.pool"], second.record["ttl"]

    others = [node.daemon.new_workspace("other") for node in nodes]
    sockets = {node.id: str(other.daemon.socket) for node, other in zip(nodes, reversed(nodes), strict=True)}
    with deskd.ray.Pool() as pool:
        assert pool.submit(start, sockets, slots=2).result() == (pool.id, 60)
        assert [node.daemon.ids() for node in nodes] == [other.ids() for other in others] == [[], []]


def test_a_users_exception_is_raised_once_and_is_no_loss(nodes):
    def fail(desktop, how):
        if how == "own":
            raise ConnectionError("the policy is down")
        if how == "closed":
            desktop.close()
            desktop.exec("true")
        if how == "ray":
            ray.get(ray.remote(max_retries=0, num_cpus=0)(lambda: os._exit(1)).remote())
        desktop.exec("exit 3", check=True)

    before = sum(len(node.causes()) for node in nodes)
    kinds = {"own": ConnectionError, "closed": deskd.EnvGone, "command": deskd.CommandFailed}
    with deskd.ray.Pool() as pool:
        for how, kind in (kinds | {"ray": ray.exceptions.RayTaskError}).items():
            with pytest.raises(kind):
                pool.submit(fail, how).result()
        with pytest.raises(deskd.NotFound, match='no living node of the pool has image "nosuch"'):
            pool.submit(fail, "own", source="nosuch").result()
        with pytest.raises(ray.exceptions.RayTaskError, match="No module named"):
            pool.submit(living_nodes).result()
        with pytest.raises(deskd.InvalidRequest, match="colour"):
            pool.submit(fail, "own", colour="red").result()
    assert pool.losses == [] and sum(len(node.causes()) for node in nodes) == before + 4


def test_a_node_at_its_spend_cap_is_passed_over_and_the_error_comes_once_all_are(nodes):
    def make():
        return deskd.gym.Env("default", "echo 1", settle=0)

    try:
        with deskd.ray.Pool(retries=0) as pool:
            nodes[1].daemon.set_limits(spend_cap_micros=0)
            assert pool.map(lambda desktop, _: here(), range(4)) == [nodes[0].id] * 4
            envs = pool.vector_env([make] * 2)
            envs.reset()
            assert [env.node for env in envs.envs] == [nodes[0].id] * 2
            envs.close()
            nodes[0].daemon.set_limits(spend_cap_micros=0)
            with pytest.raises(deskd.BudgetExceeded):
                pool.submit(print).result(60)
            with pytest.raises(deskd.BudgetExceeded):
                pool.env(make).reset()
        assert pool.losses == []
    finally:
        for node in nodes:
            node.daemon.set_limits(spend_cap_micros=None)


def test_a_short_lease_is_renewed_for_forks_too_but_not_past_the_users_ttl(nodes):
    def outlast(desktop):
        [copy], [brief] = desktop.fork(), desktop.fork(ttl=9)
        first = desktop.record["ttl"]
        time.sleep(13)
        with pytest.raises(deskd.EnvGone) as gone:
            brief.refresh()
        assert (gone.value.details["close_cause"], gone.value.details["ttl"]) == ("ttl", 9)
        return first, [each.exec("echo well").stdout for each in (desktop, copy)]

    with deskd.ray.Pool(lease=6) as pool:
        late = pool.submit(lambda desktop: desktop.exec("sleep 60"), ttl=8)
        assert pool.submit(outlast, slots=3).result() == (6, ["well\n"] * 2)
        assert isinstance(late.exception(), deskd.EnvGone) and pool.losses == []


def test_a_paused_desktop_outlasts_its_lease(nodes):
    def rest(desktop):
        desktop.pause()
        time.sleep(8)
        return desktop.exec("sleep 7; echo awake").stdout

    with deskd.ray.Pool(lease=6) as pool:
        assert pool.submit(rest).result() == "awake\n" and pool.losses == []


def test_cancelling_and_leaving_by_an_exception_close_the_desktops(nodes):
    def count():
        return sum(len(node.daemon.ids()) for node in nodes)

    with pytest.raises(KeyError), deskd.ray.Pool() as pool:
        futures = [pool.submit(lambda desktop: desktop.exec("sleep 600")) for _ in range(20)]
        wait_until(lambda: count() == 2 * SLOTS, "every slot is in use")
        for future in reversed(futures[1:]):
            future.cancel()
        wait_until(lambda: count() <= 1, "the others have closed")
        raise KeyError
    assert count() == 0 and pool.losses == []
    with pytest.raises(concurrent.futures.CancelledError):
        futures[0].result()


def test_bad_input_is_refused_with_its_cause(nodes):
    async def awaited(desktop):
        pass

    for options, complaint in [({"lease": 1}, "at least 5"), ({"ray_options": {"max_retries": 1}}, "max_retries")]:
        with pytest.raises(ValueError, match=complaint):
            deskd.ray.Pool(**options)
    with pytest.raises(RuntimeError, match="functions that a pool runs"):
        deskd.ray.local("default")
    with deskd.ray.Pool() as pool:
        with pytest.raises(ValueError, match="no node has 4 slots"):
            pool.submit(print, slots=4)
        with pytest.raises(TypeError, match="plain function"):
            pool.submit(awaited)
        with pytest.raises(TypeError, match="deskd.State or an image's name"):
            pool.submit(print, source=3)
        with pytest.raises(TypeError, match="another process"):
            pickle.dumps(pool)
        with pytest.raises(ValueError, match="cannot count the desktops of a run"):
            pool.submit(lambda desktop: deskd.Client().create_run("run")).result()
    absent = {**os.environ, "DESKD_SOCKET": "/nonexistent"}
    result = subprocess.run([sys.executable, "-m", "deskd.ray"], env=absent, capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (1, "") and "cannot reach deskd at /nonexistent" in result.stderr
