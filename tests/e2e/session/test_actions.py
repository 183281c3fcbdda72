import string
import typing

import pytest
from anthropic.types import ComputerToolsetConfigsParam, ToolUseBlock
from google.genai.types import FunctionCall
from harness import at_once, wait_until
from inside import EventLog, picture
from openai.types.responses import ResponseComputerToolCall
from openai.types.responses import computer_action as openai
from PIL import ImageChops

ASCII = string.digits + string.ascii_letters + string.punctuation + " "
# More different characters than there are keys to borrow.
CHINESE = "".join(chr(0x4E00 + i) for i in range(110))
TEXT = f"{ASCII}\n--not an option\n\nПривет, Ёж! é ß\n{CHINESE}\n😀👍\n"

# Takes some of the keys that are borrowed as its shortcuts, as Xfce's daemons do.
SHORTCUTS = """
import ctypes, signal
x11 = ctypes.CDLL("libX11.so.6")
x11.XOpenDisplay.restype = ctypes.c_void_p
display = ctypes.c_void_p(x11.XOpenDisplay(None))
for code in (208, 215, 235, 255):
    x11.XGrabKey(display, code, 0, x11.XDefaultRootWindow(display), 0, 1, 1)
x11.XSync(display, 0)
print("taken", flush=True)
signal.pause()
"""

NOISE = """
import ctypes, os
x11 = ctypes.CDLL("libX11.so.6")
x11.XOpenDisplay.restype = x11.XCreateGC.restype = x11.XCreateImage.restype = ctypes.c_void_p
display = ctypes.c_void_p(x11.XOpenDisplay(None))
root = ctypes.c_ulong(x11.XDefaultRootWindow(display))
context = ctypes.c_void_p(x11.XCreateGC(display, root, 0, None))
x11.XSetSubwindowMode(display, context, 1)
pixels = os.urandom(1280 * 4 * 100) * 8
image = ctypes.c_void_p(x11.XCreateImage(display, None, 24, 2, 0, pixels, 1280, 800, 32, 0))
x11.XPutImage(display, root, context, image, 0, 0, 0, 0, 1280, 800)
x11.XSync(display, 0)
"""


def presses(events):
    return [(event["what"], *event["at"], event["held"]) for event in events if event["kind"] == "down"]


def keys(events):
    return [f"{event['held']}+{event['what']}".lstrip("+") for event in events if event["kind"] == "key_down"]


def member(name, **fields):
    return ToolUseBlock(type="tool_use", id="t", name=name, input=fields, toolset_name="computer").model_dump()


def test_every_action_in_anthropics_sdk_reaches_the_window(inside):
    log = EventLog(inside)
    at = {"coordinate": [300, 200]}
    clicks = {
        "left_click": (at, [(1, 300, 200, "")]),
        "middle_click": ({}, [(2, 300, 200, "")]),
        "right_click": ({"coordinate": [1279, 799], "text": "ctrl+shift"}, [(3, 1279, 799, "shift+ctrl")]),
        "double_click": ({"coordinate": [0, 0], "key": "shift"}, [(1, 0, 0, "shift")] * 2),
        "triple_click": (at, [(1, 300, 200, "")] * 3),
        "left_mouse_down": ({}, [(1, 300, 200, "")]),
        "mouse_move": ({"coordinate": [40, 50]}, []),
        "left_mouse_up": ({}, []),
        "scroll": ({"scroll_direction": "down", "scroll_amount": 2}, [(5, 40, 50, "")] * 2),
        "left_click_drag": ({"start_coordinate": [10, 20], **at}, [(1, 10, 20, "")]),
    }
    for name, (fields, expected) in clicks.items():
        assert presses(log.of(member(name, **fields))) == expected, name

    typing_ = [
        member("key", text="Tab", repeat=2),
        member("hold_key", text="ctrl", duration=0.05),
        member("type", text="a"),
    ]
    assert keys(log.of(*typing_)) == ["Tab", "Tab", "Control_L", "a"]

    looking = [member("wait", duration=0.01), member("cursor_position"), member("screenshot")]
    looking.append(member("zoom", region=[0, 0, 100, 100]))
    _, position, whole, zoomed = inside.act(*looking)["results"]
    assert position == {"ok": True, "x": 300, "y": 200}
    assert (picture(whole["screenshot"]).size, picture(zoomed["screenshot"]).size) == ((1280, 800), (800, 800))

    covered = {*clicks, *(action["name"] for action in typing_ + looking)}
    assert covered == set(ComputerToolsetConfigsParam.__annotations__)
    single_tool = {"type": "tool_use", "id": "t", "name": "computer", "input": {"action": "left_click", **at}}
    assert presses(log.of(single_tool)) == [(1, 300, 200, "")]


def test_every_action_in_openais_sdk_and_the_other_vendors_forms_reach_the_window(inside):
    log = EventLog(inside)
    buttons = typing.get_args(openai.Click.model_fields["button"].annotation)
    actions = [
        *(openai.Click(type="click", button=button, x=5, y=6) for button in buttons),
        openai.DoubleClick(type="double_click", x=7, y=8),
        openai.Drag(type="drag", path=[{"x": 9, "y": 10}, {"x": 90, "y": 100}]),
        openai.Move(type="move", x=11, y=12),
        openai.Scroll(type="scroll", x=13, y=14, scroll_x=-1, scroll_y=240),
        openai.Keypress(type="keypress", keys=["CTRL", "A"]),
        openai.Type(type="type", text="b"),
        openai.Screenshot(type="screenshot"),
        openai.Wait(type="wait"),
    ]
    assert {type(action) for action in actions} == set(typing.get_args(typing.get_args(openai.ComputerAction)[0]))
    events = log.of(*(action.model_dump() for action in actions))
    assert [press[:3] for press in presses(events)] == [
        *((button, 5, 6) for button in (1, 3, 2, 8, 9)),
        *[(1, 7, 8)] * 2,
        (1, 9, 10),
        *((button, 13, 14) for button in (5, 5, 6)),
    ]
    assert [11, 12] in [event["at"] for event in events if event["kind"] == "move"]
    assert keys(events) == ["Control_L", "ctrl+a", "b"]

    # The other forms, each as one item with one result.
    whole = {"id": "a", "call_id": "b", "pending_safety_checks": [], "status": "completed", "type": "computer_call"}
    items = [
        ResponseComputerToolCall(actions=[actions[0].model_dump(), actions[-3].model_dump()], **whole).model_dump(),
        FunctionCall(name="click_at", args={"x": 500, "y": 500}).model_dump(),
        {"action": "left_click", "coordinate": "[640, 401]"},
        {"action": "scroll", "pixels": -5},
        "pyautogui.keyDown('shift'); time.sleep(1); pyautogui.click(640, 402); pyautogui.keyUp('shift')",
        {"action": "key", "keys": ["ctrl", "s"]},
    ]
    events = log.of(*items)
    clicks = [(1, 5, 6, ""), (1, 640, 400, ""), (1, 640, 401, ""), *[(5, 640, 401, "")] * 5, (1, 640, 402, "shift")]
    assert (presses(events), keys(events)) == (clicks, ["b", "Shift_L", "Control_L", "ctrl+s"])
    on_grid = inside.act({"action": "left_click", "coordinate": [250, 750]}, {"action": "cursor_position"}, grid=1000)
    assert (presses(log.take()), on_grid["results"][1]) == ([(1, 320, 600, "")], {"ok": True, "x": 250, "y": 750})


def test_spellings_of_a_key_act_alike_and_the_mouse_scrolls_drags_and_scales(inside):
    log = EventLog(inside)
    groups = [
        (["Return", "Enter", "ENTER"], ["Return"]),
        (["ctrl+L", "ctrl+l", "Control + l"], ["Control_L", "ctrl+l"]),
        (["cmd", "super", "META", "Win"], ["Super_L"]),
        (["Page_Down", "PAGEDOWN", "pgdn"], ["Next"]),
        (["ctrl++", "ctrl+plus"], ["Control_L", "ctrl+Shift_L", "shift+ctrl+plus"]),
        (["KP_0"], ["KP_0"]),
        (["f5 ArrowUp"], ["F5", "Up"]),
    ]
    for spellings, expected in groups:
        assert keys(log.of(*({"action": "key", "text": text} for text in spellings))) == expected * len(spellings)

    directions = ("up", "down", "left", "right")
    scrolls = ({"action": "scroll", "scroll_direction": way, "scroll_amount": 3} for way in directions)
    assert [press[0] for press in presses(log.of(*scrolls))] == [4] * 3 + [5] * 3 + [6] * 3 + [7] * 3

    events = log.of({"action": "left_click_drag", "start_coordinate": [100, 100], "coordinate": [500, 300]})
    down, *motions, up = events[1:]
    assert (down["kind"], down["at"], up["kind"], up["at"]) == ("down", [100, 100], "up", [500, 300])
    assert len(motions) > 1 and {motion["kind"] for motion in motions} == {"move"}

    answer = inside.act(
        {"type": "click", "x": 320, "y": 100}, {"action": "cursor_position"}, width=640, screenshot=True
    )
    assert presses(log.take()) == [(1, 641, 201, "")]
    assert answer["results"][1] == {"ok": True, "x": 320, "y": 100}
    assert picture(answer["screenshot"]).size == (640, 400)


def test_a_batch_does_nothing_if_an_action_is_bad_and_stops_at_too_many_pictures_or_a_reset(daemon, inside):
    before = inside.act({"action": "cursor_position"})
    bad = [
        ({"action": "key", "text": "ctrl+nosuchkey"}, ".text"),
        ({"action": "key", "text": "ctrl+"}, ".text"),
        ({"type": "keypress", "keys": ["NOSUCHKEY"]}, ".keys"),
        ({"action": "left_click", "coordinate": [1280, 0]}, ".coordinate"),
        ({"action": "left_click", "coordinates": [1, 1]}, ".coordinates"),
        ({"type": "click", "x": -1, "y": 0}, ".x"),
        ({"action": "wait", "duration": 1e300}, ".duration"),
        ({"action": "zoom", "region": [50, 0, 50, 10]}, ".region"),
        ({"action": "type", "text": "\x01"}, ".text"),
        ({"name": "dance", "input": {}}, ".name"),
        ({"name": "scroll", "input": {"scroll_amount": 1}}, ".input.scroll_direction"),
        (member("left_click") | {"toolset_name": "browser"}, ".toolset_name"),
        ({"name": "click_at", "args": {"x": 1200, "y": 1}}, ".args.x"),
        ("pyautogui.click(); exit()", ""),
        ({}, ".action"),
        (7, ""),
    ]
    for action, field in bad:
        body = {"actions": [{"action": "mouse_move", "coordinate": [1, 2]}, action]}
        details = daemon.refused(400, "invalid_request", "POST", f"{inside.route}/actions", body)
        assert details["field"] == f"actions[1]{field}"
    assert inside.act({"action": "cursor_position"}) == before

    inside.shell("python3", stdin=NOISE)
    body = {"actions": [{"action": "screenshot"}] * 16, "screenshot": False}
    *taken, last = daemon.ok("POST", f"{inside.route}/actions", body)["results"]
    assert not last["ok"] and "16 MiB" in last["error"]
    assert 12 << 20 < sum(len(result["screenshot"]) for result in taken) * 3 // 4 <= 16 << 20

    def reset_once_it_has_moved():
        wait_until(lambda: inside.act({"action": "cursor_position"})["results"][0]["x"] == 77, "the batch has begun")
        daemon.ok("POST", f"{inside.route}/reset")

    slow = {"actions": [{"action": "mouse_move", "coordinate": [77, 2]}, {"action": "wait", "duration": 300}]}
    cut, _ = at_once(lambda: daemon.call("POST", f"{inside.route}/actions", slow), reset_once_it_has_moved)
    assert (cut.status_code, cut.json()["code"]) in {(409, "conflict"), (502, "desktop_failed")}


def test_a_failure_ends_the_batch_and_input_works_again_once_the_display_is_back(daemon, inside):
    inside.shell("systemctl stop deskd-xorg", user="root")
    actions = [{"action": "wait", "duration": 0}, {"action": "key", "text": "a"}, {"action": "wait", "duration": 300}]
    first, second = daemon.ok("POST", f"{inside.route}/actions", {"actions": actions})["results"]
    assert first["ok"] and not second["ok"] and "display" in second["error"]
    inside.shell("systemctl start deskd-xorg; until xdotool getmouselocation; do sleep 0.2; done", user="root")
    inside.act({"action": "key", "text": "a"})


def test_text_typed_into_the_terminal_is_exact_and_is_on_the_screenshot(daemon, inside):
    before = picture(daemon.call("GET", f"{inside.route}/screenshot").content)
    answer = inside.act({"action": "type", "text": "stty -echoctl; cat >/tmp/typed\n"}, screenshot=True)
    assert ImageChops.difference(before, picture(answer["screenshot"])).getbbox()
    inside.wait_for_text("/tmp/typed", "")
    # This leaves a character of TEXT on a key that then becomes a shortcut.
    inside.act({"action": "type", "text": "П"}, {"action": "key", "text": "ctrl+u"})
    inside.put("/tmp/shortcuts.py", SHORTCUTS.encode())
    inside.shell("python3 /tmp/shortcuts.py >/tmp/shortcuts 2>&1 &")
    inside.wait_for_text("/tmp/shortcuts", "taken\n")

    inside.act({"action": "key", "text": "Caps_Lock"}, {"action": "type", "text": TEXT.replace("\n", "\r\n")})
    inside.wait_for_text("/tmp/typed", TEXT)

    menu = inside.act({"action": "right_click", "coordinate": [40, 440]}, screenshot=True)["screenshot"]
    assert picture(menu).getpixel((60, 480)) != before.getpixel((60, 480))


@pytest.mark.slow
def test_text_typed_into_the_editor_is_exact(inside):
    inside.shell("touch /tmp/note; mousepad /tmp/note &")
    inside.wait_for_window("Mousepad")
    inside.act({"action": "type", "text": TEXT}, {"action": "key", "text": "ctrl+S"})
    inside.wait_for_text("/tmp/note", TEXT)


@pytest.mark.slow
def test_text_typed_into_the_browser_is_exact(inside):
    page = """<meta charset=utf-8><body onload="document.title='Ready'"><textarea autofocus rows=20 cols=100
        oninput="document.title = 'Typed ' + [...this.value].reduce((sum, c) => (sum * 31 + c.codePointAt()) % 1e9, 0)"
        ></textarea>"""
    checksum = 0
    for character in TEXT:
        checksum = (checksum * 31 + ord(character)) % 10**9
    inside.put("/tmp/page.html", page.encode())
    inside.shell("firefox-esr /tmp/page.html &")
    inside.wait_for_window("Ready", seconds=480)
    inside.act({"type": "click", "x": 300, "y": 300}, {"type": "type", "text": TEXT})
    inside.wait_for_window(f"Typed {checksum} ")
