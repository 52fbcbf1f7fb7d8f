"""Puts a run's figures into the table of the docs, and from there into the chart and the README."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from bench.measure import hardware, markdown

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
HEADER = ["Part", "Work", "fastfeat", "Peer", "Peer's figure", "Ratio", "Note"]

# The rows that the README repeats, by their work and peer.
HEADLINES = {
    ("fbank, 30 s", "asrfront"): "80-bin fbank in memory",
    ("fbank, 30 s", "torchaudio"): "The same",
    ("make-mfcc, 5 h of WAV", "Kaldi"): "5 hours of WAV files to compressed MFCC",
    ("make-mfcc, 5 h of WAV, dither 0", "Kaldi"): "The same without dither",
    ("make-mfcc, 5 h of FLAC, from paths", "Kaldi"): "5 hours of FLAC files to compressed MFCC",
    ("compute-kaldi-pitch-feats, 1 h", "Kaldi"): "Pitch of an hour",
    ("align, 3 h", "Kaldi"): "Aligning 3 hours with a Kaldi model",
    ("Align 14 minutes of single words", "mfa align"): "Aligning 14 minutes with an MFA model",
    ("Train on 20 minutes, CPU time", "mfa train"): "Training an aligner on 20 minutes",
}

_MARKED = re.compile(r"(<!-- measured -->\n)(.*)(<!-- /measured -->)", re.DOTALL)


class Line(NamedTuple):
    """A row as the table shows it."""

    part: str
    work: str
    ours: str
    peer: str
    theirs: str
    ratio: str
    note: str


def replace_figures(page: Path, text: str) -> None:
    marked = _MARKED.sub(lambda found: f"{found[1]}{text}\n{found[3]}", page.read_text("utf-8"))
    page.write_text(marked, "utf-8")


def _published(heading: str) -> list[Line]:
    """The table as it stands, unless it is from other hardware."""
    first, *rest = _MARKED.search((DOCS / "benchmarks.md").read_text("utf-8"))[2].splitlines()
    rows = [text[2:-2].split(" | ") for text in rest[3:] if first == heading]
    return [Line(*cells) for cells in rows if len(cells) == len(HEADER)]


def publish(part: str, rows: list[list[str]], order: Sequence[str]) -> None:
    heading = f"Hardware: {hardware()}."
    lines = [line for line in _published(heading) if line.part != part] + [Line(*r) for r in rows]
    lines.sort(key=lambda line: order.index(line.part))
    replace_figures(DOCS / "benchmarks.md", f"{heading}\n\n{markdown(HEADER, lines)}")
    replace_figures(ROOT / "README.md", _headlines(lines))
    _draw_chart(lines)


def _headlines(lines: list[Line]) -> str:
    found = {(line.work, line.peer): line for line in lines}
    rows = [
        [label, found[key].ours, f"{found[key].ratio} {found[key].peer}"]
        for key, label in HEADLINES.items()
        if key in found
    ]
    return markdown(["Work", "Time", "Speed"], rows)


def _draw_chart(lines: list[Line]) -> None:
    from matplotlib.figure import Figure

    shown = [line for line in lines if (line.work, line.peer) in HEADLINES]
    figure = Figure((9, 1 + 0.3 * len(shown)), 100, layout="constrained")
    axes = figure.subplots()
    labels = [f"{line.work} / {line.peer}" for line in shown]
    bars = axes.barh(labels, [float(line.ratio.removesuffix("x")) for line in shown])
    axes.bar_label(bars, [line.ratio for line in shown], padding=3)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.margins(x=0.12, y=0.01)
    axes.invert_yaxis()
    axes.set_xlabel("The peer's time, divided by fastfeat's")
    figure.savefig(DOCS / "benchmarks.png")
