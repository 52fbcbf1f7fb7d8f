"""The search finds the best path: against brute force, and against Kaldi."""

import itertools
import math
import pickle
import shutil
import subprocess
import sys

import numpy as np
import pytest

import fastfeat
from fastfeat.gmm.model import read_model
from fastfeat.gmm.parser import parse_file
from fastfeat.gmm.tree import LEAF, PDF_CLASS, SPLIT, read_tree
from support import DATA, cli, lines, shell, training

TINY = DATA / "tiny"


def ask(tree, window, pdf_class):
    node = tree.nodes[0]
    while node.kind != LEAF:
        value = pdf_class if node.key == PDF_CLASS else window[node.key]
        node = tree.nodes[node.children[value not in node.values if node.kind == SPLIT else value]]
    return node.values[0]


def phone_sequences(words):
    """Every pronunciation, with and without each silence. Each choice of silence costs log 2."""
    ids = dict(map(str.split, lines(TINY / "lang/words.txt")))
    entries = [
        list(map(int, line.split())) for line in lines(TINY / "lang/phones/align_lexicon.int")
    ]
    slots = [[[], [1]]]
    for word in words:
        slots += [[entry[2:] for entry in entries if entry[0] == int(ids[word])], [[], [1]]]
    chances = {}
    for choice in itertools.product(*slots):
        phones = tuple(itertools.chain(*choice))
        chances[phones] = chances.get(phones, 0) + 0.5 ** (len(words) + 1)
    return chances


def brute_force(features, words):
    """Try every way to share the frames among the states of every phone sequence."""
    transitions, model = parse_file(TINY / "model/final.mdl", read_model)
    tree = parse_file(TINY / "model/tree", read_tree)
    first_ids = dict(zip(transitions.states, transitions.first_ids.tolist(), strict=False))
    gaussians = np.hstack([features, features**2]) @ model.coefficients.T + model.constants
    scores = np.logaddexp.reduceat(gaussians, model.first_gaussians[:-1], axis=1)
    best = (-math.inf, None)
    for phones, chance in phone_sequences(words).items():
        padded, states = (0, *phones, 0), []
        for at, number in itertools.product(range(len(phones)), range(3)):
            pdf = ask(tree, padded[at : at + 3], number)
            states.append((pdf, first_ids[phones[at], number, pdf, pdf]))
        for cuts in (
            itertools.combinations(range(1, len(features)), len(states) - 1) if states else ()
        ):
            score, ids = math.log(chance), []
            for (pdf, loop), (start, end) in zip(
                states, itertools.pairwise((0, *cuts, len(features))), strict=True
            ):
                ids += [loop + 1] + [loop] * (end - start - 1)
                score += 0.1 * scores[start:end, pdf].sum()
            best = max(best, (score + 0.1 * transitions.log_probs[ids].sum(), ids))
    return best


@pytest.mark.parametrize(
    "words", [[], ["oh"], ["yen"], ["no", "oh"], ["<pause>"], ["oh", "oh"]], ids=str
)
@pytest.mark.parametrize("start", [10, 30])
def test_against_brute_force(words, start):
    samples = fastfeat.read_audio(TINY / "audio/m1/00.flac").samples
    everything = fastfeat.Mfcc.from_config(TINY / "mfcc.conf")(samples)
    features, stats = everything[start : start + 14], fastfeat.cmvn_stats(everything)
    aligner = pickle.loads(pickle.dumps(fastfeat.Aligner(TINY / "model", TINY / "lang", beam=1e5)))
    got = aligner.align(features, words, cmvn_stats=stats)
    score, ids = brute_force(
        fastfeat.add_deltas(fastfeat.apply_cmvn(features, stats), order=1), words
    )
    assert got.transition_ids.tolist() == ids
    assert got.score == pytest.approx(score, abs=1e-3)
    assert [word.label for word in got.words] == words
    assert (got.phones[0].start, got.phones[-1].end) == (0, 0.14)


def assert_equals_kaldi(out, kaldi):
    ours = dict(fastfeat.read_table(f"ark:cat {out}/ali.*.gz | gunzip |"))
    theirs = dict(fastfeat.read_table(f"ark:{kaldi}/ali.ark"))
    assert list(ours) == list(theirs)
    assert np.mean(np.concatenate([ours[key] == theirs[key] for key in theirs])) >= 0.998
    scores = [
        [s for _, s in fastfeat.read_table(f"ark:{d}/scores.txt", kind="float")]
        for d in (out, kaldi)
    ]
    np.testing.assert_allclose(*scores, rtol=0, atol=0.02)


@pytest.mark.parametrize("form", ["binary", "text"])
def test_against_kaldis_recorded_alignments(tiny, form):
    if form == "text":
        shutil.copytree("text", "model", dirs_exist_ok=True)
        shutil.copy("lang/L.txt", "lang/L.fst")
    fastfeat.align_data_dir("data", "lang", "model", "out", beam=1e5)
    assert_equals_kaldi("out", tiny)


def test_a_long_utterance_keeps_its_path_while_memory_is_reclaimed(tiny):
    features = fastfeat.open_table("scp:data/feats.scp")["m1-00"]
    aligner, words = fastfeat.Aligner("model", "lang"), lines("audio/m1/00.txt")[0].split()
    once, repeated = aligner(features, words), aligner(np.tile(features, (300, 1)), words * 300)
    shift = 299 * len(features) / 100
    for got, wanted in zip(repeated.words[-len(words) :], once.words, strict=True):
        assert got.start == pytest.approx(wanted.start + shift, abs=0.03)


@pytest.fixture(scope="module")
def training_data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("training")
    training.make_corpus(folder / "audio", 40, 2)
    (folder / "audio/m1/00.txt").write_text("<pause> yes <pause> unheard know")
    fastfeat.extract(folder / "audio", folder / "data", config=TINY / "mfcc.conf")
    return folder / "data"


@pytest.mark.oracle
@pytest.mark.parametrize(
    ("topology", "context", "marked"),
    [
        ("plain", (5, 2), True),
        ("plain", (1, 0), False),
        ("plain", (3, 0), True),
        ("skips", (3, 1), False),
        ("two-pdf", (2, 1), True),
        ("silent-state", (3, 1), True),
    ],
)
def test_models_of_other_shapes_against_live_kaldi(here, training_data, topology, context, marked):
    lang = training.make_lang(here / "lang", topology, marked)
    model = training.train(here / "model", training_data, lang, context)
    training.kaldi_align(training_data, lang, model, here)
    other_formats = """
        gmm-copy --binary=false model/final.mdl model/final.mdl
        copy-tree --binary=false model/tree model/tree
        fstsymbols --isymbols=lang/phones.txt lang/L.fst | fstconvert --fst_type=const > L
        mv L lang/L.fst
    """
    for change in ("true", other_formats):
        shell(change)
        fastfeat.align_data_dir(training_data, lang, model, "out", beam=1e5, nj=1)
        assert_equals_kaldi("out", here)
    for flag, target in (
        ("--ctm-output", "-"),
        ("--per-frame", "ark:-"),
        ("--write-lengths", "ark:-"),
    ):
        words = ["ali-to-phones", flag, "model/final.mdl", "ark:ali.ark", target]
        assert cli(*words).stdout == shell(" ".join(words))
    # Kaldi's next stage begins with this.
    shell("convert-ali out/final.mdl out/final.mdl out/tree 'ark:zcat out/ali.1.gz |' ark:a")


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
