"""Moves archives between daemons."""

from contextlib import contextmanager

from harness import REPO, daemon_in_private_folder

# Made-up layers of a few KiB, which import like any others and cannot start. All three lie on one build of "tiny".
GOLDEN = {kind: REPO / f"tests/unit/vm/golden/archive-1/{kind}.tar.zst" for kind in ("state", "published", "built")}


@contextmanager
def other_host(**host_settings):
    """A running daemon with an images folder of its own, outside its data folder and not there yet."""
    with daemon_in_private_folder() as daemon:
        daemon.images = daemon.root.parent / "images"
        daemon.configure(images_dir=daemon.images, **host_settings)
        yield daemon.start()


def post(daemon, content):
    query = {"workspace": daemon.workspace} if daemon.workspace else {}
    return daemon.http.post("/v1/archives", content=content, params=query)


def imported(daemon, content):
    response = post(daemon, content)
    assert response.status_code == 201, response.text
    return response.json()


@contextmanager
def exporting(daemon, path, **query):
    """The archive's pieces, as they come."""
    with daemon.http.stream("GET", f"{path}/archive", params=query) as response:
        assert response.status_code == 200, response.read()
        yield response.iter_raw()


def move(source, path, target, **query):
    with exporting(source, path, **query) as pieces:
        return imported(target, pieces)
