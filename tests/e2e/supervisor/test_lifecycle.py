"""One desktop from create to close, and the lists that show it."""

import io
import shutil
import socket
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness import IMAGES, at_once, ms, pick, wait_until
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
    assert facts.split() == ["user", "4", "eth0", "lo", "1", record["id"]]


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
        [desktop] = wait_until(team.ids, "it has a slot")

    wait_until(lambda: team.record(desktop)["status"] == "running", "it runs")
    assert team.shell(desktop, "hostname") == desktop
    team.close(desktop)
    wait_until(lambda: not team.leftovers(), "nothing is left")


def test_closing_a_starting_desktop_fails_its_start_and_is_metered(unstarted):
    daemon = unstarted.start()
    source = daemon.create()
    daemon.freeze_disk(source)
    state = daemon.save(source)
    daemon.close(source)

    with ThreadPoolExecutor() as pool:
        start = pool.submit(daemon.refused, 410, "gone", "POST", f"/v1/states/{state}/fork")
        [desktop] = wait_until(daemon.ids, "it has a slot")
        assert daemon.record(desktop)["status"] == "starting"
        closed = daemon.close(desktop)
        start.result()
    assert daemon.wait_closed(desktop)["close_cause"] == "client"
    daemon.audited_rows(closed)
    daemon.close_everything()
    wait_until(lambda: not daemon.leftovers(), "nothing is left")


def test_closing_in_the_midst_of_a_reset_fails_it_and_is_final(unstarted):
    daemon = unstarted.start()
    desktop = daemon.create()
    daemon.freeze_disk(desktop)
    state = daemon.save(desktop)
    with ThreadPoolExecutor() as pool:
        reset = pool.submit(daemon.refused, 410, "gone", "POST", f"/v1/desktops/{desktop}/reset", {"state": state})
        wait_until(lambda: len(daemon.machine_folders()) == 2, "the new machine is starting")
        daemon.close(desktop)
        reset.result()
    daemon.refused(410, "gone", "GET", f"/v1/desktops/{desktop}")
    daemon.close_everything()
    wait_until(lambda: not daemon.leftovers(), "nothing is left")


@pytest.mark.parametrize(("action", "kind"), [("save", "states"), ("fork", "desktops")])
def test_closing_in_the_midst_of_a_capture_is_final_and_leaves_a_whole_copy_or_none(daemon, desktop, action, kind):
    """Nothing can hold a capture back, so either may come first."""
    daemon.shell(desktop, "echo kept >/dev/shm/note")
    used_at = daemon.record(desktop)["last_used_at"]
    with ThreadPoolExecutor() as pool:
        pending = pool.submit(daemon.call, "POST", f"/v1/desktops/{desktop}/{action}")
        wait_until(lambda: daemon.record(desktop)["last_used_at"] != used_at, "the request has arrived")
        daemon.close(desktop)
        answer = pending.result()
    daemon.refused(410, "gone", "GET", f"/v1/desktops/{desktop}")
    if answer.status_code == 201:
        [made] = daemon.ids(kind)
        assert daemon.shell(daemon.fork(made)[0], "cat /dev/shm/note") == "kept"
    else:
        assert (answer.status_code, daemon.ids() + daemon.ids("states")) == (410, []), answer.text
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
    shutil.rmtree(images / ".builds" / build.name / "pins", ignore_errors=True)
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


def test_a_screenshot_that_a_close_cuts_short_says_that_the_desktop_is_gone(daemon):
    def watch(desktop):
        while (answer := daemon.call("GET", f"/v1/desktops/{desktop}/screenshot", touch="false")).status_code == 200:
            seen.add(desktop)
        return answer.status_code

    def close(desktop):
        wait_until(lambda: desktop in seen, "pictures are flowing")
        daemon.close(desktop)

    seen = set()
    for desktop in [daemon.create() for _ in range(3)]:
        *statuses, _ = at_once(*[lambda d=desktop: watch(d)] * 3, lambda d=desktop: close(d))
        assert statuses == [410] * 3
