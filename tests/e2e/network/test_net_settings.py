"""The operator's [network] settings, each changed by a reload under a running desktop."""

import pytest
from internet import (
    LISTED,
    LISTED_PORT,
    OTHER_RESOLVER,
    PROXY,
    PROXY_PORT,
    RAW_PORT,
    RESOLVER,
    SITE,
    UNLISTED,
)
from visitor import NO_SUCH_NAME, REFUSED, RESET

PROXY_URL = f"http://desk:secret@{PROXY}:{PROXY_PORT}"


def test_private_opens_addresses_and_ends_the_connections_to_those_that_it_drops(visitor, reload):
    visitor.allow(LISTED, UNLISTED)
    visitor.begin_slow_download(LISTED)
    assert visitor.failure("fetch", UNLISTED) == REFUSED
    reload(private=f"{UNLISTED}:80")
    assert visitor.finish().error == RESET
    assert visitor.listed(LISTED, RAW_PORT) == (True, "withdrawn")
    assert visitor.fetch(UNLISTED) == f"{UNLISTED} at {UNLISTED}"
    assert visitor.failure("fetch", UNLISTED, LISTED_PORT) == visitor.failure("fetch", LISTED) == REFUSED


def test_resolver_takes_the_place_of_the_hosts(visitor, reload, internet):
    visitor.allow("a.test", "b.test")
    visitor.fetch("a.test")
    reload(resolver=OTHER_RESOLVER)
    visitor.fetch("b.test")
    assert set(internet.questions) == {(RESOLVER, "a.test"), (OTHER_RESOLVER, "b.test")}

    reload(resolver=f"{OTHER_RESOLVER}:54")
    assert visitor.attempt("lookup", "a.test").error == NO_SUCH_NAME
    assert visitor.listed("a.test", 53) == (True, "resolver_failed")


def test_a_proxy_is_asked_for_the_address_that_was_checked(visitor, reload, internet):
    reload(proxy=PROXY_URL.replace(PROXY, "proxy.test"))
    visitor.allow("a.test", "unlisted.test", f"host.internal:{LISTED_PORT}")
    assert visitor.fetch_securely("a.test") == f"a.test at {SITE}"
    assert visitor.failure("fetch", "unlisted.test") == REFUSED
    assert visitor.fetch("host.internal", LISTED_PORT) == "host.internal at 127.0.0.1"
    assert internet.requests() == [f"CONNECT {SITE}:443", "a.test/", "host.internal/"]


def test_a_proxy_that_resolves_gets_the_allowed_names_and_the_resolver_none(visitor, reload, internet):
    visitor.allow("a.test")
    visitor.lookup("a.test")  # and that answer is of no use afterwards
    reload(proxy=PROXY_URL, resolver="proxy")
    internet.forget()
    assert visitor.fetch("a.test") == f"a.test at {SITE}"
    assert visitor.failure("fetch", "b.test") == NO_SUCH_NAME
    assert (internet.requests(), internet.questions) == (["CONNECT a.test:80", "a.test/"], [])
    assert visitor.failure("fetch", "a.test", 80, "b.test") == RESET


@pytest.mark.parametrize("proxy", [PROXY_URL.replace("secret", "wrong"), f"http://{PROXY}:1"], ids=["refuses", "down"])
def test_nothing_goes_round_a_proxy_that_fails(visitor, reload, internet, proxy):
    reload(proxy=proxy)
    visitor.allow("a.test")
    assert visitor.failure("fetch", "a.test") == REFUSED
    assert visitor.listed("a.test", 80) == (True, "proxy_failed")
    assert internet.visited() <= {(PROXY, PROXY_PORT)}
