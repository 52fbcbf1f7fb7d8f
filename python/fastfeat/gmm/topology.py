"""The shapes of the phones' HMMs."""

from typing import NamedTuple

from fastfeat._base.errors import InputError
from fastfeat.gmm.composer import Composer
from fastfeat.gmm.parser import Parser

EXIT = -1
NO_PDF = -1
MAX_STATES = 256


class HmmState(NamedTuple):
    """A state as Kaldi stores it. An HMM's last has no pdf class and no transitions."""

    entry_class: int
    loop_class: int
    targets: list[int]
    probabilities: list[float]  # What training starts from.


class Topology(NamedTuple):
    hmms: list[list[HmmState]]
    hmm_of_phone: dict[int, int]


class Move(NamedTuple):
    place: int  # Among its state's transitions.
    target: int  # An index into `HmmShape.states`, or EXIT.


class EmittingState(NamedTuple):
    number: int
    entry_class: int
    loop_class: int
    transitions: int
    loop: int  # The self-loop's place among the transitions, or -1.
    moves: list[Move]


class HmmShape(NamedTuple):
    """An HMM without the states that do not emit, which have no transition-ids."""

    entries: list[int]
    states: list[EmittingState]


def shape_of(raw: list[HmmState]) -> HmmShape:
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
        entry_class, loop_class, own, _ = raw[number]
        moves = []
        for place, target in enumerate(own):
            if target != number:
                moves += [Move(place, each) for each in reached[target]]
        loop = own.index(number) if number in own else -1
        states.append(EmittingState(number, entry_class, loop_class, len(own), loop, moves))
    return HmmShape(reached[0], states)


def _read_binary(parser: Parser) -> Topology:
    parser.integers()
    entry_of_phone = {phone: at for phone, at in enumerate(parser.integers()) if at >= 0}
    count = parser.integer()
    two_classes = count == -1
    entries = []
    for _ in range(parser.count() if two_classes else count):
        states: list[HmmState] = []
        entries.append(states)
        for _ in range(parser.count()):
            entry_class = parser.integer()
            loop_class = parser.integer() if two_classes else entry_class
            states.append(HmmState(entry_class, loop_class, [], []))
            for _ in range(parser.count()):
                states[-1].targets.append(parser.integer())
                states[-1].probabilities.append(parser.number())
    parser.expect("</Topology>")
    return Topology(entries, entry_of_phone)


def _read_text_state(parser: Parser) -> HmmState:
    parser.integer()
    entry_class = loop_class = NO_PDF
    targets, probabilities = [], []
    tags = ("<PdfClass>", "<ForwardPdfClass>", "<SelfLoopPdfClass>", "<Transition>", "</State>")
    while (tag := parser.expect(*tags)) != "</State>":
        if tag == "<Transition>":
            targets.append(parser.integer())
            probabilities.append(parser.number())
        elif tag == "<SelfLoopPdfClass>":
            loop_class = parser.integer()
        else:
            entry_class = loop_class = parser.integer()
    return HmmState(entry_class, loop_class, targets, probabilities)


def _read_text(parser: Parser) -> Topology:
    entries: list[list[HmmState]] = []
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
    return Topology(entries, entry_of_phone)


def read_topology(parser: Parser) -> Topology:
    parser.expect("<Topology>")
    topology = _read_binary(parser) if parser.binary else _read_text(parser)
    used = topology.hmm_of_phone
    if not used or 0 in used or max(used.values()) >= len(topology.hmms):
        raise InputError("The list of phones in the topology is corrupt.")
    return topology


def has_two_classes(topology: Topology) -> bool:
    """Whether some self-loop has a pdf of its own, which changes the file's layout."""
    return any(state.entry_class != state.loop_class for hmm in topology.hmms for state in hmm)


def write_topology(out: Composer, topology: Topology) -> None:
    phones, two_classes = sorted(topology.hmm_of_phone), has_two_classes(topology)
    out.token("<Topology>")
    out.integers(phones)
    out.integers([topology.hmm_of_phone.get(phone, -1) for phone in range(phones[-1] + 1)])
    if two_classes:
        out.integer(-1)
    out.integer(len(topology.hmms))
    for hmm in topology.hmms:
        out.integer(len(hmm))
        for state in hmm:
            out.integer(state.entry_class)
            if two_classes:
                out.integer(state.loop_class)
            out.integer(len(state.targets))
            for target, probability in zip(state.targets, state.probabilities, strict=True):
                out.integer(target)
                out.number(probability)
    out.token("</Topology>")
