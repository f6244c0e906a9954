"""The set-up pages."""

import json
import re

import pytest
from fastapi.routing import iter_route_contexts

from earlybell.intake.terms import latest_runs
from earlybell.store.intake.sources import source_with
from earlybell.store.schema.core import rejections, standings
from earlybell.store.schema.site import viewings
from tests.outreach.receivers import Receiver
from tests.web.school import ADMIN, PASSWORD
from tests.web.uploading import ADA, days_ago, field_in, institution, words_in

ROSTER = """course,student,name,email,department,group
LAW,s1,Una One,one@uni.example,Law,A
LAW,s2,Tom Two,two@uni.example,Law,B
ART,s3,Thea Three,three@uni.example,Arts,
"""
CLICKS = "course,student,time\n" + "".join(
    f"{place},{days_ago(3)}\n" for place in ("LAW,s1", "LAW,s2", "ART,s3")
)


@pytest.fixture
def site(tmp_path):
    with institution(tmp_path / "data") as running:
        yield running


@pytest.fixture
def admin(site):
    site.ingest(roster=ROSTER, clicks=CLICKS)
    return site.signed_in(ADMIN)


def test_every_set_up_route_is_for_administrators_alone(site, admin):
    nobody, tutor = site.nobody(), site.signed_in(ADA)
    for route in iter_route_contexts(site.app.routes):
        if route.path.startswith("/setup"):
            for method in route.methods:
                ask = "get" if method == "GET" else "submit"
                assert getattr(nobody, ask)(route.path).headers["location"].startswith("/login")
                assert getattr(tutor, ask)(route.path).status_code == 403, route.path
                assert getattr(admin, ask)(route.path).status_code < 500, route.path
    for section in site.app.state.setup_sections:
        assert f'aria-current="page">{section.label}<' in admin.text(section.path)
    assert "/setup" not in tutor.text("/inbox")


def test_the_checklist_follows_what_has_been_done(site):
    admin = site.signed_in(ADMIN)
    assert "To do Bring in a course" in admin.words("/setup")
    site.ingest(clicks=CLICKS)
    words = admin.words("/setup")
    assert "Done Bring in a course" in words and "Lacking them: 2 courses" in words
    assert "Courses ART, LAW: no dates" in admin.words("/setup/status")


def test_a_sources_token_is_shown_once_and_ends_when_it_is_revoked(site):
    admin = site.signed_in(ADMIN)
    form = {
        "name": "moodle",
        "course": "LAW",
        "stamp": field_in(admin.text("/setup/sources"), "stamp"),
    }
    assert admin.submit("/setup/sources", **form, allow="alias").status_code == 400
    token, again = (
        field_in(admin.submit("/setup/sources", **form).text, "new-token") for _ in "12"
    )
    assert token == again and token not in admin.text("/setup/sources/one", name="moodle")

    def source():
        with site.database.reading() as connection:
            return source_with(connection, token)

    assert source().courses == ["LAW"]
    admin.submit("/setup/sources/one", name="moodle", action="save", allow="roles")
    assert (source().courses, source().rights) == ([], ["roles"])
    admin.submit("/setup/sources/one", name="moodle", action="revoke")
    assert source() is None


def test_a_new_tutor_is_invited_given_access_and_disabled(site, admin):
    login, tutor = "new@example.org", site.nobody()
    link = field_in(admin.submit("/setup/accounts", login=login, name="New").text, "invitation")
    assert tutor.submit("/welcome", key=link.partition("=")[2], password=PASSWORD).is_redirect

    def seen():
        return set(re.findall("Una|Tom|Thea", tutor.words("/students")))

    def act(path="one", **fields):
        return admin.submit(f"/setup/accounts/{path}", login=login, **fields)

    assert "Unknown: course LAV" in words_in(act("grant", course="LAV")) and seen() == set()
    act("grant", course="LAW", group="B")
    assert seen() == {"Tom"}
    act("grant", department="Arts", tutee="one@uni.example")
    assert seen() == {"Una", "Tom", "Thea"}
    act(action="withdraw", unit="department Arts")
    act(action="withdraw", student="s1")
    assert seen() == {"Tom"}
    assert admin.submit("/setup/accounts", login=login, admin="yes").status_code == 400
    act(action="disable")
    assert tutor.get("/students").is_redirect


@pytest.mark.parametrize("action", ["save", "disable"])
def test_the_last_administrator_stays(site, action):
    admin = site.signed_in(ADMIN)
    assert (
        "no administrator" in admin.submit("/setup/accounts/one", login=ADMIN, action=action).text
    )
    assert admin.get("/setup").status_code == 200


def test_teams_are_made_and_staffed(site):
    admin = site.signed_in(ADMIN)
    admin.submit("/setup/teams", team="Wellbeing")
    admin.submit("/setup/teams", team="Wellbeing", action="member", login=ADA)
    assert "Cases can be referred to Wellbeing" in admin.words("/setup")
    admin.submit("/setup/teams", team="Wellbeing", leaver=ADA)
    assert "Optional Add support teams" in admin.words("/setup")


def test_the_checklist_reads_only_a_few_courses(site, admin, monkeypatch):
    monkeypatch.setattr("earlybell.web.setup.terms.MOST_READ", 1)
    assert "Lacking them: at least 1 course." in admin.words("/setup")
    admin.submit("/setup/terms/dates", course="ART", start="2020-01-06")
    assert "Lacking them: 1 course." in admin.words("/setup")
    admin.submit("/setup/terms/dates", course="LAW", start="2020-01-06")
    assert "Every course has its dates." in admin.words("/setup")


def test_a_large_campus_keeps_its_courses_state_but_not_past_a_change_of_dates(site, admin):
    site.ingest(roster="course,student\nART,s1\nLAW,s2")
    for kept in site.site.course_checks, site.site.latest_runs:
        kept._rows_a_second, kept._clock = 1, lambda: 0
    assert "Courses ART, LAW: no dates" in admin.words("/setup/status")
    assert "2020" not in admin.words("/setup/terms")
    site.ingest(dates="course,start\nART,2020-01-06")
    assert "Courses ART, LAW: no dates" in admin.words("/setup/status")
    saved = admin.submit("/setup/terms/dates", undated="yes", start="2020-02-03")
    page = admin.words(saved.headers["location"])
    assert "ART 6 Jan 2020" in page and "LAW 3 Feb 2020" in page
    site.site.course_checks._clock = lambda: 3
    assert "no dates" not in admin.words("/setup/status")


def test_dates_and_breaks_reach_courses_wherever_their_dates_came_from(site, admin):
    site.ingest(
        dates=f"id,type,time,course,start,end\nd,course,{days_ago(9)},ART,2020-01-06,2020-06-01"
    )

    def runs():
        found = latest_runs(site.site.archive(), site.site.days, ["ART", "LAW"]).items()
        return {course: (run.end - run.start, len(run.breaks)) for course, run in found}

    def set_dates(**fields):
        return admin.submit("/setup/terms/dates", **fields).status_code

    assert set_dates(undated="yes", start="2020-01-06", end="2020-01-01") == 400
    assert set_dates(undated="yes", start="2020-01-06", end="2020-02-05") == 303
    assert runs() == {"LAW": (30, 0), "ART": (147, 0)}
    admin.submit("/setup/terms/breaks", **{"from": "2020-01-20", "to": "2020-01-24"})
    assert set_dates(course="ART", start="2020-01-06", end="2020-01-26") == 303
    assert runs() == {"LAW": (30, 1), "ART": (20, 1)}
    admin.submit("/setup/terms/breaks", remove="2020-01-20")
    assert set_dates(course="ART", start="2020-09-01") == 400, "it would begin a new run"
    assert runs() == {"LAW": (30, 0), "ART": (20, 0)}


def test_rejected_input_is_mended_or_discarded(site, admin):
    site.ingest(more=CLICKS + "LAW,s1,<b>never</b>\nLAW,s2,someday\n")
    first, second = (id_ for (id_,) in sorted(site.rows(rejections.c.id)))
    assert "&lt;b&gt;never" in admin.text("/setup/rejected")
    assert "It still fails" in admin.submit("/setup/rejected/one", id=first, text="{}").text
    event = {"id": "x", "type": "activity", "time": days_ago(2), "course": "ART", "student": "s3"}
    assert admin.submit("/setup/rejected/one", id=first, text=json.dumps(event)).is_redirect
    assert admin.submit("/setup/rejected", action="discard").status_code == 400
    assert site.rows(rejections.c.id) == {(second,)}
    admin.submit("/setup/rejected", action="discard", id=second)
    site.work()
    assert site.rows(rejections) == set()
    assert ("s3", 2) in site.rows(standings.c.student, standings.c.activity)


def test_a_student_is_found_exported_and_erased(site, admin):
    assert 'value="s1"' in admin.submit("/setup/privacy", student="una").text
    held = admin.submit("/setup/privacy/export", student="one@uni.example").json()
    assert [course["course"] for course in held["courses"]] == ["LAW"]
    page = admin.submit("/setup/privacy/export", student="s1", **{"as": "page"})
    assert "student.html" in page.headers["content-disposition"] and "one@uni.example" in page.text
    assert (ADMIN, "export-student") in site.rows(viewings.c.tutor, viewings.c.what)
    assert admin.submit("/setup/privacy/erase", student="s1", word="").status_code == 400
    assert len(site.rows(standings)) == 3
    assert admin.submit("/setup/privacy/erase", student="s1", word="erase").is_redirect
    assert site.rows(standings.c.student) == {("s2",), ("s3",)}


def test_a_test_message_is_sent_once(tmp_path):
    with (
        Receiver() as receiver,
        institution(tmp_path, webhooks={"crm": receiver.webhook}) as site,
    ):
        admin = site.signed_in(ADMIN)
        form = {
            "destination": "webhook:crm",
            "stamp": field_in(admin.text("/setup/delivery"), "stamp"),
        }
        for _ in range(2):
            assert "was accepted by webhook:crm" in admin.submit("/setup/delivery", **form).text
        assert len(receiver.taken) == 1
