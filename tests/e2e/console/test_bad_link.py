"""The console over a link that is slow, loses what it carries, or hangs."""

import fronts
import pytest
from callers import with_key
from faulty_link import ALWAYS, Fault, FaultyLink
from harness import daemon_in_private_folder, wait_until

# Keeps the page's timers where a test can run them early.
KEEP_TIMERS = """
    const { setTimeout: start, clearTimeout: stop } = window;
    window.timers = new Map();
    window.clearTimeout = (id) => (timers.delete(id), stop(id));
    window.setTimeout = (work, ms) => {
        const run = () => (clearTimeout(id), work());
        const id = start(run, ms);
        timers.set(id, { ms, run });
        return id;
    };
"""


@pytest.fixture(scope="module")
def shared():
    with daemon_in_private_folder() as daemon, fronts.plain(daemon) as daemon.url:
        yield daemon


@pytest.fixture
def link(daemon):
    with FaultyLink(daemon.url) as link:
        yield link


def new_link(link, client):
    return link.reroute(client.ok("POST", "/v1/console/links")["url"])


def consoles(team):
    return [key["id"] for key in team.items("/v1/keys") if key["is_console"]]


def end_waits_of(console, seconds):
    end = "return [...timers.values()].filter(({ms}) => ms === arguments[0]).map(({run}) => run()).length"
    wait_until(lambda: console.script(end, 1000 * seconds), f"the page waits {seconds} s for something")


def test_a_hung_read_or_stream_shows_and_the_page_catches_up(team, link, console):
    console.open(new_link(link, with_key(team))).see("Live", ".connection")
    console.script(KEEP_TIMERS + "location.hash = '/usage/limits'")
    console.see("Requests a minute")

    read = link.fail("GET /v1/limits", Fault.HOLD_ANSWER, ALWAYS)
    team.set_limits(max_states=55)
    wait_until(lambda: read.hits >= 2, "the page and its frame have asked")
    end_waits_of(console, 5)
    console.see("Waiting", ".connection")
    read.times = 0
    end_waits_of(console, 30)
    console.see("0 of 55", ".meter")
    console.see("Live", ".connection")

    stream = link.fail("GET /v1/", Fault.HOLD_REQUEST, ALWAYS)
    end_waits_of(console, 15)
    console.see("Reconnecting", ".connection")
    console.see("This page may be out of date", ".notice")
    team.set_limits(max_states=77)
    wait_until(lambda: stream.hits, "it tries again")
    assert console.texts(".connection") == ["Reconnecting"]
    link.mend()
    console.see("0 of 77", ".meter")
    console.see("Live", ".connection")
    assert console.texts(".notice") == []


def test_signing_in_and_out_get_through_a_slow_link_that_fails(team, link, console):
    link.fail("GET /console/shell.js", Fault.BAD_GATEWAY)
    console.open(new_link(link, with_key(team))).see("reload the page")
    link.delay = 0.05
    link.fail("POST /v1/console/session", Fault.BAD_GATEWAY)
    console.browser.refresh()
    console.see("The console cannot start")
    stream = link.fail("GET /v1/events", Fault.HOLD_REQUEST)
    console.click("Try again")
    console.see("No live desktops")
    assert stream.hits and console.texts(".connection") == ["Connecting"]

    leaving = link.fail("DELETE /v1/console/session", Fault.LOSE_REQUEST, ALWAYS)
    console.script(KEEP_TIMERS)
    console.click("Sign out")
    console.see("This tab is signed out, but its key is not revoked yet", ".signed-out")
    assert console.script("return sessionStorage.length") == 0 and len(consoles(team)) == 1
    link.fail("DELETE /v1/console/session", Fault.LOSE_ANSWER)
    leaving.times = 0
    end_waits_of(console, 3)
    wait_until(lambda: consoles(team) == [], "the key is revoked")
    console.see("You have signed out", ".signed-out")
