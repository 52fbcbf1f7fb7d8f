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
from fastfeat.lexicon import number_usage as usage
from fastfeat.lexicon.dictionary import Dictionary
from fastfeat.lexicon.text import WORD_JOINER

if TYPE_CHECKING:
    from babel import Locale

_CURRENCIES = {"$": "USD", "€": "EUR", "£": "GBP", "¥": "JPY", "₹": "INR", "₩": "KRW", "₽": "RUB"}
_CURRENCY = f"[{''.join(_CURRENCIES)}]"
_SIGN = f"[%{''.join(_CURRENCIES)}]"
FRACTION_SLASH = "\u2044"  # NFKC spells ½ with it, so 2½ looks like 21 over 2.
DIGITS = re.compile(r"(\d+(?:[.,:']\d+)*)")
# Punctuation elsewhere, but a part of a number here. Turkish puts the percent sign first.
MARK_IN_NUMBER = re.compile(r"(?<=\d)[.,:](?=\d)|[$%](?=\d)|(?<=\d)[$%]")
_NUMBER = re.compile(
    rf"(?P<minus>[-\u2212]?)(?P<before>{_SIGN}?)(?P<digits>{DIGITS.pattern}({FRACTION_SLASH}\d+)?)"
    rf"(?P<after>{_SIGN}?)'?(?P<ending>°?[^\W\d_]{{,4}})"
)
# As in "50 %" and "52 000". A plain space may also stand between two numbers, but not before a 0.
_SPACE_IN_NUMBER = re.compile(
    rf"(?<=\d)(?:[\u00a0\u2009\u202f](?=\d{{3}}\b)| (?=0\d\d\b)|[ \u00a0\u202f](?={_SIGN}(?!\d)))"
)
_GROUPED = re.compile(r"[1-9]\d{,2}(?P<mark>[.,'])(\d{2,3}(?P=mark))*\d{3}")
_DECIMAL = re.compile(r"(?P<whole>.*)[.,](?P<fraction>\d+)")
_ROMAN = re.compile("(?=..)(xc|xl|l?x{,3})(ix|iv|v?i{,3})")
_ROMAN_VALUES = {"i": 1, "v": 5, "x": 10, "l": 50, "c": 100}

_MOST_DIGITS = 15  # The rules compute with floats.
_LONGEST_NUMBER = 40
_MOST_READINGS = 32
_UNLIKELY = 0.2

# The names that MFA's models use, where they are not CLDR's.
_LANGUAGE_NAMES = {"mandarin": "zh", "serbocroatian": "hr", "tagalog": "fil"}
_FEWEST_TELLING_WORDS = 8
_LINES_OF_A_LARGE_DICTIONARY = 20_000


class Reading(NamedTuple):
    text: str
    probability: float = 1.0  # Beside that of the usual readings.


def is_number(word: str) -> bool:
    return len(word) <= _LONGEST_NUMBER and bool(_NUMBER.fullmatch(word))


def may_be_read(word: str) -> bool:
    """Whether a NumberReader may have readings of it. This loads no rules."""
    return word == "&" or bool(DIGITS.search(word) or _ROMAN.fullmatch(word))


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
        if word == "&":
            return [Reading(self._joined("", ""))]
        if _ROMAN.fullmatch(word):
            value = _roman_value(word)
            texts = self._spelled(value, self._cardinals) + self._spelled(value, self._ordinals)
            return [*map(Reading, texts)]
        if not (parts := _NUMBER.fullmatch(word)):
            texts = [DIGITS.sub(lambda found: f" {self._plainly([found[0]])} ", word)]
            texts.append(re.sub(r"\d", lambda found: f" {self._plainly([found[0]])} ", word))
            return [*map(Reading, texts), Reading(DIGITS.sub(" ", word), _UNLIKELY)]  # A footnote.
        digits, ending = parts["digits"], parts["ending"]
        if sign := parts["before"] or parts["after"]:
            found = [*self._with_sign(digits, sign, ending)]
        elif ending:
            found = [*self._with_ending(digits, ending)]
        else:
            found = [*self._bare(digits)]
        if parts["minus"]:  # It may be a dash, too.
            five = self._plainly(["5"])
            for minus in self._spelled(-5, self._cardinals)[:1]:
                found[:0] = [Reading(minus.replace(five, f" {text}"), p) for text, p in found]
        for pattern, other in usage.ALSO_SAID.get(self._language, ()):
            found += [Reading(re.sub(pattern, other, text), p) for text, p in found]
        unique: dict[str, Reading] = {}
        for each in sorted(found, key=lambda each: -each.probability):
            unique.setdefault(each.text, each)
        return list(unique.values())[:_MOST_READINGS]

    def readings_after(self, number: str, between: str, word: str) -> list[Reading]:
        """What a word may also stand for after a number: in "$5 million", "10 kg" or "5-7"."""
        if between in ("-", "\u2013") and is_number(word) and self._language in usage.RANGES:
            to = usage.RANGES[self._language]
            return [Reading(f"{to} {text}", p) for text, p in self.readings_in(word)]
        if re.match(_CURRENCY, number) and word in self._magnitudes:
            return [Reading(f"{word} {name}") for name in self._currency_names(number[0])]
        if word in usage.UNITS:
            return [Reading(self._unit_pattern(usage.UNITS[word], number).format(""))]
        return []

    def common_words(self) -> set[str]:
        numbers = (*range(1, 20), *range(20, 101, 10))
        texts = (
            self._spelled(n, rules) for n in numbers for rules in (self._cardinals, self._ordinals)
        )
        return {text.split()[-1] for found in texts for text in found[:1]}

    @cached_property
    def _magnitudes(self) -> set[str]:
        """Words such as "million"."""
        numbers = (factor * 1000**power for power in range(1, 5) for factor in (1, 2, 5))
        texts = (text for number in numbers for text in self._spelled(number, self._cardinals))
        return {text.split()[-1].lower() for text in texts}

    def _currency_names(self, sign: str, count: int = 5) -> list[str]:
        """CLDR has "US dollars". Which of those words people say is left to the audio."""
        from babel.numbers import get_currency_name

        name = get_currency_name(_CURRENCIES[sign], count, self._locale)
        return [word for word in re.split(r"[\s()-]+", name) if word and not word.isupper()]

    def _unit_pattern(self, unit: str, digits: str) -> str:
        """Such as "{0} degrees Celsius". The name follows the amount's grammatical number."""
        from babel.units import format_unit

        text = format_unit(_whole_number(digits) or 5, unit, format="0", locale=self._locale)
        return DIGITS.sub("{0}", text)

    def _joined(self, first: str, second: str) -> str:
        """With the word for "and"."""
        return self._locale.list_patterns["standard"]["2"].format(first, second)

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
        return [text, text.replace(zero, usage.OTHER_ZEROS.get(self._language, zero))]

    def _amounts(self, digits: str) -> list[str]:
        """As a quantity. "1,500" is one and a half too, where the comma is the decimal mark."""
        if digits.isdecimal():
            return self._spelled(int(digits), self._cardinals)
        if FRACTION_SLASH in digits:
            return self._fractions(*digits.split(FRACTION_SLASH))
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

    def _fractions(self, above: str, below: str) -> list[str]:
        whole, count = above[:-1], above[-1]
        texts = usage.FRACTIONS.get(self._language, {}).get(count + below) or [
            f"{self._plainly([count])} {part}" for part in self._spelled(int(below), self._ordinals)
        ]
        return [self._joined(self._plainly([whole]), text) if whole else text for text in texts]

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
        elif FRACTION_SLASH not in digits:  # As in a time of day, a date or a price.
            if re.fullmatch(r"[1-9],\d00", digits):  # As in "fifteen hundred".
                yield from map(Reading, self._spelled(int(digits.replace(",", "")), self._years))
            groups = re.findall(r"\d+", digits)
            said = [each for each in groups if int(each)] or groups
            texts = [self._plainly(said)]
            if groups[-1].startswith("0"):
                start = self._plainly(groups[:-1])
                texts += [f"{start} {end}" for end in self._one_by_one(groups[-1])]
            yield from (Reading(text, _UNLIKELY if amounts else 1.0) for text in texts)

    def _with_ending(self, digits: str, ending: str) -> Iterator[Reading]:
        """The letters may mark an ordinal (21st), inflect the number (1990s) or be a unit (5km)."""
        amounts = self._amounts(digits)
        if ending in usage.MAGNITUDES:
            yield from (Reading(f"{text} {self._magnitude(ending)}") for text in amounts)
        if ending in usage.UNITS:
            pattern = self._unit_pattern(usage.UNITS[ending], digits)
            if "°" in ending:  # The scale may go unsaid.
                degrees = self._unit_pattern(usage.UNITS["°"], digits)
                yield from (Reading(degrees.format(text)) for text in amounts)
            yield from (Reading(pattern.format(text)) for text in amounts)
        elif (number := _whole_number(digits)) is not None:
            ordinals = self._spelled(number, self._ordinals)
            yield from map(Reading, ordinals)
            if len(ending) > 1 and any(text.endswith(ending) for text in ordinals):
                return
        for each in self._bare(digits):
            if each.probability == 1:
                yield Reading(each.text + ending)
                yield Reading(f"{each.text} {ending}", _UNLIKELY)

    def _magnitude(self, ending: str) -> str:
        """The word for the letters in 5m or $2bn."""
        return self._plainly([str(5 * usage.MAGNITUDES[ending])]).replace(
            self._plainly(["5"]), "", 1
        )

    def _with_sign(self, digits: str, sign: str, ending: str) -> Iterator[Reading]:
        amounts = self._amounts(digits)
        if ending in usage.MAGNITUDES:
            amounts, digits = [f"{text} {self._magnitude(ending)}" for text in amounts], "5"
        if sign == "%":
            unit = self._unit_pattern("concentr-percent", digits)
            patterns = [usage.PERCENT.get(self._language, unit)]
        else:
            count = _whole_number(re.sub(r"[.,]\d\d$", "", digits)) or 5
            patterns = [f"{{0}} {name}" for name in self._currency_names(sign, count)]
        price = _DECIMAL.fullmatch(digits) if sign != "%" else None
        for pattern in patterns:
            if price and len(price["fraction"]) == 2:
                yield from map(Reading, self._prices(price, sign, pattern))
            yield from (Reading(pattern.format(text)) for text in amounts)
        yield from (Reading(text, _UNLIKELY) for text in amounts)

    def _prices(self, price: re.Match[str], sign: str, pattern: str) -> list[str]:
        whole, cents = self._plainly([price["whole"]]), self._plainly([price["fraction"]])
        units = pattern.format(whole)
        if not int(price["fraction"]):
            return [units, whole]
        in_full = f"{cents} {usage.HUNDREDTHS.get(self._language, {}).get(sign, '')}"
        if price["whole"] == "0":
            return [in_full, cents]
        texts = [f"{units} {cents}", f"{whole} {cents}", f"{units} {in_full}"]
        return [*texts, self._joined(units, in_full)]


def _roman_value(numeral: str) -> int:
    values = [_ROMAN_VALUES[letter] for letter in numeral]
    return sum(-a if a < b else a for a, b in zip(values, [*values[1:], 0], strict=True))


def _whole_number(digits: str) -> int | None:
    if digits.isdecimal() or _GROUPED.fullmatch(digits):
        return int(re.sub(r"\D", "", digits))
    return None
