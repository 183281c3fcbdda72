"""Runs in the host under test: a web site on 127.0.0.1:8080, and a resolver that gives its address for any name."""

import socket
import threading
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer

LINE = b"0123456789abcde\n"
HALF = LINE * 65536
released = threading.Event()


class Site(BaseHTTPRequestHandler):
    def do_GET(self):
        """/held sends the second half of its answer only once /release has been asked for."""
        body = HALF * 2 if self.path == "/held" else b"hello"
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.path == "/release":
            released.set()
        self.wfile.write(body[: len(HALF)])
        if self.path == "/held":
            released.wait()
            released.clear()
            self.wfile.write(HALF)


def answer(query):
    question = query[12 : query.index(0, 12) + 5]
    wants_ipv4 = question.endswith(b"\0\1\0\1")
    record = b"\xc0\x0c\0\1\0\1\0\0\0\x3c\0\4\x7f\0\0\1" if wants_ipv4 else b""
    return query[:2] + bytes([0x81, 0x80, 0, 1, 0, wants_ipv4, 0, 0, 0, 0]) + question + record


def main():
    resolver = socket.socket(type=socket.SOCK_DGRAM)
    resolver.bind(("127.0.0.53", 53))
    threading.Thread(target=ThreadingTCPServer(("127.0.0.1", 8080), Site).serve_forever).start()
    while True:
        query, client = resolver.recvfrom(512)
        resolver.sendto(answer(query), client)


if __name__ == "__main__":
    main()
