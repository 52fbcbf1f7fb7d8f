"""Puts a run's figures into the docs."""

import re
from pathlib import Path

from bench.measure import Row

DOCS = Path(__file__).parents[1] / "docs"


def replace_figures(page: str, text: str) -> None:
    path, marked = DOCS / page, r"(?s)(<!-- measured -->\n).*(<!-- /measured -->)"
    path.write_text(re.sub(marked, lambda found: f"{found[1]}{text}\n{found[2]}", path.read_text()))


def draw_chart(rows: list[Row]) -> None:
    from matplotlib.figure import Figure

    shown = [row for row in rows if row.ratio and not row.peer.startswith(("one ", "fastfeat"))]
    figure = Figure((9, 1 + 0.27 * len(shown)), 100, layout="constrained")
    axes = figure.subplots()
    bars = axes.barh([f"{row.work} / {row.peer}" for row in shown], [row.ratio for row in shown])
    axes.bar_label(bars, [f"{row.ratio:.1f}x" for row in shown], padding=3)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.margins(x=0.12, y=0.01)
    axes.invert_yaxis()
    axes.set_xlabel("The peer's time, divided by fastfeat's")
    figure.savefig(DOCS / "benchmarks.png")
