"""Reads a store with its driver alone."""

import sqlite3
from contextlib import closing
from pathlib import Path

import psycopg


def contents(place, file="earlybell.db"):
    """Each table's rows."""
    if isinstance(place, Path):
        store = sqlite3.connect(f"file:{place / file}?mode=ro", uri=True)
        names = "SELECT name FROM sqlite_schema WHERE type = 'table'"
    else:
        store = psycopg.connect(place.get_secret_value())
        names = "SELECT tablename FROM pg_tables WHERE schemaname = 'public'"
    with closing(store):
        return {
            table: set(store.execute(f"SELECT * FROM {table}"))
            for (table,) in store.execute(names).fetchall()
        }
