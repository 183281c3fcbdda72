"""A Ray cluster of two nodes on this machine, each with a deskd of its own."""

import json
import os
import shlex
import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import ray
from harness import daemon_in_private_folder, wait_until

# Ray takes 127.0.0.1 to mean that it should look for an outside address.
HEAD, OTHER = "127.0.0.2", "127.0.0.3"
ADDRESS = f"{HEAD}:6379"
SLOTS = 3
# Ray would take half a minute to give a node up.
IMPATIENCE = {"health_check_initial_delay_ms": 0, "health_check_period_ms": 1000, "health_check_failure_threshold": 4}


class Node:
    """Its Ray processes, and all that they start, have a PID namespace. So they can be killed as one."""

    def __init__(self, daemon, address, *options):
        self.daemon, self.options = daemon, [f"--node-ip-address={address}", *options]
        self.address = address
        self.process = self.id = None

    def start(self):
        before = living_nodes()
        command = f'ray start --resources="$(python -m deskd.ray)" {shlex.join(self.options)}'
        sizes = "--num-cpus=1 --object-store-memory=200000000 --disable-usage-stats"
        script = f"{command} {sizes} >&2 && echo started && sleep infinity & wait $!"
        self.process = subprocess.Popen(
            ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc", "bash", "-c", script],
            env=self.environment(),
            stdout=subprocess.PIPE,
        )
        assert self.process.stdout.readline() == b"started\n"
        if not ray.is_initialized():
            ray.init(address=ADDRESS, _node_ip_address=HEAD)
        [self.id] = wait_until(lambda: living_nodes() - before, "the node has joined")

    def environment(self):
        path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
        return {**os.environ, "PATH": path, "DESKD_SOCKET": str(self.daemon.socket), "RAY_ADDRESS": ADDRESS}

    def pids(self, text=""):
        """Of the node's processes that have the text in their command lines."""
        found, parents = [], [self.process.pid]
        while parents:
            try:
                folder = Path(f"/proc/{parents.pop()}")
                parents += [int(pid) for path in folder.glob("task/*/children") for pid in path.read_text().split()]
                found += [int(folder.name)] * (text.encode() in (folder / "cmdline").read_bytes())
            except OSError:
                continue
        return found

    def kill_process(self, text):
        [pid] = self.pids(text)
        os.kill(pid, signal.SIGKILL)

    def kill(self):
        """All of Ray's processes and the pools' janitors, but not deskd."""
        if self.process:
            self.process.kill()
            self.process.wait()
            self.process.stdout.close()
        self.process = None

    def mend(self):
        if self.daemon.process.poll() is not None:
            self.daemon.start()
        if not self.process or not self.pids("raylet/raylet\0"):
            self.kill()
            wait_until(lambda: self.id not in living_nodes(), "Ray has given the node up")
            self.start()

    def spent(self, pool):
        items = self.daemon.ok("GET", "/v1/usage", group_by="label:ray.pool")["items"]
        return sum(item["amount_micros"] for item in items if item["label:ray.pool"] == pool.id)

    def causes(self):
        """The `invalid_cause` of each desktop's episode, by the desktop's id."""
        return {episode["desktop"]: episode["invalid_cause"] for episode in self.daemon.items("/v1/episodes")}


def living_nodes():
    return {node["NodeID"] for node in ray.nodes() if node["Alive"]} if ray.is_initialized() else set()


@contextmanager
def two_nodes(second_has_images=True):
    """The head, which the driver is on, and another."""
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="ray-"))
        daemons = [stack.enter_context(daemon_in_private_folder()) for _ in range(2)]
        daemons[0].configure(max_desktops=SLOTS)
        own_images = {} if second_has_images else {"images_dir": daemons[1].root / "images"}
        daemons[1].configure(max_desktops=SLOTS, **own_images)
        head = [
            "--head",
            "--include-dashboard=false",
            f"--temp-dir={folder}",
            f"--system-config={json.dumps(IMPATIENCE)}",
        ]
        nodes = Node(daemons[0], HEAD, *head), Node(daemons[1], OTHER, f"--address={ADDRESS}")
        for node in nodes:
            stack.callback(node.kill)
            node.daemon.start()
            node.start()
        stack.callback(ray.shutdown)
        yield nodes
