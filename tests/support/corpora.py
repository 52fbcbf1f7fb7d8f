"""Small corpora in the layouts that people publish."""

import io
import json
import tarfile
import warnings
from pathlib import Path

import pytest
import soundfile

from fastfeat.corpus.sources import read_corpus
from fastfeat.corpus.sources.settings import SourceOptions
from support import noise


def audio_bytes(seed=0, seconds=0.5, format="WAV", channels=1):
    buffer = io.BytesIO()
    soundfile.write(buffer, noise((int(seconds * 16000), channels), seed), 16000, format=format)
    return buffer.getvalue()


def put(files):
    """A number stands for half a second of noise with that seed."""
    for name, content in files.items():
        path = Path(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, int):
            content = audio_bytes(content, format="FLAC" if path.suffix == ".flac" else "WAV")
        path.write_bytes(content if isinstance(content, bytes) else content.encode())


def json_lines(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def tar_bytes(members, mode="w", format=tarfile.PAX_FORMAT):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=mode, format=format) as archive:
        for name, content in members.items():
            if isinstance(content, int):
                content = audio_bytes(content, format="FLAC" if name.endswith("flac") else "WAV")
            data = content if isinstance(content, bytes) else content.encode()
            info = tarfile.TarInfo(name)
            info.size = len(data)
            archive.addfile(info, io.BytesIO(data))
    return buffer.getvalue()


def read(path, **options):
    """The corpus; what it passed over is left to the test."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return read_corpus(path, SourceOptions(**options))


def said(corpus):
    return {each.key: (each.speaker_or_key, each.text) for each in corpus.utterances}


def put_parquet(path, rows, **options):
    arrow = pytest.importorskip("pyarrow")
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    table = arrow.Table.from_pylist(rows)
    pytest.importorskip("pyarrow.parquet").write_table(table, path, **options)
