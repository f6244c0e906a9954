"""A wrong join of courses can be undone."""

from contextlib import closing

import pytest
from sqlalchemy import select

from earlybell.errors import EarlybellError
from earlybell.store.cases.casework import Action, Step, act_on_cases
from earlybell.store.people.scope import OPERATOR
from earlybell.store.schema.site import steps
from earlybell.upkeep.unjoining import unjoin
from tests.campus import Campus, at, on
from tests.intake.school import School

CLASSES = {
    "BIO": [*(f"bio-{n}" for n in range(10)), "both"],
    "LAW": [*(f"law-{n}" for n in range(10)), "both"],
}
SILENT = "bio-0", "law-0"


def teach(campus, days):
    for day in days:
        campus.now = at(day + 1, 2).timestamp()
        for name, campus.students in CLASSES.items():
            clicks = campus.clicks(day, SILENT, course=name)
            if day == 0:
                campus.publish(
                    [campus.event("course", day=-5, start=on(0), end=on(90), course=name)]
                )
                campus.publish(
                    [campus.event("enrolment", s, -5, course=name) for s in CLASSES[name]]
                )
            campus.publish([click | {"id": f"{name} {day} {click['student']}"} for click in clicks])
        campus.send(
            *(campus.event("close", course=n, through=on(day)) for n in CLASSES), source="clock"
        )


def results(campus):
    standings = sorted((r["course"], r["student"], r["activity"]) for r in campus.standings())
    cases = sorted((each["course"], each["student"], each["status"]) for each in campus.alerts())
    return standings, cases, sorted(campus.outbox())


@pytest.mark.parametrize("partitions", [1, 3])
def test_each_course_gets_back_its_events_cases_and_notes(place, tmp_path, partitions):
    never, campus = Campus(tmp_path / "never"), Campus(place, partitions=partitions)
    teach(never, range(18))
    teach(campus, range(14))
    campus.send(campus.event("alias", day=14, of="course", name="BIO", ids=["LAW"]))
    teach(campus, range(14, 16))
    assert campus.checkpoints.course_names() == ["BIO"]
    (case,) = (each["id"] for each in campus.alerts() if each["student"] == "law-0")
    with campus.database.writing() as connection:
        act_on_cases(connection, OPERATOR, [case], Step(Action.NOTE, "Rang"), campus.now, 0)
    campus.restart()
    campus.send(campus.event("alias", day=16, of="course", name="LAW", ids=[]))
    teach(campus, range(16, 18))

    assert results(campus) == results(never) and len(results(never)[1]) == 2
    assert {key[2] for key in campus.scores() if key[0] == "BIO"} == {*CLASSES["BIO"]}
    risks = [
        {(row["course"], row["student"]): row["risk"] for row in each.standings()}
        for each in (campus, never)
    ]
    assert risks[0] == pytest.approx(risks[1], abs=0.01)
    with campus.database.reading() as connection:
        assert connection.scalars(select(steps.c.course)).all() == ["LAW"]


def test_a_course_that_was_only_a_new_name_goes_when_its_id_is_parted(campus):
    campus.wait(hours=13)
    campus.send(campus.event("alias", of="course", name="BIO", ids=["LAW"]))
    campus.send(campus.event("activity", "s1", course="LAW"))
    campus.send(campus.event("alias", hour=13, of="course", name="LAW", ids=[]))
    assert campus.checkpoints.course_names() == ["LAW"]
    assert results(campus)[0] == [("LAW", "s1", 1)]


def test_a_join_that_a_file_made_is_undone_for_what_files_brought_since(tmp_path):
    with closing(School(tmp_path)) as school:
        school.workspace.process_journal = school.catch_up
        rows = [f"{name},{student}" for name, own in CLASSES.items() for student in own[:-1]]
        roster = school.save("roster.csv", "course,student", *rows)
        clicks = school.save("clicks.csv", "course,student,time", "LAW,law-1,2025-09-02T10:00:00Z")
        school.ingest(school.save("ids.csv", "course,other_course_ids", "BIO,LAW"), roster, clicks)
        assert {row["course"] for row in school.standings()} == {"BIO"}

        assert unjoin(school.workspace, "LAW") == ("BIO", True, [])
        right = sorted((*row.split(","), int(row == "LAW,law-1")) for row in rows)
        assert results(school)[0] == right
        school.ingest(roster, clicks, full_roster=True)
        assert results(school)[0] == right and len(school.enrolled()) == len(rows)
        with pytest.raises(EarlybellError, match="joined to no other"):
            unjoin(school.workspace, "LAW")


@pytest.mark.parametrize("partitions", [1, 3])
def test_a_join_that_is_undone_before_any_worker_reads_it_keeps_the_open_cases(
    tmp_path, partitions
):
    never, campus = Campus(tmp_path / "never"), Campus(tmp_path / "joined", partitions)
    assert len({*map(campus.log.partition_of, CLASSES)}) == min(partitions, 2)
    teach(never, range(18))
    teach(campus, range(14))
    campus.publish([campus.event("alias", day=13, of="course", name="BIO", ids=["LAW"])])
    campus.publish([campus.event("alias", day=14, of="course", name="LAW", ids=[])])
    campus.process()
    teach(campus, range(14, 18))
    assert results(campus) == results(never)


@pytest.mark.parametrize("partitions", [1, 3])
def test_a_case_that_the_join_closed_as_a_double_is_open_again(place, partitions, monkeypatch):
    monkeypatch.setitem(globals(), "SILENT", ["both"])
    campus = Campus(place, partitions=partitions)
    teach(campus, range(14))
    before = results(campus)[1:]
    assert before[0] == [("BIO", "both", "open"), ("LAW", "both", "open")]
    campus.send(campus.event("alias", day=14, of="course", name="BIO", ids=["LAW"]))
    assert [each[2] for each in results(campus)[1]] == ["closed", "open"]
    campus.send(campus.event("alias", day=15, of="course", name="LAW", ids=[]))
    teach(campus, range(14, 17))
    assert results(campus)[1:] == before
