"""The host VM's disk. Whatever needs the network or much CPU is done here, outside the emulation, and cached."""

from container import Container, mount_overlay
from roots import HOST_PACKAGES, REPO, add_dependencies, cached, call, debian_root, in_root

SUITE = "bookworm"
PACKAGES = ["apparmor", "initramfs-tools", "linux-image-cloud-amd64", "openssh-server", "udev", "xfsprogs", "zstd"]
SMALL_INITRD = (
    '--setup-hook=mkdir -p "$1/etc/initramfs-tools/conf.d"; echo MODULES=list >"$1/etc/initramfs-tools/conf.d/small"'
)

BUILD_IMAGE = "deskctl image build --minimal --vcpus 1 --memory 1G --disk 2G --package chromium-headless-shell"

FILES = {
    "etc/hostname": "host\n",
    "etc/hosts": "127.0.0.1 localhost host\n",
    "etc/initramfs-tools/modules": "virtio_pci\nvirtio_blk\next4\n",
    "etc/fstab": (
        "/dev/vda / ext4 defaults 0 0\n"
        "/dev/vdb /var/lib/deskd xfs x-systemd.makefs,x-systemd.device-timeout=600 0 0\n"
        "/var/cache/image-roots /var/lib/deskd/images/.cache none bind 0 0\n"
    ),
    "etc/sysctl.d/yama.conf": "kernel.yama.ptrace_scope = 2\nkernel.printk_ratelimit = 0\n",
    "etc/systemd/network/ssh.network": "[Match]\nType=ether\n[Network]\nAddress=10.0.2.15/24\n",
    "etc/ssh/sshd_config.d/quick.conf": "UsePAM no\nPasswordAuthentication no\n",
}


def fetch_image_packages(package, folder, target):
    """Keeps the builder's cache after a minimal build, so that the VM's own build needs no mirror."""
    root = debian_root(SUITE, HOST_PACKAGES)
    add_dependencies(root, package)
    folder.mkdir()
    container = Container(root, folder)
    try:
        container.boot()
        container.install(package)
        container.run_online(BUILD_IMAGE)
    finally:
        container.destroy()
    call("mv", container.data / "images/.cache", target)


def make_disk(package, image_roots, scratch, target):
    target.mkdir()
    base = debian_root(SUITE, HOST_PACKAGES + PACKAGES, [SMALL_INITRD])
    add_dependencies(base, package)
    root = mount_overlay(base, scratch)
    for name, text in FILES.items():
        (root / name).write_text(text)
    call("cp", "-a", image_roots, root / "var/cache/image-roots")
    call("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", target / "key")
    call("install", "-D", "-m", "600", target / "key.pub", root / "root/.ssh/authorized_keys")
    in_root(root, "systemctl enable systemd-networkd; systemctl mask timers.target; update-initramfs -u; ldconfig")
    call("cp", "-L", root / "vmlinuz", root / "initrd.img", target)
    call("mke2fs", "-q", "-t", "ext4", "-E", "assume_storage_prezeroed=1", "-d", root, target / "disk", "8G")


def host_disk(package, scratch):
    """A folder with `disk`, `vmlinuz`, `initrd.img` and root's ssh `key`."""
    recipe = [(REPO / "contrib/image/files" / name).read_text() for name in ("base.packages", "steps/install-kernel")]
    recipe.append(BUILD_IMAGE)
    image_roots = cached("image-roots", recipe, lambda target: fetch_image_packages(package, scratch / "fetch", target))
    recipe += [PACKAGES, FILES, call("dpkg-deb", "--field", package, "Depends")]
    return cached("host-disk", recipe, lambda target: make_disk(package, image_roots, scratch, target))
