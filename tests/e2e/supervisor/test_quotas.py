"""Quotas, ceilings, switches, quotes and choices. Their exact edges in time are tested on a fake clock."""

import math

import pytest
from callers import past_events, with_key
from harness import at_once, life_ms, pick

NOTE = {"reason": "test"}


def set_terms(team, **terms):
    return team.ok("PATCH", f"/v1/workspaces/{team.workspace}", {**terms, **NOTE})


def used(client, name):
    return client.ok("GET", "/v1/limits")["used"][name]


def test_start_reserves_and_close_gives_back_the_unused_part(team):
    team.set_limits(vcpu_seconds_per_day=3000)
    desktop = team.create(ttl=600)
    details = team.refused(403, "quota_exceeded", "POST", "/v1/desktops", {"ttl": 600})
    assert pick(details, "limit", "max", "used", "requested") == ("vcpu_seconds_per_day", 3000, 2400, 2400)
    assert [choice["request"] for choice in details["choices"]] == [{"ttl": 150}]
    team.refused(403, "quota_exceeded", "PATCH", f"/v1/desktops/{desktop}", {"ttl": 751})
    limited = with_key(team, limits={"vcpu_seconds_per_day": 1000})
    limited.refused(403, "forbidden", "PATCH", f"/v1/desktops/{desktop}", {"ttl": 750})
    team.ok("PATCH", f"/v1/desktops/{desktop}", {"ttl": 750})
    assert used(team, "vcpu_seconds_per_month") == 3000
    life = life_ms(team.close(desktop))
    assert used(team, "vcpu_seconds_per_day") == math.ceil(4 * life / 1000)
    assert past_events(team, "refused")[0]["details"] == details
    assert [event["percent"] for event in past_events(team, "warning")] == [70, 90]


@pytest.mark.parametrize(
    ("level", "limits"),
    [
        ("key", {"max_live_computers": 2}),
        ("key", {"starts_per_day": 2}),
        ("workspace", {"vcpu_seconds_per_month": 4800}),
    ],
)
def test_counted_limits_are_exact_in_a_race(team, level, limits):
    team.set_limits(**(limits if level == "workspace" else {}))
    member = with_key(team, limits=limits if level == "key" else {})
    answers = at_once(*[lambda: member.call("POST", "/v1/desktops", {"ttl": 600})] * 8)
    assert sorted(answer.status_code for answer in answers) == [201] * 2 + [403] * 6
    assert {answer.json()["details"]["level"] for answer in answers if answer.is_error} == {level}


def test_owner_stays_under_the_ceilings(team):
    set_terms(team, tier="verified", ceilings={"spend_cap_micros": 1000, "max_vcpus": 2})
    owner = with_key(team, "owner")
    assert owner.refused(403, "forbidden", "PATCH", "/v1/limits", {"spend_cap_micros": 1001})["max"] == 1000
    limits = owner.set_limits(spend_cap_micros=None, spend_period="day", max_ttl=None)
    assert pick(limits["in_force"], "spend_cap_micros", "spend_period", "max_ttl") == (1000, "month", 14400)
    assert owner.refused(403, "quota_exceeded", "POST", "/v1/desktops")["limit"] == "max_vcpus"
    assert set_terms(team, ceilings={"max_vcpus": "tier"})["ceilings"]["max_vcpus"] == 8

    team.ok("POST", "/v1/ledger/adjustments", {"amount_micros": 1000, **NOTE})
    owner.refused(403, "budget_exceeded", "POST", "/v1/desktops")
    team.ok("POST", "/v1/ledger/adjustments", {"amount_micros": -1, **NOTE})
    assert owner.ok("POST", "/v1/quote")["allowed"]


def test_credit_pays_for_what_is_past_the_quota(team):
    team.set_limits(vcpu_seconds_per_day=400)
    set_terms(team, credit_micros=8000)
    team.refused(403, "quota_exceeded", "POST", "/v1/desktops", {"ttl": 201})
    desktop = team.create(ttl=200)
    assert team.ok("GET", "/v1/limits")["credit_micros"] == 0
    team.close(desktop)
    assert team.ok("GET", "/v1/limits")["credit_micros"] == 8000


def test_being_over_storage_or_egress_blocks_only_more_of_it(team):
    desktop = team.create()
    team.set_limits(storage_bytes=1, egress_bytes_per_month=5)
    state = team.save(desktop)
    assert team.refused(403, "quota_exceeded", "POST", f"/v1/desktops/{desktop}/save")["limit"] == "storage_bytes"
    team.fork(state)
    team.ok("DELETE", f"/v1/states/{state}")
    team.save(desktop)

    def download(path):
        return team.http.get(f"/v1/desktops/{desktop}/files", params={"path": path, "workspace": team.workspace})

    size = len(download("/etc/passwd").content)
    assert pick(download("/etc/passwd").json()["details"], "limit", "used") == ("egress_bytes_per_month", size)
    assert download("/etc").json()["items"]


def test_quote_reserves_nothing_and_each_choice_succeeds(team):
    parent = team.create(ttl=100)
    team.set_limits(vcpu_seconds_per_day=3000, max_live_computers=3)
    quote = team.ok("POST", "/v1/quote", {"desktop": parent, "count": 4, "ttl": 600, "labels": {"a": "b"}})
    assert pick(quote, "allowed", "vcpu_seconds", "estimate_micros") == (False, 9600, 4 * 600 * 80)
    assert quote["refusal"]["details"]["limit"] == "max_live_computers"
    assert [pick(choice["request"], "count", "ttl") for choice in quote["choices"]] == [(1, 600), (2, 325)]
    assert used(team, "vcpu_seconds_per_day") == 400

    for choice in quote["choices"]:
        again = team.ok("POST", "/v1/quote", choice["request"])
        assert pick(again, "allowed", "estimate_micros") == (True, choice["estimate_micros"])
    assert len(team.ok("POST", choice["path"], choice["request"])["items"]) == 2


def test_switches_stop_starts_close_nothing_and_are_audited(unstarted):
    unstarted.configure("[Tier Lab]\nMax_TTL = 100\n[tier internal]\nmax_vcpus = 4\n")
    daemon = unstarted.start()
    inside, lab = daemon.new_workspace("inside"), daemon.new_workspace("lab")
    assert pick(set_terms(inside, tier="internal")["ceilings"], "max_vcpus", "max_live_computers") == (4, 100)
    set_terms(lab, tier="lab")
    desktop = lab.create()
    assert daemon.refused(400, "invalid_request", "PATCH", "/v1/switches", {"admission": "none"})["field"] == "reason"

    def allowed():
        return [team.ok("POST", "/v1/quote", {"ttl": 100})["allowed"] for team in (inside, lab)]

    daemon.ok("PATCH", "/v1/switches", {"admission": "none", "reason": "maintenance"})
    assert allowed() == [False, False]
    daemon.ok("PATCH", "/v1/switches", {"admission": "internal", **NOTE})
    assert allowed() == [True, False]
    switches = daemon.ok("PATCH", "/v1/switches", {"admission": "all", "host_spend_cap_micros": 15000, **NOTE})
    assert abs(switches["used"]["host_spend_cap_micros"] - 8000) <= 2
    daemon.kill()
    daemon.start()
    assert allowed() == [True, False]
    details = lab.refused(403, "budget_exceeded", "POST", "/v1/desktops")
    assert pick(details, "level", "max") == ("host", 15000) and details["used"] > 7000 and details["choices"]
    member = with_key(lab)
    details = member.refused(403, "budget_exceeded", "POST", "/v1/desktops")
    assert pick(details, "level", "max", "used", "choices") == ("host", 0, 0, [])
    told = [event["details"] for event in member.items("/v1/events", follow="false") if event["type"] == "refused"]
    assert [(*pick(each, "max", "used"), each.get("choices")) for each in told[-2:]] == [(0, 0, None)] * 2
    assert pick(lab.record(desktop), "status", "ttl") == ("running", 100)

    entry = next(entry for entry in daemon.ok("GET", "/v1/audit")["items"] if entry["action"] == "switches.set")
    assert pick(entry, "actor", "reason") == ("operator", "maintenance")
    assert entry["changes"] == {"admission": {"old": "all", "new": "none"}}


def test_owner_sees_who_changed_what(team):
    owner = with_key(team, "owner")
    owner.set_limits(max_ttl=60, reason="short jobs")
    owner.set_limits(max_ttl=60)
    set_terms(team, ceilings={"max_states": 1})
    ceiling, limit, key = owner.ok("GET", "/v1/audit", order="newest", limit=3)["items"]
    assert ceiling["changes"] == {"ceilings.max_states": {"old": None, "new": 1}}
    assert pick(limit, "actor", "reason", "changes") == (
        owner.key,
        "short jobs",
        {"max_ttl": {"old": 14400, "new": 60}},
    )
    assert pick(key, "action", "subject") == ("key.create", owner.key)


def test_adjustment_is_made_once_and_counts_in_its_period(team):
    desktop = team.close(team.create())["id"]
    before = team.ok("GET", "/v1/usage")["total"]["amount_micros"]
    refund = {"amount_micros": -before, "resource": desktop, "reason": "=bad image"}
    first, again = (team.ok("POST", "/v1/ledger/adjustments", refund, {"Idempotency-Key": "k"}) for _ in range(2))
    assert first == again
    team.ok("POST", "/v1/ledger/adjustments", {"amount_micros": 7, "effective_at": "2020-02-29", **NOTE})
    assert team.ok("GET", "/v1/usage", group_by="resource")["items"][0]["amount_micros"] == 0
    assert used(team, "spend_cap_micros") == 0
    old = team.ok("GET", "/v1/usage", group_by="day", **{"from": "2020-01-01", "to": "2021-01-01"})["items"]
    assert [pick(item, "day", "amount_micros") for item in old] == [("2020-02-29", 7)]
    assert pick(team.ok("GET", "/v1/ledger")["items"][-1], "kind", "reason") == ("adjustment", "=bad image")
