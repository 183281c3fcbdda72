"""A Debian VM under emulation, whose emulated processor offers KVM. It is reached by ssh on loopback."""

import socket
import subprocess

from host import Host, wait_until
from roots import call

KERNEL_ARGUMENTS = "root=/dev/vda rw console=ttyS0 mitigations=off nowatchdog tsc=reliable net.ifnames=0"


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class VirtualMachine(Host):
    def __init__(self, parts, folder):
        self.parts = parts
        self.folder = folder
        self.port = free_port()
        self.qemu = None
        call("qemu-img", "create", "-f", "qcow2", "-F", "raw", "-b", parts / "disk", folder / "root")
        call("qemu-img", "create", "-f", "qcow2", folder / "data", "16G")

    def boot(self):
        command = ["qemu-system-x86_64", "-nodefaults", "-display", "none", "-accel", "tcg", "-cpu", "max,-la57"]
        command += ["-smp", "2", "-m", "4G", "-serial", f"file:{self.folder}/console", "-device", "virtio-rng"]
        command += ["-kernel", self.parts / "vmlinuz", "-initrd", self.parts / "initrd.img"]
        command += ["-append", KERNEL_ARGUMENTS]
        command += ["-nic", f"user,model=virtio,restrict=on,hostfwd=tcp:127.0.0.1:{self.port}-:22"]
        for name in ("root", "data"):
            command += ["-drive", f"file={self.folder / name},format=qcow2,if=virtio,cache=unsafe"]
        self.qemu = subprocess.Popen(command, stdin=subprocess.DEVNULL)
        self._wait_for_boot(after="")

    def _wait_for_boot(self, after):
        def booted():
            assert self.qemu.poll() is None, self._console()
            return self._boot_id() not in ("", after)

        wait_until(booted, "the VM has booted", seconds=900)
        self.run("systemctl is-system-running --wait")

    def _console(self):
        return (self.folder / "console").read_text(errors="replace")[-6000:]

    def recent_log(self):
        """The console says why a VM no longer answers."""
        return super().recent_log() or self._console()

    def _boot_id(self):
        return self.attempt("cat /proc/sys/kernel/random/boot_id").stdout

    def command(self, script):
        options = {
            "BatchMode": "yes",
            "ConnectTimeout": "10",
            "ControlMaster": "auto",
            "ControlPath": self.folder / "ssh",
            "ControlPersist": "yes",
            "IdentitiesOnly": "yes",
            "IdentityFile": self.parts / "key",
            "KexAlgorithms": "curve25519-sha256",
            "LogLevel": "error",
            "Port": self.port,
            "ServerAliveInterval": "60",
            "StrictHostKeyChecking": "no",
            "UserKnownHostsFile": "/dev/null",
        }
        return [
            "ssh",
            "-F",
            "none",
            *(f"-o{name}={value}" for name, value in options.items()),
            "root@127.0.0.1",
            script,
        ]

    def reboot(self):
        before = self._boot_id()
        self.attempt("systemctl reboot")
        self._wait_for_boot(after=before)

    def destroy(self):
        if self.qemu:
            self.qemu.kill()
            self.qemu.wait()
