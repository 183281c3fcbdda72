"""What one workspace can make deskd hold in memory is bounded, goes back afterwards, and holds up no other."""

import json
import re
import socket
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack
from pathlib import Path

import pytest
from harness import at_once, pick, wait_until

MIB = 1 << 20
SHARE_MIB = 24
RATES = f"[rates]\nrequests_per_second = 1000\nrequest_burst = 1000\nbuffer_mib_per_workspace = {SHARE_MIB}\n"


class Tenant:
    """A key of a workspace of its own, and a desktop."""

    def __init__(self, team):
        self.team = team
        self.headers = {"Authorization": f"Bearer {team.ok('POST', '/v1/keys', {'role': 'member'})['secret']}"}
        self.desktop = team.create()
        self.exec = f"/v1/desktops/{self.desktop}/exec"

    def send(self, body, accept="*/*"):
        """Returns the socket, from which nothing has been read."""
        text = json.dumps(body).encode()
        headers = {"Host": "x", "Accept": accept, "Content-Length": len(text), **self.headers}
        head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        client = socket.socket(socket.AF_UNIX)
        client.connect(str(self.team.socket))
        client.sendall(f"POST {self.exec} HTTP/1.1\r\n{head}\r\n".encode() + text)
        return client

    def run(self, command, **body):
        return self.team.call("POST", self.exec, {"command": command, **body}, self.headers)

    def held_mib(self):
        text = self.team.http.get("/metrics").text
        return float(re.search(rf'deskd_buffered_bytes{{workspace="{self.team.workspace}"}} (\S+)', text)[1]) / MIB

    def count(self, pattern):
        return int(self.team.shell(self.desktop, f"ls {pattern} 2>/dev/null | wc -l"))


def resident_mib(daemon):
    return int(re.search(r"RssAnon:\s+(\d+)", Path(f"/proc/{daemon.process.pid}/status").read_text())[1]) / 1024


@pytest.fixture(scope="module", autouse=True)
def small_quarantine():
    """Otherwise a daemon built with AddressSanitizer keeps what it frees."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ASAN_OPTIONS", "quarantine_size_mb=1:allocator_release_to_os_interval_ms=0", prepend=":")
        yield


@pytest.fixture
def tenant(daemon, team):
    daemon.configure(RATES, spares=2)
    daemon.ok("POST", "/v1/host/reload")
    return Tenant(team)


def test_output_waits_for_room_and_is_dropped_when_its_client_hangs_up(daemon, tenant):
    neighbour = Tenant(daemon.new_workspace("neighbour"))
    before = resident_mib(daemon)
    command = "head -c 8M /dev/zero; touch /tmp/printed.$$; exec sleep 600"
    with ExitStack() as clients:
        for _ in range(12):
            clients.enter_context(tenant.send({"command": command, "encoding": "base64", "timeout": 600}))
        wait_until(lambda: tenant.held_mib() >= SHARE_MIB, "the share is full")
        refused = tenant.run("touch /tmp/ran")
        assert refused.status_code == 429 and "Retry-After" in refused.headers
        assert pick(refused.json()["details"], "limit", "max") == ("buffer_mib_per_workspace", SHARE_MIB)
        tenant.team.ok("GET", "/v1/limits", headers=tenant.headers)

        assert neighbour.run("head -c 2M /dev/zero | tr '\\0' x").json()["stdout"] == "x" * 2 * MIB
        assert tenant.count("/tmp/printed.*") < 4
        assert resident_mib(daemon) - before < SHARE_MIB + 24

    wait_until(lambda: tenant.count("/tmp/printed.*") == 12, "all have run on", seconds=180, every=0.5)
    assert tenant.held_mib() < 1 and tenant.count("/tmp/ran") == 0
    wait_until(lambda: resident_mib(daemon) - before < 12, "the memory has gone back")


def test_commands_whose_answers_pass_the_share_together_lose_nothing(tenant):
    for answer in at_once(*[lambda: tenant.run("head -c 1M /dev/zero", timeout=170)] * 12):
        assert pick(answer.json(), "stdout", "truncated", "timed_out") == ("\0" * MIB, False, False)


@pytest.mark.parametrize("accept", ["*/*", "application/x-ndjson"])
def test_answers_that_nobody_reads_are_bounded(daemon, tenant, accept):
    before = resident_mib(daemon)
    with ExitStack() as clients:
        # Each fits the guest's window, and takes 1.4 MiB as JSON.
        for _ in range(40):
            clients.enter_context(tenant.send({"command": "head -c 240K /dev/zero; : >/tmp/printed.$$"}, accept))
        wait_until(lambda: tenant.count("/tmp/printed.*") >= 12, "they have begun")
        wait_until(lambda: tenant.team.execute(tenant.desktop, argv=["pgrep", "-x", "head"])["exit_code"], "all print")
        assert resident_mib(daemon) - before < SHARE_MIB + 12
    wait_until(lambda: tenant.held_mib() == 0, "all is given back")


def test_the_viewers_of_a_workspace_share_one_bound_on_requests(daemon, team):
    daemon.configure("[rates]\npending_per_workspace = 2\n", spares=2)
    daemon.ok("POST", "/v1/host/reload")
    desktop = team.create()
    links = [team.ok("POST", f"/v1/desktops/{desktop}/grants", {"control": True})["url"] for _ in range(3)]
    slow = {"actions": [{"action": "wait", "duration": 300}]}
    with ThreadPoolExecutor(3) as pool:
        answers = as_completed([pool.submit(daemon.http.post, f"{link}/actions", json=slow) for link in links])
        assert "pending_per_workspace" in next(answers).result().json()["message"]
        team.close(desktop)
        assert [answer.result().status_code for answer in answers] == [410, 410]


def test_bodies_count_as_they_are_once_parsed(tenant):
    with tenant.send({"command": "sleep 600"}):
        wait_until(tenant.held_mib, "the command has begun")
        refused = tenant.team.call("POST", tenant.exec, {"argv": ["true"] + [""] * 100_000}, tenant.headers)
        assert (refused.status_code, refused.json()["details"]["limit"]) == (429, "buffer_mib_per_workspace")
        assert tenant.run("wc -c", stdin="," * 1_000_000).json()["stdout"] == "1000000\n"

        link = tenant.team.ok("POST", f"/v1/desktops/{tenant.desktop}/grants", {"control": True})["url"]
        look = {"type": "tool_use", "name": "computer", "input": {"action": "cursor_position"}}

        def as_viewer(values):
            return tenant.team.http.post(f"{link}/actions", json={"actions": [{**look, "cache_control": [0] * values}]})

        assert as_viewer(1000).status_code == 200
        refused = as_viewer(131_000)
        assert refused.status_code == 429 and "buffer_mib_per_workspace under [rates]" in refused.json()["message"]
        refused = as_viewer(131_072)
        assert refused.status_code == 413 and "131072 JSON values" in refused.json()["message"]


def test_the_longest_batch_of_drags_is_not_too_large_a_body(tenant):
    drag = {"type": "drag", "path": [{"x": 1, "y": 1}] * 1000}
    refused = tenant.team.call("POST", f"/v1/desktops/{tenant.desktop}/actions", {"actions": [drag] * 33})
    assert refused.status_code == 400 and "may press, release and move at most" in refused.json()["message"]
