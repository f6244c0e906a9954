"""What a worker has stored, read as another process would."""

from collections.abc import Collection

from sqlalchemy import bindparam, func, select

from earlybell.store.schema.core import courses, standings
from earlybell.workspace import Workspace

_CLICKS_OF = select(standings.c.student, standings.c.activity).where(
    standings.c.student.in_(bindparam("students", expanding=True))
)


def is_closed(workspace: Workspace, day: int) -> bool:
    """Whether a workload's closes are checkpointed, and every student's standing follows them."""
    behind = (
        select(courses.c.course).where(courses.c.closed < day, courses.c.course.like("course-%")),
        select(standings.c.course).where(
            standings.c.as_of < day, standings.c.course.like("course-%")
        ),
    )
    with workspace.database.reading() as connection:
        return all(connection.scalar(query.limit(1)) is None for query in behind)


def scored_by(workspace: Workspace, model: str) -> int:
    with workspace.database.reading() as connection:
        return connection.scalar(select(func.count()).where(standings.c.model == model))


def clicks(workspace: Workspace) -> int:
    with workspace.database.reading() as connection:
        return int(connection.scalar(select(func.sum(standings.c.activity))))


def clicks_of(workspace: Workspace, students: Collection[str]) -> dict[str, int]:
    """As stored with their risks. A workload's student is in one course."""
    with workspace.database.reading() as connection:
        return dict(connection.execute(_CLICKS_OF, {"students": list(students)}).all())
