"""Timelines of classes with a register, with and without anything online."""

import random
from itertools import product

import numpy as np
import pytest

from earlybell.events import Attendance, CourseDates, Outcome
from earlybell.models.training import train_blend
from earlybell.privacy.export import export_person
from earlybell.store.cases.casework import find_cases
from earlybell.store.people.scope import OPERATOR
from earlybell.streams.core.alerts.caseload import Policy
from earlybell.streams.core.alerts.exodus import exodus_of
from earlybell.streams.core.course import Course
from earlybell.streams.core.features.cohort import cohort_on
from earlybell.training.outcomes import finished_run, outcomes_of
from tests.campus import COURSE, START, Campus, at, on
from tests.simulated import histories_of
from tests.streams.test_order import forget
from tests.streams.test_timelines import Term

TWICE_A_WEEK = [day for day in range(84) if day % 7 in (0, 3)]
END = at(41).date()


def marks(campus, day, hour=10, others="present", **own):
    return [
        campus.event("attendance", each, day, hour, status=own.get(each, others))
        for each in campus.students
    ]


def teach(campus, days, **own):
    """A live class on each day, which is closed the next morning."""
    for _ in range(days):
        campus.wait(hours=11 - campus.hour)
        campus.send(*marks(campus, campus.day, **own))
        campus.wait(hours=15)


def rate(campus, student):
    return campus.standing(student)["attendance"]


def reasons(campus):
    return {alert["student"]: alert["reasons"] for alert in campus.alerts()}


@pytest.mark.parametrize("size, leavers, turnout", [(12, 2, 0.92), (25, 3, 0.88), (100, 40, 0.85)])
def test_all_who_stop_coming_are_raised_with_nothing_online(campus, size, leavers, turnout):
    """Five courses at once, each with luck of its own."""
    luck, events = random.Random(size), []
    for course in "ABCDE":
        for number in range(size):
            for day in TWICE_A_WEEK[:16]:
                came = luck.random() < turnout and (number >= leavers or day < 21)
                fields = {"course": course, "status": "present" if came else "absent"}
                events.append(campus.event("attendance", f"{number}", day, **fields))
    campus.backfill(events, TWICE_A_WEEK[15])
    alerts = campus.alerts()
    gone = [each for each in alerts if int(each["student"]) < leavers and each["status"] == "open"]
    days = sorted(each["day"] for each in gone)
    assert len(gone) == 5 * leavers
    assert days[len(days) // 2] <= TWICE_A_WEEK[6 + 3 + (leavers > 3)]
    assert days[-1] <= TWICE_A_WEEK[6 + 5]
    assert {each["kind"] for each in alerts} == {"missed_classes"}
    assert len(alerts) - len(gone) <= 0.05 * 5 * size
    assert {(each["activity"], each["last_active"]) for each in campus.standings()} == {(0, None)}


@pytest.mark.parametrize("turnout", [0.55, 0.7, 0.8, 0.95])
def test_chance_absences_raise_few(campus, turnout):
    term = Term(campus, seed=int(100 * turnout), scale=1)
    students = term.begin(150)
    for day in TWICE_A_WEEK:
        for each in students:
            status = "present" if term.random.random() < turnout else "absent"
            term.add("attendance", each, day, status=status)
    assert term.are_few(term.raised(TWICE_A_WEEK[-1]), students)


def test_the_reason_gives_the_run_and_the_turnout(campus):
    campus.open_course(25)
    events = [each for day in TWICE_A_WEEK[:4] for each in marks(campus, day)]
    for day, pair in zip(TWICE_A_WEEK[4:8], ["s01 s02", "s03 s04"] * 2, strict=True):
        events += marks(campus, day, **dict.fromkeys(["s00", *pair.split()], "absent"))
    campus.backfill(events, TWICE_A_WEEK[7])
    assert campus.alerted() == ["s00"]
    with campus.database.reading() as connection:
        case = find_cases(connection, OPERATOR)[0]
    assert case.reasons == ["missed the last 4 classes; 88% of the class came"]
    assert [rate(campus, each) for each in ("s00", "s01", "s09")] == [0.5, 0.75, 1]
    assert campus.standing("s00")["rank"] == 1


def test_a_live_register_raises_at_once_and_a_correction_closes_the_case(campus):
    campus.open_course(20)
    teach(campus, 3)
    teach(campus, 2, s00="absent")
    campus.wait(hours=9)
    campus.send(campus.event("attendance", "s00", 5, 10, status="absent"))
    assert campus.alerts() == []  # The rest of the register is still to come.
    campus.send(*marks(campus, 5)[1:])
    assert (campus.outbox(), rate(campus, "s00")) == (["s00"], 0.5)
    held = [at(day, 10).isoformat() for day in (3, 4, 5)]
    campus.send(*(campus.event("attendance", "s00", 5, 11, status="excused", held=h) for h in held))
    campus.restart()
    assert (campus.alerts()[0]["status"], rate(campus, "s00")) == ("closed", 1)


def test_excused_cancelled_and_untaken_classes_raise_nobody(campus):
    campus.open_course(20)
    campus.send(campus.event("leave", "s01", 3, end=at(8).date().isoformat()))
    teach(campus, 3)
    teach(campus, 5, s00="excused", s01="absent", s02="late")
    teach(campus, 4, others="absent")
    teach(campus, 2, others="cancelled")
    campus.lose_feed(16)
    assert campus.alerts() == []
    assert {each["attendance"] for each in campus.standings()} == {1}
    assert len({each["risk"] for each in campus.standings() if each["student"] > "s01"}) == 1
    assert campus.standing("s00")["band"] == "low"


def test_classes_before_a_student_joined_are_not_missed(campus):
    campus.open_course(20).students.append("late")
    events = [each for day in range(6) for each in marks(campus, day, late="absent")]
    campus.backfill([*events, campus.event("enrolment", "late", 6, 8), *marks(campus, 6)], 6)
    assert (campus.alerts(), rate(campus, "late")) == ([], 1)


def test_one_day_of_many_lessons_is_no_run(campus):
    campus.open_course(20)
    own = [(day, {"s00": "absent"} if day > 3 else {}) for day in range(7)]
    lessons = [[e for hour in range(9, 14) for e in marks(campus, d, hour, **a)] for d, a in own]
    campus.backfill([each for day in lessons[:6] for each in day], 5)
    assert (campus.alerts(), rate(campus, "s00")) == ([], pytest.approx(4 / 6))
    campus.backfill(lessons[6], 6)
    assert reasons(campus) == {"s00": ["missed the last 15 classes; 95% of the class came"]}


@pytest.mark.parametrize("order", [1, -1])
def test_a_class_given_with_and_without_its_time_counts_once(campus, order):
    campus.open_course(25)
    events = []
    for day in range(7):
        gone = dict.fromkeys(["s00", "s01", "s02", "s03"] * (day >= 4), "absent")
        said = {"s01": "excused", "s02": "present", "s03": "late", "s04": "absent"} if gone else {}
        events += [*marks(campus, day, 10, **gone), *marks(campus, day, 0, **gone | said)]
    campus.backfill(events[::order], 6)
    assert reasons(campus) == {"s00": ["missed the last 3 classes; 96% of the class came"]}
    assert [rate(campus, f"s0{each}") for each in range(5)] == pytest.approx([4 / 7, 1, 1, 1, 1])


def test_a_date_says_nothing_of_which_class_was_missed_and_a_named_class_is_another(campus):
    campus.open_course(20)
    events = [*marks(campus, 0, 9), *marks(campus, 0, 14, s00="absent", s01="absent")]
    events += marks(campus, 0, 0, s01="excused")
    events += [each | {"session": "#2"} for each in marks(campus, 0, 0, s01="excused")]
    events += [each | {"session": "Lab"} for each in marks(campus, 0, 0, s02="absent")]
    campus.backfill(events, 0)
    assert [rate(campus, f"s0{each}") for each in range(3)] == pytest.approx([2 / 3, 1, 2 / 3])


def test_one_who_comes_to_every_class_and_never_clicks_is_not_at_high_risk(campus):
    campus.open_course(30)
    events = [each for day in range(50) for each in campus.clicks(day, {"s00", "s01"})]
    events += [each for day in TWICE_A_WEEK[:15] for each in marks(campus, day, s01="absent")]
    campus.backfill(events, 49)
    comes, gone, usual = (campus.standing(each) for each in ("s00", "s01", "s09"))
    assert gone["band"] == "high" != comes["band"]
    assert comes["risk"] > usual["risk"]


def test_a_card_readers_times_make_one_class(campus):
    campus.open_course(20)
    events = [
        campus.event("attendance", each, day, 9 + number / 100, status="present")
        for day in range(4)
        for number, each in enumerate(campus.students[1:])
    ]
    events += [campus.event("attendance", "s00", day, 11, status="absent") for day in range(4)]
    campus.backfill(events, 3)
    assert reasons(campus) == {"s00": ["missed the last 3 classes; 95% of the class came"]}


@pytest.mark.parametrize("threshold", [0, 0.6, 0.8])
def test_the_threshold_raises_those_under_it(place, threshold):
    campus = Campus(place, policy=Policy(least_attendance=threshold)).open_course(20)
    absent = {2: {"s00": "absent"}, 4: {"s00": "absent"}, 5: {"s01": "absent"}}
    campus.backfill([e for day in range(7) for e in marks(campus, day, **absent.get(day, {}))], 6)
    said = "came to 3 of 5 classes (60%), under the 80% expected; 98% of the class came"
    assert reasons(campus) == ({"s00": [said]} if threshold == 0.8 else {})
    assert [each["status"] for each in campus.alerts()] == ["open"] * (threshold == 0.8)


def test_coming_to_one_class_in_three_is_raised_without_a_threshold(campus):
    campus.open_course(20)
    own = ["absent", "absent", "present"] * 4
    campus.backfill([e for day, s00 in enumerate(own) for e in marks(campus, day, s00=s00)], 11)
    assert reasons(campus) == {"s00": ["came to 2 of 6 classes (33%); 97% of the class came"]}


def test_a_student_in_class_is_not_silent_and_an_absence_is_no_sign_of_life(campus):
    campus.open_course(30)
    events = []
    for day in range(50):
        events += campus.clicks(day, {"s00", "s01", *["s02", "s03"] * (day >= 14)})
        if day % 7 == 1:
            own = {"s01": "absent", "s03": "absent" if day >= 14 else "present"}
            events += marks(campus, day, s00="absent" if day == 22 else "present", **own)
    campus.backfill(events, 49)
    found = {each["student"]: (each["kind"], each["day"] <= 27) for each in campus.alerts()}
    assert found == {"s01": ("never_started", True), "s03": ("stopped", True)}
    assert [campus.standing(each)["status"] for each in ("s00", "s02")] == ["ok", "ok"]


def test_a_break_is_no_gap_and_one_register_long_ago_excuses_no_silence(campus):
    campus.open_course(30, breaks=[{"start": on(14), "end": on(48)}])
    events = marks(campus, 0)
    for day in *range(14), *range(49, 62):
        events += campus.clicks(day, {"s00", *["s01"] * (day >= 49)})
    events += [campus.event("attendance", "s00", day, status="present") for day in (7, 13, 56)]
    campus.backfill(events, 61)
    assert [(each["student"], each["kind"]) for each in campus.alerts()] == [("s01", "stopped")]


def test_a_run_of_absences_says_that_it_passes_over_excused_ones(campus):
    campus.open_course(20)
    own = ["present"] * 9 + ["absent", "excused", "absent", "absent"]
    campus.backfill([e for day, s00 in enumerate(own) for e in marks(campus, day, s00=s00)], 12)
    (reason,) = reasons(campus)["s00"]
    assert reason == "missed the last 3 classes, excused ones aside; 95% of the class came"


def test_a_case_closes_after_three_classes_attended(campus):
    campus.open_course(20)
    own = ["present"] * 9 + ["absent"] * 3 + ["present"] * 4
    campus.backfill([e for day, s00 in enumerate(own) for e in marks(campus, day, s00=s00)], 15)
    assert [(each["day"], each["closed"][:10]) for each in campus.alerts()] == [(11, on(14))]


def test_much_of_a_class_leaving_at_once_is_noticed(campus):
    campus.open_course(20)
    gone = dict.fromkeys(campus.students[:6], "absent")
    campus.backfill([e for d in range(10) for e in marks(campus, d, **(gone if d > 4 else {}))], 9)
    cohort = cohort_on(Course(COURSE, campus.days, campus.checkpoints).history, at(9).toordinal())
    assert exodus_of(cohort) == (6, at(4).toordinal())


def test_voids_aliases_joins_and_erasure(place):
    campus = Campus(place, partitions=2).open_course(5)
    wrong = campus.event("attendance", "s00", 1, 10, status="absent", session="Lab")
    right = [each | {"session": "Lab"} for each in marks(campus, 1)[1:]]
    campus.backfill([*marks(campus, 0), wrong, *right, *marks(campus, 2)[1:]], 2)
    campus.send(campus.event("attendance", "card-7", 2, 10, status="absent"))
    campus.send(campus.event("alias", name="s00", ids=["card-7"]))
    assert rate(campus, "s00") == pytest.approx(1 / 3)
    campus.send(campus.event("alias", of="course", name="NEW", ids=[COURSE]))
    assert (campus.standing("s00")["course"], rate(campus, "s00")) == ("NEW", 0.333333)
    (course,) = export_person(campus.database, "s00")["courses"]
    said = [each for each in course["facts"] if each["fact"] == "attendance"]
    assert [(each["status"], each["session"], each["held"]) for each in said] == [
        ("present", None, at(0, 10).isoformat()),
        ("absent", "Lab", at(1, 10).isoformat()),
        ("absent", None, at(2, 10).isoformat()),
    ]
    campus.send(campus.event("void", target=wrong["id"]))
    assert rate(campus, "s00") == 0.5
    campus.send(forget(campus, "s00"), forget(campus, "card-7"))
    assert export_person(campus.database, "s00") == {"ids": ["s00"]}
    assert rate(campus, "s01") == 1


def test_the_starters_risk_rises_with_each_absence_and_not_with_an_excuse(campus):
    campus.open_course(25)
    events = []
    for day in range(10):
        absent = {f"s0{missed}": "absent" for missed in (1, 2, 4) if day >= 10 - missed}
        events += marks(campus, day, s05="excused" if day >= 6 else "present", **absent)
    campus.backfill(events, 9)
    always, excused, *missing = (campus.standing(f"s0{each}") for each in (0, 5, 1, 2, 4))
    risks = [each["risk"] for each in (always, *missing)]
    assert risks == sorted(set(risks)) and excused["risk"] == pytest.approx(risks[0], abs=0.01)
    assert always["band"] == "low" != missing[-1]["band"]


@pytest.mark.parametrize("matters", [True, False])
def test_local_outcomes_replace_the_prior(matters):
    """Courses with nothing but a register, in which absentees do or do not fail more."""
    luck, events = random.Random(1), []
    for course, number in product("ABC", range(100)):
        about = {"course": course, "student": f"{course}{number}"}
        events.append(CourseDates(id="dates", time=at(-5), course=course, start=START, end=END))
        is_absentee = number % 3 == 0
        for day in TWICE_A_WEEK[:12]:
            status = "present" if luck.random() < (0.4 if is_absentee else 0.9) else "absent"
            events.append(Attendance(id=f"{number}", time=at(day), status=status, **about))
        passed = luck.random() > ((0.8 if is_absentee else 0.1) if matters else 0.3)
        events.append(Outcome(id=f"{number}", time=at(45), passed=passed, **about))
    histories = histories_of(events)
    blend = train_blend([finished_run(outcomes_of(h, h.runs()[0])) for h in histories], 0.05)
    cohort = cohort_on(histories[0], at(35).toordinal())
    logits = blend.quick_logits(cohort.features(np.arange(100)))
    gap = logits[::3].mean() - logits[1::3].mean()
    assert blend.card.absence_prior < 0.15
    assert gap > 1.5 if matters else gap < 0.5
