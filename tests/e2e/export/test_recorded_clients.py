"""Recording real desktops from deskctl and the SDK, and getting the recordings back."""

import json
import re
import subprocess

import pytest
from command_line import answer, run
from exports import contents, load, rows
from harness import BUILD, REPO, pick
from inside import picture
from sdk import connect


def complete(team, *words):
    script = '. "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _deskctl "$1" "${!#}"; echo "${COMPREPLY[@]}"'
    line = [BUILD / "deskctl", "--socket", team.socket, "--workspace", team.workspace, *words]
    return subprocess.check_output(["bash", "-c", script, REPO / "contrib/completion/deskctl.bash", *line], text=True)


def test_a_recorded_fork_is_listed_exported_with_the_very_pictures_and_deleted(team, tmp_path):
    with connect(team) as client:
        env = client.get(run(team, "create", "--record"))
        assert re.search("Records: +yes", run(team, "show", env.id))
        env.exec(r"printf 'a\0b'; exit 3")
        seen = env.screenshot(format="jpeg", width=320)
        answered = env.step({"action": "left_click", "coordinate": [9, 9]}, width=400, settle=0).screenshot
        [copy] = env.fork()
        copy.write_file("note", "text")
        copy.verify(reward=0.5)
        parent, child = env.record["episode"], copy.record["episode"]

        steps = list(client.steps(child, inherited=True))
        assert steps == answer(team, "episode", "steps", child, "--inherited")["items"]
        assert [client.picture(steps[1][name]) for name in ("observation", "screenshot")] == [seen, answered]
        with pytest.raises(ValueError, match="None is not the path"):
            client.picture(steps[0]["screenshot"])
        listed = run(team, "episode", "steps", parent)
        assert re.search(r" 1 .* exec .* exit 3 +printf.*\n.* 2 .* before,after +ok +\[.*left_click", listed)
        assert re.search(r"Recording: +complete, 1 step in .*, kept until 2", run(team, "episode", "show", child))
        for words, expected in (
            ((parent, 2), answered),
            ((parent, 2, "--before"), seen),
            ((steps[1]["screenshot"],), answered),
        ):
            assert (tmp_path / run(team, "episode", "picture", *words, cwd=tmp_path)).read_bytes() == expected
        assert "no picture after step 1" in team.deskctl("episode", "picture", parent, 1).stderr
        assert "has no step 3" in team.deskctl("episode", "picture", parent, 3).stderr
        assert complete(team, "episode", "export", "7", "").split() == [str(child)]

        run(team, "episode", "export", child, "--inherited", tmp_path / "ours")
        client.export_episodes(child, tmp_path / "theirs", inherited=True)
        assert contents(tmp_path / "ours") == contents(tmp_path / "theirs")
        command, click, upload = load(tmp_path / "ours", tmp_path / "cache")
        assert json.loads(command["result"])["stdout"] == "a\0b" and command["at"] == steps[0]["at"]
        assert click["observation"].tobytes() == picture(seen).tobytes() == command["next_observation"].tobytes()
        assert click["next_observation"].tobytes() == picture(answered).tobytes()
        assert pick(upload, "kind", "reward", "valid", "whole", "parent_step") == ("file", 0.5, True, True, 2)

        assert client.delete_recording(parent)["status"] == "deleted"
        with pytest.warns(UserWarning, match=rf"not whole \(inherited steps missing\): episode {child}"):
            client.export_episodes(child, tmp_path / "orphan", inherited=True)
    run(team, "recording", "delete", child)
    assert "no steps to show: recording deleted" in team.deskctl("episode", "steps", child).stderr
    assert "recording deleted" in team.deskctl("episode", "export", child, tmp_path / "none").stderr


def test_a_recorded_run_is_exported_whole(team, tmp_path):
    task = {"name": "2024-01-01", "setup": "touch ready", "verify": "echo 1"}
    (tmp_path / "tasks.json").write_text(json.dumps({"tasks": [task]}))
    id = run(team, "run", tmp_path / "tasks.json", "--record", "--detach")
    with connect(team) as client:
        for env in client.get_run(id).claims():
            env.exec("true")
            env.verify()
        team.wait_finished(id)
        client.get_run(id).export(tmp_path / "theirs", inherited=True)
    assert answer(team, "episode", "export", "--run", id, "--inherited", tmp_path / "ours")["notes"] == []
    assert contents(tmp_path / "ours") == contents(tmp_path / "theirs")
    assert [row["request"]["command"] for row in rows(tmp_path / "ours")] == ["true"]
    [row] = load(tmp_path / "ours", tmp_path / "cache")
    assert pick(row, "run", "task", "reward", "whole") == (id, "2024-01-01", 1, True)
    assert row["next_observation"].width == 1280

    assert answer(team, "run", "create", "by-hand", "--record")["record"]
    assert run(team, "quote", "--record").startswith("Allowed")
