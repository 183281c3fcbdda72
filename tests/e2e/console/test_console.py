import json
import re
import shutil
import time

import httpx
import pytest
from callers import with_key
from harness import REPO, daemon_in_private_folder, pick, wait_until
from selenium.webdriver.common.keys import Keys

HOSTILE = "<img src=x onerror=alert(1)>\"'&amp;</script>"
# Asks the desktop's own resolver for names that would be a wide rule or markup. Neither may be offered.
ODD_LOOKUPS = r"""
import socket
for labels in (b"\x01*\x04test", b"\x0b<img src=x>\x04test"):
    query = b"id\1\0\0\1" + bytes(6) + labels + b"\0\0\1\0\1"
    socket.socket(type=socket.SOCK_DGRAM).sendto(query, ("198.18.0.1", 53))
"""
COST = "Measured cost (not billed)"


@pytest.fixture(scope="module")
def shared():
    """With the default rates, which the console must get by on."""
    with daemon_in_private_folder() as daemon:
        daemon.configure("[api]\nlisten = 127.0.0.1:0\n")
        yield daemon.start()


def base_url(daemon):
    return daemon.ok("POST", "/v1/console/links")["url"].split("/console/")[0]


def assert_well_behaved(console):
    assert console.texts("img[src=x]") == []
    requests = console.requests()
    failed = [(url, status) for _, url, status in requests if status >= 400 and status != 410]
    # A thumbnail may be on its way as a pause begins, and a start that is withdrawn in time has made nothing.
    expected = {409: "/screenshot", 404: "/fork"}
    assert requests and [url for url, status in failed if status not in expected or expected[status] not in url] == []


def test_every_file_is_built_in_and_served_only_under_the_hosts_own_name(daemon):
    folder = REPO / "src/console"
    files = [path for path in folder.rglob("*.*") if path.name not in ("meson.build", "types.js")]
    assert folder / "index.html" in files
    with httpx.Client(base_url=base_url(daemon), trust_env=False, follow_redirects=True) as web:
        for path in files:
            assert web.get(f"/console/{path.relative_to(folder)}").content == path.read_bytes()
        for path in ("/", "/console"):
            page = web.get(path)
            assert (page.url.path, page.text) == ("/console/", (folder / "index.html").read_text())
        policy = page.headers["Content-Security-Policy"]
        assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy
        assert web.get("/console/missing.js").status_code == 404
        assert web.get("/console/", headers={"Host": "elsewhere.example"}).status_code == 403


def test_a_link_works_once_and_a_member_only_reads_limits(team, console):
    team.set_limits(max_states=0, starts_per_day=100)
    member = with_key(team)
    link = member.ok("POST", "/v1/console/links")["url"]
    console.open(link).see("No live desktops")
    assert "token" not in console.browser.current_url
    assert console.script("return [document.cookie, localStorage.length]") == ["", 0]
    assert console.texts("aside nav a") == ["Desktops", "Runs", "Usage"]

    console.press("3")
    console.see("Nothing was used in this period")
    console.click("Limits")
    console.see("Only this workspace's owners")
    assert console.texts("main button") == []
    assert [name for name in console.texts("tbody td:first-child") if "_" in name] == [], "a limit has no wording"
    team.set_limits(starts_per_day=7)
    console.see("0 of 7", ".meter")
    console.script("location.hash = '/host'")
    console.see("No such page")

    console.open(link).see("This link has been used", ".toast")
    console.click("Sign out")
    console.see("You have signed out")
    assert [key["id"] for key in team.ok("GET", "/v1/keys")["items"] if key["workspace"]] == [member.key]
    console.open(link).see("This link has been used", ".signed-out")

    console.sign_in(member)
    team.ok("DELETE", f"/v1/keys/{member.key}")
    console.see("its key was revoked", ".signed-out")
    assert console.script("return sessionStorage.length") == 0


def test_desktops_are_started_watched_forked_saved_and_closed(team, console):
    team.set_limits(max_live_computers=2)
    console.sign_in(with_key(team))
    console.press("n")
    console.see("up to $0.2880", ".estimate")
    console.fill("Lifetime", "soon")
    console.click("Start")
    console.see('"soon" is not a time', "dialog .notice.bad")
    console.click("Labels and more")
    console.submit("Start", {"Lifetime": "1h 30 MIN", "When idle": "Pause it", "Labels": f"\n note = {HOSTILE}\n"})
    [first] = team.ids()
    before = team.record(first)
    assert pick(before, "ttl", "on_idle", "labels") == (5400, "pause", {"note": HOSTILE})
    console.see(HOSTILE, ".desktop .chip")
    console.see(COST, ".desktop")

    painted = "return document.querySelector('canvas').getContext('2d').getImageData(9, 9, 1, 1).data[3]"
    wait_until(lambda: console.script(painted), "the thumbnail is painted")
    console.click("Open")
    console.browser.switch_to.window(wait_until(lambda: console.browser.window_handles[1:], "the viewer opens")[0])
    console.see("In control")
    assert console.script("return sessionStorage.length") == 0
    console.browser.close()
    console.browser.switch_to.window(console.browser.window_handles[0])
    assert team.record(first)["last_used_at"] == before["last_used_at"]

    console.click("Fork")
    console.fill("Copies", "3")
    console.see("live desktops", "dialog .notice")
    console.submit("Start 1 desktop")
    [copy] = set(team.ids()) - {first}
    console.see(f"from {first}", ".desktop")

    console.press("n")
    console.click("Labels and more")
    console.fill("Wait for room up to", "10 min")
    console.click("Start")
    wait_until(lambda: team.ok("GET", "/v1/limits")["waiting"] == 1, "the start is queued")
    console.click("Cancel")
    wait_until(lambda: team.ok("GET", "/v1/limits")["waiting"] == 0, "the start has left the queue")

    team.close_soon(copy)
    wait_until(lambda: len(console.texts(".desktop")) == 1, "the copy leaves the page")

    console.click("Pause")
    console.see("Paused on request\nCloses in 23 h 59 min", ".desktop")
    console.see("Time left\n1 h 2", ".desktop")
    assert console.texts("canvas[data-desktop]") == [], "it would ask for a thumbnail"
    console.click("Extend")
    console.see("Its lifetime is", "dialog")
    team.ok("PATCH", f"/v1/desktops/{first}", {"ttl": 9000})
    console.submit("Extend", {"When idle": "Close it"})
    assert pick(team.record(first), "status", "ttl", "on_idle") == ("paused", 9000 + 1800, "close")
    console.see("Time left\n2 h 5", ".desktop")
    console.click("Resume")
    console.click("Save")
    console.submit("Save", {"Name": HOSTILE})
    console.click("Close")
    console.submit("Close desktop")
    console.see("No live desktops")

    console.click("Closed")
    console.see("closed by client", "tr")
    console.see("lease: ttl", "tr")
    console.see("of it paused", "tr")
    rows = team.ok("GET", "/v1/ledger", resource=first)["items"]
    shown = float(console.texts("tbody td:last-child")[0].removeprefix("$"))
    assert shown == pytest.approx(sum(row["amount_micros"] for row in rows) / 1e6, abs=0.00006)
    console.click("Saved states")
    console.see(HOSTILE, "td")
    console.click("0 copies")
    console.submit("Apply", {"Copies": "1"})
    assert [state["ready"] for state in team.items("/v1/states")] == [1]
    console.click("Delete")
    console.submit("Delete state")
    assert team.ids("states") == []
    assert_well_behaved(console)


def test_a_desktop_is_published_and_its_image_is_listed_and_deleted(daemon, team, console):
    desktop = team.create()
    console.sign_in(with_key(team)).click("Publish")
    console.submit("Publish", {"Name": "ours"})
    console.click("Images")
    console.see(f"{team.workspace}\t", "tbody tr")
    console.see("1 desktop", "tbody tr")
    assert console.texts("button:disabled[aria-label='Delete default']") == ["Delete"]
    console.click("0 copies of ours ready")
    console.submit("Apply", {"Copies": "2"})
    console.see("2 copies", "tbody tr")
    console.click("Publish a desktop")
    console.see(desktop, "dialog h2")
    console.submit("Publish", {"Name": "theirs"})
    console.click("Delete ours")
    console.submit("Delete image")
    assert_well_behaved(console)

    console.sign_in(daemon).click("All images")
    console.click("Delete theirs")
    console.submit("Delete image")
    assert [image["name"] for image in team.items("/v1/images") if image["workspace"]] == []
    assert_well_behaved(console)


def test_a_network_is_chosen_changed_and_widened_from_a_refusal(team, console):
    console.sign_in(with_key(team))
    console.press("n")
    console.fill("Network", "Only the hosts that I allow")
    console.fill("Allow", "https://a.test/path")
    console.see('"a.test"', "dialog .notice")
    console.submit("Start", {"Allow": "A.test\n*.b.test", "Deny": "c.b.test"})
    [desktop] = team.ids()
    console.click("2 rules, 1 exception")
    team.execute(desktop, command="python3 - && getent hosts c.b.test wanted.test", stdin=ODD_LOOKUPS)
    console.see("wanted.test", "td")
    assert console.texts("td code") == ["wanted.test", "c.b.test"]
    assert console.texts("td button") == ["Allow"]
    console.click("Allow wanted.test")
    console.see("wanted.test", "dialog")
    console.submit("Allow")
    console.see("Rule added", "td")
    assert team.record(desktop)["network"] == {"allow": ["a.test", "*.b.test", "wanted.test"], "deny": ["c.b.test"]}

    console.click("Change")
    console.submit("Apply", {"Deny": ""})
    assert team.record(desktop)["network"] == {"allow": ["a.test", "*.b.test", "wanted.test"]}


def test_runs_are_started_scored_and_cancelled_and_their_usage_exported(team, console, tmp_path):
    console.sign_in(with_key(team))
    console.click("Runs")
    console.click("New run")
    task = {"Task": "half", "Command": "echo 0.5 >a; echo '<b>lost'; false", "Verify": "cat ~user/a"}
    console.submit("Start run", {"Name": HOSTILE, **task, "Files to check": " a \n\nb"})
    console.see("finished", "h1")
    assert console.texts("h1 bdi") == [HOSTILE]
    assert console.texts("tbody tr")[0].split()[:5] == ["half", "0.5", "1", "of", "1"]
    console.see("the command exited with status 1", "td")
    console.click(f"Episode {team.items('/v1/episodes')[0]['id']}")
    console.see("exited with status 0", ".card")
    assert console.texts(".outputs pre") == ["<b>lost\n", "0.5\n", "/home/user/b: No such file or directory"]

    console.click("Runs")
    console.click("New run")
    console.see("Load a task file")
    good = {"ttl": 100, "network": {"allow": ["a.test"]}}
    for task, shown in (({"verfy": "x"}, 'task "by hand": "tasks[0].verfy"'), (good, "800 vCPU-seconds")):
        (tmp_path / "tasks.json").write_text("\ufeff" + json.dumps({"tasks": [{"name": "by hand", **task}]}))
        console.browser.find_element("css selector", "[type=file]").send_keys(str(tmp_path / "tasks.json"))
        console.see(shown, "dialog footer")
    console.submit("Start run")
    console.see("A worker claims its copies")
    console.see("a.test", "td")
    console.click("Cancel")
    console.submit("Cancel run")
    console.see("cancelled", "h1")

    console.browser.execute_cdp_cmd("Browser.setDownloadBehavior", {"behavior": "allow", "downloadPath": str(tmp_path)})
    console.script("location.hash = '/usage?group=run&period=7d'")
    console.see(HOSTILE, "td")
    console.click("Export CSV")
    [export] = wait_until(lambda: list(tmp_path.glob("usage-*-by-run.csv")), "the export is saved")
    assert team.ids("runs")[1] in export.read_text()


def test_an_owner_sets_limits_and_keys_and_meters_warn(team, console):
    team.ok("POST", "/v1/ledger/adjustments", {"amount_micros": 6_300_000, "reason": HOSTILE})
    console.sign_in(with_key(team, "owner"))
    console.script("location.hash = '/usage/limits'")
    for typed, tone in (("9.01", ":not(.warn, .bad)"), ("$9", ".warn"), ("7.01", ".warn"), ("7.00", ".bad")):
        console.click("Edit Spend cap")
        console.submit("Apply", {"Spend cap, in dollars": typed})
        console.see(f"$6.30 of ${float(typed.lstrip('$')):.2f}", f".meter{tone}")
    assert team.ok("GET", "/v1/limits")["limits"]["spend_cap_micros"] == 7_000_000
    console.see(COST.lower(), "main > .notice.bad")

    console.click("Keys")
    console.click("New key")
    console.click("Limits of its own")
    console.submit("Create key", {"Name": HOSTILE, "Live desktops": "1,000"})
    [secret] = console.texts("dialog pre")
    headers = {"Authorization": f"Bearer {secret}"}
    assert team.ok("GET", "/v1/limits", headers=headers)["key"]["limits"]["max_live_computers"] == 1000
    console.press(Keys.ESCAPE)
    console.see(HOSTILE, "td")
    console.click("Revoke")
    console.submit("Revoke key")
    team.refused(401, "unauthenticated", "GET", "/v1/limits", headers=headers)

    console.click("Audit")
    console.see("Spend cap $7.01 → $7.00", "td")
    console.see(HOSTILE, "td")
    assert_well_behaved(console)


def test_the_operator_runs_the_host(daemon, console):
    console.sign_in(daemon)
    console.click("Workspaces")
    console.click("New workspace")
    console.submit("Create workspace", {"Name": "acme", "Tier": "public"})
    console.click("Edit acme")
    console.click("Ceilings of its own")
    daemon.ok("PATCH", "/v1/workspaces/acme", {"weight": 7, "ceilings": {"max_ttl": 60}, "reason": "meanwhile"})
    ceilings = {"Live desktops": "none", "Storage": "1.5 GiB", "Widest network": "None"}
    console.submit("Apply", {**ceilings, "Reason": "asked"})
    console.click("Suspend acme")
    console.submit("Suspend", {"Reason": HOSTILE})
    [acme] = [each for each in daemon.ok("GET", "/v1/workspaces")["items"] if each["name"] == "acme"]
    assert acme["overrides"] == {
        "max_live_computers": None,
        "storage_bytes": 3 * 2**29,
        "max_ttl": 60,
        "max_network": "none",
    }
    assert pick(acme, "tier", "weight", "suspended_reason") == ("public", 7, HOSTILE)

    slow = with_key(daemon, limits={"requests_per_minute": 0})
    slow.refused(429, "rate_limited", "GET", "/v1/health")
    console.click("Host")
    console.see(f"bounded by {daemon.ok('GET', '/v1/health')['host_bound']['setting']}")
    console.see("A key's limit of 0 requests a minute has refused 1 request", ".notice")
    console.see("Paused desktops", ".meter")
    console.click("Edit prices")
    console.submit("Apply", {"Host hour": "5.76"})
    console.see("$0.5760", ".facts")
    console.click("Edit switches")
    daemon.ok("PATCH", "/v1/switches", {"host_spend_period": "day", "reason": "meanwhile"})
    console.submit("Apply", {"Host spend cap, in dollars": "1000", "Reason": "budget"})
    assert pick(daemon.ok("GET", "/v1/switches"), "host_spend_cap_micros", "host_spend_period") == (10**9, "day")
    console.click("Host audit")
    console.see("switches.set", "td")
    assert_well_behaved(console)

    console.click("Desktops")
    console.see("acme", "aside select")
    console.fill("Workspace", "acme")
    console.see(f"This workspace is suspended: {HOSTILE}")


def test_the_operator_takes_back_and_deletes_what_is_set_aside(daemon, desktop, console):
    daemon.save(desktop, name=HOSTILE)
    daemon.close(desktop)
    daemon.stop()
    [saved] = daemon.root.glob("snapshots/*")
    for name in ("c-000000000001", "c-000000000002"):
        shutil.copytree(saved, saved.with_name(name))
    console.sign_in(daemon.start()).click("Host")
    console.see(HOSTILE, ".card")
    console.click("Take back")
    console.submit("Take back")
    wait_until(lambda: "s-000000000001" not in console.texts("main")[0], "it has left the list")
    console.click("Delete")
    console.submit("Delete state")
    assert daemon.items("/v1/aside") == []
    assert daemon.ok("GET", "/v1/states/s-000000000001")["name"] == HOSTILE
    assert_well_behaved(console)


def test_it_takes_a_quarter_of_a_slow_rate_rests_while_hidden_and_outlasts_a_restart(daemon, team, console):
    team.set_limits(requests_per_minute=240)
    member = with_key(team)
    console.sign_in(member)
    console.script("location.hash = '/usage/limits'")
    console.see("Requests a minute")

    def reads():
        return [started for started, url, _ in console.requests() if url.endswith("/v1/limits")]

    earlier = len(reads())
    wait_until(lambda: team.set_limits(max_states=len(reads())) and len(reads()) >= earlier + 3, "it has read thrice")
    first, _, third = reads()[earlier : earlier + 3]
    assert third - first > 1900

    hide = "Object.defineProperty(document, 'hidden', {value: arguments[0], configurable: true});"
    tell = "document.dispatchEvent(new Event('visibilitychange')); return performance.now()"
    hidden_at = console.script(hide + tell, True)
    team.set_limits(max_states=55)
    time.sleep(1.5)
    shown_at = console.script(hide + tell, False)
    console.see("0 of 55", ".meter")
    assert [url for started, url, _ in console.requests() if hidden_at < started < shown_at] == []

    daemon.configure(f"[api]\nlisten = {re.sub('.*//', '', base_url(daemon))}\n")
    daemon.stop()
    console.see("Reconnecting")
    daemon.start()
    team.set_limits(max_states=77)
    console.see("0 of 77", ".meter")
    console.see("Live", ".connection")

    team.set_limits(requests_per_minute=1)
    # A short wait would be only what is still owed at the old rate.
    wait_until(
        lambda: int(member.call("GET", "/v1/desktops").headers.get("Retry-After", 0)) > 30,
        "the minute's one request is spent",
    )
    console.click("Desktops")
    console.see("This page cannot be shown")
    team.set_limits(requests_per_minute=None)
    console.click("Try again")
    console.see("No live desktops")


def test_a_silent_event_stream_is_resumed_after_the_last_event(team, console):
    console.sign_in(team)
    wait_until(lambda: "/v1/desktops" in str(console.requests()), "the page has loaded")
    console.script("""
        const { setTimeout: wait, fetch: send } = window;
        window.setTimeout = (work, ms) => wait(work, ms === 15000 ? 100 : ms);
        window.resumedAfter = [];
        window.fetch = (url, init) => (resumedAfter.push(init.headers.get("Last-Event-ID")), send(url, init));
    """)
    team.set_limits(max_ttl=1234)
    [last] = team.ok("GET", "/v1/events", follow="false", order="newest", limit=1)["items"]
    wait_until(lambda: str(last["id"]) in console.script("return resumedAfter"), "the stream is resumed")
