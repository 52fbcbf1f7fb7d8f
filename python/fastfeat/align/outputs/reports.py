"""The tables that say what happened to each file and word, and what is worth checking."""

import itertools
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from fastfeat._base import files
from fastfeat._base.errors import examples
from fastfeat._base.textfile import encode, table_text
from fastfeat.align.outputs.folder import Piece
from fastfeat.align.recordings import AlignedRecording, TimedWord, Turn, speaker_of, start_of
from fastfeat.align.results import AlignmentSummary, DoubtfulStretch

SUMMARY, DOUBTS, WORDS = "summary.tsv", "doubts.tsv", "words.tsv"
UNKNOWN_WORDS, GUESSED = "unknown_words.txt", "guessed.dict"
OF_THE_LATEST_RUN = {SUMMARY, DOUBTS, UNKNOWN_WORDS, GUESSED}  # Whichever corpus that aligned.
WORDS_HEADER = Piece(WORDS, b"file\tword\tstart\tend\tconfidence\n", order=())

_LEAST_CONFIDENCE = 0.5  # Of a word that is not doubtful.
_WORDS_A_SECOND = 2.5


class Findings(NamedTuple):
    """What the reports say of one recording."""

    name: str
    cause: str  # Why any of its utterances failed.
    is_written: bool
    stretches: list[DoubtfulStretch]
    doubts: dict[str, float]  # Of each utterance's worst stretch.


def _tsv(header: list[str] | None, rows: Iterable[Iterable[object]]) -> bytes:
    return encode(table_text(header, map(tuple, rows), "\t"))


def word_rows(aligned: AlignedRecording) -> Piece:
    """Words that were not said are listed too, with a confidence of 0."""
    name = aligned.recording.name
    words = [
        word for turn in aligned.turns for word in turn.words if word.said or not word.optional
    ]
    words.sort(key=lambda word: word.start)
    rows = [
        (name, word.label, f"{word.start:.3f}", f"{word.end:.3f}", f"{word.confidence or 0:.3f}")
        for word in words
    ]
    return Piece(WORDS, _tsv(None, rows), order=(encode(name),))


def _kind_of(word: TimedWord) -> str | None:
    if not word.said:
        return "unsaid"
    is_sure = word.confidence is None or word.confidence >= _LEAST_CONFIDENCE
    return None if is_sure else "doubtful"


def _word_stretches(file: str, turn: Turn) -> Iterator[DoubtfulStretch]:
    expected = (word for word in turn.words if word.said or not word.optional)
    for kind, group in itertools.groupby(expected, _kind_of):
        if kind:
            run = list(group)
            doubt = sum(1 - (word.confidence or 0) for word in run)
            text = " ".join(turn.text[run[0].first : run[-1].last].split())
            yield DoubtfulStretch(file, turn.speaker, run[0].start, run[-1].end, doubt, kind, text)


def _stretches(aligned: AlignedRecording) -> Iterator[tuple[str, DoubtfulStretch]]:
    """Each with the key of its utterance."""
    recording, file = aligned.recording, aligned.recording.name
    for turn in aligned.turns:
        yield from ((turn.utterance.key, each) for each in _word_stretches(file, turn))
    for utterance, (_, start, end) in aligned.untyped:
        speaker, doubt = speaker_of(utterance, recording), _WORDS_A_SECOND * (end - start)
        yield utterance.key, DoubtfulStretch(file, speaker, start, end, doubt, "untyped", "")
    for utterance, cause in aligned.failed:
        speaker, start = speaker_of(utterance, recording), start_of(utterance)
        end = max(utterance.segment.end, start) if utterance.segment else start
        yield utterance.key, DoubtfulStretch(file, speaker, start, end, math.inf, "failed", cause)


def _cause(aligned: AlignedRecording) -> str:
    causes = [f"{each.place}: {cause}" if each.place else cause for each, cause in aligned.failed]
    total = len(aligned.recording.utterances)
    if total == 1 or not causes:
        return "".join(causes)
    first_places: dict[str, str] = {}
    for (utterance, _), cause in zip(aligned.failed, causes, strict=True):
        speaker = speaker_of(utterance, aligned.recording)
        first_places.setdefault(cause, f"{speaker} at {start_of(utterance):g} s")
    listed = " ".join(f"{place}: {cause}" for cause, place in first_places.items())
    return f"{len(causes)} of its {total} utterances failed. {listed}"


def findings_of(aligned: AlignedRecording) -> Findings:
    stretches, doubts = [], {each.key: 0.0 for each in aligned.recording.utterances}
    for key, stretch in _stretches(aligned):
        stretches.append(stretch)
        doubts[key] = max(doubts[key], stretch.doubt)
    return Findings(aligned.recording.name, _cause(aligned), bool(aligned.turns), stretches, doubts)


def commonest_first(counts: Counter[str]) -> dict[str, int]:
    return dict(sorted(counts.items(), key=lambda item: (-item[1], encode(item[0]))))


def unknown_words_file(unknown: Mapping[str, int]) -> Piece:
    return Piece(UNKNOWN_WORDS, files.join_lines(f"{word} {n}" for word, n in unknown.items()))


def summary_files(summary: AlignmentSummary) -> list[Piece]:
    statuses = [[name, "failed", cause] for name, cause in summary.failed.items()]
    statuses += [[name, "no transcript", ""] for name in summary.without_transcript]
    statuses += [[name, "aligned", ""] for name in summary.aligned]
    doubts = [
        [file, speaker, f"{start:.2f}", f"{end:.2f}", f"{doubt:.2f}", kind, text]
        for file, speaker, start, end, doubt, kind, text in summary.stretches
    ]
    return [
        Piece(SUMMARY, _tsv(["file", "status", "cause"], statuses)),
        Piece(DOUBTS, _tsv(list(DoubtfulStretch._fields), doubts)),
        unknown_words_file(summary.unknown_words),
    ]


def describe_mismatches(stretches: Iterable[DoubtfulStretch]) -> list[str]:
    """A sentence for untyped speech and one for unsaid words, with the worst of each."""
    listed: dict[str, list[str]] = {"untyped": [], "unsaid": []}
    for file, _, start, end, _, kind, text in stretches:
        if kind in listed:
            words = f' "{text if len(text) <= 40 else text[:40] + "..."}"' if text else ""
            listed[kind].append(f"{file}{words} at {start:.1f} to {end:.1f} s".lstrip())
    openings = {
        "untyped": "Speech that the transcript lacks was left blank",
        "unsaid": "Words that were not heard were left out",
    }
    return [f"{openings[kind]}: {examples(own, 5)}." for kind, own in listed.items() if own]
