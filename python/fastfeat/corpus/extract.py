"""extract: from audio to a data directory with features and CMVN statistics, in one step."""

import contextlib
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from fastfeat._base import files
from fastfeat._base.declared import one_of
from fastfeat._base.errors import FastfeatError, InputError
from fastfeat._base.pickling import public
from fastfeat._base.textfile import StrPath
from fastfeat.corpus.executors import Progress, Runner
from fastfeat.corpus.extraction import Extraction, ExtractionReport, claim
from fastfeat.corpus.make_cmvn import speaker_stats, write_stats
from fastfeat.corpus.recipe import Recipe, gather_options
from fastfeat.corpus.shards import Store
from fastfeat.corpus.sinks.listing import tables_of
from fastfeat.corpus.sources import read_corpus
from fastfeat.corpus.sources.settings import SourceOptions
from fastfeat.datadir import layout
from fastfeat.datadir.layout import FILES, Table
from fastfeat.datadir.repair import ids_at, owners_of
from fastfeat.io.audio.reading import load_sample_rate
from fastfeat.io.objects.kinds import DECODERS
from fastfeat.io.tables.entries import Loader

if TYPE_CHECKING:
    from concurrent.futures import Executor

INDEXES = {"ark": "feats.scp", "npy": "npy.scp"}


def _common_rate(wav: Table) -> dict[str, float]:
    """The option for the audio's own rate. Of commands, only the first that works is run."""
    rates: dict[int, list[str]] = {}
    piped = False
    for entry in wav.values():
        if not (piped and entry.endswith("|")):
            with contextlib.suppress(FastfeatError):  # The run itself will list it.
                rates.setdefault(load_sample_rate(entry), []).append(entry)
                piped |= entry.endswith("|")
    if len(rates) > 1:
        found = "; ".join(
            f"{len(of)} at {r} Hz, such as {of[0]}" for r, of in sorted(rates.items())
        )
        raise InputError(
            f"The audio has mixed sample rates: {found}. Choose one with `sample_frequency`, "
            "and set `allow_downsample` or `allow_upsample`."
        )
    return {"sample_frequency": min(rates)} if rates else {}


def _data_files(tables: dict[str, Table], keys: list[str]) -> dict[str, bytes]:
    """The tables, cut down to the utterances that have features."""
    recordings = None
    if "segments" in tables:
        recordings = {key: layout.first_word(rest) for key, rest in tables["segments"].items()}
    owners = owners_of(tables["utt2spk"], recordings)
    contents = {}
    for name, table in tables.items():
        kept = {key: table[key] for key in ids_at(owners[FILES[name].level], keys) if key in table}
        contents[name] = files.join_lines(layout.table_lines(kept))
    utt2spk = {key: tables["utt2spk"][key] for key in keys}
    return {**contents, "spk2utt": files.join_lines(layout.spk2utt_lines(utt2spk))}


@public
def extract(
    source: StrPath,
    out: StrPath,
    *,
    feature_type: str = "mfcc",
    config: StrPath | None = None,
    deltas: bool = False,
    format: str = "ark",
    compress: bool = False,
    nj: int | None = None,
    executor: "Executor | None" = None,
    progress: Callable[[Progress], None] | None = None,
    **options: Any,
) -> ExtractionReport:
    """Make `out` a data directory with features and CMVN statistics.

    `source` is an audio file, a tree of them, or a data directory. In a tree, a file's folder
    is its speaker, and a .txt or .lab file of the same name is its transcript.

    `feature_type` is "mfcc", "fbank" or "spectrogram". `options` are that extractor's, and
    override the Kaldi config file `config`; `sample_frequency` defaults to the audio's own.
    With `format="npy"`, each utterance is a file in OUT/npy. The rest is as for `make_mfcc`.
    """
    one_of("format", format, INDEXES)
    options = gather_options(feature_type, config, options)
    run = extract_all(
        source, out, feature_type, options, deltas, format, compress, Runner(nj, executor, progress)
    )
    run.require_most()
    return run.report


def extract_all(
    source: StrPath,
    out: StrPath,
    feature_type: str,
    options: dict[str, Any],
    deltas: bool,
    format: str,
    compress: bool,
    runner: Runner,
) -> Extraction:
    """`extract`, however many utterances fail."""
    tables = tables_of(read_corpus(Path(source), SourceOptions()))
    if "sample_frequency" not in options:
        options |= _common_rate(tables["wav.scp"])
    recipe = Recipe.build(feature_type, options, deltas)

    folder, npy = files.make_folder(Path(out)), format == "npy"
    home = files.absolute(folder)
    prefix = f"raw_{feature_type}_{home.name}"
    store = Store(home / ("npy" if npy else "data"), prefix, bool(compress), npy, keep_empty=False)
    index = folder / INDEXES[format]
    with claim(folder, store):
        run = Extraction(tables, recipe, store, folder / "log" / "failed.txt", runner)
        contents = {**_data_files(tables, run.keys), **run.side_files()}
        contents[f"conf/{feature_type}.conf"] = files.join_lines(recipe.as_config())
        # Whatever else made OUT a data directory is about other audio or other features.
        outdated = [
            folder / name
            for name in {*FILES, *INDEXES.values(), *contents} - {index.name, "cmvn.scp"}
            if name not in contents or not files.holds(folder / name, contents[name])
        ]
        with files.blaming(folder):
            (folder / "cmvn.scp").unlink(missing_ok=True)
        run.publish(index, {folder / name: text for name, text in contents.items()}, outdated)
        utt2spk = {key: tables["utt2spk"][key] for key in run.keys}
        load: Any = np.load if npy else Loader(DECODERS["matrix"]).load
        write_stats(folder, None, speaker_stats(utt2spk, layout.read_table_file(index), load))
    return run
