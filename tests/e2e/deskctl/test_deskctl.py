import math
import os
import re
import shutil
import signal
import socket
import subprocess
from functools import partial

import pytest
from callers import with_key
from command_line import answer, choices, in_background, new_key, paste, run
from harness import BUILD, at_once, pick, wait_until


def test_a_working_day(team, tmp_path):
    desktop = run(team, "create", "--ttl", "1h30m", "--idle-timeout", "90s", "--on-idle", "pause", "-l", "job=demo")
    terms = pick(answer(team, "show", desktop), "ttl", "idle_timeout", "on_idle", "labels")
    assert terms == (5400, 90, "pause", {"job": "demo"})
    assert answer(team, "extend", desktop, "--by", "30m")["ttl"] == 7200
    run(team, "label", desktop, "note=two\nlines")
    assert run(team, "exec", desktop, "-c", "echo saved | tee ~/file; exit 7", status=7) == "saved"
    run(team, "screenshot", desktop, "--output", tmp_path / "screen.png")
    assert (tmp_path / "screen.png").read_bytes().startswith(b"\x89PNG")

    run(team, "pause", desktop)
    assert re.search(r"CLOSES IN\n.* paused .* (1h5\dm\w*|2h) .* (23h59m\w*|1d)$", run(team, "list"))
    assert re.search(
        "Time left: +(1h5|2h).*When idle: +close", run(team, "extend", desktop, "--on-idle", "close"), re.DOTALL
    )
    assert re.search("Status: +paused\n +Pause cause: +client", run(team, "show", desktop))
    assert re.search("Paused: +1 of ", run(team, "status"))
    team.set_limits(max_live_computers=0)
    run(team, "resume", desktop, status=3)
    team.set_limits(max_live_computers=None)
    assert answer(team, "resume", desktop, "--wait", "1m")["status"] == "running"

    state = run(team, "save", desktop, "--name", "before")
    run(team, "state", "set", state, "--name", "morning", "--ttl", "7d", "--ready", 1)
    assert re.search(f"{state} +morning .* 1  job=demo", run(team, "states"))
    archive = tmp_path / run(team, "state", "export", state, "--no-image", cwd=tmp_path)
    assert (archive.name, archive.stat().st_mode & 0o777) == (f"{state}.tar.zst", 0o600)
    assert run(team, "state", "import", archive) == state
    [copy] = run(team, "fork", state).split()
    run(team, "reset", copy, "--state", state)
    assert run(team, "exec", copy, "cat", "file") == "saved"

    build = run(team, "publish", copy, "ours")
    assert re.search(f"ours +{team.workspace} +{build} +default .* 0 +0 ", run(team, "images"))
    assert re.search(r"default +\(host\) .* 2 +1 ", run(team, "images", "--all"))
    run(team, "image", "set", "ours", "--ready", 2)
    assert re.search("^ours .* 2$", run(team, "images"), re.MULTILINE)
    with in_background(team, "image", "export", "ours", "-", "--no-image") as export:
        assert run(team, "image", "import", "-", stdin=export.stdout) == "ours"
    run(team, "image", "delete", "ours", "--id", build)

    header, *rows = run(team, "list").splitlines()
    assert [row.split()[0] for row in rows] == [desktop, copy]
    assert {row.index("running") for row in rows} == {header.index("STATUS")}

    assert run(team, "close", "--label", "job=demo").split() == [desktop, copy]
    run(team, "state", "delete", state)
    assert "closed by client" in run(team, "show", desktop, status=5)
    assert answer(team, "fork", desktop, status=5)["code"] == "gone"
    run(team, "exec", desktop, "true", status=125)

    for report in ("usage", "ledger", "prices"):
        assert "measured cost (not billed)" in run(team, report).lower()
    titles, figures, *_ = map(str.split, run(team, "usage").splitlines())
    assert float(figures[titles.index("PAUSED-S")]) > 0
    spent = sum(row["amount_micros"] for row in answer(team, "ledger")["items"])
    assert answer(team, "usage")["total"]["amount_micros"] == spent > 0


def test_changes_made_at_once_all_hold_and_a_repeat_extends_once(team):
    desktop = team.create(ttl=1000, labels={"old": "x", "kept": "y"})
    state = team.save(desktop, ttl=1000)
    for name, path in ((desktop, f"/v1/desktops/{desktop}"), (state, f"/v1/states/{state}")):
        commands = [
            *[("extend", name, "--by", "10s")] * 6,
            *[("extend", name, "--by", "100s", "--idempotency-key", name)] * 3,
            *[("label", name, f"n{number}=v") for number in range(6)],
            ("label", name, "--remove", "old"),
        ]
        at_once(*[partial(run, team, *command) for command in commands])
        labels = {"kept": "y", **{f"n{number}": "v" for number in range(6)}}
        assert pick(team.ok("GET", path), "ttl", "labels") == (1160, labels)
        for body in ({"extend_by": 0}, {"extend_by": -5}, {"extend_by": 1, "ttl": 5}):
            assert team.refused(400, "invalid_request", "PATCH", path, body) == {"field": "extend_by"}
        team.refused(400, "invalid_request", "PATCH", path, {"labels": {}, "change_labels": {}})

    assert "max_ttl" in team.deskctl("extend", desktop, "--by", "30d").stderr
    assert team.record(desktop)["ttl"] == 14400
    assert "the lifetime was cut to 4h" in team.deskctl("extend", desktop, "--ttl", "never").stderr
    assert answer(team, "extend", state, "--ttl", "never")["expires_at"] is None
    run(team, "state", "set", state, "--ttl", "never")
    assert answer(team, "extend", state, "--by", "1s")["expires_at"] is None
    run(team, "state", "set", state, "--ttl", "30m")
    team.set_limits(max_state_ttl=3600)
    for command in (("save", desktop), ("state", "set", state)):
        assert "the lifetime of 30d was cut to 1h" in team.deskctl(*command, "--ttl", "30d").stderr


def test_a_start_can_decline_to_record(team):
    recorded = run(team, "run", "create", "recorded", "--record")
    assert not answer(team, "create", "--run", recorded, "--no-record")["record"]


def test_a_network_is_given_replaced_and_limited_and_a_refusal_is_explained(team):
    team.set_limits(vcpu_seconds_per_day=4 * 700)
    [shorter] = choices(team, "create", "--allow", "A.test,*.b.test", "--deny", "x.b.test")
    desktop = paste(shorter).strip()
    rules = "allow a.test,*.b.test; deny x.b.test"
    assert f"Network:  {rules}\n" in run(team, "show", desktop)

    run(team, "exec", desktop, "getent", "ahostsv4", "other.test", status=2)
    run(team, "exec", desktop, "getent", "ahostsv4", "x.b.test", status=2)
    table, reasons = run(team, "connections", desktop).split("\n\n")
    assert re.search("x.b.test +53 +refused +0B +0B +denied\n.*other.test +53 +refused .* no_rule", table, re.DOTALL)
    assert reasons.count("no_rule: No rule allows this host") == 1
    assert len(answer(team, "connections", desktop, "-n", 1)["items"]) == 1

    changed = team.deskctl("network", desktop, "--allow", "c.test")
    assert changed.stdout.startswith("Network:  allow c.test\n") and rules in changed.stderr
    assert re.search('network_changed .*network="allow c.test"', run(team, "events"))

    limits = run(team, "limits", "set", "max_network=listed", "network_bytes_per_month=10GiB")
    assert re.search("max_network +listed", limits) and re.search("network_bytes_per_month +10G +0B", limits)
    run(team, "network", desktop, "--network", "public", "--deny", "c.test", status=3)
    run(team, "limits", "set", "max_network=none")
    assert run(team, "network", desktop) == "Network:  none\nTraffic:  0B"
    assert re.search(r"NETWORK +COST\n.* 0B +\$", run(team, "usage"))


def test_workspaces_and_limits(daemon, team):
    limits = answer(team, "limits", "set", "spend_cap=5.00", "max_ttl=2h", "max_live_computers=0")["limits"]
    assert pick(limits, "spend_cap_micros", "max_ttl") == (5_000_000, 7200)
    assert re.search(r"spend_cap\S* +\$5.00", run(team, "limits"))
    refused = team.deskctl("create")
    assert (refused.returncode, refused.stdout) == (3, "")
    assert "max_live_computers" in refused.stderr
    assert answer(team, "limits", "set", "spend_cap=none")["limits"]["spend_cap_micros"] is None

    run(daemon, "workspace", "create", "acme")
    run(daemon, "workspace", "suspend", "acme", "--reason", "unpaid")
    assert re.search("acme .*unpaid", run(daemon, "workspaces"))
    run(daemon, "workspace", "resume", "acme", "--reason", "paid")
    assert "unpaid" not in run(daemon, "workspaces")


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("crate", "crate"),
        ("create --tll 5", "--tll"),
        ("create --ttl soon", "soon"),
        ("create --label bare", "bare"),
        ("create --deny a.test", "--network public"),
        ("create --allow a.test,https://b.test/page", "https://b.test/page"),
        ("limits set max_network=all", "none or listed or public"),
        ("fork", "fork"),
        ("fork default extra", '"extra"'),
        ("forward d-000000000000", "[LOCAL:]PORT"),
        ("type d-000000000000 text extra", '"extra"'),
        ("key d-000000000000", "KEYS..."),
        ("status extra", '"extra"'),
        ("fork default --record --no-record", "not both"),
        ("extend d-000000000000", "needs --ttl, --by, --idle-timeout or --on-idle"),
        ("create --on-idle sleep", "--on-idle"),
        ("pause default", "desktop id"),
        ("image set default", "--ready"),
        ("fork default --count 0", "count"),
        ("close", "--label"),
        ("limits set spend_cap=5,00", "5,00"),
        ("limits set colour=1", "colour"),
        ("limits set day_window=local", "utc or first_use"),
        ("keys create --limit max_ttl=1h", "only max_live_computers"),
        ("keys revoke everything", "key id"),
        ("workspace resume default", "--reason"),
        ("workspace set default --reason why", "--tier"),
        ("switches set --admission none", "--reason"),
        ("ledger adjust --amount --5 --reason why", "--5"),
        ("create --priority urgent", "priority"),
        ("verify d-000000000000 --reward nan", "nan"),
        ("run show", "RUN"),
        ("run absent.json", "absent.json"),
        ("run /", "directory"),
        ("usage --from yesterday", "yesterday"),
    ],
)
def test_bad_usage_exits_2_and_names_the_mistake(shared, arguments, complaint):
    result = shared.deskctl(*arguments.split())
    assert (result.returncode, result.stdout) == (2, "")
    assert complaint in result.stderr


def test_an_import_gives_the_reason_for_an_early_refusal_and_no_archive_uses_a_terminal(team, tmp_path):
    large = {"input": "no archive\n" * 4_000_000}
    assert "archive" in answer(team, "state", "import", "-", status=2, **large)["message"]
    assert answer(team, "state", "import", "-", status=1, env=new_key(team), **large)["code"] == "forbidden"
    assert "absent" in answer(team, "image", "import", tmp_path / "absent", status=1)["message"]

    controller, terminal = os.openpty()
    with open(controller), open(terminal):
        assert "terminal" in answer(team, "state", "import", "-", status=2, stdin=terminal)["message"]
        assert "terminal" in answer(team, "image", "export", "default", os.ttyname(terminal), status=2)["message"]


@pytest.mark.parametrize("ending", ["cut", signal.SIGINT, signal.SIGHUP])
def test_an_export_that_ends_early_leaves_the_old_file_and_nothing_else(unstarted, tmp_path, ending):
    old = tmp_path / "old.tar.zst"
    old.write_text("old")
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(unstarted.socket))
        listener.listen()
        with in_background(unstarted, "image", "export", "default", old) as export:
            with listener.accept()[0] as connection:
                connection.recv(4096)
                connection.sendall(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n3\r\nnew\r\n")
                if ending != "cut":
                    export.send_signal(ending)
            assert export.wait(60) != 0
    assert [(path, path.read_text()) for path in tmp_path.iterdir()] == [(old, "old")]


def test_status_doctor_and_help_with_a_daemon(shared):
    assert answer(shared, "status")["accel"] in run(shared, "status")
    assert re.search("default .* yes ", run(shared, "images"))
    findings = {item["check"]: item["status"] for item in answer(shared, "doctor")["items"]}
    assert pick(findings, "QEMU", "daemon", "image", "tun device", "namespaces", "room to pause") == ("ok",) * 6
    assert "deskctl fork" in run(shared, "fork", "--help")


def test_status_doctor_and_a_refusal_name_the_setting_that_binds(unstarted):
    daemon = unstarted.start()
    team, quiet = daemon.new_workspace("team"), daemon.new_workspace("quiet")
    [size] = [image["memory_mib"] for image in daemon.items("/v1/images") if image["name"] == "default"]
    room_for_one = math.ceil(100 * size / daemon.ok("GET", "/v1/host")["memory_total_mib"])
    rates = "[rates]\nrequests_per_second = 1\nrequest_burst = 2\n"
    daemon.configure(rates, memory_overcommit_percent=room_for_one, max_paused=0)
    run(daemon, "reload")

    def warnings(client):
        items = answer(client, "doctor")["items"]
        return {item["check"]: f"{item['detail']} / {item['fix']}" for item in items if item["status"] == "warning"}

    assert "On this host:  1 at most, because of the host's memory_overcommit_percent" in run(team, "status")
    assert "raise memory_overcommit_percent under [host]" in warnings(team)["desktops on this host"]
    team.create()
    assert "raise memory_overcommit_percent under [host]" in team.deskctl("create").stderr
    assert "a shutdown would close the rest / raise max_paused" in warnings(team)["room to pause"]

    run(daemon, "workspace", "set", "team", "--ceiling", "max_live_computers=0", "--reason", "test")
    assert "For you:  0 at most, because of the workspace's ceiling on max_live_computers" in run(team, "status")
    assert "ceiling on max_live_computers" in warnings(team)["desktops for you"]

    assert "request rate" not in warnings(daemon)
    key = with_key(team)
    refusal = wait_until(lambda: key.call("GET", "/v1/limits").json().get("message"), "the key is refused")
    assert "raise requests_per_second under [rates]" in refusal
    assert "requests_per_second of 1 has refused 1 of the requests in team" in run(daemon, "status")
    assert "raise requests_per_second under [rates]" in warnings(daemon)["request rate"]
    assert with_key(quiet).ok("GET", "/v1/health")["rate_refusals"] == []

    daemon.ok("PATCH", "/v1/switches", {"admission": "none", "reason": "test"})
    assert "because of the host's admission; room for 0 more" in run(quiet, "status")
    run(daemon, "workspace", "suspend", "quiet", "--reason", "test")
    assert "For you:  0 at most, because of the workspace's suspension" in run(quiet, "status")


def test_without_a_daemon_the_socket_is_named_and_doctor_says_what_to_do(unstarted):
    result = subprocess.run(
        [BUILD / "deskctl", "list"], env={"DESKD_SOCKET": str(unstarted.socket)}, capture_output=True, text=True
    )
    assert result.returncode == 1
    assert str(unstarted.socket) in result.stderr
    findings = {item["check"]: item for item in answer(unstarted, "doctor", "--images-dir", unstarted.root)["items"]}
    assert findings["daemon"]["status"] == "warning"
    assert "deskctl image build" in findings["image"]["fix"]


def test_a_backup_of_a_running_daemon_restores_elsewhere(team, desktop, daemon, unstarted, tmp_path):
    team.set_limits(max_ttl=1234)
    closed = team.close(team.create())
    run(team, "backup", tmp_path / "backup.db")

    shutil.copy(tmp_path / "backup.db", unstarted.root / "deskd.db")
    restored = unstarted.start()
    assert restored.ok("GET", "/v1/limits", workspace=team.workspace)["limits"]["max_ttl"] == 1234
    assert restored.ok("GET", "/v1/ledger", workspace=team.workspace)["items"] == team.audited_rows(closed)
    assert restored.wait_closed(desktop)["close_cause"] == "failure"
    assert daemon.shell(desktop, "hostname") == desktop
