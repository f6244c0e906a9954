"""Reads dates and times as people and platforms spell them, and never guesses their order."""

from collections import Counter
from datetime import date, datetime, timedelta
from functools import cached_property
from typing import NamedTuple

from earlybell.days import DAY_SECONDS
from earlybell.errors import EarlybellError
from earlybell.events import NO_END
from earlybell.producers.chunks import ReadOptions
from earlybell.producers.parsing import date_words
from earlybell.producers.parsing.date_words import Reading, count_words
from earlybell.producers.parsing.written_times import NO_CLOCK, WrittenDay, split, written_day

__all__ = ["NO_CLOCK", "Moments"]

_UNLIKELY_YEARS, _IMPOSSIBLE_YEARS = 4, 10  # For one file's dates to be spread over.


class _Day(NamedTuple):
    written: WrittenDay
    readings: dict[str, Reading]  # By language; under "" if it is all numbers.


class Moments:
    """The times of one file. Stamp them all, and then ask for their moments."""

    def __init__(self, file: str, options: ReadOptions) -> None:
        self._file, self._options = file, options
        self._places: dict[tuple[str, str], tuple[int, WrittenDay | None]] = {}
        self._days: list[_Day] = []

    def stamp(self, text: str) -> tuple[int, float]:
        """A place in `midnights`, and the seconds since: a day is unsure until all are seen."""
        before, after, seconds = split(text)
        known = self._places.get((before, after))
        if known is None:
            written = written_day(before, after, seconds != NO_CLOCK)
            self._days.append(self._day(written))
            half_day = None if written.is_pm is None else written
            known = self._places[before, after] = len(self._days) - 1, half_day
        place, half_day = known
        return place, half_day.on_the_clock(seconds) if half_day else seconds

    def moment(self, text: str, at_end: bool = False) -> datetime:
        """A date alone stands for the start of its day or, `at_end`, for its last second."""
        day, seconds = self.stamp(text)
        if day >= len(self.midnights):
            del self.midnights
        if seconds == NO_CLOCK:
            seconds = DAY_SECONDS - 1 if at_end else 0
        return self.midnights[day] + timedelta(seconds=seconds)

    def has_clock(self, text: str) -> bool:
        return self.stamp(text)[1] != NO_CLOCK

    @property
    def has_local_times(self) -> bool:
        return any(day.written.zone is None for day in self._days)

    @cached_property
    def midnights(self) -> list[datetime]:
        """The start of each stamped day."""
        days = list(zip((day.written for day in self._days), self._readings(), strict=True))
        dates = self._dates(days)
        has_year = [len(reading.numbers) + bool(reading.month) == 3 for _, reading in days]
        yearless = sorted({on for on, has in zip(dates, has_year, strict=True) if not has})
        dated = self._with_years(yearless) if yearless else {}
        dates = [on if has else dated[on] for on, has in zip(dates, has_year, strict=True)]
        zone = self._options.zone
        return [
            datetime(on.year, on.month, on.day, tzinfo=written.zone or zone)
            for on, (written, _) in zip(dates, days, strict=True)
        ]

    def _day(self, written: WrittenDay) -> _Day:
        given, language = self._options.date_order, self._options.date_language
        readings = {"": Reading(0, tuple(filter(str.isdecimal, written.tokens)), 0)}
        if written.has_names:
            english = date_words.read_in("en", written.tokens)
            if language:
                readings = {language: date_words.read_in(language, written.tokens)}
            elif english.month and english.known == count_words(written.tokens):
                readings = {"en": english}
            else:
                readings = {
                    each: date_words.read_in(each, written.tokens)
                    for each in date_words.languages_naming_a_month(written.tokens)
                }
        orders = [given] if given else ["dmy", "mdy"]
        fitting = {
            reading
            for reading in set(readings.values())
            if any(written.date_in(order, reading, bool(given)) for order in orders)
        }
        if not fitting:
            raise ValueError(written.why_no_date(given))
        return _Day(written, {name: own for name, own in readings.items() if own in fitting})

    def _readings(self) -> list[Reading]:
        """Each day's, in the languages that know most of the file's words."""
        known: Counter[str] = Counter()
        for day in self._days:
            known.update({language: reading.known for language, reading in day.readings.items()})
        chosen = []
        for written, readings in self._days:
            most = max(known[language] for language in readings)
            best = {
                reading[:2]: language
                for language, reading in sorted(readings.items(), reverse=True)
                if known[language] == most
            }
            if len(best) > 1:
                first, second, *_ = sorted(best.values())
                raise EarlybellError(
                    f"The dates in {self._file}, such as {written.text}, are of different months "
                    f"in different languages. Give --date-language, such as {first} or {second}."
                )
            chosen.append(readings[best.popitem()[1]])
        return chosen

    def _dates(self, days: list[tuple[WrittenDay, Reading]]) -> list[date]:
        given = self._options.date_order
        found = {
            order: [written.date_in(order, reading, bool(given)) for written, reading in days]
            for order in ([given] if given else ["dmy", "mdy", "ymd"])
        }
        order = given or self._order([written.text for written, _ in days], found)
        return [on for on in found[order] if on]

    def _order(self, texts: list[str], found: dict[str, list[date | None]]) -> str:
        pairs = list(zip(texts, found["dmy"], found["mdy"], strict=True))
        shown = {"dmy" if dmy else "mdy": text for text, dmy, mdy in pairs if not (dmy and mdy)}
        order = next(iter(shown), "dmy")
        # Read day-first, the days of one term that are written 25/09/15 fall in many years.
        years, year_first = ({on.year for on in found[own] if on} for own in (order, "ymd"))
        years -= {NO_END.year}
        if all(found["ymd"]) and len(year_first) <= 2 < len(years):
            if len(years) >= _IMPOSSIBLE_YEARS:
                return "ymd"
            if max(years) - min(years) >= _UNLIKELY_YEARS:
                raise EarlybellError(
                    f"The dates in {self._file}, such as {texts[0]}, could be year-first. "
                    f"Give --date-order ymd or --date-order {order}."
                )
        if len(shown) > 1:
            raise EarlybellError(
                f"{self._file} has both day-first and month-first dates ({shown['dmy']} and "
                f"{shown['mdy']}). Give --date-order dmy or mdy; other rows are rejected."
            )
        if not shown and (example := next((text for text, a, b in pairs if a != b), None)):
            raise EarlybellError(
                f"The dates in {self._file}, such as {example}, could be day-first or month-first. "
                "Give --date-order dmy or --date-order mdy."
            )
        return order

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
