"""The Python package on limits, keys, cost, events and runs, and its retries."""

import asyncio
import json
import os
import socket
from contextlib import closing, suppress
from datetime import UTC, date, datetime, timedelta

import pytest
from harness import at_once, pick
from sdk import Proxy, connect, deskd


@pytest.fixture
def proxy(team):
    with Proxy(team, team.root.parent / f"{team.workspace}.sock") as proxy:
        yield proxy


@pytest.fixture
def client(team, proxy):
    with connect(team, socket=proxy.path) as client:
        yield client


@pytest.fixture
def waits(monkeypatch):
    """The package's sleeps, which take no time."""
    waits = []

    async def sleep(io, seconds):
        waits.append(seconds)

    monkeypatch.setattr("deskd._io.BlockingIo.sleep", sleep)
    return waits


def too_many(code, retry_after):
    body = json.dumps({"code": code, "message": "no room", "details": {}})
    head = f"HTTP/1.1 429 Busy\r\nRetry-After: {retry_after}\r\nConnection: close\r\nContent-Length: {len(body)}"
    return f"{head}\r\n\r\n{body}".encode()


def test_429_is_retried_with_growing_waits_within_the_bound(client, proxy, waits):
    proxy.faults += [("POST", too_many("overloaded", 1))] * 10
    with pytest.raises(deskd.Overloaded, match="no room"):
        client.create()
    assert all(least <= wait <= least * 1.25 for least, wait in zip([1, 2, 4, 8], waits[:4], strict=True))
    assert sum(waits) <= 30 and proxy.count("POST") == len(waits) + 1

    waits.clear()
    proxy.faults[:] = [("POST", too_many("overloaded", 1)), ("GET", too_many("rate_limited", 31))]
    for call in (lambda: client.create(wait=5), client.health):
        with pytest.raises(deskd.Overloaded):
            call()
    assert waits == []


def test_keys_rate_is_waited_out(team, client):
    key = client.create_key(limits={"requests_per_minute": 60})
    with connect(team, key=key["secret"], retry_for=0) as hasty, connect(team, key=key["secret"]) as patient:
        with pytest.raises(deskd.Overloaded) as refusal:
            for _ in range(5000):
                hasty.me()
        assert (refusal.value.code, refusal.value.retry_after) == ("rate_limited", 1)
        assert patient.me()["key"] == key["id"]


@pytest.mark.parametrize(
    "limits, error",
    [
        ({"max_live_computers": 0}, deskd.QuotaExceeded),
        ({"spend_cap_micros": 0}, deskd.BudgetExceeded),
        ({"max_ttl": 60, "ttl_over_max": "refuse"}, deskd.IllegalDuration),
    ],
)
def test_limit_has_its_own_error_and_is_not_retried(client, proxy, limits, error):
    client.set_limits(**limits)
    with pytest.raises(error) as refusal:
        client.create(ttl=61)
    assert (refusal.value.status, refusal.value.details["limit"], proxy.count("POST")) == (403, next(iter(limits)), 1)


def test_mistakes_are_named_at_once(team, client, proxy, waits, tmp_path):
    with pytest.raises(deskd.Unreachable, match="nothing.sock"):
        connect(team, socket=tmp_path / "nothing.sock").create()
    for id in ("", "..", "d-1/fork"):
        with pytest.raises(ValueError, match="desktops"):
            client.get(id)
    with pytest.raises(TypeError, match="set"):
        client.create(labels={"a": {1}})
    with pytest.raises(ValueError, match="http://"):
        deskd.Client(url="localhost")
    assert (waits, proxy.requests) == ([], [])


def test_keys_workspaces_prices_and_their_audit(team, client):
    key = client.create_key("member", name="ci")
    with connect(team, key=key["secret"] + "\r\n") as member:
        assert pick(member.me(), "role", "workspace") == ("member", team.workspace)
        assert "default" in [image["name"] for image in member.images()]
        with pytest.raises(deskd.Forbidden):
            member.set_limits(max_ttl=None)
        assert client.set_limits(max_ttl=None)["limits"]["max_ttl"] is member.limits()["limits"]["max_ttl"] is None
        assert [found["id"] for found in client.list_keys()] == [key["id"]]
        client.update_workspace(team.workspace, suspended=True, reason="unpaid")
        with pytest.raises(deskd.WorkspaceSuspended):
            member.create()
        client.revoke_key(key["id"], reason="leaked")
        with pytest.raises(deskd.Unauthenticated):
            member.me()
    assert [entry["reason"] for entry in client.audit(order="newest")][:2] == ["leaked", "unpaid"]

    assert client.create_workspace(f"{team.workspace}-b", tier="public") in client.workspaces()
    assert client.set_switches(admission="all", reason="open")["admission"] == client.switches()["admission"]
    assert client.prices(1)["version"] == 1
    with pytest.raises(deskd.InvalidRequest, match="state_hour_micros"):
        client.set_prices(state_hour_micros=-1)


def test_adjustment_counts_once_and_lists_are_read_to_their_end(client, proxy, monkeypatch):
    monkeypatch.setattr("deskd._session.PAGE_SIZE", 2)
    proxy.faults.append(("POST", "lose reply"))
    for day in (1, 2, 3):
        client.adjust(-day, reason="refund", effective_at=date(2024, 2, day))
    start = datetime(2024, 2, 1, tzinfo=UTC)
    assert [row["amount_micros"] for row in client.ledger(start=start)] == [-1, -2, -3]
    assert client.usage(["day", "key"], start=start, end=start + timedelta(2))["total"]["amount_micros"] == -3
    _, *days = client.usage_csv("day", start=start).splitlines()
    assert [line.split(",")[6] for line in days] == ["-0.000001", "-0.000002", "-0.000003"]


def test_key_whose_reply_is_lost_is_replaced(client, proxy):
    proxy.faults += [("POST /v1/keys", "lose reply"), ("DELETE", "lose reply")]
    key = client.create_key(name="retried")
    assert "secret" in key and proxy.faults == []
    assert [each["id"] for each in client.list_keys() if each["name"] == "retried"] == [key["id"]]


def test_events_resume_after_a_break_with_none_lost_or_doubled(team, client, proxy):
    *_, last = client.events(follow=False)
    events = client.events(after=last["id"])
    team.set_limits(max_ttl=1)
    seen = [next(events)]
    proxy.cut()
    team.set_limits(max_ttl=2)
    seen.append(next(events))
    events.close()
    assert seen == list(client.events(after=last["id"], follow=False))
    assert proxy.count("/v1/events") == 4


def test_events_resume_when_the_stream_goes_silent(team, client, proxy, monkeypatch):
    monkeypatch.setattr(deskd._accounts, "EVENT_SILENCE_SECONDS", 0.5)
    *_, last = client.events(follow=False)
    team.set_limits(max_ttl=1)
    proxy.faults.append(("/v1/events", b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"))
    with closing(client.events(after=last["id"])) as events:
        assert (next(events)["type"], proxy.faults) == ("changed", [])


@pytest.mark.parametrize("kind", [deskd.Client, deskd.AsyncClient])
def test_tcp_connections_give_up_on_a_dead_host_within_two_minutes(kind, monkeypatch):
    monkeypatch.setenv("DESKD_KEY", "")
    options = {}

    def look_and_hang_up(listener):
        connection, peer = listener.accept()
        with connection:
            connection.recv(4096)
            for fd in os.listdir("/proc/self/fd"):
                with suppress(OSError), socket.fromfd(int(fd), socket.AF_INET, socket.SOCK_STREAM) as each:
                    if each.getsockname() == peer:
                        options["on"] = each.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE)
                        for name in ("KEEPIDLE", "KEEPINTVL", "USER_TIMEOUT"):
                            options[name] = each.getsockopt(socket.IPPROTO_TCP, getattr(socket, f"TCP_{name}"))

    def call(port):
        client = kind(url=f"http://127.0.0.1:{port}", retry_for=0)
        with pytest.raises(deskd.ConnectionLost):
            asyncio.run(client.health()) if kind is deskd.AsyncClient else client.health()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        at_once(lambda: look_and_hang_up(listener), lambda: call(listener.getsockname()[1]))
    assert options == {"on": 1, "KEEPIDLE": 30, "KEEPINTVL": 10, "USER_TIMEOUT": 120_000}


def test_choice_starts_as_it_is_and_its_episode_is_measured(team, client):
    client.set_limits(max_live_computers=1)
    client.reset_metrics()
    with pytest.raises(deskd.QuotaExceeded) as refusal:
        client.create_many(2, ttl=300)
    assert client.quote(count=2, ttl=300)["choices"] == refusal.value.choices
    [env] = client.accept(refusal.value.choices[0])
    assert env.verify(reward=0.5, range=(0, 1))["reward"] == env.episode()["reward"] == 0.5
    assert env.metrics()["verified_rewards"] == client.metrics()["verified_rewards"] == len(client.episodes()) == 1
    assert client.reset_metrics()["episodes"] == 0
    client.close()
    assert team.ids() == []


def test_task_file_is_read_by_the_daemon(client, tmp_path):
    (tmp_path / "sums.json").write_text('[{"name": "a",\n"name": "b"}]')
    with pytest.raises(deskd.InvalidRequest, match=r"line 2.*duplicate"):
        client.read_task_file(tmp_path / "sums.json")
    (tmp_path / "sums.json").write_text('\ufeff{"copies": 2, "tasks": [{"name": "a"}]}')
    with client.create_run(**client.read_task_file(tmp_path / "sums.json")) as run:
        assert pick(run.record, "name", "planned_episodes") == ("sums", 2)


def test_workers_share_a_runs_copies_and_each_is_closed(team, client):
    client.set_limits(max_live_computers=1)
    run = client.create_run("r", [{"name": "t", "verify": "echo 1", "ttl": lambda task: 300}], copies=3)
    with pytest.raises(TimeoutError):
        run.wait(timeout=0)
    for env in run.claims():
        env.verify(reward=0)
        break
    assert team.ids() == []

    def work():
        return [env.verify()["reward"] for env in client.get_run(run.id).claims()]

    assert sum(at_once(work, work), []) == [1, 1]
    assert pick(run.wait(), "status", "episodes") == ("finished", len(run.episodes())) == ("finished", 3)
    assert (run.claim(), run.cancel()["status"], client.runs(), team.ids()) == (None, "finished", [run], [])
    with client.create_run("left", [{"name": "t"}]) as left, pytest.raises(deskd.Conflict):
        left.finish()
    assert left.refresh()["status"] == "cancelled"
