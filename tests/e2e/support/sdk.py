"""The Python package from the checkout, programs that use it, and a proxy that loses things."""

import os
import select
import socket
import socketserver
import subprocess
import sys
import textwrap
import threading
from contextlib import contextmanager

from harness import REPO

PACKAGE = REPO / "contrib/python"
sys.path.insert(0, str(PACKAGE))

import deskd  # noqa: E402


def connect(daemon, kind=deskd.Client, **options):
    return kind(**{"socket": daemon.socket, "workspace": daemon.workspace, "key": "", **options})


def environment(daemon, **more):
    ours = {"DESKD_SOCKET": str(daemon.socket), "DESKD_WORKSPACE": daemon.workspace or "", "DESKD_KEY": ""}
    return {**os.environ, **ours, "PYTHONPATH": str(PACKAGE), "PYTHONDONTWRITEBYTECODE": "1", **more}


@contextmanager
def program(daemon, source, **variables):
    """Runs Python source in a process of its own. Its stdin stays open, so `input()` waits."""
    source = "import os, signal, sys, time\n" + textwrap.dedent(source)
    # Under nohup or in the background, it would inherit ignored signals.
    command = ["env", "--default-signal", sys.executable, "-uc", source]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, env=environment(daemon, **variables), text=True, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def said(process):
    line = process.stdout.readline()
    assert line, process.stderr.read()
    return line.strip()


def ending(process):
    """Its exit status and its complaints."""
    return process.wait(120), process.stderr.read()


class Proxy(socketserver.ThreadingUnixStreamServer):
    """Passes bytes to and from the daemon. `faults` lists what befalls the next requests whose first line has a text.

    A fault is "lose request", "lose reply", "hold reply" (until the client hangs up), or bytes to answer with.
    """

    daemon_threads = True

    def __init__(self, daemon, path):
        super().__init__(str(path), None)
        self.target = str(daemon.socket)
        self.path = path
        self.faults = []
        self.requests = []
        self.clients = []
        self.holding = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()

    def count(self, text):
        return sum(text in line for line in self.requests)

    def cut(self):
        for client in list(self.clients):
            client.shutdown(socket.SHUT_RDWR)

    def _fault_for(self, data):
        line = data.split(b"\r\n")[0].decode(errors="replace")
        if not line.endswith("HTTP/1.1"):
            return None
        self.requests.append(line)
        return self.faults.pop(0)[1] if self.faults and self.faults[0][0] in line else None

    def finish_request(self, client, address):
        self.clients.append(client)
        try:
            with socket.socket(socket.AF_UNIX) as upstream:
                upstream.connect(self.target)
                self._relay(client, upstream)
        except ConnectionError:
            pass
        finally:
            self.clients.remove(client)

    def _relay(self, client, upstream):
        fault = None
        while True:
            source = select.select([client, upstream], [], [])[0][0]
            data = source.recv(1 << 16)
            if source is client:
                fault = self._fault_for(data) or fault
            if not data or fault == "lose request" or (source is upstream and fault == "lose reply"):
                return
            if isinstance(fault, bytes):
                client.sendall(fault)
                while client.recv(1 << 16):
                    pass
            elif source is upstream and fault == "hold reply":
                self.holding.set()
            else:
                (upstream if source is client else client).sendall(data)
