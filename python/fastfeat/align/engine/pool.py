"""Utterances that are normalised, adapted and aligned together.

They lie end to end in one matrix, and their words in one transcript.
"""

import contextlib
import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fastfeat._base.errors import InputError
from fastfeat._base.matrices import Floats
from fastfeat.align.engine.anchors import Anchor, cut_at_anchors, needs_anchors
from fastfeat.align.engine.gaps import BEFORE_ADAPTATION, AlignedPiece, GapSearch, Leniency, Stretch
from fastfeat.align.engine.pieces import Piece, Placement, Transcript, join_placements
from fastfeat.align.engine.scoring import Scorer
from fastfeat.align.engine.search import GraphCompiler, Search
from fastfeat.align.engine.speakers import (
    Indices,
    cluster_speakers,
    cut_into_phrases,
    is_near_speech,
)
from fastfeat.align.models.acoustic_model import AcousticModel
from fastfeat.gmm.fmllr import BlindAdapter, SpeakerAdapter
from fastfeat.lexicon.compiled import CompiledLexicon
from fastfeat.lexicon.text import Word

# An utterance fails if so little of both its words and its speech is matched.
_LEAST_WORDS_MATCHED, _LEAST_SPEECH_MATCHED = 0.1, 0.7
_SHORTEST_BREAK = 30  # Frames between two stretches of untyped speech.
_ENOUGH_TO_ADAPT = 20_000  # Frames of one speaker.


class Hint(NamedTuple):
    """About when a word starts, as a subtitle says."""

    word: int  # Its place in the transcript.
    seconds: float


class Sentence(NamedTuple):
    """An utterance of any length."""

    features: Floats  # From `FeatureSettings.compute`.
    words: list[Word]
    speaker: str | None = None
    hints: Sequence[Hint] = ()
    breaks: Sequence[int] = ()  # The places of the words that follow a full stop or the like.


def _ranges(lengths: Iterable[int]) -> list[range]:
    bounds = list(itertools.accumulate(lengths, initial=0))
    return list(map(range, bounds, bounds[1:]))


def _joined_transcript(
    sentences: Sequence[Sentence], lexicon: CompiledLexicon, compiler: GraphCompiler
) -> Transcript:
    words: list[Word] = []
    breaks: set[int] = set()
    for each in sentences:
        breaks.update(len(words) + place for place in (0, *each.breaks, len(each.words)))
        words += each.words
    numbers = [lexicon.word_ids[word.key] for word in words]
    return Transcript(numbers, [word.optional for word in words], breaks, lexicon, compiler)


def _speakers_of(sentences: Sequence[Sentence]) -> list[tuple[Indices, ArrayLike]]:
    """Each one's rows, and CMVN statistics."""
    phrases, names = [], []
    for each in sentences:
        for frames in cut_into_phrases(each.features):
            phrases.append(each.features[frames.start : frames.stop])
            names.append(each.speaker)
    groups = cluster_speakers(phrases, names)
    labels = np.repeat(groups.labels, list(map(len, phrases)))
    return [(np.flatnonzero(labels == label), stats) for label, stats in enumerate(groups.stats)]


def _check_matched(placement: Placement, words: Sequence[Word]) -> None:
    bounds, needed = placement.path.bounds, sum(not word.optional for word in words)
    lengths = [bounds[end] - bounds[first] for first, end in placement.spans if first < end]
    speech = sum(lengths) + sum(map(len, placement.untyped))
    lacks_words = len(lengths) < _LEAST_WORDS_MATCHED * needed
    if lacks_words and sum(lengths) <= _LEAST_SPEECH_MATCHED * speech:
        raise InputError(
            f"{len(lengths) or 'None'} of the transcript's {needed} words were found. It may be "
            "wrong or too long for the audio, or the model may be for another language."
        )


def _untyped_of(pieces: Sequence[AlignedPiece]) -> list[range]:
    """From the start of the first piece. Stretches that nearly touch become one."""
    joined: list[range] = []
    origin = pieces[0].frames.start
    for each in itertools.chain.from_iterable(piece.untyped for piece in pieces):
        start = each.start - origin
        if joined and start - joined[-1].stop < _SHORTEST_BREAK:
            start = joined.pop().start
        joined.append(range(start, each.stop - origin))
    return joined


class Pool:
    """Its steps come in the order of the methods. An utterance that fails in one skips the rest."""

    def __init__(
        self,
        sentences: Sequence[Sentence],
        model: AcousticModel,
        lexicon: CompiledLexicon,
        compiler: GraphCompiler,
    ) -> None:
        self._sentences, self._model = sentences, model
        frames = _ranges(len(each.features) for each in sentences)
        self._wholes = list(map(Piece, frames, _ranges(len(each.words) for each in sentences)))
        self._transcript = _joined_transcript(sentences, lexicon, compiler)
        self._features = np.empty((frames[-1].stop, model.gmm.mixtures.dim), np.float32)
        self._speakers: list[Indices] = []
        # These are by the utterance's number.
        self._stretches: dict[int, list[Stretch]] = {}
        self._pieces: dict[int, list[AlignedPiece]] = {}
        self._errors: dict[int, InputError] = {}

    @contextlib.contextmanager
    def _failing_alone(self, number: int) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self._errors[number] = error

    def normalise(self, stats: ArrayLike | None) -> None:
        """With CMVN `stats`, all is taken for one speaker's."""
        model, raw = self._model, np.concatenate([each.features for each in self._sentences])
        speakers = (
            _speakers_of(self._sentences) if stats is None else [(np.arange(len(raw)), stats)]
        )
        for rows, own in speakers:
            raw[rows] = model.front_end.normalise(model.features.normalised(raw[rows], own), own)
            self._speakers.append(rows)
        for frames, _ in self._wholes:
            span = slice(frames.start, frames.stop)
            self._features[span] = model.front_end.context(raw[span])

    @contextlib.contextmanager
    def blindly_adapted(self, adapter: BlindAdapter) -> Iterator[None]:
        """Within the block, speakers in noise or in a long recording are adapted without words.

        Their words could otherwise be too hard to find for any better adaptation to begin.
        """
        unadapted, is_long = self._features, np.zeros(len(self._features), bool)
        for frames, _ in filter(needs_anchors, self._wholes):
            is_long[frames.start : frames.stop] = True

        def needs_it(rows: Indices) -> bool:
            return bool(is_long[rows].any()) or adapter.is_noisy(unadapted, rows)

        if speakers := list(filter(needs_it, self._speakers)):
            # Long pauses stay out. They pass for noise, and a transform would make speech of them.
            is_near = np.concatenate([is_near_speech(each.features) for each in self._sentences])
            self._features = unadapted.copy()
            adapter.adapt(self._features, filter(needs_it, (r[is_near[r]] for r in speakers)))
        yield
        self._features = unadapted

    def cut_at_anchors(self, search: Search) -> None:
        shift = self._model.features.seconds_per_frame
        for number, (whole, sentence) in enumerate(zip(self._wholes, self._sentences, strict=True)):
            hints = [Anchor(round(seconds / shift), word) for word, seconds in sentence.hints]
            with self._failing_alone(number):
                found = cut_at_anchors(whole, hints, search, self._features, self._transcript)
                self._stretches[number] = found

    def align_to_adapt(self, scorer: Scorer) -> None:
        """Only as much of each speaker as a transform needs, spread evenly over their speech."""
        speaker_of = np.empty(len(self._features), np.intp)
        for speaker, rows in enumerate(self._speakers):
            speaker_of[rows] = speaker
        stretches = [(number, each) for number, own in self._stretches.items() for each in own]
        typed = np.zeros((len(stretches), len(self._speakers)))  # The frames that words may fill.
        for at, (_, each) in enumerate(stretches):
            own = speaker_of[each.frames.start : each.frames.stop]
            typed[at] = np.bincount(own, minlength=len(self._speakers)) * each.typed_share()
        shares = _ENOUGH_TO_ADAPT / np.maximum(typed.sum(axis=0), _ENOUGH_TO_ADAPT)
        owed, chosen = np.zeros(len(shares)), defaultdict(list)
        for (number, each), frames in zip(stretches, typed, strict=True):
            owed += shares * frames
            if (owed[frames > 0] > 0).any():
                chosen[number].append(each)
                owed -= frames
        self._align(chosen, scorer, BEFORE_ADAPTATION)

    def align(self, scorer: Scorer, leniency: Leniency) -> None:
        self._align(self._stretches, scorer, leniency)

    def _align(self, chosen: dict[int, list[Stretch]], scorer: Scorer, leniency: Leniency) -> None:
        search = GapSearch(scorer, self._features, self._transcript, leniency)
        search.force(itertools.chain(*chosen.values()), self._speakers)
        self._pieces = {}
        for number, stretches in chosen.items():
            with self._failing_alone(number):
                self._pieces[number] = [
                    piece for each in stretches for piece in search.pieces(each)
                ]

    def adapt(self, adapter: SpeakerAdapter) -> None:
        ids = np.zeros(len(self._features), np.int32)
        for frames, _, path, _ in itertools.chain(*self._pieces.values()):
            ids[frames.start : frames.stop] = path.ids
        adapter.adapt(self._features, ids, self._speakers)

    def finish(self, scorer: Scorer) -> list[Placement | InputError]:
        placements = {}
        for number, pieces in self._pieces.items():
            with self._failing_alone(number):
                placements[number] = self._placement(number, pieces, scorer)
        return [placements.get(at) or self._errors[at] for at in range(len(self._sentences))]

    def _placement(self, number: int, pieces: list[AlignedPiece], scorer: Scorer) -> Placement:
        whole, sentence, lexicon = (
            self._wholes[number],
            self._sentences[number],
            self._transcript.lexicon,
        )
        cepstra, parts = self._model.features.unliftered(sentence.features), []
        for frames, said, path, _ in pieces:
            spans = lexicon.word_spans(self._transcript.numbers(said), path.phones)
            own = cepstra[frames.start - whole.frames.start :][: len(frames)]
            parts.append(
                (said, scorer.judge(path, spans, self._features[frames.start : frames.stop], own))
            )
        placement = join_placements(parts, whole.words, lexicon.optional_silence)
        placement = placement._replace(untyped=_untyped_of(pieces))
        _check_matched(placement, sentence.words)
        return placement
