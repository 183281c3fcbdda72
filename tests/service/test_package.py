import pytest
from host import next_version, wait_until
from network import ALLOW_SITE, download_in_flight, fetch, gateway_pids, serve_site
from roots import call


def test_lintian_has_no_complaint(package):
    assert call("lintian", "--allow-root", "--fail-on=error,warning", package) == ""


def test_installing_is_the_only_step(host):
    assert host.run("systemctl is-enabled deskd.service deskd.socket deskd-gateway.socket").split() == ["enabled"] * 3
    assert host.unit("ActiveState") == "active"
    report = host.deskctl("doctor")
    assert report["ok"]
    assert {"tun device", "namespaces", "gateway"} <= {item["check"] for item in report["items"] if not item["fix"]}
    host.run("cd /usr/share/man; ls man1/deskctl.1.gz man5/deskd.conf.5.gz man8/deskd.8.gz")


def test_the_installed_builder_finds_its_parts(host):
    result = host.attempt("deskctl image build other --minimal --mirror http://127.0.0.1:1/debian")
    assert result.returncode == 1
    assert "this step failed" in result.stderr and "Installing Debian packages" in result.stderr


def test_the_commented_config_states_the_defaults(host):
    before = host.deskctl("status")
    host.run(r"sed -i '/^# Examples/,$d; s/^#\([a-z[]\)/\1/' /etc/deskd/deskd.conf; systemctl reload deskd")
    assert "\nmax_desktops = " in host.run("cat /etc/deskd/deskd.conf")
    assert host.deskctl("status") == before


def complete(host, line):
    words = " ".join(f"'{word}'" for word in line.split(" "))
    return host.run(
        f"set +e; . /usr/share/bash-completion/completions/deskctl; COMP_WORDS=(deskctl {words}); "
        'COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _deskctl deskctl "${COMP_WORDS[-1]}"; echo "${COMPREPLY[@]}"'
    ).split()


@pytest.mark.parametrize(
    ("line", "offers"),
    [
        ("relo", ["reload"]),
        ("--socket /run/deskd.sock --json imag", ["image", "images"]),
        ("image b", ["build"]),
        ("fork --cou", ["--count"]),
        ("fork -n 3 de", ["default"]),
        ("fork default de", []),
        ("fork --allow a.test : 8080 --label a = b de", ["default"]),
        ("create --image d", ["default"]),
        ("image build --accel k", ["kvm"]),
        ("image delete ", ["default"]),
        ("workspace suspend d", ["default"]),
        ("exec d-1 -- --", []),
    ],
)
def test_completion_follows_the_help(container, line, offers):
    assert complete(container, line) == offers


def test_an_upgrade_keeps_desktops_their_network_the_socket_and_the_config(host, package, tmp_path):
    host.configure(max_desktops=7)
    serve_site(host)
    desktop = host.create_marked("upgrade", ALLOW_SITE)
    gateways = host.unit("MainPID", "deskd-gateway")
    daemon, socket = host.unit("MainPID"), host.unit("InvocationID", "deskd.socket")
    with download_in_flight(host, desktop):
        host.install(next_version(package, tmp_path))
    assert host.unit("MainPID", "deskd-gateway") not in (gateways, "0"), "later gateways are of the new release"
    assert host.unit("MainPID") not in (daemon, "0")
    assert host.unit("InvocationID", "deskd.socket") == socket
    assert host.deskctl("status")["capacity"] == {"live": 1, "max": 7}
    [copy] = host.fork(desktop)
    assert host.has_mark(copy, "upgrade")
    assert fetch(host, copy) == "hello"


def test_purging_ends_desktops_and_keeps_the_data(host, package):
    desktop = host.create_marked("purge")
    state = host.run(f"deskctl save {desktop}")
    host.stop_deskd_and_pass_deadlines()
    host.run("dpkg --purge deskd")
    wait_until(lambda: not host.qemu_pids(), "every QEMU has ended")
    wait_until(lambda: not gateway_pids(host), "every gateway has ended")
    host.run("test ! -e /run/deskd-gateway.sock")
    host.run("test ! -e /run/deskd.sock; ! grep -r deskd /etc/apparmor.d/local /etc/apparmor.d/abstractions")

    host.install(package)
    assert host.closed_reason(desktop) == "failed: QEMU ended while deskd was down"
    assert host.has_mark(host.fork(state)[0], "purge")
