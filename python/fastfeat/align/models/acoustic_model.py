"""A model with all that a dictionary and audio need of it: MFA's, or one of Kaldi's."""

import io
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from fastfeat._base.errors import FastfeatError, FileError, InputError, OptionError, located
from fastfeat._base.matrices import Floats
from fastfeat._base.textfile import StrPath, encode, stream_lines
from fastfeat.align.models import model_meta
from fastfeat.align.models.model_dir import INDEPENDENT_MODEL, read_model_dir
from fastfeat.align.models.model_features import RESAMPLING, FeatureSettings
from fastfeat.align.models.model_files import ModelFiles, find_mfa_folder, zip_model
from fastfeat.features.extractors import Mfcc
from fastfeat.gmm.composer import compose
from fastfeat.gmm.front_end import Deltas, FrontEnd, SplicedLda, read_transform, write_transform
from fastfeat.gmm.model import KaldiModel, read_model, write_model
from fastfeat.gmm.parser import parse_bytes
from fastfeat.gmm.tree import read_tree, write_tree
from fastfeat.lexicon.compiled import SilenceOdds
from fastfeat.lexicon.lang import parse_symbols, read_symbols
from fastfeat.lexicon.phone_set import PhoneSet, kaldi_phone_set

_MFA_SPLICE = 3  # MFA splices so, whatever the metadata says.


@dataclass(frozen=True, kw_only=True)
class AcousticModel(KaldiModel):
    """A model that also knows its phones and features, so that it aligns audio with text."""

    phones: PhoneSet
    features: FeatureSettings
    silence: SilenceOdds = field(default_factory=SilenceOdds)
    speaker_adapted: bool = False
    """Whether it was trained with SAT, which a speaker-independent model also shows."""

    @property
    def wants_adaptation(self) -> bool:
        return self.speaker_adapted or self.speaker_independent is not None


def mfa_front_end(lda: Floats | None) -> FrontEnd:
    """It takes what `FeatureSettings.normalised` gives."""
    context = Deltas() if lda is None else SplicedLda(lda, _MFA_SPLICE, _MFA_SPLICE)
    return FrontEnd(None, context)


def parse_mfa_model(contents: Mapping[str, bytes]) -> AcousticModel:
    if "tree" not in contents:
        raise InputError("There is no tree beside final.mdl.")
    meta = model_meta.parse_meta(contents)
    model = parse_bytes(contents["final.mdl"], "final.mdl", read_model)
    independent = lda = listed = None
    if INDEPENDENT_MODEL in contents:
        independent = parse_bytes(contents[INDEPENDENT_MODEL], INDEPENDENT_MODEL, read_model)
    if "lda.mat" in contents:
        lda = parse_bytes(contents["lda.mat"], "lda.mat", read_transform)
    if "phones.txt" in contents:
        lines = stream_lines(io.BytesIO(contents["phones.txt"]), "phones.txt")
        listed = parse_symbols(lines, "phones.txt")
    tree = parse_bytes(contents["tree"], "tree", read_tree)
    kaldi = KaldiModel(model, tree, mfa_front_end(lda), independent)
    kaldi.check()
    if lda is None:
        dim = model.mixtures.dim // (Deltas().order + 1)
    else:
        dim = lda.shape[1] // (2 * _MFA_SPLICE + 1)
    features = model_meta.features_of(meta, dim)
    kaldi.check_dimension(features.dim)
    phones = model_meta.phones_of(meta, listed, model.transitions.topology.hmm_of_phone)
    silence = model_meta.silence_odds_of(meta)
    return AcousticModel(
        **vars(kaldi),
        phones=phones,
        features=features,
        silence=silence,
        speaker_adapted=model_meta.says_adapted(meta),
    )


def _read_kaldi_model(folder: Path, config: StrPath | None) -> AcousticModel:
    kaldi = read_model_dir(folder, with_independent=True)
    if not (table := folder / "phones.txt").is_file():
        raise FileError(
            f"{folder} has neither MFA's meta.json nor a phones.txt, so its phones have no names. "
            "Copy phones.txt there from the lang directory that it was trained with."
        )
    if not config:
        raise FileError(
            f"{folder} is a Kaldi model, which does not record its features. "
            "Pass the config that it was trained with as `mfcc_config`."
        )
    features = FeatureSettings(Mfcc.from_config(config, **RESAMPLING), subtracts_mean=False)
    try:
        kaldi.check_dimension(features.dim)
        modelled = kaldi.gmm.transitions.topology.hmm_of_phone
        phones = kaldi_phone_set({p: n for p, n in read_symbols(table).items() if n in modelled})
    except InputError as error:
        raise located(f"{folder} with {config}", error) from None
    return AcousticModel(**vars(kaldi), phones=phones, features=features)


def is_mfa_model(path: StrPath) -> bool:
    return os.path.isfile(path) or find_mfa_folder(Path(path)) is not None


def find_mfcc_config(model: StrPath, given: StrPath | None, *folders: Path) -> str | None:
    """The absolute path of a Kaldi model's config: beside it, in `folders`, or in this folder."""
    if is_mfa_model(model):
        if given:
            raise OptionError(f"{model} records its own features. Leave out `mfcc_config`.")
        return None
    if given:
        return os.path.abspath(given)
    usual = [Path(each, "conf", "mfcc.conf") for each in (model, *folders, ".")]
    found = (path for path in [Path(model, "mfcc.conf"), *usual] if path.is_file())
    return next(map(os.path.abspath, found), None)


def read_acoustic_model(
    path: StrPath, mfcc_config: StrPath | None = None, *, to_adapt: bool = True
) -> AcousticModel:
    """Only a Kaldi model needs a config. Unless `to_adapt`, only final.alimdl is used."""
    source = Path(path)
    if not source.exists():
        raise FileError(f"{path}: there is no such model. Pass the path of its zip or folder.")
    if not is_mfa_model(source):
        return _read_kaldi_model(source, mfcc_config)
    with ModelFiles.open(source) as files:
        contents = files.read()
    if not to_adapt and INDEPENDENT_MODEL in contents:
        contents["final.mdl"] = contents.pop(INDEPENDENT_MODEL)
    try:
        return parse_mfa_model(contents)
    except FastfeatError as error:
        raise InputError(f"{path}: {error}") from None


def model_zip(model: AcousticModel, name: str, dictionary: bytes | None = None) -> bytes:
    """A zip that MFA reads too. `name` is that of the folder in it."""
    lda = model.lda
    steps = {
        "uses_splices": lda is not None,
        "uses_deltas": lda is None,
        "uses_speaker_adaptation": model.wants_adaptation,
        "splice_left_context": _MFA_SPLICE,
        "splice_right_context": _MFA_SPLICE,
    }
    table = {"<eps>": 0, **model.phones.ids}
    contents = {
        "meta.json": model_meta.describe_model(model.phones, model.features, model.silence, steps),
        "phones.txt": encode("".join(f"{phone}\t{number}\n" for phone, number in table.items())),
        "tree": compose(write_tree, model.tree),
        "final.mdl": compose(write_model, model.gmm),
    }
    if model.speaker_independent:
        contents[INDEPENDENT_MODEL] = compose(write_model, model.speaker_independent)
    if lda is not None:
        contents["lda.mat"] = compose(write_transform, lda)
    if dictionary:
        contents["dictionary/default.dict"] = dictionary
    return zip_model(contents, name)
