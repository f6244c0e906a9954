"""A void finds its target without reading the rest of the store."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sqlalchemy import MetaData, create_engine, func, select

from earlybell.store.engine.database import Database
from earlybell.store.schema import core
from earlybell.store.state import event_index
from earlybell.store.state.blobs import pack
from earlybell.store.state.checkpoints import Checkpoints, save_state
from earlybell.store.state.erasure import remove_courses
from earlybell.store.state.records import Checkpoint, DayChunk, Removal
from tests.campus import Campus, on
from tests.store.test_migrations import at_format


@pytest.fixture
def connection(place, monkeypatch):
    monkeypatch.setattr(event_index, "NODE_ENTRIES", 200)
    monkeypatch.setattr(event_index, "NODE_ROWS", 4)
    with Database(place).writing() as connection:
        yield connection


def save(connection, course, day, keys, number=0):
    ledger = pack([np.array(keys, np.uint64).tobytes(), b""])
    save_state(connection, Checkpoint(days=[DayChunk(course, day, number, b"", ledger)]))


def sizes(connection):
    table = core.event_index.c
    query = select(func.sum(func.length(table.entries))).group_by(table.node)
    return [size // 8 for size in connection.scalars(query)]


def test_every_key_is_found_and_no_node_grows_with_the_store(connection):
    rng, stored = np.random.default_rng(0), {}
    for day in range(739_000, 739_040):
        keys = rng.integers(0, 2**64, rng.choice([3, 40, 900]), np.uint64).tolist()
        stored[course := f"C{day % 3}", day] = keys
        save(connection, course, day, keys[:2])
        save(connection, course, day, keys[2:], number=1)
        save(connection, course, day, keys)  # As when the day closes.
    assert sum(sizes(connection)) == sum(map(len, stored.values()))
    assert max(sizes(connection)) <= 300 and len(sizes(connection)) > 33
    for place, keys in stored.items():
        assert event_index.places_of(connection, keys[-1:]) == [place]
    firsts = [keys[0] for keys in stored.values()]
    assert sorted(event_index.places_of(connection, firsts)) == sorted(stored)
    assert event_index.places_of(connection, range(100)) == []


def test_workers_that_add_at_once_lose_nothing(place, monkeypatch):
    monkeypatch.setattr(event_index, "NODE_ENTRIES", 100)
    database = Database(place)

    def work(number):
        for day in range(15):
            with database.writing(durable=False, partitions=[number], alone=False) as connection:
                first = (number * 15 + day) * 120
                save(connection, f"C{number}", day, range(first, first + 120))

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(work, range(3)))
    with database.reading() as connection:
        assert sum(sizes(connection)) == 3 * 15 * 120
        assert len(event_index.places_of(connection, range(0, 3 * 15 * 120, 120))) == 3 * 15


def test_the_entries_of_a_course_that_is_gone_make_way(connection):
    save(connection, "old", 1, range(3000))
    remove_courses(connection, [Removal("old", None)])
    assert event_index.places_of(connection, [5]) == []
    save(connection, "new", 1, range(3000, 15_000))
    assert sum(sizes(connection)) == 12_000


def take_back_to_format_4(database, scratch):
    """Drops each table, index and column that a store made by the first migrations lacks."""
    at_format(scratch, 4)
    (old := MetaData()).reflect(engine := create_engine(f"sqlite:///{scratch}/earlybell.db"))
    engine.dispose()
    with database.writing() as connection:
        for name, table in core.metadata.tables.items():
            if name not in old.tables:
                table.drop(connection)
                continue
            for index in table.indexes:
                if index.name not in {each.name for each in old.tables[name].indexes}:
                    index.drop(connection)
            for column in set(table.c.keys()) - set(old.tables[name].c.keys()):
                connection.exec_driver_sql(f"ALTER TABLE {name} DROP COLUMN {column}")
        connection.execute(core.alembic_version.update().values(version_num="4"))
        connection.execute(core.meta.update().filter_by(name="format").values(value="4"))


@pytest.mark.parametrize("is_upgraded", [False, True], ids=["new store", "upgraded"])
def test_a_void_reads_only_the_course_of_its_target(place, tmp_path, monkeypatch, is_upgraded):
    campus = Campus(place, partitions=2)
    courses = [f"C{number}" for number in range(8)]
    dates = [campus.event("course", course=each, start=on(0), end=on(2)) for each in courses]
    clicks = [
        campus.event("activity", "s1", day, course=each) for each in courses for day in range(3)
    ]
    campus.backfill(dates + clicks, through=4)
    if is_upgraded:
        take_back_to_format_4(campus.database, tmp_path / "old")
        campus.database = Database(place)
    campus.restart()
    campus.process()
    read = set()
    for method in "ledger", "ledgers", "courses":

        def spy(self, names, *rest, real=getattr(Checkpoints, method), **options):  # noqa: B008
            read.update([names] if isinstance(names, str) else names)
            return real(self, names, *rest, **options)

        monkeypatch.setattr(Checkpoints, method, spy)

    campus.send(campus.event("void", target="no such event"))
    assert read == set()
    campus.send(campus.event("void", target=clicks[4]["id"]))
    assert read == {"C1"}
    activity = {row["course"]: row["activity"] for row in campus.standings()}
    assert activity == dict.fromkeys(courses, 3) | {"C1": 2}
