"""kill -9 at random moments, under traffic, loses nothing that was acknowledged and leaks nothing that was not.

The seed fixes each client's choices and the delay before each kill. What the daemon is doing by then is up to the
scheduler.
"""

import os
import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import httpx
from harness import wait_until

KILLS = int(os.environ.get("DESKD_TEST_KILLS", "3"))
SEED = int(os.environ.get("DESKD_TEST_SEED", "1"))
CLIENTS = 2
SPARES = 2
# A kill comes up to this many seconds after a request of a chosen kind, or the quick kinds would never be hit.
SPANS = {"create": 1.0, "fork": 1.5, "reset": 1.0, "save": 0.3, "close": 0.01}
# A close is over too soon to be hit for certain.
MUST_CUT = ("create", "fork", "reset", "save")


@dataclass
class Request:
    key: str
    verb: str
    subject: str | None
    count: int = 1
    # What a restarted daemon showed of it, though no answer had come.
    found: set = field(default_factory=set)


def path_of(resource):
    return f"/v1/{'states' if resource.startswith('s-') else 'desktops'}/{resource}"


@dataclass
class Aim:
    verb: str
    is_sent: threading.Event = field(default_factory=threading.Event)


class Client:
    """Sends one request at a time, and repeats it under the same key until it is answered."""

    def __init__(self, daemon, number):
        self.daemon = daemon
        self.name = f"client-{number}"
        self.random = random.Random(f"{SEED}-{number}")
        self.live = {}  # by id, the record that was acknowledged
        self.notes = {}  # by id, what its memory holds
        self.answered = Counter()
        self.pending = None
        self.is_sending = False

    def having(self, prefix):
        return [resource for resource in self.live if resource.startswith(prefix)]

    def choose(self, wanted):
        desktops, states = self.having("d-"), self.having("s-")
        choices = [("close", resource) for resource in desktops[1:] + desktops[:-1] + states]
        if len(desktops) < 3:
            choices += [("create", None)] + [("fork", source) for source in desktops + states]
        if len(states) < 2:
            choices += [("save", desktop) for desktop in desktops[:2]]
        choices += [("reset", desktop) for desktop in desktops[:1]]
        verb, subject = self.random.choice([choice for choice in choices if choice[0] == wanted] or choices)
        count = self.random.randint(1, 3 - len(desktops)) if verb == "fork" else 1
        return Request(f"{self.name}-{self.answered.total()}", verb, subject, count)

    def post(self, request, path, **body):
        body["labels"] = {"client": self.name, "request": request.key}
        answer = self.daemon.ok("POST", path, body, {"Idempotency-Key": request.key})
        records = {record["id"]: record for record in answer.get("items", [answer])}
        assert len(records) == request.count
        assert request.found in (set(), records.keys()), "a repeat made more"
        self.live.update(records)
        self.notes.update(dict.fromkeys(records, self.notes.get(request.subject)))

    def send(self, request):
        subject = request.subject
        if request.verb == "close":
            assert self.daemon.call("DELETE", path_of(subject)).status_code in (200, 410)
            del self.live[subject]
        elif request.verb == "reset":
            self.notes[subject] = None
            self.daemon.ok("POST", f"{path_of(subject)}/reset")
        elif request.verb == "create":
            self.post(request, "/v1/desktops")
        elif request.verb == "save":
            self.post(request, f"{path_of(subject)}/save")
        else:
            self.post(request, f"{path_of(subject)}/fork", count=request.count)

    def step(self, aim):
        request = self.pending = self.pending or self.choose(aim.verb)
        if request.verb in ("fork", "save") and not self.notes[request.subject] and request.subject.startswith("d-"):
            self.daemon.shell(request.subject, f"echo {request.key} >/dev/shm/note")
            self.notes[request.subject] = request.key
        if request.verb == aim.verb:
            aim.is_sent.set()
        self.is_sending = True
        self.send(request)
        self.is_sending = False
        self.answered[request.verb] += 1
        self.pending = None

    def work_until_cut_off(self, aim):
        """Returns the kind of request that had been sent and got no answer."""
        self.is_sending = False
        try:
            while True:
                self.step(aim)
        except httpx.TransportError as error:
            return self.pending.verb if self.is_sending and not isinstance(error, httpx.ConnectError) else "none"

    def check_records(self):
        query = {"label": f"client={self.name}"}
        listed = self.daemon.items("/v1/desktops", **query) + self.daemon.items("/v1/states", **query)
        found = {record["id"]: record for record in listed}
        request = self.pending or Request("", "", None)
        assert self.live.keys() - found.keys() <= ({request.subject} if request.verb == "close" else set())
        for resource in self.live.keys() & found.keys():
            for name in ("status", "created_at", "expires_at", "parent"):
                assert found[resource][name] == self.live[resource][name]

        request.found = found.keys() - self.live.keys()
        assert len(request.found) in (0, request.count), "half a fork"
        assert all(found[resource]["labels"]["request"] == request.key for resource in request.found)
        return found

    def check_contents(self, desktop, note):
        assert self.daemon.shell(
            desktop, "cat /proc/sys/kernel/hostname" + (" /dev/shm/note" if note else "")
        ).split() == ([desktop, note] if note else [desktop])

    def check(self):
        for resource in self.check_records():
            if resource.startswith("d-"):
                self.check_contents(resource, self.notes.get(resource))


def check_for_leaks(daemon):
    desktops, states = len(daemon.ids()), len(daemon.ids("states"))
    health = daemon.ok("GET", "/v1/health")
    assert (health["status"], health["capacity"]["live"], health["states"]["live"]) == ("ok", desktops, states)

    def all_is_owned():
        # A desktop keeps the snapshot that it began from, for its reset.
        return (
            len(daemon.machine_pids()) == len(daemon.machine_folders()) == desktops
            and len(daemon.commands()) <= 1 + 2 * (desktops + SPARES)  # a QEMU and a gateway each
            and len(list(daemon.root.glob("snapshots/*"))) <= states + desktops
        )

    wait_until(all_is_owned, "every process and folder has an owner")


def kills(moments, cut):
    """Yields a kind of request and how long after it to kill: at random, then ever sooner for each kind not yet cut."""
    for _ in range(KILLS):
        verb = moments.choice(list(SPANS))
        yield verb, moments.uniform(0, SPANS[verb])
    for verb in MUST_CUT:
        for attempt in range(8):
            if not cut[verb]:
                yield verb, SPANS[verb] / 4 / 2**attempt


def test_kills_at_random_moments_lose_nothing_and_leak_nothing(unstarted):
    unstarted.configure(spares=SPARES, memory_overcommit_percent=10_000)
    daemon = unstarted.start()
    daemon.close(daemon.create())
    daemon.stop()
    files = daemon.files()

    moments = random.Random(SEED)
    clients = [Client(daemon, number) for number in range(CLIENTS)]
    daemon.start()
    cut = Counter()
    for verb, delay in kills(moments, cut):
        aim = Aim(verb)
        with ThreadPoolExecutor() as pool:
            working = [pool.submit(client.work_until_cut_off, aim) for client in clients]
            was_sent = aim.is_sent.wait(120)
            time.sleep(delay)
            assert daemon.process.poll() is None, "it died by itself"
            daemon.kill()
            cut.update(work.result() for work in working)
        assert was_sent, f"no client came to {verb}"
        if moments.random() < 0.25:
            daemon.launch()
            time.sleep(moments.uniform(0, 0.4))
            daemon.kill()
            cut["start-up"] += 1
        daemon.start()
        for client in clients:
            client.check()
        check_for_leaks(daemon)

    for client in clients:
        while client.pending or not client.having("s-"):
            client.step(Aim("save"))
        client.check()
        for state in client.having("s-"):
            [copy] = daemon.fork(state)
            client.check_contents(copy, client.notes[state])
            daemon.close(copy)
    daemon.close_everything()
    rows = daemon.audit_books()
    check_for_leaks(daemon)
    daemon.stop()
    wait_until(lambda: not daemon.gateway_pids(), "the spares' gateways have ended")
    assert (daemon.commands(), daemon.files() - files) == ({}, set())
    assert [verb for verb in MUST_CUT if not cut[verb]] == [], "the kills missed a kind of request"
    answered = sum((client.answered for client in clients), Counter())
    print(f"{KILLS} random kills, seed {SEED}: cut {dict(cut)}, answered {dict(answered)}, {len(rows)} ledger rows")


def test_a_kill_while_libvirt_launches_qemu_leaves_no_domain(unstarted):
    daemon = unstarted.start()
    with ThreadPoolExecutor() as pool:
        pool.submit(daemon.create)
        # libvirt writes this some milliseconds before it runs QEMU.
        wait_until(lambda: list(daemon.root.glob("lv/run/qemu/m-*.xml")), "libvirt has a domain", every=0)
        daemon.kill()
    daemon.start()
    wait_until(lambda: not any("m-" in path for path in daemon.files()), "nothing of the machine is left", seconds=20)
    wait_until(lambda: not daemon.gateway_pids(), "its gateway has ended")
    assert list(daemon.commands()) == [daemon.process.pid]
