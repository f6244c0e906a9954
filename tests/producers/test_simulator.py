from collections import Counter
from dataclasses import replace

from earlybell.events import Activity, Attendance, Outcome, decoder, encoder
from earlybell.producers.simulator import Fate
from tests.simulated import simulated_campus


def events_of(campus, *days):
    return [event for day in campus.events(*days) for event in day]


def test_a_seed_gives_the_same_valid_events_however_the_days_are_asked_for():
    campus = simulated_campus(courses=2, enrolments=30)
    events = events_of(campus)
    assert events == events_of(campus, 0, 20) + events_of(campus, 21)
    assert events != events_of(simulated_campus(courses=2, enrolments=30, seed=1))
    assert decoder.decode_lines(encoder.encode_lines(events)) == events
    assert len({event.id for event in events}) == len(events)


def test_a_register_adds_to_the_same_campus():
    campus = simulated_campus(courses=2, enrolments=40, weeks=4, failing=0.5)
    events, (course, _) = events_of(replace(campus, attendance=True)), campus.build()
    marks = [each for each in events if isinstance(each, Attendance)]
    assert [each for each in events if not isinstance(each, Attendance)] == events_of(campus)
    assert {(each.course, each.time.weekday()) for each in marks} == {
        (course.name, weekday) for weekday in (1, 3)
    }
    fates = dict(zip(course.students, course.fates, strict=True))
    came = Counter(fates[each.student] for each in marks if each.status in ("present", "late"))
    assert not came[Fate.NEVER_STARTS]
    assert came[Fate.THRIVES] > 0.8 * 8 * (course.fates == Fate.THRIVES).sum()


def test_the_campus_has_a_rhythm_and_a_holiday():
    campus = simulated_campus(courses=1, enrolments=200, failing=0)
    times = [event.time for event in events_of(campus) if isinstance(event, Activity)]
    weekdays, hours = (
        Counter(time.weekday() for time in times),
        Counter(time.hour for time in times),
    )
    weeks = Counter((time.date() - campus.start).days // 7 for time in times)
    assert weekdays[1] > 2 * weekdays[5] and hours[10] > 5 * hours[3] and weeks[5] > 4 * weeks[6]


def test_students_fade_stop_or_never_start():
    campus = simulated_campus(courses=1, enrolments=200, failing=0.5)
    (course,), events = campus.build(), events_of(campus)
    fates = dict(zip(course.students, course.fates, strict=True))

    def clicks(first, last):
        return Counter(
            fates[each.student]
            for each in events_of(campus, first, last)
            if isinstance(each, Activity)
        )

    early, late = clicks(0, 6), clicks(70, 76)
    assert early[Fate.NEVER_STARTS] == late[Fate.STOPS] == 0 < early[Fate.STOPS]
    assert (
        late[Fate.FADES] < early[Fate.FADES] / 5 and late[Fate.THRIVES] > early[Fate.THRIVES] * 0.8
    )
    assert sum(not event.passed for event in events if isinstance(event, Outcome)) == 100
