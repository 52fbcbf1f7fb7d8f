"""80-bin fbank from Python, against the usual peers. kernel.py has the fastest."""

import logging
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

import fastfeat
from bench import inputs
from bench.measure import FASTFEAT, Row, race, race_processes, run

OPTIONS = {"num_mel_bins": 80, "dither": 0}


def _peers(samples: np.ndarray) -> dict[str, Callable[[], object]]:
    import kaldi_native_fbank as knf
    import python_speech_features
    import torch

    floats, options = samples.astype(np.float32), knf.FbankOptions()
    options.mel_opts.num_bins, options.frame_opts.dither = 80, 0
    tensor, listed = torch.from_numpy(floats)[None], floats.tolist()

    def native() -> object:
        online = knf.OnlineFbank(options)
        online.accept_waveform(inputs.RATE, listed)
        return [online.get_frame(frame) for frame in range(online.num_frames_ready)]

    logging.disable(logging.WARNING)
    return {
        "kaldi-native-fbank": native,
        "torchaudio": lambda: inputs.torchaudio_kaldi().fbank(tensor, **OPTIONS),
        "python_speech_features": lambda: python_speech_features.logfbank(samples, nfilt=80),
        "fastfeat.reference": lambda: fastfeat.reference.fbank(samples, **OPTIONS),
    }


def _against_kaldi(scratch: Path) -> Row:
    """Tool against tool, both reading an archive of audio and writing features."""
    with fastfeat.write_table(f"ark:{scratch}/wav.ark") as archive:
        for number in range(120):
            archive[f"u{number}"] = fastfeat.Audio(inputs.speech(30), inputs.RATE)
    tool = ["compute-fbank-feats", "--num-mel-bins=80", "--dither=0"]
    tool += [f"ark:{scratch}/wav.ark", "ark:/dev/null"]
    runs = {"ours": lambda: run([*FASTFEAT, *tool]), "Kaldi": lambda: run(tool)}
    times = race_processes(runs, rounds=3)
    work, note = "compute-fbank-feats, 1 h", "whole processes, with start-up"
    return Row(work, times["ours"].cpu, "s CPU", "Kaldi", times["Kaldi"].cpu, note)


def _against_peers() -> Iterator[Row]:
    samples = inputs.speech(30)
    floats, fbank = samples.astype(np.float32), fastfeat.Fbank(**OPTIONS)
    dithered, peers = fastfeat.Fbank(num_mel_bins=80), _peers(samples)
    ours = {"int16": lambda: fbank(samples), "float32": lambda: fbank(floats)}
    times = race({**ours, "dither": lambda: dithered(samples), **peers}, rounds=25)
    ns = {name: seconds * 1e9 / fbank.num_frames(len(samples)) for name, seconds in times.items()}
    for peer in peers:
        yield Row("fbank, 30 s", ns["int16"], "ns/frame", peer, ns[peer])
    for name, work in (("float32", "from float32"), ("dither", "with dither")):
        note = f"{ns[name] / ns['int16']:.2f}x the time from int16 without dither"
        yield Row(f"fbank, 30 s, {work}", ns[name], "ns/frame", note=note)


def _on_two_threads() -> Row:
    fbank = fastfeat.Fbank(**OPTIONS)
    batch = [inputs.speech(2 + number % 9, number * 7919) for number in range(100)]
    times = race({str(n): lambda n=n: fbank.batch(batch, threads=n) for n in (1, 2)}, rounds=100)
    return Row("batch of 100, two threads", times["2"] * 1e3, "ms", "one thread", times["1"] * 1e3)


def _start_up(scratch: Path) -> Row:
    (scratch / "empty.scp").write_text(f"u {scratch}/wav.ark:3\n")
    tool = [*FASTFEAT, "compute-mfcc-feats", "--min-duration=1", f"scp:{scratch}/empty.scp"]
    times = race_processes(
        {
            "ours": lambda: run([*tool, "ark:/dev/null"]),
            "numpy": lambda: run([FASTFEAT[0], "-c", "import numpy"]),
        },
        rounds=21,
    )
    ours, numpy = times["ours"].wall * 1e3, times["numpy"].wall * 1e3
    work = "compute-mfcc-feats on one file"
    return Row(work, ours, "ms", note=f"{ours - numpy:+.0f} ms against importing numpy alone")


def measure(scratch: Path) -> Iterator[Row]:
    inputs.require_kaldi()
    yield from _against_peers()
    yield _on_two_threads()
    yield _against_kaldi(scratch)
    yield _start_up(scratch)
