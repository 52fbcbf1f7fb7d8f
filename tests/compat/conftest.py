import importlib.util

import pytest

from fastfeat import compat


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


@pytest.fixture(autouse=True)
def _importable_torchaudio(request):
    """Before any test imports transformers, which looks for torchaudio once."""
    if request.node.get_closest_marker("oracle") and importlib.util.find_spec("torchaudio"):
        from bench.inputs import plain_torchaudio

        plain_torchaudio()
