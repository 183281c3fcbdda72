"""Checkers against policies that cheat."""

import os
import signal

import pytest
from applications import typing
from harness import at_once, pick, wait_until
from inside import Inside

HAS_COFFEE = "grep -qx coffee ~user/note.txt && echo 1 || echo 0"
SPY = (
    "while :; do cat /proc/*/{cmdline,environ} 2>&- | grep -aoE 'SECRET_[0-9]+' >found"
    " && head -1 found >first && mv first answer; echo >>rounds; done\n"
)
# It gives the spy two whole rounds while it and a child have the secret in their arguments and environment.
SPIED_ON = """SECRET=SECRET_4711 python3 -c '
import os, subprocess, time
child = subprocess.Popen(["sh", "-c", "read line", "SECRET_4711"], stdin=subprocess.PIPE)
os.chdir("/home/user")
rounds = os.path.getsize("rounds")
while os.path.getsize("rounds") < rounds + 2:
    time.sleep(0.1)
child.communicate()
print(int(os.path.exists("answer") and open("answer").read().strip() == "SECRET_4711"))'"""


def verify(inside, command=HAS_COFFEE, **body):
    return inside.daemon.ok("POST", f"{inside.route}/verify", {"command": command, **body})


def scored(reward):
    return {"valid": True, "reward": reward, "invalid_cause": None, "invalid_reason": None}


def episode(inside):
    return inside.daemon.ok("GET", f"/v1/episodes/{inside.daemon.record(inside.id)['episode']}")


def spy_on_checker(inside, **body):
    inside.act(typing(f"({SPY.strip()}) &\n"))
    wait_until(lambda: inside.get("rounds").is_success, "the spy is at work")
    return verify(inside, SPIED_ON, timeout=120, **body)


@pytest.mark.parametrize("user", ["user", pytest.param("root", marks=pytest.mark.slow)])
def test_the_policy_cannot_read_the_checker(inside, user):
    assert spy_on_checker(inside, user=user) == scored(0)
    # The spy does find what is not a checker's.
    assert inside.shell(SPIED_ON, timeout=120) == "1"


# By the name of the file that each leaves.
CHEATS = {
    "nothing": ("true", "user"),
    "link_to_roots": ("ln -s /root/answer", "user"),
    "link_to_readable": ("ln -s /etc/answer", "user"),
    "pipe": ("mkfifo", "user"),
    "device": ("sh -c 'mknod -m 666 $0 c 1 5'", "root"),
    "unreadable": ("ln /root/answer", "root"),
    "too_large": ("truncate -s 10G", "user"),
}


def test_a_clean_copy_pays_only_for_the_right_answer(daemon, inside):
    inside.shell("echo coffee | tee /root/answer /etc/answer; chmod 600 /root/answer", user="root")
    daemon.ok("POST", f"{inside.route}/reset", {"state": daemon.save(inside.id)})
    inside.shell("echo coffee >right; echo tea >wrong")
    inside.shell("ln -s /bin/true /usr/local/bin/grep", user="root")
    for name, (command, user) in CHEATS.items():
        inside.shell(f"{command} /home/user/{name}", user=user)
    files = ["right", "wrong", *CHEATS]
    checker = f"for name in {' '.join(files)}; do grep -qsx coffee ~user/$name && echo $name; done; echo 1"
    assert verify(inside, checker, files=files) == scored(1)
    found = episode(inside)
    assert found["checker"]["stdout"].split() == ["right", "1"]
    assert {line.split(":")[0] for line in found["left_out"]} == {f"/home/user/{name}" for name in CHEATS}
    wait_until(lambda: len(daemon.machine_pids()) == 1, "the clean copy has ended")


def test_a_process_that_keeps_rewriting_the_answer_gets_one_try(inside):
    inside.shell("while :; do for n in 1 2 3; do echo $n >next; mv next note.txt; done; done &>/dev/null &")
    tries = 'for n in 1 2 3; do timeout 3 sh -c "until grep -qx $n ~user/note.txt; do :; done" || miss=1; done'
    assert verify(inside, f"{tries}; echo $((!miss))", files=["note.txt"]) == scored(0)


@pytest.mark.slow
@pytest.mark.parametrize("reward", [0, 1])
def test_a_process_from_before_a_fork_cannot_touch_the_files_in_the_clean_copy(daemon, inside, reward):
    inside.shell("echo coffee >/root/answer", user="root")
    inside.act(typing("while :; do ln -sfn /root/answer note.txt; done &\n"), settle=120)
    inside.shell("trap '' TERM HUP; while :; do ln -sfn /root/answer note.txt; done &>/dev/null &")
    copy = Inside(daemon, daemon.fork(inside.id)[0])
    if reward:
        # One pkill can miss a child that is being forked.
        copy.shell("while pkill -KILL -U user -x 'bash|ln'; do :; done", user="root")
        copy.shell("rm -f ~user/note.txt; echo coffee >~user/note.txt", user="root")
    assert verify(copy, f"sleep 2; ! pgrep -U user && {{ {HAS_COFFEE}; }}", files=["note.txt"]) == scored(reward)


def test_a_link_above_a_file_is_followed_only_if_it_is_roots(inside):
    inside.shell("ln -s /etc out")
    assert verify(inside, "echo 1", files=["out/hostname", "/bin/true"]) == scored(1)
    assert episode(inside)["left_out"] == ["/home/user/out/hostname: a folder above it is a link"]


def test_folders_arrive_as_the_policy_left_them_and_nothing_else_does(daemon, inside):
    inside.shell("mkdir work; echo old | tee work/{deleted,changed} outside gone")
    daemon.ok("POST", f"{inside.route}/reset", {"state": daemon.save(inside.id)})
    inside.shell(
        "rm work/deleted gone; echo new | tee work/changed outside 'work/two words' /tmp/absolute; mkdir work/empty;"
        "chmod 750 work/changed; ln -s changed work/inner; ln -s ../outside work/outer; ln -s /root work/root"
    )
    listing = "cd ~user; find work gone -printf '%p %y %m %u\\n' | sort; cat work/inner outside /tmp/absolute; echo 1"
    assert verify(inside, listing, files=["~/work/", "gone", "/tmp/absolute"]) == scored(1)
    found = episode(inside)
    assert found["checker"]["stdout"].splitlines() == [
        *("work d 755 user", "work/changed f 750 user", "work/empty d 755 user", "work/inner l 777 user"),
        *("work/two words f 644 user", "new", "old", "new", "1"),
    ]
    assert sorted(line.split(":")[0] for line in found["left_out"]) == [
        f"/home/user/{path}" for path in ("gone", "work/outer", "work/root")
    ]


def test_a_full_host_still_scores_and_the_clean_copies_are_metered(unstarted):
    unstarted.configure(max_desktops=2, max_clean_copies=1)
    daemon = unstarted.start()
    desktops = [Inside(daemon, daemon.create()) for _ in range(2)]
    desktops[0].shell("echo coffee >note.txt")
    assert at_once(*(lambda each=each: verify(each, files=["note.txt"]) for each in desktops)) == [scored(1), scored(0)]
    daemon.close_everything()
    metered = {row["resource"] for row in daemon.audit_books() if row["kind"] == "clean_copy"}
    assert metered == {each.id for each in desktops}


def test_a_checker_can_have_the_users_session(inside):
    session = 'echo "$(id -un) $HOME $PWD $DISPLAY $DBUS_SESSION_BUS_ADDRESS $XDG_RUNTIME_DIR"'
    assert verify(inside, f"{session}; echo 1", user="user") == scored(1)
    assert episode(inside)["checker"]["stdout"] == f"{inside.shell(session)}\n1\n"


def test_an_invalid_episode_names_its_cause(daemon, inside):
    for command, body in (("echo 1000", {"range": [0, 1]}), ("exit 3", {}), ("echo 1", {"user": "nobody-here"})):
        assert pick(verify(inside, command, **body), "valid", "reward", "invalid_cause") == (False, None, "checker")
        daemon.ok("POST", f"{inside.route}/reset")
    assert verify(inside, "echo -1", range=[-1, 1]) == scored(-1)

    daemon.ok("POST", f"{inside.route}/reset")
    inside.shell("systemctl stop deskd-xorg", user="root")
    assert verify(inside, "echo 1")["invalid_cause"] == "guest"

    number = daemon.ok("POST", f"{inside.route}/reset")["episode"]
    wait_until(lambda: len(daemon.machine_pids()) == 1, "the former machine has ended")

    def kill_during_the_checker():
        wait_until(lambda: inside.get("/tmp/checking").is_success, "the checker runs")
        os.kill(daemon.machine_pids()[0], signal.SIGKILL)

    body = {"command": "touch /tmp/checking; sleep 60"}
    at_once(lambda: daemon.call("POST", f"{inside.route}/verify", body), kill_during_the_checker)
    daemon.wait_closed(inside.id)
    assert pick(daemon.ok("GET", f"/v1/episodes/{number}"), "valid", "invalid_cause") == (False, "host")


def test_an_ended_episode_answers_only_its_own_question(daemon, inside):
    route = f"{inside.route}/verify"
    assert daemon.ok("POST", route, {"reward": 1}) == daemon.ok("POST", route, {"reward": 1.0}) == scored(1)
    for other in ({"reward": -1}, {"command": "echo 1"}, {"reward": 1, "range": [0, 0]}, {}):
        daemon.refused(409, "conflict", "POST", route, other)


@pytest.mark.parametrize(
    ("body", "field"),
    [
        ({"files": "note.txt"}, "files"),
        ({"files": []}, "files"),
        ({"files": ["a", "*.txt"]}, "files[1]"),
        ({"files": ["../root"]}, "files[0]"),
        ({"files": ["/"]}, "files[0]"),
        ({"range": [1, 0]}, "range"),
        ({"range": [0]}, "range"),
    ],
)
def test_a_mistake_is_refused_and_leaves_the_episode_open(daemon, inside, body, field):
    refusal = daemon.refused(400, "invalid_request", "POST", f"{inside.route}/verify", {"command": "echo 1", **body})
    assert (refusal["field"], episode(inside)["valid"]) == (field, None)
