"""Files of each format that earlybell reads, with as many rows, or marks, as are asked for."""

import csv
import json
import random
import uuid
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from typing import NamedTuple

import openpyxl

SITE = "https://moodle.example.edu"
TERM_START = datetime(2025, 1, 13, tzinfo=UTC)
TERM_DAYS = 28
CLICKS_A_STUDENT, CLASS_SIZE, CLASSES_A_STUDENT, MARKS_A_STUDENT, MODULES = 100, 100, 4, 20, 200
KINDS = ("page", "resource", "forum", "quiz", "assign", "url")

Rows = Iterable[Iterable[object]]


class Click(NamedTuple):
    number: int
    time: datetime
    student: int
    course: int
    module: int
    kind: str


def clicks(count: int) -> Iterator[Click]:
    """Newest first, as Moodle exports them. The campus grows with the count."""
    draw = random.Random(count)
    for number in range(count, 0, -1):
        student, module = draw.randrange(1 + count // CLICKS_A_STUDENT), draw.randrange(MODULES)
        time = TERM_START + timedelta(seconds=number * TERM_DAYS * 86_400 // count)
        course, kind = 2 + student // CLASS_SIZE, KINDS[module % len(KINDS)]
        yield Click(number, time, student + 9, course, module, kind)


def own_event(click: Click) -> dict[str, object]:
    about = {"course": f"C{click.course}", "student": f"S{click.student}", "channel": "content"}
    return {"type": "activity", "id": f"e{click.number}", "time": click.time.isoformat(), **about}


def statement(click: Click) -> dict[str, object]:
    """As Moodle's plugin writes one: no id, and about 1.3 kB."""

    def activity(path: str, type_: str) -> dict[str, object]:
        definition = {"name": {"en": f"The {path}"}, "type": f"https://w3id.org/xapi/types/{type_}"}
        return {"id": f"{SITE}/{path}", "definition": definition, "objectType": "Activity"}

    name = f"\\mod_{click.kind}\\event\\course_module_viewed"
    info = {"event_name": name, "http://moodle.org": "4.5"}
    account = {"homePage": SITE, "name": str(click.student)}
    return {
        "actor": {"account": account, "name": f"S {click.student}"},
        "verb": {"id": "http://id.tincanapi.com/verb/viewed", "display": {"en": "Viewed"}},
        "object": activity(f"mod/{click.kind}/view.php?id={click.module}", click.kind),
        "timestamp": click.time.isoformat(),
        "context": {
            "contextActivities": {
                "category": [activity("", "lms")],
                "parent": [
                    activity("course/section.php?id=1", "section"),
                    activity(f"course/view.php?id={click.course}", "course"),
                ],
            },
            "extensions": {"http://lrs.learninglocker.net/define/extensions/info": info},
            "registration": str(uuid.UUID(int=click.number)),
            "language": "en",
            "platform": "Moodle",
        },
    }


def caliper_event(click: Click) -> dict[str, object]:
    return {
        "@context": "http://purl.imsglobal.org/ctx/caliper/v1p1",
        "id": uuid.UUID(int=click.number).urn,
        "type": "ViewEvent",
        "action": "Viewed",
        "actor": {"id": f"{SITE}/users/{click.student}", "type": "Person"},
        "object": {"id": f"{SITE}/pages/{click.module}", "type": "WebPage"},
        "eventTime": click.time.isoformat(),
        "group": {"id": f"{SITE}/courses/{click.course}", "type": "CourseSection"},
        "membership": {"type": "Membership", "roles": ["Learner"]},
    }


def live_event(click: Click) -> dict[str, object]:
    metadata = {
        "event_name": "asset_accessed",
        "event_time": click.time.isoformat(),
        "user_id": str(31 * 10**15 + click.student),
        "user_login": f"s{click.student}",
        "context_type": "Course",
        "context_id": str(31 * 10**15 + click.course),
        "context_role": "StudentEnrollment",
    }
    body = {"asset_type": "wiki_page", "asset_id": str(click.module), "category": "wiki"}
    return {"metadata": metadata, "body": body}


def tracking_event(click: Click) -> dict[str, object]:
    return {
        "username": f"s{click.student}",
        "event_type": "play_video",
        "event_source": "browser",
        "time": click.time.isoformat(),
        "context": {"user_id": click.student, "course_id": f"course-v1:U+C{click.course}+2025"},
        "event": json.dumps({"id": f"video-{click.module}", "currentTime": click.number % 600}),
    }


def own_table(count: int) -> Rows:
    yield own_event(next(clicks(1)))
    yield from (own_event(click).values() for click in clicks(count))


def activity_table(count: int) -> Rows:
    yield "course", "student", "time", "channel"
    for click in clicks(count):
        yield f"C{click.course}", f"S{click.student}", f"{click.time:%Y-%m-%d %X}", click.kind


def log_report(count: int) -> Rows:
    header = "Time,User full name,Affected user,Event context,Component,Event name,Description"
    yield *header.split(","), "Origin", "IP address"
    for _, time, user, _, module, kind in clicks(count):
        what = f"the '{kind}' activity with course module id '{module}'"
        description = (
            f"The user with id '{user}' viewed {what if module % 5 else 'the course with id 7'}."
        )
        context = f"{kind}: Week {module}", kind, "Course module viewed"
        yield f"{time:%d/%m/%y, %H:%M:%S}", f"S {user}", "-", *context, description, "web", "::1"


def log_table(count: int) -> Rows:
    header = (
        "id eventname component action target objecttable objectid crud edulevel contextid "
        "contextlevel contextinstanceid userid courseid relateduserid anonymous other timecreated "
        "origin ip realuserid"
    )
    yield header.split()
    for id_, time, user, course, module, kind in clicks(count):
        name = f"\\mod_{kind}\\event\\course_module_viewed"
        what = name, f"mod_{kind}", "viewed", "course_module", kind, module, "r", 2, 99, 70, module
        yield id_, *what, user, course, "\\N", 0, "null", int(time.timestamp()), "web", "::1", "\\N"


def enrolments(count: int) -> Iterator[tuple[str, str]]:
    """Each student is in several classes."""
    for row in range(count):
        student, seat = divmod(row, CLASSES_A_STUDENT)
        yield f"C{student // CLASS_SIZE}-{seat}", f"S{student}"


def roster(count: int) -> Rows:
    yield "course", "student", "name", "email", "moodle_id", "personal_tutor", "credits"
    for course, id_ in enrolments(count):
        tutor = f"t{id_[-2:]}@example.edu"
        yield course, id_, f"Student {id_}", f"{id_}@example.edu", id_[1:], tutor, 60


def marks(count: int) -> Iterator[list[int]]:
    draw = random.Random(count)
    for _ in range(count // MARKS_A_STUDENT):
        yield [draw.randrange(101) for _ in range(MARKS_A_STUDENT)]


def marks_table(count: int) -> Rows:
    yield "course", "student", "assessment", "score", "submitted"
    for student, own in enumerate(marks(count)):
        for work, mark in enumerate(own):
            day = (TERM_START + timedelta(work)).date()
            yield f"C{student // CLASS_SIZE}", f"S{student}", f"Quiz {work}", mark, str(day)


def moodle_gradebook(count: int) -> Rows:
    works = (f"Quiz: Week {work} (Real)" for work in range(MARKS_A_STUDENT))
    yield "First name", "Last name", "ID number", "Email address", *works
    for student, own in enumerate(marks(count)):
        yield "Student", f"S{student}", f"S{student}", f"s{student}@example.edu", *own


def canvas_gradebook(count: int) -> Rows:
    works = (f"Week {work} ({work + 40})" for work in range(MARKS_A_STUDENT))
    yield "Student", "ID", "SIS User ID", "Section", *works
    yield "Points Possible", "", "", "", *[100] * MARKS_A_STUDENT
    for student, own in enumerate(marks(count)):
        yield f"S{student}, Student", student + 9, f"S{student}", "A", *own


def oneroster(count: int) -> dict[str, Rows]:
    classes, students = map(dict.fromkeys, zip(*enrolments(count), strict=True))
    return {
        "manifest": [("propertyName", "value"), ("file.enrollments", "bulk")],
        "academicSessions": [
            ("sourcedId", "title", "startDate", "endDate"),
            ("T1", "Spring", "2025-01-13", "2025-05-30"),
        ],
        "classes": [
            ("sourcedId", "status", "title", "courseSourcedId", "classType", "termSourcedIds"),
            *((id_, "", f"Class {id_}", id_, "scheduled", "T1") for id_ in classes),
        ],
        "users": [
            ("sourcedId", "status", "username", "userIds", "givenName", "familyName", "email"),
            *(
                (id_, "", f"u{id_}", f"{{LMS:{id_[1:]}}}", "Student", id_, f"{id_}@example.edu")
                for id_ in students
            ),
        ],
        "enrollments": [
            ("sourcedId", "classSourcedId", "userSourcedId", "role", "beginDate", "endDate"),
            *(
                (f"{class_}-{id_}", class_, id_, "student", "2025-01-13", "2025-05-30")
                for class_, id_ in enrolments(count)
            ),
        ],
    }


def oulad(count: int) -> dict[str, Rows]:
    def table(header: str, rows: Rows) -> Rows:
        yield "code_module", "code_presentation", *header.split()
        yield from (("AAA", "2014J", *row) for row in rows)

    students = range(9, 10 + count // CLICKS_A_STUDENT)
    person = "F", "Wales", "HE Qualification", "20-30%", "0-35", 0, 60, "N", "Pass"
    return {
        "courses": table("module_presentation_length", [[TERM_DAYS]]),
        "assessments": table("id_assessment assessment_type date weight", [(1, "TMA", 19, 100)]),
        "vle": table("id_site activity_type", ((site, "oucontent") for site in range(MODULES))),
        "studentInfo": table(
            "id_student gender region highest_education imd_band age_band num_of_prev_attempts "
            "studied_credits disability final_result",
            ((id_, *person) for id_ in students),
        ),
        "studentRegistration": table(
            "id_student date_registration date_unregistration", ((id_, -9, "") for id_ in students)
        ),
        "studentAssessment": [
            ("id_assessment", "id_student", "date_submitted", "is_banked", "score"),
            *((1, id_, 18, 0, id_ % 101) for id_ in students),
        ],
        "studentVle": table(
            "id_student id_site date sum_click",
            ((one.student, one.module, (one.time - TERM_START).days, 3) for one in clicks(count)),
        ),
    }


def student_table(count: int) -> Rows:
    """For `compare`: three grades that go together, and some noise."""
    draw = random.Random(count)
    yield "school", "age", "absences", "G1", "G2", "G3"
    for _ in range(count):
        ability = draw.gauss(11, 3)
        grades = (max(0, round(ability + draw.gauss(0, 1.5))) for _ in range(3))
        yield draw.choice("AB"), draw.randint(15, 19), draw.randrange(20), *grades


def as_lines(item_of: Callable[[Click], object], path: Path, count: int) -> None:
    with path.open("w") as file:
        file.writelines(json.dumps(item_of(click)) + "\n" for click in clicks(count))


def as_csv(rows_of: Callable[[int], Rows], path: Path, count: int) -> None:
    _write_csv(path, rows_of(count))


def as_workbook(rows_of: Callable[[int], Rows], path: Path, count: int) -> None:
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    for row in rows_of(count):
        sheet.append(list(row))
    book.save(path)


def as_folder(tables_of: Callable[[int], dict[str, Rows]], path: Path, count: int) -> None:
    path.mkdir()
    for name, rows in tables_of(count).items():
        _write_csv(path / f"{name}.csv", rows)


def _write_csv(path: Path, rows: Rows) -> None:
    with path.open("w", newline="") as file:
        csv.writer(file).writerows(rows)


# By the name of the file, what writes it.
FORMATS: dict[str, Callable[[Path, int], None]] = {
    "events.jsonl": partial(as_lines, own_event),
    "events.csv": partial(as_csv, own_table),
    "xapi.jsonl": partial(as_lines, statement),
    "caliper.jsonl": partial(as_lines, caliper_event),
    "canvas.jsonl": partial(as_lines, live_event),
    "openedx.jsonl": partial(as_lines, tracking_event),
    "activity.csv": partial(as_csv, activity_table),
    "log-report.csv": partial(as_csv, log_report),
    "log-report.xlsx": partial(as_workbook, log_report),
    "log-table.csv": partial(as_csv, log_table),
    "moodle-gradebook.xlsx": partial(as_workbook, moodle_gradebook),
    "canvas-gradebook.csv": partial(as_csv, canvas_gradebook),
    "marks.csv": partial(as_csv, marks_table),
    "roster.csv": partial(as_csv, roster),
    "oneroster": partial(as_folder, oneroster),
    "oulad": partial(as_folder, oulad),
}
