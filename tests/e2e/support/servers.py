"""The servers of a test's internet. Each writes down there what it is asked."""

import contextlib
import http.server
import ipaddress
import select
import socket
import socketserver
import struct
import zlib
from dataclasses import dataclass, field

from visitor_program import blocks

TYPE_A, TYPE_AAAA, NO_SUCH_NAME = 1, 28, 3
COLOURS = {"/green": (0, 200, 0), "/blue": (0, 0, 200), "/red": (200, 0, 0)}


class Question(socketserver.BaseRequestHandler):
    def handle(self):
        query, reply = self.request
        internet = self.server.internet
        labels, at = [], 12
        while size := query[at]:
            labels.append(query[at + 1 : at + 1 + size].decode().lower())
            at += 1 + size
        name, kind = ".".join(labels), int.from_bytes(query[at + 1 : at + 3])
        internet.questions.append((self.server.server_address[0], name))

        known = internet.names.get(name) or internet.names.get(".".join(["*", *labels[-2:]]))
        addresses = [ipaddress.ip_address(text).packed for text in known or []]
        records = [
            struct.pack("!HHHIH", 0xC00C, kind, 1, 0, len(address)) + address
            for address in addresses
            if len(address) == {TYPE_A: 4, TYPE_AAAA: 16}.get(kind)
        ]
        header = query[:2] + struct.pack("!5H", 0x8180 | (0 if known else NO_SUCH_NAME), 1, len(records), 0, 0)
        reply.sendto(header + query[12 : at + 5] + b"".join(records), self.client_address)


@dataclass
class Visit:
    """One connection."""

    address: str
    port: int
    has_spoken: bool = False
    is_open: bool = True
    requests: list = field(default_factory=list)
    # Only the raw server counts these.
    received: int = 0
    sent: int = 0


class Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 1024

    def finish_request(self, connection, peer):
        visit = Visit(*connection.getsockname()[:2])
        self.internet.visits.append(visit)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with contextlib.suppress(OSError):
            visit.has_spoken = bool(connection.recv(1, socket.MSG_PEEK))
            with self.internet.tls.wrap_socket(connection, True) if visit.port == 443 else connection as stream:
                self.RequestHandlerClass(stream, visit, self.internet)
        visit.is_open = False


class Ipv6Server(Server):
    address_family = socket.AF_INET6


def echo(reader, connection):
    while data := reader.read1(1 << 16):
        connection.sendall(data)


class Web(http.server.SimpleHTTPRequestHandler):
    """Serves the internet's files and a page for each colour. At / it says which site was asked for, and where."""

    protocol_version = "HTTP/1.1"

    def __init__(self, connection, visit, internet):
        self.visit = visit
        super().__init__(connection, None, None, directory=internet.files)

    def log_message(self, *arguments):
        pass

    def answer(self, text):
        self.wfile.write(
            f"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nContent-Length: {len(text)}\r\n\r\n{text}".encode()
        )

    def do_GET(self):
        site = self.headers["Host"]
        self.visit.requests.append(f"{site}{self.path}")
        if self.path == "/":
            self.answer(f"{site} at {self.visit.address}")
        elif self.path in COLOURS:
            links = "".join(f"<a href={path} style='display: block; height: 100px'>{path}</a>" for path in COLOURS)
            style = f"background: rgb{COLOURS[self.path]}; font-size: 40px"
            self.answer(f"<!doctype html><title>{self.path} at {site}</title><body style='{style}'>{links}")
        elif self.path == "/socket":
            self.wfile.write(b"HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
            echo(self.rfile, self.connection)
        else:
            super().do_GET()


class Raw:
    """Reads a line that names one of its methods, and a size for those that take one."""

    def __init__(self, connection, visit, internet):
        self.connection, self.visit, self.internet = connection, visit, internet
        with connection.makefile("rb") as self.reader:
            line = self.reader.readline()
            visit.received += len(line)
            if line:
                name, *size = line.decode().split()
                getattr(self, name)(*map(int, size))

    def write(self, data):
        self.connection.sendall(data)
        self.visit.sent += len(data)

    def read_all(self):
        checksum = 0
        while data := self.reader.read1(1 << 16):
            self.visit.received += len(data)
            checksum = zlib.crc32(data, checksum)
        return checksum

    def echo(self):
        self.write(b"ready\n")
        echo(self.reader, self.connection)

    def never_close(self):
        self.echo()
        watch = select.poll()
        watch.register(self.connection, select.POLLERR)
        watch.poll()

    def send(self, size):
        for block in blocks(size):
            self.write(block)

    def send_slowly(self, size):
        for block in blocks(size, 500):
            self.write(block)
            self.internet.hurry.wait(0.05)

    def send_after_the_end(self, size):
        self.read_all()
        self.send(size)

    def receive(self):
        self.write(b"%d\n" % self.read_all())


class Proxy(http.server.BaseHTTPRequestHandler):
    """Wants the user "desk" with the password "secret". It knows the internet's names without asking the resolver."""

    def __init__(self, connection, visit, internet):
        self.visit, self.internet = visit, internet
        super().__init__(connection, None, None)

    def log_message(self, *arguments):
        pass

    def do_CONNECT(self):
        self.visit.requests.append(f"CONNECT {self.path}")
        host, _, port = self.path.rpartition(":")
        if self.headers["Proxy-Authorization"] != "Basic ZGVzazpzZWNyZXQ=":
            self.send_error(407)
            return
        with socket.socket() as target:
            target.connect((str(ipaddress.ip_address(self.internet.names.get(host, [host])[0])), int(port)))
            self.wfile.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
            other = {target: self.connection, self.connection: target}
            while data := (source := select.select(other, [], [])[0][0]).recv(1 << 16):
                other[source].sendall(data)
