"""What all dialogs have in common, and the page around them."""

from callers import with_key, with_secret
from faulty_link import Fault, FaultyLink
from harness import pick, wait_until
from selenium.webdriver.common.keys import Keys


def note_at(label):
    return f".field:has([name='{label}']) .note"


def await_dialogs(console, *titles):
    wait_until(lambda: console.texts("dialog h2") == list(titles), f"the dialogs are {titles}")


def test_an_edit_sends_what_changed_and_tells_what_came_of_it(daemon, team, console):
    path = f"/v1/workspaces/{team.workspace}"
    daemon.ok("PATCH", path, {"ceilings": {"spend_cap_micros": 50_000_000}, "reason": "terms"})
    console.sign_in(daemon).click("Host")
    console.click("Edit switches")
    daemon.ok("PATCH", "/v1/switches", {"admission": "none", "reason": "meanwhile"})
    console.submit("Apply", {"For each": "UTC day", "Reason": "budget"})
    switches = daemon.ok("GET", "/v1/switches")
    daemon.ok("PATCH", "/v1/switches", {"admission": "all", "reason": "go on"})
    assert pick(switches, "admission", "host_spend_period") == ("none", "day")

    console.click("Workspaces")
    console.click(f"Edit {team.workspace}")
    console.click("Ceilings of its own")
    daemon.ok("PATCH", path, {"credit_micros": 5, "reason": "meanwhile"})
    console.submit("Apply", {"Longest lifetime": "30 days", "Reason": "asked"})
    console.see("The limits in force there stay as they were", ".toast")
    assert team.ok("GET", "/v1/limits")["credit_micros"] == 5

    console.sign_in(with_key(team, "owner")).script("location.hash = '/usage/limits'")
    console.click("Edit Spend cap")
    for typed, refusal in (("0,075", "For $0.075, type a point"), ("60", "cannot be $60.00: its ceiling is $50.00")):
        console.fill("Spend cap, in dollars", typed)
        console.click("Apply")
        console.see(refusal, note_at("spend_cap_micros") + ".bad")
    console.submit("Apply", {"Spend cap, in dollars": "50"})
    console.see("Saved, but the ceiling still holds", ".toast")
    console.click("Edit Longest lifetime")
    console.submit("Apply", {"Longest lifetime": "240 minutes"})
    assert console.texts(".toast") == ["Nothing was changed"]


def test_a_start_keeps_its_edits_is_cut_only_if_agreed_and_happens_once(team, console):
    team.set_limits(max_live_computers=1)
    url = with_key(team, "owner").ok("POST", "/v1/console/links")["url"]
    with FaultyLink(url) as link:
        console.open(link.url).click("New desktop")
        console.click("Labels and more")
        console.fill("Lifetime", "1h30")
        console.see("Read as 1 h 30 min", note_at("ttl"))
        console.fill("Lifetime", "8 hours")
        console.fill("How many", "2")
        console.see("cut from 8 h to 4 h", "dialog footer")
        console.see("Start 1 desktop", ".choices")
        # In one turn of the page's loop, so that no new quote can come between the two.
        console.script("""
            const labels = document.querySelector("[name=labels]");
            labels.value = "edit=kept";
            labels.dispatchEvent(new Event("input", {bubbles: true}));
            document.querySelector(".choices button").click();
        """)
        await_dialogs(console, "New desktop", "Start with a shorter lifetime?")
        link.fail("POST /v1/images/default/fork", Fault.LOSE_ANSWER)
        console.click("Start anyway")
        console.see("may have been done", "dialog .notice.bad")
        [desktop] = team.ids()
        assert pick(team.record(desktop), "ttl", "labels") == (4 * 3600, {"edit": "kept"})

        console.fill("Lifetime", "10 minutes")
        console.press(Keys.ENTER)
        console.see(f"Desktop {desktop} is running. Your edit was not sent", "dialog .notice.bad")
        console.click("Cancel")

        link.fail("POST /v1/desktops/.*/grants", Fault.LOSE_ANSWER)
        console.click("Share")
        console.click("Create link")
        console.see("Cannot reach deskd", "dialog .notice.bad")
        [lost] = team.items(f"/v1/desktops/{desktop}/grants")
        console.submit("Create link")
        [shown] = team.items(f"/v1/desktops/{desktop}/grants")
        assert shown["id"] != lost["id"]
        console.click("Done")

        link.fail("POST /v1/desktops/.*/grants", Fault.LOSE_ANSWER)
        console.click("Share")
        console.click("Create link")
        console.see("Cannot reach deskd", "dialog .notice.bad")
        console.click("Cancel")
        console.see("Nobody has that link, so it was revoked", ".toast")
        assert team.items(f"/v1/desktops/{desktop}/grants") == [shown]

        console.click("Extend")
        console.click("Extend")
        console.see("cut from 4 h 30 min to 4 h", "dialog")
        console.submit("Extend anyway")
        console.see("Nothing was changed", ".toast")

        console.script("location.hash = '/usage/limits'")
        console.click("Edit Spend cap")
        console.fill("Spend cap, in dollars", "0")
        console.click("Apply")
        console.see("1 running desktop will close at once", "dialog")
        console.click("Go back")
        await_dialogs(console, "Change a limit")
        assert team.ids() == [desktop]
        console.click("Apply")
        console.submit("Apply anyway")
        assert team.wait_closed(desktop)["close_cause"] == "budget"


def test_a_key_whose_answer_is_lost_is_replaced_or_told_of(team, console):
    def valid():
        return [key for key in team.items("/v1/keys") if key["name"] and key["workspace"] and not key["is_console"]]

    def lose_one():
        link.fail("POST /v1/keys", Fault.LOSE_ANSWER)
        console.click("New key")
        console.fill("Name", "first")
        console.fill("Expires after", "never")
        console.click("Create key")
        console.see("may have been done", "dialog .notice.bad")
        return valid()[-1]["id"]

    with FaultyLink(with_key(team, "owner").ok("POST", "/v1/console/links")["url"]) as link:
        console.open(link.url).click("Keys")
        for name in ("first", "edited"):
            lost = lose_one()
            console.submit("Create key", {"Name": name})
            console.see(f"An earlier try made {lost}", "dialog")
            [key] = valid()
            assert with_secret(team, console.texts("dialog pre")[0]).ok("GET", "/v1/me")["key"] == key["id"] != lost
            assert pick(key, "name", "expires_at") == (name, None)
            team.ok("DELETE", f"/v1/keys/{key['id']}")
            console.click("Done")

        lost = lose_one()
        console.click("Cancel")
        console.see(f"It made the key {lost}", ".toast")

        link.fail("POST /v1/keys", Fault.HOLD_ANSWER)
        console.click("New key")
        console.fill("Name", "hung")
        console.click("Create key")
        [hung] = wait_until(lambda: [key["id"] for key in valid() if key["name"] == "hung"], "the key is made")
        console.click("Cancel")
        console.see(f"It made the key {hung}", ".toast")


def test_escape_and_back_close_a_dialog_but_ask_before_typing_is_lost(team, console):
    console.sign_in(with_key(team)).click("Runs")
    console.click("New run")
    await_dialogs(console, "New run")
    console.browser.back()
    await_dialogs(console)

    console.click("Runs")
    console.click("New run")
    console.fill("Command", "echo typed")
    for leave in (lambda: console.press(Keys.ESCAPE), lambda: console.press(Keys.ESCAPE), console.browser.back):
        leave()
        await_dialogs(console, "New run", "Discard what you typed?")
        console.press(Keys.ESCAPE)
        await_dialogs(console, "New run")
    wait_until(lambda: console.browser.current_url.endswith("#/runs"), "the page is the dialog's own again")
    assert console.script("return document.querySelector('[name$=command]').value") == "echo typed"
    console.press(Keys.ESCAPE)
    console.click("Discard")
    await_dialogs(console)


def test_the_picker_waits_for_enter_and_lists_stay_in_view(daemon, team, console):
    for count in range(101):
        team.set_limits(max_states=count)
    with_key(team, name="a name that is long enough to want a wide column", limits={"vcpu_seconds_per_month": 10**9})
    console.sign_in(daemon).see(team.workspace, "aside select")
    picker = console.browser.find_element("css selector", "aside select")
    picker.send_keys(Keys.ARROW_UP, Keys.ARROW_DOWN, Keys.END, Keys.ESCAPE)
    assert picker.get_property("value") == "default"
    picker.send_keys(team.workspace)
    console.see("Press Enter to switch", "aside")
    picker.send_keys(Keys.ENTER)
    wait_until(lambda: console.texts(".workspace small") == ["Workspace"], "the page is loaded again")
    assert console.texts("aside option:checked") == [team.workspace]

    console.click("Audit")
    console.click("Older")
    console.see("Newest", "footer")
    assert console.script("return document.querySelector('tbody tr').getBoundingClientRect().top") > 0

    off_the_edge = """
        const right = (element) => element.getBoundingClientRect().right;
        const buttons = [...document.querySelectorAll("main .button")];
        return buttons.filter((each) => right(each) > right(each.closest(".card, main"))).map((each) => each.innerText);
    """
    for path, shown in (("/desktops/images", "Delete"), ("/keys", "Revoke"), ("/workspaces", "Suspend")):
        console.script(f"location.hash = '{path}'")
        console.see(shown, "td")
        for width in (400, 830, 1020):
            console.browser.set_window_size(width, 900)
            assert console.script(off_the_edge) == [], (path, width)
    console.browser.set_window_size(1400, 1000)
