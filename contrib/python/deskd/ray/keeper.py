"""A pool's actor on each node: it reports on the node's deskd, fetches sources, and keeps the janitor running."""

import asyncio
import select
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import ray
from ray.exceptions import RayError

from .. import AsyncClient, DeskdError, NotFound, Unavailable, _janitor, api
from .copies import Copies, SenderBusy, Source, describe

RESOURCE = "desktops"
ANSWER_SECONDS = 10.0
BUSY_SECONDS = 5.0


def offered_slots() -> dict[str, int]:
    """Of each living node that has any."""
    living = [node for node in ray.nodes() if node["Alive"]]  # type: ignore[no-untyped-call]
    return {node["NodeID"]: int(node["Resources"][RESOURCE]) for node in living if RESOURCE in node["Resources"]}


@dataclass(frozen=True)
class Terms:
    """What a pool's keepers and workers all go by."""

    pool: str
    lease: int
    wait: float
    retries: int
    keep_images: bool

    def keeper_name(self, node: str) -> str:
        return f"deskd-{self.pool}-{node}"

    def keeper(self, node: str) -> Any:
        try:
            return ray.get_actor(self.keeper_name(node))
        except ValueError:
            raise Unavailable(503, "unavailable", f"the pool is not on node {node} now", {}) from None


class Keeper:
    def __init__(self, terms: Terms) -> None:
        self._terms = terms
        self._client = AsyncClient(retry_for=0, timeout=ANSWER_SECONDS)
        self._copies = Copies(terms.pool, terms.lease, self._note_image)
        self._copying = asyncio.Lock()
        self._images: list[api.Image] = []
        self._name = f"{terms.pool}-{ray.get_runtime_context().get_node_id()}"
        self._sign_of_life = _janitor.sign_of_life(self._name)
        self._start_janitor()

    def _start_janitor(self) -> None:
        command = [sys.executable, "-m", _janitor.__name__, self._terms.pool, str(self._terms.lease), self._name]
        pipe = subprocess.PIPE
        janitor = subprocess.Popen(command, bufsize=0, stdin=pipe, stdout=pipe, start_new_session=True)
        assert janitor.stdin and janitor.stdout
        # It writes nothing, so there is something to read only once it has ended.
        self._to_janitor, self._from_janitor = janitor.stdin, janitor.stdout
        for image in self._images:
            self._tell_janitor(image)

    def _tell_janitor(self, image: api.Image) -> None:
        with suppress(BrokenPipeError):
            self._to_janitor.write(f"{image['name']} {image['id']}\n".encode())

    def _note_image(self, image: api.Image) -> None:
        if not self._terms.keep_images:
            self._images.append(image)
            self._tell_janitor(image)

    async def problem(self) -> str | None:
        """Why no desktop should be started here. Raises if deskd does not answer."""
        if not self._to_janitor.closed and select.select([self._from_janitor], [], [], 0)[0]:
            self._start_janitor()
        return (await self._client.health()).get("problem")

    async def usage(self, since: datetime) -> dict[str, api.UsageSums]:
        """The pool's, by node. Ray gives a node that starts again a new id, so one deskd may know of several."""
        pool, node = f"label:{_janitor.POOL}", f"label:{_janitor.NODE}"
        report = await self._client.usage([pool, node], start=since)
        return {item[node]: item for item in report["items"] if item[pool] == self._terms.pool}

    async def find(self, source: Source) -> Source | None:
        return await asyncio.to_thread(self._copies.find, source)

    async def fetch(self, source: Source) -> Source | DeskdError:
        """What stands for the source here, once it has been copied if need be. Ray would wrap a raised error."""
        try:
            if here := await self.find(source):
                return here
            # One at a time, so that two states do not each bring their common image.
            async with self._copying:
                return await self.find(source) or await self._bring(source)
        except DeskdError as error:
            return error

    async def _bring(self, source: Source) -> Source:
        """A node sends only a few archives at once. Those that it has served can then send it too."""
        deadline = time.monotonic() + self._terms.wait
        while True:
            try:
                return await asyncio.to_thread(self._copies.bring, source, await self._holders(source))
            except SenderBusy:
                if time.monotonic() >= deadline:
                    raise
            await asyncio.sleep(BUSY_SECONDS)

    async def _holders(self, source: Source) -> dict[str, Source]:
        holders: dict[str, Source] = {}
        silent: list[str] = []

        async def ask(node: str) -> None:
            with suppress(Unavailable):
                keeper = self._terms.keeper(node)
                try:
                    if theirs := await asyncio.wait_for(keeper.find.remote(source), 3 * ANSWER_SECONDS):
                        holders[node] = theirs
                except (RayError, TimeoutError):
                    silent.append(node)

        await asyncio.gather(*map(ask, offered_slots()))
        if holders:
            return holders
        if silent:
            text = f"no node that answers has {describe(source)}, and these do not answer: {', '.join(silent)}"
            raise Unavailable(503, "unavailable", text, {})
        raise NotFound(404, "not_found", f"no living node of the pool has {describe(source)}", {})

    async def clean_up(self) -> None:
        """Returns once the pool's desktops and copies are gone from here."""
        async with self._copying:
            with suppress(BrokenPipeError), self._to_janitor:
                self._to_janitor.write(_janitor.END)
        await asyncio.to_thread(self._from_janitor.read)
