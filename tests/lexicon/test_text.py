import pytest
from hypothesis import given, strategies

from fastfeat.lexicon.text import NOISE_WORDS, Normaliser, Word

VOCABULARY = {
    *("the", "dog", "dogs'", "well", "known", "x-ray", "can't", "'s", "l'", "m'", "'em"),
    *("apply", "café", "fine", "istanbul", "{lg}", "u", "s"),
}


def spelled(text, vocabulary=VOCABULARY):
    """Unknown words end in ?, and those joined to the word before begin with +."""
    words = Normaliser(vocabulary).words(text)
    return " ".join("+" * word.attached + word.label + "?" * (not word.known) for word in words)


@pytest.mark.parametrize(
    ("typed", "words"),
    [
        ('The DOG, "well" known... the!', "the dog well known the"),
        ("«The»\u00a0dog\u2014well\u3000known。", "the dog well known"),
        ("U.S. 3.5", "u s 3? 5?"),
        ("CAFE\u0301 \ufb01ne İstanbul", "café fine istanbul"),
        ("\ufeffthe dog\u200e kno\u00adwn", "the dog known"),
        ("can\u2019t \u2018the dog\u2019 'zork'", "can't the dog zork?"),
        ("dogs' 'em", "dogs' 'em"),
        ("dog's l'apply m'l'apply's", "dog +'s l' +apply m' +l' +apply +'s"),
        ("zork's o'zork", "zork? +'s o'zork?"),
        ("well-known well/known well\u2011known x-ray", "well known well known well known x-ray"),
        ("well-zork blip-zork zo- dog-", "well zork? blip-zork? zo-? dog"),
        ("- ' -- / ...", ""),
        ("[laugh], <Laughing> {LG}", "[laughter] [laughter] {lg}"),
        ("(um, so) {uh} [a (b) c] <unk>", "[bracketed] [bracketed] [bracketed] <unk>"),
        ("<cutoff-dog> <hes>", "<cutoff-dog> <hes>"),
        ("dog(s) (the dog", "dog(s)? the dog"),
    ],
)
def test_text_as_typed_becomes_the_words_of_the_dictionary(typed, words):
    assert spelled(typed) == words


def test_unknown_words_and_false_starts_keep_their_spelling_and_sound_as_noise():
    assert Normaliser(VOCABULARY).words("Zork <cutoff-dog>") == [
        Word("zork", "<unk>", known=False),
        Word("<cutoff-dog>", "<cutoff>"),
    ]


def test_without_a_vocabulary_every_word_is_known():
    assert spelled("'Zork's' blip-blop [x]", None) == "zork's blip blop [bracketed]"


@given(strategies.text("the dog'sl-/[](<>.\u2019\n", max_size=30))
def test_every_word_can_be_pronounced(text):
    for word in Normaliser(VOCABULARY).words(text):
        assert word.key in {*VOCABULARY, *NOISE_WORDS}
        assert word.label.split() == [word.label]


@pytest.mark.parametrize("mark", "\u1362\u1361\u0589\u0f0b\u0965\u104b\u17d4\u061b\u300b\u2022")
def test_the_punctuation_of_any_script_is_dropped(mark):
    assert spelled(f"the{mark}dog{mark} {mark} zork{mark}") == "the dog zork?"
    assert spelled(f"the{mark}dog{mark}", None) == "the dog"


def test_an_unknown_word_keeps_its_tones_and_joints():
    assert spelled("dog\u02e5 well_known zo\u00b7rk") == "dog\u02e5? well_known? zo\u00b7rk?"


def test_marks_of_direction_and_other_apostrophes_hide_no_word():
    assert spelled("\u202bthe\u202c \u2067dog\u2069 _well_") == "the dog well"
    assert spelled("can\u00b4t can`t can\u02bct dog\u02bcs") == "can't can't can't dog +'s"
    assert spelled("t\u02bca k\u02bca", {"t\u02bca", "t'a"}) == "t\u02bca k\u02bca?"


def test_a_listed_word_keeps_the_marks_of_its_spelling():
    listed = {"ka", "ka:", "ta", "ka:ta", "!xu", "b@t", "mr.", "no", "no.", "col\u00b7la", "l'"}
    assert spelled('ka: "ka:ta," ka, (!xu b@t. ta:', listed) == "ka: ka:ta ka !xu b@t ta"
    assert (
        spelled("Mr. No. col\u00b7la, l'col\u00b7la", listed)
        == "mr. no col\u00b7la l' +col\u00b7la"
    )
