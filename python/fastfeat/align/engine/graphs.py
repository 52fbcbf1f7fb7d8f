"""From transcripts to the graphs that are searched."""

from collections.abc import Sequence

from fastfeat import _core
from fastfeat._base.errors import InputError
from fastfeat.corpus.runner import stop_if_abandoned
from fastfeat.gmm.transitions import Transitions
from fastfeat.gmm.tree import Tree


class GraphCompiler:
    """Its graphs serve every model that has these states, whatever its probabilities."""

    def __init__(self, tree: Tree, transitions: Transitions, *, careful: bool = False) -> None:
        self._hmms, self._careful = _core.HmmSet(tree, transitions), careful

    def compile(
        self, transducer: _core.Transducer, transcripts: Sequence[Sequence[int]]
    ) -> list[_core.Graph | InputError]:
        """For each transcript its graph, or why it has none."""
        graphs = self._hmms.compile(transducer, transcripts, self._careful, stop_if_abandoned)
        return [InputError(each) if isinstance(each, str) else each for each in graphs]
