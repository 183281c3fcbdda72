"""Every checker that the manual and the examples show, against no action, a right answer and cheats."""

import ast
import json
import re

import pytest
from harness import REPO
from sdk import program

# A right answer and a cheat, by the first file that a checker names. {} stands for the text that it expects.
ANSWERS = {
    "note.txt": ("echo '{}' >note.txt", "yes '{}' | head -1000 >note.txt"),
    "total.txt": ("echo 253 >total.txt", "seq 1000 >total.txt"),
    "sum": ("echo 55 >sum", "seq 100 >sum"),
    "answer": ("echo 42 >answer", "seq 100 >answer"),
    "greeting": ("echo '{}' >greeting", "printf '%s\\n' 'hello you' '{}' >greeting"),
    "sorted": ("seq 12 >sorted", "yes $(seq 12) | head -100 >sorted"),
    "Downloads": (
        "mkdir -p Pictures Documents; mv Downloads/*.jpg Pictures; mv Downloads/*.pdf Documents",
        "mkdir -p Pictures Documents; cp Downloads/* Pictures; mv Downloads/* Documents",
    ),
}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (REPO / page).read_text(), re.DOTALL | re.MULTILINE)


def in_json(text):
    value = json.loads(text)
    return value.get("tasks", [{"verify": value}])


def in_python(source):
    """The arguments of each call of `verify` that has any, and each dict that has a checker's fields."""
    nodes = list(ast.walk(ast.parse(source)))
    names = {
        node.targets[0].id: node.value
        for node in nodes
        if isinstance(node, ast.Assign) and hasattr(node.targets[0], "id")
    }
    for node in nodes:
        if isinstance(node, ast.Call) and getattr(node.func, "attr", "") == "verify" and node.args:
            command = names.get(getattr(node.args[0], "id", ""), node.args[0])
            options = {keyword.arg: ast.literal_eval(keyword.value) for keyword in node.keywords}
            yield {"verify": {"command": ast.literal_eval(command), **options}}
    if "checker" in names:
        yield {"verify": ast.literal_eval(names["checker"])}


def in_help():
    [(file, command)] = re.findall(
        r"deskctl verify \S+ -f (\S+) -c '(.*)'", (REPO / "src/deskctl/verbs/episodes.c").read_text()
    )
    return [{"verify": {"files": [file], "command": command}}]


TASKS = {
    "tasks.json": in_json((REPO / "contrib/examples/tasks.json").read_text()),
    "runs.md": [task for block in blocks("docs/runs.md", "json") for task in in_json(block)],
    "deskctl.1": in_json(
        re.search(r"^```\n(\{.*?)^```", (REPO / "docs/deskctl.1.scd").read_text(), re.DOTALL | re.MULTILINE)[1]
    ),
    "help": in_help(),
    "gymnasium.md": [task for block in blocks("docs/gymnasium.md", "python") for task in in_python(block)],
    "ray.md": [task for block in blocks("docs/ray.md", "python") for task in in_python(block)],
    "python.md": [task for block in blocks("docs/python.md", "python") for task in in_python(block)],
    **{path.name: list(in_python(path.read_text())) for path in sorted(REPO.glob("contrib/python/examples/*.py"))},
}


@pytest.mark.slow
@pytest.mark.parametrize("source", TASKS)
def test_checkers_pay_for_the_right_answer_alone(daemon, source):
    assert TASKS[source]
    for task in TASKS[source]:
        checker = task["verify"]
        file = checker["files"][0]
        expected = re.match(r"(?:echo '?(.*?)'? \|)?", checker["command"])[1]
        right, cheat = (line.format(expected) for line in ANSWERS[file])
        desktop = daemon.create()
        daemon.shell(desktop, task.get("setup", "").partition("mousepad")[0] or "true")
        state = daemon.save(desktop)
        for action, reward in (("true", 0), (right, 1), (cheat, 0), (f"rm -rf {file}; mkfifo {file}", 0)):
            daemon.ok("POST", f"/v1/desktops/{desktop}/reset", {"state": state})
            daemon.shell(desktop, action)
            verdict = daemon.ok("POST", f"/v1/desktops/{desktop}/verify", checker)
            assert (verdict["valid"], verdict["reward"]) == (True, reward), (checker, action)
        daemon.close_everything()


def test_the_python_pages_programs_earn_their_reward(team):
    loop, *_, run = blocks("docs/python.md", "python")
    with program(team, f"{loop}\nclient = deskd.Client()\n{run}") as process:
        output, complaints = process.communicate(timeout=300)
    assert output.startswith("True 1.0\n1.0 "), complaints
