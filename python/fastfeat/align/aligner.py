"""Aligns one utterance."""

import functools
import inspect
import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastfeat._base.declared import describe, require
from fastfeat._base.errors import InputError
from fastfeat._base.pickling import public
from fastfeat._base.textfile import StrPath, fields
from fastfeat.align.frontend import FrontEnd
from fastfeat.align.search import BestPath, Search, SearchOptions
from fastfeat.datadir import layout
from fastfeat.lexicon.lang import Lang
from fastfeat.postprocess.matrices import Floats, as_matrix


@public
class Interval(NamedTuple):
    """A word or a phone, with its times in seconds from the start of the utterance."""

    label: str
    start: float
    end: float


@public
@dataclass(frozen=True, eq=False)
class Alignment:
    """Where the words and phones of one utterance lie."""

    words: list[Interval]
    """Unknown words bear the label of the lang directory's OOV word. Silences are gaps."""
    phones: list[Interval]
    """They cover the utterance, silence included."""
    transition_ids: NDArray[np.int32]
    """Kaldi's alignment: one id for each frame."""
    score: float
    """The path's log probability, with the scales applied."""
    unknown_words: list[str]


@public
class Aligner:
    """Force-aligns utterances with a Kaldi GMM-HMM model. Safe to share between threads.

    Parameters
    ----------
    model_dir : path
        Holds final.mdl and tree, and perhaps final.mat and the cmvn, splice and delta options.
    lang_dir : path
        Made by Kaldi's prepare_lang.sh, with the model's phones.
    frame_shift : float, default 10.0
        Time between frames, in milliseconds.
    """

    def __init__(
        self, model_dir: StrPath, lang_dir: StrPath, *, frame_shift: float = 10.0, **options: Any
    ) -> None:
        require(frame_shift > 0, "frame_shift", frame_shift, "positive")
        self._options, self._frame_shift = SearchOptions(**options), frame_shift
        self._folder = layout.existing_folder(model_dir, "model directory")
        layout.require_files(self._folder, "final.mdl", "tree")
        self._paths = os.path.abspath(model_dir), os.path.abspath(lang_dir)
        self._lang = Lang(lang_dir)
        self._front_end = FrontEnd(self._folder)
        self._search = Search(self._folder / "final.mdl", self._lang, self._options)

    def align(
        self,
        features: ArrayLike,
        words: str | Sequence[str],
        *,
        cmvn_stats: ArrayLike | None = None,
    ) -> Alignment:
        """Align raw features, such as those of `fastfeat.mfcc`, with their words.

        CMVN, and deltas or LDA, are applied here. `cmvn_stats` should be the speaker's; the
        default is the utterance's own. Raises InputError if the words do not fit the audio.
        """
        ids, unknown = self._lang.to_ids(fields(words) if isinstance(words, str) else list(words))
        path = self._search(self._prepare(as_matrix(features), cmvn_stats), ids)
        return self._describe(path, ids, unknown)

    __call__ = align

    def _prepare(self, features: Floats, stats: ArrayLike | None) -> Floats:
        if not len(features):
            raise InputError("The utterance has no frames.")
        self._front_end.check(features.shape[1], self._search.model.dim)
        return self._front_end(features, stats)

    def _describe(self, path: BestPath, words: list[int], unknown: list[str]) -> Alignment:
        lang = self._lang
        numbers, bounds = self._search.model.transitions.split(path.ids)
        phones, times = numbers.tolist(), (bounds * self._frame_shift / 1000).tolist()
        spans = lang.word_spans(words, phones)
        return Alignment(
            words=[
                Interval(lang.word_names[word], times[first], times[end])
                for word, (first, end) in zip(words, spans, strict=True)
            ],
            phones=list(map(Interval, map(lang.phone_names.__getitem__, phones), times, times[1:])),
            transition_ids=path.ids,
            score=path.score,
            unknown_words=unknown,
        )

    def __reduce__(self) -> tuple[Any, ...]:
        options = {"frame_shift": self._frame_shift, **self._options._changed()}
        return functools.partial(Aligner, **options), self._paths


Aligner.__doc__ = f"{inspect.getdoc(Aligner)}\n{describe(SearchOptions)}"
