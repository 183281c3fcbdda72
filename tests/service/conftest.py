from concurrent.futures import ThreadPoolExecutor

import pytest
from container import Container, mount_overlay
from roots import HOST_PACKAGES, IMAGES, REPO, add_dependencies, build_package, call, debian_root, in_root


def pytest_addoption(parser):
    parser.addoption("--suite", help="build the package and the image on this release or its backports, and test there")


def pytest_ignore_collect(collection_path, config):
    if collection_path.name == "test_next_release.py" and not config.getoption("--suite"):
        return True
    return None


@pytest.fixture(scope="session")
def suite(request):
    return request.config.getoption("--suite")


def build_package_in(root, folder):
    builder = mount_overlay(root, folder)
    source = builder / "source"
    source.mkdir()
    call("cp", "-r", *(path for path in REPO.iterdir() if path.name not in ("build", ".git")), source)
    in_root(
        builder, "cd /source; apt-get update; apt-get -y install dpkg-dev; ln -s contrib/debian; apt-get -y build-dep ."
    )
    log = in_root(builder, "/source/contrib/build-package /output")
    # The package tolerates them, but a build from the checkout would not.
    assert [line for line in log.splitlines() if "[-W" in line] == []
    return next((builder / "output").glob("deskd_*.deb"))


@pytest.fixture(scope="session")
def own_release():
    """A root and the package for this machine's own Debian release."""
    assert (IMAGES / "default").exists(), f"{IMAGES} has no image 'default'; run contrib/check"
    with ThreadPoolExecutor() as pool:
        root = pool.submit(debian_root, call("sh", "-c", ". /etc/os-release; echo $VERSION_CODENAME"), HOST_PACKAGES)
        package = build_package()
        return root.result(), package


@pytest.fixture(scope="session")
def root_and_package(suite, request, tmp_path_factory):
    if not suite:
        return request.getfixturevalue("own_release")
    root = debian_root(suite, HOST_PACKAGES)
    return root, build_package_in(root, tmp_path_factory.mktemp("builder"))


@pytest.fixture(scope="session")
def package(root_and_package):
    return root_and_package[1]


@pytest.fixture(scope="session")
def container(suite, root_and_package, tmp_path_factory):
    root, package = root_and_package
    add_dependencies(root, package)
    container = Container(root, tmp_path_factory.mktemp("container"))
    if not suite:
        container.share_image(IMAGES / "default")
    try:
        container.boot()
        container.install(package)
        if suite:
            container.run_online("deskctl image build")
        yield container
    finally:
        container.destroy()


@pytest.fixture
def host(container):
    """The installed service, with its packaged config and nothing live."""
    container.run("cp /etc/deskd/deskd.conf /root/packaged.conf; systemctl reset-failed")
    yield container
    container.run("cp /root/packaged.conf /etc/deskd/deskd.conf; systemctl start libvirtd; systemctl reload deskd")
    container.close_everything()
