"""extract on each kind of input, against the same audio and text as a folder of files."""

import contextlib
import http.server
import json
import random
import shutil
import tarfile
import threading
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import pyarrow
import pyarrow.parquet
import soundfile

from bench import inputs
from bench.measure import FASTFEAT, Row, Usage, race_processes, run

HOURS = 2
ROUNDS = 3
_TEXT = "some words of an ordinary length for one utterance"
_IN_A_SHARD, _IN_A_ROW_GROUP = 1000, 100


def _files(folder: Path) -> list[Path]:
    lengths, total, paths = random.Random(0), 0.0, []
    folder.mkdir()
    while total < HOURS * 3600:
        number, seconds = len(paths), lengths.uniform(2, 10)
        paths.append(folder / f"{number:05}.flac")
        soundfile.write(paths[-1], inputs.speech(seconds, number * 7919), inputs.RATE)
        paths[-1].with_suffix(".txt").write_text(_TEXT)
        total += seconds
    return paths


def _table(paths: list[Path], target: Path) -> None:
    target.write_text("path\tsentence\n" + "".join(f"{path}\t{_TEXT}\n" for path in paths))


def _nemo(paths: list[Path], target: Path) -> None:
    with target.open("w") as file:
        for path in paths:
            duration = round(soundfile.info(path).duration, 2)
            row = {"audio_filepath": str(path), "duration": duration, "text": _TEXT}
            print(json.dumps(row), file=file)


def _tars(paths: list[Path], target: Path, size: int = _IN_A_SHARD, suffix: str = "tar") -> None:
    target.mkdir()
    for at in range(0, len(paths), size):
        mode = "w:gz" if suffix == "tgz" else "w"
        with tarfile.open(target / f"{at:05}.{suffix}", mode) as archive:
            for path in paths[at : at + size]:
                for member in (path, path.with_suffix(".txt")):
                    archive.add(member, member.name)


def _parquet(paths: list[Path], target: Path) -> None:
    cells = [{"bytes": path.read_bytes(), "path": path.name} for path in paths]
    table = pyarrow.table({"audio": cells, "text": [_TEXT] * len(paths)})
    pyarrow.parquet.write_table(table, target, row_group_size=_IN_A_ROW_GROUP)


_KINDS: dict[str, Callable[[list[Path], Path], None]] = {
    "a TSV": _table,
    "a NeMo manifest": _nemo,
    "tar shards": _tars,
    "one tar shard": partial(_tars, size=10**9),
    "gzipped tar shards": partial(_tars, suffix="tgz"),
    "parquet": _parquet,
}


def _extract(source: Path | str, out: Path) -> Usage:
    shutil.rmtree(out, ignore_errors=True)  # Or it would resume.
    return run([*FASTFEAT, "extract", "--nj=1", source, out])


class _QuietHandler(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_: object) -> None:
        pass


@contextlib.contextmanager
def _served(folder: Path) -> Iterator[str]:
    """On loopback, from this process, whose CPU time is not counted."""
    handler = partial(_QuietHandler, directory=folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def measure(scratch: Path) -> Iterator[Row]:
    sources = {"files": scratch / "files"}
    paths = _files(sources["files"])
    for number, (kind, write) in enumerate(_KINDS.items()):
        sources[kind] = scratch / f"input{number}"
        write(paths, sources[kind])
    runs = {kind: partial(_extract, source, scratch / "out") for kind, source in sources.items()}
    run([*FASTFEAT, "extract", "--nj=1", sources["parquet"], scratch / "first"])
    runs["a data directory made from parquet"] = partial(
        _extract, scratch / "first", scratch / "out"
    )
    with _served(scratch) as url:
        last = (len(paths) - 1) // _IN_A_SHARD * _IN_A_SHARD
        pattern = f"{url}/{sources['tar shards'].name}/{{00000..{last:05}..{_IN_A_SHARD}}}.tar"
        runs["tar shards over HTTP"] = partial(_extract, pattern, scratch / "out")
        used = race_processes(runs, ROUNDS)
    files = used.pop("files")
    for kind, usage in used.items():
        note = f"peak {usage.megabytes:.0f} MB, and {files.megabytes:.0f} MB from files"
        yield Row(
            f"extract, {HOURS} h of FLAC in {kind}", usage.cpu, "s CPU", "files", files.cpu, note
        )
