"""SRT and WebVTT: the transcript as it was typed, in cues that are short enough to read."""

import html
import itertools
import math
import re
import unicodedata
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from fastfeat._base.punctuation import ends_clause, ends_sentence
from fastfeat.align.recordings import AlignedRecording, TimedWord, Turn

# The usual rules of broadcasters: two lines of 42 characters, shown for 5/6 s to 7 s.
_LINE_WIDTH = 42
_FEWEST_SECONDS, _MOST_SECONDS = 5 / 6, 7.0
_LONGEST_PAUSE = 1.5  # Within a cue.
_MOST_UNSAID_SHOWN = 2  # So few words in a row were more likely swallowed than left out.
_FASTEST_WORD, _SLOWEST_WORD = 0.2, 1.0  # In seconds, on average.

_BETWEEN_WORDS = r"[^\S\u00a0\u202f]+"
_UNSPACED = r"[\u0e00-\u109f\u1780-\u17ff\u2014\u3000-\u9fff\uff00-\uffef][\u2019\u201d]?$"
_MARKUP = r"(?<=<)(?=[/A-Za-z])|(?<=\{)(?=\\)|(?<=--)(?=>)"


class _Token(NamedTuple):
    """Text that is not broken, with the space after it."""

    text: str
    start: float
    end: float


class _Cue(NamedTuple):
    start: float
    end: float
    speaker: str
    lines: list[Sequence[_Token]]


def _unsaid_times(run: Sequence[TimedWord], is_sentence: bool) -> list[tuple[float, float]] | None:
    """When to show words that were not heard. None if they are left out."""
    count, start, end = sum(not word.optional for word in run), run[0].start, run[0].end
    if count and not is_sentence and _FASTEST_WORD <= (end - start) / count <= _SLOWEST_WORD:
        # The recording has the time for them, so they were more likely misjudged than skipped.
        edges = [start + (end - start) * at / len(run) for at in range(len(run) + 1)]
        return list(itertools.pairwise(edges))
    return [(start, start)] * len(run) if count <= _MOST_UNSAID_SHOWN else None


def _timed_texts(turn: Turn) -> Iterator[_Token | None]:
    """Each word as typed, and None where words are left out."""
    texts = [re.sub(_BETWEEN_WORDS, " ", text) for text in turn.typed_words()]
    first = 0
    for is_said, group in itertools.groupby(turn.words, lambda word: word.said):
        run = list(group)
        end, times = first + len(run), [(word.start, word.end) for word in run]
        if not is_said:
            opens = not first or ends_sentence(texts[first - 1])
            is_sentence = opens and (end == len(texts) or ends_sentence(texts[end - 1]))
            if not first:  # What lies before the first word that is said is no room for them.
                run = [word._replace(start=word.end) for word in run]
            times = _unsaid_times(run, is_sentence) or []
        if times:
            yield from (_Token(t, *time) for t, time in zip(texts[first:end], times, strict=True))
        else:
            yield None
        first = end


def _tokens(turn: Turn) -> Iterator[list[_Token]]:
    """Runs of them, which end where words are left out."""
    for _, group in itertools.groupby(_timed_texts(turn), bool):
        tokens: list[_Token] = []
        for word in (each for each in group if each and each.text):
            if tokens and not (tokens[-1].text[-1] == " " or re.search(_UNSPACED, tokens[-1].text)):
                word = _Token(tokens[-1].text + word.text, tokens.pop().start, word.end)
            tokens.append(word)
        if tokens:
            yield tokens


def _width(text: str) -> int:
    """In columns. East Asian characters take two, and combining marks none."""
    if text.isascii():
        return len(text)
    wide = sum(unicodedata.east_asian_width(each) in "WF" for each in text)
    return len(text) + wide - sum(unicodedata.category(each) == "Mn" for each in text)


def _break_cost(before: _Token, after: _Token) -> float:
    """Below 0 at the end of a sentence, where a break is wanted."""
    if ends_sentence(before.text, after.text):
        return -1.5
    if ends_clause(before.text):
        return 0.5
    # In most languages, a very short word is an article or the like, and belongs to the next.
    leans = len(before.text.strip()) <= 3 and before.text.islower()
    return max(3 - 5 * (after.start - before.end), 1) + leans


class _Run:
    """Tokens, and the best ways to break them into cues and lines."""

    def __init__(self, tokens: list[_Token]) -> None:
        self.tokens = tokens
        self._columns = [0, *itertools.accumulate(_width(each.text) for each in tokens)]
        self._costs = [0, *itertools.starmap(_break_cost, itertools.pairwise(tokens)), 0]

    def _width(self, first: int, end: int) -> int:
        return self._columns[end] - self._columns[first] - self.tokens[end - 1].text.endswith(" ")

    def line_break(self, first: int, end: int) -> int | None:
        """`end` if one line will do, and None if two will not."""
        if end == first + 1 or self._width(first, end) <= _LINE_WIDTH:
            return end
        widths = {
            at: (self._width(first, at), self._width(at, end)) for at in range(first + 1, end)
        }
        costs = {
            at: abs(upper - lower) + 8 * self._costs[at]
            for at, (upper, lower) in widths.items()
            if max(upper, lower) <= _LINE_WIDTH
        }
        return min(costs, key=costs.__getitem__, default=None)

    def _starts(self, end: int) -> Iterator[int]:
        """The tokens at which a cue that stops before `end` may start."""
        tokens = self.tokens
        yield end - 1
        for first in range(end - 2, -1, -1):
            too_long = tokens[end - 1].end - tokens[first].start > _MOST_SECONDS
            has_pause = tokens[first + 1].start - tokens[first].end > _LONGEST_PAUSE
            if too_long or has_pause or self.line_break(first, end) is None:
                return
            yield first

    def _cue_cost(self, first: int, end: int) -> float:
        seconds = self.tokens[end - 1].end - self.tokens[first].start
        too_brief = max(1 - seconds / _FEWEST_SECONDS, 0) + 3 * (seconds == 0)
        return 0.5 + 4 * too_brief + (self._width(first, end) / (2 * _LINE_WIDTH)) ** 2

    def cuts(self) -> list[int]:
        """Where cues start, and then the end, by dynamic programming."""
        best = [(0.0, 0)]
        for end in range(1, len(self.tokens) + 1):
            ways = ((best[at][0] + self._cue_cost(at, end), at) for at in self._starts(end))
            cost, start = min(ways)
            best.append((cost + self._costs[end], start))
        cuts = [len(self.tokens)]
        while cuts[-1]:
            cuts.append(best[cuts[-1]][1])
        return cuts[::-1]


def _cues(aligned: AlignedRecording) -> list[_Cue]:
    cues = []
    for turn in aligned.turns:
        for run in map(_Run, _tokens(turn)):
            for first, end in itertools.pairwise(run.cuts()):
                middle = run.line_break(first, end) or end
                lines = list(filter(None, (run.tokens[first:middle], run.tokens[middle:end])))
                cues.append(_Cue(lines[0][0].start, lines[-1][-1].end, turn.speaker, [*lines]))
    # A long remark in parentheses that was not said may fill a cue that has no time.
    cues = sorted((cue for cue in cues if cue.start < cue.end), key=lambda cue: cue.start)
    # A brief cue stays on in the pause after it.
    limits = [*(cue.start for cue in cues[1:]), aligned.duration or math.inf]
    return [
        cue._replace(end=max(cue.end, min(cue.start + _FEWEST_SECONDS, limit)))
        for cue, limit in zip(cues, limits, strict=False)
    ]


def _clock(seconds: float, point: str) -> str:
    minutes, milliseconds = divmod(round(1000 * seconds), 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds / 1000:06.3f}".replace(".", point)


def as_srt(aligned: AlignedRecording, extras: Collection[str] = ()) -> str:
    blocks = []
    for number, cue in enumerate(_cues(aligned), 1):
        text = "\n".join("".join(token.text for token in line).strip() for line in cue.lines)
        # SRT has no escapes. An invisible word joiner keeps typed text from passing for markup.
        text = re.sub(_MARKUP, "\u2060", text)
        blocks.append(f"{number}\n{_clock(cue.start, ',')} --> {_clock(cue.end, ',')}\n{text}\n\n")
    return "".join(blocks)


def _with_word_times(cue: _Cue) -> str:
    """WebVTT wants each time stamp later than the last, and within the cue."""
    lines, last = [], cue.start
    for line in cue.lines:
        text = ""
        for token in line:
            if last + 0.001 < token.start < token.end:
                text, last = f"{text}<{_clock(token.start, '.')}>", token.start
            text += html.escape(token.text, quote=False)
        lines.append(text.strip())
    return "\n".join(lines)


def as_vtt(aligned: AlignedRecording, extras: Collection[str] = ()) -> str:
    blocks, has_voices = ["WEBVTT\n\n"], len(aligned.speakers) > 1
    for cue in _cues(aligned):
        name = html.escape(" ".join(cue.speaker.split()), quote=False)
        voice = f"<v {name}>" if has_voices and name else ""
        times = f"{_clock(cue.start, '.')} --> {_clock(cue.end, '.')}"
        blocks.append(f"{times}\n{voice}{_with_word_times(cue)}\n\n")
    return "".join(blocks)
