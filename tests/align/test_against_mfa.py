"""Against what the Montreal Forced Aligner wrote, and against Kaldi's lang directories."""

from pathlib import Path

import pytest

import fastfeat
from support import lines
from support.mfa_models import labels, read_tiers

pytestmark = pytest.mark.oracle


def test_awkward_transcripts_get_mfas_words_and_no_speaker_is_lost(shared, here):
    cases = shared / "mfa/text_cases"
    with pytest.warns(fastfeat.FastfeatWarning, match="lacks their phones: QQ"):
        summary = fastfeat.align_corpus(
            cases / "corpus", cases / "dictionary.txt", shared / "mfa/model.zip", "out", fmllr=False
        )
    assert (list(summary.failed), summary.without_transcript) == (["a/empty.wav"], ["a/nolab.wav"])
    assert summary.unknown_words == {"zork": 2, "bad": 1, "blip-zork": 1, "um": 1}
    written = sorted(cases.glob("textgrids/a/*.TextGrid"))
    assert len(written) == 5
    for path in written:
        ours, theirs = read_tiers(f"out/a/{path.name}"), read_tiers(path)
        assert list(ours) == list(theirs)
        # "(um so)" is noise to MFA. To us it is optional, and the laughter takes its time.
        wanted = labels(theirs["words"]).replace("[laughter] [bracketed]", "[laughter]")
        assert labels(ours["words"]) == wanted
        assert lines(f"out/a/{path.name}")[:13] == lines(path)[:13]
    both = read_tiers("out/tg/stereo.TextGrid")
    assert labels(both["Ann - words"]) == "this license is well known"
    assert labels(both["Bob - words"]) == "the dog of the work"


def test_a_dictionary_gives_a_kaldi_model_the_words_of_its_lang(shared, here, monkeypatch):
    monkeypatch.chdir(shared / "digits")
    arguments = "data/alignme", "data/dict/lexicon.txt", "exp/tri2", here / "out"
    with pytest.warns(fastfeat.FastfeatWarning) as said:  # Some transcripts are wrong on purpose.
        fastfeat.align_corpus(*arguments, output_format="ctm", fine_boundaries=False)
    assert any('lucas-a2 "seven six zero"' in str(each.message) for each in said)

    def words(path):
        rows = [line.split() for line in lines(path)]
        return {
            (round(float(row[2]), 2), round(float(row[3]), 2), row[4].lower())
            for row in rows
            if row[4] != "<UNK>"
        }

    kaldi = words(Path("golden/tri2/words_recording.ctm"))
    assert len(kaldi & words(here / "out/words.ctm")) > 0.9 * len(kaldi)
