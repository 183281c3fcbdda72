"""One desktop from create to close, and the lists that show it."""

import io
import shutil
import socket
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness import IMAGES, ms, pick, wait_until
from PIL import Image


def test_a_new_desktop_is_ready_and_described(team):
    response = team.call("POST", "/v1/desktops")
    assert response.status_code == 201
    record = response.json()
    expected = {
        "workspace": team.workspace,
        "status": "running",
        "image": "default",
        "labels": {},
        "vcpus": 4,
        "memory_mib": 4096,
        "screen": {"width": 1280, "height": 800},
        "ttl": 3600,
        "idle_timeout": 1800,
        **dict.fromkeys(["key", "parent", "run", "task", "closed_at", "close_cause", "closed_reason"]),
    }
    assert {name: record[name] for name in expected} == expected
    assert ms(record["expires_at"]) - ms(record["created_at"]) == 3_600_000
    assert record["image_id"] in [image["image_id"] for image in team.ok("GET", "/v1/images")["items"]]
    assert team.ok("GET", "/v1/health")["capacity"] == {"live": 1, "max": 10}

    screen = Image.open(io.BytesIO(team.call("GET", f"/v1/desktops/{record['id']}/screenshot").content))
    assert screen.size == (1280, 800)
    assert len(set(screen.convert("L").tobytes())) > 50
    facts = team.shell(record["id"], "id -un; nproc; ls /sys/class/net; wc -l </proc/swaps; hostname")
    assert facts.split() == ["user", "4", "lo", "1", record["id"]]


def test_closing_frees_everything_and_every_later_call_is_gone(daemon, desktop):
    closed = daemon.close(desktop)
    assert pick(closed, "status", "close_cause", "closed_reason") == ("closed", "client", "closed by client")
    assert daemon.ok("GET", "/v1/health")["capacity"]["live"] == 0
    daemon.audited_rows(closed)

    calls = [("GET", ""), ("DELETE", ""), ("PATCH", ""), ("GET", "/screenshot")]
    for method, action in calls + [("POST", f"/{action}") for action in ("fork", "save", "reset", "exec")]:
        details = daemon.refused(410, "gone", method, f"/v1/desktops/{desktop}{action}")
        assert pick(details, "id", "closed_at", "closed_reason") == pick(closed, "id", "closed_at", "closed_reason")
    wait_until(lambda: not daemon.leftovers(), "its process and files are gone")


def test_lists_filter_and_page_and_a_label_closes_its_matches(team):
    text = "a'b\"; DROP TABLE <é> &=%"
    red = [
        item["id"] for item in team.ok("POST", "/v1/images/default/fork", {"count": 2, "labels": {"c": text}})["items"]
    ]
    blue = team.create(labels={"c": "blue"})

    first = team.ok("GET", "/v1/desktops", limit=2)
    rest = team.ok("GET", "/v1/desktops", limit=2, after=first["next"])
    assert [item["id"] for item in first["items"] + rest["items"]] == [*sorted(red), blue]
    assert rest["next"] is None
    for status in ("live", "all"):
        newest = team.ok("GET", "/v1/desktops", status=status, order="newest", limit=1)
        assert newest["items"][0]["id"] == blue
        assert team.ids(status=status, order="newest", after=newest["next"]) == sorted(red, reverse=True)

    team.refused(400, "invalid_request", "DELETE", "/v1/desktops")
    assert sorted(item["id"] for item in team.ok("DELETE", "/v1/desktops", label=f"c={text}")["items"]) == sorted(red)
    assert team.ids() == [blue]
    assert team.ids(status="closed") == team.ids(status="all", label=f"c={text}") == sorted(red)
    assert team.ok("PATCH", f"/v1/desktops/{blue}", {"labels": {"d": "new"}})["labels"] == {"d": "new"}
    assert team.ids(label="c=blue") == []


def test_another_workspace_sees_nothing(daemon, desktop, team):
    state = daemon.save(desktop)
    assert team.ids() == team.ids("states") == []
    for path in (f"/v1/desktops/{desktop}", f"/v1/states/{state}"):
        team.refused(404, "not_found", "GET", path)
        team.refused(404, "not_found", "POST", f"{path}/fork")
        team.refused(404, "not_found", "DELETE", path)
    daemon.close(desktop)
    team.refused(404, "not_found", "GET", f"/v1/desktops/{desktop}")
    assert team.ok("GET", "/v1/ledger", resource=desktop)["items"] == []


def test_a_client_that_hangs_up_on_a_create_leaves_nothing_untracked(team):
    with socket.socket(socket.AF_UNIX) as client:
        client.connect(str(team.socket))
        client.sendall(f"POST /v1/desktops?workspace={team.workspace} HTTP/1.1\r\nHost: deskd\r\n\r\n".encode())
        wait_until(team.ids, "it has a slot")

    wait_until(lambda: all(item["status"] == "running" for item in team.ok("GET", "/v1/desktops")["items"]), "it runs")
    for desktop in team.ids():
        assert team.shell(desktop, "hostname") == desktop
        team.close(desktop)
    wait_until(lambda: not team.leftovers(), "nothing is left")


def test_closing_a_starting_desktop_fails_its_create_and_is_metered(team):
    with ThreadPoolExecutor() as pool:
        create = pool.submit(team.call, "POST", "/v1/desktops")
        [desktop] = wait_until(team.ids, "it has a slot")
        closed = team.close(desktop)
        assert create.result().status_code in (201, 410)
    assert team.wait_closed(desktop)["close_cause"] == "client"
    team.audited_rows(closed)
    wait_until(lambda: not team.leftovers(), "nothing is left")


@pytest.mark.parametrize("action", ["save", "fork", "reset"])
def test_closing_in_the_midst_of_an_action_is_final(daemon, desktop, action):
    used_at = daemon.record(desktop)["last_used_at"]
    with ThreadPoolExecutor() as pool:
        pending = pool.submit(daemon.call, "POST", f"/v1/desktops/{desktop}/{action}")
        wait_until(lambda: daemon.record(desktop)["last_used_at"] != used_at, "the request has arrived")
        daemon.close(desktop)
        answer = pending.result()
    assert answer.is_success or answer.status_code == 410, answer.text
    daemon.refused(410, "gone", "GET", f"/v1/desktops/{desktop}")
    assert len(daemon.ids() + daemon.ids("states")) == (answer.status_code == 201)
    daemon.close_everything()
    wait_until(lambda: not daemon.leftovers(), "nothing is left")


def test_an_image_in_use_cannot_be_deleted_and_an_unused_one_can(unstarted, request):
    build = (IMAGES / "default").resolve()
    # Beside the real ones, so that the build's files can be linked and need not be copied.
    images = Path(tempfile.mkdtemp(prefix=".test-", dir=IMAGES))
    request.addfinalizer(lambda: shutil.rmtree(images))
    images.chmod(0o755)
    (images / ".builds").mkdir()
    subprocess.run(["cp", "-al", build, images / ".builds"], check=True)
    (images / "default").symlink_to(f".builds/{build.name}")
    unstarted.configure(images_dir=images)
    daemon = unstarted.start()

    desktop = daemon.create()
    daemon.refused(409, "conflict", "DELETE", "/v1/images/default")
    daemon.close(desktop)
    wait_until(lambda: not daemon.leftovers(), "the desktop has ended")
    daemon.ok("DELETE", "/v1/images/default")
    assert daemon.ok("GET", "/v1/images")["items"] == []
    daemon.refused(404, "not_found", "POST", "/v1/desktops")
