"""Every id of one student or course. Cases and notes may stay under the id that they began with."""

from typing import Any

from sqlalchemy import CTE, Connection, FromClause, Select, and_, case, func, or_, select

from earlybell.store.engine.portable import as_stored
from earlybell.store.schema.core import aliases


def student_ids(connection: Connection, student: str) -> set[str]:
    return set(connection.scalars(ids_of(student)))


def ids_of(id_: str, of: str = "student") -> Select[str]:
    return select(with_other_ids(select(as_stored(id_).label(of)), of).c[of])


def with_other_ids(rows: Select[*tuple[Any, ...]], of: str, nesting: bool = False) -> CTE:
    """Each row again for every id that is joined to the one in its column `of`.

    With `nesting`, the rows may refer to the query that uses them.
    """
    found, own = rows.cte(recursive=True, nesting=nesting), aliases.c
    listed, named = ((own.of == of) & (side == found.c[of]) for side in (own.id, own.name))
    other = case((own.id == found.c[of], own.name), else_=own.id)
    columns = (other if column.name == of else column for column in found.c)
    return found.union(select(*columns).where(listed | named))


def under_every_id(rows: Select[*tuple[Any, ...]]) -> CTE:
    """As `with_other_ids`, for both `course` and `student`."""
    return with_other_ids(select(with_other_ids(rows, "course")), "student")


def with_later_ids(rows: Select[*tuple[Any, ...]]) -> CTE:
    """Rows of `course`, `student` or both, and again under each id that has replaced theirs."""
    found = rows.cte(recursive=True)
    joined: FromClause = found
    names = []
    for id_ in found.c:
        own = aliases.alias()
        is_renamed = own.c.of == id_.name, own.c.id == id_, own.c.name != id_
        joined = joined.outerjoin(own, and_(*is_renamed))
        names.append(own.c.name)
    later = select(*map(func.coalesce, names, found.c)).select_from(joined)
    return found.union(later.where(or_(*(name.is_not(None) for name in names))))


def listed_id(connection: Connection, id_: str, of: str = "student") -> str:
    """The id that a student or course is listed under. Alias events may have made a chain."""
    names, passed = select(aliases.c.name).where(aliases.c.of == of), {id_}
    while (name := connection.scalar(names.where(aliases.c.id == id_)) or id_) not in passed:
        passed.add(id_ := name)
    return id_
