"""The model's zip, the files beside it, and the folder in which a run keeps its work."""

import contextlib
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from fastfeat._base import files
from fastfeat._base.errors import OptionError
from fastfeat._base.written import RecordedTransaction
from fastfeat.lexicon.dictionary import Entries, format_dictionary
from fastfeat.training.checkpoint import CHECKPOINT

LEFT_OUT_SUFFIX = ".left_out.txt"
UNKNOWN_WORDS_SUFFIX = ".unknown_words.txt"


class Products(NamedTuple):
    model: bytes
    dictionary: Entries
    left_out: Mapping[str, str]
    unknown_words: Mapping[str, int]


def check_destination(model: Path) -> None:
    if model.suffix != ".zip" or model.is_dir():
        raise OptionError(
            f"{model} cannot be the model: that is a file whose name ends in .zip. "
            "The order is corpus, dictionary, model."
        )


def _job_name(model: Path) -> str:
    return f"train-{files.file_name_for(model.stem)}"


@contextlib.contextmanager
def work_folder(model: Path) -> Iterator[Path]:
    """Of a run that does not end well, the checkpoint stays."""
    folder = files.make_folder(files.absolute(model).parent / files.STATE / _job_name(model))
    try:
        with files.locked(folder):
            try:
                yield folder
                (folder / CHECKPOINT).unlink(missing_ok=True)
            finally:
                for path in folder.glob("*.features"):
                    path.unlink(missing_ok=True)
    finally:
        with contextlib.suppress(OSError):
            folder.rmdir()
            folder.parent.rmdir()


def publish(model: Path, products: Products, inputs: Sequence[Path]) -> Path:
    """Returns the dictionary's path: MODEL.dict, unless an input or someone's file has that."""
    folder = model.parent
    lists = {LEFT_OUT_SUFFIX: products.left_out, UNKNOWN_WORDS_SUFFIX: products.unknown_words}
    with files.locked(folder), RecordedTransaction(folder, _job_name(model)) as transaction:
        dictionary = model.with_suffix(".dict")
        while transaction.is_foreign(dictionary) or _is_among(dictionary, inputs):
            if not transaction.is_foreign(dictionary):
                transaction.write(dictionary, dictionary.read_bytes())  # Or it would be removed.
            dictionary = dictionary.with_suffix(".trained.dict")
        transaction.write(dictionary, format_dictionary(products.dictionary))
        for suffix, listed in lists.items():
            if listed:
                lines = (f"{key} {' '.join(str(value).split())}" for key, value in listed.items())
                transaction.write(model.with_suffix(suffix), files.join_lines(lines))
        transaction.write(model, products.model)
    return dictionary


def _is_among(path: Path, others: Sequence[Path]) -> bool:
    return path.exists() and any(
        other.exists() and os.path.samefile(path, other) for other in others
    )
