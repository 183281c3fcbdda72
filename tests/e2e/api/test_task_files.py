"""deskd reads task files for all its clients."""

import json

import pytest
from harness import REPO

EXAMPLE = (REPO / "contrib/examples/tasks.json").read_text()


def read(daemon, content, **query):
    return daemon.http.post("/v1/task-file", content=content, params=query)


@pytest.mark.parametrize(
    "content",
    [EXAMPLE, "\ufeff" + EXAMPLE.replace("\n", "\r\n"), json.dumps(json.loads(EXAMPLE)["tasks"])],
    ids=["clean", "from Windows", "tasks alone"],
)
def test_file_gives_its_run(daemon, content):
    assert read(daemon, content.encode(), file_name="examples.json").json() == json.loads(EXAMPLE)


def test_text_and_numbers_arrive_as_they_were_written(daemon):
    task = {"name": "café", "verify": {"command": "echo 1", "range": [0.1, 1 / 3]}}
    content = json.dumps({"name": "own", "tasks": [task]}, ensure_ascii=False)
    assert read(daemon, content.encode(), file_name="other.json").json() == {"name": "own", "tasks": [task]}


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ('{"tasks":\n[{"name": "café"}]}'.encode("cp1252"), "line 2 is not UTF-8"),
        ('{"tasks": [{"name": "a"}]}'.encode("utf-16"), "line 1 is not UTF-8"),
        (
            b'{"tasks": [{"name": "a", "verify": "echo 0",\n"verify": "echo 1"}]}',
            "line 2 is not valid JSON, at column 8: duplicate",
        ),
        (b'{"tasks": [\r\n{"name": "a"},\r\n\r\n]}', "line 2 has a comma after the last item"),
        (b'\xef\xbb\xbf{"tasks": [{"name": "a",}]}', "line 1 has a comma after the last item"),
        (b'{"tasks": [\n{"name": "a"}\n{"name": "b"}]}', "line 3 is not valid JSON"),
        (b'{"tasks": [{"name": "a", "verfy": "x"}]}', 'task "a": "tasks[0].verfy"'),
        (b'{"copies": "4", "tasks": [{"name": "a"}]}', '"copies" must be a whole number, without quotes'),
        (b'{"name": "no tasks"}', '"tasks" must be a list of at least one'),
        (b"\xef\xbb\xbf", '"tasks" must be a list of at least one'),
    ],
)
def test_mistake_is_named(daemon, content, complaint):
    response = read(daemon, content)
    assert response.status_code == 400
    assert complaint in response.json()["message"]


def test_options_can_cut_a_file_with_too_many_copies(daemon, tmp_path):
    (tmp_path / "many.json").write_text('{"copies": 10000, "tasks": [{"name": "a"}, {"name": "b"}]}')
    assert "at most 10,000" in daemon.deskctl("run", tmp_path / "many.json", "--quote").stderr
    assert daemon.deskctl("run", tmp_path / "many.json", "--quote", "--copies", "1").stdout.startswith("Allowed")
