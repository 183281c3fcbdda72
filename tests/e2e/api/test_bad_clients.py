"""Clients that idle, dawdle, flood or hang up leave the others served, and leave nothing behind."""

import json
import resource
import socket
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest
from harness import wait_until

POST = b"POST /v1/quote HTTP/1.1\r\nHost: d\r\n"
WHOLE = POST + b'Content-Length: 11\r\n\r\n{"ttl": 60}'
CHUNKED = POST + b"Transfer-Encoding: chunked\r\n\r\n"


def connect(daemon, sending=b""):
    connection = socket.socket(socket.AF_UNIX)
    connection.connect(str(daemon.socket))
    connection.settimeout(60)
    with suppress(BrokenPipeError, ConnectionResetError):  # a refusal need not wait for the rest
        connection.sendall(sending)
    return connection


def status_of(connection):
    """None if the daemon hung up without an answer."""
    with connection, suppress(ConnectionResetError):
        words = connection.recv(4096).split()
        return int(words[1]) if words else None


def descriptors(daemon):
    return len(list(Path(f"/proc/{daemon.process.pid}/fd").iterdir()))


@pytest.fixture(scope="module", autouse=True)
def many_descriptors():
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 8192)), hard))


def test_a_thousand_idle_connections_and_every_half_of_a_request_hold_up_nobody(unstarted):
    daemon = unstarted.start()
    before = descriptors(daemon)
    with ExitStack() as stack:
        for _ in range(1000):
            stack.enter_context(connect(daemon))
        halves = {cut: stack.enter_context(connect(daemon, WHOLE[:cut])) for cut in range(1, len(WHOLE))}
        # This one asks and asks, and never reads.
        stack.enter_context(connect(daemon, b"GET /v1/limits HTTP/1.1\r\nHost: d\r\n\r\n" * 2000))

        desktop = daemon.create()
        assert daemon.deskctl("exec", desktop, "hostname").stdout.strip() == desktop
        daemon.close_soon(desktop, seconds=1.1)
        assert daemon.wait_closed(desktop)["close_cause"] == "ttl"

        for cut in list(halves)[::2]:
            halves[cut].sendall(WHOLE[cut:])
            assert status_of(halves[cut]) == 200
    # Each reading connection to the database opens its files when first used.
    wait_until(lambda: descriptors(daemon) <= before + 4, "their descriptors are closed")


def test_more_connections_than_there_is_room_for_push_out_the_idle(shared):
    with ExitStack() as stack:
        connections = [stack.enter_context(connect(shared)) for _ in range(4200)]
        assert status_of(connect(shared, WHOLE)) == 200
        assert status_of(connections[0]) is None


def test_a_daemon_out_of_descriptors_serves_again_once_some_are_free(unstarted):
    daemon = unstarted.start()
    limits = resource.prlimit(daemon.process.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(daemon.process.pid, resource.RLIMIT_NOFILE, (100, limits[1]))
    with ExitStack() as stack:
        for _ in range(120):
            stack.enter_context(connect(daemon))
        wait_until(lambda: descriptors(daemon) >= 100, "it has run out")
        late = connect(daemon, WHOLE)
    assert status_of(late) == 200


def test_a_request_sent_a_byte_at_a_time_is_answered_and_so_are_those_between(shared):
    slow = connect(shared)
    for byte in WHOLE:
        slow.sendall(bytes([byte]))
        shared.ok("GET", "/v1/health")
    assert status_of(slow) == 200


def with_body(body):
    return POST + b"Content-Length: %d\r\n\r\n" % len(body) + body


MALFORMED = {
    "a long path": (b"GET /" + b"a" * 1_000_000 + b" HTTP/1.1\r\n\r\n", {414}),
    "a long header": (POST + b"A: " + b"a" * 1_000_000 + b"\r\n\r\n", {431}),
    "many headers": (POST + b"A: a\r\n" * 100_000 + b"\r\n", {431}),
    "many parameters": (b"GET /v1/health?" + b"a&" * 5000 + b" HTTP/1.1\r\nHost: d\r\n\r\n", {413}),
    "a long query": (b"GET /v1/health?" + (b"a" * 300 + b"&") * 100 + b" HTTP/1.1\r\nHost: d\r\n\r\n", {413, 431}),
    "many cookies": (POST + b"Cookie: " + b"a=b; " * 2000 + b"\r\n\r\n", {431}),
    "a terabyte announced": (POST + b"Content-Length: 1099511627776\r\n\r\n", {413}),
    "a length past 64 bits": (POST + b"Content-Length: " + b"9" * 30 + b"\r\n\r\n", {400, 413}),
    "a negative length": (POST + b"Content-Length: -1\r\n\r\n", {400, 413}),
    "too many chunks": (CHUNKED + (b"10000\r\n" + b" " * 0x10000 + b"\r\n") * 32 + b"0\r\n\r\n", {413}),
    "endless chunks": (CHUNKED + (b"10000\r\n" + b" " * 0x10000 + b"\r\n") * 640, {None}),
    "a bad chunk": (CHUNKED + b"zz\r\n", {400}),
    "nested objects": (with_body(b'{"a":' * 100_000 + b"1" + b"}" * 100_000), {400}),
    "nested labels": (with_body(b'{"labels":' + b"[" * 2000 + b"]" * 2000 + b"}"), {400}),
    "many fields": (with_body(json.dumps({f"{n:x}": 0 for n in range(80_000)}).encode()), {400}),
    "many labels": (with_body(json.dumps({"labels": {f"{n:x}": "" for n in range(80_000)}}).encode()), {400}),
    "a long number": (with_body(b'{"ttl":' + b"9" * 1_000_000 + b"}"), {400}),
    "not HTTP": (bytes(range(256)) + b"\r\n\r\n", {400, None}),
}


@pytest.mark.parametrize("name", MALFORMED)
def test_a_huge_deep_or_malformed_request_is_refused(shared, name):
    request, statuses = MALFORMED[name]
    assert status_of(connect(shared, request)) in statuses
    assert status_of(connect(shared, WHOLE)) == 200
