"""Puts alerts in the outbox, but for those that were sent before the store was restored."""

from collections.abc import Sequence

from sqlalchemy import ColumnElement, Connection, select

from earlybell.store.engine.database import put, read_meta
from earlybell.store.engine.portable import among
from earlybell.store.schema.core import cases, outbox, withheld

SENT_UNTIL = "sent until"  # In meta. A lost store may have sent any alert dated up to this time.


def enqueue(
    connection: Connection, alerts: Sequence[str], destinations: Sequence[str], partition: int
) -> None:
    if alerts and destinations:
        repeats = select(cases.c.id).where(among(cases.c.id, alerts), was_sent(connection))
        sent = set(connection.scalars(repeats))
        due = [(to, id_, partition) for id_ in alerts if id_ not in sent for to in destinations]
        put(connection, outbox, due, replace=False)


def was_sent(connection: Connection) -> ColumnElement[bool]:
    """True of the cases that a replay of events raises for the second time."""
    is_withheld = select(withheld.c.alert).where(withheld.c.alert == cases.c.id).exists()
    return is_withheld | (cases.c.time <= float(read_meta(connection, SENT_UNTIL) or 0))
