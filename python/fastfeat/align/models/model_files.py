"""The files of an MFA model, from its zip or folder. Nothing is unpacked to disk."""

import contextlib
import io
import posixpath
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path, PurePosixPath
from typing import BinaryIO, NamedTuple

from fastfeat._base import files
from fastfeat._base.errors import InputError, examples

MAX_MODEL_BYTES = 1 << 30
META_FILES = ("meta.json", "meta.yaml")
MODEL_FILES = ("final.mdl", "final.alimdl", "tree", "lda.mat", "phones.txt", *META_FILES)
DICTIONARY_SUFFIX = ".dict"

# From final.mdl: where train-aligner puts a dictionary, and where MFA 3.4 does.
_DICTIONARY_FOLDERS = ("dictionary", "../dictionary")
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, RuntimeError, OverflowError)
_EARLIEST_ZIP_DATE = (1980, 1, 1, 0, 0, 0)


def find_mfa_folder(folder: Path) -> Path | None:
    """Where under a folder an MFA model lies: in it, in acoustic/, or where its zip unpacked."""
    direct = (folder / "final.mdl").is_file()
    found = [folder] if direct else [path.parent for path in folder.glob("*/final.mdl")]
    if len(found) == 1 and any((found[0] / meta).is_file() for meta in META_FILES):
        return found[0]
    return None


@contextlib.contextmanager
def _unzipping(name: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except _DAMAGE as error:
        raise InputError(
            f"{name} is not a model's zip, or is damaged or cut short ({error}). MODEL is an "
            "acoustic model of MFA's, zipped or not, or a Kaldi model directory."
        ) from None


class ModelFiles(NamedTuple):
    """Files are named by their paths from the folder of final.mdl."""

    name: str
    sizes: Mapping[str, int]
    load: Callable[[str], bytes]

    @classmethod
    def in_folder(cls, path: Path) -> "ModelFiles":
        folder = find_mfa_folder(path) or path
        homes = _DICTIONARY_FOLDERS if folder.name == "acoustic" else _DICTIONARY_FOLDERS[:1]
        listed = [f"{home}/{each.name}" for home in homes for each in (folder / home).glob("[!.]*")]
        present = [name for name in (*MODEL_FILES, *listed) if (folder / name).is_file()]
        sizes = {name: (folder / name).stat().st_size for name in present}
        return cls(str(path), sizes, lambda name: (folder / name).read_bytes())

    @classmethod
    def in_zip(cls, stream: BinaryIO, name: str) -> "ModelFiles":
        with _unzipping(name):
            archive = zipfile.ZipFile(stream)
        paths = {PurePosixPath(m.filename.replace("\\", "/")): m for m in archive.infolist()}
        folders = [path.parent for path in paths if path.name == "final.mdl"]
        if len(folders) != 1:
            raise InputError(
                f"{name} must hold one acoustic model, but has {len(folders)} files named "
                f"final.mdl. It holds {examples(path.name for path in paths) or 'nothing'}."
            )
        members = {posixpath.relpath(path, folders[0]): each for path, each in paths.items()}

        def load(file: str) -> bytes:
            # With the other methods, zipfile does not bound what one read unpacks.
            if members[file].compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise InputError(f"{name} uses an unusual compression. Pass it unpacked.")
            with _unzipping(name), archive.open(members[file]) as member:
                return member.read(members[file].file_size + 1)

        return cls(name, {file: member.file_size for file, member in members.items()}, load)

    @classmethod
    @contextlib.contextmanager
    def open(cls, path: Path) -> Iterator["ModelFiles"]:
        with files.blaming(path):
            if path.is_dir():
                yield cls.in_folder(path)
            else:
                with open(path, "rb") as stream:
                    yield cls.in_zip(stream, str(path))

    @property
    def dictionaries(self) -> dict[str, str]:
        """The file of each dialect."""
        return {
            PurePosixPath(file).stem: file
            for file in self.sizes
            if posixpath.dirname(file) in _DICTIONARY_FOLDERS and file.endswith(DICTIONARY_SUFFIX)
        }

    def read(self, names: Iterable[str] = MODEL_FILES) -> dict[str, bytes]:
        """Those of the files that are there."""
        present = [name for name in names if name in self.sizes]
        if (size := sum(self.sizes[name] for name in present)) > MAX_MODEL_BYTES:
            raise InputError(
                f"{self.name} holds {size >> 20} MB of model files, over the limit of "
                f"{MAX_MODEL_BYTES >> 20} MB."
            )
        return {name: self.load(name) for name in present}


def unzip_model(stream: BinaryIO, name: str) -> dict[str, bytes]:
    return ModelFiles.in_zip(stream, name).read()


def zip_model(contents: Mapping[str, bytes], folder: str) -> bytes:
    """The same contents always give the same bytes."""
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for name, data in contents.items():
            member = zipfile.ZipInfo(f"{folder}/{name}", _EARLIEST_ZIP_DATE)
            member.create_system, member.external_attr = 3, 0o100644 << 16
            archive.writestr(member, data, zipfile.ZIP_DEFLATED, compresslevel=1)
    return stream.getvalue()
