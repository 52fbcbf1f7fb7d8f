import sys

import fastfeat
from fastfeat.corpus import sources
from support import SAMPLE, write_files

LAYOUT = """
from fastfeat.corpus.records import Corpus, Utterance
from fastfeat.corpus.sources.corpus_path import Source

def read(given, options):
    return Corpus([Utterance(key="ann-1", audio=given.first_lines[0], speaker="ann")])

SOURCE = Source("pointer", "a pointer", lambda given: given.name.endswith(".pointer"), read)
"""


def test_one_new_module_adds_a_layout_ahead_of_the_general_ones(here, monkeypatch):
    write_files(here, **{"pointer.py": LAYOUT, "a.pointer": str(SAMPLE)})
    monkeypatch.setattr(sources, "__path__", [*sources.__path__, str(here)])
    try:
        fastfeat.extract("a.pointer", "out")
    finally:
        sys.modules.pop("fastfeat.corpus.sources.pointer", None)
    assert (here / "out/utt2spk").read_text() == "ann-1 ann\n"
