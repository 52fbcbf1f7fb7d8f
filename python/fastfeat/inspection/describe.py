"""`info`: tells what kind of input it has, and describes models and dictionaries."""

import os
import re
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fastfeat._base import files
from fastfeat._base.declared import check_names
from fastfeat._base.errors import InputError
from fastfeat._base.pickling import public
from fastfeat._base.textfile import StrPath, text_of
from fastfeat.align.models.acoustic_model import is_mfa_model, read_acoustic_model
from fastfeat.align.models.dialects import dialects_of
from fastfeat.align.models.model_dir import read_model_dir
from fastfeat.corpus.runner import Progress, Runner
from fastfeat.corpus.sources.corpus_path import mostly
from fastfeat.corpus.sources.settings import ALL_SPLITS, SOURCE_FLAGS, SourceOptions
from fastfeat.corpus.sources.walking import is_audio_name
from fastfeat.gmm.model import GmmHmm, KaldiModel, read_model
from fastfeat.gmm.parser import parse_file
from fastfeat.inspection.archives import describe_archive
from fastfeat.inspection.corpora import Description, describe_corpus
from fastfeat.io.tables.specifiers import is_table
from fastfeat.lexicon.dictionary import DictionaryFile, read_dictionary_file

if TYPE_CHECKING:
    from concurrent.futures import Executor

_HEAD_BYTES = 1 << 14
_MODEL_START = re.compile(rb"(\0B)?<TransitionModel>")
_ARCHIVE_START = re.compile(rb"[^\s\0]{1,1024} (\0B| *\[\s|RIFF)")
_SCRIPT_START = re.compile(rb"\S+[ \t]+[^\n|]+:\d+(\[[\d:,]+\])?[ \t\r]*(\n|$)")
_ARCHIVE_NAME = re.compile(r"\.ark(\.gz)?$|^(ali|trans)\.\d+(\.gz)?$")
_NAMES_AUDIO = re.compile(r"\w\.[A-Za-z]\w{1,3}\b|\|\s*$|/\w+/\w+/|://")
_LONGEST_PHONE = 10  # In characters.


def _describe_gmm(gmm: GmmHmm) -> Description:
    return {
        "kind": "model",
        "phones": len(gmm.transitions.topology.hmm_of_phone),
        "pdfs": gmm.mixtures.num_pdfs,
        "gaussians": len(gmm.mixtures.weights),
        "dimension": gmm.mixtures.dim,
    }


def _describe_kaldi_model(model: KaldiModel) -> Description:
    return _describe_gmm(model.gmm) | {
        "format": "kaldi",
        "context": "monophones" if model.tree.width == 1 else "triphones",
        "transform": "deltas" if model.lda is None else "lda",
        "speaker_adapted": model.speaker_independent is not None,
    }


def describe_model(path: Path) -> Description:
    if path.is_file() and _MODEL_START.match(_head(path)):
        return _describe_gmm(parse_file(path, read_model)) | {"format": "kaldi"}
    if not is_mfa_model(path):
        return _describe_kaldi_model(read_model_dir(path, with_independent=True))
    model, dialects = read_acoustic_model(path), dialects_of(str(path))
    mfcc, names = model.features.mfcc, sorted(model.phones.in_words)
    return _describe_kaldi_model(model) | {
        "format": "mfa",
        "speaker_adapted": model.wants_adaptation,
        "language": dialects.language,
        "sample_rate": int(mfcc.sample_frequency),
        "frame_shift_ms": mfcc.frame_shift,
        "features": "mfcc and pitch" if model.features.pitch else "mfcc",
        "dictionaries": list(dialects.available),
        "phones": len(names),
        "phone_names": names,
    }


def describe_dictionary(file: DictionaryFile, check: bool) -> Description:
    phones: Counter[str] = Counter()
    entries: Counter[tuple[str, tuple[str, ...]]] = Counter()
    unreadable, with_probability = {}, 0
    for row in file.rows:
        try:
            found = file.pronunciation(row)
        except InputError as error:
            unreadable[file.spellings[row]] = str(error)
            continue
        phones.update(found.phones)
        entries[file.spellings[row], found.phones] += 1
        with_probability += found.probability is not None
    description = {
        "kind": "dictionary",
        "words": len({word for word, _ in entries}),
        "pronunciations": len(entries),
        "with_probability": with_probability,
        "phones": len(phones),
        "phone_counts": dict(phones.most_common()),
        "unreadable": unreadable,
    }
    if check:
        repeated = (entry for entry, times in entries.items() if times > 1)
        listed = {word: f"It is listed twice as {' '.join(sounds)}." for word, sounds in repeated}
        description["problems"] = {"duplicated": listed}
    return description


def _head(path: Path) -> bytes:
    with files.blaming(path), open(path, "rb") as file:
        return file.read(_HEAD_BYTES)


def _is_dictionary(path: Path, head: bytes) -> bool:
    """Lists of audio also have a word and more on each line, but that names files."""
    if path.suffix.lower() in (".dict", ".dic", ".lex"):
        return True
    if b"\0" in head or path.suffix.lower() in (".scp", ".csv", ".json", ".jsonl"):
        return False
    lines = text_of(head, str(path)).split("\n")[: -1 if len(head) == _HEAD_BYTES else None]
    entries = [each.partition(" #")[0].split() for each in lines if not each.startswith((";", "#"))]
    words = [fields[0] for fields in entries if fields]
    if mostly(words, lambda word: is_audio_name(word) or "|" in word[1:-1]):
        return False
    sounds = [fields[1:] for fields in entries if fields]
    phones = {phone for each in sounds for phone in each}
    is_short = all(len(each) <= _LONGEST_PHONE and not _NAMES_AUDIO.search(each) for each in phones)
    has_letters = any(map(str.isalpha, "".join(phones)))
    return bool(sounds) and all(sounds) and is_short and has_letters


def _kind_of(path: Path) -> str:
    if path.is_dir():
        if (path / "final.mdl").is_file() or is_mfa_model(path):
            return "model"
        has_only_features = (path / "feats.scp").is_file() and not (path / "wav.scp").exists()
        return "features" if has_only_features else "corpus"
    if not path.is_file():
        return "corpus"
    head = _head(path)
    if path.suffix.lower() == ".zip" or _MODEL_START.match(head):
        return "model"
    if _ARCHIVE_NAME.search(path.name) or _ARCHIVE_START.match(head):
        return "ark"
    if path.suffix == ".scp" and path.name != "wav.scp" and _SCRIPT_START.match(head):
        return "scp"
    return "dictionary" if _is_dictionary(path, head) else "corpus"


@public
def info(
    source: StrPath | Sequence[StrPath],
    *,
    check: bool = False,
    nj: int | None = None,
    executor: "Executor | None" = None,
    progress: Callable[[Progress], None] | None = None,
    **source_options: Any,
) -> dict[str, Any]:
    """Say what is in a corpus, an archive, a model or a dictionary. Nothing is written.

    Parameters
    ----------
    source : path, str or list of paths
        Any input of `extract`; an archive, an scp or a specifier such as "ark:feats.ark"; an MFA or
        Kaldi model; or a pronunciation dictionary.
    check : bool
        Decode everything, and list by id what is wrong. Otherwise only headers are read.
    nj, executor, progress, **source_options
        As for `extract`. All splits are described, unless `split` chooses.

    Returns
    -------
    dict
        Plain values, as `fastfeat info --json` prints them. "kind" is corpus, archive, model or
        dictionary, and "sampled" is true if figures are estimated from a part of the input.
    """
    check_names(source_options, SOURCE_FLAGS)
    source_options["split"] = source_options.get("split") or ALL_SPLITS
    options = SourceOptions.take_from(source_options)
    name = os.fspath(source) if isinstance(source, str | os.PathLike) else ""
    path = Path(name)
    if is_table(name) and not os.path.exists(name):
        return describe_archive(name, check, options.allow_pipes)
    kind = _kind_of(path) if os.path.exists(name) else "corpus"
    if kind == "model":
        return describe_model(path)
    if kind == "dictionary":
        return describe_dictionary(read_dictionary_file(path), check)
    if kind in ("ark", "scp"):
        if name.endswith("|"):
            raise InputError(f"{name} would pass for a command. Rename the file.")
        return describe_archive(f"{kind}:{os.path.abspath(path)}", check, options.allow_pipes)
    features = f"scp:{os.path.abspath(path / 'feats.scp')}"
    if kind == "features":
        return describe_archive(features, check, options.allow_pipes)
    description = describe_corpus(source, options, check, Runner(nj, executor, progress))
    if name and os.path.isfile(path / "feats.scp"):
        description["features"] = describe_archive(features, check, options.allow_pipes)
    return description
