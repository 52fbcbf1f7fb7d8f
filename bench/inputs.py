"""Real speech, and the peers that are not ordinary imports."""

import atexit
import functools
import importlib.util
import shutil
import sys
import tempfile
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
def plain_torchaudio() -> str:
    """Put torchaudio on `sys.path` without its compiled libraries, and return that folder.

    They need CUDA, so the wheel does not import beside a CPU-only torch. torchaudio works without
    them, and its features are plain Python.
    """
    package = importlib.util.find_spec("torchaudio")
    if package is None:
        raise ModuleNotFoundError("torchaudio is not installed.", name="torchaudio")
    folder = tempfile.mkdtemp(prefix="torchaudio-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    compiled = shutil.ignore_patterns("*.so", "*.pyd")
    shutil.copytree(Path(str(package.origin)).parent, Path(folder, "torchaudio"), ignore=compiled)
    sys.path.insert(0, folder)
    return folder


def torchaudio_kaldi() -> Any:
    plain_torchaudio()
    return importlib.import_module("torchaudio.compliance.kaldi")
