import socket
import subprocess

import httpx
from harness import BUILD, wait_until
from inside import EventLog, Inside


def run(daemon, *arguments, status=0, **options):
    result = daemon.deskctl(*arguments, **options)
    assert result.returncode == status, result.stderr
    return result


def test_exec_streams_bytes_and_cp_copies_files_and_folders_both_ways(daemon, desktop, tmp_path):
    content = bytes(range(256)) * 2000
    result = run(daemon, "exec", "-i", desktop, "-c", "cat; echo oops >&2; exit 3", input=content, text=False, status=3)
    assert (result.stdout, result.stderr) == (content, b"oops\n")
    run(daemon, "exec", "--timeout", 1, desktop, "sleep", 30, status=124)
    run(daemon, "exec", "--background", desktop, "no-such-program", status=127)

    files = {"empty": b"", "deep/er/-😀 +%": content, "script": b"#!/bin/sh\necho ran\n"}
    for name, data in files.items():
        (tmp_path / "tree" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "tree" / name).write_bytes(data)
    (tmp_path / "tree/script").chmod(0o755)
    run(daemon, "cp", tmp_path / "tree", f"{desktop}:", status=2)
    (tmp_path / "tree/hollow").mkdir()
    (notice,) = run(daemon, "cp", "-r", tmp_path / "tree", f"{desktop}:/tmp").stderr.splitlines()
    assert notice.endswith("tree/hollow, which is an empty folder")
    assert daemon.shell(desktop, "ln -s /etc/passwd /tmp/tree/link; /tmp/tree/script") == "ran"
    back = tmp_path / "back"
    assert "link" in run(daemon, "cp", "-r", f"{desktop}:/tmp/tree", back).stderr
    assert {str(path.relative_to(back)): path.read_bytes() for path in back.rglob("*") if path.is_file()} == files

    run(daemon, "cp", "-", f"{desktop}:piped", input="text")
    assert run(daemon, "cp", f"{desktop}:piped", "-").stdout == "text"
    assert "No such file" in run(daemon, "cp", f"{desktop}:missing", back / "script", status=1).stderr
    assert (back / "script").read_bytes() == files["script"] and not list(back.glob(".*"))


def test_type_key_and_click_reach_the_desktop_and_view_says_what_it_lacks(daemon, desktop):
    log = EventLog(Inside(daemon, desktop))
    run(daemon, "type", desktop, "--", "-a")
    run(daemon, "type", desktop, input="\ufeffb\r\n")
    run(daemon, "key", desktop, "F5", "esc")
    run(daemon, "click", desktop, 10, 20, "--right")
    run(daemon, "key", desktop, "nosuchkey", status=2)
    pressed = [event["what"] for event in log.take() if event["kind"].endswith("down")]
    assert pressed == ["minus", "a", "b", "Return", "F5", "Escape", 3]
    assert "listen" in run(daemon, "view", desktop, status=1).stderr


def test_forward_carries_connections_until_the_desktop_closes(daemon, desktop):
    command = [BUILD / "deskctl", "--socket", daemon.socket, "forward", desktop, "0:8000"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as forward:
        try:
            host, port = forward.stdout.readline().strip().split(":")
            with socket.create_connection((host, int(port))):
                assert "listens on port 8000" in forward.stderr.readline()
            daemon.shell(desktop, "echo served >page; busybox httpd -p 127.0.0.1:8000")
            for _ in range(3):
                assert httpx.get(f"http://{host}:{port}/page", trust_env=False, timeout=60).text == "served\n"
            daemon.close(desktop)
            assert wait_until(forward.poll, "forward ends") == 5
        finally:
            forward.kill()
