from harness import wait_until
from inside import Inside
from trees import find, middle, nodes


def read(inside, **query):
    return inside.daemon.ok("GET", f"{inside.route}/accessibility", **{"timeout": 120, **query})


def programs(tree):
    return {program["name"] for program in tree["children"]}


def test_a_modal_dialog_is_read_in_a_copy_and_its_bounds_can_be_clicked(daemon, inside):
    inside.act({"action": "type", "text": "echo 'é <b> 世界'\n"}, settle=30)
    tree = read(inside)
    assert (programs(tree), tree["truncated"]) == ({"lxterminal"}, False)
    assert "\né <b> 世界\n" in find(tree, "terminal")["value"] and "focused" in find(tree, "terminal")["states"]
    assert not find(tree, "menu item") and "attributes" not in find(tree, "terminal")
    hidden = find(read(inside, full=True), "menu item", "New Tab")
    assert hidden["bounds"] is None and hidden["attributes"] == {"toolkit": "gtk"}

    # It asks before it closes two tabs.
    inside.act({"action": "key", "text": "ctrl+shift+t"}, {"action": "key", "text": "ctrl+shift+q"}, settle=30)
    wait_until(lambda: find(read(inside), "push button", "No"), "the dialog is open", seconds=120)
    copy = Inside(daemon, daemon.fork(inside.id)[0])
    tree = read(copy)
    assert "modal" in tree["children"][0]["children"][0]["states"] and not find(tree, "terminal")
    assert find(read(copy, window="all"), "terminal") and "lxpanel" in programs(read(copy, window="all"))
    copy.act({"action": "left_click", "coordinate": middle(find(tree, "push button", "No"))})
    wait_until(lambda: find(read(copy), "terminal"), "the dialog has closed")
    assert 'push button "No" at' in daemon.deskctl("accessibility", inside.id, "--timeout", "2m").stdout


def test_a_program_that_hangs_or_has_too_much_text_truncates_only_its_own_part(daemon, inside):
    inside.act({"action": "type", "text": "seq 10000 | xargs\n"}, settle=60)
    inside.shell("pkill -STOP lxpanel")
    assert "9999 10000" in find(read(inside), "terminal")["value"]
    tree = read(inside, window="all", timeout=15)
    assert tree["truncated"] and programs(tree) == {"lxterminal", "pcmanfm"}

    inside.shell("pkill -STOP dbus-daemon -u user")
    assert [(node["role"], node["truncated"]) for node in nodes(read(inside, timeout=1))] == [("desktop frame", True)]
    inside.shell("rm $XDG_RUNTIME_DIR/bus")
    response = daemon.call("GET", f"{inside.route}/accessibility")
    assert response.status_code == 409 and "at-spi2-core" in response.text
