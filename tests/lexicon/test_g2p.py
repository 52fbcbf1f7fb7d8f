import itertools
import random

import numpy as np
import pytest

from fastfeat import _core
from fastfeat.lexicon import g2p
from fastfeat.lexicon.vocabulary import Vocabulary
from support import cli
from support.dictionaries import dictionary_of

SYLLABLES = [onset + vowel for onset in ("b", "c", "sh", "s", "h", "x", "t") for vowel in "aeio"]


def pronounce(word):
    """Rules that need context, a pair of letters, a letter of two phones, and a silent letter."""
    word = word.removesuffix("e").replace("sh", "Z").replace("ci", "si").replace("ce", "se")
    return " ".join(word.replace("c", "k").replace("x", "ks").upper())


WORDS = ["".join(each) for each in itertools.product(SYLLABLES, repeat=3) if each[2] != "ce"]
random.Random(0).shuffle(WORDS)
LISTED, UNSEEN = WORDS[:1500], WORDS[1500:1700]
TEXT = "".join(f"{word} {pronounce(word)}\n" for word in LISTED)


@pytest.fixture(scope="module")
def model():
    return g2p.load_g2p(dictionary_of(TEXT))


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(g2p.platformdirs, "user_cache_path", lambda name: tmp_path / name)
    monkeypatch.setattr(g2p, "_FEWEST_LINES_TO_CACHE", 0)
    return tmp_path / "fastfeat"


@pytest.fixture
def learnt(monkeypatch):
    """The dictionaries that were learnt from."""
    calls, learn = [], g2p._learn
    monkeypatch.setattr(g2p, "_learn", lambda words: calls.append(words) or learn(words))
    return calls


def best(model, word):
    return " ".join(model.guess(word, 1)[0].phones)


def test_the_rules_of_a_dictionary_are_learnt(model):
    assert [best(model, word) for word in UNSEEN] == [pronounce(word) for word in UNSEEN]


def test_the_probabilities_after_any_history_sum_to_one():
    ngrams = g2p._learn(dictionary_of(TEXT)).ngrams
    graphone, first_child, shorter = ngrams[:, :3].T
    probability, back_off = ngrams[:, 3:].view(np.float32).T

    def after(history):
        children = slice(first_child[history], first_child[history + 1])
        shares = back_off[history] * after(shorter[history]) if history else probability[children]
        shares[graphone[children]] = probability[children]
        return shares.copy()

    for history in range(0, len(ngrams) - 1, 97):
        assert after(history).sum() == pytest.approx(1, abs=1e-4)


def test_guesses_are_ranked_by_how_often_the_dictionary_has_them():
    words = dictionary_of("ab A b\nad A d\nag A g\nak O k\nt t\n")
    first, second = g2p.load_g2p(words).guess("at", 2)
    assert (first.phones, first.probability) == (("A", "t"), 1)
    assert second.phones == ("O", "t")
    assert second.probability < 0.9


def test_accents_and_marks_are_passed_over_but_other_letters_give_no_guess(model):
    assert best(model, "Bá-shi") == pronounce("bashi")
    assert model.guess("bazo", 5) == model.guess("жд", 5) == model.guess("ba" * 99, 5) == []


def test_a_character_may_stand_for_a_syllable():
    model = g2p.load_g2p(dictionary_of("光 g w a ng\n明 m i ng\n明天 m i ng t j e n\n"))
    assert best(model, "天光") == "t j e n g w a ng"


def test_an_unknown_word_has_its_guesses_and_then_noise(learnt):
    vocabulary = Vocabulary(dictionary_of(TEXT + "bad 0.5 7.5 B\n"), noise="noise")
    assert list(vocabulary.entries(LISTED[:2])) == sorted(LISTED[:2])
    assert not learnt
    entries = vocabulary.entries([UNSEEN[0], "жд"])
    first, *_, last = entries[UNSEEN[0]]
    assert (" ".join(first.phones), last.phones) == (pronounce(UNSEEN[0]), ("noise",))
    assert last.probability < first.probability
    assert [each.phones for each in entries["жд"]] == [("noise",)]
    assert vocabulary.guesses([LISTED[0], UNSEEN[0], "жд"]) == {UNSEEN[0]: entries[UNSEEN[0]][:-1]}
    assert len(learnt) == 1


def test_guesses_have_only_the_model_s_phones():
    words = dictionary_of("ab A Q\nab A B\nba Q A\n", phones={"A", "B"})
    assert [each.phones for each in g2p.load_g2p(words).guess("bab", 5)] == [("B", "A", "B")]


def test_a_dictionary_with_nothing_to_learn_from_gives_no_guess():
    assert g2p.load_g2p(dictionary_of("<unk> spn\n")).guess("unk", 5) == []


def test_the_cache_goes_by_the_dictionary_s_content(cache, learnt):
    assert [best(g2p.load_g2p(dictionary_of("a X\n")), "aa") for _ in range(2)] == ["X X"] * 2
    assert len(learnt) == 1
    assert best(g2p.load_g2p(dictionary_of("a Y\n")), "aa") == "Y Y"
    assert g2p.load_g2p(dictionary_of("a Y\n", phones={"X"})).guess("aa", 1) == []
    for number in range(10):
        g2p.load_g2p(dictionary_of(f"a X{number}\n"))
    assert len(list(cache.iterdir())) == g2p._MOST_CACHED_MODELS


def test_a_damaged_or_unusable_cache_changes_no_result(cache):
    g2p.load_g2p(dictionary_of("a X\n"))
    (path,) = cache.iterdir()
    whole = path.read_bytes()
    for damaged in (b"", b"text", whole[:500], whole.replace(b"X\0\0\0", b"Y\0\0\0")):
        path.write_bytes(damaged)
        assert best(g2p.load_g2p(dictionary_of("a X\n")), "aa") == "X X"
    path.unlink()
    cache.rmdir()
    cache.write_text("a file where the folder should be")
    assert best(g2p.load_g2p(dictionary_of("a X\n")), "aa") == "X X"


@pytest.mark.parametrize(("column", "value"), [(1, 10**6), (1, -1), (2, 5), (2, -1), (3, -1)])
def test_the_core_refuses_ngrams_that_lead_astray(column, value):
    ngrams = g2p._learn(dictionary_of("ab A B\nba B A\n")).ngrams
    ngrams[5, column] = value
    with pytest.raises(ValueError, match="damaged"):
        _core.GraphoneNgrams(ngrams)


def test_the_command_prints_a_dictionary_of_the_unknown_words(here):
    (here / "words.dict").write_text(TEXT)
    typed = f"\ufeff{LISTED[0]}, {UNSEEN[0].title()}!\r\n\r\nжд\r\n".encode()
    done = cli("g2p", "--num-pronunciations=1", "-", "words.dict", input=typed)
    assert done.stdout.decode() == f"{UNSEEN[0]}\t1.0\t{pronounce(UNSEEN[0])}\n"
    assert "letters of жд" in done.stderr
