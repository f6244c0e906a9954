"""Forgets again, in an unpacked backup, the people who were forgotten after it was taken."""

import re
from collections.abc import Iterator, Sequence

from sqlalchemy import Connection, select

from earlybell.identities import Forgotten
from earlybell.privacy.erasure import forget_person
from earlybell.privacy.person import Person, find_person
from earlybell.store.schema.core import aliases, metadata, rejections
from earlybell.store.state.identities import add_forgotten, read_forgotten
from earlybell.streams.core.history.history import stored_students
from earlybell.workspace import Workspace

_WORDS = re.compile(r"[\w.+@-]+")


def forget_again(workspace: Workspace, lists: Sequence[Forgotten]) -> int:
    """Returns how many ids it found them under."""
    with workspace.database.writing() as connection:
        own = read_forgotten(connection)
        for each in lists:
            if each.key == own.key:  # Another store's hashes can only be matched against ids.
                add_forgotten(connection, each.hashes)
    # Its own too: the backup may have caught an erasure half done.
    lists = [each for each in (own, *lists) if each.hashes]
    if not lists:
        return 0
    with workspace.database.reading() as connection:
        ids = {
            id_ for id_ in _every_id(workspace, connection) if any(id_ in gone for gone in lists)
        }
        found = [find_person(connection, id_) for id_ in ids]
    everyone = Person(
        frozenset(id_ for person in found for id_ in person.ids),
        frozenset(email for person in found for email in person.emails),
        frozenset(name for person in found for name in person.names),
    )
    if found:
        forget_person(workspace, everyone)
    return len(everyone.ids)


def _every_id(workspace: Workspace, connection: Connection) -> Iterator[str]:
    for _, stored in workspace.checkpoints.without_clicks(workspace.checkpoints.course_names()):
        yield from stored_students(stored.facts)
    columns = [table.c.student for table in metadata.sorted_tables if "student" in table.c]
    for column in *columns, aliases.c.id:
        yield from filter(None, connection.scalars(select(column).distinct()))
    for text in connection.scalars(select(rejections.c.text)):
        yield from _WORDS.findall(text.decode(errors="replace"))
