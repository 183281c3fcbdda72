"""A desktop on the test's internet, in which visitor_program runs."""

import functools
import json
import zlib
from pathlib import Path
from typing import NamedTuple

import visitor_program
from harness import wait_until
from inside import Inside
from internet import RAW_PORT

PROGRAM = f"/dev/tcp/127.0.0.1/{visitor_program.PORT}"
NO_SUCH_NAME, REFUSED, RESET = "gaierror", "ConnectionRefusedError", "ConnectionResetError"
SLOW_BYTES = 3_000_000
LOOKUP_BYTES = 24 + 16  # the question for a.test, and one address


class Outcome(NamedTuple):
    value: object
    error: str | None
    seconds: float
    ended_at: float


def checksum(size):
    return zlib.crc32(b"".join(visitor_program.blocks(size)))


def allowing(*rules, deny=()):
    return {"allow": list(rules), **({"deny": list(deny)} if deny else {})}


class Visitor(Inside):
    """Has every function of visitor_program as a method, which must succeed."""

    def launch(self, internet):
        self.put("/tmp/ca.pem", internet.authority)
        self.put("/tmp/visitor.py", Path(visitor_program.__file__).read_bytes())
        self.shell(f"python3 /tmp/visitor.py &>/tmp/visitor.log & until : <{PROGRAM}; do sleep 0.2; done", user="root")
        return self

    def attempt(self, *call):
        command = f'exec 3<>{PROGRAM}; echo "$CALL" >&3; read -r answer <&3; echo "$answer"'
        return Outcome(**json.loads(self.shell(command, env={"CALL": json.dumps(call)}, timeout=150)))

    def succeed(self, *call):
        outcome = self.attempt(*call)
        assert outcome.error is None, (call, outcome, self.connections()[:3])
        return outcome.value

    def __getattr__(self, name):
        return functools.partial(self.succeed, getattr(visitor_program, name).__name__)

    def within(self, seconds, *call):
        """Returns the outcome. It has three tries: a timeout holds up every one, and a busy host only some."""
        outcomes = []
        while not outcomes or outcomes[-1].seconds >= seconds:
            assert len(outcomes) < 3, (call, outcomes)
            outcomes.append(self.attempt(*call))
        assert len({outcome.error for outcome in outcomes}) == 1, (call, outcomes)
        return outcomes[-1]

    def failure(self, *call):
        """Returns the name of the exception, which must come within a second."""
        return self.within(1, *call).error

    def begin_slow_download(self, host="a.test", size=SLOW_BYTES):
        self.begin("download", host, RAW_PORT, f"send_slowly {size}")
        wait_until(self.progress, "the download is under way")

    def finish(self):
        return Outcome(**self.succeed("finish"))

    def finish_whole_download(self, internet):
        internet.hurry.set()
        assert self.finish()[:2] == ([SLOW_BYTES, checksum(SLOW_BYTES)], None)
        internet.hurry.clear()

    def set_network(self, network):
        self.daemon.ok("PATCH", self.route, {"network": network})

    def allow(self, *rules, deny=()):
        self.set_network(allowing(*rules, deny=deny))

    def fork(self, count=1, **body):
        return [Visitor(self.daemon, copy) for copy in self.daemon.fork(self.id, count, **body)]

    def connections(self):
        return self.daemon.items(f"{self.route}/connections")

    def listed(self, host, port):
        """Whether the latest connection there was allowed, and its code. A lookup has the port 53."""
        found = [item for item in self.connections() if (item["host"], item["port"]) == (host, port)]
        assert found, f"{host}:{port} is not in {self.connections()[:10]}"
        return found[0]["allowed"], found[0]["code"]
