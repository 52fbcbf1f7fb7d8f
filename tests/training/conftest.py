import pytest

from support.toy_speech import DICTIONARY, make_toy_corpus


@pytest.fixture
def small(here):
    """Enough for monophones, in corpus/ and words.txt. Returns the true times."""
    (here / "words.txt").write_text(DICTIONARY)
    return make_toy_corpus(here / "corpus", 36)
