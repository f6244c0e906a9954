"""How text, and whole columns of rows, travel to PostgreSQL and back."""

from collections.abc import Sequence
from functools import cache
from math import isnan
from operator import itemgetter
from typing import Any

import psycopg
from psycopg.abc import Buffer
from psycopg.adapt import AdaptersMap, Dumper, Loader
from psycopg.pq import Format
from sqlalchemy import Column, Connection, Table

_ROWS_TO_A_STATEMENT = 10_000
_SERVER_TYPES = {bool: "bool", int: "int8", float: "float8", str: "text", bytes: "bytea"}


def _escaped(text: str) -> bytes:
    """The server's text cannot hold NUL, and an id may. This form sorts as the original does."""
    return text.encode().replace(b"\1", b"\1\2").replace(b"\0", b"\1\1")


class _TextDumper(Dumper):
    def dump(self, obj: str) -> bytes:
        return _escaped(obj)


class _TextLoader(Loader):
    def load(self, data: Buffer) -> str:
        text = str(data, "utf-8")
        return text.replace("\1\1", "\0").replace("\1\2", "\1") if "\1" in text else text


class _BinaryTextDumper(_TextDumper):
    format, oid = Format.BINARY, psycopg.adapters.types["text"].oid


ADAPTERS = AdaptersMap(psycopg.adapters)
ADAPTERS.register_dumper(str, _TextDumper)
ADAPTERS.register_dumper(None, _BinaryTextDumper)  # For the elements of a text array.
ADAPTERS.register_loader("text", _TextLoader)
ADAPTERS.register_loader("varchar", _TextLoader)


def _list_sent_as_array_of(server_type: str) -> type[list[Any]]:
    """For a plain list psycopg infers the type, and refuses one that mixes 1 with 0.5."""
    typed_list = type(f"{server_type}_list", (list,), {})
    array_oid = ADAPTERS.types[server_type].array_oid
    ADAPTERS.register_dumper(typed_list, ADAPTERS.get_dumper_by_oid(array_oid, Format.BINARY))
    return typed_list


_TYPED_LISTS = {kind: _list_sent_as_array_of(name) for kind, name in _SERVER_TYPES.items()}


def put_columns(
    connection: Connection, table: Table, rows: Sequence[tuple[Any, ...]], replace: bool
) -> None:
    """One statement may touch a row only once. Key order keeps two writers from deadlocking."""
    key = itemgetter(*(at for at, column in enumerate(table.c) if column.primary_key))
    winners = {key(row): row for row in (rows if replace else reversed(rows))}
    ordered = [winners[each] for each in sorted(winners)]
    for start in range(0, len(ordered), _ROWS_TO_A_STATEMENT):
        columns = zip(*ordered[start : start + _ROWS_TO_A_STATEMENT], strict=True)
        connection.exec_driver_sql(_upsert(table, replace), tuple(map(_array, table.c, columns)))


def _array(column: Column[Any], values: Sequence[Any]) -> list[Any]:
    kind = column.type.python_type
    if column.nullable and kind in (int, float):
        values = [None if each is None or isnan(each) else kind(each) for each in values]
    return _TYPED_LISTS[kind](values)


@cache
def _upsert(table: Table, replace: bool) -> str:
    arrays = ", ".join(["%b"] * len(table.c))
    names = ", ".join(f'"{column.name}"' for column in table.c)
    key = ", ".join(f'"{column.name}"' for column in table.primary_key)
    others = [f'"{column.name}"' for column in table.c if not column.primary_key]
    changes = ", ".join(f"{name} = excluded.{name}" for name in others)
    conflict = f"({key}) DO UPDATE SET {changes}" if replace else "DO NOTHING"
    rows = f"SELECT * FROM unnest({arrays})"
    return f'INSERT INTO "{table.name}" ({names}) {rows} ON CONFLICT {conflict}'
