"""Enough of deskd's agent protocol to give the baseline's guests the same refresh and commands as deskd's."""

import json
import secrets
import socket
import struct
import time
from pathlib import Path
from typing import Any

from .processes import BenchError

MARK, ESCAPE = b"\xf8", b"\xf9"
HEADER = struct.Struct("<QIBBI")
HELLO, WELCOME, CALL, DATA, END = 1, 2, 6, 7, 10


class Agent:
    def __init__(self, path: Path) -> None:
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.connect(str(path))
        self.session = secrets.randbits(64) | 1
        self.calls = 0
        self.received = b""
        # A port drops what arrives before the agent listens.
        self.socket.settimeout(0.02)
        deadline = time.monotonic() + 600
        while not self._greet():
            if time.monotonic() > deadline:
                raise BenchError("the baseline's guest does not answer")
        self.socket.settimeout(600)

    def _greet(self) -> bool:
        try:
            self._send(HELLO, b'{"version": 1}')
            while self._receive()[0] != WELCOME:
                pass
        except TimeoutError:
            return False
        return True

    def _send(self, kind: int, payload: bytes) -> None:
        frame = HEADER.pack(self.session, self.calls, kind, 0, len(payload)) + payload
        self.socket.sendall(MARK + frame.replace(ESCAPE, b"\xf9\xd9").replace(MARK, b"\xf9\xd8"))

    def _receive(self) -> tuple[int, bytes]:
        while True:
            escaped, mark, rest = self.received.partition(MARK)[2].partition(MARK)
            frame = escaped.replace(b"\xf9\xd8", MARK).replace(b"\xf9\xd9", ESCAPE)
            session, _, kind, _, size = HEADER.unpack_from(frame.ljust(HEADER.size, b"\xff"))
            whole = len(frame) == HEADER.size + size and not escaped.endswith(ESCAPE)
            if whole or mark:
                self.received = mark + rest
                if whole and session == self.session:
                    return kind, frame[HEADER.size :]
            elif more := self.socket.recv(1 << 16):
                self.received += more
            else:
                raise BenchError("the baseline's guest has stopped")

    def call(self, verb: str, **request: object) -> tuple[Any, bytes]:
        """Returns the result, and the output, which must fit one window."""
        self.calls += 1
        self._send(CALL, json.dumps({"verb": verb, "sent_at_ms": int(time.time() * 1000), **request}).encode())
        output = b""
        while True:
            kind, payload = self._receive()
            if kind == DATA:
                output += payload
            elif kind == END:
                result = json.loads(payload)
                if "error" in result:
                    raise BenchError(f"{verb} failed in the baseline's guest: {result['error']}")
                return result, output

    def refresh(self, hostname: str) -> None:
        self.call("refresh", hostname=hostname, machine_id=secrets.token_hex(16), seed=secrets.token_hex(32))

    def run(self, *argv: str, user: str | None = None) -> str:
        return self.output(*argv, user=user).decode()

    def output(self, *argv: str, user: str | None = None) -> bytes:
        result, output = self.call(
            "exec", argv=argv, env=[], user=user, input_size=0, timeout_ms=600_000, background=False
        )
        if result["code"] != 0:
            raise BenchError(f"{argv} failed in the baseline's guest: {output.decode(errors='replace')}")
        return output
