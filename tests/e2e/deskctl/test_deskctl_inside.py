import socket
import stat
import subprocess

import httpx
from harness import BUILD, wait_until
from inside import EventLog, Inside


def run(daemon, *arguments, status=0, **options):
    result = daemon.deskctl(*arguments, **options)
    assert result.returncode == status, result.stderr
    return result


def test_exec_streams_bytes_and_cp_copies_files_both_ways(daemon, desktop, tmp_path):
    content = bytes(range(256)) * 2000
    result = run(daemon, "exec", "-i", desktop, "-c", "cat; echo oops >&2; exit 3", input=content, text=False, status=3)
    assert (result.stdout, result.stderr) == (content, b"oops\n")
    run(daemon, "exec", "--timeout", 1, desktop, "sleep", 30, status=124)
    run(daemon, "exec", "--background", desktop, "no-such-program", status=127)

    script = tmp_path / "-😀 +%"
    script.write_bytes(content)
    script.chmod(0o750)
    run(daemon, "cp", tmp_path, f"{desktop}:", status=2)
    run(daemon, "cp", f"{desktop}:/etc", tmp_path / "etc", status=2)
    run(daemon, "cp", script, f"{desktop}:/tmp")
    daemon.shell(desktop, "chmod u+s /tmp/-*")
    back = tmp_path / "back"
    back.mkdir()
    (back / script.name).symlink_to(tmp_path / "elsewhere")
    (back / "private").touch(0o600)
    for target, mode in ((back, 0o750), (back / "private", 0o700)):
        run(daemon, "cp", f"{desktop}:/tmp/{script.name}", target)
        file = target / script.name if target == back else target
        assert (file.lstat().st_mode, file.read_bytes()) == (stat.S_IFREG | mode, content)

    run(daemon, "cp", "-", f"{desktop}:piped", input="text")
    assert run(daemon, "cp", f"{desktop}:piped", "-").stdout == "text"
    assert "No such file" in run(daemon, "cp", f"{desktop}:missing", back / "private", status=1).stderr
    assert (back / "private").read_bytes() == content and not list(back.glob(".*"))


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
