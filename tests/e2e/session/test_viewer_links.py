"""Links to the viewer are shared, listed and revoked, and their page says how long it and the desktop have left."""

import httpx
import pytest
from browser import browser  # noqa: F401
from callers import with_key
from command_line import answer, run
from console_user import Console
from harness import daemon_in_private_folder, pick, wait_until
from sdk import connect, deskd

NAME = "<b>Ada</b>"


@pytest.fixture(scope="module")
def shared():
    with daemon_in_private_folder() as daemon:
        daemon.configure("[api]\nlisten = 127.0.0.1:0\n")
        yield daemon.start()


def fetch(url, accept="application/json"):
    return httpx.get(url, headers={"Accept": accept}, trust_env=False, timeout=120)


def test_links_are_listed_reused_and_revoked_one_at_a_time(team):
    desktop = team.create()
    grants = f"/v1/desktops/{desktop}/grants"
    member = with_key(team, ttl=600, name="ci")
    named = answer(team, "view", desktop, "--name", NAME, "--control")
    reused, again = (member.ok("POST", grants, {"reuse": True}) for _ in range(2))
    assert again["url"] == reused["url"] and again["expires_at"] == member.ok("GET", "/v1/me")["expires_at"]
    others = [
        member.ok("POST", grants, {"reuse": True, "control": True}),
        member.ok("POST", grants, {"reuse": True, "name": "other"}),
        member.ok("POST", grants),
        team.ok("POST", grants, {"reuse": True}),
    ]
    assert fetch(named["url"]).json()["desktop_expires_at"] == team.record(desktop)["expires_at"]

    used_at = team.record(desktop)["last_used_at"]
    first = team.ok("GET", grants, limit=2)
    listed = first["items"] + team.ok("GET", grants, after=first["next"])["items"]
    assert [grant["id"] for grant in listed] == [grant["id"] for grant in (named, reused, *others)]
    assert pick(listed[1], "key", "key_name", "last_used_at") == (member.key, "ci", None)
    assert listed[0]["last_used_at"] and listed[0]["key_name"] == "operator"
    assert named["token"] not in str(listed) and team.record(desktop)["last_used_at"] == used_at
    assert run(team, "views", desktop).splitlines()[1].split()[:3] == [named["id"], NAME, "yes"]

    for wrong in ("", named["url"]):
        run(team, "view", desktop, "--revoke", wrong, status=2)
    run(team, "view", desktop, "--revoke", named["id"])
    assert [fetch(grant["url"]).status_code for grant in (named, reused)] == [401, 200]
    page = fetch(named["url"], "text/html")
    assert (page.status_code, page.text) == (401, fetch(reused["url"], "text/html").text)

    with connect(team) as client:
        env = client.get(desktop)
        env.revoke_view(reused["id"])
        with pytest.raises(deskd.NotFound):
            env.revoke_view(reused["id"])
        team.ok("DELETE", f"/v1/keys/{member.key}")
        assert [grant["id"] for grant in env.views()] == [others[-1]["id"]]


def test_the_console_shares_and_revokes_links_and_the_page_says_what_is_running_out(team, browser):  # noqa: F811
    desktop = team.create(ttl=290, idle_timeout=200)
    grants = f"/v1/desktops/{desktop}/grants"
    console = Console(browser).sign_in(with_key(team))
    home = browser.current_window_handle
    for count in (2, 3):
        console.click(f"Watch {desktop}")
        wait_until(lambda count=count: len(browser.window_handles) == count, "the viewer opens")
        browser.switch_to.window(home)
    assert len(team.items(grants)) == 1

    console.click("Share")
    console.fill("Name", NAME)
    console.fill("Lasts", "15 min")
    console.click("Create link")
    [url] = wait_until(lambda: console.texts("dialog .secret pre"), "the link is shown")
    console.click("Done")

    browser.switch_to.new_window("tab")
    tab = browser.current_window_handle
    console.open(url).see("View only")
    console.see("Desktop closes in 4 min", "#lease.warn")
    console.see("if idle", "#idle")
    console.see("Link expires in 14 min")

    browser.switch_to.window(home)
    console.click("Share")
    console.see(NAME, "dialog td")
    console.click(f"Revoke {NAME}")
    wait_until(lambda: NAME not in str(console.texts("dialog td")), "the link has left the list")
    [kept] = team.items(grants)
    assert kept["name"] == "Opened from a console"
    browser.switch_to.window(tab)
    console.see("This link has ended")
    console.open(url).see("This link has ended")

    url = team.ok("POST", grants)["url"]
    team.ok("PATCH", f"/v1/desktops/{desktop}", {"ttl": 1})
    team.wait_closed(desktop)
    console.open(url).see("Its lifetime ran out")
