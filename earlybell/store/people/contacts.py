"""Writes what rosters and platforms say of people into the tables of people."""

from collections.abc import Mapping

from sqlalchemy import Connection, Table, delete, select

from earlybell.store.engine.database import put
from earlybell.store.engine.portable import among
from earlybell.store.schema.people import people

Contact = tuple[str | None, str | None]  # A name and an e-mail address.


def save_contacts(
    connection: Connection, table: Table, contacts: Mapping[str, Contact], overrule: bool = True
) -> None:
    """A blank never replaces what is known, and without `overrule` nothing does.

    The writer must be `alone`: see `Database.writing`.
    """
    if not contacts:
        return
    query = select(table).where(among(next(iter(table.primary_key)), contacts))
    known = {id_: (name, email) for id_, name, email in connection.execute(query).all()}
    rows = []
    for id_, contact in sorted(contacts.items()):
        if old := known.get(id_):
            first, second = (contact, old) if overrule else (old, contact)
            contact = _either(first[0], second[0]), _either(first[1], second[1])
        if contact != old:
            rows.append((id_, *contact))
    put(connection, table, rows)


def _either(first: str | None, second: str | None) -> str | None:
    return second if first is None else first


def move_contacts(connection: Connection, names: Mapping[str, str]) -> None:
    """These ids now stand for other people, who take over what was known of them."""
    if not names:
        return
    moving = connection.execute(select(people).where(among(people.c.student, names))).all()
    for id_, name, email in moving:
        save_contacts(connection, people, {names[id_]: (name, email)}, overrule=False)
    connection.execute(delete(people).where(among(people.c.student, (row[0] for row in moving))))
