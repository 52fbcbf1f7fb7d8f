"""One Kaldi archive for each shard, with an scp file beside it."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from fastfeat._base import files
from fastfeat.corpus.recipe import Computed
from fastfeat.corpus.sinks.base import Sink, Write
from fastfeat.features.plan import Floats
from fastfeat.io.objects.arrays import encode_array
from fastfeat.io.objects.kinds import DECODERS
from fastfeat.io.tables.entries import Loader
from fastfeat.io.tables.writer import write_entry


class ArkSink(Sink):
    def _name(self, number: int) -> str:
        return f"{self.prefix}.{number}.ark"

    @contextlib.contextmanager
    def writer(self, number: int, transaction: files.Transaction) -> Iterator[Write]:
        position = 0

        def write(computed: Computed) -> int:
            nonlocal position
            values = computed.values
            buffers = values if isinstance(values, list) else encode_array(values, False)
            key_size, size = write_entry(file, computed.key, buffers)
            position += key_size + size
            return position - size

        with transaction.open(self.waiting / self._name(number)) as file:
            yield write

    def file_names(self, number: int, keys: Sequence[str]) -> list[str]:
        return [self._name(number)] if keys else []

    def locations(
        self, number: int, folder: Path, keys: Sequence[str], offsets: Sequence[int]
    ) -> list[str]:
        archive = str(folder / self._name(number))
        return [f"{archive}:{offset}" for offset in offsets]

    def loader(self) -> Callable[[str], Floats]:
        return Loader(DECODERS["matrix"]).load

    def index_name(self, number: int) -> str:
        return f"{self.prefix}.{number}.scp"
