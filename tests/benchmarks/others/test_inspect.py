"""Inspect's own checks of a sandbox, all of them."""

import anyio
import pytest
from deskd.inspect import Config, Sandbox
from inspect_ai.util._sandbox import self_check


async def check_all():
    environments = await Sandbox.sample_init("self-check", Config(), {})
    failures = {}
    try:
        for name in self_check.__all__:
            try:
                await getattr(self_check, name)(environments["default"])
            except Exception as failure:
                failures[name] = repr(failure)[:500]
    finally:
        await Sandbox.sample_cleanup("self-check", Config(), environments, interrupted=False)
    return failures


def test_the_self_check_passes(daemon):
    assert "test_exec_input_large" in self_check.__all__
    assert anyio.run(check_all) == {} and daemon.ids() == []
    print(f"\n{len(self_check.__all__)} checks passed")


def test_a_cancelled_command_is_killed_and_a_state_can_be_begun_from(daemon):
    async def work(state):
        [sandbox] = (await Sandbox.sample_init("t", Config(state=state, user="root"), {})).values()
        assert (await sandbox.exec(["sh", "-c", "cat /tmp/mark; whoami"])).stdout == "here\nroot\n"
        assert (await sandbox.exec(["whoami"], user="1000")).stdout == "user\n"
        with pytest.raises(TimeoutError), anyio.fail_after(3):
            await sandbox.exec(["sleep", "4321"])
        await sandbox.exec(["sh", "-c", "while pgrep -f 'sleep 432[1]'; do sleep 0.2; done"], timeout=30)
        await Sandbox.task_cleanup("shutdown", None, cleanup=False)
        assert sandbox.desktop.id in daemon.ids()
        await Sandbox.cli_cleanup(None)

    desktop = daemon.create()
    daemon.shell(desktop, "echo here >/tmp/mark")
    anyio.run(work, daemon.save(desktop))
    assert daemon.ids() == [desktop]
