"""Finds the ledger that holds an event, by its key alone, so that a void need not read them all.

An entry is 64 bits: 32 of the event's key, 20 of a hash of its course, and the last 12 of its day.
Entries are kept in a tree. New ones are added to the root, as a row. A node that grows too large
passes its entries down to 32 children, by the next five bits of their keys. So a search reads one
small node at each level, and there are four levels for 500 million events.

The ledger has the last word. The entry of an event that is gone stays here until its course is
gone too, and its node is next rewritten.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

import numpy as np
from msgspec import Struct
from sqlalchemy import ColumnElement, Connection, delete, func, insert, select
from xxhash import xxh3_64_intdigest

from earlybell.store.engine.database import put
from earlybell.store.engine.portable import among, gathered
from earlybell.store.schema.core import course_codes, day_chunks, event_index
from earlybell.store.state.blobs import is_intact, unpack
from earlybell.store.state.records import DayChunk

NODE_ENTRIES, NODE_ROWS = 16_384, 32
_CHILD_BITS, _LEVELS = 5, 6
_ROOT = 1  # A node's number is a 1, and then the bits with which its keys begin.
_KEY_SHIFT, _DAY_BITS = 32, 12
_PLACE_MASK, _DAYS = (1 << _KEY_SHIFT) - 1, 1 << _DAY_BITS
_SPREAD = 0x9E3779B97F4A7C15  # A client may choose keys that differ only in their last bits.
_VALUES_A_STATEMENT, _ENTRIES_A_WRITE = 5_000, 4_000_000
_ENTRY = np.dtype("<u8")
_LEDGERS = select(day_chunks.c.course, day_chunks.c.day, day_chunks.c.ledger)
_CODES = select(course_codes.c.code)


class _LedgerKeys(Struct, array_like=True):
    """The first field of a stored ledger."""

    keys: bytes


def index_days(connection: Connection, chunks: Sequence[DayChunk]) -> None:
    """Call it before the chunks are stored: those that replace a day repeat its events."""
    whole: defaultdict[int, list[str]] = defaultdict(list)
    for chunk in chunks:
        if not chunk.number:
            whole[chunk.day].append(chunk.course)
    replaced = [
        (course, day, ledger)
        for day, names in whole.items()
        for course, _, ledger in connection.execute(
            _LEDGERS.where(among(day_chunks.c.course, names), day_chunks.c.day == day)
        )
    ]
    _add_courses(connection, {name for names in whole.values() for name in names})
    entries = _entries([(chunk.course, chunk.day, chunk.ledger) for chunk in chunks])
    _add(connection, entries[~_is_among(entries, _entries(replaced))])


def index_stored(connection: Connection, *which: ColumnElement[bool]) -> None:
    """For ledgers that were stored without being indexed."""
    names = connection.scalars(select(day_chunks.c.course).where(*which).distinct()).all()
    _add_courses(connection, names)
    waiting, size = [], 0
    for name in names:
        rows = connection.execute(_LEDGERS.where(day_chunks.c.course == name, *which))
        waiting.append(_entries([(name, day, ledger) for _, day, ledger in rows]))
        size += len(waiting[-1])
        if size > _ENTRIES_A_WRITE or name == names[-1]:
            _add(connection, np.sort(np.concatenate(waiting)))
            waiting, size = [], 0


def places_of(connection: Connection, keys: Collection[int]) -> list[tuple[str, int]]:
    wanted = np.sort(_shortened(np.array([*keys], np.uint64)))
    nodes = {node for level in range(_LEVELS + 1) for node in _nodes_at(level, wanted).tolist()}
    days: defaultdict[int, set[int]] = defaultdict(set)
    for some in _in_groups(nodes):
        query = select(event_index.c.entries).where(event_index.c.node.in_(some))
        for blobs in connection.scalars(query).partitions(NODE_ROWS * _LEVELS):
            entries = np.frombuffer(b"".join(blobs), _ENTRY)
            found = entries[_is_among(entries >> _KEY_SHIFT << _KEY_SHIFT, wanted)]
            for place in (found & _PLACE_MASK).tolist():
                days[place >> _DAY_BITS].add(place % _DAYS)
    stored = select(course_codes.c.code, day_chunks.c.course, day_chunks.c.day).distinct()
    stored = stored.where(course_codes.c.course == day_chunks.c.course)
    return [
        (course, day)
        for some in _in_groups(days)
        for code, course, day in connection.execute(stored.where(course_codes.c.code.in_(some)))
        if day % _DAYS in days[code]
    ]


def _add(connection: Connection, entries: np.ndarray) -> None:
    """The entries are in order."""
    arriving = {_ROOT: entries} if len(entries) else {}
    for level in range(_LEVELS + 1):
        if not arriving:
            return
        full = _full_nodes(connection, arriving)
        for node, held in _take_out(connection, full).items():
            arriving[node] = np.sort(np.concatenate([arriving[node], held]))
        passing = [n for n in full if len(arriving[n]) > _capacity(n) and level < _LEVELS]
        passed = [arriving.pop(node) for node in sorted(passing)]
        if rows := [
            {"node": node, "entries": own.astype(_ENTRY).tobytes()}
            for node, own in arriving.items()
        ]:
            connection.execute(insert(event_index), rows)
        arriving = dict(_by_node(level + 1, np.concatenate(passed))) if passed else {}


def _full_nodes(connection: Connection, arriving: Mapping[int, np.ndarray]) -> list[int]:
    """Those that cannot take their entries as one more row."""
    node, size = event_index.c.node, func.sum(func.length(event_index.c.entries))
    query = select(node, func.count(), size).group_by(node)
    held = {
        number: (rows, size // _ENTRY.itemsize)
        for some in _in_groups(arriving)
        for number, rows, size in connection.execute(query.where(node.in_(some)))
    }
    return [
        number
        for number, new in arriving.items()
        for rows, entries in [held.get(number, (0, 0))]
        if rows >= NODE_ROWS or entries + len(new) > _capacity(number)
    ]


def _take_out(connection: Connection, nodes: Collection[int]) -> dict[int, np.ndarray]:
    """Deletes these nodes' rows, but for those that another worker is moving."""
    blobs: defaultdict[int, list[bytes]] = defaultdict(list)
    for some in _in_groups(nodes):
        own = event_index.alias()
        free = select(own.c.id).where(own.c.node.in_(some)).with_for_update(skip_locked=True)
        taken = delete(event_index).where(event_index.c.id.in_(free))
        for _, node, blob in connection.execute(taken.returning(event_index)):
            blobs[node].append(blob)
    held = {node: np.frombuffer(b"".join(own), _ENTRY) for node, own in blobs.items()}
    if not held.keys() - {_ROOT}:  # The root is rewritten too often to be worth clearing.
        return held
    is_in_use = np.zeros(1 << _KEY_SHIFT - _DAY_BITS, bool)
    is_in_use[[code for (code,) in gathered(connection, _CODES)]] = True
    return {node: own[is_in_use[(own & _PLACE_MASK) >> _DAY_BITS]] for node, own in held.items()}


def _capacity(node: int) -> float:
    """It varies, or all the nodes of a level would fill up during the same checkpoint."""
    return NODE_ENTRIES * (0.5 + node * _SPREAD % 2**64 / 2**64)


def _by_node(level: int, entries: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    nodes = _nodes_at(level, entries)
    starts = np.flatnonzero(nodes[1:] != nodes[:-1]) + 1
    return zip(nodes[[0, *starts]].tolist(), np.split(entries, starts), strict=True)


def _nodes_at(level: int, entries: np.ndarray) -> np.ndarray:
    bits = level * _CHILD_BITS
    return np.asarray(entries >> _KEY_SHIFT >> _KEY_SHIFT - bits | _ROOT << bits)


def _entries(ledgers: Iterable[tuple[str, int, bytes]]) -> np.ndarray:
    """In order. A damaged ledger has none."""
    keys, places = [], []
    for course, day, ledger in ledgers:
        if is_intact(ledger):
            keys.append(unpack(ledger, _LedgerKeys).keys)
            places.append(_code_of(course) << _DAY_BITS | day % _DAYS)
    each_place = np.array(places, np.uint64).repeat([len(own) // _ENTRY.itemsize for own in keys])
    return np.sort(_shortened(np.frombuffer(b"".join(keys), np.uint64)) | each_place)


def _shortened(keys: np.ndarray) -> np.ndarray:
    return np.asarray(keys * np.uint64(_SPREAD) >> _KEY_SHIFT << _KEY_SHIFT)


def _is_among(values: np.ndarray, ordered: np.ndarray) -> np.ndarray:
    """Several times as quick as `np.isin`, which would sort both."""
    if not len(ordered):
        return np.zeros(len(values), bool)
    return np.asarray(ordered.take(ordered.searchsorted(values), mode="clip") == values)


def _add_courses(connection: Connection, names: Iterable[str]) -> None:
    put(connection, course_codes, [(name, _code_of(name)) for name in names], replace=False)


def _code_of(course: str) -> int:
    return xxh3_64_intdigest(course.encode()) >> 64 - (_KEY_SHIFT - _DAY_BITS)


def _in_groups(numbers: Iterable[int]) -> Iterator[list[int]]:
    listed = sorted(numbers)
    starts = range(0, len(listed), _VALUES_A_STATEMENT)
    return (listed[start : start + _VALUES_A_STATEMENT] for start in starts)
