import itertools
import shutil
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness")

from harness import IMAGES, Daemon  # noqa: E402

workspace_numbers = itertools.count(1)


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
        daemon.configure(spares=2)
        yield daemon.start()


@pytest.fixture
def daemon(shared):
    """A running daemon with nothing live. A test that changes its settings uses `unstarted`, or `team`."""
    yield shared
    shared.close_everything()


@pytest.fixture
def desktop(daemon):
    return daemon.create()


@pytest.fixture
def team(daemon):
    """A client of the running daemon that acts in a new workspace."""
    return daemon.new_workspace(f"team-{next(workspace_numbers)}")


@pytest.fixture
def workspace(team):
    return team.workspace
