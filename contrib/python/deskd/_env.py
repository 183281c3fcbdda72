"""A desktop."""

import base64
import json
import os
import stat
import tempfile
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Collection, Iterator, Mapping, Sequence
from contextlib import aclosing, asynccontextmanager
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar, Unpack, cast

from . import _folders, _turns, api
from ._base import EnvT, Handle, Ownable, RunT, StateT, lease_terms, once
from ._files import replacing, whole_content
from ._modes import iteration, operation
from ._results import Action, ExecResult, Json, LocalPath, Model, Screenshot, Step, StepResult, plain
from ._session import Call, given, route, upgrade
from .errors import CommandFailed, ConnectionLost, CopyIncomplete, error_from

TunnelT = TypeVar("TunnelT")
TerminalT = TypeVar("TerminalT")


def _command(command: str | Sequence[str], options: api.ExecOptions, fields: api.ExecRequest) -> Json:
    fields |= {"command": command} if isinstance(command, str) else {"argv": list(command)}
    return given(**options | fields)


def _plain_actions(actions: Sequence[Action | Sequence[Action]]) -> Iterator[Any]:
    for action in actions:
        if isinstance(action, list | tuple):
            yield from _plain_actions(action)
        else:
            yield plain(action)


def _step_result(result: api.ActionResult) -> StepResult:
    if "screenshot" not in result:
        return cast(StepResult, result)
    picture = Screenshot(base64.b64decode(result["screenshot"]), result["settled"])
    return cast(StepResult, {**result, "screenshot": picture})


class BaseEnv(Ownable[EnvT, StateT, RunT, api.Desktop], Generic[EnvT, StateT, RunT, TunnelT, TerminalT]):
    _collection = "desktops"
    _tunnel: ClassVar[Any]
    _terminal: ClassVar[Any]

    async def _leave(self) -> None:
        await self._session.close_tunnels(self.id)
        await super()._leave()

    @operation
    async def refresh(self) -> api.Desktop:
        """Reads the record anew. That is not use, so it does not keep the desktop from going idle."""
        return await self._renew(Call("GET", self._path, query={"touch": False}))

    @operation
    async def update(self, **changes: Unpack[api.UpdateDesktopRequest]) -> api.Desktop:
        """Changes the lease, labels or network.

        `extend_by` adds to the lifetime; `ttl` is all of it, without pauses. `network` replaces all the rules.
        """
        return await self._update(lease_terms(changes))

    @operation
    async def connections(self, limit: int | None = None) -> list[api.Connection]:
        """The latest lookups and connections, newest first, each with the `reason` if it was refused or failed."""
        if limit is None:
            return await self._session.all(f"{self._path}/connections")
        answer: api.ListConnectionsAnswer = await self._session.get(f"{self._path}/connections", limit=limit)
        return answer["items"]

    @operation
    async def close(self) -> None:
        """Closes the desktop, owned or not. Closing a closed one does nothing."""
        await self._session.close_tunnels(self.id)
        await self._delete()
        self.detach()

    @operation
    async def pause(self) -> api.Desktop:
        """Keeps it as it is, under the same id, with no slot and no running `ttl`. Pausing twice is harmless.

        Commands, tunnels' connections and terminals in progress end. Any request that needs the machine resumes it.
        """
        return await self._renew(Call("POST", f"{self._path}/pause", repeatable=True))

    @operation
    async def resume(self, **options: Unpack[api.ResumeDesktopRequest]) -> api.Desktop:
        """Returns once it takes commands. It needs a slot, as a start does. Resuming a running one is harmless."""
        return await self._renew(Call("POST", f"{self._path}/resume", given(**options), repeatable=True))

    @operation
    async def fork(self, count: int = 1, **options: Unpack[api.ForkDesktopOptions]) -> list[EnvT]:
        """Starts copies of the desktop as it is now: all or none. With `close_parent`, one takes its slot."""
        copies = await self._start_envs(f"{self._path}/fork", api.ForkDesktopRequest(count=count) | options)
        if options.get("close_parent"):
            await self._session.close_tunnels(self.id)
            self.detach()
        return copies

    @operation
    async def save(
        self, name: str | None = None, *, ttl: float | None = None, **options: Unpack[api.SaveOptions]
    ) -> StateT:
        """Saves memory, processes, screen and disk. The state stays until it is deleted or its `ttl` runs out.

        Under a `max_state_ttl` it always has one, and no longer than that.
        """
        body = lease_terms({"name": name, "ttl": ttl, **options})
        return self._as_state(await self._session.json(once(f"{self._path}/save", body)))

    @operation
    async def publish(self, name: str) -> api.Image:
        """Makes an image of the workspace that begins as this desktop is now. It stays until it is deleted.

        One that was published under `name` is replaced, and nothing made from it is harmed.
        """
        return await self._session.json(once(f"{self._path}/publish", {"name": name}))

    @operation
    async def reset(
        self, state: Handle[Any, Any, Any, Any] | str | None = None, **options: Unpack[api.ResetOptions]
    ) -> api.Desktop:
        """Puts the contents back to a state, or to how this desktop began. The id and the lease stay."""
        fields = api.ResetDesktopRequest(state=state.id if isinstance(state, Handle) else state)
        body = given(**fields | options)
        return await self._renew(Call("POST", f"{self._path}/reset", body))

    @operation
    async def exec(
        self,
        command: str | Sequence[str],
        *,
        stdin: str | bytes = b"",
        background: bool = False,
        check: bool = False,
        **options: Unpack[api.ExecOptions],
    ) -> ExecResult:
        """Runs a line of bash, or a program and its arguments. With `check`, a failure raises `CommandFailed`."""
        data = base64.b64encode(stdin.encode() if isinstance(stdin, str) else stdin).decode()
        body = _command(command, options, {"stdin": data or None, "background": background, "encoding": "base64"})
        answer: api.ExecResult = await self._session.json(Call("POST", f"{self._path}/exec", body))
        stdout, stderr = base64.b64decode(answer["stdout"]), base64.b64decode(answer["stderr"])
        result = ExecResult(
            answer["exit_code"], stdout, stderr, answer["timed_out"], answer["truncated"], answer.get("pid")
        )
        if check and (result.exit_code or result.timed_out):
            raise CommandFailed(result)
        return result

    @iteration
    async def exec_stream(
        self, command: str | Sequence[str], *, stdin: str | None = None, **options: Unpack[api.ExecOptions]
    ) -> AsyncGenerator[api.ExecLine, None]:
        """Yields `{stream, data}` as the command writes, then `{exit_code, timed_out}`. Leaving early kills it."""
        body = _command(command, options, {"stdin": stdin})
        call = Call("POST", f"{self._path}/exec", body, headers={"Accept": "application/x-ndjson"})
        item: api.ExecLine = {}
        async with aclosing(self._session.lines(call)) as lines:
            async for line in lines:
                item = json.loads(line)
                if "error" in item:
                    raise error_from(item["error"])
                yield item
        if "exit_code" not in item:
            raise ConnectionLost("the command's output ended before the command did")

    @operation
    async def step(
        self,
        *actions: Action | Sequence[Action],
        screenshot: bool = True,
        **options: Unpack[api.StepOptions],
    ) -> Step:
        """Performs models' actions, in any vendor's form. With `width`, they and the screenshot are scaled to it.

        The screenshot waits until the desktop has come to rest, for at most `settle` seconds: 10 unless given.
        """
        return await self._step(
            api.ActionsRequest(actions=list(_plain_actions(actions)), screenshot=screenshot) | options
        )

    async def _step(self, fields: Mapping[str, Any]) -> Step:
        answer: api.ActionsResult = await self._session.json(Call("POST", f"{self._path}/actions", given(**fields)))
        data, settled = answer["screenshot"], answer["settled"]
        picture = Screenshot(base64.b64decode(data), settled) if data else None
        return Step(list(map(_step_result, answer["results"])), picture, settled)

    def picture_size(self, vendor: _turns.Vendor) -> tuple[int, int]:
        """The width and height of the pictures that `take_turn` gives this vendor's model."""
        return _turns.picture_size(vendor, self.record["screen"])

    @operation
    async def take_turn(
        self,
        turn: Mapping[str, Any] | Model,
        *,
        leave: Collection[str] = (),
        confirmed: bool = False,
        settle: float = 10,
    ) -> list[Any]:
        """Performs the calls in a response of Anthropic, OpenAI or Gemini, and gives the results to send back.

        A mistake is answered as an error, and the calls after it as skipped. Calls of the tools named in `leave` are
        yours to answer. If the vendor asks for a person's consent, `NeedsConfirmation` is raised unless `confirmed`.
        """
        return await _turns.take(self._step, self.record["screen"], plain(turn), leave, confirmed, settle)

    @operation
    async def accessibility(self, **options: Unpack[api.AccessibilityOptions]) -> api.AccessibilityNode:
        """The accessibility tree of the active window or, with `window="all"`, of every one."""
        return await self._session.get(f"{self._path}/accessibility", **options)

    @operation
    async def tunnel(self, port: int, local_port: int = 0) -> TunnelT:
        """Listens on 127.0.0.1, on a free port unless one is given, and carries each connection to `port` in the guest.

        It outlasts resets, and ends with its `with`, this desktop's `close` or the client.
        """
        if not 0 < port < 65536:
            raise ValueError(f"the port must be from 1 to 65535, not {port}")
        await self._renew(Call("GET", self._path))
        tunnel: TunnelT = self._tunnel(self._session, self.id, upgrade(f"{self._path}/ports/{port}", {}), local_port)
        return tunnel

    @operation
    async def terminal(self, command: str | None = None, **options: Unpack[api.TerminalOptions]) -> TerminalT:
        """Opens the user's shell, or runs a line, on a terminal."""
        call = upgrade(f"{self._path}/terminal", {"command": command, **options})
        terminal: TerminalT = await self._terminal._open(self._session, call)
        return terminal

    @operation
    async def screenshot(self, **options: Unpack[api.ScreenshotOptions]) -> Screenshot:
        """The screen as it is now. With `settle`, waits up to that many seconds for the desktop to come to rest."""
        call = Call("GET", f"{self._path}/screenshot", query=options)

        async def take() -> Screenshot:
            async with self._session.attempt(call) as response:
                return Screenshot(await self._session.read(response), response.headers["Deskd-Settled"] == "true")

        return await self._session.retry(call, take)

    async def _put(self, path: str, content: Callable[[], Iterator[bytes]], mode: int | None, user: str | None) -> None:
        query = {"path": path, "user": user, "mode": None if mode is None else f"{mode:03o}"}
        await self._session.fetch(Call("PUT", f"{self._path}/files", query=query, content=content, repeatable=True))

    @operation
    async def write_file(
        self, path: str, data: str | bytes, *, mode: int | None = None, user: str | None = None
    ) -> None:
        """Writes a file, whole or not at all. `path` is absolute or starts from the user's home."""
        content = data.encode() if isinstance(data, str) else data
        await self._put(path, lambda: iter([content]), mode, user)

    @operation
    async def upload(
        self, source: LocalPath, path: str | None = None, *, mode: int | None = None, user: str | None = None
    ) -> None:
        """Streams a local file in, with its permissions. It keeps its name if `path` is left out or ends in `/`."""
        path = path if path and not path.endswith("/") else (path or "") + Path(source).name
        status = os.stat(source)
        if not stat.S_ISREG(status.st_mode):
            raise ValueError(f"{os.fspath(source)!r} is not a regular file; upload_folder copies a folder")
        with open(source, "rb") as file:
            await self._put(path, lambda: whole_content(file), status.st_mode & 0o777 if mode is None else mode, user)

    @asynccontextmanager
    async def _download(
        self, route: str, path: str, user: str | None
    ) -> AsyncIterator[tuple[Mapping[str, str], AsyncIterator[bytes]]]:
        """The answer's headers, and its body as it comes."""
        call = Call("GET", f"{self._path}/{route}", query={"path": path, "user": user})
        async with self._session.open(call) as response, aclosing(self._session.io.chunks(response)) as chunks:
            if response.headers["Content-Type"] == "application/json":
                raise IsADirectoryError(f"{path!r} in {self.id} is a folder; use list_files or download_folder")
            yield response.headers, chunks

    @operation
    async def read_file(self, path: str, *, user: str | None = None, max_bytes: int | None = None) -> bytes:
        """A file's content, or its first `max_bytes`."""
        content = bytearray()
        async with self._download("files", path, user) as (_, chunks):
            async for chunk in chunks:
                content += chunk
                if max_bytes is not None and len(content) >= max_bytes:
                    break
        return bytes(content[:max_bytes])

    @operation
    async def download(self, path: str, target: LocalPath = ".", *, user: str | None = None) -> Path:
        """Streams a file out to a local path or folder, with its permissions, whole or not at all. Returns where."""
        into_folder = Path(target).is_dir()
        place = Path(target, Path(path).name) if into_folder else Path(target)
        # A link is followed only if the caller named it: an earlier download may have brought it.
        real = place if into_folder else place.resolve()
        async with self._download("files", path, user) as (headers, chunks):
            with replacing(real, int(headers.get("Deskd-Mode", "644"), 8)) as file:
                async for chunk in chunks:
                    file.write(chunk)
        return place

    @operation
    async def upload_folder(self, source: LocalPath, path: str, *, user: str | None = None) -> None:
        """Copies what is in a local folder into the folder `path`, which is made if it is missing.

        Permissions, empty folders and links arrive as they are, and no link is followed. If anything cannot be
        copied, the rest is, and `CopyIncomplete` names it.
        """
        left_out: list[str] = []
        with tempfile.TemporaryFile() as file:
            await self._session.io.see_through(lambda: _folders.pack(Path(source), file, left_out))
            query = {"path": path, "user": user}
            call = Call(
                "PUT", f"{self._path}/folder", query=query, content=lambda: whole_content(file), repeatable=True
            )
            answer: api.PutFolderAnswer = await self._session.json(call)
        if left_out or answer["left_out"]:
            raise CopyIncomplete(left_out + answer["left_out"])

    @operation
    async def download_folder(self, path: str, target: LocalPath, *, user: str | None = None) -> Path:
        """The reverse of `upload_folder`. Whatever the desktop sends, nothing outside `target` is written."""
        left_out: list[str] = []
        with tempfile.TemporaryFile() as file:
            async with self._download("folder", path, user) as (_, chunks):
                async for chunk in chunks:
                    file.write(chunk)
            await self._session.io.see_through(lambda: _folders.unpack(file, Path(target), left_out))
        if left_out:
            raise CopyIncomplete(left_out)
        return Path(target)

    @operation
    async def list_files(self, path: str = ".", *, user: str | None = None) -> list[api.FileEntry]:
        """A folder's entries."""
        # The last slash makes a file an error, where it would be sent.
        return await self._session.all(f"{self._path}/files", path=path.rstrip("/") + "/", user=user)

    @operation
    async def view(self, **options: Unpack[api.CreateGrantRequest]) -> str:
        """A link that shows the desktop in a browser, and with `control` takes mouse and keyboard."""
        grant: api.CreateGrantAnswer = await self._session.json(Call("POST", f"{self._path}/grants", given(**options)))
        return grant["url"]

    @operation
    async def views(self) -> list[api.Grant]:
        """The links to this desktop that still work, without their addresses."""
        return await self._session.all(f"{self._path}/grants")

    @operation
    async def revoke_view(self, id: str) -> None:
        """Ends one of `views()`."""
        await self._session.fetch(Call("DELETE", route("grants", id, self._path)))

    @operation
    async def revoke_views(self) -> None:
        """Ends every link to this desktop."""
        await self._session.fetch(Call("DELETE", f"{self._path}/grants", repeatable=True))

    @operation
    async def verify(self, command: str | None = None, **options: Unpack[api.VerifyOptions]) -> api.Verdict:
        """Ends the episode with a verdict, from `reward` or a checker.

        The checker is `command`, or else the task's. It runs as `user`, or root, and its last line is the reward.
        With `files` it runs in a clean copy of how the episode began, into which only those are brought.
        """
        fields = api.VerifyRequest(command=command)
        body = given(**fields | options)
        return await self._session.json(Call("POST", f"{self._path}/verify", body, repeatable=True))

    @operation
    async def episode(self) -> api.Episode:
        """The latest episode, open or ended, with what its command and its checker wrote."""
        record: api.Desktop = await self._session.get(self._path, touch=False)
        return await self._session.get(f"/v1/episodes/{record['episode']}")

    @operation
    async def metrics(self) -> api.Metrics:
        """This desktop's share of `client.metrics()`."""
        return await self._session.get(f"{self._path}/metrics")
