"""What a worker has stored, read as another process would."""

from sqlalchemy import func, select

from earlybell.store.schema.core import courses, standings
from earlybell.workspace import Workspace


def is_closed(workspace: Workspace, day: int) -> bool:
    """Whether every course's close is checkpointed, and every student's standing follows it."""
    behind = (
        select(courses.c.course).where(courses.c.closed < day),
        select(standings.c.course).where(standings.c.as_of < day),
    )
    with workspace.database.reading() as connection:
        return all(connection.scalar(query.limit(1)) is None for query in behind)


def clicks(workspace: Workspace) -> int:
    with workspace.database.reading() as connection:
        return int(connection.scalar(select(func.sum(standings.c.activity))))
