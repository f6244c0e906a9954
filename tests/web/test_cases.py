"""A tutor's work on cases, through the pages."""

import re
from urllib.parse import parse_qs, urlsplit

import pytest
from markupsafe import Markup
from sqlalchemy import update

from earlybell.store.schema.core import standings
from tests.campus import on
from tests.web.school import (
    ADMIN,
    ART,
    ART_ONLY,
    ART_TUTOR,
    BIO,
    BIO_ONLY,
    BIO_TUTOR,
    BOTH,
    MENTOR,
    NAMES,
    NOW,
    Served,
)

DAY = 86_400


def rows(visitor, part="cases", **query):
    section = visitor.text("/inbox", **query).split(f'id="{part}"')[1].split("</section>")[0]
    return re.findall(r'href="/student\?id=([^"]+)"', section)


def act(served, visitor, action, student=BIO_ONLY, courses=(BIO,), **fields):
    chosen = [served.case(course, student).id for course in courses]
    return visitor.submit("/student/steps", student=student, case=chosen, action=action, **fields)


def set_standing(served, student, **values):
    with served.database.writing() as connection:
        connection.execute(update(standings).where(standings.c.student == student).values(**values))


def test_a_person_is_one_row_and_those_not_yet_contacted_come_first_by_risk(served):
    for student, risk in (ART_ONLY, 0.99), (BOTH, 0.9), (BIO_ONLY, 0.8):
        set_standing(served, student, risk=risk)
    admin = served.signed_in(ADMIN)
    assert rows(admin) == [ART_ONLY, BOTH, BIO_ONLY]
    assert "3 students may be worth a conversation" in admin.words("/inbox")
    assert admin.words("/inbox").count("of the class") >= 4  # Each case's reasons.
    act(served, admin, "contacted", ART_ONLY, [ART])
    act(served, admin, "contacted", BOTH, [ART])
    assert rows(admin) == [BOTH, BIO_ONLY, ART_ONLY]


def test_a_snoozed_case_comes_back_on_its_day(served):
    tutor = served.signed_in(BIO_TUTOR)
    act(served, tutor, "snooze", until=on(19))
    assert (rows(tutor), rows(tutor, tray="snoozed")) == ([BOTH], [BIO_ONLY])
    served.now += DAY
    assert rows(served.signed_in(BIO_TUTOR)) == [BOTH]
    served.now += DAY
    assert BIO_ONLY in rows(served.signed_in(BIO_TUTOR))


def test_a_case_can_be_assigned_and_woken(served):
    admin, tutor = served.signed_in(ADMIN), served.signed_in(BIO_TUTOR)
    act(served, admin, "assign", assignee=BIO_TUTOR)
    act(served, admin, "snooze", until=on(30))
    assert (rows(tutor, tray="mine"), rows(tutor)) == ([BIO_ONLY], [BOTH])
    act(served, admin, "wake")
    assert (rows(tutor, tray="mine"), rows(admin, tray="mine")) == ([BIO_ONLY], [])
    assert "Assigned to Dr Bio" in admin.words("/inbox")
    act(served, admin, "assign", assignee="")
    assert rows(tutor, tray="mine") == []


@pytest.mark.parametrize("ending", ["resolved", "wrongly flagged", "not applicable"])
def test_a_closed_case_leaves_the_inbox_and_the_watch_list(served, ending):
    tutor = served.signed_in(BIO_TUTOR)
    act(served, tutor, ending, note="We spoke.")
    assert served.case(BIO, BIO_ONLY).closed_because.startswith(ending)
    assert BIO_ONLY not in rows(tutor) + rows(tutor, "watch")
    assert f"Closed as {ending}" in tutor.words("/student", id=BIO_ONLY)
    assert "is closed" in act(served, tutor, "resolved").text
    assert "Watch list" not in tutor.words("/student", id=BIO_ONLY)
    with served.database.writing() as connection:
        connection.execute(update(standings).values(as_of=standings.c.as_of + 16))
    assert rows(tutor, "watch") == [BIO_ONLY] * (ending == "resolved")


def test_bad_steps_are_explained_and_change_nothing(served):
    admin = served.signed_in(ADMIN)
    before = admin.words("/student", id=BOTH)
    for action, fields, why in (
        ("note", {"note": " "}, "empty"),
        ("resolved", {"note": "x" * 4001}, "4,000 characters"),
        ("snooze", {"until": on(17)}, "next 180 days"),
        ("snooze", {"until": ""}, "next 180 days"),
        ("snooze", {"until": "soon"}, "next 180 days"),
        (
            "assign",
            {"assignee": ART_TUTOR, "courses": [BIO]},
            "does not tutor this student in Biology",
        ),
        ("expel", {}, "action"),
        ("note", {"courses": []}, "Tick at least one"),
    ):
        answer = act(served, admin, action, BOTH, **{"courses": [ART, BIO]} | fields)
        assert answer.status_code in (400, 422) and why in answer.text, why
    assert admin.words("/student", id=BOTH) == before


def test_one_contact_about_two_courses_is_one_line_of_one_history(served):
    mentor = served.signed_in(MENTOR)
    act(served, mentor, "contacted", BOTH, [ART, BIO], note="Rang them.")
    assert mentor.words("/student", id=BOTH).count("Rang them.") == 1
    assert "Rang them." in served.signed_in(BIO_TUTOR).words("/student", id=BOTH)


def test_a_talk_before_any_alert_can_be_written_down(served):
    tutor, step = served.signed_in(BIO_TUTOR), {"student": "b03", "course": BIO}
    tutor.submit("/student/steps", **step, action="contacted", note="Met in the lab.")
    assert "Met in the lab." in tutor.words("/student", id="b03")
    assert tutor.submit("/student/steps", **step, action="resolved").status_code == 400
    outsider = served.signed_in(ART_TUTOR)
    assert outsider.submit("/student/steps", **step, action="contacted").status_code == 404


def test_the_draft_is_addressed_to_the_student_and_passes_no_verdict(served):
    page = served.signed_in(MENTOR).text("/student", id=BOTH)
    mail = urlsplit(Markup(re.search(r'href="(mailto:[^"]+)"', page)[1]).unescape())
    (body,) = parse_qs(mail.query)["body"]
    assert mail.path == f"{BOTH}@example.org"
    assert all(text in body for text in (NAMES[BOTH], "Biology", "Drawing", "Dr Mentor"))
    assert not re.search("risk|alert|fail|model|flag", body)


def test_follow_up_times_the_first_contact_only(served):
    for days in 20, 25:
        served.now = NOW + 60 + days * DAY
        act(served, served.signed_in(BIO_TUTOR), "contacted")
    act(served, served.signed_in(BIO_TUTOR), "wrongly flagged", BOTH)
    report = served.signed_in(BIO_TUTOR).words("/follow-up")
    assert "Cases 2 Contacted 1 50% Median time to first contact 20 days" in report
    assert "Still open 1 (100%) 0 (0%)" in report and "Wrongly flagged 0 (0%) 1 (100%)" in report
    assert "does not show what contact achieves" in report


def test_cases_close_themselves_and_say_why(school):
    school.send(school.event("withdrawal", ART_ONLY, hour=1, course=ART))
    late = school.event("submission", BIO_ONLY, hour=1, assessment="Essay")
    school.send(late, school.event("mark", BIO_ONLY, hour=1, assessment="Essay", score=0.8))
    school.students = school.classes[BIO]
    for _ in range(14):
        keen = [
            school.event("activity", BIO_ONLY, hour=1, channel=channel, count=9)
            for channel in ("content", "forum", "quiz")
        ]
        school.send(*keen)
        school.study(days=1, absent=[BOTH])
    with Served(school.database, now=school.now).running() as served:
        admin = served.signed_in(ADMIN)
        assert rows(admin) == [BOTH]
        assert "Closed itself: the student withdrew" in admin.words("/student", id=ART_ONLY)
        assert "Closed itself: the student recovered" in admin.words("/student", id=BIO_ONLY)


def test_history_follows_a_student_to_a_new_id(school):
    with Served(school.database).running() as served:
        act(served, served.signed_in(BIO_TUTOR), "note", note="Under the old id.")
        school.send(school.event("alias", hour=1, name="new-id", ids=[BIO_ONLY]))
        page = served.signed_in(BIO_TUTOR).words("/student", id="new-id")
    assert "Under the old id." in page and "Alert raised" in page and "Day by day" in page
