"""A person's view: a site in Firefox, in a desktop and in its copy."""

import json

import pytest
from applications import click, launch, play, typing
from inside import picture
from servers import COLOURS
from visitor import Visitor, allowing

POLICIES = "/etc/firefox/policies/policies.json"
BACKGROUND = (900, 600)
LINKS = {"/green": [60, 140], "/blue": [60, 240], "/red": [60, 340]}
PATIENT = 150


def follow(desktop, path):
    [outcome] = play(desktop, [(click(LINKS[path]), COLOURS[path])], BACKGROUND, settle=PATIENT)
    assert outcome.is_current


@pytest.mark.slow
def test_firefox_browses_an_allowed_site_and_goes_on_in_a_copy(daemon, internet):
    parent = Visitor(daemon, daemon.create(network=allowing("a.test")))
    # The test's authority stands for one that Firefox knows.
    policies = json.loads(parent.get(POLICIES).text)
    policies["policies"]["Certificates"] = {"Install": ["/tmp/ca.pem"]}
    parent.put("/tmp/ca.pem", internet.authority)
    parent.put(POLICIES, json.dumps(policies).encode(), user="root")
    launch(parent, "firefox-esr https://a.test/green", "Firefox")
    follow(parent, "/blue")

    [copy] = parent.fork()
    follow(copy, "/red")
    assert copy.listed("a.test", 443) == (True, None)
    follow(parent, "/red")

    copy.act({"action": "key", "text": "ctrl+l"}, settle=PATIENT)
    answer = copy.act(typing("https://b.test/green\n"), screenshot=True, settle=PATIENT)
    assert answer["settled"] and picture(answer["screenshot"]).getpixel(BACKGROUND)[:3] not in COLOURS.values()
    assert copy.listed("b.test", 53) == (False, "no_rule")
    assert internet.asked() == {"a.test"}
    pages = [request for request in internet.requests() if "favicon" not in request]
    assert pages == ["a.test/green", "a.test/blue", "a.test/red", "a.test/red"]
    assert {item["host"] for item in parent.connections()} == {"a.test"}, "Firefox asks for nothing by itself"
