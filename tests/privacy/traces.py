"""Looks for words in a data folder: in its bytes, and inside whatever is compressed."""

import sqlite3
from contextlib import closing

import zstandard


def traces(folder, words):
    seen = [path.read_bytes() for path in folder.rglob("*") if path.is_file()]
    for path in folder.glob("*.db"):
        seen += _unpacked(path)
    return {word for word in words if any(word.encode() in part for part in seen)}


def _unpacked(path):
    with closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True)) as store:
        tables = store.execute("SELECT name FROM sqlite_schema WHERE type = 'table'").fetchall()
        cells = [
            cell
            for (table,) in tables
            for row in store.execute(f"SELECT * FROM {table}")
            for cell in row
        ]
    return [
        zstandard.decompress(cell[cell.index(zstandard.FRAME_HEADER) :])
        for cell in cells
        if isinstance(cell, bytes) and zstandard.FRAME_HEADER in cell[:6]
    ]
