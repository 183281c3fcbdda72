"""What a spent rate does not hold up, and how far that goes."""

import pytest
from callers import FAST_RATES, with_key, with_secret
from command_line import new_key, run
from harness import daemon_in_private_folder


@pytest.fixture(scope="module")
def shared():
    with daemon_in_private_folder() as daemon:
        daemon.configure(f"{FAST_RATES}[api]\nlisten = 127.0.0.1:0\n")
        yield daemon.start()


def console_of(daemon, client):
    token = client.ok("POST", "/v1/console/links")["token"]
    return with_secret(daemon, daemon.ok("POST", "/v1/console/session", {"token": token})["secret"])


def test_no_rate_holds_up_a_consoles_first_try_at_signing_out(daemon, team):
    member = with_key(team, limits={"requests_per_minute": 2})
    leaving, fumbling = console_of(daemon, member), console_of(daemon, member)
    team.set_limits(requests_per_minute=0)
    leaving.ok("DELETE", "/v1/console/session")
    leaving.refused(401, "unauthenticated", "DELETE", "/v1/console/session")

    fumbling.refused(400, "invalid_request", "DELETE", "/v1/console/session", unknown=1)
    fumbling.refused(429, "rate_limited", "DELETE", "/v1/console/session", unknown=1)
    member.refused(429, "rate_limited", "DELETE", "/v1/console/session")


def test_an_owner_at_a_rate_of_0_reads_limits_only_so_often_and_can_still_change_them(daemon, team):
    owner, member, environment = with_key(team, "owner"), with_key(team), new_key(team, "--role", "owner")
    team.set_limits(requests_per_minute=0)
    for method, path in (("GET", "/v1/limits"), ("GET", "/v1/me"), ("POST", "/v1/console/links")):
        member.refused(429, "rate_limited", method, path)
    owner.refused(429, "rate_limited", "GET", "/v1/desktops")
    assert "requests_per_minute" in run(team, "limits", env=environment)
    console = console_of(daemon, owner)
    assert console.ok("GET", "/v1/me")["role"] == "owner"

    statuses = [console.call("GET", "/v1/limits").status_code for _ in range(200)]
    assert statuses[:50] == [200] * 50 and 429 in statuses
    run(team, "limits", "set", "requests_per_minute=100", env=environment)
    member.ok("GET", "/v1/limits")
