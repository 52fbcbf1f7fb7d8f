from fastfeat.lexicon.spans import WordSpan, cut_into_words

PAUSES = [(1,)]


def test_pauses_belong_to_no_word():
    spans = cut_into_words([[(5, 6)], [(7,), (8,)]], PAUSES, [1, 5, 6, 1, 1, 8, 1])
    assert spans == [WordSpan(1, 3, 0), WordSpan(5, 6, 1)]


def test_a_choice_that_leads_nowhere_is_taken_back():
    spans = cut_into_words([[(5, 6), (5,)], [(6, 7)]], PAUSES, [5, 6, 7])
    assert spans == [WordSpan(0, 1, 1), WordSpan(1, 3, 0)]


def test_a_word_may_sound_as_a_pause():
    assert cut_into_words([[(1,)], [(5,)]], PAUSES, [1, 5]) == [(0, 1, 0), (1, 2, 0)]


def test_phones_that_spell_other_words_give_nothing():
    assert cut_into_words([[(5,)]], PAUSES, [5, 6]) is None
    assert cut_into_words([], PAUSES, []) == []
