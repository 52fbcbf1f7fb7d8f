"""Computes a corpus's features shard by shard, and publishes them all at once."""

import contextlib
import json
import os
import shutil
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from fastfeat._base import files
from fastfeat._base.errors import InputError, OptionError, examples, warn
from fastfeat._base.pickling import public
from fastfeat._base.textfile import in_byte_order
from fastfeat.corpus import shards
from fastfeat.corpus.executors import Runner
from fastfeat.corpus.recipe import TOOL_ONLY, Recipe
from fastfeat.corpus.shards import Record, Recording, Shard, Store, Utterance
from fastfeat.datadir import layout
from fastfeat.datadir.layout import Table
from fastfeat.io.audio.segments import parse_segment
from fastfeat.io.streams import pipes_allowed

SOURCE_FILES = ("utt2spk", "wav.scp", "segments", "spk2warp", "utt2warp")

# The shards depend on the corpus alone, so that a run resumes with any number of jobs.
_FEWEST_SHARDS = 32
_MOST_RECORDINGS_IN_A_SHARD = 512


@public
@dataclass(frozen=True)
class ExtractionReport:
    """What a run of feature extraction did."""

    done: int
    """The number of utterances that have features."""
    reused: int
    """How many of those an earlier run had computed."""
    seconds: float
    """The audio in them."""
    failed: dict[str, str]
    """The cause, for each utterance that was skipped."""
    failure_file: Path
    """Where those are listed, if there are any."""


def _warp_of(key: str, tables: Mapping[str, Table]) -> float | None:
    for name, owner in (("spk2warp", tables["utt2spk"][key]), ("utt2warp", key)):
        if name in tables:
            try:
                return float(tables[name][owner])
            except (KeyError, ValueError):
                raise InputError(f"{name} has no warp factor for {owner}.") from None
    return None


def _plan(tables: Mapping[str, Table], recipe: Recipe) -> tuple[list[Recording], Table]:
    """The work for each recording, and the utterances that cannot even be tried."""
    wav, segments = tables["wav.scp"], tables.get("segments")
    listed, source = (wav, "wav.scp") if segments is None else (segments, "segments")
    warps = hasattr(recipe.extractor, "vtln_warp")
    work: dict[str, list[Utterance]] = {}
    failed = {key: f"It is not in {source}." for key in tables["utt2spk"] if key not in listed}
    for key in in_byte_order(listed):
        try:
            if key not in tables["utt2spk"]:
                raise InputError("It is not in utt2spk.")
            segment = None if segments is None else parse_segment(segments[key])
            recording = segment.recording if segment else key
            if not wav.get(recording):
                raise InputError(f"wav.scp names no audio for the recording {recording}.")
            warp = _warp_of(key, tables) if warps else None
            work.setdefault(recording, []).append(Utterance(key, segment, warp))
        except InputError as error:
            failed[key] = str(error)
    return [Recording(wav[name], utterances) for name, utterances in work.items()], failed


def _cut_into_shards(recordings: list[Recording], recipe: Recipe, store: Store) -> list[Shard]:
    size = 1 << max((len(recordings) // _FEWEST_SHARDS).bit_length() - 1, 0)
    size = min(size, _MOST_RECORDINGS_IN_A_SHARD)
    return [
        Shard(number, recordings[start : start + size], recipe, store, os.getcwd(), pipes_allowed())
        for number, start in enumerate(range(0, len(recordings), size), 1)
    ]


def _other_owner(note: Path, data: Path, store: Store) -> Path | None:
    """Another data directory whose feats.scp points at the archives that this run would replace."""
    try:
        owner = Path(json.loads(note.read_bytes())["data"])
        with open(owner / "feats.scp", "rb") as index:
            in_use = os.fsencode(store.folder / f"{store.prefix}.") in index.readline()
        return owner if in_use and not owner.samefile(data) else None
    except (OSError, ValueError, KeyError, TypeError):
        return None


@contextlib.contextmanager
def claim(data: Path, store: Store) -> Iterator[None]:
    """Lock a data directory and the names of its archives."""
    if "\n" in str(store.folder) or "\r" in str(store.folder):
        raise OptionError(f"An scp file cannot hold the path {str(store.folder)!r}.")
    with files.locked(data), files.locked(files.make_folder(store.staging)):
        note = store.staging / "owner.json"
        if owner := _other_owner(note, data, store):
            raise OptionError(
                f"{store.folder} holds the features of {owner}, whose archives have the same "
                "names. Choose another folder for these."
            )
        content = json.dumps({"version": shards.RECORD_VERSION, "data": str(data.resolve())})
        files.write_atomically(note, content.encode())
        yield


class Extraction:
    """The finished shards of one run. Build and publish it inside `claim`."""

    def __init__(
        self,
        tables: Mapping[str, Table],
        recipe: Recipe,
        store: Store,
        failure_file: Path,
        runner: Runner,
    ) -> None:
        for name in TOOL_ONLY:
            if name in recipe.utterance._changed():
                raise OptionError(f"`{name}` is for the compute-*-feats commands only.")
        recordings, failed = _plan(tables, recipe)
        jobs = _cut_into_shards(recordings, recipe, store)
        total = sum(len(each.utterances) for each in recordings)
        records = runner.run(shards.run_shard, jobs, _measure, total)
        self._store, self._recipe, self.utt2spk = store, recipe, tables["utt2spk"]
        self._records = sorted(records, key=lambda record: record.number)
        self._done = {key: entry for record in self._records for key, entry in record.done.items()}
        self.keys = in_byte_order(self._done)

        remarks: dict[str, list[str]] = {}
        for record in self._records:
            failed.update(record.failed)
            for text, keys in record.remarks.items():
                remarks.setdefault(text, []).extend(keys)
        for text, keys in remarks.items():
            warn(f"{examples(keys)}: {text}")
        self.report = ExtractionReport(
            done=len(self.keys),
            reused=sum(len(record.done) for record in records if record.reused),
            seconds=sum(_measure(record)[1] for record in self._records),
            failed={key: failed[key] for key in in_byte_order(failed)},
            failure_file=failure_file,
        )
        self._list_failures()
        if not self.keys:
            self.require_most()

    def _list_failures(self) -> None:
        report = self.report
        files.make_folder(report.failure_file.parent)
        with files.Transaction() as transaction:
            transaction.withdraw(report.failure_file)
            if report.failed:
                lines = layout.table_lines(report.failed)
                transaction.write(report.failure_file, files.join_lines(lines))

    def require_most(self) -> None:
        """Kaldi's rule: at most one utterance in twenty may fail."""
        report = self.report
        total = report.done + len(report.failed)
        if not total:
            raise InputError("There are no utterances: utt2spk and wav.scp are empty.")
        if len(report.failed) > total // 20:
            key, cause = next(iter(report.failed.items()))
            raise InputError(
                f"Only {report.done} of {total} utterances succeeded, which is under 95%. "
                f"{report.failure_file} lists the rest; the first is {key}: {cause}"
            )

    def _index_lines(self) -> Table:
        folder = f"{self._store.folder}{os.sep}"
        return {
            key: f"{key} {folder}{name}" if offset is None else f"{key} {folder}{name}:{offset}"
            for key, (name, offset, _, _) in self._done.items()
        }

    def side_files(self) -> dict[str, bytes]:
        """With the trailing spaces that Kaldi's tools write."""
        entries = [(key, self._done[key]) for key in self.keys]
        return {
            "utt2num_frames": files.join_lines(f"{key} {entry[2]} " for key, entry in entries),
            "utt2dur": files.join_lines(f"{key} {entry[3]:.7g} " for key, entry in entries),
            "frame_shift": f"{self._recipe.extractor.frame_shift / 1000:g}\n".encode(),
        }

    def publish(self, index: Path, contents: Mapping[Path, bytes], outdated: list[Path]) -> bool:
        """Put the archives and `contents` in place, and the index last.

        While archives move, there is no index. Returns whether the features changed.
        """
        store = self._store
        staged = [
            (path, store.folder / name)
            for record in self._records
            for name in record.stamps
            if (path := shards.staged_path(store, record.fingerprint, name)).exists()
        ]
        self._forget(keep_staged=True)
        line_of = self._index_lines()
        lines = files.join_lines(line_of[key] for key in self.keys)
        changed = bool(staged) or not files.holds(index, lines)
        with files.Transaction() as transaction:
            for path in ([index] if changed else []) + outdated:
                files.back_up(path)
                transaction.withdraw(path)
            for source, target in staged:
                transaction.move(source, target)
            for path, content in {**self._shard_indexes(line_of), **contents}.items():
                files.make_folder(path.parent)
                transaction.write(path, content, durable=path in contents)
            if changed:
                transaction.write(index, lines)
        self._forget(keep_staged=False)
        return changed

    def _shard_indexes(self, line_of: Table) -> dict[Path, bytes]:
        store = self._store
        return {
            store.folder / f"{store.prefix}.{record.number}.scp": files.join_lines(
                line_of[key] for key in in_byte_order(record.done)
            )
            for record in self._records
            if record.done and not store.npy
        }

    def _forget(self, *, keep_staged: bool) -> None:
        """Clear the staging folder of all that is not this run's."""
        current = {record.fingerprint for record in self._records}
        for path in self._store.staging.iterdir():
            if path.is_dir() and not (keep_staged and path.name in current):
                shutil.rmtree(path, ignore_errors=True)
            elif path.suffix == ".json" and path.stem not in current and path.stem != "owner":
                path.unlink(missing_ok=True)


def _measure(record: Record) -> tuple[int, float]:
    return len(record.done) + len(record.failed), sum(entry[3] for entry in record.done.values())
