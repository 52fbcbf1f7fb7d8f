import pytest
from hypothesis import given, strategies

from fastfeat.lexicon.text import NOISE_WORDS, Word
from fastfeat.lexicon.vocabulary import Vocabulary
from support.dictionaries import dictionary_of, whole_word_dictionary

VOCABULARY = {
    *("the", "dog", "dogs'", "well", "known", "x-ray", "can't", "'s", "l'", "m'", "'em"),
    *("apply", "café", "fine", "istanbul", "{lg}", "u", "s"),
}


def words_of(text, listed=VOCABULARY):
    return Vocabulary(listed and whole_word_dictionary(listed), "en").words(text)


def spelled(text, vocabulary=VOCABULARY):
    """Unknown words end in ?, and those joined to the word before begin with +."""
    words = words_of(text, vocabulary)
    labels = (f"({word.label})" if word.optional else word.label for word in words)
    return " ".join(
        "+" * word.attached + label + "?" * (not word.known)
        for word, label in zip(words, labels, strict=True)
    )


@pytest.mark.parametrize(
    ("typed", "words"),
    [
        ('The DOG, "well" known... the!', "the dog well known the"),
        ("«The»\u00a0dog\u2014well\u3000known。", "the dog well known"),
        ("U.S. 3.5", "u s 3.5?"),
        ("CAFE\u0301 \ufb01ne İstanbul", "café fine istanbul"),
        ("\ufeffthe dog\u200e kno\u00adwn", "the dog known"),
        ("can\u2019t \u2018the dog\u2019 'zork'", "can't the dog zork?"),
        ("dogs' 'em", "dogs' 'em"),
        ("dog's l'apply m'l'apply's", "dog +'s l' +apply m' +l' +apply +'s"),
        ("dog's'em", "dog +'s +'em"),
        ("zork's o'zork", "zork? +'s o'zork?"),
        ("well-known well/known well\u2011known x-ray", "well known well known well known x-ray"),
        ("well-zork blip-zork zo- dog-", "well zork? blip-zork? zo-? dog"),
        ("- ' -- / ...", ""),
        ("[laugh], <Laughing> {LG}", "[laughter] [laughter] {lg}"),
        ("{uh} [a (b) c] <unk>", "[bracketed] [bracketed] <unk>"),
        (
            "the (Well, known) dog ((fine)) (.) (laughter)",
            "the (well) (known) dog (fine) [laughter]",
        ),
        ("THE DOG <COMMA> FINE <PERIOD> <NOISE>", "the dog fine [bracketed]"),
        ("THE DOG<COMMA> FINE<PERIOD>", "the dog fine"),
        ("<cutoff-dog> <hes>", "<cutoff-dog> <hes>"),
        ("dog(s) (the dog", "dog(s)? the dog"),
    ],
)
def test_text_as_typed_becomes_the_words_of_the_dictionary(typed, words):
    assert spelled(typed) == words


def test_unknown_words_and_false_starts_keep_their_spelling():
    assert words_of("Zork <cutoff-dog>") == [
        Word("zork", "zork", known=False, start=0, end=4),
        Word("<cutoff-dog>", "<cutoff>", start=5, end=17),
    ]


def test_without_a_vocabulary_every_word_is_known():
    assert spelled("'Zork's' blip-blop [x]", None) == "zork's blip blop [bracketed]"


@given(strategies.text("the dog'sl-/[](<>.,\u2019\n1$%\u0301\u00a0\ufb01\u4f60", max_size=30))
def test_every_word_can_be_pronounced_and_has_its_place(text):
    vocabulary = Vocabulary(whole_word_dictionary(VOCABULARY), "en")
    words = vocabulary.words(text)
    entries = vocabulary.entries(word.key for word in words)
    for word in words:
        assert word.key in NOISE_WORDS or entries[word.key]
        assert word.label.split() == [word.label]
        assert text[word.start : word.end].strip()
    assert [word.start for word in words] == sorted(word.start for word in words)


def test_each_word_keeps_its_place_in_the_typed_text():
    text = "\ufeff\u201cThe \ufb01ne CAFE\u0301\u2026 dog\u2019s (well-known) "
    text += "kno\u00adwn, 52\u202f000!"
    assert [text[word.start : word.end] for word in words_of(text)] == [
        *("The", "\ufb01ne", "CAFE\u0301", "dog", "\u2019s", "well", "known"),
        *("kno\u00adwn", "52\u202f000"),
    ]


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


def test_an_abbreviation_with_periods_is_reached_as_typed():
    assert spelled("U.S., u s", {"u", "s", "u.s."}) == "u.s. u s"
    thai = {"ก", "ค", "ก.ค.", "ดร", "ดร.", "เดือน", "นี้"}
    assert spelled("ก.ค. ดร. เดือนก.ค.นี้", thai) == "ก.ค. ดร. เดือน ก.ค. นี้"


@pytest.mark.parametrize(
    ("typed", "listed", "words"),
    [
        ("我们在北京大学。", "我 们 我们 在 北京 大学 北京大学 大", "我们 在 北京大学"),
        # The longest first word, 研究生, would leave 命 unknown.
        ("研究生命", "研究 研究生 生命", "研究 生命"),
        ("我爱饕餮和OK吗", "我 爱 和 ok 吗", "我 爱 饕餮? 和 ok 吗"),
        (
            "私はコーヒーを(少し)飲む",
            "私 は コーヒー を 少し 飲む",
            "私 は コーヒー を (少し) 飲む",
        ),
        ("ฉันกินข้าว", "ฉัน กิน ข้าว ก ข", "ฉัน กิน ข้าว"),
        ("ไปมา", "ป ม", "ไปมา?"),  # A vowel stays with its consonant.
    ],
)
def test_text_without_spaces_is_split_into_the_dictionary_s_words(typed, listed, words):
    assert spelled(typed, listed.split()) == words


def said(text, dictionary):
    vocabulary = Vocabulary(dictionary_of(dictionary))
    words = vocabulary.words(text)
    entries = vocabulary.entries(word.key for word in words)
    return [(word.label, *("".join(each.phones) for each in entries[word.key])) for word in words]


def test_a_sharp_s_matches_a_double_s_unless_both_are_listed():
    assert said("Soße STRASSE", "SOSSE z o s\nstraße S t r") == [
        ("soße", "zos"),
        ("strasse", "Str"),
    ]
    assert said("Maße Masse", "maße m a:\nmasse m a") == [("maße", "ma:"), ("masse", "ma")]


def test_the_typed_case_decides_between_words_that_differ_only_by_case():
    assert said("Sip sip SIP Tip", "Sip S I p\nsip s I p\ntip t I p") == [
        *(("Sip", "SIp"), ("sip", "sIp"), ("sip", "sIp"), ("tip", "tIp"))
    ]


def test_brackets_that_are_letters_of_listed_words_enclose_nothing():
    vocabulary = Vocabulary(dictionary_of("<lY i l a\nl>n l a n\n{bn b n\nsA}l s a l\n<unk> spn\n"))
    labels = [word.label for word in vocabulary.words("<lY {bn l>n sA}l <unk>,<a cough>")]
    assert labels == ["<ly", "{bn", "l>n", "sa}l", "<unk>", "[bracketed]"]
