"""Steps in large applications, on the image "applications". Each trial prints what it measured."""

import os
import statistics
from contextlib import nullcontext

import pytest

pytest.register_assert_rewrite("harness")

import applications  # noqa: E402
from applications import BLOCK, SHEET_BLOCK, busy_host, click, form_steps, sheet_steps, typing  # noqa: E402
from harness import daemon_in_private_folder  # noqa: E402
from inside import Inside  # noqa: E402

STEPS = int(os.environ.get("DESKD_TEST_STEPS", "100"))
LOADS = {"idle": nullcontext, "busy": busy_host}


@pytest.fixture(scope="module")
def daemon():
    with daemon_in_private_folder() as daemon:
        yield daemon.start()


@pytest.fixture(scope="module", params=["chromium", "firefox", "calc"])
def application(request, daemon):
    """Its name, and a state in which it is open."""
    inside = Inside(daemon, daemon.create(image="applications"))
    if request.param == "calc":
        applications.open_sheet(inside)
    else:
        applications.open_form(inside, request.param)
    state = daemon.save(inside.id)
    daemon.close(inside.id)
    yield request.param, state
    daemon.close_everything()


@pytest.mark.parametrize("load", LOADS)
def test_no_picture_is_stale(daemon, application, load):
    name, state = application
    steps, block = (sheet_steps, SHEET_BLOCK) if name == "calc" else (form_steps, BLOCK)
    with LOADS[load]():
        outcomes = applications.play_in_copies(daemon, state, steps, block, STEPS)
    current, settled, seconds = zip(*outcomes, strict=True)
    print(
        f"\n{name}, {load}: {current.count(False)} stale and {settled.count(False)} unsettled of {len(outcomes)};"
        f" median {statistics.median(seconds):.1f} s, longest {max(seconds):.1f} s"
    )
    assert all(current)


def test_a_caret_settles_and_a_spinner_or_a_video_does_not(daemon, application):
    name, state = application
    inside = Inside(daemon, daemon.fork(state)[0])
    if name == "calc":
        assert inside.act(typing("editing"), settle=60)["settled"]
    else:
        assert inside.act(click(applications.FIELD), settle=60)["settled"]
        for link, title in ((applications.SPINNER, "Spinner"), (applications.VIDEO, "Video")):
            daemon.ok("POST", f"{inside.route}/reset")
            inside.act(click(link))
            inside.wait_for_window(title)
            inside.act(settle=30)
            assert not inside.act(click([640, 700]), screenshot=True)["settled"]
    daemon.close(inside.id)


def test_a_checker_sees_the_users_settings_and_a_clean_copy_undoes_sudo(daemon):
    inside = Inside(daemon, daemon.create(image="applications"))
    setting = "org.gtk.Settings.FileChooser show-hidden"
    inside.act(typing(f"gsettings set {setting} true\n"), settle=60)
    checker = {"user": "user", "command": f"gsettings get {setting} | grep -cx true"}
    assert daemon.ok("POST", f"{inside.route}/verify", checker)["reward"] == 1

    inside.shell("echo 'user ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/user", user="root")
    state = daemon.save(inside.id)
    for options, reward in (({}, 1), ({"files": ["note.txt"]}, 0)):
        daemon.ok("POST", f"{inside.route}/reset", {"state": state})
        inside.act(typing("sudo ln -s /bin/true /usr/local/bin/grep\n"), settle=60)
        checker = {"command": "grep -q coffee ~user/note.txt && echo 1 || echo 0", **options}
        assert daemon.ok("POST", f"{inside.route}/verify", checker)["reward"] == reward
    daemon.close_everything()
