"""What the student, course and campus pages show."""

import csv
import io
import re

from sqlalchemy import select, update

from earlybell.days import Days
from earlybell.store.cases import listings
from earlybell.store.cases.enrolments import ClassRisks, find_enrolments
from earlybell.store.engine.database import put
from earlybell.store.people.scope import OPERATOR
from earlybell.store.schema.core import standings
from earlybell.store.schema.people import course_titles, people
from earlybell.store.state.checkpoints import Checkpoints
from earlybell.web.classroom import Classroom
from earlybell.web.rendering import link
from tests.campus import START, at
from tests.web.school import ADMIN, ART, BIO, BIO_ONLY, BIO_TUTOR, BOTH, NOW, Served

HOSTILE = "=cmd()<script>alert(1)</script>\r\n\"'><img src=x>"


def exported(visitor, **query):
    text = visitor.get("/course.csv", params={"id": BIO} | query).content.decode("utf-8-sig")
    return list(csv.DictReader(io.StringIO(text)))


def classroom(database):
    return Classroom(BIO, Days("UTC"), Checkpoints(database), NOW)


def test_the_heatmap_holds_the_real_counts_and_marks_the_silence(database):
    heatmap = classroom(database).heatmap(BIO_ONLY)
    with database.reading() as connection:
        (own,) = find_enrolments(connection, OPERATOR, standings.c.student == BIO_ONLY)
    content = heatmap.rows["content"]
    assert heatmap.days == list(range(START.toordinal(), START.toordinal() + 17))
    assert sum(cell.times for cell in content) == own.activity > 0
    assert [day for day, cell in enumerate(heatmap.rows["missed"]) if cell.times] == [8]
    assert all(cell.evidence for cell in content[-7:])
    regular = classroom(database).heatmap("b07")
    assert not any(cell.evidence for cell in regular.rows["content"])


def test_risk_over_time_is_each_close(school):
    scores = school.scores()
    assert [(each.day, each.risk) for each in classroom(school.database).risk_over_time(BOTH)] == [
        (START.toordinal() + day, scores[BIO, day, BOTH]) for day in range(17)
    ]


def test_work_is_shown_against_the_class(served):
    tutor = served.signed_in(BIO_TUTOR)
    assert "Essay Due 9 Sep Handed in, 9 Sep 96% of the class has handed in 60% 72%" in tutor.words(
        "/student", id="b00"
    )
    silent = tutor.words("/student", id=BOTH)
    assert "Not handed in 96%" in silent and "Project Due 1 Oct Not due yet" in silent


def test_activity_is_set_against_the_same_weekday(school):
    school.send(*(school.event("activity", each, hour=1, count=2) for each in ("b01", "b02")))
    room = classroom(school.database)
    school.students = school.classes[BIO]
    usual = len(school.clicks(10, absent=[BOTH, BIO_ONLY]))
    assert (room.activity[-1].active, room.activity[-1].usual, room.clicks_today) == (2, usual, 4)
    assert room.activity[0].usual is None


def test_those_who_handed_in_or_have_their_own_date_owe_nothing(school):
    project = {"assessment": "Project", "hour": 1}
    school.send(
        school.event("submission", "b00", **project),
        school.event("assessment", "b01", due=at(40).isoformat(), **project),
        school.event("assessment", "b02", exempt=True, **project),
        school.event("withdrawal", "b03", hour=1),
    )
    last, coming = classroom(school.database).markbook.deadlines()
    assert (last.assessment, set(last.owing)) == ("Essay", {BOTH, BIO_ONLY})
    assert (coming.assessment, coming.handed_in) == ("Project", 1)
    assert set(school.classes[BIO]) - set(coming.owing) == {"b00", "b01", "b02", "b03"}


def test_the_list_is_searched_filtered_paged_and_exported(served):
    def listed(**query):
        table = (
            tutor.text("/course", id=BIO, **query).split('id="list-rows"')[1].split("</table>")[0]
        )
        return re.findall(r'href="/student\?id=([^&]+)', table)

    tutor = served.signed_in(BIO_TUTOR)
    assert listed() + listed(at=2) == [row["student"] for row in exported(tutor)]
    assert len(exported(tutor)) == 50
    assert listed(q="twocourse éMILE") == [BOTH]
    assert set(listed(status="alert")) == set(listed(owing="Essay")) == {BOTH, BIO_ONLY}
    assert [row["student"] for row in exported(tutor, q="bea")] == [BIO_ONLY]
    assert "Nothing matches" in tutor.text("/course", id=BIO, q="%")


def test_ranks_agree_with_the_command_lines(database):
    with database.reading() as connection:
        ranks = {row["student"]: row["rank"] for row in listings.students(connection, [BIO])}
        risks = ClassRisks(connection, BIO)
        own = connection.execute(select(standings).where(standings.c.course == BIO))
        assert {row.student: risks.rank(row.risk) for row in own} == ranks


def test_a_probability_is_shown_only_once_the_model_is_the_schools_own(served):
    def shown():
        row = next(row for row in exported(tutor) if row["student"] == BOTH)
        pages = tutor.words("/student", id=BOTH), tutor.words("/course", id=BIO)
        return row["risk"], "About 87 in 100" in pages[0], "87%" in pages[1]

    tutor, own = served.signed_in(BIO_TUTOR), update(standings).where(standings.c.student == BOTH)
    with served.database.writing() as connection:
        connection.execute(own.values(risk=0.87))
    assert shown() == ("", False, False)
    with served.database.writing() as connection:
        connection.execute(own.values(model="local-1234"))
    assert shown() == ("0.87", True, True)


def test_hostile_text_stays_text_in_every_page_and_the_csv(school):
    school.send(
        school.event("enrolment", HOSTILE, hour=1),
        school.event("mark", BOTH, hour=1, assessment=HOSTILE, score=0.1),
    )
    with school.database.writing() as connection:
        put(connection, people, [(BOTH, HOSTILE, f"x@example.org?bcc=y@example.org{HOSTILE}")])
        put(connection, course_titles, [(BIO, HOSTILE)])
    with Served(school.database).running() as served:
        admin, case = served.signed_in(ADMIN), served.case(BIO, BOTH).id
        admin.submit("/student/steps", student=BOTH, case=case, action="note", note=HOSTILE)
        admin.submit("/account/tokens", label=HOSTILE)
        for path in (
            *("/inbox", "/campus", "/account", link("/follow-up", course=BIO)),
            *(link("/student", id=BOTH), link("/student", id=HOSTILE)),
            *(link("/course", id=BIO), link("/course", id=BIO, q=HOSTILE, owing=HOSTILE)),
            link("/access-log", student=HOSTILE),
        ):
            page = admin.text(path)
            assert "&lt;script&gt;alert(1)" in page, path
            assert "<script>alert" not in page and "<img" not in page, path
        assert "?bcc=" not in re.search(r'mailto:[^"]+', admin.text("/student", id=BOTH))[0]
        rows = exported(admin)
    assert len(rows) == 51
    cells = [cell for row in rows for cell in row.values() if "cmd()" in cell[:9]]
    assert len(cells) == 2 and all(cell.startswith("'=cmd()<script>") for cell in cells)


def test_courses_with_little_data_still_have_pages(school):
    school.send(
        school.event("enrolment", "e1", hour=1, course="roster only"),
        school.event("mark", "m1", 3, course="marks only", assessment="Test", score=0.5),
        school.event("activity", "c1", hour=1, course="first click"),
        school.event("withdrawal", "w1", hour=1, course="all gone"),
        school.event("course", hour=1, course="not begun", start="2026-01-05"),
        school.event("enrolment", "f1", hour=1, course="not begun"),
        school.event("course", hour=1, course="dates only", start="2025-09-01"),
        source="file",
    )
    with Served(school.database).running() as served:
        admin = served.signed_in(ADMIN)
        for course in school.checkpoints.course_names():
            assert ("As of" in admin.words("/course", id=course)) == (course not in (ART, BIO))
        for student in "e1", "m1", "c1", "w1", "f1":
            assert "No open case" in admin.words("/student", id=student)
        assert "Add the platform's log" in admin.text("/course", id="marks only")
        assert "all gone 0" in admin.words("/campus")


def test_the_campus_counts_each_course(served):
    page = served.signed_in(ADMIN).words("/campus")
    assert "Courses 2 Enrolments 100 Open cases 4 Not yet contacted 4" in page
    assert "Biology BIO101 50 96% 2 high, 1 raised 2 2 17 Sep" in page
    assert "Biology" not in served.signed_in(ADMIN).words("/campus", q="draw")
