"""`deskd-osworld SCRIPT ...` runs one of OSWorld's own scripts, unchanged, with "deskd" among its providers.

It stands outside `deskd.osworld`, whose import would settle on a `desktop_env` before the script's own is on the path.
"""

import argparse
import os
import runpy
import sys
from typing import Any


def _allow_provider() -> None:
    """Its scripts list the providers in their options."""
    add_argument = argparse.ArgumentParser.add_argument

    def add(parser: argparse.ArgumentParser, *names: str, **options: Any) -> argparse.Action:
        if "--provider_name" in names and options.get("choices"):
            options["choices"] = [*options["choices"], "deskd"]
        return add_argument(parser, *names, **options)

    argparse.ArgumentParser.add_argument = add  # type: ignore[method-assign, assignment]


def _install(lease: dict[str, Any]) -> None:
    import desktop_env.desktop_env as original  # type: ignore[import-untyped]

    from .osworld.environment import DesktopEnv, OwnDesktopEnv

    class Either(OwnDesktopEnv):  # type: ignore[misc]
        def __init__(self, provider_name: str = "vmware", *arguments: Any, **options: Any) -> None:
            if provider_name == "deskd":
                # Some runners have a subclass. This puts deskd's between that and OSWorld's own.
                self.__class__ = type(type(self).__name__, (type(self), DesktopEnv), {})
                options = lease | options
            super().__init__(provider_name, *arguments, **options)

    original.DesktopEnv = Either


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="deskd-osworld",
        description="Runs a script of OSWorld's, such as run.py, so that it takes --provider_name deskd. Its "
        "--path_to_vm then names the image.",
    )
    parser.add_argument("--network", choices=["public", "none"], default="public", help="of the desktops (public)")
    parser.add_argument("--ttl", type=int, metavar="SECONDS", help="how long one task may take (the workspace's)")
    parser.add_argument("--record", action="store_true", help="keep each step and picture, to replay or export")
    parser.add_argument("script")
    parser.add_argument("arguments", nargs=argparse.REMAINDER)
    given = parser.parse_args()
    if not os.path.isfile(given.script):
        parser.error(f"there is no file {given.script}")
    # A checkout of OSWorld has its own desktop_env, which may be newer than the package.
    sys.path[:0] = [os.path.dirname(os.path.abspath(given.script)), os.getcwd()]
    sys.argv = [given.script, *given.arguments]
    # Many runners import the provider for AWS whichever is chosen, and it will not load without these.
    if any(word in ("deskd", "--provider_name=deskd") for word in given.arguments):
        for name, value in {
            "AWS_REGION": "us-east-1",
            "AWS_SUBNET_ID": "none",
            "AWS_SECURITY_GROUP_ID": "none",
        }.items():
            os.environ.setdefault(name, value)
    _install({"network": given.network, "ttl": given.ttl, "record": given.record})
    _allow_provider()
    runpy.run_path(given.script, run_name="__main__")
