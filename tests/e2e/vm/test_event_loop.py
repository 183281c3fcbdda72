"""The event loop's thread leaves the disk to workers, and still knows what is on it."""

import re
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path

from harness import wait_until
from test_full_disk import cramped, fill  # noqa: F401
from test_spares import add_default_image, await_spares


@contextmanager
def traced(daemon, output):
    """Records every system call of the main thread, with the path of each descriptor and none of the data."""
    pid = daemon.process.pid
    tracer = subprocess.Popen(["strace", "-qq", "-y", "-s", "0", "-o", output, "-p", str(pid)])
    try:
        wait_until(lambda: f"TracerPid:\t{tracer.pid}\n" in Path(f"/proc/{pid}/status").read_text(), "strace attaches")
        yield
    finally:
        tracer.send_signal(signal.SIGINT)
        tracer.wait()


def test_the_main_thread_touches_no_file_of_the_data_or_images_folders(unstarted):
    # The data and the images lie in one folder, and the images are not there yet.
    folder = unstarted.root.parent
    images, trace = folder / "images", folder / "trace"
    unstarted.configure(spares=1, images_dir=images)
    daemon = unstarted.start()

    with traced(daemon, trace):
        assert daemon.ok("GET", "/v1/images")["items"] == []
        add_default_image(images)
        wait_until(lambda: daemon.ok("GET", "/v1/images")["items"], "the image is listed")
        desktop = daemon.create()
        assert daemon.shell(desktop, "hostname") == desktop
        assert daemon.call("GET", f"/v1/desktops/{desktop}/screenshot").is_success
        daemon.fork(desktop)
        state = daemon.save(desktop)
        daemon.ok("POST", f"/v1/desktops/{desktop}/reset", {"state": state})
        await_spares(daemon, 1)
        daemon.ok("GET", "/v1/host")
        daemon.ok("POST", "/v1/host/reload")
        daemon.ok("GET", "/v1/usage", group_by="resource")
        assert daemon.call("GET", "/v1/backup").content.startswith(b"SQLite")
        daemon.refused(409, "conflict", "DELETE", "/v1/images/default")
        daemon.close_everything()
        wait_until(lambda: daemon.call("DELETE", "/v1/images/default").is_success, "the image can be deleted")
        wait_until(lambda: not daemon.qemu_pids() and not daemon.leftovers(), "nothing is left")

    calls = trace.read_text().splitlines()
    assert any('"/proc/meminfo"' in call for call in calls), "the trace shows no paths"
    logging = re.compile(rf"writev?\(2<{re.escape(str(daemon.log))}>")
    assert [call for call in calls if (str(folder) in call or "/var/tmp" in call) and not logging.match(call)] == []


def test_admission_follows_a_disk_that_others_fill_and_free(cramped):  # noqa: F811
    daemon = cramped
    daemon.configure(min_free_disk_mib=100)
    daemon.ok("POST", "/v1/host/reload")
    fill(daemon.root, leaving=50 << 20)
    wait_until(lambda: daemon.ok("GET", "/v1/host")["disk_available_mib"] <= 50, "the disk is seen to be full")
    assert daemon.refused(429, "overloaded", "POST", "/v1/desktops")["limit"] == "disk"

    (daemon.root / "filler").unlink()
    assert daemon.shell(daemon.create(wait=60), "echo started") == "started"
