"""Opens the store, and holds it to the settings that it was begun with."""

import secrets
from collections.abc import Collection, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any, Protocol

from pydantic import SecretStr
from sqlalchemy import Connection, Engine, Table, exc, inspect, select
from sqlalchemy.dialects import sqlite

from earlybell.errors import EarlybellError, StoreUnavailable
from earlybell.store import schema
from earlybell.store.engine.portable import is_embedded
from earlybell.store.engine.sqlite import Sqlite
from earlybell.store.schema.core import alembic_version, meta, metadata

# SQLite's driver gives up the interpreter at each statement, and may wait to get it back.
_ROWS_A_STATEMENT = 256, 64, 16, 4, 1


class NoStoreError(EarlybellError):
    """Nothing has been stored there yet."""


class _Backend(Protocol):
    name: str
    engine: Engine

    def exists(self) -> bool: ...

    def begin_reading(self, connection: Connection) -> None: ...

    def begin_writing(
        self, connection: Connection, durable: bool, partitions: Collection[int], alone: bool
    ) -> None: ...

    def exclusively(self, job: str) -> AbstractContextManager[bool]: ...

    def scrub(self, connection: Connection) -> bool: ...

    def has_other_users(self) -> bool: ...

    def diagnose(self, error: BaseException) -> tuple[str, bool]:
        """The driver's reason, free of secrets and of rows, and whether it may pass."""


class Database:
    """`place` is a data folder or a PostgreSQL URL, as `Settings.store` gives."""

    def __init__(self, place: Path | SecretStr, create: bool = True) -> None:
        self.place = place
        self._backend = _backend_for(place, create)
        self.name = self._backend.name  # Safe to show.
        try:
            self._prepare(create)
        except BaseException:
            self.close()
            raise

    @property
    def folder(self) -> Path:
        if not isinstance(self.place, Path):
            raise EarlybellError(f"{self.name} has no data folder.")
        return self.place

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """One consistent view."""
        with self._connected() as connection:
            self._backend.begin_reading(connection)
            yield connection

    @contextmanager
    def writing(
        self, durable: bool = True, partitions: Collection[int] = (), alone: bool = True
    ) -> Iterator[Connection]:
        """What is not durable may be lost to a power cut, until a later write that is.

        Writers who are `alone` take turns, so what one reads, no other changes before it commits.
        So do writers who name the same partition. Any others may run side by side.
        """
        with self._connected() as connection:
            self._backend.begin_writing(connection, durable, partitions, alone)
            yield connection

    @contextmanager
    def exclusively(self, job: str) -> Iterator[bool]:
        """True for one process at a time, until it is done or dies. The others do not wait."""
        with self._explained(), self._backend.exclusively(job) as has_turn:
            yield has_turn

    def pin_timezone(self, timezone: str) -> None:
        with self.writing() as connection:
            pinned = read_meta(connection, "timezone") or timezone
            if pinned != timezone:
                raise EarlybellError(
                    f"The days in {self.name} are cut in {pinned}, but the timezone setting is "
                    f"{timezone}. Set it to {pinned}, or use another store."
                )
            write_meta(connection, "timezone", timezone)

    def timezone(self) -> str:
        with self.reading() as connection:
            return read_meta(connection, "timezone") or "UTC"

    def scrub(self) -> bool:
        """Clear the places where deleted rows linger. False if a reader is in the way."""
        with self._connected() as connection:
            return self._backend.scrub(connection)

    def has_other_users(self) -> bool:
        """Whether any other earlybell has the store open."""
        self.close()
        with self._explained():
            return self._backend.has_other_users()

    def close(self) -> None:
        self._backend.engine.dispose()

    def _prepare(self, create: bool) -> None:
        found = None
        if self._backend.exists():
            with self.reading() as connection:
                found = self._format(connection)
        if found is None and not create:
            setting = "--data" if isinstance(self.place, Path) else "the database setting"
            raise NoStoreError(
                f"{self.name} holds no data yet. Check {setting}, or run `earlybell ingest`."
            )
        if found != schema.FORMAT:
            with self.writing() as connection:
                _bring_up_to_date(connection, self._format(connection))  # Another may have.

    def _format(self, connection: Connection) -> int | None:
        """None if there is no store."""
        tables = set(inspect(connection).get_table_names())
        found = read_meta(connection, "format") if "meta" in tables else None
        if found is None and not tables.isdisjoint(metadata.tables):
            raise EarlybellError(f"{self.name} holds tables that are not earlybell's.")
        if found and int(found) > schema.FORMAT:
            raise EarlybellError(
                f"The store in {self.name} was written by a newer earlybell: its format is "
                f"{found}, and this one reads up to {schema.FORMAT}. Upgrade earlybell."
            )
        if found and int(found) < schema.OLDEST_FORMAT:
            raise EarlybellError(
                f"The store in {self.name} has format {found}, which was never released. Ingest "
                "its files into a new one."
            )
        return int(found) if found else None

    @contextmanager
    def _connected(self) -> Iterator[Connection]:
        with self._explained(), self._backend.engine.begin() as connection:
            yield connection

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except exc.TimeoutError:
            raise StoreUnavailable(f"Every connection to {self.name} is busy.") from None
        except exc.DBAPIError as error:
            reason, may_pass = self._backend.diagnose(error.orig or error)
            kind = StoreUnavailable if may_pass else EarlybellError
            raise kind(f"The store in {self.name} failed: {reason}.") from None


def _bring_up_to_date(connection: Connection, found: int | None) -> None:
    if found is None:
        metadata.create_all(connection)
        connection.execute(alembic_version.insert().values(version_num=str(schema.FORMAT)))
        write_meta(connection, "secret", secrets.token_hex(32))
    elif found < schema.FORMAT:
        from earlybell.store.migrations import upgrade  # Alembic is slow to import.

        upgrade(connection, schema.FORMAT)
    write_meta(connection, "format", str(schema.FORMAT))


def _backend_for(place: Path | SecretStr, create: bool) -> _Backend:
    if isinstance(place, Path):
        return Sqlite(place, create)
    from earlybell.store.engine.postgres import Postgres  # psycopg is slow to import.

    return Postgres(place.get_secret_value())


def read_meta(connection: Connection, name: str) -> str | None:
    value: str | None = connection.scalar(select(meta.c.value).where(meta.c.name == name))
    return value


def write_meta(connection: Connection, name: str, value: str) -> None:
    put(connection, meta, [(name, value)])


def put(
    connection: Connection, table: Table, rows: Sequence[tuple[Any, ...]], replace: bool = True
) -> None:
    """Write rows whose values are in column order. The driver takes them as they are, for speed.

    NaN may stand for a null number, and 0 or 1 for a flag. SQLite's driver takes those ten times
    as fast as None and booleans.
    """
    if rows and is_embedded(connection):
        done = 0
        for size in _ROWS_A_STATEMENT:
            starts = range(done, len(rows) - size + 1, size)
            if values := [tuple(chain.from_iterable(rows[at : at + size])) for at in starts]:
                connection.exec_driver_sql(_upsert(table, replace, size), values)
                done += size * len(values)
    elif rows:
        from earlybell.store.engine.postgres_values import put_columns

        put_columns(connection, table, rows, replace)


@cache
def _upsert(table: Table, replace: bool, rows: int) -> str:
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
    row = f"({', '.join('?' * len(table.c))})"
    return str(insert.compile(dialect=sqlite.dialect())).replace(row, ", ".join([row] * rows))
