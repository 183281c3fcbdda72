"""What the console tells a tenant without being asked: prices, stops and waits."""

from callers import with_key
from harness import wait_until

BANNERS = "main > .notice"


def test_a_member_is_told_of_stopped_admission_and_new_prices(daemon, team, console):
    console.sign_in(with_key(team))
    daemon.ok("PATCH", "/v1/switches", {"admission": "none", "reason": "<b>new</b> kernel"})
    console.see("The operator has stopped new starts (<b>new</b> kernel)", BANNERS)
    daemon.ok("PATCH", "/v1/switches", {"admission": "all", "reason": "done"})
    daemon.ok("PATCH", "/v1/prices", {"state_hour_micros": 1201})
    console.see("Prices changed just now", BANNERS)
    console.click("See prices")
    console.see("$0.001201", ".stats")
    console.see("$0.0012\t", "tbody")
    wait_until(lambda: not console.texts(BANNERS), "no banner is left")


def test_a_monthly_cap_holds_beside_a_daily_ceiling(team, console):
    ceilings = {"spend_cap_micros": 50 * 10**6, "spend_period": "day"}
    team.ok("PATCH", f"/v1/workspaces/{team.workspace}", {"ceilings": ceilings, "reason": "trial"})
    console.sign_in(with_key(team, "owner"))
    for name in ("Usage", "Limits", "Edit Spend cap"):
        console.click(name)
    console.see("The ceiling is $50.00 a day.", "dialog")
    console.submit("Apply", {"Spend cap, in dollars": "60"})
    assert console.texts(".toast") == ["Changed. Spend cap: $60.00 a month"]
    console.see("$0.00 of $60.00", ".meter")
    console.see("$0.00 of $50.00", ".meter")


def test_waits_a_refund_and_a_cap_that_closes_everything(daemon, team, console):
    console.sign_in(with_key(team))
    team.set_limits(max_live_computers=1, spend_cap_micros=10**6)
    refunded = team.ok("POST", "/v1/runs", {"name": "refunded"})["id"]
    desktop = team.create(run=refunded)
    room = "room under the workspace's limit of 1 live desktop"

    console.click("New desktop")
    console.click("Labels and more")
    console.fill("Wait for room up to", "10 min")
    console.click("Start")
    console.see(f"Waiting for {room}", "dialog")
    console.see("1 desktop from default", "main")
    console.click("Cancel")
    wait_until(lambda: not team.items("/v1/queue"), "the start leaves the queue")

    team.ok("POST", "/v1/runs", {"name": "patient", "tasks": [{"name": "a"}]})
    console.click("Runs")
    console.see(f"waiting for {room}", "tbody")
    console.click("patient")
    console.see(f"Its next desktop is waiting for {room}.")

    def adjust(micros, **more):
        team.ok("POST", "/v1/ledger/adjustments", {"amount_micros": micros, "reason": "r", **more})

    adjust(900_000)
    console.see("Spend cap: 90% is used", BANNERS)
    # Only the desktop's own running takes it to the cap, so that no change of a setting has the banner read again.
    adjust(10**6 - team.ok("GET", "/v1/limits")["used"]["spend_cap_micros"] - 200)
    assert team.wait_closed(desktop)["close_cause"] == "budget"
    wait_until(lambda: "The spend cap of $1.00 a month is reached" in "".join(console.texts(BANNERS)), "it is told", 20)
    assert len(console.texts(BANNERS)) == 1

    adjust(-3300, resource=desktop)
    [in_ledger] = [sums for sums in team.ok("GET", "/v1/usage", group_by="run")["items"] if sums["run"] == refunded]
    assert team.ok("GET", f"/v1/runs/{refunded}")["cost"]["amount_micros"] == in_ledger["amount_micros"]
    console.click("Runs")
    console.click("refunded")
    console.see("with adjustments of -$0.0033")
