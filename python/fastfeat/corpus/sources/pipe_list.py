"""Lists with | between their fields and no header: LJSpeech's metadata.csv, and those of TTS tools.

One field is a file, or else the first is the id of one in wavs/. The order varies, so each field is
told by what it holds.
"""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from fastfeat._base import locations
from fastfeat._base.errors import InputError, OptionError
from fastfeat.corpus.records import Corpus
from fastfeat.corpus.sources import manifests, walking
from fastfeat.corpus.sources.columns import columns_among
from fastfeat.corpus.sources.corpus_path import CorpusPath, Source, mostly
from fastfeat.corpus.sources.manifests import Finder
from fastfeat.corpus.sources.rows import Row, file_entry, known_speaker, stem_of
from fastfeat.corpus.sources.settings import SourceOptions
from fastfeat.corpus.sources.times import LOOKS_LIKE_A_TIME

_LJ_SPEAKER = "LJ"
_LANGUAGE = re.compile(r"(?i:en|zh|ja|jp|ko|kr|es|de|fr|ru|it|pt|yue)|[a-z]{2}[-_][A-Z]{2}")
_ROWS_COMPARED = 200

Column = Sequence[str]


def _list_of(given: CorpusPath) -> str:
    """A folder may be the corpus's, or the one that it was unpacked in."""
    found = given.tree.paths_named("metadata.csv")
    return found[0] if len(found) == 1 else given.path


def _audio_by_id(path: str) -> dict[str, str]:
    folders = [locations.parent(path), *(locations.beside(path, n) for n in ("wav", "wavs"))]
    return {
        stem_of(name): locations.join(folder, name)
        for folder in folders
        for name in sorted(filter(walking.is_audio_name, locations.names_in(folder)))
    }


def _cells(line: str) -> list[str]:
    """Quotes are plain text."""
    return [cell.strip() for cell in line.split("|")]


def _place_of_audio(rows: Sequence[Sequence[str]]) -> int:
    """The first field that holds the names of files. Ids come first."""
    counts = Counter(
        at for row in rows for at, cell in enumerate(row) if walking.is_audio_name(cell)
    )
    return min((at for at, count in counts.items() if 2 * count >= len(rows)), default=0)


def _recognises(given: CorpusPath) -> bool:
    path = _list_of(given)
    lines = given.first_lines if path is given.path else CorpusPath(path).first_lines
    if not mostly(lines, lambda line: "|" in line and not line.startswith("{")):
        return False
    rows, audio = list(map(_cells, lines)), _audio_by_id(path)
    at = _place_of_audio(rows)

    def names_audio(row: list[str]) -> bool:
        """A line of a wav.scp has an id and a program before its file."""
        if not walking.is_audio_name(name := "".join(row[at : at + 1])):
            return name in audio
        is_here = not locations.is_url(name) and locations.is_file(locations.beside(path, name))
        return " " not in name or is_here or (stem_of(name) in audio and "/" not in name)

    has_header = not names_audio(rows[0]) and columns_among(rows[0], {}).audio
    return not has_header and any(map(names_audio, rows))


def _repeats(column: Column) -> bool:
    return 2 * len(set(column)) <= len(column)


def _is_label(column: Column, others: Sequence[Column]) -> bool:
    """Names are short, and either repeat or are plain words beside sentences."""
    longest = max(len(value.split()) for value in column)
    if any(_say_the_same(column, other) for other in others):
        return False
    beside_sentences = any(mostly(other, lambda value: " " in value) for other in others)
    # From Thai on, scripts may write a whole sentence without a space.
    is_word = longest == 1 and all(len(each) <= 4 or max(each) < "\u0e00" for each in column)
    return (longest <= 3 and _repeats(column)) or (is_word and beside_sentences)


def _say_the_same(first: Column, second: Column) -> bool:
    """As a text and its normalised form do, which may be left empty where it is no different."""
    import difflib
    import statistics

    pairs = list(zip(first, second, strict=True))[:_ROWS_COMPARED]
    alike = (difflib.SequenceMatcher(None, a[:200].lower(), b[:200].lower()) for a, b in pairs if b)
    ratios = [each.ratio() for each in alike]
    return not ratios or statistics.median(ratios) >= 0.5


def _is_speaker_number(column: Column, texts: Column) -> bool:
    """Speakers' numbers are whole and recur. A length may too, but it grows with the text."""
    if not all(value.isdecimal() and len(value) < 10 for value in column) or not _repeats(column):
        return False
    lengths = list(map(len, texts))
    if len(set(column)) < 5 or len(set(lengths)) < 2:
        return list(map(int, column)) != lengths
    import statistics

    return statistics.correlation(list(map(int, column)), lengths) < 0.6


def _ambiguous(path: str, role: str, places: Sequence[int]) -> InputError:
    fields = " or ".join(str(at + 1) for at in places)
    return InputError(
        f"{path} does not show which field is the {role}: it may be {fields}. "
        f"Give its number, from 1, as `{role}_column`."
    )


def _chosen(options: SourceOptions, role: str, count: int) -> int | None:
    if not (text := getattr(options, f"{role}_column")):
        return None
    if not (text.isdecimal() and 1 <= int(text) <= count):
        raise OptionError(f"`{role}_column` must be the number of a field, from 1 to {count}.")
    return int(text) - 1


class _Roles(NamedTuple):
    """The places of the fields."""

    audio: int
    texts: list[int]  # The best last.
    speaker: int | None


def _roles(columns: Sequence[Column], audio: int, options: SourceOptions, path: str) -> _Roles:
    text, speaker = (_chosen(options, role, len(columns)) for role in ("text", "speaker"))
    free = [at for at, own in enumerate(columns) if any(own) and at not in (audio, text, speaker)]
    numbers = [at for at in free if mostly(columns[at], LOOKS_LIKE_A_TIME.fullmatch)]
    words = [at for at in free if at not in numbers] + ([] if text is None else [text])
    if not words:  # Spoken digits are whole numbers, and durations are not.
        are_digits = len(free) == 1 and all(map(str.isdecimal, columns[free[0]]))
        return _Roles(audio, free if are_digits else [], speaker)
    rivals = {at: [columns[other] for other in words if other != at] for at in words}
    labels = [
        at for at in words if at != text and rivals[at] and _is_label(columns[at], rivals[at])
    ]
    texts = [at for at in words if at not in labels] if text is None else [text]
    is_lj = texts == [1, 2] and re.fullmatch(r"LJ\d+-\d+", columns[0][0])
    is_pair = len(texts) == 2 and (is_lj or _say_the_same(*(columns[at] for at in texts)))
    if len(texts) != 1 and not is_pair:
        raise _ambiguous(path, "text", texts or words)
    if speaker is not None:
        return _Roles(audio, texts, speaker)
    speakers = [at for at in labels if not all(map(_LANGUAGE.fullmatch, columns[at]))]
    speakers = speakers or [n for n in numbers if _is_speaker_number(columns[n], columns[texts[0]])]
    if len(speakers) > 1:
        raise _ambiguous(path, "speaker", speakers)
    return _Roles(audio, texts, speakers[0] if speakers else None)


def _audio_of(name: str, by_id: dict[str, str], finder: Finder) -> str:
    if name in by_id:
        return by_id[name]
    if not walking.is_audio_name(name):
        raise InputError(f"There is no wavs/{name}.wav.")
    is_in_wavs = locations.name_of(by_id.get(stem_of(name), "")) == name
    return by_id[stem_of(name)] if is_in_wavs else finder.path_of(name)


def _read(given: CorpusPath, options: SourceOptions) -> Corpus:
    path, builder = _list_of(given), given.builder(options)
    builder.note_input(locations.absolute(path))
    by_id, finder = _audio_by_id(path), Finder.beside(path, options)
    rows = {n: cells for n, text in manifests.lines(path) if any(cells := _cells(text))}
    from statistics import multimode  # Every corpus is shown to this module, and few are its own.

    width = max(multimode(map(len, rows.values())))
    whole = [row for row in rows.values() if len(row) == width]
    columns = list(zip(*whole, strict=True))
    named, texts, speaker = _roles(columns, _place_of_audio(whole[:_ROWS_COMPARED]), options, path)
    taken = {"audio": named, "text": texts[-1] if texts else None, "speaker": speaker}
    builder.note_columns({role: str(at + 1) for role, at in taken.items() if at is not None})
    unused = [at for at in range(width) if at not in (named, *texts, speaker) and any(columns[at])]
    numbers = [at + 1 for at in unused if mostly(columns[at], LOOKS_LIKE_A_TIME.fullmatch)]
    if len(numbers) > 1 and _repeats(columns[named]):
        raise InputError(
            f"{path} lists each file several times, and fields {numbers[0]} and {numbers[1]} may "
            "be times. Put a line above that names the fields, such as path|start|end|text."
        )
    way_out = "If one holds the speakers, give its number as `speaker_column`." * (speaker is None)
    builder.count(f"Fields of {path} that are not used", [str(at + 1) for at in unused], way_out)
    is_whole_corpus = locations.name_of(path) == "metadata.csv"
    may_have_several = any(at < min(texts, default=0) for at in unused)
    only_speaker = _LJ_SPEAKER if is_whole_corpus and not may_have_several else None
    for number, cells in rows.items():
        with builder.failing_alone(place := f"{path}:{number}"):
            if len(texts) == 2 and len(cells) == width - 1 == texts[1]:
                cells.append("")
            if len(cells) != width:
                raise InputError(f"The line has {len(cells)} fields, and most have {width}.")
            audio = file_entry(_audio_of(cells[named], by_id, finder))
            text = next(filter(None, (cells[at] for at in reversed(texts))), "") if texts else None
            who = only_speaker if speaker is None else known_speaker(cells[speaker])
            others = {str(at + 1): cells[at] for at in unused} if builder.with_columns else None
            builder.add(Row(stem_of(audio), audio, who, text, place=place, columns=others))
    if is_whole_corpus:
        builder.count_unlisted([f.path for f in given.tree.audio] or list(by_id.values()), path)
    return builder.build()


SOURCE = Source(
    name="ljspeech",
    description="an LJSpeech folder, or a list with | between a file, its text and its speaker",
    recognises=_recognises,
    read=_read,
    options=("text_column", "speaker_column"),
)
