"""However a program ends, its desktops close, and nobody else's."""

import signal

import pytest
from harness import wait_until
from sdk import Proxy, ending, program, said

CREATE = "import deskd\nenv = deskd.Client().create()\n"


def causes(team):
    return [record["close_cause"] for record in team.ok("GET", "/v1/desktops", status="all")["items"]]


def test_normal_exit_closes_desktops_and_runs_but_not_what_was_detached(team):
    source = """
        import threading
        def work():
            import deskd
            client = deskd.Client()
            client.create_run("group")
            client.create().fork()[0].detach()
        thread = threading.Thread(target=work)
        thread.start()
        thread.join()
        sys.exit(3)
    """
    with program(team, source) as process:
        assert ending(process) == (3, "")
    assert causes(team) == ["client", None]
    assert [run["status"] for run in team.ok("GET", "/v1/runs")["items"]] == ["finished"]


def test_sigterm_in_a_request_closes_what_a_thread_made(team):
    source = """
        import deskd, concurrent.futures
        env = concurrent.futures.ThreadPoolExecutor().submit(lambda: deskd.Client().create()).result()
        for item in env.exec_stream("echo busy; sleep 300", timeout=300):
            print(item["data"])
    """
    with program(team, source) as process:
        said(process)
        process.terminate()
        assert ending(process) == (-signal.SIGTERM, "")
    assert causes(team) == ["client"]


def test_sighup_closes_an_asyncio_programs_desktops(team):
    source = """
        import asyncio, deskd
        async def main():
            print(await deskd.AsyncClient().create())
            await asyncio.sleep(300)
        asyncio.run(main())
    """
    with program(team, source) as process:
        said(process)
        process.send_signal(signal.SIGHUP)
        assert ending(process) == (-signal.SIGHUP, "")
    assert causes(team) == ["client"]


@pytest.mark.parametrize("leave", ["sys.exit(7)", "os._exit(7)"])
def test_programs_own_handlers_keep_their_desktop_their_meaning_and_their_status(team, leave):
    source = f"""
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        import deskd
        signals = []
        def handle(number, frame):
            signals.append(number)
            replaced(number, frame)
            print(env.exec("echo alive").stdout, end="")
            if len(signals) == 2:
                run.detach()
                {leave}
        replaced = signal.signal(signal.SIGTERM, handle)
        env = deskd.Client().create()
        run = deskd.Client().create_run("kept")
        os.kill(os.getpid(), signal.SIGHUP)
        signal.raise_signal(signal.SIGTERM)
        signal.raise_signal(signal.SIGTERM)
    """
    with program(team, source) as process:
        assert ending(process) == (7, "")
        assert process.stdout.read() == "alive\nalive\n"
    assert causes(team) == ["client"]
    assert [run["status"] for run in team.ok("GET", "/v1/runs")["items"]] == ["running"]


def test_exit_waits_for_a_daemon_that_is_restarting(team, tmp_path):
    source = f"""
        import deskd, threading
        link = "{tmp_path}/link"
        os.symlink("{team.socket}", link)
        deskd.Client(socket=link).create_run("group")
        os.unlink(link)
        comeback = threading.Timer(0.5, os.symlink, ("{team.socket}", link))
        comeback.daemon = True
        comeback.start()
    """
    with program(team, source) as process:
        assert ending(process) == (0, "")
    assert [run["status"] for run in team.ok("GET", "/v1/runs")["items"]] == ["finished"]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT], ids=["SIGTERM", "SIGINT"])
def test_signal_before_the_reply_to_a_create_leaves_no_desktop(team, number):
    with Proxy(team, team.root.parent / f"{number}.sock") as proxy:
        proxy.faults.append(("POST", "hold reply"))
        source = "signal.signal(signal.SIGINT, signal.default_int_handler)\n" + CREATE
        with program(team, source, DESKD_SOCKET=str(proxy.path)) as process:
            assert proxy.holding.wait(120)
            process.send_signal(number)
            assert ending(process)[0] == -number
    assert causes(team) == ["client"]


def test_sigterm_takes_a_start_out_of_the_queue_before_it_frees_a_slot(team):
    team.set_limits(max_live_computers=1)
    with program(team, CREATE + "env.fork(wait=600)") as process:
        wait_until(lambda: team.ok("GET", "/v1/limits")["waiting"], "the fork is queued")
        process.terminate()
        assert ending(process) == (-signal.SIGTERM, "")
    assert causes(team) == ["client"]


def test_children_leave_their_parents_desktop_alone_and_after_kill_9_the_lease_closes_it(team):
    source = """
        import deskd, multiprocessing
        def work(env):
            with env:
                return env.exec("echo $((6 * 7))").stdout
        def make_own():
            client.create()

        forking = multiprocessing.get_context("fork")
        with deskd.Client() as client, client.create() as env:
            with forking.Pool(2) as pool:
                assert pool.map(work, [env] * 4) == ["42\\n"] * 4
                pool.map_async(time.sleep, [300] * 2)
                pool.terminate()
            if (child := os.fork()) == 0:
                sys.exit(work(env) != "42\\n")
            assert os.waitpid(child, 0)[1] == 0
            worker = forking.Process(target=make_own)
            worker.start()
            worker.join()
            print(env.id)
            input()
    """
    with program(team, source) as process:
        desktop = said(process)
        assert causes(team) == [None, "client"]
        process.kill()
        assert ending(process) == (-signal.SIGKILL, "")
    team.ok("PATCH", f"/v1/desktops/{desktop}", {"idle_timeout": 1})
    assert team.wait_closed(desktop)["close_cause"] == "idle"
