"""Draws features, and what is known of the same stretch of time, with matplotlib."""

from typing import Any, NamedTuple

import numpy as np

from fastfeat._base.errors import missing_extra
from fastfeat._base.textfile import encode
from fastfeat.align.results import Interval
from fastfeat.plotting.finding import Track

_MOST_COLUMNS, _MOST_LABELS = 8000, 400
_PITCH_COLOUR, _VOICED_COLOUR = (0, 1, 1), (0, 1, 0)


class Scene(NamedTuple):
    title: str
    features: Track
    tiers: dict[str, list[Interval]]
    pitch: Track | None
    vad: Track | None

    def cut(self, start: float, end: float) -> "Scene":
        tiers = {
            name: [
                Interval(text, max(a, start), min(b, end))
                for text, a, b in own
                if start < b and a < end
            ]
            for name, own in self.tiers.items()
        }
        pitch, vad = (track and track.cut(start, end) for track in (self.pitch, self.vad))
        return Scene(self.title, self.features.cut(start, end), tiers, pitch, vad)


def draw(scene: Scene) -> Any:
    """A matplotlib Figure."""
    try:
        from matplotlib.figure import Figure
    except ImportError:
        raise missing_extra("Plotting", "matplotlib", "plot") from None
    start, seconds, tiers = scene.features.start, scene.features.seconds, scene.tiers
    figure = Figure((min(max(3 * seconds, 9), 40), 4 + 0.6 * len(tiers)), 120, layout="constrained")
    rows = figure.subplots(
        1 + len(tiers), sharex=True, squeeze=False, height_ratios=[6] + [1] * len(tiers)
    )
    picture, *below = rows[:, 0]
    picture.set_title(_printable(scene.title), parse_math=False)
    figure.colorbar(_draw_features(picture, scene.features), ax=picture, label="Value", pad=0.01)
    if scene.vad:
        _draw_vad(picture, scene.vad)
    if scene.pitch:
        _draw_pitch(picture.twinx(), scene.pitch)
    for axes, (name, intervals) in zip(below, tiers.items(), strict=True):
        _draw_tier(axes, name, intervals, picture)
    rows[-1, 0].set(xlabel="Time (s)", xlim=(start, start + seconds))
    return figure


def _printable(text: str) -> str:
    return encode(text).decode(errors="replace")


def _stride(track: Track) -> int:
    return len(track.values) // _MOST_COLUMNS + 1


def _draw_features(axes: Any, features: Track) -> Any:
    shown = features.values[:: _stride(features)]
    low, high = np.percentile(shown[np.isfinite(shown)], [0.5, 99.5])
    extent = (features.start, features.start + features.seconds, -0.5, shown.shape[1] - 0.5)
    axes.set_ylabel("Feature dimension")
    axes.locator_params("y", integer=True)
    return axes.imshow(
        shown.T, "magma", aspect="auto", origin="lower", extent=extent, vmin=low, vmax=high,
        interpolation="nearest",
    )  # fmt: skip


def _draw_vad(axes: Any, vad: Track) -> None:
    """A bar along the top where frames are voiced, and a veil over the rest."""
    voiced = vad.values[:: _stride(vad)] != 0
    edges = np.linspace(vad.start, vad.start + vad.seconds, len(voiced) + 1)
    place = {"step": "pre", "transform": axes.get_xaxis_transform(), "linewidth": 0}
    voiced_before = np.insert(voiced, 0, False)
    axes.fill_between(edges, np.where(voiced_before, 0.97, 1), 1, color=_VOICED_COLOUR, **place)
    axes.fill_between(edges, voiced_before, 1, color="white", alpha=0.35, **place)


def _draw_pitch(axes: Any, pitch: Track) -> None:
    """Every frame has a pitch, so a dot fades with its NCCF."""
    frames = np.arange(0, len(pitch.values), _stride(pitch))
    nccf, hertz = pitch.values[frames].T
    colours = np.column_stack([np.tile(_PITCH_COLOUR, (len(frames), 1)), nccf.clip(0.3, 1) ** 2])
    axes.scatter(pitch.start + (frames + 0.5) * pitch.shift, hertz, s=12, c=colours, linewidths=0)
    axes.set(ylabel="Pitch (Hz)", ylim=(0, 1.1 * hertz.max(initial=400)))


def _draw_tier(axes: Any, name: str, intervals: list[Interval], picture: Any) -> None:
    is_words = "phones" not in name
    edges = sorted({time for each in intervals for time in (each.start, each.end)})
    axes.vlines(edges, 0, 1, color="black", linewidth=0.6)
    style = {"linewidth": 1.2} if is_words else {"linewidth": 0.5, "linestyle": ":"}
    if len(intervals) > _MOST_LABELS:
        intervals, edges = [], []  # They would hide each other and the picture.
    picture.vlines(edges, *picture.get_ylim(), color="white", **style)
    for label, start, end in intervals:
        look = {"size": 10} if is_words else {"size": 7, "rotation": 90}
        axes.text(
            (start + end) / 2,
            0.5,
            _printable(label),
            ha="center",
            va="center",
            parse_math=False,
            clip_on=True,
            **look,
        )
    axes.set(ylim=(0, 1), yticks=[])
    axes.set_ylabel(_printable(name), parse_math=False, rotation=0, ha="right", va="center")
