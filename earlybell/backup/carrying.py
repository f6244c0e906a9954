"""What a restore must not undo: alerts that were sent, and sessions that were ended."""

from sqlalchemy import Connection, delete, select

from earlybell.backup.saving import batches
from earlybell.store.cases.outbox import SENT_UNTIL, was_sent
from earlybell.store.engine.database import put, read_meta, write_meta
from earlybell.store.people.credentials import Kind
from earlybell.store.schema.connectors import connector_courses
from earlybell.store.schema.core import cases, outbox, withheld
from earlybell.store.schema.referrals import referral_news
from earlybell.store.schema.site import credentials, notices


def carry_deliveries(present: Connection, restored: Connection, now: float) -> None:
    """From the store that is about to be replaced, which knows just what it has sent."""
    waiting = set(present.execute(select(outbox.c.destination, outbox.c.alert)).all())
    raised = set(present.scalars(select(cases.c.id)))
    for to, id_ in restored.execute(select(outbox.c.destination, outbox.c.alert)).all():
        if id_ in raised and (to, id_) not in waiting:
            restored.execute(
                delete(outbox).where(outbox.c.destination == to, outbox.c.alert == id_)
            )
    unsent = set(present.scalars(select(referral_news.c.id)))
    restored.execute(delete(referral_news).where(referral_news.c.id.not_in(unsent)))
    backed_up = set(restored.scalars(select(cases.c.id)))
    sent_since = raised - backed_up - {id_ for _, id_ in waiting}
    put(restored, withheld, [(id_, now) for id_ in sent_since])
    for table in withheld, notices:
        for rows in batches(present, table):
            put(restored, table, rows)
    assume_sent(restored, float(read_meta(present, SENT_UNTIL) or 0))


def assume_sent(restored: Connection, until: float) -> int:
    """No alert dated up to then is sent, now or on a replay. Returns how many were waiting."""
    write_meta(restored, SENT_UNTIL, str(max(until, float(read_meta(restored, SENT_UNTIL) or 0))))
    restored.execute(delete(referral_news).where(referral_news.c.time <= until))
    sent = delete(outbox).where(outbox.c.alert.in_(select(cases.c.id).where(was_sent(restored))))
    return len(set(restored.scalars(sent.returning(outbox.c.alert))))


def rewind_connectors(restored: Connection) -> None:
    """What they had published may have been left in another log, so they read everything again."""
    restored.execute(delete(connector_courses))


def end_sessions(restored: Connection) -> None:
    """And one-time links, which may have been used since."""
    restored.execute(delete(credentials).where(credentials.c.kind != Kind.TOKEN))
