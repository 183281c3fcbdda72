"""States and images go to the node that lacks them. The second node begins with no image at all."""

import socket
import subprocess
import sys
import time
from concurrent.futures import wait
from contextlib import ExitStack

import deskd.gym
import deskd.ray
import pytest
import ray
from cluster import ADDRESS, HEAD, SLOTS
from harness import wait_until

import deskd
from deskd import _janitor


@pytest.fixture(scope="module")
def second_has_images():
    return False


def read_note(desktop, _=None):
    return ray.get_runtime_context().get_node_id(), desktop.read_file("note").decode()


def save_note(desktop, text):
    desktop.write_file("note", text)
    return desktop.save()


def saved_on(node, *texts):
    with deskd.Client(node.daemon.socket) as client, client.create() as desktop:
        return [save_note(desktop, text) for text in texts]


def only_on(node, **options):
    return deskd.ray.Pool(ray_options={"resources": {f"node:{node.address}": 0.01}}, **options)


def imports(node):
    return sum(entry["action"] == "archive.import" for entry in node.daemon.items("/v1/audit"))


def sent(node):
    return node.daemon.ok("GET", "/v1/limits")["used"]["egress_bytes_per_month"]


def builds(node):
    return list(node.daemon.root.glob("images/.builds/i-*"))


def memory_mib(pid):
    """Its own. How many pages of Ray's shared object store it has touched varies with the speed of the copy."""
    with open(f"/proc/{pid}/status") as status:
        return next(int(line.split()[1]) for line in status if line.startswith("RssAnon")) // 1024


def test_a_state_is_copied_once_with_its_image_and_the_next_without(nodes):
    head, other = nodes
    first, second = saved_on(head, "first", "second")
    with only_on(other) as pool:
        pool.cost()
        [receiver] = other.pids("ray::Keeper")
        sizes, before, began = [memory_mib(receiver)], sent(head), time.monotonic()
        notes = [pool.submit(read_note, source=first) for _ in range(2 * SLOTS)]
        while wait(notes, timeout=0.05).not_done:
            sizes.append(memory_mib(receiver))
        assert [note.result() for note in notes] == [(other.id, "first")] * 2 * SLOTS
        whole, took = sent(head) - before, time.monotonic() - began
        assert imports(other) == 1 and other.daemon.ids("states") == [first.id]
        print(f"{whole >> 20} MiB in {took:.0f} s; the receiver went from {sizes[0]} to {max(sizes)} MiB")
        assert max(sizes) - sizes[0] < 50 < (whole >> 20) / 2

        before = sent(head)
        assert pool.submit(read_note, source=second).result() == (other.id, "second")
        assert 0 < sent(head) - before < whole / 10
    assert other.daemon.ids("states") == [] and set(head.daemon.ids("states")) == {first.id, second.id}
    wait_until(lambda: not builds(other), "the image has gone with the copies")


def test_copies_outlast_a_restart_of_the_keeper_and_still_go_with_the_pool(nodes):
    head, other = nodes
    [state] = saved_on(head, "kept")
    with only_on(other) as pool:
        pool.submit(lambda desktop: None).result()
        pool.submit(read_note, source=state).result()
        copies = other.daemon.ids("states")
        other.kill_process("ray::Keeper")
        time.sleep(_janitor.KEEPER_RESTART_SECONDS + 4)
        assert other.daemon.ids("states") == copies != [] and len(other.daemon.items("/v1/images")) == 1
        assert pool.submit(read_note, source=state).result()[1] == "kept"
    assert other.daemon.ids("states") == []
    wait_until(lambda: not builds(other), "the image has gone")


def test_an_image_is_copied_and_removed_unless_it_is_to_be_kept(nodes):
    head, other = nodes
    for keep in (False, True):
        with only_on(other, keep_images=keep) as pool:
            made = pool.map(lambda desktop, _: desktop.record["image_id"], range(SLOTS))
        assert made == [head.daemon.ok("GET", "/v1/images/default")["id"]] * SLOTS
        assert [image["name"] for image in other.daemon.items("/v1/images")] == ["default"] * keep
        wait_until(lambda keep=keep: len(builds(other)) == keep, "only a kept image's files are left")


@pytest.fixture
def both(nodes):
    """The second node has the image too."""
    with only_on(nodes[1], keep_images=True) as pool:
        pool.submit(lambda desktop: None).result()
    return nodes


def test_a_state_from_an_episode_outlives_its_node_where_it_was_copied(both):
    head, other = both
    with only_on(other) as pool:
        shared, alone = pool.map(save_note, ["shared", "alone"])
    assert [state["labels"] for state in other.daemon.items("/v1/states")] == [{}, {}]
    with deskd.ray.Pool() as pool:
        wait_until(lambda: (head.id, "shared") in pool.map(read_note, range(4), source=shared), "the head has it")
        other.kill_process("raylet/raylet\0")
        wait_until(lambda: pool.slots == SLOTS, "Ray has given the node up")
        assert pool.map(read_note, range(2), source=shared) == [(head.id, "shared")] * 2
        with pytest.raises(deskd.NotFound, match=f"no living node of the pool has state {alone.id}"):
            pool.submit(read_note, source=alone).result()

        other.daemon.close_everything()
        other.mend()
        wait_until(lambda: pool.slots == 2 * SLOTS, "the pool has the node back")
        wait_until(lambda: (other.id, "shared") in pool.map(read_note, range(4), source=shared), "it has come back")
    assert [node.daemon.ids("states") for node in both] == [[], []]


def test_the_copy_that_was_used_longest_ago_makes_room_and_what_episodes_save_stays(both):
    head, other = both
    states = saved_on(head, "0", "1", "2")
    other.daemon.set_limits(max_states=3)
    try:
        with only_on(other) as pool:
            own = pool.submit(save_note, "own", source=states[0]).result()
            for number in (1, 0, 2):
                assert pool.submit(read_note, source=states[number]).result()[1] == str(number)
            assert set(other.daemon.ids("states")) == {own.id, states[0].id, states[2].id}
            assert pool.submit(read_note, source=states[1]).result()[1] == "1"
        assert other.daemon.ids("states") == [own.id]
        other.daemon.set_limits(max_states=1)
        with only_on(other) as pool, pytest.raises(deskd.QuotaExceeded):
            pool.submit(read_note, source=states[0]).result(60)
        with deskd.ray.Pool(retries=0) as pool:
            assert pool.map(read_note, range(4), source=states[0]) == [(head.id, "0")] * 4
    finally:
        other.daemon.set_limits(max_states=None)


def test_a_copy_has_the_pools_labels_and_no_more_ttl_than_its_node_allows(both):
    head, other = both
    [state] = saved_on(head, "brief")
    state.update(labels={"own": "label"})
    other.daemon.set_limits(max_state_ttl=300, ttl_over_max="refuse")
    try:
        with only_on(other) as pool:
            assert pool.submit(read_note, source=state).result()[1] == "brief"
            [copy] = other.daemon.items("/v1/states")
            assert (copy["ttl"], copy["labels"]) == (300, {"own": "label", "ray.pool": pool.id, "ray.node": other.id})
        assert other.daemon.ids("states") == []
    finally:
        other.daemon.set_limits(max_state_ttl=None, ttl_over_max=None)


def test_a_copy_waits_for_a_node_that_is_busy_sending(both):
    head, other = both
    [state] = saved_on(head, "patient")
    with only_on(other, retries=0) as pool:
        with ExitStack() as stack:
            for _ in range(4):
                line = stack.enter_context(socket.socket(socket.AF_UNIX))
                line.connect(str(head.daemon.socket))
                line.sendall(b"GET /v1/images/default/archive HTTP/1.1\r\nHost: deskd\r\n\r\n")
                assert line.recv(12) == b"HTTP/1.1 200"
            future = pool.submit(read_note, source=state)
            with pytest.raises(TimeoutError):
                future.result(8)
        assert future.result()[1] == "patient"


def test_environments_begin_from_a_state_or_a_published_image_on_either_node(both):
    head, other = both
    [state] = saved_on(head, "0.5")
    with deskd.Client() as client, state.fork()[0] as desktop:
        desktop.publish("ours")
        desktop.close()
        with deskd.ray.Pool() as pool:
            for source in (state, "ours"):
                envs = pool.vector_env([lambda s=source: deskd.gym.Env(deskd.ray.local(s), "cat ~user/note")] * 4)
                envs.reset()
                assert {env.node for env in envs.envs} == {head.id, other.id}
                assert list(envs.step([deskd.gym.action(deskd.gym.Kind.DONE)] * 4)[1]) == [0.5] * 4
                envs.close()
        client.delete_image("ours")
    assert other.daemon.ids("states") == [] and [image["name"] for image in other.daemon.items("/v1/images")] == [
        "default"
    ]


def test_a_killed_driver_leaves_no_copy(both):
    head, other = both
    [state] = saved_on(head, "note")
    source = f"""if True:
        import ray, deskd.ray
        ray.init(address={ADDRESS!r}, _node_ip_address={HEAD!r})
        state = deskd.Client().get_state({state.id!r})
        deskd.ray.Pool().map(lambda desktop, _: desktop.exec("sleep 600"), range(9), source=state)
    """
    with subprocess.Popen([sys.executable, "-c", source]) as driver:
        try:
            wait_until(other.daemon.ids, "the copy is in use")
            assert other.daemon.items("/v1/states")[0]["ttl"] == 600
        finally:
            driver.kill()
    wait_until(lambda: not other.daemon.ids("states"), "the copy has gone", seconds=30)
    assert head.daemon.ids("states") == [state.id]
