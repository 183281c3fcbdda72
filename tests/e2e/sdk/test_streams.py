"""Tunnels and terminals, from the SDK and from deskctl."""

import asyncio
import fcntl
import os
import pty
import signal
import socket
import struct
import subprocess
import termios

import pytest
from harness import BUILD, wait_until
from sdk import connect, deskd

SERVE = "busybox nc -ll -p 7000 -e sha256sum &>/dev/null & until : </dev/tcp/127.0.0.1/7000; do sleep 0.1; done"
OF_A_MILLION_AS = b"cdc76e5c9914fb9281a1c7e284d73e67f1809a48a497200e046d39ccc7112cd0  -\n"


def ask(tunnel):
    with socket.create_connection(("127.0.0.1", tunnel.port), timeout=60) as connection:
        connection.sendall(b"a" * 10**6)
        connection.shutdown(socket.SHUT_WR)
        return connection.makefile("rb").read()


def test_a_tunnel_outlasts_a_reset_and_ends_with_its_desktop_in_both_modes(daemon):
    with connect(daemon) as client:
        env = client.create()
        tunnel = env.tunnel(7000)
        with socket.create_connection(("127.0.0.1", tunnel.port), timeout=60) as nobody_listens:
            assert nobody_listens.recv(1) == b""
        env.exec(SERVE, check=True)
        state = env.save()
        with socket.create_connection(("127.0.0.1", tunnel.port), timeout=60) as old:
            assert ask(tunnel) == OF_A_MILLION_AS
            env.reset(state)
            assert old.recv(1) == b""
        assert ask(tunnel) == OF_A_MILLION_AS

        async def in_asyncio():
            async with connect(daemon, deskd.AsyncClient) as other:
                same = await other.get(env.id)
                async with await same.tunnel(7000) as second:
                    assert ask(second) == OF_A_MILLION_AS  # which blocks this loop
                async with await same.terminal("exit 5") as terminal:
                    assert (await terminal.read(), terminal.exit_code) == (b"", 5)
                return second, await same.tunnel(7000)

        tunnels = [tunnel, *asyncio.run(in_asyncio())]
        env.close()
        for each in tunnels:
            with pytest.raises(ConnectionRefusedError):
                ask(each)
        with pytest.raises(deskd.EnvGone):
            env.tunnel(7000)


def read_until(read, text):
    seen = b""
    while text not in seen:
        more = read()
        assert more, seen
        seen += more
    return seen


def test_shell_follows_the_window_takes_ctrl_c_and_gives_the_status(daemon, desktop):
    master, slave = pty.openpty()
    before = termios.tcgetattr(slave)
    fcntl.ioctl(master, termios.TIOCSWINSZ, struct.pack("4H", 31, 97, 0, 0))
    command = [BUILD / "deskctl", "--socket", daemon.socket, "shell", desktop]

    def type_until(keys, text):
        os.write(master, keys)
        return read_until(lambda: os.read(master, 65536), text)

    with subprocess.Popen(command, stdin=slave, stdout=slave, stderr=slave) as shell:
        type_until(b"", b"$ ")
        type_until(b"echo $(stty size) $USER $DISPLAY\n", b"31 97 user :0")
        fcntl.ioctl(master, termios.TIOCSWINSZ, struct.pack("4H", 40, 300, 0, 0))
        shell.send_signal(signal.SIGWINCH)
        type_until(b"until stty size | grep 300; do sleep 0.1; done\n", b"40 ")
        type_until(b"sh -c 'echo $((6 * 7))nd; exec sleep 1000'\n", b"42nd")
        type_until(b"\x03", b"$ ")
        os.write(master, b"exit\n")
        assert shell.wait(60) == 128 + signal.SIGINT
    assert termios.tcgetattr(slave) == before
    os.close(master)
    os.close(slave)

    piped = daemon.deskctl("shell", desktop, "--user", "root", input="echo is-$(whoami); (exit 3)\n")
    assert piped.returncode == 3 and "is-root" in piped.stdout
    unknown = daemon.deskctl("shell", desktop, "--user", "nobody-at-all", input="")
    assert unknown.returncode == 125 and "nobody-at-all" in unknown.stderr


def test_a_terminal_loses_no_output_and_is_hung_up_by_its_client_in_a_copy_and_by_a_reset(daemon):
    with connect(daemon) as client:
        env = client.create()
        with env.terminal("seq 20000; sleep 1000 & kill -9 $$") as terminal:
            output = b"".join(iter(terminal.read, b""))
        assert (output.split()[-1], len(output.split()), terminal.exit_code) == (b"20000", 20000, 137)

        first, second = (env.terminal(f"echo up; exec sleep {seconds}") for seconds in (2001, 2002))
        read_until(first.read, b"up")
        read_until(second.read, b"up")
        [copy] = env.fork()
        wait_until(lambda: copy.exec(["pgrep", "-f", "sleep 200[12]"]).exit_code, "the copy has hung both up")
        first.close()
        wait_until(lambda: env.exec(["pgrep", "-cf", "sleep 200[12]"]).stdout == "1\n", "one is left")
        env.reset()
        with second, pytest.raises(deskd.ConnectionLost):
            read_until(second.read, b"never")
