"""An internet of the test's own, and a host whose only link leads there. Neither has a route to anything else."""

import shlex
import socketserver
import ssl
import subprocess
import tempfile
import threading
from contextlib import ExitStack, contextmanager
from pathlib import Path

import servers
from harness import daemon_in_private_folder
from namespaces import Namespace

# The ranges that are kept for examples are not public to deskd, so these are borrowed from those that are.
HOST, SITE, OTHER_SITE, RESOLVER, OTHER_RESOLVER, PROXY = (f"11.0.0.{last}" for last in (1, 10, 20, 53, 54, 80))
HOST_IPV6, SITE_IPV6, SILENT_IPV6 = (f"2a00::{last}" for last in (1, 10, 99))
LISTED, UNLISTED = "10.20.0.10", "10.30.0.10"
# Every address of the internet has all of these, and those of the host have the last two.
RAW_PORT, PROXY_PORT, LISTED_PORT, UNLISTED_PORT = 7000, 3128, 8080, 8081
CLOSED_PORT = 7001

PRIVATE = f"127.0.0.1:{LISTED_PORT} 10.20.0.0/16"
NAMES = {
    **dict.fromkeys(("a.test", "b.test", "xa.test", "a.test.b.test", "wild.test", "*.wild.test"), [SITE]),
    **dict.fromkeys(("marker.denied.test", "deb.debian.org", "pypi.org"), [SITE]),
    "other.test": [OTHER_SITE],
    "listed.test": [LISTED],
    "unlisted.test": [UNLISTED],
    "host.test": [HOST],
    "loopback.test": ["127.0.0.1"],
    "proxy.test": [PROXY],
}


def make_certificates(folder):
    """Returns a server's settings, with a certificate from the authority in ca.pem."""
    new = "openssl req -x509 -days 2 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
    names = ",".join(f"DNS:{name}" for name in NAMES)
    for options in (
        "-subj /CN=authority -keyout ca.key -out ca.pem -addext keyUsage=keyCertSign",
        "-subj /CN=sites -keyout sites.key -out sites.pem -CA ca.pem -CAkey ca.key"
        f" -addext basicConstraints=CA:FALSE -addext subjectAltName={names}",
    ):
        subprocess.run(f"{new} {options}".split(), cwd=folder, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "sites.pem", folder / "sites.key")
    return context


class Internet:
    def __init__(self, stack):
        self.stack = stack
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        self.files = self.folder / "files"
        self.files.mkdir()
        self.tls = make_certificates(self.folder)
        self.authority = (self.folder / "ca.pem").read_bytes()
        self.hurry = threading.Event()
        self.forget()
        self.host, self.outside = Namespace(), Namespace()
        stack.callback(self.host.close)
        stack.callback(self.outside.close)
        self._link()
        self._start_servers()

    def forget(self):
        self.names = dict(NAMES)
        self.questions = []  # the resolver's address, and the name
        self.visits = []
        self.hurry.clear()  # slow downloads are slow until this is set

    def _link(self):
        self.host.ip(f"link add name wire type veth peer name wire netns {self.outside.path}")
        for namespace, ipv4, ipv6 in (
            (self.host, (HOST, "10.20.0.1", "10.30.0.1"), HOST_IPV6),
            (self.outside, (SITE, OTHER_SITE, RESOLVER, OTHER_RESOLVER, PROXY, LISTED, UNLISTED), SITE_IPV6),
        ):
            additions = [f"address add {address}/24 dev wire" for address in ipv4]
            namespace.ip(*additions, f"address add {ipv6}/64 dev wire nodad", "link set wire up")

    def _start_servers(self):
        for address in (RESOLVER, OTHER_RESOLVER):
            self.serve(self.outside, socketserver.UDPServer, address, 53, servers.Question)
        for port in (80, 443, LISTED_PORT, UNLISTED_PORT):
            self.serve(self.outside, servers.Server, "0.0.0.0", port, servers.Web)
        for port in (LISTED_PORT, UNLISTED_PORT):
            self.serve(self.host, servers.Server, "0.0.0.0", port, servers.Web)
        self.serve(self.outside, servers.Server, "0.0.0.0", RAW_PORT, servers.Raw)
        self.serve(self.outside, servers.Server, PROXY, PROXY_PORT, servers.Proxy)
        self.serve(self.outside, servers.Ipv6Server, SITE_IPV6, LISTED_PORT, servers.Web)

    def serve(self, namespace, kind, address, port, handler):
        server = self.stack.enter_context(namespace.call(kind, (address, port), handler))
        server.internet = self
        # The threads that it starts are in the namespace too, so the proxy dials from there.
        namespace.call(lambda: threading.Thread(target=server.serve_forever, args=[0.1], daemon=True).start())
        self.stack.callback(server.shutdown)

    def asked(self):
        return {name for _, name in self.questions}

    def visited(self):
        return {(visit.address, visit.port) for visit in self.visits}

    def requests(self):
        return [request for visit in self.visits for request in visit.requests]


@contextmanager
def own_internet():
    with ExitStack() as stack:
        yield Internet(stack)


def network_section(**settings):
    return "[network]\n" + "".join(f"{name} = {value}\n" for name, value in {"private": PRIVATE, **settings}.items())


@contextmanager
def daemon_on(internet):
    """An unstarted daemon on the internet's host, whose /etc/resolv.conf names the internet's resolver."""
    resolver_file = internet.folder / "resolv.conf"
    resolver_file.write_text(f"nameserver {RESOLVER}\nsearch wild.test\n")
    resolver_file.chmod(0o644)
    script = f'mount --bind {shlex.quote(str(resolver_file))} /etc/resolv.conf && exec "$@"'
    with daemon_in_private_folder() as daemon:
        daemon.wrapper = ["nsenter", f"--net={internet.host.path}", "unshare", "--mount", "sh", "-c", script, "-"]
        daemon.configure(network_section())
        yield daemon
