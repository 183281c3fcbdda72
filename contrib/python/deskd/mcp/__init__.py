"""deskd-mcp: desktops as tools for a model, over the Model Context Protocol on stdin and stdout."""

import argparse
import importlib.util
import sys

from .. import AsyncClient, Client, DeskdError, InvalidRequest, Network


def _rules(text: str) -> list[str]:
    if not (rules := text.replace(",", " ").split()):
        raise argparse.ArgumentTypeError("needs a rule, such as example.com")
    return rules


def _network(options: argparse.Namespace) -> Network:
    if not options.allow and not options.deny:
        return "public" if options.network == "public" else "none"
    if options.network == "none":
        raise ValueError("--network none reaches nothing, so it cannot go with --allow or --deny")
    allow = ["*", *options.allow] if options.network else options.allow
    if not allow:
        raise ValueError("--deny needs something to take away from: add --network public, or --allow")
    return {"allow": allow, "deny": options.deny}


def _check_rules(options: argparse.Namespace, network: Network) -> None:
    """A bad rule is told now to the person who can mend it, and not later to the model."""
    try:
        with Client(options.socket, url=options.url, workspace=options.workspace, retry_for=0, timeout=5) as client:
            client.quote(network=network)
    except InvalidRequest as error:
        raise ValueError(error.message) from None
    except DeskdError:
        pass  # The daemon may be started later, and each tool reports what stops it.


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="deskd-mcp",
        description="Serves deskd's desktops as MCP tools on stdin and stdout. Those it starts close when it ends.",
        epilog="The key comes from DESKD_KEY, since other users can read a command line.",
    )
    parser.add_argument("--socket", help="deskd's socket (default: DESKD_SOCKET, or /run/deskd.sock)")
    parser.add_argument("--url", help="deskd's TCP listener, in place of the socket (default: DESKD_URL)")
    parser.add_argument("--workspace", help="for the operator: where to act (default: DESKD_WORKSPACE)")
    parser.add_argument("--record", action="store_true", help="record every desktop that it starts or forks")
    group = parser.add_argument_group("network", "What every desktop that it starts may reach. No tool changes that.")
    group.add_argument("--network", choices=["none", "public"], help="nothing (the default), or any public address")
    for name, text in (("--allow", "these, such as example.com or *.example.com"), ("--deny", "never these")):
        group.add_argument(
            name, action="extend", type=_rules, default=[], metavar="RULE,...", help=f"{text}; may be repeated"
        )
    options = parser.parse_args()
    if not importlib.util.find_spec("mcp"):
        sys.exit("deskd-mcp: the package mcp is missing. Install deskd with its extra, as deskd[mcp]")
    try:
        client = AsyncClient(options.socket, url=options.url, workspace=options.workspace, retry_for=5)
        network = _network(options)
        if not isinstance(network, str):
            _check_rules(options, network)
    except ValueError as error:
        parser.error(str(error))

    from .tools import build_server

    build_server(client, network, options.record).run()
