"""Runs in the guest: serves a page and passes it questions. A question is a line to port 8001 with a number.

The page gets it on a WebSocket, and answers with the number, plus one, plus the clicks and keys that it has had. The
blue of its background is their count too.
"""

import base64
import hashlib
import re
import select
import socket

PAGE = b"""HTTP/1.0 200 OK\r\nContent-Type: text/html\r\n\r\n<!doctype html><title>Bench</title>
<body style="background: rgb(255 255 0)"><h1>A small page</h1><script>
let inputs = 0;
onclick = onkeydown = () => { document.body.style.background = `rgb(255 255 ${++inputs})`; };
const server = new WebSocket("ws://127.0.0.1:8000/");
server.onmessage = (question) => server.send(Number(question.data) + 1 + inputs);
</script>"""
ACCEPT = b"HTTP/1.1 101 \r\nUpgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Accept: %s\r\n\r\n"
WEBSOCKET_GUID = b"258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
TEXT_FRAME = 0x81


def await_page(browser: socket.socket) -> socket.socket:
    """A browser also opens connections on which it sends nothing."""
    clients: list[socket.socket] = []
    while True:
        [client, *_], _, _ = select.select([browser, *clients], [], [])
        if client is browser:
            clients.append(browser.accept()[0])
            continue
        clients.remove(client)
        request = client.recv(65536)
        if key := re.search(rb"Sec-WebSocket-Key: (\S+)", request):
            client.sendall(ACCEPT % base64.b64encode(hashlib.sha1(key[1] + WEBSOCKET_GUID).digest()))
            return client
        if request:
            client.sendall(PAGE)
        client.close()


def serve() -> None:
    browser, questions = (socket.create_server(("127.0.0.1", port)) for port in (8000, 8001))
    page = await_page(browser)
    while True:
        with questions.accept()[0] as asker:
            question = asker.recv(100)
            page.sendall(bytes([TEXT_FRAME, len(question)]) + question)
            frame = page.recv(100)
            asker.sendall(bytes(byte ^ frame[2 + at % 4] for at, byte in enumerate(frame[6:])) + b"\n")


if __name__ == "__main__":
    serve()
