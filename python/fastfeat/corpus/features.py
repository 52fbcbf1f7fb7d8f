"""decode -> perturb -> extract, for the utterances of one shard.

The core does all of that in one call for a batch of ordinary audio. What it declines comes through
here one utterance at a time, which gives the same bits and words any message.
"""

import io
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from fastfeat._base.errors import FastfeatError, InputError
from fastfeat._base.locations import Url
from fastfeat.corpus import decode, shards
from fastfeat.corpus.decode import (
    ITEM_ERRORS,
    Access,
    Excerpt,
    Failures,
    FetchedRecording,
)
from fastfeat.corpus.native_loop import NativeLoop
from fastfeat.corpus.perturb import Copy
from fastfeat.corpus.recipe import (
    Computed,
    Recipe,
    Request,
    Wanted,
    kaldi_seconds,
    package,
    utterance_seed,
)
from fastfeat.corpus.workers import stop_if_abandoned
from fastfeat.features.options import needs_resampling
from fastfeat.features.plan import Floats
from fastfeat.features.plan_computer import PlanComputer
from fastfeat.features.resampler import Resampler
from fastfeat.features.samples import check_finite
from fastfeat.features.sinc import resampling_rates
from fastfeat.features.stream import ChunkedFrames
from fastfeat.features.utterance import subtract_mean
from fastfeat.io.audio.file import AudioFile, most_bytes_to_hold
from fastfeat.io.streams import in_folder

_UTTERANCES_IN_A_BATCH = 64
_BYTES_IN_A_BATCH = 1 << 22
_MOST_SAMPLES_AT_ONCE = 1 << 23
_LHOTSE_FORMATS = ("WAV", "WAVEX", "AIFF", "FLAC", "MP3", "OGG")  # For SPHERE it wants sph2pipe.
_ROUNDING_SECONDS = 1e-3
_UNKNOWN_SECONDS = 1e9  # libsndfile states an unknown length as a huge one.


class AudioFacts(NamedTuple):
    """The format of a recording's file, before any mixing or resampling."""

    is_plain: bool  # Whether libsndfile, and so lhotse, reads it as we do.
    rate: int
    channels: int
    seconds: float


@dataclass
class ShardWork:
    """A shard's settings, and the failures and warnings that come up while it is computed."""

    recipe: Recipe
    wanted: Wanted
    access: Access
    failures: Failures = field(default_factory=Failures)
    remarks: dict[str, list[str]] = field(default_factory=dict)  # The ids for each sentence.
    audio: dict[str, AudioFacts] = field(default_factory=dict)  # By utterance.

    def remark(self, key: str, sentence: str) -> None:
        self.remarks.setdefault(sentence, []).append(key)


def compute_recordings(
    recordings: Iterable[FetchedRecording], work: ShardWork
) -> Iterator[Computed]:
    """Yield each utterance's features. Use each result before asking for the next."""
    computer = work.recipe.computer()
    if not isinstance(computer, PlanComputer) or work.recipe.pitch:
        for recording in recordings:
            yield from _compute_recording(recording, work)
        return
    native = NativeLoop(computer, work.recipe, work.wanted, work.access)
    for batch in shards.batches(recordings, 1, _weight):
        results = native.compute(batch)
        for recording in batch:
            declined = []
            for utterance in recording.utterances:
                copies, header = next(results)
                if copies:
                    yield from copies
                else:
                    declined.append(utterance)
            if work.wanted.audio_facts and len(declined) < len(recording.utterances):
                facts = _recording_facts(recording, header, work.access)
                work.audio.update((each.key, facts) for each in recording.utterances)
            if declined:
                yield from _compute_recording(FetchedRecording(declined, recording.content), work)


def _recording_facts(
    recording: FetchedRecording, header: tuple[int, int, int] | None, access: Access
) -> AudioFacts:
    """The core's header saves opening the file again, which takes a tenth of a clip's time."""
    if header:
        rate, channels, length = header
        return _completed(AudioFacts(True, rate, channels, 0.0), length / rate, recording, access)
    with decode.open_recording(recording, access) as file:
        return _completed(_facts(file), file.duration(), recording, access)


def _facts(file: AudioFile) -> AudioFacts:
    """Describe a file by its header. The length is left at 0, as finding it may take decoding."""
    return AudioFacts(file.format in ("wav", "flac", "mp3"), file.rate, file.channels, 0.0)


def _completed(
    facts: AudioFacts, seconds: float, recording: FetchedRecording, access: Access
) -> AudioFacts:
    """Add the length, and check that libsndfile reads the whole file.

    It stops early in joined files, and in some MP3s without a tag.
    """
    import soundfile

    content = recording.content
    if isinstance(content, str) and (isinstance(content, Url) or content.endswith("|")):
        return facts._replace(seconds=seconds)
    source = in_folder(access.cwd, content) if isinstance(content, str) else io.BytesIO(content)
    try:
        theirs = soundfile.SoundFile(source)
    except (TypeError, ValueError, soundfile.LibsndfileError):  # Such as a place in an archive.
        return facts._replace(is_plain=False, seconds=seconds)
    theirs.close()
    is_same = (theirs.samplerate, theirs.channels) == (facts.rate, facts.channels)
    is_whole = seconds - _ROUNDING_SECONDS <= theirs.frames / facts.rate < _UNKNOWN_SECONDS
    is_plain = theirs.format in _LHOTSE_FORMATS and is_same and is_whole
    return facts._replace(is_plain=is_plain, seconds=seconds)


def _weight(recording: FetchedRecording) -> float:
    """The share of a batch that the recording fills."""
    count, size = len(recording.utterances), len(recording.content)
    return max(count / _UTTERANCES_IN_A_BATCH, size / _BYTES_IN_A_BATCH)


def _compute_recording(recording: FetchedRecording, work: ShardWork) -> Iterator[Computed]:
    recipe = work.recipe
    has_channel = recipe.utterance.channel >= 0
    facts: list[AudioFacts] = []

    def note_facts(file: AudioFile) -> None:
        facts.append(_facts(file))

    for excerpt in decode.excerpts(
        recording,
        work.access,
        work.failures,
        mono=recipe.mix_down and not has_channel,
        rate=recipe.preferred_rate,
        any_channel=recipe.mix_down or has_channel,
        on_open=note_facts if work.wanted.audio_facts else None,
    ):
        if facts:
            if facts[0].seconds != excerpt.recording_seconds:
                facts[0] = _completed(facts[0], excerpt.recording_seconds, recording, work.access)
            work.audio[excerpt.utterance.key] = facts[0]
        try:
            copies = _compute_copies(excerpt, work)
        except ITEM_ERRORS as error:
            work.failures.add([excerpt.utterance], error)
        else:
            yield from copies
            del copies  # Free these before the next recording, since they may be hours long.


def _compute_copies(excerpt: Excerpt, work: ShardWork) -> list[Computed]:
    recipe, utterance, file = work.recipe, excerpt.utterance, excerpt.file
    length = excerpt.last - excerpt.first
    seconds = kaldi_seconds(length, file.rate)
    channels = file.channels if excerpt.channel is None else 1
    recipe.check(utterance.key, seconds, channels, work.remark)
    computer, copies = recipe.computer(utterance.warp), recipe.perturbation.copies
    feature_bytes = 4 * computer.dim * len(copies) * seconds / computer.seconds_per_frame
    is_long = length * file.channels > _MOST_SAMPLES_AT_ONCE
    if is_long and isinstance(computer, PlanComputer) and not recipe.pitch:
        _require_memory(2 * feature_bytes, excerpt)
        matrices = _in_pieces(excerpt, computer, recipe)
    else:
        if is_long:
            _require_memory(feature_bytes + 4 * length * (file.channels + 1), excerpt)
        audio, gain = excerpt.read(), recipe.perturbation.gain
        signals = [
            recipe.signal(
                copy.prefix + utterance.seed_name, audio, copy.speed, gain(copy, utterance)
            )
            for copy in copies
        ]
        matrices = recipe.compute(Request(computer, signal) for signal in signals)
    if not all(map(len, matrices)):
        if not work.wanted.keep_empty:
            raise InputError("The audio is shorter than one frame.")
        work.remark(
            utterance.key, "The audio is shorter than one frame, so its features are empty."
        )
    return [
        package(copy.prefix + utterance.key, features, seconds / copy.speed, work.wanted)
        for copy, features in zip(copies, matrices, strict=True)
    ]


def _require_memory(size: float, excerpt: Excerpt) -> None:
    """Fail an utterance that would need more than half of the machine's memory.

    Linux would grant the memory, and then kill the worker with all its other utterances.
    """
    if size > most_bytes_to_hold():
        hours = (excerpt.last - excerpt.first) / excerpt.file.rate / 3600
        raise FastfeatError(  # Unlike an InputError, this is tried again in the next run.
            f"{excerpt.file.name}: {hours:.1f} h as one utterance would take {size / 2**30:.1f} "
            "GiB, over half of this machine's memory. Cut it up with a segments file."
        )


def _in_pieces(excerpt: Excerpt, computer: PlanComputer, recipe: Recipe) -> list[Floats]:
    """Compute a long utterance piece by piece, so that its samples are never all in memory."""
    streams = [_stream(excerpt, copy, computer, recipe) for copy in recipe.perturbation.copies]
    outputs = [bytearray() for _ in streams]  # These grow in place.

    def advance(samples: Floats, last: bool) -> None:
        for stream, output in zip(streams, outputs, strict=True):
            output += stream.advance(samples, last=last).tobytes()

    position = 0
    for piece in excerpt.pieces():
        stop_if_abandoned()
        samples = recipe.one_channel(piece)
        try:
            check_finite(samples)
        except InputError as error:
            raise InputError(f"Counting from sample {position}: {error}") from None
        advance(samples, last=False)
        position += len(samples)
    advance(np.zeros(0, np.float32), last=True)
    matrices = [np.frombuffer(output, np.float32).reshape(-1, computer.dim) for output in outputs]
    if computer.subtracts_mean:
        for features in matrices:
            subtract_mean(features)
    return [recipe.finish(features) for features in matrices]


def _stream(excerpt: Excerpt, copy: Copy, computer: PlanComputer, recipe: Recipe) -> ChunkedFrames:
    options, utterance, rate = recipe.extractor, excerpt.utterance, excerpt.file.rate
    resampler = None
    if needs_resampling(options, rate) or copy.speed != 1:
        resampler = Resampler(*resampling_rates(rate, copy.speed, options.sample_frequency))
    seed = utterance_seed(options.seed, copy.prefix + utterance.seed_name)
    scale = (options.scale or 1.0) * recipe.perturbation.gain(copy, utterance)
    return ChunkedFrames(computer.engine, resampler, seed, scale, options.threads)
