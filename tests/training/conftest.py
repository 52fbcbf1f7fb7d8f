import pytest

from fastfeat.training import features
from support.toy_speech import DICTIONARY, make_toy_corpus


@pytest.fixture(scope="module", autouse=True)
def features_are_not_told_of():
    """Or what `progress` hears would depend on the machine's speed."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(features, "_UNTOLD_SECONDS", float("inf"))
        yield


@pytest.fixture
def small(here):
    """Enough for monophones, in corpus/ and words.txt. Returns the true times."""
    (here / "words.txt").write_text(DICTIONARY)
    return make_toy_corpus(here / "corpus", 36)
