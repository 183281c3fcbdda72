"""deskd-mcp, through the mcp package's own client."""

import asyncio
import sys

from harness import REPO, ms
from inside import picture
from mcp import ClientSession, StdioServerParameters, stdio_client
from sdk import environment


async def work(session):
    async def call(tool, fails=False, **arguments):
        result = await session.call_tool(tool, arguments)
        assert result.isError == fails, result.content
        return result

    tools = (await session.list_tools()).tools
    manual = (REPO / "docs/python.md").read_text()
    assert len(tools) == 11 and all(tool.description and f"`{tool.name}`" in manual for tool in tools)

    created = (await call("create_desktop", ttl=300)).structuredContent
    first = created["id"]
    extended = (await call("extend_desktop", desktop=first, seconds=60)).structuredContent
    assert ms(extended["expires_at"]) - ms(created["expires_at"]) == 60_000
    await call("write_file", desktop=first, path="notes/a.txt", text="世界\n")
    [copy] = [item["id"] for item in (await call("fork_desktop", desktop=first)).structuredContent["desktops"]]
    assert len((await call("list_desktops")).structuredContent["desktops"]) == 2
    await call("close_desktop", desktop=first)
    assert "closed by client" in (await call("screenshot", fails=True, desktop=first)).content[0].text

    result = (await call("exec", desktop=copy, command="seq 99999 | tee notes/a.txt; exit 3")).structuredContent
    assert result["exit_code"] == 3 and "left out" in result["stdout"] and result["stdout"].endswith("\n99999\n")
    assert "goes on" in (await call("read_file", desktop=copy, path="notes/a.txt")).content[0].text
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
    server = StdioServerParameters(command=sys.executable, args=["-m", "deskd.mcp"], env=environment(team))

    async def main():
        async with stdio_client(server) as streams, ClientSession(*streams) as session:
            await session.initialize()
            await work(session)

    asyncio.run(main())
    assert [item["close_cause"] for item in team.ok("GET", "/v1/desktops", status="all")["items"]] == ["client"] * 2
