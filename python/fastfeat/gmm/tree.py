"""Kaldi's phonetic decision tree, which gives a phone in context its pdfs."""

from collections import defaultdict
from typing import NamedTuple

from fastfeat._base.errors import InputError
from fastfeat.gmm.composer import Composer
from fastfeat.gmm.parser import Parser
from fastfeat.gmm.topology import NO_PDF, Topology

LEAF, TABLE, SPLIT = range(3)
PDF_CLASS = -1
NO_NODE = -1
MAX_WIDTH = 16


class Node(NamedTuple):
    kind: int
    key: int  # A place in the window of phones, or PDF_CLASS.
    values: list[int]  # A leaf's pdf, or the sorted values for which a split takes its first child.
    children: list[int]


class Tree(NamedTuple):
    """The root is the first node."""

    width: int
    centre: int
    nodes: list[Node]

    @property
    def num_pdfs(self) -> int:
        return 1 + max((node.values[0] for node in self.nodes if node.kind == LEAF), default=-1)


class PhoneClass(NamedTuple):
    """What a tree is asked, apart from the neighbouring phones."""

    phone: int
    pdf_class: int


def possible_pdfs(tree: Tree, topology: Topology) -> dict[PhoneClass, set[int]]:
    """The pdfs to which some context leads."""
    found: dict[PhoneClass, set[int]] = {}
    for phone, hmm in topology.hmm_of_phone.items():
        for state in topology.hmms[hmm]:
            for pdf_class in {state.entry_class, state.loop_class} - {NO_PDF}:
                found[PhoneClass(phone, pdf_class)] = set()
    pending = [(0, list(found))]
    while pending:
        at, askers = pending.pop()
        if at == NO_NODE:
            continue
        node = tree.nodes[at]
        if node.kind == LEAF:
            for asker in askers:
                found[asker].add(node.values[0])
        elif node.key in (tree.centre, PDF_CLASS):
            groups = defaultdict(list)
            for asker in askers:
                value = asker.pdf_class if node.key == PDF_CLASS else asker.phone
                groups[_child(node, value)].append(asker)
            pending += groups.items()
        else:
            pending += [(child, askers) for child in node.children]
    return found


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


def read_tree(parser: Parser) -> Tree:
    parser.expect("ContextDependency")
    width, centre = parser.integer(), parser.integer()
    if not 0 <= centre < width <= MAX_WIDTH:
        raise InputError(f"A context of {width} phones around {centre} is not usable.")
    if parser.expect("ToPdf", "ToLength") == "ToLength":
        _read_nodes(parser)
        parser.expect("ToPdf")
    nodes = _read_nodes(parser)
    parser.expect("EndContextDependency")
    if not nodes or not all(PDF_CLASS <= node.key < width for node in nodes):
        raise InputError("The tree is empty, or asks about a phone outside its context.")
    return Tree(width, centre, nodes)


def write_tree(out: Composer, tree: Tree) -> None:
    out.token("ContextDependency")
    out.integer(tree.width, tree.centre)
    out.token("ToPdf")
    pending: list[int | str] = [0]  # Nodes, and the brackets that close them.
    while pending:
        if isinstance(at := pending.pop(), str):
            out.token(at)
        elif at == NO_NODE:
            out.token("NULL")
        elif (node := tree.nodes[at]).kind == LEAF:
            out.token("CE")
            out.integer(node.values[0])
        elif node.kind == TABLE:
            out.token("TE")
            out.integer(node.key)
            out.unsigned(len(node.children))
            pending += [")", *reversed(node.children), "("]
        else:
            out.token("SE")
            out.integer(node.key)
            out.integers(node.values)
            pending += ["}", *reversed(node.children), "{"]
    out.token("EndContextDependency")
