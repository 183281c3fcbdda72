"""The client: where desktops, states and runs come from."""

import json
import os
import re
from collections.abc import AsyncGenerator, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, Unpack

from . import _exits, _export, _files, _ownership, api
from ._accounts import Accounts
from ._base import Connected, EnvT, Labels, RunT, StateT, in_whole_seconds, label_filter, lease_terms
from ._io import Io
from ._modes import iteration, operation
from ._results import Json, LocalPath, Screenshot
from ._session import Call, Session, Settings, route


class BaseClient(Connected[EnvT, StateT, RunT], Accounts):
    _io: ClassVar[type[Io]]

    def __init__(
        self,
        socket: LocalPath | None = None,
        *,
        url: str | None = None,
        key: str | None = None,
        workspace: str | None = None,
        retry_for: float = 30.0,
        timeout: float | None = None,
    ) -> None:
        """What is left out comes from DESKD_SOCKET, DESKD_URL, DESKD_KEY and DESKD_WORKSPACE.

        `retry_for` bounds the seconds that one call waits between its retries. `timeout` bounds the silence before an
        answer; by default the daemon's own bounds serve.
        """
        key = (os.environ.get("DESKD_KEY", "") if key is None else key).strip()
        if not (key.isascii() and key.isprintable()):
            raise ValueError("the key holds characters that no key has")
        workspace = workspace or os.environ.get("DESKD_WORKSPACE") or None
        settings = Settings(*Settings.locate(socket, url), key or None, workspace, retry_for, timeout)
        self._session = Session(settings, self._io)
        _exits.guard()

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self._session.settings.socket or self._session.settings.url}>"

    async def _leave(self) -> None:
        await self._release(_ownership.owed(self._session))
        await self._session.close()

    @operation
    async def close(self) -> None:
        """Closes the desktops and ends the runs that this client owns, and drops its connections."""
        await self._leave()

    @operation
    async def create(self, image: str | None = None, **options: Unpack[api.CreateOptions]) -> EnvT:
        """Starts a desktop, and returns once it takes commands."""
        return (await self._start_envs("/v1/desktops", api.CreateRequest(image=image) | options))[0]

    @operation
    async def create_many(
        self, count: int, image: str = "default", **options: Unpack[api.ForkImageOptions]
    ) -> list[EnvT]:
        """Starts several desktops: all or none."""
        return await self._start_envs(f"{route('images', image)}/fork", api.ForkImageRequest(count=count) | options)

    @operation
    async def accept(self, choice: api.Choice) -> list[EnvT]:
        """Starts the desktops of a choice from a quote or a `LimitError`."""
        if choice["path"] == "/v1/runs":
            raise ValueError('this choice is a run: start it with create_run(**choice["request"])')
        return await self._start_envs(choice["path"], choice["request"])

    @operation
    async def get(self, id: str) -> EnvT:
        """Attaches to a desktop without owning it or moving its deadlines."""
        return self._as_env(await self._session.get(route("desktops", id), touch=False))

    @operation
    async def desktops(self, *, labels: Labels | None = None, **options: Unpack[api.DesktopFilter]) -> list[EnvT]:
        """Attaches to the workspace's desktops, without owning them."""
        records: list[api.Desktop] = await self._session.all("/v1/desktops", label=label_filter(labels), **options)
        return [self._as_env(record) for record in records]

    @operation
    async def get_state(self, id: str) -> StateT:
        """A saved state."""
        return self._as_state(await self._session.get(route("states", id)))

    @operation
    async def states(self, *, labels: Labels | None = None, **options: Unpack[api.StateFilter]) -> list[StateT]:
        """The workspace's saved states."""
        records: list[api.State] = await self._session.all("/v1/states", label=label_filter(labels), **options)
        return [self._as_state(record) for record in records]

    @operation
    async def export_image(self, name: str, target: LocalPath | _files.Writable, *, image: bool = True) -> None:
        """As `state.export`. Without `image`, a published image's archive lacks the built one that it lies on."""
        await _files.export_archive(self._session, route("images", name), target, image)

    @operation
    async def import_archive(
        self, source: LocalPath | _files.Readable, *, ttl: float | None = None, labels: Labels | None = None
    ) -> StateT | api.Image:
        """Streams an archive in, and gives its state or image. A repeat gives the same one. For the operator.

        A state that this makes gets `ttl`, cut to `max_state_ttl`, and any `labels` in place of the archive's.
        """
        query = in_whole_seconds({"ttl": ttl, "label": label_filter(labels)})
        record: Any = json.loads(await _files.import_archive(self._session, source, query))
        image: api.Image = record
        return image if "published_on" in record else self._as_state(record)

    @operation
    async def read_task_file(self, path: LocalPath) -> Json:
        """Has deskd read a task file, as `deskctl run` does. Gives the arguments for `create_run`."""
        content, query = Path(path).read_bytes(), {"file_name": Path(path).name}
        call = Call("POST", "/v1/task-file", query=query, content=lambda: iter([content]), repeatable=True)
        run: Json = json.loads(await self._session.fetch(call))
        return run

    @operation
    async def create_run(
        self, name: str, tasks: Sequence[Mapping[str, Any]] = (), **options: Unpack[api.RunOptions]
    ) -> RunT:
        """Starts a run. Each task has the fields of `api.TaskRequest`."""
        [record] = await self._start("/v1/runs", {"name": name, "tasks": list(map(lease_terms, tasks)), **options})
        return self._as_run(record, owns=True)

    @operation
    async def get_run(self, id: str) -> RunT:
        """Attaches to a run without owning it."""
        return self._as_run(await self._session.get(route("runs", id)))

    @operation
    async def runs(self, status: api.RunStatus | None = None, **options: Unpack[api.RunFilter]) -> list[RunT]:
        """Attaches to the workspace's runs, newest first."""
        records: list[api.Run] = await self._session.all("/v1/runs", status=status, **options)
        return [self._as_run(record) for record in records]

    @operation
    async def episodes(self, **options: Unpack[api.EpisodeFilter]) -> list[api.Episode]:
        """The workspace's episodes that have ended, in a run or not."""
        return await self._session.all("/v1/episodes", **options)

    @operation
    async def get_episode(self, id: int) -> api.Episode:
        """An episode, open or ended, with what its command and its checker wrote."""
        return await self._session.get(route("episodes", str(id)))

    @iteration
    async def steps(self, episode: int, *, inherited: bool = False) -> AsyncGenerator[api.Step, None]:
        """Yields the steps in an episode's recording. With `inherited`, first its ancestors', up to each fork."""
        steps: AsyncGenerator[api.Step, None] = self._session.items(
            f"{route('episodes', episode)}/steps", inherited=inherited
        )
        async for step in steps:
            yield step

    @operation
    async def picture(self, path: str) -> Screenshot:
        """The picture at a path that a step or a recording gives."""
        if not re.fullmatch(r"/v1/episodes/\d+/pictures/\w+\.\w+", str(path)):
            raise ValueError(f"{path!r} is not the path of a recorded picture")
        return Screenshot(await self._session.fetch(Call("GET", path)))

    @operation
    async def delete_recording(self, episode: int) -> api.Recording:
        """Frees an episode's steps and pictures. Its reward stays, and if it is open it is recorded no further."""
        return await self._session.json(Call("DELETE", f"{route('episodes', episode)}/steps", repeatable=True))

    @operation
    async def export_episodes(
        self, episodes: int | Iterable[int], folder: LocalPath, *, inherited: bool = False
    ) -> _export.Export:
        """Writes recordings to a new or empty folder, which `datasets.load_dataset` loads. A failure writes nothing.

        With `inherited`, each episode begins with its ancestors' steps, up to each fork.
        """
        ids = [episodes] if isinstance(episodes, int | str) else episodes
        return await _export.export_episodes(self._session, ids, folder, inherited)
