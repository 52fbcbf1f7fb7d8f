"""What the tests share."""

import itertools
import os
import subprocess
import sys
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parents[2]
DATA = ROOT / "tests" / "data"
SAMPLE = ROOT / "examples" / "speech.wav"
LIBRIVOX = Path("/usr/share/pocketsphinx/test/data/librivox")
FASTFEAT = [sys.executable, "-m", "fastfeat"]


def cli(*words, status=0, **keywords):
    """Run the fastfeat command, and check its exit status."""
    done = subprocess.run([*FASTFEAT, *map(str, words)], capture_output=True, **keywords)
    done.stderr = done.stderr.decode(errors="replace")
    assert "Traceback" not in done.stderr
    assert done.returncode == status, done.stderr
    return done


def shell(command, **keywords):
    done = subprocess.run(
        ["bash", "-eo", "pipefail", "-c", command], capture_output=True, **keywords
    )
    assert done.returncode == 0, done.stderr.decode(errors="replace")[-3000:]
    return done.stdout


def flags(options):
    return [f"--{name.replace('_', '-')}={str(value).lower()}" for name, value in options.items()]


def noise(size, seed=0, dtype=np.int16):
    return np.random.default_rng(seed).normal(0, 3000, size).astype(dtype)


def assert_same_bits(got, wanted, context=None):
    assert (got.shape, got.dtype) == (wanted.shape, wanted.dtype), context
    assert got.tobytes() == wanted.tobytes(), context


def assert_near_kaldi(got, wanted, context=None):
    assert got.shape == wanted.shape, context
    errors = abs(got - wanted)
    assert errors.mean() <= 3e-4, context
    assert np.quantile(errors, 0.999) <= 1e-2, context
    assert errors.max() <= 0.1, context


def write_files(folder, **files):
    """`wav` and `feats` stand for wav.scp and feats.scp."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        path = folder / (f"{name}.scp" if name in ("wav", "feats", "cmvn") else name)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


def lines(path):
    return Path(path).read_text(encoding="utf-8").splitlines()


def editing(path):
    """A `progress` function that saves the file anew, as an editor would."""
    times = itertools.count(1)
    return lambda _: os.utime(path, (next(times),) * 2)
