"""Runs in a desktop, and calls its own functions for a test. Starting a program for each would take far longer.

A request is a line of JSON with a function's name and arguments. In both directions, bytes are text in Latin-1."""

import contextlib
import json
import random
import socket
import socketserver
import ssl
import threading
import time
import zlib

PORT = 9000
PATIENCE_SECONDS = 120
PATTERN_BYTES = 100_000
PATTERN = random.Random(0).randbytes(PATTERN_BYTES)

kept = {}  # connections, by the test's name for them
background = {}


def blocks(size, step=PATTERN_BYTES):
    for at in range(0, size, step):
        yield PATTERN[at % PATTERN_BYTES :][: min(step, size - at)]


def dial(host, port, line=None):
    connection = socket.create_connection((host, port), PATIENCE_SECONDS)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    if line:
        connection.sendall(f"{line}\n".encode())
    return connection


def receive(connection):
    if data := connection.recv(1 << 16):
        return data
    raise EOFError


def request_for(site):
    return f"GET / HTTP/1.1\r\nHost: {site}\r\n\r\n" if site else "GET / HTTP/1.0\r\n\r\n"


def page_in(response):
    return response.decode().partition("\r\n\r\n")[2]


def lookup(name):
    [(*_, (address, _))] = socket.getaddrinfo(name, None, type=socket.SOCK_STREAM)
    return address


def look_up_many(pattern, count):
    """Returns how many were answered."""
    return sum(bool(socket.gethostbyname(pattern.format(number))) for number in range(count))


def connect(host, port, seconds=PATIENCE_SECONDS):
    socket.create_connection((host, port), seconds).close()


def fetch(host, port=80, site=""):
    """The Host is `host`, unless `site` is another or None."""
    with dial(host, port) as connection:
        connection.sendall(request_for(host if site == "" else site).encode())
        return page_in(receive(connection))


def fetch_securely(host, site="", in_two_packets=False):
    site = host if site == "" else site
    context = ssl.create_default_context(cafile="/tmp/ca.pem")
    context.check_hostname = site is not None
    incoming, outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
    tls = context.wrap_bio(incoming, outgoing, server_hostname=site)

    def persist(step):
        while True:
            with contextlib.suppress(ssl.SSLWantReadError):
                return step()
            connection.sendall(outgoing.read())
            incoming.write(receive(connection))

    with dial(host, 443) as connection:
        if in_two_packets:
            with contextlib.suppress(ssl.SSLWantReadError):
                tls.do_handshake()
            connection.sendall(outgoing.read(60))  # which ends before the name
            time.sleep(0.2)
        persist(tls.do_handshake)
        tls.write(request_for(site).encode())
        return page_in(persist(tls.read))


def keep(name, host, port):
    kept[name] = dial(host, port)


def say(name, text):
    """Returns the answer on a connection that is kept."""
    kept[name].sendall(text.encode("latin-1"))
    return receive(kept[name]).decode("latin-1")


def datagram(host, port):
    with socket.socket(type=socket.SOCK_DGRAM) as connection:
        connection.settimeout(5)
        connection.connect((host, port))
        connection.send(b"hello")
        connection.recv(100)


def ping(host):
    with socket.socket(type=socket.SOCK_RAW, proto=socket.IPPROTO_ICMP) as connection:
        connection.settimeout(5)
        connection.sendto(b"\x08\0\xf7\xff\0\0\0\0", (host, 0))
        if connection.recv(1000)[20] == 3:  # the type "destination unreachable"
            raise ConnectionRefusedError


def download(host, port, line, stop_sending=False):
    """Returns the size and the checksum."""
    background["bytes"] = checksum = 0
    with dial(host, port, line) as connection:
        if stop_sending:
            connection.shutdown(socket.SHUT_WR)
        while data := connection.recv(1 << 18):
            background["bytes"] += len(data)
            checksum = zlib.crc32(data, checksum)
    return background["bytes"], checksum


def upload(host, port, size):
    """Returns the checksum of what the server got."""
    with dial(host, port, "receive") as connection:
        for block in blocks(size):
            connection.sendall(block)
        connection.shutdown(socket.SHUT_WR)
        return int(receive(connection))


def connect_in_turn(host, port, lines):
    """Returns how many were answered."""
    address, answered = lookup(host), 0
    for line in lines:
        with dial(address, port, line) as connection:
            answered += receive(connection) == b"ready\n"
    return answered


def connect_until_refused(host, port, most):
    """Keeps them, by their numbers, and returns how many there are."""
    address = lookup(host)
    for number in range(most):
        try:
            keep(number, address, port)
        except ConnectionRefusedError:
            return number
    return most


def keep_requests(host, numbers, text):
    """Sends `text` on each of so many new connections to port 80."""
    address = lookup(host)
    for number in range(*numbers):
        keep(number, address, 80)
        kept[number].sendall(text.encode())


def close_kept():
    while kept:
        kept.popitem()[1].close()


def knock(host, port):
    """Connects again and again, until `finish`."""
    while not background["stop"].wait(0.2):
        with contextlib.suppress(OSError):
            connect(host, port, 0.5)


def attempt(name, *arguments):
    began, value, error = time.monotonic(), None, None
    try:
        value = globals()[name](*arguments)
    except Exception as failure:
        error = type(failure).__name__
    return {"value": value, "error": error, "seconds": time.monotonic() - began, "ended_at": time.time()}


def begin(*call):
    thread = threading.Thread(target=lambda: background.update(outcome=attempt(*call)))
    background.update(bytes=0, stop=threading.Event(), thread=thread)
    thread.start()


def progress():
    return background["bytes"]


def finish():
    """Returns the outcome of what `begin` began."""
    background["stop"].set()
    background["thread"].join()
    return background["outcome"]


class Handler(socketserver.StreamRequestHandler):
    def handle(self):
        if line := self.rfile.readline():
            self.wfile.write(json.dumps(attempt(*json.loads(line))).encode() + b"\n")


if __name__ == "__main__":
    socketserver.TCPServer(("127.0.0.1", PORT), Handler).serve_forever()
