"""A persistent aligner widens its beam, and copes with gaps in long recordings and transcripts."""

import functools
import itertools
import subprocess
import sys

import numpy as np
import pytest

import fastfeat
from fastfeat import InputError
from fastfeat.align.engine.forced import ForcedAligner, Speech
from fastfeat.align.engine.long.anchors import Anchor, longest_rising
from fastfeat.align.engine.search import SearchOptions
from fastfeat.align.models.model_dir import read_model_dir
from fastfeat.lexicon.lang import Lang
from support import DATA, lines

TINY = DATA / "tiny"
LANG = Lang(TINY / "lang")


@functools.cache
def aligner(persistent=True):
    return ForcedAligner(
        read_model_dir(TINY / "model"), LANG, SearchOptions(), persistent=persistent
    )


@functools.cache
def sentences():
    mfcc, paths = fastfeat.Mfcc.from_config(TINY / "mfcc.conf"), sorted(TINY.glob("audio/*/*.flac"))
    features = [mfcc(fastfeat.read_audio(path).samples) for path in paths]
    stats = fastfeat.cmvn_stats(np.concatenate(features))
    words = [LANG.to_ids(lines(path.with_suffix(".txt"))[0].split())[0] for path in paths]
    return [Speech(*each, stats) for each in zip(features, words, strict=True)]


def starts(placement):
    bounds = placement.path.bounds
    return np.array([bounds[first] if first < end else np.nan for first, end in placement.spans])


def align_joined(parts):
    """Returns the placement, and each word's distance in frames from its place in its sentence."""
    wanted, frames = [], 0
    for part in parts:
        if len(part.features) and part.words:
            wanted += list(frames + starts(aligner().align(part)))
        else:
            wanted += [np.nan] * len(part.words)
        frames += len(part.features)
    words = [word for part in parts for word in part.words]
    joined = Speech(np.concatenate([part.features for part in parts]), words, parts[0].stats)
    placement = aligner().align(joined)
    assert (placement.path.bounds[0], placement.path.bounds[-1]) == (0, frames)
    assert len(placement.path.ids) == frames
    return placement, abs(starts(placement) - wanted)


def shuffled(count):
    return [sentences()[at] for at in np.random.default_rng(0).integers(0, 4, count)]


def test_a_long_recording_is_aligned_as_its_sentences_are():
    placement, errors = align_joined(shuffled(80))
    assert errors.max() <= 3
    assert not placement.untranscribed
    assert (1, 1) not in itertools.pairwise(placement.path.phones)  # A pause is one phone.


def test_speech_without_text_and_a_long_pause_harm_no_other_words():
    parts = shuffled(80)
    for at in (0, 20, 21, 22, 23, 50, 79):
        parts[at] = Speech(parts[at].features[::-1], [], parts[at].stats)  # Unlike any words.
    parts.insert(60, parts[0]._replace(features=np.tile(parts[1].features[-5:], (1200, 1))))
    placement, errors = align_joined(parts)
    assert (~(errors <= 3)).sum() <= 8
    untranscribed = sum(len(parts[at].features) for at in (0, 20, 21, 22, 23, 50, 80))
    assert 0.5 < sum(map(len, placement.untranscribed)) / untranscribed < 1.1


def test_text_without_speech_is_left_out():
    parts = shuffled(160)
    for at in (*range(4), *range(40, 120), *range(156, 160)):
        parts[at] = parts[at]._replace(features=parts[at].features[:0])
    placement, errors = align_joined(parts)
    unspoken = sum(len(part.words) for part in parts if not len(part.features))
    assert np.isnan(starts(placement)).sum() == unspoken
    assert (errors <= 3).sum() >= len(errors) - unspoken - 12


def test_anchors_out_of_turn_are_dropped():
    anchors = [Anchor(frame, word) for frame, word in enumerate([5, 90, 10, 20, 3, 30])]
    assert [anchor.word for anchor in longest_rising(anchors)] == [5, 10, 20, 30]


def test_the_beam_widens_until_a_path_is_found():
    crowded = sentences()[0]._replace(words=sentences()[0].words * 3)
    with pytest.raises(InputError, match="beam of 40"):
        aligner(persistent=False).align(crowded)
    assert aligner().align(crowded).path.retried
    with pytest.raises(InputError, match="any beam"):
        aligner().align(crowded._replace(words=crowded.words * 10))


def test_the_likelihood_is_that_of_the_frames_alone():
    speech, acoustics = sentences()[0], aligner().acoustics
    path, (transitions, mixtures) = aligner().align(speech).path, acoustics.gmm
    frames = acoustics.front_end(speech.features, speech.stats)
    gaussians = np.hstack([frames, frames**2]) @ mixtures.coefficients.T + mixtures.constants
    scores = np.logaddexp.reduceat(gaussians, mixtures.first_gaussians[:-1], axis=1)
    wanted = scores[np.arange(len(frames)), transitions.by_id.pdf[path.ids]].sum()
    assert path.log_likelihood == pytest.approx(wanted, rel=1e-5)


def test_signals_are_handled_during_a_search_that_would_take_minutes():
    code = f"""
import numpy as np, os, signal, fastfeat
aligner = fastfeat.Aligner({str(TINY / "model")!r}, {str(TINY / "lang")!r}, beam=1e30)
features = np.zeros((1_000_000, 8), np.float32)
def interrupt(number, frame):
    if frame.f_back and frame.f_back.f_code.co_name == "best_paths":
        os._exit(7)
signal.signal(signal.SIGVTALRM, interrupt)
signal.setitimer(signal.ITIMER_VIRTUAL, 0.1, 0.1)
aligner(features, ["yes"] * 5_000)
"""
    assert subprocess.run([sys.executable, "-c", code], timeout=60).returncode == 7
