"""Several processes on one store: turns, fences, frozen writers and outages."""

import os
import signal
import subprocess
import sys
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing

import pytest
from pydantic import SecretStr

from earlybell.errors import EarlybellError, StoreUnavailable
from earlybell.settings import Settings, load_settings
from earlybell.store.engine.database import Database, put, read_meta, write_meta
from earlybell.store.models import Registry
from earlybell.store.schema.core import models, standings
from earlybell.store.state.checkpoints import Checkpoints
from earlybell.store.state.records import Checkpoint, Rescored
from earlybell.workspace import Workspace
from scripts.local_postgres import Postgres, program
from tests.programs import ROOT, eventually, require_programs
from tests.store.contents import contents


@pytest.fixture
def database(place):
    with closing(Database(place)) as database:
        yield database


def together(count, job):
    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(job, range(count)))


def rescored(model):
    row = "BIO", "s1", True, 0.5, 0.5, 1, None, False, True, 1, model, *[None] * 5
    return Rescored([row], [])


def test_writers_take_turns(database):
    def count(_):
        for _ in range(10):
            with database.writing(durable=False) as connection:
                write_meta(connection, "n", str(int(read_meta(connection, "n") or 0) + 1))

    together(4, count)
    assert ("n", "40") in contents(database.place)["meta"]
    assert sum(map(bool, together(4, lambda _: Registry(database).begin_training(0)))) == 1


def test_workers_add_to_the_same_tallies_in_any_order(database):
    checkpoints, keys = Checkpoints(database), [(f"s{n}", "applied") for n in range(8)]

    def save(partition):
        lease, _ = checkpoints.take(partition)
        tallies = Counter(keys[:: 1 if partition % 2 else -1])
        return all(checkpoints.save(lease, Checkpoint(tallies=tallies), (), 0) for _ in range(10))

    assert all(together(4, save))
    assert checkpoints.tallies() == dict.fromkeys(keys, (40, 0))


def test_a_partition_changes_hands_between_writes_and_never_during_one(database, monkeypatch):
    checkpoints, checked, go_on = Checkpoints(database), threading.Event(), threading.Event()
    old, _ = checkpoints.take(0)

    def slow_put(*arguments):
        checked.set()
        assert go_on.wait(60)
        put(*arguments)

    with ThreadPoolExecutor(2) as pool, monkeypatch.context() as patch:
        patch.setattr("earlybell.store.state.checkpoints.put", slow_put)
        pool.submit(checkpoints.save_standings, [(old, rescored("in time"))])
        assert checked.wait(60)
        taking = pool.submit(checkpoints.take, 0)
        overtook = wait([taking], 0.3).done
        go_on.set()
    assert not overtook
    checkpoints.save_standings([(old, rescored("too late"))])
    assert not checkpoints.save(old, Checkpoint(offset=9), (), 0)
    assert [*map(tuple, contents(database.place)[standings.name])] == rescored("in time").standings
    assert checkpoints.offset(0) == 0 and checkpoints.holds(taking.result()[0])


def test_one_process_at_a_time_has_a_job(database):
    with (
        database.exclusively("drops") as first,
        closing(Database(database.place)) as other,
        other.exclusively("drops") as second,
        other.exclusively("retention") as unrelated,
    ):
        assert (first, second, unrelated) == (True, False, True)
    assert eventually(lambda: has_turn(database))


def has_turn(database):
    with database.exclusively("drops") as held:
        return held


FREEZING = """
import os, signal, sys
from earlybell.errors import StoreUnavailable
from earlybell.settings import load_settings
from earlybell.store.engine.database import Database
try:
    with Database(load_settings().store).writing(partitions=[int(sys.argv[1])]) as connection:
        connection.exec_driver_sql("UPDATE partitions SET next_offset = 99")
        if sys.argv[2] == "within a statement":  # A whole Parse message, and no Bind.
            os.write(connection.connection.fileno(), b"P\\0\\0\\0\\x10\\0SELECT 1\\0\\0\\0")
        os.kill(os.getpid(), signal.SIGSTOP)
except StoreUnavailable:
    sys.exit(7)
"""


@pytest.mark.parametrize("when", ["between statements", "within a statement"])
def test_a_worker_frozen_in_a_write_does_not_hold_up_the_next(database_url, when):
    with closing(Database(SecretStr(database_url))) as database:
        checkpoints = Checkpoints(database)
        checkpoints.take(0)
        variables = os.environ | {"EARLYBELL_DATABASE": database_url}
        frozen = subprocess.Popen(
            [sys.executable, "-c", FREEZING, "0", when], cwd=ROOT, env=variables
        )
        try:
            assert os.WIFSTOPPED(os.waitpid(frozen.pid, os.WUNTRACED)[1])
            assert checkpoints.take(0)[1] == 0
        finally:
            frozen.send_signal(signal.SIGCONT)
        assert (frozen.wait(), checkpoints.offset(0)) == (7, 0)


def test_an_outage_is_told_apart_and_passes():
    require_programs(program("postgres"))
    with Postgres() as server, closing(Database(SecretStr(server.new_database()))) as database:
        database.pin_timezone("Asia/Tokyo")
        server.restart()
        assert database.timezone() == "Asia/Tokyo"
        with pytest.raises(StoreUnavailable) as during, database.writing() as connection:
            write_meta(connection, "timezone", "UTC")
            server.kill()
        with pytest.raises(StoreUnavailable, match=f"127.0.0.1:{server.port}") as after:
            database.timezone()
        server.start()
        assert database.timezone() == "Asia/Tokyo"
        assert server.password not in f"{during.value} {after.value} {database.place!r}"


def test_a_full_folder_is_an_outage(tmp_path):
    with pytest.raises(StoreUnavailable, match="full"), Database(tmp_path).writing() as connection:
        connection.exec_driver_sql("PRAGMA max_page_count = 1")
        put(connection, models, [("v", 0, None, "", bytes(100_000))])


def test_a_refused_row_is_no_outage_and_is_not_quoted(database):
    with pytest.raises(EarlybellError) as raised, database.writing() as connection:
        put(connection, models, [("private-id", None, None, "", b"")])
    assert type(raised.value) is EarlybellError and "private-id" not in str(raised.value)


@pytest.mark.parametrize(
    "url",
    [
        "mysql://u:hunter2@127.0.0.1/x",
        "postgresql://u:a@hunter2@127.0.0.1/x",
        "postgresql://u:hunter2/b@127.0.0.1/x",
        "postgresql://u:hunter2%zz@127.0.0.1/x",
    ],
)
def test_a_bad_url_is_refused_without_showing_its_password(url):
    with pytest.raises(EarlybellError, match="URL") as raised:
        Database(load_settings(database=url).store)
    assert "hunter2" not in str(raised.value)


def test_postgresql_needs_kafka_and_utf8(postgres, database_url):
    with pytest.raises(EarlybellError, match="needs the kafka setting"):
        Workspace(Settings(database=database_url))
    assert contents(SecretStr(database_url)) == {}
    name = database_url.rpartition("/")[2]
    postgres.execute(f"CREATE DATABASE {name}_1 TEMPLATE template0 ENCODING 'LATIN1'")
    with pytest.raises(EarlybellError, match="ENCODING 'UTF8'"):
        Database(SecretStr(f"{database_url}_1"))


def test_postgresql_probes_each_connection_so_that_a_vanished_client_frees_its_locks(database_url):
    with closing(Database(SecretStr(database_url))) as database, database.reading() as connection:
        idle, interval, count = (
            int(connection.exec_driver_sql(f"SHOW tcp_keepalives_{name}").scalar())
            for name in ("idle", "interval", "count")
        )
    assert idle + interval * count == 30
