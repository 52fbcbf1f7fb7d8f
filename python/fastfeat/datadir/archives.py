"""The archives that a data directory's scp files name: what they are called, and who reads them."""

import contextlib
import glob
import json
import os
import re
from collections.abc import Collection, Iterable
from pathlib import Path

from fastfeat._base import files
from fastfeat._base.errors import OptionError
from fastfeat.datadir.layout import INDEXES
from fastfeat.io.tables.specifiers import split_location

ORIGIN_SUFFIX = ".origin"
_ORIGIN_VERSION = 1
_IMMUTABLE = re.compile(r".*\.[0-9a-f]{16}\.ark")
_NAME_IN_SCP = re.compile(rb"[/\\ ]([^/\\\n]+\.(?:ark(?=:\d)|[0-9a-f]{16}\.npy))")


def name_for(prefix: str, *content: str) -> str:
    """Other content gets another name, so an index that is out of date reads nothing wrong."""
    return f"{prefix}.{files.digest(' '.join(content))[:16]}.ark"


def is_immutable(path: str) -> bool:
    return bool(_IMMUTABLE.fullmatch(path))


def require_listable(path: Path) -> Path:
    if "\n" in str(path) or "\r" in str(path):
        raise OptionError(f"An scp file cannot hold the path {str(path)!r}.")
    return path


def names_of(locations: Iterable[str]) -> list[str]:
    """Those of the immutable archives that these entries lead to."""
    paths = {split_location(location)[0] for location in locations}
    return sorted({os.path.basename(path) for path in paths if is_immutable(path)})


def origin_name(archive: str) -> str:
    """The file beside an archive of CMVN or VAD that says which features it was made from."""
    return archive.removesuffix(".ark") + ORIGIN_SUFFIX


def origin_text(feature_archives: Collection[str]) -> bytes:
    return json.dumps({"version": _ORIGIN_VERSION, "features": sorted(feature_archives)}).encode()


def read_origin(archive: str) -> set[str] | None:
    """None if there is no telling."""
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
        stored = json.loads(Path(origin_name(archive)).read_bytes())
        if stored["version"] == _ORIGIN_VERSION:
            return set(stored["features"])
    return None


def is_outdated(derived: Iterable[str], features: Iterable[str]) -> bool:
    """Whether entries of CMVN or VAD are known to be made from other archives than these."""
    origins = [read_origin(path) for path in {split_location(entry)[0] for entry in derived}]
    return all(origins) and not set(names_of(features)) <= set().union(*filter(None, origins))


def read_by_neighbours(data: Path) -> set[str]:
    """The names of the archives that directories beside `data` read, as its subsets do."""
    own, names = data.resolve(), set()
    for top in {own.parent, files.absolute(data).parent.resolve()}:
        for name in glob.iglob("*/*.scp", root_dir=top):
            path = top / name
            if path.name in INDEXES and path.parent.resolve() != own and path.is_file():
                with contextlib.suppress(OSError), open(path, "rb") as file:
                    while lines := file.readlines(1 << 20):
                        names.update(_NAME_IN_SCP.findall(b"".join(lines)))
    archives = set(map(os.fsdecode, names))
    return archives | set(map(origin_name, archives))
