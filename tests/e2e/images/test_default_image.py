"""What models expect of a desktop."""

import pytest
from applications import typing
from harness import wait_until

LIST_ACCESSIBLE = """
import pyatspi
for application in pyatspi.Registry.getDesktop(0):
    for part in pyatspi.findAllDescendants(application, lambda part: part.getRoleName() in ("terminal", "menu")):
        is_terminal = part.getRoleName() == "terminal"
        print(application.name, part.queryText().getText(0, -1).strip() if is_terminal else part.name)
    print(application.name, "is there")
"""


def test_the_usual_tools_work(inside):
    assert (
        inside.shell("python -c 'import ssl; print(len(ssl.create_default_context().get_ca_certs()) > 99)'") == "True"
    )
    assert inside.shell("git init -q app && curl -s file:///home/user/app/.git/HEAD").startswith("ref: ")
    assert inside.shell("timedatectl set-timezone Asia/Tokyo; date +%Z", user="root") == "JST"
    assert inside.shell("timedatectl show --value -p Timezone") == "Asia/Tokyo"


@pytest.mark.slow
def test_the_desktop_has_a_key_for_a_terminal_and_an_accessibility_tree(inside):
    def terminals():
        return len(inside.shell("xdotool search --onlyvisible --class lxterminal").split())

    inside.act({"action": "key", "text": "ctrl+alt+t"}, settle=60)
    wait_until(lambda: terminals() == 2, "there is a second terminal")
    inside.act(typing("echo $((6 * 7))x"), settle=60)
    tree = inside.daemon.execute(inside.id, argv=["python", "-c", LIST_ACCESSIBLE], timeout=150)
    lines = set(tree["stdout"].splitlines())
    assert {
        "lxterminal user:~$ echo $((6 * 7))x",
        "lxterminal File",
        "pcmanfm is there",
        "lxpanel is there",
    } <= lines, tree


@pytest.mark.slow
def test_the_desktops_icons_start_programs(inside):
    inside.act({"action": "double_click", "coordinate": [60, 335]})
    inside.wait_for_window("Mousepad")
    assert "org.xfce.mousepad.desktop" in inside.shell("ls ~/Desktop")
