"""What a finished stage leaves, so that a killed run goes on from there.

It is one zip, and so whole or absent: `model.zip`, and a `record.json` with a version.
"""

import io
import json
import zipfile
import zlib
from pathlib import Path
from typing import NamedTuple

from fastfeat._base import files
from fastfeat._base.errors import InputError, warn
from fastfeat.align.models.acoustic_model import parse_mfa_model
from fastfeat.align.models.model_files import unzip_model
from fastfeat.lexicon.dictionary import Entries, Pronunciation
from fastfeat.training.trainee import Trainee

VERSION = 1
CHECKPOINT = "checkpoint.zip"
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, KeyError, TypeError)


class Checkpoint(NamedTuple):
    fingerprint: str
    stages: list[str]  # All that are finished.
    model: bytes  # As MODEL.zip would be.
    entries: Entries
    left_out: dict[str, str]
    utterances: int = 0  # That the last stage learned from,
    frames: int = 0  # and their length.

    def trainee(self) -> Trainee:
        """Each stage starts from these bytes, so a resumed run gives what a whole one does."""
        return Trainee.of(parse_mfa_model(unzip_model(io.BytesIO(self.model), CHECKPOINT)))


def save_checkpoint(folder: Path, checkpoint: Checkpoint) -> None:
    record = {"version": VERSION, **checkpoint._asdict()}
    model = record.pop("model")
    with (
        files.Transaction() as transaction,
        transaction.open(folder / CHECKPOINT) as file,
        zipfile.ZipFile(file, "w") as archive,
    ):
        archive.writestr("record.json", json.dumps(record))
        archive.writestr("model.zip", model)


def _read(path: Path) -> Checkpoint | None:
    """None if it is of another version."""
    with files.blaming(path), zipfile.ZipFile(path) as archive:
        record = json.loads(archive.read("record.json"))
        if record.pop("version") != VERSION:
            return None
        record["entries"] = {
            word: [Pronunciation(tuple(phones), *numbers) for phones, *numbers in listed]
            for word, listed in record["entries"].items()
        }
        return Checkpoint(model=archive.read("model.zip"), **record)


def load_checkpoint(folder: Path, fingerprint: str, stages: list[str]) -> Checkpoint | None:
    """One from the same inputs, that lies on the way through these `stages`."""
    if not (path := folder / CHECKPOINT).exists():
        return None
    try:
        found = _read(path)
    except _DAMAGE:
        warn(f"{path} is damaged. Training starts again.")
        return None
    if not found:
        raise InputError(f"{path} is from a later fastfeat. Use that, or remove it.")
    if found.fingerprint != fingerprint or found.stages != stages[: len(found.stages)]:
        warn("An unfinished run had other inputs, or went further. Training starts again.")
        return None
    return found
