"""Writes one moment of a store, and of its journal, while both are in use."""

import time
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, closing
from itertools import chain
from typing import Any, BinaryIO

from sqlalchemy import Connection, LargeBinary, Table, select

from earlybell.backup.file import Heading, Rows, Unprocessed, write_parts
from earlybell.backup.revocations import access_in, reader_of
from earlybell.log.journal import Journal
from earlybell.log.messages import source_of
from earlybell.store import schema
from earlybell.store.engine.database import Database
from earlybell.store.schema.core import alembic_version, forgotten, meta, metadata, partitions
from earlybell.store.schema.uploads import upload_pieces, uploads
from earlybell.store.schema.workers import worker_totals, workers
from earlybell.store.state.checkpoints import Checkpoints
from earlybell.store.state.identities import read_forgotten

ERASURES = meta, forgotten
ACCESS, DISABLED = "access", "disabled"  # A list of erasures has these in place of the accounts.
TABLES = (*ERASURES, *(t for t in metadata.sorted_tables if t not in (*ERASURES, alembic_version)))
# Files as they came, from which no restore could erase anyone; and workers that it would not have.
_LEFT_OUT = uploads, upload_pieces, workers, worker_totals
_ROWS, _ROWS_WITH_BLOBS = 5000, 100  # To a part.


class _Snapshot(Journal):
    def freeze(self) -> None:
        """From here on, it does not see what others append or trim."""
        self._db.execute("BEGIN")
        self.end()


def back_up(database: Database, file: BinaryIO, erasures_only: bool = False) -> None:
    with ExitStack() as stack:
        journal = None
        if Checkpoints(database).follows_journal() and not erasures_only:
            journal = stack.enter_context(closing(_Snapshot(database.folder)))
        connection = stack.enter_context(database.reading())
        unprocessed: Iterator[Unprocessed] = iter(())
        if journal:
            # With no checkpoint between the two views, the journal holds all that the store lacks.
            with database.writing():
                offset = connection.scalar(
                    select(partitions.c.next_offset).where(partitions.c.number == 0)
                )
                journal.freeze()
            unprocessed = _messages(journal, offset or 0)
        tables = stack.enter_context(
            closing(_rows(connection, ERASURES if erasures_only else TABLES))
        )
        heading = Heading(schema.FORMAT, time.time(), erasures_only)
        write_parts(
            file, heading, chain(tables, _access(connection) if erasures_only else unprocessed)
        )


def batches(connection: Connection, table: Table) -> Generator[list[tuple[Any, ...]], None, None]:
    has_blobs = any(isinstance(column.type, LargeBinary) for column in table.c)
    query = select(table).execution_options(yield_per=_ROWS_WITH_BLOBS if has_blobs else _ROWS)
    with connection.execute(query) as result:
        for rows in result.partitions():
            yield [tuple(row) for row in rows]


def _rows(connection: Connection, tables: Iterable[Table]) -> Generator[Rows, None, None]:
    for table in (each for each in tables if each not in _LEFT_OUT):
        for rows in batches(connection, table):
            yield Rows(str(table.name), list(map(str, table.c.keys())), rows)


def _access(connection: Connection) -> Iterator[Rows]:
    access = access_in(read_forgotten(connection).key, reader_of(connection))
    yield Rows(ACCESS, ["hash"], [(each,) for each in sorted(access.hashes)])
    yield Rows(DISABLED, ["tutor"], [(each,) for each in sorted(access.disabled)])


def _messages(journal: Journal, offset: int) -> Iterator[Unprocessed]:
    while messages := [*journal.read(offset).messages]:
        yield from (Unprocessed(source_of(each.headers), each.value or b"") for each in messages)
        offset = messages[-1].offset + 1
