"""Making a key or a workspace again, after the answer was lost."""


def test_a_repeat_gives_the_same_key_and_its_secret_is_stored_nowhere(daemon, team):
    request = ("POST", "/v1/keys", {"role": "member", "name": "once"}, {"Idempotency-Key": "key"})
    first = team.ok(*request)
    secret = first.pop("secret")
    assert team.ok(*request) == first
    assert [key["id"] for key in team.items("/v1/keys") if key["name"] == "once"] == [first["id"]]
    stored = b"".join(path.read_bytes() for path in daemon.root.glob("deskd.db*"))
    assert first["id"].encode() in stored and secret.split("_", 2)[2].encode() not in stored

    repeat = team.deskctl("keys", "create", "--name", "once", "--idempotency-key", "key")
    assert (repeat.returncode, repeat.stdout) == (1, "") and f"deskctl keys revoke {first['id']}" in repeat.stderr


def test_a_repeat_gives_the_same_workspace(daemon):
    request = (
        "POST",
        "/v1/workspaces",
        {"name": "once", "tier": "public", "credit_micros": 5},
        {"Idempotency-Key": "w"},
    )
    first = daemon.ok(*request)
    assert daemon.ok(*request) == first
    assert first in daemon.items("/v1/workspaces")
