"""Keys, roles, rates, and what one workspace can see of another."""

import json
import re
import socket
import sqlite3
from contextlib import ExitStack, closing

import httpx
from callers import FAST_RATES, credentials, following, send_unanswered, status_of, with_key, with_secret
from harness import REPO, pick, wait_until

# Every route that is not for every member. A new route is thus taken to be one that must keep workspaces apart.
OWNERS = {"PATCH /v1/limits", "POST /v1/keys", "GET /v1/keys", "DELETE /v1/keys/{id}", "GET /v1/audit"}
OPERATOR = {
    *("GET /v1/host", "POST /v1/host/reload", "GET /v1/backup", "GET /v1/tiers"),
    *("POST /v1/workspaces", "GET /v1/workspaces", "PATCH /v1/workspaces/{name}", "GET /v1/switches"),
    *("PATCH /v1/switches", "POST /v1/ledger/adjustments", "PATCH /v1/prices", "GET /metrics"),
    *("GET /v1/aside", "POST /v1/aside/{id}/take-back", "DELETE /v1/aside/{id}", "POST /v1/archives"),
}
PUBLIC = re.compile(r"\w+ /(v1/view/|console|v1/openapi.json|$)|POST /v1/console/session")


def documented_roles():
    """By method and path. The document is made from the daemon's tables, so it has every route."""
    paths = json.loads((REPO / "docs/openapi.json").read_text())["paths"]
    roles = {(method.upper(), path): set(item[method]["x-roles"]) for path, item in paths.items() for method in item}
    assert len(roles) > 50
    return roles


def test_every_route_holds_its_role_and_shows_nothing_of_another_workspace(unstarted):
    unstarted.configure(FAST_RATES)
    daemon = unstarted.start()
    victim, other = daemon.new_workspace("victim"), daemon.new_workspace("other")
    victim_key = with_key(victim, "owner")
    run = victim_key.ok("POST", "/v1/runs", {"name": "secret"})["id"]
    desktop = victim_key.create(run=run)
    owned = {"desktops": desktop, "states": victim_key.save(desktop), "runs": run, "keys": victim_key.key}
    ids = {**owned, "aside": owned["states"], "episodes": victim_key.record(desktop)["episode"]}
    victim_key.ok("POST", f"/v1/desktops/{desktop}/verify", {"reward": 1})
    callers = {
        "stranger": with_secret(daemon, victim_key.secret[:-1] + "x"),
        "metrics": with_key(daemon, "metrics"),
        "member": with_key(other, "member"),
        "owner": with_key(other, "owner"),
    }

    for (method, pattern), roles in documented_roles().items():
        route = f"{method} {pattern}"
        if PUBLIC.match(route):
            assert roles == {"public"}, route
            continue
        path = re.sub(r"/(\w+)/\{id\}", lambda match: f"/{match[1]}/{ids[match[1]]}", pattern)
        path = path.format(
            name="default" if path.startswith("/v1/images") else "victim", port=80, grant="g-0", version=1
        )
        query = {"follow": "false"} if path == "/v1/events" else {}
        # An unknown field keeps a request that is let in from doing anything.
        query |= {"unknown": 1} if route == "GET /v1/images/{name}/archive" else {}
        body = None if method == "GET" else {"unknown": 1} if "{id}" not in pattern else {}
        opened_to = {"metrics"} if route == "GET /metrics" else set() if route in OPERATOR else {"owner"}
        opened_to |= set() if route in OPERATOR | OWNERS else {"member"}
        assert roles == opened_to | {"operator"}, route
        for role, caller in callers.items():
            response = caller.call(method, path, body, **query)
            if role not in opened_to:
                assert response.status_code == (401 if role == "stranger" else 403), (route, role, response.text)
            elif "{id}" in pattern:
                assert response.status_code == 404, (route, role, response.text)
            elif role != "metrics":
                assert response.status_code in (200, 400), (route, role, response.text)
                assert not any(name in response.text for name in (*owned.values(), "victim")), (route, role)
                assert caller.call(method, path, body, workspace="victim", **query).status_code == 404

    spy = callers["owner"]
    for body in ({"desktop": desktop}, {"state": owned["states"]}, {"run": run}):
        spy.refused(404, "not_found", "POST", "/v1/quote", body)
    spy.refused(404, "not_found", "POST", "/v1/runs", {"name": "r", "tasks": [{"name": "t", "state": owned["states"]}]})
    spy.refused(404, "not_found", "POST", f"/v1/desktops/{spy.create()}/reset", {"state": owned["states"]})
    for path, query in (("ledger", {"resource": desktop}), ("episodes", {"run": run}), ("desktops", {"run": run})):
        assert spy.ok("GET", f"/v1/{path}", **query)["items"] == []
    assert [item["workspace"] for item in spy.ok("GET", "/v1/usage", group_by="workspace")["items"]] == ["other"]
    assert pick(victim.record(desktop), "status", "key") == ("running", victim_key.key)


def test_owner_cannot_make_see_or_revoke_the_hosts_keys(daemon):
    owner, operator = with_key(daemon, "owner"), with_key(daemon, "operator")
    for role in ("operator", "metrics"):
        owner.refused(403, "forbidden", "POST", "/v1/keys", {"role": role})
    assert operator.key not in owner.ids("keys")
    owner.refused(404, "not_found", "DELETE", f"/v1/keys/{operator.key}")
    assert operator.ok("GET", "/v1/me")["role"] == "operator"
    assert operator.key in operator.ids("keys")


def test_secret_is_shown_once_and_stored_nowhere(team):
    member = with_key(team, name="ci")
    assert "secret" not in team.ok("GET", "/v1/keys")["items"][0]
    with closing(sqlite3.connect(f"file:{team.root}/deskd.db?mode=ro", uri=True)) as database:
        stored = "".join(database.iterdump())
    assert member.key in stored
    assert member.secret[-32:] not in stored + team.log.read_text()


def test_revoking_ends_streams_commands_grants_queued_starts_and_runs(team):
    team.set_limits(max_live_computers=1)
    member = with_key(team)
    desktop = member.create()
    run = member.ok("POST", "/v1/runs", {"name": "r"})["id"]
    token = member.ok("POST", f"/v1/desktops/{desktop}/grants")["token"]
    queued = send_unanswered(member, "/v1/desktops", {"wait": 100})
    command = send_unanswered(member, f"/v1/desktops/{desktop}/exec", {"command": "touch /tmp/began; sleep 100"})
    team.shell(desktop, "until [ -e /tmp/began ]; do sleep 0.1; done")
    with following(member) as events:
        team.ok("DELETE", f"/v1/keys/{member.key}")
        list(events)

    assert (status_of(queued), status_of(command)) == (401, 401)
    assert team.http.get(f"/v1/view/{token}/frame").status_code == 401
    member.refused(401, "unauthenticated", "GET", "/v1/health")
    assert team.ok("GET", f"/v1/runs/{run}")["status"] == "cancelled"
    assert team.ids() == [desktop]


def test_key_expires_with_its_stream(team):
    member = with_key(team, ttl=2)
    with following(member) as events:
        assert list(events) == []
    member.refused(401, "unauthenticated", "GET", "/v1/health")


def test_keys_are_paged_and_survive_a_restart(unstarted):
    daemon = unstarted.start()
    keys = [with_key(daemon, limits={"starts_per_day": 0}) for _ in range(5)]
    daemon.ok("DELETE", f"/v1/keys/{keys.pop(1).key}")
    daemon.kill()
    daemon.start()
    first = daemon.ok("GET", "/v1/keys", limit=3)
    assert [key["id"] for key in first["items"]] + daemon.ids("keys", after=first["next"]) == [key.key for key in keys]
    assert keys[0].refused(403, "quota_exceeded", "POST", "/v1/desktops")["level"] == "key"


def statuses(client, count):
    return [client.call("GET", "/v1/health").status_code for _ in range(count)]


def test_rates_of_a_key_a_workspace_and_a_guesser(unstarted):
    unstarted.configure("[rates]\nrequests_per_second = 1\nrequest_burst = 5\nfailed_auth_burst = 3\n")
    daemon = unstarted.start()
    team = daemon.new_workspace("team")
    busy = with_key(team)
    assert statuses(busy, 5) == [200] * 5
    assert 429 in statuses(busy, 20)
    assert statuses(with_key(team), 1) == [200]

    slow = with_key(team, limits={"requests_per_minute": 1})
    assert statuses(slow, 2) == [200, 429]
    assert 50 < int(slow.call("GET", "/v1/health").headers["Retry-After"]) <= 60

    team.set_limits(requests_per_minute=2)
    member, owner = with_key(team), with_key(team, "owner")
    assert statuses(member, 2) == [200, 200]
    details = owner.refused(429, "rate_limited", "GET", "/v1/health")
    assert pick(details, "level", "limit") == ("workspace", "requests_per_minute")
    owner.ok("DELETE", f"/v1/keys/{member.key}")

    owner.refused(404, "not_found", "DELETE", "/v1/desktops/d-000000000000")

    guesses = statuses(with_secret(daemon, "wrong"), 20)
    assert guesses[:3] == [401] * 3 and 429 in guesses
    assert statuses(daemon, 100) == [200] * 100


def test_one_key_and_one_source_are_bounded(unstarted):
    rates = "pending_per_key = 2\npending_per_workspace = 3\nconnections_per_source = 5\n"
    unstarted.configure(f"[rates]\n{rates}[api]\nlisten = 127.0.0.1:0\n")
    daemon = unstarted.start()
    member = with_key(daemon)
    colleague = with_key(daemon)
    with following(member), following(member), following(colleague):
        assert colleague.refused(429, "rate_limited", "GET", "/v1/health")["limit"] == "pending_per_workspace"
        member.ok("DELETE", "/v1/desktops", label="a=b")
        assert member.refused(429, "rate_limited", "GET", "/v1/health")["limit"] == "pending_per_key"
    wait_until(lambda: member.call("GET", "/v1/health").is_success, "its streams are gone")

    port = int(re.search(r"http://127.0.0.1:(\d+)", daemon.log.read_text())[1])
    with httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False) as remote:
        assert {remote.get("/v1/health").status_code for _ in range(60)} == {401, 429}
        assert remote.get("/v1/health", headers=credentials(member)).is_success
    with ExitStack() as stack:
        idle = [stack.enter_context(socket.create_connection(("127.0.0.1", port), 30)) for _ in range(20)]
        assert [connection.recv(1) for connection in idle[:15]] == [b""] * 15
        idle[-1].sendall(
            f"GET /v1/health HTTP/1.1\r\nHost: d\r\nAuthorization: Bearer {member.secret}\r\n\r\n".encode()
        )
        assert status_of(idle[-1]) == 200


def test_console_link_signs_in_once_with_its_makers_rights(unstarted):
    unstarted.configure("[api]\nlisten = 127.0.0.1:0\n")
    daemon = unstarted.start()
    member = with_key(daemon.new_workspace("team"), limits={"starts_per_day": 0})
    token = member.ok("POST", "/v1/console/links")["url"].split("#token=")[1]
    session = daemon.ok("POST", "/v1/console/session", {"token": token})
    daemon.refused(401, "unauthenticated", "POST", "/v1/console/session", {"token": token})

    console = with_secret(daemon, session["secret"])
    assert session["expires_at"]
    assert pick(console.ok("GET", "/v1/me"), "role", "workspace") == ("member", "team")
    assert console.refused(403, "quota_exceeded", "POST", "/v1/desktops")["level"] == "key"
    console.refused(403, "forbidden", "POST", "/v1/console/links")
    daemon.ok("DELETE", f"/v1/keys/{member.key}")
    console.refused(401, "unauthenticated", "GET", "/v1/me")
