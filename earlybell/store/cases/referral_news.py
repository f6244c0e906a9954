"""The queue of e-mail about referrals: to a team for a new one, and to its tutor after that."""

from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import Connection, delete, func, insert, select

from earlybell.days import DAY_SECONDS
from earlybell.store.cases.returns import NEWS_DAYS
from earlybell.store.people.accounts import NAMED_ACCOUNTS
from earlybell.store.people.scope import Viewer
from earlybell.store.schema.core import cases
from earlybell.store.schema.people import tutors
from earlybell.store.schema.referrals import REFER, referral_news, referrals
from earlybell.store.schema.site import accounts

REFERRAL_MAIL = "email:referrals"  # Its name among the destinations.


class News(NamedTuple):
    id: int
    referral: int
    action: str
    address: str | None  # None if it is no longer to be sent.


def queue_news(
    connection: Connection,
    case_id: str,
    referral: int,
    action: str,
    to: Collection[str],
    now: float,
) -> None:
    # With no mail server, nothing else empties the queue.
    connection.execute(delete(referral_news).where(referral_news.c.time < _oldest(now)))
    news = {"alert": case_id, "referral": referral, "action": str(action), "time": now}
    for tutor in sorted(to):
        connection.execute(insert(referral_news).values(tutor=tutor, **news))


def count_news(connection: Connection) -> int:
    return connection.execute(select(func.count()).select_from(referral_news)).scalar_one()


def queued_news(connection: Connection, now: float) -> list[News]:
    """Oldest first. Nobody is told of a referral that they can no longer see."""
    people = select(accounts.c.admin, tutors.c.email).select_from(NAMED_ACCOUNTS)
    people = people.where(~accounts.c.disabled, tutors.c.email.contains("@"))
    found = []
    for news in connection.execute(select(referral_news).order_by(referral_news.c.id)).all():
        person = connection.execute(people.where(accounts.c.tutor == news.tutor)).first()
        viewer = Viewer(news.tutor, "", bool(person and person.admin))
        seen = select(referrals.c.id).join(cases, cases.c.id == referrals.c.alert)
        seen = seen.where(referrals.c.id == news.referral, viewer.sees_referral())
        if news.action == REFER:
            seen = seen.where(referrals.c.closed.is_(None))
        is_due = news.time >= _oldest(now) and connection.scalar(seen)
        found.append(
            News(news.id, news.referral, news.action, person.email if person and is_due else None)
        )
    return found


def drop_news(connection: Connection, ids: Collection[int]) -> None:
    connection.execute(delete(referral_news).where(referral_news.c.id.in_(ids)))


def _oldest(now: float) -> float:
    return now - NEWS_DAYS * DAY_SECONDS
