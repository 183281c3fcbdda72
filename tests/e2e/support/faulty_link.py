"""A bad network between a browser and deskd: a proxy on the loopback that delays, loses and holds what it carries.

with FaultyLink(url) as link:
    browser.get(link.url)
    fault = link.fail("POST /v1/keys", Fault.LOSE_ANSWER)
    ...
    wait_until(lambda: fault.hits, "the answer is lost")
"""

import contextlib
import enum
import math
import re
import socket
import socketserver
import threading
import time
from dataclasses import dataclass
from urllib.parse import urlsplit

ALWAYS = math.inf


class Fault(enum.Enum):
    LOSE_REQUEST = "deskd never gets the request, and the connection closes"
    LOSE_ANSWER = "deskd does the work, and the connection closes"
    HOLD_REQUEST = "deskd gets the request at `mend`, even if the client has given up by then"
    HOLD_ANSWER = "deskd does the work, and the client hears nothing until `mend`"
    BAD_GATEWAY = "deskd never gets the request, and the client gets a proxy's error page"


@dataclass
class Rule:
    pattern: str
    fault: Fault
    times: float
    hits: int = 0


class Exchange(socketserver.StreamRequestHandler):
    """One request to a connection, since a browser silently repeats a request that fails on a reused one."""

    def handle(self):
        with contextlib.suppress(OSError):
            if request := self.read_request():
                self.carry(request)

    def read_request(self):
        lines = []
        while (line := self.rfile.readline()).strip():
            if not line.lower().startswith(b"connection:"):
                lines.append(line)
        head = b"".join(lines)
        length = re.search(rb"(?im)^content-length: *(\d+)", head)
        return head and head + b"Connection: close\r\n\r\n" + self.rfile.read(int(length[1]) if length else 0)

    def carry(self, request):
        link = self.server
        fault, mended = link.choose_fault(request)
        time.sleep(link.delay / 2)
        if fault is Fault.BAD_GATEWAY:
            self.wfile.write(b"HTTP/1.0 502 Bad Gateway\r\nContent-Type: text/html\r\n\r\n<h1>Bad Gateway</h1>")
        if fault in (Fault.LOSE_REQUEST, Fault.BAD_GATEWAY):
            return
        if fault is Fault.HOLD_REQUEST:
            mended.wait()
        with socket.create_connection(link.target) as upstream:
            upstream.sendall(request)
            if fault is None:
                threading.Thread(target=self.pass_on_hang_up, args=[upstream], daemon=True).start()
            answer = upstream.recv(1 << 16)
            link.answered.append((request, answer))
            time.sleep(link.delay / 2)
            if fault is Fault.HOLD_ANSWER:
                mended.wait()
            while answer and fault is not Fault.LOSE_ANSWER:
                self.wfile.write(answer)
                answer = upstream.recv(1 << 16)

    def pass_on_hang_up(self, upstream):
        with contextlib.suppress(OSError):
            self.connection.recv(1)
        with contextlib.suppress(OSError):
            upstream.shutdown(socket.SHUT_RDWR)


class FaultyLink(socketserver.ThreadingTCPServer):
    """Stands before the plain HTTP server of `url`. Its own `url` is the same address by way of the link."""

    daemon_threads = True
    request_queue_size = 64

    def __init__(self, url):
        super().__init__(("127.0.0.1", 0), Exchange)
        self.target = (urlsplit(url).hostname, urlsplit(url).port)
        self.url = self.reroute(url)
        self.delay = 0  # seconds that are added to each round trip
        self.answered = []  # each request that deskd has answered, with the first bytes of that answer
        self._rules = []
        self._mended = threading.Event()
        self._lock = threading.Lock()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.02]).start()
        return self

    def __exit__(self, *_):
        self.mend()
        self.shutdown()
        self.server_close()

    def reroute(self, url):
        return urlsplit(url)._replace(netloc=f"127.0.0.1:{self.server_address[1]}").geturl()

    def fail(self, pattern, fault, times=1):
        """Applies `fault` to the next requests in whose text, from the method to the body, `pattern` is found."""
        rule = Rule(pattern, fault, times)
        with self._lock:
            self._rules.append(rule)
        return rule

    def mend(self):
        """Ends every fault, and lets go of what was held."""
        with self._lock:
            self._rules.clear()
            self._mended.set()
            self._mended = threading.Event()

    def choose_fault(self, request):
        with self._lock:
            for rule in self._rules:
                if rule.hits < rule.times and re.search(rule.pattern, request.decode(errors="replace"), re.DOTALL):
                    rule.hits += 1
                    return rule.fault, self._mended
            return None, self._mended
