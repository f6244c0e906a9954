"""Voids, aliases, staff, overlapping feeds and erasure."""

import pytest

from earlybell.store.state.blobs import unpack
from earlybell.store.state.identities import alias_names, read_forgotten
from tests.campus import COURSE, Campus, at, on
from tests.privacy.traces import traces


@pytest.fixture(params=[1, 4], ids=["one partition", "four"])
def campus(place, request):
    campus = Campus(place, partitions=request.param)
    campus.wait(hours=13)
    return campus


def activity(campus):
    return {row["student"]: row["activity"] for row in campus.standings()}


def test_a_void_takes_back_its_target_whether_it_comes_before_or_after(campus):
    early, late, kept = (campus.event("activity", "s1", count=count) for count in (10, 100, 1))
    campus.send(campus.event("void", target=early["id"]), early, late, kept)
    assert activity(campus) == {"s1": 101}
    campus.lose_feed(days=1)
    campus.restart()
    campus.send(campus.event("void", target=late["id"]))
    campus.restart()
    campus.send(early, late, campus.event("activity", "s1", hour=1))
    assert activity(campus) == {"s1": 2}


def test_a_voided_mark_is_no_longer_held_against_the_student(campus):
    campus.open_course(size=10).study(days=3)
    before = campus.standing("s03")["risk"]
    campus.send(mark := campus.event("mark", "s03", hour=1, assessment="Essay", score=0.05))
    assert campus.standing("s03")["risk"] > before + 0.02
    campus.send(campus.event("void", target=mark["id"]))
    assert campus.standing("s03")["risk"] == pytest.approx(before, abs=1e-5)


def test_a_late_alias_joins_a_persons_ids_and_can_be_undone(campus):
    campus.send(campus.event("activity", "login", count=3), campus.event("activity", "s1", count=4))
    campus.lose_feed(days=1)
    campus.send(campus.event("alias", name="s1", ids=["login", "other"]))
    assert activity(campus) == {"s1": 7}
    campus.restart()
    campus.send(
        campus.event("activity", "other", hour=1), campus.event("activity", "login", hour=1)
    )
    assert activity(campus) == {"s1": 9}
    campus.send(campus.event("alias", hour=13, name="login", ids=[]))
    assert activity(campus) == {"s1": 5, "login": 4}


def test_an_alias_reaches_a_course_that_has_left_memory(campus):
    events = [
        campus.event("course", start=on(0), end=on(1)),
        campus.event("activity", "login", count=3),
    ]
    campus.backfill(events, through=5)
    campus.restart()
    campus.send(campus.event("alias", name="s1", ids=["login"]))
    assert activity(campus) == {"s1": 3}


@pytest.mark.parametrize("end, is_restarted", [(90, False), (90, True), (1, True)])
def test_an_alias_that_came_before_the_clicks_can_be_undone(campus, end, is_restarted):
    campus.send(campus.event("alias", hour=1, name="s1", ids=["login"]))
    events = [
        campus.event("course", start=on(0), end=on(end)),
        campus.event("activity", "login", count=3),
        campus.event("activity", "s1", count=4),
    ]
    campus.backfill(events, through=5)
    assert activity(campus) == {"s1": 7}
    if is_restarted:
        campus.restart()
    campus.send(campus.event("alias", hour=2, name="login", ids=[]))
    assert activity(campus) == {"s1": 4, "login": 3}


def test_an_alias_closes_the_case_of_a_student_who_seemed_never_to_start(campus):
    campus.open_course()
    campus.students[7] = "login"
    campus.study(days=13)
    assert campus.alerted() == ["s07"]
    campus.send(campus.event("alias", name="s07", ids=["login"]))
    assert [alert["status"] for alert in campus.alerts()] == ["closed"]


def test_a_late_alias_joins_two_courses_without_counting_anything_twice(campus, tmp_path):
    campus.students = ["s1", "s2"]
    events = [click for day in range(5) for click in campus.clicks(day, feed="log")] + [
        campus.event("course", start=on(0), end=on(50)),
        campus.event("enrolment", "s3", attributes={"credits": 60, "gender": "F"}),
        campus.event("assessment", assessment="Essay", due=at(2).isoformat(), weight=3),
        campus.event("assessment", "s3", assessment="Essay", exempt=True),
        campus.event("submission", "s1", 1, assessment="Essay"),
        campus.event("mark", "s1", 3, assessment="Essay", score=0.3),
        campus.event("leave", "s2", 4, end=on(9)),
        campus.event("withdrawal", "s4", 3),
        campus.event("outcome", "s4", 3, passed=False),
        campus.event("staff", "teacher"),
    ]
    whole = Campus(tmp_path / "whole")
    whole.backfill(events, through=4)
    campus.backfill([event | {"course": "42"} for event in events], through=4)
    campus.send(campus.event("alias", of="course", name=COURSE, ids=["42"]))
    campus.send(*events, *(event | {"course": "42"} for event in events), source="file")
    assert campus.scores() == pytest.approx(whole.scores(), abs=1e-6)
    assert (activity(campus), campus.checkpoints.course_names()) == (activity(whole), [COURSE])


@pytest.mark.parametrize("of, name, old", [("student", "S7", "s07"), ("course", "Biology", COURSE)])
def test_a_case_stays_open_and_is_not_doubled_when_ids_are_joined(campus, of, name, old):
    campus.open_course().study(days=14, absent=["s07"])
    (before,) = campus.alerts()
    campus.send(campus.event("alias", of=of, name=name, ids=[old]))
    campus.restart()
    campus.study(days=3, absent=["s07"])
    assert campus.alerts() == [before | {of: name}]
    assert len(campus.outbox()) == 1
    campus.send(campus.event("withdrawal", "s07", hour=1))
    assert campus.alerts()[0]["closed_because"] == "the student withdrew"


def test_a_course_joined_just_after_a_restart_does_not_come_back(campus):
    campus.send(campus.event("activity", "s1"))
    campus.restart()
    campus.send(campus.event("alias", of="course", name="Biology", ids=[COURSE]))
    campus.send(campus.event("activity", "s1"))
    assert [(row["course"], row["activity"]) for row in campus.standings()] == [("Biology", 2)]


def test_staff_are_not_students_however_late_the_roster_says_so(campus):
    campus.send(campus.event("activity", "teacher"), campus.event("activity", "s1"))
    campus.lose_feed(days=2)
    campus.send(
        campus.event("staff", "teacher", hour=1), campus.event("activity", "teacher", hour=1)
    )
    assert activity(campus) == {"s1": 1}


def test_of_feeds_that_overlap_the_fullest_counts(campus):
    campus.send(
        campus.event("activity", "s1", count=3, feed="xapi"),
        campus.event("activity", "s1", count=100),
    )
    campus.send(
        campus.event("activity", "7", count=5, feed="report"),
        campus.event("activity", "s2", feed="report"),
    )
    campus.send(campus.event("alias", name="s1", ids=["7"]))
    assert activity(campus) == {"s1": 105, "s2": 1}
    campus.restart()
    campus.send(campus.event("activity", "s1", count=3, feed="xapi"))
    assert activity(campus) == {"s1": 106, "s2": 1}


def test_a_forgotten_person_is_erased_under_every_id_and_stays_so(campus):
    campus.open_course(size=10)
    campus.students.append("ghost-login")
    enrolment = campus.event("enrolment", "ghost", attributes={"note": "ghostly"})
    alias = campus.event("alias", name="ghost", ids=["ghost-login"])
    campus.send(enrolment, alias)
    campus.study(days=4)
    campus.study(days=15, absent=["ghost-login"])
    assert campus.outbox() == ["ghost"]
    others = {student: count for student, count in activity(campus).items() if student != "ghost"}
    with campus.database.reading() as connection:
        forget = campus.event("forget", hashes=[read_forgotten(connection).hash("ghost")])
    campus.send(forget)
    campus.restart()
    campus.send(
        enrolment,
        alias,
        campus.event("activity", "ghost-login", hour=1),
        campus.event("enrolment", "s01", -5),
    )

    assert (activity(campus), campus.alerts(), campus.outbox()) == (others, [], [])
    assert {student for _, _, student in campus.scores()} == set(others)
    assert "ghost" not in repr(
        [unpack(blob, object) for blob in campus.checkpoints.course(COURSE).facts]
    )
    with campus.database.reading() as connection:
        assert alias_names(connection) == {}
    assert campus.database.scrub()
    assert not traces(campus.database.place, ["ghost"])


def test_clearing_a_course_leaves_nothing_of_it(campus):
    campus.open_course().study(days=13, absent=["s07"])
    campus.send(campus.event("clear"), campus.event("activity", "s01", hour=1))
    assert (activity(campus), campus.alerts(), campus.outbox(), campus.scores()) == (
        {"s01": 1},
        [],
        [],
        {},
    )
