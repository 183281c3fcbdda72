"""Programs reach the test's own sites with no setting. Only its authority is installed, to stand for a public one."""

import hashlib
import json
import subprocess
import zipfile

import pytest

pytest.register_assert_rewrite("harness", "visitor")

from applications import BROWSERS, click, launch, play  # noqa: E402
from internet import daemon_on, own_internet  # noqa: E402
from servers import COLOURS  # noqa: E402
from visitor import Visitor  # noqa: E402

PATIENT = 600


@pytest.fixture(scope="module")
def internet():
    with own_internet() as internet:
        yield internet


@pytest.fixture(scope="module")
def desktop(internet):
    with daemon_on(internet) as daemon:
        desktop = Visitor(daemon, daemon.start().create(image="applications"))
        desktop.put("/usr/local/share/ca-certificates/test.crt", internet.authority, user="root")
        desktop.shell("cat /usr/local/share/ca-certificates/test.crt >>/etc/ssl/certs/ca-certificates.crt", user="root")
        yield desktop


def run(folder, script):
    subprocess.run(["sh", "-ec", script], cwd=folder, check=True)


def test_git_clones(desktop, internet, tmp_path):
    (tmp_path / "note").write_text("cloned")
    run(tmp_path, "git init -q; git add note; git -c user.name=a -c user.email=a@a.test commit -qm Note")
    run(internet.files, f"git clone -q --bare {tmp_path} notes.git; git -C notes.git update-server-info")
    desktop.allow("a.test")
    assert desktop.shell("git clone -q https://a.test/notes.git && cat notes/note", timeout=PATIENT) == "cloned"


def test_apt_installs(desktop, internet, tmp_path):
    control = "Package: note\nVersion: 1\nArchitecture: all\nMaintainer: a <a@a.test>\nDescription: A note\n"
    run(tmp_path, "mkdir -m 755 DEBIAN opt; echo installed >opt/note")
    (tmp_path / "DEBIAN/control").write_text(control)
    run(internet.files, f"mkdir debian; dpkg-deb --build {tmp_path} debian/note.deb")
    package = (internet.files / "debian/note.deb").read_bytes()
    entry = f"{control}Filename: note.deb\nSize: {len(package)}\nSHA256: {hashlib.sha256(package).hexdigest()}\n"
    (internet.files / "debian/Packages").write_text(entry)

    # The test cannot sign as Debian does.
    desktop.put("/etc/apt/sources.list", b"deb [trusted=yes] http://deb.debian.org/debian ./\n", user="root")
    desktop.allow("deb.debian.org")
    desktop.shell("apt-get update && apt-get install -y note", user="root", timeout=PATIENT)
    assert desktop.shell("cat /opt/note") == "installed"


def test_pip_installs(desktop, internet):
    folder = internet.files / "simple/note"
    folder.mkdir(parents=True)
    with zipfile.ZipFile(folder / "note-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("note.py", "print('installed')")
        wheel.writestr("note-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: note\nVersion: 1\n")
        wheel.writestr("note-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr("note-1.dist-info/RECORD", "")
    desktop.allow("pypi.org")
    assert desktop.shell("pip install -q --target lib note && python3 lib/note.py", timeout=PATIENT) == "installed"


def test_chromium_browses_an_allowed_site_in_a_copy_too_and_not_another(desktop, internet):
    policy = {"CACertificates": ["".join(internet.authority.decode().splitlines()[1:-1])]}
    desktop.put("/etc/chromium/policies/managed/test.json", json.dumps(policy).encode(), user="root")
    desktop.allow("a.test")
    internet.forget()
    launch(desktop, f"{BROWSERS['chromium']} https://a.test/green", "/green at a.test")

    [copy] = desktop.fork()
    play(copy, [(click([60, 150]), COLOURS["/blue"])], settle=150)
    assert copy.listed("a.test", 443) == (True, None)
    launch(copy, "chromium https://b.test/green", "b.test")
    assert copy.listed("b.test", 53) == (False, "no_rule")
    assert internet.asked() == {"a.test"}
