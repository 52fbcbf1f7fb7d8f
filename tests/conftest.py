import os
from pathlib import Path

import numpy as np
import pytest
import soundfile
from hypothesis import settings

import fastfeat
from support import LIBRIVOX, SAMPLE, noise, write_files

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def speech():
    return fastfeat.read_audio(SAMPLE).samples


@pytest.fixture(scope="session")
def real_speech():
    return np.concatenate(
        [fastfeat.read_audio(path).samples for path in sorted(LIBRIVOX.glob("*.wav"))]
    )


@pytest.fixture(scope="session")
def shared():
    """The reference data, which is not part of the project."""
    if not (folder := os.environ.get("FASTFEAT_SHARED")):
        pytest.skip("FASTFEAT_SHARED does not name the reference data")
    return Path(folder).absolute()


@pytest.fixture
def here(tmp_path, monkeypatch):
    """An empty folder, made the current one."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def corpus(here):
    """A data directory of 40 short utterances by 4 speakers, with relative paths."""
    keys = [f"s{number // 10}-{number:02}" for number in range(40)]
    (here / "audio").mkdir()
    for number, key in enumerate(keys):
        soundfile.write(here / "audio" / f"{key}.wav", noise(3000 + 97 * number, number), 16000)
    write_files(here / "conf", **{"mfcc.conf": "--use-energy=false\n", "fbank.conf": ""})
    return write_files(
        here / "train",
        wav="".join(f"{key} audio/{key}.wav\n" for key in keys),
        utt2spk="".join(f"{key} {key[:2]}\n" for key in keys),
        text="".join(f"{key} some words\n" for key in keys),
    )
