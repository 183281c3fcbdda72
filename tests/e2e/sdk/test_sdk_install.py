"""The package installs with no index, outside the checkout, and then runs the examples."""

import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest
from inside import picture
from sdk import PACKAGE, environment

PIP = ["-m", "pip", "--quiet", "--disable-pip-version-check", "--no-cache-dir"]
OFFLINE = ["--no-index", "--no-build-isolation"]


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def checkout(folder):
    shutil.copytree(PACKAGE, folder / "contrib/python", ignore=shutil.ignore_patterns("__pycache__"))
    return folder / "contrib/python"


def install_and_run(daemon, folder, requirement, example):
    venv.create(folder / "venv", symlinks=True)
    # system_site_packages would pass over the tests' own environment if that is a venv too.
    [site] = folder.glob("venv/lib/python3.*/site-packages/")
    (site / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    python, variables = folder / "venv/bin/python", environment(daemon, PYTHONPATH="")
    run(python, *PIP, "install", *OFFLINE, requirement, env=variables)
    assert (site / "deskd/py.typed").exists()
    assert "DESKD_KEY" in run(folder / "venv/bin/deskd-mcp", "--help", env=variables)
    output = run(python, shutil.copy(PACKAGE / "examples" / example, folder), cwd=folder, env=variables)
    assert daemon.ids() == []
    return output


def test_wheel_runs_the_agent_loop(daemon, tmp_path):
    run(sys.executable, *PIP, "wheel", *OFFLINE, "--no-deps", "-w", tmp_path, checkout(tmp_path / "source"))
    wheel = Path(tmp_path, f"deskd-{daemon.ok('GET', '/v1/health')['version']}-py3-none-any.whl")
    assert install_and_run(daemon, tmp_path, wheel, "agent_loop.py").startswith("reward 1.0 after 3 actions")
    assert picture((tmp_path / "screen.png").read_bytes()).format == "PNG"


@pytest.mark.slow
def test_git_url_runs_best_of_n(daemon, tmp_path):
    source = tmp_path / "source"
    checkout(source)
    for command in (["init"], ["add", "."], ["-c", "user.name=test", "-c", "user.email=test@invalid", "commit", "-mx"]):
        run("git", *command, cwd=source)
    output = install_and_run(daemon, tmp_path, f"git+{source.as_uri()}#subdirectory=contrib/python", "best_of_n.py")
    assert output.splitlines()[1:] == [
        "1.00  sort -n numbers",
        "0.00  sort -rn numbers",
        "the best copy has: 1 2 3 4 5 6 7 8 9 10 11 12",
    ]
