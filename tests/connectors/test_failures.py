"""Short answers, errors, throttling and the schedule."""

import threading
from contextlib import closing

import pytest

from earlybell.errors import EarlybellError
from earlybell.intake.connectors.managing import request_sync
from earlybell.intake.connectors.schedule import sync_due
from earlybell.producers.connectors import http
from earlybell.producers.connectors.moodle.api import NEEDED, RIGHTS
from tests.connectors import canvas as in_canvas
from tests.connectors.connected import Connected
from tests.connectors.made_up import TEACHER, usual_course
from tests.connectors.moodle import GRADEBOOK, ROSTER, Form, Moodle, failure
from tests.connectors.stand_in import Answer
from tests.intake.sight import sees


def answering(name, answer):
    return lambda what, fields: answer if what == name else None


def test_no_short_or_failed_answer_of_moodles_changes_anything(school, moodle):
    school.connect(moodle).sync()
    before = school.standings(), sees(school, f"u{TEACHER}@example.edu")

    def shortened(what, fields):
        return what == ROSTER and Answer(moodle.core_enrol_get_enrolled_users(Form(fields))[2:-1])

    for interfere, words in (
        (shortened, "lacks some who are still enrolled"),
        (answering(ROSTER, Answer([])), "lacks some who are still enrolled"),
        (answering(ROSTER, failure("nopermissions", "Sorry")), f"refused {ROSTER}: Sorry"),
        (answering(ROSTER, Answer(b'[{"id": 101, "fulln')), "is not JSON"),
        (answering(ROSTER, Answer([{"id": None}])), "not as expected"),
        (answering(GRADEBOOK, Answer(b"", 504)), "HTTP 504"),
        (
            answering(
                "mod_assign_get_submissions",
                Answer({"assignments": [], "warnings": [{"warningcode": "1"}]}),
            ),
            "for lack of rights",
        ),
    ):
        moodle.interfere = interfere
        assert words in school.sync(hours_later=24).failed["7"]
    moodle.interfere, moodle.lacking = answering("", None), {"moodle/site:accessallgroups"}
    assert "lacks moodle/site:accessallgroups" in school.sync(hours_later=24).failed["7"]
    assert (school.standings(), sees(school, f"u{TEACHER}@example.edu")) == before
    assert any(
        "course 7" in each and "accessallgroups" in each for each in school.status().findings
    )
    moodle.lacking = set()
    assert not school.sync(hours_later=1).failed
    assert not [each for each in school.status().findings if "accessallgroups" in each]


def test_canvas_withdraws_only_those_whom_it_says_have_gone(school, canvas):
    school.connect(canvas).sync()
    before = school.enrolled()
    canvas.interfere = answering(in_canvas.ROSTER, Answer([]))
    school.sync(hours_later=1)
    canvas.interfere = answering(in_canvas.SUBMISSIONS, Answer({"status": "unauthorized"}, 401))
    assert "may not read it" in school.sync(hours_later=1).failed["7"]
    assert school.enrolled() == before


def test_throttling_is_waited_out(school, canvas, waits):
    answers = [
        Answer(b"", 429, [("Retry-After", "17")]),
        Answer(b"403 Forbidden (Rate Limit Exceeded)", 403),
        Answer({"id": 1}, headers=[("X-Rate-Limit-Remaining", "12.5")]),
    ]
    canvas.interfere = lambda what, fields: answers.pop(0) if answers else None
    assert school.connect(canvas).sync().read == 1
    assert waits == [17, 2, 2]


def test_a_sync_goes_on_from_where_it_failed_and_passes_a_broken_course(school):
    with Moodle(*(usual_course(n, range(10 * n, 10 * n + 3)) for n in range(11, 19))) as site:

        def outage(what, fields):
            return Answer(b"", 503) if site.asked.count(GRADEBOOK) > 3 else None

        site.interfere = outage
        with pytest.raises(EarlybellError, match="HTTP 503"):
            school.connect(site).sync()
        assert len(school.enrolled()) == 9 and "HTTP 503" in school.connector().problem

        def broken(what, fields):
            return failure("dmlreadexception") if "18" in Form(fields).list("courseids") else None

        site.interfere = broken
        report = school.sync(hours_later=0.2)
        assert (report.read, list(report.failed)) == (4, ["18"])
        assert len(school.enrolled()) == 21 and school.connector().problem is None


def test_an_answer_past_the_limit_is_refused(school, moodle, monkeypatch):
    monkeypatch.setattr(http, "MOST_BYTES", 100_000)
    moodle.interfere = answering(GRADEBOOK, Answer(b" " * 200_000))
    assert "larger than 100,000 bytes" in school.connect(moodle).sync().failed["7"]


def test_pages_that_go_round_in_a_circle_are_refused(school, canvas):
    link = f'<{canvas.address}/api/v1/{in_canvas.ROSTER}?page=2>; rel="next"'
    canvas.interfere = answering(in_canvas.ROSTER, Answer([], headers=[("Link", link)]))
    assert "do not come to an end" in school.connect(canvas).sync().failed["7"]


def test_the_test_names_each_missing_function_and_right(school, moodle):
    found = school.connect(moodle).check()
    assert (found.faults, found.gaps) == ([], [])
    assert found.verdict == "Connected to Made-up College, Moodle 4.3. Courses to read: 1."
    moodle.lacking = {RIGHTS[0], RIGHTS[-1]}
    moodle.functions.remove("core_course_get_categories")
    found = school.check()
    assert found.faults == [f"The token's user lacks {RIGHTS[n]}, in course 7." for n in (0, -1)]
    assert "core_course_get_categories, so courses have no department" in found.gaps[0]
    moodle.functions -= set(NEEDED[-2:])
    assert school.check().faults == [f"The service lacks the function {n}." for n in NEEDED[-2:]]
    moodle.interfere = lambda what, fields: Answer(b"<html>Down for maintenance</html>")
    assert "is not JSON" in school.check().faults[0]


def test_the_test_names_canvass_missing_permissions_and_a_bad_token(school, site):
    school.connect(site)
    site.lacking = {"view_all_grades", "moodle/grade:viewall"}
    assert "all" in school.check().faults[0] and school.sync().failed
    site.token = "another"
    assert "this token" in school.check().faults[0]


def test_the_schedule_syncs_when_due_or_asked_and_one_process_at_a_time(tmp_path, place, moodle):
    with closing(Connected(tmp_path, place)) as school:
        stop = threading.Event()

        def syncs(minutes_later):
            school.now, moodle.asked = school.now + 60 * minutes_later, []
            sync_due(school.workspace, stop, lambda: school.now)
            return bool(moodle.asked)

        school.connect(moodle)
        with school.database.exclusively("connector-lms"):
            assert not syncs(0)
        moodle.interfere = lambda what, fields: what == ROSTER and stop.set()
        assert syncs(0) and school.connector().is_syncing  # As when its process is stopped.
        stop.clear()
        moodle.interfere = answering("", None)
        assert [syncs(0), syncs(59), syncs(2)] == [True, False, True]
        with school.database.writing() as connection:
            request_sync(connection, "lms", "everything")
        assert syncs(0) and GRADEBOOK in moodle.asked
        moodle.token = "another"
        assert [syncs(61), syncs(9), syncs(2)] == [True, False, True]
