"""Publishing a desktop as an image of its workspace."""

import json

import pytest
from callers import FAST_RATES, past_events, with_key
from harness import at_once, pick, wait_until

MIB = 1 << 20
# A file on the disk, and a program that only a copy of the running desktop has.
CONTENTS = "cat mark; pgrep -c -x sleep"


def publish(client, desktop, name, headers=None):
    response = client.call("POST", f"/v1/desktops/{desktop}/publish", {"name": name}, headers)
    assert response.status_code == 201, response.text
    return response.json()


def used(client, limit):
    return client.ok("GET", "/v1/limits")["used"][limit]


def spares_on_layers(daemon):
    return [marker for marker in daemon.root.glob("machines/*/spare") if marker.with_name("overlay-1").exists()]


def test_an_image_begins_as_its_desktop_was_and_outlasts_a_new_build_and_a_crash(unstarted):
    unstarted.configure(FAST_RATES, spares=2, max_published=1, max_states=1)
    daemon = unstarted.start()
    member = with_key(daemon.new_workspace("acme"))
    source = member.create(labels={"a": "b"}, network={"allow": ["a.test"]})
    member.shell(source, "echo first >mark; head -c 24M /dev/urandom >ballast; sync")
    member.execute(source, argv=["sleep", "3600"], background=True)

    image = publish(member, source, "office", {"Idempotency-Key": "once"})
    assert publish(member, source, "office", {"Idempotency-Key": "once"}) == image
    assert pick(image, "workspace", "published_on", "desktops") == ("acme", "default", 0)
    assert (used(member, "storage_bytes"), used(member, "max_states")) == (image["size_bytes"], 0)
    full = member.refused(429, "overloaded", "POST", f"/v1/desktops/{source}/publish", {"name": "more"})
    assert full["limit"] == "max_published"
    wait_until(lambda: len(spares_on_layers(daemon)) == 2, "the image has both spares")

    desktop = member.create(image="office")
    origin = pick(member.record(desktop), "image", "image_id", "labels", "network", "parent")
    assert origin == ("office", image["id"], {}, "none", None)
    assert member.shell(desktop, CONTENTS).split() == ["first", "1"]
    member.shell(desktop, "echo 1 >answer")
    checker = {"command": "cd /home/user && test -e mark && cat answer", "files": ["answer"]}
    assert member.ok("POST", f"/v1/desktops/{desktop}/verify", checker)["reward"] == 1
    state = member.ok("POST", f"/v1/desktops/{desktop}/save")
    assert state["image_id"] == image["id"] and state["size_bytes"] < 48 * MIB < image["size_bytes"]

    member.shell(source, "echo second >mark")
    again = publish(member, source, "office")
    assert again["id"] != image["id"] and pick(again, "desktops", "states") == (1, 1)
    daemon.kill()
    daemon.start()
    assert member.ok("GET", "/v1/images/office") == again
    assert used(member, "storage_bytes") == image["size_bytes"] + state["size_bytes"] + again["size_bytes"]
    member.ok("POST", f"/v1/desktops/{desktop}/reset")
    [newer] = member.ok("POST", "/v1/images/office/fork")["items"]
    marks = at_once(*(lambda each=each: member.shell(each, "cat mark") for each in (desktop, newer["id"])))
    assert marks == ["first", "second"]

    member.refused(409, "conflict", "DELETE", "/v1/images/office")
    daemon.close_everything()
    assert '"office" of workspace "acme"' in daemon.call("DELETE", "/v1/images/default").json()["message"]
    member.ok("DELETE", "/v1/images/office")
    wait_until(lambda: not daemon.leftovers() and not spares_on_layers(daemon), "nothing is left of it")
    assert used(member, "storage_bytes") == 0
    assert [event["resource"] for event in past_events(member, "published")] == [image["id"], again["id"]]
    rows = member.items("/v1/ledger", resource=image["id"])
    assert {pick(row, "kind", "image") for row in rows} == {("image", "office")}
    by_resource = {item["resource"]: item for item in member.ok("GET", "/v1/usage", group_by="resource")["items"]}
    lifetime = sum(row["milliseconds"] for row in rows) / 1000
    assert pick(by_resource[image["id"]], "image_seconds", "state_seconds") == (pytest.approx(lifetime), 0)


def test_another_workspace_gets_the_same_answers_as_before_it_existed(daemon, team):
    owner, spy = with_key(team), with_key(daemon.new_workspace("spy", max_vcpus=1))
    desktop = owner.create()
    task = {"name": "t", "image": "secret"}
    probes = [
        ("GET", "/v1/images", None),
        ("POST", "/v1/desktops", {"image": "secret"}),
        ("POST", "/v1/quote", {"image": "secret"}),
        ("POST", "/v1/quote", {}),
        ("POST", "/v1/runs", {"name": "r", "tasks": [task]}),
        *(
            (method, f"/v1/images/{name}{rest}", None)
            for name in ("secret", f"secret@{team.workspace}")
            for method, rest in (("GET", ""), ("DELETE", ""), ("POST", "/fork"))
        ),
        ("GET", "/v1/events", None),
    ]

    def answers():
        calls = (spy.call(*probe, **({"follow": "false"} if "events" in probe[1] else {})) for probe in probes)
        return [(response.status_code, response.content) for response in calls]

    before = answers()
    image = publish(owner, desktop, "secret")
    assert answers() == before
    spy.refused(404, "not_found", "DELETE", "/v1/images/secret", id=image["id"])
    spy.refused(403, "forbidden", "GET", "/v1/images", all="true")
    owner.refused(403, "forbidden", "DELETE", "/v1/images/default")
    owner.refused(400, "invalid_request", "POST", f"/v1/desktops/{desktop}/publish", {"name": "secret@spy"})

    assert image not in daemon.items("/v1/images") and image in owner.items("/v1/images")
    everything = daemon.items("/v1/images", all="true")
    first = daemon.ok("GET", "/v1/images", all="true", limit=1)
    assert (
        image in everything
        and first["items"] + daemon.items("/v1/images", all="true", after=first["next"]) == everything
    )
    assert pick(daemon.ok("GET", "/v1/host"), "published", "max_published") == (1, 10)
    assert "\ndeskd_published_images 1\n" in daemon.call("GET", "/metrics").text
    owner.ok("DELETE", "/v1/images/secret")


@pytest.mark.slow
def test_an_image_can_be_published_from_itself_past_the_length_of_a_chain(daemon, team):
    desktop = team.create()
    for number in range(10):
        team.shell(desktop, f"echo {number} >>marks; sync")
        publish(team, desktop, "chain")
        team.close(desktop)
        desktop = team.create(image="chain")
    assert team.shell(desktop, "echo 1 >/proc/sys/vm/drop_caches; cat /home/user/marks", user="root").split() == [
        str(number) for number in range(10)
    ]
    wait_until(lambda: len(list(daemon.root.glob("snapshots/*"))) == 1, "the earlier builds are gone")
    [manifest] = daemon.root.glob("snapshots/*/manifest.json")
    roles = [layer["role"] for layer in json.loads(manifest.read_text())["layers"]]
    assert 2 <= roles.count("frozen") <= 8 and 2 <= roles.count("patch") <= 8
    team.close(desktop)
    team.ok("DELETE", "/v1/images/chain")
