"""What stands between deskd and a browser on another machine. Each is set up as docs/proxy.md says."""

import os
import re
import socket
import ssl
import subprocess
from contextlib import contextmanager

from harness import REPO

NGINX = REPO / "build/nginx/usr/sbin/nginx"
MANUAL = (REPO / "docs/proxy.md").read_text()


def make_certificate(folder):
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=deskd"
    files = ["-out", folder / "chain.pem", "-keyout", folder / "key.pem"]
    subprocess.run([*make.split(), "-addext", "subjectAltName=IP:127.0.0.1", *files], check=True, capture_output=True)


def trust(daemon):
    return ssl.create_default_context(cafile=daemon.root / "chain.pem")


def example(language, replacements):
    """The manual's last block in that language."""
    text = re.findall(f"```{language}\n(.*?)```", MANUAL, re.DOTALL)[-1]
    for old, new in replacements.items():
        assert old in text, old
        text = text.replace(old, new)
    return text


def listener_of(daemon):
    return re.findall(r"listening on (https?://\S+)", daemon.log.read_text())[-1]


@contextmanager
def plain(daemon):
    """Like the others, it starts the daemon and yields the URL at which clients reach it."""
    daemon.configure("[api]\nlisten = 127.0.0.1:0\n")
    yield listener_of(daemon.start())


@contextmanager
def own_tls(daemon):
    make_certificate(daemon.root)
    daemon.configure("[api]\nlisten = 127.0.0.1:0\ntls_certificate = chain.pem\ntls_key = key.pem\n")
    yield listener_of(daemon.start())


@contextmanager
def nginx(daemon):
    """With TLS, HTTP/2 and a path prefix. Each needs the other's port, so nginx inherits a socket that is open."""
    make_certificate(daemon.root)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = f"127.0.0.1:{listener.getsockname()[1]}"
        daemon.configure(example("ini", {":7411": ":0", "example.org": address}))
        places = {"443": address, "/etc/ssl/example.org": str(daemon.root)}
        site = example("nginx", {**places, "http://127.0.0.1:7411": listener_of(daemon.start())})
        kinds = ("client_body", "proxy", "fastcgi", "scgi", "uwsgi")
        folders = "".join(f"{kind}_temp_path nginx-temp;" for kind in kinds)
        alone = "daemon off; pid nginx.pid; events {}"
        (daemon.root / "nginx.conf").write_text(f"{alone} http {{ access_log off; {folders} {site} }}")

        command = [NGINX, "-p", daemon.root, "-c", "nginx.conf"]
        environment = {**os.environ, "NGINX": f"{listener.fileno()};"}
        listener.setblocking(False)
        process = subprocess.Popen(command, env=environment, pass_fds=[listener.fileno()])
    try:
        yield f"https://{address}/desks"
    finally:
        process.terminate()
        process.wait()
