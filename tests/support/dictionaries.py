"""Small dictionaries, made in memory."""

from fastfeat.lexicon.dictionary import Dictionary, index_dictionary


def dictionary_of(text, phones=None):
    return Dictionary([index_dictionary(text.encode(), "test.dict")], phones)


def whole_word_dictionary(words):
    """Each word is its own single phone, so that a pronunciation reads as text."""
    return dictionary_of("".join(f"{word}\t{word}\n" for word in words))
