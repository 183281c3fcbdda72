import itertools

import pytest

pytest.register_assert_rewrite("browser", "firefox", "harness", "visitor")

from harness import IMAGES, daemon_in_private_folder  # noqa: E402
from inside import Inside  # noqa: E402

workspace_numbers = itertools.count(1)


@pytest.fixture(scope="session", autouse=True)
def image():
    assert (IMAGES / "default").exists(), f"{IMAGES} has no image 'default'; run contrib/check"


@pytest.fixture
def unstarted():
    """A daemon of the test's own, to configure and start."""
    with daemon_in_private_folder() as daemon:
        yield daemon


@pytest.fixture(scope="module")
def shared():
    """One for each file, so that no test depends on which files ran before it."""
    with daemon_in_private_folder() as daemon:
        daemon.configure(spares=2)
        yield daemon.start()


@pytest.fixture
def daemon(shared):
    """A running daemon with nothing live. A test that changes its settings uses `unstarted`, or `team`."""
    yield shared
    shared.close_everything()
    shared.check_gateways()


@pytest.fixture
def desktop(daemon):
    return daemon.create()


@pytest.fixture
def inside(daemon, desktop):
    return Inside(daemon, desktop)


@pytest.fixture
def team(daemon):
    """A client of the running daemon that acts in a new workspace."""
    return daemon.new_workspace(f"team-{next(workspace_numbers)}")


@pytest.fixture
def workspace(team):
    return team.workspace


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """A failure shows the end of its daemon's log."""
    report = yield
    for name in ("unstarted", "shared"):
        daemon = (item.funcargs or {}).get(name)
        if report.failed and daemon and daemon.log.exists():
            lines = daemon.log.read_text(errors="replace").splitlines()
            report.sections.append(("deskd's log", "\n".join(lines[-40:])))
    return report
