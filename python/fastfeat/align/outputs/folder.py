"""Where results go in an output folder that may hold a user's files and other corpora's results."""

import hashlib
import os
import re
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

from fastfeat._base import files, locations
from fastfeat._base.errors import examples, warn
from fastfeat._base.output_dir import OutputDir, read_manifest
from fastfeat._base.textfile import encode
from fastfeat.corpus.sources import CorpusInput


class Piece(NamedTuple):
    """A file of the output, or a part of one."""

    name: str
    data: bytes
    order: tuple[bytes, ...] | None = None  # Its place in the file, if not that in which it comes.


class _Spooled(NamedTuple):
    order: tuple[bytes, ...]
    offset: int
    size: int


def places_of(corpus: CorpusInput, folder: Path) -> list[str]:
    """What tells a corpus from others: its path, and one that lasts if both are moved together."""
    if not isinstance(corpus, str | os.PathLike):
        return [files.digest("\n".join(sorted(places_of(each, folder)[0] for each in corpus)))]
    if isinstance(url := locations.parse(corpus), locations.Url):
        return [f"{url}"]  # Without its credentials.
    real = os.path.realpath(corpus)
    return [real, os.path.relpath(real, folder.resolve())]


def is_same_corpus(notes: dict[str, Any], places: Iterable[str]) -> bool:
    return not set(places).isdisjoint(notes.get("corpus", ()))


def job_name(folder: Path, places: list[str], variant: list[str]) -> str:
    """A job replaces only its own results: those of one corpus, in one `variant` of the output."""
    for job, notes in read_manifest(folder).notes.items():
        is_same = notes.get("variant") == variant and is_same_corpus(notes, places)
        if is_same and re.fullmatch("align-[0-9a-f]+", job):
            return job
    identity = encode("\0".join([places[0], *variant]))
    return f"align-{hashlib.blake2b(identity, digest_size=8).hexdigest()}"


class ResultWriter:
    """Stages pieces. A file whose name is taken goes beside it, as NAME_aligned.

    `may_replace` is asked about each file that another job wrote, with the new one's first data.
    """

    def __init__(
        self,
        out: OutputDir,
        may_replace: Callable[[OutputDir, str, bytes], bool] = lambda *_: False,
        has_fixed_name: Callable[[str], bool] = lambda _: False,
    ) -> None:
        self.out, self._may_replace, self._has_fixed_name = out, may_replace, has_fixed_name
        self._names: dict[str, str] = {}
        self._written: set[str] = set()
        self._spool = tempfile.TemporaryFile(dir=out.work)  # noqa: SIM115 (closed on exit)
        self._spooled: dict[str, list[_Spooled]] = defaultdict(list)

    def __enter__(self) -> "ResultWriter":
        return self

    def __exit__(self, failure: type | None, *_: object) -> None:
        with self._spool:
            for name in self._spooled if failure is None else ():
                self._write_in_order(name)

    def name_for(self, name: str, data: bytes = b"") -> str:
        if name not in self._names:
            out, entry = self.out, self.out.manifest.files.get(name)
            is_others = (
                entry and entry.job != out.job and out.owner(name) and not out.is_input(name)
            )
            stays = self._has_fixed_name(name) or (is_others and self._may_replace(out, name, data))
            self._names[name] = name if stays else out.free_name(name)
        return self._names[name]

    def add(self, piece: Piece) -> None:
        name = self.name_for(piece.name, piece.data)
        self._written.add(name)
        if piece.order is None:
            self.out.append(name, piece.data)
        else:
            with files.blaming(self.out.folder / name):
                self._spooled[name].append(
                    _Spooled(piece.order, self._spool.tell(), len(piece.data))
                )
                self._spool.write(piece.data)

    def discard(self) -> None:
        """Forget all that was added."""
        self.out.unstage(self._written)
        self._written.clear()
        self._spooled.clear()

    def _write_in_order(self, name: str) -> None:
        with files.blaming(self.out.folder / name), self.out.open(name) as file:
            for _, offset, size in sorted(self._spooled[name]):
                self._spool.seek(offset)
                file.write(self._spool.read(size))

    def warn_of_displaced(self) -> None:
        if displaced := [name for name in self.out.displaced if name in self._written]:
            warn(
                f"In {self.out.folder}, {len(displaced)} names are taken by inputs, by files of "
                "your own or that you edited, or by another corpus's results. Those are kept, and "
                f"the new results are beside them: {examples(displaced)}."
            )
