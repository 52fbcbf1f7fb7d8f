import importlib.util

import pytest

from fastfeat import compat
from fastfeat.compat._hook import report

NEED_TORCH = ("lhotse", "torch", "torchaudio", "whisper")


@pytest.fixture(autouse=True)
def _no_hook_left():
    yield
    compat.uninstall()


@pytest.fixture
def engine_runs(monkeypatch):
    """A list that grows whenever the core computes features."""
    from fastfeat.features.engine import Engine

    runs, run = [], Engine.run
    monkeypatch.setattr(Engine, "run", lambda *arguments: runs.append(run(*arguments)))
    return runs


@pytest.fixture
def outcomes(monkeypatch):
    """What the report would say of each call, up to its colon."""
    said = []
    monkeypatch.setattr(report, "count", lambda _, outcome, *__: said.append(outcome.split(":")[0]))
    return said


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    """torch has no CPU wheel for the newest Python, so it and what builds on it may be missing."""
    try:
        return (yield)
    except ImportError as error:
        if importlib.util.find_spec("torch") or error.name not in (*NEED_TORCH, "faster_whisper"):
            raise
        pytest.skip(f"{error.name} is not installed.")


@pytest.fixture(autouse=True)
def _importable_torchaudio(request):
    """Before any test imports transformers, which looks for torchaudio once."""
    if request.node.get_closest_marker("oracle") and importlib.util.find_spec("torchaudio"):
        from bench.inputs import plain_torchaudio

        plain_torchaudio()
