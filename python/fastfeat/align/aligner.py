"""Aligns one utterance."""

import dataclasses
import functools
import inspect
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fastfeat._base.declared import changed_options, describe, require
from fastfeat._base.errors import InputError, OptionError, warn
from fastfeat._base.matrices import Floats, as_matrix
from fastfeat._base.pickling import public
from fastfeat._base.textfile import StrPath, fields
from fastfeat.align.dictionary_setup import DictionarySetup, ModelOptions, read_vocabulary
from fastfeat.align.engine.forced import SpeakerAligner, Speech
from fastfeat.align.engine.search import SearchOptions
from fastfeat.align.engine.sentences import Sentence, find_breaks
from fastfeat.align.models.hub import is_model_name
from fastfeat.align.models.model_dir import INDEPENDENT_MODEL
from fastfeat.align.models.model_features import FeatureSettings
from fastfeat.align.outputs.reports import describe_mismatches
from fastfeat.align.results import Alignment, DoubtfulStretch, Interval
from fastfeat.align.with_dictionary import timed_words
from fastfeat.align.with_lang import LangSetup, is_lang_dir
from fastfeat.features.samples import as_array
from fastfeat.features.scale import factor_for
from fastfeat.io.audio.clip import Audio
from fastfeat.io.audio.reading import read_audio
from fastfeat.lexicon.dictionary import as_paths

# Pickles of release 0.1.0 look for the last two here.
__all__ = ["Aligner", "Alignment", "Interval"]

_MOST_CHANNELS = 64


class _SampleForm(NamedTuple):
    rate: int | None
    scale: float | None


class _WithLang:
    def __init__(self, setup: LangSetup) -> None:
        self._aligner = setup.load()

    def align(
        self, features: Any, words: str | Sequence[str], stats: ArrayLike | None, form: _SampleForm
    ) -> Alignment:
        if any(form) or isinstance(features, Audio | str | os.PathLike):
            raise InputError("With a lang directory, pass features, such as fastfeat.mfcc gives.")
        aligner = self._aligner
        ids, unknown = aligner.lang.to_ids(fields(words) if isinstance(words, str) else list(words))
        speech = Speech(as_matrix(features), ids, stats)
        speaker = SpeakerAligner(aligner.forced, [""], lambda _: speech)
        transform = speaker.adapt() if aligner.setup.fmllr else None
        # With too little speech for a transform, the speaker-independent model fits better.
        if transform is not None and np.array_equal(transform, np.eye(*transform.shape)):
            transform = None
        if not (placement := dict(speaker.align(transform)).get("")):
            raise InputError(speaker.failed[""])
        found, path = aligner.describe(placement, ids), placement.path
        said, phones = [w.interval for w in found.words], [Interval(*p) for p in found.phones]
        return Alignment(said, phones, path.ids, path.score, unknown)


def _to_features(given: Any, form: _SampleForm, settings: FeatureSettings) -> Floats:
    if isinstance(given, str | os.PathLike | bytes):
        given = read_audio(given)
    rate, scale = form
    if isinstance(given, tuple) and len(given) == 2 and isinstance(given[1], int | np.integer):
        if rate not in (None, given[1]):
            raise InputError(f"The audio is at {given[1]} Hz. Leave out `sample_rate`.")
        if isinstance(given, Audio):
            return settings.compute(given)
        given, rate = given
    samples = as_array(given)
    if samples.ndim == 2 and samples.shape[1] == settings.dim and rate is None:
        return as_matrix(samples)
    if samples.ndim == 2 and samples.shape[1] <= 2 < len(samples):  # As soundfile gives them.
        samples = np.ascontiguousarray(samples.T)
    is_sound = samples.ndim == 1 or (samples.ndim == 2 and 0 < len(samples) <= _MOST_CHANNELS)
    if samples.dtype.kind not in "iuf" or not is_sound:
        raise InputError(
            "Pass a file, an Audio, samples as (samples,) or (channels, samples), or features as "
            f"(frames, {settings.dim}). This is {samples.dtype} of shape {samples.shape}."
        )
    if (factor := scale or factor_for(samples.reshape(-1))) != 1:
        samples = samples * float(factor)
    return settings.compute(Audio(samples, int(rate or settings.mfcc.sample_frequency)))


class _WithDictionary:
    def __init__(
        self, setup: DictionarySetup, path: StrPath | None, extras: list[str], using: ModelOptions
    ) -> None:
        self._aligner = setup.load()
        self._vocabulary, self._dictionary = read_vocabulary(
            setup.model, self._aligner.model, path, extras, using
        )

    def align(
        self, audio: Any, text: str | Sequence[str], stats: ArrayLike | None, form: _SampleForm
    ) -> Alignment:
        aligner, settings = self._aligner, self._aligner.model.features
        text = text if isinstance(text, str) else " ".join(text)
        words = self._vocabulary.words(text)
        self._dictionary.warn_of_skipped()
        if not words:
            raise InputError("The transcript has no words.")
        features = _to_features(audio, form, settings)
        lexicon = aligner.compile(self._vocabulary.entries(word.key for word in words))
        sentence = Sentence(features, words, breaks=find_breaks(text, words))
        ((_, found),) = aligner.align({"": sentence}, lexicon, stats)
        if isinstance(found, str):
            raise InputError(found)
        timed = timed_words(words, found, len(features) * settings.seconds_per_frame)
        alignment = dataclasses.replace(
            found.alignment,
            words=[word.interval for word in timed if word.said],
            untyped=list(found.untyped),
            unsaid=[word.interval for word in timed if not (word.said or word.optional)],
        )
        _warn_of_mismatches(alignment)
        return alignment


def _warn_of_mismatches(alignment: Alignment) -> None:
    kinds = {"untyped": alignment.untyped, "unsaid": alignment.unsaid}
    for sentence in describe_mismatches(
        DoubtfulStretch("", "", start, end, 0, kind, label)
        for kind, intervals in kinds.items()
        for label, start, end in intervals
    ):
        warn(sentence)


def _looks_like_a_model(path: StrPath) -> bool:
    return os.fspath(path).endswith(".zip") or Path(path, "final.mdl").exists()


@public
class Aligner:
    """Force-aligns utterances with a GMM-HMM model. Safe to share between threads.

    Parameters
    ----------
    model_dir : path or str
        A model of the Montreal Forced Aligner's (MFA's), as a zip, a folder or its name on Hugging
        Face. Or Kaldi's: final.mdl and tree, and perhaps final.mat and the cmvn, splice and delta
        options.
    lang_dir : path, optional
        A pronunciation dictionary, unless the model holds one. Or, for a Kaldi model, a directory
        made by prepare_lang.sh with its phones.
    frame_shift : float, default 10.0
        With a lang directory: the time between frames, in milliseconds.
    extra_dictionaries : paths
        With a dictionary: more words and pronunciations.
    fmllr : bool, optional
        Adapt to an utterance that has over 5 s of speech. A SAT model does so by default.
    mfcc_config : path, optional
        With a dictionary and a Kaldi model: the options of its features.
    dialect : str, optional
        Which of the model's own dictionaries to use, if not its default.
    language : str, optional
        With a dictionary: the language in which numbers are read, if not the model's.
    """

    def __init__(
        self,
        model_dir: StrPath,
        lang_dir: StrPath | None = None,
        *,
        frame_shift: float = 10.0,
        extra_dictionaries: Iterable[StrPath] = (),
        fmllr: bool | None = None,
        mfcc_config: StrPath | None = None,
        dialect: str | None = None,
        language: str | None = None,
        **options: Any,
    ) -> None:
        require(frame_shift > 0, "frame_shift", frame_shift, "positive")
        search = SearchOptions(**options)
        extras = [os.path.abspath(path) for path in as_paths(extra_dictionaries)]
        self._paths = (
            model_dir if is_model_name(model_dir) else os.path.abspath(model_dir),
            os.path.abspath(lang_dir) if lang_dir and os.path.exists(lang_dir) else lang_dir,
        )
        self._keywords: dict[str, Any] = changed_options(search) | {"fmllr": fmllr}
        self._backend: _WithLang | _WithDictionary
        if lang_dir and _looks_like_a_model(lang_dir) and not _looks_like_a_model(model_dir):
            raise OptionError(f"Pass the model, {lang_dir}, first and its lexicon second.")
        if lang_dir and is_lang_dir(lang_dir, model_dir):
            if extras or mfcc_config or dialect or language:
                raise OptionError(
                    "`extra_dictionaries`, `mfcc_config`, `dialect` and `language` need a "
                    f"dictionary, but {lang_dir} is a lang directory."
                )
            adapts = Path(model_dir, INDEPENDENT_MODEL).is_file() if fmllr is None else fmllr
            paths = os.fspath(model_dir), os.fspath(lang_dir)
            self._backend = _WithLang(
                LangSetup(*paths, search, frame_shift, adapts, confidence=True)
            )
            self._keywords["frame_shift"] = frame_shift
        else:
            require(frame_shift == 10, "frame_shift", frame_shift, "left to the model's features")
            chosen = {"dialect": dialect, "language": language}
            using = ModelOptions.take_from({**chosen, "fmllr": fmllr, "mfcc_config": mfcc_config})
            setup = DictionarySetup.of(model_dir, using, search)
            self._backend = _WithDictionary(setup, lang_dir, extras, using)
            self._keywords |= {**chosen, "extra_dictionaries": extras}
            self._keywords["mfcc_config"] = setup.mfcc_config

    def align(
        self,
        features: ArrayLike | Audio | StrPath,
        words: str | Sequence[str],
        *,
        cmvn_stats: ArrayLike | None = None,
        sample_rate: int | None = None,
        scale: float | None = None,
    ) -> Alignment:
        """Align one utterance with its words. Raises InputError if they do not fit the audio.

        With a dictionary, pass a sentence as typed, and audio: a file, an `Audio`, a pair of
        samples and their rate, or samples at `sample_rate`, which defaults to the model's. Samples
        that are neither on the int16 scale nor in [-1, 1] need a `scale`, as for `fastfeat.mfcc`.

        With either kind of lexicon, raw features will do, such as those of `fastfeat.mfcc`. CMVN,
        and deltas or LDA, are applied here. `cmvn_stats` should be the speaker's; the default is
        the utterance's own.
        """
        return self._backend.align(features, words, cmvn_stats, _SampleForm(sample_rate, scale))

    __call__ = align

    def __reduce__(self) -> tuple[Any, ...]:
        return functools.partial(Aligner, **self._keywords), self._paths


Aligner.__doc__ = f"{inspect.getdoc(Aligner)}\n{describe(SearchOptions)}"
