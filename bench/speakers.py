"""align on one long MP3 file, with one speaker and with twelve: it is decoded once either way."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import soundfile

import fastfeat
from bench.measure import FASTFEAT, Row, race_processes, run
from fastfeat.align.outputs.tiers import Tier, long_textgrid

TINY = Path(__file__).parents[1] / "tests/data/tiny"
DICTIONARY = "so s ow\nno n ow\nsin s ih n\n"
RATE = 48_000


def measure(scratch: Path, minutes: int = 10) -> Iterator[Row]:
    clip = fastfeat.read_audio(TINY / "audio/f2/01.flac")
    samples = fastfeat.resample(clip.samples, clip.sample_rate, RATE) / 32768
    seconds, text = len(samples) / RATE, (TINY / "audio/f2/01.txt").read_text().strip()
    turns = [(text, n * seconds, (n + 1) * seconds) for n in range(int(60 * minutes / seconds))]
    soundfile.write(audio := scratch / "talk.mp3", np.tile(samples, len(turns) + 1), RATE)
    (dictionary := scratch / "words.dict").write_text(DICTIONARY)
    runs = {}
    for count in (1, 12):
        tiers = [Tier(f"speaker {n}", "words", "", turns[n::count]) for n in range(count)]
        (grid := scratch / f"{count}.TextGrid").write_text(long_textgrid(60 * minutes, tiers))
        flags = ["--nj=1", "--transcript", grid, "--mfcc-config", TINY / "mfcc.conf"]
        paths = [audio, dictionary, TINY / "model", scratch / f"out{count}"]
        runs[str(count)] = partial(run, [*FASTFEAT, "align", *flags, *paths])
    used = race_processes(runs, rounds=3)
    note = f"{used['12'].cpu / used['1'].cpu:.2f}x the time for one speaker"
    yield Row(
        f"align, {minutes} minutes of MP3 with 12 speakers", used["12"].cpu, "s CPU", note=note
    )
