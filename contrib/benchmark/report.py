"""Results as a table and as a chart."""

import math
import os
import statistics
from datetime import UTC, datetime
from html import escape
from pathlib import Path

from .results import Result


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}" if value >= 1 else f"{value:.2g}"


def spread(samples: list[float], unit: str) -> str:
    median = f"{figure(statistics.median(samples))} {unit}"
    if min(samples) == max(samples):
        return median
    low, _, high = statistics.quantiles(samples) if len(samples) > 10 else (min(samples), 0.0, max(samples))
    return f"{median} ({figure(low)} to {figure(high)})"


def goal(result: Result) -> str:
    return "none" if result.target is None else f"{'≤' if result.ceiling else '≥'} {result.target:g}x"


def table(results: list[Result]) -> str:
    rows = [["Measure", "deskd", "Baseline", "Which is", "Ratio", "Target", "Verdict"], ["---"] * 7]
    for result in results:
        figures = [spread(result.ours, result.unit), spread(result.baseline, result.unit), result.against]
        verdict = [f"{figure(result.ratio)}x", goal(result), {True: "met", False: "**missed**", None: ""}[result.met]]
        rows.append([result.title, *figures, *verdict])
    widths = [max(len(row[column]) for row in rows) for column in range(len(rows[0]))]
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows)


def describe_host(accel: str, versions: str, boot_seconds: float | None) -> str:
    model = next(line for line in Path("/proc/cpuinfo").read_text().splitlines() if line.startswith("model name"))
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    linux = ".".join(os.uname().release.split(".")[:2])
    return (
        f"Measured on {datetime.now(UTC):%Y-%m-%d} on {os.cpu_count()} cores ({model.partition(':')[2].strip()}) with "
        f"{memory:.0f} GiB, under {'**software emulation**, without KVM' if accel == 'tcg' else 'KVM'}; "
        f"Linux {linux}, {versions}."
        + (f" A cold boot of the same desktop took {boot_seconds:.0f} s." if boot_seconds else "")
    )


def chart(results: list[Result]) -> str:
    """A bar for each measure that is to beat its baseline, on a logarithmic scale, with a tick at its target."""
    shown = [(result, result.target) for result in results if result.target and not result.ceiling]
    left, width, top, step = 330, 420, 44, 28
    bottom = top + step * len(shown)
    most = 1.5 * max(max(result.ratio, target) for result, target in shown)

    def x(ratio: float) -> str:
        return f"{left + width * math.log(max(ratio, 1)) / math.log(most):.1f}"

    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {left + width + 50} {bottom + 30}" role="img"'
        ' font-family="sans-serif" font-size="13" fill="#222">',
        '<rect width="100%" height="100%" fill="#fff"/>',
        '<text x="12" y="24" font-weight="bold">Times better than the baseline. A black tick marks the target.</text>',
    ]
    for mark in (mark for mark in (1, 2, 5, 10, 20, 50, 100, 200, 500) if mark <= most):
        parts.append(f'<path d="M{x(mark)} {top - 6}V{bottom}" stroke="#ddd"/>')
        parts.append(f'<text x="{x(mark)}" y="{bottom + 18}" text-anchor="middle" fill="#666">{mark}x</text>')
    for row, (result, target) in enumerate(shown):
        y = top + step * row
        label = f"{figure(result.ratio)}x{'' if result.met else ', missed'}"
        parts += [
            f'<text x="{left - 10}" y="{y + 14}" text-anchor="end">{escape(result.title.replace("`", ""))}</text>',
            f'<path d="M{left} {y + 9}H{x(result.ratio)}" stroke-width="16"'
            f' stroke="{"#3b7dbf" if result.met else "#d9822b"}"/>',
            f'<path d="M{x(target)} {y - 2}v22" stroke="#000" stroke-width="2"/>',
            f'<text x="{x(max(result.ratio, target))}" dx="6" y="{y + 14}">{label}</text>',
        ]
    return "\n".join([*parts, "</svg>\n"])


def write_table(page: Path, name: str, results: list[Result], host: str) -> None:
    begin, end = (f"<!-- contrib/bench --write-docs: {edge} {name} -->" for edge in ("begin", "end"))
    text = page.read_text()
    before, after = text[: text.index(begin)], text[text.index(end) :]
    page.write_text(f"{before}{begin}\n\n{host}\n\n{table(results)}\n\n{after}")
