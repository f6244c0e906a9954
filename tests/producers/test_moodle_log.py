"""Moodle's log report, log table and feed: staff, plugins, and logs that have been cut down."""

import csv
import re

import pytest

from earlybell.errors import EarlybellError
from earlybell.producers.formats.meanings import Meanings
from earlybell.producers.formats.moodle.log_wording import kind_of
from earlybell.producers.formats.moodle.names import event_kind
from tests.intake.moodle_log import did, enrolled, graded, handed_in, role, viewed
from tests.intake.samples import LOG_HEADER, log_row, read, save, statement

HEADER = tuple(LOG_HEADER.split(","))


@pytest.fixture
def reads(tmp_path):
    return lambda *rows, **given: read(save(tmp_path, "log.csv", HEADER, *rows), **given)


def staff_of(result):
    return {event.student for event in result.of("staff")}


def named(name, context, component, event, description="", affected="-"):
    return "15/09/25, 10:00", name, affected, context, component, event, description, "web", ""


def test_enrolments_have_their_date_and_no_role(reads, tmp_path):
    header = "eventname,userid,courseid,relateduserid,timecreated"
    table = save(tmp_path, "t.csv", header, r"\core\event\user_enrolment_created,2,7,5,1757754000")
    event = statement(event="core\\event\\user_enrolment_created", timestamp="2025-09-13T09:00Z")
    for result in reads(enrolled(5)), read(table), read(save(tmp_path, "feed.jsonl", event)):
        ((student, given, time),) = [(e.student, e.role, e.time) for e in result.of("enrolment")]
        assert (student, given, time.isoformat()) == ("5", "unknown", "2025-09-13T09:00:00+00:00")


def test_the_feeds_marks_are_unconfirmed_and_a_quiz_at_zero_is_only_handed_in(tmp_path):
    def quiz(user, raw):
        score = {"score": {"raw": raw, "min": 0, "max": 10}}
        return statement(user, "mod_quiz\\event\\attempt_submitted", result=score)

    result = read(save(tmp_path, "feed.jsonl", quiz("5", 4), quiz("6", 0)))
    assert [(e.student, e.score, e.unconfirmed) for e in result.of("mark")] == [("5", 0.4, True)]
    assert [event.student for event in result.of("submission")] == ["5", "6"]


def test_another_tools_mark_is_confirmed_and_stays_raw_without_a_maximum(tmp_path):
    event = statement(result={"score": {"raw": 16}}) | {
        "verb": {"id": "http://adlnet.gov/expapi/verbs/scored"},
        "object": {"id": "https://tool.example/test"},
        "context": {},
    }
    (mark,) = read(save(tmp_path, "feed.jsonl", event), courses=("7",)).of("mark")
    assert (mark.score, mark.points, mark.unconfirmed) == (None, 16, False)


def test_a_role_shows_staff_in_its_own_course_in_any_language(reads):
    def finnish(row):
        return (*row[:3], "Kurssi: Biologia", *row[4:])

    other = log_row(6, "Bo Bell", "viewed the course with id '8'", context="Kurssi: Taide")
    in_forum = did(
        1, "assigned the role with id '3' to the user with id '5'", 13, 5, context="F: A"
    )
    result = reads(finnish(role(2, 4)), finnish(viewed(5, 15)), in_forum, other)
    assert [(event.student, event.course) for event in result.of("staff")] == [("2", "7")]


def test_peers_who_mark_each_other_and_a_role_given_by_mistake_make_no_staff(reads):
    rows = handed_in(5, 15), handed_in(6, 15), graded(5, 6, 16), graded(6, 5, 16), graded(2, 5, 17)
    mistake = role(7, 3), role(7, 3, day=14, is_given=False), role(7, 5, day=14)
    result = reads(*rows, *mistake, viewed(7, 15), role(3, 3), role(3, 3, day=14, is_given=False))
    assert staff_of(result) == {"2", "3"}
    assert {event.student for event in result.of("activity")} == {"5", "6", "7"}


QUIZ = "the quiz with course module id '31'"
SCORM = (
    "User with the id '5' submitted the element '{}' with the value of '{}' for the attempt with "
    "the id '1' for a scorm activity with the course module id '31'."
)


@pytest.mark.parametrize(
    "description, events",
    [
        (f"The user with id '5' is on an attempt for {QUIZ}, saved automatically.", []),
        (f"The attempt for {QUIZ} by user with id 5 had automatic grading performed.", []),
        ("A notification was sent by the system to the user with id '5'.", []),
        ("The user with id '5' created the user with id '6'.", []),
        (SCORM.format("cmi.core.lesson_status", "incomplete"), ["content"]),
        (SCORM.format("cmi.core.lesson_status", "passed"), ["content", "31"]),
        (SCORM.format("cmi.score.raw", "80"), ["content", "31"]),
        (
            "The user with id '5' created the submission with id of '2' for the workshop with "
            "course module id '31'.",
            ["assignment", "31"],
        ),
        ("The user with id '5' flew the kite with course module id '31'.", ["other"]),
        ("The user with id &#039;5&#039; viewed the course with id &#039;7&#039;.", ["navigation"]),
    ],
)
def test_what_a_description_means(reads, description, events):
    result = reads(named("Ada Kern", "Thing: One", "Thing", "An event", description), viewed(6, 15))
    assert [each.split()[-1] for each in result.briefs if each.split()[1] == "5"] == events
    assert not any("unknown" in reason for reason in result.skipped)


def test_turnitins_rows_name_no_user_and_are_found_by_name(reads):
    def sent(name):
        component = "Turnitin Assignment 2"
        return named(name, f"{component}: Essay", component, "Add Submission", "Sent 'Draft 2'")

    result = reads(viewed(5, 15), viewed(20, 15), viewed(21, 15), sent("Ada Kern"), sent("Jo Li"))
    (work,) = result.of("submission")
    assert (work.student, work.course, work.assessment) == (
        "5",
        "7",
        "Turnitin Assignment 2: Essay",
    )
    assert any("several people of one name" in reason for reason in result.skipped)


@pytest.mark.parametrize("mask", ["x", "0", "9f3ab"])
def test_a_log_with_masked_ids_is_read_by_its_name_column(reads, mask):
    def masked(row, name):
        return (row[0], name, *row[2:6], re.sub(r"'\d+'", f"'{mask}'", row[6]), *row[7:])

    rows = masked(viewed(5, 15), "p1"), masked(handed_in(5, 16), "p1"), masked(viewed(6, 15), "p2")
    result = reads(*rows, masked(viewed(6, 15), "-"), courses=("BIO",))
    assert sorted(result.briefs) == [
        *("activity p1 BIO assignment", "activity p1 BIO navigation"),
        *("activity p2 BIO navigation", "submission p1 BIO Assignment: Essay"),
    ]
    assert "known by the name column" in result.notes


CUT_DOWN = [
    HEADER,
    named("Ada Kern", "Course: Biology", "System", "Course viewed"),
    named("Ada Kern", "Quiz: One", "Quiz", "Quiz attempt submitted"),
    named("Ada Kern", "Quiz: One", "Quiz", "Quiz attempt auto-saved"),
    named("Tess Teach", "Quiz: One", "Quiz", "Question manually graded", affected="Ada Kern"),
    named("Tess Teach", "Course: Biology", "System", "Course viewed"),
]


@pytest.mark.parametrize("kept", [range(6), (0, 1, 2, 3, 5), (5, 4, 3, 2, 1, 0)])
def test_a_log_without_descriptions_joins_a_roster_and_puts_no_name_in_an_event(tmp_path, kept):
    path = save(tmp_path, "log.csv", *(tuple(row[at] for at in kept) for row in CUT_DOWN))
    result = read(path, save(tmp_path, "r.csv", "student,name", "S1,Ada Kern"), courses=("BIO",))
    (alias,) = result.of("alias")
    assert (alias.name, len(staff_of(result))) == ("S1", 1)
    assert [each.student for each in result.of("submission")] == list(alias.ids)
    assert "navigation" in [each.channel for each in result.of("activity")]
    assert "Ada" not in repr(result.events)


def test_a_log_without_its_name_columns_is_read_by_its_ids(tmp_path):
    rows = [(row[0], *row[3:]) for row in (HEADER, viewed(5, 15), handed_in(5, 16))]
    result = read(save(tmp_path, "log.csv", *rows))
    assert "submission 5 7 30" in result.briefs and len(result.of("activity")) == 2


def test_in_a_sites_log_an_activity_is_in_the_course_that_its_visitors_came_from(reads):
    rows = []
    for day in range(15, 18):
        page = "viewed the 'page' activity with course module id '30'"
        rows += [viewed(5, day), did(5, "viewed the course with id '8'", day), did(5, page, day)]
    for ordered in rows, rows[::-1]:
        assert reads(*ordered).briefs.count("activity 5 8 content") == 3


def test_one_name_is_not_given_to_two_logs_of_different_courses(tmp_path):
    paths = [
        save(tmp_path, f"{id_}.csv", HEADER, did(5, f"viewed the course with id '{id_}'", 15))
        for id_ in (7, 8)
    ]
    with pytest.raises(EarlybellError, match="would name both course 7 and course 8"):
        read(*paths, courses=("Biology",))


def test_no_event_of_moodle_itself_is_unknown(shared):
    meanings = Meanings()
    with (shared / "formats/moodle-log-report/event_names_7_languages.csv").open() as file:
        events = list(csv.DictReader(file))
    assert len(events) > 400
    assert [e for e in events if not meanings.of("moodle", event_kind(e["Event path"]))] == []
    kinds = (kind_of(meanings, b"", e["Component_en"], e["Event name_en"]) for e in events)
    assert {kind.meaning.skip for kind in kinds if "unknown" in str(kind.meaning.skip)} == set()
