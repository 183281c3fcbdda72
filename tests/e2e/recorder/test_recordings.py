"""What a recording holds."""

import base64
import json

import pytest
from harness import at_once, pick, wait_until
from recorded import Recorded

CLICK = {"action": "left_click", "coordinate": [600, 400]}


@pytest.fixture
def recorded(team):
    return Recorded(team, team.create(record=True))


def test_each_step_is_kept_with_the_very_pictures_that_the_client_got(team, recorded):
    first = recorded.screenshot(format="jpeg", width=320)
    recorded.screenshot(touch="false")
    batch = [CLICK, {"action": "screenshot"}, {"action": "zoom", "region": [0, 0, 100, 100]}]
    answer = recorded.act(*batch, width=640 * 2)
    command = {"command": "cat; printf 'a\\0\\377' >&2; exit 3", "stdin": "née\0"}
    team.execute(recorded.desktop, **command)
    team.http.put(f"{recorded.path}/files", params={"path": "a b", "workspace": team.workspace}, content=b"12345")
    team.refused(400, "invalid_request", "POST", f"{recorded.path}/actions", {"actions": [{"action": "fly"}]})
    team.refused(400, "invalid_request", "POST", f"{recorded.path}/exec", {"command": "true", "user": "nobody-here"})
    assert recorded.recording()["status"] == "recording"
    team.close(recorded.desktop)

    acted, ran, wrote, failed = steps = recorded.steps()
    assert [pick(step, "number", "kind", "by") for step in steps] == [
        (number, kind, "client") for number, kind in enumerate(["actions", "exec", "file", "exec"], 1)
    ]
    assert acted["request"]["actions"] == batch
    assert recorded.picture(acted["observation"]) == first
    assert recorded.picture(acted["screenshot"]) == base64.b64decode(answer["screenshot"])
    for kept, given in zip(acted["result"]["results"][1:], answer["results"][1:], strict=True):
        assert recorded.picture(kept["screenshot"]) == base64.b64decode(given["screenshot"])
    assert pick(ran, "request", "observation", "screenshot") == (command, acted["screenshot"], None)
    assert pick(ran["result"], "exit_code", "stdout", "stderr") == (3, "née\0", "a\0\ufffd")
    assert pick(wrote, "request", "result") == ({"path": "a b"}, {"size_bytes": 5})
    assert failed["result"]["error"]["code"] == "invalid_request"
    assert pick(recorded.recording(), "status", "steps", "final_screenshot") == ("complete", 4, acted["screenshot"])

    team.refused(404, "not_found", "GET", acted["screenshot"], workspace="default")
    for method in ("GET", "DELETE"):
        team.refused(404, "not_found", method, f"/v1/episodes/{recorded.episode}/steps", workspace="default")


def test_the_pointer_is_in_the_screens_pixels_whatever_the_form(recorded):
    def gestures(*actions, **options):
        recorded.act(*actions, screenshot=False, **options)
        return [pick(it, "type", "button", "count", "x", "y", "to_x", "to_y") for it in recorded.steps()[-1]["pointer"]]

    assert gestures("pyautogui.doubleClick(700, 500)") == [("click", "left", 2, 700, 500, 700, 500)]
    assert gestures({"action": "middle_click"}) == [("click", "middle", 1, 700, 500, 700, 500)]
    path = [{"x": 700, "y": 500}, {"x": 750, "y": 520}, {"x": 800, "y": 600}]
    assert gestures({"type": "drag", "path": path}) == [("drag", "left", 1, 700, 500, 800, 600)]
    scroll = {"action": "scroll", "coordinate": [10, 20], "scroll_direction": "down", "scroll_amount": 3}
    assert gestures(scroll, {"action": "key", "text": "a"}) == [("scroll", "wheel_down", 3, 10, 20, 10, 20)]
    ((kind, _, _, x, y, _, _),) = gestures({"action": "mouse_move", "coordinate": [500, 250]}, grid=1000)
    assert (kind, x, y) == ("move", 640, 200)
    assert recorded.steps()[-1]["screen"] == {"width": 1280, "height": 800}


def test_output_is_kept_whatever_became_of_the_answer(team, recorded):
    headers = {"Accept": "application/x-ndjson"}
    query = {"workspace": team.workspace}
    team.call("POST", f"{recorded.path}/exec", {"command": "seq 100000"}, headers)
    body = {"command": "echo begun; sleep 600"}
    with team.http.stream("POST", f"{recorded.path}/exec", json=body, headers=headers, params=query) as answer:
        lines = answer.iter_lines()
        assert json.loads(next(lines))["data"] == "begun\n"
        assert pick(recorded.steps()[1], "request", "result") == (body, None)

    hung_up = wait_until(lambda: recorded.steps()[1]["result"], "the step has ended")
    assert (hung_up["error"]["message"], hung_up["stdout"]) == ("the client hung up.", "begun\n")
    long = recorded.steps()[0]["result"]
    assert (len(long["stdout"]), long["stdout"][-7:], long["truncated"]) == (64 << 10, "100000\n", True)


def test_viewer_input_is_kept_with_the_frame_that_was_on_show(team, recorded):
    control, watch = (team.ok("POST", f"{recorded.path}/grants", {"control": it})["token"] for it in (True, False))
    own = recorded.screenshot()
    frame = team.http.get(f"/v1/view/{control}/frame?width=200").content
    team.http.get(f"/v1/view/{watch}/frame?width=100")
    assert team.http.post(f"/v1/view/{control}/actions", json={"actions": [CLICK]}).is_success
    recorded.act(CLICK)
    assert [(step["by"], recorded.picture(step["observation"])) for step in recorded.steps()] == [
        ("viewer", frame),
        ("client", own),
    ]
    assert control not in json.dumps(recorded.steps())


def test_a_fork_refers_to_its_parents_steps_and_shares_its_pictures(team, recorded):
    recorded.act(CLICK)
    child = Recorded(team, *team.fork(recorded.desktop))
    team.shell(recorded.desktop, "echo after the fork")
    between = Recorded(team, *team.fork(child.desktop, close_parent=True))
    before = recorded.stored_bytes()
    team.shell(between.desktop, "echo child")
    at_once(*[lambda: team.shell(between.desktop, "true")] * 3)

    line = [(recorded.episode, 1), *[(between.episode, number) for number in (1, 2, 3, 4)]]
    assert [pick(step, "episode", "number") for step in between.steps()] == line[1:]
    assert [pick(step, "episode", "number") for step in between.steps(inherited="true", limit=2)] == line

    sibling = Recorded(team, *team.fork(recorded.desktop))
    team.shell(sibling.desktop, "true")
    picture = recorded.picture(recorded.steps()[0]["screenshot"])
    assert recorded.stored_bytes() - before < min(len(picture), 8000)
    team.ok("DELETE", f"/v1/episodes/{recorded.episode}/steps")
    assert [recorded.picture(step["observation"]) for step in sibling.steps(inherited="true")] == [picture]


def test_who_records(team, recorded):
    def records(desktop):
        return team.record(desktop)["record"]

    (plain,) = team.fork(recorded.desktop, record=False)
    (restored,) = team.fork(team.save(recorded.desktop))
    run = team.ok("POST", "/v1/runs", {"name": "group", "record": True})["id"]
    assert [records(it) for it in (plain, restored, team.create(run=run))] == [False, False, True]

    unrecorded = Recorded(team, plain)
    team.shell(plain, "true")
    assert (unrecorded.recording(), unrecorded.steps()) == (None, [])
    team.refused(404, "not_found", "DELETE", f"/v1/episodes/{unrecorded.episode}/steps")

    team.shell(recorded.desktop, "echo first")
    team.ok("POST", f"{recorded.path}/reset")
    second = Recorded(team, recorded.desktop)
    team.shell(second.desktop, "echo second")
    team.ok("POST", f"{second.path}/verify", {"reward": 1})
    team.shell(second.desktop, "echo after the end")
    late = Recorded(team, *team.fork(second.desktop))
    assert team.ok("GET", f"/v1/episodes/{late.episode}")["parent"] == {"episode": second.episode, "step": 2}
    assert [[step["result"]["stdout"] for step in it.steps()] for it in (recorded, second)] == [
        ["first\n"],
        ["second\n"],
    ]


def test_a_run_keeps_the_screen_that_was_scored(team):
    task = {"name": "task", "command": "true", "verify": "echo 1"}
    run = team.wait_finished(team.ok("POST", "/v1/runs", {"name": "run", "record": True, "tasks": [task]})["id"])
    (episode,) = team.items("/v1/episodes", run=run["id"])
    recording = team.ok("GET", f"/v1/episodes/{episode['id']}")["recording"]
    assert (episode["recorded"], *pick(recording, "status", "steps")) == (True, "complete", 0)
    assert team.call("GET", recording["final_screenshot"]).content.startswith(b"\x89PNG")


def test_pages_of_large_steps_are_short(team, recorded):
    for _ in range(4):
        team.execute(recorded.desktop, command="true", stdin="x" * 900_000)
    page = team.ok("GET", f"/v1/episodes/{recorded.episode}/steps")
    assert (len(page["items"]), len(recorded.steps())) == (3, 4)
