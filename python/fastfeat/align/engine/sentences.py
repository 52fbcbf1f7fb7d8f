"""Aligns the sentences of one speaker with a dictionary's words."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fastfeat._base.errors import examples
from fastfeat.align.engine.forced import ForcedAligner, SpeakerAligner, Speech
from fastfeat.align.engine.intervals import Alignment, Interval, Placement
from fastfeat.align.engine.long import voices
from fastfeat.align.engine.long.levelling import (
    LEAST_SPEECH,
    SHORTEST_LEVELLED,
    levelled,
    near_speech,
)
from fastfeat.align.engine.search import SearchOptions
from fastfeat.align.models.acoustic_model import AcousticModel
from fastfeat.lexicon.compiled import CompiledLexicon, compile_lexicon
from fastfeat.lexicon.dictionary import Entries
from fastfeat.lexicon.text import Word
from fastfeat.postprocess.cmvn import Stats, cmvn_stats
from fastfeat.postprocess.matrices import Floats


class Hint(NamedTuple):
    """About when a word starts, as a subtitle says."""

    word: int  # Its place in the transcript.
    seconds: float


class Sentence(NamedTuple):
    features: Floats  # From `FeatureSettings.compute`.
    words: list[Word]
    speaker: str | None = None
    hints: Sequence[Hint] = ()


class AlignedSentence(NamedTuple):
    alignment: Alignment
    likelihood: float  # Its log, for each frame.
    words: list[Interval | None]  # One for each of the transcript's. None if it is not said.
    untyped: list[Interval]  # Speech that the transcript lacks.
    unspoken: list[str]


def describe_mismatches(found: AlignedSentence, start: float = 0.0) -> str:
    """Where a long recording and its transcript differ."""
    notes = []
    if found.unspoken:
        notes.append(f"{len(found.unspoken)} words were not heard: {examples(found.unspoken, 10)}.")
    if stretches := [f"{start + a:.1f} to {start + b:.1f} s" for _, a, b in found.untyped]:
        notes.append(f"Speech with no transcript was passed over: {examples(stretches, 10)}.")
    return " ".join(notes)


def _join_clitics(intervals: list[Interval], words: Sequence[Word]) -> list[Interval]:
    """A word that was split at an apostrophe is shown whole, unless a pause parts it."""
    joined: list[Interval] = []
    for interval, word in zip(intervals, words, strict=True):
        if word.attached and joined and joined[-1].end == interval.start:
            label, start, _ = joined.pop()
            interval = Interval(label + interval.label, start, interval.end)
        joined.append(interval)
    return joined


def _with_stats(sentences: Mapping[str, Sentence], cepstra: int) -> tuple[dict[str, Floats], Stats]:
    """Each one's features, levelled if it is long, and the CMVN statistics of them all."""
    ready, parts = {}, []
    for key, (features, *_) in sentences.items():
        counted = near_speech(features[:, 0]) if len(features) else np.zeros(0, bool)
        if len(features) >= SHORTEST_LEVELLED:
            features = levelled(features, cepstra, counted)
        elif np.count_nonzero(counted) >= LEAST_SPEECH * len(counted):
            counted[:] = True
        ready[key] = features
        parts.append(cmvn_stats(features, weights=counted))
    return ready, np.sum(parts, axis=0)


def _with_stretch(placement: Placement, stretch: float) -> Placement:
    path = placement.path
    likelihood = path.log_likelihood + stretch * len(path.ids)
    return placement._replace(path=path._replace(log_likelihood=likelihood))


def _adapted(speaker: SpeakerAligner) -> dict[str, Placement]:
    """Where one name covers several voices, no transform fits them all, and none is better."""
    if (transform := speaker.adapt()) is not None:
        # A transform that stretches the features lowers their density by as much.
        stretch = float(np.linalg.slogdet(transform[:, :-1])[1])
        placements = {key: _with_stretch(each, stretch) for key, each in speaker.align(transform)}
        frames = sum(len(each.path.ids) for each in placements.values())
        total = sum(each.path.log_likelihood for each in placements.values())
        if total >= speaker.first_likelihood * frames:
            return placements
    return dict(speaker.align())


class SentenceAligner:
    """Safe to share between threads. With `fmllr` None, it adapts if the model is made for that."""

    def __init__(self, model: AcousticModel, options: SearchOptions, fmllr: bool | None) -> None:
        self.model = model
        self.adapts = model.wants_adaptation if fmllr is None else fmllr
        self._forced = ForcedAligner(model, self.compile({}), options, persistent=True)

    def compile(self, entries: Entries) -> CompiledLexicon:
        return compile_lexicon(entries, self.model.phones, self.model.silence)

    def align(
        self,
        sentences: Mapping[str, Sentence],
        lexicon: CompiledLexicon,
        stats: ArrayLike | None = None,
    ) -> Iterator[tuple[str, AlignedSentence | str]]:
        """Each key with its result, or the cause of its failure.

        `stats` are for CMVN; the default is those of all the sentences.
        """
        is_grouped = self.adapts and stats is None
        short = {}
        for key, sentence in sentences.items():
            if is_grouped and len(sentence.features) >= voices.SHORTEST_GROUPED:
                yield key, self._describe(self._place_by_voice(sentence, lexicon), sentence.words)
            else:
                short[key] = sentence
        for key, placement in self._place(short, lexicon, stats, adapts=self.adapts).items():
            yield key, self._describe(placement, short[key].words)

    def _place(
        self,
        sentences: Mapping[str, Sentence],
        lexicon: CompiledLexicon,
        stats: ArrayLike | None = None,
        *,
        adapts: bool,
    ) -> dict[str, Placement | str]:
        settings = self.model.features
        features, own_stats = _with_stats(sentences, settings.mfcc.dim)
        stats = own_stats if stats is None else stats

        def load(key: str) -> Speech:
            ids = [lexicon.word_ids[word.key] for word in sentences[key].words]
            return Speech(settings.normalised(features[key], stats), ids, stats)

        speaker = SpeakerAligner(self._forced.with_lexicon(lexicon), list(sentences), load)
        placements = _adapted(speaker) if adapts else dict(speaker.align())
        return {**placements, **speaker.failed}

    def _place_by_voice(self, whole: Sentence, lexicon: CompiledLexicon) -> Placement | str:
        """Align a long recording roughly, and then the phrases of each voice as a speaker's."""
        rough = self._place({"": whole}, lexicon, adapts=False)[""]
        if isinstance(rough, str):
            return rough
        phrases = voices.phrases_of(rough)
        parts = [
            Sentence(whole.features[frames.start : frames.stop], [whole.words[at] for at in words])
            for frames, words in phrases
        ]
        pauses = {str(at): part for at, part in enumerate(parts) if not part.words}
        found = self._place(pauses, lexicon, adapts=False)
        for voice in voices.group_by_voice(whole.features, rough, phrases, lexicon.silences):
            found |= self._place({str(at): parts[at] for at in voice}, lexicon, adapts=True)
        placed = {int(key): each for key, each in found.items() if isinstance(each, Placement)}
        if len(placed) < len(phrases):
            return rough
        in_order = [placed[at] for at in range(len(phrases))]
        return voices.rejoined(rough, phrases, in_order, lexicon.optional_silence)

    def _describe(self, placement: Placement | str, words: list[Word]) -> AlignedSentence | str:
        if isinstance(placement, str):
            return placement
        shift = self.model.features.seconds_per_frame
        unknown = [word.label for word in words if not word.known]
        labels = [word.label for word in words]
        alignment = placement.to_alignment(labels, self.model.phones.labels, 1000 * shift, unknown)
        said = [first < end for first, end in placement.spans]
        timed = iter(alignment.words)
        in_step = [next(timed) if is_said else None for is_said in said]
        spoken = [word for word, is_said in zip(words, said, strict=True) if is_said]
        alignment.words[:] = _join_clitics(alignment.words, spoken)
        return AlignedSentence(
            alignment,
            likelihood=placement.path.log_likelihood / len(placement.path.ids),
            unspoken=[label for label, is_said in zip(labels, said, strict=True) if not is_said],
            words=in_step,
            untyped=[
                Interval("", each.start * shift, each.stop * shift)
                for each in placement.untranscribed
            ],
        )
