"""What a data directory has to align: its features, statistics and transcripts, by speaker."""

import contextlib
import functools
import itertools
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from fastfeat._base.errors import FastfeatError, InputError, located
from fastfeat._base.textfile import fields
from fastfeat.align.acoustics import Acoustics
from fastfeat.corpus.executors import Runner
from fastfeat.datadir import layout
from fastfeat.datadir.idfile import IdFile, as_text
from fastfeat.datadir.layout import IdMap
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
    tables: dict[str, IdMap]
    speakers: list[SpeakerShare]
    speaker_sizes: list[int]
    """As utt2spk has them, failed utterances included. Kaldi splits its jobs by these."""
    failed: IdMap


def _read_in_bulk(folder: Path, name: str) -> IdMap:
    """No worker can start before this is done. A faulty file is read by line, to name the line."""
    file = IdFile.read(folder / name)
    rests = file.rests_as_text()
    speakers = set(rests) if name == "utt2spk" else ()
    if file.conflicts or any(len(fields(speaker)) != 1 for speaker in speakers):
        return layout.read_files(folder, [name])[name]
    return dict(zip(as_text(file.ids), rests, strict=True))


def read_feature_dir(folder: Path, failed: IdMap) -> FeatureDir:
    """`failed` has the utterances that were lost on the way to this folder."""
    layout.require_files(folder, "utt2spk", "text")
    tables = {name: _read_in_bulk(folder, name) for name in _LONG_FILES}
    tables |= layout.read_files(folder, _OTHER_FILES)
    utt2spk, text, index = tables["utt2spk"], tables["text"], tables["feats.scp"]
    if not utt2spk:
        raise InputError(f"{folder / 'utt2spk'} is empty.")
    unlisted = itertools.filterfalse(utt2spk.__contains__, text)
    failed = dict.fromkeys(unlisted, "It is not in utt2spk.") | failed
    for name in ("feats.scp", "text", "segments"):
        if name in tables:
            for key in itertools.filterfalse(tables[name].__contains__, utt2spk):
                failed.setdefault(key, f"It is not in {name}.")
    for key, line in tables.get("segments", {}).items():
        try:
            parse_segment(line)
        except InputError as error:
            failed.setdefault(key, str(error))
    speakers, groups = [], layout.utterances_by_speaker(utt2spk)
    for name, listed in groups.items():
        keys = list(itertools.filterfalse(failed.__contains__, listed))
        locations, texts = list(map(index.__getitem__, keys)), list(map(text.__getitem__, keys))
        speakers.append(SpeakerShare(name, keys, locations, texts))
    return FeatureDir(folder, tables, speakers, list(map(len, groups.values())), failed)


def check_features(data: FeatureDir, acoustics: Acoustics) -> None:
    """Wrong features are wrong for every utterance, so say it once."""
    loader = Loader(DECODERS["matrix"])
    for location in data.tables["feats.scp"].values():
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
    index = data.tables["feats.scp"]
    groups = layout.utterances_by_speaker(data.tables["utt2spk"])
    everything = [
        SpeakerShare(name, [], [index[key] for key in keys if key in index], [])
        for name, keys in groups.items()
    ]
    summing = functools.partial(_sum_stats, Loader(DECODERS["matrix"]))
    found = list(Runner(nj, None, None).stream(summing, everything))
    data.speakers = [s._replace(stats=stats) for s, stats in zip(data.speakers, found, strict=True)]
