"""docs/openapi.json, held against real requests and answers."""

import json
import re
import shutil

from archives import GOLDEN
from harness import REPO
from jsonschema import Draft202012Validator

DOCUMENT = json.loads((REPO / "docs/openapi.json").read_text())
OPERATIONS = {
    (method.upper(), path): operation for path, item in DOCUMENT["paths"].items() for method, operation in item.items()
}


def resolved(node, within=()):
    """Without references, and with every object closed, so that a field left out of the document fails.

    A tree is checked to its third level.
    """
    if isinstance(node, list):
        return [resolved(item, within) for item in node]
    if not isinstance(node, dict):
        return node
    if "$ref" in node:
        _, _, kind, name = node["$ref"].split("/")
        return {} if within.count(name) == 3 else resolved(DOCUMENT["components"][kind][name], (*within, name))
    closed = {"additionalProperties": False} if "properties" in node else {}
    return closed | {name: resolved(value, within) for name, value in node.items()}


def conform(value, media):
    Draft202012Validator(media["schema"]).validate(value)


class Tour:
    """Calls routes, and holds both the request and the answer against the document."""

    def __init__(self, daemon):
        self.daemon = daemon
        self.succeeded = set()

    def __call__(self, route, *arguments, body=None, status=None, headers=None, content=None, **query):
        method, pattern = route.split()
        operation = resolved(OPERATIONS[method, pattern])
        parameters = operation["parameters"]
        assert {*query, *(headers or {})} - {"Accept", "Authorization"} <= {item["name"] for item in parameters}
        if body is not None:
            conform(body, operation["requestBody"]["content"]["application/json"])

        path = re.sub(r"\{\w+\}", "{}", pattern).format(*arguments)
        response = self.daemon.http.request(method, path, json=body, content=content, headers=headers, params=query)
        assert response.status_code == status if status else response.status_code < 400, response.text
        if response.status_code < 400:
            self.succeeded.add((method, pattern))
        described = operation["responses"][str(response.status_code) if response.status_code < 400 else "default"]
        if not response.content:
            return None
        kind = response.headers["Content-Type"].split(";")[0]
        media = described["content"][kind if kind in described["content"] else "*/*"]
        if not kind.endswith("json"):
            return response.content
        for line in response.content.splitlines() if kind == "application/x-ndjson" else [response.content]:
            conform(answer := json.loads(line), media)
        return answer


def test_document_is_well_formed():
    assert len({operation["operationId"] for operation in OPERATIONS.values()}) == len(OPERATIONS)
    for (_, path), operation in OPERATIONS.items():
        parameters = resolved(operation)["parameters"]
        assert [item["name"] for item in parameters if item["in"] == "path"] == re.findall(r"\{(\w+)\}", path)
        assert len({item["name"] for item in parameters}) == len(parameters), path
        assert (operation.get("security") == []) == (operation["x-roles"] == ["public"]), path
    for schema in DOCUMENT["components"]["schemas"].values():
        Draft202012Validator.check_schema(schema)


def tour_inside(call, desktop):
    route = "/v1/desktops/{id}"
    streamed = {"Accept": "application/x-ndjson"}
    options = {"cwd": "/", "env": {"A": "a"}, "stdin": "", "user": "root", "timeout": 30, "encoding": "base64"}
    call(f"POST {route}/exec", desktop, body={"argv": ["true"], **options})
    call(f"POST {route}/exec", desktop, body={"command": "echo hi"}, headers=streamed)
    call(f"POST {route}/exec", desktop, body={"command": "true", "background": True})
    call(f"PUT {route}/files", desktop, content=b"1", path="a", mode="600", user="user")
    call(f"GET {route}/files", desktop, path="a")
    call(f"GET {route}/files", desktop, path="/", limit=2)
    call(f"PUT {route}/folder", desktop, content=call(f"GET {route}/folder", desktop, path="/etc/skel"), path="skel")
    call(f"GET {route}/screenshot", desktop, format="jpeg", width=64, settle=1, touch=False)
    actions = [{"action": "cursor_position"}, {"type": "screenshot"}, {"name": "key", "input": {"text": "shift"}}]
    call(f"POST {route}/actions", desktop, body={"actions": actions, "width": 64, "settle": 1})

    listen = "import socket; server = socket.create_server(('', 8000)); print(flush=True); server.accept()"
    call.daemon.shell(desktop, f'read < <(python3 -c "{listen}")')
    call(f"GET {route}/ports/{{port}}", desktop, 8000, headers={"Upgrade": "tcp"}, status=101)
    call(f"GET {route}/terminal", desktop, headers={"Upgrade": "tcp"}, status=101)
    call(f"GET {route}/accessibility", desktop)

    token = call(f"POST {route}/grants", desktop, body={"ttl": 600, "control": True})["token"]
    call("GET /v1/view/{token}", token)
    call("GET /v1/view/{token}", token, headers={"Accept": "application/json"})
    call("GET /v1/view/{token}/frame", token, width=64)
    call("POST /v1/view/{token}/actions", token, body={"actions": [{"type": "move", "x": 1, "y": 1}]})
    sender = call("POST /v1/view/{token}/senders", token, body={})["id"]
    call("POST /v1/view/{token}/actions", token, body={"actions": [], "sender": sender, "sequence": 1})
    call(f"POST {route}/grants", desktop, body={"name": "Ada", "reuse": True})
    call(f"DELETE {route}/grants/{{grant}}", desktop, call(f"GET {route}/grants", desktop)["items"][1]["id"])
    call("GET /v1/view/assets/{name}", "viewer.js")
    call(f"DELETE {route}/grants", desktop)
    call("GET /v1/view/{token}", token, status=401)


def tour_desktops(call):
    terms = {"ttl": 900, "idle_timeout": 900, "labels": {"a": "b"}}
    start = {**terms, "network": "none", "wait": 1, "priority": "batch"}
    desktop = call(
        "POST /v1/desktops", body={"image": "default", "record": True, **start}, headers={"Idempotency-Key": "k"}
    )["id"]
    tour_inside(call, desktop)
    call.daemon.execute(desktop, command="getent hosts refused.test")
    assert call("GET /v1/desktops/{id}/connections", desktop, limit=1)["items"]
    call("PATCH /v1/desktops/{id}", desktop, body={**terms, "network": {"allow": ["*.a.test"], "deny": ["b.a.test"]}})
    episode = call("GET /v1/desktops/{id}", desktop)["episode"]
    call("GET /v1/episodes/{id}", episode)
    checker = {"command": "echo 1", "user": "user", "timeout": 60, "range": [0, 1], "files": ["a", "absent"]}
    call("POST /v1/desktops/{id}/verify", desktop, body=checker)
    call("POST /v1/desktops/{id}/verify", desktop, body={"reward": 1}, status=409)
    picture = call("GET /v1/episodes/{id}", episode)["recording"]["final_screenshot"].rpartition("/")[2]
    call("GET /v1/episodes/{id}/pictures/{name}", episode, picture)
    assert len(call("GET /v1/episodes/{id}/steps", episode, inherited="true")["items"]) > 5
    call("DELETE /v1/episodes/{id}/steps", episode)
    call("GET /v1/desktops/{id}/metrics", desktop)
    state = call("POST /v1/desktops/{id}/save", desktop, body={"name": "s", "ttl": 900, "labels": {}})["id"]
    image = call("POST /v1/desktops/{id}/publish", desktop, body={"name": "ours"})
    call("GET /v1/images/{name}", "ours")
    call("PATCH /v1/images/{name}", "ours", body={"ready": 0})
    call("POST /v1/desktops/{id}/pause", desktop)
    call("GET /v1/desktops/{id}/screenshot", desktop, touch=False, status=409)
    call("POST /v1/desktops/{id}/resume", desktop, body={"wait": 1})
    call("GET /v1/images", all=True)
    call("DELETE /v1/images/{name}", "ours", id=image["id"])
    call("POST /v1/desktops/{id}/reset", desktop, body={"state": state})
    call("POST /v1/desktops/{id}/fork", desktop, body={"count": 1, "close_parent": True, **start})
    call("GET /v1/desktops/{id}", desktop, status=410)
    call("DELETE /v1/desktops", label="a=b")

    call("GET /v1/states", label="a=b")
    call("GET /v1/states/{id}", state)
    call("PATCH /v1/states/{id}", state, body={"name": None, "ttl": None})
    [copy] = call("POST /v1/states/{id}/fork", state, body={"state": state})["items"]
    call("DELETE /v1/desktops/{id}", copy["id"])
    call("DELETE /v1/states/{id}", state)
    call("GET /v1/states/{id}", state, status=410)


def tour_runs(call):
    group = call("POST /v1/runs", body={"name": "group"})["id"]
    call("POST /v1/images/{name}/fork", "default", body={"run": group})
    call("GET /v1/desktops", run=group)
    call("POST /v1/runs/{id}/finish", group)
    body = {"name": "r", "copies": 2, "retry_long": True, "tasks": [{"name": "t", "verify": "echo 1", "ttl": 300}]}
    call("POST /v1/task-file", body=body, file_name="tasks.json")
    call("POST /v1/quote", body=body)
    run = call("POST /v1/runs", body=body)["id"]
    call("POST /v1/runs/{id}/claim", run, body={"wait": 100})
    call("GET /v1/runs/{id}", run)
    call("DELETE /v1/runs/{id}", run)
    call("DELETE /v1/runs/{id}", run, status=409)
    call("POST /v1/runs/{id}/claim", run, status=204)
    call("GET /v1/runs", limit=1)
    call("GET /v1/episodes", order="newest")


def tour_accounts(call):
    key = call("POST /v1/keys", body={"role": "member", "name": "k", "ttl": 900, "limits": {"starts_per_day": 9}})
    call("GET /v1/limits", headers={"Authorization": f"Bearer {key['secret']}"})
    call("GET /v1/keys")
    call("DELETE /v1/keys/{id}", key["id"], body={"reason": "done"})
    call("POST /v1/workspaces", body={"name": "w", "tier": "public", "weight": 2})
    call("PATCH /v1/workspaces/{name}", "w", body={"ceilings": {"max_ttl": "tier", "max_states": 1}, "reason": "r"})
    call("PATCH /v1/limits", body={"vcpu_seconds_per_day": 400, "spend_cap_micros": 10**6}, workspace="w")
    assert call("POST /v1/quote", body={"ttl": 500}, workspace="w")["choices"]
    call("POST /v1/desktops", body={"wait": 0.01}, workspace="w", status=403)
    call("POST /v1/ledger/adjustments", body={"amount_micros": 950_000, "reason": "r"}, workspace="w")
    call("PATCH /v1/limits", body={"max_live_computers": 0, "vcpu_seconds_per_day": None}, workspace="w")
    call("POST /v1/desktops", body={"wait": 0.01, "ttl": 1}, workspace="w", status=403)
    call("PATCH /v1/switches", body={"admission": "all", "host_spend_cap_micros": None, "reason": "r"})
    call("PATCH /v1/prices", body={"host_hour_micros": 2_000_000})
    call("GET /v1/prices/{version}", 1)
    call("GET /v1/price-versions", order="newest", limit=1)
    call("GET /v1/queue")
    call("GET /v1/usage", group_by=["day", "label:a"], **{"from": "2024-01-01"})
    call("GET /v1/usage", format="csv")
    call("GET /v1/usage", group_by="colour", status=400)
    call("GET /v1/ledger", workspace="w")
    events = call("GET /v1/events", follow=False, limit=1000)["items"]
    types = {event["type"] for event in events}
    assert {"started", "published", "closed", "verified", "network_changed", "refused", "warning", "run_ended"} <= types


def tour_host(call):
    for name in ("health", "me", "host", "backup", "images", "workspaces", "tiers", "switches", "audit", "ledger"):
        call(f"GET /v1/{name}")
    for route in (
        "GET /v1/prices",
        "GET /v1/metrics",
        "POST /v1/metrics/reset",
        "GET /metrics",
        "POST /v1/host/reload",
    ):
        call(route)
    for route in ("GET /", "GET /console", "GET /console/"):
        call(route)
    call("GET /console/{name}", "main.js")
    call("GET /console/pages/{name}", "desktops.js")
    link = call("POST /v1/console/links")
    key = call("POST /v1/console/session", body={"token": link["token"]})
    call("DELETE /v1/console/session", headers={"Authorization": f"Bearer {key['secret']}"})
    assert call("GET /v1/openapi.json") == DOCUMENT
    assert DOCUMENT["info"]["version"] == call("GET /v1/health")["version"]


def tour_aside(call):
    daemon, snapshots = call.daemon, call.daemon.root / "snapshots"
    daemon.close_everything()
    daemon.save(daemon.create())
    daemon.stop()
    [saved] = snapshots.iterdir()
    for name in ("c-000000000001", "c-000000000002"):
        shutil.copytree(saved, snapshots / name)
    daemon.start()
    first, second = call("GET /v1/aside")["items"]
    call("POST /v1/aside/{id}/take-back", first["id"], body={"into": "default"})
    call("DELETE /v1/aside/{id}", second["id"])
    daemon.close_everything()


def tour_deleting_an_image(call):
    """In a folder of its own, since the tests share theirs."""
    daemon, images = call.daemon, call.daemon.root / "own-images"
    (images / ".builds/i-000000000000").mkdir(parents=True)
    (images / "old").symlink_to(".builds/i-000000000000")
    daemon.stop()
    daemon.configure(images_dir=images, accel="tcg")
    daemon.start()
    call("DELETE /v1/images/{name}", "old")


def tour_archives(call):
    """In the same folder, since an import writes there."""
    state = call("POST /v1/archives", content=GOLDEN["state"].read_bytes())["id"]
    call("POST /v1/archives", content=GOLDEN["built"].read_bytes())
    call("POST /v1/archives", content=call("GET /v1/states/{id}/archive", state, image=False))
    call("POST /v1/archives", content=call("GET /v1/images/{name}/archive", "tiny")[:-1], status=400)


def test_every_route_answers_as_the_document_says(unstarted):
    unstarted.configure("[api]\nlisten = 127.0.0.1:0\n")
    call = Tour(unstarted.start())
    for tour in (tour_desktops, tour_runs, tour_accounts, tour_host, tour_aside, tour_deleting_an_image, tour_archives):
        tour(call)
    assert call.succeeded == set(OPERATIONS)
