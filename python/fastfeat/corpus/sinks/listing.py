"""A corpus as the files of a data directory."""

from fastfeat.corpus.records import Corpus, Utterance
from fastfeat.datadir.layout import IdMap
from fastfeat.datadir.utterance_columns import as_files
from fastfeat.io.audio.segments import Segment


def _segment_line(utterance: Utterance) -> str:
    segment = utterance.segment or Segment(utterance.key, 0, -1, None)
    line = f"{segment.recording} {segment.start:.12g} {segment.end:.12g}"
    return line if segment.channel is None else f"{line} {segment.channel}"


def tables_of(corpus: Corpus) -> dict[str, IdMap]:
    utterances = corpus.utterances
    has_segments = any(each.segment for each in utterances)
    has_text = any(each.text is not None for each in utterances)
    tables = as_files(
        audio={each.recording: each.entry for each in utterances},
        speakers={each.key: each.speaker_or_key for each in utterances},
        segments={each.key: _segment_line(each) for each in utterances} if has_segments else None,
        texts={each.key: each.text or "" for each in utterances} if has_text else None,
    )
    return tables | corpus.carried
