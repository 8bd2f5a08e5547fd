"""Writes the rows as results.md, results.json and chart.png."""

import json
import platform
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ._harness import Options, Row, format_seconds
from ._libraries import OURS, PEERS

COLOURS = {name: f"C{index}" for index, name in enumerate([OURS, *PEERS])}


def write_report(folder: Path, device: str, options: Options, rows: list[Row]) -> None:
    """Write all three files. The chart needs matplotlib."""
    versions = {"python": platform.python_version()}
    for package in ("cltensor", "numpy", "numexpr", "cupy-cuda12x", "cupy-cuda13x", "torch", "jax"):
        with suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    record = {"device": device, "versions": versions, "options": asdict(options)}
    text = json.dumps(record | {"rows": [asdict(row) for row in rows]}, indent=1)
    (folder / "results.json").write_text(text + "\n", encoding="utf-8")

    lines = [f"# {device}", "", ", ".join(" ".join(pair) for pair in versions.items())]
    for suite, members in group(rows, lambda row: row.suite).items():
        lines += ["", f"## {suite}", "", *table(members)]
    (folder / "results.md").write_text("\n".join(lines) + "\n", encoding="utf-8")

    panels = group([row for row in rows if row.chart and row.seconds], lambda row: row.chart)
    if panels and find_spec("matplotlib"):
        draw_chart(folder / "chart.png", device, panels)


def group(rows: list[Row], key: Callable[[Row], str]) -> dict[str, list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[key(row)].append(row)
    return groups


def timed(rows: list[Row]) -> list[str]:
    """The libraries that have a time in any of `rows`."""
    return list(dict.fromkeys(name for row in rows for name in row.seconds))


def table(rows: list[Row]) -> list[str]:
    names = timed(rows)
    cells = [["case", *names, "remarks"], ["---", *["---:"] * len(names), "---"]]
    for row in rows:
        times = [format_seconds(row.seconds[name]) if name in row.seconds else "" for name in names]
        cells.append([row.name, *times, "; ".join(row.remarks())])
    return ["| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in cells]


def draw_chart(path: Path, device: str, panels: dict[str, list[Row]]) -> None:
    from matplotlib.figure import Figure

    # Each panel of cases takes a whole line; the curves share the last.
    curves = [title for title, rows in panels.items() if rows[0].size]
    cases = [title for title in panels if title not in curves]
    mosaic: Any = [[title] * max(len(curves), 1) for title in cases] + [curves] * bool(curves)
    heights = [1 + 0.28 * len(panels[title]) for title in cases] + [3.2] * bool(curves)
    figure = Figure(figsize=(11, sum(heights) + 0.8), layout="constrained")
    handles: dict[object, Any] = {}
    for title, axes in figure.subplot_mosaic(mosaic, height_ratios=heights).items():
        (draw_curves if title in curves else draw_cases)(axes, panels[str(title)])
        axes.set_title(str(title), loc="left")
        axes.grid(alpha=0.3)
        handles |= {line.get_label(): line for line in axes.get_lines()}
    figure.suptitle(device, parse_math=False)
    figure.legend(handles=handles.values(), loc="outside lower center", ncols=7, frameon=False)
    figure.savefig(path, dpi=110)


def style(name: str) -> dict[str, Any]:
    ours = {"marker": "D", "zorder": 3} if name == OURS else {"marker": "o", "alpha": 0.8}
    return {"label": name, "color": COLOURS.get(name, "grey"), **ours}


def draw_cases(axes: Any, rows: list[Row]) -> None:
    for name in timed(rows):
        places = [place for place, row in enumerate(rows) if name in row.seconds]
        times = [rows[place].seconds[name] * 1e6 for place in places]
        axes.semilogx(times, places, linestyle="", **style(name))
    axes.set_yticks(range(len(rows)), [row.name for row in rows])
    axes.set(xlabel="µs a call (further left is faster)", ylim=(len(rows) - 0.5, -0.5))


def draw_curves(axes: Any, rows: list[Row]) -> None:
    for name in timed(rows):
        points = [(row.size, row.seconds[name] * 1e6) for row in rows if name in row.seconds]
        axes.loglog(*zip(*points, strict=True), markersize=4, **style(name))
    axes.set(xlabel="elements", ylabel="µs a call")
