"""Takes one written date or time apart. `moments` settles what only a whole file can show."""

import re
from datetime import UTC, date, timedelta, timezone, tzinfo
from functools import lru_cache
from typing import NamedTuple

from earlybell.days import DAY_SECONDS
from earlybell.events import EARLIEST, NO_END, OPEN_ENDED_YEAR
from earlybell.producers.parsing import date_words
from earlybell.producers.parsing.date_words import Phrase, Reading, count_words, tokens_of
from earlybell.producers.parsing.ids import visible

NO_CLOCK = -1.0
_LEAP_YEAR = 2000  # Stands in for a year that is not written.
_NOON = DAY_SECONDS // 2
_CLOCK = re.compile(
    r"(\d\d?) ?[:.h時时点시\uff1a] ?(\d\d?)"
    r"(?:(?:[:.\uff1a]|[分분] ?)(\d\d?(?:[.,]\d+)?))?[分분秒초]?(?!\d)"
)
# Without a colon, a time of day is told from a date by standing last, and apart.
_CLOCK_WITHOUT_COLON = re.compile(
    r"(?<![\d./-])\d\d?(?:\.\d\d(?:\.\d\d)?(?![\d./-])| ?h ?\d\d|[時时点시] ?\d|\uff1a\d)"
)
_ZONE = re.compile(
    r"\s*\(?(z|utc|gmt)?\s*(?:([+\u2212-])(\d\d?):?(\d\d)?(?::00)?)?\)?(?=\s|$)", re.IGNORECASE
)
_NAMED_ZONE = re.compile(r"\b(?!OCT|OKT|SEPT|SET|SAT|OUT|OTT|MRT)[A-Z]{2,4}T\b")
_NUMBER = re.compile(r"\d{5,13}(?:\.\d+)?")
# As in 202509151030 and 20250915T103000Z.
_COMPACT = re.compile(r"((?:19|20)\d\d)(\d\d)(\d\d)T?(\d\d)(\d\d)(\d\d)?(Z|[+-]\d{4})?")
_ALL_IN_NUMBERS = re.compile(r"\d ?[.-] ?\d+ ?[.-] ?\d|\d/\d")
_EAST_ASIAN = re.compile("[\u4e00-\u9fff\uac00-\ud7af]")
_YEAR_FIRST = re.compile(r"\D*\d+ ?[年년]")
_ERAS = re.compile("令和|平成|昭和|民[國国]|\\b[RH]\\d\\d?[./]")
_THAI = re.compile("[\u0e01-\u0e5b]")
_BUDDHIST_YEARS, _BUDDHIST_OFFSET = range(2533, 2642), 543
_HIJRI_YEARS = range(1300, 1600)  # Solar and lunar.
_EXCEL_DAY_ZERO, _EXCEL_LAST_DAY = date(1899, 12, 30), "2958465"

# A date's text, what follows its time of day, and the seconds that the clock shows.
Parts = tuple[str, str, float]


class WrittenDay(NamedTuple):
    text: str
    tokens: Phrase
    zone: tzinfo | None
    is_pm: bool | None

    @property
    def has_names(self) -> bool:
        return bool(count_words(self.tokens)) and not _ALL_IN_NUMBERS.search(self.text)

    def on_the_clock(self, seconds: float) -> float:
        if not self.is_pm and seconds >= _NOON + 3600:
            raise ValueError(f"{seconds // 3600:.0f} a.m. is not a time of day")
        return seconds % _NOON + _NOON * bool(self.is_pm)

    def date_in(self, order: str, reading: Reading, is_given: bool) -> date | None:
        """`order` counts only where the text does not show its own."""
        numbers = reading.numbers
        if len(numbers) > 1 and (len(numbers[0]) == 4 or _YEAR_FIRST.match(self.text)):
            order = "ymd"
        elif reading.month:
            order = "dmy"
        elif not is_given:
            if _EAST_ASIAN.search(self.text) and all(len(each) < 4 for each in numbers):
                order = "ymd"
            elif order == "mdy" and re.search(r"\d\. ?\d", self.text):
                order = "dmy"  # Nobody writes the month first with dots.
        if reading.month:
            order = order.replace("m", "")
        if len(numbers) == len(order) - 1:
            order = order.replace("y", "")
        if len(numbers) != len(order):
            return None
        parts = dict(zip(order, numbers, strict=True))
        year = self._year(parts["y"]) if "y" in parts else _LEAP_YEAR
        try:
            found = date(year, reading.month or int(parts["m"]), int(parts["d"]))
        except (ValueError, OverflowError):
            return None
        return NO_END if year >= OPEN_ENDED_YEAR else found if year >= 1899 else None

    def _year(self, written: str) -> int:
        year = int(written)
        if len(written) == 2:
            is_buddhist = year > 50 and _THAI.search(self.text)
            year += 2500 if is_buddhist else 1900 if year >= 90 else 2000
        return year - _BUDDHIST_OFFSET if year in _BUDDHIST_YEARS else year

    def why_no_date(self, order: str | None) -> str:
        years = [int(token) for token in self.tokens if token.isdecimal() and len(token) > 2]
        if _ERAS.search(self.text) or any(y in _HIJRI_YEARS or 100 <= y < 200 for y in years):
            return (
                f'"{self.text[:40]}" is not in the Gregorian calendar: choose that one, or '
                "English, on the platform, and download the file again"
            )
        return f'"{self.text[:40]}" is not a date' + (f" in {order} order" if order else "")


def split(text: str) -> Parts:
    start = text.find(":")
    if start > 0:
        start -= 2 if text[start - 2 : start].isdigit() else 1
    elif compact := _COMPACT.fullmatch(text := text.strip()):
        year, month, day, hour, minute, second, zone = compact.groups("")
        return split(f"{year}-{month}-{day} {hour}:{minute}:{second or 0}{zone}")
    elif _NUMBER.fullmatch(text):
        return _counted(text)
    elif clocks := [each for each in _CLOCK_WITHOUT_COLON.finditer(text[:100]) if each.start()]:
        start = clocks[-1].start()
    else:
        return text, "", NO_CLOCK
    seconds, after = _clock(text[start:])
    return text[:start], after, seconds


def written_day(before: str, after: str, has_clock: bool) -> WrittenDay:
    """What stands on either side of a time of day."""
    before, after = visible(before[:100]).removesuffix("T").strip(" ,"), visible(after[:100])
    zone, after = _zone(after)
    if _ERAS.search(before):
        return WrittenDay(before, (), zone, None)
    is_pm, rest = date_words.half_after(tokens_of(after)) if after else (None, ())
    if (
        is_pm is not None
        and zone is None
        and (named := re.search(r"\s(?=[+-]\d|UTC|GMT|Z)", after))
    ):
        zone, later = _zone(after[named.start() :])
        rest = tokens_of(later)
    is_of_the_date = count_words(rest) < len(rest)
    if _NAMED_ZONE.search(after) or not (is_of_the_date or all(map(date_words.is_filler, rest))):
        raise ValueError(f'"{after[:40]}" after a time is not a.m., p.m. or an offset like +01:00')
    tokens = tokens_of(before)
    if is_pm is None and has_clock and tokens and not tokens[-1].isdecimal() and tokens[-1] != "at":
        is_pm, tokens = date_words.half_before(tokens)
    if is_of_the_date:
        return WrittenDay(f"{before} {after}".strip(" ,"), tokens + rest, zone, is_pm)
    return WrittenDay(before, tokens, zone, is_pm)


def _zone(text: str) -> tuple[tzinfo | None, str]:
    if not (found := _ZONE.match(text)):
        return None, text
    utc, sign, hours, minutes = found.groups()
    rest = text[found.end() :].strip()
    if not sign:
        return UTC if utc else None, rest
    offset = timedelta(hours=int(hours), minutes=int(minutes or 0))
    if offset > timedelta(hours=14):
        raise ValueError(f'"{text[:40]}" is not an offset from UTC')
    return timezone(offset if sign == "+" else -offset), rest


@lru_cache(1 << 17)
def _clock(text: str) -> tuple[float, str]:
    found = _CLOCK.match(text[:100])
    if not found or int(found[1]) > 23 or int(found[2]) > 59:
        raise ValueError(f'"{text[:40]}" is not a time of day')
    second = float((found[3] or "0").replace(",", "."))
    if second >= 61:
        raise ValueError(f'"{text[:40]}" is not a time of day')
    return int(found[1]) * 3600 + int(found[2]) * 60 + second, text[found.end() :]


def unix_seconds(number: float) -> float:
    """Some systems count in milliseconds."""
    return number / 1000 if number >= EARLIEST * 1000 else number


def _counted(text: str) -> Parts:
    """A time that is one number: 20250915, a spreadsheet's count of days, or a Unix time."""
    whole = text.partition(".")[0]
    if len(whole) == 8:
        return f"{text[:4]}-{text[4:6]}-{text[6:8]}", "", NO_CLOCK
    if len(whole) == 5 or whole == _EXCEL_LAST_DAY:
        days, part = divmod(float(text), 1)
        day = _EXCEL_DAY_ZERO + timedelta(days)
        return day.isoformat(), "", round(part * DAY_SECONDS) or NO_CLOCK
    if len(whole) < 9:
        return text, "", NO_CLOCK
    seconds = unix_seconds(float(text))
    if seconds >= (OPEN_ENDED_YEAR - 1970) * 365.25 * DAY_SECONDS:
        return NO_END.isoformat(), "", NO_CLOCK
    return "1970-01-01", "Z", seconds
