"""What a checkpoint means for the cases that tutors handle."""

from collections.abc import Collection

from sqlalchemy import Connection, bindparam, select, update

from earlybell.store.engine.database import put
from earlybell.store.engine.portable import among
from earlybell.store.schema.core import cases
from earlybell.store.schema.referrals import opened_by_tutors
from earlybell.store.schema.site import handling
from earlybell.store.state.records import (
    BY_HAND,
    JOINED,
    MERGED,
    RESOLVED,
    Checkpoint,
    TutorsCase,
    Worsening,
)

WRONGLY_FLAGGED, NOT_APPLICABLE = "wrongly flagged", "not applicable"
IS_BY_HAND = cases.c.id.startswith(BY_HAND)
_WAS_OPENED_BY_A_TUTOR = cases.c.id.in_(select(opened_by_tutors))
_ALERTED = "an alert was raised as well"


def tutors_cases(connection: Connection, courses: Collection[str]) -> list[TutorsCase]:
    """The open cases that were opened or reopened by hand, oldest first."""
    query = select(*(cases.c[name] for name in TutorsCase._fields)).where(
        _WAS_OPENED_BY_A_TUTOR, cases.c.closed.is_(None)
    )
    rows = connection.execute(query.where(among(cases.c.course, courses)).order_by(cases.c.time))
    return [*map(TutorsCase._make, rows)]


def finished(connection: Connection, ids: Collection[str]) -> set[str]:
    """Those of these cases that the agents should let go of.

    They hold on to a dismissed alert, so that it is not raised again.
    """
    why = cases.c.closed_because
    is_held = why.in_([WRONGLY_FLAGGED, NOT_APPLICABLE, JOINED]) & ~IS_BY_HAND
    is_over = why.in_([RESOLVED, MERGED]) | (why.is_not(None) & _WAS_OPENED_BY_A_TUTOR & ~is_held)
    return set(connection.scalars(select(cases.c.id).where(among(cases.c.id, ids), is_over)))


def follow_cases(connection: Connection, checkpoint: Checkpoint, now: float) -> list[Worsening]:
    """Call this once the checkpoint's cases are saved. Returns more cases to bring back."""
    new = [(alert.id, None, None, None, now, None) for alert in checkpoint.alerts]
    put(connection, handling, new, replace=False)
    if checkpoint.closures:
        connection.execute(
            update(handling).where(handling.c.alert == bindparam("case")),
            [{"case": each.id, "lapsed": each.time} for each in checkpoint.closures],
        )
    return _merge_twins(connection, checkpoint, now) if new else []


def _merge_twins(connection: Connection, checkpoint: Checkpoint, now: float) -> list[Worsening]:
    """The agents hear of a tutor's case at the next close, and may raise an alert before that."""
    found = tutors_cases(connection, {alert.course for alert in checkpoint.alerts})
    theirs = {(case.course, case.student): case.id for case in found}
    brought_back = []
    for alert in checkpoint.alerts:
        if (kept := theirs.get((alert.course, alert.student), alert.id)) != alert.id:
            twin = update(cases).where(cases.c.id == alert.id, cases.c.closed.is_(None))
            if connection.execute(twin.values(closed=now, closed_because=MERGED)).rowcount:
                brought_back.append(Worsening(kept, alert.time, _ALERTED))
    return brought_back
