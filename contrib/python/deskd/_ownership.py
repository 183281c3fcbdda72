"""What this process must close, and the closing of it.

A start is written down before it is sent, and replaced by what it made once the answer is read. So at any moment that
the program may be stopped, all that it has caused can be found from here. This runs in signal handlers too, which is
why it takes no lock and makes connections of its own.
"""

import json
import logging
import threading
import uuid
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace

from ._io import BlockingIo
from ._modes import complete
from ._results import Json
from ._session import Call, Session, route
from .errors import ApiError, Conflict, ConnectionLost, DeskdError, EnvGone, NotFound, Unreachable

RELEASE_TIMEOUT_SECONDS = 20.0
RELEASE_RETRY_SECONDS = 5.0

log = logging.getLogger("deskd")


@dataclass(frozen=True)
class Debt:
    session: Session
    call: Call  # That ends the thing, or withdraws the start.
    replaces: str | None = None  # The desktop that the start closes, whose contents are then in its copies alone.
    is_due_at_exit: bool = True  # If not, another process sees this one end, and closes it.


# By the id of a desktop or run, or the idempotency key of a start.
debts: dict[str, Debt] = {}
exiting = threading.Event()
Session.on_gone = lambda id: debts.pop(id, None)


def _take(session: Session, answer: bytes) -> list[Json]:
    body = json.loads(answer) if answer else {"items": []}
    records: list[Json] = body.get("items", [body])
    for record in records:
        path = route("runs" if "task_count" in record else "desktops", record["id"])
        method, path = ("POST", f"{path}/finish") if record.get("task_count") == 0 else ("DELETE", path)
        debts[record["id"]] = Debt(session, Call(method, path, repeatable=True))
    return records


async def start(session: Session, path: str, body: Json) -> list[Json]:
    """Posts a request that starts desktops or a run, and returns their records. They are now the session's."""
    key = str(uuid.uuid4())
    call = Call("POST", path, body, headers={"Idempotency-Key": key})
    in_doubt = False

    async def attempt() -> bytes:
        nonlocal in_doubt
        if key not in debts or (exiting.is_set() and threading.current_thread() is not threading.main_thread()):
            raise DeskdError("the client was closed while this start was under way")
        was_in_doubt, in_doubt = in_doubt, True
        try:
            return await session.fetch_once(call)
        except (ApiError, Unreachable, TypeError, ValueError) as error:
            # A refusal, or a body that could not be sent, made nothing. A proxy's error says neither way.
            in_doubt = was_in_doubt or (isinstance(error, ApiError) and error.code == "unknown")
            raise

    withdrawal = replace(call, headers={**call.headers, "Idempotency-Withdraw": "true"})
    debts[key] = Debt(session, withdrawal, path.split("/")[-2] if body.get("close_parent") else None)
    try:
        records = _take(session, await session.retry(call, attempt))
    except BaseException as error:
        if not in_doubt:
            debts.pop(key, None)
        elif not isinstance(error, GeneratorExit):
            await session.io.see_through(lambda: release([key]))
        raise
    debts.pop(key, None)
    return records


# Every start goes through this. A Ray worker puts a function here that stands before `start`.
starter: Callable[[Session, str, Json], Awaitable[list[Json]]] = start


async def _pay(name: str, debt: Debt, line: Session, names: list[str]) -> None:
    with suppress(EnvGone, NotFound, Conflict):
        answer = await line.fetch(debt.call)
        if "Idempotency-Key" in debt.call.headers:
            for record in _take(debt.session, answer):
                if debt.replaces and debt.replaces not in names:
                    log.warning("deskd: the fork went through, and %s lives on as %s", debt.replaces, record["id"])
                    if debt.replaces not in debts:
                        debts.pop(record["id"], None)
                elif made := debts.get(record["id"]):
                    await _pay(record["id"], made, line, names)
    debts.pop(name, None)


def release(names: Iterable[str]) -> None:
    """Closes what it can. The rest is logged and stays owed."""
    lines: dict[Session, Session] = {}
    silent: set[Session] = set()
    names = list(names)
    for name in names:
        if not (debt := debts.get(name)) or debt.session in silent:
            continue
        if debt.session not in lines:
            settings = replace(debt.session.settings, timeout=RELEASE_TIMEOUT_SECONDS, retry_for=RELEASE_RETRY_SECONDS)
            lines[debt.session] = debt.session.sibling(settings, BlockingIo)
        try:
            complete(_pay(name, debt, lines[debt.session], names))
        except DeskdError as error:
            log.warning("deskd: left to its lease, since %s %s failed: %s", debt.call.method, debt.call.path, error)
            if isinstance(error, Unreachable | ConnectionLost):
                silent.add(debt.session)
    for line in lines.values():
        complete(line.close())


def owed(session: Session | None = None) -> list[str]:
    """Newest first: a queued start goes before a slot is freed for it, and a run's desktops before the run."""
    everything = [
        (name, debt)
        for name, debt in debts.copy().items()
        if (debt.session is session if session else debt.is_due_at_exit)
    ]
    everything.sort(key=lambda item: "Idempotency-Key" in item[1].call.headers)
    return [name for name, _ in reversed(everything)]
