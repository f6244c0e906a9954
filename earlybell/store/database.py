"""Opens the store, and holds it to the settings that it was begun with."""

import secrets
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Table, create_engine, event, inspect, select
from sqlalchemy.dialects import sqlite
from sqlalchemy.exc import DatabaseError, IntegrityError

from earlybell.errors import EarlybellError
from earlybell.store import schema
from earlybell.store.schema.core import meta, metadata

FILE_NAME = "earlybell.db"


class Database:
    def __init__(self, folder: Path, create: bool = True) -> None:
        self.folder = folder
        if not create and not (folder / FILE_NAME).exists():
            raise EarlybellError(
                f"{folder} holds no data yet. Check --data, or run `earlybell ingest`."
            )
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        (folder / FILE_NAME).touch(mode=0o600)
        url = URL.create("sqlite", database=str(folder / FILE_NAME))
        # Parameters stay out of error messages: they are students' ids.
        self._engine = create_engine(url, connect_args={"timeout": 60}, hide_parameters=True)
        event.listen(self._engine, "connect", _configure)
        with self.reading() as connection:
            tables = set(inspect(connection).get_table_names())
            if "meta" in tables and int(read_meta(connection, "format") or 0) > schema.FORMAT:
                raise EarlybellError(f"The store in {folder} was written by a newer earlybell.")
        if not tables >= set(metadata.tables):
            with self.writing() as connection:
                metadata.create_all(connection)
                write_meta(connection, "format", str(schema.FORMAT))
                put(connection, meta, [("secret", secrets.token_hex(32))], replace=False)

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """One consistent view."""
        with self._transaction("BEGIN") as connection:
            yield connection

    @contextmanager
    def writing(self, durable: bool = True) -> Iterator[Connection]:
        """What is not durable may be lost to a power cut, until a later write that is."""
        flush = f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}"
        with self._transaction(flush, "BEGIN IMMEDIATE") as connection:
            yield connection

    def pin_timezone(self, timezone: str) -> None:
        with self.writing() as connection:
            pinned = read_meta(connection, "timezone") or timezone
            if pinned != timezone:
                raise EarlybellError(
                    f"The days in {self.folder} are cut in {pinned}, but the timezone setting is "
                    f"{timezone}. Set it to {pinned}, or use another data folder."
                )
            write_meta(connection, "timezone", timezone)

    def timezone(self) -> str:
        with self.reading() as connection:
            return read_meta(connection, "timezone") or "UTC"

    def scrub(self) -> bool:
        """Empty SQLite's own log, where deleted rows linger. False if a reader is in the way."""
        with self._engine.connect() as connection:
            return not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar()

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def _transaction(self, *opening: str) -> Iterator[Connection]:
        try:
            with self._engine.begin() as connection:
                for statement in opening:
                    connection.exec_driver_sql(statement)
                yield connection
        except IntegrityError:
            raise
        except DatabaseError as error:
            raise EarlybellError(f"The store in {self.folder} failed: {error.orig}.") from error


def _configure(connection: sqlite3.Connection, _: object) -> None:
    connection.isolation_level = None  # The driver would begin transactions too late.
    connection.executescript(
        "PRAGMA journal_mode = WAL; PRAGMA secure_delete = ON;"
        "PRAGMA synchronous = FULL; PRAGMA journal_size_limit = 32000000"
    )


def read_meta(connection: Connection, name: str) -> str | None:
    value: str | None = connection.scalar(select(meta.c.value).where(meta.c.name == name))
    return value


def write_meta(connection: Connection, name: str, value: str) -> None:
    put(connection, meta, [(name, value)])


def put(
    connection: Connection, table: Table, rows: Sequence[tuple[Any, ...]], replace: bool = True
) -> None:
    """Write rows whose values are in column order. The driver takes them as they are, for speed."""
    if rows:
        connection.exec_driver_sql(_upsert(table, replace), list(rows))


@cache
def _upsert(table: Table, replace: bool) -> str:
    insert = sqlite.insert(table)
    if replace:
        changed = {
            column.name: insert.excluded[column.name]
            for column in table.c
            if not column.primary_key
        }
        insert = insert.on_conflict_do_update(index_elements=list(table.primary_key), set_=changed)
    else:
        insert = insert.on_conflict_do_nothing()
    return str(insert.compile(dialect=sqlite.dialect()))
