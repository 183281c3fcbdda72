"""deskd-mcp: desktops as tools for a model, over the Model Context Protocol on stdin and stdout."""

import argparse
import importlib.util
import sys

from .. import AsyncClient


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="deskd-mcp",
        description="Serves deskd's desktops as MCP tools on stdin and stdout. Those it starts close when it ends.",
        epilog="The key comes from DESKD_KEY, since other users can read a command line.",
    )
    parser.add_argument("--socket", help="deskd's socket (default: DESKD_SOCKET, or /run/deskd.sock)")
    parser.add_argument("--url", help="deskd's TCP listener, in place of the socket (default: DESKD_URL)")
    parser.add_argument("--workspace", help="for the operator: where to act (default: DESKD_WORKSPACE)")
    options = parser.parse_args()
    if not importlib.util.find_spec("mcp"):
        sys.exit("deskd-mcp: the package mcp is missing. Install deskd with its extra, as deskd[mcp]")
    try:
        client = AsyncClient(options.socket, url=options.url, workspace=options.workspace, retry_for=5)
    except ValueError as error:
        parser.error(str(error))

    from .tools import build_server

    build_server(client).run()
