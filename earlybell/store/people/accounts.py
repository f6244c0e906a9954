"""Who may sign in, and what the operator grants them."""

import re
from collections.abc import Iterable
from typing import Any

from sqlalchemy import Connection, Row, delete, func, select, union, update

from earlybell.errors import EarlybellError
from earlybell.store.engine.database import put
from earlybell.store.engine.portable import insert_into
from earlybell.store.people.grants import (
    GRANT_TABLES,
    Grant,
    add_grants,
    read_grants,
    remove_grants,
)
from earlybell.store.people.other_ids import ids_of
from earlybell.store.people.scope import ADMINISTRATORS, Viewer
from earlybell.store.people.units import (
    UnitGrant,
    add_unit_grants,
    read_unit_grants,
    remove_unit_grants,
)
from earlybell.store.schema.people import tutors
from earlybell.store.schema.site import accounts, credentials, unconfirmed
from earlybell.store.schema.structure import unit_tutors
from earlybell.store.state.editions import mark_ended
from earlybell.units import Unit

ADDRESS = re.compile(r"[^\s@<>,;:\"()\[\]\\]+@[^\s@<>,;:\"()\[\]\\]+")
NAMED_ACCOUNTS = accounts.outerjoin(tutors, tutors.c.tutor == accounts.c.tutor)
VIEWER = accounts.c.tutor, func.coalesce(tutors.c.name, accounts.c.tutor), accounts.c.admin
LOGINS = union(*(select(table.c.tutor) for table in (accounts, unit_tutors, *GRANT_TABLES)))


def login_of(text: str) -> str:
    return text.strip().lower()


def add_account(
    connection: Connection, login: str, name: str | None = None, admin: bool | None = None
) -> str:
    """Make an account, or enable one. What is None stays as it was."""
    tutor = login_of(login)
    if not re.fullmatch(r"\S{1,254}", tutor) or not tutor.isprintable():
        raise EarlybellError("A login is an e-mail address or an id, with no spaces.")
    put(connection, accounts, [(tutor, False, False, None, None)], replace=False)
    change_account(connection, tutor, disabled=False, **({} if admin is None else {"admin": admin}))
    connection.execute(delete(unconfirmed).where(unconfirmed.c.tutor == tutor))
    first = insert_into(connection, tutors).values(
        tutor=tutor, name=name or None, email=tutor if ADDRESS.fullmatch(tutor) else None
    )
    renamed = {"name": func.coalesce(first.excluded.name, tutors.c.name)}
    connection.execute(first.on_conflict_do_update(index_elements=["tutor"], set_=renamed))
    return tutor


def change_account(connection: Connection, tutor: str, **values: object) -> None:
    connection.execute(update(accounts).where(accounts.c.tutor == tutor).values(**values))
    if values.get("disabled") or values.get("admin") is False:
        mark_ended(connection, "sight")


def disable_account(connection: Connection, tutor: str) -> None:
    """Also for a tutor whom only the roster knows, who could otherwise use single sign-on.

    Their role and grants stay, for when they come back. What proved who they were does not.
    """
    put(connection, accounts, [(tutor, False, True, None, None)], replace=False)
    change_account(connection, tutor, disabled=True, password=None, subject=None)
    for table in credentials, unconfirmed:
        connection.execute(delete(table).where(table.c.tutor == tutor))


def account(connection: Connection, tutor: str) -> Row[Any] | None:
    return connection.execute(select(accounts).where(accounts.c.tutor == tutor)).first()


def is_tutor(connection: Connection, tutor: str) -> bool:
    """Whether they have an account or a grant. One whom a roster named once has neither."""
    logins = LOGINS.subquery()
    return bool(connection.scalar(select(logins).where(logins.c.tutor == tutor)))


def was_named(connection: Connection, tutor: str) -> bool:
    """By any roster, and so perhaps by the next."""
    return bool(connection.scalar(select(tutors.c.tutor).where(tutors.c.tutor == tutor)))


def administrators(connection: Connection) -> list[Viewer]:
    query = select(*VIEWER).select_from(NAMED_ACCOUNTS).where(accounts.c.tutor.in_(ADMINISTRATORS))
    return [Viewer(*row) for row in connection.execute(query)]


def viewer_of(connection: Connection, tutor: str) -> Viewer | None:
    """For work that is done on their behalf, unless they have been disabled."""
    enabled = accounts.c.tutor == tutor, ~accounts.c.disabled
    row = connection.execute(select(*VIEWER).select_from(NAMED_ACCOUNTS).where(*enabled)).first()
    return Viewer(*row) if row else None


def grant(
    connection: Connection,
    tutor: str,
    courses: Iterable[str],
    tutees: Iterable[str],
    units: Iterable[Unit] = (),
) -> None:
    """By hand, and under the ids as they are given."""
    given = {Grant(id_, "", tutor) for id_ in courses} | {Grant("", id_, tutor) for id_ in tutees}
    remove_grants(connection, given)  # With the record of any roster that made them.
    add_grants(connection, given)
    add_unit_grants(connection, (UnitGrant(tutor, unit) for unit in units))


def withdraw(
    connection: Connection,
    tutor: str,
    courses: Iterable[str],
    tutees: Iterable[str],
    units: Iterable[Unit] = (),
) -> int:
    """Take away all their grants that name any of these. Returns how many of them they had."""
    held, held_units, had = read_grants(connection, tutor), read_unit_grants(connection, tutor), 0
    for of, names in ("course", courses), ("student", tutees):
        for name in names:
            ids = set(connection.scalars(ids_of(name, of)))
            taken = {each for each in held if getattr(each, of) in ids}
            groups = {each for each in held_units if of == "course" and each.unit.course in ids}
            remove_grants(connection, taken)
            remove_unit_grants(connection, groups)
            had += bool(taken or groups)
    for unit in units:
        ended = {own for own in held_units if unit in (own.unit, own.unit._replace(year=""))}
        remove_unit_grants(connection, ended)
        had += bool(ended)
    return had
