"""Between events and the numbers that facts are kept as."""

import math
from collections.abc import Iterator
from contextlib import suppress
from datetime import date
from typing import Any, NamedTuple

from earlybell.days import Days
from earlybell.events import (
    AnyEvent,
    Assessment,
    Enrolment,
    Event,
    Leave,
    Mark,
    Outcome,
    Staff,
    Submission,
    Title,
    Withdrawal,
)
from earlybell.models.inputs import BANDS, TRAITS
from earlybell.streams.history.facts import Kind
from earlybell.streams.history.names import Names

HIGH_SCORE = 0.7


class Fact(NamedTuple):
    kind: Kind
    item: int = 0
    value: float = 0.0


def facts_in(event: Event, labels: Names) -> Iterator[Fact]:
    match event:
        case Submission():
            yield Fact(Kind.SUBMITTED, labels[event.assessment])
        case Mark():
            yield Fact(
                Kind.MARKED,
                labels[event.assessment],
                math.nan if event.score is None else event.score,
            )
        case Enrolment():
            yield Fact(Kind.ENROLLED)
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
            yield Fact(Kind.STAFF)
        case Leave():
            yield Fact(Kind.ON_LEAVE, 0, event.end.toordinal())
        case Outcome():
            score = math.nan if event.score is None else event.score
            high = event.band == "high" if event.band else score >= HIGH_SCORE
            band = "low" if not event.passed else "high" if high else "medium"
            yield Fact(Kind.OUTCOME, BANDS.index(band), score)
        case Assessment():
            item, due = labels[event.assessment], event.due.timestamp() if event.due else math.nan
            if event.exempt or event.optional or event.offline:
                due = math.inf
            if event.student is None:
                yield Fact(Kind.DUE, item, math.inf if math.isnan(due) else due)
                yield Fact(Kind.WEIGHT, item, event.weight)
            else:
                yield Fact(Kind.OWN_DUE, item, due)


def event_of(facts: list[Fact], head: dict[str, Any], labels: list[str], days: Days) -> AnyEvent:
    """An event that gives these facts. `head` has its id, time, course and student."""
    (kind, item, value), *rest = sorted(facts, key=lambda fact: fact.kind)
    due = days.moment(value) if kind in (Kind.DUE, Kind.OWN_DUE) and math.isfinite(value) else None
    match kind:
        case Kind.SUBMITTED:
            return Submission(**head, assessment=labels[item])
        case Kind.MARKED:
            return Mark(**head, assessment=labels[item], score=value)
        case Kind.WITHDREW:
            return Withdrawal(**head)
        case Kind.TITLE:
            return Title(**head, assessment=labels[item], title=labels[int(value)])
        case Kind.STAFF:
            return Staff(**head)
        case Kind.ON_LEAVE:
            return Leave(**head, end=date.fromordinal(int(value)))
        case Kind.OUTCOME:
            band: Any = BANDS[item]
            return Outcome(
                **head, passed=item > 0, band=band, score=None if math.isnan(value) else value
            )
        case Kind.DUE:
            return Assessment(**head, assessment=labels[item], due=due, weight=rest[0].value)
        case Kind.OWN_DUE:
            return Assessment(**head, assessment=labels[item], due=due, exempt=value == math.inf)
    attributes: dict[str, Any] = {
        TRAITS[fact.item]: fact.value for fact in rest if fact.kind == Kind.TRAIT
    }
    attributes |= {
        labels[fact.item]: labels[int(fact.value)] for fact in rest if fact.kind == Kind.ATTRIBUTE
    }
    return Enrolment(**head, attributes=attributes)
