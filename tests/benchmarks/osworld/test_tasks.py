"""Tasks in OSWorld's format, through its own set-up steps and evaluators, in the recipe's programs."""

import functools
import http.server
import json
import threading
from xml.etree import ElementTree

import cv2
import openpyxl
import pytest
from deskd.osworld import DesktopEnv

STATE = "{https://accessibility.ubuntu.example.org/ns/state}"


def step(type, **parameters):
    return {"type": type, "parameters": parameters}


def task(config, **evaluator):
    return json.loads(json.dumps({"id": "ours", "instruction": "Do it.", "config": config, "evaluator": evaluator}))


def rule(**rules):
    return {"type": "rule", "rules": rules}


@pytest.fixture
def env(tmp_path):
    env = DesktopEnv(network="none", cache_dir=str(tmp_path / "cache"), require_a11y_tree=False)
    yield env
    env.close()


@pytest.fixture
def site(tmp_path):
    files = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), files) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def act(env, *actions):
    for action in actions:
        env.step(action, pause=0)
        env.provider.await_rest()


def test_a_spreadsheet_is_downloaded_opened_read_changed_and_compared(env, site, tmp_path):
    for name, rows in (("given", [["Sum", 20, 22]]), ("gold", [["Total", 20, 22]])):
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        book.save(tmp_path / f"{name}.xlsx")
    path = "/home/user/sums.xlsx"
    save = "import pyautogui; import time; pyautogui.hotkey('ctrl', 's'); time.sleep(0.5)"
    sums = task(
        [step("download", files=[{"url": f"{site}/given.xlsx", "path": path}]), step("open", path=path)],
        postconfig=[
            step("activate_window", window_name="sums.xlsx - LibreOffice Calc", strict=True),
            step("execute", command=["python", "-c", save]),
        ],
        func="compare_table",
        result={"type": "vm_file", "path": path, "dest": "sums.xlsx"},
        expected={"type": "cloud_file", "path": f"{site}/gold.xlsx", "dest": "gold.xlsx"},
        options={"rules": [{"type": "sheet_data", "sheet_idx0": 0, "sheet_idx1": "EI0"}]},
    )
    env.reset(sums)
    cells = {
        cell.get("name"): cell
        for cell in ElementTree.fromstring(env.controller.get_accessibility_tree()).iter("table-cell")
    }
    assert (cells["A1"].text, cells["C1"].text) == ("Sum", "22"), ElementTree.tostring(cells["A1"])
    assert cells["H30"].get(f"{STATE}showing") == "true"
    assert env.evaluate() == 0
    env.reset(sums)
    act(env, "pyautogui.write('Total\\n')")
    assert env.evaluate() == 1


def test_chrome_is_set_up_through_its_port_and_its_address_bar_is_read(env):
    pages = task(
        [
            step("execute", command="echo '<title>One</title>' >one.html; cp one.html two.html", shell=True),
            step("launch", command=["google-chrome", "--remote-debugging-port=1337"]),
            step("launch", command=["socat", "tcp-listen:9222,fork", "tcp:localhost:1337"]),
            step("chrome_open_tabs", urls_to_open=["file:///home/user/one.html"]),
            step("activate_window", window_name="Google Chrome"),
        ],
        func="is_expected_url_pattern_match",
        result={"type": "active_url_from_accessTree", "goto_prefix": ""},
        expected=rule(expected=[r"two\.html$"]),
    )
    env.reset(pages)
    [other] = env.fork()
    act(other, "pyautogui.hotkey('ctrl', 'l')", "pyautogui.write('file:///home/user/two.html\\n')")
    assert (env.evaluate(), other.evaluate()) == (0, 1)
    other.close()


def test_sudo_the_terminal_and_the_smaller_requests_work(env, tmp_path):
    locked = task(
        [step("execute", command="echo {CLIENT_PASSWORD} | sudo -S mkdir ~/Desktop/locked", shell=True)],
        func="check_include_exclude",
        result={"type": "vm_terminal_output"},
        expected=rule(include=["root locked"]),
    )
    env.reset(locked)
    controller = env.controller
    controller.start_recording()
    assert (env.vm_platform, env.vm_screen_size) == ("Linux", {"width": 1920, "height": 1080})
    assert controller.get_vm_desktop_path() == "/home/user/Desktop" and env.evaluate() == 0
    act(env, "pyautogui.hotkey('ctrl', 'alt', 't')", "pyautogui.write('cd Desktop; stat -c \"%U %n\" *\\n')")
    assert env.evaluate() == 1 and controller.get_vm_window_size("gnome-terminal")["width"] > 400
    assert controller.run_python_script("print(6 * 7)")["output"] == "42\n"
    controller.end_recording(str(tmp_path / "film.mp4"))
    assert cv2.VideoCapture(str(tmp_path / "film.mp4")).get(cv2.CAP_PROP_FRAME_COUNT) == 3


def test_a_disk_with_its_own_server_is_reached_through_a_tunnel(daemon, tmp_path):
    desktop = daemon.create(image="osworld")
    daemon.shell(desktop, """mkdir www; echo '{"AT": "its own"}' >www/accessibility; busybox httpd -p 5000 -h www""")
    daemon.ok("POST", f"/v1/desktops/{desktop}/publish", {"name": "official"})
    env = DesktopEnv(path_to_vm="official", network="none", cache_dir=str(tmp_path))
    for _ in range(2):
        assert env.reset()["accessibility_tree"] == "its own"
    env.close()
    with pytest.raises(ValueError, match="1280x800, and not 1920x1080"):
        DesktopEnv(path_to_vm="default", network="none")
    assert daemon.ids() == [desktop]
