"""Real speech against what Kaldi's scripts made of it."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import fastfeat
from support import cli, lines

pytestmark = pytest.mark.oracle


@pytest.fixture
def digits(here, shared):
    source = shared / "digits"
    for path in source.iterdir():
        (here / path.name).symlink_to(path)
    shutil.copytree(source / "data/alignme", "own", copy_function=shutil.copyfile)
    Path("own").chmod(0o755)
    return here


def test_the_feature_steps_reproduce_kaldis_data_directory(digits):
    for command in ("make-mfcc", "fix-data-dir", "make-cmvn", "fix-data-dir", "validate-data-dir"):
        cli(command, "own")
    for wanted in Path("golden/data").iterdir():
        if wanted.is_file() and not wanted.name.startswith(("feats", "cmvn")):
            assert Path("own", wanted.name).read_bytes() == wanted.read_bytes(), wanted.name

    ours, theirs = (dict(fastfeat.read_table(f"scp:{d}/feats.scp")) for d in ("own", "golden/data"))
    assert list(ours) == list(theirs)
    for key, wanted in theirs.items():
        # Compression may round to the next step: at most a 63rd of the column's range.
        assert (abs(ours[key] - wanted) <= np.ptp(wanted, axis=0) / 63 + 1e-2).all(), key
    assert np.concatenate([abs(ours[key] - theirs[key]) for key in ours]).mean() <= 3e-4

    ours, theirs = (dict(fastfeat.read_table(f"scp:{d}/cmvn.scp")) for d in ("own", "golden/data"))
    assert list(ours) == list(theirs)
    for key, wanted in theirs.items():
        np.testing.assert_allclose(ours[key], wanted, rtol=1e-3, atol=1e-3 * wanted[0, -1])


def words_of(ctm):
    found = {}
    for key, _, start, duration, word in map(str.split, lines(ctm)):
        found.setdefault(key, []).append((word, float(start), float(start) + float(duration)))
    return found


def test_word_times_from_the_audio_alone(digits):
    cli("align", "own", "data/lang", "exp/tri1", "out")
    ours, close = words_of("out/words.ctm"), []
    for key, wanted in words_of("golden/tri1/words.ctm").items():
        assert [word for word, *_ in ours[key]] == [word for word, *_ in wanted]
        errors = np.subtract([each[1:] for each in ours[key]], [each[1:] for each in wanted])
        close += list(abs(errors).max(axis=1) < 0.0201)
    assert np.mean(close) >= 0.97
