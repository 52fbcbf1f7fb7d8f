"""The files of an MFA model, from its zip or folder. Nothing is unpacked to disk."""

import io
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from typing import BinaryIO

from fastfeat._base import files
from fastfeat._base.errors import InputError, examples

MAX_MODEL_BYTES = 1 << 30
META_FILES = ("meta.json", "meta.yaml")

_WANTED = ("final.mdl", "final.alimdl", "tree", "lda.mat", "phones.txt", *META_FILES)
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, RuntimeError, OverflowError)
_EARLIEST_ZIP_DATE = (1980, 1, 1, 0, 0, 0)


def _check_size(size: int, name: str) -> None:
    if size > MAX_MODEL_BYTES:
        raise InputError(
            f"{name} holds {size >> 20} MB of model files, over the limit of "
            f"{MAX_MODEL_BYTES >> 20} MB."
        )


def _model_members(archive: zipfile.ZipFile, name: str) -> dict[str, zipfile.ZipInfo]:
    paths = {PurePosixPath(each.filename.replace("\\", "/")): each for each in archive.infolist()}
    folders = [path.parent for path in paths if path.name == "final.mdl"]
    if len(folders) != 1:
        raise InputError(
            f"{name} must hold one acoustic model, but has {len(folders)} files named final.mdl. "
            f"It holds {examples(path.name for path in paths) or 'nothing'}."
        )
    return {file: paths[folders[0] / file] for file in _WANTED if folders[0] / file in paths}


def unzip_model(stream: BinaryIO, name: str) -> dict[str, bytes]:
    try:
        with zipfile.ZipFile(stream) as archive:
            members = _model_members(archive, name)
            _check_size(sum(member.file_size for member in members.values()), name)
            contents = {}
            for file_name, member in members.items():
                # With the other methods, zipfile does not bound what one read unpacks.
                if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                    raise InputError(f"{name} uses an unusual compression. Pass it unpacked.")
                with archive.open(member) as file:
                    contents[file_name] = file.read(member.file_size + 1)
            return contents
    except InputError:
        raise
    except _DAMAGE as error:
        raise InputError(
            f"{name} is not a model's zip, or is damaged or cut short ({error}). MODEL is an "
            "acoustic model of MFA's, zipped or not, or a Kaldi model directory."
        ) from None


def find_mfa_folder(folder: Path) -> Path | None:
    """Where under a folder an MFA model lies: in it, in acoustic/, or where its zip unpacked."""
    direct = (folder / "final.mdl").is_file()
    found = [folder] if direct else [path.parent for path in folder.glob("*/final.mdl")]
    if len(found) == 1 and any((found[0] / meta).is_file() for meta in META_FILES):
        return found[0]
    return None


def read_model_files(path: Path) -> dict[str, bytes]:
    """Those that alignment needs, from a zip or from the folder that holds them."""
    with files.blaming(path):
        if not path.is_dir():
            with open(path, "rb") as stream:
                return unzip_model(stream, str(path))
        present = [path / name for name in _WANTED if (path / name).is_file()]
        _check_size(sum(each.stat().st_size for each in present), str(path))
        return {each.name: each.read_bytes() for each in present}


def zip_model(contents: Mapping[str, bytes], folder: str) -> bytes:
    """The same contents always give the same bytes."""
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for name, data in contents.items():
            member = zipfile.ZipInfo(f"{folder}/{name}", _EARLIEST_ZIP_DATE)
            member.create_system, member.external_attr = 3, 0o100644 << 16
            archive.writestr(member, data, zipfile.ZIP_DEFLATED, compresslevel=1)
    return stream.getvalue()
