"""What tutors have decided and done holds, and shows."""

import re
from contextlib import closing

from sqlalchemy import delete, select, update

from earlybell.store.cases.bands import read_bands, record_floor
from earlybell.store.engine.database import Database
from earlybell.store.people.accounts import withdraw
from earlybell.store.schema.core import cases, standings
from earlybell.store.schema.site import handling
from earlybell.store.tidying import tidy
from tests.campus import on
from tests.web.school import (
    ADMIN,
    ART,
    ART_TUTOR,
    BIO,
    BIO_ONLY,
    BIO_TUTOR,
    BOTH,
    NAMES,
    NOW,
    Served,
)
from tests.web.test_cases import act, rows


def test_a_closed_case_can_be_reopened_by_those_who_see_it(served):
    tutor = served.signed_in(BIO_TUTOR)
    assert act(served, tutor, "reopen").status_code == 400
    act(served, tutor, "wrongly flagged")
    assert "Reopen Biology" in tutor.words("/student", id=BIO_ONLY)
    assert "Closed as wrongly flagged on" in tutor.words("/course", id=BIO)
    assert act(served, served.signed_in(ART_TUTOR), "reopen").status_code == 404
    act(served, tutor, "reopen")
    assert BIO_ONLY in rows(tutor) and "Reopened" in tutor.words("/student", id=BIO_ONLY)


def test_a_dismissal_holds_on_the_watch_list_until_the_agents_let_the_case_go(served):
    tutor = served.signed_in(BIO_TUTOR)
    act(served, tutor, "wrongly flagged")
    with served.database.writing() as connection:
        connection.execute(update(standings).values(as_of=standings.c.as_of + 60))
    assert rows(tutor, "watch") == []
    with served.database.writing() as connection:
        connection.execute(update(handling).values(lapsed=served.now))
    assert rows(tutor, "watch") == [BIO_ONLY]
    assert "Closed as wrongly flagged on" in tutor.words("/inbox")


def test_a_reopened_case_gets_no_twin_and_a_dismissed_one_lapses(school):
    with Served(school.database).running() as served:
        tutor = served.signed_in(BIO_TUTOR)
        dismissed = served.case(BIO, BOTH).id
        act(served, tutor, "resolved")
        act(served, tutor, "not applicable", BOTH)
        school.students = school.classes[BIO]
        school.study(days=2, absent=NAMES)
        act(served, tutor, "reopen")
    school.send(school.event("withdrawal", BOTH, hour=1))
    school.study(days=16, absent=NAMES)
    with school.database.reading() as connection:
        own = select(cases.c.closed_because).where(cases.c.student == BIO_ONLY)
        assert connection.scalars(own.order_by(cases.c.day)).all() == [None]
        assert connection.scalar(select(handling.c.lapsed).where(handling.c.alert == dismissed))


def test_everyone_offered_can_be_assigned_and_a_former_tutor_is_not_kept(served):
    admin = served.signed_in(ADMIN)
    assert "Dr Art (Drawing only)" in admin.words("/student", id=BOTH)
    assert act(served, admin, "assign", BOTH, [ART, BIO], assignee=ART_TUTOR).is_redirect
    assert admin.words("/inbox").count("Assigned to Dr Art") == 1
    with served.database.writing() as connection:
        withdraw(connection, ART_TUTOR, [ART], [])
    assert "Assigned to Dr" not in admin.words("/inbox")


def test_a_contact_before_any_alert_is_counted_and_shown_on_the_alert(school):
    with Served(school.database).running() as served:
        step = {"student": "b03", "course": BIO, "action": "contacted"}
        served.signed_in(BIO_TUTOR).submit("/student/steps", **step)
        school.students = school.classes[BIO]
        school.study(days=16, absent=[*NAMES, "b03"])
        served.now = school.now
        tutor = served.signed_in(BIO_TUTOR)
        assert "1 contact with students who had no open case" in tutor.words("/follow-up")
        assert re.search(r"b03 .* Contacted 1\d days ago, before this alert", tutor.words("/inbox"))


def test_a_first_contact_is_timed_from_when_the_alert_could_be_seen(served):
    assert served.case(BIO, BIO_ONLY).time < NOW - 86_400
    served.now = NOW + 3 * 3600 + 60
    tutor = served.signed_in(BIO_TUTOR)
    act(served, tutor, "contacted")
    assert "Median time to first contact 3 hours" in tutor.words("/follow-up")


def test_a_name_and_address_follow_a_student_to_new_ids_and_back(school):
    with Served(school.database).running() as served:
        tutor = served.signed_in(BIO_TUTOR)
        for hour, old, new in (1, BIO_ONLY, "second"), (1.5, "second", "third"):
            school.send(school.event("alias", hour=hour, name=new, ids=[old]))
            page = tutor.words("/student", id=new)
            assert f"{NAMES[BIO_ONLY]} {new} {BIO_ONLY}@example.org" in page
            assert NAMES[BIO_ONLY] in tutor.words("/inbox")
            assert "Students 1 " in tutor.words("/course", id=BIO, q="bea")


def test_the_access_log_finds_exactly_who_saw_a_student_by_name_or_address(served):
    served.signed_in(BIO_TUTOR).get("/course.csv", params={"id": BIO, "q": "bea"})
    admin = served.signed_in(ADMIN)
    for wanted in BIO_ONLY, "biologist, BEA", f"{BIO_ONLY}@Example.org":
        assert BIO_TUTOR in admin.words("/access-log", student=wanted)
    for wanted in BOTH, "Émile", "nobody at all", ",":
        assert "Nothing matches" in admin.words("/access-log", student=wanted)


def test_a_page_beyond_the_last_leads_to_the_last(served):
    admin = served.signed_in(ADMIN)
    assert admin.get(f"/course?id={BIO}&at=9").headers["location"] == f"/course?id={BIO}&at=2"
    assert admin.get("/campus?at=9").headers["location"] == "/campus?at=1"
    assert admin.get("/inbox?watch_at=9").headers["location"] == "/inbox?watch_at=1"


def test_clicks_in_a_break_are_drawn_on_their_own_date(school):
    pause = [{"start": on(17), "end": on(19)}]
    school.send(school.event("course", hour=1, start=on(0), end=on(97), breaks=pause))
    school.wait(hours=24)
    school.send(school.event("activity", BIO_ONLY, hour=1, channel="forum", count=7))
    school.wait(hours=48)
    with Served(school.database, now=school.now).running() as served:
        drawn = served.site.classroom(BIO).heatmap(BIO_ONLY)
        assert "A break" in served.signed_in(BIO_TUTOR).words("/student", id=BIO_ONLY)
    assert [cell.times for cell in drawn.rows["forum"][16:]] == [0, 0, 7, 0]
    assert drawn.paused == dict.fromkeys(drawn.days[17:], "a break")


def test_what_is_not_known_of_a_student_is_said(served):
    with served.database.writing() as connection:
        future = update(standings).values(last_active=served.site.today + 3)
        connection.execute(future.where(standings.c.student == "b03"))
    page = served.signed_in(BIO_TUTOR).words("/student", id="b03")
    assert "No e-mail address is on record" in page
    assert "dated in the future" in page and "Last active" not in page


def test_an_ingest_records_its_floor(earlybell):
    earlybell.settings["alert_floor"] = 0.3
    earlybell("ingest", earlybell.write("roster.csv", ["course,student", "BIO,s1"]))
    with closing(Database(earlybell.data)) as database, database.reading() as connection:
        assert read_bands(connection).raised == 0.3


def test_bands_follow_the_floor_that_the_agents_ran_with(served, earlybell):
    with served.database.writing() as connection:
        record_floor(connection, 0.3)
        connection.execute(update(standings).values(risk=0.29))
        for student, risk in ("b01", 0.35), ("b02", 0.62), ("b03", 1):
            connection.execute(update(standings).filter_by(student=student).values(risk=risk))
    bands = {row["student"]: row["band"] for row in earlybell.rows("students")}
    assert [bands[each] for each in ("b00", "b01", "b02")] == ["low", "raised", "high"]
    tutor = served.signed_in(BIO_TUTOR)
    assert "Raised risk" in tutor.words("/student", id="b01")
    assert "47 low. 1 raised. 2 high." in tutor.text("/course", id=BIO)
    assert "2 high, 1 raised" in tutor.words("/campus")


def test_a_hashed_address_is_never_shown_as_a_name(school):
    hashed = "0123456789abcdef0123456789abcdef01234567"
    school.send(school.event("enrolment", hashed, hour=1))
    with Served(school.database).running() as served:
        tutor = served.signed_in(BIO_TUTOR)
        for page in tutor.words("/student", id=hashed), tutor.words("/course", id=BIO, q="0123"):
            assert "Unnamed student 234567" in page and hashed not in page


def test_nothing_is_kept_of_the_handling_of_a_case_that_is_gone(served):
    with served.database.writing() as connection:
        connection.execute(delete(cases).where(cases.c.course == ART))
        tidy(connection, served.now)
        assert {*connection.scalars(select(handling.c.alert))} == {
            *connection.scalars(select(cases.c.id))
        }
