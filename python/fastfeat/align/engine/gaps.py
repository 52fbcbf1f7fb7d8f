"""Aligns a transcript that may lack some of the speech, or have words that were not said.

Beside each pause stands a filler, which scores a frame a margin above the garbage model: better
than wrong words do, and worse than the right ones. A path may also pass over words there. The
search with fillers is slow, so it runs only where they could beat the words' own best path.
"""

import contextlib
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from fastfeat._base.errors import InputError
from fastfeat._base.matrices import Floats
from fastfeat.align.engine.pieces import Piece, Transcript
from fastfeat.align.engine.scoring import Scorer
from fastfeat.align.engine.search import BestPath, GapCosts
from fastfeat.align.engine.speakers import Indices, Mask
from fastfeat.gmm.fmllr import IGNORED, speech_pdfs
from fastfeat.gmm.mixtures import score_frames
from fastfeat.io.objects.scalars import Ints

# In units of log-likelihood. A frame of wrong words leads the garbage score by about 3.5, and one
# of the right words by 7 to 17, as the model suits the audio. The margin lies between.
_LEAD_OF_WRONG_WORDS = 3.5
_LEAST_MARGIN, _MOST_MARGIN = 4.5, 8.0
_TELLING_MARGIN = 5.5  # With less, a passage of right words may score as low as a wrong one.

# How far below the filler a frame may score: in words that count as said, in a phrase that may
# have a misread word or two, and in an unknown word, which can so take a second or two of speech.
_TOLERATED_SHORTFALL, _SHORTFALL_OF_A_PHRASE, _NOISE_SHORTFALL = 1.0, 2.5, 1.0

# What a gap costs.
_UNTYPED_COST = 130.0
_WORD_COST, _MOST_COST_OF_WORDS = 15.0, 500.0
_COST_IN_A_SENTENCE = 40.0  # Transcripts mostly lose and gain whole sentences.
_COST_NEAR_A_BREAK = 120.0  # Or a gap between sentences tears the nearest word from its own.
_COST_WITHOUT_PAUSE = 80.0  # At each edge.
_BEAMS = (300.0, 900.0)  # The second is for a stretch in which the first finds a gap.

# All in frames.
_MARGIN_PRIOR = 500
_SHORTEST_UNTYPED = 40
_SMOOTHING, _PAUSE = 11, 15
_LEAST_FOR_OPTIONAL_WORDS = 6
_LEAST_FOR_A_WORD, _MOST_FOR_A_WORD = 8, 90
_FRAMES_OF_A_FAST_WORD, _FRAMES_OF_A_SLOW_WORD = 20, 65
_LONGEST_SENTENCE = 3_000

_SPARE_WORDS = 100
_STRAY_WORDS = 2  # So many may fit by chance, in speech that is not theirs.
_MOST_WORDS_MISTAKEN, _LONGEST_MISREAD_PHRASE = 3, 7
# As the option `beam` counts. A hardly trained noise puts the right path far behind for a while.
_WIDE_BEAM, _BEAM_PAST_NOISE = 40.0, 300.0


class Leniency(NamedTuple):
    """How much a pass forgives the words. Without adaptation, the right ones may fit badly."""

    lower_margin: float
    tolerated_loss: float  # Against the filler, on any run of frames, before gaps are sought.
    unsaid_cost: float  # Words that are lost before adaptation fit even worse after it.


BEFORE_ADAPTATION = Leniency(lower_margin=2.0, tolerated_loss=250.0, unsaid_cost=300.0)
WITHOUT_ADAPTATION = Leniency(lower_margin=1.5, tolerated_loss=130.0, unsaid_cost=80.0)
AFTER_ADAPTATION = Leniency(lower_margin=0.0, tolerated_loss=130.0, unsaid_cost=80.0)


class AlignedPiece(NamedTuple):
    frames: range
    words: Sequence[int]  # The places of those that were said. With none, the path is a pause.
    path: BestPath
    untyped: Sequence[range] = ()


class Stretch(NamedTuple):
    """What is searched at once: an utterance, or the part of one between two anchors."""

    frames: range
    words: range
    is_whole: bool = False
    is_anchored: bool = False  # Whether an anchor at an end shows that it is the right transcript.
    is_hopeless: bool = False  # So long without an anchor that the words are not worth a search.

    def typed_share(self) -> float:
        """The largest share of the frames that a search may find the words in."""
        most = 0 if self.is_hopeless else _FRAMES_OF_A_SLOW_WORD * len(self.words)
        return min(most / max(len(self.frames), 1), 1)

    def searched(self) -> list[int]:
        """Of far more words than the frames could hold, only those at the two ends."""
        most = _SPARE_WORDS + len(self.frames) // _FRAMES_OF_A_FAST_WORD
        return [*self.words[:most], *self.words[max(most, len(self.words) - most) :]]


def _runs(flags: Sequence[bool]) -> Iterator[tuple[int, int]]:
    at = 0
    for flag, run in itertools.groupby(flags):
        first, at = at, at + sum(1 for _ in run)
        if flag:
            yield first, at


def _margins(leads: Floats, in_words: Mask, speakers: Sequence[Indices]) -> Floats:
    """For each frame, halfway from the lead of wrong words to that of its speaker's words."""
    usual = leads[in_words].sum() / max(np.count_nonzero(in_words), 1)
    margins = np.empty_like(leads)
    for rows in speakers:
        own = leads[rows[in_words[rows]]]
        lead = (own.sum() + _MARGIN_PRIOR * usual) / (len(own) + _MARGIN_PRIOR)
        margins[rows] = min(max((_LEAD_OF_WRONG_WORDS + lead) / 2, _LEAST_MARGIN), _MOST_MARGIN)
    return margins


class GapSearch:
    """One pass, with one model, over the features of many utterances in a row."""

    def __init__(
        self, scorer: Scorer, features: Floats, transcript: Transcript, leniency: Leniency
    ) -> None:
        self._scorer, self._search, self._leniency = scorer, scorer.search, leniency
        self._features, self._transcript = features, transcript
        self._filler = scorer.garbage(features)  # `force` adds the margins.
        self._forced: dict[Stretch, BestPath] = {}
        self._margins = self._forced_leads = np.zeros(0, np.float32)

    def force(self, stretches: Iterable[Stretch], speakers: Sequence[Indices]) -> None:
        """First align the transcripts as they are, to learn how well each speaker's words fit."""
        ids = np.zeros(len(self._features), np.int32)
        for stretch in stretches:
            if not stretch.is_hopeless and len(stretch.searched()) == len(stretch.words):
                with contextlib.suppress(InputError):
                    path = self._force(stretch.frames, stretch.words, widen=False)
                    self._forced[stretch] = path
                    ids[stretch.frames.start : stretch.frames.stop] = path.ids
        leads = self._leads(ids, range(len(ids)))
        pdfs = speech_pdfs(self._search.gmm.transitions, self._transcript.lexicon.silences)
        self._margins = _margins(leads, pdfs[ids] != IGNORED, speakers)
        margins = self._margins - self._leniency.lower_margin
        self._filler += margins
        self._forced_leads = leads - margins

    def pieces(self, stretch: Stretch) -> list[AlignedPiece]:
        """They cover the stretch. Raises InputError if words that were said cannot be aligned."""
        forced = self._forced.get(stretch)
        if forced and not self._is_suspicious(stretch):
            return [AlignedPiece(stretch.frames, stretch.words, forced)]
        # Even without a gap the words are aligned anew, since a narrow beam may have lost them.
        unsaid, untyped = self._mismatches(stretch)
        return [self._align(*each, stretch) for each in _cut_around(untyped, unsaid, stretch)]

    def _align(
        self, frames: range, said: list[int], untyped: list[range], stretch: Stretch
    ) -> AlignedPiece:
        try:
            path = self._force(frames, said)
            if squeezed := self._squeezed(said, path):
                said = [place for place in said if place not in squeezed]
                path = self._force(frames, said)
            return AlignedPiece(frames, said, path, untyped)
        except InputError:
            if stretch.is_whole:
                raise
            # Words that have no room are left out, rather than lose a long recording to them.
            return AlignedPiece(frames, [], self._force(frames, []), untyped)

    def _squeezed(self, said: list[int], path: BestPath) -> set[int]:
        """Optional words that have too few frames. To pass over one costs about as much."""
        transcript, squeezed = self._transcript, set[int]()
        if runs := list(_runs([transcript.optional[place] for place in said])):
            spans = transcript.lexicon.word_spans(transcript.numbers(said), path.phones)
            for first, end in runs:
                frames = path.bounds[spans[end - 1][1]] - path.bounds[spans[first][0]]
                if frames < _LEAST_FOR_OPTIONAL_WORDS:
                    squeezed.update(said[first:end])
        return squeezed

    def _rows(self, frames: range) -> Floats:
        return self._features[frames.start : frames.stop]

    def _force(self, frames: range, words: Sequence[int], *, widen: bool = True) -> BestPath:
        graphs, features = [self._transcript.graph(words)], [self._rows(frames)]
        beam = _BEAM_PAST_NOISE if any(map(self._transcript.is_noise, words)) else _WIDE_BEAM
        (path,) = self._search.best_paths(graphs, features, widen=widen, least_beam=widen * beam)
        if isinstance(path, InputError):
            raise path
        return path

    def _leads(self, ids: Ints, frames: range) -> Floats:
        """By how much each frame of an alignment beats the filler."""
        transitions, mixtures = self._search.gmm
        scores = score_frames(mixtures, self._rows(frames), transitions.by_id.pdf[ids])
        return scores - self._filler[frames.start : frames.stop]

    def _is_suspicious(self, stretch: Stretch) -> bool:
        """Whether a filler would gain enough on some run of frames."""
        frames, words = stretch.frames, stretch.words
        if any(self._transcript.optional[words.start : words.stop]):
            return True
        losses = np.cumsum(-self._forced_leads[frames.start : frames.stop])
        worst_run = (losses - np.minimum.accumulate(np.minimum(losses, 0))).max()
        return bool(worst_run > self._leniency.tolerated_loss)

    def _find_gaps(self, stretch: Stretch, sound: Floats, is_speech: Mask) -> list[Piece]:
        if stretch.is_hopeless:
            return [Piece(stretch.frames, stretch.words)]
        frames, words = stretch.frames, stretch.searched()
        places = [*words, stretch.words.stop]
        edge = sound - _COST_WITHOUT_PAUSE * np.minimum(2 * _share_around(is_speech, _PAUSE), 1)
        edge[0] = sound[0]
        lexicon, breaks = self._transcript.lexicon, self._transcript.breaks
        costs = GapCosts(
            untyped=_UNTYPED_COST,
            unsaid=self._leniency.unsaid_cost,
            word=min(_WORD_COST, _MOST_COST_OF_WORDS / max(len(words), 1)),
            places=[_cost_of_place(at, breaks, stretch.words) for at in places],
        )
        graph, filler = (
            self._transcript.graph(words),
            np.stack([sound, edge, sound - _NOISE_SHORTFALL]),
        )
        optional = list(_runs([self._transcript.optional[place] for place in words]))
        for beam in _BEAMS:
            own = costs._replace(beam=beam)
            found = self._search.find_gaps(
                graph, self._rows(frames), filler, lexicon, optional, own
            )
            if not found:
                break
        return [Piece(frames[a:b], range(places[first], places[end])) for a, b, first, end in found]

    def _were_said(self, gap: Piece, is_speech: Mask, stretch: Stretch) -> bool:
        """Whether words that the search passed over belong in their gap after all.

        A few that stand for as much other speech are mistakes. They keep their time, and get a low
        confidence. So does a whole sentence, since nothing shows that the model suits its audio,
        and a passage of about the right length where it plainly does not.
        """
        words = [place for place in gap.words if not self._transcript.optional[place]]
        speech = int(np.count_nonzero(is_speech))
        if not words or stretch.is_hopeless or speech > _MOST_FOR_A_WORD * (len(words) + 1):
            return False
        is_long = len(gap.frames) > _LONGEST_SENTENCE
        if stretch.is_whole and gap.words == stretch.words and not is_long:
            return len(words) <= len(stretch.frames)
        beside = [at for at in (gap.words.start - 1, gap.words.stop) if at in stretch.words]
        if len(words) <= _MOST_WORDS_MISTAKEN and any(map(self._transcript.may_be_noise, beside)):
            return True  # The noise may have taken their frames.
        # In noise, much of the speech passes for silence, so its extent counts too.
        pace = len(_sustained(is_speech, gap.frames)) / len(words)
        has_room = _FRAMES_OF_A_FAST_WORD <= pace <= _FRAMES_OF_A_SLOW_WORD
        if has_room and (stretch.is_anchored or not is_long) and self._fits_badly(stretch):
            return True
        if speech < _LEAST_FOR_A_WORD * len(words) and not has_room:
            return False
        try:
            path = self._force(gap.frames, words)
        except InputError:
            return False
        lead = self._leads(path.ids, gap.frames)[is_speech].mean()
        is_sentence = {gap.words.start, gap.words.stop} <= self._transcript.breaks
        is_phrase = len(words) <= _LONGEST_MISREAD_PHRASE and not is_sentence
        tolerated = _SHORTFALL_OF_A_PHRASE if is_phrase else _TOLERATED_SHORTFALL
        return len(words) <= _MOST_WORDS_MISTAKEN or bool(lead > (0 if is_long else -tolerated))

    def _fits_badly(self, stretch: Stretch) -> bool:
        """Whether the words can be aligned, but the model hardly tells them from wrong ones."""
        margins = self._margins[stretch.frames.start : stretch.frames.stop]
        return stretch in self._forced and bool(margins.mean() < _TELLING_MARGIN)

    def _mismatches(self, stretch: Stretch) -> tuple[set[int], list[Piece]]:
        """The words that are not said, and the speech that is not typed."""
        frames = stretch.frames
        speech_scores = self._filler[frames.start : frames.stop]
        silence_scores = self._scorer.silence(self._rows(frames))
        is_speech = speech_scores > silence_scores
        unsaid = set(stretch.words).difference(stretch.searched())
        untyped: list[Piece] = []

        def speech_in(gap: Piece) -> Mask:
            return is_speech[gap.frames.start - frames.start : gap.frames.stop - frames.start]

        found = self._find_gaps(stretch, np.maximum(speech_scores, silence_scores), is_speech)
        for group in _grouped(found):
            passage = _spanning(group)
            were_said = len(group) > 1 and self._were_said(passage, speech_in(passage), stretch)
            for gap in group:
                if were_said or self._were_said(gap, speech_in(gap), stretch):
                    unsaid.update(place for place in gap.words if self._transcript.optional[place])
                    continue
                unsaid.update(gap.words)
                if speech := _sustained(speech_in(gap), gap.frames):
                    untyped.append(Piece(speech, gap.words))
        return unsaid, untyped


def _cost_of_place(place: int, breaks: set[int], words: range) -> float:
    """Of a gap that begins or ends before this word."""
    if place in breaks:
        return 0
    is_near = any(at in breaks and words.start < at < words.stop for at in (place - 1, place + 1))
    return _COST_NEAR_A_BREAK if is_near else _COST_IN_A_SENTENCE


def _grouped(gaps: Iterable[Piece]) -> list[list[Piece]]:
    """Gaps with hardly a word between them: the words of one may be the speech of another."""
    groups: list[list[Piece]] = []
    for gap in gaps:
        last = groups[-1][-1] if groups else None
        if last and gap.words.start - last.words.stop <= _STRAY_WORDS and (gap.words or last.words):
            groups[-1].append(gap)
        else:
            groups.append([gap])
    return groups


def _spanning(gaps: Sequence[Piece]) -> Piece:
    first, last = gaps[0], gaps[-1]
    return Piece(
        range(first.frames.start, last.frames.stop), range(first.words.start, last.words.stop)
    )


def _share_around(flags: Mask, frames: int) -> Floats:
    """For each frame, the share of flags that are set among so many. `frames` is odd."""
    side = frames // 2
    return (np.convolve(flags, np.ones(frames))[side:-side] / frames).astype(np.float32)


def _sustained(is_speech: Mask, frames: range) -> range:
    """From the first speech among these frames to the last, if there is enough to be a word."""
    speech = np.flatnonzero(_share_around(is_speech, _SMOOTHING) > 0.6)
    return frames[speech[0] : speech[-1] + 1] if len(speech) >= _SHORTEST_UNTYPED else range(0)


def _cut_around(
    untyped: Sequence[Piece], unsaid: set[int], stretch: Stretch
) -> list[tuple[range, list[int], list[range]]]:
    """Frames, with the words that are said in them or else the untyped speech that they hold."""
    parts: list[tuple[range, list[int], list[range]]] = []

    def add(frames: range, words: range, speech: list[range]) -> None:
        said = [place for place in words if place not in unsaid]
        if not said and parts and not parts[-1][1]:
            earlier, _, earlier_speech = parts.pop()
            frames, speech = range(earlier.start, frames.stop), earlier_speech + speech
        parts.append((frames, said, speech))

    frame, word = stretch.frames.start, stretch.words.start
    for gap in untyped:
        add(range(frame, gap.frames.start), range(word, gap.words.start), [])
        add(gap.frames, gap.words, [gap.frames])
        frame, word = gap.frames.stop, gap.words.stop
    add(range(frame, stretch.frames.stop), range(word, stretch.words.stop), [])
    return parts
