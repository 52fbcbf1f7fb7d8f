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
from fastfeat.align.models.acoustic_model import AcousticModel, parse_mfa_model
from fastfeat.align.models.model_files import unzip_model
from fastfeat.lexicon.dictionary import Entries, Pronunciation

VERSION = 2
CHECKPOINT = "checkpoint.zip"
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, KeyError, TypeError)


class Checkpoint(NamedTuple):
    fingerprint: str | None  # Of the inputs. That of version 1 cannot be computed any more.
    stages: list[str]  # All that are finished.
    model: bytes  # As MODEL.zip would be, without its dictionary.
    entries: Entries
    left_out: dict[str, str]
    utterances: int = 0  # That the last stage learned from,
    frames: int = 0  # and their length.

    def read_model(self) -> AcousticModel:
        """Each stage starts from these bytes, so a resumed run gives what a whole one does."""
        return parse_mfa_model(unzip_model(io.BytesIO(self.model), CHECKPOINT))


def save_checkpoint(folder: Path, checkpoint: Checkpoint) -> None:
    record = {"version": VERSION, **checkpoint._asdict()}
    model, stream = record.pop("model"), io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        archive.writestr("record.json", json.dumps(record))
        archive.writestr("model.zip", model)
    files.write_atomically(folder / CHECKPOINT, stream.getvalue())


def load_checkpoint(folder: Path) -> Checkpoint | None:
    if not (path := folder / CHECKPOINT).exists():
        return None
    try:
        with files.blaming(path), zipfile.ZipFile(path) as archive:
            record = json.loads(archive.read("record.json"))
            if (version := record.pop("version")) <= VERSION:
                record["entries"] = {
                    word: [Pronunciation(tuple(phones), *numbers) for phones, *numbers in listed]
                    for word, listed in record["entries"].items()
                }
                found = Checkpoint(model=archive.read("model.zip"), **record)
                return found._replace(fingerprint=None) if version == 1 else found
    except _DAMAGE:
        warn(f"{path} is damaged. Training starts again.")
        return None
    raise InputError(f"{path} is from a later fastfeat. Use that, or remove it.")
