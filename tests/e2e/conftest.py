import shutil
import tempfile
from pathlib import Path

import pytest
from harness import IMAGES, Daemon


@pytest.fixture(scope="session", autouse=True)
def image():
    assert (IMAGES / "default").exists(), f"{IMAGES} has no image 'default'; run contrib/check"


def daemon_in_private_folder():
    # The folder is 0700, as a home often is, so QEMU's user cannot enter it. It is short, for the sockets' sake.
    folder = Path(tempfile.mkdtemp(prefix="deskd-"))
    daemon = Daemon(folder / "root")
    try:
        yield daemon
        if daemon.process:
            daemon.clean_up()
    finally:
        shutil.rmtree(folder)


@pytest.fixture
def unstarted():
    """A daemon of the test's own, to configure and start."""
    yield from daemon_in_private_folder()


@pytest.fixture(scope="session")
def shared():
    for daemon in daemon_in_private_folder():
        yield daemon.start()


@pytest.fixture
def daemon(shared):
    """A running daemon with nothing live. A test that changes its settings uses `unstarted`, or its own workspace."""
    yield shared
    shared.close_everything()


@pytest.fixture
def desktop(daemon):
    return daemon.create()


@pytest.fixture
def workspace(daemon, request):
    name = request.node.name.lower().replace("[", ".").replace("]", "")[:63]
    return daemon.ok("POST", "/v1/workspaces", {"name": name})["name"]
