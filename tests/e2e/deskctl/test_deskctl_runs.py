import json
import os
import pty
import re
import signal

import pytest
from command_line import answer, choices, in_background, paste, run
from harness import REPO, pick

EXAMPLE = REPO / "contrib/examples/tasks.json"


def task_file(folder, *tasks, name="tasks.json"):
    (folder / name).write_text(json.dumps({"tasks": tasks}))
    return folder / name


@pytest.mark.slow
def test_example_tasks_are_solved_by_their_commands(team):
    assert run(team, "run", EXAMPLE, "--quote").startswith("Allowed")
    tasks = json.loads(EXAMPLE.read_text())["tasks"]
    with in_background(team, "run", EXAMPLE) as running:
        table, progress = running.communicate(timeout=600)
    assert running.returncode == 0, table + progress
    assert re.search(r"estimate: .*\$0.144.*0 of 3 episodes", progress, re.DOTALL)
    assert "\r" not in progress
    for task in tasks:
        assert re.search(rf"{task['name']} +1.000 +1/1 +\$0.0*[1-9]", table)
    assert re.search(r"examples +finished .* 3/3 +1.000", run(team, "runs"))


def test_failed_tasks_and_invalid_episodes_are_explained(team, tmp_path):
    unprepared = {"name": "a", "setup": "echo no disk >&2; false", "command": "true"}
    unscored = {"name": "b", "command": "true", "verify": "echo done"}
    report = run(team, "run", task_file(tmp_path, unprepared, unscored), "--copies", "2", status=1)
    assert 'Task "a" failed: setup exited with status 1: no disk' in report
    assert '2 invalid episodes of task "b": the checker\'s last line is not a number: done' in report


def test_terminal_shows_live_progress_and_ctrl_c_cancels(team, tmp_path):
    screen, terminal = pty.openpty()
    tasks = task_file(tmp_path, {"name": "long", "command": "sleep 1000"})
    with in_background(team, "run", tasks, stderr=terminal, env={}) as running, open(screen, "rb", 0) as shown:
        os.close(terminal)
        text = b""
        while text.count(b"\r[----------]") < 2:
            text += shown.read(1000)
        running.send_signal(signal.SIGINT)
        assert "cancelled" in running.communicate(timeout=60)[0]
    assert running.returncode == 130
    assert team.ids() == []


def test_worker_claims_until_none_is_left(team, tmp_path):
    task = {"name": "t", "verify": "echo 0.5", "network": {"allow": ["a.test"]}}
    started = run(team, "run", task_file(tmp_path, task), "--detach")
    desktop = run(team, "run", "claim", started, "--wait", "2m")
    assert "allow a.test" in run(team, "network", desktop)
    assert run(team, "verify", desktop) == "0.5"
    assert re.search("Verified rewards: +1", run(team, "metrics", desktop))
    run(team, "close", desktop)
    assert run(team, "run", "claim", started, status=5) == ""
    assert pick(answer(team, "run", "watch", started), "status", "mean_reward") == ("finished", 0.5)
    assert re.search(f"{desktop} .* 0.500", run(team, "episodes", "--run", started, "--task", "t"))
    assert team.ids("episodes", run=started, task="other") == []
    run(team, "metrics", "reset")
    assert answer(team, "metrics")["episodes"] == 0


def test_run_without_tasks_groups_desktops(team):
    group = run(team, "run", "create", "nightly")
    desktop = run(team, "create", "--run", group)
    assert desktop in run(team, "list", "--run", group)
    run(team, "verify", desktop, "--reward", "-1.5")
    run(team, "reset", desktop)
    report = run(team, "run", "finish", group)
    assert re.search(
        r"finished.*2 valid \(1 unscored\).*Mean reward: +-1.500.*1 episode: never scored", report, re.DOTALL
    )
    assert re.search(r"COST +UNSCORED.*\n.* 2/2 +-1.500 +\S+ +1\b", run(team, "runs"))


def test_choices_of_a_refused_run_work_when_pasted(team, tmp_path):
    team.set_limits(vcpu_seconds_per_day=4 * 2000, default_ttl=900)
    tasks = task_file(tmp_path, {"name": "a", "ttl": 100}, {"name": "b"}, name="Bob's tasks.json")
    arguments = ("run", tasks, "--copies", "3", "--detach")
    offered = answer(team, *arguments, status=3)["details"]["choices"]
    lines = choices(team, *arguments)
    assert any("--max-ttl" in line for line in lines)
    for line, choice in zip(lines, offered, strict=True):
        assert answer(team, "run", tasks, "--quote")["allowed"]
        quoted = json.loads(paste(line.replace("--detach", "--quote --json")))
        assert pick(quoted, "allowed", "estimate_micros") == (True, choice["estimate_micros"])
    assert answer(team, "run", "cancel", paste(lines[0]).strip())["name"] == "Bob's tasks"


def test_file_saved_on_windows_reads_like_a_clean_one(team, tmp_path):
    (tmp_path / "typed.json").write_bytes(b"\xef\xbb\xbf\r\n" + EXAMPLE.read_bytes().replace(b"\n", b"\r\n\r\n"))
    assert answer(team, "run", tmp_path / "typed.json", "--quote") == answer(team, "run", EXAMPLE, "--quote")


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (b'{"tasks": [{"name": "a"}, {"name": "b", "comand": "x"}]}', 'task "b".*comand'),
        (b'{"tasks": [{"name": "a", "ttl": "1h"}]}', 'task "a".*ttl'),
        (b'{"tasks": [{"name": "a"}, {}]}', r"tasks\[1\].name"),
        (b'{"tasks": [{"name": "a", "image": "absent"}]}', 'task "a".*absent'),
        (b'{"tasks":\n[{"name": "caf\xe9"}]}', "tasks.json: line 2.*UTF-8"),
        (b"", 'tasks.json: "tasks"'),
    ],
)
def test_mistake_in_the_file_is_named_and_starts_nothing(team, tmp_path, content, complaint):
    (tmp_path / "tasks.json").write_bytes(content)
    result = team.deskctl("run", tmp_path / "tasks.json", "--max-ttl", "1m")
    assert result.returncode == (1 if b"absent" in content else 2)
    assert re.search(complaint, result.stderr)
    assert team.ids("runs") == []


def test_verify_takes_a_checkers_options_and_the_episode_shows_its_output(team, tmp_path):
    desktop = run(team, "create")
    run(team, "type", desktop, "echo -1 >a\n")
    assert answer(team, "screenshot", desktop, "--settle", "2m", "-o", tmp_path / "a.png")["settled"]
    run(team, "verify", desktop, "--range", "1", status=2)
    options = ["-f", "a", "--file", "b", "--user", "user", "--range", "-1,1"]
    assert run(team, "verify", desktop, "-c", "printf '\\e[2J%s\\n' $USER; cat a", *options) == "-1.0"
    shown = run(team, "episode", "show", answer(team, "show", desktop)["episode"])
    assert "/home/user/b: No such file" in shown and "[2Juser\n" in shown and "\x1b" not in shown
