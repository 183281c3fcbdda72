"""Network namespaces that have no name, and so end with the last process or socket that is in them."""

import ctypes
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

CLONE_NEWNET = 0x40000000


class Namespace:
    def __init__(self):
        # A socket belongs to the namespace of the thread that made it, so one thread lives there.
        self.thread = ThreadPoolExecutor(1)
        self.path = self.call(self._enter)
        self.ip("link set lo up")

    @staticmethod
    def _enter():
        libc = ctypes.CDLL(None, use_errno=True)
        assert libc.unshare(CLONE_NEWNET) == 0, os.strerror(ctypes.get_errno())
        return f"/proc/{os.readlink('/proc/thread-self')}/ns/net"

    def call(self, function, *arguments):
        return self.thread.submit(function, *arguments).result()

    def ip(self, *commands):
        command = ["nsenter", f"--net={self.path}", "ip", "-batch", "-"]
        subprocess.run(command, input="\n".join(commands), text=True, check=True)

    def close(self):
        self.thread.shutdown()
