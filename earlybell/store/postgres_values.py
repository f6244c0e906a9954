"""How text, and whole columns of rows, travel to PostgreSQL and back."""

import struct
from collections.abc import Iterator, Sequence
from functools import cache
from operator import itemgetter
from typing import Any

import numpy as np
import psycopg
from psycopg.abc import Buffer
from psycopg.adapt import AdaptersMap, Dumper, Loader
from sqlalchemy import Connection, Table

_ROWS_TO_A_STATEMENT = 10_000
_NULL = struct.pack(">i", -1)
# By the column's Python type: the server's name for it, and its binary form if that is fixed.
_FORMS = {
    bool: ("bool", "?"),
    int: ("int8", ">i8"),
    float: ("float8", ">f8"),
    str: ("text", None),
    bytes: ("bytea", None),
}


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


class _Array(bytearray):
    """In the server's binary form already. The driver takes several times as long to make it."""


class _ArrayDumper(Dumper):
    format = psycopg.pq.Format.BINARY

    def dump(self, obj: _Array) -> Buffer:
        return obj


ADAPTERS = AdaptersMap(psycopg.adapters)
ADAPTERS.register_dumper(str, _TextDumper)
ADAPTERS.register_dumper(_Array, _ArrayDumper)
ADAPTERS.register_loader("text", _TextLoader)
ADAPTERS.register_loader("varchar", _TextLoader)


def put_columns(
    connection: Connection, table: Table, rows: Sequence[tuple[Any, ...]], replace: bool
) -> None:
    """One statement may touch a row only once. Key order keeps two writers from deadlocking."""
    key = itemgetter(*(at for at, column in enumerate(table.c) if column.primary_key))
    winners = {key(row): row for row in (rows if replace else reversed(rows))}
    ordered = [winners[each] for each in sorted(winners)]
    for start in range(0, len(ordered), _ROWS_TO_A_STATEMENT):
        arrays = tuple(_arrays(table, ordered[start : start + _ROWS_TO_A_STATEMENT]))
        connection.exec_driver_sql(_upsert(table, replace), arrays)


def _arrays(table: Table, rows: Sequence[tuple[Any, ...]]) -> Iterator[_Array]:
    for column, values in zip(table.c, zip(*rows, strict=True), strict=True):
        name, form = _FORMS[column.type.python_type]
        oid = psycopg.adapters.types[name].oid
        array = _Array(struct.pack(">5i", 1, None in values, oid, len(values), 1))
        array += _numbers(values, form) if form else _strings(values, name == "text")
        yield array


def _numbers(values: Sequence[float | None], form: str) -> bytes:
    cells = np.empty(len(values), [("size", ">i4"), ("value", form)])
    missing = np.array([value is None for value in values])
    cells["size"] = np.where(missing, -1, np.dtype(form).itemsize)
    cells["value"] = [0 if value is None else value for value in values]
    sent = np.ones((len(values), cells.itemsize), bool)
    sent[missing, len(_NULL) :] = False
    return cells.view(np.uint8)[sent.ravel()].tobytes()


def _strings(values: Sequence[Any], are_text: bool) -> bytes:
    cells = {None: _NULL}
    for value in set(values) - {None}:
        body = _escaped(value) if are_text else value
        cells[value] = len(body).to_bytes(4) + body
    return b"".join(map(cells.__getitem__, values))


@cache
def _upsert(table: Table, replace: bool) -> str:
    arrays = ", ".join(f"%b::{_FORMS[column.type.python_type][0]}[]" for column in table.c)
    names = ", ".join(f'"{column.name}"' for column in table.c)
    key = ", ".join(f'"{column.name}"' for column in table.primary_key)
    others = [f'"{column.name}"' for column in table.c if not column.primary_key]
    changes = ", ".join(f"{name} = excluded.{name}" for name in others)
    conflict = f"({key}) DO UPDATE SET {changes}" if replace else "DO NOTHING"
    rows = f"SELECT * FROM unnest({arrays})"
    return f'INSERT INTO "{table.name}" ({names}) {rows} ON CONFLICT {conflict}'
