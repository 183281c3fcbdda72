"""With --suite only: the main job on that release's QEMU, also from what this machine's older QEMU stored."""

from contextlib import contextmanager

from container import Container
from network import ALLOW_SITE, check_only_the_site_is_reached, serve_site
from roots import IMAGES, add_dependencies


def qemu_version(host):
    return tuple(map(int, host.run("qemu-system-x86_64 --version").split()[3].split(".")))


def check_main_job(host, desktop, mark):
    [copy] = host.fork(desktop)
    assert host.has_mark(copy, mark)
    assert host.run(f"deskctl screenshot {copy} --output /tmp/screen.png >/dev/null; stat -c %s /tmp/screen.png") != "0"

    # Past the sizes from which memory and disk are shared.
    sums = "{ tail -c 1M /dev/shm/large; dd if=$HOME/large iflag=direct bs=1M skip=69 status=none; } | md5sum"
    fill = "yes memory | head -c 135M >/dev/shm/large; yes disk | head -c 70M >~/large; sync"
    written = host.shell(copy, f"{fill}; {sums}")
    state = host.run(f"deskctl save {copy}")
    assert "cannot share" not in host.run("journalctl --sync; journalctl --unit=deskd")
    host.run(f"systemctl restart deskd; deskctl reset {desktop} --state {state}")
    assert host.has_mark(desktop, mark) and host.shell(desktop, sums) == host.shell(copy, sums) == written


def test_the_main_job(host):
    check_main_job(host, host.create_marked("new"), "new")


@contextmanager
def installed(root, package, folder, data):
    add_dependencies(root, package)
    container = Container(root, folder, data)
    container.share_image(IMAGES / "default")
    try:
        container.boot()
        container.install(package)
        yield container
        container.run("systemctl stop deskd.socket deskd.service")
    finally:
        container.destroy()


def test_an_image_and_a_state_of_the_older_qemu_load(own_release, root_and_package, tmp_path_factory):
    data = tmp_path_factory.mktemp("shared") / "data"
    with installed(*own_release, tmp_path_factory.mktemp("before"), data) as before:
        older = qemu_version(before)
        desktop = before.create_marked("old")
        state = before.run(f"deskctl save {desktop}")
        before.run(f"deskctl close {desktop}")

    with installed(*root_and_package, tmp_path_factory.mktemp("after"), data) as after:
        assert qemu_version(after) > older
        assert after.shell(after.run("deskctl create"), "echo alive") == "alive"
        serve_site(after)
        desktop = after.run(f"deskctl fork {state} {ALLOW_SITE}")
        check_only_the_site_is_reached(after, desktop)
        check_main_job(after, desktop, "old")
