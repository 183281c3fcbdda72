import pytest
from harness import daemon_in_private_folder


@pytest.fixture(scope="module")
def shared():
    """With the listener that a browser needs."""
    with daemon_in_private_folder() as daemon:
        daemon.configure("[api]\nlisten = 127.0.0.1:0\n")
        yield daemon.start()
