"""plot."""

from typing import Annotated

import fastfeat
from fastfeat.cli.command import script
from fastfeat.cli.console import Console


@script()
def plot(
    console: Console,
    features: str,
    png: str,
    *,
    utterance: Annotated[str, "The utterance or recording to draw. Default: the first."] = "",
    alignment: Annotated[str, "A file or folder that align wrote, to draw with it."] = "",
    start: Annotated[float, "Where the picture starts, in seconds."] = 0.0,
    end: Annotated[float | None, "Where it ends. Default: at the end."] = None,
    frame_shift: Annotated[
        float | None, "Milliseconds between frames. Default: the data directory's, or 10."
    ] = None,
    pitch: Annotated[
        str, "Draw pitch: a data directory with audio, or a table of NCCF and Hz."
    ] = "",
    vad: Annotated[str, "Mark voiced frames: a data directory, or a table of decisions."] = "",
    allow_pipes: Annotated[bool, "Run the shell commands that an scp file holds."] = False,
) -> None:
    """Draw an utterance's features or spectrogram, and its alignment.

    FEATURES is a data directory, an rspecifier or a .npy file; or audio; or a file or folder that
    align wrote, which is drawn over its audio.
    """
    key = fastfeat.plot(
        features,
        png,
        utterance=utterance or None,
        alignment=alignment or None,
        start=start,
        end=end,
        frame_shift=frame_shift,
        pitch=pitch or None,
        vad=vad or None,
        allow_pipes=allow_pipes,
    )
    console.say(f"Drew {key} in {png}.")
