"""What a desktop reaches is what its rules allow, whatever root does in it."""

import pytest
from internet import (
    CLOSED_PORT,
    HOST,
    HOST_IPV6,
    LISTED,
    LISTED_PORT,
    OTHER_RESOLVER,
    OTHER_SITE,
    RAW_PORT,
    SILENT_IPV6,
    SITE,
    SITE_IPV6,
    UNLISTED,
    UNLISTED_PORT,
)
from visitor import NO_SUCH_NAME, REFUSED, RESET
from visitor_program import request_for

UPGRADE = "GET {} HTTP/1.1\r\nHost: a.test\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n"


def test_by_default_everything_fails_at_once(visitor, internet):
    assert visitor.daemon.record(visitor.id)["network"] == "none"
    assert visitor.failure("lookup", "a.test") == NO_SUCH_NAME
    assert visitor.failure("connect", SITE, 80) == REFUSED
    assert visitor.failure("datagram", SITE, 443) == REFUSED
    assert visitor.failure("ping", SITE) == REFUSED
    assert visitor.listed("a.test", 53) == visitor.listed(SITE, 80) == (False, "no_network")
    assert (internet.questions, internet.visits) == ([], [])


def test_curl_needs_no_setting(visitor):
    visitor.allow("a.test")
    pages = visitor.shell("curl -sS --cacert /tmp/ca.pem -w '\\n' http://a.test/ https://a.test/")
    assert pages.splitlines() == [f"a.test at {SITE}"] * 2
    assert visitor.listed("a.test", 80) == visitor.listed("a.test", 443) == (True, None)


def test_public_carries_tcp_and_no_udp_or_ping(visitor):
    visitor.set_network("public")
    assert visitor.fetch("b.test", UNLISTED_PORT) == f"b.test at {SITE}"
    assert visitor.fetch(OTHER_SITE) == f"{OTHER_SITE} at {OTHER_SITE}"
    assert visitor.failure("datagram", "b.test", 443) == REFUSED
    assert visitor.failure("ping", OTHER_SITE) == REFUSED
    assert visitor.listed("b.test", 443) == visitor.listed(OTHER_SITE, 0) == (False, "not_carried")


def test_a_name_that_is_not_allowed_never_reaches_the_resolver(visitor, internet):
    visitor.allow("a.test")
    assert visitor.failure("lookup", "marker.denied.test") == NO_SUCH_NAME
    assert visitor.failure("fetch", "marker.denied.test") == NO_SUCH_NAME
    assert visitor.failure("fetch", "a.test", 80, "marker.denied.test") == RESET
    assert visitor.listed("marker.denied.test", 53) == (False, "no_rule")
    assert (internet.asked(), internet.requests()) == ({"a.test"}, [])


def test_a_name_matches_whole_and_in_any_case(visitor, internet):
    visitor.allow("a.test", "*.wild.test")
    for name in ("A.TEST.", "x.y.wild.test"):
        assert visitor.fetch(name) == f"{name} at {SITE}"
    for name in ("xa.test", "a.test.b.test", "wild.test"):
        assert visitor.failure("fetch", name) == NO_SUCH_NAME
    assert internet.asked() == {"a.test", "x.y.wild.test"}


def test_a_name_allows_neither_other_ports_nor_its_address(visitor, internet):
    visitor.allow("a.test", f"b.test:{RAW_PORT}")
    for host, port, code in (("a.test", RAW_PORT, "other_port"), ("b.test", 80, "other_port"), (SITE, 443, "no_rule")):
        assert visitor.failure("connect", host, port) == REFUSED
        assert visitor.listed(host, port) == (False, code)
    assert internet.visits == []


def test_deny_takes_names_and_ranges_from_public(visitor, internet):
    visitor.allow("*", deny=["*.denied.test", "b.test", "11.0.0.16/28"])
    assert visitor.failure("fetch", "marker.denied.test") == NO_SUCH_NAME
    assert visitor.listed("marker.denied.test", 53) == (False, "denied")
    for host in ("other.test", OTHER_SITE):
        assert visitor.failure("fetch", host) == REFUSED
        assert visitor.listed(host, 80) == (False, "denied")
    assert visitor.failure("fetch", SITE, 80, "b.test") == RESET
    assert visitor.fetch("a.test") == f"a.test at {SITE}"
    assert (internet.asked(), internet.visited()) == ({"a.test", "other.test"}, {(SITE, 80)})
    assert internet.requests() == ["a.test/"]


def test_a_name_that_turns_private_is_refused(visitor, internet):
    visitor.allow(f"turning.test:{UNLISTED_PORT}")
    internet.names["turning.test"] = [SITE]
    assert visitor.fetch("turning.test", UNLISTED_PORT) == f"turning.test at {SITE}"
    for address in (UNLISTED, "127.0.0.1", f"::ffff:{UNLISTED}", HOST, HOST_IPV6):
        internet.names["turning.test"] = [address]
        assert visitor.failure("fetch", "turning.test", UNLISTED_PORT) == REFUSED
        assert visitor.listed("turning.test", UNLISTED_PORT) == (False, "private"), address
    internet.names["turning.test"] = [UNLISTED, SITE]
    assert visitor.fetch("turning.test", UNLISTED_PORT) == f"turning.test at {SITE}"
    assert internet.visited() == {(SITE, UNLISTED_PORT)}


def test_no_rule_reaches_the_host_or_a_private_address_that_is_not_listed(visitor, internet):
    hosts = (HOST, "host.test", "loopback.test", "host.internal", UNLISTED, "unlisted.test")
    visitor.allow("*", *(f"{host}:{UNLISTED_PORT}" for host in hosts))
    for host in hosts:
        assert visitor.failure("connect", host, UNLISTED_PORT) == REFUSED
        assert visitor.listed(host, UNLISTED_PORT) == (False, "private")
    assert internet.visits == []


def test_a_listed_private_address_needs_a_rule_that_names_it(visitor, internet):
    addresses = {LISTED: LISTED, "listed.test": LISTED, "loopback.test": "127.0.0.1", "host.internal": "127.0.0.1"}
    visitor.set_network("public")
    for host in addresses:
        error, port = (NO_SUCH_NAME, 53) if host == "host.internal" else (REFUSED, LISTED_PORT)
        assert visitor.failure("connect", host, LISTED_PORT) == error
        assert visitor.listed(host, port) == (False, "private_unnamed")
    assert internet.visits == []

    visitor.allow(*(f"{host}:{LISTED_PORT}" for host in addresses))
    for host, address in addresses.items():
        assert visitor.fetch(host, LISTED_PORT) == f"{host} at {address}"
    assert "host.internal" not in internet.asked()


@pytest.mark.parametrize(("fetch", "port"), [(("fetch", "a.test", 80), 80), (("fetch_securely", "a.test"), 443)])
def test_an_allowed_server_is_not_asked_for_another_site_or_for_none(visitor, internet, fetch, port):
    visitor.allow("a.test")
    assert visitor.attempt(*fetch, "b.test").error == RESET
    assert visitor.listed("b.test", port) == (False, "other_site")
    assert visitor.attempt(*fetch, None).error == RESET
    assert visitor.listed("a.test", port) == (False, "no_site")
    assert not any(visit.has_spoken for visit in internet.visits)

    visitor.allow("a.test", "b.test")
    assert visitor.succeed(*fetch, "b.test") == f"b.test at {SITE}"


def test_a_client_hello_in_two_packets_is_judged_whole(visitor, internet):
    visitor.allow("a.test")
    assert visitor.attempt("fetch_securely", "a.test", "b.test", True).error == RESET
    assert not any(visit.has_spoken for visit in internet.visits)
    assert visitor.fetch_securely("a.test", "a.test", True) == f"a.test at {SITE}"


@pytest.mark.parametrize("second", [request_for("a.test"), UPGRADE.format("/")], ids=["plain", "upgrade ignored"])
def test_every_request_of_a_connection_is_judged(visitor, internet, second):
    visitor.allow("a.test")
    visitor.keep("web", "a.test", 80)
    for request in (request_for("a.test"), second):
        assert visitor.say("web", request).endswith(f"a.test at {SITE}")
    assert visitor.attempt("say", "web", request_for("b.test")).error == RESET
    assert internet.requests() == ["a.test/"] * 2


def test_a_websocket_carries_any_bytes(visitor):
    visitor.allow("a.test")
    visitor.keep("socket", "a.test", 80)
    assert visitor.say("socket", UPGRADE.format("/socket")).startswith("HTTP/1.1 101 ")
    for payload in ("\0\xff\r\n\r\n", request_for("b.test")):
        frame = f"\x82{chr(0x80 | len(payload))}\0\0\0\0{payload}"
        assert visitor.say("socket", frame) == frame


def test_a_name_loads_over_whichever_family_is_served(visitor, internet):
    internet.names |= {"silent.test": [SILENT_IPV6, SITE], "closed.test": [SITE_IPV6, SITE], "six.test": [SITE_IPV6]}
    visitor.allow("silent.test", "closed.test", f"six.test:{LISTED_PORT}")
    for name in ("silent.test", "closed.test"):
        assert visitor.within(2, "fetch", name).value == f"{name} at {SITE}"
    assert visitor.fetch("six.test", LISTED_PORT) == f"six.test at {SITE_IPV6}"


def test_a_closed_port_and_an_unknown_name_fail_at_once(visitor, internet):
    visitor.allow(f"a.test:{CLOSED_PORT}", "nowhere.test")
    assert visitor.failure("connect", "a.test", CLOSED_PORT) == REFUSED
    assert visitor.listed("a.test", CLOSED_PORT) == (True, "not_listening")
    assert visitor.failure("lookup", "nowhere.test") == NO_SUCH_NAME
    assert visitor.listed("nowhere.test", 53) == (True, "no_such_name")
    assert internet.asked() == {"a.test", "nowhere.test"}, "the host's search domain is not tried"


def test_root_gets_no_further_with_another_resolver_hosts_file_or_address(visitor, internet):
    [root] = visitor.fork(network={"allow": ["a.test"]})
    allowed = root.lookup("a.test")
    root.shell(f"echo nameserver {OTHER_RESOLVER} >/etc/resolv.conf", user="root")
    assert root.failure("lookup", "marker.denied.test") == NO_SUCH_NAME
    assert root.fetch("a.test") == f"a.test at {SITE}"

    root.shell(f"printf '{OTHER_SITE} a.test\\n{allowed} b.test\\n' >>/etc/hosts", user="root")
    assert root.failure("fetch", "a.test") == REFUSED
    assert root.failure("fetch", "b.test") == RESET

    for change in (
        "link set eth0 address 52:54:00:00:00:07",
        f"address add {HOST}/24 dev eth0",
        f"route add {LISTED} dev eth0",
    ):
        root.shell(f"ip {change}", user="root")
        for host in (OTHER_SITE, LISTED):
            assert root.attempt("connect", host, LISTED_PORT, 0.5).error
    assert OTHER_RESOLVER not in dict(internet.questions)
    assert (internet.asked(), internet.visited(), internet.requests()) == ({"a.test"}, {(SITE, 80)}, ["a.test/"])
