"""Both stores give back what they were given, and in the same order."""

from contextlib import closing
from math import nan

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from sqlalchemy import delete, select

from earlybell.store.engine.database import Database, put
from earlybell.store.engine.portable import among
from earlybell.store.schema.core import fact_chunks, standings
from earlybell.store.schema.people import people
from earlybell.store.state.records import STANDING_COLUMNS

TEXT = st.text(st.characters(codec="utf-8") | st.sampled_from("\0\1\2%\\\"'{},aB"), max_size=6)
DAY, RISK = st.integers(1, 10**6), st.none() | st.floats(allow_nan=False) | st.integers(0, 1)
FLAG = st.booleans()
STANDING = st.tuples(
    *(st.sampled_from(["a", "B", "\0"]), TEXT, FLAG, RISK, RISK, st.integers(0, 2**63 - 1)),
    *(st.none() | DAY, FLAG, FLAG, DAY, TEXT, st.none() | TEXT),
    *(RISK, RISK, st.none() | DAY, st.none() | DAY),
)


@pytest.fixture
def database(place):
    with closing(Database(place)) as database:
        yield database


@given(st.lists(STANDING, max_size=8), FLAG)
def test_rows_come_back_as_they_were_put_and_sort_by_their_bytes(database, rows, replace):
    rows += [(*row[:10], "again", *row[11:]) for row in rows[:2]]
    winners = {row[:2]: row for row in (rows if replace else reversed(rows))}
    with database.writing(durable=False) as connection:
        connection.execute(delete(standings))
        put(connection, standings, rows, replace)
        stored = connection.execute(select(standings).order_by(*standings.primary_key))
        assert stored.all() == [winners[key] for key in sorted(winners)]


def test_the_core_orders_a_standings_values_as_the_table_does():
    assert list(STANDING_COLUMNS) == standings.c.keys()


def test_nan_is_stored_as_null_and_numbers_as_their_columns_kind(database):
    given = "c", "s", 1, nan, 0.5, 3, 739_000.0, 0, 1, 7, "m", None, nan, nan, nan, 2
    with database.writing() as connection:
        put(connection, standings, [given])
        stored = connection.execute(select(standings)).one()
    wanted = "c", "s", True, None, 0.5, 3, 739_000, False, True, 7, "m", *[None] * 4, 2
    assert repr(tuple(stored)) == repr(wanted)


def test_more_rows_than_one_statement_takes(database):
    rows = [("c", number, number.to_bytes(number % 5 + 2)) for number in range(25_000)]
    with database.writing() as connection:
        put(connection, fact_chunks, [*rows, ("d", 0, b"")])
        stored = connection.execute(select(fact_chunks).order_by(*fact_chunks.primary_key))
        assert stored.all() == [*rows, ("d", 0, b"")]


@given(st.sets(TEXT, max_size=6), st.sets(TEXT, max_size=3))
@example({"a\0b"}, {"a", "a\1\1b"})
def test_ids_are_found_exactly(database, wanted, others):
    with database.writing(durable=False) as connection:
        connection.execute(delete(people))
        put(connection, people, [(id_, None, None) for id_ in wanted | others])
        for chosen in among(people.c.student, wanted), people.c.student.in_(wanted):
            assert set(connection.scalars(select(people.c.student).where(chosen))) == wanted
