"""Praat TextGrids, through praatio."""

from pathlib import Path
from typing import Any

from fastfeat._base.errors import missing_extra
from fastfeat._base.textfile import encode
from fastfeat.align.intervals import Alignment


def require_praatio() -> Any:
    try:
        from praatio import textgrid
    except ImportError:
        raise missing_extra("Writing TextGrids", "praatio", "textgrid") from None
    return textgrid


def write_textgrid(path: Path, utterances: list[tuple[float, Alignment]], duration: float) -> None:
    """`utterances` have their start in the recording. Those that overlap get further tiers."""
    textgrid = require_praatio()
    layers: list[dict[str, list[tuple[float, float, str]]]] = []
    for start, alignment in sorted(utterances, key=lambda each: each[0]):
        free = (each for each in layers if each["phones"][-1][1] <= round(start, 6))
        if (layer := next(free, None)) is None:
            layer = {"words": [], "phones": []}
            layers.append(layer)
        for name, tier in layer.items():
            tier += [
                (round(start + a, 6), round(start + b, 6), encode(label).decode(errors="replace"))
                for label, a, b in getattr(alignment, name)
            ]
    end = max(duration, *(layer["phones"][-1][1] for layer in layers))
    grid = textgrid.Textgrid(0, end)
    for number, layer in enumerate(layers, 1):
        for name, tier in layer.items():
            grid.addTier(
                textgrid.IntervalTier(f"{name} {number}" if number > 1 else name, tier, 0, end)
            )
    grid.save(str(path), format="long_textgrid", includeBlankSpaces=True)
