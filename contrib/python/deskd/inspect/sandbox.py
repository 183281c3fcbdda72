"""A desktop for each sample."""

import errno
import posixpath
import shlex
import uuid
from collections.abc import Iterator
from contextlib import aclosing, contextmanager
from typing import Any, ClassVar, Literal, overload

import anyio
from inspect_ai.util import (
    ExecResult,
    OutputLimitExceededError,
    SandboxConnection,
    SandboxEnvironment,
    SandboxEnvironmentConfigType,
    SandboxEnvironmentLimits,
    SandboxUnavailableError,
    SandboxUserUnsupportedError,
    sandboxenv,
)
from pydantic import BaseModel

from .. import AsyncClient, AsyncEnv, Client, api, errors
from . import computer

LABELS = {"started-by": "inspect"}
LONGEST_COMMAND_SECONDS = 7 * 24 * 3600
# JSON can take six bytes for one, and a request may have 1 MiB.
INLINE_CHARACTERS_MAX = 64 * 1024
CANNOT_RUN = 126


class Config(BaseModel, frozen=True, extra="forbid"):
    """A sample's desktop. In its place, a string names the image."""

    image: str = "default"
    state: str | None = None
    """The id of a saved state to begin from, in place of the image."""
    user: str | None = None
    """Who runs commands, if not the desktop's user."""
    network: Literal["none", "public"] | tuple[str, ...] = "none"
    """Or the rules to allow."""
    ttl: float | None = None
    idle_timeout: float | None = None
    wait: float = 300
    record: bool = False


@contextmanager
def _as_inspects_errors(path: str = "") -> Iterator[None]:
    try:
        yield
    except errors.NotFound as error:
        raise FileNotFoundError(errno.ENOENT, error.message, path) from error
    except errors.Forbidden as error:
        raise PermissionError(errno.EACCES, error.message, path) from error
    except errors.InvalidRequest as error:
        if error.details.get("field") == "user":
            raise SandboxUserUnsupportedError(error.message) from error
        if path and "folder" in error.message.replace(path, ""):
            raise IsADirectoryError(errno.EISDIR, "Is a directory", path) from error
        raise
    except (errors.EnvGone, errors.DesktopFailed, errors.Unreachable) as error:
        raise SandboxUnavailableError(str(error)) from error


@sandboxenv(name="deskd")
class Sandbox(SandboxEnvironment):
    desktop: AsyncEnv
    _open: ClassVar[dict["Sandbox", AsyncClient]] = {}

    def __init__(self, desktop: AsyncEnv, user: str | None, folder: str) -> None:
        super().__init__()
        self.desktop, self._user, self._folder = desktop, user, folder

    # A sample's life

    @classmethod
    def config_deserialize(cls, config: dict[str, Any]) -> BaseModel:
        return Config(**config)

    @classmethod
    def default_concurrency(cls) -> int | None:
        with Client() as client:
            return max(1, client.health()["caller_bound"]["desktops"])

    @classmethod
    async def sample_init(
        cls, task_name: str, config: SandboxEnvironmentConfigType | None, metadata: dict[str, str]
    ) -> dict[str, SandboxEnvironment]:
        given = Config(image=config) if isinstance(config, str) else config or Config()
        if not isinstance(given, Config):
            raise TypeError(f"the sandbox deskd takes an image's name or a deskd.inspect.Config, not {given!r}")
        lease = api.CreateOptions(
            labels=LABELS, ttl=given.ttl, idle_timeout=given.idle_timeout, wait=given.wait, record=given.record
        )
        lease["network"] = given.network if isinstance(given.network, str) else {"allow": list(given.network)}
        client = AsyncClient()
        try:
            if given.state:
                [desktop] = await (await client.get_state(given.state)).fork(1, **lease)
            else:
                desktop = await client.create(given.image, **lease)
            await computer.announce(desktop)
            sandbox = cls(desktop, given.user, (await desktop.exec(["pwd"], check=True)).stdout[:-1])
        except BaseException:
            with anyio.CancelScope(shield=True):
                await client.close()
            raise
        cls._open[sandbox] = client
        return {"default": sandbox}

    async def _close(self) -> None:
        if client := self._open.pop(self, None):
            with anyio.CancelScope(shield=True):
                await client.close()

    @classmethod
    async def sample_cleanup(
        cls,
        task_name: str,
        config: SandboxEnvironmentConfigType | None,
        environments: dict[str, SandboxEnvironment],
        interrupted: bool,
    ) -> None:
        for environment in environments.values():
            await environment.as_type(cls)._close()

    @classmethod
    async def task_cleanup(cls, task_name: str, config: SandboxEnvironmentConfigType | None, cleanup: bool) -> None:
        """Inspect calls it once every task has ended."""
        for sandbox in list(cls._open):
            if not cleanup:
                print(f"{sandbox.desktop.detach()} stays open. Close it with: inspect sandbox cleanup deskd")
            await sandbox._close()

    @classmethod
    async def cli_cleanup(cls, id: str | None) -> None:
        async with AsyncClient() as client:
            for desktop in [await client.get(id)] if id else await client.desktops(labels=LABELS):
                await desktop.close()

    async def connection(self, *, user: str | None = None) -> SandboxConnection:
        name = await self._name_of(user)
        command = ["deskctl", "shell", self.desktop.id, *(["--user", name] if name else [])]
        return SandboxConnection(type="deskd", command=shlex.join(command), container=self.desktop.id)

    # Commands

    async def _name_of(self, user: str | None) -> str | None:
        if user and user.isdecimal():
            return (await self.desktop.exec(["/usr/bin/id", "-nu", user])).stdout.strip() or user
        return user or self._user

    async def _stage(self, content: str | bytes, user: str | None) -> str:
        path = f"/var/tmp/.deskd-{uuid.uuid4().hex}"
        await self.desktop.write_file(path, content, mode=0o600, user=user)
        return path

    async def _within_a_request(
        self, argv: list[str], input: str | bytes, user: str | None
    ) -> tuple[list[str], str | None]:
        """Large arguments, and large or binary input, go by way of files that are gone before the command begins."""
        if sum(map(len, argv)) > INLINE_CHARACTERS_MAX:
            argv = ["/bin/sh", await self._stage(f'/bin/rm -f "$0"; exec {shlex.join(argv)}', user)]
        if not input or (isinstance(input, str) and len(input) <= INLINE_CHARACTERS_MAX and "\0" not in input):
            return argv, str(input) if input else None
        return ["/bin/sh", "-c", 'exec <"$0"; /bin/rm -f "$0"; exec "$@"', await self._stage(input, user), *argv], None

    async def exec(
        self,
        cmd: list[str],
        input: str | bytes | None = None,
        cwd: str | None = None,
        env: dict[str, str] | None = None,
        user: str | None = None,
        timeout: int | None = None,
        timeout_retry: bool = True,
        concurrency: bool = True,
    ) -> ExecResult[str]:
        with _as_inspects_errors():
            if cmd[1:2] == [computer.TOOL]:
                return ExecResult(True, 0, await computer.perform(self.desktop, cmd[2:]), "")
            user = await self._name_of(user)
            argv, stdin = await self._within_a_request(cmd, input or "", user)
            folder = posixpath.join(self._folder, cwd or "")
            try:
                result = await self._run(argv, stdin, cwd=folder, env=env, user=user, timeout=timeout)
            except errors.InvalidRequest as error:
                if error.details.get("field") == "user":
                    raise
                return ExecResult(False, CANNOT_RUN, "", error.message)
        if result.returncode == CANNOT_RUN and result.stderr == f"{cmd[0]}: Permission denied\n":
            raise PermissionError(errno.EACCES, "Permission denied", cmd[0])
        return result

    async def _run(self, argv: list[str], stdin: str | None, timeout: int | None, **options: Any) -> ExecResult[str]:
        """Streamed, so that a cancelled command is killed. The end of each stream is kept."""
        outputs = {"stdout": bytearray(), "stderr": bytearray()}
        lines = self.desktop.exec_stream(argv, stdin=stdin, timeout=timeout or LONGEST_COMMAND_SECONDS, **options)
        async with aclosing(lines):
            async for line in lines:
                if "stream" in line:
                    outputs[line["stream"]] += line["data"].encode()
                    del outputs[line["stream"]][: -SandboxEnvironmentLimits.MAX_EXEC_OUTPUT_SIZE]
        if line["timed_out"]:
            raise TimeoutError(f"the command did not end within {timeout} s")
        stdout, stderr = (output.decode(errors="replace") for output in outputs.values())
        return ExecResult(line["exit_code"] == 0, line["exit_code"] or 0, stdout, stderr)

    # Files

    async def write_file(self, file: str, contents: str | bytes, *, user: str | None = None) -> None:
        with _as_inspects_errors(file):
            await self.desktop.write_file(posixpath.join(self._folder, file), contents, user=await self._name_of(user))

    @overload
    async def read_file(self, file: str, text: Literal[True] = True, *, user: str | None = None) -> str: ...
    @overload
    async def read_file(self, file: str, text: Literal[False], *, user: str | None = None) -> bytes: ...
    async def read_file(self, file: str, text: bool = True, *, user: str | None = None) -> str | bytes:
        path, limit = posixpath.join(self._folder, file), SandboxEnvironmentLimits.MAX_READ_FILE_SIZE
        try:
            with _as_inspects_errors(file):
                content = await self.desktop.read_file(path, user=await self._name_of(user), max_bytes=limit + 1)
        except IsADirectoryError as error:
            raise IsADirectoryError(errno.EISDIR, "Is a directory", file) from error
        if len(content) > limit:
            raise OutputLimitExceededError(SandboxEnvironmentLimits.MAX_READ_FILE_SIZE_STR, None)
        return content.decode() if text else content
