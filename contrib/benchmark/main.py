"""The command line."""

import argparse
import importlib.util
import json
import os
import shutil
import sys
import tempfile
import time
import traceback
from collections.abc import Callable
from pathlib import Path

from . import report
from .processes import BenchError, kill_qemus_under, reaping
from .results import Result

REPOSITORY = Path(__file__).resolve().parents[2]
# docs/performance.md has a table for each of these groups.
MAIN_MEASURES = (
    "create",
    "create_without_spare",
    "reset",
    "fork",
    "large_fork",
    "screenshot",
    "transfer",
    "ledger",
    "queue",
    "large_report",
    "many_desktops",
)
TABLES = {
    "browser": (
        "resets",
        "episodes",
        "ready",
        "live_fork",
        "dirty_pause",
        "idle_step",
        "verify",
        "generations",
        "cold_start",
    ),
    "main": MAIN_MEASURES,
    "pausing": ("resume",),
    "recording": ("recording",),
    "network": ("network", "network_cost"),
    "images": ("published", "builds"),
}
MEASURES = [measure for table in TABLES.values() for measure in table]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="contrib/bench",
        description="Measures deskd beside stock libvirt, on the image 'default' and on one with Chromium that it "
        "builds. Needs root and a quiet host.",
        epilog="Exits 0 if it could measure, whether or not the targets were met.",
    )
    parser.add_argument("measures", nargs="*", metavar="MEASURE", help=f"all unless given: {', '.join(MEASURES)}")
    parser.add_argument("--json", action="store_true", help="print JSON, with every sample")
    parser.add_argument("--write-docs", action="store_true", help="rewrite the figures of docs/performance.md")
    parser.add_argument("--repeats", type=int, metavar="N", help="samples of each measure, in place of its own number")
    parser.add_argument("--build", type=Path, default=REPOSITORY / "build", metavar="DIR", help="where deskd is")
    parser.add_argument("--images-dir", type=Path, metavar="DIR", help="the folder 'images' there unless given")
    arguments = parser.parse_args()
    arguments.images_dir = arguments.images_dir or arguments.build / "images"
    for problem, message in (
        (set(arguments.measures) - set(MEASURES), f"the measures are: {', '.join(MEASURES)}"),
        (arguments.repeats is not None and arguments.repeats < 1, "--repeats must be at least 1"),
        (
            arguments.write_docs and tuple(arguments.measures) not in ((), *TABLES.values()),
            "--write-docs rewrites whole tables, so name no measure, or all of one table's in their order",
        ),
        (not (arguments.build / "deskd").exists(), f"{arguments.build} has no deskd; run contrib/quickstart"),
        (not (arguments.images_dir / "default").exists(), f"{arguments.images_dir} has no image 'default'"),
        (os.geteuid() != 0, "it needs root; run it with sudo"),
        (not importlib.util.find_spec("libvirt"), "libvirt is missing; run: apt-get install python3-libvirt"),
    ):
        if problem:
            parser.error(message)
    return arguments


def measure(arguments: argparse.Namespace, folder: Path) -> None:
    # These load libvirt, which --help and the checks above do without.
    from . import copies, episodes, images, inside, large, ledger, network, pausing, recording, scale, starts
    from .setting import Setting
    from .stock import Libvirt, Stock

    measures: dict[str, Callable[[Setting], list[Result]]] = {
        "resets": copies.resets,
        "episodes": episodes.episodes,
        "ready": copies.ready,
        "live_fork": copies.live_fork,
        "dirty_pause": copies.dirty_pause,
        "idle_step": episodes.idle_step,
        "verify": episodes.verify,
        "generations": copies.generations,
        "cold_start": episodes.cold_start,
        "create": starts.create,
        "create_without_spare": starts.create_without_spare,
        "reset": starts.reset,
        "fork": starts.fork,
        "large_fork": large.large_fork,
        "resume": pausing.resume,
        "recording": recording.overhead,
        "screenshot": inside.screenshot,
        "transfer": inside.transfer,
        "network": network.traffic,
        "network_cost": network.cost,
        "published": images.published,
        "builds": images.builds,
        "ledger": ledger.ledger,
        "queue": scale.queue,
        "large_report": scale.large_report,
        "many_desktops": scale.many_desktops,
    }
    images_dir = arguments.images_dir.resolve()
    stock = Stock((images_dir / "default").resolve(), Libvirt(folder / "stock"))
    setting = Setting(arguments.build.resolve(), images_dir, folder, stock, arguments.repeats)
    tables: dict[str, list[Result]] = {}
    for name in arguments.measures or MEASURES:
        started = time.monotonic()
        print(f"Measuring {name}...", end="", file=sys.stderr, flush=True)
        tables.setdefault(next(table for table in TABLES if name in TABLES[table]), []).extend(measures[name](setting))
        print(f" {time.monotonic() - started:.0f} s", file=sys.stderr)

    results = [result for table in tables.values() for result in table]
    host = report.describe_host(stock.manifest["accel"], stock.libvirt.versions(), stock.boot_seconds)
    if arguments.json:
        print(json.dumps({"results": [result.as_json() for result in results], "host": host}, indent=2), flush=True)
    else:
        print(host, report.table(results), sep="\n\n", flush=True)
    if arguments.write_docs:
        page = REPOSITORY / "docs/performance.md"
        for name, table in tables.items():
            report.write_table(page, name, table, host)
        if "browser" in tables:
            page.with_suffix(".svg").write_text(report.chart(tables["browser"]))


def run(arguments: argparse.Namespace) -> int:
    os.environ.setdefault("LIBVIRT_LOG_OUTPUTS", "4:file:/dev/null")
    # On a disk, and short for the sockets' sake.
    folder = Path(tempfile.mkdtemp(prefix="bench-", dir="/var/tmp"))
    try:
        measure(arguments, folder)
        return 0
    except KeyboardInterrupt:
        return 130
    except BenchError as error:
        print(f"\nbench: {error}", file=sys.stderr)
    except Exception:
        traceback.print_exc()
    finally:
        kill_qemus_under(folder)
        shutil.rmtree(folder, ignore_errors=True)
    return 1


def main() -> int:
    arguments = parse_arguments()
    return reaping(lambda: run(arguments))
