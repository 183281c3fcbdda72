"""A desktop's network as the API takes and shows it. No test here sends anything out of a desktop."""

import csv

import pytest
from callers import past_events, with_key, with_secret
from harness import pick, wait_until

ONE, OTHER = {"allow": ["a.test"]}, {"allow": ["*.b.test"], "deny": ["c.b.test"]}


def refusal_of(client, network):
    """The limit that would refuse a start with it, or None."""
    refusal = client.ok("POST", "/v1/quote", {"network": network, "ttl": 60})["refusal"]
    return refusal and pick(refusal["details"], "limit", "level")


@pytest.mark.parametrize(
    ("network", "named"),
    [
        ("open", '"public"'),
        (["a.test"], '"allow"'),
        ({"alow": ["a.test"]}, "alow"),
        ({"allow": ["a.test", "a..test"]}, "a..test"),
        ({"allow": ["a.test:99999"]}, "a.test:99999"),
        ({"allow": ["*"], "deny": ["a.*.test"]}, "a.*.test"),
        ({"allow": ["https://A.test/path"]}, '"a.test"'),
    ],
)
def test_a_bad_network_is_named_in_a_start_a_quote_and_a_task(team, network, named):
    for path, body, field in (
        ("/v1/desktops", {"network": network}, "network"),
        ("/v1/quote", {"network": network}, "network"),
        ("/v1/runs", {"name": "r", "tasks": [{"name": "t", "network": network}]}, "tasks[0].network"),
    ):
        response = team.call("POST", path, body)
        assert (response.status_code, response.json()["details"]) == (400, {"field": field})
        assert named in response.json()["message"]
    assert team.ids(status="all") == team.ids("runs") == []


def test_a_tier_and_an_owner_bound_the_network(daemon, team):
    assert [refusal_of(team, network) for network in ("none", ONE, "public")] == [None, None, None]
    too_wide = ("max_network", "workspace")
    for tier, expected in (("public", [None, too_wide, too_wide]), ("verified", [None, None, too_wide])):
        daemon.ok("PATCH", f"/v1/workspaces/{team.workspace}", {"tier": tier, "reason": "r"})
        assert [refusal_of(team, network) for network in ("none", ONE, {"allow": ["*:443"]})] == expected
    assert team.set_limits(max_network="none")["in_force"]["max_network"] == "none"
    with_key(team, "owner").refused(403, "forbidden", "PATCH", "/v1/limits", {"max_network": "public"})
    for path, body in (
        ("/v1/desktops", {"network": ONE}),
        ("/v1/runs", {"name": "r", "tasks": [{"name": "t", "network": ONE}]}),
    ):
        assert team.refused(403, "quota_exceeded", "POST", path, body)["limit"] == "max_network"

    team.set_limits(max_network="listed", network_bytes_per_month=0)
    assert [refusal_of(team, network) for network in ("none", ONE)] == [None, ("network_bytes_per_month", "workspace")]
    assert 'ask for the network "none"' in team.call("POST", "/v1/desktops", {"network": ONE}).json()["message"]


def test_a_network_is_inherited_replaced_and_taken_away(team):
    parent = team.create(network={"allow": ["https://A.test/", "http://b.test:8080", "C.test."]})
    path = f"/v1/desktops/{parent}"
    assert team.record(parent)["network"] == {"allow": ["a.test", "b.test:8080", "c.test"]}
    assert team.ok("PATCH", path, {"network": OTHER})["network"] == OTHER
    assert team.ok("PATCH", path, {"labels": {"a": "b"}, "network": None})["network"] == OTHER

    team.set_limits(max_network="listed")
    team.refused(400, "invalid_request", "PATCH", path, {"network": {"allow": ["a b"]}})
    team.refused(403, "quota_exceeded", "PATCH", path, {"network": "public"})
    copies = [*team.fork(parent), *team.fork(parent, network="none"), *team.fork(team.save(parent))]
    assert [team.record(each)["network"] for each in (parent, *copies)] == [OTHER, OTHER, "none", "none"]

    team.set_limits(max_network="none")
    assert {desktop["network"] for desktop in team.items("/v1/desktops")} == {"none"}
    changes = [event for event in past_events(team, "network_changed") if event["resource"] == parent]
    assert [pick(event, "network", "cause") for event in changes] == [(OTHER, "client"), ("none", "max_network")]


def test_a_task_gives_its_network_to_its_copies(team):
    run = team.ok("POST", "/v1/runs", {"name": "r", "tasks": [{"name": "t", "network": OTHER}]})
    assert run["tasks"][0]["network"] == OTHER
    assert team.ok("POST", f"/v1/runs/{run['id']}/claim", {"wait": 100})["network"] == OTHER
    team.ok("DELETE", f"/v1/runs/{run['id']}")


def test_connections_come_newest_first_in_pages_and_are_no_use_and_not_for_viewers(team):
    desktop = team.create()
    path = f"/v1/desktops/{desktop}/connections"
    token = team.ok("POST", f"/v1/desktops/{desktop}/grants", {"control": True})["token"]
    with_secret(team, token).refused(401, "unauthenticated", "GET", path)

    team.shell(desktop, "for name in a b c; do ! getent ahostsv4 $name.test; done")
    before = team.record(desktop)
    items = wait_until(lambda: team.items(path), "the lookups are listed")
    assert [item["host"] for item in items] == ["c.test", "b.test", "a.test"]
    assert pick(items[0], "port", "allowed", "code", "bytes_in") == (53, False, "no_network", 0)
    first = team.ok("GET", path, limit=1)
    assert first["items"] == items[:1]
    assert team.ok("GET", path, limit=2, after=first["next"]) == {"items": items[1:], "next": None}
    assert team.record(desktop)["last_used_at"] == before["last_used_at"]

    team.close(desktop)
    team.refused(410, "gone", "GET", path)


def test_usage_has_network_bytes_after_the_columns_that_it_had(team):
    assert team.ok("GET", "/v1/usage")["total"]["network_bytes"] == 0
    names = next(csv.reader(team.call("GET", "/v1/usage", format="csv").text.splitlines()))
    assert names[-3:] == ["network_bytes", "image_seconds", "paused_seconds"]
