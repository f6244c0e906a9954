"""One step for many students, and a draft for each."""

import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy import select, update

from earlybell.errors import FieldError
from earlybell.outreach.draft import checked, draft_message
from earlybell.store.cases.enrolments import Enrolment
from earlybell.store.cases.message_templates import Template
from earlybell.store.schema.people import people
from earlybell.store.schema.site import steps
from tests.campus import on
from tests.web.school import ADMIN, ART_ONLY, BIO, BIO_ONLY, BIO_TUTOR, BOTH, NAMES, PASSWORD
from tests.web.test_cases import DAY, act
from tests.web.test_forms import send

WORK = {
    "name": "Work",
    "subject": "{courses}",
    "body": "{name}: no work yet.",
    "only_for": "missed_work",
}


@pytest.fixture
def store_kind():
    return "sqlite"


def taken(served):
    with served.database.reading() as connection:
        return sorted(map(tuple, connection.execute(select(steps.c.student, steps.c.course))))


def merged(visitor, students, **query):
    text = visitor.text("/many.csv", student=students, **query).removeprefix("\ufeff")
    return {row["student"]: row for row in csv.DictReader(io.StringIO(text))}


def test_a_contact_is_noted_once_for_each_ticked_student_that_the_tutor_sees(served):
    tutor, back = served.signed_in(BIO_TUTOR), f"/course?id={BIO}&order=name"
    page = tutor.text("/many", action="contacted", student=[BOTH, ART_ONLY, "b03", BOTH], back=back)
    assert NAMES[ART_ONLY] not in page and "Drawing" not in page
    for _ in range(2):
        answer = send(tutor, page, "/many/steps", note="Wrote to all")
        assert str(answer.url).endswith(f"{back}&done=contacted-2-0")
    assert taken(served) == [("b03", BIO), (BOTH, BIO)]
    assert "2 students marked as contacted." in answer.text


def test_an_assignment_or_a_snooze_says_whom_it_left_out(served):
    admin, everyone = served.signed_in(ADMIN), [*NAMES, "b03"]
    page = admin.text("/many", action="assign", student=everyone, back="//elsewhere.invalid")
    assert "Dr Bio (2 of 4 cases)" in page
    answer = send(admin, page, "/many/steps", assignee=BIO_TUTOR)
    assert (
        answer.url.path == "/inbox" and "2 students assigned. Left as they were: 2" in answer.text
    )
    page = admin.text("/many", action="snooze", student=everyone, course=BIO)
    refused = send(admin, page, "/many/steps", until=on(0), note="On a trip")
    assert 'id="error-until"' in refused.text and "On a trip</textarea>" in refused.text
    send(admin, refused.text, "/many/steps", until=on(20))
    assert taken(served) == [(BIO_ONLY, BIO)] * 2 + [(BOTH, BIO)] * 2
    assert "Tick some students first" in admin.get("/many", follow_redirects=True).text
    assert admin.submit("/many/steps", student=BOTH, action="resolved").status_code == 400
    assert admin.get("/many", params={"student": ["x"] * 201}).status_code == 400


def test_the_form_for_many_outlasts_the_sign_in(served):
    tutor = served.signed_in(BIO_TUTOR)
    page = tutor.text("/many", action="contacted", student=[BOTH, BIO_ONLY])
    tutor.cookies.clear()
    asked = send(tutor, page, "/many/steps")
    send(tutor, asked.text, "/login", login=BIO_TUTOR, password=PASSWORD)
    assert taken(served) == [(BIO_ONLY, BIO), (BOTH, BIO)]


def test_a_template_makes_a_draft_only_for_those_of_whom_it_is_true_now(served):
    admin, tutor = served.signed_in(ADMIN), served.signed_in(BIO_TUTOR)
    form = admin.text("/setup/templates")
    refused = send(admin, form, "/setup/templates", **WORK | {"body": "Dear {forename}"})
    assert "{forename} cannot be filled in" in refused.text and "Dear {forename}<" in refused.text
    assert "The template is saved" in send(admin, form, "/setup/templates", **WORK).text
    assert "has that name" in send(admin, form, "/setup/templates", **WORK | {"name": "work"}).text
    with served.database.writing() as connection:
        connection.execute(update(people).filter_by(student=BIO_ONLY).values(name="=Bea"))
        connection.execute(people.insert().values(student="b03", email="b03@example.org"))
    everyone = [BOTH, BIO_ONLY, "b03", "b04"]
    rows = merged(tutor, everyone, template="Work")
    assert [(row["subject"], row["body"]) for row in rows.values()] == [
        ("Biology", f"{NAMES[BOTH]}: no work yet."),
        ("Biology", "'=Bea: no work yet."),
    ]
    assert merged(admin, [BOTH], template="Work")[BOTH]["subject"] == "Biology and Drawing"
    assert tutor.words("/many", student=everyone, template="Work").count("No draft") == 2
    assert merged(tutor, everyone)["b03"]["body"].startswith("Hello,\n\nHow are things going?")
    assert "no e-mail address is on record: 1 student" in tutor.words("/many", student=everyone)
    act(served, tutor, "wrongly flagged")
    assert [*merged(tutor, everyone, template="Work")] == [BOTH]
    assert "Mail-merge file" in admin.words("/access-log", student=BOTH)
    served.now += 10 * DAY  # With no word from the course.
    assert merged(served.signed_in(BIO_TUTOR), everyone, template="Work") == {}
    admin = served.signed_in(ADMIN)
    send(admin, admin.text("/setup/templates", name="Work"), "/setup/templates", action="remove")
    assert admin.get("/many", params={"student": BOTH, "template": "Work"}).status_code == 400


@given(
    st.lists(st.sampled_from(["{", "}", "name", "{name}", "{tutor}", " ", "\n", "x"])).map("".join)
)
def test_a_template_that_can_be_saved_can_be_filled_in_and_a_name_stays_text(text):
    try:
        template = checked(Template("Any", text, text))
    except FieldError:
        return
    known = {"name": "{tutor}\nB", "title": "Biology", "enrolled": True, "as_of": 1}
    own = Enrolment(**dict.fromkeys(Enrolment._fields) | known)
    draft = draft_message([own], "Dr T", 1, template)
    assert "\n" not in draft.subject
    assert draft.body.count("{") == draft.body.count("{tutor}") == text.count("{name}")


def test_a_draft_names_courses_again_only_when_they_change():
    def enrolment(title, reasons):
        known = {"title": title, "enrolled": True, "as_of": 1, "status": "alert"}
        return Enrolment(**dict.fromkeys(Enrolment._fields) | known | {"stored_reasons": reasons})

    own = [
        enrolment("Art", '{"stopped": "", "missed_classes": "", "missed_work": ""}'),
        enrolment("Law", '{"missed_work": ""}'),
    ]
    assert draft_message(own, "Dr T", 1, Template("Any", "Hello", "{noticed}")).body == (
        "I haven't seen you in Art for a little while. I have missed you in class. "
        "I don't seem to have all of your work for Art and Law."
    )
