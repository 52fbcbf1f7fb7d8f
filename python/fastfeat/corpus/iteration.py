"""read_records: any corpus as a stream of audio with its text, for a training loop."""

import collections
import sys
from collections.abc import Iterable, Iterator, Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

from fastfeat._base.declared import whole_number
from fastfeat._base.errors import InputError, warn, with_key
from fastfeat._base.pickling import public
from fastfeat.corpus import decode
from fastfeat.corpus.decode import ITEM_ERRORS, Access, Failures, FetchedRecording
from fastfeat.corpus.records import Corpus, Utterance
from fastfeat.corpus.shards import container_of, recording_of
from fastfeat.corpus.sources import CorpusInput, find_source, read_source
from fastfeat.corpus.sources.corpus_path import CorpusPath
from fastfeat.corpus.sources.naming import UniqueNames
from fastfeat.corpus.sources.rows import CorpusBuilder, lone_utterance
from fastfeat.corpus.sources.settings import SourceOptions
from fastfeat.corpus.sources.tar_scan import Sample, ShardSet, TarScan
from fastfeat.corpus.sources.tar_shards import TarReader, is_streamed
from fastfeat.features.sinc import MAX_RATE
from fastfeat.io.audio.clip import Audio
from fastfeat.io.audio.reading import at_rate

# A tar's audio waits this long for the text that belongs to it.
_SAMPLES_HELD, _BYTES_HELD = 32, 1 << 27


class _Fields(NamedTuple):
    id: str
    audio: Audio
    text: str | None
    speaker: str


@public
class Record(_Fields):
    """One utterance of a corpus. It unpacks as `id, audio, text, speaker`.

    Attributes
    ----------
    id : str
    audio : Audio
        At its own rate and with its own channels, unless others were asked for.
    text : str or None
    speaker : str
        The utterance's id, if the corpus names no speaker.
    columns : mapping
        The other columns of its row, such as a language or a score.
    """

    columns: Mapping[str, Any] = MappingProxyType({})


class _Share(NamedTuple):
    part: int
    parts: int


class _Reading(NamedTuple):
    access: Access
    sample_rate: int | None
    mono: bool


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


def _warn_of(failed: dict[str, str], utterances: Iterable[Utterance] = ()) -> None:
    places = {each.key: each.place for each in utterances if each.place} if failed else {}
    for key, cause in failed.items():
        if key in places:
            cause = f"{places[key]}: {cause}"
        warn(f"Skipping {with_key(key, cause)}")
    failed.clear()


def _record(excerpt: decode.Excerpt, reading: _Reading) -> Record:
    utterance, rate = excerpt.utterance, reading.sample_rate
    audio = excerpt.mono() if reading.mono else excerpt.read()
    if rate and audio.sample_rate != rate:
        audio = at_rate(audio, rate)
    record = Record(utterance.key, audio, utterance.text, utterance.speaker_or_key)
    record.columns = utterance.columns or {}
    return record


def _decoded(recording: FetchedRecording, reading: _Reading) -> Iterator[Record]:
    failures = Failures()
    for excerpt in decode.excerpts(
        recording, reading.access, failures, mono=reading.mono, rate=reading.sample_rate
    ):
        try:
            record = _record(excerpt, reading)
        except ITEM_ERRORS as error:
            failures.add([excerpt.utterance], error)
        else:
            yield record
    _warn_of(failures.causes, recording.utterances)


def _records(utterances: list[Utterance], reading: _Reading) -> Iterator[Record]:
    failures = Failures()
    for recording in decode.recordings(utterances, failures):
        yield from _decoded(recording, reading)
    _warn_of(failures.causes, utterances)


def _tell(failed: dict[str, str], passed_over: list[str], share: _Share) -> None:
    if share.part == 0:
        _warn_of(failed)
        for sentence in passed_over:
            warn(sentence)


def _corpus_records(corpus: Corpus, share: _Share, reading: _Reading) -> Iterator[Record]:
    _tell(corpus.failed, corpus.passed_over, share)
    yield from _records(_own_utterances(corpus.utterances, share), reading)


def _samples_with_notes(scan: TarScan, may_be_bare: bool) -> Iterator[tuple[Sample, bytes | None]]:
    """Each once its text has come. If that is not near its audio, the rest get no bytes."""
    held: collections.deque[tuple[Sample, bytes | None]] = collections.deque()
    size, passing = 0, scan.run(with_audio=True)
    for sample, content in passing:
        held.append((sample, content))
        size += len(content or b"")
        if len(held) > _SAMPLES_HELD or (size > _BYTES_HELD and len(held) > 2):
            if not (may_be_bare or scan.has_notes(held[0][0])) and (
                2 * sum(scan.has_notes(each) for each, _ in held) < len(held)
            ):
                held.extend((later, None) for later, _ in passing)
                break
            size -= len(held[0][1] or b"")
            yield held.popleft()
    yield from held


def _tar_records(
    tars: ShardSet, options: SourceOptions, builder: CorpusBuilder, share: _Share, reading: _Reading
) -> Iterator[Record]:
    """A shard at a time, so that the first record comes without a pass over the whole corpus.

    Only such a pass could tell whether Kaldi takes the members' ids, so they stay as they are.
    """
    paths, found, are_bare = tars.paths, 0, False
    if len(paths) >= share.parts:
        paths, share = paths[share.part :: share.parts], _Share(0, 1)
    reader = TarReader(tars, options, builder)
    for path in paths:
        scan, listed, unread = TarScan(path), tars.listed(path), []
        if is_streamed(path):
            samples = _samples_with_notes(scan, are_bare or listed is not None)
        else:
            samples = iter(list(scan.run(with_audio=False)))
        names = UniqueNames()
        for number, (sample, content) in enumerate(samples):
            utterances = [
                lone_utterance(row, names.take(row.name))
                for row in reader.rows(sample, scan, listed)
            ]
            builder.splits.require_choice()
            found += len(utterances)
            if number % share.parts != share.part or not utterances:
                continue
            if content is None:
                unread += utterances
            else:
                yield from _decoded(FetchedRecording(utterances, content), reading)
        reader.close_shard(scan, listed)
        are_bare = not any(map(scan.has_notes, scan.samples))
        yield from _records(unread, reading)
        _tell(*builder.take_remarks(), share)
    reader.finish()
    _tell(*builder.take_remarks(), share)
    if not found:
        builder.splits.check()
        raise InputError(f"There is no audio in {paths[0]}{' or the others' * (len(paths) > 1)}.")


@public
def read_records(
    source: CorpusInput,
    *,
    part: int = 0,
    parts: int = 1,
    sample_rate: int | None = None,
    mono: bool = False,
    **options: Any,
) -> Iterator[Record]:
    """The utterances of anything that `extract` takes, decoded one at a time, in its own order.

    What cannot be read is skipped with a FastfeatWarning. A store that stops answering is an error.

    Parameters
    ----------
    source : path, URL, or list of them
    part, parts : int
        Worker number `part`, from 0, of `parts` gets its share. Each record goes to one worker.
    sample_rate : int, optional
        Resample to this rate.
    mono : bool
        Mix the channels down.
    **options
        Those of `extract` that say how to read a corpus, such as `split` or `text_column`.

    Returns
    -------
    iterator of Record
    """
    parts = whole_number("parts", parts, 1, sys.maxsize)
    share = _Share(whole_number("part", part, 0, parts - 1), parts)
    rate = None if sample_rate is None else whole_number("sample_rate", sample_rate, 1, MAX_RATE)
    reading = _Reading(Access.here(), rate, bool(mono))
    settings, given = SourceOptions.take_from(options), CorpusPath(source, with_columns=True)
    SourceOptions(**options)  # Which names any keyword that is left.
    layout = find_source(given, settings)
    if layout.tars:
        builder = given.builder(settings)
        return _tar_records(
            layout.tars(given, settings, builder), settings, builder, share, reading
        )
    return _corpus_records(read_source(layout, given, settings), share, reading)
