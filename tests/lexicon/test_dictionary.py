import pytest

import fastfeat
from fastfeat.lexicon import dictionary
from fastfeat.lexicon.dictionary import Pronunciation, format_dictionary, read_dictionary


@pytest.fixture
def read(tmp_path):
    def read(*texts, phones=None):
        paths = [tmp_path / f"{number}.dict" for number in range(len(texts))]
        for path, text in zip(paths, texts, strict=True):
            path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_dictionary(paths[0], paths[1:], phones)

    return read


def said(words, word):
    return [" ".join(each.phones) for each in words[word]]


def test_a_line_has_up_to_four_numbers(read):
    words = read("a\t0.99\t0.11\t1.01\t1.0\tax\na 0.28 ey\nb 1 b iy\nc 3 1\nd 1\ne 1e-05 iy\n")
    assert dict(words) == {
        "a": [Pronunciation(("ax",), 0.99, 0.11, 1.01, 1.0), Pronunciation(("ey",), 0.28)],
        "b": [Pronunciation(("b", "iy"), 1.0)],
        "c": [Pronunciation(("3", "1"))],
        "d": [Pronunciation(("1",))],
        "e": [Pronunciation(("iy",), 1e-5)],
    }


def test_cmudict_reads_as_published(read):
    text = (
        b";;; # CMUdict\n;;;\n#SHARP  SH AA1 R P\n;SEMI  S EH1 M IY0\n(1)  W AH1 N\n"
        b"D\xc9J\xc0  D EY2 JH AA1\nREAD  R EH1 D\nREAD(1)  R IY1 D\nbath(2) B AA1 TH # place\n"
    )
    with pytest.warns(fastfeat.FastfeatWarning, match=r"0\.dict:6: this line is not UTF-8"):
        words = read(text)
    assert said(words, "read") == ["R EH1 D", "R IY1 D"]
    assert said(words, "bath") == ["B AA1 TH"]
    assert [word for word in words if word.isascii()] == ["#sharp", "(1)", ";semi", "bath", "read"]


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r", " \t\n\n"])
def test_a_file_as_people_save_it_gives_the_same_words(read, end):
    words = read(f"\ufeffCafe\u0301\tk a f e{end}  I\u2019m \u00a0ay m{end}# a comment")
    assert {word: said(words, word) for word in words} == {"café": ["k a f e"], "i'm": ["ay m"]}


def test_extra_dictionaries_add_words_and_pronunciations(read):
    words = read("a 0.5 ax\n", "A ax\nA ey\nB b iy\n")
    assert words["a"] == [Pronunciation(("ax",), 0.5), Pronunciation(("ey",))]
    assert list(words) == ["a", "b"]


def test_pronunciations_with_phones_that_the_model_lacks_are_skipped_with_a_warning(read):
    words = read("a ax\na EY\nb b Q\nunused Z\n", phones={"ax", "b"})
    assert said(words, "a") == ["ax"]
    assert "b" not in words
    with pytest.warns(fastfeat.FastfeatWarning, match=r"2 words \(a, b\).* phones: EY, Q\."):
        words.warn_of_skipped()
    words.warn_of_skipped()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a ax\nlonely\n", r"0\.dict:2: 'lonely' has no pronunciation"),
        ("b b\n\na 0.5 0.5\n", r"0\.dict:3: the word has no phones"),
        ("a 0.5 1.5 ax\n", r"0\.dict:1: the numbers 0.5 1.5 are not usable"),
        ("a -0.5 ax\n", "not usable"),
        ("a ax\ncafé k\nthé t\n".encode("latin-1"), r"0\.dict:2: this is not UTF-8"),
        (";;; nothing\n", "is empty"),
        ("a ax\n".encode("utf-16"), "UTF-16"),
    ],
)
def test_a_bad_file_is_refused_with_the_place_and_cause(read, text, message):
    with pytest.raises(fastfeat.InputError, match=message):
        read(text)["a"]


def test_a_file_past_the_limit_is_refused(read, monkeypatch):
    monkeypatch.setattr(dictionary, "MAX_DICTIONARY_BYTES", 4)
    with pytest.raises(fastfeat.InputError, match="not a dictionary"):
        read("a ax\n")


def test_a_dictionary_is_written_as_it_was_read(read):
    text = "a\t0.99\t0.11\t1.01\t1.0\tax\na\t0.00001\tey\nb\tb iy\n"
    assert format_dictionary(read(text)) == text.encode()


def test_a_first_1_is_a_phone_where_other_words_have_that_phone(read):
    words = read("in\t1 n\nbit\tb 1 t\nit\t1\t1 t\nis 1 0.5 1 z\n")
    assert [said(words, word) for word in ("in", "it", "is")] == [["1 n"], ["1 t"], ["1 z"]]
    with_probabilities = read("in 1 1 n\nbit 1 b 1 t\n")
    assert [said(with_probabilities, word) for word in ("in", "bit")] == [["1 n"], ["b 1 t"]]


def test_a_phrase_is_not_a_pronunciation_of_its_first_word(read):
    words = read("new\tn uw\nNew York\tn uw y ao k\nknew n\tuw\nnu 0.5\tn uw\nad hoc\ta d\n")
    assert list(words) == ["knew", "new", "nu"]
    assert all(said(words, word) == ["n uw"] for word in words)
    with pytest.warns(fastfeat.FastfeatWarning, match=r"2 entries of several words.*New York"):
        words.warn_of_skipped()


def test_a_first_phone_1_is_written_so_that_it_is_read_back(read):
    assert said(read(format_dictionary({"in": [Pronunciation(("1", "n"))]})), "in") == ["1 n"]
