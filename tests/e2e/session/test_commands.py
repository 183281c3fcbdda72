import base64
import json
import random
import socket
import threading

from harness import at_once, wait_until
from inside import Inside, picture

ECHO_SERVER = """
import socket, sys
address, family = (("::1", 7000), socket.AF_INET6) if sys.argv[1:] else (("127.0.0.1", 7001), socket.AF_INET)
server = socket.create_server(address, family=family)
while True:
    client, _ = server.accept()
    client.sendall(b"hello")
    while data := client.recv(65536):
        client.sendall(data)
    client.sendall(b"bye")
    client.close()
"""


BLANKING = """
import ctypes
x11 = ctypes.CDLL("libX11.so.6")
x11.XOpenDisplay.restype = ctypes.c_void_p
display = ctypes.c_void_p(x11.XOpenDisplay(None))
timeout, unused = ctypes.c_int(-1), ctypes.byref(ctypes.c_int())
x11.XGetScreenSaver(display, ctypes.byref(timeout), unused, unused, unused)
enabled = ctypes.c_bool()
if x11.XQueryExtension(display, b"DPMS", unused, unused, unused):
    ctypes.CDLL("libXext.so.6").DPMSInfo(display, unused, ctypes.byref(enabled))
print(timeout.value, enabled.value)
"""


def stream(daemon, desktop, **body):
    headers = {"Accept": "application/x-ndjson"}
    return daemon.http.stream("POST", f"/v1/desktops/{desktop}/exec", json=body, headers=headers)


def streamed(daemon, desktop, **body):
    with stream(daemon, desktop, **body) as response:
        return [json.loads(line) for line in response.read().splitlines()]


def test_children_outlive_a_command_but_not_its_timeout(daemon, desktop):
    assert daemon.shell(desktop, "sleep 300 & echo ok") == "ok"
    result = daemon.execute(desktop, command="sleep 301 & sleep 302", timeout=1)
    assert (result["timed_out"], result["exit_code"]) == (True, 137)
    wait_until(
        lambda: daemon.shell(desktop, "pgrep -ax sleep | grep -o '30.$'") == "300", "only the first child is left"
    )


def test_a_command_has_none_of_the_agents_privileges_and_sees_a_new_group_at_once(daemon, desktop):
    assert daemon.shell(desktop, "nproc; cat /proc/self/oom_score_adj; id -Gn").split() == ["4", "0", "user"]
    assert daemon.shell(desktop, "usermod -aG adm user; cat /proc/$PPID/oom_score_adj", user="root") == "-1000"
    assert daemon.shell(desktop, "id -Gn") == "user adm"


def test_output_is_whole_or_marked_truncated(daemon, desktop):
    result = daemon.execute(desktop, command="head -c 20000000 /dev/zero | tr '\\0' x")
    assert result["truncated"] and result["stdout"] == "x" * (8 << 20)
    result = daemon.execute(desktop, command="head -c 1500000 /dev/zero; echo late")
    assert result["truncated"] and result["stdout"] == "\0" * ((8 << 20) // 6)

    longest = "#" * 131071
    assert daemon.execute(desktop, command=longest, env={"A": longest[2:]})["exit_code"] == 0
    for field, body in {
        "command": {"command": longest + "#"},
        "argv": {"argv": ["true", longest + "#"]},
        "env": {"command": "true", "env": {"A": longest[1:]}},
        "user": {"command": "true", "user": "nobody-at-all", "cwd": "/"},
        "cwd": {"command": "true", "user": "root", "cwd": "/missing"},
    }.items():
        assert daemon.refused(400, "invalid_request", "POST", f"/v1/desktops/{desktop}/exec", body) == {"field": field}

    every_byte = base64.b64encode(bytes(range(256))).decode()
    assert daemon.execute(desktop, argv=["cat"], stdin=every_byte, encoding="base64")["stdout"] == every_byte

    chinese = "汉字" * 25000
    assert daemon.shell(desktop, "cat", stdin=chinese) == chinese
    *lines, last = streamed(
        daemon, desktop, command="dd bs=1000 status=none; printf '\\xe6' >&2; exit 3", stdin=chinese
    )
    assert "".join(line["data"] for line in lines if line["stream"] == "stdout") == chinese
    assert lines[-1] == {"stream": "stderr", "data": "\ufffd"}
    assert last == {"exit_code": 3, "timed_out": False}


def test_a_stream_is_live_dies_with_its_client_and_says_when_the_desktop_closes(daemon, desktop):
    with stream(daemon, desktop, argv=["true"], user="nobody-at-all") as response:
        assert response.status_code == 400

    with stream(daemon, desktop, command="echo $$; exec sleep 300") as response:
        pid = json.loads(next(response.iter_lines()))["data"].strip()
    wait_until(lambda: daemon.execute(desktop, argv=["kill", "-0", pid])["exit_code"], "the command is dead")

    with stream(daemon, desktop, command="echo; sleep 300") as response:
        daemon.close(desktop)
        assert json.loads(response.read().splitlines()[-1])["error"]["code"] == "gone"


def test_a_guest_that_floods_its_channel_holds_up_only_its_own_commands(daemon, desktop):
    other = daemon.create()
    flood = "systemctl stop deskd-agent; dd if=/dev/urandom of=$(echo /dev/vport*) bs=64k count=200 status=none"
    daemon.call(
        "POST",
        f"/v1/desktops/{desktop}/exec",
        {"command": f"{flood} && touch /tmp/flooded; systemctl start deskd-agent", "user": "root"},
    )
    held_up, unaffected = at_once(
        lambda: daemon.shell(desktop, "ls /tmp/flooded"), lambda: daemon.shell(other, "echo fine")
    )
    assert (held_up, unaffected) == ("/tmp/flooded", "fine")


def test_a_screenshot_shows_the_screen_at_once_and_need_not_count_as_use(daemon, desktop):
    for each in (desktop, *daemon.fork(desktop)):
        route = f"/v1/desktops/{each}"
        used_at = daemon.ok("GET", route, touch="false")["last_used_at"]
        screen = picture(daemon.call("GET", f"{route}/screenshot", touch="false").content)
        assert (screen.format, screen.size) == ("PNG", (1280, 800))
        assert len(screen.getcolors(1 << 24)) > 50
        assert daemon.ok("GET", route, touch="false")["last_used_at"] == used_at
    small = picture(daemon.call("GET", f"{route}/screenshot", format="jpeg", width=320).content)
    assert (small.format, small.size) == ("JPEG", (320, 200))


def test_an_idle_screen_is_never_blanked(daemon, desktop):
    assert daemon.shell(desktop, "python3", stdin=BLANKING) == "0 False"


def open_tunnel(daemon, desktop, port):
    """Returns the status, and the socket with nothing read past the headers."""
    client = socket.socket(socket.AF_UNIX)
    client.settimeout(60)
    client.connect(str(daemon.socket))
    client.sendall(f"GET /v1/desktops/{desktop}/ports/{port} HTTP/1.1\r\nHost: x\r\nUpgrade: tcp\r\n\r\n".encode())
    head = b""
    while not head.endswith(b"\r\n\r\n"):
        head += client.recv(1)
    return int(head.split()[1]), client


def test_a_tunnel_carries_both_ways_passes_on_the_end_and_dies_with_the_desktop(daemon, desktop):
    inside = Inside(daemon, desktop)
    route = f"{inside.route}/ports/7001"
    assert daemon.refused(400, "invalid_request", "GET", route) == {"field": "Upgrade"}
    daemon.refused(409, "conflict", "GET", route, headers={"Upgrade": "tcp"})
    inside.put("echo.py", ECHO_SERVER.encode())
    inside.shell("python3 echo.py & python3 echo.py 6 & until [ $(ss -ltn | grep -c :700) = 2 ]; do sleep 0.2; done")

    content = random.Random(3).randbytes(3_000_000)
    status, client = open_tunnel(daemon, desktop, 7001)
    with client, client.makefile("rb") as received:
        assert status == 101
        threading.Thread(target=lambda: (client.sendall(content), client.shutdown(socket.SHUT_WR))).start()
        assert received.read() == b"hello" + content + b"bye"

    _, client = open_tunnel(daemon, desktop, 7000)
    with client, client.makefile("rb") as received:
        assert received.read(5) == b"hello"
        daemon.close(desktop)
        assert received.read() == b""
