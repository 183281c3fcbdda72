import pytest
from disk import BUILD_IMAGE, host_disk
from network import serve_site
from roots import build_package
from virtual_machine import VirtualMachine


@pytest.fixture(scope="session")
def package():
    return build_package()


@pytest.fixture(scope="session")
def host(package, tmp_path_factory):
    machine = VirtualMachine(host_disk(package, tmp_path_factory.mktemp("disk")), tmp_path_factory.mktemp("vm"))
    try:
        machine.boot()
        machine.install(package)
        machine.configure(spares=1)
        serve_site(machine)
        machine.run("systemctl restart deskd")
        machine.run(BUILD_IMAGE)
        yield machine
    finally:
        machine.destroy()
