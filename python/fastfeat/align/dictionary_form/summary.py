"""What `align_corpus` did, for the caller and as files in the output folder."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from fastfeat._base import files
from fastfeat._base.pickling import public
from fastfeat.align.dictionary_form.careful_writing import as_tsv
from fastfeat.align.dictionary_form.doubts import RankedUtterance
from fastfeat.align.dictionary_form.transcripts import Transcribed, TranscribedCorpus

SUMMARY, DOUBTS, UNKNOWN_WORDS = "summary.tsv", "doubts.tsv", "unknown_words.txt"


@public
@dataclass(frozen=True)
class AlignmentSummary:
    """What `align_corpus` did. Each file of the corpus is in one of the first three."""

    aligned: list[str]
    failed: dict[str, str]
    """The cause for each file of which any utterance failed. Its other utterances are written."""
    without_transcript: list[str]
    unknown_words: dict[str, int]
    """How often each occurs, the commonest first."""
    doubts: dict[str, float]
    """For each utterance, how much it stands out from the rest; the most doubtful first."""
    seconds: float
    """Audio that was aligned."""


def _cause(recording: Transcribed, failed: Mapping[str, str]) -> str | None:
    if not (lost := [each for each in recording.utterances if each.key in failed]):
        return None
    causes = [
        f"{each.place}: {failed[each.key]}" if each.place else failed[each.key] for each in lost
    ]
    if len(recording.utterances) == 1:
        return causes[0]
    causes = [
        f"{each.speaker} at {each.segment.start if each.segment else 0:g} s: {cause}"
        for each, cause in zip(lost, causes, strict=True)
    ]
    return f"{len(lost)} of its {len(recording.utterances)} utterances failed. {' '.join(causes)}"


def summarise(
    corpus: TranscribedCorpus,
    failed_utterances: Mapping[str, str],
    unknown: Counter[str],
    ranked: Sequence[RankedUtterance],
    seconds: float,
) -> AlignmentSummary:
    causes = {each.name: _cause(each, failed_utterances) for each in corpus.recordings}
    failed = corpus.failed | {name: cause for name, cause in causes.items() if cause}
    return AlignmentSummary(
        aligned=sorted(name for name, cause in causes.items() if not cause),
        failed=dict(sorted(failed.items())),
        without_transcript=sorted(corpus.without_transcript),
        unknown_words=dict(sorted(unknown.items(), key=lambda item: (-item[1], item[0]))),
        doubts={each.evidence.name: each.doubt for each in ranked},
        seconds=seconds,
    )


def report_files(summary: AlignmentSummary, ranked: Sequence[RankedUtterance]) -> dict[str, bytes]:
    statuses = [[name, "failed", cause] for name, cause in summary.failed.items()]
    statuses += [[name, "no transcript", ""] for name in summary.without_transcript]
    statuses += [[name, "aligned", ""] for name in summary.aligned]
    columns = ["file", "speaker", "start", "doubt", "log_likelihood", "odd_durations", "note"]
    doubts = []
    for doubt, each in ranked:
        numbers = [f"{value:.2f}" for value in (each.start, doubt, each.likelihood, each.oddness)]
        doubts.append([each.file, each.speaker, *numbers, each.note])
    unknown = [f"{word} {count}" for word, count in summary.unknown_words.items()]
    return {
        SUMMARY: as_tsv(["file", "status", "cause"], statuses),
        DOUBTS: as_tsv(columns, doubts),
        UNKNOWN_WORDS: files.join_lines(unknown),
    }
