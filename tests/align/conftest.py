import shutil

import pytest

import fastfeat
from support import DATA


@pytest.fixture(autouse=True)
def _offline(monkeypatch):
    """A mistyped model must not be looked for on the network."""
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")


@pytest.fixture
def tiny(here):
    """A copy of the tiny model and its audio in the current folder, with features in `data`."""
    shutil.copytree(DATA / "tiny", here, dirs_exist_ok=True)
    fastfeat.extract("audio", "data", config="mfcc.conf", compress=True)
    return here
