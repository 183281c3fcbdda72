"""A host on which a gateway can make no tap, as in many containers."""

import subprocess

import pytest
from harness import wait_until
from internet import daemon_on, own_internet
from visitor import allowing

FETCH = "curl -sS --max-time 5 http://{}/ 2>/dev/null; echo $?"
NO_SUCH_HOST, CANNOT_CONNECT = "6", "7"  # curl's statuses; a timeout is 28


def check_only_none_starts(daemon, cause):
    desktop = daemon.create()
    assert daemon.shell(desktop, FETCH.format("a.test")) == NO_SUCH_HOST
    assert daemon.shell(desktop, FETCH.format("198.18.0.1")) == CANNOT_CONNECT
    for method, path in (("POST", "/v1/desktops"), ("PATCH", f"/v1/desktops/{desktop}")):
        answer = daemon.call(method, path, {"network": allowing("a.test")})
        assert answer.status_code >= 500 and cause in answer.json()["message"], answer.text
    assert daemon.ids() == [desktop]
    return desktop


def test_without_the_tun_device_traffic_fails_at_once_until_the_host_is_mended():
    with own_internet() as internet, daemon_on(internet) as daemon:
        daemon.wrapper += ["sh", "-c", 'mount -t tmpfs hidden /dev/net && exec "$@"', "-"]
        desktop = check_only_none_starts(daemon.start(), "/dev/net/tun")

        subprocess.run(["nsenter", "--mount", f"--target={daemon.process.pid}", "umount", "/dev/net"], check=True)
        body = {"network": allowing("a.test")}
        wait_until(lambda: daemon.call("PATCH", f"/v1/desktops/{desktop}", body).is_success, "it has a network")
        assert daemon.shell(desktop, "curl -sS http://a.test/").startswith("a.test at")
        daemon.gateway_of(desktop)


@pytest.mark.slow
def test_without_the_right_to_make_a_tap_traffic_fails_at_once():
    with own_internet() as internet, daemon_on(internet) as daemon:
        daemon.wrapper += ["setpriv", "--bounding-set", "-net_admin"]
        check_only_none_starts(daemon.start(), "CAP_NET_ADMIN")
