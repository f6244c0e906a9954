"""Reads dates and times as people and platforms spell them, and never guesses their order."""

import re
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo
from functools import cached_property, lru_cache
from typing import NamedTuple

from earlybell.days import DAY_SECONDS
from earlybell.errors import EarlybellError
from earlybell.producers.reading import ReadOptions
from earlybell.producers.sheets import plain

NO_CLOCK = -1.0
_MONTHS = (
    "january januar janner janvier enero gennaio janeiro gener januari",
    "february februar fevrier febrero febbraio fevereiro febrer februari",
    "march marz mrz mars marzo marco marc maart mrt",
    "april avril abril aprile",
    "may mai mayo maggio maio maig mei",
    "june juni juin junio giugno junho juny",
    "july juli juillet julio luglio julho juliol",
    "august aout agosto agost augustus",
    "september septembre septiembre settembre setembro setembre",
    "october oktober octobre octubre ottobre outubro",
    "november novembre noviembre novembro",
    "december dezember decembre diciembre dicembre dezembro desembre",
)
_MONTH_OF = {
    name[:length]: month
    for month, names in enumerate(_MONTHS, start=1)
    for name in names.split()
    for length in range(3, len(name) + 1)
}
_CLOCK = re.compile(
    r"(\d\d?):(\d\d)(?::(\d\d(?:[.,]\d+)?))?\s*(?:([ap])\.?\s?m\.?|uhr|h)?\s*"
    r"(z|utc|gmt)?\s*(?:([+-])(\d\d):?(\d\d)?)?"
)
_NUMBER = re.compile(r"\d{5,13}(?:\.\d+)?")
_LEAP_YEAR = 2000
_EXCEL_DAY_ZERO = "1899-12-30"


class _Day(NamedTuple):
    text: str
    readings: dict[str, date]  # By order. A day with no year has a leap year's.
    has_year: bool
    zone: tzinfo | None


class Moments:
    """The times of one file. Stamp them all, and then ask for their moments."""

    def __init__(self, file: str, options: ReadOptions) -> None:
        self._file, self._options = file, options
        self._places: dict[tuple[str, tzinfo | None], int] = {}
        self._days: list[_Day] = []

    def stamp(self, text: str) -> tuple[int, float]:
        """A place in `midnights`, and the seconds since: a day is unsure until all are seen."""
        colon = text.find(":")
        if colon > 0:
            start = colon - 2 if text[colon - 2 : colon].isdigit() else colon - 1
            day, (seconds, zone) = text[:start], _clock(text[start:])
        else:
            day, seconds, zone = _without_clock(text.strip())
        place = self._places.get((day, zone))
        if place is None:
            self._days.append(self._day(day, zone))
            place = self._places[day, zone] = len(self._days) - 1
        return place, seconds

    def moment(self, text: str, at_end: bool = False) -> datetime:
        """A date alone stands for the start of its day or, `at_end`, for its last second."""
        day, seconds = self.stamp(text)
        if seconds == NO_CLOCK:
            seconds = DAY_SECONDS - 1 if at_end else 0
        return self.midnights[day] + timedelta(seconds=seconds)

    def has_clock(self, text: str) -> bool:
        return self.stamp(text)[1] != NO_CLOCK

    @property
    def has_local_times(self) -> bool:
        return any(day.zone is None for day in self._days)

    @cached_property
    def midnights(self) -> list[datetime]:
        """The start of each stamped day."""
        order = self._order()
        dates = [day.readings[order] for day in self._days]
        yearless = sorted(
            {on for on, day in zip(dates, self._days, strict=True) if not day.has_year}
        )
        dated = self._with_years(yearless) if yearless else {}
        dates = [
            on if day.has_year else dated[on] for on, day in zip(dates, self._days, strict=True)
        ]
        return [
            datetime(on.year, on.month, on.day, tzinfo=day.zone or self._options.zone)
            for on, day in zip(dates, self._days, strict=True)
        ]

    def _day(self, text: str, zone: tzinfo | None) -> _Day:
        given = self._options.date_order
        numbers = re.findall(r"[0-9]+", text[:100])
        words = map(plain, re.findall(r"[^\W\d_]+", text[:100]))
        month = ([_MONTH_OF[word] for word in words if word in _MONTH_OF] or [0])[-1]
        readings = {}
        for order in [given] if given else ["dmy", "mdy"]:
            spelling = order
            if len(numbers) > 1 and len(numbers[0]) == 4:
                spelling = "ymd"
            elif month or (not given and re.search(r"\d\. ?\d", text)):
                spelling = "dmy"  # Nobody writes the month first with dots.
            if found := _date(numbers, spelling, month):
                readings[order] = found
        if not readings:
            raise ValueError(
                f'"{text.strip(" ,T")[:40]}" is not a date'
                + (f" in {given} order" if given else "")
            )
        return _Day(text.strip(" ,T"), readings, len(numbers) + bool(month) == 3, zone)

    def _order(self) -> str:
        if self._options.date_order:
            return self._options.date_order
        shown = {next(iter(day.readings)): day.text for day in self._days if len(day.readings) == 1}
        if len(shown) > 1:
            raise EarlybellError(
                f"{self._file} has both day-first and month-first dates ({shown['dmy']} and "
                f"{shown['mdy']}). Give --date-order dmy or mdy; other rows are kept aside."
            )
        unsure = (day.text for day in self._days if len(set(day.readings.values())) > 1)
        if not shown and (example := next(unsure, None)):
            raise EarlybellError(
                f"The dates in {self._file}, such as {example}, could be day-first or month-first. "
                "Give --date-order dmy or --date-order mdy."
            )
        return next(iter(shown), "dmy")

    def _with_years(self, days: list[date]) -> dict[date, date]:
        """The file's newest day is the one before its longest gap, which may span New Year."""
        year = self._options.year
        if year is None:
            raise EarlybellError(
                f"The dates in {self._file} have no year. Give that of the newest with --year."
            )
        following = [*days[1:], days[0] + timedelta(366)]
        _, newest = max((after - day, day) for day, after in zip(days, following, strict=True))
        try:
            return {day: day.replace(year=year - (day > newest)) for day in days}
        except ValueError:
            raise EarlybellError(f"{self._file} has a 29 February: check --year {year}.") from None


def is_open_ended(text: str) -> bool:
    return "9999" in text


def _date(numbers: list[str], spelling: str, month: int) -> date | None:
    if month:
        spelling = spelling.replace("m", "")
    if len(numbers) == len(spelling) - 1:
        spelling = spelling.replace("y", "")
    if len(numbers) != len(spelling):
        return None
    fields = {"y": _LEAP_YEAR, "m": month} | dict(zip(spelling, map(int, numbers), strict=True))
    year = fields["y"] + (0 if fields["y"] > 99 else 1900 if fields["y"] >= 90 else 2000)
    try:
        return date(year, fields["m"], fields["d"]) if 1899 <= year < 2200 else None
    except (ValueError, OverflowError):
        return None


def _without_clock(text: str) -> tuple[str, float, tzinfo | None]:
    if not _NUMBER.fullmatch(text):
        return text, NO_CLOCK, None
    digits = len(text.partition(".")[0])
    if digits == 8:
        return f"{text[:4]}-{text[4:6]}-{text[6:8]}", NO_CLOCK, None
    if digits == 5:  # A spreadsheet's count of days.
        days, part = divmod(float(text), 1)
        day = date.fromisoformat(_EXCEL_DAY_ZERO) + timedelta(days)
        return day.isoformat(), round(part * DAY_SECONDS) or NO_CLOCK, None
    if digits not in (9, 10, 12, 13):
        return text, NO_CLOCK, None
    return "1970-01-01", float(text) / (1000 if digits > 10 else 1), UTC


@lru_cache(1 << 17)
def _clock(text: str) -> tuple[float, tzinfo | None]:
    found = _CLOCK.fullmatch(text[:60].strip().lower())
    if not found or int(found[1]) > (12 if found[4] else 23) or int(found[2]) > 59:
        raise ValueError(f'"{text[:40]}" is not a time of day')
    hour, minute, second, half, utc, sign, ahead, and_minutes = found.groups()
    hours = int(hour) % 12 + 12 * (half == "p") if half else int(hour)
    seconds = hours * 3600 + int(minute) * 60 + float((second or "0").replace(",", "."))
    if sign:
        offset = timedelta(hours=int(ahead), minutes=int(and_minutes or 0))
        return seconds, timezone(offset if sign == "+" else -offset)
    return seconds, UTC if utc else None
