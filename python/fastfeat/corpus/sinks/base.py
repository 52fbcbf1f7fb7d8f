"""What every format of features has."""

import contextlib
import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from fastfeat._base import files
from fastfeat.corpus.recipe import Computed
from fastfeat.features.plan import Floats

Write = Callable[[Computed], int]  # Returns the offset of the values in their file.


@dataclass(frozen=True)
class Sink(ABC):
    folder: Path  # Absolute.
    prefix: str  # Tells these features from others in the folder.
    compress: bool = False

    @functools.cached_property
    def staging(self) -> Path:
        """Holds the records of the shards."""
        return self.folder / files.STATE / self.prefix

    @functools.cached_property
    def waiting(self) -> Path:
        """Holds the files of finished shards until all are published."""
        return self.staging / "waiting"

    @property
    def compresses(self) -> bool:
        return self.compress

    @abstractmethod
    def writer(
        self, number: int, transaction: files.Transaction
    ) -> contextlib.AbstractContextManager[Write]:
        """Writes the files of a shard into `waiting`."""

    @abstractmethod
    def file_names(self, number: int, keys: Sequence[str]) -> list[str]:
        """The files that hold these utterances of a shard."""

    @abstractmethod
    def locations(
        self, number: int, folder: Path, keys: Sequence[str], offsets: Sequence[int]
    ) -> list[str]:
        """How an index names each utterance, once the shard's files are in `folder`."""

    @abstractmethod
    def loader(self) -> Callable[[str], Floats]:
        """Reads a location."""

    def index_name(self, number: int) -> str | None:
        """The file for a shard's own index, if it has one."""
        return None
