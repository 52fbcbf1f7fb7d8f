"""The ways in which a number, a year, an ordinal, a sum or a percentage may be read aloud.

The words come from Unicode's CLDR: those for numbers through unicode-rbnf, and the others through
Babel. Nothing here chooses between readings, since the audio does.
"""

import contextlib
import re
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from fastfeat._base.errors import OptionError, did_you_mean
from fastfeat.lexicon.dictionary import Dictionary
from fastfeat.lexicon.text import WORD_JOINER

if TYPE_CHECKING:
    from babel import Locale

_CURRENCIES = {"$": "USD", "€": "EUR", "£": "GBP", "¥": "JPY", "₹": "INR", "₩": "KRW", "₽": "RUB"}
_CURRENCY = f"[{''.join(_CURRENCIES)}]"
_SIGN = f"[%{''.join(_CURRENCIES)}]"
DIGITS = re.compile(r"(\d+(?:[.,:']\d+)*)")
# Punctuation elsewhere, but a part of a number here. Turkish puts the percent sign first.
MARK_IN_NUMBER = re.compile(r"(?<=\d)[.,:](?=\d)|[$%](?=\d)|(?<=\d)[$%]")
_NUMBER = re.compile(
    rf"(?P<before>{_SIGN}?)(?P<digits>{DIGITS.pattern})(?P<after>{_SIGN}?)'?(?P<ending>[^\W\d_]{{,4}})"
)
# As in "50 %" and "52 000". A plain space may also stand between two numbers, but not before a 0.
_SPACE_IN_NUMBER = re.compile(
    rf"(?<=\d)(?:[\u00a0\u2009\u202f](?=\d{{3}}\b)| (?=0\d\d\b)|[ \u00a0\u202f](?={_SIGN}(?!\d)))"
)
_GROUPED = re.compile(r"[1-9]\d{,2}(?P<mark>[.,'])(\d{2,3}(?P=mark))*\d{3}")
_DECIMAL = re.compile(r"(?P<whole>.*)[.,](?P<fraction>\d+)")

_MOST_DIGITS = 15  # The rules compute with floats.
_LONGEST_NUMBER = 40
_MOST_READINGS = 24
_UNLIKELY = 0.2

# The names that MFA's models use, where they are not CLDR's.
_LANGUAGE_NAMES = {"mandarin": "zh", "serbocroatian": "hr", "tagalog": "fil"}
# CLDR has only the sign for these.
_PERCENT = {"zh": "百分之 {0}", "yue": "百分之 {0}", "ko": "{0} 퍼센트"}
_OTHER_ZEROS = {"en": "oh"}
_FEWEST_TELLING_WORDS = 8
_LINES_OF_A_LARGE_DICTIONARY = 20_000


class Reading(NamedTuple):
    text: str
    probability: float = 1.0  # Beside that of the usual readings.


def is_number(word: str) -> bool:
    return len(word) <= _LONGEST_NUMBER and bool(_NUMBER.fullmatch(word))


def currency_before(word: str) -> str:
    """The sign of a sum such as $5, whose name is said after a "million" that follows."""
    return word[0] if re.match(_CURRENCY, word) and is_number(word) else ""


def join_numbers(typed: str) -> str:
    """Text of the same length, in which no space divides a number."""
    return _SPACE_IN_NUMBER.sub(WORD_JOINER, typed)


def language_code(language: str) -> str:
    """The name of the rules for a code such as en or pt-BR, or for a language's English name."""
    from babel import Locale
    from unicode_rbnf import RbnfEngine

    codes = {code.lower(): code for code in RbnfEngine.get_supported_languages()}
    names = {name.lower(): code for code, name in Locale("en").languages.items() if code in codes}
    known = codes | names | _LANGUAGE_NAMES
    given = language.strip().lower().replace("-", "_")
    if code := known.get(given) or known.get(given.partition("_")[0]):
        return code
    raise OptionError(
        f"`language` is {language!r}, whose numbers cannot be read."
        f"{did_you_mean(given, known, '')} The codes are {', '.join(codes.values())}. "
        "For another language, leave it out."
    )


def language_of(words: Dictionary) -> str | None:
    """The language of which a dictionary has the most words for numbers, if it has several."""
    from unicode_rbnf import RbnfEngine

    def listed(code: str) -> int:
        return sum(name in words for name in NumberReader(code).common_words())

    # Loading all rules takes 0.3 s. Only a large dictionary borrows English numbers, and not all.
    english = [name in words for name in NumberReader("en").common_words()]
    is_small = words.line_count < _LINES_OF_A_LARGE_DICTIONARY
    if all(english) or (is_small and sum(english) >= _FEWEST_TELLING_WORDS):
        return "en"
    counts = {code: listed(code) for code in RbnfEngine.get_supported_languages()}
    best = max(counts, key=counts.__getitem__)
    return best if counts[best] >= _FEWEST_TELLING_WORDS else None


class NumberReader:
    def __init__(self, code: str) -> None:
        from unicode_rbnf import RbnfEngine

        self._language, self._engine = code.partition("_")[0], RbnfEngine.for_language(code)
        rules = self._engine.rulesets.items()
        public = [name for name, each in rules if "spellout" in name and not each.is_private]
        self._ordinals = [name for name in public if "ordinal" in name]
        self._years = [name for name in public if "year" in name]
        self._cardinals = [name for name in public if name not in self._ordinals + self._years]

    def readings_in(self, word: str) -> list[Reading]:
        """Of a number, or of a word with one in it, such as mp3. The likelier come first."""
        if len(word) > _LONGEST_NUMBER:
            return []
        if not (parts := _NUMBER.fullmatch(word)):
            texts = [DIGITS.sub(lambda found: f" {self._plainly([found[0]])} ", word)]
            texts.append(re.sub(r"\d", lambda found: f" {self._plainly([found[0]])} ", word))
            return [Reading(text) for text in texts]
        digits, ending = parts["digits"], parts["ending"]
        if sign := parts["before"] or parts["after"]:
            found = [*self._with_sign(digits, sign)]
            found += [Reading(text, _UNLIKELY) for text in self._amounts(digits)]
        elif ending:
            found = [*self._with_ending(digits, ending)]
        else:
            found = [*self._bare(digits)]
        unique: dict[str, Reading] = {}
        for each in sorted(found, key=lambda each: -each.probability):
            unique.setdefault(each.text, each)
        return list(unique.values())[:_MOST_READINGS]

    def common_words(self) -> set[str]:
        numbers = (*range(1, 20), *range(20, 101, 10))
        texts = (
            self._spelled(n, rules) for n in numbers for rules in (self._cardinals, self._ordinals)
        )
        return {text.split()[-1] for found in texts for text in found[:1]}

    @cached_property
    def magnitudes(self) -> set[str]:
        """Words such as "million"."""
        numbers = (factor * 1000**power for power in range(1, 5) for factor in (1, 2, 5))
        texts = (text for number in numbers for text in self._spelled(number, self._cardinals))
        return {text.split()[-1].lower() for text in texts}

    def currency_names(self, sign: str, count: int = 5) -> list[str]:
        """CLDR has "US dollars". Which of those words people say is left to the audio."""
        from babel.numbers import get_currency_name

        name = get_currency_name(_CURRENCIES[sign], count, self._locale)
        return [word for word in re.split(r"[\s()-]+", name) if word and not word.isupper()]

    @cached_property
    def _locale(self) -> "Locale":
        from babel import Locale

        return Locale(self._language)

    def _spelled(self, number: int | str, rules: list[str]) -> list[str]:
        from unicode_rbnf.engine import NoRuleForNumberError

        if rules and len(str(number)) <= _MOST_DIGITS:
            with contextlib.suppress(NoRuleForNumberError):
                found = self._engine.format_number(number, ruleset_names=rules)
                texts = dict.fromkeys([found.text, *found.text_by_ruleset.values()])
                return [text for text in texts if not DIGITS.search(text)]
        return []

    def _plainly(self, groups: list[str]) -> str:
        """The usual reading of each."""
        return " ".join(text for each in groups for text in self._amounts(each)[:1])

    def _one_by_one(self, digits: str) -> list[str]:
        text, zero = self._plainly(list(digits)), self._plainly(["0"])
        return [text, text.replace(zero, _OTHER_ZEROS.get(self._language, zero))]

    def _amounts(self, digits: str) -> list[str]:
        """As a quantity. "1,500" is one and a half too, where the comma is the decimal mark."""
        if digits.isdecimal():
            return self._spelled(int(digits), self._cardinals)
        from babel.numbers import get_decimal_symbol

        grouped, decimal = _whole_number(digits), _DECIMAL.fullmatch(digits)
        found = [] if grouped is None else self._spelled(grouped, self._cardinals)
        if decimal and (whole := _whole_number(decimal["whole"])) is not None:
            mark = digits[decimal.end("whole")]
            if mark not in decimal["whole"] and (
                grouped is None or mark == get_decimal_symbol(self._locale)
            ):
                found += self._decimals(whole, decimal["fraction"])
        return found

    def _decimals(self, whole: int, fraction: str) -> list[str]:
        # The rules drop a fraction of zeros, so the word for the mark is taken from another number.
        five = re.escape(self._plainly(["5"]))
        examples = (
            re.fullmatch(f"{five}(.+){five}", text)
            for text in self._spelled("5.5", self._cardinals)
        )
        marks = [example[1].strip() for example in examples if example]
        fractions = [*self._one_by_one(fraction), self._plainly([fraction])]
        start = self._plainly([str(whole)])
        found = [f"{start} {mark} {each}" for mark in marks for each in fractions]
        return found + self._spelled(f"{whole}.{fraction}", self._cardinals)

    def _bare(self, digits: str) -> Iterator[Reading]:
        amounts = self._amounts(digits)
        yield from map(Reading, amounts)
        if digits.isdecimal():
            number = int(digits)
            if 1000 <= number < 3000:
                yield from map(Reading, self._spelled(number, self._years))
            if len(digits) in (3, 4):  # As in "twenty ten" and "room three fifteen".
                yield Reading(self._plainly([digits[:-2], digits[-2:]]), _UNLIKELY)
            is_code = digits.startswith("0") or not amounts
            yield from (
                Reading(text, 1.0 if is_code else _UNLIKELY) for text in self._one_by_one(digits)
            )
            if number < 3000:  # As in dates, and where a period marks an ordinal.
                ordinals = self._spelled(number, self._ordinals)
                yield from (Reading(text, _UNLIKELY) for text in ordinals)
        else:  # As in a time of day, a date or a price.
            groups = re.findall(r"\d+", digits)
            said = [each for each in groups if int(each)] or groups
            texts = [self._plainly(said)]
            if groups[-1].startswith("0"):
                start = self._plainly(groups[:-1])
                texts += [f"{start} {end}" for end in self._one_by_one(groups[-1])]
            yield from (Reading(text, _UNLIKELY if amounts else 1.0) for text in texts)

    def _with_ending(self, digits: str, ending: str) -> Iterator[Reading]:
        """The letters may mark an ordinal (21st), inflect the number (1990s) or be a unit (5km)."""
        if (number := _whole_number(digits)) is not None:
            ordinals = self._spelled(number, self._ordinals)
            yield from map(Reading, ordinals)
            if len(ending) > 1 and any(text.endswith(ending) for text in ordinals):
                return
        for each in self._bare(digits):
            if each.probability == 1:
                yield Reading(each.text + ending)
                yield Reading(f"{each.text} {ending}", _UNLIKELY)

    def _with_sign(self, digits: str, sign: str) -> Iterator[Reading]:
        count = _whole_number(digits) or 5
        if sign == "%":
            from babel.units import format_unit

            unit = format_unit(count, "concentr-percent", format="0", locale=self._locale)
            patterns = [_PERCENT.get(self._language) or DIGITS.sub("{0}", unit)]
        else:
            patterns = [f"{{0}} {name}" for name in self.currency_names(sign, count)]
        for pattern in patterns:
            yield from (Reading(pattern.format(text)) for text in self._amounts(digits))
            if (
                sign != "%"
                and (price := _DECIMAL.fullmatch(digits))
                and len(price["fraction"]) == 2
            ):
                whole = self._plainly([price["whole"]])
                cents = self._plainly([price["fraction"]]) if int(price["fraction"]) else ""
                yield Reading(f"{pattern.format(whole)} {cents}")
                yield Reading(f"{whole} {cents}")


def _whole_number(digits: str) -> int | None:
    if digits.isdecimal() or _GROUPED.fullmatch(digits):
        return int(re.sub(r"\D", "", digits))
    return None
