"""Bringing a state or an image to this node. Its archive passes through Ray's object store a few pieces at a time."""

import io
import queue
import random
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import ray
from ray.exceptions import RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from .. import Client, Conflict, ConnectionLost, EnvGone, LimitError, NotFound, Overloaded, State, api
from .._janitor import COPY_LEASES, NO_LABELS, NODE, POOL, copied_states

PIECE_BYTES = 4 * 1024 * 1024
PIECES_AHEAD = 3
SILENCE_SECONDS = 120.0

Source = State | str


def describe(source: Source) -> str:
    return f"state {source.id}" if isinstance(source, State) else f'image "{source}"'


class SenderBusy(ConnectionLost):
    """Its deskd is sending as many archives as it may."""


class Sender:
    """An actor on the node that has the source, for one archive. It ends with the receiver, which owns it."""

    def __init__(self, source: Source, with_image: bool) -> None:
        self._pieces: queue.Queue[bytes | Exception] = queue.Queue(1)
        self._piece = bytearray()
        threading.Thread(target=self._export, args=(source, with_image), daemon=True).start()

    def _export(self, source: Source, with_image: bool) -> None:
        try:
            client = Client(retry_for=0)
            if isinstance(source, State):
                client.get_state(source.id).export(self, image=with_image)
            else:
                client.export_image(source, self, image=with_image)
            self._pieces.put(bytes(self._piece))
            self._pieces.put(b"")
        except Exception as error:
            self._pieces.put(error)

    def write(self, data: bytes) -> None:
        if len(self._piece) >= PIECE_BYTES:
            self._pieces.put(bytes(self._piece))
            self._piece.clear()
        self._piece += data

    def read(self) -> bytes:
        """The next piece, which is empty at the end."""
        piece = self._pieces.get()
        if isinstance(piece, Exception):
            raise piece
        return piece


class Archive(io.RawIOBase):
    """The archive of a source on another node, as a file."""

    def __init__(self, node: str, source: Source, with_image: bool) -> None:
        there = NodeAffinitySchedulingStrategy(node, soft=False)
        sender: Any = ray.remote(Sender).options(num_cpus=0, scheduling_strategy=there)
        self._sender = sender.remote(source, with_image)
        self._coming = deque(self._sender.read.remote() for _ in range(PIECES_AHEAD))
        self._piece = io.BytesIO()
        self._what = f"{describe(source)} from node {node}"

    def read(self, size: int = -1) -> bytes:
        if data := self._piece.read(size):
            return data
        try:
            # `ray.get` would warn that it blocks the keeper, though this is another thread.
            self._piece = io.BytesIO(self._coming.popleft().future().result(SILENCE_SECONDS))
        except TimeoutError:
            raise ConnectionLost(f"cannot copy {self._what}: nothing came for {SILENCE_SECONDS:g} s") from None
        except RayError as error:
            cause = getattr(error, "cause", error)
            kind = SenderBusy if isinstance(cause, Overloaded) else ConnectionLost
            raise kind(f"cannot copy {self._what}: {cause}") from None
        self._coming.append(self._sender.read.remote())
        return self._piece.read(size)

    def close(self) -> None:
        if not self.closed:
            ray.kill(self._sender)
        super().close()


class Copies:
    """What this node has. `on_image` is told of each image that a copy adds to it."""

    def __init__(self, pool: str, lease: int, on_image: Callable[[api.Image], None]) -> None:
        self._client = Client(retry_for=5, timeout=SILENCE_SECONDS)
        self._pool, self._lease, self._on_image = pool, lease, on_image
        self._ids: dict[str, str] = {}  # Of each copy here, by the original's.
        self._used_at: dict[str, float] = {}

    def find(self, source: Source) -> Source | None:
        """What stands for the source here."""
        with suppress(NotFound, EnvGone):
            if not isinstance(source, State):
                return self._client.get_image(source)["name"]
            id = self._ids.get(source.id, source.id)
            self._used_at[id] = time.monotonic()
            return self._client.get_state(id)
        return None

    def bring(self, source: Source, holders: dict[str, Source]) -> Source:
        """Copies it from any of the nodes, which each have their own name for it."""
        nodes = random.sample(list(holders), len(holders))
        for node in nodes[:-1]:
            with suppress(ConnectionLost):
                return self._bring_from(node, source, holders[node])
        return self._bring_from(nodes[-1], source, holders[nodes[-1]])

    def _bring_from(self, node: str, source: Source, theirs: Source) -> Source:
        # An import of what is here already, under another id or name, gives that. It is not the pool's to delete.
        known = {image["id"] for image in self._client.images()}
        try:
            copy = self._import(node, theirs, with_image=False)
        except Conflict:
            copy = self._import(node, theirs, with_image=True)
        if not isinstance(copy, State):
            if copy["id"] not in known:
                self._on_image(copy)
            return copy["name"]
        assert isinstance(source, State)
        self._ids[source.id], self._used_at[copy.id] = copy.id, time.monotonic()
        return copy

    def _import(self, node: str, source: Source, with_image: bool) -> State | api.Image:
        theirs = source.record["labels"] if isinstance(source, State) else {}
        labels = {name: value for name, value in theirs.items() if name not in NO_LABELS}
        labels |= {POOL: self._pool, NODE: ray.get_runtime_context().get_node_id()}
        while True:
            try:
                with Archive(node, source, with_image) as archive:
                    return self._client.import_archive(archive, ttl=self._lease * COPY_LEASES, labels=labels)
            except LimitError as refusal:
                if refusal.details.get("limit") not in ("max_states", "storage_bytes") or not self._make_room():
                    raise

    def _make_room(self) -> bool:
        """Deletes the pool's copy that has gone unused the longest, if there is one."""
        copies = copied_states(self._client, self._pool)
        if copies:
            min(copies, key=lambda copy: self._used_at.get(copy.id, 0)).delete()
        return bool(copies)
