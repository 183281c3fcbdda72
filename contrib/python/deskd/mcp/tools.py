"""The tools. Their docstrings and field descriptions are what the model reads."""

import inspect
from collections.abc import Callable, Iterator
from typing import Annotated, Any

from mcp.server.fastmcp import FastMCP
from mcp.types import CallToolResult, ContentBlock, ImageContent, TextContent, ToolAnnotations
from pydantic import Field

from .. import AsyncClient, AsyncEnv, Network, Screenshot, api

TEXT_MAX = 40_000
TELLING_STATES = ("checked", "expanded", "focused", "modal", "selected")

INSTRUCTIONS = """\
Disposable Linux desktops with a terminal, an editor and Firefox. Start one with create_desktop, work in it with exec \
and act, and close it when done. fork_desktop copies a desktop as it is, open programs included: use it to try \
several approaches, or to keep a point to return to. The desktops that you start have {network}. Only the person who \
runs this server can change that. If a page or a download fails, list_connections says why."""

Desktop = Annotated[str, Field(description="The desktop's id")]
Ttl = Annotated[int | None, Field(description="Seconds until it closes by itself; by default the workspace's")]
GuestPath = Annotated[str, Field(description="Absolute, or from the home folder of the desktop's user")]
Width = Annotated[
    int | None, Field(description="Scale screenshots to this width; coordinates are then in those pixels")
]
Settle = Annotated[float, Field(description="The most seconds to wait for the screen to come to rest")]
Json = dict[str, Any]


def _summary(env: AsyncEnv) -> Json:
    names = ("id", "status", "image", "parent", "labels", "screen", "network", "expires_at")
    return {name: value for name, value in env.record.items() if name in names}


def _in_words(network: Network) -> str:
    if isinstance(network, str):
        return "no network" if network == "none" else "the public internet"
    allowed = ", ".join("the public internet" if rule == "*" else rule for rule in network["allow"])
    denied = ", ".join(network.get("deny") or [])
    return f"a network that reaches only {allowed}" + (f", but not {denied}" if denied else "")


def _shortened(text: str) -> str:
    if len(text) <= TEXT_MAX:
        return text
    return f"{text[: TEXT_MAX // 2]}\n[{len(text) - TEXT_MAX:,} characters left out]\n{text[-TEXT_MAX // 2 :]}"


def _view(screenshot: Screenshot, settle: float) -> list[ContentBlock]:
    image = ImageContent(type="image", data=screenshot.base64, mimeType=screenshot.media_type)
    if screenshot.settled or not settle:
        return [image]
    return [TextContent(type="text", text=f"The desktop was still busy after {settle:g} s, so this may change."), image]


def _outline(node: api.AccessibilityNode, depth: int = 0) -> Iterator[str]:
    box, value = node["bounds"], node["value"]
    place = f" at [{box['x'] + box['width'] // 2}, {box['y'] + box['height'] // 2}]" if box else ""
    states = "".join(f" ({state})" for state in node["states"] if state in TELLING_STATES)
    text = f": {value!r}" if value and value != node["name"] else ""
    is_telling = node["name"] or text or states or not node["children"]
    if is_telling:
        yield f"{' ' * depth}{node['role']} {node['name']!r}{place}{states}{text}"
    for child in node["children"]:
        yield from _outline(child, depth + bool(is_telling))


class Tools:
    def __init__(self, client: AsyncClient, options: api.CreateOptions) -> None:
        self._client = client
        self._options = options

    async def create_desktop(self, image: str = "default", ttl: Ttl = None) -> Json:
        """Start a fresh Linux desktop, ready for commands and input. Returns its id and screen size."""
        return _summary(await self._client.create(image, **self._options | {"ttl": ttl}))

    async def list_desktops(self) -> Json:
        """List the running and paused desktops, and the images that new ones can start from."""
        return {
            "desktops": [_summary(env) for env in await self._client.desktops()],
            "images": [image["name"] for image in await self._client.images()],
        }

    async def fork_desktop(self, desktop: Desktop, count: int = 1, ttl: Ttl = None) -> Json:
        """Copy a desktop exactly as it is now: files, running programs and screen. The original runs on."""
        env = await self._client.get(desktop)
        # The parent may be someone else's, whose wider network the copies would inherit.
        return {"desktops": [_summary(copy) for copy in await env.fork(count, **self._options | {"ttl": ttl})]}

    async def publish_desktop(
        self, desktop: Desktop, name: Annotated[str, Field(description="Lower-case letters, digits and ._-")]
    ) -> Json:
        """Keep a desktop as an image, with its programs open, for create_desktop to start from. The image outlives this
        session, and for everyone in the workspace it replaces any image of that name. The desktop runs on."""
        image = await (await self._client.get(desktop)).publish(name)
        return {"image": image["name"], "size_bytes": image["size_bytes"]}

    async def delete_image(self, name: str) -> str:
        """Delete one of the workspace's own images, which no desktop may be using. That stops its cost."""
        image = await self._client.get_image(name)
        # The server may have the operator's rights, which the model is not to get.
        if image["workspace"] is None:
            raise ValueError(f'Image "{name}" is the host\'s. Only those of the workspace can be deleted here.')
        await self._client.delete_image(name, id=image["id"])
        return f'Deleted image "{name}".'

    async def reset_desktop(self, desktop: Desktop) -> Json:
        """Undo everything done in a desktop since it was created or forked. It keeps its id."""
        env = await self._client.get(desktop)
        await env.reset()
        return _summary(env)

    async def extend_desktop(
        self, desktop: Desktop, seconds: Annotated[int, Field(description="How much longer it is to live")]
    ) -> Json:
        """Put off the time at which a desktop closes by itself, as far as the workspace's limits allow."""
        env = await self._client.get(desktop)
        await env.update(extend_by=seconds)
        return _summary(env)

    async def pause_desktop(self, desktop: Desktop) -> Json:
        """Put a desktop aside as it is, open programs included. That frees its slot, stops its lifetime and most of its
        cost, and ends commands that are being waited for. Using it again resumes it. It closes at `expires_at`."""
        env = await self._client.get(desktop)
        await env.pause()
        return _summary(env)

    async def resume_desktop(self, desktop: Desktop) -> Json:
        """Let a paused desktop run again, as for a program in it that is to go on working. It needs a free slot."""
        env = await self._client.get(desktop)
        await env.resume()
        return _summary(env)

    async def close_desktop(self, desktop: Desktop) -> Json:
        """Close a desktop for good, with all that is in it. That frees its slot and stops its cost."""
        env = await self._client.get(desktop)
        await env.close()
        return _summary(env)

    async def exec(
        self,
        desktop: Desktop,
        command: Annotated[str, Field(description="A line for bash, run in the user's home with the display")],
        timeout: Annotated[float, Field(description="Seconds until the command is killed")] = 60,
        background: Annotated[bool, Field(description="Return once it has started, as for a window")] = False,
        root: Annotated[bool, Field(description="Run as root")] = False,
    ) -> Json:
        """Run a shell command in a desktop. Returns its exit code and output; long output loses its middle."""
        env = await self._client.get(desktop)
        user = "root" if root else None
        result = await env.exec(command, timeout=None if background else timeout, background=background, user=user)
        if background:
            return {"pid": result.pid}
        output = {"stdout": _shortened(result.stdout), "stderr": _shortened(result.stderr)}
        return {"exit_code": result.exit_code, **output, "timed_out": result.timed_out, "truncated": result.truncated}

    async def screenshot(self, desktop: Desktop, width: Width = None, settle: Settle = 0) -> CallToolResult:
        """Look at a desktop's screen."""
        env = await self._client.get(desktop)
        return CallToolResult(content=_view(await env.screenshot(width=width, settle=settle), settle))

    async def read_screen(self, desktop: Desktop, all_windows: bool = False) -> str:
        """Read the active window as text: each control's role, name, middle point and value."""
        tree = await (await self._client.get(desktop)).accessibility(window="all" if all_windows else "active")
        return _shortened("\n".join(_outline(tree))) + ("\n[Part of it is missing.]" if tree["truncated"] else "")

    async def act(
        self, desktop: Desktop, actions: list[Json], width: Width = None, settle: Settle = 10
    ) -> CallToolResult:
        """Use the mouse and keyboard, then see the screen once it has settled. The actions run in order:

        {"action": "left_click", "coordinate": [x, y]}; also right_click, middle_click, double_click, triple_click
        and mouse_move. Add "text": "shift" to hold keys during a click.
        {"action": "left_click_drag", "start_coordinate": [x, y], "coordinate": [x, y]}
        {"action": "scroll", "coordinate": [x, y], "scroll_direction": "down", "scroll_amount": 3}
        {"action": "type", "text": "any text; a line break is Enter"}
        {"action": "key", "text": "ctrl+s"}
        {"action": "wait", "duration": 2}
        {"action": "zoom", "region": [left, top, right, bottom]}, to read small print
        {"action": "cursor_position"}
        """
        step = await (await self._client.get(desktop)).step(actions, width=width, settle=settle)
        content: list[Any] = []
        for number, result in enumerate(step.results, 1):
            if "screenshot" in result:
                content += _view(result["screenshot"], settle)
            elif "x" in result:
                content.append(TextContent(type="text", text=f"The pointer is at [{result['x']}, {result['y']}]."))
            elif not result["ok"]:
                content.append(
                    TextContent(type="text", text=f"Action {number} failed, and was the last: {result['error']}")
                )
        if step.ok:
            content += _view(step.screenshot, settle)
        return CallToolResult(content=content, isError=not step.ok)

    async def list_connections(
        self, desktop: Desktop, limit: Annotated[int, Field(description="How many of the latest")] = 50
    ) -> Json:
        """See why a page or a download failed: lists what a desktop tried to reach, newest first, with the reason for
        each that was refused or failed. Port 53 is a lookup of the name."""
        env = await self._client.get(desktop)
        return {"network": env.record["network"], "connections": await env.connections(limit)}

    async def read_file(self, desktop: Desktop, path: GuestPath) -> str:
        """Read a text file in a desktop, up to its first 40,000 bytes."""
        content = await (await self._client.get(desktop)).read_file(path, max_bytes=TEXT_MAX + 1)
        ending = "\n[The file goes on. Read the rest with exec.]" if len(content) > TEXT_MAX else ""
        return content[:TEXT_MAX].decode(errors="replace") + ending

    async def write_file(self, desktop: Desktop, path: GuestPath, text: str) -> str:
        """Create or replace a text file in a desktop, with any folders that are missing."""
        await (await self._client.get(desktop)).write_file(path, text)
        return f"Wrote {len(text.encode()):,} bytes to {path}."


def build_server(client: AsyncClient, network: Network = "none", record: bool = False) -> FastMCP[None]:
    """The tools start desktops with `network` and `record`. No tool takes either, since the model is not trusted."""
    server: FastMCP[None] = FastMCP("deskd", INSTRUCTIONS.format(network=_in_words(network)), log_level="WARNING")
    # Without `record`, a copy of a desktop that records still does.
    tools = Tools(client, {"network": network, "record": record or None})

    def add(hints: ToolAnnotations, *functions: Callable[..., Any]) -> None:
        for function in functions:
            server.add_tool(function, description=inspect.getdoc(function), annotations=hints)

    add(ToolAnnotations(destructiveHint=False), tools.create_desktop, tools.fork_desktop, tools.extend_desktop)
    add(ToolAnnotations(destructiveHint=False, idempotentHint=True), tools.pause_desktop, tools.resume_desktop)
    add(ToolAnnotations(readOnlyHint=True), tools.list_desktops, tools.screenshot, tools.read_file)
    add(ToolAnnotations(readOnlyHint=True), tools.list_connections, tools.read_screen)
    add(ToolAnnotations(destructiveHint=True), tools.exec, tools.act, tools.write_file)
    add(ToolAnnotations(destructiveHint=True), tools.reset_desktop, tools.close_desktop)
    add(ToolAnnotations(destructiveHint=True), tools.publish_desktop, tools.delete_image)
    return server
