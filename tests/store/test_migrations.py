"""Old stores open, new ones are left alone, and the migrations keep up with the schema."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from pydantic import SecretStr
from sqlalchemy import inspect, select

from earlybell.errors import EarlybellError
from earlybell.store import migrations
from earlybell.store.engine.database import Database, read_meta, write_meta
from earlybell.store.schema import FORMAT, OLDEST_FORMAT
from earlybell.store.schema.core import alembic_version, metadata
from tests.programs import ROOT, setting_for
from tests.store.contents import contents


def at_format(place, number):
    """Makes a store by the migrations alone."""
    with closing(Database(place)) as database, database.writing() as connection:
        metadata.drop_all(connection)
        migrations.upgrade(connection, number)
        write_meta(connection, "format", str(number))
        write_meta(connection, "secret", "old")


def described(place):
    with closing(Database(place)) as database, database.reading() as connection:
        found = inspect(connection)
        return {
            table: repr(
                [
                    found.get_columns(table),
                    found.get_pk_constraint(table),
                    found.get_unique_constraints(table),
                    found.get_table_options(table),
                    [
                        index | {"dialect_options": [*map(str, index["dialect_options"].values())]}
                        for index in found.get_indexes(table)
                    ],
                ]
            )
            for table in found.get_table_names()
        }


def test_the_migrations_give_exactly_the_schema(place):
    from_metadata = described(place)
    at_format(place, OLDEST_FORMAT)
    assert described(place) == from_metadata and from_metadata.keys() == metadata.tables.keys()
    revisions = Path(migrations.__file__).parent.glob("versions/*.py")
    assert sorted(int(path.name.split("_")[0]) for path in revisions) == [
        *range(OLDEST_FORMAT, FORMAT + 1)
    ]


@pytest.mark.parametrize("is_old", [False, True])
def test_processes_that_start_at_once_make_or_migrate_it_once(place, earlybell, is_old):
    if is_old:
        at_format(place, OLDEST_FORMAT)
    earlybell.settings |= setting_for(place)
    # Each has its imports behind it when it is told to go.
    script = (
        "import earlybell.store.migrations, earlybell.store.engine.postgres;"
        "from earlybell.settings import load_settings;"
        "from earlybell.store.engine.database import Database, read_meta;"
        "print(flush=True); input(); database = Database(load_settings().store)\n"
        "with database.reading() as connection: print(read_meta(connection, 'secret'))"
    )
    how = earlybell._how(()) | {"args": [sys.executable, "-c", script], "text": True}
    started = [subprocess.Popen(**how, stdin=-1, stdout=-1) for _ in range(3)]
    assert [each.stdout.readline() for each in started] == ["\n"] * 3
    with ThreadPoolExecutor(3) as pool:
        secrets = set(pool.map(lambda each: each.communicate("\n")[0].strip(), started))
    assert [each.returncode for each in started] == [0] * 3
    with closing(Database(place)) as database, database.reading() as connection:
        assert secrets == {"old" if is_old else read_meta(connection, "secret")}
        assert connection.scalars(select(alembic_version)).all() == [str(FORMAT)]


def test_a_migration_that_fails_changes_nothing(place, monkeypatch):
    at_format(place, OLDEST_FORMAT)
    before, upgrade = contents(place), migrations.upgrade
    monkeypatch.setattr(migrations, "upgrade", lambda *given: [upgrade(*given), 1 / 0])
    with pytest.raises(ZeroDivisionError):
        Database(place)
    assert contents(place) == before


def test_a_newer_store_is_refused_untouched(place):
    with closing(Database(place)) as database, database.writing() as connection:
        write_meta(connection, "format", str(FORMAT + 1))
        connection.exec_driver_sql("DROP TABLE skips")
    before = contents(place)
    with pytest.raises(EarlybellError, match="newer earlybell"):
        Database(place)
    assert contents(place) == before


def test_another_programs_tables_are_left_alone(database_url):
    place = SecretStr(database_url)
    with closing(Database(place)) as database, database.writing() as connection:
        metadata.drop_all(connection)
        connection.exec_driver_sql("CREATE TABLE courses (title text)")
    with pytest.raises(EarlybellError, match="not earlybell's"):
        Database(place)
    assert contents(place) == {"courses": set()}


def test_a_new_or_current_folder_needs_neither_alembic_nor_psycopg(tmp_path):
    script = (
        "import sys, pathlib; from earlybell.store.engine.database import Database;"
        "[Database(pathlib.Path(sys.argv[1])) for _ in range(2)];"
        "assert not {'alembic', 'psycopg'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path], cwd=ROOT, check=True)


def test_a_store_from_before_the_first_release_is_refused_untouched(place):
    with closing(Database(place)) as database, database.writing() as connection:
        write_meta(connection, "format", str(OLDEST_FORMAT - 1))
    before = contents(place)
    with pytest.raises(EarlybellError, match="never released"):
        Database(place)
    assert contents(place) == before
