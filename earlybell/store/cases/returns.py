"""Puts a case that has got clearly worse before its tutor again, as part of a checkpoint."""

from collections.abc import Sequence

from sqlalchemy import Connection, update

from earlybell.days import DAY_SECONDS
from earlybell.settings.site import MAIL
from earlybell.store.cases.outbox import SENT_UNTIL
from earlybell.store.engine.database import put, read_meta
from earlybell.store.schema.core import cases, outbox
from earlybell.store.schema.site import handling
from earlybell.store.state.records import Worsening

NEWS_DAYS = 7  # What got worse longer ago than this shows in the inbox, but is not sent.


def read_by_people(destinations: Sequence[str]) -> list[str]:
    return [to for to in destinations if to == MAIL or to.startswith("chat:")]


def bring_back(
    connection: Connection,
    worsenings: Sequence[Worsening],
    destinations: Sequence[str],
    partition: int,
    now: float,
) -> None:
    """Only people are told: a program is promised one message for each alert."""
    if not worsenings:
        return
    people = read_by_people(destinations)
    since = max(now - NEWS_DAYS * DAY_SECONDS, float(read_meta(connection, SENT_UNTIL) or 0))
    for id_, time, why in worsenings:
        still_open = update(cases).where(cases.c.id == id_, cases.c.closed.is_(None))
        worse = still_open.values(worsened=time, worsened_because=why, came_back=True)
        if not connection.execute(worse).rowcount:
            continue
        connection.execute(
            update(handling).where(handling.c.alert == id_).values(snoozed_until=None)
        )
        if time > since:
            put(connection, outbox, [(to, id_, partition) for to in people], replace=False)
