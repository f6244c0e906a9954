"""Every one of the platforms' own files gives the right events, or a reason to skip it.

Each table has a line for a pattern of file names: its events, and after "!" its reasons to skip.
"""

import json
import re
from collections import Counter

import pytest

from earlybell.errors import EarlybellError
from earlybell.producers.parsing.ids import person_id
from tests.intake.samples import read, save

MOODLE = """
.*(loggedin|loggedout).*                                    ! logins
core__badge_viewed.*|core__course_(viewed|resources).*      activity 1 2 navigation
core__course_completed.*                                    outcome 1 2
core__course_(completion_updated|module_created|section|updated).*  staff 1 2 ! by staff
core__questions_imported.*|.*locked|mod_book__chapter_created       staff 1 2 ! by staff
core__course_module_completion.*|.*becameoverdue            ! automatic records
core__.*message_sent.*                                      activity 1 2 forum
core__message_viewed.*                                      activity 2 2 forum
core__search.*|.*all_courses                                ! outside any course
core__user_enrolment_created.*                              enrolment 2 2
core__user_enrolment_deleted.*                              withdrawal 2 2
core__.*|tool_.*|totara.*                                   ! administration
mod_assign__assignment_submitted.*          activity 1 2 assignment; submission 1 2 1
mod_(assign|workshop).*                                     activity 1 2 assignment
.*recording_viewed                                          activity 1 2 video
.*(recording_|meeting_created|meeting_ended|all_responses|survey__report).*  ! administration
mod_(bigbluebuttonbn|facetoface).*                          activity 1 2 session
mod_(forum|chat|wiki).*                                     activity 1 2 forum
mod_lesson__essay_assessed                                  ! grading
mod_(quiz|choice|feedback|survey|questionnaire).*           activity 1 2 quiz
mod_(book|data|folder|glossary|imscp|lesson|lti|page|resource|scorm|url).*  activity 1 2 content
core_h5p.*                                                  activity 1 2 content
"""
QUIZ = "activity 1 2 quiz; submission 1 2 1; mark 1 2 1 0.50"
MOODLE_FEED = f"""
.*user_resumed_course                                       enrolment 2 2
.*user_suspended_course                                     withdrawal 2 2
.*assignment_graded.*                                       staff 1 2; mark 2 2 1 0.50
.*question_manually_graded                                  staff 1 2 ! grading without a score
.*take_attendance.*                                         staff 1 2; activity 2 2 session
.*attempt_reviewed.*                                        ! not the student's own doing
mod_quiz__attempt_submitted__(no_questions|unknown_qtype)   {QUIZ}
mod_quiz__attempt_submitted.*                               {QUIZ} ! single questions
.*textarea_anon                                             ! by guests or nobody; single questions
mod_feedback__response_submitted__(multi|num|text).*        activity 1 2 quiz ! single questions
.*lesson_ended              activity 1 2 content; submission 1 2 1; mark 1 2 1 0.75
.*scoreraw_submitted.*      activity 1 2 content; submission 1 2 1; mark 1 2 1 1.00
{MOODLE}"""
MOODLE_ROWS = f"""
.*scoreraw_submitted.*                                      activity 1 2 content; submission 1 2 1
.*assignment_graded.*|.*question_manually_graded            ! grading without a score
.*take_attendance.*                                         ! administration
mod_quiz__attempt_submitted.*                               activity 1 2 quiz; submission 1 2 1
{MOODLE}"""

# Ids are shortened: U is the learner, C the course, and a block keeps its last four characters.
EDX = """
.*enrollment.activated.*                                    enrolment U C
.*enrollment.deactivated                                    withdrawal U C
edx.(course.grade|grades.course).*                          ! running course grades
edx.completion.*                                            ! automatic records
edx.forum.*                                                 activity U C forum
edx.grades.problem.submitted                                submission U C 1e66; mark U C 1e66 0.00
edx.grades.problem.submitted.weighted.*                     submission U C 1e66
edx.grades.subsection.grade_calculated                      mark U C 854a 1.00
edx.grades.subsection.*possible_0                           ! grading without a score
edx.special_exam.*submitted                                 activity U C quiz; submission U C 155e
.*link_clicked.required.*                                   ! outside any course
edx.ui.*                                                    activity U C navigation
.*(video|transcript).*                                      activity U C video
.*max_grade_0                                               activity U C quiz; submission U C 1e66
.*list_answers              activity U C quiz; submission U C 4bf4; mark U C 4bf4 0.50{parts}
.*questions,correct.        activity U C quiz; submission U C 4bf4; mark U C 4bf4 1.00{parts}
.*questions,incorrect.      activity U C quiz; submission U C 4bf4; mark U C 4bf4 0.00{parts}
.*partial_correct.          activity U C quiz; submission U C 4bf4; mark U C 4bf4 0.67{parts}
problem_check.server.*      activity U C quiz; submission U C 1e66; mark U C 1e66 0.00
problem_check.*|showanswer|edx.(problem|special_exam).*     activity U C quiz
"""
NO_COURSE = "! outside any course (--course names one)"
EDX_FEED = f"""
.*mode_changed                                              enrolment U C
problem_check.browser..required.*                           {NO_COURSE}
{EDX.format(parts=" ! single questions")}"""
EDX_TRACKING = f"""
.*mode_changed                                              ! administration
.*anonymous_user.                                           ! by guests or nobody
problem_check.browser..required.*                           ! outside any course
{EDX.format(parts="")}"""
EDX_CALIPER = f"""
.*(link_clicked|browser.).required.*                        {NO_COURSE}
problem_check.server.                                       mark U C 1e66 0.00
problem_check.browser.legacy                                activity U C quiz; submission U C 4842
problem_check.browser.|edx.grades.problem.submitted         activity U C quiz; submission U C 1e66
{EDX.format(parts="")}"""
CALIPER = f"""
.*Entity.*                                                  ! descriptions of things
.*EventBatch    activity 554433 C navigation; activity 554433 C content; activity 554433 C content
.*MixedBatch    activity 554433 C quiz; activity 554433 C quiz; \
    submission 554433 C C/assess/1?ver=v1p0; mark 554433 C C/assess/1?ver=v1p0 0.67 \
    ! descriptions of things
.*(ContextArray|Basic).*                                    {NO_COURSE}
.*(Thinned|NavigatedTo)                                     activity 554433 C navigation
.*AssessmentSubmitted               activity 554433 C quiz; submission 554433 C C/assess/1
.*(EventSingle|Assessment.*)                                activity 554433 C quiz
.*(ToolUse|Annotation|View).*                               activity 554433 C content
.*Activated                                                 ! administration
.*Replied                                                   activity 778899 C forum
.*(Forum|Message|Thread).*                                  activity 554433 C forum
.*Graded                                                    mark 554433 C C/assess/1 0.67
.*GradedItem                                                ! single questions
.*Video                                                     activity 554433 C video
.*Session.*                                                 ! logins
"""
CANVAS = """
.*no_role                       ! by people with no role in the course
.*no_user                       ! by guests or nobody
.*course_assignments            activity 1 144 navigation
.*group                         ! outside any course
discussion_entry_created        activity 98765 565 forum
enrollment_updated              enrolment 20064 565
grade_change                    staff 987 565; mark 48 565 355 1.00
logged_in                       ! logins
quiz_submitted                  activity 987123 100123 quiz; submission 987123 100123 quiz-2223333
submission_created              ! submissions that wait for their assignment's course
"""
SPECIFICATION = f"""
.*(commented|planned|confirmed)     ! about a person or another statement
.*(attempted|experienced)           {NO_COURSE}
.*created                           ! unknown: xapi created
.*voided                            !
"""
TABLES = {
    "xapi-moodle": MOODLE_FEED,
    "moodle-logstore-rows": MOODLE_ROWS,
    "xapi-openedx": EDX_FEED,
    "openedx-tracking": EDX_TRACKING,
    "caliper-openedx": EDX_CALIPER,
    "caliper-1.1": CALIPER,
    "canvas-live-events": CANVAS,
    "xapi-spec": SPECIFICATION,
}


def expected(table, name):
    for line in filter(None, table.splitlines()):
        pattern, _, result = line.partition(" ")
        if re.fullmatch(pattern, name):
            sides = (side.split(";") for side in result.partition("!")[::2])
            events, reasons = ([each.strip() for each in side if each.strip()] for side in sides)
            return events, set(reasons)
    raise AssertionError(f"nothing is expected of {name}")


def shortened(text, path):
    """Only the file's own learner and course are shortened, so that a wrong one shows."""
    if "openedx" not in path.parent.name:
        return text.replace("https://example.edu/terms/201601/courses/7/sections/1", "C")
    written = path.read_text()
    learner = "32e08e30-f8ae-4ce2-94a8-c2bfe38a70cb"
    if path.parent.name == "openedx-tracking":
        event = json.loads(written)
        details, context = event.get("data"), event["context"]
        is_named = path.name.startswith(("edx.grades", "edx.course"))
        person = details if is_named else context
        learner = str(person.get("user_id") or person.get("username"))
    kind, student, course, *rest = text.split()
    is_own = re.search(rf'("course_id": ?"|/course/){re.escape(course)}"', written)
    rest = [word[-4:] if "block@" in word else word for word in rest]
    return " ".join(
        [kind, "U" if student == learner else student, "C" if is_own else course, *rest]
    )


@pytest.mark.parametrize("folder", TABLES)
def test_each_json_file_gives_its_events_or_its_reason(folder, shared, tmp_path):
    defaults = json.loads((shared / "formats/xapi-moodle-defaults/statement.json").read_text())
    paths = [path for path in (shared / "formats" / folder).iterdir() if path.stem != "common"]
    found, wanted = {}, {}
    for path in paths:
        source = path
        if folder == "xapi-moodle":
            statements = json.loads(path.read_text())
            for each in statements:
                each |= defaults | {"context": defaults["context"] | each["context"]}
            source = save(tmp_path, "merged.json", statements)
        result = read(source)
        assert not result.rejections, path.name
        found[path.stem] = [shortened(each, path) for each in result.briefs], set(result.skipped)
        wanted[path.stem] = expected(TABLES[folder], path.stem)
    assert len(paths) >= 8
    assert {name: own for name, own in found.items() if own != wanted[name]} == {}


@pytest.mark.parametrize(
    "name", ["moodle-logstore-rows/common.json", "xapi-moodle-defaults/statement.json"]
)
def test_a_fragment_of_a_fixture_is_kept_aside(name, shared):
    result = read(shared / "formats" / name)
    assert (result.events, len(result.rejections)) == ([], 1)


def test_the_specifications_void_names_its_target(shared):
    voids = read(shared / "formats/xapi-spec/L285_voided.json").of("void")
    assert voids[0].target == "e05aa883-acaf-40ad-bf54-02c8ce485fb0"


def test_tracking_logs_account_for_every_line(shared):
    for path in (shared / "formats/openedx-tracking-log").iterdir():
        lines = [json.loads(line) for line in path.read_text().splitlines() if line[:1] == "{"]
        result = read(path)
        used = result.of("activity") + result.of("enrolment") + result.of("withdrawal")
        assert len(used) + result.skipped.total() == len(lines), path.name
        assert not result.rejections and not any("unknown" in why for why in result.skipped)
        for channel, kinds in ("video", r"\w+_(video|transcript)"), ("forum", r"edx\.forum\..*"):
            wanted = Counter(
                f"activity {line['context']['user_id']} {line['context']['course_id']} {channel}"
                for line in lines
                if re.fullmatch(kinds, line.get("event_type", ""))
            )
            assert wanted <= Counter(result.briefs), path.name
        checks = [
            line["event"]["grade"] / line["event"]["max_grade"]
            for line in lines
            if (line.get("event_type"), line.get("event_source")) == ("problem_check", "server")
        ]
        assert [mark.score for mark in result.of("mark")] == checks
        enrolled = [
            str(line["event"]["user_id"])
            for line in lines
            if line.get("event_type") == "edx.course.enrollment.activated"
        ]
        assert [event.student for event in result.of("enrolment")] == enrolled


def test_moodles_log_report(shared):
    result = read(shared / "formats/moodle-log-report/example_platform_logs.csv")
    channels = "navigation", "assignment", "assignment", "content"
    assert result.briefs == [f"activity 287 36 {channel}" for channel in channels]
    assert {event.time.isoformat() for event in result.events} == {"2023-01-23T11:56:00+00:00"}
    assert result.skipped.total() == 16


def test_the_list_of_event_names_is_not_a_log(shared):
    with pytest.raises(EarlybellError, match="not a format that earlybell reads"):
        read(shared / "formats/moodle-log-report/event_names_7_languages.csv")


def test_moodles_gradebook(shared):
    path = shared / "formats/moodle-gradebook/import_test_sample.csv"
    result = read(path, courses=("BIO",), pass_mark=60, out_of=100)
    anne, bobby = person_id("student7@mail.com"), person_id("student5@mail.com")
    work = "Assignment: Assignment for grape group"
    assert result.briefs == [
        *(f"enrolment {anne} BIO", f"mark {anne} BIO {work} 0.56", f"total {anne} BIO"),
        *(f"outcome {anne} BIO 0.56", f"enrolment {bobby} BIO", f"mark {bobby} BIO {work} 0.75"),
        *(f"total {bobby} BIO", f"outcome {bobby} BIO 0.75"),
    ]
    assert [outcome.passed for outcome in result.of("outcome")] == [False, True]
    with pytest.raises(EarlybellError, match="Give --course"):
        read(path)


def test_canvass_ragged_gradebooks_list_their_students_and_no_marks(shared):
    for path in (shared / "formats/canvas-gradebook").iterdir():
        result = read(path, courses=("BIO",))
        assert result.briefs == [f"enrolment {student} BIO" for student in "6451372"]


@pytest.mark.parametrize("version", ["edfi-1.0", "edfi-1.1"])
def test_oneroster(version, shared):
    result = read(shared / "formats/oneroster" / version)
    english, algebra = "25590100101Trad120ENG112011", "25590100102Trad220ALG112011"
    dates = {(each.course, str(each.start), str(each.end)) for each in result.of("course")}
    assert dates == {(course, "2020-08-17", "2021-05-28") for course in (english, algebra)}
    assert {(each.student, each.course) for each in result.of("staff")} == {
        ("207268", english),
        ("207270", algebra),
    }
    enrolments = {(each.student, each.course): each for each in result.of("enrolment")}
    assert len(enrolments) == len(result.of("enrolment")) == 10
    assert enrolments["604863", english].attributes == {"gender": "female"}
    assert not result.of("withdrawal") and not result.rejections
