import pytest
from browser import browser  # noqa: F401
from callers import FAST_RATES
from console_user import Console
from harness import daemon_in_private_folder


@pytest.fixture(scope="module")
def shared():
    """With the listener that a browser needs."""
    with daemon_in_private_folder() as daemon:
        daemon.configure(f"[api]\nlisten = 127.0.0.1:0\n{FAST_RATES}")
        yield daemon.start()


@pytest.fixture
def console(browser):  # noqa: F811
    return Console(browser)
