"""Who may sign in, and who tutors whom."""

import re
from collections.abc import Iterable
from typing import Any

from sqlalchemy import Connection, Row, delete, func, select, update

from earlybell.errors import EarlybellError
from earlybell.store.database import put
from earlybell.store.other_ids import listed_id
from earlybell.store.portable import insert_into
from earlybell.store.schema.people import course_tutors, personal_tutors, tutors
from earlybell.store.schema.site import accounts, credentials
from earlybell.store.scope import Viewer

ADDRESS = re.compile(r"[^\s@<>,;:\"()\[\]\\]+@[^\s@<>,;:\"()\[\]\\]+")
NAMED_ACCOUNTS = accounts.outerjoin(tutors, tutors.c.tutor == accounts.c.tutor)
VIEWER = accounts.c.tutor, func.coalesce(tutors.c.name, accounts.c.tutor), accounts.c.admin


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
    first = insert_into(connection, tutors).values(
        tutor=tutor, name=name or None, email=tutor if ADDRESS.fullmatch(tutor) else None
    )
    renamed = {"name": func.coalesce(first.excluded.name, tutors.c.name)}
    connection.execute(first.on_conflict_do_update(index_elements=["tutor"], set_=renamed))
    return tutor


def change_account(connection: Connection, tutor: str, **values: object) -> None:
    connection.execute(update(accounts).where(accounts.c.tutor == tutor).values(**values))


def disable_account(connection: Connection, tutor: str) -> None:
    """Also for a tutor whom only the roster knows, who could otherwise use single sign-on."""
    if not is_tutor(connection, tutor):
        raise EarlybellError(f"There is no tutor {tutor}. `earlybell accounts` lists them.")
    put(connection, accounts, [(tutor, False, True, None, None)])
    connection.execute(delete(credentials).where(credentials.c.tutor == tutor))


def account(connection: Connection, tutor: str) -> Row[Any] | None:
    return connection.execute(select(accounts).where(accounts.c.tutor == tutor)).first()


def is_tutor(connection: Connection, tutor: str) -> bool:
    return any(
        connection.scalar(select(table.c.tutor).where(table.c.tutor == tutor).limit(1))
        for table in (accounts, tutors, course_tutors, personal_tutors)
    )


def administrators(connection: Connection) -> list[Viewer]:
    query = select(*VIEWER).select_from(NAMED_ACCOUNTS).where(accounts.c.admin)
    return [Viewer(*row) for row in connection.execute(query)]


def grant(
    connection: Connection, tutor: str, courses: Iterable[str], tutees: Iterable[str]
) -> None:
    put(
        connection,
        course_tutors,
        [(listed_id(connection, id_, "course"), tutor) for id_ in courses],
        replace=False,
    )
    put(
        connection,
        personal_tutors,
        [(listed_id(connection, id_), tutor) for id_ in tutees],
        replace=False,
    )


def withdraw(
    connection: Connection, tutor: str, courses: Iterable[str], tutees: Iterable[str]
) -> int:
    """How many of them were the tutor's."""
    return sum(
        connection.execute(delete(table).where(table.c.tutor == tutor, column.in_(names))).rowcount
        for table, column, names in (
            (
                course_tutors,
                course_tutors.c.course,
                [listed_id(connection, id_, "course") for id_ in courses],
            ),
            (
                personal_tutors,
                personal_tutors.c.student,
                [listed_id(connection, id_) for id_ in tutees],
            ),
        )
    )


def list_accounts(connection: Connection) -> list[dict[str, Any]]:
    counts = [
        select(func.count()).where(table.c.tutor == accounts.c.tutor).scalar_subquery().label(name)
        for table, name in ((course_tutors, "courses"), (personal_tutors, "tutees"))
    ]
    query = select(
        accounts.c.tutor.label("login"),
        *(tutors.c.name, accounts.c.admin, accounts.c.disabled, *counts),
    ).select_from(NAMED_ACCOUNTS)
    return [row._asdict() for row in connection.execute(query.order_by(accounts.c.tutor))]
