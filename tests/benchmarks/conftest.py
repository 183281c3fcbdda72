"""These tests use the SDK that contrib/check has installed with its extras, and not the checkout's."""

import pytest
from harness import daemon_in_private_folder


@pytest.fixture(scope="session")
def shared():
    with daemon_in_private_folder() as daemon, pytest.MonkeyPatch.context() as patch:
        daemon.configure(spares=2)
        patch.setenv("DESKD_SOCKET", str(daemon.socket))
        yield daemon.start()


@pytest.fixture(autouse=True)
def daemon(shared):
    yield shared
    shared.close_everything()
