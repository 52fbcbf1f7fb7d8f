"""Aligns one utterance."""

import functools
import inspect
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

from fastfeat._base.declared import changed_options, describe, require
from fastfeat._base.pickling import public
from fastfeat._base.textfile import StrPath, fields
from fastfeat.align.forced import ForcedAligner, Speech
from fastfeat.align.intervals import Alignment, Interval
from fastfeat.align.model_dir import check_phones, read_model_dir
from fastfeat.align.search import SearchOptions
from fastfeat.lexicon.lang import Lang
from fastfeat.postprocess.matrices import as_matrix

# Pickles of release 0.1.0 look for the last two here.
__all__ = ["Aligner", "Alignment", "Interval"]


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
        self._paths = os.path.abspath(model_dir), os.path.abspath(lang_dir)
        acoustics, self._lang = read_model_dir(model_dir), Lang(lang_dir)
        check_phones(Path(model_dir), acoustics.model, self._lang)
        self._forced = ForcedAligner(acoustics, self._lang, self._options)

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
        lang = self._lang
        ids, unknown = lang.to_ids(fields(words) if isinstance(words, str) else list(words))
        placement = self._forced.align(Speech(as_matrix(features), ids, cmvn_stats))
        labels = [lang.word_names[word] for word in ids]
        return placement.to_alignment(labels, lang.phone_names, self._frame_shift, unknown)

    __call__ = align

    def __reduce__(self) -> tuple[Any, ...]:
        options = {"frame_shift": self._frame_shift, **changed_options(self._options)}
        return functools.partial(Aligner, **options), self._paths


Aligner.__doc__ = f"{inspect.getdoc(Aligner)}\n{describe(SearchOptions)}"
