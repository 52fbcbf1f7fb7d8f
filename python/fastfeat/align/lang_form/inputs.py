"""What a data directory has to align: its features, statistics and transcripts, by speaker."""

import contextlib
import functools
import itertools
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fastfeat._base.errors import FastfeatError, InputError, located
from fastfeat._base.textfile import decode
from fastfeat.corpus.runner import Runner
from fastfeat.datadir import layout
from fastfeat.datadir.idfile import IdFile, Mask, as_text, rows_of
from fastfeat.datadir.layout import IdMap
from fastfeat.datadir.loaded import DataDir
from fastfeat.datadir.scanning import Ids
from fastfeat.gmm.model import KaldiModel
from fastfeat.io.audio.segments import parse_segment
from fastfeat.io.objects.kinds import DECODERS
from fastfeat.io.tables.entries import Loader
from fastfeat.postprocess.cmvn import Stats, add_stats, cmvn_stats
from fastfeat.postprocess.matrices import Floats

_LONG_FILES = ("utt2spk", "text", "feats.scp")
_OTHER_FILES = ("cmvn.scp", "segments", "wav.scp", "reco2file_and_channel")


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

    keys, locations, texts = as_text(ids), column("feats.scp"), column("text") if with_texts else []
    ends = np.bincount(owners, minlength=len(names)).cumsum().tolist()
    parts = itertools.starmap(slice, itertools.pairwise([0, *ends]))
    return [
        SpeakerShare(name, keys[own], locations[own], texts[own])
        for name, own in zip(as_text(names), parts, strict=True)
    ]


def read_feature_dir(folder: Path, failed: IdMap) -> FeatureDir:
    """`failed` has the utterances that were lost on the way to this folder.

    No worker can start before this is done, so it takes no step for each utterance.
    """
    layout.require_files(folder, "utt2spk", "text")
    files = {name: _read_in_bulk(folder, name) for name in _LONG_FILES}
    if not len(files["utt2spk"]):
        raise InputError(f"{folder / 'utt2spk'} is empty.")
    listed, tables = DataDir.of(folder, files), layout.read_files(folder, _OTHER_FILES)
    unlisted = _lacking(files["utt2spk"], files["text"].ids)
    failed = dict.fromkeys(unlisted, "It is not in utt2spk.") | failed
    for name in ("feats.scp", "text"):
        for key in _lacking(files[name], listed.utterances):
            failed.setdefault(key, f"It is not in {name}.")
    if "segments" in tables:
        failed = _segment_faults(tables["segments"], as_text(listed.utterances)) | failed
    wanted = np.ones(len(listed), bool)
    if failed:
        wanted = ~np.fromiter(map(failed.__contains__, as_text(listed.utterances)), bool)
    sizes = np.bincount(rows_of(listed.speakers, listed.ids_at("speaker"))).tolist()
    speakers = _shares(listed, wanted, with_texts=True)
    return FeatureDir(folder, listed, tables, speakers, sizes, failed)


def _segment_faults(segments: IdMap, keys: list[str]) -> IdMap:
    absent = itertools.filterfalse(segments.__contains__, keys)
    faults = dict.fromkeys(absent, "It is not in segments.")
    for key, line in segments.items():
        try:
            parse_segment(line)
        except InputError as error:
            faults[key] = str(error)
    return faults


def check_features(data: FeatureDir, acoustics: KaldiModel) -> None:
    """Wrong features are wrong for every utterance, so say it once."""
    loader = Loader(DECODERS["matrix"])
    for location in map(decode, data.listed.files["feats.scp"].rests()):
        try:
            features = loader.load(location)
        except FastfeatError:  # Its own job will report it.
            continue
        if len(features):
            try:
                return acoustics.check_dimension(features.shape[1])
            except InputError as error:
                raise located(str(data.folder / "feats.scp"), error) from None
    return None


def _sum_stats(loader: Loader, speaker: SpeakerShare) -> Stats | None:
    total = None
    for location in speaker.locations:
        with contextlib.suppress(FastfeatError):  # Its own job will report it.
            total = add_stats(total, cmvn_stats(loader.load(location)))
    return total


def add_cmvn_stats(data: FeatureDir, nj: int | None) -> None:
    """Give each speaker the statistics of cmvn.scp or, without that file, of their features."""
    if "cmvn.scp" in data.tables:
        for at, speaker in enumerate(data.speakers):
            if location := data.tables["cmvn.scp"].get(speaker.name):
                data.speakers[at] = speaker._replace(stats=location)
            else:
                cause = f"There are no CMVN statistics for the speaker {speaker.name}."
                data.failed.update(dict.fromkeys(speaker.keys, cause))
                data.speakers[at] = speaker.part(0, 0)
        return
    # Utterances without a transcript count too, as they do for make-cmvn.
    has_features = data.listed.files["feats.scp"].has(data.listed.utterances)
    everything = _shares(data.listed, has_features, with_texts=False)
    summing = functools.partial(_sum_stats, Loader(DECODERS["matrix"]))
    found = list(Runner(nj, None, None).stream(summing, everything))
    data.speakers = [s._replace(stats=stats) for s, stats in zip(data.speakers, found, strict=True)]
