"""A client in a process of its own, which times GETs until its input closes: probe.py SOCKET REQUEST."""

import os
import select
import socket
import sys
import time

EVERY_SECONDS = 0.005


def time_request(connection: socket.socket, request: bytes) -> float:
    """Milliseconds until the whole of a JSON answer has come."""
    started = time.perf_counter()
    connection.sendall(request)
    response = b""
    while not response.rstrip().endswith(b"}"):
        response += connection.recv(1 << 16) or sys.exit("deskd hung up")
    elapsed = time.perf_counter() - started
    if not response.startswith(b"HTTP/1.1 200"):
        sys.exit(response.decode())
    return 1000 * elapsed


def main() -> None:
    # So that the client's own wait for a core is not taken for the daemon's.
    os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(1))
    connection = socket.socket(socket.AF_UNIX)
    connection.connect(sys.argv[1])
    samples = []
    print("ready", flush=True)
    while not select.select([sys.stdin], [], [], EVERY_SECONDS)[0]:
        samples.append(time_request(connection, sys.argv[2].encode()))
    print(*samples)


if __name__ == "__main__":
    main()
