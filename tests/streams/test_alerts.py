"""Few alerts, the right ones, and no blame for work that was not owed."""

import pytest
from sqlalchemy import update

from earlybell.store.schema.core import cases
from earlybell.store.state.records import RESOLVED
from earlybell.streams.core.alerts.caseload import Caseload, OpenCase, Policy
from tests.campus import Campus, at, on


def leave_in_doubt(campus, size, days, doubtful, also_absent=0):
    """They keep coming, but miss one piece of work that only three in four hand in."""
    campus.open_course(size=size).set_work("Essay", due=10)
    absent = campus.students[:also_absent]
    events = [click for day in range(days) for click in campus.clicks(day, absent)]
    events += [
        campus.event("submission", each, 9, assessment="Essay")
        for each in campus.students[doubtful:]
    ]
    campus.backfill(events, through=days - 1)
    return [alert["day"] for alert in campus.alerts()]


def test_doubtful_alerts_keep_to_the_weekly_budget_and_the_rest_are_watched(campus):
    days = leave_in_doubt(campus, size=200, days=28, doubtful=50)
    assert max(sum(first <= day < first + 7 for day in days) for first in range(28)) == 5
    assert 12 <= len(days) <= 17
    statuses = [campus.standing(student)["status"] for student in campus.students[:50]]
    assert statuses.count("watch") == 50 - len(days)


def test_fractions_of_the_budget_carry_over_in_a_small_class(campus):
    assert leave_in_doubt(campus, size=20, days=45, doubtful=5) == [10, 17, 34]


def test_the_budget_goes_to_the_highest_risk(campus):
    campus.send(campus.event("enrolment", "s02", day=-4, attributes={"previous_attempts": 3}))
    leave_in_doubt(campus, size=20, days=12, doubtful=5)
    assert campus.alerted() == ["s02"]


def test_a_very_high_risk_borrows_from_later_weeks_and_a_clear_case_costs_nothing(campus):
    policy, caseload = Policy(), Caseload()
    for row in range(5):
        caseload.open(row, OpenCase("clear", 0), is_clear=True)
    assert caseload.affordable(0) == 1
    days = leave_in_doubt(campus, size=20, days=12, doubtful=5, also_absent=5)
    assert days == [10] * 5
    assert all(alert["risk"] >= policy.urgent for alert in campus.alerts())


def test_nobody_under_the_floor_is_raised(tmp_path):
    campus = Campus(tmp_path, policy=Policy(floor=0.99))
    campus.open_course().study(days=13, absent=["s07"])
    assert campus.alerts() == []


def test_an_enrolment_has_one_open_case(campus):
    campus.open_course().study(days=45, absent=["s07"])
    assert campus.alerted() == ["s07"]


def test_a_student_who_comes_and_goes_does_not_flap(campus):
    campus.open_course().study(days=13, absent=["s07"])
    for _ in range(3):
        campus.send(campus.event("activity", "s07", hour=1))
        campus.study(days=9, absent=["s07"])
    assert [alert["status"] for alert in campus.alerts()] == ["open"]


def test_a_student_who_recovers_and_stops_again_is_raised_again(campus):
    campus.open_course().study(days=13, absent=["s07"])
    campus.study(days=24)
    campus.study(days=20, absent=["s07"])
    first, second = campus.alerts()
    assert (first["closed_because"], second["kind"]) == ("the student recovered", "stopped")
    assert first["id"] != second["id"]


def test_a_bad_mark_raises_an_alert_at_once(campus):
    campus.open_course().set_work("Essay", due=10)
    campus.study(days=10)
    campus.hand_in("Essay")
    campus.study(days=5)
    marks = {student: 0.1 if student == "s03" else 0.7 for student in campus.students}
    campus.send(
        *(
            campus.event("mark", each, hour=1.5, assessment="Essay", score=marks[each])
            for each in marks
        )
    )
    (alert,) = campus.alerts()
    assert (alert["student"], alert["time"]) == ("s03", at(15, 1.5).isoformat())
    assert alert["reasons"] == ["scored 10% in Essay; the class's median in it was 70%"]
    assert campus.outbox() == ["s03"]


def test_an_alert_raised_in_the_grace_after_midnight_outlives_yesterdays_close(campus):
    campus.open_course().study(days=15)
    campus.wait(hours=21)
    campus.send(*campus.clicks(15))
    campus.wait(hours=1.5)
    marks = {student: 0.1 if student == "s03" else 0.7 for student in campus.students}
    campus.send(
        *(
            campus.event("mark", each, hour=0.2, assessment="Essay", score=marks[each])
            for each in marks
        )
    )
    campus.wait(hours=1)
    assert campus.standing("s03")["as_of"] == on(15)
    assert [(alert["day"], alert["status"]) for alert in campus.alerts()] == [(16, "open")]


def test_a_passed_deadline_raises_an_alert_at_once_but_only_if_the_feed_is_alive(campus):
    campus.open_course().set_work("Essay", due=10, hour=9)
    campus.study(days=10)
    campus.hand_in("Essay", but=["s03"])
    campus.wait(hours=10)
    assert campus.alerts() == []
    campus.send(campus.event("activity", "s01", hour=11.9))
    (alert,) = campus.alerts()
    assert (alert["student"], alert["day"]) == ("s03", 10)
    assert alert["reasons"] == ["has not handed in Essay (due 11 Sep); 98% of the class has"]


def test_a_reason_calls_an_assessment_by_its_title(campus):
    campus.open_course().set_work("55", due=3)
    campus.send(campus.event("title", assessment="55", title="Essay"))
    campus.study(days=3)
    campus.hand_in("55", but=["s03"])
    campus.study(days=1)
    assert campus.alerts()[0]["reasons"][0].startswith("has not handed in Essay")


def miss_the_essay(campus, own=None, **terms):
    campus.open_course().set_work("Essay", due=10, **terms)
    if own:
        campus.send(campus.event("assessment", "s03", day=-1, assessment="Essay", **own))
    campus.study(days=10)
    campus.hand_in("Essay", but=["s03"])
    campus.study(days=4)


@pytest.mark.parametrize(
    "terms", [{"optional": True}, {"offline": True}, {"own": {"exempt": True}}]
)
def test_work_that_is_not_owed_is_never_missed(campus, terms):
    miss_the_essay(campus, **terms)
    assert campus.alerts() == []


def test_an_extension_is_not_a_missed_deadline_until_it_too_passes(campus):
    miss_the_essay(campus, own={"due": at(16).isoformat()})
    assert campus.alerts() == []
    campus.study(days=3)
    assert [(alert["student"], alert["day"]) for alert in campus.alerts()] == [("s03", 16)]


def test_an_extension_granted_afterwards_closes_the_case(campus):
    miss_the_essay(campus)
    campus.send(
        campus.event("assessment", "s03", hour=1, assessment="Essay", due=at(30).isoformat())
    )
    assert [alert["status"] for alert in campus.alerts()] == ["closed"]


def test_work_still_being_marked_is_not_taken_for_missed(campus):
    campus.open_course().set_work("Oral", due=5)
    campus.study(days=8)
    campus.send(
        *(
            campus.event("mark", each, hour=1, assessment="Oral", score=0.7)
            for each in campus.students[:30]
        )
    )
    campus.study(days=3)
    assert campus.alerts() == []


def test_a_course_with_no_clicks_alerts_on_work_alone(campus):
    campus.open_course().set_work("Essay", due=20)
    campus.lose_feed(days=19)
    campus.hand_in("Essay", but=["s03"])
    campus.lose_feed(days=3)
    assert [(alert["student"], alert["kind"]) for alert in campus.alerts()] == [
        ("s03", "missed_work")
    ]


def test_a_course_with_no_dates_roster_or_marks_still_alerts(campus):
    campus.open_course(dated=False, rostered=False).study(days=14)
    campus.study(days=14, absent=["s03"])
    assert campus.alerted() == ["s03"]


def test_protected_attributes_change_no_score(tmp_path):
    scores = []
    for name, attributes in (
        ("plain", {}),
        ("described", {"gender": "F", "age": 61, "disability": True}),
    ):
        campus = Campus(tmp_path / name).open_course(size=10)
        campus.send(campus.event("enrolment", "s03", day=-5, attributes=attributes))
        campus.study(days=5)
        scores.append(campus.scores())
    assert scores[0] == scores[1] != {}


@pytest.mark.parametrize("why, alerts", [(RESOLVED, 2), ("wrongly flagged", 1)])
def test_only_a_case_that_a_tutor_resolved_can_be_raised_again(campus, why, alerts):
    campus.open_course().study(days=13, absent=["s07"])
    with campus.database.writing() as connection:
        connection.execute(update(cases).values(closed=campus.now, closed_because=why))
    campus.study(days=14, absent=["s07"])
    assert len(campus.alerts()) == 1
    campus.study(days=3, absent=["s07"])
    assert len(campus.alerts()) == alerts


@pytest.mark.parametrize("every, closes", [(1, True), (3, False)])
def test_a_case_closes_two_weeks_after_a_full_return_but_not_after_a_half_one(place, every, closes):
    """The floor is so low that no risk here falls under it."""
    campus, events = Campus(place, policy=Policy(floor=0.1)).open_course(), []
    for day in range(60):
        events += campus.clicks(day, ["s07"])
        if day < 28 or (day >= 42 and day % every == 0):
            events.append(campus.event("activity", "s07", day, channel="content", count=9))
    campus.backfill(events, 59)
    (alert,) = campus.alerts()
    assert (alert["closed"] or "")[:10] == (on(56) if closes else "")
