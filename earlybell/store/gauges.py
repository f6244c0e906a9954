"""What monitoring asks of the store."""

from sqlalchemy import Connection, case, func, select

from earlybell.store.schema.core import cases, models, outbox, trainings
from earlybell.store.schema.intake import drops
from earlybell.store.schema.site import attempts


def outbox_waits(connection: Connection) -> dict[str, tuple[int, float]]:
    """By destination: how many alerts wait, and since when the oldest has been due."""
    tried = (attempts.c.destination == outbox.c.destination) & (attempts.c.alert == outbox.c.alert)
    # A digest's alerts are due at its hour. A failure moves that time on, so it then says nothing.
    due = case((attempts.c.failures == 0, attempts.c.due), else_=cases.c.time)
    query = (
        select(outbox.c.destination, func.count(), func.min(due))
        .select_from(outbox.join(cases, cases.c.id == outbox.c.alert).outerjoin(attempts, tried))
        .group_by(outbox.c.destination)
    )
    return {name: (waiting, since) for name, waiting, since in connection.execute(query)}


def champion_created(connection: Connection) -> float | None:
    """None while the starter model serves."""
    promoted = select(models.c.created).where(models.c.promoted.is_not(None))
    created: float | None = connection.scalar(promoted.order_by(models.c.promoted.desc()).limit(1))
    return created


def last_training_failed(connection: Connection) -> bool:
    ended = select(trainings.c.result).where(trainings.c.result.is_not(None))
    return bool(connection.scalar(ended.order_by(trainings.c.started.desc()).limit(1)) == "failed")


def refused_drops(connection: Connection) -> int:
    return connection.scalar(select(func.count()).where(drops.c.problem.is_not(None))) or 0
