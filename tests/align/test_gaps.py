"""Speech and text that do not match, in recordings of any length."""

import itertools

import numpy as np
import pytest

from fastfeat.align.engine import gaps, pool
from fastfeat.align.engine.pieces import Transcript
from fastfeat.align.engine.search import Search
from fastfeat.align.engine.sentences import Hint, Sentence, find_breaks
from fastfeat.gmm.fmllr import BlindAdapter, SpeakerAdapter
from fastfeat.lexicon.text import Word
from support.tiny_speech import (
    Part,
    align,
    align_part,
    aligner,
    joined,
    lexicon,
    parts,
    shuffled,
    starts,
    words_of,
)

CLOSE = 0.035


def pause(frames):
    return Part(np.resize(parts()[1].features[-5:], (frames, 8)), [], [])


@pytest.fixture
def probed(monkeypatch):
    """The word that was expected in each window that was looked up."""
    calls, probe = [], Search.probe
    monkeypatch.setattr(Search, "probe", lambda *given: calls.append(given[-1]) or probe(*given))
    return calls


@pytest.mark.parametrize("count", [3, 80])
def test_a_recording_is_aligned_as_its_sentences_are(count):
    whole = joined(shuffled(count))
    found, errors = align_part(whole)
    assert errors.max() < CLOSE
    assert not found.untyped
    phones = found.alignment.phones
    assert len(found.alignment.transition_ids) == len(whole.features)
    assert (phones[0].start, phones[-1].end) == (0, pytest.approx(len(whole.features) / 100))
    for before, after in itertools.pairwise(phones):
        assert before.start < before.end == after.start
        assert not before.label == after.label == "sil"


@pytest.mark.parametrize("sat", [False, True])
def test_an_untyped_sentence_in_a_short_clip_is_left_blank_and_timed(sat):
    first, middle, last = parts()[:3]
    found, errors = align_part(joined([first, middle.untyped(), last]), sat=sat)
    assert errors.max() < CLOSE
    ((_, start, end),) = found.untyped
    begins, lasts = len(first.features) / 100, len(middle.features) / 100
    assert begins - 0.1 < start < start + lasts / 2 < end < begins + lasts + 0.1


def test_one_typed_sentence_is_found_in_a_recording_of_other_speech():
    others = [each.untyped() for each in shuffled(14)]
    found, errors = align_part(joined([*others[:9], parts()[0], *others[9:]]))
    assert errors.max() < CLOSE
    assert len(found.untyped) >= 2


@pytest.mark.parametrize("place", range(3))
def test_unsaid_words_in_a_short_clip_are_left_out(place):
    some = parts()[:2]
    some.insert(place, Part(some[0].features, words_of("sin sin sin sin"), []).unsaid())
    whole = joined(some)
    found, errors = align_part(whole)
    assert np.array_equal(np.isnan(starts(found)), np.isnan(whole.starts))
    assert np.nanmax(errors) < CLOSE


def in_noise(part):
    """As noise does, this draws the features towards their mean."""
    mean = part.features.mean(axis=0)
    return part._replace(features=mean + (part.features - mean) * np.float32(0.38))


def test_the_words_of_a_clip_in_noise_are_found():
    assert align_part(in_noise(joined(shuffled(16))), sat=True)[1].max() < CLOSE


def test_a_long_recording_is_adapted_before_its_anchors_are_sought(monkeypatch):
    monkeypatch.setattr(BlindAdapter, "is_noisy", lambda *_: False)
    assert align_part(in_noise(joined(shuffled(80))), sat=True)[1].max() < CLOSE


def test_long_pauses_stay_out_of_the_blind_adaptation(monkeypatch):
    adapted = []
    monkeypatch.setattr(BlindAdapter, "adapt", lambda _, __, speakers: adapted.extend(speakers))
    speech = joined(shuffled(10))
    align_part(joined([speech, pause(4000), speech]), sat=True)
    rows, start = np.concatenate(adapted), len(speech.features)
    assert len(rows) > len(speech.features)
    assert not ((start + 100 < rows) & (rows < start + 3900)).any()


def test_speech_without_words_does_not_count_towards_the_first_pass():
    assert gaps.Stretch(range(1000), range(50)).typed_share() == 1
    assert gaps.Stretch(range(60_000), range(4)).typed_share() < 0.01
    assert gaps.Stretch(range(1000), range(50), is_hopeless=True).typed_share() == 0


def test_the_first_pass_takes_an_even_share_of_a_long_speaker_and_all_of_a_short_one(monkeypatch):
    aligned, adapt = [], SpeakerAdapter.adapt

    def noted(adapter, features, ids, speakers):
        aligned.append(ids > 0)
        adapt(adapter, features, ids, speakers)

    monkeypatch.setattr(SpeakerAdapter, "adapt", noted)
    monkeypatch.setattr(pool, "_ENOUGH_TO_ADAPT", 2000)
    said = [Sentence(each.features, each.words, "long") for each in [parts()[0]] * 60]
    short = [Sentence(each.features, each.words, "short") for each in [parts()[3]] * 10]
    assert all(all(each.words) for each in align(*said, *short, sat=True))
    of_long, of_short = np.split(aligned[0], [60 * len(parts()[0].features)])
    assert of_short.all()
    assert all(800 < half.sum() < 1200 for half in np.array_split(of_long, 2))


def test_a_mistaken_word_keeps_its_time_and_is_doubted():
    right = joined(parts())
    at = [word.key for word in right.words].index("yen")
    wrong = right._replace(words=[*right.words[:at], *words_of("so"), *right.words[at + 1 :]])
    found, errors = align_part(wrong)
    confidences = [word.confidence for word in found.words]
    assert errors[at] < 0.2
    assert not np.isnan(errors).any()
    assert confidences.pop(at) < 0.5 < np.median(confidences)
    assert align_part(right)[0].words[at].confidence > 0.5


def test_the_audio_decides_whether_optional_words_were_said():
    first, second, third = parts()[:3]
    aside = Part(first.features, words_of("oh"), []).unsaid().optional()
    whole = joined([aside, first, second.optional(), third, aside, first, aside])
    found, errors = align_part(whole)
    assert np.array_equal(np.isnan(starts(found)), np.isnan(whole.starts))
    assert np.nanmax(errors) < CLOSE


def test_an_unknown_word_is_not_taken_for_untyped_speech():
    first, middle, last = parts()[:3]
    unknown = Part(middle.features[110:30:-1], words_of("<unk>"), [np.nan])
    found, _ = align_part(joined([first, unknown, last]))
    assert not found.untyped
    assert all(found.words)


def test_an_unknown_word_does_not_take_a_long_untyped_passage():
    first, middle, last = parts()[:3]
    unknown = Part(middle.features[110:30:-1], words_of("<unk>"), [np.nan])
    found, _ = align_part(joined([first, unknown, *(each.untyped() for each in shuffled(8)), last]))
    assert sum(end - start for _, start, end in found.untyped) > 8


@pytest.mark.parametrize("stray", [0, 2])
def test_words_that_are_passed_over_beside_their_own_speech_are_kept(monkeypatch, stray):
    first, middle, *rest = parts()
    whole = joined([first, middle.optional(), first, *rest])
    start, end = (len(joined([first, middle, first, *rest][:n]).features) for n in (2, 4))
    word, last = (len(joined([first, middle, first, *rest][:n]).words) for n in (2, 4))
    split = [[start, end - 40, word, word], [end - 9, end, word + stray, last]]
    monkeypatch.setattr(Search, "find_gaps", lambda *_: split)
    found, errors = align_part(whole)
    assert not found.untyped
    assert errors.max() < CLOSE


def test_right_words_are_kept_if_the_search_finds_none_in_over_half_a_minute(monkeypatch):
    whole = next(
        each
        for each in (joined([parts()[0].optional(), *shuffled(n)]) for n in range(1, 100))
        if len(each.features) > 3100
    )
    everything = [[0, len(whole.features), 0, len(whole.words)]]
    monkeypatch.setattr(Search, "find_gaps", lambda *_: everything)
    found, _ = align_part(whole)
    assert all(found.words[len(parts()[0].words) :])


def test_a_passage_is_left_out_only_if_the_model_can_tell_that_it_is_wrong(monkeypatch):
    first, middle, last = parts()[:3]
    wrong = Part(middle.features[::-1], words_of("sin " * 4), [np.nan] * 4)
    whole = joined([first.optional(), wrong, last])
    start, word = len(first.features), len(first.words)
    gap = [start, start + len(wrong.features), word, word + 4]
    monkeypatch.setattr(Search, "find_gaps", lambda *_: [gap])
    assert all(align_part(whole, beam=200)[0].words)
    monkeypatch.setattr(gaps, "_TELLING_MARGIN", 0)
    assert not all(align_part(whole, beam=200)[0].words)


@pytest.mark.parametrize("is_anchored", [False, True])
def test_a_long_passage_that_fits_badly_is_kept_only_beside_an_anchor(monkeypatch, is_anchored):
    features = joined(shuffled(24)).features[::-1]
    words = words_of("sin " * (len(features) // 45))

    def one_stretch(whole, *_):
        return [gaps.Stretch(*whole, is_anchored=is_anchored)]

    monkeypatch.setattr(gaps, "_TELLING_MARGIN", 100)
    monkeypatch.setattr(pool, "cut_at_anchors", one_stretch)
    monkeypatch.setattr(Search, "find_gaps", lambda *_: [[0, len(features), 0, len(words)]])
    (found,) = align(Sentence(features, words), beam=1e6)
    assert isinstance(found, str) != is_anchored


def test_the_search_is_wider_past_an_unknown_word(monkeypatch):
    beams, search = [], Search.best_paths

    def noted(*given, **options):
        beams.append(options["least_beam"])
        return search(*given, **options)

    monkeypatch.setattr(Search, "best_paths", noted)
    monkeypatch.setattr(Search, "find_gaps", lambda *_: [])
    first, middle = parts()[:2]
    align_part(joined([first.optional(), middle]))
    usual = max(beams)
    align_part(joined([first.optional(), middle._replace(words=words_of("<unk>"), starts=[0])]))
    assert max(beams) > 5 * usual > 0


def test_words_are_harder_to_lose_before_adaptation_than_after(monkeypatch):
    costs = []
    monkeypatch.setattr(Search, "find_gaps", lambda *given: costs.append(given[-1].unsaid) or [])
    align_part(joined([parts()[0].optional(), parts()[1]]), sat=True)
    before, after = costs
    assert before > 3 * after


def test_a_stretch_that_cannot_be_aligned_does_not_fail_a_long_recording(monkeypatch):
    whole, compile_graph = joined(shuffled(40)), Transcript.graph

    def crowded(transcript, places):
        return compile_graph(transcript, [*places] * (99 if 60 in places else 1))

    monkeypatch.setattr(Transcript, "graph", crowded)
    monkeypatch.setattr(Search, "find_gaps", lambda *_: [])
    found, errors = align_part(whole)
    assert found.words[60] is None
    assert (errors < CLOSE).mean() > 0.5


def test_untyped_speech_and_a_long_pause_harm_no_other_words():
    some, untyped = shuffled(80), (0, 20, 21, 22, 23, 50, 79)
    for at in untyped:
        some[at] = some[at].untyped()
    found, errors = align_part(joined([*some[:60], pause(6000), *some[60:]]))
    assert (~(errors < CLOSE)).sum() <= 8
    seconds = sum(len(some[at].features) for at in untyped) / 100
    assert 0.5 < sum(end - start for _, start, end in found.untyped) / seconds < 1.1


def test_long_passages_of_unsaid_text_are_left_out():
    some = shuffled(160)
    for at in (*range(4), *range(40, 120), *range(156, 160)):
        some[at] = some[at].unsaid()
    whole = joined(some)
    found, errors = align_part(whole)
    unsaid = np.isnan(whole.starts).sum()
    assert np.isnan(starts(found)).sum() == unsaid
    assert (errors < CLOSE).sum() >= len(errors) - unsaid - 12


def test_a_far_too_long_transcript_is_searched_only_at_its_ends(monkeypatch):
    sizes, compile_graph = [], Transcript.compile
    monkeypatch.setattr(
        Transcript, "compile", lambda *given: sizes.append(len(given[1])) or compile_graph(*given)
    )
    first, last, rest = *parts()[:2], Part(parts()[0].features, words_of("yen " * 5000), [])
    whole = joined([first, rest.unsaid(), last])
    found, errors = align_part(whole)
    assert np.array_equal(np.isnan(starts(found)), np.isnan(whole.starts))
    assert np.nanmax(errors) < CLOSE
    assert max(sizes) < 300


def test_the_words_are_found_again_after_minutes_of_other_speech():
    some = shuffled(200)
    some[30:160] = [each.untyped() for each in some[30:160]]
    _, errors = align_part(joined(some))
    assert (~(errors < CLOSE)).sum() <= 8


def test_a_wrong_transcript_of_a_long_recording_is_refused_after_few_searches(probed):
    features = joined([each.untyped() for each in shuffled(300)]).features
    (cause,) = align(Sentence(features, words_of("sin yen yes " * 400)))
    assert "of the transcript's 1200 words were found" in cause
    assert len(probed) < 0.6 * len(features) / 500


def test_subtitles_say_which_words_to_expect(probed):
    features = joined([pause(4000), *parts()]).features
    align(Sentence(features, joined(shuffled(30)).words, hints=[Hint(20, 0.0), Hint(50, 30.0)]))
    assert probed[:3] == [20, 25, 30]


def test_unsaid_words_are_those_between_two_breaks_if_the_audio_cannot_tell():
    said = parts()[2]
    features, count = joined([parts()[1], said, parts()[3]]).features, len(parts()[1].words)
    words = [*parts()[1].words, *said.words * 3, *parts()[3].words]
    for first in (count, count + 3):
        (found,) = align(Sentence(features, words, breaks=[first, first + 6]))
        assert np.flatnonzero(np.isnan(starts(found))).tolist() == list(range(first, first + 6))


def test_a_gap_is_dearest_where_it_parts_one_word_from_its_sentence(monkeypatch):
    costs = []
    monkeypatch.setattr(Search, "find_gaps", lambda *given: costs.append(given[-1].places) or [])
    whole = joined([parts()[0].optional(), parts()[2]])
    align(Sentence(whole.features, whole.words, breaks=[5]))
    start, second, third, _, before, at_the_break, after, *_ = costs[0]
    assert start == at_the_break < second == third < before == after


def test_breaks_are_at_the_ends_of_sentences_and_lines():
    text = "a, b. c\nd e"
    words = [Word(c, c, start=at, end=at + 1) for at, c in enumerate(text) if c.isalpha()]
    assert find_breaks(text, words) == [2, 3]


def test_a_recording_is_cut_into_sentences_without_what_does_not_match():
    some = shuffled(40)
    some[10], some[25] = (
        some[10].untyped(),
        Part(some[0].features, words_of("sin " * 5), []).unsaid(),
    )
    whole = joined([*some[:30], pause(1000), *some[30:]])
    pieces, (untyped,) = aligner().cut(Sentence(whole.features, whole.words), lexicon())
    assert [at for each in pieces for at in each.words] == np.flatnonzero(
        whole.starts >= 0
    ).tolist()
    for frames, words in pieces:
        assert len(frames) < 1200
        assert not set(frames) & set(untyped)
        assert all(frames.start - 3 <= 100 * whole.starts[at] < frames.stop for at in words)
    assert all(a.frames.stop <= b.frames.start for a, b in itertools.pairwise(pieces))


def test_a_gap_is_cheaper_where_it_begins_in_a_pause(monkeypatch):
    fillers, find = [], Search.find_gaps
    monkeypatch.setattr(
        Search, "find_gaps", lambda *given: fillers.append(given[3]) or find(*given)
    )
    first, middle = parts()[:2]
    align_part(joined([first, pause(40), middle.untyped()]))
    inside, at_an_edge, _ = fillers[0]
    surcharge = inside - at_an_edge
    assert surcharge[len(first.features) + 20] == 0
    assert np.median(surcharge[30 : len(first.features) - 30]) > 50
