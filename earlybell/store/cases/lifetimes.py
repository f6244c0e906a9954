"""What a checkpoint means for the cases that tutors handle."""

from sqlalchemy import Connection, bindparam, exists, select, update

from earlybell.store.engine.database import put
from earlybell.store.engine.portable import among
from earlybell.store.schema.core import cases
from earlybell.store.schema.site import handling, steps
from earlybell.store.state.records import Checkpoint

REOPEN = "reopen"  # The action of the step.
SUPERSEDED = "a newer alert was raised"


def follow_cases(connection: Connection, checkpoint: Checkpoint, now: float) -> None:
    """Call this once the checkpoint's cases are saved."""
    if checkpoint.alerts:
        new = [(alert.id, None, None, None, now, None) for alert in checkpoint.alerts]
        put(connection, handling, new, replace=False)
        _close_superseded(connection, checkpoint, now)
    if checkpoint.closures:
        connection.execute(
            update(handling).where(handling.c.alert == bindparam("case")),
            [{"case": each.id, "lapsed": each.time} for each in checkpoint.closures],
        )


def _close_superseded(connection: Connection, checkpoint: Checkpoint, now: float) -> None:
    """The agents may have let go of a case before a tutor reopened it."""
    newest = {(alert.course, alert.student): alert.day for alert in checkpoint.alerts}
    reopened = select(cases.c.id, cases.c.course, cases.c.student, cases.c.day).where(
        among(cases.c.student, {student for _, student in newest}),
        cases.c.closed.is_(None),
        exists().where(
            steps.c.student == cases.c.student,
            steps.c.alert == cases.c.id,
            steps.c.action == REOPEN,
        ),
    )
    for id_, course, student, day in connection.execute(reopened).all():
        if day < newest.get((course, student), day):
            own = update(cases).where(cases.c.id == id_)
            connection.execute(own.values(closed=now, closed_because=SUPERSEDED))
