"""Whatever is killed, only its own episodes are lost, and no desktop is left."""

import os
import signal
import subprocess
import sys
import time

import deskd.ray
import pytest
import ray
from cluster import ADDRESS, HEAD, SLOTS
from harness import is_stopped, wait_until

import deskd


def until_told(desktop, signal_file):
    """With a fork, so that there is one to leak."""
    desktop.fork()
    while not signal_file.exists():
        desktop.exec("sleep 0.3")
    return ray.get_runtime_context().get_node_id(), desktop.id


def running(node):
    return [each["id"] for each in node.daemon.items("/v1/desktops") if each["status"] == "running"]


def one_on_each(pool, nodes, signal_file):
    """Returns the futures, and each node's desktops."""
    futures = [pool.submit(until_told, signal_file, slots=2) for _ in nodes]
    wait_until(lambda: all(len(running(node)) == 2 for node in nodes), "both are under way")
    return futures, [running(node) for node in nodes]


def check_only_the_seconds_was_tried_again(pool, nodes, futures, ids, signal_file):
    wait_until(lambda: pool.losses, "the loss is noticed")
    signal_file.touch()
    places, desktops = zip(*(future.result(120) for future in futures), strict=True)
    assert set(places) == {nodes[0].id} and ids[0][0] in desktops
    [loss] = pool.losses
    expected = {"node": nodes[1].id, "desktop": ids[1][0], "invalid_cause": "host", "retried": True}
    assert expected.items() <= loss.items()


@pytest.mark.parametrize("death", [signal.SIGKILL, signal.SIGHUP], ids=["SIGKILL", "SIGHUP"])
def test_a_killed_worker_is_tried_again_a_bounded_number_of_times(nodes, tmp_path, death):
    def die(desktop, log, times):
        with log.open("a") as file:
            print(desktop.id, desktop.fork()[0].id, file=file)
        if len(log.read_text().splitlines()) <= times:
            os.kill(os.getpid(), death)
        return "survived"

    with deskd.ray.Pool(retries=1, lease=600) as pool:
        assert pool.submit(die, tmp_path / "once", 1, slots=2).result() == "survived"
        with pytest.raises(deskd.ray.HostLost, match="lost on all 2 tries.*WorkerCrashed"):
            pool.submit(die, tmp_path / "always", 99, slots=2).result()
        wait_until(lambda: not any(node.daemon.ids() for node in nodes), "the janitors have closed them", seconds=10)
    assert [loss["retried"] for loss in pool.losses] == [True, True, False]
    causes = nodes[0].causes() | nodes[1].causes()
    assert [causes[id] for id in (tmp_path / "once").read_text().split()] == ["host", "host", None, None]
    assert [causes[id] for id in (tmp_path / "always").read_text().split()] == ["host"] * 4


def test_a_dead_qemu_is_a_loss_even_if_caught_and_a_wrecked_guest_is_not(nodes, tmp_path):
    def careless(desktop, marker):
        if not marker.exists():
            marker.touch()
            try:
                desktop.exec("sleep 600")
            except deskd.DeskdError:
                return "caught"
        return "whole"

    def wreck(desktop):
        desktop.exec("busybox poweroff -f; sleep 600", user="root")

    with deskd.ray.Pool() as pool:
        future = pool.submit(careless, tmp_path / "marker")
        wait_until((tmp_path / "marker").exists, "it is under way")
        [pid] = nodes[0].daemon.machine_pids() + nodes[1].daemon.machine_pids()
        os.kill(pid, signal.SIGKILL)
        assert future.result() == "whole"
        assert isinstance(pool.submit(wreck).exception(), deskd.EnvGone | deskd.DesktopFailed)
    assert len(pool.losses) == 1


def test_a_killed_keeper_or_janitor_loses_nothing(nodes, tmp_path):
    with deskd.ray.Pool(lease=15) as pool:
        futures, ids = one_on_each(pool, nodes, tmp_path / "end")
        nodes[0].kill_process("ray::Keeper")
        nodes[1].kill_process("_janitor")
        time.sleep(18)
        (tmp_path / "end").touch()
        assert {future.result()[1] for future in futures} == {ids[0][0], ids[1][0]} and pool.losses == []


def test_a_killed_raylet_has_its_desktops_closed_long_before_their_lease(nodes, tmp_path):
    with deskd.ray.Pool(lease=600) as pool:
        futures, ids = one_on_each(pool, nodes, tmp_path / "end")
        nodes[1].kill_process("raylet/raylet\0")
        killed = time.monotonic()
        wait_until(lambda: not nodes[1].daemon.ids(), "they have closed", seconds=20)
        print(f"closed {time.monotonic() - killed:.1f} s after the raylet was killed")
        assert [nodes[1].causes()[id] for id in ids[1]] == ["host"] * 2
        check_only_the_seconds_was_tried_again(pool, nodes, futures, ids, tmp_path / "end")
        assert not pool.cost()["complete"]

        dead = nodes[1].id
        nodes[1].mend()
        wait_until(lambda: pool.slots == 2 * SLOTS, "the pool has the node back")
        places = pool.map(lambda desktop, _: ray.get_runtime_context().get_node_id(), range(8))
        assert nodes[1].id in places
    cost = pool.cost()
    assert cost["complete"] and cost["nodes"][dead]["amount_micros"] > 0
    assert cost["amount_micros"] == sum(node.spent(pool) for node in nodes)


def test_a_whole_node_killed_keeps_its_known_cost_and_its_desktops_stop_on_their_lease(nodes, tmp_path):
    with deskd.ray.Pool(lease=10) as pool:
        futures, ids = one_on_each(pool, nodes, tmp_path / "end")
        known = pool.cost()["nodes"][nodes[1].id]
        nodes[1].daemon.kill()
        nodes[1].kill()
        pids = nodes[1].daemon.machine_pids()
        wait_until(lambda: all(map(is_stopped, pids)), "its desktops have stopped", seconds=16)
        check_only_the_seconds_was_tried_again(pool, nodes, futures, ids, tmp_path / "end")
    cost = pool.cost()
    last = cost["nodes"][nodes[1].id]
    assert len(pids) == 2 and last["amount_micros"] >= known["amount_micros"] > 0
    assert not cost["complete"] and not last["complete"] and nodes[1].id in cost["note"]
    assert cost["amount_micros"] == last["amount_micros"] + cost["nodes"][nodes[0].id]["amount_micros"]


def test_what_a_shutdown_of_the_host_paused_is_closed_by_the_next_pool(nodes, tmp_path):
    with deskd.ray.Pool() as pool:
        futures, ids = one_on_each(pool, nodes, tmp_path / "end")
        nodes[1].kill()
        nodes[1].daemon.stop()
        nodes[1].daemon.pause_all()
        check_only_the_seconds_was_tried_again(pool, nodes, futures, ids, tmp_path / "end")
    nodes[1].mend()
    assert nodes[1].daemon.ids() == ids[1]
    with deskd.ray.Pool():
        wait_until(lambda: not nodes[1].daemon.ids(), "they have closed", seconds=20)
    assert [nodes[1].causes()[id] for id in ids[1]] == ["host"] * 2


def test_a_node_whose_deskd_is_down_is_avoided_and_then_used_again(nodes, tmp_path):
    def place(desktop, _):
        return ray.get_runtime_context().get_node_id()

    with deskd.ray.Pool(retries=1, lease=120) as pool:
        futures, ids = one_on_each(pool, nodes, tmp_path / "end")
        nodes[1].daemon.kill()
        queued = [pool.submit(place, None) for _ in range(6)]
        check_only_the_seconds_was_tried_again(pool, nodes, futures, ids, tmp_path / "end")
        assert {future.result() for future in queued} == {nodes[0].id}

        nodes[1].daemon.start()
        wait_until(lambda: not nodes[1].daemon.ids(), "the janitor has closed them", seconds=10)
        assert [nodes[1].causes()[id] for id in ids[1]] == ["host"] * 2
        wait_until(lambda: nodes[1].id in pool.map(place, range(4)), "the node is used again")
    assert len(pool.losses) == 1


def test_a_deskd_that_hangs_costs_its_episodes_and_no_more(nodes, tmp_path):
    with deskd.ray.Pool(lease=8) as pool:
        futures, ids = one_on_each(pool, nodes, tmp_path / "end")
        nodes[1].daemon.process.send_signal(signal.SIGSTOP)
        try:
            check_only_the_seconds_was_tried_again(pool, nodes, futures, ids, tmp_path / "end")
        finally:
            nodes[1].daemon.process.send_signal(signal.SIGCONT)


def test_with_every_deskd_down_an_episode_fails_after_its_wait(nodes):
    with deskd.ray.Pool(wait=3, lease=5) as pool:
        for node in nodes:
            node.daemon.stop()
        with pytest.raises(deskd.ray.HostLost, match="for 3 s no node.*cannot reach deskd"):
            pool.submit(print).result(60)
    assert pool.losses == []


def test_a_killed_driver_leaves_nothing(nodes):
    source = f"""if True:
        import ray, deskd.gym, deskd.ray
        ray.init(address={ADDRESS!r}, _node_ip_address={HEAD!r})
        pool = deskd.ray.Pool(lease=600)
        env = pool.env(lambda: deskd.gym.Env("default", "echo 1", settle=0))
        env.reset()
        pool.map(lambda desktop, _: desktop.fork()[0].exec("sleep 600"), range(9), slots=2)
    """
    with subprocess.Popen([sys.executable, "-c", source]) as driver:
        try:
            wait_until(lambda: sum(len(running(node)) for node in nodes) == 5, "it has its desktops")
            ids = running(nodes[0]) + running(nodes[1])
        finally:
            driver.kill()
    killed = time.monotonic()
    wait_until(lambda: not any(node.daemon.ids() for node in nodes), "they have closed", seconds=30)
    print(f"closed {time.monotonic() - killed:.1f} s after the driver was killed")
    causes = nodes[0].causes() | nodes[1].causes()
    assert [causes[id] for id in ids] == ["host"] * 5
