"""Forks, resets, saves and spares, with traffic in flight."""

import time

from harness import pick, wait_until
from internet import RAW_PORT, SITE, daemon_on, network_section
from visitor import NO_SUCH_NAME, REFUSED, RESET, Visitor, allowing

RAW = f"a.test:{RAW_PORT}"
# Prints the names that answer.
TRY_BOTH = "for name in a b; do (: </dev/tcp/$name.test/80) 2>/dev/null && echo $name; done; true"


def check_is_cut_off(copy, started_at):
    """Its download has failed within 2 s of its start, and it can connect again."""
    outcome = copy.finish()
    assert outcome.error == RESET and outcome.ended_at < started_at + 2, (outcome, started_at)
    assert copy.download("a.test", RAW_PORT, "send 10")[0] == 10


def test_a_fork_leaves_the_parents_download_whole_and_ends_each_copys(visitor, internet):
    visitor.allow(RAW)
    visitor.keep("idle", "a.test", RAW_PORT)
    visitor.begin_slow_download()
    copies = visitor.fork(2)
    forked_at = time.time()
    for copy in copies:
        check_is_cut_off(copy, forked_at)
        assert copy.attempt("say", "idle", "echo\n").error == RESET
        assert [pick(item, "host", "bytes_in") for item in copy.connections()] == [("a.test", 10)]
    assert visitor.say("idle", "echo\n") == "ready\n"
    visitor.finish_whole_download(internet)


def test_a_save_leaves_a_download_whole_and_a_reset_ends_it(visitor, daemon, internet):
    [desktop] = visitor.fork(network=allowing(RAW))
    desktop.begin_slow_download()
    state = daemon.save(desktop.id)
    desktop.finish_whole_download(internet)

    desktop.begin_slow_download()
    in_flight = internet.visits[-1]
    daemon.ok("POST", f"{desktop.route}/reset", {"state": state})
    check_is_cut_off(desktop, time.time())
    wait_until(lambda: not in_flight.is_open, "the server has lost the old machine")


def test_a_withdrawn_rule_ends_its_stream_and_stays_withdrawn(visitor, daemon, internet):
    [desktop] = visitor.fork(network=allowing(RAW, f"b.test:{RAW_PORT}"))
    address = desktop.lookup("a.test")
    state = daemon.save(desktop.id)
    desktop.keep("other", "b.test", RAW_PORT)
    desktop.begin_slow_download()
    stream = internet.visits[-1]
    desktop.allow(f"b.test:{RAW_PORT}")
    withdrawn_at = time.time()
    outcome = desktop.finish()
    assert outcome.error == RESET and outcome.ended_at < withdrawn_at + 1, (outcome, withdrawn_at)
    assert desktop.listed("a.test", RAW_PORT) == (True, "withdrawn")
    assert desktop.say("other", "echo\n") == "ready\n"
    wait_until(lambda: not stream.is_open, "the server's side has ended")

    def check_new_rules(each):
        assert each.failure("lookup", "a.test") == NO_SUCH_NAME
        assert each.failure("connect", address, RAW_PORT) == REFUSED
        each.connect("b.test", RAW_PORT)

    check_new_rules(*desktop.fork())
    daemon.ok("POST", f"{desktop.route}/reset", {"state": state})
    check_new_rules(desktop)
    daemon.kill()
    daemon.start()
    check_new_rules(desktop)


def test_an_address_that_was_looked_up_earlier_works_in_a_copy(visitor, daemon, internet):
    network = allowing(f"*.wild.test:{RAW_PORT}")
    visitor.set_network(network)
    address = visitor.lookup("cached.wild.test")
    [copy] = visitor.fork()
    state = daemon.save(copy.id)
    daemon.stop()
    daemon.start()
    for each in (copy, Visitor(daemon, *daemon.fork(state, network=network))):
        each.connect(address, RAW_PORT)
        assert each.listed("cached.wild.test", RAW_PORT) == (True, None)
    wait_until(lambda: len(internet.visits) == 2, "the server has seen both")
    assert internet.visited() == {(SITE, RAW_PORT)}


def test_a_start_from_a_state_has_only_the_network_that_it_asks_for(visitor, daemon, internet):
    [desktop] = visitor.fork(network=allowing(RAW))
    desktop.begin("knock", "a.test", RAW_PORT)
    wait_until(lambda: internet.visits, "it knocks")
    state = daemon.save(desktop.id)
    daemon.close(desktop.id)

    started = Visitor(daemon, *daemon.fork(state))
    internet.forget()
    assert daemon.record(started.id)["network"] == "none"
    wait_until(lambda: "no_network" in [item["code"] for item in started.connections()], "its knocks are refused")
    assert (internet.questions, internet.visits) == ([], [])
    daemon.fork(state, network=allowing(RAW))
    wait_until(lambda: internet.visits, "it knocks")


def test_spares_carry_nothing_from_one_workspace_to_the_next(internet):
    with daemon_on(internet) as daemon:
        daemon.configure(network_section(), spares=2)
        daemon.start()
        for number, names in enumerate((["a"], ["b"], [])):
            wait_until(lambda: len(daemon.gateway_pids()) == 2 and not daemon.leftovers(), "there are two spares")
            spares = [marker.parent for marker in daemon.root.glob("machines/*/spare")]
            team = daemon.new_workspace(f"team-{number}")
            desktop = Visitor(team, team.create(network=allowing(*(f"{name}.test" for name in names))))
            [machine] = daemon.machine_folders()
            assert machine in spares
            assert desktop.connections() == []
            assert desktop.shell(TRY_BOTH).split() == names
            team.close(desktop.id)


def test_a_clean_copys_checker_has_the_desktops_present_rules(daemon):
    desktop = Visitor(daemon, daemon.create(network=allowing("a.test")))
    desktop.allow("b.test")
    checker = {"files": ["answer"], "command": f'[ "$({TRY_BOTH})" = b ] && echo 1 || echo 0'}
    assert pick(daemon.ok("POST", f"{desktop.route}/verify", checker), "valid", "reward") == (True, 1)


def test_a_tasks_setup_command_and_checker_have_its_network(team):
    scripts = {"setup": f"({TRY_BOTH}) >seen", "command": f"({TRY_BOTH}) >>seen"}
    checker = f"(cat ~user/seen; {TRY_BOTH}) | awk '{{ sum += $1 == \"a\" ? 1 : 10 }} END {{ print sum + 0 }}'"
    task = {**scripts, "verify": checker, "ttl": 300}
    tasks = [{"name": "with", "network": allowing("a.test"), **task}, {"name": "without", **task}]
    run = team.wait_finished(team.ok("POST", "/v1/runs", {"name": "run", "tasks": tasks})["id"])
    assert [task["mean_reward"] for task in run["tasks"]] == [3, 0]
