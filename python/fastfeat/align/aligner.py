"""Aligns one utterance."""

import functools
import inspect
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

from fastfeat._base.declared import changed_options, describe, require
from fastfeat._base.errors import FileError, InputError, OptionError, warn
from fastfeat._base.pickling import public
from fastfeat._base.textfile import StrPath, fields
from fastfeat.align.engine.forced import ForcedAligner, Speech
from fastfeat.align.engine.intervals import Alignment, Interval
from fastfeat.align.engine.search import SearchOptions
from fastfeat.align.engine.sentences import Sentence, SentenceAligner, describe_mismatches
from fastfeat.align.models.acoustic_model import find_mfcc_config, is_mfa_model, read_acoustic_model
from fastfeat.align.models.model_dir import check_phones, read_model_dir
from fastfeat.align.models.model_features import FeatureSettings
from fastfeat.features.samples import as_array, looks_normalised
from fastfeat.io.audio.clip import Audio
from fastfeat.io.audio.reading import read_audio
from fastfeat.lexicon.dictionary import as_paths, read_dictionary
from fastfeat.lexicon.lang import Lang
from fastfeat.lexicon.vocabulary import Vocabulary
from fastfeat.postprocess.matrices import Floats, as_matrix

# Pickles of release 0.1.0 look for the last two here.
__all__ = ["Aligner", "Alignment", "Interval"]

_FULL_SCALE = 32768
_MOST_CHANNELS = 64


def takes_dictionary(lexicon: StrPath, model: StrPath) -> bool:
    """Whether `lexicon` is to be read as a dictionary, and not as a lang directory."""
    if not (os.path.exists(lexicon) or os.path.exists(model)):
        raise FileError(
            f"{model}: there is no such model directory or zip, nor is {lexicon} a dictionary or "
            "lang directory. Pass paths: MFA's models are not downloaded by name. They are "
            "published at https://mfa-models.readthedocs.io."
        )
    if not os.path.isdir(lexicon):
        return os.path.exists(lexicon) or is_mfa_model(model)
    if os.path.isfile(model) or (is_mfa_model(model) and not Path(lexicon, "L.fst").exists()):
        inside = sorted(Path(lexicon).glob("**/*.dict"))
        raise FileError(
            f"{lexicon} is a folder, but {model} needs a dictionary: a file with a word and its "
            f"phones on each line{f', such as {inside[0]}' if inside else ''}."
        )
    return False


def _in_order(first: StrPath, second: StrPath) -> tuple[StrPath, StrPath]:
    """The model, and then its lexicon. A dictionary may come first, as it does in the command."""
    if os.path.isfile(first) and os.path.exists(second):
        with open(first, "rb") as file:
            if file.read(2) != b"PK" and not str(first).endswith((".zip", ".mdl")):
                return second, first
    return first, second


class _LangAligner:
    def __init__(self, model: StrPath, lang: StrPath, options: SearchOptions, shift: float) -> None:
        acoustics, self._lang = read_model_dir(model), Lang(lang)
        check_phones(Path(model), acoustics.gmm, self._lang)
        self._forced, self._frame_shift = ForcedAligner(acoustics, self._lang, options), shift

    def align(
        self, features: Any, words: str | Sequence[str], stats: ArrayLike | None, rate: int | None
    ) -> Alignment:
        if rate is not None or isinstance(features, Audio | str | os.PathLike):
            raise InputError("With a lang directory, pass features, such as fastfeat.mfcc gives.")
        lang = self._lang
        ids, unknown = lang.to_ids(fields(words) if isinstance(words, str) else list(words))
        placement = self._forced.align(Speech(as_matrix(features), ids, stats))
        labels = [lang.word_names[word] for word in ids]
        return placement.to_alignment(labels, lang.phone_names, self._frame_shift, unknown)


def _to_features(given: Any, rate: int | None, settings: FeatureSettings) -> Floats:
    if isinstance(given, str | os.PathLike | bytes):
        given = read_audio(given)
    if isinstance(given, Audio):
        if rate not in (None, given.sample_rate):
            raise InputError(f"The audio is at {given.sample_rate} Hz. Leave out `sample_rate`.")
        return settings.compute(given)
    samples = as_array(given)
    if samples.ndim == 2 and samples.shape[1] == settings.dim and rate is None:
        return as_matrix(samples)
    is_sound = samples.ndim == 1 or (samples.ndim == 2 and 0 < len(samples) <= _MOST_CHANNELS)
    if samples.dtype.kind not in "iuf" or not is_sound:
        raise InputError(
            "Pass a file, an Audio, samples as (samples,) or (channels, samples), or features as "
            f"(frames, {settings.dim}). This is {samples.dtype} of shape {samples.shape}."
        )
    if looks_normalised(samples.reshape(-1)):
        samples = samples * float(_FULL_SCALE)
    return settings.compute(Audio(samples, rate or int(settings.mfcc.sample_frequency)))


class _DictionaryAligner:
    def __init__(self, sentences: SentenceAligner, dictionaries: Sequence[StrPath]) -> None:
        self._sentences = sentences
        self._words = read_dictionary(
            dictionaries[0], dictionaries[1:], sentences.model.phones.in_words
        )
        self._vocabulary = Vocabulary(self._words, noise=sentences.model.phones.noise)

    def align(
        self, audio: Any, text: str | Sequence[str], stats: ArrayLike | None, rate: int | None
    ) -> Alignment:
        words = self._vocabulary.words(text if isinstance(text, str) else " ".join(text))
        self._words.warn_of_skipped()
        if not words:
            raise InputError("The transcript has no words.")
        sentence = Sentence(_to_features(audio, rate, self._sentences.model.features), words)
        entries = self._vocabulary.entries(word.key for word in words)
        ((_, found),) = self._sentences.align(
            {"": sentence}, self._sentences.compile(entries), stats
        )
        if isinstance(found, str):
            raise InputError(found)
        if mismatches := describe_mismatches(found):
            warn(mismatches)
        return found.alignment


@public
class Aligner:
    """Force-aligns utterances with a GMM-HMM model. Safe to share between threads.

    Parameters
    ----------
    model_dir : path
        A model of the Montreal Forced Aligner's (MFA's), as a zip or a folder. Or Kaldi's:
        final.mdl and tree, and perhaps final.mat and the cmvn, splice and delta options.
    lang_dir : path
        A pronunciation dictionary, which may also come first. Or, for a Kaldi model, a directory
        made by prepare_lang.sh with its phones.
    frame_shift : float, default 10.0
        With a lang directory: the time between frames, in milliseconds.
    extra_dictionaries : paths
        With a dictionary: more words and pronunciations.
    fmllr : bool, optional
        With a dictionary: adapt to an utterance that has over 5 s of speech. A SAT model does so
        by default.
    mfcc_config : path, optional
        With a dictionary and a Kaldi model: the options of its features.
    """

    def __init__(
        self,
        model_dir: StrPath,
        lang_dir: StrPath,
        *,
        frame_shift: float = 10.0,
        extra_dictionaries: Iterable[StrPath] = (),
        fmllr: bool | None = None,
        mfcc_config: StrPath | None = None,
        **options: Any,
    ) -> None:
        require(frame_shift > 0, "frame_shift", frame_shift, "positive")
        search, (model, lexicon) = SearchOptions(**options), _in_order(model_dir, lang_dir)
        extras = [os.path.abspath(path) for path in as_paths(extra_dictionaries)]
        self._paths = os.path.abspath(model), os.path.abspath(lexicon)
        self._keywords = changed_options(search)
        self._backend: _LangAligner | _DictionaryAligner
        if takes_dictionary(lexicon, model):
            require(frame_shift == 10, "frame_shift", frame_shift, "left to the model's features")
            config = find_mfcc_config(model, mfcc_config)
            self._keywords |= {"extra_dictionaries": extras, "fmllr": fmllr, "mfcc_config": config}
            sentences = SentenceAligner(read_acoustic_model(model, config), search, fmllr)
            self._backend = _DictionaryAligner(sentences, [lexicon, *extras])
        elif extras or fmllr or mfcc_config:
            raise OptionError(
                "`extra_dictionaries`, `fmllr` and `mfcc_config` need a dictionary, "
                f"but {lexicon} is taken for a lang directory."
            )
        else:
            self._keywords["frame_shift"] = frame_shift
            self._backend = _LangAligner(model, lexicon, search, frame_shift)

    def align(
        self,
        features: ArrayLike | Audio | StrPath,
        words: str | Sequence[str],
        *,
        cmvn_stats: ArrayLike | None = None,
        sample_rate: int | None = None,
    ) -> Alignment:
        """Align one utterance with its words. Raises InputError if they do not fit the audio.

        With a dictionary, pass a sentence as typed, and audio: a file, an `Audio`, or samples at
        `sample_rate`, which defaults to the model's. Samples are on the int16 scale or in [-1, 1].

        With either kind of lexicon, raw features will do, such as those of `fastfeat.mfcc`. CMVN,
        and deltas or LDA, are applied here. `cmvn_stats` should be the speaker's; the default is
        the utterance's own.
        """
        return self._backend.align(features, words, cmvn_stats, sample_rate)

    __call__ = align

    def __reduce__(self) -> tuple[Any, ...]:
        return functools.partial(Aligner, **self._keywords), self._paths


Aligner.__doc__ = f"{inspect.getdoc(Aligner)}\n{describe(SearchOptions)}"
