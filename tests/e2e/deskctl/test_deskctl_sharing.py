import json
import re

from command_line import answer, choices, in_background, new_key, paste, run
from harness import pick, wait_until


def test_operator_sets_terms_and_an_owner_stays_within_them(daemon, team):
    terms = "--tier verified --ceiling spend_cap=5.00 --ceiling max_ttl=1h --weight 3 --credit 2.50 --reason grant"
    changed = answer(daemon, "workspace", "set", team.workspace, *terms.split())
    assert pick(changed, "tier", "weight", "credit_micros") == ("verified", 3, 2_500_000)
    assert changed["overrides"] == {"spend_cap_micros": 5_000_000, "max_ttl": 3600}
    run(daemon, "workspace", "set", team.workspace, "--ceiling", "max_ttl=tier", "--reason", "back")
    assert re.search(r"max_ttl +- +10m +- +4h", run(daemon, "tiers"))
    run(team, "ledger", "adjust", "--amount", "4", "--reason", "imported")
    run(team, "ledger", "adjust", "--amount", "-0.50", "--reason", "refund")

    owner = new_key(team, "--role", "owner", "--name", "lead", "--ttl", "7d", "--limit", "starts_per_day=5")
    run(team, "limits", "set", "spend_cap=6", env=owner, status=1)
    shown = run(team, "limits", "set", "day_window=First-Use", "storage_bytes=2G", "--reason", "tidy", env=owner)
    assert re.search(r"spend_cap +\$5.00 +\$3.50 +\[#######---\] +70% +\w+ +- +\$5.00", shown)
    assert re.search(r"Credit: +\$2.50.*ITS OWN.*starts_per_day +5 +0 ", shown, re.DOTALL)

    [key] = answer(team, "keys")["items"]
    assert re.search(f"{key['id']} +lead +owner .* starts_per_day=5", run(team, "keys"))
    audit = run(team, "audit", env=owner)
    assert re.search(rf"{key['id']} \(\w+\) +limits.set .* tidy .*day_window: utc -> first_use", audit)
    assert "ceilings.max_ttl: 1h -> 4h" in audit
    run(team, "keys", "revoke", key["id"])
    assert answer(team, "limits", env=owner, status=1)["code"] == "unauthenticated"


def test_choices_work_when_pasted_and_a_start_can_wait(team):
    team.set_limits(vcpu_seconds_per_day=4 * 700, max_live_computers=2)
    assert "2,400 vCPU-seconds and $0.048" in run(team, "quote", "--ttl", "10m")
    labels = {"shell": "it's $(false) `false` \\ !! *", "control": "a\nb\x1b[2J'7", "empty": ""}
    options = [word for name, value in labels.items() for word in ("--label", f"{name}={value}")]
    [shorter] = choices(team, "create", "--ttl", "1h", *options)
    assert "\x1b" not in shorter
    desktop = paste(shorter).strip()
    assert pick(team.record(desktop), "ttl", "labels") == (700, labels)

    team.set_limits(vcpu_seconds_per_day=None)
    [fewer] = choices(team, "quote", desktop, "--count", "2")
    assert [fewer] == choices(team, "fork", desktop, "--count", "2")
    [copy] = paste(fewer).split()
    with in_background(team, "create", "--wait", "2m", "--priority", "batch") as waiting:
        wait_until(lambda: answer(team, "limits")["waiting"] == 1, "the start is queued")
        team.close(copy)
        assert waiting.communicate(timeout=120)[0].strip() in team.ids()


def test_switches_console_and_following_under_a_tight_rate_across_a_restart(unstarted):
    unstarted.configure("[api]\nlisten = 127.0.0.1:0\n[rates]\nrequests_per_second = 1\nrequest_burst = 1\n")
    daemon = unstarted.start()
    assert re.fullmatch(r"http://127.0.0.1:\d+/console/#token=\w+", run(daemon, "console"))
    assert "$9.00 a month" in run(daemon, "switches", "set", "--admission", "none", "--spend-cap", "9", "--reason", "a")
    assert answer(daemon, "quote", status=3)["refusal"]["details"]["level"] == "host"
    lifted = answer(daemon, "switches", "set", "--spend-cap", "none", "--reason", "b")
    assert pick(lifted, "admission", "host_spend_cap_micros") == ("none", None)
    assert "# TYPE" in run(daemon, "metrics", "--prometheus", env=new_key(daemon, "--role", "metrics"))

    owner = new_key(daemon, "--role", "owner")
    for number in range(101):
        daemon.set_limits(max_states=number)
    assert run(daemon, "audit", env=owner).count("limits.set") == 101

    *_, seen, unseen = answer(daemon, "--workspace", "default", "events")["items"]
    with in_background(daemon, "--json", "events", "--follow", "--after", str(seen["id"]), env=owner) as following:
        assert json.loads(following.stdout.readline()) == unseen
        daemon.kill()
        daemon.start().set_limits(max_states=None)
        assert pick(json.loads(following.stdout.readline()), "id", "action") == (unseen["id"] + 1, "limits.set")
        run(daemon, "keys", "revoke", answer(daemon, "keys")["items"][-1]["id"])
        assert following.wait(60) == 1
