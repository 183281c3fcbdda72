"""Measured cost: the ledger, the usage report and prices."""

import csv
import io

import pytest
from harness import life_ms, pick, wait_until


def test_usage_includes_open_buckets_and_then_equals_the_ledger(team):
    label = '=1+1,"é"'
    desktop = team.create(labels={"job": label})
    state = team.save(desktop, labels={"job": "kept"})
    so_far = team.ok("GET", "/v1/usage")["total"]["amount_micros"]
    assert so_far > 0
    wait_until(lambda: team.ok("GET", "/v1/usage")["total"]["amount_micros"] > so_far, "the cost grows")

    closed, deleted = team.close(desktop), team.ok("DELETE", f"/v1/states/{state}")
    desktop_rows, state_rows = team.audited_rows(closed), team.audited_rows(deleted)
    assert pick(desktop_rows[0], "kind", "workspace", "image", "vcpus") == ("desktop", team.workspace, "default", 4)
    assert state_rows[0]["kind"] == "state"
    amounts = [sum(row["amount_micros"] for row in rows) for rows in (desktop_rows, state_rows)]
    seconds = life_ms(closed) / 1000
    assert amounts[0] == pytest.approx(80 * seconds, abs=len(desktop_rows))

    report = team.ok("GET", "/v1/usage", group_by="resource,label:job")
    total = pick(report["total"], "desktop_seconds", "state_seconds", "vcpu_seconds", "gib_seconds", "amount_micros")
    assert total == pytest.approx((seconds, life_ms(deleted) / 1000, 4 * seconds, 4 * seconds, sum(amounts)))
    assert {pick(item, "resource", "label:job", "amount_micros") for item in report["items"]} == {
        (desktop, label, amounts[0]),
        (state, "kept", amounts[1]),
    }
    assert report["note"] == "measured cost (not billed)"

    # The daemon runs in Tokyo's time zone.
    days = {item["day"] for item in team.ok("GET", "/v1/usage", group_by="day")["items"]}
    assert days == {row["start"][:10] for row in desktop_rows + state_rows}
    assert report["from"].endswith("-01T00:00:00.000Z")
    assert team.ok("GET", "/v1/usage", to=closed["created_at"])["total"]["amount_micros"] == 0
    assert team.ok("GET", "/v1/ledger", to=closed["created_at"])["items"] == []

    content = team.call("GET", "/v1/usage", group_by="label:job", format="csv").content
    table = csv.DictReader(io.StringIO(content.decode("utf-8-sig")))
    assert {row["label:job"]: int(row["amount_micros"]) for row in table} == {
        f"'{label}": amounts[0],
        "kept": amounts[1],
    }

    first = team.ok("GET", "/v1/ledger", limit=1)
    rows = first["items"] + team.ok("GET", "/v1/ledger", after=first["next"])["items"]
    assert sorted(rows, key=lambda row: row["kind"]) == desktop_rows + state_rows


def test_a_new_price_applies_to_new_rows_only_and_survives_a_restart(unstarted):
    daemon = unstarted.start()
    rates = "version", "vcpu_second_nanos", "gib_second_nanos", "state_hour_micros", "desktop_hour_micros"
    assert pick(daemon.ok("GET", "/v1/prices"), *rates) == (1, 18_000, 2_000, 1_200, 0)
    early = daemon.create()

    changed = daemon.ok("PATCH", "/v1/prices", {"desktop_hour_micros": 1_000_001})
    assert pick(changed, *rates) == (2, 18_000, 2_000, 1_200, 1_000_001)
    late = daemon.close(daemon.create())
    early = daemon.close(early)
    rows = daemon.audited_rows(early), daemon.audited_rows(late)
    assert (rows[0][0]["price_version"], rows[1][0]["price_version"]) == (1, 2)

    assert daemon.deskctl("prices", "set", "--host-hour", "2.00").returncode == 0
    daemon.kill()
    daemon.start()
    assert pick(daemon.ok("GET", "/v1/prices"), "version", "host_hour_micros") == (3, pytest.approx(2e6, rel=1e-3))
    assert (daemon.audited_rows(early), daemon.audited_rows(late)) == rows
    daemon.refused(404, "not_found", "GET", "/v1/prices/4")
