"""Kaldi's phonetic decision tree, which gives a phone in context its pdfs."""

from typing import NamedTuple

from fastfeat._base.errors import InputError
from fastfeat.gmm.parser import Parser
from fastfeat.gmm.transitions import Transitions

LEAF, TABLE, SPLIT = range(3)
PDF_CLASS = -1
NO_NODE = -1
MAX_WIDTH = 16


class Node(NamedTuple):
    kind: int
    key: int  # A place in the window of phones, or PDF_CLASS.
    values: list[int]  # A leaf's pdf, or the values for which a split takes its first child.
    children: list[int]


class Tree:
    def __init__(self, parser: Parser) -> None:
        parser.expect("ContextDependency")
        self.width, self.centre = parser.integer(), parser.integer()
        if not 0 <= self.centre < self.width <= MAX_WIDTH:
            raise InputError(
                f"A context of {self.width} phones around {self.centre} is not usable."
            )
        if parser.expect("ToPdf", "ToLength") == "ToLength":
            _read_nodes(parser)
            parser.expect("ToPdf")
        self.nodes = _read_nodes(parser)
        parser.expect("EndContextDependency")
        if not self.nodes or not all(PDF_CLASS <= node.key < self.width for node in self.nodes):
            raise InputError("The tree is empty, or asks about a phone outside its context.")

    @property
    def num_pdfs(self) -> int:
        return 1 + max((node.values[0] for node in self.nodes if node.kind == LEAF), default=-1)

    def fits(self, transitions: Transitions) -> bool:
        """Whether some context leads to each pdf that the model gives a phone's state."""
        wanted = {
            (key[0], pdf_class, pdf)
            for key, state in transitions.states
            for pdf_class, pdf in ((state.entry_class, key[2]), (state.loop_class, key[3]))
        }
        pending = [(0, {(phone, pdf_class) for phone, pdf_class, _ in wanted})]
        while pending:
            at, pairs = pending.pop()
            node = self.nodes[at]
            if node.kind == LEAF:
                wanted -= {(*pair, node.values[0]) for pair in pairs}
            elif node.key not in (self.centre, PDF_CLASS):
                pending += [(child, pairs) for child in node.children if child != NO_NODE]
            else:
                groups: dict[int, set[tuple[int, int]]] = {}
                for pair in pairs:
                    groups.setdefault(_child(node, pair[node.key == PDF_CLASS]), set()).add(pair)
                pending += [group for group in groups.items() if group[0] != NO_NODE]
        return not wanted


def _child(node: Node, value: int) -> int:
    if node.kind == SPLIT:
        return node.children[value not in node.values]
    return node.children[value] if 0 <= value < len(node.children) else NO_NODE


def _read_nodes(parser: Parser) -> list[Node]:
    """Parents come before their children. Trees can be too deep for recursion."""
    nodes: list[Node] = []
    open_nodes: list[tuple[Node, int, str]] = []
    while True:
        tag = parser.expect("CE", "TE", "SE", "NULL")
        if open_nodes:
            open_nodes[-1][0].children.append(NO_NODE if tag == "NULL" else len(nodes))
        if tag == "CE":
            nodes.append(Node(LEAF, 0, [parser.integer()], []))
        elif tag == "TE":
            nodes.append(Node(TABLE, parser.integer(), [], []))
            open_nodes.append((nodes[-1], parser.count(), ")"))
            parser.expect("(")
        elif tag == "SE":
            nodes.append(Node(SPLIT, parser.integer(), sorted(parser.integers()), []))
            open_nodes.append((nodes[-1], 2, "}"))
            parser.expect("{")
        while open_nodes and len(open_nodes[-1][0].children) == open_nodes[-1][1]:
            parser.expect(open_nodes.pop()[2])
        if not open_nodes:
            return nodes
