"""The files that hold a shard's features: one Kaldi archive, or one numpy file an utterance."""

import contextlib
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import numpy as np
from numpy.lib import format as npy

from fastfeat._base import files
from fastfeat._base.files import Content
from fastfeat.corpus.recipe import Computed
from fastfeat.datadir import archives, layout
from fastfeat.features.plan import Floats
from fastfeat.io.objects.arrays import encode_array
from fastfeat.io.objects.kinds import DECODERS
from fastfeat.io.tables.entries import Loader
from fastfeat.io.tables.writer import write_entry

Write = Callable[[Computed], int]  # Returns the offset of the values in their file.


@dataclass(frozen=True)
class ArkSink:
    format: ClassVar[str] = "ark"
    index: ClassVar[str] = layout.FEATS

    folder: Path  # Where its files will be published. Both paths are absolute.
    work: Path  # Where they wait for that.
    prefix: str

    def staged(self, name: str, content: Content) -> Path:
        """Named by its content, so that a job which is repeated writes the same again."""
        return self.work / f"{files.digest(name + content.checksum)}.staged"

    @contextlib.contextmanager
    def writer(self, written: dict[str, Content]) -> Iterator[Write]:
        """Enters the shard's files in `written`, under the names that they will have."""
        position = 0

        def write(computed: Computed) -> int:
            nonlocal position
            values = computed.values
            buffers = values if isinstance(values, list) else encode_array(values, False)
            key_size, size = write_entry(file, computed.key, buffers)
            position += key_size + size
            return position - size

        with files.writing(self.work / "archive") as file:
            yield write
            content = file.content()
            # The job's name keeps apart data directories that share the folder.
            name = archives.name_for(self.prefix, self.work.name, content.checksum)
            file.path = self.staged(name, content)
        if content.size:
            written[name] = content

    def locations(self, offsets: Sequence[int], paths: Mapping[str, str]) -> list[str]:
        """How an index names each utterance of a shard. `paths` has the place of each file."""
        return [f"{path}:{offset}" for path in paths.values() for offset in offsets]

    def loader(self) -> Callable[[str], Floats]:
        return Loader(DECODERS["matrix"]).load

    def published(self, name: str) -> str:
        return f"{self.folder}{os.sep}{name}"


class NpySink(ArkSink):
    """As with archives, the names in the index follow from the content."""

    format = "npy"
    index = layout.NPY

    @contextlib.contextmanager
    def writer(self, written: dict[str, Content]) -> Iterator[Write]:
        unnamed = self.work / "matrix"

        def write(computed: Computed) -> int:
            values = np.ascontiguousarray(computed.values)
            with files.writing(unnamed, durable=False) as file:
                # np.save would copy the values twice, since this file has no descriptor.
                npy.write_array_header_1_0(file, npy.header_data_from_array_1_0(values))
                file.write(values)
                content = file.content()
                name = f"{files.file_name_for(computed.key)}.{content.checksum}.npy"
                file.path = self.staged(name, content)
            written[name] = content
            return 0

        yield write

    def locations(self, offsets: Sequence[int], paths: Mapping[str, str]) -> list[str]:
        return list(paths.values())

    def loader(self) -> Callable[[str], Floats]:
        return np.load
