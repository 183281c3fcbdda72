"""Closed desktops and ended episodes are found by when they closed and by where they began."""

from command_line import answer


def one_by_one(client, path, **query):
    page = client.ok("GET", path, limit=1, **query)
    rest = one_by_one(client, path, **{**query, "after": page["next"]}) if page["next"] else []
    return [item["id"] for item in page["items"]] + rest


def test_family_is_listed_by_close_and_by_parent(team):
    parent = team.create()
    [early] = team.fork(parent)
    team.shell(parent, "true")
    [late] = team.fork(parent)
    closed = [early, late, parent]
    first, second, own = (team.close(desktop)["episode"] for desktop in closed)

    by_close = {"status": "closed", "order_by": "closed_at"}
    assert one_by_one(team, "/v1/desktops", **by_close) == closed
    assert one_by_one(team, "/v1/desktops", **by_close, order="newest") == closed[::-1]
    assert [desktop["id"] for desktop in answer(team, "list", "--status", "closed")["items"]] == closed
    assert team.ids(status="closed") == [parent, early, late]

    assert one_by_one(team, "/v1/episodes", parent=own) == [first, second]
    assert team.ids("episodes", parent=own, parent_step=0) == [first]
    assert [each["id"] for each in answer(team, "episodes", "--parent", own, "--parent-step", 1)["items"]] == [second]
    assert team.ids("episodes", parent=own, workspace="default") == []


def test_filter_that_lacks_its_other_half_is_refused(daemon):
    for path, query in (
        ("desktops", {"order_by": "closed_at"}),
        ("episodes", {"task": "t"}),
        ("episodes", {"parent_step": 0}),
    ):
        assert [daemon.refused(400, "invalid_request", "GET", f"/v1/{path}", **query)["field"]] == list(query)
