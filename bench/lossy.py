"""MP3, Opus, Vorbis and AAC, encoded as large corpora are: reading and seeking."""

import contextlib
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import av
import numpy as np
import soundfile
import soxr
import sphn

import fastfeat
from bench import inputs
from bench.measure import Row

ENCODINGS = {
    "MP3, 48 kHz (Common Voice)": ("mp3", "-ar 48000 -b:a 64k"),
    "MP3, 32 kHz (Common Voice)": ("mp3", "-ar 32000 -b:a 48k"),
    "MP3, 24 kHz (Emilia)": ("mp3", "-ar 24000 -b:a 64k"),
    "MP3, 44.1 kHz stereo": ("mp3", "-ar 44100 -ac 2 -b:a 128k"),
    "Opus, 16 kHz (GigaSpeech)": ("opus", "-c:a libopus -b:a 32k"),
    "Opus in WebM, 48 kHz stereo": ("webm", "-ar 48000 -ac 2 -c:a libopus -b:a 128k"),
    "Vorbis (VoxPopuli)": ("ogg", "-c:a libvorbis"),
    "AAC in M4A (VoxCeleb)": ("m4a", "-c:a aac -b:a 64k"),
}
# With the encoders' quickest settings.
LONG_ENCODINGS = {
    "MP3": ("mp3", "-ar 24000 -b:a 64k -compression_level 9"),
    "Opus": ("opus", "-c:a libopus -b:a 32k -compression_level 0"),
    "WebM": ("webm", "-ar 48000 -c:a libopus -b:a 64k -compression_level 0"),
    "Vorbis": ("ogg", "-c:a libvorbis"),
    "M4A": ("m4a", "-c:a aac -b:a 64k -aac_coder fast"),
}
CLIP_SECONDS, LONG_MINUTES = 8, 15


def _encode(scratch: Path, seconds: float, suffix: str, flags: str) -> Path:
    source, target = scratch / f"{seconds}.wav", scratch / f"{seconds}.{suffix}"
    if not source.exists():
        soundfile.write(source, inputs.speech(seconds), inputs.RATE)
    subprocess.run(
        ["ffmpeg", "-v", "error", "-y", "-i", source, *flags.split(), target], check=True
    )
    return target


def _by_soundfile(path: Path) -> tuple[np.ndarray, int]:
    samples, rate = soundfile.read(path, dtype="float32", always_2d=True)
    return samples.T, rate


def _by_pyav(path: Path) -> tuple[np.ndarray, int]:
    with av.open(path) as container:
        frames = list(container.decode(audio=0))
    return np.concatenate([frame.to_ndarray() for frame in frames], axis=1), frames[0].sample_rate


def _by_sphn(path: Path) -> tuple[np.ndarray, int]:
    return (sphn.read_opus if path.suffix == ".opus" else sphn.read)(str(path))


def _to_16k_mono(samples: np.ndarray, rate: int) -> np.ndarray:
    mono = samples[0] if len(samples) == 1 else samples.mean(axis=0)
    return mono if rate == inputs.RATE else soxr.resample(mono, rate, inputs.RATE)


def _least_cpu(call: Callable[[], object], rounds: int) -> float:
    times = []
    for _ in range(rounds):
        began = time.process_time()
        call()
        times.append(time.process_time() - began)
    return min(times)


def _read(path: Path, **stretch: float) -> fastfeat.Audio:
    return fastfeat.read_audio(path, sample_rate=inputs.RATE, mono=True, **stretch)


def _against_the_fastest(name: str, path: Path) -> Row:
    peers = {}
    for peer, read in (("soundfile", _by_soundfile), ("PyAV", _by_pyav), ("sphn", _by_sphn)):
        with contextlib.suppress(RuntimeError, ValueError):  # It does not read this format.
            peers[peer] = _least_cpu(lambda read=read: _to_16k_mono(*read(path)), 15)
    best, to_ns = min(peers, key=peers.__getitem__), 1e7 / CLIP_SECONDS
    ours = _least_cpu(lambda: _read(path), 15)
    return Row(f"{name}, to 16 kHz mono", ours * to_ns, "ns/frame", best, peers[best] * to_ns)


def _last_five_seconds(name: str, path: Path) -> Row:
    whole = _least_cpu(lambda: _read(path), 2)
    part = _least_cpu(lambda: _read(path, offset=60 * LONG_MINUTES - 6, duration=5), 7)
    work, note = (
        f"5 s from the end of {LONG_MINUTES} minutes of {name}",
        f"{part / whole:.1%} of it",
    )
    return Row(work, part * 1e3, "ms", "the whole file", whole * 1e3, note)


def measure(scratch: Path) -> Iterator[Row]:
    for name, encoding in ENCODINGS.items():
        yield _against_the_fastest(name, _encode(scratch, CLIP_SECONDS, *encoding))
    long = {name: _encode(scratch, 60 * LONG_MINUTES, *how) for name, how in LONG_ENCODINGS.items()}
    for name, path in long.items():
        yield _last_five_seconds(name, path)
