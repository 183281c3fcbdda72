"""Runs in a guest, and prints the milliseconds of one measure: network_client.py ADDRESS PORT MEASURE BYTES."""

import socket
import statistics
import sys
import time

BLOCK_BYTES = 1 << 20
FIRST_BYTES = 50


def send(connection: socket.socket, size: int, block: bytearray) -> None:
    for at in range(0, size, len(block)):
        connection.sendall(memoryview(block)[: size - at])


def receive(connection: socket.socket, size: int, block: bytearray) -> None:
    while size > 0:
        if not (count := connection.recv_into(block)):
            raise ConnectionError(f"the connection ended {size} bytes early")
        size -= count


def exchange(server: tuple[str, int], size_out: int, size_in: int, block: bytearray) -> float:
    with socket.socket() as connection:
        started = time.perf_counter()
        connection.connect(server)
        connection.sendall(b"%15d %15d " % (size_out, size_in))
        send(connection, size_out, block)
        receive(connection, size_in, block)
        return 1000 * (time.perf_counter() - started)


def main() -> None:
    address, port, measure, size = sys.argv[1:]
    sizes = {"download": [(0, int(size))], "upload": [(int(size), 1)], "first_byte": [(0, 1)] * FIRST_BYTES}[measure]
    block = bytearray(b"x" * BLOCK_BYTES)
    print(statistics.median(exchange((address, int(port)), *each, block) for each in sizes))


if __name__ == "__main__":
    main()
