"""Finds the stored blobs of a course whose checksums do not match."""

from typing import NamedTuple

from sqlalchemy import Column, Connection, select, update

from earlybell.days import iso
from earlybell.store.people.scope import Condition
from earlybell.store.schema.core import courses, day_chunks, fact_chunks
from earlybell.store.state.blobs import is_intact
from earlybell.store.state.event_index import index_stored

_BLOBS = {
    courses.c.head: "its clock and open cases",
    fact_chunks.c.facts: "its enrolments and coursework",
    day_chunks.c.clicks: "its clicks of {day}",
    day_chunks.c.ledger: "its events of {day}",
}


class Damaged(NamedTuple):
    column: Column[bytes]
    row: list[Condition]
    blob: bytes
    what: str


def damaged_blobs(connection: Connection, course: str) -> list[Damaged]:
    found = []
    for column, what in _BLOBS.items():
        keys = list(column.table.primary_key)
        for row in connection.execute(select(column, *keys).where(keys[0] == course)):
            if not is_intact(row[0]):
                own = [key == value for key, value in zip(keys, row[1:], strict=True)]
                day = iso(row.day) if column.table is day_chunks else None
                found.append(Damaged(column, own, row[0], what.format(day=day)))
    return found


def replace_blob(connection: Connection, damaged: Damaged, blob: bytes) -> None:
    change = update(damaged.column.table).where(*damaged.row)
    connection.execute(change.values({damaged.column: blob}))
    if damaged.column is day_chunks.c.ledger:  # It may have been damaged before it was indexed.
        index_stored(connection, *damaged.row)
