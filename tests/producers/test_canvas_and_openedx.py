"""Who is staff, what was handed in and which marks count, in Canvas's and Open edX's feeds."""

import pytest

from tests.intake.samples import live_event, read, save

URN = "urn:instructure:canvas"
RUN = "course-v1:Uni+GEO+2025"
HANDED_IN = {"assignment_id": "40", "user_id": "5", "submitted_at": "2025-09-14T08:00Z"}


@pytest.fixture
def reads(tmp_path):
    return lambda *items: read(save(tmp_path, "feed.jsonl", *items))


def grade_change(**body):
    usual = {"assignment_id": "40", "user_id": "6", "points_possible": 20, "grading_complete": True}
    return live_event("grade_change", usual | body, user_id=None, context_role=None)


def caliper(kind, action, target, course="12", **more):
    group = {"group": {"id": f"{URN}:course:{course}", "type": "CourseOffering"}} if course else {}
    return {
        "@context": "http://purl.imsglobal.org/ctx/caliper/v1p1",
        "id": f"urn:uuid:{action}",
        "type": kind,
        "action": action,
        "actor": {"id": f"{URN}:user:31000000000000005", "type": "Person"},
        "object": target,
        "eventTime": "2025-09-15T10:00:00.000Z",
    } | (group | more)


def attempt(work="assignment"):
    return {
        "id": f"{URN}:submission:900",
        "type": "Attempt",
        "assignee": {"id": f"{URN}:user:5"},
        "assignable": {"id": f"{URN}:{work}:40", "type": "AssignableDigitalResource"},
    }


def tracked(name, user=3, **details):
    context = {"course_id": RUN, "user_id": user}
    return {"event_type": name, "time": "2025-09-15T10:00", "context": context, "event": details}


@pytest.mark.parametrize(
    ("name", "base", "wanted"),
    [
        ("Marker", "TaEnrollment", "staff 5 12"),
        ("Faculty office", "AccountUser", "staff 5 12"),
        ("Exchange student", "StudentEnrollment", "activity 5 12 content"),
    ],
)
def test_a_sites_own_role_counts_as_the_type_that_it_is_based_on(reads, name, base, wanted):
    view = live_event(
        "asset_accessed", {"asset_type": "wiki_page", "role": base}, context_role=name
    )
    assert reads(view).briefs == [wanted]


def test_the_test_student_is_staff_but_a_student_whom_a_teacher_acts_as_is_not(reads):
    view = live_event("asset_accessed", {"role": "StudentViewEnrollment"}, real_user_id="2")
    assert reads(view).briefs == ["staff 5 12"]
    for login, staff in ("0a" * 20, ["staff 5 12"]), ("ada", []):
        work = live_event("submission_created", HANDED_IN, real_user_id="2", user_login=login)
        assert reads(work).briefs == [*staff, "submission 5 12 40"]


def test_group_work_is_each_members_submission_and_one_members_click(reads):
    members = (live_event("submission_created", HANDED_IN | {"user_id": id_}) for id_ in "56")
    assert reads(*members).briefs == [
        *("activity 5 12 assignment", "submission 5 12 40", "submission 6 12 40")
    ]


@pytest.mark.parametrize(
    "body",
    [
        {"score": 1, "muted": True},
        {"score": 1, "grading_complete": False},
        {"score": None, "old_score": 1, "grading_complete": False},
    ],
    ids=["unposted", "awaits marking", "cleared"],
)
def test_a_canvas_mark_that_does_not_stand_is_withheld(reads, body):
    (mark,) = reads(grade_change(**body)).of("mark")
    assert (mark.withheld, mark.score, mark.points) == (True, None, None)


def test_grading_without_a_score_excuses_only_if_it_is_complete(reads):
    (excusal,) = reads(grade_change(score=None, muted=True)).events
    assert (excusal.student, excusal.assessment, excusal.exempt) == ("6", "40", True)
    assert not reads(grade_change(score=None, grading_complete=False, muted=True)).events


def test_complete_work_that_is_worth_no_points_is_handed_in(reads):
    changes = (
        grade_change(grade=grade, user_id=user, score=0, points_possible=0)
        for user, grade in (("6", "complete"), ("7", "incomplete"))
    )
    assert reads(*changes).briefs == ["submission 6 12 40"]


def test_a_canvas_mark_with_no_maximum_stays_raw(reads):
    (mark,) = reads(grade_change(score=16, points_possible=None)).of("mark")
    assert (mark.score, mark.points) == (None, 16)


def test_the_course_total_is_that_of_posted_marks(reads):
    scores = {"current_score": 72, "final_score": 30, "unposted_current_score": 10}
    change = live_event("course_grade_change", {"user_id": "6", "course_id": "12"} | scores)
    assert reads(change).briefs == ["total 6 12 0.72"]


def test_canvas_caliper_gives_deadlines_and_places_a_submission_with_no_course(reads):
    work = {"id": f"{URN}:assignment:31000000000000040", "name": "Map", "maxScore": 20}
    result = reads(
        caliper("AssignableEvent", "Submitted", attempt(), course=None),
        caliper("Event", "Created", work | {"dateToSubmit": "2025-09-20T22:00:00.000Z"}),
    )
    assert result.briefs == ["assessment 12 40", "title 12 40", "submission 5 12 40"]
    assert (result.events[0].due.day, result.events[0].weight) == (20, 20)


@pytest.mark.parametrize(
    ("kind", "state", "wanted"),
    [
        ("StudentEnrollment", "active", "enrolment 6 12"),
        ("StudentEnrollment", "inactive", "withdrawal 6 12"),
        ("TeacherEnrollment", "active", "staff 6 12"),
    ],
)
def test_canvas_caliper_gives_enrolments(reads, kind, state, wanted):
    own = {"user_id": f"{URN}:user:31000000000000006", "type": kind, "workflow_state": state}
    target = {"id": f"{URN}:enrollment:3", "extensions": {"com.instructure.canvas": own}}
    result = reads(caliper("Event", "Modified", target, course="12:section:8"))
    assert result.briefs == [wanted]
    assert all(each.role == "student" for each in result.of("enrolment"))


def test_canvas_caliper_cannot_vouch_for_a_mark_and_a_quiz_is_not_an_assignment(reads):
    result = reads(
        caliper("GradeEvent", "Graded", attempt(), generated={"scoreGiven": 1, "maxScore": 20}),
        caliper("AssessmentEvent", "Submitted", attempt("quiz")),
    )
    assert [mark.unconfirmed for mark in result.of("mark")] == [True]
    assert [work.assessment for work in result.of("submission")] == ["quiz-40"]


def test_open_edx_instructors_are_staff_and_the_learners_they_act_on_are_not(reads):
    result = reads(
        tracked("edx.instructor.report.downloaded", user_id=9),
        tracked(f"/courses/{RUN}/instructor", user=4),
        tracked(f"/courses/{RUN}/courseware/meet/instructor", user=5),
        tracked("edx.course.enrollment.activated", user=4, user_id=4),
    )
    assert {(each.student, each.unconfirmed) for each in result.of("staff")} == {
        *(("3", False), ("4", True))
    }
    assert [each.role for each in result.of("enrolment")] == ["unknown"]
    assert [each.student for each in result.of("activity")] == ["5"]


def test_progress_in_an_open_edx_scorm_package_is_a_click(reads):
    handler = f"/courses/{RUN}/xblock/block-v1:Uni+GEO+2025+type@scorm+block@7/handler"
    result = reads(tracked(f"{handler}/scorm_set_value"), tracked(f"{handler}/scorm_get_value"))
    assert result.briefs == [f"activity 3 {RUN} content"]
