"""Moodle's log and both gradebooks, as people download and save them."""

import csv
import gzip
import io
import zipfile
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from earlybell.errors import EarlybellError
from earlybell.producers.parsing.moments import Moments
from tests.intake.samples import LOG_HEADER, log_row, options, read, save

ESSAY = {"context": "Assignment: Essay"}
HANDED_IN = "has submitted the submission with id '3' for the assignment with course module id '30'"
GRADED = (
    "has graded the submission '3' for the user with id '5' for the assignment with "
    "course module id '30'"
)
LOG = [
    tuple(LOG_HEADER.split(",")),
    log_row(2, "Tess Teach", GRADED, "16/09/25, 09:00", affected="Zoë Ünal", **ESSAY),
    log_row(5, "Zoë Ünal", HANDED_IN, "15/09/25, 21:40", **ESSAY),
    log_row(5, "Zoë Ünal"),
    log_row(5, "Zoë Ünal"),
    log_row(6, "Bo Bell", "viewed the 'quiz' activity with course module id '31'"),
    log_row(2, "Tess Teach"),
    log_row(6, "Tess Teach as Bo Bell"),
    log_row(6, "Bo Bell", origin="cli"),
    log_row(1, "Guest user"),
]
GRADEBOOK = [
    ("First name", "Last name", "ID number", "Email address", "Assignment: Essay (Percentage)"),
    ("Zoë", "Ünal", "", "zoe@example.edu", "62.50 %"),
    ("Bo", "Bell", "", "bo@example.edu", "-"),
]


def written(rows, separator=",", end="\n"):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator=end).writerows(rows)
    return text.getvalue()


def workbook(rows):
    book, content = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    book.save(content)
    return content.getvalue()


def zipped(rows):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr("export/table.csv", written(rows))
    return content.getvalue()


SAVINGS = {
    "semicolons": lambda rows: written(rows, ";").encode(),
    "tabs": lambda rows: written(rows, "\t").encode(),
    "encoding mark": lambda rows: written(rows).encode("utf-8-sig"),
    "windows": lambda rows: written(rows, end="\r\n").encode(),
    "old mac": lambda rows: written(rows, end="\r").encode(),
    "empty rows": lambda rows: written([x for row in rows for x in (row, (), ("", ""))]).encode(),
    "title": lambda rows: written([("Biology, autumn",), (), *rows]).encode(),
    "other order": lambda rows: written([row[::-1] for row in (rows[0], *rows[:0:-1])]).encode(),
    "gzip": lambda rows: gzip.compress(written(rows).encode()),
    "workbook": workbook,
    "zip": zipped,
}


def test_a_log_gives_clicks_and_submissions_of_students_only(tmp_path):
    result = read(save(tmp_path, "log.csv", *LOG))
    assert sorted(result.briefs) == [
        *("activity 5 7 assignment", "activity 5 7 navigation", "activity 5 7 navigation"),
        *("activity 6 7 quiz", "staff 2 7", "submission 5 7 30", "title 7 30"),
    ]
    assert len({event.id for event in result.events}) == 7


@pytest.mark.parametrize("saving", SAVINGS)
def test_another_way_of_saving_gives_the_clean_files_result(saving, tmp_path):
    clean = read(save(tmp_path, "a.csv", *GRADEBOOK), save(tmp_path, "b.csv", *LOG))
    for name, rows in ("log", LOG), ("marks", GRADEBOOK):
        (tmp_path / name).write_bytes(SAVINGS[saving](rows))
    other = read(tmp_path / "log", tmp_path / "marks")
    assert "mark 5 7 30 0.62" in clean.briefs
    assert sorted(map(repr, other.events)) == sorted(map(repr, clean.events))


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_another_encoding_is_named_by_an_option(encoding, tmp_path):
    (path := tmp_path / "log.csv").write_bytes(written(LOG).encode(encoding))
    with pytest.raises(EarlybellError, match="--encoding"):
        read(path)
    assert len(read(path, encoding=encoding).briefs) == 7


@pytest.mark.parametrize(
    "header",
    [
        LOG_HEADER.upper(),
        "Zeit,Vollständiger Name,Betroffene/r Nutzer/in,Ereigniskontext,Komponente,Ereignisname,"
        "Beschreibung,Herkunft,IP-Adresse",
        "Hora,Nombre completo del usuario,Usuario afectado,Contexto del evento,Componente,"
        "Nombre evento,Descripción,Origen,Dirección IP",
        "時間,ユーザ,対象,文脈,部品,名称,説明,起点,住所",
    ],
)
def test_a_log_in_any_language(header, tmp_path):
    clean = read(save(tmp_path, "clean.csv", *LOG))
    assert read(save(tmp_path, "log.csv", header, *LOG[1:])).events == clean.events


@pytest.mark.parametrize(
    "when",
    [
        *("15/09/25, 21:40", "9/15/25, 9:40 PM", "15.09.25, 21:40", "15/9/2025 21:40:00"),
        *("2025-09-15T21:40", "2025/09/15 21:40", "15-Sep-25 21:40", "Sep 15, 2025 9:40 pm"),
        *("Monday, 15 September 2025, 9:40 PM", "15 de septiembre de 2025, 21:40"),
        *("15 sept. 25, 21:40", "2025-09-15 23:40+02:00", "1757972400", "45915.902777778"),
    ],
)
def test_any_spelling_of_a_time(when, tmp_path):
    (click,) = read(save(tmp_path, "log.csv", LOG[0], log_row(5, "A", when=when))).events
    assert click.time == datetime(2025, 9, 15, 21, 40, tzinfo=UTC)


def test_what_a_log_lacks_is_asked_for_by_the_options_name(tmp_path):
    def times(*whens, **given):
        path = save(tmp_path, "log.csv", LOG[0], *(log_row(5, "A", when=when) for when in whens))
        return [f"{each.time.astimezone(UTC):%Y-%m-%d %H}" for each in read(path, **given).events]

    for whens in ["7/09/25, 10:00", "8/09/25, 10:00"], ["13/09/25, 10:00", "09/13/25, 10:00"]:
        with pytest.raises(EarlybellError, match="--date-order"):
            times(*whens)
    assert times("7/09/25, 10:00", date_order="mdy") == ["2025-07-09 10"]
    assert times("7/09/25, 10:00", "13/09/25, 10:00") == ["2025-09-07 10", "2025-09-13 10"]
    assert times("13/07/25, 10:00", timezone=ZoneInfo("Europe/Rome")) == ["2025-07-13 08"]
    yearless = "5 Jan, 10:00", "20 Dec, 10:00"
    with pytest.raises(EarlybellError, match="--year"):
        times(*yearless)
    assert times(*yearless, year=2025) == ["2024-12-20 10", "2025-01-05 10"]
    path = save(tmp_path, "log.csv", LOG[0], LOG[2])
    with pytest.raises(EarlybellError, match="--course"):
        read(path)
    assert read(path, courses=("BIO",)).briefs[0] == "activity 5 BIO assignment"


@given(
    st.lists(st.datetimes(datetime(2001, 1, 1), datetime(2080, 1, 1)), min_size=1, max_size=4),  # noqa: DTZ001
    st.sampled_from(["%d/%m/%y, %H:%M", "%m/%d/%Y %I:%M %p", "%d.%m.%Y %H:%M", "%d %B %Y %H:%M"]),
)
def test_a_time_is_read_rightly_or_its_order_is_asked_for(times, spelling):
    moments, texts = Moments("file", options()), [time.strftime(spelling) for time in times]
    for text in texts:
        moments.stamp(text)
    try:
        found = [moments.moment(text) for text in texts]
    except EarlybellError:
        assert "/" in spelling and all(time.day <= 12 for time in times)
    else:
        for moment, time in zip(found, times, strict=True):
            assert timedelta() <= time.replace(tzinfo=UTC) - moment < timedelta(minutes=1)


def test_a_bad_row_is_kept_aside_and_an_open_quote_is_named(tmp_path):
    result = read(save(tmp_path, "log.csv", *LOG, log_row(5, "A", when="31/02/25, 10:00")))
    assert [each.place for each in result.rejections] == ["log.csv:11"] and len(result.briefs) == 7
    with pytest.raises(EarlybellError, match=r"log\.csv:2 has a quote that is not closed"):
        read(save(tmp_path, "log.csv", LOG[0], '"15/09/25, 10:00,A', *LOG[1:]))


def test_a_whole_sites_log_finds_each_modules_course(tmp_path):
    def module(user, id_):
        return log_row(
            user, f"N{user}", f"viewed the 'page' activity with course module id '{id_}'"
        )

    in_other = "viewed the course with id '8'"
    rows = log_row(5, "N5"), log_row(6, "N6"), log_row(6, "N6", in_other)
    path = save(tmp_path, "log.csv", LOG[0], *rows, module(5, 30), module(6, 30), module(6, 31))
    result = read(path)
    assert result.briefs[3:] == ["activity 5 7 content", "activity 6 7 content"]
    assert result.skipped == {"whose course the log does not show": 1}
    assert read(path, courses=("8",)).briefs == ["activity 6 8 navigation"]


def test_a_course_column_names_each_rows_course(tmp_path):
    rows = ("Course", *LOG[0]), ("Biology", *LOG[2]), ("Biology", *LOG[3]), ("Art", *LOG[5])
    found = read(save(tmp_path, "log.csv", *rows)).of("activity")
    assert [(each.student, each.course) for each in found] == [("5", "7"), ("6", "Art"), ("5", "7")]


def test_the_log_table_as_a_database_dumps_it(tmp_path):
    header = "id,eventname,edulevel,contextinstanceid,userid,courseid,relateduserid,timecreated"
    path = save(
        tmp_path,
        "table.csv",
        header,
        "1,\\core\\event\\course_viewed,2,0,5,0,\\N,1757930400",
        "2,\\\\mod_forum\\\\event\\\\post_created,2,33,5,7,NULL,1757930400",
        "3,\\mod_assign\\event\\submission_graded,1,30,2,7,5,1757930400",
        "4,\\local_lab\\event\\kit_used,2,34,5,7,,1757930400",
        "5,\\core\\event\\course_viewed,2,7,5,7,,soon",
    )
    result = read(path)
    assert result.briefs == ["activity 5 7 forum", "staff 2 7", "activity 5 7 other"]
    assert [each.place for each in result.rejections] == ["table.csv:6"]
