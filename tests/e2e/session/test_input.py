"""Input does what it says, whatever the screen's size and however the host stalls the guest."""

import os
import random
import signal
import string
import threading
from contextlib import contextmanager, nullcontext

import pytest
from applications import busy_host, drag, launch, typing
from inside import Inside, picture

DRAGS = int(os.environ.get("DESKD_TEST_DRAGS", "2"))
LINES = int(os.environ.get("DESKD_TEST_LINES", "5"))
LOADS = {"idle": nullcontext, "busy": busy_host} if "DESKD_TEST_BUSY" in os.environ else {"idle": nullcontext}

# What `xrandr -s 1024x768` does. The image has the library, but not that program.
RESIZE = """
from ctypes import *
x11, randr = CDLL("libX11.so.6"), CDLL("libXrandr.so.2")
x11.XOpenDisplay.restype = randr.XRRGetScreenInfo.restype = c_void_p
randr.XRRConfigSizes.restype = POINTER(c_int * 4)
display = c_void_p(x11.XOpenDisplay(None))
root, count = c_ulong(x11.XDefaultRootWindow(display)), c_int()
screen = c_void_p(randr.XRRGetScreenInfo(display, root))
sizes = randr.XRRConfigSizes(screen, byref(count))
index = [size[:2] for size in sizes[: count.value]].index([1024, 768])
assert randr.XRRSetScreenConfig(display, screen, root, index, 1, c_ulong(0)) == 0
"""


def test_coordinates_follow_a_changed_resolution_in_a_fork_too(daemon, inside):
    daemon.ok("POST", f"{inside.route}/exec", {"argv": ["python3", "-c", RESIZE]})
    for desktop in (inside, Inside(daemon, daemon.fork(inside.id)[0])):
        for width, point in ((1024, [500, 400]), (None, [500, 400]), (512, [250, 200])):
            scale = {"width": width} if width else {}
            answer = desktop.act({"action": "mouse_move", "coordinate": point}, screenshot=True, **scale)
            assert picture(answer["screenshot"]).size == ((512, 384) if width == 512 else (1024, 768))
            expected = "x:501 y:401 " if width == 512 else "x:500 y:400 "
            assert desktop.shell("xdotool getmouselocation").startswith(expected)
        body = {"actions": [{"action": "mouse_move", "coordinate": [1200, 100]}]}
        refusal = daemon.refused(400, "invalid_request", "POST", f"{desktop.route}/actions", body)
        assert refusal["field"] == "actions[0].coordinate"


@pytest.mark.parametrize("load", LOADS)
def test_one_drag_moves_a_file_into_a_folder(daemon, inside, load):
    file, folder = [305, 380], [211, 380]
    inside.shell("mkdir -p box/folder; touch box/file")
    launch(inside, "pcmanfm box", "box")
    state = daemon.save(inside.id)
    with LOADS[load]():
        for number in range(DRAGS):
            daemon.ok("POST", f"{inside.route}/reset", {"state": state})
            from_the_pointer = [
                {"type": "move", "x": 305, "y": 380},
                {"action": "left_click_drag", "coordinate": folder},
            ]
            inside.act(*(from_the_pointer if number % 2 else [drag(file, folder)]), settle=120)
            assert inside.shell("find box -type f") == "box/folder/file"


@contextmanager
def stalling(pid):
    """Stops a process again and again, for longer than X waits before it repeats a key."""
    is_over = threading.Event()

    def stall():
        while not is_over.wait(0.15):
            os.kill(pid, signal.SIGSTOP)
            is_over.wait(0.8)
            os.kill(pid, signal.SIGCONT)

    thread = threading.Thread(target=stall)
    thread.start()
    try:
        yield
    finally:
        is_over.set()
        thread.join()


def test_a_key_repeats_when_it_is_held_and_not_when_the_guest_stalls(daemon, inside):
    inside.act(typing("cat >typed\n"), settle=120)
    # The pause is what a stall between a press and its release looks like to the guest.
    stalled = "xdotool keydown {0} sleep 1 keyup {0} key Return"
    inside.shell(stalled.format("a"))
    inside.act({"action": "hold_key", "text": "b", "duration": 3}, typing("\n"))
    inside.shell(stalled.format("c"))
    [pid] = daemon.machine_pids()
    with stalling(pid):
        inside.act(typing(string.ascii_letters + "\n"))
    inside.act(settle=120)
    before, held, after, typed = inside.get("typed").text.split()
    assert (before, held[:3], after, typed) == ("a", "bbb", "c", string.ascii_letters)


@pytest.mark.parametrize("load", LOADS)
def test_each_typed_line_has_run_exactly_when_its_step_returns(daemon, inside, load):
    generator = random.Random(1)
    characters = (string.ascii_letters + string.digits + string.punctuation + " ").replace("'", "")
    with LOADS[load]():
        for number in range(LINES):
            if number % 5 == 0:
                daemon.ok("POST", f"{inside.route}/reset")
            line = "".join(generator.choices(characters, k=60))
            assert inside.act(typing(f"printf %s '{line}' | tee line\n"), screenshot=True, settle=120)["settled"]
            assert inside.get("line").text == line
