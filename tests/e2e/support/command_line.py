"""deskctl, as a person at a shell uses it."""

import json
import os
import subprocess
from contextlib import contextmanager

from harness import BUILD


def run(client, *arguments, status=0, **options):
    result = client.deskctl(*arguments, **options)
    assert result.returncode == status, result.stdout + result.stderr
    return result.stdout.strip()


def answer(client, *arguments, **expectations):
    return json.loads(run(client, "--json", *arguments, **expectations))


def new_key(team, *options):
    """Returns an environment in which deskctl calls with a new key."""
    return {**os.environ, "DESKD_KEY": run(team, "keys", "create", *options)}


def choices(client, *arguments):
    """Returns the commands that a refusal offers."""
    refused = client.deskctl(*arguments)
    assert refused.returncode == 3, refused.stderr
    return [line for line in refused.stderr.splitlines() if line.startswith("  ")]


def paste(line):
    return subprocess.run(["bash", "-c", line], stdout=subprocess.PIPE, text=True, check=True, timeout=180).stdout


@contextmanager
def in_background(client, *arguments, stderr=subprocess.PIPE, **options):
    workspace = ["--workspace", client.workspace] if client.workspace else []
    command = [BUILD / "deskctl", "--socket", client.socket, *workspace, *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=stderr, text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()
