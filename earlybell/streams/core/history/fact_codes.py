"""Between events and the numbers that facts are kept as."""

import math
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, date, datetime, time, tzinfo
from typing import Any

import numpy as np
from msgspec import Struct

from earlybell.days import ANYWHERE_ON_EARTH, Days
from earlybell.events import (
    PRESENCES,
    AnyEvent,
    Assessment,
    Attendance,
    Enrolment,
    Event,
    Leave,
    Mark,
    Outcome,
    Staff,
    Submission,
    Title,
    Total,
    Withdrawal,
)
from earlybell.models.inputs import BANDS, TRAITS
from earlybell.streams.core.history.facts import (
    IN_POINTS,
    PRESENCE_CODES,
    ROLES,
    Kind,
    bounded,
    class_and_presence,
)
from earlybell.streams.core.history.names import Names

HIGH_SCORE = 0.7
_LAST_SECOND = time(23, 59, 59)


class Fact(Struct, order=True, gc=False):
    kind: Kind
    item: int = 0
    value: float = 0.0


def facts_in(event: Event, labels: Names) -> Iterator[Fact]:
    match event:
        case Submission():
            yield Fact(Kind.SUBMITTED, labels[event.assessment])
        case Mark():
            yield from _mark_facts(event, labels[event.assessment])
        case Attendance():
            held = int((event.held or event.time).timestamp())
            code = held * PRESENCE_CODES + PRESENCES.index(event.status)
            yield Fact(Kind.ATTENDANCE, labels[event.session or ""], code)
        case Total(score=None, points=points) if points is not None:
            yield Fact(Kind.TOTAL, 1, points)
        case Total():
            yield Fact(Kind.TOTAL, 0, _or_nan(event.score))
        case Enrolment():
            yield Fact(Kind.ENROLLED, ROLES.index(event.role), float(event.undated))
            for name, value in event.attributes.items():
                if value is not None and name in TRAITS:
                    with suppress(ValueError):
                        yield Fact(Kind.TRAIT, TRAITS.index(name), float(value))
                elif value is not None:
                    text = f"{value:g}" if isinstance(value, float) else str(value)
                    yield Fact(Kind.ATTRIBUTE, labels[name], labels[text])
        case Withdrawal():
            yield Fact(Kind.WITHDREW)
        case Title():
            yield Fact(Kind.TITLE, labels[event.assessment], labels[event.title])
        case Staff():
            yield Fact(Kind.STAFF, int(event.unconfirmed))
        case Leave():
            yield Fact(Kind.ON_LEAVE, 0, event.end.toordinal())
        case Outcome():
            score = _or_nan(event.score)
            high = event.band == "high" if event.band else score >= HIGH_SCORE
            band = "low" if not event.passed else "high" if high else "medium"
            yield Fact(Kind.OUTCOME, BANDS.index(band), score)
        case Assessment():
            yield from _assessment_facts(event, labels[event.assessment])


def _mark_facts(mark: Mark, item: int) -> Iterator[Fact]:
    if mark.withheld or mark.score is not None:
        kind = Kind.UNCONFIRMED_SCORE if mark.unconfirmed else Kind.MARKED
        yield Fact(kind, item, math.nan if mark.withheld else _or_nan(mark.score))
    elif mark.unconfirmed:
        yield Fact(Kind.UNCONFIRMED_POINTS, item, _or_nan(mark.points))
    else:
        yield Fact(Kind.MARKED, item, IN_POINTS)
        yield Fact(Kind.POINTS, item, _or_nan(mark.points))


def _assessment_facts(work: Assessment, item: int) -> Iterator[Fact]:
    due = _bounded_due(work.due.timestamp()) if work.due else math.nan
    if work.exempt or work.optional or (work.offline and work.student):
        due = math.inf
    if work.due and due < math.inf and _is_date_only(work.due):
        yield Fact(Kind.DATE_ONLY, item, due)
    if work.student:
        yield Fact(Kind.OWN_DUE, item, due)
        return
    yield Fact(Kind.WEIGHT, item, work.weight)
    if math.isnan(due) or (work.offline and due < math.inf):
        yield Fact(Kind.DUE, item, math.nan)
        yield Fact(Kind.OFFLINE_DUE, item, math.inf if math.isnan(due) else due)
    else:
        yield Fact(Kind.DUE, item, due)


def _is_date_only(due: datetime) -> bool:
    """Readers turn a date in no known zone into its last second anywhere on earth."""
    return (due.time(), due.utcoffset()) == (_LAST_SECOND, ANYWHERE_ON_EARTH.utcoffset(None))


def _bounded_due(due: float) -> float:
    return float(bounded(Kind.DUE, np.array(due)))


def event_of(facts: list[Fact], head: dict[str, Any], labels: list[str], days: Days) -> AnyEvent:
    """An event that gives these facts. `head` has its id, time, course and student."""
    first, *rest = sorted(facts, key=lambda fact: fact.kind)
    kind, item, value = first.kind, first.item, first.value
    beside, number = {fact.kind: fact.value for fact in rest}, _or_none(value)
    zone = ANYWHERE_ON_EARTH if Kind.DATE_ONLY in beside else UTC
    match kind:
        case Kind.SUBMITTED:
            return Submission(**head, assessment=labels[item])
        case Kind.MARKED | Kind.UNCONFIRMED_SCORE:
            return Mark(
                **head,
                assessment=labels[item],
                score=number,
                points=beside.get(Kind.POINTS),
                withheld=math.isnan(value),
                unconfirmed=kind == Kind.UNCONFIRMED_SCORE,
            )
        case Kind.UNCONFIRMED_POINTS:
            return Mark(**head, assessment=labels[item], points=value, unconfirmed=True)
        case Kind.TOTAL:
            return Total(**head, points=number) if item else Total(**head, score=number)
        case Kind.ATTENDANCE:
            return Attendance(**head, **attendance_fields(labels[item], value, days))
        case Kind.WITHDREW:
            return Withdrawal(**head)
        case Kind.TITLE:
            return Title(**head, assessment=labels[item], title=labels[int(value)])
        case Kind.STAFF:
            return Staff(**head, unconfirmed=bool(item))
        case Kind.ON_LEAVE:
            return Leave(**head, end=date.fromordinal(int(value)))
        case Kind.OUTCOME:
            band: Any = BANDS[item]
            return Outcome(**head, passed=item > 0, band=band, score=number)
        case Kind.DUE:
            due = _moment(beside.get(Kind.OFFLINE_DUE, value), zone)
            return Assessment(
                **head,
                assessment=labels[item],
                due=due,
                weight=beside[Kind.WEIGHT],
                optional=_bounded_due(value) == math.inf,
                offline=math.isnan(value) and due is not None,
            )
        case Kind.OWN_DUE:
            due, exempt = _moment(value, zone), _bounded_due(value) == math.inf
            return Assessment(**head, assessment=labels[item], due=due, exempt=exempt)
    attributes: dict[str, Any] = {
        # JSON has no NaN or infinity, but their names are read back as numbers.
        TRAITS[fact.item]: fact.value if math.isfinite(fact.value) else str(fact.value)
        for fact in rest
        if fact.kind == Kind.TRAIT
    }
    attributes |= {
        labels[fact.item]: labels[int(fact.value)] for fact in rest if fact.kind == Kind.ATTRIBUTE
    }
    role: Any = ROLES[item]
    return Enrolment(**head, role=role, undated=bool(value), attributes=attributes)


def attendance_fields(session: str, value: float, days: Days) -> dict[str, Any]:
    held, presence = class_and_presence(np.array(value))
    status = PRESENCES[int(presence)]
    return {"status": status, "held": days.moment(float(held)), "session": session or None}


def _moment(due: float, zone: tzinfo) -> datetime | None:
    return datetime.fromtimestamp(due, zone) if math.isfinite(_bounded_due(due)) else None


def _or_nan(number: float | None) -> float:
    return math.nan if number is None else number


def _or_none(number: float) -> float | None:
    return number if math.isfinite(number) else None
