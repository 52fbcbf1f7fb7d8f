"""The manual's examples run, its links lead somewhere, and it names all that is public."""

import importlib
import os
import re
import sysconfig

import pytest

import fastfeat
from fastfeat._base.declared import options_of
from fastfeat.align.engine.search import SearchOptions
from fastfeat.cli import MODULES
from fastfeat.features.extractors import EXTRACTORS
from fastfeat.features.utterance import UtteranceOptions
from support import ROOT, shell

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
TEXT = {page: page.read_text(encoding="utf-8") for page in PAGES}
BLOCK = re.compile(r"(?:<!-- ([a-z ]+) -->\n)?```(python|sh)\n(.*?)```", re.DOTALL)


def pages_with_examples():
    for page in PAGES:
        marks = {mark for mark, _, _ in BLOCK.findall(TEXT[page])}
        if "" in marks:
            yield pytest.param(page, {""}, id=page.name)
        if "oracle" in marks:
            yield pytest.param(
                page, {"", "oracle"}, id=f"all-{page.name}", marks=pytest.mark.oracle
            )


@pytest.mark.parametrize(("page", "marks"), list(pages_with_examples()))
def test_the_examples_run(page, marks, here, monkeypatch):
    for folder in ("examples", "tests"):
        (here / folder).symlink_to(ROOT / folder)
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
    names = {}
    for mark, language, code in BLOCK.findall(TEXT[page]):
        if mark in marks:
            shell(code) if language == "sh" else exec(compile(code, page, "exec"), names)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https://)([^)#]*)#?([^)]*)\)", TEXT[page]):
        target = (page.parent / name).resolve() if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]


def test_every_public_name_and_command_is_documented():
    manual = "".join(TEXT.values())
    drop_ins = [name for name in fastfeat.compat._MODULES if name != "lhotse"]
    modules = [fastfeat, *(importlib.import_module(f"fastfeat.compat.{n}") for n in drop_ins)]
    for name in (*(name for module in modules for name in module.__all__), *MODULES):
        assert re.search(rf"[`. ]{name}[`(. ]", manual), name


@pytest.mark.parametrize("cls", [*EXTRACTORS.values(), UtteranceOptions, SearchOptions])
def test_the_options_page_agrees_with_the_declarations(cls):
    for each in options_of(cls).values():
        row = f"| `{each.name}` | `{each.default!r}` | {each.help} |"
        assert row in TEXT[ROOT / "docs/options.md"]
