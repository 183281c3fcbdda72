"""Exports of awkward recordings. deskctl and the SDK must write the same, and the real `datasets` must load it."""

import asyncio
import itertools
import json
import os
import signal
import subprocess
import threading
import tracemalloc
import warnings

import pytest
from canned_recordings import AT, RUN, CannedRecordings
from command_line import answer
from exports import contents, lines, load, rows, widths
from harness import BUILD, pick
from sdk import deskd

ODD = 'NUL \0, \x1b[0m, \u2028, \x85, \ufeff, \U0001f600, \\ and "é世"\r\n'


@pytest.fixture
def server(tmp_path_factory):
    with CannedRecordings(tmp_path_factory.mktemp("canned") / "socket") as server:
        yield server


@pytest.fixture
def client(server):
    with deskd.Client(server.path, key="") as client:
        yield client


@pytest.fixture
def export(server, client, tmp_path):
    """Exports the episodes, or else the run, with both. Returns deskctl's folder and its answer."""
    numbers = itertools.count()

    def both(*ids, inherited=False):
        # `datasets` takes such words in a path for the names of splits.
        parent = tmp_path / f"train-{next(numbers)}"
        parent.mkdir()
        ours, theirs = parent / "test", parent / "sdk"
        said = answer(server, "episode", "export", *(ids or ["--run", RUN]), *["--inherited"] * inherited, ours)
        with warnings.catch_warnings(record=True, action="always", category=UserWarning) as warned:
            if ids:
                given = client.export_episodes(ids, theirs, inherited=inherited)
            else:
                given = client.get_run(RUN).export(theirs, inherited=inherited)
        assert [str(each.message) for each in warned] == [f"export to {theirs}: {note}" for note in said["notes"]]
        assert said == given | {"path": str(ours)}
        assert contents(ours) == contents(theirs)
        return ours, said

    return both


@pytest.fixture
def failure(server, client, tmp_path):
    """Returns the message with which both refuse, once it has seen that they wrote nothing."""

    def both(*ids):
        refused = server.deskctl("episode", "export", *(ids or ["--run", RUN]), tmp_path / "out")
        with pytest.raises(deskd.DeskdError) as raised:
            client.export_episodes(ids, tmp_path / "out") if ids else client.get_run(RUN).export(tmp_path / "out")
        assert (refused.returncode, refused.stderr) == (1, f"deskctl: {raised.value}\n")
        assert not (tmp_path / "out").exists()
        return str(raised.value)

    return both


def test_steps_of_every_shape_load_from_anywhere_with_their_pictures(server, export, tmp_path, monkeypatch):
    one, two, three, zoomed, final = (
        *map(server.picture, (1, 2)),
        server.picture(3, "jpg"),
        *map(server.picture, (4, 5)),
    )
    click = {"kind": "actions", "screen": {"width": 1280, "height": 800}, "pointer": [{"type": "click", "x": 1}]}
    steps = [
        {"request": {"command": ODD, "timeout": 0.1}, "result": {"stdout": ODD, "exit_code": None}},
        {"request": {"path": "2024-01-01"}, "result": None, "ended_at": None},
        {**click, "request": {"actions": ["click()", {"x": 2**63 - 1}, [1.5]]}, "observation": one, "screenshot": two},
        {"observation": three, "result": {"results": [{"ok": True, "screenshot": zoomed}]}},
        {"observation": three, "result": {"error": {"code": "gone"}}},
    ]
    server.add(steps, final=final, reward=1, task=f"test {ODD}")
    server.add(steps[2:3], reward=0.25, parent={"episode": 1, "step": 2}, task="train")
    server.add(final=one, valid=False, invalid_cause="checker", task=None)
    folder, said = export()
    assert pick(said, "episodes", "steps", "pictures", "notes") == (3, 6, 5, [])
    assert sorted(path.read_bytes() for path in folder.glob("pictures/*")) == sorted(server.pictures.values())

    monkeypatch.chdir("/")
    loaded = load(folder.rename(tmp_path / "moved test"), tmp_path / "cache")
    assert widths(loaded, "observation") == [None, None, 1, 3, 3, 1, None]
    assert widths(loaded, "screenshot") == [None, None, 2, None, None, 2, None]
    assert widths(loaded, "next_observation") == [None, 1, 3, 3, 5, 2, 1]
    assert [json.loads(text) for text in loaded["request"][:5]] == [step["request"] for step in server.steps[1]]
    assert (json.loads(loaded[0]["result"]), loaded[1]["result"]) == (steps[0]["result"], None)
    zoom = tmp_path / "moved test" / json.loads(loaded[3]["result"])["results"][0]["screenshot"]
    assert zoom.read_bytes() == server.pictures[zoomed]
    assert pick(loaded[0], "task", "reward", "at", "whole") == (f"test {ODD}", 1, AT, True)
    assert pick(loaded[5], "reward", "parent_episode", "parent_step", "screen_width") == (0.25, 1, 2, 1280)
    assert pick(loaded[6], "episode", "valid", "invalid_cause", "kind", "position") == (3, False, "checker", None, 0)
    assert list(loaded["last"]) == [False] * 4 + [True] * 3
    written = {name.removesuffix("_file_name") for name in rows(tmp_path / "moved test")[0]}
    assert written - {"file_name"} == set(loaded.features)


def test_exports_without_pictures_or_steps_load_and_are_not_mistaken_for_each_other(server, export, tmp_path):
    for steps, reward in (([{}], 0), ([], 1)):
        folder, _ = export(server.add(steps, reward=reward))
        [row] = load(folder, tmp_path / "cache")
        assert pick(row, "reward", "observation", "position") == (reward, None, len(steps))


@pytest.mark.parametrize("names", [["2024-01-01"], ["7", "null", "2024-01-01T10:00:00Z", None], ["7", "2024-01-01 a"]])
def test_a_task_named_like_a_date_keeps_its_name(server, export, tmp_path, names):
    ids = [server.add([{}], task=name) for name in names]
    folder, _ = export(*ids)
    assert contents(export()[0]) == contents(folder)
    assert [row["task"] for row in load(folder, tmp_path / "cache")] == names


@pytest.mark.parametrize(("count", "size"), [(30, 380_000), pytest.param(50_000, 1, marks=pytest.mark.slow)])
def test_rewards_and_pictures_may_first_come_after_what_the_loader_looks_at(server, export, tmp_path, count, size):
    server.page_size = 1000
    server.add([{"request": {"stdin": "x" * size}}] * count)
    server.add([{"observation": server.picture(7)}], reward=1)
    server.add([{}], reward=0.123456789012345)
    folder, _ = export()
    assert (folder / "metadata.jsonl").stat().st_size > 11_000_000
    late = load(folder, tmp_path / "cache").select(range(count - 1, count + 2))
    assert (list(late["reward"]), widths(late, "observation")) == ([None, 1, 0.123456789012345], [None, 7, None])


def test_values_too_long_for_the_loader_go_to_files(server, export, tmp_path):
    fits, long = {"stdout": "é" * 66_000}, {"stdout": "\0" * 65536, "stderr": "\0" * 65536}
    server.add([{"request": fits, "result": fits}, {"request": long, "result": long}])
    folder, _ = export(1)
    first, second = ([json.loads(row[name]) for name in ("request", "result")] for row in load(folder, tmp_path / "c"))
    assert first == [fits, fits]
    assert [json.loads((folder / value["file"]).read_bytes()) for value in second] == [long, long]


def test_inherited_steps_come_first_and_a_gap_in_them_is_marked(server, export):
    seen = [{"observation": server.picture(width)} for width in range(1, 6)]
    root = server.add(seen[:3], reward=0)
    middle = server.add(seen[3:4], parent={"episode": root, "step": 2})
    leaf = server.add(seen[4:], parent={"episode": middle, "step": 1}, reward=1)
    orphan = server.add([{}], parent={"episode": 99, "step": 0})

    def trajectory(folder):
        table = rows(folder)
        following = [row["observation_file_name"] for row in table[1:]]
        linked = [row["next_observation_file_name"] == name for row, name in zip(table, following, strict=False)]
        return [pick(row, "step_episode", "number") for row in table], linked, {row["whole"] for row in table}

    folder, _ = export(leaf, leaf, inherited=True)
    assert trajectory(folder) == ([(root, 1), (root, 2), (middle, 1), (leaf, 1)], [True] * 3, {True})
    assert [pick(row, "episode", "reward", "position") for row in rows(folder)] == [(leaf, 1, n) for n in (1, 2, 3, 4)]

    server.steps[middle], server.episodes[middle]["recording"] = [], {"status": "expired", "steps": 0}
    assert trajectory(export(leaf, inherited=True)[0]) == ([(root, 1), (root, 2), (leaf, 1)], [True, False], {False})
    assert export(leaf, orphan, inherited=True)[1]["notes"] == ["not whole (inherited steps missing): episodes 3, 4"]
    assert trajectory(export(leaf)[0]) == ([(leaf, 1)], [], {True})


def test_what_a_viewer_saw_is_not_the_clients_next_observation(server, export):
    own, others = server.picture(1), server.picture(2)
    folder, _ = export(server.add([{"screenshot": own}, {"by": "viewer", "observation": others}]))
    assert (folder / rows(folder)[0]["next_observation_file_name"]).read_bytes() == server.pictures[own]


def test_episodes_that_are_missing_or_not_whole_are_named(server, export, failure, tmp_path):
    assert failure() == "nothing to export: no episode has ended"
    for status in ("deleted", "expired", *[None] * 12):
        server.add(status=status)
    left_out = [
        "left out (recording deleted): episode 1",
        "left out (recording expired): episode 2",
        "left out (not recorded): episodes 3, 4, 5, 6, 7, 8, 9, 10, 11, 12 and 2 more",
    ]
    assert failure() == f"nothing to export: {'; '.join(left_out)}"

    cut, _ = server.add([{}], status="cut"), server.add([{}], status="recording")
    assert failure(cut, 2) == "cannot export episode 2: recording expired"
    assert failure(cut, 99) == "there is no /v1/episodes/99."
    server.run_status = "running"
    folder, said = export()
    assert said["notes"] == [
        *left_out,
        "not whole (recording cut): episode 15",
        "not whole (still open): episode 16",
        "the run is still running, so this has only the episodes that have ended",
    ]
    assert [pick(row, "recording", "whole") for row in rows(folder)] == [("cut", False), ("recording", False)]
    assert lines(folder / "episodes.jsonl") == list(server.episodes.values())
    shown = server.deskctl("episode", "export", "--run", RUN, tmp_path / "shown")
    assert shown.stderr.splitlines() == [f"deskctl: {note}" for note in said["notes"]]


def test_a_recording_that_goes_during_the_export_fails_it(server, failure):
    id = server.add([{"observation": server.picture(1), "request": {"stdin": "x" * 500_000}}] * 3)
    server.steps[id].pop()
    assert failure(id) == "steps of episode 1 were deleted or expired during the export. Export again"
    server.pictures.clear()
    assert "/pictures/" in failure(id)


def test_only_a_new_or_empty_folder_is_written_to(server, client, tmp_path):
    id = server.add([{}])
    (tmp_path / "README.md").write_text("mine")
    for target, complaint, error in (
        (tmp_path, "is not empty", FileExistsError),
        (tmp_path / "README.md", "Not a directory", NotADirectoryError),
        (tmp_path / "no/parent", "No such file", FileNotFoundError),
    ):
        refused = server.deskctl("episode", "export", id, target)
        assert refused.returncode == 1 and complaint in refused.stderr
        with pytest.raises(error, match=complaint):
            client.export_episodes(id, target)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]

    (tmp_path / "README.md").unlink()
    broken = server.add([{"observation": "/v1/episodes/2/pictures/lost.png"}])
    assert server.deskctl("episode", "export", broken, ".", cwd=tmp_path).returncode == 1
    with pytest.raises(deskd.NotFound):
        client.export_episodes(broken, tmp_path)
    assert not list(tmp_path.iterdir())
    assert server.deskctl("episode", "export", id, ".", cwd=tmp_path).returncode == 0
    assert len(rows(tmp_path)) == 1


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ("1 2", "name the folder last. If it is 2, write ./2"),
        ("out", "give either episodes or --run"),
        (f"--run {RUN} 1 out", "give either episodes or --run"),
        (f"{RUN} out", f"write --run {RUN}"),
        ("d-0123456789ab out", "is not an episode's id"),
    ],
)
def test_a_mistaken_command_line_writes_nothing(server, tmp_path, words, complaint):
    refused = server.deskctl("episode", "export", *words.split(), cwd=tmp_path)
    assert refused.returncode == 2 and complaint in refused.stderr
    assert not list(tmp_path.iterdir())


@pytest.fixture
def halfway(server):
    """Is set when an export has written its first episode, and holds it there."""
    reached, released = threading.Event(), threading.Event()
    server.add([{"observation": server.picture(width)} for width in range(1, 200)])
    server.add([{}])
    server.page_size = 1000
    server.before = lambda path: path == "/v1/episodes/2/steps" and (reached.set(), released.wait())
    server.handle_error = lambda *arguments: None  # its client has gone by then
    yield reached
    released.set()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_export_is_removed_and_a_killed_one_does_not_load(server, halfway, tmp_path, number):
    command = [BUILD / "deskctl", "--socket", server.path, "episode", "export", "1", "2", tmp_path / "out"]
    with subprocess.Popen(command) as process:
        assert halfway.wait(60)
        process.send_signal(number)
    assert process.returncode == -number
    assert (tmp_path / "out").exists() == (number == signal.SIGKILL)
    with pytest.raises(FileNotFoundError):
        load(tmp_path / "out", tmp_path / "cache")


def test_the_async_client_exports_and_a_cancelled_export_is_removed(server, halfway, export, tmp_path):
    async def main():
        async with deskd.AsyncClient(server.path, key="") as client:
            await client.export_episodes(1, tmp_path / "whole")
            task = asyncio.create_task(client.export_episodes([1, 2], tmp_path / "out"))
            assert await asyncio.to_thread(halfway.wait, 60)
            task.cancel()
            await asyncio.wait([task])

    asyncio.run(main())
    assert contents(tmp_path / "whole") == contents(export(1)[0])
    assert not (tmp_path / "out").exists()


@pytest.mark.slow
def test_memory_does_not_grow_with_the_export(server, client, tmp_path):
    def peaks(count):
        id = server.add([{"request": {"stdin": "x" * 100_000}, "observation": server.picture(1)}] * count)
        command = ["--socket", server.path, "episode", "export", str(id), tmp_path / f"deskctl-{count}"]
        seen = []
        unquarantined = {**os.environ, "ASAN_OPTIONS": "quarantine_size_mb=0:thread_local_quarantine_size_kb=0"}
        with subprocess.Popen([BUILD / "deskctl", *command], env=unquarantined) as process:
            server.before = lambda path: seen.append(high_water_bytes(process.pid))
        server.before = lambda path: None
        tracemalloc.start()
        client.export_episodes(id, tmp_path / f"sdk-{count}")
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return seen[-1], peak

    def high_water_bytes(pid):
        with open(f"/proc/{pid}/status") as status:
            return next(int(line.split()[1]) * 1024 for line in status if line.startswith("VmHWM"))

    assert all(large - small < 10_000_000 for small, large in zip(peaks(100), peaks(1000), strict=True))
