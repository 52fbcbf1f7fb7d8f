"""The alignment job: batches of utterances go to workers, which align them and render the results.

    stored features -> batches -> [ align -> gather by recording -> output ] -> the caller

The lexicon decides what a batch is and how it is aligned (`with_dictionary`, `with_lang`), and an
`Output` what becomes of the results.
"""

import contextlib
import functools
import threading
from collections import Counter
from collections.abc import Generator, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

from fastfeat._base.matrices import Floats
from fastfeat.align.recordings import AlignedRecording, AlignedUtterance, Recording, assemble
from fastfeat.corpus.runner import Runner

T = TypeVar("T")
Results = Mapping[str, AlignedUtterance | str]  # By utterance. A string is the cause of a failure.


@dataclass
class Totals:
    """What is kept of each batch for the final report."""

    seconds: float = 0.0
    scores: dict[str, float] = field(default_factory=dict)
    retried: list[str] = field(default_factory=list)
    failed: dict[str, str] = field(default_factory=dict)
    unreadable: list[str] = field(default_factory=list)
    """The failed utterances whose features are missing."""
    words: int = 0
    unknown_words: Counter[str] = field(default_factory=Counter)
    pronunciations: Counter[tuple[str, tuple[str, ...]]] = field(default_factory=Counter)
    """How often the audio chose each guess at an unknown word."""

    def add(self, other: "Totals") -> None:
        self.seconds += other.seconds
        self.scores.update(other.scores)
        self.retried += other.retried
        self.failed.update(other.failed)
        self.unreadable += other.unreadable
        self.words += other.words
        self.unknown_words.update(other.unknown_words)
        self.pronunciations.update(other.pronunciations)


@dataclass
class AlignedBatch:
    utterances: dict[str, AlignedUtterance] = field(default_factory=dict)
    totals: Totals = field(default_factory=Totals)
    transforms: dict[str, Floats] = field(default_factory=dict)
    """Each speaker's fMLLR transform, for Kaldi's files."""
    split: int = 1
    """The batch's alignments go into ali.N.gz, and this is N."""


class Setup(Hashable, Protocol):
    """All that a worker on another machine needs to load the aligner for itself."""

    def load(self) -> Any: ...


class Batch(Protocol):
    @property
    def keys(self) -> Sequence[str]: ...

    def align(self, aligner: Any) -> AlignedBatch:
        """Align each utterance or list it as failed. `aligner` is what `Setup.load` returned."""


class Output(Generic[T]):
    """Renders the results. It mostly runs in workers, so it and what it returns must pickle."""

    def of_batch(self, batch: AlignedBatch) -> list[T]:
        return []

    def of_recording(self, recording: AlignedRecording) -> list[T]:
        return []


_loading = threading.Lock()


@functools.lru_cache(maxsize=1)
def _load(setup: Setup) -> Any:
    return setup.load()


def aligner_for(setup: Setup) -> Any:
    """Load the aligner, once in each process. Forked workers inherit it."""
    with _loading:
        return _load(setup)


class _Gatherer:
    """Holds a recording's results until those of all its utterances have arrived."""

    def __init__(self, recordings: Iterable[Recording]) -> None:
        self.recording_of = {each.key: own for own in recordings for each in own.utterances}
        self._waiting: dict[int, dict[str, AlignedUtterance | str]] = {}

    def add(self, results: Results) -> Iterator[AlignedRecording]:
        for key, result in results.items():
            if recording := self.recording_of.get(key):
                gathered = self._waiting.setdefault(id(recording), {})
                gathered[key] = result
                if len(gathered) == len(recording.utterances):
                    yield assemble(recording, self._waiting.pop(id(recording)))


class _Task(NamedTuple):
    setup: Setup
    batch: Batch
    output: Output[Any]
    whole: list[Recording]  # These lie wholly in the batch, so its worker renders them.
    shared: list[str]  # These utterances are of other recordings, which the driver renders.


class _Done(NamedTuple):
    rendered: list[Any]
    shared: Results
    totals: Totals


def _run_task(task: _Task) -> _Done:
    aligned = task.batch.align(aligner_for(task.setup))
    rendered = task.output.of_batch(aligned)
    results: Results = {**aligned.utterances, **aligned.totals.failed}
    for recording in task.whole:
        rendered += task.output.of_recording(assemble(recording, results))
    return _Done(rendered, {key: results[key] for key in task.shared}, aligned.totals)


@dataclass
class Job:
    setup: Setup
    batches: Sequence[Batch]
    recordings: Sequence[Recording]
    """The recordings that the output renders."""
    totals: Totals
    """It starts with the failures from before batching, and each batch's totals are added."""

    def _task(self, batch: Batch, output: Output[T], homes: Mapping[str, Recording]) -> _Task:
        own = {key: homes[key] for key in batch.keys if key in homes} if homes else {}
        counts = Counter(map(id, own.values()))
        whole = {
            id(each): each for each in own.values() if counts[id(each)] == len(each.utterances)
        }
        shared = [key for key, each in own.items() if id(each) not in whole]
        return _Task(self.setup, batch, output, list(whole.values()), shared)

    def run(self, output: Output[T], runner: Runner) -> Generator[T, None, None]:
        """Yield what the output makes, batch by batch. Close the generator to abandon the rest."""
        gatherer = _Gatherer(self.recordings)
        tasks = [self._task(batch, output, gatherer.recording_of) for batch in self.batches]
        tally = runner.tally(sum(len(batch.keys) for batch in self.batches))
        for recording in gatherer.add(dict(self.totals.failed)):
            yield from output.of_recording(recording)
        try:
            with contextlib.closing(runner.stream(_run_task, tasks)) as results:
                for batch, done in zip(self.batches, results, strict=True):
                    self.totals.add(done.totals)
                    yield from done.rendered
                    for recording in gatherer.add(done.shared):
                        yield from output.of_recording(recording)
                    tally(len(batch.keys), done.totals.seconds)
        finally:
            _load.cache_clear()
