"""Looks for words in a store: in its rows, inside what is compressed, and in a folder's bytes."""

import sqlite3
from contextlib import closing
from pathlib import Path

import psycopg
import zstandard


def traces(place, words):
    if isinstance(place, Path):
        seen = [path.read_bytes() for path in place.rglob("*") if path.is_file()]
        for path in place.glob("*.db"):
            store = sqlite3.connect(f"file:{path}?mode=ro", uri=True)
            seen += _cells(store, "SELECT name FROM sqlite_schema WHERE type = 'table'")
    else:
        store = psycopg.connect(place.get_secret_value())
        seen = _cells(store, "SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
    return {word for word in words if any(word.encode() in part for part in seen)}


def _cells(store, table_names):
    with closing(store):
        cells = [
            cell if isinstance(cell, bytes) else str(cell).encode()
            for (table,) in store.execute(table_names).fetchall()
            for row in store.execute(f"SELECT * FROM {table}")
            for cell in row
        ]
    return [
        zstandard.decompress(cell[cell.index(zstandard.FRAME_HEADER) :])
        if zstandard.FRAME_HEADER in cell[:16]
        else cell
        for cell in cells
    ]
