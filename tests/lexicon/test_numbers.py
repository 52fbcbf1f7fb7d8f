import pytest

import fastfeat
from fastfeat.lexicon.numbers import NumberReader, language_code, language_of
from fastfeat.lexicon.vocabulary import Vocabulary
from support.dictionaries import dictionary_of, whole_word_dictionary

ENGLISH = """zero oh one two three four five six seven eight nine ten nineteen twenty thirty fifty
eighty hundred thousand million and point first third percent dollar dollars euros b for
a cents ninety minus degrees celsius half o'clock fifteen billion kilometers to eighth note"""


def readings(text, listed=ENGLISH, language="en"):
    """For each word's label, the ways to say it."""
    vocabulary = Vocabulary(whole_word_dictionary(listed.split()), language)
    words = vocabulary.words(text)
    entries = vocabulary.entries(word.key for word in words)
    return {word.label: [" ".join(each.phones) for each in entries[word.key]] for word in words}


@pytest.mark.parametrize(
    ("typed", "label", "said"),
    [
        ("52,000.", "52,000", "fifty two thousand"),
        ("52 000", "52000", "fifty two thousand"),
        ("3.5,", "3.5", "three point five"),
        ("2.0", "2.0", "two point oh"),
        ("1,001.05", "1,001.05", "one thousand one point zero five"),
        ("1984", "1984", "nineteen eighty four"),
        ("1984", "1984", "one thousand nine hundred and eighty four"),
        ("2010", "2010", "twenty ten"),
        ("1905", "1905", "nineteen oh five"),
        ("21st", "21st", "twenty first"),
        ("3", "3", "third"),
        ("007", "007", "oh oh seven"),
        ("10:30", "10:30", "ten thirty"),
        ("9:05", "9:05", "nine oh five"),
        ("$1", "$1", "one dollar"),
        ('"$52,000"', "$52,000", "fifty two thousand dollars"),
        ("$3.50", "$3.50", "three dollars fifty"),
        ("7 €", "7€", "seven euros"),
        ("3.5%.", "3.5%", "three point five percent"),
        ("B52", "b52", "b fifty two"),
        ("$3.50", "$3.50", "three dollars and fifty cents"),
        ("$0.99", "$0.99", "ninety nine cents"),
        ("$2.5bn", "$2.5bn", "two point five billion dollars"),
        ("105", "105", "a hundred and five"),
        ("1,500", "1,500", "fifteen hundred"),
        ("10:00", "10:00", "ten o'clock"),
        ("(-3.5%)", "-3.5%", "minus three point five percent"),
        ("-5", "-5", "five"),
        ("\u22125°C", "\u22125°c", "minus five degrees celsius"),
        ("5km", "5km", "five kilometers"),
        ("2½%", "2½%", "two and a half percent"),
        ("VIII.", "viii", "eighth"),
        ("XIX", "xix", "nineteen"),
        ("note²", "note2", "note"),
        ("&", "&", "and"),
    ],
)
def test_a_number_is_one_word_with_its_readings(typed, label, said):
    ((found, ways),) = readings(typed).items()
    assert found == label
    assert said in ways
    assert ways[-1] == "spn"


def test_a_currency_is_said_after_its_million():
    found = readings("$5 million for 1914-1918")
    assert list(found) == ["$5", "million", "for", "1914", "1918"]
    assert "five" in found["$5"]
    assert found["million"][:2] == ["million", "million dollars"]
    assert readings("5 million")["million"] == ["million"]


def test_a_range_and_a_unit_are_read_after_a_number():
    found = readings("5\u20137")
    assert {"seven", "to seven"} <= set(found["7"])
    assert readings("7 lb", "seven pounds")["lb"] == ["pounds", "spn"]
    assert "to seven" not in readings("5, 7")["7"]
    assert readings("seven lb", "seven pounds")["lb"] == ["spn"]


def test_a_short_unknown_word_may_be_spelled_out():
    vocabulary = Vocabulary(dictionary_of("w D AH B L Y UW\nwa W AA\naw AA W\n"))
    said = [" ".join(each.phones) for each in vocabulary.entries(["www"])["www"]]
    assert " ".join(["D AH B L Y UW"] * 3) in said


def test_other_languages_have_their_own_marks_and_words():
    german = "eins fünf null komma eintausendfünfhundert prozent"
    assert {"eintausendfünfhundert", "eins komma fünf null null"} < {
        *readings("1,500", german, "de")["1,500"]
    }
    assert "fünf prozent" in readings("5 %", german, "german")["5%"]
    chinese = readings("1984年5%", "一 九 八 四 五 年 百分之", "mandarin")
    assert "一 九 八 四" in chinese["1984"]
    assert "百分之 五" in chinese["5%"]


def test_the_language_is_told_from_the_dictionary():
    spanish = "uno dos tres cuatro cinco seis siete ocho nueve diez one two"
    assert readings("7", spanish, None)["7"][0] == "siete"
    english = sorted(NumberReader("en").common_words())
    assert language_of(whole_word_dictionary(english[:8])) == "en"
    borrowing = [*english[:8], *spanish.split()[:10], *(f"w{number}" for number in range(20_000))]
    assert language_of(whole_word_dictionary(borrowing)) == "es"
    assert language_of(whole_word_dictionary([*borrowing, *english])) == "en"


@pytest.mark.parametrize(
    ("language", "of_model", "said"),
    [(None, "german", "eins"), ("en", "german", "one"), (None, "unknown", "spn")],
)
def test_the_user_s_language_comes_before_the_model_s(language, of_model, said):
    words = whole_word_dictionary(["one", "eins"])
    vocabulary = Vocabulary(words, language, model_language=of_model)
    assert vocabulary.entries(["1"])["1"][0].phones == (said,)


def test_a_number_of_an_unknown_language_is_an_unknown_word():
    vocabulary = Vocabulary(whole_word_dictionary(["one", "ka"]))
    assert [word.known for word in vocabulary.words("ka 1")] == [True, False]
    assert [each.phones for each in vocabulary.entries(["1"])["1"]] == [("spn",)]


def test_a_listed_number_is_said_as_listed():
    assert readings("4", "four 4") == {"4": ["4"]}


@pytest.mark.parametrize("length", [16, 41, 5000])
def test_a_very_long_number_is_no_obstacle(length):
    (ways,) = readings("1" * length).values()
    assert ways[0] == (" ".join(["one"] * 16) if length == 16 else "spn")


def test_a_language_is_named_by_its_code_or_in_english():
    names = ["EN", "en-US", "pt-PT", "pt_BR", "Swedish", "mandarin"]
    assert list(map(language_code, names)) == ["en", "en", "pt_PT", "pt", "sv", "zh"]
    with pytest.raises(fastfeat.OptionError, match="Did you mean english"):
        language_code("englsh")
