"""What is in a corpus, from its lists and headers, and what decoding shows to be wrong with it."""

import contextlib
import functools
import hashlib
import itertools
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from fastfeat._base.errors import InputError
from fastfeat.corpus import decode, shards
from fastfeat.corpus.decode import Access, Excerpt, Failures, FetchedRecording
from fastfeat.corpus.records import Utterance
from fastfeat.corpus.runner import Runner
from fastfeat.corpus.sources import CorpusInput, read_corpus
from fastfeat.corpus.sources.settings import SourceOptions
from fastfeat.corpus.tar_pass import TarPass, Work
from fastfeat.io.audio.clip import Audio
from fastfeat.io.audio.segments import segment_range

Description = dict[str, Any]

MOST_HEADERS = 5000  # Of more recordings, only so many are opened.
_MOST_DECODED = 10  # In each shard, of those whose header states no length.
_HISTOGRAM_SECONDS = (0, 1, 2, 5, 10, 20, 30, 60, 600)

# On the int16 scale.
_SILENT_RANGE = 32  # From the lowest sample to the highest: 66 dB below full scale.
_FULL_SCALE = 32_700
_LOWEST_CEILING = 8192  # Below it, rounding flattens the peaks of low tones too.
_CLIPPED_SHARE = 0.001
_MOST_LETTERS_A_SECOND = 30  # Quick speech has 20.


class _Header(NamedTuple):
    format: str
    rate: int
    channels: int
    seconds: float | None  # Of the whole recording.
    was_decoded: bool


class _Samples(NamedTuple):
    """What decoding an utterance showed."""

    header: _Header
    seconds: float
    is_cut: bool
    is_silent: bool
    clipped_share: float
    digest: bytes


def _read_headers(
    access: Access, fetched: Iterable[FetchedRecording], failures: Failures
) -> dict[str, _Header]:
    headers: dict[str, _Header] = {}
    decoded = 0
    for recording in fetched:
        try:
            with decode.open_recording(recording, access) as file:
                channels = file.channels
                file.convert(file.rate, mono=True)  # The length goes on through a change of either.
                length, decodes = file.stated_length(), False
                if length is None and decoded < _MOST_DECODED:
                    length, decodes, decoded = file.count_samples(), True, decoded + 1
                seconds = None if length is None else length / file.rate
                header = _Header(file.format, file.rate, channels, seconds, decodes)
        except decode.ITEM_ERRORS as error:
            failures.add(recording.utterances, error)
            continue
        for each in recording.utterances:
            try:
                if each.segment and length is not None:
                    segment_range(each.segment._replace(channel=0), length, header.rate, channels)
                headers[each.key] = header
            except InputError as error:
                failures.add([each], error)
    return headers


def _clipped_samples(audio: Audio) -> int:
    """At full scale, or in flat peaks, which remain when clipped audio is made quieter."""
    levels = np.abs(audio.samples, dtype=np.float32)
    if (peak := levels.max()) < _LOWEST_CEILING:
        return 0
    at_peak = levels == peak
    flat = at_peak[..., :-2] & at_peak[..., 1:-1] & at_peak[..., 2:]
    return max(int(np.count_nonzero(flat)), int(np.count_nonzero(levels >= _FULL_SCALE)))


def _examine(excerpt: Excerpt) -> _Samples:
    file, digest = excerpt.file, hashlib.blake2b(str(excerpt.rate).encode(), digest_size=12)
    widest, clipped, count = 0.0, 0, 0
    for piece in excerpt.pieces():
        samples = piece.samples.astype(np.float32)
        digest.update(samples.T.tobytes())
        widest = max(widest, float(np.ptp(samples, axis=-1).max()))
        clipped, count = clipped + _clipped_samples(piece), count + samples.size
    header = _Header(file.format, file.rate, file.channels, excerpt.recording_seconds, True)
    is_cut, is_silent = file.is_cut and excerpt.last >= file.length(), widest <= _SILENT_RANGE
    share = clipped / max(count, 1)
    return _Samples(header, excerpt.seconds, is_cut, is_silent, share, digest.digest())


def _decode_all(
    access: Access, fetched: Iterable[FetchedRecording], failures: Failures
) -> dict[str, _Samples]:
    untyped = (each.with_text(None) for each in fetched)
    found = decode.map_fetched(_examine, untyped, access, failures, mono=False)
    return {utterance.key: samples for utterance, samples in found}


def _work_on_shard(
    work: Work[Any], check: bool, shard: list[Utterance]
) -> tuple[dict[str, Any], Failures]:
    """Unless all is decoded, a URL is opened where it lies, and not downloaded."""
    failures = Failures()
    in_place = [
        FetchedRecording(own, own[0].audio)
        for own in shards.by_recording(shard)
        if isinstance(own[0].audio, str) and not check
    ]
    others = [each for each in shard if check or not isinstance(each.audio, str)]
    return work(itertools.chain(in_place, decode.recordings(others, failures)), failures), failures


def _gather(
    work: Work[Any],
    check: bool,
    utterances: list[Utterance],
    runner: Runner,
    unreadable: dict[str, str],
) -> dict[str, Any]:
    found: dict[str, Any] = {}
    groups, tally = shards.split(utterances), runner.tally(len(utterances))
    job = functools.partial(_work_on_shard, work, check)
    with contextlib.closing(runner.stream(job, groups)) as parts:
        for group, (part, failures) in zip(groups, parts, strict=True):
            found |= part
            unreadable |= failures.causes
            tally(len(group), sum(each.seconds or 0 for each in part.values()))
    return found


def _letters(text: str) -> int:
    """A Chinese, Japanese or Korean character counts as the two letters that it says at least."""
    return sum(1 + (each >= "\u3040") for each in text if each.isalnum())


def _problems(
    utterances: Iterable[Utterance], decoded: dict[str, _Samples]
) -> Iterator[tuple[str, str, str]]:
    """Each kind, id and detail."""
    first_with: dict[bytes, str] = {}
    for key, text in ((each.key, each.text) for each in utterances if each.key in decoded):
        own = decoded[key]
        if own.is_cut:
            yield "cut", key, f"It breaks off after {own.seconds:.2f} s."
        if own.is_silent:
            yield "silent", key, "It stays 66 dB below full scale."
        elif (first := first_with.setdefault(own.digest, key)) != key:
            yield "duplicated", key, f"It has the same samples as {first}."
        if own.clipped_share >= _CLIPPED_SHARE:
            yield "clipped", key, f"{own.clipped_share:.1%} of its samples are at the limit."
        if (letters := _letters(text or "")) > _MOST_LETTERS_A_SECOND * own.seconds:
            yield "too_short", key, f"Its text has {letters} letters for {own.seconds:.2f} s."


def _seconds(utterance: Utterance, header: _Header | None) -> float | None:
    segment = utterance.segment
    if segment and segment.end > 0:
        return segment.end - segment.start
    if header is None or header.seconds is None:
        return None
    return max(header.seconds - (segment.start if segment else 0), 0)


def commonest_first(values: Iterable[object]) -> dict[str, int]:
    return {str(value): count for value, count in Counter(values).most_common()}


def _lengths(seconds: list[float]) -> Description:
    counts = np.bincount(np.searchsorted(_HISTOGRAM_SECONDS, seconds, "right") - 1)
    bins = itertools.pairwise([*_HISTOGRAM_SECONDS, None])
    histogram = [
        {"from": low, "to": high, "utterances": count}
        for (low, high), count in zip(bins, counts.tolist(), strict=False)
    ]
    return {
        "shortest": round(min(seconds), 3),
        "median": round(float(np.median(seconds)), 3),
        "longest": round(max(seconds), 3),
        "histogram": histogram[int(np.flatnonzero(counts)[0]) :],
    }


def _describe_audio(
    utterances: list[Utterance], headers: dict[str, _Header], unreadable: dict[str, str]
) -> Description:
    """An utterance whose length is unknown counts as the mean of the others."""
    readable = [each for each in utterances if each.key not in unreadable]
    lengths = (_seconds(each, headers.get(each.key)) for each in readable)
    known = [each for each in lengths if each is not None]
    seconds = sum(known) / max(len(known), 1) * len(readable)
    opened = {shards.recording_of(u): headers[u.key] for u in readable if u.key in headers}.values()
    return {
        "hours": seconds / 3600,
        "seconds": round(seconds, 3),
        "lengths_estimated": len(readable) - len(known),
        "lengths": _lengths(known) if known else None,
        "recordings_opened": len(opened),
        "recordings_decoded": sum(each.was_decoded for each in opened),
        "sample_rates": commonest_first(each.rate for each in opened),
        "channels": commonest_first(each.channels for each in opened),
        "formats": commonest_first(each.format for each in opened),
    }


def _sample(utterances: list[Utterance]) -> list[Utterance]:
    recordings = shards.by_recording(utterances)
    places = np.random.RandomState(0).permutation(len(recordings))[:MOST_HEADERS].tolist()
    return [each for place in places for each in recordings[place]]


def describe_corpus(
    source: CorpusInput, options: SourceOptions, check: bool, runner: Runner
) -> Description:
    work: Work[dict[str, Any]] = functools.partial(
        _decode_all if check else _read_headers, Access.here()
    )
    tars: TarPass[dict[str, Any]] = TarPass(runner)
    scan = functools.partial(tars.scan, work)
    corpus = read_corpus(source, options, for_kaldi=False, scan_tars=scan)
    utterances, unreadable = corpus.utterances, dict(corpus.failed)
    found, rest = tars.claim(utterances, unreadable)
    chosen = rest if check else _sample(rest)
    found |= _gather(work, check, chosen, runner, unreadable)
    headers = {key: each.header for key, each in found.items()} if check else found
    with_text = sum(bool(each.text and each.text.strip()) for each in utterances)
    audio = _describe_audio(utterances, headers, unreadable)
    description = {
        "kind": "corpus",
        "layout": corpus.layout,
        "columns": corpus.columns,
        "splits": corpus.splits,
        "utterances": len(utterances),
        "recordings": len(shards.by_recording(utterances)),
        "speakers": len({each.speaker for each in utterances} - {None}),
        "without_speaker": sum(each.speaker is None for each in utterances),
        "with_text": with_text,
        "share_with_text": with_text / len(utterances),
        "sampled": len(chosen) < len(rest) or bool(audio["lengths_estimated"]),
        **audio,
        "unreadable": dict(sorted(unreadable.items())),
    }
    if check:
        kinds = ("cut", "silent", "clipped", "duplicated", "too_short")
        problems: dict[str, dict[str, str]] = {kind: {} for kind in kinds}
        for kind, key, detail in _problems(shards.by_key(utterances), found):
            problems[kind][key] = detail
        # Decoders of FLAC and others stop at a cut, where those of WAV and MP3 give what there is.
        for key, cause in sorted(unreadable.items()):
            if "cut short" in cause:
                problems["cut"][key] = description["unreadable"].pop(key)
        description["problems"] = problems
    return description
