"""The shapes of the phones' HMMs."""

from typing import NamedTuple

from fastfeat._base.errors import InputError
from fastfeat.gmm.parser import Parser

EXIT = -1
NO_PDF = -1
MAX_STATES = 256


class RawState(NamedTuple):
    entry_class: int
    loop_class: int
    targets: list[int]


class State(NamedTuple):
    """A state that emits."""

    number: int
    entry_class: int
    loop_class: int
    transitions: int
    loop: int  # The self-loop's place among the transitions, or -1.
    moves: list[tuple[int, int]]  # Each other transition's place, and an index of a State or EXIT.


class Topology(NamedTuple):
    entries: list[int]
    states: list[State]


def _simplify(raw: list[RawState]) -> Topology:
    """Step over the states that do not emit, which have no transition-ids."""
    last = len(raw) - 1
    emitting = [number for number, state in enumerate(raw) if state.entry_class != NO_PDF]
    targets = [target for state in raw for target in state.targets]
    if not emitting or last in emitting or not all(0 <= target <= last for target in targets):
        raise InputError("An HMM's topology is corrupt.")
    if len(raw) > MAX_STATES:
        raise InputError(f"An HMM has {len(raw)} states; the limit is {MAX_STATES}.")
    index = {number: at for at, number in enumerate(emitting)} | {last: EXIT}

    def reach(start: int) -> list[int]:
        seen = [start]
        for number in seen:
            if number not in index:
                seen += [each for each in dict.fromkeys(raw[number].targets) if each not in seen]
        if start not in index and last in seen:
            raise InputError("An HMM can end after a state that does not emit; Kaldi forbids that.")
        return [index[number] for number in seen if number in index]

    reached = [reach(number) for number in range(len(raw))]
    states = []
    for number in emitting:
        entry_class, loop_class, own = raw[number]
        moves = [(at, to) for at, each in enumerate(own) if each != number for to in reached[each]]
        loop = own.index(number) if number in own else -1
        states.append(State(number, entry_class, loop_class, len(own), loop, moves))
    return Topology(reached[0], states)


def _read_binary(parser: Parser) -> tuple[list[list[RawState]], dict[int, int]]:
    parser.integers()
    entry_of_phone = {phone: at for phone, at in enumerate(parser.integers()) if at >= 0}
    count = parser.integer()
    two_classes = count == -1
    entries = []
    for _ in range(parser.count() if two_classes else count):
        states: list[RawState] = []
        entries.append(states)
        for _ in range(parser.count()):
            entry_class = parser.integer()
            states.append(
                RawState(entry_class, parser.integer() if two_classes else entry_class, [])
            )
            for _ in range(parser.count()):
                states[-1].targets.append(parser.integer())
                parser.skip_number()
    parser.expect("</Topology>")
    return entries, entry_of_phone


def _read_text_state(parser: Parser) -> RawState:
    parser.integer()
    entry_class = loop_class = NO_PDF
    targets = []
    tags = ("<PdfClass>", "<ForwardPdfClass>", "<SelfLoopPdfClass>", "<Transition>", "</State>")
    while (tag := parser.expect(*tags)) != "</State>":
        if tag == "<Transition>":
            targets.append(parser.integer())
            parser.skip_number()
        elif tag == "<SelfLoopPdfClass>":
            loop_class = parser.integer()
        else:
            entry_class = loop_class = parser.integer()
    return RawState(entry_class, loop_class, targets)


def _read_text(parser: Parser) -> tuple[list[list[RawState]], dict[int, int]]:
    entries: list[list[RawState]] = []
    entry_of_phone = {}
    while parser.expect("<TopologyEntry>", "</Topology>") == "<TopologyEntry>":
        parser.expect("<ForPhones>")
        while (word := parser.token()) != "</ForPhones>":
            if not (word.isascii() and word.isdigit() and len(word) < 10):
                raise InputError(f"Expected a phone's number, but found {word[:40]!r}.")
            entry_of_phone[int(word)] = len(entries)
        entries.append([])
        while parser.expect("<State>", "</TopologyEntry>") == "<State>":
            entries[-1].append(_read_text_state(parser))
    return entries, entry_of_phone


def read_topologies(parser: Parser) -> tuple[list[Topology], dict[int, int]]:
    """The topologies, and for each phone the index of its own."""
    parser.expect("<Topology>")
    entries, entry_of_phone = (_read_binary if parser.binary else _read_text)(parser)
    if not entry_of_phone or 0 in entry_of_phone or max(entry_of_phone.values()) >= len(entries):
        raise InputError("The list of phones in the topology is corrupt.")
    return [_simplify(entry) for entry in entries], entry_of_phone
