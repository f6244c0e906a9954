"""The few things that SQLite and PostgreSQL say differently."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

import msgspec
from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Connection,
    Dialect,
    FromClause,
    Select,
    Table,
    Text,
    TypeDecorator,
    bindparam,
    exists,
    func,
    select,
)
from sqlalchemy.dialects import sqlite
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement

_KEY_BYTES = 2660


def is_embedded(connection: Connection) -> bool:
    return connection.dialect.name == "sqlite"


def insert_into(connection: Connection, table: Table) -> sqlite.Insert:
    """An INSERT that can take ON CONFLICT, for which both dialects have the same methods."""
    if is_embedded(connection):
        return sqlite.insert(table)
    from sqlalchemy.dialects import postgresql  # Slow to import.

    return postgresql.insert(table)  # type: ignore[return-value]


def gathered(connection: Connection, query: Select[*tuple[Any, ...]]) -> Sequence[Sequence[Any]]:
    """The rows of a query, in any order. Fractions may be rounded to 15 digits."""
    if not is_embedded(connection):
        return connection.execute(query).all()
    # As one value: each row fetched is a wait for the interpreter, which the agents share.
    return list(msgspec.json.decode(connection.execute(_as_one_value(query)).scalar_one()))


@lru_cache(maxsize=4)  # Building it costs more than running it, for the query of each write.
def _as_one_value(query: Select[*tuple[Any, ...]]) -> Select[Any]:
    return select(func.json_group_array(func.json_array(*query.subquery().c)))


def continue_numbering(connection: Connection, table: Table) -> None:
    """After rows were put in with their serial numbers. SQLite sees to it itself."""
    if (serial := table.autoincrement_column) is not None and not is_embedded(connection):
        sequence = func.pg_get_serial_sequence(table.name, serial.name)
        connection.execute(select(func.setval(sequence, func.coalesce(func.max(serial), 1))))


def fits_a_key(key: tuple[str, ...]) -> bool:
    """PostgreSQL refuses a longer key, which would fail the other input that came with it."""
    whole = "".join(key)
    if len(whole) <= _KEY_BYTES // 4:  # No character takes more than four bytes.
        return True
    return len(whole.encode()) + whole.count("\0") + whole.count("\1") <= _KEY_BYTES


def among(column: ColumnElement[str], values: Iterable[str]) -> ColumnElement[bool]:
    """IN, for more values than a statement may have parameters."""
    listed = list(values)
    odd = [value for value in listed if "\0" in value]  # SQLite's JSON ends a string there.
    plain = bindparam(None, [value for value in listed if "\0" not in value], _Texts())
    found: ColumnElement[bool] = column.bool_op("IN")(_Each(plain))
    return found | column.in_(odd) if odd else found


def has_row(table: FromClause, *conditions: ColumnElement[bool]) -> ColumnElement[bool]:
    """EXISTS, in which every other table is that of an enclosing query, however far out."""
    return exists().select_from(table).where(*conditions).correlate_except(table)


class truncated(FunctionElement[int]):
    """A number without its fraction."""

    type, inherit_cache = BigInteger(), True


class as_stored(FunctionElement[str]):
    """A value with the type and collation of a text column."""

    type, inherit_cache = Text(), True


class _Each(FunctionElement[str]):
    inherit_cache = True


class _Texts(TypeDecorator[list[str]]):
    impl, cache_ok = Text, True
    render_bind_cast = False

    def process_bind_param(self, value: list[str] | None, dialect: Dialect) -> Any:
        return msgspec.json.encode(value).decode() if dialect.name == "sqlite" else value


def _written(construct: type[FunctionElement[Any]], **by_dialect: str) -> None:
    @compiles(construct)
    def write(element: FunctionElement[Any], compiler: SQLCompiler, **options: Any) -> str:
        arguments = list(element.clauses)
        return re.sub(
            r"{(\d)}",
            lambda place: compiler.process(arguments[int(place[1])], **options),
            by_dialect[compiler.dialect.name],
        )


_written(truncated, sqlite="CAST({0} AS INTEGER)", postgresql="CAST(trunc({0}) AS BIGINT)")
_written(as_stored, sqlite="{0}", postgresql='CAST({0} AS TEXT) COLLATE "C"')
_written(
    _Each,
    sqlite="(SELECT value FROM json_each({0}))",
    postgresql="(SELECT unnest(CAST({0} AS TEXT[])))",
)
