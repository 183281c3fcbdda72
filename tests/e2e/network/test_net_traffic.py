"""Streams arrive whole, their bytes are counted and limited, and what they hold is bounded."""

import os
import time

import pytest
from harness import pick, wait_until
from internet import RAW_PORT
from visitor import LOOKUP_BYTES, NO_SUCH_NAME, REFUSED, RESET, Visitor, allowing, checksum
from visitor_program import request_for

RAW = f"a.test:{RAW_PORT}"
MOST_CONNECTIONS = 256
LIMIT = 1_000_000


@pytest.fixture
def gateway(visitor):
    """Checks that the gateway ends the test with the descriptors that it had."""
    folder = f"/proc/{visitor.daemon.gateway_of(visitor.id)}/fd"
    visitor.allow(RAW)
    visitor.lookup("a.test")  # which makes its timers
    before = len(os.listdir(folder))
    yield
    wait_until(lambda: len(os.listdir(folder)) <= before, "the descriptors have come back")


@pytest.fixture
def tenant(team, internet):
    """A desktop in a workspace of its own."""
    return Visitor(team, team.create(network=allowing(RAW))).launch(internet)


def counted(visitor):
    """The desktop's bytes, as its record, its workspace's limits and the usage report have them."""
    client = visitor.daemon
    return (
        client.record(visitor.id)["network_bytes"],
        client.ok("GET", "/v1/limits")["used"]["network_bytes_per_month"],
        client.ok("GET", "/v1/usage")["total"]["network_bytes"],
    )


@pytest.mark.slow
def test_a_thousand_connections_to_a_server_that_never_closes_first(visitor, gateway):
    lines = ["echo", "never_close"] * 500
    assert visitor.connect_in_turn("a.test", RAW_PORT, lines) == 1000


def test_a_client_that_stops_sending_reads_10_mb(visitor, gateway):
    size = 10_000_000
    assert visitor.download("a.test", RAW_PORT, f"send_after_the_end {size}", True) == [size, checksum(size)]


def test_connections_past_the_bound_are_refused_until_one_closes(visitor, gateway, internet):
    assert visitor.connect_until_refused("a.test", RAW_PORT, 300) == MOST_CONNECTIONS
    assert visitor.listed("a.test", RAW_PORT) == (False, "too_many")
    assert visitor.say(0, "echo\n") == visitor.say(MOST_CONNECTIONS - 1, "echo\n") == "ready\n"
    wait_until(lambda: len(internet.visits) == MOST_CONNECTIONS, "the server has taken them all, and no more")
    visitor.close_kept()
    visitor.connect("a.test", RAW_PORT)


@pytest.mark.slow
def test_at_the_bound_only_a_connection_that_has_its_answer_makes_room(visitor):
    visitor.allow("a.test")
    visitor.keep_requests("a.test", [MOST_CONNECTIONS - 1], "POST / HTTP/1.1\r\nHost: a.test\r\n")
    visitor.keep("answered", "a.test", 80)
    assert "a.test at" in visitor.say("answered", request_for("a.test"))
    assert visitor.attempt("connect", "a.test", 80).error == REFUSED
    wait_until(lambda: not visitor.attempt("keep", "new", "a.test", 80).error, "the idle one has made room", every=1)
    assert [item["code"] for item in visitor.connections()].count("made_room") == 1
    assert visitor.attempt("say", "answered", request_for("a.test")).error == RESET
    assert visitor.attempt("connect", "a.test", 80).error == REFUSED


@pytest.mark.slow
def test_lookups_past_the_burst_wait_their_turn_and_push_out_old_addresses(visitor):
    visitor.allow("a.test", "*.wild.test")
    address = visitor.lookup("a.test")
    outcome = visitor.attempt("look_up_many", "n{}.wild.test", 4000)
    assert outcome.value == 4000 and outcome.seconds > 19
    assert visitor.attempt("connect", address, 80).error == REFUSED
    assert visitor.listed(address, 80) == (False, "stale_address")
    assert visitor.lookup("a.test") == address and visitor.fetch(address, 80, "a.test").startswith("a.test at")


def test_dns_over_tcp_is_listed_as_not_carried(visitor):
    visitor.allow("a.test")
    assert visitor.failure("connect", "198.18.0.1", 53) == REFUSED
    assert visitor.listed("host.internal", 53) == (False, "not_carried")


def test_a_site_that_was_reached_a_moment_ago_is_refused_like_any_other(visitor, internet):
    visitor.allow(RAW)
    address = visitor.lookup("a.test")
    visitor.connect(address, RAW_PORT)
    visitor.set_network("none")
    assert visitor.attempt("connect", address, RAW_PORT).error == REFUSED


def test_bytes_are_counted_exactly_and_the_monthly_limit_cuts_a_download(tenant, internet):
    team = tenant.daemon
    assert tenant.upload("a.test", RAW_PORT, 300_001) == checksum(300_001)
    assert tenant.download("a.test", RAW_PORT, "send 200_003") == [200_003, checksum(200_003)]
    wait_until(lambda: not any(visit.is_open for visit in internet.visits), "the server has done")
    seen = [(visit.received, visit.sent) for visit in reversed(internet.visits)]
    assert [pick(item, "bytes_out", "bytes_in") for item in tenant.connections()] == seen
    total = sum(map(sum, seen)) + 2 * LOOKUP_BYTES
    wait_until(lambda: counted(tenant)[:2] == (total, total), "the bytes are counted")

    team.set_limits(network_bytes_per_month=LIMIT)
    assert tenant.attempt("download", "a.test", RAW_PORT, "send 10_000_000").error == RESET
    assert tenant.progress() < LIMIT - total
    assert tenant.listed("a.test", RAW_PORT) == (True, "cut_off")
    assert tenant.failure("lookup", "a.test") == NO_SUCH_NAME
    assert tenant.listed("a.test", 53) == (False, "out_of_bytes")
    refusal = team.refused(403, "quota_exceeded", "POST", "/v1/desktops", {"network": "public"})
    assert pick(refusal, "limit", "used") == ("network_bytes_per_month", LIMIT)

    team.set_limits(network_bytes_per_month=None)
    assert tenant.download("a.test", RAW_PORT, "send 1") == [1, checksum(1)]
    total = LIMIT + LOOKUP_BYTES + len("send 1\n") + 1
    assert team.close(tenant.id)["network_bytes"] == total
    assert team.ok("GET", "/v1/limits")["used"]["network_bytes_per_month"] == total
    assert team.ok("GET", "/v1/usage")["total"]["network_bytes"] == total


def test_the_monthly_limit_holds_while_deskd_is_stopped(tenant, daemon, internet):
    size = 100 * LIMIT
    tenant.daemon.set_limits(network_bytes_per_month=LIMIT)
    address = tenant.lookup("a.test")
    tenant.begin_slow_download(size=size)
    daemon.stop()
    internet.hurry.set()
    [visit] = internet.visits

    def has_stalled():
        before = visit.sent
        time.sleep(0.5)
        return visit.sent == before >= LIMIT

    wait_until(has_stalled, "the server can send no more")
    assert visit.sent < size
    daemon.start()
    assert tenant.finish().error == RESET
    assert tenant.progress() < LIMIT
    assert counted(tenant)[:2] == (LIMIT, LIMIT)
    assert tenant.failure("connect", address, RAW_PORT) == REFUSED
