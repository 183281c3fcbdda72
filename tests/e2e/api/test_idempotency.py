from harness import at_once

KEY = {"Idempotency-Key": "the same key"}


def test_a_repeat_gives_the_first_answer_even_while_that_is_running(team):
    answers = at_once(*[lambda: team.call("POST", "/v1/desktops", {"ttl": 600}, KEY)] * 5)
    assert {(answer.status_code, answer.text) for answer in answers} == {(201, answers[0].text)}
    desktop = answers[0].json()["id"]
    team.refused(409, "conflict", "POST", "/v1/desktops", {"ttl": 601}, KEY)
    team.refused(409, "conflict", "POST", f"/v1/desktops/{desktop}/fork", {"ttl": 600}, KEY)

    def fork_and_save():
        path = f"/v1/desktops/{desktop}"
        return [team.ok("POST", f"{path}/{verb}", None, {"Idempotency-Key": verb}) for verb in ("fork", "save")]

    first = fork_and_save()
    team.close(desktop)
    assert fork_and_save() == first
    assert team.ok("POST", "/v1/desktops", {"ttl": 600}, KEY) == answers[0].json()
    assert (len(team.ids(status="all")), len(team.ids("states", status="all"))) == (2, 1)


def test_a_key_belongs_to_its_workspace_and_a_refusal_is_not_remembered(daemon, team):
    other = daemon.new_workspace(f"{team.workspace}-other").ok("POST", "/v1/desktops", None, KEY)
    team.set_limits(max_live_computers=0)
    team.refused(403, "quota_exceeded", "POST", "/v1/desktops", None, KEY)
    team.set_limits(max_live_computers=1)
    assert team.ok("POST", "/v1/desktops", None, KEY)["id"] != other["id"]


def test_only_true_withdraws(team):
    team.refused(404, "not_found", "POST", "/v1/desktops", None, {**KEY, "Idempotency-Withdraw": "true"})
    details = team.refused(400, "invalid_request", "POST", "/v1/desktops", None, {**KEY, "Idempotency-Withdraw": "no"})
    assert details["field"] == "Idempotency-Withdraw"
    started = team.ok("POST", "/v1/desktops", None, {**KEY, "Idempotency-Withdraw": "false"})
    assert team.ids() == [started["id"]]
