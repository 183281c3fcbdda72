"""Runs in a guest: `checksummed_writer.py memory|disk MIB` rewrites blocks as fast as it can and remembers their CRCs.

It prints a verdict on all of them to whoever reads the pipe /tmp/KIND.verdict. The disk is opened with O_DIRECT, so
that requests are in flight at a fork and what is read back comes from the disk.
"""

import mmap
import os
import random
import sys
import zlib

BLOCK = 256 * 1024
kind, count = sys.argv[1], int(sys.argv[2]) * 1024 * 1024 // BLOCK
noise = memoryview(os.urandom(2 * BLOCK))
sums = [0] * count
damaged = writes = 0

if kind == "memory":
    memory = memoryview(mmap.mmap(-1, count * BLOCK))

    def write(index, data):
        memory[index * BLOCK : (index + 1) * BLOCK] = data

    def read(index):
        return memory[index * BLOCK : (index + 1) * BLOCK]

else:
    disk = os.open("/var/tmp/blocks", os.O_RDWR | os.O_CREAT | os.O_DIRECT)
    aligned = mmap.mmap(-1, BLOCK)

    def write(index, data):
        aligned[:] = data
        os.pwrite(disk, aligned, index * BLOCK)

    def read(index):
        os.preadv(disk, [aligned], index * BLOCK)
        return aligned


offsets = [random.randrange(BLOCK) for _ in range(251)]
contents = [(noise[offset : offset + BLOCK], zlib.crc32(noise[offset : offset + BLOCK])) for offset in offsets]


def rewrite(index):
    data, sums[index] = random.choice(contents)
    write(index, data)


for index in range(count):
    rewrite(index)
os.mkfifo(f"/tmp/{kind}.verdict")

while True:
    # A block that was damaged must not be mended before it is seen.
    index = random.randrange(count)
    damaged += zlib.crc32(read(index)) != sums[index]
    rewrite(index)
    writes += 1
    try:
        asker = os.open(f"/tmp/{kind}.verdict", os.O_WRONLY | os.O_NONBLOCK)
    except OSError:
        continue
    os.unlink(f"/tmp/{kind}.verdict")
    os.mkfifo(f"/tmp/{kind}.verdict")
    damaged += sum(zlib.crc32(read(index)) != sums[index] for index in range(count))
    os.write(asker, f"{damaged} {writes}\n".encode())
    os.close(asker)
