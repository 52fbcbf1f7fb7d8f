"""Puts a run's figures into the table of the docs, and from there into the chart and the README."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from bench.measure import hardware, markdown

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
HEADER = ["Part", "Work", "fastfeat", "Peer", "Peer's figure", "Ratio", "Note"]

# The rows that come first, by their part and work. The README repeats those that have a label.
HEADLINES = {
    ("kernel", "fbank, 30 s"): "80-bin fbank in memory",
    ("kernel", "Whisper's log-mel, 30 s"): "",
    ("pitch", "compute-kaldi-pitch-feats, 1 h"): "",
    ("audio", "read_audio, FLAC, 12 s"): "",
    ("lossy", "MP3, 48 kHz (Common Voice), to 16 kHz mono"): "Reading MP3 as 16 kHz mono",
    ("lossy", "Opus, 16 kHz (GigaSpeech), to 16 kHz mono"): "",
    ("lossy", "5 s from the end of 15 minutes of Opus"): "",
    ("corpus", "make-mfcc, 5 h of WAV"): "5 hours of WAV files to compressed MFCC",
    ("corpus", "make-mfcc, 5 h of WAV, dither 0"): "The same without dither",
    ("corpus", "make-mfcc, 5 h of FLAC, from paths"): "",
    (
        "lossy_corpus",
        "extract, 2 h of Common Voice's MP3, to archives",
    ): "Common Voice to fbank",
    ("lossy_corpus", "extract, segments of 1 h of long Opus files, to archives"): "",
    ("loaders", "`librosa.load` and `melspectrogram`, 200 s of 48 kHz MP3"): "",
    ("loaders", "lhotse's cuts, with speed perturbation and `Fbank`, 200 s of 16 kHz FLAC"): (
        "A whole lhotse loader under the hook, with speed perturbation"
    ),
    ("alignment", "align, 3 h"): "Aligning 3 hours with a Kaldi model",
    ("mfa", "Align 13 minutes of an audiobook"): "Aligning 13 minutes of an audiobook",
    ("mfa", "Align 14 minutes of single words"): "Aligning 14 minutes of single words",
    ("mfa", "VoxAngeles: error of words"): "Error of their word boundaries",
    ("mfa", "VoxAngeles: error of phones"): "Error of their phone boundaries",
    ("training", "Train on 18 minutes, CPU time"): "Training an aligner on 18 minutes",
    ("segmentation", "segment: CPU time for each hour"): "",
}

_FOLDED = '<details markdown="1">\n<summary>All other rows</summary>\n\n{}\n\n</details>'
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
    """The tables as they stand, unless they are from other hardware or another version."""
    first, *rest = _MARKED.search((DOCS / "benchmarks.md").read_text("utf-8"))[2].splitlines()
    rows = [text[2:-2].split(" | ") for text in rest if first == heading]
    return [
        Line(*cells)
        for cells in rows
        if len(cells) == len(HEADER) and cells[0] not in ("Part", "---")
    ]


def publish(part: str, rows: list[list[str]], order: Sequence[str]) -> None:
    heading = f"Hardware: {hardware()}."
    lines = [line for line in _published(heading) if line.part != part]
    lines += map(Line._make, rows)
    lines.sort(key=lambda line: order.index(line.part))
    if gone := {key for key in HEADLINES if key[0] == part} - {line[:2] for line in lines}:
        print(f"These headline rows were not measured: {sorted(gone)}")
    first = [line for line in lines if (line.part, line.work) in HEADLINES]
    rest = [line for line in lines if line not in first]
    folded = _FOLDED.format(markdown(HEADER, rest))
    replace_figures(DOCS / "benchmarks.md", f"{heading}\n\n{markdown(HEADER, first)}\n\n{folded}")
    replace_figures(ROOT / "README.md", _for_readme(first))
    _draw_chart(list(filter(_compares_speed, first)))


def _compares_speed(line: Line) -> bool:
    return bool(line.ratio) and "error" not in line.work and line.peer != "the whole file"


def _for_readme(lines: list[Line]) -> str:
    rows = [
        [label, line.ours, line.peer, line.theirs, line.ratio]
        for line in lines
        if (label := HEADLINES[line.part, line.work])
    ]
    return markdown(["Work", "fastfeat", "Peer", "Peer's figure", "Ratio"], rows)


def _draw_chart(shown: list[Line]) -> None:
    from matplotlib.figure import Figure

    figure = Figure((9, 1 + 0.3 * len(shown)), 100, layout="constrained")
    axes = figure.subplots()
    labels = [f"{line.work} / {line.peer}" for line in shown]
    bars = axes.barh(labels, [float(line.ratio.removesuffix("x")) for line in shown])
    axes.bar_label(bars, [line.ratio for line in shown], padding=3)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.margins(x=0.16, y=0.01)
    axes.invert_yaxis()
    axes.set_xlabel("The peer's time, divided by fastfeat's")
    figure.savefig(DOCS / "benchmarks.png")
