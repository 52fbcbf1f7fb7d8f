"""What the manual shows is exactly what public_surface.txt pins, and imports run one way."""

import ast
import importlib
import os
import re
from pathlib import Path

import fastfeat
from fastfeat import cli
from fastfeat._base.declared import options_of
from fastfeat.align.engine.search import SearchOptions
from support import ROOT, lines
from support.surface import describe_module

MAY_IMPORT = {
    "features": set(),
    "io": {"features"},  # Only for the resampler.
    "postprocess": set(),
    "reference": {"features"},
    "compat": {"features", "io"},
    "datadir": {"io"},
    "corpus": {"datadir", "features", "io", "postprocess"},
    "gmm": {"io", "postprocess"},
    "lexicon": {"datadir", "io"},
    "align": {"corpus", "datadir", "features", "gmm", "io", "lexicon", "postprocess"},
    "training": {"align", "corpus", "datadir", "features", "gmm", "io", "lexicon", "postprocess"},
    "segmentation": {"align", "corpus", "features", "io", "lexicon"},
    "inspection": {"align", "corpus", "gmm", "io", "lexicon"},
    "plotting": {"align", "corpus", "datadir", "features", "io", "postprocess"},
    "cli": {
        "align",
        "corpus",
        "datadir",
        "features",
        "gmm",
        "io",
        "lexicon",
        "postprocess",
        "inspection",
        "segmentation",
        "training",
    },
}
SHARED = {"_base", "_core", "_released_paths"}


def surface():
    # The modules that need their originals installed are pinned in compat/.
    drop_ins = [f"compat.{name}" for name in fastfeat.compat._MODULES]
    drop_ins += ["compat", "compat.python_speech_features.sigproc"]
    yield from describe_module(fastfeat)
    for name in ("reference", *drop_ins):
        yield from describe_module(importlib.import_module(f"fastfeat.{name}"), f"fastfeat.{name}")
    for each in options_of(SearchOptions).values():
        yield f"fastfeat.Aligner(*, {each.name}={each.default!r})"
    for name, module in cli.MODULES.items():
        command = getattr(importlib.import_module(f"fastfeat.cli.{module}"), name.replace("-", "_"))
        yield command._usage().removeprefix("usage: ")
        for flag, each in command.options.items():
            yield f"fastfeat {name} --{flag.replace('_', '-')}={each.default!r}"


def names_in_code(page):
    code = re.findall(r"```.*?```|`[^`]+`", page.read_text(encoding="utf-8"), re.DOTALL)
    return set(re.findall(r"[a-zA-Z]\w*", " ".join(code).replace("-", "_")))


def is_shown(line, pages):
    """Whether one page has both the name or command, and any keyword or flag, of this line."""
    owner = re.match(r"fastfeat (\S+)|[\w.]*\.([a-zA-Z]\w*)", line)
    keyword = re.search(r"(?:\(\*, | --)([\w-]+)", line)
    names = {found[found.lastindex].replace("-", "_") for found in (owner, keyword) if found}
    return any(names <= page for page in pages)


def test_what_the_manual_shows_is_pinned():
    pages = list(map(names_in_code, ROOT.glob("docs/*.md")))
    shown = sorted(line for line in surface() if is_shown(line, pages))
    path = ROOT / "tests/public_surface.txt"
    if os.environ.get("FASTFEAT_PIN_SURFACE"):
        path.write_text("".join(f"{line}\n" for line in shown), encoding="utf-8")
    assert shown == lines(path)


def imported_parts(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            names = [f"{prefix}{alias.name}".split(".") for alias in node.names]
            yield from (name[1] for name in names if name[0] == "fastfeat" and len(name) > 1)


def test_imports_run_one_way():
    package = Path(fastfeat.__file__).parent
    for path in package.rglob("*.py"):
        part = path.relative_to(package).parts[0].removesuffix(".py")
        if not part.startswith("__"):
            allowed = {part, *SHARED, *(() if part in SHARED else MAY_IMPORT[part])}
            assert set(imported_parts(path)) <= allowed, path
