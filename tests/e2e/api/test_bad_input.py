"""Bad input gets an error that names the field or the line, and changes nothing."""

import os
import subprocess

import pytest
from harness import BUILD, IMAGES, pick


@pytest.mark.parametrize(
    ("method", "path", "body", "field"),
    [
        ("POST", "/v1/desktops", {"tll": 5}, "tll"),
        ("POST", "/v1/desktops", {"ttl": "5"}, "ttl"),
        ("POST", "/v1/desktops", {"ttl": 1.5}, "ttl"),
        ("POST", "/v1/desktops", {"idle_timeout": True}, "idle_timeout"),
        ("POST", "/v1/desktops", {"image": "../default"}, "image"),
        ("POST", "/v1/desktops", {"image": "default\0"}, "image"),
        ("POST", "/v1/desktops", {"network": "nat"}, "network"),
        ("POST", "/v1/desktops", {"labels": ["a"]}, "labels"),
        ("POST", "/v1/desktops", {"labels": {"a": 1}}, "labels"),
        ("POST", "/v1/desktops", {"labels": {"a": "x" * 100_000}}, "labels"),
        ("POST", "/v1/images/default/fork", {"count": 0}, "count"),
        ("POST", "/v1/images/default/fork", {"image": "another"}, "image"),
        ("PATCH", "/v1/limits", {"max_ttl": 5, "max_live_computers": -1}, "max_live_computers"),
        ("PATCH", "/v1/limits", {"max_ttl": 5, "spend_period": "year"}, "spend_period"),
        ("PATCH", "/v1/prices", {"vcpu_second_nanos": -1}, "vcpu_second_nanos"),
        ("POST", "/v1/workspaces", {}, "name"),
        ("POST", "/v1/workspaces", {"name": "a/b"}, "name"),
    ],
)
def test_a_bad_field_is_named(team, method, path, body, field):
    before = team.ok("GET", "/v1/limits"), team.ok("GET", "/v1/prices")
    assert team.refused(400, "invalid_request", method, path, body) == {"field": field}
    assert (team.ok("GET", "/v1/limits"), team.ok("GET", "/v1/prices")) == before
    assert team.ids(status="all") == []


@pytest.mark.parametrize(
    ("path", "name", "value"),
    [
        ("/v1/desktops", "status", "dead"),
        ("/v1/desktops", "limit", "0"),
        ("/v1/desktops", "after", "nonsense"),
        ("/v1/desktops", "label", "no-value"),
        ("/v1/desktops", "colour", "red"),
        ("/v1/ledger", "from", "2026-02-30"),
        ("/v1/usage", "group_by", "day; DROP TABLE ledger"),
        ("/v1/usage", "format", "xml"),
    ],
)
def test_a_bad_parameter_is_named(shared, path, name, value):
    assert shared.refused(400, "invalid_request", "GET", path, **{name: value}) == {"field": name}


@pytest.mark.parametrize(
    "content",
    [b"{", b"[]", b"null", b"{} {}", b'{"ttl": 1, "ttl": 2}', b'{"image": "\xff"}', b"[" * 100_000, b"ttl=5"],
    ids=["cut", "array", "null", "two", "duplicate", "not-utf8", "deep", "form"],
)
def test_a_body_that_is_not_a_json_object_is_refused(shared, content):
    answer = shared.http.post("/v1/desktops", content=content)
    assert (answer.status_code, answer.json()["code"]) == (400, "invalid_request")


def test_json_may_be_one_mebibyte_and_no_more(team):
    def patch(size):
        return team.http.patch("/v1/limits", params={"workspace": team.workspace}, content=b"{}".ljust(size))

    assert patch(1 << 20).status_code == 200
    assert patch((1 << 20) + 1).json()["code"] == "too_large"


def test_what_does_not_exist_is_not_found(shared):
    for name in ["d-000000000000", "s-000000000000", "..%2F..%2Fetc", "%FF", "x" * 2000, "'%20OR%201=1"]:
        shared.refused(404, "not_found", "GET", f"/v1/desktops/{name}")
        shared.refused(404, "not_found", "DELETE", f"/v1/states/{name}")
    shared.refused(404, "not_found", "POST", "/v1/desktops", {"image": "absent"})
    shared.refused(404, "not_found", "GET", "/v1/desktops", workspace="absent")
    shared.refused(404, "not_found", "GET", "/v2/desktops")
    shared.refused(409, "conflict", "POST", "/v1/workspaces", {"name": "default"})


def deskd(*arguments):
    return subprocess.run([BUILD / "deskd", *arguments], capture_output=True, text=True, timeout=60)


@pytest.mark.parametrize(
    ("config", "complaint"),
    [
        ("[host]\nmax_desktops = ten", "line 2: max_desktops"),
        ("[host]\n\nmax_desktops = -1", "line 3: max_desktops"),
        ("[host]\nmax_desktop = 1", 'line 2: there is no setting "max_desktop"'),
        ("[host]\naccel = fast", "line 2: accel"),
        ("[host]\nspares = 1\nspares = 2", "line 3: spares is set twice"),
        ("spares = 1", "line 1: spares belongs under [host]"),
        ("[host\nspares = 1", "line 1"),
    ],
)
def test_a_bad_config_stops_the_start_and_names_the_line(tmp_path, config, complaint):
    (tmp_path / "deskd.conf").write_text(config)
    result = deskd("--root", tmp_path)
    assert result.returncode == 1
    assert complaint in result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["deskd.conf"]


def test_a_typed_config_reads_like_a_clean_one(unstarted):
    lines = ["\ufeff# mine", "[Host]", "", "  Max_Desktops=7 # seven", f'images_dir = "{IMAGES}"', "\tspares = 0 "]
    (unstarted.root / "deskd.conf").write_bytes("\r\n".join(lines).encode())
    assert pick(unstarted.start().ok("GET", "/v1/host"), "max_desktops", "images_dir") == (7, str(IMAGES))


def test_bad_flags_and_folders_are_named(shared, tmp_path):
    for name in ("open", "theirs"):
        (tmp_path / name).mkdir()
    (tmp_path / "open").chmod(0o777)
    os.chown(tmp_path / "theirs", 1, 1)
    for arguments, status, complaint in [
        (["--root", tmp_path / "open"], 1, "other users can write"),
        (["--root", tmp_path / "open/below"], 1, "any user can replace"),
        (["--root", tmp_path / "theirs"], 1, "belongs to another user"),
        (["--root", tmp_path, "--colour"], 2, "--colour"),
        (["--root", tmp_path, "stray"], 2, "stray"),
        (["--root", tmp_path, "--config", tmp_path / "absent.conf"], 1, "absent.conf"),
        (["--root", tmp_path / "no/parent"], 1, "no/parent"),
        (["--root", shared.root], 1, "another deskd"),
    ]:
        result = deskd(*arguments)
        assert (result.returncode, complaint in result.stderr) == (status, True), result.stderr
    assert shared.ok("GET", "/v1/health")["status"] == "ok"
