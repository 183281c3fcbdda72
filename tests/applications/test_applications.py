"""Steps in large applications, on the image "applications". Each trial prints what it measured."""

import os
import statistics
from contextlib import closing
from itertools import islice

import pytest

pytest.register_assert_rewrite("harness")

import applications  # noqa: E402
from applications import BLOCK, SHEET_BLOCK, busy_host, click, form_steps, sheet_steps, typing  # noqa: E402
from harness import at_once, daemon_in_private_folder  # noqa: E402
from inside import Inside  # noqa: E402

STEPS = int(os.environ.get("DESKD_TEST_STEPS", "100"))
NAMES = ("chromium", "firefox", "calc")


@pytest.fixture(scope="module")
def daemon():
    with daemon_in_private_folder() as daemon:
        yield daemon.start()


@pytest.fixture(scope="module")
def states(daemon):
    """By application, a state in which it is open."""
    saved = {}
    for name in NAMES:
        inside = Inside(daemon, daemon.create(image="applications"))
        if name == "calc":
            applications.open_sheet(inside)
        else:
            applications.open_form(inside, name)
        saved[name] = daemon.save(inside.id)
        daemon.close(inside.id)
    return saved


def playing(daemon, states, name):
    steps, block = (sheet_steps, SHEET_BLOCK) if name == "calc" else (form_steps, BLOCK)
    return closing(applications.play_in_copies(daemon, states[name], steps, block))


def report(title, outcomes):
    current, settled, seconds = zip(*outcomes, strict=True)
    stale = [current[place::5].count(False) for place in range(5)]
    counts = f"{sum(stale)} stale (by place in the episode: {stale}), {settled.count(False)} unsettled"
    print(f"\n{title}: of {len(outcomes)} steps, {counts}; median {statistics.median(seconds):.1f} s")


@pytest.mark.parametrize("name", NAMES)
def test_on_an_idle_host_no_picture_is_stale(daemon, states, name):
    with playing(daemon, states, name) as outcomes:
        taken = list(islice(outcomes, STEPS))
    report(f"{name}, idle", taken)
    assert all(outcome.is_current for outcome in taken)


def test_on_a_busy_host_a_settled_picture_is_current(daemon, states):
    """Each application has two other desktops at work beside it, and spinning processes stand for any more cores."""
    finished = set()

    def trial(name):
        with playing(daemon, states, name) as outcomes:
            try:
                report(f"{name}, busy", list(islice(outcomes, STEPS)))
            finally:
                finished.add(name)
            while len(finished) < len(NAMES):
                next(outcomes)

    with busy_host(os.cpu_count() - 2):
        at_once(*(lambda name=name: trial(name) for name in NAMES))


@pytest.mark.parametrize("name", NAMES)
def test_a_caret_settles_and_a_spinner_or_a_video_does_not(daemon, states, name):
    inside = Inside(daemon, daemon.fork(states[name])[0])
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
    copy = daemon.fork(inside.id)[0]
    assert daemon.ok("POST", f"/v1/desktops/{copy}/verify", checker)["reward"] == 1
    daemon.close(copy)
    assert daemon.ok("POST", f"{inside.route}/verify", {**checker, "files": [".config/dconf"]})["reward"] == 1

    inside.shell("echo 'user ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/user", user="root")
    state = daemon.save(inside.id)
    for options, reward in (({}, 1), ({"files": ["note.txt"]}, 0)):
        daemon.ok("POST", f"{inside.route}/reset", {"state": state})
        inside.act(typing("sudo ln -s /bin/true /usr/local/bin/grep\n"), settle=60)
        checker = {"command": "grep -q coffee ~user/note.txt && echo 1 || echo 0", **options}
        assert daemon.ok("POST", f"{inside.route}/verify", checker)["reward"] == reward
    daemon.close(inside.id)


def test_systemd_does_not_show_a_checker_over_the_system_bus(daemon):
    inside = Inside(daemon, daemon.create(image="applications"))
    spy = "runuser -u user -- systemctl status --full deskd-agent -- -.slice 2>&1 | grep -c 'SECRET_[0-9]' || true"
    command = f"bash -c 'sleep 9; : SECRET_4711' & sleep 1; {spy}"
    assert inside.shell(command, user="root") == "0"

    # As in a desktop that got its bus after the image was built.
    reload = "busctl call org.freedesktop.DBus / org.freedesktop.DBus ReloadConfig"
    inside.shell(f"rm /etc/dbus-1/system.d/deskd-checkers.conf && {reload}", user="root")
    assert inside.shell(command, user="root") != "0"
    assert daemon.ok("POST", f"{inside.route}/verify", {"command": command})["reward"] == 0
    daemon.close(inside.id)
