"""The part of a corpus that one worker aligns, and what it sends back."""

import functools
import gzip
import itertools
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from fastfeat._base.errors import FastfeatError, InputError
from fastfeat._base.textfile import encode, fields
from fastfeat.align import ctm
from fastfeat.align.aligner import Aligner, Alignment
from fastfeat.align.search import BestPath, Search
from fastfeat.corpus.executors import stop_if_abandoned
from fastfeat.datadir.layout import Table
from fastfeat.gmm.fmllr import FmllrStats
from fastfeat.io.objects.kinds import DECODERS
from fastfeat.io.tables.entries import Loader
from fastfeat.postprocess.cmvn import Stats
from fastfeat.postprocess.context import transform
from fastfeat.postprocess.matrices import Floats

T = TypeVar("T")

_UTTERANCES_AT_ONCE = 8


class Setup(NamedTuple):
    """All that a worker needs to load the models for itself."""

    model_dir: str
    lang_dir: str
    options: tuple[tuple[str, Any], ...]
    fmllr: bool
    keep_intervals: bool
    cwd: str
    allow_pipes: bool
    run_id: bytes  # A worker that outlives a run must not reuse its models.


class Utterance(NamedTuple):
    key: str
    location: str
    text: str
    place: ctm.Place | None


class Speaker(NamedTuple):
    name: str
    stats: Stats | None
    utterances: list[Utterance]


class Job(NamedTuple):
    number: int
    split: int  # The N of the ali.N.gz that it is a part of.
    setup: Setup
    speakers: list[Speaker]


class Aligned(NamedTuple):
    key: str
    score: float
    retried: bool
    ctm: ctm.Lines
    alignment: Alignment | None


@dataclass
class Result:
    number: int
    split: int
    aligned: list[Aligned] = field(default_factory=list)
    seconds: float = 0.0
    failed: dict[str, str] = field(default_factory=dict)
    unknown_words: Counter[str] = field(default_factory=Counter)
    archive: bytes = b""  # A gzip member; those of a split are simply joined.
    transforms: dict[str, Floats] = field(default_factory=dict)


_loading = threading.Lock()


@functools.lru_cache(maxsize=1)
def _load(setup: Setup) -> tuple[Aligner, Search]:
    aligner = Aligner(setup.model_dir, setup.lang_dir, **dict(setup.options))
    first, path = aligner._search, aligner._folder / "final.alimdl"
    if setup.fmllr and path.is_file():
        first, final = Search(path, aligner._lang, aligner._options), first.model
        if first.model.dim != final.dim or any(
            first.model.first_gaussians != final.first_gaussians
        ):
            raise InputError(
                f"{path} and final.mdl do not belong together: their Gaussians differ."
            )
    return aligner, first


def load_models(setup: Setup) -> tuple[Aligner, Search]:
    """The aligner, and the search for the first of fMLLR's two passes."""
    with _loading:
        return _load(setup)


def forget_models() -> None:
    _load.cache_clear()


Found = tuple[Utterance, Floats, list[int], BestPath]


def _each(step: Callable[..., T], items: Iterable[tuple[Any, ...]], failed: Table) -> list[T]:
    """Items start with their utterance. Those for which `step` raises are noted and dropped."""
    results = []
    for item in items:
        stop_if_abandoned()
        try:
            results.append(step(*item))
        except FastfeatError as error:
            failed[item[0].key] = str(error)
    return results


def _paths(
    aligner: Aligner,
    speaker: Speaker,
    loader: Loader,
    search: Callable[[Floats, list[int]], BestPath],
    failed: Table,
) -> Iterator[list[Found]]:
    """A few utterances go through each step together, which keeps that step in the CPU's caches."""

    def prepare(utterance: Utterance) -> tuple[Utterance, Floats, list[int]]:
        words, _ = aligner._lang.to_ids(fields(utterance.text))
        return utterance, aligner._prepare(loader.load(utterance.location), speaker.stats), words

    def find(utterance: Utterance, features: Floats, words: list[int]) -> Found:
        return utterance, features, words, search(features, words)

    for start in range(0, len(speaker.utterances), _UTTERANCES_AT_ONCE):
        group = zip(speaker.utterances[start : start + _UTTERANCES_AT_ONCE])
        yield _each(find, _each(prepare, group, failed), failed)


def _adapt(aligner: Aligner, first: Search, speaker: Speaker, loader: Loader) -> Floats:
    stats = FmllrStats(first.model, aligner._search.model, aligner._lang.silences)
    for found in _paths(aligner, speaker, loader, first, {}):
        for _, features, _, path in found:
            stats.add(features, path.ids)
    return stats.estimate()


def _adapted_search(search: Search, matrix: Floats, features: Floats, words: list[int]) -> BestPath:
    return search(transform(features, matrix), words)


def run_job(job: Job) -> Result:
    setup, result = job.setup, Result(job.number, job.split)
    aligner, first = load_models(setup)
    loader = Loader(DECODERS["matrix"], setup.allow_pipes, setup.cwd)
    known, transitions, lines = aligner._lang.word_ids.get, aligner._search.model.transitions, []

    def describe(utterance: Utterance, _: Floats, words: list[int], path: BestPath) -> Aligned:
        key, alignment = utterance.key, aligner._describe(path, words, [])
        result.seconds += alignment.phones[-1].end
        lines.append(f"{key} {transitions.spell(path.ids)}\n")
        text = ctm.format_lines(key, alignment, utterance.place)
        return Aligned(
            key, path.score, path.retried, text, alignment if setup.keep_intervals else None
        )

    for speaker in job.speakers:
        words = (word for utterance in speaker.utterances for word in fields(utterance.text))
        result.unknown_words.update(itertools.filterfalse(known, words))
        search: Callable[[Floats, list[int]], BestPath] = aligner._search
        if setup.fmllr:
            matrix = result.transforms[speaker.name] = _adapt(aligner, first, speaker, loader)
            search = functools.partial(_adapted_search, aligner._search, matrix)
        for found in _paths(aligner, speaker, loader, search, result.failed):
            result.aligned += _each(describe, found, result.failed)
    result.archive = gzip.compress(encode("".join(lines)), compresslevel=3, mtime=0)
    return result
