"""A seeded term that has just gone by, as Kafka messages that each hold a course's day."""

import time
from collections import Counter
from datetime import date
from typing import NamedTuple

from earlybell.days import Days
from earlybell.events import Activity, AnyEvent, close, encoder
from earlybell.producers.simulator import Campus

COURSES, ENROLMENTS, DAYS = 4, 160, 35
STAGGER_DAYS = 6
QUIET_STEPS = 20  # Few alerts come this early in a term.
# A budget well over the default, so that a small campus raises alerts on most days.
SETTINGS = {"alert_budget": 0.25}
UTC = Days("UTC")

Enrolment = tuple[str, str]  # Course and student.


class Parcel(NamedTuple):
    """A message, and what it should add to the count."""

    course: str
    lines: bytes
    events: int
    clicks: Counter[Enrolment]


def parcel(course: str, events: list[AnyEvent], *records: AnyEvent) -> Parcel:
    clicks: Counter[Enrolment] = Counter()
    for event in events:
        if isinstance(event, Activity):
            clicks[event.course, event.student] += event.count
    return Parcel(course, encoder.encode_lines([*events, *records]), len(events), clicks)


def term(seed: int) -> list[list[Parcel]]:
    """The steps in which to send it.

    A day and its close share a message. Between closes a case may close as soon as its student is
    back, so runs that split a day could rightly differ. The courses are staggered because only
    the last week's alerts are announced: this way one course or another is always in that week.
    """
    start = UTC.of(now := time.time()) - DAYS - 1
    campus = Campus(
        date.fromordinal(start), UTC, seed, COURSES, ENROLMENTS, 9, failing=0.5, clicks_a_day=3
    )
    steps: list[list[Parcel]] = [[] for _ in range(DAYS + STAGGER_DAYS * (COURSES - 1))]
    for number, course in enumerate(campus.build()):
        course.name = f"seed{seed}-{number}"
        for day in range(DAYS):
            own = parcel(course.name, [*course.events(day)], close(course.name, start + day, now))
            steps[day + STAGGER_DAYS * number].append(own)
    return steps


def finished_course(seed: int) -> Parcel:
    """Last year's, with its outcomes: something to train on."""
    start = date.fromordinal(UTC.of(time.time()) - 365)
    campus = Campus(start, UTC, seed, 1, 80, 6, failing=0.4, clicks_a_day=1)
    events = [event for day in campus.events() for event in day]
    return parcel(events[0].course, events)
