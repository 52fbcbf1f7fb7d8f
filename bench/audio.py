"""read_audio against other decoders, in one process, from files in the page cache."""

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import av
import numpy as np
import soundfile

import fastfeat
from bench import inputs
from bench.measure import Row, race

_NS_A_FRAME = 1e9 / 100  # For a time in seconds and audio of one second.


def _write_wav(path: Path, seconds: float) -> Path:
    soundfile.write(path, inputs.speech(seconds), inputs.RATE)
    return path


def _write_flac(wav: Path) -> Path:
    """With the reference encoder's defaults, as LibriSpeech was."""
    subprocess.run(["flac", "--silent", "--force", wav], check=True)
    return wav.with_suffix(".flac")


def _whole(work: str, path: Path, seconds: float) -> Row:
    times = race(
        {
            "ours": lambda: fastfeat.read_audio(path),
            "theirs": lambda: soundfile.read(path, dtype="int16"),
        }
    )
    ours, theirs = (times[name] * _NS_A_FRAME / seconds for name in ("ours", "theirs"))
    return Row(f"read_audio, {work}, {seconds:g} s", ours, "ns/frame", "soundfile", theirs)


def _five_seconds(work: str, path: Path, minutes: float) -> Row:
    offsets = [round(share * (60 * minutes - 5)) for share in (0.13, 0.5, 0.97)]

    def ours() -> None:
        for offset in offsets:
            fastfeat.read_audio(path, offset=offset, duration=5)

    def theirs() -> None:
        for offset in offsets:
            soundfile.read(path, 5 * inputs.RATE, offset * inputs.RATE, dtype="int16")

    times = race({"ours": ours, "theirs": theirs})
    each = {name: time * 1e3 / len(offsets) for name, time in times.items()}
    work = f"read_audio, 5 s of a {minutes:g}-minute {work}"
    return Row(work, each["ours"], "ms", "soundfile", each["theirs"])


def _shorten(path: Path, seconds: float) -> Row:
    # No package has an encoder.
    sys.path.append(str(Path(__file__).parents[1] / "tests"))
    from support.shorten_encoder import encode_shorten

    path.write_bytes(encode_shorten(inputs.speech(seconds)[None], block_size=256))

    def with_ffmpeg() -> np.ndarray:
        with av.open(path) as file:
            return np.concatenate([frame.to_ndarray()[0] for frame in file.decode(audio=0)])

    times = race({"ours": lambda: fastfeat.read_audio(path), "theirs": with_ffmpeg})
    ours, theirs = (times[name] * _NS_A_FRAME / seconds for name in ("ours", "theirs"))
    return Row(f"read_audio, shorten SPHERE, {seconds:g} s", ours, "ns/frame", "PyAV", theirs)


def measure(scratch: Path, minutes: float = 30) -> Iterator[Row]:
    for seconds in (12, 2):
        yield _whole("FLAC", _write_flac(_write_wav(scratch / "short.wav", seconds)), seconds)
    yield _whole("WAV", _write_wav(scratch / "short.wav", 12), 12)
    long = _write_wav(scratch / "long.wav", 60 * minutes)
    yield _five_seconds("WAV", long, minutes)
    yield _five_seconds("FLAC", _write_flac(long), minutes)
    yield _shorten(scratch / "short.sph", 20)
