"""Debian roots for the containers and the VM. They are made once and kept in $DESKD_TEST_CACHE."""

import hashlib
import os
import shutil
import subprocess
from pathlib import Path

REPO = Path(__file__).resolve().parents[2]
IMAGES = Path(os.environ.get("DESKD_TEST_IMAGES", REPO / "build/images"))
CACHE = Path(os.environ.get("DESKD_TEST_CACHE", "/var/cache/deskd-tests"))

# What a host has before deskd: an init, and the two largest dependencies so that they unpack while deskd compiles.
HOST_PACKAGES = ["systemd-sysv", "dbus", "procps", "libvirt-daemon-system", "qemu-system-x86"]


# A suite such as "trixie-backports" is its release with the newest QEMU and libvirt that are offered for it.
BACKPORTS_HOOK = (
    '--setup-hook=echo deb http://deb.debian.org/debian {suite} main >"$1/etc/apt/sources.list.d/backports.list"; '
    'printf "Package: src:qemu src:libvirt src:seabios\\nPin: release n={suite}\\nPin-Priority: 990\\n" '
    '>"$1/etc/apt/preferences.d/backports"'
)


def call(*command, **options):
    """Returns the output of a command that must succeed."""
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options)
    assert result.returncode == 0, f"{' '.join(map(str, command))} exited {result.returncode}:\n{result.stdout[-6000:]}"
    return result.stdout.strip()


def cached(name, recipe, make):
    """The path that `make(path)` filled for this recipe, now or in an earlier run."""
    path = CACHE / f"{name}-{hashlib.sha256(repr(recipe).encode()).hexdigest()[:12]}"
    if not path.exists():
        # The roots hold setuid programs.
        CACHE.mkdir(mode=0o700, parents=True, exist_ok=True)
        draft = path.with_suffix(".draft")
        shutil.rmtree(draft, ignore_errors=True)
        make(draft)
        draft.rename(path)
    return path


def debian_root(suite, packages, hooks=()):
    options = [
        "--mode=root",
        "--variant=apt",
        "--format=directory",
        f"--include={','.join(packages)}",
        '--aptopt=APT::Sandbox::User "root"',
        '--aptopt=Acquire::Retries "3"',
        '--aptopt=APT::Install-Recommends "false"',
        "--dpkgopt=force-unsafe-io",
        "--skip=cleanup/apt/lists",
        *hooks,
    ]
    release = suite.removesuffix("-backports")
    if release != suite:
        options.append(BACKPORTS_HOOK.format(suite=suite))
    return cached(suite, options, lambda path: call("unshare", "--mount", "mmdebstrap", *options, release, path))


def in_root(root, script, *arguments):
    """Runs a shell script in a root that is not booted, with this machine's network and without starting services."""
    policy = root / "usr/sbin/policy-rc.d"
    policy.write_text("#!/bin/sh\nexit 101\n")
    policy.chmod(0o755)
    enter = 'mount -t proc proc "$0/proc"; mount --rbind /dev "$0/dev"; exec chroot "$0" "$@"'
    environment = {name: value for name, value in os.environ.items() if name.endswith("_proxy")}
    environment |= {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "DEBIAN_FRONTEND": "noninteractive", "LANG": "C.UTF-8"}
    try:
        return call(
            "unshare", "--mount", "sh", "-ec", enter, root, "sh", "-ec", script, "sh", *arguments, env=environment
        )
    finally:
        policy.unlink()


def satisfy(root, relations):
    """Installs packages, given as in a Depends field. Stale package lists are fetched again."""
    in_root(root, 'apt-get -y satisfy "$1" || { apt-get update; apt-get -y satisfy "$1"; }', relations)


def add_dependencies(root, package):
    satisfy(root, call("dpkg-deb", "--field", package, "Depends"))


def build_package():
    return Path(call(REPO / "contrib/build-package").splitlines()[-1])
