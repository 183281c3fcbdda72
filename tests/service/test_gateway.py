from host import wait_until
from network import (
    ALLOW_SITE,
    check_gateways_are_unprivileged,
    check_only_the_site_is_reached,
    download_in_flight,
    fetch,
    gateway_pids,
    serve_site,
    wait_for_site,
)


def test_the_gateways_socket_admits_only_root(container):
    assert container.run("stat -c '%U %a' /run/deskd-gateway.sock") == "root 600"


def test_the_network_holds_through_a_fork_and_each_restart(host):
    # As early in a boot, the gateway starts before the file that names the resolver exists.
    host.run("rm -f /run/resolv.conf")
    desktop = host.run(f"deskctl create {ALLOW_SITE}")
    serve_site(host)
    check_only_the_site_is_reached(host, desktop)

    with download_in_flight(host, desktop):
        host.run("systemctl restart deskd deskd-gateway")
        service = host.unit("MainPID", "deskd-gateway")
        host.run(f"kill -KILL {service}")
        wait_until(lambda: host.unit("MainPID", "deskd-gateway") not in (service, "0"), "the service runs again")
        [copy] = host.fork(desktop)
    check_only_the_site_is_reached(host, copy)

    for end in ("kill -KILL {}", "systemctl kill deskd-gateway"):
        before = gateway_pids(host)
        host.run(end.format(" ".join(before)))
        wait_for_site(host, desktop)
        wait_for_site(host, copy)
        assert not before & gateway_pids(host)
    check_only_the_site_is_reached(host, copy)
    assert fetch(host, host.run(f"deskctl create {ALLOW_SITE}")) == "hello"
    check_gateways_are_unprivileged(host)


def test_without_the_gateways_service_only_a_network_is_refused(host):
    serve_site(host)
    host.run("systemctl stop deskd-gateway.socket deskd-gateway.service")
    try:
        host.attempt(f"kill {' '.join(gateway_pids(host))}")
        wait_until(lambda: not gateway_pids(host), "no spare has a gateway")
        assert "Start deskd-gateway.socket" in host.deskctl(f"create {ALLOW_SITE}")["message"]
        desktop = host.run("deskctl create")
        assert host.shell(desktop, "echo alive") == "alive"
    finally:
        host.run("systemctl start deskd-gateway.socket")
    wait_until(lambda: host.attempt(f"deskctl network {desktop} {ALLOW_SITE}").returncode == 0, "it has a gateway")
    assert fetch(host, desktop) == "hello"
