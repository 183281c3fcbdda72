"""Each file has an internet, a daemon and one desktop, which its tests share."""

import pytest
from internet import daemon_on, network_section, own_internet
from visitor import Visitor


@pytest.fixture(scope="module")
def shared_internet():
    with own_internet() as internet:
        yield internet


@pytest.fixture(scope="module")
def shared(shared_internet):
    with daemon_on(shared_internet) as daemon:
        yield daemon.start()


@pytest.fixture(scope="module")
def shared_visitor(shared, shared_internet):
    return Visitor(shared, shared.create()).launch(shared_internet)


@pytest.fixture
def internet(shared_internet):
    shared_internet.forget()
    yield shared_internet
    shared_internet.hurry.set()


@pytest.fixture
def daemon(shared, internet):
    """Closes the desktops and states that the test makes."""
    earlier = shared.ids()
    yield shared
    if shared.process.poll() is not None:
        shared.start()
    shared.close_everything(keep=earlier)
    shared.check_gateways()


@pytest.fixture
def visitor(shared_visitor, daemon):
    """Its network is "none" at first."""
    yield shared_visitor
    if daemon.process.poll() is not None:
        daemon.start()
    shared_visitor.set_network("none")
    shared_visitor.close_kept()


@pytest.fixture
def reload(daemon):
    """Changes the daemon's [network] settings for this test."""

    def reload(**settings):
        daemon.configure(network_section(**settings))
        daemon.ok("POST", "/v1/host/reload")

    yield reload
    reload()
