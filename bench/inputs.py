"""Real speech, and the peers that are not ordinary imports."""

import functools
import importlib.util
import shutil
import sys
import types
from pathlib import Path
from typing import Any

import numpy as np

import fastfeat

RATE = 16000
LIBRIVOX = Path("/usr/share/pocketsphinx/test/data/librivox")


@functools.cache
def _sentences() -> np.ndarray:
    if not (paths := sorted(LIBRIVOX.glob("*.wav"))):
        raise SystemExit("The benchmarks need Debian's pocketsphinx-testdata.")
    return np.concatenate([fastfeat.read_audio(path).samples for path in paths])


def speech(seconds: float, start: int = 0) -> np.ndarray:
    """int16 at 16 kHz: the LibriVox sentences, over and over."""
    return np.resize(np.roll(_sentences(), -start), round(seconds * RATE))


def require_kaldi() -> None:
    if not shutil.which("gmm-align-compiled"):
        raise SystemExit("The benchmarks need Kaldi's programs on PATH.")


@functools.cache
def torchaudio_kaldi() -> Any:
    """torchaudio does not import beside a CPU-only torch, but this file of it is plain Python."""
    import scipy.fft
    import torch

    def create_dct(n_mfcc: int, n_mels: int, norm: str) -> Any:
        return torch.from_numpy(scipy.fft.dct(np.eye(n_mels), norm=norm)[:, :n_mfcc]).float()

    package = importlib.util.find_spec("torchaudio")
    assert package is not None, "torchaudio is not installed"
    path = Path(str(package.origin)).with_name("compliance") / "kaldi.py"
    spec = importlib.util.spec_from_file_location("torchaudio_kaldi", path)
    module = importlib.util.module_from_spec(spec)
    functional = types.SimpleNamespace(create_dct=create_dct)
    sys.modules["torchaudio"] = types.SimpleNamespace(functional=functional)
    try:
        spec.loader.exec_module(module)
    finally:
        del sys.modules["torchaudio"]
    return module
