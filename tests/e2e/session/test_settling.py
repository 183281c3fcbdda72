"""What a step waits for, and what it does not."""

import pytest
from applications import typing
from harness import at_once, pick
from inside import picture

# No test here is about speed, so a step that must settle has all the time that a loaded host may need.
PATIENT = 120
RED = r"printf '\e[48;2;200;0;0m\e[2J'"
WORK = "python3 -c 'import time\nwhile time.process_time() < 2: pass'"


def is_red(screenshot):
    return picture(screenshot).getpixel((900, 600))[:3] == (200, 0, 0)


@pytest.mark.parametrize("job", [WORK, "for _ in {1..10}; do sleep 0.3; done"], ids=["work", "sleeps"])
def test_a_step_waits_for_the_terminals_foreground_job(inside, job):
    answer = inside.act(typing(f"{job}; {RED}\n"), screenshot=True, settle=PATIENT)
    assert answer["settled"] and is_red(answer["screenshot"])


def test_a_step_waits_for_a_program_that_has_not_read_its_input(inside):
    inside.shell("pkill -STOP lxterminal")
    answer = inside.act({"action": "key", "text": "a"}, screenshot=True, settle=1)
    assert not answer["settled"]
    inside.shell("pkill -CONT lxterminal")
    assert inside.act(screenshot=True, settle=PATIENT)["settled"]


def test_background_jobs_and_a_blinking_caret_hold_up_nothing(inside):
    inside.shell("while :; do :; done &>/dev/null &")
    blink = r"printf '\e[1 q'"
    assert inside.act(typing(f"{blink}; while :; do :; done &\n"), screenshot=True, settle=PATIENT)["settled"]


def test_a_program_that_never_rests_ends_the_wait_at_its_limit(daemon, inside):
    answer = inside.act(typing("while :; do echo $RANDOM; done\n"), {"action": "screenshot"}, screenshot=True, settle=1)
    assert (answer["settled"], answer["results"][1]["settled"]) == (False, False) and answer["screenshot"]
    assert daemon.call("GET", f"{inside.route}/screenshot", settle=0.5).headers["Deskd-Settled"] == "false"

    def interrupt_during_the_wait():
        inside.shell("sleep 1")
        inside.act({"action": "key", "text": "ctrl+c"})

    waited, _ = at_once(
        lambda: daemon.call("GET", f"{inside.route}/screenshot", settle=PATIENT), interrupt_during_the_wait
    )
    assert waited.headers["Deskd-Settled"] == "true"


def test_without_a_wait_nothing_is_called_settled(daemon, inside):
    assert not inside.act(typing("a"), screenshot=True, settle=0)["settled"]
    assert not inside.act(typing("a"))["settled"]
    assert inside.act(typing("a"), settle=PATIENT)["settled"]
    assert daemon.call("GET", f"{inside.route}/screenshot").headers["Deskd-Settled"] == "false"
    for wrong in (-1, 301, "soon"):
        body = {"actions": [], "settle": wrong}
        assert daemon.refused(400, "invalid_request", "POST", f"{inside.route}/actions", body)["field"] == "settle"
        assert (
            daemon.refused(400, "invalid_request", "GET", f"{inside.route}/screenshot", settle=wrong)["field"]
            == "settle"
        )


def test_a_checker_waits_for_input_that_no_step_has_waited_for(daemon, inside):
    for job, settle, is_done in (("sleep 1", PATIENT, True), ("yes", 1, False)):
        episode = daemon.ok("POST", f"{inside.route}/reset")["episode"]
        inside.act(typing(f"{job}; echo 1 >answer\n"))
        daemon.ok("POST", f"{inside.route}/verify", {"command": "cat ~user/answer || echo 0", "settle": settle})
        assert pick(daemon.ok("GET", f"/v1/episodes/{episode}"), "reward", "settled") == (is_done, is_done)
