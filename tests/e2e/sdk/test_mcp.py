"""deskd-mcp, through the mcp package's own client."""

import asyncio
import subprocess
import sys

import pytest
from harness import REPO, ms
from inside import picture
from mcp import ClientSession, StdioServerParameters, stdio_client
from sdk import environment


async def work(session, team):
    async def call(tool, fails=False, **arguments):
        result = await session.call_tool(tool, arguments)
        assert result.isError == fails, result.content
        return result

    tools = (await session.list_tools()).tools
    manual = (REPO / "docs/python.md").read_text()
    assert len(tools) == 17 and all(tool.description and f"`{tool.name}`" in manual for tool in tools)
    assert not any("network" in tool.inputSchema["properties"] for tool in tools)

    created = (await call("create_desktop", ttl=300)).structuredContent
    first = created["id"]
    extended = (await call("extend_desktop", desktop=first, seconds=60)).structuredContent
    assert ms(extended["expires_at"]) - ms(created["expires_at"]) == 60_000
    assert "terminal 'Terminal' at [" in (await call("read_screen", desktop=first)).content[0].text
    await call("write_file", desktop=first, path="notes/a.txt", text="世界\n")
    assert created["network"]["allow"] == ["a.test", "b.test"]

    team.ok("PATCH", f"/v1/desktops/{first}", {"network": {"allow": ["a.test", "b.test", "c.test"]}})
    [copy] = [item["id"] for item in (await call("fork_desktop", desktop=first)).structuredContent["desktops"]]
    await call("exec", desktop=copy, command="getent ahostsv4 other.test")
    listed = (await call("list_connections", desktop=copy)).structuredContent
    assert listed["network"] == created["network"]
    assert any(item["host"] == "other.test" and item["reason"] for item in listed["connections"])
    assert len((await call("list_desktops")).structuredContent["desktops"]) == 2
    await call("publish_desktop", desktop=first, name="ours")
    assert "ours" in (await call("list_desktops")).structuredContent["images"]
    await call("delete_image", name="ours")
    assert "is the host's" in (await call("delete_image", fails=True, name="default")).content[0].text
    await call("close_desktop", desktop=first)
    assert "closed by client" in (await call("screenshot", fails=True, desktop=first)).content[0].text

    result = (await call("exec", desktop=copy, command="seq 99999 | tee notes/a.txt; exit 3")).structuredContent
    assert result["exit_code"] == 3 and "left out" in result["stdout"] and result["stdout"].endswith("\n99999\n")
    assert "goes on" in (await call("read_file", desktop=copy, path="notes/a.txt")).content[0].text
    for tool, status in (("pause_desktop", "paused"), ("resume_desktop", "running"), ("pause_desktop", "paused")):
        assert (await call(tool, desktop=copy)).structuredContent["status"] == status
    await call("reset_desktop", desktop=copy)
    assert (await call("read_file", desktop=copy, path="notes/a.txt")).content[0].text == "世界\n"

    actions = [{"action": "mouse_move", "coordinate": [30, 40]}, {"action": "cursor_position"}]
    text, image = (await call("act", desktop=copy, actions=actions, width=640, settle=120)).content
    assert (text.text, picture(image.data).width) == ("The pointer is at [30, 40].", 640)
    busy = await call("act", desktop=copy, actions=[{"action": "type", "text": "yes\n"}], settle=0.5)
    assert "still busy after 0.5 s" in busy.content[0].text
    assert "actions[0]" in (await call("act", fails=True, desktop=copy, actions=[{"action": "fly"}])).content[0].text
    assert picture((await call("screenshot", desktop=copy)).content[0].data).format == "PNG"


def test_model_works_in_desktops_that_close_with_the_server(team):
    arguments = ["-m", "deskd.mcp", "--allow", "a.test,b.test", "--record"]
    server = StdioServerParameters(command=sys.executable, args=arguments, env=environment(team))

    async def main():
        async with stdio_client(server) as streams, ClientSession(*streams) as session:
            assert "only a.test, b.test" in (await session.initialize()).instructions
            await work(session, team)

    asyncio.run(main())
    assert [item["close_cause"] for item in team.ok("GET", "/v1/desktops", status="all")["items"]] == ["client"] * 2
    assert {episode["recorded"] for episode in team.items("/v1/episodes")} == {True}


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ("--network none --allow a.test", "cannot go with --allow"),
        ("--deny a.test", "add --network public"),
        ("--allow ,", "needs a rule"),
        ("--network public --deny https://a.test/page", "https://a.test/page"),
    ],
)
def test_a_bad_network_stops_the_server_at_its_start(shared, options, complaint):
    command = [sys.executable, "-m", "deskd.mcp", *options.split()]
    result = subprocess.run(command, env=environment(shared), input="", capture_output=True, text=True, timeout=60)
    assert result.returncode == 2 and complaint in result.stderr
