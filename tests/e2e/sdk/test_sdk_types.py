"""The types that contrib/generate writes from docs/openapi.json, and what follows when a route gains a field."""

import json
import shutil
import subprocess
import sys

import pytest
from harness import REPO
from sdk import Proxy, connect

PROGRAM = """\
import deskd

env = deskd.Client().create(ttl=lambda request: 1.5)
copies = env.fork(2, close_parent=True, ttl=600, colour="red")
colour: str = copies[0].record["colour"]
env.fork(color="red")
env.refresh()["color"]
"""


@pytest.fixture
def checkout(tmp_path):
    """The generator and what it reads and writes, after a fork and a desktop have gained the field `colour`."""
    shutil.copytree(REPO / "contrib/python/deskd", tmp_path / "contrib/python/deskd")
    for name in ("contrib/generate", "docs/openapi.json", "src/console/types.js", "ruff.toml"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(REPO / name, tmp_path / name)
    (tmp_path / "build").mkdir()
    (tmp_path / "build/python").symlink_to(REPO / "build/python")
    document = json.loads((REPO / "docs/openapi.json").read_text())
    fork = document["paths"]["/v1/desktops/{id}/fork"]["post"]["requestBody"]["content"]["application/json"]["schema"]
    for schema in (fork, document["components"]["schemas"]["Desktop"]):
        schema["properties"]["colour"] = {"type": "string"}
    (tmp_path / "docs/openapi.json").write_text(json.dumps(document))
    return tmp_path


def run(folder, *arguments):
    return subprocess.run([sys.executable, *arguments], cwd=folder, capture_output=True, text=True, timeout=300)


def test_check_fails_until_the_types_are_written_anew(checkout):
    stale = run(checkout, "contrib/generate", "--check")
    assert stale.returncode == 1
    assert "contrib/python/deskd/api.py, src/console/types.js. Run contrib/generate" in stale.stderr
    assert "colour" not in (checkout / "src/console/types.js").read_text()

    assert run(checkout, "contrib/generate", "--types").returncode == 0
    assert run(checkout, "contrib/generate", "--check").returncode == 0
    assert "colour" in (checkout / "src/console/types.js").read_text()


@pytest.mark.slow
def test_new_field_is_typed_with_no_change_to_the_sdk_and_a_misspelt_one_fails(checkout):
    assert run(checkout, "contrib/generate", "--types").returncode == 0
    (checkout / "contrib/python/program.py").write_text(PROGRAM)
    report = run(checkout / "contrib/python", "-m", "mypy", "--strict", "program.py").stdout
    errors = [line for line in report.splitlines() if ": error: " in line]
    assert [line.split(": ")[0] for line in errors] == ["program.py:6", "program.py:7"], report
    assert all('"color"' in line for line in errors)


def test_fields_that_the_sdk_does_not_know_pass_through(daemon, tmp_path):
    answer = json.dumps({"id": "d-1", "status": "paused", "colour": "red"}).encode()
    with Proxy(daemon, tmp_path / "proxy") as proxy, connect(daemon, socket=proxy.path) as client:
        proxy.faults.append(("GET", b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(answer), answer)))
        assert client.get("d-1").record == json.loads(answer)
