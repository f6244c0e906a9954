"""Writes what rosters and platforms say of people into the tables of people."""

from collections.abc import Mapping

from sqlalchemy import Connection, Table, delete, func, select

from earlybell.store.engine.portable import among, insert_into
from earlybell.store.schema.people import people

Contact = tuple[str | None, str | None]  # A name and an e-mail address.


def save_contacts(
    connection: Connection, table: Table, contacts: Mapping[str, Contact], overrule: bool = True
) -> None:
    """A blank never replaces what is known, and without `overrule` nothing does."""
    if not contacts:
        return
    new, key = insert_into(connection, table), next(iter(table.primary_key)).name
    merged = {
        name: func.coalesce(*[new.excluded[name], table.c[name]][:: 1 if overrule else -1])
        for name in ("name", "email")
    }
    rows = [{key: id_, "name": name, "email": email} for id_, (name, email) in contacts.items()]
    connection.execute(new.on_conflict_do_update(index_elements=[key], set_=merged), rows)


def move_contacts(connection: Connection, names: Mapping[str, str]) -> None:
    """These ids now stand for other people, who take over what was known of them."""
    if not names:
        return
    moving = connection.execute(select(people).where(among(people.c.student, names))).all()
    for id_, name, email in moving:
        save_contacts(connection, people, {names[id_]: (name, email)}, overrule=False)
    connection.execute(delete(people).where(among(people.c.student, (row[0] for row in moving))))
