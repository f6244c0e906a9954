"""The words in dates and times, in each of Moodle's languages, from Unicode's CLDR."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

# Moodle's language packs as CLDR names them, with the regions that have month names of their own.
_LANGUAGES = (
    "en af am ar ar_DZ ar_MA ar_SY ast az be bg bn br bs ca ckb cs cy da de de_AT el en_GB eo "
    "es es_MX es_PE et eu fa fa_AF fi fil fo fr fr_CA ga gd gl gu ha he hi hr hu hy id ig is it ja "
    "ka kab kk kl km kn ko ku ky lb lo lt lv mg mi mk ml mn mr ms mt my nb ne nl nn oc or pa pl ps "
    "pt pt_PT rm ro ru rw se si sk sl so sq sr sr_Latn sv sw ta te tg th ti tk tr tt ug uk ur uz "
    "uz_Cyrl vi wo xh yo zh zh_Hant zu"
)
LANGUAGES = tuple(_LANGUAGES.split())
ENGLISH = ("en",)
_NOT_IN_CLDR = {"de": [("Mrz", 3)]}  # As Windows and Excel write it.
_SHORTEST_PREFIX, _LONGEST_PHRASE = 3, 5
_NOON = 12 * 3600
_ACCENTS = re.compile("[\u0300-\u036f]")
_TOKEN = re.compile(r"\d+|[\u4e00-\u9fff]|[^\s\d\u4e00-\u9fff!-@\[-`{-~،፣་॰׳’–]+")  # noqa: RUF001
_GLUED_TO_MONTH = re.compile(r"([^\x00-\x7f]*)MMMM?'?((?!d)[^\s',./]*)")
_LITERALS = re.compile(r"'([^']*)'|[A-Za-z]+|\{\d\}")

Phrase = tuple[str, ...]


class Reading(NamedTuple):
    """What one language makes of a date."""

    month: int  # 0 if it has no month's name.
    numbers: Phrase  # Those that are not part of a name, as the 9 of "tháng 9" is.
    known: int  # How many of the words it knows.


class _Vocabulary(NamedTuple):
    months: dict[Phrase, int]
    others: set[Phrase]  # Weekdays, eras, and words such as "de" and "at".
    fillers: set[str]  # Those that may follow a time of day.
    halves: dict[Phrase, bool]  # Whether each means p.m.
    leading_halves: dict[Phrase, bool]  # If they come before the time of day.


def tokens_of(text: str) -> Phrase:
    """Words without case or accents, and numbers in ASCII digits."""
    text = _ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold())
    found = _TOKEN.findall(unicodedata.normalize("NFC", text))
    return tuple(
        str(int(each)).zfill(len(each)) if each.isdecimal() else each for each in found[:40]
    )


def count_words(tokens: Phrase) -> int:
    return sum(not token.isdecimal() for token in tokens)


def languages_naming_a_month(tokens: Phrase) -> set[str]:
    index, keys = _languages_by_month(), _keys(tokens)
    starts = range(len(keys))
    phrases = (keys[at : at + size] for at in starts for size in range(1, _LONGEST_PHRASE))
    return {language for phrase in phrases for language in index.get(phrase, ())}


def read_in(language: str, tokens: Phrase) -> Reading:
    words, keys = _vocabulary(language), _keys(tokens)
    named, numbers, known, at = [(False, -1, 0)], [], 0, 0
    while at < len(keys):
        phrases = (keys[at : at + size] for size in range(_LONGEST_PHRASE, 0, -1))
        phrase = next(
            (each for each in phrases if each in words.months or each in words.others), ()
        )
        # Spanish "mar" is both Tuesday and March.
        if phrase in words.months:
            named.append((phrase not in words.others, at, words.months[phrase]))
        if not phrase and keys[at].isdecimal():
            numbers.append(tokens[at])
        known += count_words(phrase)
        at += len(phrase) or 1
    return Reading(max(named)[2], tuple(numbers), known)


def half_after(tokens: Phrase) -> tuple[bool | None, Phrase]:
    """Whether the words after a time of day say p.m., if they say; and the words that remain."""
    for languages in ENGLISH, LANGUAGES:
        for size in range(min(len(tokens), _LONGEST_PHRASE), 0, -1):
            said = {_vocabulary(each).halves.get(tokens[:size]) for each in languages} - {None}
            if len(said) == 1:
                return said.pop(), tokens[size:]
    return None, tokens


def half_before(tokens: Phrase) -> tuple[bool | None, Phrase]:
    for size in range(min(len(tokens), _LONGEST_PHRASE), 0, -1):
        if (is_pm := _leading_halves().get(tokens[-size:])) is not None:
            return is_pm, tokens[:-size]
    return None, tokens


def is_filler(word: str) -> bool:
    """Such as the "Uhr" of "10:00 Uhr"."""
    return word in ("h", "hs", "hrs", "uur") or any(
        word in _vocabulary(language).fillers for language in LANGUAGES
    )


def _keys(tokens: Phrase) -> Phrase:
    return tuple(token.lstrip("0") or token for token in tokens)


@cache
def _leading_halves() -> dict[Phrase, bool]:
    vocabularies = map(_vocabulary, LANGUAGES)
    return {word: is_pm for each in vocabularies for word, is_pm in each.leading_halves.items()}


@cache
def _languages_by_month() -> dict[Phrase, list[str]]:
    index = defaultdict(list)
    for language in LANGUAGES:
        for phrase in _vocabulary(language).months:
            index[phrase].append(language)
    return index


@cache
def _vocabulary(language: str) -> _Vocabulary:
    from babel import Locale  # Most files never need it.

    locale = Locale.parse(language)
    widths = [
        (use, width) for use in ("format", "stand-alone") for width in ("wide", "abbreviated")
    ]
    dates = [each.pattern for each in locale.date_formats.values()]
    times = [each.pattern for each in locale.time_formats.values()]
    times += [str(locale.datetime_skeletons.get(name, "")) for name in ("H", "hm")]
    months = [(name, n) for use, width in widths for n, name in locale.months[use][width].items()]
    for before, after in {found for each in dates for found in _GLUED_TO_MONTH.findall(each)}:
        months += [(before + name + after, n) for name, n in months]
    days = [(name, n) for use, width in widths for n, name in locale.days[use][width].items()]
    joins = [str(locale.datetime_formats[width]) for width in ("full", "long", "medium", "short")]
    fillers = {word for each in times + joins for word in _literals(each)}
    literals = {word for each in dates for word in _literals(each)} | fillers
    literals |= {"t", "at", "of", "st", "nd", "rd", "th"}

    periods = {"am": False, "pm": True}
    if any("B" in each for each in times) or language == "zh":  # "Evening" in place of "p.m."
        for period, (rule, *_) in Locale(locale.language).day_period_rules[None].items():
            if "from" in rule and (rule["from"] >= _NOON or 0 < rule["before"] <= _NOON):
                periods[period] = rule["from"] >= _NOON
    halves = {
        tokens_of(name): periods[period]
        for width in ("wide", "abbreviated")
        for period, name in locale.day_periods["format"][width].items()
        if period in periods
    }
    if language == "en":
        halves |= {("a", "m"): False, ("p", "m"): True}
    leads = any(re.match(r"[aB]", each) for each in times)
    return _Vocabulary(
        _spellings(months + _NOT_IN_CLDR.get(language, [])),
        {*_spellings(days), *((word,) for word in literals)},
        fillers,
        halves,
        halves if leads else {},
    )


def _literals(pattern: str) -> Iterator[str]:
    yield from tokens_of(_LITERALS.sub(lambda found: f" {found[1] or ''} ", pattern))


def _spellings(names: list[tuple[str, int]]) -> dict[Phrase, int]:
    """With each shortening that only one name has, since every system shortens in its own way."""
    whole = {tokens_of(name): number for name, number in names}
    shortened: defaultdict[Phrase, set[int]] = defaultdict(set)
    for phrase, number in whole.items():
        if len(phrase) == 1:
            for size in range(_SHORTEST_PREFIX, len(phrase[0])):
                shortened[(phrase[0][:size],)].add(number)
    return {phrase: min(own) for phrase, own in shortened.items() if len(own) == 1} | whole
