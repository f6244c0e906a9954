"""Looks for words in a store: in its rows, inside what is compressed, and in a folder's bytes."""

from pathlib import Path

import zstandard

from tests.store.contents import contents


def traces(place, words):
    if isinstance(place, Path):
        seen = [path.read_bytes() for path in place.rglob("*") if path.is_file()]
        stores = [contents(place, path.name) for path in place.glob("*.db")]
    else:
        seen, stores = [], [contents(place)]
    rows = [row for tables in stores for rows in tables.values() for row in rows]
    seen += [_unpacked(cell) for row in rows for cell in row]
    return {word for word in words if any(word.encode() in part for part in seen)}


def _unpacked(cell):
    if not isinstance(cell, bytes):
        return str(cell).encode()
    start = cell.find(zstandard.FRAME_HEADER, 0, 16)
    return cell if start < 0 else zstandard.decompress(cell[start:])
