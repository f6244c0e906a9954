"""The outbox's bookkeeping: who is sending, what is due, and who has been told."""

from collections import defaultdict
from collections.abc import Collection
from typing import Any

from sqlalchemy import Connection, Row, delete, exists, func, insert, literal, select, update

from earlybell.settings.site import MAIL
from earlybell.store.cases.casework import Case, find_cases
from earlybell.store.cases.referral_news import REFERRAL_MAIL, count_news
from earlybell.store.engine.database import put
from earlybell.store.engine.portable import among
from earlybell.store.people.scope import ADMINISTRATORS, COURIER, tutors_of
from earlybell.store.schema.core import cases, outbox
from earlybell.store.schema.people import tutors
from earlybell.store.schema.site import attempts, couriers, notices

LEASE_SECONDS = 60
FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS = 5, 900
_QUEUE = outbox.outerjoin(
    attempts,
    (attempts.c.destination == outbox.c.destination) & (attempts.c.alert == outbox.c.alert),
)


def retry_after(failures: int) -> float:
    """After this many failures in a row."""
    return float(min(FIRST_RETRY_SECONDS * 2 ** min(failures - 1, 20), LONGEST_RETRY_SECONDS))


class Queue:
    """One destination's share of the outbox, as one would-be sender sees it."""

    def __init__(self, destination: str, holder: str) -> None:
        self._destination, self._holder = destination, holder
        self._own = couriers.c.destination == destination
        self._queued = outbox.c.destination == destination
        self._tried = attempts.c.destination == destination

    def has_work(self, connection: Connection, now: float) -> bool:
        due = select(outbox.c.alert).select_from(_QUEUE)
        due = due.where(self._queued, func.coalesce(attempts.c.due, 0) <= now)
        return bool(connection.scalar(select(due.exists()))) and not self.is_busy(connection, now)

    def is_busy(self, connection: Connection, now: float) -> bool:
        return bool(
            connection.scalar(select(exists().where(self._own, couriers.c.busy_until > now)))
        )

    def take(self, connection: Connection, now: float) -> bool:
        put(connection, couriers, [(self._destination, None, 0, 0, None, None)], replace=False)
        free = update(couriers).where(self._own, couriers.c.busy_until <= now)
        taken = free.values(holder=self._holder, busy_until=now + LEASE_SECONDS)
        return bool(connection.execute(taken).rowcount)

    def renew(self, connection: Connection, now: float) -> bool:
        return self._change(connection, busy_until=now + LEASE_SECONDS)

    def release(self, connection: Connection, until: float, problem: str | None) -> None:
        self._change(connection, holder=None, busy_until=until, failures=0, problem=problem)

    def back_off(self, connection: Connection, now: float, problem: str) -> None:
        failures = 1 + connection.execute(select(couriers.c.failures).where(self._own)).scalar_one()
        until = now + retry_after(failures)
        self._change(connection, holder=None, busy_until=until, failures=failures, problem=problem)

    def schedule_new(self, connection: Connection, due: float) -> None:
        new = select(outbox.c.destination, outbox.c.alert, literal(due), literal(0))
        new = new.select_from(_QUEUE).where(self._queued, attempts.c.due.is_(None))
        connection.execute(insert(attempts).from_select(list(attempts.c), new))

    def due(self, connection: Connection, now: float) -> list[Case]:
        ids = select(outbox.c.alert).select_from(_QUEUE).where(self._queued, attempts.c.due <= now)
        return find_cases(connection, COURIER, cases.c.id.in_(ids))

    def still_queued(self, connection: Connection, chosen: list[Case]) -> list[Case]:
        listed = among(outbox.c.alert, (case.id for case in chosen))
        queued = set(connection.scalars(select(outbox.c.alert).where(self._queued, listed)))
        return [case for case in chosen if case.id in queued]

    def told(self, connection: Connection, students: Collection[str]) -> list[Row[Any]]:
        """This destination's notices about these students, with their cases' state.

        A notice is outdated if its case has since got worse, and still awaits a new contact.
        """
        is_outdated = cases.c.came_back.is_(True) & (notices.c.time < cases.c.worsened)
        query = select(notices, cases.c.student, cases.c.closed, is_outdated.label("outdated"))
        query = query.join(cases, cases.c.id == notices.c.alert)
        own = notices.c.destination == self._destination
        return list(connection.execute(query.where(own, among(cases.c.student, students))))

    def note_sent(self, connection: Connection, recipient: str, ids: list[str], now: float) -> None:
        rows = [(alert, self._destination, recipient, now) for alert in ids]
        put(connection, notices, rows)
        self._change(connection, last_sent=now)

    def finish(self, connection: Connection, ids: Collection[str]) -> None:
        connection.execute(delete(outbox).where(self._queued, among(outbox.c.alert, ids)))
        connection.execute(delete(attempts).where(self._tried, among(attempts.c.alert, ids)))

    def postpone(self, connection: Connection, ids: Collection[str], now: float) -> None:
        tried = select(attempts.c.alert, attempts.c.failures + 1)
        rows = connection.execute(tried.where(self._tried, among(attempts.c.alert, ids)))
        later = [(self._destination, id_, now + retry_after(n), n) for id_, n in rows]
        put(connection, attempts, later)

    def _change(self, connection: Connection, **values: object) -> bool:
        held = update(couriers).where(self._own, couriers.c.holder == self._holder)
        return bool(connection.execute(held.values(**values)).rowcount)


def tutors_addresses(connection: Connection, ids: Collection[str]) -> dict[str, set[str]]:
    """By case: the tutors who can see it or, failing all, the administrators."""
    chosen = select(cases.c.id, cases.c.course, cases.c.student).where(among(cases.c.id, ids))
    links = tutors_of(chosen, with_heads=False).subquery()
    reachable = select(tutors.c.email).where(tutors.c.email.contains("@"))
    addresses = defaultdict(set)
    linked = reachable.add_columns(links.c.id).where(links.c.tutor == tutors.c.tutor)
    for address, id_ in connection.execute(linked):
        addresses[id_].add(address)
    fallback = set(connection.scalars(reachable.where(tutors.c.tutor.in_(ADMINISTRATORS))))
    return {id_: addresses[id_] or fallback for id_ in ids}


def delivery_status(connection: Connection, configured: list[str]) -> list[dict[str, Any]]:
    """Each destination that is configured, or for which alerts still wait."""
    counted = select(outbox.c.destination, func.count()).group_by(outbox.c.destination)
    waiting = dict(connection.execute(counted).all())
    if MAIL in configured and (news := count_news(connection)):
        waiting[REFERRAL_MAIL] = news
    states = {row.destination: row for row in connection.execute(select(couriers))}
    return [
        {
            "destination": name,
            "waiting": waiting.get(name, 0),
            "last_sent": states[name].last_sent if name in states else None,
            "problem": states[name].problem if name in states else None,
        }
        for name in dict.fromkeys([*configured, *waiting])
    ]
