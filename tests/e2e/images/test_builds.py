"""Building on top of "default". Disks and containers take longer, and are in tests/images."""

import os
import signal
import subprocess

import pytest
from applications import typing
from callers import with_key
from harness import wait_until
from inside import Inside


@pytest.fixture
def daemon(unstarted, builder):
    unstarted.configure(images_dir=builder.images)
    return unstarted.start()


@pytest.mark.slow
def test_a_small_package_needs_no_boot_and_a_private_image_is_its_workspaces_alone(builder, daemon):
    recipe = ["tools", "--from", "default", "--package", "jq", "--private-to", "acme", "--open", "lxterminal -t notes"]
    output = builder.build(*recipe)
    assert "Starting a copy of default" in output and "Booting" not in output
    assert "is up to date" in builder.build(*recipe)

    owner, other = with_key(daemon.new_workspace("acme")), with_key(daemon.new_workspace("other"))
    assert [image["name"] for image in other.items("/v1/images")] == ["default"]
    other.refused(404, "not_found", "POST", "/v1/desktops", {"image": "tools"})
    desktop = owner.create(image="tools")
    assert len(owner.shell(desktop, "xdotool search --onlyvisible --class lxterminal").split()) == 2
    checks = (
        "echo 3 >/proc/sys/vm/drop_caches; echo [7] | jq .[0]; dpkg --verify jq | grep -vc share; cat /etc/resolv.conf"
    )
    assert owner.shell(desktop, checks, user="root").split()[:4] == ["7", "0", "nameserver", "198.18.0.1"]
    assert owner.shell(owner.create(), "command -v jq || echo none") == "none"
    assert 'no image "tools"' in builder.refuse("tools", "--from", "tools", "--private-to", "acme", status=2)
    assert "needs --private-to acme" in builder.refuse("leak", "--from", "tools", status=2)

    owner.refused(409, "conflict", "DELETE", "/v1/images/tools")
    daemon.close_everything()
    owner.ok("DELETE", "/v1/images/tools")
    assert not (builder.images / "tools@acme").is_symlink()


def test_a_setup_script_reaches_nothing_of_the_hosts_and_its_failure_changes_no_image(builder, tmp_path):
    secret = tmp_path / "secret"
    secret.write_text("kept")
    with subprocess.Popen(["sleep", "600"]) as bystander:
        attempts = {
            "read": f"cat {secret} || cat /proc/1/root{secret} || cat /proc/1/cwd/../../../..{secret}",
            "leave": f"python3 -c \"import os; os.chroot('/tmp'); open('../' * 20 + '{secret}')\"",
            "signal": f"grep -ax 'sleep.600.' /proc/{bystander.pid}/cmdline && kill {bystander.pid}",
            "device": "mknod /disk b 254 0",
            "mount": "mount -t tmpfs none /mnt",
            "kernel": "cat /proc/sys/vm/swappiness >/tmp/old; cat /tmp/old >/proc/sys/vm/swappiness",
        }
        lines = [f"({line}) >/dev/null 2>&1 && echo {name} worked" for name, line in attempts.items()]
        lines += ["setsid sleep 601 &", f"ln -sf {secret} /etc/resolv.conf", r"printf '\033[2Jall tried\n'", "exit 3"]
        (tmp_path / "setup").write_bytes("\r\n".join(lines).encode("utf-8-sig"))
        output = builder.refuse("default", "--setup", tmp_path / "setup")
        assert bystander.poll() is None
        bystander.kill()
    assert "all tried" in output and "worked" not in output and "\033" not in output
    assert f"failed with status 3: Running {tmp_path}/setup" in output
    assert secret.read_text() == "kept" and subprocess.run(["pgrep", "-fx", "sleep 601"]).returncode == 1


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_a_build_that_is_stopped_leaves_no_process(builder, tmp_path, ending):
    def is_running():
        return subprocess.run(["pgrep", "-fx", "sleep 602"], capture_output=True).returncode == 0

    (tmp_path / "setup").write_text("sleep 602")
    before = builder.builds()
    with subprocess.Popen(builder.command("other", "--from", "default", "--setup", tmp_path / "setup")) as process:
        wait_until(is_running, "the script runs", seconds=120)
        process.send_signal(ending)
    wait_until(lambda: not is_running(), "the script has ended")
    assert builder.builds() == before
    builder.refuse("other", "--from", "missing", status=2)


@pytest.mark.slow
def test_only_the_steps_after_a_change_are_done_again(builder, daemon, tmp_path):
    data = tmp_path / "my data: $(all)"
    (data / "empty").mkdir(parents=True)
    (data / "run").write_text("#!/bin/sh\necho ran")
    (data / "run").chmod(0o4755)
    os.symlink("/etc/hostname", data / "link")
    (tmp_path / "setup").write_text("/opt/data/run >/opt/seen; rm /usr/bin/nano; chown 1234:5678 /opt/seen")
    recipe = ["work", "--from", "default", "--sudo", "--package=pulseaudio", "--package=pulseaudio-utils"]
    recipe += ["--copy", f"{data}:/opt/data", "--copy", f"{data}/run:~/bin/", "--setup", tmp_path / "setup"]
    assert "status 127: Opening no-such-program" in builder.refuse(*recipe, "--open", "no-such-program")

    (data / "run").write_text("#!/bin/sh\necho changed")
    output = builder.build(*recipe, "--screen", "1024x768")
    assert "Installing sudo: unchanged" in output and "/opt/data\n" in output
    inside = Inside(daemon, daemon.create(image="work"))
    assert inside.shell(
        "cat /opt/seen; stat -c '%u:%g %a' /opt/seen /opt/data/{run,empty} bin bin/run"
    ).splitlines() == [
        "changed",
        "1234:5678 644",
        "0:0 755",
        "0:0 755",
        "1000:1000 755",
        "1000:1000 755",
    ]
    assert inside.shell("readlink /opt/data/link; ls /usr/bin/nano 2>&- || xdotool getdisplaygeometry").split() == [
        "/etc/hostname",
        "1024",
        "768",
    ]
    assert "42%" in inside.shell("pactl set-sink-volume @DEFAULT_SINK@ 42%; pactl get-sink-volume @DEFAULT_SINK@")
    inside.act(typing("echo password | sudo -S id -u >who\n"))
    inside.wait_for_text("who", "0\n")
