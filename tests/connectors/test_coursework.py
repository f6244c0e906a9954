"""The rules by which each platform's records become deadlines, marks and roles."""

import msgspec
import pytest

from earlybell.producers.connectors.canvas import contents as of_canvas
from earlybell.producers.connectors.canvas import replies
from earlybell.producers.connectors.records import EXCUSED, Contents, Course, Person, Result
from tests.connectors.canvas import written
from tests.connectors.made_up import MISSING, NEVER, USUAL, WEAK, day
from tests.connectors.moodle import GRADEBOOK, INSTANCE, Form
from tests.connectors.stand_in import Answer

DUE, HANDED, MARKED, POSTED = day(-9), day(-10), day(-5), day(-2)
SENT = {"submitted_at": written(HANDED)}
GRADED = SENT | {"score": 8, "graded_at": written(MARKED), "posted_at": written(POSTED)}


@pytest.mark.parametrize(
    ("task", "row", "result", "own_date"),
    [
        ({}, GRADED, Result(HANDED, 8, 10, POSTED), None),
        ({}, GRADED | {"posted_at": None}, Result(HANDED, None, None, MARKED, True), None),
        (
            {},
            GRADED | {"workflow_state": "pending_review"},
            Result(HANDED, None, None, MARKED, True),
            None,
        ),
        ({}, {"excused": True}, None, EXCUSED),
        ({}, SENT | {"cached_due_date": written(day(2))}, Result(HANDED), day(2)),
        ({}, {"cached_due_date": None}, None, EXCUSED),
        ({"points_possible": 0}, GRADED | {"score": 0}, Result(HANDED), None),
        ({"only_visible_to_overrides": True}, {"user_id": 2}, None, EXCUSED),
        ({"only_visible_to_overrides": True}, {"user_id": "10000000000001"}, None, None),
    ],
)
def test_a_canvas_submission(task, row, result, own_date):
    contents = Contents([Person("1", "student")])
    task = {"id": 5, "due_at": written(DUE), "points_possible": 10} | task
    row = {"user_id": 1, "assignment_id": 5, "cached_due_date": written(DUE)} | row
    of_canvas.add_coursework(
        contents,
        [msgspec.convert(task, replies.Assignment)],
        [msgspec.convert(row, replies.Submission)],
    )
    assert (contents.results.get(("1", "5")), contents.own_dates.get(("1", "5"))) == (
        result,
        own_date,
    )


@pytest.mark.parametrize(
    ("rows", "role", "groups", "has_left"),
    [
        ([("Student", "deleted", 1, -9), ("Student", "active", 2, -9)], "student", ["B"], False),
        ([("Student", "completed", 1, -9)], "student", ["A"], True),
        ([("Student", "completed", 1, 29)], "student", ["A"], False),
        ([("Teacher", "deleted", 1, 29)], "tutor", ["A"], True),
        ([("Ta", "deleted", 1, -9), ("Student", "active", 2, -9)], "student", ["B"], False),
        ([("StudentView", "active", 1, -9)], "staff", ["A"], False),
        ([("Observer", "active", 1, -9)], "staff", ["A"], False),
    ],
)
def test_a_persons_canvas_enrolments(rows, role, groups, has_left):
    enrolments = [
        {"user": {"id": 1}, "type": f"{kind}Enrollment", "enrollment_state": state}
        | {"course_section_id": section, "updated_at": written(day(changed))}
        for kind, state, section, changed in rows
    ]
    (person,) = of_canvas.people_of(
        Course("7", "", day(-60), day(30)),
        msgspec.convert(enrolments, list[replies.Enrollment]),
        {"1": "A", "2": "B"},
        {},
    )
    assert (person.role, person.groups, person.has_left) == (role, groups, has_left)


def test_a_moodle_quiz_awaiting_its_marker_or_open_for_longer_is_not_missed(school, moodle):
    """The gradebook has neither."""
    course = moodle.courses[7]
    quiz = course.tasks[0]
    del quiz.marks[USUAL]
    closing = {"id": 1, "modulename": "quiz", "instance": quiz.id, "eventtype": "close"}

    def as_a_quiz(what, fields):
        form = Form(fields)
        if what == "mod_assign_get_assignments":
            found = moodle.mod_assign_get_assignments(form)
            del found["courses"][0]["assignments"][:1]
            return Answer(found)
        if what == "mod_quiz_get_quizzes_by_courses":
            names = {"id": 1, "coursemodule": quiz.id, "course": 7, "name": "Quiz"}
            return Answer({"quizzes": [names | {"timeclose": quiz.due, "grade": 50}]})
        if what == "mod_quiz_get_user_attempts":
            return Answer(
                {"attempts": [{"timefinish": day(-36)}] * (form.number("userid") == USUAL)}
            )
        if what == "core_calendar_get_action_events_by_timesort":
            is_later = form.number("userid") == MISSING
            return Answer({"events": [closing | {"timestart": day(4)}] * is_later})

    moodle.interfere = as_a_quiz
    assert not school.connect(moodle).sync().failed
    assert school.work_of(USUAL)["Quiz"]["done"] and school.work_of(NEVER)["Quiz"]["missed"]
    assert school.work_of(MISSING)["Quiz"]["due"] == day(4)


def test_one_groups_override_has_every_students_date_asked_for_once(school, moodle):
    project = moodle.courses[7].tasks[2]
    project.overrides = {own.id: day(20 + own.group) for own in moodle.courses[7].students}
    project.overrides[USUAL] = day(15)
    event = {"id": 1, "modulename": "assign", "instance": project.id + INSTANCE, "groupid": 71}
    calendar = Answer({"events": [event | {"eventtype": "due", "timestart": day(21)}]})
    moodle.interfere = lambda what, _: what == "core_calendar_get_calendar_events" and calendar
    school.connect(moodle).sync()
    moodle.asked = []
    school.sync(hours_later=24)
    assert moodle.asked.count("mod_assign_get_participant") == 4  # The Report's, due last week.
    dates = [school.work_of(each)["Project"]["due"] for each in (112, 111, USUAL)]
    assert dates == [day(21), day(22), day(15)]


def test_a_moodle_mark_that_is_dropped_or_on_a_scale_is_no_low_mark(school, moodle):
    def gradebook(what, fields):
        if what == GRADEBOOK:
            found = moodle.gradereport_user_get_grade_items(Form(fields))
            for own in found["usergrades"]:
                own["gradeitems"][0]["rangeformatted"] = "Poor&ndash;Good"
                own["gradeitems"][1]["status"] = "dropped" if own["userid"] == WEAK else ""
            return Answer(found)

    moodle.interfere = gradebook
    school.connect(moodle).sync()
    work = school.work_of(WEAK)
    assert [(work[title]["done"], work[title]["mark"]) for title in ("Essay", "Report")] == [
        (True, None)
    ] * 2
    assert str(WEAK) not in school.alerted()
