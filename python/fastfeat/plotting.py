"""A picture of one utterance's features, and perhaps of its alignment."""

import os
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastfeat._base import files
from fastfeat._base.declared import require
from fastfeat._base.errors import InputError, OptionError, did_you_mean, missing_extra
from fastfeat._base.pickling import public
from fastfeat._base.textfile import StrPath, encode, fields, file_lines
from fastfeat.corpus.extract import INDEXES
from fastfeat.datadir import layout
from fastfeat.io.tables.entries import read_object
from fastfeat.io.tables.lookup import open_table
from fastfeat.io.tables.reader import read_table
from fastfeat.io.tables.specifiers import is_table
from fastfeat.postprocess.matrices import as_matrix

Spans = list[tuple[str, float, float]]

_MOST_COLUMNS = 8000


def _load_npy(path: StrPath) -> Any:
    with files.blaming(Path(path)):
        try:
            return np.load(path)
        except (ValueError, EOFError) as error:
            raise InputError(f"{path} is not a readable .npy file: {error}") from None


def _choose(keys: Any, key: str | None, source: object) -> str:
    key = key or next(iter(keys), "")
    if key not in keys:
        raise InputError(f"{source} has no utterance {key}.{did_you_mean(key, keys, quote='')}")
    return key


def _find(source: StrPath, key: str | None) -> tuple[str, Any]:
    if isinstance(source, str) and is_table(source):
        if key is None:
            with read_table(source, kind="matrix") as entries:
                if first := next(entries, None):
                    return first
        with open_table(source, kind="matrix") as table:
            return (key := _choose(table, key, source)), table[key]
    if os.fspath(source).endswith(".npy"):
        return key or Path(source).stem, _load_npy(source)
    folder = layout.existing_folder(source)
    npy = (folder / INDEXES["npy"]).is_file()
    index = layout.read_table_file(folder / INDEXES["npy" if npy else "ark"])
    key = _choose(index, key, folder)
    return key, _load_npy(index[key]) if npy else read_object(index[key], "matrix")


def _read_ctm(path: Path, key: str) -> Spans:
    spans = []
    for number, line in file_lines(path):
        if (words := fields(line))[0] == key:
            try:
                spans.append((words[4], float(words[2]), float(words[2]) + float(words[3])))
            except (IndexError, ValueError):
                raise InputError(f"{path}:{number}: this is not a line of a CTM file.") from None
    return spans


def _printable(text: str) -> str:
    return encode(text).decode(errors="replace")


def _draw_tier(axes: Any, name: str, spans: Spans, picture: Any) -> None:
    is_words = name == "words"
    edges = sorted({time for _, *times in spans for time in times})
    axes.vlines(edges, 0, 1, color="black", linewidth=0.6)
    style = {"linewidth": 1.2} if is_words else {"linewidth": 0.5, "linestyle": ":"}
    picture.vlines(edges, *picture.get_ylim(), color="white", **style)
    for label, start, end in spans:
        look = {"size": 10} if is_words else {"size": 7, "rotation": 90}
        axes.text(
            (start + end) / 2,
            0.5,
            _printable(label),
            ha="center",
            va="center",
            parse_math=False,
            **look,
        )
    axes.set(ylim=(0, 1), yticks=[])
    axes.set_ylabel(name, rotation=0, ha="right", va="center")


@public
def plot(
    features: StrPath | ArrayLike,
    png: StrPath,
    *,
    utterance: str | None = None,
    alignment: StrPath | None = None,
    frame_shift: float | None = None,
) -> str:
    """Draw an utterance's features into a PNG file, and return its id.

    `features` is a data directory, an rspecifier, a .npy file or a matrix; `utterance` defaults
    to the first. `alignment` is an output folder of `align_data_dir`, whose word and phone
    boundaries are then drawn too. `frame_shift` is in milliseconds. Needs the extra `plot`.
    """
    try:
        from matplotlib.figure import Figure
        from matplotlib.ticker import MaxNLocator
    except ImportError:
        raise missing_extra("Plotting", "matplotlib", "plot") from None
    if Path(png).suffix.lower() != ".png":
        raise OptionError(f"The picture's name must end in .png, unlike {png}.")
    key, values = utterance or "", features
    if isinstance(features, str | os.PathLike):
        key, values = _find(features, utterance)
        frame_shift = frame_shift or layout.read_frame_shift(Path(features))
    matrix, shift = as_matrix(values), frame_shift or 10.0  # type: ignore[arg-type]
    require(shift > 0, "frame_shift", shift, "positive")
    if not np.isfinite(matrix).any():
        raise InputError(f"The utterance {key} has no frames to draw.")
    tiers = (
        {n: _read_ctm(Path(alignment, f"{n}.ctm"), key) for n in ("words", "phones")}
        if alignment
        else {}
    )
    if tiers and not tiers["phones"]:
        raise InputError(f"{alignment} has no alignment of {key}; its failed.txt may say why.")

    seconds = len(matrix) * shift / 1000
    figure = Figure((min(max(3 * seconds, 9), 40), 4 + 0.6 * len(tiers)), 120, layout="constrained")
    rows = figure.subplots(
        1 + len(tiers), sharex=True, squeeze=False, height_ratios=[6] + [1] * len(tiers)
    )
    picture, *below = rows[:, 0]
    shown = matrix[:: len(matrix) // _MOST_COLUMNS + 1]
    low, high = np.percentile(shown[np.isfinite(shown)], [0.5, 99.5])
    extent = (0, seconds, -0.5, matrix.shape[1] - 0.5)
    image = picture.imshow(
        shown.T, "magma", aspect="auto", origin="lower", extent=extent, vmin=low, vmax=high,
        interpolation="nearest",
    )  # fmt: skip
    picture.set_title(_printable(key), parse_math=False)
    picture.set_ylabel("Feature dimension")
    picture.yaxis.set_major_locator(MaxNLocator(integer=True))
    figure.colorbar(image, ax=picture, label="Value", pad=0.01)
    for axes, (name, spans) in zip(below, tiers.items(), strict=True):
        _draw_tier(axes, name, spans, picture)
    rows[-1, 0].set(xlabel="Time (s)", xlim=(0, seconds))
    with files.Transaction(under_lock=False) as transaction, transaction.open(Path(png)) as file:
        figure.savefig(file, format="png")
    return key
