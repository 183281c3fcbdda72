"""How a sign-in ends, what an owner can reach when the rate is spent, and whose names the pages show."""

import fronts
import pytest
from callers import with_key
from harness import daemon_in_private_folder, wait_until


@pytest.fixture(scope="module")
def shared():
    with daemon_in_private_folder() as daemon, fronts.plain(daemon) as daemon.url:
        yield daemon


def consoles(team):
    return [key["name"] for key in team.items("/v1/keys") if key["is_console"] and key["workspace"]]


def test_with_no_requests_left_a_member_signs_out_and_an_owner_signs_in_and_raises_the_rate(team, console):
    console.sign_in(with_key(team))
    console.see("Live", ".connection")
    ceilings = {"spend_cap_micros": 50 * 10**6, "spend_period": "day"}
    team.ok("PATCH", f"/v1/workspaces/{team.workspace}", {"ceilings": ceilings, "reason": "trial"})
    team.set_limits(requests_per_minute=0, spend_cap_micros=60 * 10**6, spend_period="month")
    console.click("Runs")
    console.see("Waiting", ".connection")
    console.browser.refresh()
    console.see("The console cannot start")
    console.click("Sign out")
    console.see("You have signed out")
    assert consoles(team) == []

    console.open(with_key(team, "owner").ok("POST", "/v1/console/links")["url"]).see("This page cannot be shown")
    console.click("Open Limits")
    console.click("Edit Requests a minute")
    console.submit("Apply", {"Requests a minute": "600"})
    console.see("Live", ".connection")


def test_a_new_link_ends_the_tabs_old_key_and_the_end_of_the_new_one_is_announced(team, console):
    console.sign_in(with_key(team, name="ann"))
    brief = with_key(team, name="bob", ttl=500)
    console.browser.get(brief.ok("POST", "/v1/console/links")["url"])
    console.see("This sign-in ends in 8 min", ".notice")
    wait_until(lambda: consoles(team) == ["console of bob"], "the old key has ended")

    console.press("n")
    console.see("Start", "dialog")
    team.ok("DELETE", f"/v1/keys/{brief.key}")
    console.see("its key was revoked", ".signed-out")
    assert console.texts("dialog") == []


@pytest.mark.slow
@pytest.mark.parametrize("browser", ["firefox", "chromium"], indirect=True)
def test_a_sign_in_that_expires_takes_its_viewer_along_and_a_new_link_works(team, console):
    team.create()
    browser = console.browser
    console.sign_in(with_key(team, ttl=40)).click("Open")
    home, viewer = wait_until(lambda: browser.window_handles[1:] and browser.window_handles, "the viewer opens")
    browser.switch_to.window(viewer)
    console.see("Live", "#status")
    console.see("This link has ended")
    browser.close()
    browser.switch_to.window(home)
    console.see("This session has expired", ".signed-out")
    assert console.script("return sessionStorage.length") == 0
    browser.get(with_key(team).ok("POST", "/v1/console/links")["url"])
    console.see("Live", ".connection")


def test_keys_the_audit_and_usage_name_who_acted_and_a_revocation_tells_of_its_runs(team, console):
    trainer, owner = with_key(team, name="trainer"), with_key(team, "owner", name="ann")
    run = trainer.ok("POST", "/v1/runs", {"name": "nightly"})["id"]
    trainer.create(run=run)
    console.sign_in(owner).click("Keys")
    console.see("console of ann", "td")
    console.click("Revoke trainer")
    console.see("Its runs are cancelled, which closes their desktops. It has 1 run in progress.", "dialog")
    console.submit("Revoke key")
    console.see("Revoked trainer, and cancelled 1 run", ".toast")

    console.click("Audit")
    console.see("Cancelled runs 1", "td")
    row = console.texts("tbody tr")[0]
    assert f"trainer · {trainer.key}" in row and f"ann\n{owner.key}, in the console" in row
    console.script("location.hash = '/usage?group=key'")
    console.see(f"trainer\n{trainer.key}", "td")
    console.click("Run")
    console.see(f"nightly\n{run}", "td")
