"""read_records: any corpus as a stream of audio with its text, for a training loop."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from fastfeat._base.declared import whole_number
from fastfeat._base.errors import InputError, warn
from fastfeat._base.pickling import public
from fastfeat._base.textfile import StrPath
from fastfeat.corpus.decode import Access, decode
from fastfeat.corpus.records import Corpus, Utterance
from fastfeat.corpus.shards import container_of, recording_of
from fastfeat.corpus.sources import find_source, require_utterances, tar_shards
from fastfeat.corpus.sources.corpus_path import CorpusPath
from fastfeat.corpus.sources.settings import SourceOptions
from fastfeat.datadir.layout import IdMap
from fastfeat.io.audio.clip import Audio


@public
class Record(NamedTuple):
    """One utterance of a corpus."""

    id: str
    audio: Audio
    """At its own rate, with its own channels."""
    text: str | None
    speaker: str
    """The utterance's id, if the corpus names no speaker."""


class _Share(NamedTuple):
    part: int
    parts: int


def _own_utterances(utterances: list[Utterance], share: _Share) -> list[Utterance]:
    """Parts take turns. A recording stays whole, and so does a container that only reads in order,
    if there are enough of them to go round."""
    if share.parts == 1:
        return utterances
    units = list(map(recording_of, utterances))
    containers = list(map(container_of, utterances))
    in_order = {each for each in containers if each is not None and not each.divisible}
    if len(in_order) >= share.parts:
        pairs = zip(containers, units, strict=True)
        units = [container if container in in_order else unit for container, unit in pairs]
    turns = {unit: turn % share.parts for turn, unit in enumerate(dict.fromkeys(units))}
    return [each for each, unit in zip(utterances, units, strict=True) if turns[unit] == share.part]


def _warn_of_failures(failed: IdMap, places: IdMap) -> None:
    for key, cause in failed.items():
        if key in places:
            cause = f"{places[key]}: {cause}"
        warn(f"Skipping {cause}" if cause.startswith(f"{key}:") else f"Skipping {key}: {cause}")
    failed.clear()


def _records(corpus: Corpus, share: _Share, access: Access) -> Iterator[Record]:
    if share.part == 0:
        _warn_of_failures(dict(corpus.failed), places={})
        for sentence in corpus.passed_over:
            warn(sentence)
    failed: IdMap = {}
    own = _own_utterances(corpus.utterances, share)
    places = {each.key: each.place for each in own if each.place}
    for clip in decode(own, access, failed):
        _warn_of_failures(failed, places)
        utterance = clip.utterance
        yield Record(utterance.key, clip.audio, utterance.text, utterance.speaker_or_key)
    _warn_of_failures(failed, places)


def _shard_records(
    paths: list[str], options: SourceOptions, share: _Share, access: Access
) -> Iterator[Record]:
    """A shard at a time, so that the first record comes without a pass over the whole corpus.

    Only such a pass could tell whether Kaldi takes the members' ids, so they stay as they are.
    """
    if len(paths) >= share.parts:
        paths, share = paths[share.part :: share.parts], _Share(0, 1)
    found = 0
    for path in paths:
        corpus = tar_shards.list_shards([path], options).build(for_kaldi=False)
        found += len(corpus.utterances)
        yield from _records(corpus, share, access)
    if not found:
        raise InputError(f"There is no audio in {paths[0]}{' or the others' * (len(paths) > 1)}.")


@public
def read_records(
    source: StrPath, *, part: int = 0, parts: int = 1, **options: Any
) -> Iterator[Record]:
    """The utterances of anything that `extract` takes, decoded one at a time, in its own order.

    Worker number `part`, from 0, of `parts` gets its share, and each record goes to one worker.
    `options` are `speaker_depth`, `audio_column`, `text_column`, `speaker_column` and `id_column`.
    What cannot be read is skipped with a FastfeatWarning.
    """
    parts = whole_number("parts", parts, 1, sys.maxsize)
    share = _Share(whole_number("part", part, 0, parts - 1), parts)
    settings, given = SourceOptions(**options), CorpusPath(Path(source))
    layout = find_source(given, settings)
    if layout is tar_shards.SOURCE:
        return _shard_records(tar_shards.shard_paths(given), settings, share, Access.here())
    corpus = layout.read(given, settings)
    require_utterances(given.path, corpus)
    return _records(corpus, share, Access.here())
