"""One numpy file for each utterance."""

import contextlib
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np

from fastfeat._base import files
from fastfeat.corpus.recipe import Computed
from fastfeat.corpus.sinks.base import Sink, Write
from fastfeat.features.plan import Floats


def _name(key: str) -> str:
    return f"{files.file_name_for(key)}.npy"


class NpySink(Sink):
    @property
    def compresses(self) -> bool:
        return False

    @contextlib.contextmanager
    def writer(self, number: int, transaction: files.Transaction) -> Iterator[Write]:
        def write(computed: Computed) -> int:
            with transaction.open(self.waiting / _name(computed.key)) as file:
                np.save(file, computed.values)
            return 0

        yield write

    def file_names(self, number: int, keys: Sequence[str]) -> list[str]:
        return [_name(key) for key in keys]

    def locations(
        self, number: int, folder: Path, keys: Sequence[str], offsets: Sequence[int]
    ) -> list[str]:
        return [f"{folder}{os.sep}{_name(key)}" for key in keys]

    def loader(self) -> Callable[[str], Floats]:
        return np.load
