"""Aligns a transcript that may lack some of the speech, or have words that were not said.

Beside each pause stands a filler, which scores a frame a margin above the garbage model: better
than wrong words do, and worse than the right ones. A path may also pass over words there. The
search with fillers is slow, so it runs only where they could beat the words' own best path.
"""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from fastfeat._base.errors import InputError
from fastfeat.align.engine.pieces import Piece, Transcript
from fastfeat.align.engine.scoring import Background
from fastfeat.align.engine.search import BestPath, GapCosts, Search
from fastfeat.align.engine.speakers import Mask
from fastfeat.gmm.mixtures import score_frames
from fastfeat.io.objects.scalars import Ints
from fastfeat.postprocess.matrices import Floats

# In units of log-likelihood. A frame of wrong words leads the garbage score by about 3.5, and one
# of the right words by 7 to 17, as the model suits the audio. The margin lies between.
_LEAD_OF_WRONG_WORDS = 3.5
_LEAST_MARGIN, _MOST_MARGIN = 4.5, 9.0
_BENEFIT_OF_DOUBT = 2.0  # Before adaptation, the right words may fit hardly better.
_UNTYPED_COST, _UNSAID_COST = 130.0, 80.0
_WORD_COST, _MOST_COST_OF_WORDS = 15.0, 500.0
_COST_IN_A_SENTENCE = 40.0  # Transcripts mostly lose and gain whole sentences.
_COST_WITHOUT_PAUSE = 80.0  # At each edge of a gap.
_BEAM = 900.0
_TOLERATED_SHORTFALL = 1.0  # Words that fit this little worse than the filler were still said.
_SUSPICIOUS_LOSS = 110.0

# All in frames.
_SHORTEST_UNTYPED = 40
_SMOOTHING, _PAUSE = 11, 15
_LEAST_FOR_A_WORD, _MOST_FOR_A_WORD = 8, 90
_MOST_FOR_AN_UNKNOWN_WORD = 200
_LONGEST_SENTENCE = 3_000

_MOST_WORDS_MISTAKEN = 3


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
    is_hopeless: bool = False  # So long without an anchor that the words are not worth a search.


def _runs(flags: Sequence[bool]) -> Iterator[tuple[int, int]]:
    at = 0
    for flag, run in itertools.groupby(flags):
        first, at = at, at + sum(1 for _ in run)
        if flag:
            yield first, at


class GapSearch:
    """One pass, with one model, over the features of many utterances in a row."""

    def __init__(
        self, search: Search, background: Background, features: Floats, transcript: Transcript
    ) -> None:
        self._search, self._background = search, background
        self._features, self._transcript = features, transcript
        self._garbage = background.garbage(features)
        self._margin = _LEAST_MARGIN

    def align(
        self, stretches: Sequence[Stretch], *, is_rough: bool
    ) -> list[list[AlignedPiece] | InputError]:
        """For each stretch the pieces that cover it, or why there are none."""
        paths = [self._first_try(each) for each in stretches]
        ids = np.zeros(len(self._features), np.int32)
        for (frames, *_), path in zip(stretches, paths, strict=True):
            if path:
                ids[frames.start : frames.stop] = path.ids
        leads = self._leads(ids, range(len(ids)))
        is_speech = ~np.isin(
            self._search.gmm.transitions.by_id.phone, self._transcript.lexicon.silences
        )
        is_speech[0] = False
        if len(of_words := leads[is_speech[ids]]):
            between = (_LEAD_OF_WRONG_WORDS + float(of_words.mean())) / 2
            self._margin = min(max(between, _LEAST_MARGIN), _MOST_MARGIN)
        self._margin -= is_rough * _BENEFIT_OF_DOUBT
        results: list[list[AlignedPiece] | InputError] = []
        for stretch, path in zip(stretches, paths, strict=True):
            try:
                if path and not self._is_suspicious(stretch, leads):
                    results.append([AlignedPiece(stretch.frames, stretch.words, path)])
                else:
                    results.append(self._align_loosely(stretch, path))
            except InputError as error:
                results.append(error)
        return results

    def _rows(self, frames: range) -> Floats:
        return self._features[frames.start : frames.stop]

    def _force(self, frames: range, words: Sequence[int], *, widen: bool = True) -> BestPath:
        graph = self._transcript.graph(words)
        (path,) = self._search.best_paths([graph], [self._rows(frames)], widen=widen)
        if isinstance(path, InputError):
            raise path
        return path

    def _first_try(self, stretch: Stretch) -> BestPath | None:
        try:
            return None if stretch.is_hopeless else self._force(*stretch[:2], widen=False)
        except InputError:
            return None

    def _leads(self, ids: Ints, frames: range) -> Floats:
        """By how much each frame of an alignment beats the garbage model."""
        transitions, mixtures = self._search.gmm
        scores = score_frames(mixtures, self._rows(frames), transitions.by_id.pdf[ids])
        return scores - self._garbage[frames.start : frames.stop]

    def _is_suspicious(self, stretch: Stretch, leads: Floats) -> bool:
        """Whether a filler would gain enough on some run of frames."""
        frames, words = stretch.frames, stretch.words
        if any(self._transcript.optional[words.start : words.stop]):
            return True
        losses = np.cumsum(self._margin - leads[frames.start : frames.stop])
        return bool(
            (losses - np.minimum.accumulate(np.minimum(losses, 0))).max() > _SUSPICIOUS_LOSS
        )

    def _find_gaps(self, stretch: Stretch, sound: Floats, is_speech: Mask) -> list[Piece]:
        frames, words = stretch.frames, stretch.words
        if stretch.is_hopeless:
            return [Piece(frames, words)]
        edge = sound - _COST_WITHOUT_PAUSE * np.minimum(2 * _share_around(is_speech, _PAUSE), 1)
        edge[0] = sound[0]
        breaks = self._transcript.breaks
        costs = GapCosts(
            untyped=_UNTYPED_COST,
            unsaid=_UNSAID_COST,
            word=min(_WORD_COST, _MOST_COST_OF_WORDS / max(len(words), 1)),
            places=[
                _COST_IN_A_SENTENCE * (at not in breaks)
                for at in range(words.start, words.stop + 1)
            ],
            beam=_BEAM,
        )
        found = self._search.find_gaps(
            self._transcript.graph(words),
            self._rows(frames),
            np.stack([sound, edge]),
            self._transcript.lexicon.optional_silence,
            list(_runs(self._transcript.optional[words.start : words.stop])),
            costs,
        )
        return [Piece(frames[a:b], words[first:end]) for a, b, first, end in found]

    def _were_said(self, gap: Piece, is_speech: Mask, stretch: Stretch) -> bool:
        """Whether words that the search passed over belong in their gap after all.

        A few that stand for as much other speech are mistakes. They keep their time, and get a low
        confidence. So does a whole sentence, since nothing shows that the model suits its audio.
        """
        words = [place for place in gap.words if not self._transcript.optional[place]]
        speech = np.count_nonzero(is_speech)
        if not words or stretch.is_hopeless or speech > _MOST_FOR_A_WORD * (len(words) + 1):
            return False
        if stretch.is_whole and gap.words == stretch.words:
            return len(stretch.frames) <= _LONGEST_SENTENCE
        if speech < _LEAST_FOR_A_WORD * len(words):
            return False
        try:
            path = self._force(gap.frames, words, widen=False)
        except InputError:
            return False
        lead = self._leads(path.ids, gap.frames)[is_speech].mean()
        return len(words) <= _MOST_WORDS_MISTAKEN or lead > self._margin - _TOLERATED_SHORTFALL

    def _is_unknown_word(self, gap: Piece, speech: range, stretch: Stretch) -> bool:
        """A filler beats the phone of unknown words, which many models have hardly trained."""
        beside = [
            place for place in (gap.words.start - 1, gap.words.stop) if place in stretch.words
        ]
        return len(speech) <= _MOST_FOR_AN_UNKNOWN_WORD and any(
            map(self._transcript.may_be_noise, beside)
        )

    def _align_loosely(self, stretch: Stretch, forced: BestPath | None) -> list[AlignedPiece]:
        frames = stretch.frames
        speech_scores = self._garbage[frames.start : frames.stop] + self._margin
        silence_scores = self._background.silence(self._rows(frames))
        is_speech = speech_scores > silence_scores
        unsaid: set[int] = set()
        untyped: list[Piece] = []
        for gap in self._find_gaps(stretch, np.maximum(speech_scores, silence_scores), is_speech):
            own = is_speech[gap.frames.start - frames.start : gap.frames.stop - frames.start]
            if self._were_said(gap, own, stretch):
                unsaid.update(place for place in gap.words if self._transcript.optional[place])
                continue
            unsaid.update(gap.words)
            if (speech := _sustained(own, gap.frames)) and not self._is_unknown_word(
                gap, speech, stretch
            ):
                untyped.append(Piece(speech, gap.words))
        if forced and not unsaid and not untyped:
            return [AlignedPiece(frames, stretch.words, forced)]
        return [
            AlignedPiece(own, said, self._force(own, said), left_blank)
            for own, said, left_blank in _cut_around(untyped, unsaid, stretch)
        ]


def _share_around(flags: Mask, frames: int) -> Floats:
    """For each frame, the share of flags that are set among so many. `frames` is odd."""
    side = frames // 2
    return np.convolve(flags.astype(np.float32), np.ones(frames, np.float32) / frames)[side:-side]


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
