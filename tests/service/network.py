"""A desktop's network on a Host, against a site and a resolver that run on that host's own loopback."""

import hashlib
from contextlib import contextmanager
from pathlib import Path

from host import wait_until
from site_server import HALF

SITE = "http://site.test:8080"
ALLOW_SITE = "--allow site.test:8080"
CURL_CANNOT_RESOLVE, CURL_CANNOT_CONNECT = "6", "7"
CAP_NET_BIND_SERVICE = 1 << 10


def serve_site(host):
    """Also lists its address in deskd's config, until Host.configure() replaces that."""
    host.run(r"printf '[network]\nprivate = 127.0.0.1:8080\n' >>/etc/deskd/deskd.conf; systemctl reload deskd")
    # A link into /run, as systemd-resolved and NetworkManager make it.
    host.run("echo nameserver 127.0.0.53 >/run/resolv.conf; ln -sf /run/resolv.conf /etc/resolv.conf")
    if host.unit("ActiveState", "site.service") == "active":
        return
    with Path(__file__).with_name("site_server.py").open() as script:
        host.run("cat >/run/site_server.py; systemd-run --unit=site python3 /run/site_server.py", stdin=script)
    wait_until(lambda: host.attempt("bash -c ': </dev/tcp/127.0.0.1/8080'").returncode == 0, "the site is up")


def fetch(host, desktop, url=SITE):
    """The page, or curl's exit status."""
    return host.shell(desktop, f"curl --silent --max-time 120 {url} || echo $?")


def wait_for_site(host, desktop):
    wait_until(lambda: fetch(host, desktop) == "hello", "the desktop reaches the site", seconds=180)


def check_only_the_site_is_reached(host, desktop):
    assert fetch(host, desktop) == "hello"
    assert fetch(host, desktop, "http://other.test:8080") == CURL_CANNOT_RESOLVE
    assert fetch(host, desktop, "http://host.internal:8080") in (CURL_CANNOT_RESOLVE, CURL_CANNOT_CONNECT)
    listed = {(item["host"], item["allowed"]) for item in host.deskctl(f"connections {desktop}")["items"]}
    assert listed == {("site.test", True), ("other.test", False), ("host.internal", False)}


@contextmanager
def download_in_flight(host, desktop):
    """Half of a file has been sent when the block begins, and the file must be whole after it."""
    host.shell(
        desktop, f"cd; rm -f held status; (set +e; curl -so held {SITE}/held; echo $? >status) >/dev/null 2>&1 &"
    )
    host.shell(desktop, "cd; until [ -s held ] || [ -s status ]; do sleep 0.1; done")
    yield
    assert fetch(host, desktop, f"{SITE}/release") == "hello"
    downloaded = host.shell(desktop, "cd; until [ -s status ]; do sleep 0.1; done; cat status; sha256sum <held")
    assert downloaded.split() == ["0", hashlib.sha256(HALF * 2).hexdigest(), "-"]


def gateway_pids(host):
    return {*host.attempt("pgrep --uid deskd-gateway").stdout.split()} - {host.unit("MainPID", "deskd-gateway")}


def check_gateways_are_unprivileged(host):
    service_pid = host.unit("MainPID", "deskd-gateway")
    service = host.process_status(service_pid)
    assert int(service["CapPrm"][0], 16) == 0
    pids = gateway_pids(host)
    namespaces = {host.run(f"readlink /proc/{pid}/ns/user") for pid in {service_pid, *pids}}
    assert len(namespaces) == len(pids) + 1 >= 2, "each has a user namespace, beyond which a capability means nothing"
    for status in map(host.process_status, pids):
        assert "0" not in status["Uid"] + status["Gid"] + status["Groups"]
        assert int(status["CapPrm"][0], 16) == CAP_NET_BIND_SERVICE
        assert int(status["Seccomp_filters"][0]) > int(service["Seccomp_filters"][0]), "its own, besides the unit's"
