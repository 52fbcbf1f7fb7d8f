"""Where the punctuation of typed text ends a sentence or a clause."""

import re

# Compiled on first use, which most runs never reach.
_SENTENCE_END = r"[.!?\u2026\u3002\uff01\uff1f\u061f\u0964]\W{0,6}$"
_CLAUSE_END = r"[,;:)\u2013\u2014\u3001\uff0c\uff1b\uff1a\u060c]\W{0,6}$|\s-\s*$"
_ABBREVIATION = r"\W*(?:[A-HJ-Z]|[DJMS]r|Mr?s|Mme|Sra|St|Mt|Prof|Rev|Capt|Gen|Col|Nr|vs)\.\s*"


def ends_sentence(word: str, following: str = "") -> bool:
    """`word` has its punctuation. A period before a small letter, or in "Dr.", ends none."""
    if following[:1].islower() or not re.search(_SENTENCE_END, word):
        return False
    return not re.fullmatch(_ABBREVIATION, word)


def ends_clause(word: str) -> bool:
    return bool(re.search(_CLAUSE_END, word)) or ends_sentence(word)
