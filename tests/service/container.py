"""Real systemd and libvirtd under systemd-nspawn, on a throwaway layer over a cached root."""

import os
import signal
import subprocess
from pathlib import Path

from host import Host, wait_until
from roots import call

CGROUPS = Path("/sys/fs/cgroup")


def mount_overlay(root, folder):
    """Returns a view of `root` whose changes go to `folder`."""
    for name in ("upper", "work", "root"):
        (folder / name).mkdir()
    options = f"lowerdir={root},upperdir={folder}/upper,workdir={folder}/work"
    call("mount", "-t", "overlay", "-o", options, "overlay", folder / "root")
    return folder / "root"


class Container(Host):
    def __init__(self, root, folder, data=None):
        self.root = mount_overlay(root, folder)
        self.console = folder / "console"
        self.data = data or folder / "data"
        self.data.mkdir(exist_ok=True)
        self.binds = [f"--bind={self.data}:/var/lib/deskd"]
        self.nspawn = self.init = None
        # In this mount namespace only. nspawn would pass on a host's cgroup v1, which newer systemd refuses.
        if not (CGROUPS / "cgroup.controllers").exists():
            call("mount", "-t", "cgroup2", "cgroup2", CGROUPS)
        self.cgroup = CGROUPS / f"{os.environ['DESKD_TEST_RUN']}-{folder.name}"

    def share_image(self, link):
        build = link.resolve(strict=True)
        (self.data / "images/.builds" / build.name).mkdir(parents=True, exist_ok=True)
        (self.data / "images" / link.name).unlink(missing_ok=True)
        (self.data / "images" / link.name).symlink_to(f".builds/{build.name}")
        self.binds.append(f"--bind={build}:/var/lib/deskd/images/.builds/{build.name}")

    def boot(self):
        self.cgroup.mkdir()
        command = ["sh", "-ec", 'echo $$ >"$0/cgroup.procs"; exec "$@"', self.cgroup, "systemd-nspawn", "--boot"]
        command += ["--register=no", "--keep-unit", "--private-network", "--capability=all", "--link-journal=no"]
        command += ["--drop-capability=CAP_SYS_MODULE,CAP_SYS_TIME"]
        command += ["--system-call-filter=landlock_create_ruleset landlock_add_rule landlock_restrict_self"]
        command += ["--console=read-only", f"--machine={self.cgroup.name}", f"--directory={self.root}", *self.binds]
        environment = {**os.environ, "SYSTEMD_NSPAWN_UNIFIED_HIERARCHY": "1", "SYSTEMD_NSPAWN_LOCK": "0"}
        with self.console.open("a") as console:
            self.nspawn = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=console, stderr=console, env=environment
            )
        self.init = wait_until(self._find_init, "the container has an init")
        wait_until(
            lambda: self.attempt("systemctl is-system-running").stdout.strip() in ("running", "degraded"),
            "the container has booted",
        )

    def _find_init(self):
        assert self.nspawn.poll() is None, self.console.read_text()
        found = subprocess.run(["pgrep", "-x", "systemd", "-P", str(self.nspawn.pid)], capture_output=True, text=True)
        return found.stdout.strip()

    def command(self, script, network=("--net",)):
        enter = ["nsenter", f"--target={self.init}", "--mount", "--uts", "--ipc", "--pid", "--cgroup", *network]
        proxies = [f"{name}={value}" for name, value in os.environ.items() if name.endswith("_proxy")]
        return [*enter, "env", "-i", "PATH=/usr/sbin:/usr/bin", "LANG=C.UTF-8", *proxies, "bash", "-c", script]

    def run_online(self, script):
        """As run(), but on this machine's network, since the container has none."""
        return call(*self.command(script, network=()))

    def reboot(self):
        self.run("systemctl poweroff --no-block")
        # libvirt-guests would wait for 300 s.
        wait_until(lambda: self.nspawn.poll() is not None, "the container is off", seconds=80)
        self.destroy()
        self.boot()

    def destroy(self):
        if self.nspawn and self.nspawn.poll() is None:
            os.kill(int(self.init or self.nspawn.pid), signal.SIGKILL)
            self.nspawn.wait()
        self.nspawn = self.init = None
        if self.cgroup.exists():
            wait_until(lambda: "populated 0" in (self.cgroup / "cgroup.events").read_text(), "its processes are gone")
            call("find", self.cgroup, "-type", "d", "-delete")
