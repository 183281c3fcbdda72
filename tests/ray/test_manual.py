"""The manual's examples, as programs of their own, print what their comments say."""

import os
import re
import subprocess
import sys

import pytest
from cluster import ADDRESS
from harness import REPO

EXAMPLES = re.findall(r"^```python\n(.*?)^```", (REPO / "docs/ray.md").read_text(), re.DOTALL | re.MULTILINE)


def check(source, folder, **variables):
    (folder / "example.py").write_text(source)
    command = [sys.executable, "example.py"]
    result = subprocess.run(
        command, cwd=folder, env=os.environ | variables, capture_output=True, text=True, timeout=300
    )
    assert result.returncode == 0 and "Traceback" not in result.stderr, result.stderr
    assert result.stdout.splitlines() == re.findall(r"print\(.*  # (.*)", source)


def test_a_program_may_end_or_shut_ray_down_with_its_pool_open(nodes, tmp_path):
    source = """if True:
        import time, ray, deskd.ray
        for shuts_down in (True, False):
            ray.init()
            pool = deskd.ray.Pool()
            future = pool.submit(lambda desktop: time.sleep(600))
            while not pool.cost()["amount_micros"]:
                time.sleep(0.2)
            if shuts_down:
                ray.shutdown()
                time.sleep(3)
                pool.close()
                print(ray.is_initialized(), future.done(), pool.cost()["complete"])  # False True False
    """
    check(source, tmp_path, RAY_ADDRESS=ADDRESS)


@pytest.mark.parametrize("number", range(len(EXAMPLES)))
def test_an_example_runs_on_the_cluster(nodes, tmp_path, number):
    check(EXAMPLES[number], tmp_path, RAY_ADDRESS=ADDRESS)


def test_the_first_runs_with_no_cluster(nodes, tmp_path_factory):
    folder = tmp_path_factory.mktemp("r")
    source = EXAMPLES[0].replace("ray.init()", "ray.init(resources=deskd.ray.resources())")
    check(source, folder, RAY_ADDRESS="local", RAY_TMPDIR=str(folder))
