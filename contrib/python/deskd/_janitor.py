"""Renews the leases of a Ray pool's desktops on one node, and closes those whose worker has died.

It is a process outside Ray, so that it is still there when Ray's processes or the driver have been killed. It keeps no
list: a desktop's labels name its pool and its worker, and a worker is alive while it holds a socket of that name. Each
line of stdin is the name and the id of an image that the pool copied here, or END. The pool is also over once its
keeper has died and Ray has not started it again. If Ray has, this janitor stays beside the new one, since only it knows
the earlier images.
"""

import logging
import math
import os
import select
import socket
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime

from . import ApiError, Client, Conflict, DeskdError, Env, EnvGone, NotFound, State, Unavailable

POOL, NODE, WORKER = "ray.pool", "ray.node", "ray.worker"
LONGEST_TTL = "ray.ttl"  # Renewals stop here.
NO_LABELS: dict[str, str | None] = dict.fromkeys((POOL, NODE, WORKER, LONGEST_TTL))

# A copy of a state costs little to keep and much to make again, so its lease is this many times a desktop's.
COPY_LEASES = 10
SWEEP_SECONDS = 1.0
ANSWER_SECONDS = 20.0
# An image counts as in use for some seconds after a state of another of its builds is deleted.
IMAGE_SECONDS = 15.0
KEEPER_RESTART_SECONDS = 10.0
END = b"end\n"

log = logging.getLogger("deskd")


def _address(worker: str) -> str:
    return f"\0deskd-ray-{worker}"


def sign_of_life(worker: str) -> socket.socket:
    """The worker counts as alive until this is closed, as it is however the process ends."""
    sign = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
    sign.bind(_address(worker))
    return sign


def _is_alive(worker: str) -> bool:
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as probe:
        return probe.connect_ex(_address(worker)) == 0


def _release_states(client: Client, labels: dict[str, str]) -> None:
    """Takes the states that workers saved out of the pool, or their forks would inherit a worker and close with it."""
    for state in client.states(labels=labels):
        if WORKER in state.record["labels"] and state.record["status"] == "saved":
            with _despite_refusal(f"take {state.id} out of its pool"):
                state.update(change_labels=NO_LABELS)


def clear_worker(client: Client, worker: str, is_lost: bool) -> None:
    """Closes a worker's desktops. The states that it saved stay, and leave the pool."""
    _release_states(client, {WORKER: worker})
    client.request("DELETE", "/v1/desktops", label=f"{WORKER}={worker}", lost=is_lost or None)


def copied_states(client: Client, pool: str) -> list[State]:
    """What is saved from a copy inherits its labels, but has a parent, or a worker if it was imported since."""
    states = client.states(labels={POOL: pool})
    return [state for state in states if state.record["parent"] is None and WORKER not in state.record["labels"]]


@contextmanager
def _despite_refusal(what: str) -> Iterator[None]:
    try:
        yield
    except (EnvGone, NotFound):
        pass
    except Unavailable:
        raise
    except ApiError as error:
        log.warning("deskd: cannot %s: %s", what, error)


def _renew(handle: Env | State, lease: int, longest: float = math.inf) -> None:
    ttl, expires_at = handle.record["ttl"], handle.record["expires_at"]
    if ttl is None or expires_at is None or ttl >= longest:
        return
    left = datetime.fromisoformat(expires_at).timestamp() - time.time()
    if left < lease * 3 / 4:
        with _despite_refusal(f"renew the lease of {handle.id}"):
            handle.update(ttl=int(min(ttl + math.ceil(lease - left), longest)))


class Janitor:
    def __init__(self, pool: str, lease: int, keeper: str) -> None:
        self._client = Client(retry_for=0, timeout=ANSWER_SECONDS)
        self._pool, self._lease = pool, lease
        self._keeper, self._keeper_seen_at = keeper, time.monotonic()
        self._told = b""

    def _sweep(self, desktops: list[Env]) -> list[Env]:
        """Closes those of dead workers, and returns those of living ones."""
        workers = {env: env.record["labels"][WORKER] for env in desktops if WORKER in env.record["labels"]}
        dead = {worker for worker in set(workers.values()) if not _is_alive(worker)}
        for worker in dead:
            with _despite_refusal(f"close the desktops of worker {worker}"):
                clear_worker(self._client, worker, is_lost=True)
        return [env for env, worker in workers.items() if worker not in dead]

    def _sweep_pool(self) -> list[Env]:
        _release_states(self._client, {POOL: self._pool})
        return self._sweep(self._client.desktops(labels={POOL: self._pool}))

    def _pool_lives_on(self) -> bool:
        if select.select([sys.stdin], [], [], SWEEP_SECONDS)[0]:
            if news := os.read(sys.stdin.fileno(), 4096):
                self._told += news
                return not self._told.endswith(END)
            time.sleep(SWEEP_SECONDS)
        if _is_alive(self._keeper):
            self._keeper_seen_at = time.monotonic()
        return time.monotonic() - self._keeper_seen_at < KEEPER_RESTART_SECONDS

    def serve(self) -> None:
        # A host that shuts down pauses its desktops, whichever pool's they were, and their leases with them.
        with suppress(DeskdError):
            self._sweep([env for env in self._client.desktops() if env.record["pause_cause"] == "shutdown"])
            _release_states(self._client, {})  # Those of pools whose janitor died too.
        complaint = ""
        while self._pool_lives_on():
            try:
                for env in self._sweep_pool():
                    if env.record["paused_at"] is None:
                        _renew(env, self._lease, int(env.record["labels"].get(LONGEST_TTL, 0)))
                if copies := copied_states(self._client, self._pool):
                    longest = self._client.limits()["in_force"].get("max_state_ttl") or math.inf
                    for state in copies:
                        _renew(state, self._lease * COPY_LEASES, longest)
            except DeskdError as error:
                if str(error) != complaint:
                    log.warning("deskd: leases are not being renewed: %s", complaint := str(error))

    def clean_up(self) -> None:
        """Waits for the workers to end, and for a deskd that is down, until the leases have run out anyway."""
        deadline = time.monotonic() + self._lease
        while time.monotonic() < deadline:
            try:
                if not self._sweep_pool():
                    return self._delete_copies()
            except DeskdError as error:
                log.warning("deskd: cannot clean up after pool %s: %s", self._pool, error)
            time.sleep(SWEEP_SECONDS)

    def _delete_copies(self) -> None:
        for state in copied_states(self._client, self._pool):
            state.delete()
        deadline = time.monotonic() + IMAGE_SECONDS
        # The latest first, since a published image may lie on an earlier one.
        for name, id in map(str.split, reversed(self._told.removesuffix(END).decode().splitlines())):
            with _despite_refusal(f'delete the copy of image "{name}"'):
                self._delete_image(name, id, deadline)

    def _delete_image(self, name: str, id: str, deadline: float) -> None:
        while time.monotonic() < deadline:
            with suppress(Conflict):
                return self._client.delete_image(name, id=id)
            time.sleep(SWEEP_SECONDS)
        self._client.delete_image(name, id=id)


# Ray kills a worker's children with it, but not their children.
if __name__ == "__main__" and os.fork() == 0:
    janitor = Janitor(sys.argv[1], int(sys.argv[2]), sys.argv[3])
    janitor.serve()
    janitor.clean_up()
