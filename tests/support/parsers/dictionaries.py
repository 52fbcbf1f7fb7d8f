from fastfeat._base.textfile import decode
from fastfeat.lexicon.compiled import SilenceOdds, compile_lexicon
from fastfeat.lexicon.dictionary import Dictionary, index_dictionary
from fastfeat.lexicon.phone_set import make_phone_set
from fastfeat.lexicon.vocabulary import Vocabulary

PHONES = make_phone_set("abc", position_dependent=True)


def dictionary(data):
    words = Dictionary([index_dictionary(data, "dictionary")], PHONES.in_words)
    compile_lexicon(words, PHONES, SilenceOdds())


def transcript(data):
    listed = index_dictionary("a a\nl' b\n's c\nb-c b c\none a\n你好 a b\n".encode(), "dictionary")
    vocabulary = Vocabulary(Dictionary([listed]), "en")
    vocabulary.entries(word.key for word in vocabulary.words(decode(data)))


SEEDS = {
    dictionary: [b";;; comment\nA(2)  a b # c\nb\t0.9\t0.2\t1.1\t1.0\tb c a\r\n<unk> 1 spn\n"],
    transcript: [
        "L\u2019a's b-c, a/b [laugh] (x (y) z) <cutoff-a> 'a'… $1,001.5 1st 你好吗".encode()
    ],
}
