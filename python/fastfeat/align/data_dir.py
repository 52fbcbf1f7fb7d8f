"""What alignment with a lang directory reads: features, statistics and transcripts by speaker."""

import contextlib
import functools
import itertools
import math
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from fastfeat._base import files
from fastfeat._base.errors import FastfeatError, FileError, InputError, located, warn
from fastfeat._base.matrices import Floats
from fastfeat._base.output_dir import OutputDir
from fastfeat._base.textfile import StrPath, decode, fields
from fastfeat.align.recordings import Recording
from fastfeat.corpus.recipe import Recipe, gather_options
from fastfeat.corpus.records import Corpus, Utterance
from fastfeat.corpus.runner import Runner
from fastfeat.corpus.sources import read_corpus
from fastfeat.corpus.sources.settings import SourceOptions
from fastfeat.datadir import archives, layout
from fastfeat.datadir.idfile import IdFile, Mask, as_text, rows_of
from fastfeat.datadir.layout import IdMap
from fastfeat.datadir.loaded import DataDir
from fastfeat.datadir.output import derived_lists
from fastfeat.datadir.scanning import Ids
from fastfeat.features.extractors import computer_for
from fastfeat.features.options import FrameOptions
from fastfeat.gmm.model import KaldiModel
from fastfeat.io.audio.segments import parse_segment
from fastfeat.io.objects.kinds import DECODERS
from fastfeat.io.streams import refusal
from fastfeat.io.tables.entries import Loader, archive_entries
from fastfeat.postprocess.cmvn import Stats, add_stats, cmvn_stats

if TYPE_CHECKING:
    from fastfeat.corpus.tar_cache import TarCache

_LONG_FILES = (layout.UTT2SPK, layout.TEXT, layout.FEATS)
_OTHER_FILES = (layout.CMVN, layout.SEGMENTS, layout.WAV, layout.RECO2FILE_AND_CHANNEL)


class SpeakerShare(NamedTuple):
    """Some or all of a speaker's utterances. The three lists run in step."""

    name: str
    keys: list[str]
    locations: list[str]
    texts: list[str]
    stats: Stats | str | None = None  # For CMVN; text is their location.
    transform: Floats | None = None  # For fMLLR, if an earlier run found it.

    def part(self, start: int, size: int) -> "SpeakerShare":
        own = slice(start, start + size)
        return self._replace(
            keys=self.keys[own], locations=self.locations[own], texts=self.texts[own]
        )


@dataclass
class FeatureDir:
    folder: Path
    listed: DataDir  # With the files that have a line for each utterance.
    tables: dict[str, IdMap]  # The others.
    speakers: list[SpeakerShare]
    speaker_sizes: list[int]
    """As utt2spk has them, failed utterances included. Kaldi splits its jobs by these."""
    failed: IdMap
    allow_pipes: bool
    cwd: str


class Listing(NamedTuple):
    """What tells one corpus from another."""

    keys: Iterable[str]
    audio_digests: list[str]  # Of the names of all its audio, if those are known.


class _Default(str):
    """Tells a default from the same text given on purpose."""


USUAL_MFCC_CONFIG: str = _Default("conf/mfcc.conf")


def _recipe(feature_type: str, config: StrPath | None) -> Recipe:
    # The model needs the config's rate, not the audio's.
    rate = {"sample_frequency": FrameOptions.sample_frequency}
    return Recipe.build(feature_type, rate | gather_options(feature_type, config, {}))


def _has_own_features(source: StrPath) -> bool:
    """Those that `extract` put into a folder of audio may be older than the folder."""
    folder = Path(str(source))
    return (folder / layout.FEATS).is_file() and layout.WAV not in derived_lists(folder)


def choose_recipe(source: StrPath, config: StrPath | None) -> Recipe | None:
    """How to compute features, or None to use those that `source` has."""
    if _has_own_features(source):
        if not config or isinstance(config, _Default):
            return None
        if not Path(source, layout.WAV).is_file():
            warn(f"{source} has no wav.scp, so its feats.scp is used, and `mfcc_config` is not.")
            return None
    elif isinstance(config, _Default) and Path(str(source), layout.FEATS).is_file():
        config = Path(source, config)  # The features that `extract` made there are made anew.
    if config and not os.path.isfile(config):
        raise FileError(
            f"{config} is missing, and the features of {source} are to be made with it. "
            "Pass the config that the model was trained with as `mfcc_config`."
        )
    recipe = _recipe("mfcc", config)
    return recipe._replace(mix_down=recipe.utterance.channel < 0)


def _real_frame_shift(recipe: Recipe) -> float:
    """In milliseconds. It is a whole number of samples: 220, not 220.5, at 22,050 Hz."""
    return round(1000 * computer_for(recipe.extractor).seconds_per_frame, 12)


def frame_shift(source: StrPath, recipe: Recipe | None) -> float:
    """Kaldi's frame_shift file has the shift that was asked for; the saved config has the rate."""
    if recipe:
        return _real_frame_shift(recipe)
    folder = Path(source)
    stated = layout.read_frame_shift(folder)
    for feature_type in ("mfcc", "plp", "fbank"):
        if (config := folder / "conf" / f"{feature_type}.conf").is_file():
            with contextlib.suppress(FastfeatError):  # Then another program made the features.
                recipe = _recipe(feature_type, config)
                if math.isclose(recipe.extractor.frame_shift, stated, rel_tol=1e-5):
                    return _real_frame_shift(recipe)
    return stated


class Transcribed(NamedTuple):
    """A corpus whose features are still to be written to OUT/data."""

    corpus: Corpus
    recipe: Recipe
    tars: "TarCache"


def read_transcribed(
    source: StrPath, options: SourceOptions, recipe: Recipe, out: Path, runner: Runner
) -> Transcribed:
    from fastfeat.corpus.extract import tar_cache_for  # Stored features start sooner without it.

    tars = tar_cache_for(out, recipe, runner)
    corpus = read_corpus(source, options, scan_tars=tars.scan)
    if corpus.utterances and all(each.text is None for each in corpus.utterances):
        raise InputError(
            f"{source} has audio but no transcripts. Put a .txt or .lab file of the same name "
            "beside each recording; a data directory needs `text`, and a manifest a column of text."
        )
    return Transcribed(corpus, recipe, tars)


def _read_in_bulk(folder: Path, name: str) -> IdFile:
    file = IdFile.read(folder / name)
    if file.conflicts:
        layout.read_files(folder, [name])  # It raises, and names the line.
    return file


def _lacking(file: IdFile, ids: Ids) -> list[str]:
    return as_text(ids[~file.has(ids)])


def _shares(listed: DataDir, wanted: Mask, *, with_texts: bool) -> list[SpeakerShare]:
    """One for each speaker, in Kaldi's order, even if none of their utterances is wanted."""
    names = listed.ids_at("speaker")
    owners = rows_of(listed.speakers[wanted], names)
    ids = listed.utterances[wanted][np.argsort(owners, kind="stable")]

    def column(name: str) -> list[str]:
        file = listed.files[name]
        return file.take(rows_of(ids, file.ids)).rests_as_text()

    keys, locations, texts = (
        as_text(ids),
        column(layout.FEATS),
        column(layout.TEXT) if with_texts else [],
    )
    ends = np.bincount(owners, minlength=len(names)).cumsum().tolist()
    parts = itertools.starmap(slice, itertools.pairwise([0, *ends]))
    return [
        SpeakerShare(name, keys[own], locations[own], texts[own])
        for name, own in zip(as_text(names), parts, strict=True)
    ]


def read_feature_dir(folder: Path, failed: IdMap, allow_pipes: bool) -> FeatureDir:
    """`failed` has the utterances that were lost on the way to this folder.

    No worker can start before this is done, so it takes no step for each utterance.
    """
    layout.require_files(folder, layout.UTT2SPK, layout.TEXT)
    read = {name: _read_in_bulk(folder, name) for name in _LONG_FILES}
    if not len(read[layout.UTT2SPK]):
        raise InputError(f"{folder / 'utt2spk'} is empty.")
    listed, tables = DataDir.of(folder, read), layout.read_files(folder, _OTHER_FILES)
    unlisted = _lacking(read[layout.UTT2SPK], read[layout.TEXT].ids)
    failed = dict.fromkeys(unlisted, "It is not in utt2spk.") | failed
    for name in (layout.FEATS, layout.TEXT):
        for key in _lacking(read[name], listed.utterances):
            failed.setdefault(key, f"It is not in {name}.")
    if layout.SEGMENTS in tables:
        failed = _segment_faults(tables[layout.SEGMENTS], as_text(listed.utterances)) | failed
    wanted = np.ones(len(listed), bool)
    if failed:
        wanted = ~np.fromiter(map(failed.__contains__, as_text(listed.utterances)), bool)
    sizes = np.bincount(rows_of(listed.speakers, listed.ids_at("speaker"))).tolist()
    speakers = _shares(listed, wanted, with_texts=True)
    if not allow_pipes:
        _refuse_commands(folder / layout.FEATS, (x for each in speakers for x in each.locations))
        _refuse_commands(folder / layout.CMVN, tables.get(layout.CMVN, {}).values())
    return FeatureDir(folder, listed, tables, speakers, sizes, failed, allow_pipes, os.getcwd())


def _refuse_commands(index: Path, locations: Iterable[str]) -> None:
    for location in locations:
        if location.endswith("|"):
            raise located(str(index), refusal(location))


def _segment_faults(segments: IdMap, keys: list[str]) -> IdMap:
    absent = itertools.filterfalse(segments.__contains__, keys)
    faults = dict.fromkeys(absent, "It is not in segments.")
    for key, line in segments.items():
        try:
            parse_segment(line)
        except InputError as error:
            faults[key] = str(error)
    return faults


def check_features(data: FeatureDir, model: KaldiModel) -> None:
    """Wrong features are wrong for every utterance, so say it once."""
    loader = Loader(DECODERS["matrix"], data.allow_pipes)
    for location in map(decode, data.listed.files[layout.FEATS].rests()):
        try:
            features = loader.load(location)
        except FastfeatError:  # Its own job will report it.
            continue
        if len(features):
            try:
                return model.check_dimension(features.shape[1])
            except InputError as error:
                raise located(str(data.folder / layout.FEATS), error) from None
    return None


def _sum_stats(loader: Loader, speaker: SpeakerShare) -> Stats | None:
    total = None
    for location in speaker.locations:
        with contextlib.suppress(FastfeatError):  # Its own job will report it.
            total = add_stats(total, cmvn_stats(loader.load(location)))
    return total


def add_cmvn_stats(data: FeatureDir, nj: int | None) -> None:
    """Give each speaker the statistics of cmvn.scp, or new ones if it is absent or outdated."""
    stored, features = data.tables.get(layout.CMVN), data.listed.files[layout.FEATS].rests_as_text()
    if stored is not None and not archives.is_outdated(stored.values(), features):
        for at, speaker in enumerate(data.speakers):
            if location := stored.get(speaker.name):
                data.speakers[at] = speaker._replace(stats=location)
            else:
                cause = f"There are no CMVN statistics for the speaker {speaker.name}."
                data.failed.update(dict.fromkeys(speaker.keys, cause))
                data.speakers[at] = speaker.part(0, 0)
        return
    # Utterances without a transcript count too, as they do for make-cmvn.
    has_features = data.listed.files[layout.FEATS].has(data.listed.utterances)
    everything = _shares(data.listed, has_features, with_texts=False)
    summing = functools.partial(_sum_stats, Loader(DECODERS["matrix"], data.allow_pipes))
    found = list(Runner(nj, None, None).stream(summing, everything))
    data.speakers = [s._replace(stats=stats) for s, stats in zip(data.speakers, found, strict=True)]


def add_stored_transforms(data: FeatureDir, folder: Path, dim: int) -> None:
    stored: dict[str, Floats] = {}
    for path in folder.glob("trans.[0-9]*"):
        with files.blaming(path), open(path, "rb") as file:
            stored.update(archive_entries(file, str(path), DECODERS["matrix"]))
    for at, speaker in enumerate(data.speakers):
        transform = stored.get(speaker.name)
        if speaker.keys and (transform is None or transform.shape != (dim, dim + 1)):
            raise InputError(
                f"The trans.N files in {folder} have no transform of {speaker.name} for this "
                "model. Leave out `stage` to estimate them."
            )
        data.speakers[at] = speaker._replace(transform=transform)


def extract(
    source: Transcribed, out: OutputDir, runner: Runner, options: SourceOptions
) -> FeatureDir:
    """Compute the features into OUT/data."""
    from fastfeat.corpus.extract import write_data_dir

    folder = files.require_no_link(out.path("data"))
    corpus, recipe, tars = source
    failed = write_data_dir(corpus, folder, recipe, runner, tars, overwrite=out.overwrite).failed
    return read_feature_dir(folder, failed, options.allow_pipes)


def listing_of(source: Transcribed | FeatureDir) -> Listing:
    if isinstance(source, Transcribed):
        keys: Iterable[str] = (each.key for each in source.corpus.utterances)
        audio: Iterable[str] = (each.entry for each in source.corpus.utterances)
    else:
        keys = (key for speaker in source.speakers for key in speaker.keys)
        audio = source.tables.get(layout.WAV, {}).values()
    entries = "\n".join(sorted(set(audio)))
    return Listing(keys, [files.digest(entries)] if entries else [])


def list_recordings(data: FeatureDir) -> list[Recording]:
    """The recordings of the utterances that have features and a transcript."""
    segments, sides = (
        data.tables.get(layout.SEGMENTS),
        data.tables.get(layout.RECO2FILE_AND_CHANNEL, {}),
    )
    audio = data.tables.get(layout.WAV, {})
    groups: dict[str, list[Utterance]] = {}
    for key in (key for speaker in data.speakers for key in speaker.keys):
        segment = parse_segment(segments[key]) if segments else None
        name = segment.recording if segment else key
        groups.setdefault(name, []).append(Utterance(key, audio.get(name, ""), None, None, segment))
    recordings = []
    for name, utterances in groups.items():
        side = fields(sides.get(name, ""))
        file, channel = side if len(side) == 2 else (name, "")
        recordings.append(Recording(name, files.file_name_for(name), file, utterances, {}, channel))
    return recordings
