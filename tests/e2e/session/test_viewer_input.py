"""A viewer's input arrives whole, once and in order, or stops with a warning."""

import re

import httpx
import pytest
from browser import browser, text_of  # noqa: F401
from faulty_link import ALWAYS, Fault, FaultyLink
from harness import REPO, at_once, daemon_in_private_folder, wait_until
from inside import EventLog, Inside
from selenium.webdriver import ActionChains, Keys

INPUT = "POST .*/actions"
PASTE = """
const clipboardData = new DataTransfer();
clipboardData.setData("text/plain", arguments[0]);
document.activeElement.dispatchEvent(new ClipboardEvent("paste", { clipboardData }));
"""


@pytest.fixture(scope="module")
def shared():
    with daemon_in_private_folder() as daemon:
        daemon.configure("[api]\nlisten = 127.0.0.1:0\n")
        yield daemon.start()


@pytest.fixture(scope="module")
def logging_desktop(shared):
    return EventLog(Inside(shared, shared.create()))


@pytest.fixture
def log(logging_desktop):
    logging_desktop.take()
    return logging_desktop


@pytest.fixture
def inside(shared):
    desktop = shared.create()
    yield Inside(shared, desktop)
    shared.close(desktop)


def control(inside):
    return inside.daemon.ok("POST", f"{inside.route}/grants", {"control": True})


def presses(events):
    return [(event["kind"], event["what"], event["held"]) for event in events if event["kind"] != "move"]


def typed(events):
    characters = {"space": " ", "minus": "-", "slash": "/", "at": "@", "eacute": "é", "U0001F600": "😀", "Shift_L": ""}
    return "".join(characters.get(what, what) for kind, what, _ in presses(events) if kind == "key_down")


def take_through(log, kind, what):
    wait_until(lambda: (kind, what) in [(e["kind"], e["what"]) for e in log.unseen()], f"{kind} {what} has arrived")
    return log.take()


class Sender:
    def __init__(self, url, **body):
        self.url = url
        self.id = self.post("senders", body).json()["id"]

    def post(self, path, body):
        return httpx.post(f"{self.url}/{path}", json=body, trust_env=False, timeout=120)

    def send(self, sequence, *actions, **body):
        return self.post("actions", {"sender": self.id, "sequence": sequence, "actions": actions, **body}).status_code


class Viewer:
    def __init__(self, browser, url):  # noqa: F811
        self.browser = browser
        browser.get(url)
        self.see("#status", "Live")
        self.screen = browser.find_element("id", "screen")

    def see(self, selector, text):
        wait_until(lambda: text in text_of(self.browser, selector), f"{selector} shows {text!r}")

    def type(self, *keys):
        ActionChains(self.browser).send_keys(*keys).perform()

    def point(self, x, y):
        return ActionChains(self.browser, duration=0).move_to_element_with_offset(self.screen, x - 640, y - 400)

    def press(self, key, code, **event):
        """A key that WebDriver lacks."""
        event = {"type": "keyDown", "key": key, "windowsVirtualKeyCode": code, **event}
        self.browser.execute_cdp_cmd("Input.dispatchKeyEvent", event)


def test_a_numbered_batch_is_played_once_and_only_in_its_turn(log):
    url = control(log.inside)["url"]
    first, second = Sender(url), Sender(url)
    a, b = ({"action": "type", "text": text} for text in "ab")
    assert [first.send(2, b), first.send(1, a), first.send(1, a), second.send(1, b)] == [409, 200, 200, 200]
    assert [first.send(2, a, {"action": "key", "text": "nonsense"}), first.send(2, b)] == [400, 200]
    assert first.send(1, a) == 409
    assert first.post("actions", {"actions": [a], "sequence": 3}).json()["details"] == {"field": "sequence"}
    assert first.post("actions", {"actions": [a], "sender": first.id}).json()["details"] == {"field": "sequence"}
    assert typed(log.take()) == "abb"

    others = [Sender(url) for _ in range(15)]
    assert [second.send(1, b), first.send(2, b), others[0].send(1)] == [409, 200, 200]

    source = (REPO / "src/api/viewer/keyboard.js").read_text()
    names = "ArrowDown ArrowLeft ArrowRight ArrowUp Backspace ContextMenu Delete End Enter Escape F1 F24 Home Insert"
    names = [*names.split(), "PageDown", "PageUp", "Pause", "PrintScreen", "Tab"]
    assert all(re.match(re.search(r"NAMED_KEYS =\s*/(.*)/;", source)[1], name) for name in names)
    refusal = first.post("actions", {"actions": [{"action": "key", "text": " ".join([*names, "AudioVolumeUp"])}]})
    assert 'unknown key "AudioVolumeUp"' in refusal.json()["message"]


def test_what_a_sender_holds_is_let_go_when_it_is_replaced_or_its_link_is_revoked(log):
    grant = control(log.inside)
    hold = ("pyautogui.keyDown('ctrl')", "pyautogui.mouseDown(9, 9, 'right')")
    whole = [("key_down", "Control_L", ""), ("down", 3, "ctrl"), ("up", 3, "ctrl"), ("key_up", "Control_L", "ctrl")]
    old = Sender(grant["url"])

    def replace():
        wait_until(lambda: len(presses(log.unseen())) == 2, "the batch has begun")
        assert old.send(1) == 429
        return Sender(grant["url"], replaces=old.id)

    cut, new = at_once(lambda: old.send(1, *hold, {"action": "wait", "duration": 300}), replace)
    assert (cut, old.send(1, *hold), presses(log.take())) == (409, 409, whole)

    assert new.send(1, *hold, holds=True) == 200
    log.inside.daemon.ok("DELETE", f"{log.inside.route}/grants/{grant['id']}")
    assert presses(log.take()) == whole


def test_keys_and_drags_cross_a_slow_and_failing_link(log, browser):  # noqa: F811
    with FaultyLink(control(log.inside)["url"]) as link:
        viewer = Viewer(browser, link.url)
        link.delay = 0.2
        for text, fault in (("rm -rf /tmp", Fault.LOSE_ANSWER), ("/scratch", Fault.LOSE_REQUEST)):
            rule = link.fail(INPUT, fault)
            viewer.type(text)
            wait_until(lambda rule=rule: rule.hits, "the link has failed")
        link.fail(INPUT, Fault.BAD_GATEWAY)
        viewer.type("/o")
        viewer.press("AudioVolumeUp", 175)
        viewer.type("ld")
        viewer.press("@", ord("L"), modifiers=1, text="@")
        browser.execute_cdp_cmd("Input.imeSetComposition", {"text": "´", "selectionStart": 1, "selectionEnd": 1})
        browser.execute_cdp_cmd("Input.insertText", {"text": "é"})
        viewer.type("z")
        assert typed(take_through(log, "key_up", "z")) == "rm -rf /tmp/scratch/old@éz"

        lost = link.fail("mouseUp", Fault.LOSE_REQUEST)
        drag = viewer.point(640, 400).key_down(Keys.CONTROL).click_and_hold().move_by_offset(90, 0).release()
        drag.key_up(Keys.CONTROL).perform()
        events = take_through(log, "key_up", "Control_L")
        assert presses(events)[1:3] == [("down", 1, "ctrl"), ("up", 1, "ctrl")] and lost.hits == 1
        path = [event["at"][0] for event in events if event["held"] and event["kind"] == "move"]
        assert len(set(path)) >= 3 and path[-1] == pytest.approx(730, abs=3)
        viewer.see("#status", "Live")
        assert text_of(browser, "#stopped") == ""


@pytest.mark.slow
@pytest.mark.parametrize("browser", ["chromium", "firefox"], indirect=True)
def test_the_clipboard_and_every_button_work_in_each_browser(log, browser):  # noqa: F811
    browser.get("data:text/html,<textarea>copied</textarea>")
    browser.find_element("tag name", "textarea").send_keys(Keys.CONTROL, "ac")
    with FaultyLink(control(log.inside)["url"]) as link:
        viewer = Viewer(browser, link.url)
        link.delay = 0.2
        link.fail(INPUT, Fault.LOSE_ANSWER)
        ActionChains(browser).key_down(Keys.SHIFT).send_keys(Keys.INSERT).key_up(Keys.SHIFT).send_keys("z").perform()
        assert typed(take_through(log, "key_up", "z")) == "copiedz"

        chain = viewer.point(640, 400).key_down(Keys.SHIFT)
        for button in range(3):
            chain.w3c_actions.pointer_action.pointer_down(button).move_by(40, 0).pointer_up(button)
        chain.perform()
        ActionChains(browser).key_up(Keys.SHIFT).send_keys("z").perform()
        events = take_through(log, "key_up", "z")
        drags = [(kind, button, "shift") for button in (1, 2, 3) for kind in ("down", "up")]
        assert [press for press in presses(events) if press[0] in ("down", "up")] == drags and typed(events) == "z"
        assert [event["at"][0] for event in events if event["kind"] == "up"] == pytest.approx([680, 720, 760], abs=12)


@pytest.mark.slow
def test_a_hung_link_lets_go_of_the_button_and_stops_input_until_the_user_goes_on(log, browser):  # noqa: F811
    with FaultyLink(control(log.inside)["url"]) as link:
        viewer = Viewer(browser, link.url)
        viewer.point(640, 400).click_and_hold().perform()
        beats = lambda: sum(b'"actions":[]' in request for request, _ in link.answered)  # noqa: E731
        wait_until(lambda: beats() > 6, "the button has been held for longer than a silence may last")
        assert presses(log.unseen()) == [("down", 1, "")]

        link.fail("", Fault.HOLD_REQUEST, ALWAYS)
        ActionChains(browser).release().send_keys("lost").perform()
        wait_until(lambda: text_of(browser, "#status") != "Live", "the page sees that the link hangs")
        assert presses(take_through(log, "up", 1)) == [("down", 1, ""), ("up", 1, "")]
        viewer.see("#stopped", "deskd did not answer")

        link.mend()
        viewer.see("#status", "Input stopped")
        viewer.type("unsent", Keys.TAB, Keys.ENTER)
        browser.find_element("id", "go-on").click()
        viewer.type("z")
        assert typed(take_through(log, "key_up", "z")) == "z"

        viewer.point(640, 400).click_and_hold().perform()
        take_through(log, "down", 1)
        browser.get("about:blank")
        take_through(log, "up", 1)


@pytest.mark.slow
def test_a_button_is_let_go_when_deskd_stops(log):
    assert Sender(control(log.inside)["url"]).send(1, {"action": "left_mouse_down"}, holds=True) == 200
    log.inside.daemon.stop()
    log.inside.daemon.start()
    assert presses(log.take()) == [("down", 1, ""), ("up", 1, "")]


@pytest.mark.slow
def test_a_long_paste_arrives_whole_though_its_answers_hang_and_can_be_stopped(inside, browser):  # noqa: F811
    text = "".join(f"{number:04}{'😀' * 96}" for number in range(170))
    assert len(text.encode()) > 64 << 10
    log = EventLog(inside)
    with FaultyLink(control(inside)["url"]) as link:
        viewer = Viewer(browser, link.url)
        held = link.fail(f"{INPUT}.*😀0101", Fault.HOLD_ANSWER)
        browser.execute_script(PASTE, text)
        viewer.see("#sending", "characters to go")
        wait_until(lambda: not text_of(browser, "#sending"), "all is typed", seconds=600, every=1)
        assert typed(log.take()) == text and held.hits == 1

        browser.execute_script(PASTE, "a" * 1_000_000)
        viewer.see("#sending", "characters to go")
        browser.find_element("id", "stop").click()
        viewer.see("#stopped", "You stopped it")


@pytest.mark.slow
def test_quick_drags_over_a_slow_link_each_move_a_file(inside, browser):  # noqa: F811
    inside.shell("mkdir -p box/folder; touch box/file{1..6}; pcmanfm box >/dev/null 2>&1 &")
    inside.wait_for_window("box")
    with FaultyLink(control(inside)["url"]) as link:
        viewer = Viewer(browser, link.url)
        link.delay = 0.2
        for count in range(1, 7):
            inside.act({"action": "key", "text": "F5"}, settle=60)
            viewer.point(305, 380).click_and_hold().move_by_offset(-94, 0).release().perform()
            wait_until(lambda count=count: inside.shell("ls box/folder | wc -l") == str(count), "the file has moved")
