"""These tests use the SDK that contrib/check has installed with Ray, and not the checkout's."""

import os
import secrets
import subprocess

import pytest
from namespaces import Namespace

# Ray asks outside addresses for its own, and for cloud metadata. From here on there is only a loopback of our own.
Namespace._enter()
subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
os.environ |= {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_AUTH_MODE": "token",
    "RAY_AUTH_TOKEN": secrets.token_hex(32),
}

import ray.cloudpickle  # noqa: E402
from cluster import two_nodes  # noqa: E402
from harness import wait_until  # noqa: E402


@pytest.fixture(scope="module")
def second_has_images():
    return True


@pytest.fixture(scope="module")
def cluster(request, second_has_images):
    # The workers cannot import the tests.
    ray.cloudpickle.register_pickle_by_value(request.module)
    with two_nodes(second_has_images) as nodes:
        yield nodes


@pytest.fixture
def nodes(cluster, monkeypatch):
    """Both are well, and the test must leave no desktop and no janitor on either."""
    for node in cluster:
        node.mend()
    monkeypatch.setenv("DESKD_SOCKET", str(cluster[0].daemon.socket))
    yield cluster
    for node in cluster:
        if node.daemon.process.poll() is not None:
            node.daemon.start()
        try:
            wait_until(lambda node=node: not node.daemon.ids(), "no desktop is left", seconds=20)
            wait_until(
                lambda node=node: not node.process or not node.pids("_janitor"), "no janitor is left", seconds=20
            )
        finally:
            node.daemon.close_everything()
