"""An image without a network device, as all were at first."""

import json
import subprocess

import pytest
from harness import BUILD, IMAGES


def warm_without_network(images):
    original, staging = IMAGES / "default", images / ".staging"
    staging.mkdir(parents=True)
    for source, target in (("disk", "disk.raw"), ("kernel", "vmlinuz"), ("initrd", "initrd")):
        subprocess.run(["cp", "--sparse=always", original / source, staging / target], check=True)
    arguments = json.loads((original / "manifest.json").read_text())["build"]["kernel_arguments"]
    options = ["--images-dir", images, "--name", "default", "--recipe", "0", "--append", arguments]
    subprocess.run([BUILD / "deskd-warm", *options, "--no-network", staging], check=True)


@pytest.mark.slow
def test_its_desktops_run_without_a_gateway_and_a_network_is_refused(unstarted):
    images = unstarted.root / "images"
    warm_without_network(images)
    unstarted.configure(images_dir=images)
    daemon = unstarted.start()
    assert [image["has_network"] for image in daemon.ok("GET", "/v1/images")["items"]] == [False]
    desktop = daemon.create(network="none")
    assert (daemon.shell(desktop, "ls /sys/class/net"), daemon.gateway_pids()) == ("lo", [])
    assert daemon.items(f"/v1/desktops/{desktop}/connections") == []

    for method, path in (
        ("POST", "/v1/desktops"),
        ("POST", f"/v1/desktops/{desktop}/fork"),
        ("POST", f"/v1/states/{daemon.save(desktop)}/fork"),
        ("PATCH", f"/v1/desktops/{desktop}"),
    ):
        answer = daemon.call(method, path, {"network": "public"})
        assert answer.status_code == 409 and "rebuild" in answer.json()["message"].lower(), (path, answer.text)
    assert daemon.ids() == [desktop]
