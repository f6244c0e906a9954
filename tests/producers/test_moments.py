"""Dates and times in Moodle's languages."""

from datetime import UTC, datetime

import pytest
from babel import Locale, dates

from earlybell.errors import EarlybellError
from earlybell.events import NO_END
from earlybell.producers.parsing.date_words import LANGUAGES
from earlybell.producers.parsing.moments import Moments
from tests.intake.samples import options, read, save

YEAR = [
    datetime(2025, month, day, hour, 40, tzinfo=UTC)
    for month in range(1, 13)
    for day, hour in ((3, 0), (17, 12), (25, 21))
]


def moments(*texts, **given):
    file = Moments("file", options(**given))
    for text in texts:
        file.stamp(text)
    return [file.moment(text) for text in texts]


@pytest.mark.parametrize("pattern", ["d MMM yy, HH:mm", "EEEE, d MMMM y, h:mm a"])
def test_moodles_formats_in_each_of_its_languages(pattern):
    for language in LANGUAGES:
        texts = [dates.format_datetime(time, pattern, locale=language) for time in YEAR]
        assert moments(*texts) == YEAR, language


def test_each_languages_own_long_date_and_clock():
    for locale in map(Locale.parse, LANGUAGES):
        texts = [
            f"{dates.format_date(time, 'full', locale)} "
            f"{dates.format_time(time, 'short', locale=locale)}"
            for time in YEAR
        ]
        assert moments(*texts) == YEAR, locale


@pytest.mark.parametrize(
    "text",
    [
        *("١٥/٠٩/٢٥، ٩:٤٠ م", "۱۵ سپتامبر ۲۰۲۵، ۲۱:۴۰", "१५ सितंबर २०२५, ९:४० pm"),  # noqa: RUF001
        *("２０２５/９/１５ ２１：４０", "25年 09月 15日 21:40:00", "2025年9月15日(月) 21時40分"),  # noqa: RUF001
        *("2025/9/15 下午 09:40", "25. 9. 15. 오후 9:40", "2025년 9월 15일 오후 9시 40분"),
        *(
            "21:40 15/09/2025",
            "15 thg 9 2025, 9:40 CH",
            "15.9.2025 klo 21.40",
            "15 sept. 2025 à 21h40",
        ),
        *("15 сент. 2025 г., 21:40", "15 Σεπτεμβρίου 2025, 9:40 μ.μ.", "15. 9. 2025, 21:40 Uhr"),  # noqa: RUF001
        *("15 กันยายน 2568, 21:40 น.", "15 ก.ย. 68, 21:40", "15/09/2568 21:40"),
        *("Mon Sep 15 21:40:00 UTC 2025", "Mon, 15 Sep 2025 23:40:00 +0200", "15/09/25 21:40 PM"),
        *("Sep 15th, 2025 at 2:40pm -0700", "\u200e15/\u200e09/\u200e2025 \u200f9:40\u202fp. m."),
    ],
)
def test_other_digits_scripts_and_clocks(text):
    assert moments(text) == [datetime(2025, 9, 15, 21, 40, tzinfo=UTC)]


@pytest.mark.parametrize(
    "text",
    ["۲۴ شهریور ۱۴۰۴، 21:40", "1447/03/23 21:40", "令和7年9月15日", "平成30年9月15日", "114/09/15"],
)
def test_another_calendar_is_refused_by_name(text):
    with pytest.raises(ValueError, match="not in the Gregorian calendar"):
        moments(text)


@pytest.mark.parametrize(
    "text",
    ["5 Blorp 11, 10:00", "15/09/25 10:00 CET", "15/09/25 15:00 am", "15/09/25 10:00 +25:00"],
)
def test_what_is_not_understood_is_not_guessed(text):
    with pytest.raises(ValueError, match="not a"):
        moments(text)


def test_a_month_that_two_languages_share_is_settled_by_the_rest_of_the_file():
    assert moments("5 listopada 2025", "5 grudnia 2025")[0].month == 11  # Polish
    assert moments("5 listopada 2025", "5 studenoga 2025")[0].month == 10  # Croatian
    with pytest.raises(EarlybellError, match="--date-language"):
        moments("5 listopada 2025")
    assert moments("5 listopada 2025", date_language="hr")[0].month == 10


def test_a_short_year_that_comes_first_is_not_taken_for_the_day():
    term = [f"25/09/{day}" for day in range(10, 24)]
    assert {(time.year, time.month) for time in moments(*term)} == {(2025, 9)}
    with pytest.raises(EarlybellError, match="year-first"):
        moments(*term[::4])


@pytest.mark.parametrize(
    "end", ["9999-12-31", "31/12/9999", "2958465", "253402300799", "31.12.2999"]
)
def test_an_open_end_is_no_end(end, tmp_path):
    result = read(
        save(tmp_path, "courses.csv", "course,start,end", f"BIO,2025-09-01,{end}"),
        save(tmp_path, "due.csv", "course,assessment,due", f"BIO,Essay,{end}"),
        save(
            tmp_path,
            "roster.csv",
            "course,student,withdrawn,leave start,leave end",
            f"BIO,S1,{end},2025-10-01,{end}",
        ),
    )
    assert not result.rejections and not result.of("withdrawal")
    assert (result.of("course")[0].end, result.of("assessment")[0].due) == (None, None)
    assert result.of("leave")[0].end == NO_END


@pytest.mark.parametrize("time", ["9999-12-31 23:59-12:00", "1900-01-01", "0001-01-01", "9" * 13])
def test_a_time_out_of_bounds_loses_only_its_row(time, tmp_path):
    for header, row in (
        ("course,student,enrolled", "BIO,{},{}"),
        ("student,time,course", "{},{},BIO"),
    ):
        rows = header, row.format("S1", time), row.format("S2", "2025-09-01")
        result = read(save(tmp_path, "table.csv", *rows))
        assert {event.student for event in result.events} == {"S2"}
        assert [each.place for each in result.rejections] == ["table.csv:2"]
